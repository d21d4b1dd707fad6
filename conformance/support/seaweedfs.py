"""A real SeaweedFS on loopback: a second S3 server, which shares no code with MinIO."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .programs import free_port, is_listening, started, wait_for
from .s3 import Client

SERVICES = ["master", "volume", "filer", "s3"]


@contextmanager
def seaweedfs(folder: Path) -> Iterator[Client]:
    """Gives a user who may do anything."""
    ports = {service: free_port() for service in SERVICES}
    root = Client(f"http://127.0.0.1:{ports['s3']}", "dummy-access-key", "dummy-secret-key")
    identity = {
        "name": "root",
        "credentials": [{"accessKey": root.access_key, "secretKey": root.secret_key}],
        "actions": ["Admin", "Read", "Write", "List", "Tagging"],
    }
    (folder / "users.json").write_text(json.dumps({"identities": [identity]}))
    (folder / "data").mkdir()

    args = ["server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=data", "-s3", "-s3.config=users.json"]
    # Each bucket takes volumes of its own.
    args += ["-volume.max=200", "-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=0"]
    args += ["-master.telemetry=false", "-s3.port.iceberg=0"]
    args += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    for service, port in ports.items():
        args += [f"-{service}.port={port}", f"-{service}.port.grpc={free_port()}"]

    def takes_writes() -> bool:
        root.send("PUT", "/ready")
        return root.send("PUT", "/ready/probe", b"x" * 4096).status == 200

    log = folder / "weed"
    with started("weed", *args, cwd=folder, log=log) as process:
        wait_for(process, log, lambda: is_listening(ports["s3"]) and takes_writes())
        yield root
