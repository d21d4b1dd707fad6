"""A loopback server whose every answer a test decides, to stand between Flotilla and its store."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .programs import PATIENCE
from .web import Reply, send


@dataclass
class Request:
    # From 0, in order of arrival.
    number: int
    method: str
    target: str
    headers: dict[str, str] = field(repr=False)
    # Emptied once the request is answered.
    body: bytes = field(repr=False)
    arrived: float = field(default_factory=time.monotonic, repr=False)
    answered: float | None = field(default=None, repr=False)

    @property
    def bucket(self) -> str:
        return self.target.partition("?")[0].split("/")[1]

    @property
    def key(self) -> str:
        return self.target.partition("?")[0].removeprefix(f"/{self.bucket}").removeprefix("/")

    @property
    def is_write(self) -> bool:
        return self.method not in ("GET", "HEAD")

    def forward(self, upstream: str) -> Reply:
        """The Host header stays as it was, so the signature still holds."""
        return send(self.method, upstream + self.target, self.body, self.headers)


# None drops the connection without a word.
Answer = Callable[[Request], Reply | None]


@dataclass
class Proxy:
    url: str
    seen: list[Request]

    def env(self) -> dict[str, str]:
        return {"AWS_ENDPOINT_URL": self.url}


class Listener(ThreadingHTTPServer):
    # Flotilla opens over a hundred connections at once.
    request_queue_size = 512


@contextmanager
def answering(answer: Answer) -> Iterator[Proxy]:
    """An exception in `answer` is raised again when the block ends."""
    seen: list[Request] = []
    failures: list[Exception] = []
    changed = threading.Condition()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):  # Tests kill clients.
                super().handle()

        def exchange(self) -> None:
            headers = {name.lower(): value for name, value in self.headers.items()}
            body = self.rfile.read(int(headers.get("content-length", 0)))
            with changed:
                request = Request(len(seen), self.command, self.path, headers, body)
                seen.append(request)
            try:
                reply = answer(request)
            except Exception as failure:
                failures.append(failure)
                reply = None
            with changed:
                request.body, request.answered = b"", time.monotonic()
                changed.notify_all()
            if reply is None:
                self.close_connection = True
            else:
                self.reply(reply)

        def reply(self, reply: Reply) -> None:
            self.send_response_only(reply.status)
            for name, value in {"content-length": str(len(reply.body)), **reply.headers}.items():
                if name not in ("connection", "transfer-encoding"):
                    self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(reply.body)

        do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = exchange

    with Listener(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield Proxy(f"http://127.0.0.1:{server.server_port}", seen)
        finally:
            server.shutdown()
            # A client that was killed may have left requests on their way.
            with changed:
                changed.wait_for(lambda: all(request.answered for request in seen), PATIENCE)
    if failures:
        raise failures[0]
