"""npm's electron-updater checks and downloads, under Node."""

import base64
import hashlib
import json
import random
import tempfile
import uuid
import zlib
from itertools import pairwise
from pathlib import Path

import pytest

from support import packages
from support.product import Product, served
from support.programs import run
from support.web import static_host

DRIVER = Path(__file__).parents[1] / "node/electron-update.js"
LAYOUT = """\
channels = ["stable"]
components.desk = { kind = "electron", platforms = ["windows-x64", "linux-x64"] }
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
    return packages.header("windows-x64") + b"".join(blocks(version))


def app_image(version: str) -> bytes:
    """With the blockmap that electron-builder appends."""
    parts = [packages.header("linux-x64"), *blocks(version)]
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
    files = [f"windows-x64={exe}", f"linux-x64={image}"]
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
    with desk_for(binary, tmp_path, "windows-x64", "windows-arm64") as product:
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


def desk_for(binary: Path, tmp_path: Path, *platforms: str, name: str = "desk"):
    layout = (
        f'channels = ["stable"]\n[components.{name}]\nkind = "electron"\nplatforms = {json.dumps(platforms)}'
    )
    return served(binary, tmp_path / "product", layout)


def taken(
    product: Product, kind: str, version: str = "1.0.0", name: str = "desk", url: str = "", **env: str
) -> bytes | None:
    """What a new install of this kind downloads."""
    url = url or product.feed("stable", name)
    home = Path(tempfile.mkdtemp(dir=product.folder))
    env |= {"APPIMAGE": str(home / "Desk.AppImage"), "WHOLE": "1"}
    done = json.loads(run("node", DRIVER, kind, url, version, cwd=home, env=env).stdout)
    return Path(done["file"]).read_bytes() if done["offered"] else None


def test_a_pre_release_build_updates_through_its_own_feed_and_on_to_the_release(product):
    for installed, version in pairwise(["1.1.0-beta.1", "1.1.0-beta.2", "1.1.0"]):
        release(product, version)
        assert taken(product, "nsis", installed, CHANNEL="beta") == installer(version)
        assert taken(product, "appimage", installed, CHANNEL="beta") == app_image(version)


# Each row has the last Darwin of the macOS before, and the first of this one.
@pytest.mark.parametrize(
    ("minimum", "too_old", "enough"),
    [
        ("10.15", "18.7.0", "19.0.0"),
        ("12.0", "20.6.0", "21.1.0"),
        ("13.3", "22.3.0", "22.4.0"),
        ("26", "24.6.0", "25.0.0"),
    ],
)
def test_a_mac_updates_only_if_it_has_the_minimum_os(binary, tmp_path, minimum, too_old, enough):
    with desk_for(binary, tmp_path, "macos-x64") as product:
        file = packages.mac_app(tmp_path / "Desk.zip", "1.1.0", "macos-x64", LSMinimumSystemVersion=minimum)
        product.change("promote", "stable", product.stage("desk@1.1.0", file))

        assert taken(product, "mac", KERNEL=too_old) is None
        assert taken(product, "mac", KERNEL=enough) == file.read_bytes()


def test_it_obeys_an_amended_minimum_and_hands_its_app_the_new_notes_and_urgency(product, tmp_path):
    release(product, "1.0.0")
    release(product, "1.1.0")
    (product.folder / "fixed.txt").write_text("Fixed words")
    product.change("amend", "desk@1.1.0", "--notes=fixed.txt", "--critical", "--min-os=windows=10.0.22000")

    done = update(product, "nsis", tmp_path / "app")
    assert "Fixed words" in done["notes"]
    assert done["critical"] is True
    assert taken(product, "nsis", KERNEL="10.0.19045") is None
    assert taken(product, "nsis", KERNEL="10.0.22000") == installer("1.1.0")


@pytest.mark.parametrize("name", ["desk", "desk-arm64", "desk-x64"])
def test_each_processor_takes_its_own_update_whatever_the_names_say(binary, tmp_path, name):
    kinds = {"macos-arm64": "mac", "macos-x64": "mac", "windows-arm64": "nsis", "windows-x64": "nsis"}

    def build(platform: str, stem: str) -> Path:
        folder = tmp_path / platform
        folder.mkdir(exist_ok=True)
        if platform.startswith("macos"):
            return packages.mac_app(folder / f"{stem}.zip", "1.1.0", platform, CFBundleName=stem)
        return packages.installer(folder / f"{stem}.exe", stem.encode(), platform)

    with desk_for(binary, tmp_path, *kinds, name=name) as product:
        updates = {platform: build(platform, "Desk") for platform in kinds}
        portable = [f"--download={platform}={build(platform, f'Portable-{platform}')}" for platform in kinds]
        files = [f"--file={platform}={path}" for platform, path in updates.items()]
        product.run("stage", f"{name}@1.1.0", *files, *portable)
        product.change("promote", "stable", f"{name}@1.1.0")

        for platform, kind in kinds.items():
            arch = platform.split("-")[1]
            assert taken(product, kind, name=name, ARCH=arch) == updates[platform].read_bytes(), platform


def test_an_app_that_ships_only_a_deb_and_an_rpm_updates(binary, tmp_path):
    with desk_for(binary, tmp_path, "linux-x64") as product:
        deb = packages.installer(tmp_path / "desk_1.1.0_amd64.deb", b"2.0\n")
        rpm = packages.installer(tmp_path / "desk-1.1.0.x86_64.rpm", b"rpm")
        product.run("stage", "desk@1.1.0", f"--file={deb}", f"--download={rpm}")
        product.change("promote", "stable", "desk@1.1.0")

        assert taken(product, "deb") == deb.read_bytes()
        assert taken(product, "rpm") == rpm.read_bytes()


def publish_as_electron_builder_does(folder: Path, feed: str, name: str, content: bytes) -> None:
    digest = base64.b64encode(hashlib.sha512(content).digest()).decode()
    (folder / name).write_bytes(content)
    (folder / feed).write_text(
        f"version: 1.1.0\nfiles:\n  - url: {name}\n    sha512: {digest}\n    size: {len(content)}\n"
        f"path: {name}\nsha512: {digest}\nreleaseDate: '2026-01-05T10:00:00.000Z'\n"
    )


def test_it_goes_on_from_imported_feeds_before_and_after_their_files_are_fetched(binary, tmp_path):
    layout = """
        channels = ["stable"]
        [components.desk]
        kind = "electron"
        platforms = ["windows-x64", "linux-x64"]
        paths."/latest.yml" = "/feeds/stable/desk/latest.yml"
        paths."/latest-linux.yml" = "/feeds/stable/desk/latest-linux.yml"
    """
    folder = tmp_path / "old"

    def assert_takes(version: str) -> None:
        for kind, build in BUILDS.items():
            assert taken(product, kind, url=product.base_url) == build(version)

    with served(binary, tmp_path / "product", layout) as product:
        with static_host(folder) as old:
            publish_as_electron_builder_does(folder, "latest.yml", "Desk Setup 1.1.0.exe", installer("1.1.0"))
            publish_as_electron_builder_does(folder, "latest-linux.yml", "Desk.AppImage", app_image("1.1.0"))
            product.change("import", f"{old}/latest.yml", "--component=desk", "--channel=stable")
            assert taken(product, "nsis", url=product.base_url) == installer("1.1.0")

            product.change("import", "--all", f"--from={old}", "--fetch")
            product.run("compare", old, product.base_url)

        assert_takes("1.1.0")
        release(product, "1.2.0")
        assert_takes("1.2.0")
