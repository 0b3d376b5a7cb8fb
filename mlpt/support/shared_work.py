"""Work that any number of processes, on any machines with one file system, share out through file locks.

A task is done when its output exists. The lock of a process that dies is released, so the next one takes its task.
"""

import fcntl
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import cast

from mlpt.support.errors import UserError
from mlpt.support.storage import locked, whole

# Ctrl-C reaches the workers too, and should end them without a traceback.
_WORKER = f"import signal; signal.signal(signal.SIGINT, signal.SIG_DFL); from {__name__} import _work; _work()"


@dataclass(frozen=True)
class Task:
    output: Path
    write: Callable[[Path], object]  # is given the draft of the output; for workers, it must be picklable


class Workers(ExitStack):
    """Processes that start when first needed, and stay for later tasks, since starting one takes about a second."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self.most = most
        self._idle: list[Connection] = []

    def run(self, tasks: Sequence[Task]) -> None:
        """What a killed worker leaves undone, the caller must take."""
        count = min(self.most, len(tasks))
        running = [self._idle.pop() if self._idle else _start_worker(self) for _ in range(count)]
        message = pickle.dumps(tasks)
        for connection in running:
            with suppress(ConnectionError):
                connection.send_bytes(message)
        while running:
            for ready in cast(list[Connection], wait(running)):
                running.remove(ready)
                try:
                    failure = ready.recv()
                except (EOFError, ConnectionError):
                    continue
                if failure:
                    raise failure
                self._idle.append(ready)


def complete(tasks: Sequence[Task], workers: Workers | None = None) -> None:
    """Return once every task is done, by this process, its workers or anyone else."""
    waiting = [task for task in tasks if not task.output.exists()]
    if workers and min(workers.most, len(waiting)) > 1:
        workers.run(waiting)
    _take_free(waiting)
    for task in waiting:
        _write(task, fcntl.LOCK_EX).close()


def _take_free(tasks: Iterable[Task]) -> None:
    """One task's output goes to the disk while the next is worked on."""
    with ThreadPoolExecutor(1) as thread:
        flushing = thread.submit(lambda: None)
        for task in tasks:
            with suppress(BlockingIOError), _write(task, fcntl.LOCK_EX | fcntl.LOCK_NB) as written:
                flushing.result()
                flushing = thread.submit(written.pop_all().close)
        flushing.result()


def _write(task: Task, mode: int) -> ExitStack:
    """Closing the result gives the output its name, and releases its lock."""
    with ExitStack() as stack:
        if not task.output.exists():
            stack.enter_context(locked(task.output.with_name(f"{task.output.name}.lock"), mode))
        if not task.output.exists():
            task.write(stack.enter_context(whole(task.output)))
        return stack.pop_all()


def _start_worker(workers: ExitStack) -> Connection:
    # A fork could hang on a lock that another thread holds. multiprocessing's other ways of starting would run the
    # caller's main module again, which may be a training script.
    ours, theirs = Pipe()
    workers.enter_context(ours)
    with theirs:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-c", _WORKER, str(theirs.fileno())],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            pass_fds=[theirs.fileno()],
        )
    workers.enter_context(worker)
    workers.callback(worker.kill)
    return ours


def _work() -> None:
    with Connection(int(sys.argv[1])) as caller, suppress(EOFError, ConnectionError):
        try:
            while True:
                # The caller waits for an answer, so anything more from it is its death.
                _take_free(task for task in caller.recv() if not caller.poll())
                caller.send(None)
        except (UserError, OSError) as error:
            caller.send(error)
