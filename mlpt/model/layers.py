"""The parts of a Transformer layer. Shapes follow the legend in attention.py."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mlpt.model.attention import Attend
from mlpt.model.config import ModelConfig

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"silu": F.silu, "gelu": F.gelu, "relu": F.relu}


class Context(NamedTuple):
    """What a layer needs beside its input."""

    attend_self: Attend
    rotation_T1K: Tensor | None
    attend_source: Attend | None = None
    source_SD: Tensor | None = None


def make_norm(config: ModelConfig) -> nn.Module:
    if config.norm == "rms":
        return nn.RMSNorm(config.width, config.norm_eps)
    return nn.LayerNorm(config.width, config.norm_eps, bias=config.bias)


def dropout(values: Tensor, rate: float) -> Tensor:
    if not rate:
        return values
    if values.is_cuda:
        return F.dropout(values, rate)
    # On a CPU, drawing the mask is most of the cost, so each 64-bit draw decides four values.
    bits = torch.empty((values.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    kept = bits[: values.numel()].view_as(values) >= round(rate * 2**16) - 2**15
    return values * kept.to(values.dtype).div_(1 - rate)


def angles(positions_T: Tensor, width: int) -> Tensor:
    """The phase of each pair of channels at each position, for rotary and sinusoidal positions alike."""
    return positions_T[:, None] * 10000 ** (-torch.arange(0, width, 2, device=positions_T.device) / width)


def _rotate(heads_THK: Tensor, rotation_T1K: Tensor) -> Tensor:
    pairs = torch.view_as_complex(heads_THK.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * rotation_T1K).flatten(-2).to(heads_THK.dtype)


class Attention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query = nn.Linear(config.width, config.attention_width, config.bias)
        self.key = nn.Linear(config.width, config.attention_width, config.bias)
        self.value = nn.Linear(config.width, config.attention_width, config.bias)
        self.output = nn.Linear(config.attention_width, config.width, config.bias)

    def forward(self, hidden_TD: Tensor, seen_SD: Tensor, attend: Attend, rotation_T1K: Tensor | None) -> Tensor:
        query_THK, key_SHK, value_SHK = (
            projected.unflatten(1, (self.heads, -1))
            for projected in (self.query(hidden_TD), self.key(seen_SD), self.value(seen_SD))
        )
        if rotation_T1K is not None:
            query_THK, key_SHK = _rotate(query_THK, rotation_T1K), _rotate(key_SHK, rotation_T1K)
        return self.output(attend(query_THK, key_SHK, value_SHK).flatten(1))


class FeedForward(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.activation = ACTIVATIONS[config.activation]
        self.gate = nn.Linear(config.width, config.ffn_width, config.bias) if config.gated else None
        self.up = nn.Linear(config.width, config.ffn_width, config.bias)
        self.output = nn.Linear(config.ffn_width, config.width, config.bias)

    def forward(self, hidden_TD: Tensor) -> Tensor:
        if self.gate is None:
            return self.output(self.activation(self.up(hidden_TD)))
        return self.output(self.activation(self.gate(hidden_TD)) * self.up(hidden_TD))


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
        if context.attend_source:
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
