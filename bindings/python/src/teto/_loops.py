"""Cancels the calls whose event loop was closed under them.

Their tasks never run again, and anyio keeps them from being collected, so nothing else frees their slots.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from ._call import Call


class Loops:
    """Until a loop is closed, only its own thread changes its row."""

    def __init__(self) -> None:
        self._calls: dict[AbstractEventLoop, set[Call[Any]]] = {}

    def add(self, loop: "AbstractEventLoop", call: "Call[Any]") -> None:
        self._calls.setdefault(loop, set()).add(call)

    def discard(self, loop: "AbstractEventLoop", call: "Call[Any]") -> None:
        if (calls := self._calls.get(loop)) is not None:
            calls.discard(call)
            if not calls:
                self._calls.pop(loop, None)

    def cancel_stranded(self) -> None:
        if not self._calls:
            return
        for loop in self._calls.copy():
            if loop.is_closed():
                for call in tuple(self._calls.pop(loop, ())):
                    call.leave()
                    call.cancel(None)
