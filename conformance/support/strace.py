"""Killing a program that a test starts, or failing one of its calls, at a chosen use of a folder."""

import re
import signal
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .programs import Variables, run

# A regular expression, since each architecture has its own choice of these.
CALLS = (
    "/^(open|creat|mkdir|mknod|rename|link|symlink|unlink|rmdir|p?write|f?chmod|[fl]?chown|f?truncate"
    "|fallocate|copy_file_range|sendfile|splice|f(data)?sync)"
)

READS = "/^(getdents|statx|newfstatat|flock)"


@dataclass(frozen=True)
class Call:
    name: str
    # From 1, among its thread's calls of that name.
    number: int
    line: str


@dataclass
class Tracer:
    command: Sequence[str]
    home: Path
    folder: Path
    env: Variables
    # What the last run printed.
    output: str = ""

    def rehearse(self) -> tuple[list[Call], list[Call]]:
        """Runs to the end. Returns the changes by the main thread, and those by any other or by a child."""
        code, lines = self._trace("--follow-forks")
        assert code == 0, lines
        threads: dict[str, list[str]] = {}
        for line in lines:
            thread, call = line.split(maxsplit=1)
            threads.setdefault(thread, []).append(call)
        main, *others = map(self._changes, threads.values())
        return main, [call for calls in others for call in calls]

    def kill_at(self, name: str, number: int) -> tuple[int, bool]:
        """Kills it as its main thread enters that call.

        Returns how many changes it had made, and whether the call would have been the next.
        """
        code, lines = self._trace(f"--inject={name}:signal=KILL:when={number}")
        assert code in (0, -signal.SIGKILL), lines
        changes = self._changes(lines)
        is_hit = code != 0 and [(call.name, call.number) for call in changes[-1:]] == [(name, number)]
        return len(changes) - is_hit, is_hit

    def uses(self) -> list[Call]:
        """Runs to the end. Returns every call by which any thread reads or changes the folder."""
        code, lines = self._trace("--follow-forks", f"--trace={CALLS},{READS}")
        assert code == 0, lines
        counts: Counter[tuple[str, str]] = Counter()
        calls = []
        for line in lines:
            if found := re.match(r"(\d+) +(\w+)\(", line):
                counts[found[1], found[2]] += 1
                if self._is_inside(line):
                    calls.append(Call(found[2], counts[found[1], found[2]], line))
        return calls

    def fail_at(self, call: Call, error: str) -> tuple[int, bool]:
        """Fails that call of each thread. Returns the exit code, and whether one was a use of the folder."""
        inject = f"--inject={call.name}:error={error}:when={call.number}"
        code, lines = self._trace("--follow-forks", f"--trace={call.name}", inject)
        return code, any("(INJECTED)" in line and self._is_inside(line) for line in lines)

    def _is_inside(self, line: str) -> bool:
        return f"{self.folder}/" in line or f"{self.folder}>" in line

    def _trace(self, *more: str) -> tuple[int, list[str]]:
        log = self.home / "strace.log"
        # File names are then spelt in one way, whatever bytes they hold.
        options = ["--strings-in-hex=all", "--decode-fds=path", f"--trace={CALLS}", f"--output={log}", *more]
        done = run("strace", *options, *self.command, cwd=self.home, env=self.env, check=False)
        self.output = done.stdout
        text = re.sub(rb"\\x(..)", lambda found: self._unescape(found[1]), log.read_bytes())
        return done.returncode, text.decode(errors="replace").split("\n")[:-1] or [done.stderr]

    @staticmethod
    def _unescape(digits: bytes) -> bytes:
        return bytes.fromhex(digits.decode()).replace(b"\n", b" ")

    def _changes(self, lines: list[str]) -> list[Call]:
        counts: Counter[str] = Counter()
        changes = []
        for line in lines:
            if found := re.match(r"(\w+)\(", line):
                name = found[1]
                counts[name] += 1
                only_reads = name.startswith("open") and "O_RDONLY" in line and "O_CREAT" not in line
                if str(self.folder) in line and not only_reads:
                    changes.append(Call(name, counts[name], line))
        return changes
