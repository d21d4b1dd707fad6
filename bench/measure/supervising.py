"""What `flotilla-install run` costs while it idles, and how soon it replaces a release that crashes."""

import json
import re
import statistics
import time
from pathlib import Path

from support import packages
from support.deploy import behind_nginx
from support.machine import Machine
from support.product import Product, one_channel
from support.programs import started, wait_until

from .rig import CLIENT_CORE, SERVER_CORE, Rig, on_cores, report

ROUNDS = 5
IDLE_SECONDS = 10


def ship(product: Product, minor: int, *, crashes: bool) -> None:
    """The program notes the time at which it starts, and at which it crashes."""
    then = 'sleep 0.5; date "+crash %s.%N" >> "$LOG"; exit 7' if crashes else "exec sleep 3600"
    script = f'#!/bin/sh\n# {minor}\ndate "+start %s.%N" >> "$LOG"\n{then}\n'.encode()
    file = packages.archive(product.folder / str(minor) / "server.zip", "server", script)
    product.run("promote", "stable", product.stage(f"server@1.{minor}.0", file))


def resident_mib(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def idle_mib(pid: int) -> float:
    """The most over some seconds, with the shell that guards its program, and without a check under way."""
    sizes = []
    for _ in range(IDLE_SECONDS):
        time.sleep(1)
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        guards = [int(child) for child in children if b"kill -s KILL" in command_line(child)]
        sizes.append(sum(map(resident_mib, [pid, *guards])))
    return max(sizes)


def command_line(pid: str) -> bytes:
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def supervising(rig: Rig) -> None:
    layout = one_channel(server="bundle")
    with (
        on_cores(SERVER_CORE, CLIENT_CORE),
        behind_nginx(rig.build / "flotilla", rig.folder, layout) as product,
    ):
        ship(product, 0, crashes=False)
        machine, log = Machine(product, rig.folder / "machine"), rig.folder / "times"
        machine.run(*machine.installing())
        command = machine.command(
            "--progress=json", "run", "server", "--trial=2", "--check-every=3", "--", "server"
        )
        with started(*command, cwd=machine.home, log=rig.folder / "run", env={"LOG": str(log)}) as process:

            def count(name: str) -> int:
                lines = (rig.folder / "run.out").read_text().split("\n")[:-1]
                return sum(json.loads(line)["event"] == name for line in lines)

            def wait_for_events(name: str, number: int) -> None:
                wait_until(lambda: count(name) >= number, f"there are {number} events {name}")

            wait_for_events("confirmed", 1)
            report("An idle run", f"{idle_mib(process.pid):.1f} MiB")
            gaps = []
            for minor in range(1, ROUNDS + 1):
                ship(product, minor, crashes=True)
                wait_for_events("started", 1 + 4 * minor)
                wait_until(lambda: log.read_text().split()[-2] == "start", "the confirmed set has started")
                *_, crashed, _, restarted = log.read_text().split()
                gaps.append(float(restarted) - float(crashed))
            report(
                "From the last crash to the confirmed set",
                f"median {statistics.median(gaps):.2f} s, worst {max(gaps):.2f} s",
            )
            report("An idle run, after those", f"{idle_mib(process.pid):.1f} MiB")
