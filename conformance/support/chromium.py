"""Headless Chromium, as a client that installs, updates and packs extensions."""

import hashlib
import json
import os
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from .devtools import DevTools, DevToolsError
from .programs import environment, find, run, wait_until

# Not --disable-background-networking, which stops every extension update check.
FLAGS = [
    "--headless",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # Without this, a wrong hash_sha256 in a feed is ignored.
    "--enable-crx-hash-check",
    # These two log the URL of every check.
    "--enable-logging=stderr",
    "--vmodule=extension_downloader=2",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


def register(profile: Path, extension_id: str, update_url: str) -> None:
    """Has a profile install an extension at its next start, with no policy."""
    folder = profile / "External Extensions"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{extension_id}.json").write_text(json.dumps({"external_update_url": update_url}))


def sideload(profile: Path, zipped: bytes, version: str) -> str:
    """Has a profile install any zip at its next start, signed with a new key. Returns its id."""
    key = ec.generate_private_key(ec.SECP256R1())
    public = key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    raw_id = hashlib.sha256(public).digest()[:16]
    signed = _field(1, raw_id)
    message = b"CRX3 SignedData\0" + struct.pack("<I", len(signed)) + signed + zipped
    header = _field(3, _field(1, public) + _field(2, key.sign(message, ec.ECDSA(SHA256())))) + _field(
        10000, signed
    )

    extension_id = raw_id.hex().translate(str.maketrans("0123456789abcdef", "abcdefghijklmnop"))
    folder = profile / "External Extensions"
    folder.mkdir(parents=True, exist_ok=True)
    crx = profile / f"{extension_id}.crx"
    crx.write_bytes(b"Cr24" + struct.pack("<II", 3, len(header)) + header + zipped)
    (folder / f"{extension_id}.json").write_text(
        json.dumps({"external_crx": str(crx), "external_version": version})
    )
    return extension_id


def _field(number: int, data: bytes) -> bytes:
    """A protobuf field of bytes."""
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def managed_by(folder: Path, policy: Mapping[str, object]) -> list[str]:
    """A launcher under which `folder`, holding `policy`, is /etc/chromium for that browser alone."""
    managed = folder / "policies/managed"
    managed.mkdir(parents=True)
    (managed / "policy.json").write_text(json.dumps(policy))
    script = 'mount --bind "$0" /etc/chromium && exec "$@"'
    if os.geteuid() == 0:
        return [find("unshare"), "--mount", "sh", "-c", script, str(folder)]
    # In this namespace Chromium is root, and as root it starts only without its sandbox.
    return [find("unshare"), "--map-root-user", "--mount", "sh", "-c", f"{script} --no-sandbox", str(folder)]


def pack(extension: Path) -> tuple[Path, Path]:
    """The CRX and the new PEM key that Chromium's own packer makes of a folder."""
    profile = f"--user-data-dir={extension}.profile"
    run("chromium", *FLAGS, profile, f"--pack-extension={extension}", cwd=extension.parent)
    return Path(f"{extension}.crx"), Path(f"{extension}.pem")


class Browser:
    def __init__(self, profile: Path, launcher: Sequence[str] = ()) -> None:
        profile.mkdir(parents=True, exist_ok=True)
        self._log = profile / "stderr.log"
        argv = [*launcher, find("chromium"), *FLAGS, f"--user-data-dir={profile}", "about:blank"]
        self._devtools = DevTools(argv, environment(profile), self._log)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._devtools.close()

    def running(self, extension_id: str) -> str:
        """Waits until an extension is enabled, and asks its worker which version of the code it is."""
        with self._tab("chrome://extensions/") as tab:
            wait_until(
                lambda: self._listed(tab, extension_id).get("state") == "ENABLED",
                f"{extension_id} is enabled; see {self._log}",
            )
        with self._tab(f"chrome-extension://{extension_id}/probe.html") as tab:
            return str(self._evaluate(tab, "chrome.runtime.sendMessage('version')"))

    def installed(self, extension_id: str) -> str:
        """The version in an extension's manifest, which after a rescue is not that of its code."""
        with self._tab("chrome://extensions/") as tab:
            return str(self._listed(tab, extension_id)["version"])

    def all_installed(self) -> set[str]:
        with self._tab("chrome://extensions/") as tab:
            return set(self._evaluate(tab, "chrome.management.getAll().then(all => all.map(one => one.id))"))

    def rejections(self) -> int:
        """How many packages it has refused to install."""
        return self._log.read_text(errors="replace").count("Extension error")

    def is_forced(self, extension_id: str) -> bool:
        with self._tab("chrome://extensions/") as tab:
            return bool(self._listed(tab, extension_id)["mustRemainInstalled"])

    def update(self) -> list[str]:
        """Presses Update, waits for the checks and installs, and returns the URLs that were checked."""
        earlier = len(self._checks())
        with self._tab("chrome://extensions/") as tab:
            self._evaluate(tab, "chrome.developerPrivate.autoUpdate()")
        checks = self._checks()[earlier:]
        if not checks:
            raise AssertionError(f"Chromium made no update check; see {self._log}")
        return checks

    def cookies(self) -> dict[str, str]:
        cookies = self._devtools.call("Storage.getCookies")["cookies"]
        return {cookie["name"]: cookie["value"] for cookie in cookies}

    def clear_cookies(self) -> None:
        self._devtools.call("Storage.clearCookies")

    def major_version(self) -> int:
        product = self._devtools.call("Browser.getVersion")["product"]
        return int(product.split("/")[1].split(".")[0])

    def _checks(self) -> list[str]:
        return re.findall(r"Fetching (http://127\S+[?&]x=\S+)", self._log.read_text(errors="replace"))

    def _listed(self, tab: str, extension_id: str) -> dict[str, Any]:
        listed = self._evaluate(tab, "chrome.developerPrivate.getExtensionsInfo()")
        return next((entry for entry in listed if entry["id"] == extension_id), {})

    @contextmanager
    def _tab(self, url: str) -> Iterator[str]:
        """A tab is closed after use, because an open extension page holds back an update."""
        target = self._devtools.call("Target.createTarget", url=url)["targetId"]
        tab = self._devtools.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        wait_until(lambda: self._shows(tab, url), f"{url} has loaded")
        yield tab
        self._devtools.call("Target.closeTarget", targetId=target)

    def _shows(self, tab: str, url: str) -> bool:
        try:
            return bool(self._evaluate(tab, "document.readyState == 'complete' && location.href") == url)
        except DevToolsError:  # The blank page went away under the script.
            return False

    def _evaluate(self, tab: str, script: str) -> Any:
        outcome = self._devtools.call(
            "Runtime.evaluate", tab, expression=script, awaitPromise=True, returnByValue=True
        )
        if "exceptionDetails" in outcome:
            raise DevToolsError(outcome["exceptionDetails"])
        return outcome["result"].get("value")


def asked_about(check: str) -> set[str]:
    """The extension ids in the URL of one update check."""
    return {parse_qs(entry)["id"][0] for entry in parse_qs(urlsplit(check).query)["x"]}
