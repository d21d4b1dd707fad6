"""Running outside programs, and fetching from a server that a test started."""

import os
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path

# In seconds. It only turns a hang into a failure.
PATIENCE = 90


def find(program: str) -> str:
    """The path of a program. A missing one fails the test: nothing here is ever skipped."""
    path = shutil.which(program)
    if path is None:
        raise FileNotFoundError(f"{program} is not on PATH; conformance/run installs what the suite needs")
    return path


def environment(home: Path) -> dict[str, str]:
    """An environment with none of the caller's proxies, credentials or Flotilla settings."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "USER": "conformance",
        "LANG": "C.UTF-8",
        "AWS_EC2_METADATA_DISABLED": "true",
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
    }


def run(
    program: str | Path,
    *args: str | Path,
    cwd: Path,
    env: Mapping[str, str] | None = None,
    check: bool = True,
) -> subprocess.CompletedProcess[str]:
    """Runs a program with `cwd` as its working and home directory."""
    done = subprocess.run(
        [find(str(program)), *args],
        cwd=cwd,
        env={**environment(cwd), **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=PATIENCE,
    )
    if check and done.returncode != 0:
        raise AssertionError(f"{done.args} exited {done.returncode}\n{done.stdout}{done.stderr}")
    return done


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
