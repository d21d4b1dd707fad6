"""npm's electron-updater checks and downloads, under Node."""

import hashlib
import json
import random
import uuid
import zlib
from pathlib import Path

import pytest

from support.product import Product, served
from support.programs import run

DRIVER = Path(__file__).parents[1] / "electron/update.js"
LAYOUT = """\
channels = ["stable"]
components.desk = { kind = "electron", platforms = ["windows-x64", "linux-x64", "linux-arm64"] }
"""
BLOCK = 16 << 10


@pytest.fixture
def product(binary, tmp_path):
    with served(binary, tmp_path / "product", LAYOUT) as product:
        yield product


def blocks(version: str) -> list[bytes]:
    """8 MiB. Each version has three blocks of its own, whose length moves all that follows them."""
    shared, own = random.Random(0), random.Random(version)
    found = [shared.randbytes(BLOCK) for _ in range(512)]
    for at in [40, 200, 400]:
        found[at] = own.randbytes(own.randrange(1000, BLOCK))
    return found


def installer(version: str) -> bytes:
    return b"MZ" + b"".join(blocks(version))


def app_image(version: str) -> bytes:
    """With the blockmap that electron-builder appends."""
    parts = blocks(version)
    checksums = [hashlib.sha256(part).hexdigest() for part in parts]
    listed = {"name": "file", "offset": 0, "checksums": checksums, "sizes": [len(part) for part in parts]}
    deflated = zlib.compress(json.dumps({"version": "2", "files": [listed]}).encode(), wbits=-15)
    return b"".join(parts) + deflated + len(deflated).to_bytes(4, "big")


BUILDS = {"nsis": installer, "appimage": app_image}


def release(product: Product, version: str, *flags: str) -> None:
    exe, image = product.folder / f"Desk Setup {version}.exe", product.folder / f"Desk-{version}.AppImage"
    exe.write_bytes(installer(version))
    image.write_bytes(app_image(version))
    (product.folder / "notes.txt").write_text('Grüße: "new" 🚀')
    files = [f"windows-x64={exe}", f"linux-x64={image}", f"linux-arm64={image}"]
    product.run("stage", f"desk@{version}", "--notes=notes.txt", "--file", *files)
    product.change("promote", "stable", f"desk@{version}", *flags)


def update(product: Product, kind: str, home: Path, staging_id: str | None = None):
    """One check by an app that has 1.0.0 installed."""
    installed = home / "cache/desk/installer.exe" if kind == "nsis" else home / "Desk.AppImage"
    installed.parent.mkdir(parents=True, exist_ok=True)
    installed.write_bytes(BUILDS[kind]("1.0.0"))
    if staging_id:
        (home / "data").mkdir(exist_ok=True)
        (home / "data/.updaterId").write_text(staging_id)
    url, env = product.feed("stable", "desk"), {"APPIMAGE": str(installed)}
    return json.loads(run("node", DRIVER, kind, url, "1.0.0", cwd=home, env=env).stdout)


@pytest.mark.parametrize("kind", BUILDS)
def test_it_downloads_only_what_changed_by_a_multi_range_request(product, kind, tmp_path, record_property):
    release(product, "1.0.0")
    release(product, "1.1.0")

    done = update(product, kind, tmp_path / "app")

    whole = BUILDS[kind]("1.1.0")
    assert done["offered"] == "1.1.0"
    assert "Grüße" in done["notes"]
    assert "🚀" in done["notes"]
    assert Path(done["file"]).read_bytes() == whole
    assert not [line for line in done["log"] if line.startswith("error") or "fallback" in line]
    downloads = [one for one in done["exchanges"] if one["path"].endswith((".exe", ".AppImage"))]
    assert {one["status"] for one in downloads} == {206}
    assert any(one["type"].startswith("multipart/byteranges") for one in downloads)
    assert 0 < done["received"] < len(whole) / 20
    record_property("bytes", f"{done['received']} of {len(whole)}")


def test_its_staging_id_places_it_where_explain_says_and_a_halt_stops_the_update(product, tmp_path):
    assert update(product, "nsis", tmp_path / "early")["offered"] is None
    release(product, "1.0.0")
    release(product, "1.1.0", "--percent=50")

    def is_inside(staging_id: str) -> bool:
        explained = product.run("explain", "stable", "desk", "--platform=windows-x64", f"--id={staging_id}")
        return '"1.1.0"' in explained["feeds"][0]["body"]

    ids = [str(uuid.uuid5(uuid.NAMESPACE_OID, str(number))) for number in range(64)]
    inside = next(one for one in ids if is_inside(one))
    outside = next(one for one in ids if not is_inside(one))

    done = update(product, "nsis", tmp_path / "inside", inside)
    assert (done["offered"], done["exchanges"][0]["headers"]["x-user-staging-id"]) == ("1.1.0", inside)
    assert update(product, "nsis", tmp_path / "outside", outside)["offered"] is None
    product.change("halt", "stable")
    assert update(product, "nsis", tmp_path / "halted", inside)["offered"] is None


def test_an_x64_app_is_never_sent_an_installer_that_only_arm_is_offered(binary, tmp_path):
    layout = 'channels = ["stable"]\n[components.desk]\nkind = "electron"\n'
    with served(
        binary, tmp_path / "product", layout + 'platforms = ["windows-x64", "windows-arm64"]'
    ) as product:
        for version in ["1.0.0", "1.1.0"]:
            files = {
                f"windows-{arch}": product.folder / f"Desk-{version}-{arch}.exe" for arch in ["x64", "arm64"]
            }
            for file in files.values():
                file.write_bytes(installer(version) + file.name.encode())
            product.change("promote", "stable", product.stage(f"desk@{version}", files))
        assert update(product, "nsis", tmp_path / "both")["offered"] == "1.1.0"

        product.change("halt", "stable", "--platform=windows-x64")

        assert update(product, "nsis", tmp_path / "halted")["offered"] is None
