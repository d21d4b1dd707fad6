"""The velopack crate checks, downloads and verifies. The program that applies deltas is a stand-in."""

import hashlib
import json
import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from support import packages
from support.product import Product, served
from support.programs import run
from support.web import static_host

LAYOUT = """\
channels = ["stable"]
[components.desk]
kind = "velopack"
platforms = ["linux-x64"]
paths."/updates/releases.linux.json" = "/feeds/stable/desk/releases.linux.json"
"""
# Called as `update patch --old FILE --output FILE --delta FILE...`.
PATCHER = b'#!/bin/sh\nprintf "%s\\n" "$@" >patched\ncp "$3" "$5"\n'


def nuspec(version):
    fields = {"id": "Desk", "version": version, "os": "linux", "channel": "linux", "mainExe": "Desk"}
    fields["releaseNotes"] = "*Grüße* 🚀"
    elements = "".join(f"<{name}>{text}</{name}>" for name, text in fields.items())
    return f"<package><metadata>{elements}</metadata></package>".encode()


def package(folder, version, kind="full"):
    program = packages.header("linux-x64") + kind.encode()
    path = folder / f"Desk-{version}-{kind}.nupkg"
    zipped = packages.archive(
        path.with_suffix(".zip"), "lib/app/Desk.AppImage", program, {"Desk.nuspec": nuspec(version)}
    )
    return zipped.replace(path)


def pack(folder, version):
    """Adds a release to a folder as `vpk pack` does: with a delta, unless it is the first."""
    feed = folder / "releases.linux.json"
    assets = json.loads(feed.read_text())["Assets"] if feed.exists() else []
    for kind in ["Full", "Delta"] if assets else ["Full"]:
        file = package(folder, version, kind.lower())
        facts = {"SHA1": hashlib.sha1(file.read_bytes()).hexdigest().upper(), "Size": file.stat().st_size}
        assets.insert(
            0, {"PackageId": "Desk", "Version": version, "Type": kind, "FileName": file.name, **facts}
        )
    feed.write_text(json.dumps({"Assets": assets}))


def release(product, version, *flags):
    pack(product.folder / "Releases", version)
    product.run("stage", "desk", "--from=Releases")
    promote = product.run if "site" in product.settings else product.change
    promote("promote", "stable", f"desk@{version}", *flags)


@pytest.fixture
def product(binary, tmp_path):
    with served(binary, tmp_path / "product", LAYOUT) as product:
        yield product


@pytest.fixture
def update(updaters, tmp_path):
    """One check by a new install. Without its own package it can use no delta."""

    def update(url, version, *flags, has_package=False, staging_id=None):
        home = Path(tempfile.mkdtemp(dir=tmp_path))
        (home / "packages").mkdir()
        (home / "app.nuspec").write_bytes(nuspec(version))
        (home / "update").write_bytes(PATCHER)
        (home / "update").chmod(0o755)
        if has_package:
            package(home / "packages", version)
        if staging_id:
            (home / "packages/.betaId").write_text(staging_id)
        done = json.loads(run(updaters / "velopack-client", url, *flags, cwd=home).stdout)
        if done.get("offered"):
            done["bytes"] = (home / "packages" / done["file"]).read_bytes()
        if (home / "patched").exists():
            done["deltas"] = [Path(line).name for line in (home / "patched").read_text().splitlines()[6::2]]
        return done

    return update


def built(folder, version):
    return (folder / f"Desk-{version}-full.nupkg").read_bytes()


def assert_full_and_delta_updates(update, url, folder):
    """For a feed of 1.0.0, 1.1.0 and 1.2.0."""
    done = update(url, "1.0.0")
    assert (done["offered"], done["bytes"]) == ("1.2.0", built(folder, "1.2.0"))
    chain = ["Desk-1.1.0-delta.nupkg", "Desk-1.2.0-delta.nupkg"]
    assert update(url, "1.0.0", has_package=True)["deltas"] == chain
    assert update(url, "1.1.0", has_package=True)["deltas"] == chain[1:]
    assert update(url, "1.2.0") == {"offered": None}


