"""The package's only clock. Like the engine's, it counts the time that the machine is asleep.

`time.monotonic` does not, on Linux or macOS, so a call could wake up next morning and go on sending.
"""

import functools
import sys
import time
from collections.abc import Callable

now: Callable[[], float]
if sys.platform == "win32":
    now = time.monotonic  # noqa: TID251 (on Windows it counts sleep)
else:
    now = functools.partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
