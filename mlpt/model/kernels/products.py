"""Fast matrix products. On a CPU, torch gives bf16 to oneDNN, and float32 to MKL, which is half as fast on AMD's."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LARGE_WEIGHT = 2**18  # values; below this, oneDNN's set-up for each new number of rows outweighs the gain
_HUGE_WEIGHT = 2**26  # values; a second copy would take a quarter of a gigabyte
_GPU_ALIGNMENT = 64
# MKL falls behind only where it leaves AMD's AVX-512 unused. With AVX2 alone it is a seventh faster than oneDNN.
_LACKS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX2"


class Linear(nn.Linear):
    def forward(self, rows: Tensor) -> Tensor:
        if torch.is_grad_enabled() or _LACKS_AVX512 or not suits_onednn(self.weight):
            return super().forward(rows)
        return onednn_linear(rows, self.weight, self.bias)


def joined(linears: Sequence[nn.Linear]) -> tuple[Tensor, Tensor | None]:
    """The weight and the bias that give their outputs side by side."""
    if len(linears) == 1:
        return linears[0].weight, linears[0].bias
    bias = None if linears[0].bias is None else torch.cat([linear.bias for linear in linears])
    return torch.cat([linear.weight for linear in linears]), bias


def aligned(weight_VD: Tensor) -> Tensor:
    """With rows of zeros added on a GPU, where a product of an odd size runs at a fraction of the speed."""
    missing = 0 if weight_VD.is_cpu else -len(weight_VD) % _GPU_ALIGNMENT
    return F.pad(weight_VD, (0, 0, 0, missing)) if missing else weight_VD


def compiles_each_shape(like: Tensor) -> bool:
    """Whether a product of a new shape first takes a millisecond or two to compile, so that rounding sizes pays."""
    return like.is_cpu and like.dtype == torch.bfloat16


def suits_onednn(weight: Tensor) -> bool:
    is_large = weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= _LARGE_WEIGHT
    return is_large and torch.backends.mkldnn.is_available()


def onednn_linear(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """It has no gradient."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


class FewRowsProduct:
    """With the weight laid out once in the way that suits a decoding step."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self._uses_onednn, self._is_huge, self._bias = suits_onednn(weight), weight.numel() >= _HUGE_WEIGHT, bias
        if self._uses_onednn:
            self._weight = weight if self._is_huge else torch.ops.mkldnn._reorder_linear_weight(weight)
        else:
            self._weight = weight.T.contiguous() if weight.is_cpu else weight.T

    def __call__(self, rows: Tensor, onto: Tensor | None = None) -> Tensor:
        if not self._uses_onednn:
            if onto is None and self._bias is not None:
                return torch.addmm(self._bias, rows, self._weight)
            product = rows.mm(self._weight) if onto is None else onto.addmm_(rows, self._weight)
            return product if self._bias is None else product.add_(self._bias)
        if self._is_huge:  # oneDNN lays out its second factor and reads the first as it is, so they change places
            product = onednn_linear(self._weight, rows, None).T.contiguous()
            product = product if self._bias is None else product.add_(self._bias)
        else:
            product = onednn_linear(rows, self._weight, self._bias)
        return product if onto is None else onto.add_(product)
