"""Single HTTP exchanges on loopback, with every status and header left as it came."""

import http.client
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from email.message import Message
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from .programs import PATIENCE


@dataclass
class Reply:
    status: int
    body: bytes = b""
    # Names are in lower case.
    headers: dict[str, str] = field(default_factory=dict)


def send(method: str, url: str, body: bytes = b"", headers: Mapping[str, str] | None = None) -> Reply:
    if not url.startswith("http://127.0.0.1:"):
        raise ValueError(f"{url} is not on loopback")
    address, _, target = url.removeprefix("http://").partition("/")
    with closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as connection:
        connection.request(method, f"/{target}", body or None, dict(headers or {}))
        reply = connection.getresponse()
        return Reply(reply.status, reply.read(), {name.lower(): value for name, value in reply.getheaders()})


def listening(answer: Callable[[str, Message, bytes], Reply]) -> AbstractContextManager[str]:
    """Serves on loopback, and yields the URL. `answer` is given the path, the headers and the body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            reply = answer(self.path, self.headers, self.rfile.read(int(self.headers["content-length"] or 0)))
            self.send_response(reply.status)
            self.send_header("content-length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(reply.body)

        do_POST = do_GET

    return _serving(Handler)


def static_host(folder: Path) -> AbstractContextManager[str]:
    """Serves the files of a folder on loopback, and yields the URL."""
    folder.mkdir(parents=True, exist_ok=True)
    return _serving(partial(SimpleHTTPRequestHandler, directory=folder))


@contextmanager
def _serving(handler: Callable[..., BaseHTTPRequestHandler]) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
