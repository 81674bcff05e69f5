"""Each call is an asyncio task."""

import asyncio

import httpx
import protocol
from protocol import Line, answer, answer_call

import teto
import teto.httpx


class Driver:
    client: teto.Client | None = None
    http: httpx.AsyncClient

    def __init__(self) -> None:
        self.running: dict[int, asyncio.Task[None]] = {}

    async def serve(self) -> None:
        lines = protocol.lines()
        while (line := await asyncio.to_thread(next, lines, None)) is not None:
            self.running[line["id"]] = asyncio.create_task(self.handle(line))
        if self.client is not None:
            await self.http.aclose()
            await self.client.aclose()

    async def handle(self, line: Line) -> None:
        try:
            await getattr(self, line["op"])(line)
        except (Exception, asyncio.CancelledError) as error:
            answer_call(line, error)
        finally:
            del self.running[line["id"]]

    async def open(self, line: Line) -> None:
        self.client = protocol.open_client(line)
        unqueued = httpx.AsyncHTTPTransport(limits=httpx.Limits(max_connections=None))
        transport = teto.httpx.AsyncTransport(self.client, unqueued)
        self.http = httpx.AsyncClient(transport=transport, follow_redirects=True, timeout=None)
        answer(line)

    async def call(self, line: Line) -> None:
        with protocol.options(line, lambda body: httpx.Response(200, content=body)):
            response = await self.http.request(
                line["method"], line["url"], headers=line.get("headers"), content=protocol.body(line)
            )
        answer_call(line, response, response.status_code, response.content)

    async def cancel(self, line: Line) -> None:
        if task := self.running.get(line["call"]):
            task.cancel()
        answer(line)

    async def status(self, line: Line) -> None:
        assert self.client is not None, "no client is open"
        protocol.answer_status(line, self.client)

    async def refresh(self, line: Line) -> None:
        assert self.client is not None, "no client is open"
        answer(line, revision=await self.client.arefresh())


def serve_async() -> None:
    asyncio.run(Driver().serve())
