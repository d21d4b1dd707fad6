"""A product in a folder of its own, driven through the `flotilla` command and served on loopback."""

import hashlib
import json
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .programs import PATIENCE, environment, fetch, run, wait_until

PLATFORMS = ["macos-arm64", "linux-arm64", "linux-x64", "windows-x64"]

CONFIG = """\
product = "acme"
base_url = "{base_url}"
store = "store"
channels = ["alpha", "stable"]

[components]
browser = {{ kind = "app", platforms = ["macos-arm64", "windows-x64"] }}
extension = {{ kind = "crx" }}
sidebar = {{ kind = "crx" }}
agent-server = {{ kind = "bundle", platforms = {platforms} }}
cli = {{ kind = "cli", platforms = {platforms} }}
"""


@dataclass
class Product:
    binary: Path
    folder: Path
    base_url: str = "http://127.0.0.1"

    def run(self, *args: str | Path) -> Any:
        """Runs a command that must succeed, and returns the JSON that it prints."""
        return json.loads(run(self.binary, "--json", "--yes", *args, cwd=self.folder).stdout)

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

    def blob(self, staged: Path) -> Path:
        """Where the store keeps its copy of a file."""
        return self.folder / "store/blobs/sha256" / hashlib.sha256(staged.read_bytes()).hexdigest()

    def write_config(self) -> None:
        config = CONFIG.format(base_url=self.base_url, platforms=json.dumps(PLATFORMS))
        (self.folder / "flotilla.toml").write_text(config)

    def _key(self, component: str) -> dict[str, str]:
        keys: list[dict[str, str]] = self.run("keys", "list")["keys"]
        return next(key for key in keys if key["component"] == component)


@contextmanager
def served(binary: Path, folder: Path) -> Iterator[Product]:
    """A new product. Its server picks a free port, which then becomes the base URL."""
    folder.mkdir()
    product = Product(binary, folder)
    product.write_config()
    product.run("init")

    report = folder / "serve.json"
    with report.open("w") as stdout:
        command = [str(binary), "serve", "--json", "--listen=127.0.0.1:0"]
        server = subprocess.Popen(command, cwd=folder, env=environment(folder), stdout=stdout)
    try:
        wait_until(lambda: server.poll() is not None or report.read_text().endswith("}\n"), "it serves")
        if server.returncode is not None:
            raise AssertionError(f"flotilla serve exited {server.returncode}\n{report.read_text()}")
        product.base_url = f"http://{json.loads(report.read_text())['listen']}"
        product.write_config()
        product.change("apply")
        yield product
    finally:
        server.kill()
        server.wait(PATIENCE)
