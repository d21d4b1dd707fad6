"""A relay on loopback that counts connections, and the bytes that pass either way."""

import select
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit


@dataclass
class Meter:
    url: str = ""
    connections: int = 0
    passed: int = 0

    def take(self) -> str:
        """What has passed since the last call."""
        reading = f"{self.passed / 1000:.1f} KB on {self.connections} connection(s)"
        self.connections = self.passed = 0
        return reading


@contextmanager
def metered(url: str) -> Iterator[Meter]:
    meter, target = Meter(), urlsplit(url)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            meter.connections += 1
            with socket.create_connection((target.hostname, target.port)) as server:
                other = {self.request: server, server: self.request}
                while True:
                    source = select.select(list(other), [], [])[0][0]
                    if not (chunk := source.recv(1 << 16)):
                        return
                    meter.passed += len(chunk)
                    other[source].sendall(chunk)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever).start()
        meter.url = f"http://127.0.0.1:{relay.server_address[1]}"
        try:
            yield meter
        finally:
            relay.shutdown()
