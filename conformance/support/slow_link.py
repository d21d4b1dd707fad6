"""A slow way to a loopback port."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Only a connection that has sent so much is held up.
LARGE = 1 << 20


def _carry(client: socket.socket, port: int, midway: float, before_answer: float) -> None:
    sent = 0

    def answers(server: socket.socket) -> None:
        nonlocal sent
        with suppress(OSError):
            while chunk := server.recv(1 << 16):
                if sent >= LARGE:
                    time.sleep(before_answer)
                    sent = 0
                client.sendall(chunk)
            client.shutdown(socket.SHUT_WR)

    with suppress(OSError), client, socket.create_connection(("127.0.0.1", port)) as server:
        threading.Thread(target=answers, args=[server], daemon=True).start()
        while chunk := client.recv(1 << 16):
            if sent < LARGE <= sent + len(chunk):
                time.sleep(midway)
            sent += len(chunk)
            server.sendall(chunk)


@contextmanager
def slow_link(port: int, midway: float, before_answer: float) -> Iterator[int]:
    """Yields a port. A large upload through it stands still for `midway` seconds, and its answer is late."""

    def accept(listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                threading.Thread(
                    target=_carry, args=[client, port, midway, before_answer], daemon=True
                ).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=[listener], daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)
