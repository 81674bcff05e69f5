"""Makes an outbox's deliveries on the app's event loop, where its async hooks belong."""

import asyncio
import contextlib
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

import anyio

from ._delivery import Delivery
from ._drive_async import in_thread, scheduler
from ._lazy import Lazy
from ._observer import logger
from .httpx._stacks import AsyncStack

if TYPE_CHECKING:
    from ._client import Client

_CLOSE_SECONDS = 0.1


class _Home:
    """The running event loop, and the HTTP client whose connections belong to it."""

    def __init__(self, make_stack: Callable[[], AsyncStack]) -> None:
        self.stack = Lazy(make_stack)
        self.call_soon = scheduler()
        is_asyncio = anyio.get_cancelled_exc_class() is asyncio.CancelledError
        self.loop = asyncio.get_running_loop() if is_asyncio else None
        # asyncio holds its tasks only weakly.
        self._tasks: set[asyncio.Task[None]] = set()

    def is_running(self) -> bool:
        if self.loop is not None:
            return self.loop.is_running()
        try:
            self.call_soon(lambda: None)
        except RuntimeError:
            return False
        return True

    def spawn(self, work: Callable[[], Coroutine[Any, Any, None]], ended: Callable[[], None]) -> None:
        """From any thread."""

        async def on_trio() -> None:
            try:
                await work()
            finally:
                ended()

        def start() -> None:
            if self.loop is not None:
                task = self.loop.create_task(work(), name="teto-delivery")
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
                task.add_done_callback(lambda _: ended())
                return
            try:
                sys.modules["trio"].lowlevel.spawn_system_task(on_trio, name="teto-delivery")
            except RuntimeError:
                # The run is ending.
                ended()

        self.call_soon(start)


class LoopSender:
    _home: _Home | None = None
    _sending_on: _Home | None = None
    _task: int | None = None

    def __init__(self, client: "Client", connect: Callable[[], object]) -> None:
        self._make_stack = lambda: AsyncStack(client, connect())

    def move_in(self) -> Lazy[AsyncStack]:
        """Takes the caller's event loop, unless the one that it has is still running."""
        home = self._home
        if home is None or not home.is_running():
            home = self._home = _Home(self._make_stack)
        return home.stack

    def start(self, delivery: Delivery) -> None:
        home = self._sending_on = self._home
        if home is None or not home.is_running():
            delivery.end()
        else:
            home.spawn(lambda: self._send(home, delivery), delivery.end)

    def is_stranded(self) -> bool:
        return self._sending_on is None or not self._sending_on.is_running()

    def is_caller(self) -> bool:
        return anyio.get_current_task().id == self._task

    def close(self) -> None:
        if (home := self._home) is None or (stack := home.stack.made) is None or not home.is_running():
            return

        async def close() -> None:
            try:
                await stack.close()
            except Exception:
                logger.exception("the outbox's HTTP client failed to close")

        closed = threading.Event()
        with contextlib.suppress(RuntimeError):
            home.spawn(close, closed.set)
            closed.wait(_CLOSE_SECONDS)

    async def _send(self, home: _Home, delivery: Delivery) -> None:
        def cancel() -> None:
            # The loop may have been closed.
            with contextlib.suppress(RuntimeError):
                home.call_soon(scope.cancel)

        # Asked now, since a coroutine that is being collected has no event loop to ask.
        cancelled = anyio.get_cancelled_exc_class()
        try:
            with anyio.CancelScope() as scope:
                self._task, delivery.cancel_task = anyio.get_current_task().id, cancel
                stack = home.stack.made or await in_thread(home.stack.get)
                if not delivery.is_cancelled:
                    await stack.send(delivery)
        except (cancelled, GeneratorExit, KeyboardInterrupt, SystemExit):
            # On the app's own thread, the last two may come from a signal.
            raise
        except BaseException as error:
            delivery.failed(error)
        finally:
            self._task = None
