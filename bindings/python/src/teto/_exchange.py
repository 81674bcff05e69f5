"""What an HTTP stack must do for a call."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeVar

from ._attempts import Failure, Reply
from ._limit import Limit
from ._native import teto_ffi as ffi

T = TypeVar("T")

Stamps = Mapping[str, str]
"""The headers that the engine wants on an attempt, by their lower-case names."""

LIMITS = ffi.body_limits()


class Described(Protocol):
    @property
    def body(self) -> bytes | None:
        """The request's body. None if it cannot be read without using it up."""

    def lines(self, headers: Mapping[str, str]) -> bytes:
        """A reply's headers, as the engine takes them."""


class Exchange(Described, Protocol[T]):
    def send(self, number: int, stamps: Stamps, limit: Limit) -> Reply[T] | Failure:
        """Makes one attempt, and returns by its limit."""

    def settle(self) -> None:
        """Frees the last response's connection, and keeps its body in case no better answer comes."""

    def abandon(self) -> None:
        """Closes the last response, which nobody will get."""

    def adopt(self, substitute: object) -> T:
        """Checks what a fallback gave, and makes it this call's own."""

    def close(self, replaced: T) -> None:
        """Closes a response that was settled, and that nobody will get."""


class AsyncExchange(Described, Protocol[T]):
    async def send(self, number: int, stamps: Stamps, limit: Limit) -> Reply[T] | Failure: ...

    async def settle(self) -> None: ...

    async def abandon(self) -> None: ...

    def adopt(self, substitute: object) -> T: ...

    async def close(self, replaced: T) -> None: ...


def reply_of(response: Any, value: T, body: bytes) -> Reply[T]:
    """For either stack. Its `history` says whether the transport under Teto's followed a redirect."""
    redirected = bool(response.history) and any(300 <= hop.status_code < 400 for hop in response.history)
    return Reply(response.status_code, value, headers=response.headers, body=body, redirected=redirected)


def header_lines(headers: Iterable[tuple[str, str | bytes]]) -> bytes:
    lines = [
        f"{name}:{value.decode('latin-1') if isinstance(value, bytes) else value}" for name, value in headers
    ]
    joined = "\n".join(lines)
    if joined.count("\n") >= len(lines):
        # A line break inside a value must not pass for another header.
        joined = "\n".join([line.replace("\n", " ") for line in lines])
    return joined.encode("latin-1", "backslashreplace")
