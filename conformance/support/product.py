"""A product in a folder of its own, driven through the `flotilla` command and served on loopback."""

import hashlib
import json
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from .programs import Variables, fetch, run, started, wait_until
from .server import serving

PLATFORMS = ["macos-arm64", "linux-arm64", "linux-x64", "windows-x64"]

LAYOUT = f"""\
channels = ["alpha", "stable"]

[components]
browser = {{ kind = "app", platforms = ["macos-arm64", "windows-x64"] }}
extension = {{ kind = "crx" }}
sidebar = {{ kind = "crx" }}
agent-server = {{ kind = "bundle", platforms = {json.dumps(PLATFORMS)} }}
cli = {{ kind = "cli", platforms = {json.dumps(PLATFORMS)} }}
"""


def one_channel(**kinds: str) -> str:
    """The smallest layout: these components, on stable, for linux-x64."""
    lines = (f'{name} = {{ kind = "{kind}", platforms = ["linux-x64"] }}\n' for name, kind in kinds.items())
    return 'channels = ["stable"]\n[components]\n' + "".join(lines)


@dataclass
class Product:
    binary: Path
    folder: Path
    base_url: str = "http://127.0.0.1"
    layout: str = LAYOUT
    settings: dict[str, str | bool] = field(default_factory=lambda: {"store": "store"})
    env: dict[str, str | None] = field(default_factory=dict)

    def init(self) -> Self:
        self.folder.mkdir()
        self.write_config()
        self.run("init")
        return self

    def using(self, env: Variables) -> Self:
        """The same product, for commands that have these variables too."""
        return replace(self, env={**self.env, **env})

    def run(self, *args: str | Path) -> Any:
        """Runs a command that must succeed, and returns the JSON that it prints."""
        return json.loads(run(self.binary, "--json", "--yes", *args, cwd=self.folder, env=self.env).stdout)

    def attempt(self, *args: str | Path) -> subprocess.CompletedProcess[str]:
        """Runs a command that may fail."""
        return run(self.binary, "--json", "--yes", *args, cwd=self.folder, env=self.env, check=False)

    def start(self, *args: str | Path) -> AbstractContextManager[subprocess.Popen[bytes]]:
        """Starts a command that the test may kill. What it prints goes to started.out and started.err."""
        log = self.folder / "started"
        return started(self.binary, "--json", "--yes", *args, cwd=self.folder, log=log, env=self.env)

    def ledger_key(self) -> str:
        return str(self.run("keys", "list")["ledger_key"])

    def change(self, *args: str | Path) -> None:
        """Runs a command, and waits until the server answers from its outcome."""
        self.run(*args)
        head = max(entry["seq"] for entry in self.run("log")["entries"])
        ready = f"{self.base_url}/readyz"
        wait_until(lambda: json.loads(fetch(ready))["entry"] == head, f"entry {head} is served")

    def stage(self, release: str, files: Path | Mapping[str, Path]) -> str:
        """Stages one file for every platform, or a file for each. Returns `release`."""
        named = [str(files)] if isinstance(files, Path) else [f"{key}={path}" for key, path in files.items()]
        self.run("stage", release, *(f"--file={file}" for file in named))
        return release

    def ship(self, *releases: str) -> None:
        """Promotes through alpha to stable."""
        self.run("promote", "alpha", *releases)
        self.change("promote", "stable", *releases)

    def feed(self, channel: str, path: str) -> str:
        return f"{self.base_url}/feeds/{channel}/{path}"

    def update_url(self, channel: str) -> str:
        return self.feed(channel, "update-manifest.xml")

    def public_key(self, component: str) -> str:
        return self._key(component)["public_key"]

    def extension_id(self, component: str) -> str:
        return self._key(component)["extension_id"]

    def tauri_pubkey(self, component: str) -> str:
        return self._key(component)["tauri_pubkey"]

    def blob(self, staged: Path) -> Path:
        """Where the store keeps its copy of a file."""
        return self.folder / "store/blobs/sha256" / hashlib.sha256(staged.read_bytes()).hexdigest()

    def write_config(self) -> None:
        settings = {"product": "acme", "base_url": self.base_url, **self.settings}
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
        (self.folder / "flotilla.toml").write_text("".join(lines) + self.layout)

    def _key(self, component: str) -> dict[str, str]:
        keys: list[dict[str, str]] = self.run("keys", "list")["keys"]
        return next(key for key in keys if key["component"] == component)


@contextmanager
def served(binary: Path, folder: Path, layout: str = LAYOUT) -> Iterator[Product]:
    """A new product. Its server picks a free port, which then becomes the base URL."""
    product = Product(binary, folder, layout=layout).init()
    with serving(binary, folder) as server:
        product.base_url = server.url
        product.write_config()
        product.change("apply")
        yield product
