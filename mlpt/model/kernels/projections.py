"""A layer's matrix products, arranged for the few rows of a decoding step."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mlpt.model.kernels.products import onednn_linear, packed, suits_onednn


class Projection:
    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self._is_packed, self._bias = suits_onednn(weight), bias
        self._weight = packed(weight) if self._is_packed else weight.T.contiguous() if weight.is_cpu else weight.T

    @classmethod
    def of(cls, linears: Sequence[nn.Linear], gain: Tensor | None = None) -> "Projection":
        """With their outputs side by side, and `gain` on their input."""
        weight = torch.cat([linear.weight for linear in linears]) if len(linears) > 1 else linears[0].weight
        bias = None if linears[0].bias is None else torch.cat([linear.bias for linear in linears])
        return cls(weight if gain is None else weight * gain, bias)

    def __call__(self, rows: Tensor, out: Tensor | None = None) -> Tensor:
        if self._is_packed:
            product = onednn_linear(rows, self._weight, self._bias)
            return product if out is None else out.copy_(product)
        out = torch.mm(rows, self._weight, out=out)
        return out if self._bias is None else out.add_(self._bias)

    def add_onto(self, sums: Tensor, rows: Tensor) -> Tensor:
        if self._is_packed:
            return sums.add_(self(rows))
        sums.addmm_(rows, self._weight)
        return sums if self._bias is None else sums.add_(self._bias)


class Block:
    """The norm and the projections around one attention or feed-forward."""

    def __init__(self, norm: nn.Module, norm_first: bool, inputs: Sequence[nn.Linear], output: nn.Linear) -> None:
        self._norm, self._norm_first, gain_D = norm.forward, norm_first, None
        if norm_first and isinstance(norm, nn.RMSNorm) and norm.weight.is_cpu and norm.weight.dtype == torch.float32:
            # A CPU has no kernel for this norm. With its gain moved into the weights, it takes three calls.
            root = len(norm.weight) ** 0.5
            gain_D, floor = norm.weight * root, torch.tensor(root * (norm.eps or 0) ** 0.5)
            self._norm = lambda hidden_TD: hidden_TD.div(torch.linalg.vector_norm(hidden_TD, 2, 1, True).hypot_(floor))
        self._inputs, self._output = Projection.of(inputs, gain_D), Projection.of([output])

    def read(self, hidden_TD: Tensor, out: Tensor) -> None:
        self._inputs(self._norm(hidden_TD) if self._norm_first else hidden_TD, out)

    def write(self, rows: Tensor, hidden_TD: Tensor) -> Tensor:
        """The next states, for which `hidden_TD` is overwritten."""
        hidden_TD = self._output.add_onto(hidden_TD, rows)
        return hidden_TD if self._norm_first else self._norm(hidden_TD)
