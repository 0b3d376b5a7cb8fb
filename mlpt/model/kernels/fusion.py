"""Joins runs of small operations into single kernels with `torch.compile`.

Only the number of rows is symbolic. So a batch of another length compiles nothing, and kernels can load whole vectors.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import cache, wraps
from typing import Any

import torch
from torch import Tensor

from mlpt.support.console import say


class Fusion(IntEnum):
    OFF = 0
    FUNCTIONS = 1  # which hold no module, so that ZeRO-3's hooks cannot break their graphs
    LAYERS = 2  # whole, which also takes an attention whose steps do not depend on the lengths


# No context variables: autograd recomputes activations in threads of its own.
_level, _has_failed = Fusion.OFF, False


@contextmanager
def fusing(level: Fusion) -> Iterator[None]:
    global _level
    before, _level = _level, level
    try:
        yield
    finally:
        _level = before


def fused[**P, T](function: Callable[P, T], level: Fusion = Fusion.FUNCTIONS) -> Callable[P, T]:
    """Compiled inside `fusing` from this level up, and as written elsewhere. Its first argument has the rows."""
    compiled = cache(lambda: _compile(function))

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        global _has_failed
        # Dynamo would compile anew for one row or none, and fusing them gains nothing.
        if torch.compiler.is_compiling() or _level < level or _has_failed or len(args[0]) < 2:  # type: ignore[arg-type]
            return function(*args, **kwargs)
        try:
            return compiled()(*args, **kwargs)
        except torch._dynamo.exc.ShortenTraceback as error:  # whatever the compiler's back end raises
            _has_failed, reason = True, str(getattr(error, "inner_exception", error)).partition("\n")[0]
            say(f"Training without compilation, which is slower. torch.compile does not work here: {reason}")
            return function(*args, **kwargs)

    return call


def _compile[T](function: Callable[..., T]) -> Callable[..., T]:
    def with_fixed_widths(*args: Any, **kwargs: Any) -> T:
        for argument in args:
            if isinstance(argument, Tensor):
                for dimension in range(1, argument.ndim):
                    torch._dynamo.mark_static(argument, dimension)
        return function(*args, **kwargs)

    # Dynamo keeps its graphs, and limits their number, by code object.
    with_fixed_widths.__code__ = with_fixed_widths.__code__.replace(co_name=function.__name__)
    compiled = torch.compile(with_fixed_widths, dynamic=True, fullgraph=True)
    torch._dynamo.config.recompile_limit = max(64, torch._dynamo.config.recompile_limit)
    torch._dynamo.config.specialize_float = True  # dropout's rate and the like never change
    torch.fx.experimental._config.use_duck_shape = False  # two lengths that happen to be equal will not stay so
    return compiled
