"""The Python package behind the line protocol of `tests/README.md`.

It uses the public API and decides nothing. Its argument picks the stack: `httpx-async`, `httpx` or `requests`.
"""

import sys

from async_stack import serve_async
from sync_stacks import serve_sync

if __name__ == "__main__":
    stack = sys.argv[1]
    if stack == "httpx-async":
        serve_async()
    else:
        serve_sync(stack)
