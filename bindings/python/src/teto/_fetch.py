"""Fetches the config document, with the standard library and nothing of the app's."""

import base64
import encodings.idna  # noqa: F401 (a fork during its lazy import would leave the child unable to import it)
import http.client
import ipaddress
import queue
import ssl
import string
import threading
import urllib.error
import urllib.request
from collections.abc import Iterable
from urllib.parse import quote, unquote, urljoin, urlsplit

from ._clock import now
from ._connections import limited
from ._exchange import header_lines
from ._limit import Limit, current
from ._native import teto_ffi as ffi

_Answer = tuple[int, bytes, bytes]


class _Refused(Exception):
    pass


class _Handler(urllib.request.AbstractHTTPHandler):
    def __init__(self, tls: ssl.SSLContext | None) -> None:
        super().__init__()
        self._tls = tls

    def http_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(limited(http.client.HTTPConnection), request)

    def https_open(self, request: urllib.request.Request) -> http.client.HTTPResponse:
        return self.do_open(limited(http.client.HTTPSConnection), request, context=self._tls)

    http_request = https_request = urllib.request.AbstractHTTPHandler.do_request_


class Fetcher:
    def __init__(self, urls: Iterable[str], tls: ssl.SSLContext | None) -> None:
        # Made now, since a fork while another thread loads certificates could leave OpenSSL locked.
        if tls is None and any(url.strip().lower().startswith("https:") for url in urls):
            tls = ssl.create_default_context()
        self._tls = tls

    def fetch(self, engine: ffi.Engine, fetch: ffi.Fetch) -> ffi.Event | None:
        """Makes the fetch and reports it to the engine, whatever happens."""
        timeout = fetch.timeout_ms / 1000
        results: queue.Queue[_Answer | Exception] = queue.Queue()

        def work() -> None:
            current.set(Limit(now() + timeout, timeout))
            try:
                results.put(self._follow(engine, fetch))
            except Exception as error:
                results.put(error)

        try:
            # On a thread that can be left behind, because nothing interrupts a name lookup.
            threading.Thread(target=work, name="teto-get", daemon=True).start()
            result = results.get(timeout=timeout)
        except queue.Empty:
            result = TimeoutError("timed out")
        except RuntimeError as no_thread:
            result = no_thread
        if isinstance(result, Exception):
            return engine.fetch_failed(_describe(result))
        return engine.fetched(*result)

    def _follow(self, engine: ffi.Engine, fetch: ffi.Fetch) -> _Answer:
        url, redirects = fetch.url.strip(), 0
        while True:
            with self._open(url, fetch.etag) as response:
                location = response.getheader("location")
                if location is None or not ffi.is_followed(response.status):
                    lines = header_lines(response.getheaders())
                    return response.status, lines, _read(response, fetch.max_bytes)
            url = urljoin(url, quote(location, safe=string.punctuation, encoding="latin-1"))
            redirects += 1
            if refusal := engine.redirect_refusal(url, redirects):
                raise _Refused(refusal)

    def _open(self, url: str, etag: str | None) -> http.client.HTTPResponse:
        parts = urlsplit(url)
        headers = {"User-Agent": "teto", "Accept": "*/*"}
        if etag is not None:
            headers["If-None-Match"] = etag
        if parts.username is not None:
            credentials = unquote(f"{parts.username}:{parts.password or ''}").encode()
            headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"
        url = quote(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), safe=string.punctuation)

        opener = urllib.request.OpenerDirector()
        opener.add_handler(_Handler(self._tls))
        opener.add_handler(urllib.request.UnknownHandler())
        # To a proxy, "loopback" would be the proxy's own machine.
        if not _is_loopback(parts.hostname or ""):
            # Only the environment: macOS's own proxy settings cannot be read safely after a fork.
            proxies = urllib.request.getproxies_environment()
            if proxy := proxies.get(parts.scheme) or proxies.get("all"):
                opener.add_handler(urllib.request.ProxyHandler({parts.scheme: proxy}))
        request = urllib.request.Request(url, headers=headers)
        response: http.client.HTTPResponse = opener.open(request, timeout=None)
        return response


def _read(response: http.client.HTTPResponse, max_bytes: int) -> bytes:
    # An error's body is of no use, and a broken one must not cost us its `Retry-After`.
    if not 200 <= response.status < 300:
        return b""
    body = response.read(max_bytes + 1)
    if response.length and len(body) <= max_bytes:
        raise _Refused("the body was cut short")
    return body


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.rstrip(".") == "localhost"


def _describe(error: Exception) -> str:
    """Only the system's messages are kept. Others may quote the URL, or what the server sent."""
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(cause, http.client.HTTPException) or not isinstance(cause, str | OSError | _Refused):
        return f"the request failed with {type(cause).__name__}"
    return str(cause)
