"""Signals that ask a run to stop, and the watchdog that ends a stuck one."""

import faulthandler
import signal
import sys
from typing import Self

_SIGNALS = signal.SIGUSR1, signal.SIGTERM, signal.SIGINT


class Stopping:
    """A signal only sets `signal`; the ranks agree on it between updates."""

    def __init__(self, timeout_minutes: float) -> None:
        self.signal = 0
        self._timeout_seconds = timeout_minutes * 60

    def __enter__(self) -> Self:
        self._earlier_handlers = {number: signal.signal(number, self._note) for number in _SIGNALS}
        self.alive()
        return self

    def __exit__(self, *_: object) -> None:
        faulthandler.cancel_dump_traceback_later()
        for number, handler in self._earlier_handlers.items():
            # Slurm and launchers repeat their signal, which must not cut the way out short.
            signal.signal(number, signal.SIG_IGN if self.signal else handler)

    def alive(self) -> None:
        """Unless this is called again in time, print every thread's stack and end the process, even from inside C."""
        assert sys.__stderr__ is not None
        faulthandler.dump_traceback_later(self._timeout_seconds, file=sys.__stderr__, exit=True)

    def _note(self, number: int, _: object) -> None:
        self.signal = self.signal or number
