"""Staging 1 GiB, against the hashing that it cannot do without."""

import os
import random
import time
from collections.abc import Callable

from support.programs import run

from . import scene
from .rig import CLIENT_CORE, SERVER_CORE, Rig, on_cores, report, spread


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def staging(rig: Rig) -> None:
    product, dice = scene.empty(rig), random.Random(1)
    file, ratios, copies = product.folder / "app.dmg", [], []

    def hashes() -> None:
        for name in ("-sha256", "-sha512", "-sha512"):
            run("openssl", "dgst", name, file, cwd=rig.folder)

    def once(version: int) -> None:
        with file.open("wb") as out:
            out.writelines(dice.randbytes(1 << 20) for _ in range(1024))
        os.sync()
        yardstick = timed(hashes)
        ratios.append(timed(lambda: product.run("stage", f"browser@{version}", f"--file={file}")) / yardstick)
        copies.append(
            timed(lambda: run("dd", f"if={file}", "of=copy", "bs=1M", "conv=fsync", cwd=rig.folder))
            / yardstick
        )

    with on_cores(SERVER_CORE, CLIENT_CORE):
        for version in range(1, 6):
            once(version)
    product.run("verify")
    report("Staging 1 GiB", f"{spread(ratios)} OpenSSL; one synced copy alone is {spread(copies)}")
