"""Runs a function in a process of its own, so that training leaves a notebook's process as it found it.

Training takes a process over: its signals, environment, random state and allocator, a process group that DeepSpeed
keeps for life, and a watchdog that ends it. The GPU's memory too comes back only when the process ends.
"""

import os
import pickle
import signal
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from subprocess import PIPE, STDOUT, Popen
from tempfile import TemporaryFile

from mlpt.support.console import reporting, say
from mlpt.support.errors import UserError

# Until training has its own handler, an interrupt should end the child without a traceback.
_CHILD = f"import signal; signal.signal(signal.SIGINT, signal.SIG_DFL); from {__name__} import _serve; _serve()"
_LAST_LINES = 40


def apart[R](function: Callable[[], R]) -> R:
    """What the child prints becomes messages. An interrupt gives it time to save, and a second one ends it."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONIOENCODING": "utf-8"}
    last = deque[str](maxlen=_LAST_LINES)
    with TemporaryFile() as answer:
        # Not multiprocessing, which would run the caller's main module again.
        command, shared = [sys.executable, "-Puc", _CHILD, str(answer.fileno())], [answer.fileno()]
        with Popen(command, stdin=PIPE, stdout=PIPE, stderr=STDOUT, env=environment, pass_fds=shared) as child:
            assert child.stdin
            try:
                with suppress(BrokenPipeError):
                    pickle.dump(function, child.stdin)
                    child.stdin.flush()
                _relay(child, last)
            except KeyboardInterrupt:
                child.send_signal(signal.SIGINT)
                _relay(child, last)
                raise
            finally:
                child.kill()
        if not answer.tell():
            raise RuntimeError("\n".join([f"The job's process ended with status {child.returncode}:", *last]))
        answer.seek(0)
        outcome = pickle.load(answer)
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def _relay(child: Popen[bytes], last: deque[str]) -> None:
    for line in child.stdout or ():
        last.append(line.decode(errors="replace").rstrip())
        say(last[-1])
    child.wait()


def _serve() -> None:
    try:
        function = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_stop_with_parent, daemon=True).start()
        with reporting():
            outcome = function()
    except Exception as error:
        outcome = error
        if not isinstance(error, UserError):
            error.add_note(traceback.format_exc())
    with os.fdopen(int(sys.argv[1]), "wb") as answer:
        answer.write(pickle.dumps(outcome))


def _stop_with_parent() -> None:
    """A restarted kernel must not leave a job behind that holds the GPU and the run's lock."""
    os.read(0, 1)
    for output in (1, 2):  # no one reads them now, and a failed write would come before the checkpoint
        os.dup2(os.open(os.devnull, os.O_WRONLY), output)
    os.kill(os.getpid(), signal.SIGTERM)
