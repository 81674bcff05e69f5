"""How far a streamed response is read before its caller gets it."""

from collections.abc import Callable

from ._clock import now
from ._exchange import LIMITS
from ._limit import Limit
from ._native import teto_ffi as ffi


def drain_limit(attempt: Limit) -> Limit:
    """How long a streamed response that is to be retried gets to finish arriving."""
    return Limit(min(attempt.until, now() + LIMITS.drain_ms / 1000), 0)


def wants_more_of_error(status: int, size: int, decoded: Callable[[], bytes]) -> bool:
    """For a streamed response of which `size` bytes have arrived. An encoding may hide all of them."""
    return status >= 400 and size <= 2 * LIMITS.peek_bytes and ffi.wants_more_of_error_body(status, decoded())
