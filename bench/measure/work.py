"""Instructions and system calls for each request, which depend far less on the machine than time does."""

import re
import signal
from pathlib import Path

from support.programs import run, started, wait_for
from support.server import Server

from .rig import Rig, Target

CALLGRIND = ["valgrind", "--tool=callgrind", "--callgrind-out-file=callgrind.%p", "--quiet"]
SECONDS = 3
# A server is many times slower under valgrind, so it takes this long to have met each kind of poll.
WARMING_SECONDS = 9


def system_calls(rig: Rig, server: Server | Target, requests: Path) -> float:
    summary, log = rig.folder / "calls", rig.folder / "strace"
    with started("strace", "-cf", "-o", summary, "-p", str(server.pid), cwd=rig.folder, log=log) as strace:
        wait_for(strace, log, lambda: "attached" in log.with_suffix(".err").read_text())
        load = rig.load(server, requests, seconds=SECONDS)
        strace.send_signal(signal.SIGINT)
        strace.wait()
    return int(summary.read_text().splitlines()[-1].split()[3]) / load.requests


def instructions(rig: Rig, server: Server | Target, requests: Path) -> float:
    """Outside the kernel, on all threads. The server must have been started under CALLGRIND."""
    folder = Path(f"/proc/{server.pid}/cwd").resolve()
    rig.load(server, requests, seconds=WARMING_SECONDS)
    run("callgrind_control", "--zero", str(server.pid), cwd=folder)
    load = rig.load(server, requests, seconds=SECONDS)
    run("callgrind_control", "--dump", str(server.pid), cwd=folder)
    (dump,) = folder.glob(f"callgrind.{server.pid}.*")
    (total,) = re.findall(r"^totals: (\d+)", dump.read_text(), re.MULTILINE)
    dump.unlink()
    return int(total) / load.requests
