"""Deltas: their size and the time to make them, against other tools, and the memory to apply them."""

import filecmp
import json
import random
import statistics
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from support.product import Product, one_channel, served
from support.programs import run

from .pairs import PAIRS, PATIENCE, files, peers
from .rig import CLIENT_CORE, SERVER_CORE, Rig, on_cores, report
from .staging import timed

LAYOUT = one_channel(part="resource")
ROUNDS = 3


def stage(product: Product, version: str, package: Path) -> Any:
    command = ["--json", "stage", f"part@{version}", f"--file={package}"]
    return json.loads(run(product.binary, *command, cwd=product.folder, timeout=PATIENCE).stdout)


def seconds_to_make(rig: Rig, folder: Path, old: Path, new: Path) -> float:
    """How much longer staging takes with a delta than without."""
    seconds = []
    for count in (0, 1):
        layout = LAYOUT.replace(" }", f", deltas = {count} }}")
        product = Product(rig.build / "flotilla", folder / f"with-{count}", layout=layout).init()
        stage(product, "1.0.0", old)
        product.run("promote", "stable", "part@1.0.0")
        rounds = [timed(partial(stage, product, f"2.{turn}.0", new)) for turn in range(ROUNDS)]
        seconds.append(statistics.median(rounds))
    return seconds[1] - seconds[0]


def update(rig: Rig, folder: Path, old: Path, new: Path) -> tuple[int, int]:
    """Updates `folder/machine` by a delta. Returns that delta's size, and the installer's peak memory."""
    with served(rig.build / "flotilla", folder / "product", LAYOUT) as product:
        installer: list[str | Path] = [rig.build / "flotilla-install", "--dir=machine"]
        stage(product, "1.0.0", old)
        product.change("promote", "stable", "part@1.0.0")
        (folder / "root.json").write_text(json.dumps(product.run("root", "show")))
        origin = [f"--base-url={product.base_url}", "--root=root.json", "--channel=stable"]
        run(*installer, "install", *origin, "--platform=linux-x64", cwd=folder, timeout=PATIENCE)

        staged = stage(product, "2.0.0", new)
        product.change("promote", "stable", "part@2.0.0")
        # Then nothing but the delta can bring the new release.
        product.blob(new).unlink()
        timing = run("/usr/bin/time", "--format=%M", *installer, "update", cwd=folder, timeout=PATIENCE)
    return staged["deltas"][0]["delta_bytes"], int(timing.stderr.split()[-1]) << 10


def check_installed(folder: Path) -> None:
    installed, expected = files(folder / "machine/current/part"), files(folder / "new")
    is_equal = (filecmp.cmp(path, expected[name], shallow=False) for name, path in installed.items())
    if installed.keys() != expected.keys() or not all(is_equal):
        raise AssertionError("the delta gave another tree")


def deltas(rig: Rig) -> None:
    for number, pair in enumerate(PAIRS):
        folder = rig.folder / str(number)
        folder.mkdir()
        old, new = (pair.fetch(version, rig.build.parent / "bench-pairs") for version in (pair.old, pair.new))
        with on_cores(SERVER_CORE, CLIENT_CORE):
            theirs = peers(pair, old, new, folder)
            seconds = seconds_to_make(rig, folder, old, new)
            ours, memory = update(rig, folder, old, new)
        check_installed(folder)
        sizes = f"package {new.stat().st_size:,}; delta {ours:,}; bsdiff {theirs.bsdiff:,}"
        sizes += f"; xdelta3 or zstd {theirs.others:,}"
        ratios = (
            f"{ours / theirs.bsdiff:.2f} x bsdiff's size, made in {seconds / theirs.seconds:.2f} x its time"
        )
        report(str(pair), f"{sizes}; {ratios} ({seconds:.1f} s); applied in {memory >> 20} MiB")


def mebibytes(is_new: bool) -> Iterator[bytes]:
    """1 GiB. In the new version, every eighth MiB has gained 1 KiB, and two halves have changed places."""
    for place in [*range(512, 1024), *range(512)] if is_new else range(1024):
        yield random.Random(place).randbytes(1 << 20)
        if is_new and place % 8 == 0:
            yield random.Random(1024 + place).randbytes(1 << 10)


def large_delta(rig: Rig) -> None:
    old, new = rig.folder / "old.zip", rig.folder / "new.zip"
    for package in (old, new):
        with zipfile.ZipFile(package, "w") as archive, archive.open("model", "w", force_zip64=True) as file:
            file.writelines(mebibytes(package == new))
    with on_cores(SERVER_CORE, CLIENT_CORE):
        size, memory = update(rig, rig.folder, old, new)
    run("unzip", "-q", new, "-d", "new", cwd=rig.folder)
    check_installed(rig.folder)
    report("One file of 1 GiB, with 131,072 new bytes", f"delta {size:,}; applied in {memory >> 20} MiB")
