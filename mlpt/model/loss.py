"""Cross-entropy over the vocabulary, in chunks of rows, so that the full logits never exist."""

from typing import Any

import torch
from torch import Tensor

_CHUNK_ROWS = {"cpu": 256, "cuda": 1024}
# Probabilities over a large vocabulary lie below fp16's range, and the loss scale is not known yet.
_FP16_LIFT = 2.0**14


def chunked_cross_entropy(
    hidden_TD: Tensor, weight_VD: Tensor, targets_T: Tensor, bias_V: Tensor | None = None, smoothing: float = 0.0
) -> tuple[Tensor, Tensor]:
    """The summed, smoothed loss, and each token's plain negative log-likelihood (without a gradient), in float32."""
    return _ChunkedCrossEntropy.apply(hidden_TD, weight_VD, bias_V, targets_T, smoothing, torch.is_grad_enabled())


class _ChunkedCrossEntropy(torch.autograd.Function):
    """Forms the gradients in the forward pass, while each chunk's probabilities are at hand."""

    @staticmethod
    def forward(
        ctx: Any,
        hidden_TD: Tensor,
        weight_VD: Tensor,
        bias_V: Tensor | None,
        targets_T: Tensor,
        smoothing: float,
        with_gradients: bool,
    ) -> tuple[Tensor, Tensor]:
        ctx.dtype, ctx.has_bias = weight_VD.dtype, bias_V is not None
        if not hidden_TD.is_cuda:  # a CPU has no product of half precision that gives float32
            hidden_TD, weight_VD = hidden_TD.float(), weight_VD.float()
        half = hidden_TD.dtype != torch.float32
        wide: dict[str, Any] = {"out_dtype": torch.float32} if half else {}
        lift = _FP16_LIFT if hidden_TD.dtype == torch.float16 else 1.0
        tokens, vocab_size, chunk_rows = len(hidden_TD), len(weight_VD), _CHUNK_ROWS[hidden_TD.device.type]

        def floats(*shape: int) -> Tensor:
            return hidden_TD.new_zeros(shape, dtype=torch.float32)

        nll_T, target_logits_T = floats(tokens), floats(tokens)
        buffer = hidden_TD.new_empty(min(chunk_rows, tokens), vocab_size, dtype=torch.float32)
        if with_gradients:
            ctx.gradients = floats(*hidden_TD.shape), floats(*weight_VD.shape), floats(vocab_size)
            hidden_gradient, weight_gradient, bias_gradient = ctx.gradients
        for start in range(0, tokens, chunk_rows):
            rows = slice(start, start + chunk_rows)
            chunk, targets = hidden_TD[rows], targets_T[rows, None]
            logits = torch.mm(chunk, weight_VD.T, out=buffer[: len(chunk)], **wide)
            if bias_V is not None:
                logits += bias_V
            target_logits_T[rows] = logits.gather(1, targets)[:, 0]
            peaks = logits.amax(1)
            probabilities = torch.softmax(logits, 1, out=logits)
            # The largest probability is at least 1 / V, so its logarithm is safe where the target's may not be.
            nll_T[rows] = peaks - probabilities.amax(1).log() - target_logits_T[rows]
            if with_gradients:
                errors = probabilities.scatter_add_(1, targets, probabilities.new_full(targets.shape, smoothing - 1))
                if bias_V is not None:
                    bias_gradient += errors.sum(0)
                if half:
                    errors = errors.mul_(lift).to(chunk.dtype)
                torch.mm(errors, weight_VD, out=hidden_gradient[rows], **wide)
                torch.addmm(weight_gradient, errors.T, chunk, out=weight_gradient, **wide)

        loss = nll_T.sum()
        if smoothing:
            # The mean logit is linear in the mean embedding, so smoothing needs no pass over the logits.
            mean_weight_D = weight_VD.mean(0, dtype=torch.float32)
            hidden_sum_D = hidden_TD.sum(0, dtype=torch.float32)
            mean_logits = hidden_sum_D @ mean_weight_D + (0 if bias_V is None else tokens * bias_V.float().mean())
            loss += smoothing * (target_logits_T.sum() - mean_logits)
            if with_gradients:
                hidden_gradient -= lift * smoothing * mean_weight_D
                weight_gradient -= lift * smoothing / vocab_size * hidden_sum_D
                bias_gradient -= smoothing * tokens / vocab_size
        ctx.lift = lift
        ctx.mark_non_differentiable(nll_T)
        return loss, nll_T

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        hidden_gradient, weight_gradient, bias_gradient = ctx.gradients
        del ctx.gradients
        return (
            hidden_gradient.mul_(scale / ctx.lift).to(ctx.dtype),
            weight_gradient.mul_(scale / ctx.lift).to(ctx.dtype),
            bias_gradient.mul_(scale).to(ctx.dtype) if ctx.has_bias else None,
            None,
            None,
            None,
        )
