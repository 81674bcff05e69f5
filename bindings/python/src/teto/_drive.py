"""The loop that does what the engine says, on the caller's thread."""

import hashlib
from typing import TypeVar

from ._call import Call, Send, Wait
from ._exchange import Exchange

T = TypeVar("T")


def drive(call: Call[T], exchange: Exchange[T], header_lines: bytes, replayable: bool) -> None:
    try:
        step = call.begin(header_lines, replayable)
        while step is not None:
            if isinstance(step, Send):
                exchange.settle()
                step = call.report(exchange.send(*call.plan(step)), exchange)
            elif isinstance(step, Wait):
                exchange.settle()
                call.wakeups.sleep(call.wakeup_seen, call.time_left(step))
                step = call.next()
            else:
                step = call.identify(digest(exchange.body))
    except BaseException as error:
        try:
            call.cancel(error)
        finally:
            exchange.abandon()
        raise


def digest(body: bytes | None) -> bytes | None:
    return hashlib.sha256(body).digest() if body else body
