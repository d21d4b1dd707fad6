"""A folder that `flotilla-install` looks after."""

import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .product import Product
from .programs import run


@dataclass
class Machine:
    product: Product
    # It holds the pinned root and the installation.
    home: Path
    env: dict[str, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.home.mkdir()
        shown = run(self.product.binary, "root", "show", cwd=self.product.folder, env=self.product.env)
        self.root.write_text(shown.stdout)

    @property
    def binary(self) -> Path:
        return self.product.binary.with_name("flotilla-install")

    @property
    def root(self) -> Path:
        return self.home / "root.json"

    @property
    def folder(self) -> Path:
        return self.home / "Acme é"

    def trust_no_certificate(self) -> None:
        """Tracing the reading of the system's own would take most of a test's time."""
        new = ["-newkey", "rsa:2048", "-nodes", "-subj", "/CN=unused", "-keyout", "key", "-out", "ca.pem"]
        run("openssl", "req", "-x509", *new, cwd=self.home)
        self.env = {"SSL_CERT_FILE": str(self.home / "ca.pem")}

    def installing(self) -> list[str]:
        return ["install", f"--base-url={self.product.base_url}", f"--root={self.root}", "--channel=stable"]

    def command(self, *args: str) -> list[str]:
        return [str(self.binary), f"--dir={self.folder}", *args]

    def attempt(self, *args: str) -> subprocess.CompletedProcess[str]:
        return run(*self.command(*args), cwd=self.home, env=self.env, check=False)

    def run(self, *args: str) -> Any:
        """Runs a command that must succeed, and returns the JSON that it prints."""
        return json.loads(run(*self.command("--json", *args), cwd=self.home, env=self.env).stdout)

    def failure(self, *args: str) -> tuple[int, str]:
        """The exit code and the error's code."""
        done = self.attempt("--json", *args)
        return done.returncode, json.loads(done.stdout)["error"]["code"]

    def running(self) -> set[str]:
        """What the programs under `current` say that they are. Each has the name of its component."""
        parts = (path for path in self.folder.glob("current/*") if path.name != "set.json")
        return {run(part / part.name, cwd=self.home).stdout.strip() for part in parts}
