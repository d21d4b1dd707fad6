"""A real MinIO on loopback, which can be stopped and started again."""

from contextlib import ExitStack
from pathlib import Path
from typing import Self

from .programs import free_port, is_listening, started, wait_for
from .s3 import Client


class MinIO:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder, self._port, self._running = folder, free_port(), ExitStack()
        self.root = Client(f"http://127.0.0.1:{self._port}", "dummy-access-key", "dummy-secret-key")

    def __enter__(self) -> Self:
        with ExitStack() as unless_ready:
            unless_ready.callback(self.stop)
            self.start()
            unless_ready.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        env = {
            "MINIO_ROOT_USER": self.root.access_key,
            "MINIO_ROOT_PASSWORD": self.root.secret_key,
            # Left on, these two call out to the internet.
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
        }
        args, log = ["server", "--quiet", f"--address=127.0.0.1:{self._port}", "data"], self._folder / "minio"
        process = self._running.enter_context(started("minio", *args, cwd=self._folder, log=log, env=env))
        wait_for(process, log, lambda: is_listening(self._port) and self.root.send("GET", "/").status == 200)

    def stop(self) -> None:
        self._running.close()
