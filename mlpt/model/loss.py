"""Cross-entropy over the vocabulary, in chunks of rows, so that the full logits never exist."""

from typing import Any

import torch
from torch import Tensor

from mlpt.model.fusion import fused

_CHUNK_ROWS = 1024
# Probabilities over a large vocabulary lie below fp16's range, and the loss scale is not known yet.
_FP16_LIFT = 2.0**14


def chunked_cross_entropy(
    hidden_TD: Tensor,
    weight_VD: Tensor,
    targets_T: Tensor,
    bias_V: Tensor | None = None,
    smoothing: float = 0.0,
    teacher: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """The summed, smoothed loss, and each token's plain negative log-likelihood (without a gradient), in float32.

    With another model's states and embedding as `teacher`, the loss is against its predictions instead, unsmoothed.
    """
    smoothing, with_gradients = 0.0 if teacher else smoothing, torch.is_grad_enabled()
    return _ChunkedCrossEntropy.apply(hidden_TD, weight_VD, bias_V, targets_T, smoothing, teacher, with_gradients)


def _precisions(device: torch.device, dtype: torch.dtype) -> tuple[torch.dtype, torch.dtype]:
    """Of the products' factors, and of their results. Only a GPU can give float32 from half precision."""
    if device.type != "cpu":
        return dtype, torch.float32
    return (dtype, dtype) if dtype == torch.bfloat16 else (torch.float32, torch.float32)


@fused
def _softmax(logits_TV: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """The logarithm of each row's normaliser, and the probabilities, which are lifted in fp16. Spends the logits."""
    highest_T1 = logits_TV.amax(1, keepdim=True)
    powers_TV = (logits_TV.sub_(highest_T1) if logits_TV.is_cpu else logits_TV - highest_T1).exp_()
    sums_T1 = powers_TV.sum(1, keepdim=True)
    normalizers_T = (highest_T1.float() + sums_T1.float().log())[:, 0]
    return normalizers_T, powers_TV.div_(sums_T1 / _FP16_LIFT if dtype == torch.float16 else sums_T1).to(dtype)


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
        teacher: tuple[Tensor, Tensor] | None,
        with_gradients: bool,
    ) -> tuple[Tensor, Tensor]:
        ctx.dtype, ctx.has_bias = weight_VD.dtype, bias_V is not None
        dtype, sums_dtype = _precisions(hidden_TD.device, ctx.dtype)
        chunk_rows = _CHUNK_ROWS // (4 if hidden_TD.is_cpu and dtype == torch.float32 else 1)
        hidden_TD, weight_VD, *taught = (tensor.to(dtype) for tensor in (hidden_TD, weight_VD, *(teacher or ())))
        wide: dict[str, Any] = {} if dtype == sums_dtype else {"out_dtype": sums_dtype}
        ctx.lift = lift = _FP16_LIFT if dtype == torch.float16 else 1.0
        tokens, vocab_size = len(hidden_TD), len(weight_VD)

        def floats(*shape: int) -> Tensor:
            return hidden_TD.new_zeros(shape, dtype=torch.float32)

        normalizers_T, target_logits_T, wanted_logits_T = floats(tokens), floats(tokens), floats(tokens)
        room_TV = hidden_TD.new_empty(min(tokens, chunk_rows), vocab_size, dtype=sums_dtype)
        if with_gradients:
            hidden_gradient, weight_gradient = (
                torch.zeros_like(each, dtype=sums_dtype) for each in (hidden_TD, weight_VD)
            )
            bias_gradient = floats(vocab_size)
            ctx.gradients = hidden_gradient, weight_gradient, bias_gradient
        for start in range(0, tokens, chunk_rows):
            rows = slice(start, start + chunk_rows)
            chunk, targets = hidden_TD[rows], targets_T[rows, None]
            logits = torch.mm(chunk, weight_VD.T, out=room_TV[: len(chunk)], **wide)
            if bias_V is not None:
                logits += bias_V
            target_logits_T[rows] = logits.gather(1, targets)[:, 0]
            if taught:
                _, wanted = _softmax(torch.mm(taught[0][rows], taught[1].T, **wide), dtype)
                wanted_logits_T[rows] = (logits * wanted).sum(1) / lift
            normalizers_T[rows], errors = _softmax(logits.detach(), dtype)  # as a view, it would compile anew
            if taught:
                errors -= wanted
            else:  # in float32, since the target's probability may be close to 1
                own = (target_logits_T[rows] - normalizers_T[rows]).exp() + smoothing - 1
                # Not `scatter_`, for which a CPU copies all of a bf16 tensor to float32 and back.
                errors[torch.arange(len(chunk), device=chunk.device), targets[:, 0]] = (lift * own).to(dtype)
            if with_gradients:
                if bias_V is not None:
                    bias_gradient += errors.sum(0, dtype=torch.float32)
                torch.mm(errors, weight_VD, out=hidden_gradient[rows], **wide)
                if ctx.needs_input_grad[1]:
                    torch.addmm(weight_gradient, errors.T, chunk, out=weight_gradient, **wide)
            del errors  # before the next chunk's are made

        nll_T = normalizers_T - target_logits_T
        loss = (normalizers_T - wanted_logits_T if taught else nll_T).sum()
        if smoothing:
            # The mean logit is linear in the mean embedding, so smoothing needs no pass over the logits.
            mean_weight_D = weight_VD.mean(0).float()
            hidden_sum_D = hidden_TD.sum(0, dtype=torch.float32)
            mean_logits = hidden_sum_D @ mean_weight_D + (0 if bias_V is None else tokens * bias_V.float().mean())
            loss += smoothing * (target_logits_T.sum() - mean_logits)
            if with_gradients:
                hidden_gradient -= lift * smoothing * mean_weight_D
                weight_gradient -= (lift * smoothing / vocab_size * hidden_sum_D).to(sums_dtype)
                bias_gradient -= lift * smoothing * tokens / vocab_size
        ctx.mark_non_differentiable(nll_T)
        return loss, nll_T

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, bias = (gradient.mul_(scale / ctx.lift).to(ctx.dtype) for gradient in ctx.gradients)
        del ctx.gradients
        return hidden, weight, bias if ctx.has_bias else None, None, None, None, None
