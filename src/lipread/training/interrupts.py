"""Holding Ctrl-C back while a run's state is half changed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class Transaction:
    """Holds Ctrl-C back while a step changes what a checkpoint would save."""

    def __init__(self, *, defer: bool) -> None:
        """Processes that wait on each other must not `defer`: one may already have stopped."""
        self._defer = defer and threading.current_thread() is threading.main_thread()
        # False inside a change, and for good if one was cut short.
        self.consistent = True

    @contextmanager
    def changing(self) -> Iterator[None]:
        """A first Ctrl-C takes effect when the block has ended, and a second at once."""
        held = False

        def hold(number: int, frame: FrameType | None) -> None:
            nonlocal held
            if held:
                raise KeyboardInterrupt
            held = True

        defer = self._defer and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if defer:
            signal.signal(signal.SIGINT, hold)
        self.consistent = False
        try:
            yield
            self.consistent = True
        finally:
            if defer:
                signal.signal(signal.SIGINT, signal.default_int_handler)
        if held:
            raise KeyboardInterrupt
