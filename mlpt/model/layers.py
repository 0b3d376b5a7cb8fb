"""The parts of a Transformer layer. Shapes follow the legend in kernels/attention.py."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mlpt.model.config import ModelConfig
from mlpt.model.kernels.attention import Attend
from mlpt.model.kernels.fusion import fused
from mlpt.model.kernels.products import Linear

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"silu": F.silu, "gelu": F.gelu, "relu": F.relu}


class Context(NamedTuple):
    """What a layer needs beside its input."""

    attend_self: Attend
    rotation_T1K: Tensor | None
    attend_source: Attend | None = None
    source_SD: Tensor | None = None


class RmsNorm(nn.RMSNorm):
    def forward(self, hidden_TD: Tensor) -> Tensor:
        if hidden_TD.is_cpu and hidden_TD.dtype != torch.float16 and hidden_TD.requires_grad:
            return _RmsNormOnCpu.apply(hidden_TD, self.weight, self.eps)
        return super().forward(hidden_TD)


class _RmsNormOnCpu(torch.autograd.Function):
    """torch has a kernel for GPUs only. This makes half as many passes over the states as its fallback."""

    @staticmethod
    def forward(ctx: Any, hidden_TD: Tensor, weight_D: Tensor, eps: float) -> Tensor:
        squares_T1 = hidden_TD.square().sum(1, keepdim=True).float()
        scales_T1 = squares_T1.div_(len(weight_D)).add_(eps).rsqrt_().to(hidden_TD.dtype)
        normed_TD = hidden_TD * scales_T1
        ctx.save_for_backward(normed_TD, scales_T1, weight_D)
        return normed_TD * weight_D

    @staticmethod
    def backward(ctx: Any, gradient_TD: Tensor) -> tuple[Tensor, Tensor, None]:
        normed_TD, scales_T1, weight_D = ctx.saved_tensors
        products_TD = gradient_TD * normed_TD
        along_T1 = (products_TD * weight_D).sum(1, keepdim=True)
        across_TD = (gradient_TD * weight_D).addcmul_(normed_TD, along_T1, value=-1 / len(weight_D))
        return across_TD.mul_(scales_T1), products_TD.sum(0), None


def make_norm(config: ModelConfig) -> nn.Module:
    if config.norm == "rms":
        return RmsNorm(config.width, config.norm_eps)
    return nn.LayerNorm(config.width, config.norm_eps, bias=config.bias)


def dropout(values: Tensor, rate: float) -> Tensor:
    if not rate:
        return values
    if not values.is_cpu:
        return torch.native_dropout(values, rate, True)[0]
    # On a CPU, drawing the mask is most of the cost, so each 64-bit draw decides four values.
    bits = torch.empty((values.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    edge = int(rate * (2**16 - 1)) - 2**15
    kept = bits[: values.numel()].view_as(values).clamp_(edge, edge + 1).sub_(edge)  # booleans would convert slowly
    return values * kept.to(values.dtype).div_(1 - rate)


def angles(positions_T: Tensor, width: int) -> Tensor:
    """The phase of each pair of channels at each position, for rotary and sinusoidal positions alike."""
    return positions_T[:, None] * 10000 ** (-torch.arange(0, width, 2, device=positions_T.device) / width)


def sinusoids(positions_T: Tensor, width: int) -> Tensor:
    phases = angles(positions_T, width)
    return torch.stack([phases.sin(), phases.cos()], -1).flatten(1)[:, :width]


@fused
def _rotate(heads_THK: Tensor, rotation_T1K: Tensor) -> Tensor:
    """Neighbouring channels are one complex number, and so are the cosine and sine in `rotation_T1K`."""
    if torch.compiler.is_compiling():  # the compiler has no complex numbers
        (x, y), (cos, sin) = (pairs.unflatten(-1, (-1, 2)).unbind(-1) for pairs in (heads_THK, rotation_T1K))
        return torch.stack([x * cos - y * sin, x * sin + y * cos], -1).flatten(-2).to(heads_THK.dtype)
    heads, turns = (torch.view_as_complex(pairs.unflatten(-1, (-1, 2))) for pairs in (heads_THK.float(), rotation_T1K))
    return torch.view_as_real(heads * turns).flatten(-2).to(heads_THK.dtype)


@fused
def _gate(gate_TF: Tensor, values_TF: Tensor, activation: str) -> Tensor:
    return ACTIVATIONS[activation](gate_TF) * values_TF


def _project(rows: Tensor, *linears: nn.Linear) -> Sequence[Tensor]:
    """In a compiled layer, as one wide product: it is faster, and its input has one gradient in place of a sum."""
    if not torch.compiler.is_compiling() or any(type(linear) is not Linear for linear in linears):
        return [linear(rows) for linear in linears]
    bias = None if linears[0].bias is None else torch.cat([linear.bias for linear in linears])
    return F.linear(rows, torch.cat([linear.weight for linear in linears]), bias).chunk(len(linears), 1)


class Attention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query = Linear(config.width, config.attention_width, config.bias)
        self.key = Linear(config.width, config.attention_width, config.bias)
        self.value = Linear(config.width, config.attention_width, config.bias)
        self.output = Linear(config.attention_width, config.width, config.bias)

    def forward(self, hidden_TD: Tensor, seen_SD: Tensor, attend: Attend, rotation_T1K: Tensor | None) -> Tensor:
        if seen_SD is hidden_TD:
            projected = _project(hidden_TD, self.query, self.key, self.value)
        else:
            projected = [self.query(hidden_TD), *_project(seen_SD, self.key, self.value)]
        query_THK, key_SHK, value_SHK = (each.unflatten(1, (self.heads, -1)) for each in projected)
        if rotation_T1K is not None:
            query_THK, key_SHK = _rotate(query_THK, rotation_T1K), _rotate(key_SHK, rotation_T1K)
        return self.output(attend(query_THK, key_SHK, value_SHK).flatten(1))


class FeedForward(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.activation = config.activation
        self.gate = Linear(config.width, config.ffn_width, config.bias) if config.gated else None
        self.up = Linear(config.width, config.ffn_width, config.bias)
        self.output = Linear(config.ffn_width, config.width, config.bias)

    def forward(self, hidden_TD: Tensor) -> Tensor:
        if self.gate is None:
            return self.output(ACTIVATIONS[self.activation](self.up(hidden_TD)))
        gate_TF, values_TF = _project(hidden_TD, self.gate, self.up)
        return self.output(_gate(gate_TF, values_TF, self.activation))


class Layer(nn.Module):
    def __init__(self, config: ModelConfig, reads_source: bool) -> None:
        super().__init__()
        self.config = config
        self.self_attention_norm, self.self_attention = make_norm(config), Attention(config)
        if reads_source:
            self.source_attention_norm, self.source_attention = make_norm(config), Attention(config)
        self.ffn_norm, self.ffn = make_norm(config), FeedForward(config)

    def forward(self, hidden_TD: Tensor, context: Context) -> Tensor:
        hidden_TD = self._add(
            hidden_TD,
            self.self_attention_norm,
            lambda states: self.self_attention(states, states, context.attend_self, context.rotation_T1K),
        )
        if context.attend_source is not None:
            hidden_TD = self._add(
                hidden_TD,
                self.source_attention_norm,
                lambda states: self.source_attention(states, context.source_SD, context.attend_source, None),
            )
        return self._add(hidden_TD, self.ffn_norm, self.ffn)

    def _add(self, hidden_TD: Tensor, norm: nn.Module, block: Callable[[Tensor], Tensor]) -> Tensor:
        rate = self.config.dropout * self.training
        if self.config.norm_first:
            return hidden_TD + dropout(block(norm(hidden_TD)), rate)
        return norm(hidden_TD + dropout(block(hidden_TD), rate))
