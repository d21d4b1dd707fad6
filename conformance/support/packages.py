"""Small but real packages of each kind."""

import io
import json
import os
import plistlib
import tarfile
import zipfile
from pathlib import Path


def archive(path: Path, name: str, content: bytes) -> Path:
    """A zip or tar.gz of one executable. It is not compressed, so equal lengths give equal sizes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        entry = zipfile.ZipInfo(name)
        entry.external_attr = 0o100755 << 16
        with zipfile.ZipFile(path, "w") as zipped:
            zipped.writestr(entry, content)
    else:
        member = tarfile.TarInfo(name)
        member.size, member.mode = len(content), 0o755
        with tarfile.open(path, "w:gz", compresslevel=0) as tar:
            tar.addfile(member, io.BytesIO(content))
    return path


def program(says: str) -> bytes:
    return f"#!/bin/sh\necho '{says}'\n".encode()


def mac_app(path: Path, version: str) -> Path:
    info = {"CFBundleVersion": version, "CFBundleShortVersionString": version}
    return archive(path, "Acme.app/Contents/Info.plist", plistlib.dumps(info))


def app_image(folder: Path, release: str, size: int = 0) -> Path:
    """A Linux app that holds the name of its release, padded with a hole up to `size`."""
    path = folder / f"{release.replace('@', '-')}.AppImage"
    path.write_bytes(program(release))
    os.truncate(path, max(size, path.stat().st_size))
    return path


def extension(folder: Path, version: str, **manifest: object) -> Path:
    """An unpacked extension. Its worker answers any message with the version written in its code."""
    folder.mkdir(parents=True)
    required = {"manifest_version": 3, "name": "Acme", "background": {"service_worker": "worker.js"}}
    (folder / "manifest.json").write_text(json.dumps({**required, "version": version, **manifest}))
    (folder / "worker.js").write_text(
        f"chrome.runtime.onMessage.addListener((message, sender, reply) => reply({json.dumps(version)}));\n"
    )
    (folder / "probe.html").write_text("<!doctype html><title>Probe</title>\n")
    return folder


def zip_inside(crx: bytes) -> bytes:
    """What follows a CRX3's magic number, format number, header length and header."""
    return crx[12 + int.from_bytes(crx[8:12], "little") :]
