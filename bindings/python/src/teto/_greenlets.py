"""Where threads have been patched into greenlets, blocking in the library would stop all of them."""

import atexit
import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from ._exit import close_all

T = TypeVar("T")


def natively(block: Callable[[], T]) -> T:
    """Runs `block` on a real thread."""
    gevent, eventlet = sys.modules.get("gevent.monkey"), sys.modules.get("eventlet.patcher")
    result: T
    if gevent and gevent.is_module_patched("threading"):
        pool = importlib.import_module("gevent.threadpool").ThreadPool(1)
        try:
            result = pool.apply(block)
        finally:
            pool.kill()
    elif eventlet and eventlet.is_monkey_patched("thread"):
        result = _eventlet_pool().execute(block)
    else:
        result = block()
    return result


@functools.cache
def _eventlet_pool() -> Any:
    pool = importlib.import_module("eventlet.tpool")
    # It joins its threads at exit, so ours must be ended first, and the last to register goes first.
    atexit.register(close_all)
    return pool
