"""Work that any number of processes, on any machines with one file system, share out through file locks.

A task is done when its output exists. The lock of a process that dies is released, so the next one takes its task.
"""

import fcntl
import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import cast

from mlpt.errors import UserError
from mlpt.storage import whole


@dataclass(frozen=True)
class Task:
    output: Path
    write: Callable[[Path], object]  # is given the draft of the output


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold the lock on a file that its holder may delete. With LOCK_NB, raises BlockingIOError if it is taken."""
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+") as file:
            fcntl.flock(file, mode)
            if _is_at(file.fileno(), path):
                yield
                return


def complete(tasks: Sequence[Task], processes: int = 1) -> None:
    """Return once every task is done, by this process, its workers or anyone else."""
    waiting = [task for task in tasks if not task.output.exists()]
    if min(processes, len(waiting)) > 1:
        _run_workers(waiting, min(processes, len(waiting)))
    _take_free(waiting)
    for task in waiting:
        _do(task, fcntl.LOCK_EX)


def _take_free(tasks: Sequence[Task]) -> None:
    for task in tasks:
        with suppress(BlockingIOError):
            _do(task, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _do(task: Task, mode: int) -> None:
    if task.output.exists():
        return
    with locked(task.output.with_name(f"{task.output.name}.lock"), mode):
        if not task.output.exists():
            with whole(task.output) as draft:
                task.write(draft)


def _run_workers(tasks: Sequence[Task], count: int) -> None:
    # Forked workers start at once and never import the caller's main module, which may be a training script.
    context = multiprocessing.get_context("fork")
    workers = {}
    try:
        for _ in range(count):
            receiver, sender = context.Pipe(duplex=False)
            workers[receiver] = context.Process(target=_work, args=(tasks, sender))
            workers[receiver].start()
            sender.close()
        running = list(workers)
        while running:
            for ready in cast(list[Connection], wait(running)):
                running.remove(ready)
                # A worker that ends with nothing to say has finished or was killed. What it left, the caller takes.
                with suppress(EOFError):
                    raise ready.recv()
    finally:
        for receiver, worker in workers.items():
            worker.kill()
            worker.join()
            receiver.close()


def _work(tasks: Sequence[Task], failures: Connection) -> None:
    parent = multiprocessing.parent_process()
    try:
        for task in tasks:
            if parent and os.getppid() == parent.pid:  # an orphan stops
                _take_free([task])
    except (UserError, OSError, KeyboardInterrupt) as error:
        failures.send(error)


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
