"""What the sync and async transports share: all that does no I/O."""

import math
from collections.abc import Mapping
from typing import Any

import httpx

from .._attempts import Failure, Reply
from .._call import Call
from .._causes import failure
from .._client import Client
from .._exchange import LIMITS, Stamps, reply_of
from .._limit import HEAD_START, Limit
from .._options import in_force
from .._outcome import FailureKind
from .._read_ahead import wants_more_of_error
from .._results import own_copy, response_of
from ._caller import wants_stream
from ._download import Download, decode
from ._failures import CallError, failure_of
from ._headers import with_stamps
from ._uploads import rewinders

# httpx copies a request's extensions to the request that follows its redirect.
_REDIRECT = "teto.redirect"


class BaseExchange:
    def __init__(self, client: Client, request: httpx.Request) -> None:
        self.request = request
        options = in_force(request.extensions.get("teto"))
        redirected, after = request.extensions.pop(_REDIRECT, (None, None))
        after = None if redirected == id(request) else after
        self.call: Call[httpx.Response] = Call(client, request.method, str(request.url), options, after)
        self._streamed = wants_stream() if options.streamed is None else options.streamed
        self._rewinders = rewinders(request.stream)
        self.replayable = self._rewinders is not None
        self.header_lines = b"\n".join(map(b":".join, request.headers.raw))
        self.max_bytes = client._max_body_bytes

    @property
    def body(self) -> bytes | None:
        stream = self.request.stream
        return b"".join(stream) if isinstance(stream, httpx.ByteStream) else None

    def lines(self, headers: Mapping[str, str]) -> bytes:
        """They are always the last response's, and are at hand."""
        return self._lines

    def stamped(self, stamps: Stamps) -> httpx.Request:
        """A copy, so that no stamp or signature outlives its attempt."""
        for rewind in self._rewinders or ():
            rewind()
        request = object.__new__(httpx.Request)
        request.__dict__.update(self.request.__dict__)
        request.headers, request.extensions = with_stamps(request.headers, stamps), dict(request.extensions)
        return request

    def set_timeouts(self, request: httpx.Request, limit: Limit) -> None:
        own = request.extensions.get("timeout") or {}
        self._own_read_timeout = own.get("read")
        left, before_sending = limit.cut(None), limit.cut(None, HEAD_START)
        timeouts: dict[str, Any] = {
            "connect": min(before_sending, limit.connect_timeout),
            "pool": before_sending,
            "read": left,
            "write": left,
        }
        for name, timeout in own.items():
            if timeout is not None and timeout < timeouts.get(name, math.inf):
                timeouts[name] = timeout
        self._timeouts = request.extensions["timeout"] = timeouts

    def received(self, response: httpx.Response) -> None:
        self._response = response
        self._lines = b"\n".join(map(b":".join, response.headers.raw))
        # httpx reads a redirect's body before it follows, with no limit of ours. A 101 has no end.
        status = response.status_code
        self._whole = status != 101 and (not self._streamed or response.has_redirect_location)
        if not self._whole:
            self._timeouts["read"] = self._own_read_timeout

    def wants_more(self, download: Download) -> bool:
        if self._whole:
            return download.size <= self.max_bytes
        status, most = self._response.status_code, LIMITS.peek_bytes
        return wants_more_of_error(status, download.size, lambda: self._decode(download, most)[0])

    def fits(self, download: Download) -> bool:
        return download.size <= self.max_bytes

    def result(self, download: Download | None) -> Reply[httpx.Response] | Failure:
        """`download` is None if the app's transport has read the body itself."""
        response = self._response
        if download is None:
            return reply_of(response, response, response.content)
        if not self._whole:
            body = self._decode(download, LIMITS.peek_bytes)[0]
        else:
            body, undecodable = self._decode(download, self.max_bytes)
            if download.size > self.max_bytes or len(body) > self.max_bytes:
                return failure(FailureKind.TOO_LARGE, None, partial=reply_of(response, None, body))
            if (error := download.error or undecodable) is not None:
                return failure_of(error, reply_of(response, None, body))
        response.stream = download.for_caller()
        return reply_of(response, response, body)

    def adopt(self, substitute: object) -> httpx.Response:
        response = own_copy(substitute, httpx.Response)
        if response.is_stream_consumed:
            # httpx wants a stream of its own kind, sync or async, even if it has the content.
            response.stream = httpx.ByteStream(b"")
        return response

    def finish(self) -> httpx.Response:
        response = response_of(self.call, CallError, httpx.ReadTimeout)
        if response.status_code >= 300 and response.has_redirect_location:
            self.request.extensions[_REDIRECT] = id(self.request), self.call.redirect()
        return response

    def _decode(self, download: Download, max_bytes: int) -> tuple[bytes, httpx.DecodingError | None]:
        raw = download.raw()
        if not raw or b"content-encoding:" not in self._lines.lower():
            return raw, None
        return decode(raw, self._response.headers, max_bytes)
