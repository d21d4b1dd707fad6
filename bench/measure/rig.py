"""A server on one core, and wrk on another."""

import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support.product import Product
from support.programs import free_port, is_listening, run, started, wait_for
from support.server import Server, serving

SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]
# A shared machine's speed drifts by the second, so many short rounds compare better than a few long ones.
SECONDS = 1
ROUNDS = 21

NGINX = """\
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 1024; }}
http {{
    access_log off; open_file_cache max=100; sendfile on; tcp_nopush on; keepalive_requests 100000000;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {{ listen 127.0.0.1:{port}; root www; add_header Cache-Control "public, max-age=30"; }}
}}
"""


@dataclass
class Target:
    url: str
    pid: int


@dataclass
class Load:
    requests: int
    size: int
    seconds: float
    cpu_seconds: float
    p99_ms: float

    def rate(self) -> float:
        return self.requests / self.seconds

    def rate_by_cpu(self) -> float:
        return self.requests / self.cpu_seconds


def cpu_seconds(pid: int) -> float:
    """Of all its threads, in the kernel too."""
    # This is how Linux numbers the clock of another process.
    return time.clock_gettime(~pid << 3 | 2)


@contextmanager
def on_cores(*cores: int) -> Iterator[None]:
    """Programs that start inside inherit the cores."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def spread(ratios: Sequence[float]) -> str:
    """The median, and the middle half."""
    low, median, high = statistics.quantiles(ratios, method="inclusive")
    return f"{median:.2f} x ({low:.2f} to {high:.2f})"


def ratio(pairs: Sequence[tuple[Load, Load]], figure: Callable[[Load], float]) -> str:
    return spread([figure(ours) / figure(theirs) for ours, theirs in pairs])


def report(work: str, result: str) -> None:
    print(f"{work}: {result}", flush=True)


@dataclass
class Rig:
    build: Path
    folder: Path

    @contextmanager
    def flotilla(self, product: Product, *args: str, under: Sequence[str] = ()) -> Iterator[Server]:
        os.sched_setaffinity(0, {SERVER_CORE})
        with serving(product.binary, product.folder, *args, under=under) as server:
            os.sched_setaffinity(0, {CLIENT_CORE})
            yield server

    @contextmanager
    def nginx(self, path: str, body: bytes, under: Sequence[str] = ()) -> Iterator[Target]:
        """Serves `body` at `path`."""
        file, port, log = self.folder / "www" / path.lstrip("/"), free_port(), self.folder / "nginx"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(body)
        (self.folder / "nginx.conf").write_text(NGINX.format(port=port))
        command = [*under, "nginx", "-p", str(self.folder), "-c", "nginx.conf", "-e", "stderr"]
        with started("taskset", "-c", str(SERVER_CORE), *command, cwd=self.folder, log=log) as nginx:
            wait_for(nginx, log, lambda: is_listening(port))
            yield Target(f"http://127.0.0.1:{port}", nginx.pid)

    def requests(self, lines: Sequence[str]) -> Path:
        file = self.folder / "requests"
        file.write_text("\n".join(lines))
        return file

    def load(
        self, target: Target | Server, *script: Path, connections: int = 64, seconds: int = SECONDS
    ) -> Load:
        """Fails if any request does."""
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=10s"]
        lua, before = Path(__file__).parents[1] / "requests.lua", cpu_seconds(target.pid)
        printed = run("wrk", *options, "-s", lua, target.url, "--", *script, cwd=self.folder).stdout
        requests, size, micros, p99, failed = map(float, printed.splitlines()[-1].split())
        if failed:
            raise AssertionError(f"{failed:.0f} requests failed:\n{printed}")
        return Load(int(requests), int(size), micros / 1e6, cpu_seconds(target.pid) - before, p99 / 1e3)

    def alternate(
        self, ours: Target | Server, theirs: Target | Server, requests: Path, connections: int = 64
    ) -> list[tuple[Load, Load]]:
        def once(target: Target | Server) -> Load:
            return self.load(target, requests, connections=connections)

        return [(once(ours), once(theirs)) for _ in range(ROUNDS)]
