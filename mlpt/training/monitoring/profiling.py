"""`train.profile`: a PyTorch profiler trace of a few updates, for Perfetto or chrome://tracing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from torch import profiler

from mlpt.support.console import say

_SKIPPED_UPDATES = 3  # which compile kernels and fill the allocator's cache


@contextmanager
def profiling(path: Path, updates: int, updates_left: int) -> Iterator[Callable[[], None]]:
    """Yields what to call after each update."""
    if not updates:
        yield lambda: None
        return

    def write(trace: profiler.profile) -> None:
        path.parent.mkdir(exist_ok=True)
        trace.export_chrome_trace(str(path))
        say(f"Wrote the profile {path}.")

    skipped = max(0, min(_SKIPPED_UPDATES, updates_left - updates))
    schedule = profiler.schedule(wait=0, warmup=skipped, active=updates, repeat=1)
    with profiler.profile(schedule=schedule, on_trace_ready=write, record_shapes=True) as trace:
        yield trace.step
