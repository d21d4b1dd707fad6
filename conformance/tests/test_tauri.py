"""Debian's minisign checks the signatures in Tauri's feeds."""

import json
import random
import subprocess
from base64 import b64decode, b64encode
from pathlib import Path

import pytest

from support import packages
from support.product import Product, one_channel, served
from support.programs import PATIENCE, environment, fetch, find, run

PASSWORD = "TAURI_SIGNING_PRIVATE_KEY_PASSWORD"


@pytest.fixture
def product(binary, tmp_path):
    with served(binary, tmp_path / "product", one_channel(desk="tauri")) as product:
        yield product


def generate(folder: Path, password: str) -> None:
    """Writes minisign.key and minisign.pub."""
    command = [find("minisign"), "-G", "-s", "minisign.key", "-p", "minisign.pub"]
    typed = f"{password}\n{password}\n".encode()
    env = environment(folder)
    subprocess.run(
        command, cwd=folder, env=env, input=typed, capture_output=True, check=True, timeout=PATIENCE
    )


def assert_both_feeds_verify(product: Product, public_key: bytes, folder: Path) -> None:
    image = packages.installer(folder / "Desk_1.1.0_amd64.AppImage", random.Random(0).randbytes(3_000_000))
    product.change("promote", "stable", product.stage("desk@1.1.0", {"linux-x64": image}))
    feed = product.feed("stable", "desk/latest.json")
    static = json.loads(fetch(feed))["platforms"]["linux-x86_64"]
    dynamic = json.loads(fetch(f"{feed}?target=linux&arch=x86_64&current_version=1.0.0&bundle_type=appimage"))

    (folder / "app.pub").write_bytes(public_key)
    verify = ["-V", "-H", "-p", "app.pub", "-m", "update"]
    for entry in [static, dynamic]:
        content = fetch(entry["url"])
        (folder / "update.minisig").write_bytes(b64decode(entry["signature"], validate=True))
        (folder / "update").write_bytes(content)
        assert content == image.read_bytes()
        assert "\tversion:1.1.0\n" in run("minisign", *verify, cwd=folder).stdout
        (folder / "update").write_bytes(content + b"!")
        assert "verification failed" in run("minisign", *verify, cwd=folder, check=False).stderr


def test_minisign_verifies_with_the_listed_key_and_rejects_a_changed_file(product, tmp_path):
    assert_both_feeds_verify(product, b64decode(product.tauri_pubkey("desk"), validate=True), tmp_path)


@pytest.mark.parametrize(("password", "is_wrapped"), [("pass wörd", False), ("pass wörd", True), ("", True)])
def test_an_imported_key_signs_for_apps_that_trust_it(product, password, is_wrapped, tmp_path):
    generate(tmp_path, password)
    key, theirs = tmp_path / "minisign.key", (tmp_path / "minisign.pub").read_bytes()
    if is_wrapped:
        key.write_bytes(b64encode(key.read_bytes()))

    assert product.using({PASSWORD: "wrong"}).attempt("keys", "import", "desk", key).returncode == 2
    product.using({PASSWORD: password or None}).run("keys", "import", "desk", key)

    assert b64decode(product.tauri_pubkey("desk")).splitlines()[1] == theirs.splitlines()[1]
    assert_both_feeds_verify(product, theirs, tmp_path)