@pytest.mark.parametrize("path", ["feeds/stable/desk", "updates"])
def test_it_takes_the_full_package_or_a_chain_of_deltas(product, update, path):
    url = f"{product.base_url}/{path}"
    assert update(url, "1.0.0") == {"offered": None}
    for version in ["1.0.0", "1.1.0", "1.2.0"]:
        release(product, version)

    assert_full_and_delta_updates(update, url, product.folder / "Releases")
    assert "deltas" not in update(url, "0.9.0", has_package=True)
    markdown, html = update(url, "1.0.0")["notes"]
    assert "*Grüße* 🚀" in markdown
    assert "<em>Grüße</em> 🚀" in html


def test_it_updates_from_a_static_site(binary, tmp_path, update):
    with static_host(tmp_path / "site") as url:
        settings = {"store": "store", "site": str(tmp_path / "site")}
        product = Product(binary, tmp_path / "product", url, LAYOUT, settings).init()
        for version in ["1.0.0", "1.1.0", "1.2.0"]:
            release(product, version)

        for path in ["feeds/stable/desk", "updates"]:
            assert_full_and_delta_updates(update, f"{url}/{path}", product.folder / "Releases")


def test_it_refuses_a_changed_package(product, update):
    release(product, "1.1.0")
    blob = product.blob(product.folder / "Releases/Desk-1.1.0-full.nupkg")
    changed = blob.read_bytes()[:-1] + b"!"
    blob.unlink()
    blob.write_bytes(changed)

    assert "checksum" in update(product.feed("stable", "desk"), "1.0.0")["error"].lower()


def test_its_staging_id_places_it_where_explain_says(product, update):
    release(product, "1.0.0")
    release(product, "1.1.0", "--percent=50")
    url, offers = product.feed("stable", "desk"), []

    for staging_id in (str(uuid.uuid5(uuid.NAMESPACE_OID, str(number))) for number in range(24)):
        explained = product.run("explain", "stable", "desk", "--platform=linux-x64", f"--id={staging_id}")
        offers.append(update(url, "0.9.0", staging_id=staging_id)["offered"])
        assert offers[-1] == json.loads(explained["feeds"][0]["body"])["Assets"][0]["Version"]

    assert set(offers) == {"1.0.0", "1.1.0"}


def test_only_a_rescue_sends_it_down_and_only_if_its_app_allows_that(product, update):
    release(product, "1.0.0")
    release(product, "1.1.0")
    url = product.feed("stable", "desk")

    product.change("halt", "stable")
    assert update(url, "1.0.0") == update(url, "1.1.0", "downgrade") == {"offered": None}

    product.change("rollback", "stable", "desk", "--rescue")
    assert update(url, "1.1.0") == {"offered": None}
    done = update(url, "1.1.0", "downgrade")
    assert (done["is_downgrade"], done["bytes"]) == (True, built(product.folder / "Releases", "1.0.0"))


def test_it_goes_on_from_an_imported_feed_when_the_old_host_is_gone(product, update, tmp_path):
    folder, url = tmp_path / "old/updates", f"{product.base_url}/updates"
    for version in ["1.0.0", "1.1.0", "1.2.0"]:
        pack(folder, version)
    with static_host(folder.parent) as old:
        assert_full_and_delta_updates(update, f"{old}/updates", folder)
        product.change("import", "--all", f"--from={old}", "--fetch")
        product.run("compare", old, product.base_url)

    assert_full_and_delta_updates(update, url, folder)
    shutil.copytree(folder, product.folder / "Releases")
    release(product, "1.3.0")
    assert len(update(url, "1.0.0", has_package=True)["deltas"]) == 3


@pytest.mark.parametrize("has_site", [False, True])
def test_it_updates_when_the_files_are_staged_with_an_address(product, tmp_path, update, has_site):
    folder = product.folder / "Releases"
    with static_host(folder) as host, static_host(tmp_path / "site") as site:
        if has_site:
            product.settings["site"] = str(tmp_path / "site")
            product.write_config()
        for version in ["1.0.0", "1.1.0", "1.2.0"]:
            pack(folder, version)
            product.run("stage", "desk", "--from=Releases", f"--url={host}/{{name}}")
            product.change("promote", "stable", f"desk@{version}")

        assert_full_and_delta_updates(
            update, f"{site if has_site else product.base_url}/feeds/stable/desk", folder
        )
    assert product.blob(folder / "Desk-1.2.0-full.nupkg").exists() == has_site
