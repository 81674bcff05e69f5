"""The same loop, on asyncio or trio. Only this module needs anyio, so it is imported on first use."""

import asyncio
import contextlib
import sys
from typing import Any, TypeVar

from ._call import Call, Send, Wait
from ._drive import digest
from ._exchange import AsyncExchange
from ._wakeups import Wakeups

try:
    import anyio
    import anyio.to_thread
except ImportError as missing:
    raise ImportError("Teto's async calls need anyio: install the `async` extra") from missing

T = TypeVar("T")

# A longer body is hashed off the event loop.
_QUICK_TO_HASH = 256 * 1024

in_thread = anyio.to_thread.run_sync
move_on_after = anyio.move_on_after


async def drive(call: Call[T], exchange: AsyncExchange[T], header_lines: bytes, replayable: bool) -> None:
    try:
        step = call.begin(header_lines, replayable)
        while step is not None:
            if isinstance(step, Send):
                await exchange.settle()
                step = call.report(await exchange.send(*call.plan(step)), exchange)
            elif isinstance(step, Wait):
                await exchange.settle()
                await sleep(call.wakeups, call.wakeup_seen, call.time_left(step))
                step = call.next()
            else:
                body = exchange.body
                is_quick = body is None or len(body) <= _QUICK_TO_HASH
                step = call.identify(digest(body) if is_quick else await in_thread(digest, body))
    except BaseException as error:
        try:
            call.cancel(error)
        finally:
            # A coroutine that is being collected may not wait for anything.
            if not isinstance(error, GeneratorExit):
                with anyio.CancelScope(shield=True):
                    await exchange.abandon()
        raise


async def sleep(wakeups: Wakeups, seen: object, seconds: float) -> None:
    woken, call_soon = anyio.Event(), _scheduler()

    def wake() -> None:
        # The loop may have been closed with this task still asleep.
        with contextlib.suppress(RuntimeError):
            call_soon(woken.set)

    try:
        wakeups.sleepers.add(wake)
        if wakeups.last is seen:
            with anyio.move_on_after(seconds):
                await woken.wait()
    finally:
        wakeups.sleepers.discard(wake)


def _scheduler() -> Any:
    """Lets another thread queue a function on the running loop. anyio's own way would block that thread."""
    if anyio.get_cancelled_exc_class() is asyncio.CancelledError:
        return asyncio.get_running_loop().call_soon_threadsafe
    return sys.modules["trio"].lowlevel.current_trio_token().run_sync_soon
