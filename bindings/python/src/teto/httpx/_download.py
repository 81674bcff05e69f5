"""Reads a response's body ahead of the caller, and then gives it back exactly as it arrived."""

from collections.abc import AsyncIterator, Callable, Iterator
from typing import cast

import httpx

from .._limit import Limit

# Small, so that a body that expands a thousandfold is stopped near the limit.
_DECODE_BYTES = 4096


class Download:
    error: httpx.RequestError | None = None
    """What the caller meets after the part that was read."""
    is_open = True
    size = 0

    def __init__(self, response: httpx.Response) -> None:
        self._chunks: list[bytes] = []
        self._source = response.stream

    def raw(self) -> bytes:
        self._chunks[:] = [b"".join(self._chunks)]
        return self._chunks[0]

    def _add(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self.size += len(chunk)

    def _give_back(self) -> Iterator[bytes]:
        chunks, self._chunks = self._chunks, []
        yield from chunks
        if self.error is not None:
            raise self.error

    def _cut_short(self) -> None:
        if self.is_open:
            self.error = httpx.ReadError("the rest of this body was dropped for a retry")


class SyncDownload(Download, httpx.SyncByteStream):
    _rest: Iterator[bytes] | None = None

    def fill(self, wants_more: Callable[[Download], bool], limit: Limit) -> None:
        try:
            while self.is_open and wants_more(self):
                if limit.left() <= 0:
                    raise httpx.ReadTimeout("timed out")
                if (chunk := next(self._unread(), None)) is None:
                    self.close()
                else:
                    self._add(chunk)
        except httpx.RequestError as error:
            self.error = error
            self.close()

    def cut(self) -> None:
        self._cut_short()
        self.close()

    def __iter__(self) -> Iterator[bytes]:
        yield from self._give_back()
        if self.is_open:
            yield from self._unread()

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            cast("httpx.SyncByteStream", self._source).close()

    def _unread(self) -> Iterator[bytes]:
        if self._rest is None:
            self._rest = iter(cast("httpx.SyncByteStream", self._source))
        return self._rest


class AsyncDownload(Download, httpx.AsyncByteStream):
    _rest: AsyncIterator[bytes] | None = None

    async def fill(self, wants_more: Callable[[Download], bool]) -> None:
        try:
            while self.is_open and wants_more(self):
                if (chunk := await anext(self._unread(), None)) is None:
                    await self.aclose()
                else:
                    self._add(chunk)
        except httpx.RequestError as error:
            await self.fail(error)

    async def fail(self, error: httpx.RequestError) -> None:
        self.error = error
        await self.aclose()

    async def cut(self) -> None:
        self._cut_short()
        await self.aclose()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self._give_back():
            yield chunk
        if self.is_open:
            async for chunk in self._unread():
                yield chunk

    async def aclose(self) -> None:
        if self.is_open:
            # Only once it is done, so that a close that was cancelled is made again.
            await cast("httpx.AsyncByteStream", self._source).aclose()
            self.is_open = False

    def _unread(self) -> AsyncIterator[bytes]:
        if self._rest is None:
            self._rest = aiter(cast("httpx.AsyncByteStream", self._source))
        return self._rest


def decode(raw: bytes, encoding: bytes, max_bytes: int) -> tuple[bytes, httpx.DecodingError | None]:
    """As much as can be decoded, stopping once that is over `max_bytes`."""
    pieces = (raw[start : start + _DECODE_BYTES] for start in range(0, len(raw), _DECODE_BYTES))
    decoded = bytearray()
    try:
        for piece in httpx.Response(
            200, headers=[(b"content-encoding", encoding)], content=pieces
        ).iter_bytes():
            decoded += piece
            if len(decoded) > max_bytes:
                break
    except httpx.DecodingError as error:
        return bytes(decoded), error
    return bytes(decoded), None
