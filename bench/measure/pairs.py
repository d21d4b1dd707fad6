"""Consecutive releases of real packages, and what other delta tools make of them."""

import re
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from support.programs import run

from .staging import timed

PATIENCE = 1800


@dataclass
class Pair:
    name: str
    old: str
    new: str
    # For a wheel, the platform that pip is asked for. Without it, the package is npm's.
    wheel_for: str | None = None

    def __str__(self) -> str:
        return f"{self.name} {self.old} to {self.new}" + (f", {self.wheel_for}" if self.wheel_for else "")

    def fetch(self, version: str, cache: Path) -> Path:
        """A wheel gets the ending .zip, by which the installer knows to unpack it."""
        folder = cache / re.sub(r"\W", "-", f"{self.name} {version} {self.wheel_for}")
        package = folder / ("package.zip" if self.wheel_for else "package.tgz")
        if not package.exists():
            folder.mkdir(parents=True, exist_ok=True)
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
            wheel = [*pip, f"--platform={self.wheel_for}", f"{self.name}=={version}"]
            command = wheel if self.wheel_for else ["npm", "pack", "--silent", f"{self.name}@{version}"]
            # It needs the caller's own settings for registries.
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            (fetched,) = folder.iterdir()
            fetched.rename(package)
        return package


PAIRS = [
    Pair("ruff", "0.17.7", "0.17.8", "manylinux2014_x86_64"),
    Pair("ruff", "0.17.7", "0.17.8", "win_amd64"),
    Pair("@esbuild/darwin-arm64", "0.28.1", "0.28.2"),
    Pair("django", "5.2.19", "5.2.20", "any"),
    Pair("typescript", "5.9.2", "5.9.3"),
]


@dataclass
class Peers:
    """Bytes, summed over the files that have changed. They leave out the list of files."""

    bsdiff: int = 0
    # The better of xdelta3 and zstd for each file.
    others: int = 0
    # To unpack both packages, and to run bsdiff.
    seconds: float = 0


def unpack(package: Path, into: Path) -> None:
    into.mkdir()
    run(*(["unzip", "-q"] if package.suffix == ".zip" else ["tar", "xzf"]), package, cwd=into)


def files(root: Path) -> dict[str, Path]:
    return {str(path.relative_to(root)): path for path in root.rglob("*") if path.is_file()}


def peers(pair: Pair, old: Path, new: Path, folder: Path) -> Peers:
    """It leaves the new package unpacked in `folder/new`."""
    found = Peers(
        seconds=timed(partial(unpack, old, folder / "old")) + timed(partial(unpack, new, folder / "new"))
    )
    earlier = {name.replace(pair.old, pair.new): path for name, path in files(folder / "old").items()}
    patch, nothing = folder / "patch", folder / "nothing"
    nothing.write_bytes(b"\0")

    def size(*command: str | Path) -> int:
        run(*command, cwd=folder, timeout=PATIENCE)
        return patch.stat().st_size

    for name, after in files(folder / "new").items():
        before = earlier.get(name, nothing)
        if after.stat().st_size == 0 or before.read_bytes() == after.read_bytes():
            continue
        before = before if before.stat().st_size else nothing
        found.seconds += timed(partial(size, "bsdiff", before, after, patch))
        found.bsdiff += patch.stat().st_size
        found.others += min(
            size("xdelta3", "-9", "-f", "-D", "-A=", "-s", before, after, patch),
            size("zstd", "-19", "-f", f"--patch-from={before}", after, "-o", patch),
        )
    return found
