"""Request bodies that are files."""

from collections.abc import Callable
from typing import Any


def rewinder(file: Any) -> Callable[[], object] | None:
    """A function that takes the file back to where it is now. None for a pipe, a generator and the like."""
    try:
        if not (hasattr(file, "read") and file.seekable()):
            return None
        start = file.tell()
    except (AttributeError, OSError, ValueError):
        return None
    return lambda: file.seek(start)
