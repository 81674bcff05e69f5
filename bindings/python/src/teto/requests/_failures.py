"""What the errors of requests and urllib3 say about an attempt."""

import ssl

import requests
import urllib3.exceptions

from .. import _errors
from .._attempts import Failure, Reply
from .._causes import causes, failure, has_no_route, is_certificate_failure, is_unreachable
from .._outcome import FailureKind


class CallError(_errors.CallError, requests.ConnectionError):
    """Teto refused the call unsent, or its response was too large. `teto.outcome(error)` says which."""


class TimedOut(requests.ReadTimeout, requests.ConnectionError):
    """requests calls a timeout in a body a `ConnectionError`, and an app may be expecting either."""


def failure_of(
    error: requests.RequestException, url: str, *, unsent: bool = False, partial: Reply[None] | None = None
) -> Failure:
    wrapped = causes(error)
    # The second is also the base of a refused connection's error.
    unsent = unsent or any(
        isinstance(cause, requests.ConnectTimeout | urllib3.exceptions.ConnectTimeoutError)
        for cause in wrapped
    )
    timeouts = (requests.Timeout, TimeoutError, urllib3.exceptions.ReadTimeoutError)
    if any(isinstance(cause, timeouts) for cause in wrapped):
        kind = FailureKind.TIMEOUT
        if not isinstance(error, requests.Timeout | requests.exceptions.ProxyError):
            original, error = error, TimedOut("timed out")
            error.__cause__ = original
    elif isinstance(error, ValueError):
        kind = FailureKind.INVALID_REQUEST
    elif any(map(is_certificate_failure, wrapped)) or _is_urllib3s_own_check(error, wrapped):
        kind = FailureKind.CERTIFICATE
    elif unsent and any(map(is_unreachable, wrapped)) and has_no_route(url):
        kind = FailureKind.OFFLINE
    else:
        kind = FailureKind.NETWORK
    return failure(kind, error, never_left=unsent and partial is None, partial=partial)


def _is_urllib3s_own_check(error: Exception, wrapped: list[BaseException]) -> bool:
    """A pinned fingerprint or a host name that does not match is a TLS error with none from OpenSSL."""
    is_tls = isinstance(error, requests.exceptions.SSLError)
    return is_tls and not any(isinstance(cause, ssl.SSLError) for cause in wrapped)
