"""Keys survive a killed rotation and leave for other tools, and a backup brings a product back."""

import json
import shutil
from base64 import b64decode, b64encode
from dataclasses import replace

import pytest

from support import openssl, packages
from support.chromium import FLAGS
from support.product import Product, one_channel
from support.programs import run
from support.strace import Tracer

PASSPHRASE = {"FLOTILLA_BACKUP_PASSPHRASE": "open sesame"}
# The DER that comes before the 32 bytes of a private key (RFC 8410).
PRIVATE_KEY_PREFIX = bytes.fromhex("302e020100300506032b657004220420")


def release(product, version):
    app = packages.app_image(product.folder, f"app@{version}")
    product.run("promote", "stable", product.stage(f"app@{version}", app))


@pytest.mark.parametrize("key", ["ledger", "app", "tuf-targets", "tuf-root"])
def test_a_rotation_that_is_killed_anywhere_leaves_each_key_under_its_own_name(
    binary, tmp_path, key, record_property
):
    disk, saved = tmp_path / "disk", tmp_path / "saved"
    settings = {"store": str(disk / "store"), "keys": str(disk / "keys")}
    product = Product(binary, tmp_path / "product", layout=one_channel(app="app"), settings=settings).init()
    release(product, "1.0.0")
    shutil.copytree(disk, saved)
    config = (product.folder / "flotilla.toml").read_text()
    main = disk / "keys" / ("component-app.key" if key == "app" else f"{key}.key")
    old, entries = main.read_bytes(), product.run("status")["entry"]
    tracer = Tracer([str(binary), "--yes", "keys", "rotate", key], product.folder, disk, product.env)
    calls, _ = tracer.rehearse()

    outcomes = []
    for call in calls:
        shutil.rmtree(disk)
        shutil.copytree(saved, disk)
        (product.folder / "flotilla.toml").write_text(config)
        if not tracer.kill_at(call.name, call.number)[1]:
            continue
        is_rotated = len(list(disk.glob("store/ledger/*"))) > entries
        outcomes.append(is_rotated)
        # The plain name is on the key in use, or until the next command on none.
        assert not main.exists() or (main.read_bytes() != old) == is_rotated, call
        release(product, "1.1.0")
        assert (main.read_bytes() != old) == is_rotated, call
        assert old in [file.read_bytes() for file in main.parent.iterdir()], call
        assert product.run("status")["missing_keys"] == [], call

    record_property("kills", len(outcomes))
    assert set(outcomes) == {False, True}


def test_chromium_minisign_and_openssl_sign_with_exported_keys(binary, tmp_path):
    layout = one_channel(app="app", extension="crx", desk="tauri")
    product = Product(binary, tmp_path / "product", layout=layout).init()
    folder = product.folder
    for name in ["app", "extension", "desk"]:
        product.using({"TAURI_SIGNING_PRIVATE_KEY_PASSWORD": "secret"}).run(
            "keys", "export", name, f"--out={name}.key"
        )
    (folder / "file").write_bytes(b"a release")

    (folder / "app.der").write_bytes(PRIVATE_KEY_PREFIX + b64decode((folder / "app.key").read_text()))
    signing = ["-sign", "-keyform=DER", "-inkey=app.der", "-rawin", "-in=file", "-out=file.sig"]
    run("openssl", "pkeyutl", *signing, cwd=folder)
    signature = b64encode((folder / "file.sig").read_bytes()).decode()
    assert openssl.verifies(folder, product.public_key("app"), signature, b"a release")

    (folder / "minisign.key").write_bytes(b64decode((folder / "desk.key").read_text()))
    (folder / "minisign.pub").write_bytes(b64decode(product.tauri_pubkey("desk")))
    run("sh", "-c", "echo secret | minisign -S -s minisign.key -m file", cwd=folder)
    run("minisign", "-V", "-p", "minisign.pub", "-m", "file", cwd=folder)

    unpacked = packages.extension(folder / "unpacked", "1.0", update_url=product.update_url("stable"))
    packing = [f"--pack-extension={unpacked}", f"--pack-extension-key={folder / 'extension.key'}"]
    run("chromium", *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", *packing, cwd=folder)
    # Staging takes a ready-made package only if it has the component's id.
    product.stage("extension@1.0", folder / "unpacked.crx")


def test_an_old_backup_comes_back_into_a_new_bucket_and_keeps_the_sites_halt(hosted, s3, tmp_path):
    product, backup = hosted.product.using(PASSPHRASE), tmp_path / "acme.backup"
    hosted.release("1.0.0")
    hosted.release("1.1.0", 9 << 20)
    product.run("backup", backup)
    product.run("halt", "stable")
    published = hosted.signed("timestamp")["version"]

    new = replace(product, folder=tmp_path / "new")
    new.folder.mkdir()
    new.run("restore", backup, f"--store={s3.new_bucket('restored').address}")

    assert b"1.1.0" not in hosted.read("feeds/stable/app/linux-x64/appcast.xml")
    assert hosted.signed("timestamp")["version"] > published
    new.run("copy", f"--to={s3.new_bucket('moved').address}", "--move")
    release(new, "1.2.0")
    assert b"1.2.0" in hosted.read("feeds/stable/app/linux-x64/appcast.xml")
    assert new.run("verify")["faults"] == []


def test_age_and_tar_open_a_backup(binary, tmp_path):
    product = Product(binary, tmp_path / "product", layout=one_channel(app="app")).init()
    release(product, "1.0.0")
    product.using(PASSPHRASE).run("backup", tmp_path / "acme.backup")

    # age reads a passphrase only from a terminal.
    typing = "echo 'open sesame' | script -qec 'age --decrypt --output acme.tar acme.backup' /dev/null"
    run("sh", "-c", f"{typing} && mkdir out && tar -xf acme.tar -C out", cwd=tmp_path)

    assert json.loads((tmp_path / "out/backup.json").read_text())["format"] == 1
    ledger_key = (product.folder / ".flotilla/keys/ledger.key").read_bytes()
    assert (tmp_path / "out/keys/ledger.key").read_bytes() == ledger_key
