"""Wakes everyone who waits, on any thread or event loop, when a config fetch ends."""

import threading
from collections.abc import Callable


class Wakeups:
    """It has no lock of its own, so that neither a signal handler nor a finaliser can deadlock on it."""

    def __init__(self) -> None:
        self.last = object()
        """Stands for the last wake-up. Note it before asking the engine, so that none is missed."""
        self.sleepers: set[Callable[[], object]] = set()

    def wake_all(self) -> None:
        self.last = object()
        for wake in self.sleepers.copy():
            wake()

    def sleep(self, seen: object, seconds: float) -> None:
        woken = threading.Event()
        try:
            self.sleepers.add(woken.set)
            if self.last is seen:
                woken.wait(seconds)
        finally:
            self.sleepers.discard(woken.set)
