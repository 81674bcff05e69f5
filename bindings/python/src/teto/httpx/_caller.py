"""httpx does not tell a transport whether the app called `client.get` or `client.stream`."""

import sys
from types import FrameType

_MOST_FRAMES = 40


def wants_stream() -> bool:
    """The `stream` argument of the `Client.send` that is running.

    Without one the answer is yes, since that treats the body exactly as httpx would without Teto.
    """
    frame: FrameType | None = sys._getframe(1)
    for _ in range(_MOST_FRAMES):
        if frame is None:
            break
        if frame.f_code.co_name == "send" and frame.f_globals.get("__package__") == "httpx":
            return bool(frame.f_locals.get("stream", True))
        frame = frame.f_back
    return True
