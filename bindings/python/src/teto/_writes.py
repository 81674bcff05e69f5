"""A request on its way into an outbox."""

from collections.abc import AsyncIterable, Iterable, Mapping
from dataclasses import dataclass

from ._errors import outbox_errors
from ._native import teto_ffi as ffi
from ._options import Options
from ._values import mistake


@dataclass(frozen=True, repr=False)
class Write:
    method: str
    url: str
    headers: list[tuple[str, str]]
    chunks: Iterable[object] | AsyncIterable[object]
    options: Options

    def __post_init__(self) -> None:
        if self.options.fallback is not None:
            raise mistake("fallback", "does not apply to a queued write")

    def with_body(self, body: "Body") -> ffi.Request:
        headers = [text for pair in self.headers for text in pair]
        return ffi.Request(method=self.method, url=self.url, headers=headers, body=bytes(body.read))


class Body:
    """Gathers a write's body, and gives up on one that even an empty outbox would refuse."""

    def __init__(self, write: Write, engine: ffi.Engine) -> None:
        self._write, self._engine = write, engine
        self._room = self._room_for(0)
        self.read = bytearray()

    def add(self, chunk: object) -> None:
        if isinstance(chunk, str):
            chunk = chunk.encode()
        if not isinstance(chunk, bytes | bytearray | memoryview):
            raise mistake("body", "must be made of bytes or text")
        if (size := len(self.read) + len(chunk)) > self._room:
            self._room = self._room_for(size)
        self.read += chunk

    def _room_for(self, size: int) -> int:
        write = self._write
        with outbox_errors():
            return self._engine.room_for_body(write.method, write.url, write.options._native, size)


def own_headers(headers: Iterable[tuple[str, str]], usual: Mapping[str, object]) -> list[tuple[str, str]]:
    """Less those that the HTTP client adds at each delivery. What describes the body stays with it."""
    return [
        (name, value)
        for name, value in headers
        if usual.get(name) != value or name.lower().startswith("content-")
    ]
