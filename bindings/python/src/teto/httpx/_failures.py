"""What httpx's errors say about an attempt."""

import httpx

from .. import _errors
from .._attempts import Failure, Reply
from .._causes import causes, failure, is_certificate_failure, is_unreachable
from .._outcome import FailureKind

_UNSENT = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.PoolTimeout,
    httpx.ProxyError,
    httpx.UnsupportedProtocol,
)
_NO_ERROR, _REFUSED_STREAM = 0, 7


class CallError(_errors.CallError, httpx.TransportError):
    """Teto refused the call unsent, or its response was too large. `teto.outcome(error)` says which."""


def failure_of(error: httpx.RequestError, partial: Reply[None] | None = None) -> Failure:
    """`OFFLINE` is only a suspicion, for `has_no_route` to confirm."""
    wrapped = causes(error)
    # httpcore passes on the HTTP/2 frame that ended the request.
    frames = [cause.args[0] for cause in wrapped if cause.args and hasattr(cause.args[0], "error_code")]
    retired = any(
        frame.error_code == _NO_ERROR and getattr(frame, "last_stream_id", 1) == 0 for frame in frames
    )
    refused = any(frame.error_code == _REFUSED_STREAM and hasattr(frame, "stream_id") for frame in frames)

    if isinstance(error, httpx.TimeoutException):
        kind = FailureKind.TIMEOUT
    elif isinstance(error, httpx.LocalProtocolError | httpx.UnsupportedProtocol):
        kind = FailureKind.INVALID_REQUEST
    elif any(map(is_certificate_failure, wrapped)):
        kind = FailureKind.CERTIFICATE
    elif isinstance(error, httpx.ConnectError) and any(map(is_unreachable, wrapped)):
        kind = FailureKind.OFFLINE
    else:
        kind = FailureKind.CONNECTION_RETIRED if retired else FailureKind.NETWORK
    never_left = partial is None and (isinstance(error, _UNSENT) or retired or refused)
    return failure(kind, error, never_left=never_left, partial=partial)
