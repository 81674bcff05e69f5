"""The Python package behind the line protocol of `tests/README.md`.

It uses the public API and decides nothing. Its argument is `httpx-async`, `httpx` or `requests`.
"""

import sys

if __name__ == "__main__":
    # Each is imported only if it is used, since the scenarios start dozens of drivers.
    if sys.argv[1] == "httpx-async":
        from async_stack import serve_async

        serve_async()
    else:
        from sync_stacks import serve_sync

        serve_sync(sys.argv[1])
