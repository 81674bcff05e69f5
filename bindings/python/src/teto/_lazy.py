"""A value that is made at its first use, once."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Lazy(Generic[T]):
    def __init__(self, make: Callable[[], T]) -> None:
        self.made: T | None = None
        self._make, self._making = make, threading.RLock()

    def get(self) -> T:
        with self._making:
            if self.made is None:
                self.made = self._make()
            return self.made
