"""Makes one attempt through the app's adapter."""

from collections.abc import Callable
from typing import Any

import requests
import urllib3
from requests.adapters import BaseAdapter, HTTPAdapter

from .._attempts import Failure, Reply
from .._call import Call
from .._causes import failure
from .._client import Client
from .._exchange import Stamps, header_lines, reply_of
from .._files import rewinder
from .._limit import Limit, current
from .._options import in_force
from .._outcome import FailureKind
from .._read_ahead import drain_limit, wants_more_of_error
from .._redirects import Redirect
from .._results import own_copy
from ._download import Download
from ._failures import failure_of

Sign = Callable[[requests.PreparedRequest], object]

# What had arrived of a piece is lost if the rest of it fails.
_READ_BYTES = 16 * 1024
_IN_MEMORY = (type(None), bytes, str, bytearray, memoryview)


class Exchange:
    _response: requests.Response | None = None
    """The last one, while it may be holding a connection."""
    _download: Download | None = None

    def __init__(
        self,
        client: Client,
        request: requests.PreparedRequest,
        after: Redirect | None,
        inner: BaseAdapter,
        settings: dict[str, Any],
        sign: Sign | None,
    ) -> None:
        options = in_force(getattr(request.hooks, "teto_options", None))
        self.call: Call[requests.Response] = Call(
            client, request.method or "", request.url or "", options, after
        )
        self._request, self._inner, self._settings, self._sign = request, inner, settings, sign
        self._streamed = settings["stream"] if options.streamed is None else options.streamed
        self._max_bytes = client._max_body_bytes
        in_memory = isinstance(request.body, _IN_MEMORY)
        self._rewind = None if in_memory else rewinder(request.body)
        self.replayable = in_memory or self._rewind is not None

    @property
    def body(self) -> bytes | None:
        body = self._request.body
        if not isinstance(body, _IN_MEMORY):
            return None
        return body.encode(errors="surrogatepass") if isinstance(body, str) else bytes(body or b"")

    def lines(self, headers: Any) -> bytes:
        # `items` looks each name up again, which is several times slower.
        return header_lines(getattr(headers, "lower_items", headers.items)())

    def send(self, number: int, stamps: Stamps, limit: Limit) -> Reply[requests.Response] | Failure:
        request = self._stamped(stamps)
        if self._sign is not None:
            self.call.sign(self._sign, request)
        if limit.left() <= 0:
            return failure(FailureKind.TIMEOUT, None, never_left=True)
        self._limit, outer = limit, current.set(limit)
        try:
            response = self._response = self._inner.send(request, **self._settings_within(limit))
            # A session reads a redirect's body before it follows, with no limit of ours.
            if self._streamed and not response.is_redirect:
                return self._peek(response)
            return self._read_whole(response, limit)
        except requests.RequestException as error:
            return failure_of(error, request.url or "", unsent=limit.failed_to_connect)
        finally:
            current.reset(outer)

    def settle(self) -> None:
        if self._response is not None and (download := self._read_ahead(self._response)) is not None:
            outer = current.set(drain_limit(self._limit))
            try:
                download.fill(lambda: download.size <= self._max_bytes)
            finally:
                current.reset(outer)
            download.cut()
        self._response = self._download = None

    def abandon(self) -> None:
        if self._response is not None:
            self.close(self._response)
        self._response = None

    def adopt(self, substitute: object) -> requests.Response:
        response = own_copy(substitute, requests.Response)
        if not isinstance(response.status_code, int):
            raise TypeError("the fallback's response must have a `status_code`")
        response.url = response.url or self._request.url or ""
        if response.raw is None:
            # Marks it as read, or streaming and closing it would look for the missing `raw`.
            response._content = response.content or b""
        return response

    def close(self, replaced: requests.Response) -> None:
        if replaced.raw is not None:
            replaced.close()

    def _stamped(self, stamps: Stamps) -> requests.PreparedRequest:
        """A copy, so that no stamp or signature outlives its attempt. `copy()` is slow: it takes cookies."""
        if self._rewind is not None:
            self._rewind()
        request = object.__new__(type(self._request))
        vars(request).update(vars(self._request), headers=self._request.headers.copy())
        for name, value in stamps.items():
            request.headers[name] = value
        return request

    def _settings_within(self, limit: Limit) -> dict[str, Any]:
        """An `HTTPAdapter`'s connections obey the limit themselves. Any other adapter can only be told."""
        own = self._settings["timeout"]
        if isinstance(self._inner, HTTPAdapter) or isinstance(own, urllib3.Timeout):
            return self._settings
        connect, read = own if isinstance(own, tuple) else (own, own)
        return {
            **self._settings,
            "timeout": (limit.cut_connect(connect), read if self._streamed else limit.cut(read)),
        }

    def _read_whole(self, response: requests.Response, limit: Limit) -> Reply[requests.Response] | Failure:
        # An adapter that made the response up may have given it content and nothing to read from.
        pieces = [response.content or b""] if response.raw is None else response.iter_content(_READ_BYTES)
        chunks, size, kind, error = [], 0, None, None
        try:
            for chunk in pieces:
                chunks.append(chunk)
                size += len(chunk)
                if size > self._max_bytes or limit.left() <= 0:
                    kind = FailureKind.TOO_LARGE if size > self._max_bytes else FailureKind.TIMEOUT
                    break
        except requests.RequestException as broken:
            error = broken
        body = b"".join(chunks)
        if kind is None and error is None:
            response._content, self._response = body, None
            return reply_of(response, response, body)
        self.abandon()
        partial = reply_of(response, None, body)
        if error is not None:
            return failure_of(error, self._request.url or "", partial=partial)
        return failure(kind or FailureKind.NETWORK, None, partial=partial)

    def _peek(self, response: requests.Response) -> Reply[requests.Response]:
        status, body = response.status_code, b""
        if status >= 400 and (download := self._read_ahead(response)) is not None:
            download.fill(lambda: wants_more_of_error(status, download.size, download.decoded))
            body = download.decoded()
        return reply_of(response, response, body)

    def _read_ahead(self, response: requests.Response) -> Download | None:
        if self._download is None and isinstance(response.raw, urllib3.HTTPResponse):
            self._download = Download(response.raw)
            response.raw = self._download.as_raw(self._request.method)
        return self._download
