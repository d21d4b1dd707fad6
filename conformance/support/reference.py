"""The pages of the manual that are made from the programs themselves."""

import re
from pathlib import Path
from typing import Any

from .programs import run

NOTE = "<!-- This page is generated. See development/manual.md. -->"
ROLES = [None, "viewer", "responder", "stager", "manager", "admin"]


def _help(binary: Path, words: list[str]) -> str:
    printed = run(binary, *words, "--help", cwd=binary.parent, env={"COLUMNS": "100"}).stdout
    return re.sub(r"(?m) +$", "", printed).strip()


def _sections(binary: Path, words: list[str]) -> list[str]:
    text = _help(binary, words)
    # Each command repeats these.
    own = re.sub(r"(?ms)\n+^Global options:\n.*?(?=^\S|\Z)", "\n\n", text).strip() if words else text
    sections = [f"{'###' if words else '##'} {' '.join([binary.name, *words])}\n\n```text\n{own}\n```\n"]
    lists = re.findall(r"(?ms)^(?!Arguments|Options|Global|Example|Usage)\w[\w ,]*:\n(.*?)(?=^\S|\Z)", text)
    for name in re.findall(r"(?m)^  ([a-z][a-z-]*)  ", "".join(lists)):
        if name != "help":
            sections += _sections(binary, [*words, name])
    return sections


def commands(binary: Path) -> str:
    sections = _sections(binary, []) + _sections(binary.with_name("flotilla-install"), [])
    lead = "This is what `--help` prints for each command. The global options are listed only once."
    return "\n".join([f"# Commands\n\n{NOTE}\n\n{lead}\n", *sections])


def routes(document: Any) -> str:
    rows = [
        (ROLES.index(operation["x-role"]), path, method.upper(), operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    lines = [
        f"| {operation['x-role'] or 'none'} | `{method} {path}` | {operation['summary']} |\n"
        for _, path, method, operation in sorted(rows, key=lambda row: row[:3])
    ]
    lead = "These are the routes of the [admin API](api.md), each with the least role that it takes."
    return f"# Routes\n\n{NOTE}\n\n{lead}\n\n| Role | Route | What it does |\n|---|---|---|\n{''.join(lines)}"
