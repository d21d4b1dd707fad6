"""Staging 1 GiB, against the hashing that it cannot do without."""

import os
import random
import time
from collections.abc import Callable

from support.programs import run

from . import scene
from .rig import CLIENT_CORE, SERVER_CORE, Rig, on_cores, report, spread

ROUNDS = 5


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def staging(rig: Rig) -> None:
    product, dice = scene.empty(rig), random.Random(1)
    file = product.folder / "app.dmg"

    def hashes() -> None:
        for name in ("-sha256", "-sha512", "-sha512"):
            run("openssl", "dgst", name, file, cwd=rig.folder)

    def once(version: str, touched: int) -> float:
        flags = scene.disk_image(file, (dice.randbytes(1 << 20) for _ in range(1024)))
        os.sync()
        yardstick = timed(hashes)
        # A virtual machine may hand free pages back to its host, and then pay for the first use of each.
        memory = b"x" * touched
        del memory
        return timed(lambda: product.run("stage", f"browser@{version}", *flags)) / yardstick

    with on_cores(SERVER_CORE, CLIENT_CORE):
        pairs = [(once(f"{turn}.1", 0), once(f"{turn}.2", 4 << 30)) for turn in range(ROUNDS)]
    product.run("verify")
    report("Staging 1 GiB", f"{spread([plain for plain, _ in pairs])} OpenSSL")
    report("The same, just after 4 GiB of memory was used and freed", spread([warm for _, warm in pairs]))
