"""Small but real packages of each kind."""

import bz2
import gzip
import io
import json
import lzma
import os
import plistlib
import stat
import struct
import tarfile
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

DMG_END = b"koly".ljust(512, b"\0")

# What the headers of Mach-O, ELF and PE call each processor.
PROCESSORS = {
    "macos": {"x64": 0x01000007, "arm64": 0x0100000C},
    "linux": {"x64": 62, "arm64": 183},
    "windows": {"x64": 0x8664, "arm64": 0xAA64},
}


def archive(path: Path, name: str, content: bytes, others: Mapping[str, bytes] | None = None) -> Path:
    """A zip or tar of one executable, and other files. In a zip or tar.gz, equal lengths give equal sizes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    files = [(other, text, 0o644) for other, text in (others or {}).items()] + [(name, content, 0o755)]
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as zipped:
            for name, content, mode in files:
                entry = zipfile.ZipInfo(name)
                entry.external_attr = (stat.S_IFREG | mode) << 16
                zipped.writestr(entry, content)
        return path
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content, mode in files:
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), mode
            tar.addfile(member, io.BytesIO(content))
    compress: dict[str, Callable[[bytes], bytes]] = {
        ".gz": lambda plain: gzip.compress(plain, compresslevel=0),
        ".xz": lzma.compress,
        ".bz2": bz2.compress,
    }
    path.write_bytes(compress[path.suffix](packed.getvalue()))
    return path


def header(platform: str) -> bytes:
    """How a program for a platform starts."""
    system, processor = platform.split("-")
    number = PROCESSORS[system][processor]
    if system == "macos":
        return struct.pack("<II24x", 0xFEEDFACF, number)
    if system == "linux":
        return b"\x7fELF\2\1\1" + struct.pack("<9xHHI40x", 2, number, 1)
    return b"MZ" + struct.pack("<58xI", 64) + b"PE\0\0" + struct.pack("<H18x", number)


def installer(path: Path, content: bytes, platform: str = "linux-x64") -> Path:
    """A file with the marks of what its extension says, around `content`."""
    member = b"debian-binary".ljust(48) + str(len(content)).encode().ljust(10) + b"`\n"
    starts = {
        ".AppImage": header(platform),
        ".exe": header(platform if platform.startswith("windows") else "windows-x64"),
        ".deb": b"!<arch>\n" + member,
        ".rpm": b"\xed\xab\xee\xdb",
        ".msi": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        ".dmg": b"",
    }
    path.write_bytes(starts[path.suffix] + content + (DMG_END if path.suffix == ".dmg" else b""))
    return path


def program(says: str) -> bytes:
    return f"#!/bin/sh\necho '{says}'\n".encode()


def mac_app(path: Path, version: str, platform: str = "macos-arm64", **more: str) -> Path:
    info = {"CFBundleVersion": version, "CFBundleShortVersionString": version, **more}
    others = {"Acme.app/Contents/Info.plist": plistlib.dumps(info)}
    return archive(path, "Acme.app/Contents/MacOS/Acme", header(platform), others)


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
