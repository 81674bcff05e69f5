"""How much a successful call adds to each stack, over a transport that answers from memory.

Batches with and without Teto take turns, and the figure is the median of their differences. It is the
thread's own processor time, so that other work on the machine counts for little.
"""

import asyncio
import io
import statistics
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import httpx
import requests
import urllib3

import teto
import teto.httpx
import teto.requests

MOST_MICROSECONDS = 80
ROUNDS, CALLS = 150, 100
URL, BODY = "https://api.example.com/v1/orders?page=2", b'{"orders": []}'
HEADERS = {
    "content-type": "application/json",
    "content-length": str(len(BODY)),
    "date": "Mon, 01 Jan 2001 00:00:00 GMT",
}

Batch = Callable[[], object]


class Body(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __iter__(self) -> Iterator[bytes]:
        yield BODY

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield BODY


class MemoryTransport(httpx.BaseTransport, httpx.AsyncBaseTransport):
    def handle_request(self, request: httpx.Request) -> httpx.Response:
        return httpx.Response(200, headers=HEADERS, stream=Body())

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        return self.handle_request(request)


class MemoryAdapter(requests.adapters.HTTPAdapter):
    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        return self.build_response(
            request, urllib3.HTTPResponse(io.BytesIO(BODY), HEADERS, 200, preload_content=False)
        )


def repeat(call: Callable[[], object]) -> Batch:
    return lambda: [call() is None for _ in range(CALLS)]


def over_httpx(transport: httpx.BaseTransport) -> Batch:
    http = httpx.Client(transport=transport)
    return repeat(lambda: http.get(URL))


def over_async_httpx(transport: httpx.AsyncBaseTransport, loop: asyncio.AbstractEventLoop) -> Batch:
    async def batch() -> None:
        for _ in range(CALLS):
            await http.get(URL)
            # As I/O would: it lets the loop clear away cancelled timers.
            await asyncio.sleep(0)

    http = httpx.AsyncClient(transport=transport)
    return lambda: loop.run_until_complete(batch())


def over_requests(adapter: requests.adapters.BaseAdapter) -> Batch:
    session = requests.Session()
    session.trust_env = False
    session.mount("https://", adapter)
    return repeat(lambda: session.get(URL))


def microseconds(batch: Batch) -> float:
    began = time.thread_time()
    batch()
    return (time.thread_time() - began) / CALLS * 1e6


def main() -> None:
    client, loop, memory = teto.Client("shop", "2.3.1"), asyncio.new_event_loop(), MemoryTransport()
    reply = teto.Reply(200, None, headers=HEADERS, body=BODY)
    pairs = {
        "run": (repeat(lambda: reply), repeat(lambda: client.run("GET", URL, lambda _: reply))),
        "httpx": (over_httpx(memory), over_httpx(teto.httpx.Transport(client, memory))),
        "httpx, asyncio": (
            over_async_httpx(memory, loop),
            over_async_httpx(teto.httpx.AsyncTransport(client, memory), loop),
        ),
        "requests": (
            over_requests(MemoryAdapter()),
            over_requests(teto.requests.Adapter(client, MemoryAdapter())),
        ),
    }
    most = 0.0
    for name, (alone, with_teto) in pairs.items():
        rounds = [(microseconds(alone), microseconds(with_teto)) for _ in range(ROUNDS)]
        added = statistics.median(after - before for before, after in rounds)
        print(
            f"{name:<16}adds {added:5.1f} µs to {statistics.median(before for before, _ in rounds):5.1f} µs"
        )
        most = max(most, added)
    loop.close()
    if most > MOST_MICROSECONDS:
        sys.exit(f"a successful call may add {MOST_MICROSECONDS} µs at most")


if __name__ == "__main__":
    main()
