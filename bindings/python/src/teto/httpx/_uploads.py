"""Which of httpx's request bodies can be sent again."""

from collections.abc import Callable

import httpx

from .._files import rewinder


def rewinders(stream: object) -> list[Callable[[], object]] | None:
    """What to call before each attempt. None if the body can be sent only once."""
    if isinstance(stream, httpx.ByteStream):
        return []
    # An async file's `seek` does nothing unless it is awaited.
    if not isinstance(stream, httpx.SyncByteStream):
        return None
    # httpx has no public way to the file behind a body. Where these names change, it is sent once.
    if not type(stream).__module__.startswith("httpx."):
        return None
    if (fields := getattr(stream, "fields", None)) is not None:
        parts = [getattr(field, "file", getattr(field, "value", None)) for field in fields]
    else:
        parts = [getattr(stream, "_stream", None)]
    found = [rewinder(part) for part in parts if not isinstance(part, str | bytes)]
    return None if None in found else [rewind for rewind in found if rewind]
