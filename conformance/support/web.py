"""Single HTTP exchanges on loopback, with every status and header left as it came."""

import http.client
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field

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
