"""Joins runs of small operations into single kernels with `torch.compile`.

Only plain functions of tensors are compiled. They hold no module, so ZeRO's hooks cannot break their graphs, and all
their sizes are symbolic, so a batch of another length compiles nothing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
T = TypeVar("T")
_is_on = False  # no context variable: autograd recomputes activations in threads of its own


@contextmanager
def fusing(on: bool) -> Iterator[None]:
    global _is_on
    before, _is_on = _is_on, on
    try:
        yield
    finally:
        _is_on = before


def fused(function: Callable[P, T]) -> Callable[P, T]:
    """Compiled inside `fusing`, and as written elsewhere."""
    compiled = cache(lambda: torch.compile(function, dynamic=True, fullgraph=True))

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        # Dynamo would compile anew for one row or none, and fusing them gains nothing.
        worthwhile = _is_on and len(args[0]) > 1  # type: ignore[arg-type]
        return (compiled() if worthwhile else function)(*args, **kwargs)

    return call
