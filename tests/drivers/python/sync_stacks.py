"""Only Ctrl-C cancels a blocking call, so a call goes to the main thread whenever that is free."""

import io
import queue
import signal
import threading

import httpx
import protocol
import requests
from protocol import Line, answer, answer_call

import teto
import teto.httpx
import teto.requests


class Driver:
    client: teto.Client | None = None
    http: httpx.Client | requests.Session

    def __init__(self, stack: str) -> None:
        self.stack = stack
        self.for_main: queue.Queue[Line | None] = queue.Queue()
        self.on_main: int | None = None

    def serve(self) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=self.read, daemon=True).start()
        while (line := self.for_main.get()) is not None:
            self.handle(line)
        if self.client is not None:
            self.http.close()
            self.client.close()

    def read(self) -> None:
        for line in protocol.lines():
            if line["op"] == "call" and self.on_main is None:
                self.on_main = line["id"]
                self.for_main.put(line)
            else:
                threading.Thread(target=self.handle, args=(line,), daemon=True).start()
        self.for_main.put(None)

    def handle(self, line: Line) -> None:
        try:
            getattr(self, line["op"])(line)
        except (Exception, KeyboardInterrupt) as error:
            answer_call(line, error)

    def open(self, line: Line) -> None:
        self.client = protocol.open_client(line)
        if self.stack == "requests":
            self.http, adapter = requests.Session(), teto.requests.Adapter(self.client)
            self.http.mount("http://", adapter)
            self.http.mount("https://", adapter)
        else:
            self.http = httpx.Client(
                transport=teto.httpx.Transport(self.client), follow_redirects=True, timeout=None
            )
        answer(line)

    def call(self, line: Line) -> None:
        method, url, headers, body = line["method"], line["url"], line.get("headers"), protocol.body(line)
        response: httpx.Response | requests.Response
        try:
            with protocol.options(line, self.respond):
                if isinstance(self.http, httpx.Client):
                    response = self.http.request(method, url, headers=headers, content=body)
                else:
                    response = self.http.request(method, url, headers=headers, data=body)
        finally:
            if self.on_main == line["id"]:
                self.on_main = None
        answer_call(line, response, response.status_code, response.content)

    def respond(self, body: bytes) -> httpx.Response | requests.Response:
        if isinstance(self.http, httpx.Client):
            return httpx.Response(200, content=body)
        response = requests.Response()
        response.status_code, response.raw = 200, io.BytesIO(body)
        return response

    def cancel(self, line: Line) -> None:
        assert line["call"] == self.on_main, "only the call on the main thread can be cancelled"
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
        answer(line)

    def status(self, line: Line) -> None:
        assert self.client is not None, "no client is open"
        protocol.answer_status(line, self.client)

    def refresh(self, line: Line) -> None:
        assert self.client is not None, "no client is open"
        answer(line, revision=self.client.refresh())


def serve_sync(stack: str) -> None:
    Driver(stack).serve()
