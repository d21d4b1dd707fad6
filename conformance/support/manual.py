"""Running a page of the manual as it is written. docs/development/manual.md has the rules."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from . import packages
from .deploy import REPOSITORY
from .programs import PATIENCE, environment, free_port

DOCS = REPOSITORY / "docs"
BLOCK = re.compile(r"(?ms)^ *(?:<!-- setup\n(?P<setup>.*?)^ *-->|```console\n(?P<shown>.*?)^ *```)")
MARK = "=== the command exited "
# To wait for approval, or for signatures.
WAITING = 4


@dataclass
class Step:
    command: str
    shown: list[str]
    is_setup: bool = False


def pages() -> list[Path]:
    return [*sorted(DOCS.rglob("*.md")), REPOSITORY / "README.md"]


def steps(text: str) -> list[Step]:
    found = []
    for block in BLOCK.finditer(text):
        if block["setup"] is not None:
            found.append(Step(block["setup"], [], is_setup=True))
        for line in (block["shown"] or "").replace("\\\n", "").splitlines():
            if line.lstrip().startswith("$ "):
                found.append(Step(line.lstrip()[2:], []))
            elif line.strip():
                found[-1].shown.append(line.strip())
    return found


def _script(step: Step, number: int) -> str:
    if step.is_setup:
        command = f"failed=0; trap 'failed=1' ERR\n{step.command}\ntrap - ERR; [ $failed = 0 ]"
    elif step.command.endswith("&"):
        log = f"$LOGS/{number}"
        wait = f"until grep -qs 'Serving on' {log} || ! kill -0 $!; do sleep 0.05; done"
        command = f"{step.command[:-1]} >{log} 2>&1 &\n{wait}; sleep 0.1; cat {log}; kill -0 $!"
    else:
        command = step.command
    return f"{command}\nprintf '\\n{MARK}%s\\n' $?\n"


def _shows(printed: str, line: str) -> bool:
    """The widths of columns do not count."""
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("…"))
    return any(re.search(pattern, " ".join(own.split())) for own in printed.splitlines())


def follow(text: str, binary: Path, folder: Path) -> None:
    public, admin = (f"127.0.0.1:{free_port()}" for _ in range(2))
    text = text.replace("127.0.0.1:8080", public).replace("127.0.0.1:8081", admin)
    all_steps = steps(text)
    work, logs = folder / "work", folder / "logs"
    work.mkdir()
    logs.mkdir()
    helpers = f"PYTHONPATH={shlex.quote(str(REPOSITORY / 'conformance'))} {shlex.quote(sys.executable)}"
    script = f'sample() {{ {helpers} -m support.manual "$@"; }}\n'
    # What the programs would otherwise take for granted is that first address.
    script += f"export FLOTILLA_LISTEN={public} FLOTILLA_BASE_URL=http://{public}\n"
    script += "".join(_script(step, number) for number, step in enumerate(all_steps))
    env = environment(
        work, {"PATH": f"{binary.parent}:{os.environ['PATH']}", "LOGS": str(logs), "USER": "you"}
    )
    with (logs / "all").open("w") as log:
        shell = subprocess.Popen(
            ["bash", "-c", script],
            cwd=work,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            process_group=0,
        )
    try:
        shell.wait(3 * PATIENCE)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)

    outcomes = re.findall(rf"(?s)(.*?)\n{MARK}(\d+)\n", (logs / "all").read_text(errors="replace"))
    for step, (printed, code) in zip(all_steps, outcomes, strict=True):
        told = f"$ {step.command}\nexited {code}, and printed:\n{printed}"
        must_fail = any("error:" in line for line in step.shown)
        if (int(code) not in (0, WAITING)) != must_fail:
            raise AssertionError(told)
        for line in step.shown:
            if not _shows(printed, line):
                raise AssertionError(f"the page shows: {line}\n{told}")


def unrun_commands(text: str) -> list[list[str]]:
    """The arguments of each call of our programs in the `sh` blocks."""
    blocks = re.findall(r"(?ms)^ *```sh\n(.*?)^ *```", text)
    commands = []
    for line in "".join(blocks).replace("\\\n", "").splitlines():
        if re.match(r" *flotilla(-install)? ", line):
            lexer = shlex.shlex(line, posix=True, punctuation_chars="|&;<>")
            lexer.whitespace_split = True
            commands.append(list(takewhile(lambda word: word.strip("|&;<>") and word != "--", lexer)))
    return commands


def sample(name: str, text: str = "") -> None:
    path = Path(name)
    if name.endswith("/"):
        packages.extension(path, text)
    elif name.endswith((".zip", ".tar.gz")):
        packages.archive(path, "program", packages.program(text or name))
    else:
        packages.installer(path, (text or name).encode())


if __name__ == "__main__":
    sample(*sys.argv[1:])
