"""Running outside programs, and fetching from a server that a test started."""

import atexit
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

# In seconds. It only turns a hang into a failure.
PATIENCE = 90

# Added to the environment of a program. None removes a variable.
Variables = Mapping[str, str | None]


def find(program: str) -> str:
    """The path of a program. A missing one fails the test: nothing here is ever skipped."""
    path = shutil.which(program)
    if path is None:
        raise FileNotFoundError(f"{program} is not on PATH; conformance/run installs what the suite needs")
    return path


def environment(home: Path, env: Variables | None = None) -> dict[str, str]:
    """An environment with none of the caller's proxies, credentials or Flotilla settings."""
    base = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "USER": "conformance",
        "LANG": "C.UTF-8",
        "AWS_EC2_METADATA_DISABLED": "true",
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
    }
    return {name: value for name, value in {**base, **(env or {})}.items() if value is not None}


def run(
    program: str | Path,
    *args: str | Path,
    cwd: Path,
    env: Variables | None = None,
    check: bool = True,
    timeout: float = PATIENCE,
) -> subprocess.CompletedProcess[str]:
    """Runs a program with `cwd` as its working and home directory."""
    done = subprocess.run(
        [find(str(program)), *args],
        cwd=cwd,
        env=environment(cwd, env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
    )
    if check and done.returncode != 0:
        raise AssertionError(f"{done.args} exited {done.returncode}\n{done.stdout}{done.stderr}")
    return done


@contextmanager
def started(
    program: str | Path, *args: str | Path, cwd: Path, log: Path, env: Variables | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a program until the block ends. It prints to `log` with the suffixes .out and .err."""
    with log.with_suffix(".out").open("w") as stdout, log.with_suffix(".err").open("w") as stderr:
        process = subprocess.Popen(
            [find(str(program)), *args],
            cwd=cwd,
            env=environment(cwd, env),
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait(PATIENCE)


def wait_for(process: subprocess.Popen[bytes], log: Path, is_ready: Callable[[], object]) -> None:
    """Waits until a server is ready, and fails with what it printed if it exits first."""
    wait_until(lambda: process.poll() is not None or is_ready(), f"{process.args!r} is ready")
    if process.returncode is not None:
        printed = "".join(log.with_suffix(suffix).read_text() for suffix in (".out", ".err"))
        raise AssertionError(f"{process.args!r} exited {process.returncode}\n{printed}")


def free_port() -> int:
    """For a server that cannot pick a port and say which.

    The port stays bound, so no other test is given it. A server that sets SO_REUSEADDR can still listen.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    atexit.register(holder.close)
    return int(holder.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def fetch(url: str) -> bytes:
    if not url.startswith("http://127.0.0.1:"):
        raise ValueError(f"{url} is not on loopback")
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=PATIENCE) as reply:
        return bytes(reply.read())


def wait_until(probe: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not probe():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.05)
