"""A running `flotilla serve`."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .programs import Variables, fetch, started, wait_for


@dataclass
class Server:
    url: str
    metrics_url: str
    pid: int
    log: Path
    admin_url: str | None

    def readiness(self) -> Any:
        return json.loads(fetch(f"{self.url}/readyz"))

    def metrics(self) -> dict[str, float]:
        """Each sample, by its name and labels as they are printed."""
        samples = re.findall(r"^(\w.*) (\S+)$", fetch(self.metrics_url).decode(), re.MULTILINE)
        return {name: float(value) for name, value in samples}

    def events(self) -> list[Any]:
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def peak_memory(self) -> int:
        """In bytes."""
        (kib,) = re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self.pid}/status").read_text())
        return int(kib) << 10


@contextmanager
def serving(
    binary: Path,
    folder: Path,
    *args: str,
    env: Variables | None = None,
    under: Sequence[str] = (),
    port: int = 0,
) -> Iterator[Server]:
    """`under` is a command that runs the server in its own process, such as valgrind."""
    folder.mkdir(exist_ok=True)
    report = folder / "serve.out"
    command = ["serve", "--json", f"--listen=127.0.0.1:{port}", "--metrics-listen=127.0.0.1:0", *args]
    with started(*under, binary, *command, cwd=folder, log=report, env=env) as process:
        wait_for(process, report, lambda: '"listen"' in (text := report.read_text()) and text.endswith("}\n"))
        bound = json.loads(report.read_text())
        metrics_url = f"http://{bound['metrics_listen']}/metrics"
        scheme = "https" if any(arg.startswith("--tls-cert") for arg in args) else "http"
        admin_scheme = "https" if any(arg.startswith("--admin-tls-cert") for arg in args) else scheme
        admin_url = f"{admin_scheme}://{bound['admin_listen']}" if "admin_listen" in bound else None
        log = report.with_suffix(".err")
        yield Server(f"{scheme}://{bound['listen']}", metrics_url, process.pid, log, admin_url)
