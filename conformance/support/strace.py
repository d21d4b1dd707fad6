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
    # Set for a write whose number counts only the writes to this file.
    file: str | None = None
    is_of_main_thread: bool = True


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
        counts: Counter[tuple[str, str, str | None]] = Counter()
        main = lines[0].split()[0]
        calls = []
        for line in lines:
            if found := re.match(r"(\d+) +(\w+)\(", line):
                thread, name = found[1], found[2]
                # Threads also write to wake each other, which must not fail. A temporary file's name changes.
                written = re.search(r" write\(\d+<(/[^>]+)>", line)
                file = written[1] if written and "/.tmp" not in written[1] else None
                if file:
                    counts[thread, name, None] += 1
                counts[thread, name, file] += 1
                can_be_aimed_at = file is not None or name != "write" or thread == main
                if self._is_inside(line) and can_be_aimed_at:
                    calls.append(Call(name, counts[thread, name, file], line, file, thread == main))
        return calls

    def fail_at(self, call: Call, error: str) -> tuple[int, bool]:
        """Fails that call. Returns the exit code, and whether all that failed were uses of the folder."""
        options = [f"--trace={call.name}", f"--inject={call.name}:error={error}:when={call.number}"]
        options += [] if call.is_of_main_thread else ["--follow-forks"]
        options += [f"--trace-path={call.file}"] if call.file else []
        code, lines = self._trace(*options)
        failed = [line for line in lines if "(INJECTED)" in line]
        return code, bool(failed) and all(map(self._is_inside, failed))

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
