"""What the benchmarks share: child processes, and ratios with their spread."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence

CORES = len(os.sched_getaffinity(0))
# mlpt sets glibc's allocator so by itself, which saves page faults. Peers get the same through the environment.
ENVIRONMENT = os.environ | {
    "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(CORES)),
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
    "MALLOC_MMAP_MAX_": "0",
}


def run(*command: object) -> str:
    """The command's output. If it fails, so does the benchmark, with the command's messages."""
    done = subprocess.run(list(map(str, command)), env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def mlpt(*arguments: object) -> str:
    return run(sys.executable, "-m", "mlpt", *arguments)


def timed_mlpt(*arguments: object) -> float:
    start = time.perf_counter()
    mlpt(*arguments)
    return time.perf_counter() - start


def spread(values: Sequence[float], form: str = ".2f") -> str:
    """The median, then the least and the greatest."""
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def ratios(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    """Of measurements that were taken in turns."""
    return spread([top / bottom for top, bottom in zip(numerators, denominators, strict=True)])
