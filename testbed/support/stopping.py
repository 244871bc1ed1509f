"""Turns signals and --max-minutes into a request that training answers between steps."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator

from testbed.support import machine


class StopRequest:
    """True once it is time to stop."""

    def __init__(self, max_minutes: float | None = None) -> None:
        self._deadline = time.monotonic() + 60 * (math.inf if max_minutes is None else max_minutes)
        self.signal: int | None = None  # The latest to have come.

    def __bool__(self) -> bool:
        return bool(self.signal) or time.monotonic() >= self._deadline

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Takes over the signals while the block lasts. Python lets only the main thread do so."""
        in_main_thread = threading.current_thread() is threading.main_thread()
        with contextlib.ExitStack() as handlers:
            for number in machine.stop_signals() if in_main_thread else ():
                before = signal.getsignal(number)  # None if it is C's, and cannot be put back.
                under_nohup = number.name == "SIGHUP" and before == signal.SIG_IGN
                if before is not None and not under_nohup:
                    handlers.callback(signal.signal, number, signal.signal(number, self._on_signal))
            yield

    def _on_signal(self, number: int, _frame: object) -> None:
        self.signal = number
