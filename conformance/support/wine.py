"""Wine, with a Windows of its own in a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .programs import Variables, run

# Rust's standard library asks this library for random numbers, and Wine 8 lacks it.
RANDOM_NUMBERS = """\
__declspec(dllimport) unsigned char __stdcall SystemFunction036(void *buffer, unsigned long length);

__declspec(dllexport) int __stdcall ProcessPrng(unsigned char *buffer, unsigned long long length) {
    return SystemFunction036(buffer, (unsigned long)length);
}
"""


@dataclass(frozen=True)
class Wine:
    folder: Path

    @property
    def env(self) -> Variables:
        # With these two off, Wine does not offer to download .NET and a browser.
        return {
            "WINEPREFIX": str(self.folder / "prefix"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml=",
        }

    def run(self, *command: str | Path, timeout: float = 300) -> str:
        """Runs a program that must succeed, and returns what it printed."""
        return run("wine", *command, cwd=self.folder, env=self.env, timeout=timeout).stdout


@contextmanager
def wine(folder: Path) -> Iterator[Wine]:
    windows = Wine(folder)
    try:
        windows.run("wineboot", "--init")
        library = folder / "prefix/drive_c/windows/system32/bcryptprimitives.dll"
        if not library.exists():
            (folder / "random.c").write_text(RANDOM_NUMBERS)
            run("x86_64-w64-mingw32-gcc", "-shared", "-o", library, "random.c", "-ladvapi32", cwd=folder)
        yield windows
    finally:
        # It ends the programs of this prefix alone.
        run("wineserver", "--kill", cwd=folder, env=windows.env, check=False)
