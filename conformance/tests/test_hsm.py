"""Keys in SoftHSM2. Other programs check what it signs."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from support import openssl, packages
from support.chromium import Browser, pack, register
from support.product import Product, one_channel
from support.programs import fetch, free_port, wait_until
from support.server import serving
from support.softhsm import PIN, SoftHsm
from support.web import send

LAYOUT = one_channel(app="app", extension="crx")
APPCAST = "app/linux-x64/appcast.xml"


@pytest.fixture
def hsm(tmp_path):
    return SoftHsm(tmp_path / "hsm")


@pytest.fixture
def new(binary, tmp_path, hsm):
    """Makes a product that is not started yet, given the end of its config."""

    def make(table):
        product = Product(binary, tmp_path / "product", f"http://127.0.0.1:{free_port()}", LAYOUT + table)
        product.folder.mkdir()
        product.write_config()
        return product.using(hsm.env)

    return make


def edit(product, table):
    edited = replace(product, layout=LAYOUT + table)
    edited.write_config()
    return edited


def serve(product, *flags):
    port = int(product.base_url.rpartition(":")[2])
    return serving(product.binary, product.folder, *flags, env=product.env, port=port)


def error(product, *args):
    done = product.attempt(*args)
    assert done.returncode != 0
    assert PIN not in done.stdout + done.stderr
    return json.loads(done.stdout)["error"]


def stage_app(product, version):
    return product.stage(f"app@{version}", packages.app_image(product.folder, f"app@{version}", 3 << 20))


def key_files(product):
    files = (product.folder / ".flotilla/keys").glob("[!.]*")
    return {file.name: file.read_text().startswith("flotilla-hsm-key:1:") for file in files}


def assert_clients_take(product, version, tmp_path):
    """Releases both components, for OpenSSL and Chromium to check."""
    extension = product.stage(f"extension@{version}", packages.extension(product.folder / version, version))
    product.change("promote", "stable", stage_app(product, version), extension)
    appcast = fetch(product.feed("stable", APPCAST)).decode()
    signature = re.search('edSignature="([^"]+)"', appcast)[1]
    file = fetch(re.search('url="([^"]+)"', appcast)[1])
    assert version.encode() in file
    assert openssl.verifies(tmp_path, product.public_key("app"), signature, file)
    register(tmp_path / "profile", product.extension_id("extension"), product.update_url("stable"))
    with Browser(tmp_path / "profile") as chromium:
        assert chromium.running(product.extension_id("extension")) == version
    assert product.run("verify")["faults"] == []


def test_every_key_is_made_in_the_device_and_stays_there(new, hsm, tmp_path):
    product = new(hsm.table(is_faulty=False))
    assert "inside the HSM" in product.run("init")["new_keys"]["advice"]
    keys = hsm.private_keys()
    assert len(keys) == 7
    assert all("never extractable" in key for key in keys)
    with serve(product):
        assert_clients_take(product, "1.0.0", tmp_path)
    for key in ("ledger", "tuf-root", "tuf-targets", "app"):
        product.run("keys", "rotate", key)
    product.run("promote", "stable", stage_app(product, "1.1.0"))
    assert product.run("verify")["faults"] == []
    assert all(key_files(product).values())
    assert error(product, "keys", "export", "app", "--out=app.key")["code"] == "key_in_hsm"

    # A backup brings back all but the device.
    product = product.using({"FLOTILLA_BACKUP_PASSPHRASE": "a long enough passphrase"})
    assert "ledger" in product.run("backup", tmp_path / "backup")["keys_in_hsm"]
    restored = replace(product, folder=tmp_path / "restored")
    restored.folder.mkdir()
    unfinished = error(restored.using({"FLOTILLA_HSM_PIN": None}), "restore", tmp_path / "backup")
    assert "but not yet the store" in unfinished["message"]
    assert unfinished["hint"].endswith("run the same restore again")
    restored.run("restore", tmp_path / "backup")
    stage_app(restored, "1.2.0")


def test_the_keys_of_a_running_product_move_into_the_device(new, hsm, tmp_path):
    product = new("")
    product.run("init")
    # Chromium's own key, and one that is in the device before Flotilla is.
    product.run("keys", "import", "extension", pack(packages.extension(tmp_path / "old", "0.1"))[1])
    public = [product.public_key("app"), product.extension_id("extension"), product.ledger_key()]
    product = edit(product, hsm.table())
    (finding,) = (
        one for one in json.loads(product.attempt("doctor").stdout)["findings"] if one["check"] == "keys"
    )
    command = shlex.split(finding["fix"].partition("run: flotilla ")[2].replace("~", str(tmp_path)))
    moved = product.run(*command)
    assert len(moved["moved"]) == len(hsm.private_keys()) == 7
    assert [name for name, is_in_hsm in key_files(product).items() if not is_in_hsm] == [
        file.rpartition("/")[2] for file in moved["left"]
    ]
    assert "PRIVATE KEY" in Path(command[-1], "component-extension.pem").read_text()
    assert product.run(*command)["moved"] == []
    assert [product.public_key("app"), product.extension_id("extension"), product.ledger_key()] == public

    hsm.tool("--keypairgen", "--key-type", "EC:edwards25519", "--label", "ours", "--id", "0a")
    assert "is not an RSA key" in error(product, "keys", "import", "extension", "--hsm-label=ours")["message"]
    product.run("keys", "import", "app", "--hsm-label=ours")
    assert product.public_key("app") != public[0]
    with serve(product):
        assert_clients_take(product, "1.0.0", tmp_path)


@pytest.mark.parametrize(
    ("mechanisms", "fault", "fit", "why"),
    [
        ("CKM_RSA_PKCS_KEY_PAIR_GEN,CKM_RSA_PKCS", "", ["extensions"], "has no Ed25519"),
        ("ALL", "limit 2048", ["extensions"], "refused a message of 4 KiB"),
        ("ALL", f"limit {20 << 20}", ["ledger", "tuf", "extensions"], "Sparkle"),
    ],
)
def test_a_device_that_cannot_sign_whole_files_says_what_does_work(new, hsm, mechanisms, fault, fit, why):
    hsm.configure(mechanisms)
    hsm.fail(fault)
    product = new(hsm.table())
    uses = json.loads(product.attempt("hsm", "check").stdout)["uses"]
    assert [use["keys"] for use in uses if use["works"]] == fit
    refusal = error(product, "init")
    assert why in json.dumps(refusal["causes"])
    assert hsm.private_keys() == []
    assert key_files(product) == {}

    product = edit(product, hsm.table(refusal["hint"].partition("[hsm]: ")[2]))
    product.run("init")
    assert key_files(product)["component-extension.pem"]
    assert not key_files(product)["component-app.key"]


def test_a_device_that_fails_at_any_signature_leaves_nothing_half_committed(new, hsm):
    product = replace(new(hsm.table()), settings={"store": "store", "site": "site"})
    product.write_config()
    product.run("init")
    file = packages.app_image(product.folder, "app@1.0.0")
    extension = packages.extension(product.folder / "extension", "1.0.0")

    def published():
        return {path: path.read_bytes() for path in (product.folder / "site").rglob("*") if path.is_file()}

    for command, signatures in [
        (["stage", "app@1.0.0", f"--file={file}"], 2),
        (["stage", "extension@1.0.0", f"--file={extension}"], 2),
        (["promote", "stable", "app@1.0.0", "extension@1.0.0"], 4),
    ]:
        before = product.run("status")["entry"], published()
        for made in range(signatures):
            hsm.fail(f"down {made}")
            assert error(product, *command)["code"] == "signer_down"
            assert (product.run("status")["entry"], published()) == before
        hsm.fail(f"down {signatures}")
        product.run(*command)
    assert product.run("verify")["faults"] == []


def test_a_plane_outlasts_a_wrong_pin_and_a_device_that_is_locked_or_down(new, hsm):
    product = new(hsm.table('pin_file = "pin"'))
    product.run("init")
    product.run("promote", "stable", stage_app(product, "1.0.0"))
    token = product.run("token", "create", "pager", "--role=responder")["token"]
    product = product.using({"FLOTILLA_HSM_PIN": None})
    (product.folder / "pin").write_text("wrong-pin")
    with serve(product, "--admin-listen=127.0.0.1:0") as server:
        pager = product.using({"FLOTILLA_SERVER": server.admin_url, "FLOTILLA_TOKEN": token})
        wait_until(lambda: server.readiness()["fault"] == "signer_down", "the plane says so")
        assert "refused the PIN" in error(pager, "halt", "stable")["message"]
        assert "refused the PIN" in pager.run("status")["hsm_problem"]

        hsm.fail("locked 0")
        (product.folder / "pin").write_bytes(f"\ufeff{PIN}\r\n".encode())
        assert "is locked" in error(pager, "halt", "stable")["message"]
        form = f"token={token}".encode()
        page = send("POST", f"{server.admin_url}/sign-in", form)
        assert b"is locked" in page.body
        assert "set-cookie" not in page.headers

        hsm.fail("down 0")
        assert "nothing was stopped" in error(pager, "halt", "stable")["message"]
        assert b"1.0.0" in fetch(product.feed("stable", APPCAST))

        hsm.fail()
        pager.run("halt", "stable")
        wait_until(lambda: b"1.0.0" not in fetch(product.feed("stable", APPCAST)), "it is halted")
        assert not any(pin in server.log.read_text() for pin in (PIN, "wrong-pin"))


def test_with_the_ledger_key_in_a_file_a_halt_does_not_wait_for_a_device_that_hangs(new, hsm):
    product = new(hsm.table('keys = ["tuf", "extensions"]'))
    product.run("init")
    product.run("promote", "stable", stage_app(product, "1.0.0"))
    with serve(product):
        hsm.fail("hang 0")
        assert error(product, "halt", "stable")["code"] == "signing_failed"
        wait_until(lambda: b"1.0.0" not in fetch(product.feed("stable", APPCAST)), "it is halted")
    hsm.fail()
    product.run("publish")
    assert product.run("status")["signing_problem"] is None


def test_with_the_device_gone_the_hint_of_a_halt_leads_to_the_halt(new, hsm):
    product = new(hsm.table())
    product.run("init")
    product.run("promote", "stable", stage_app(product, "1.0.0"))
    hsm.tokens.rename(hsm.folder / "away")
    hsm.tokens.mkdir()
    refusal = error(product, "halt", "stable")
    assert "is not there" in refusal["message"]
    # A device that is only away has lost no key that clients trust.
    assert error(product, "keys", "rotate", "app", "--lost", "--to-file")["code"] == "signer_down"

    product.run(*refusal["hint"].rpartition("run: flotilla ")[2].split())
    assert error(product, "halt", "stable")["code"] == "signing_failed"
    with serve(product):
        assert b"1.0.0" not in fetch(product.feed("stable", APPCAST))

    hsm.tokens.rmdir()
    (hsm.folder / "away").rename(hsm.tokens)
    product.run("keys", "rotate", "ledger")
    product.run("publish")
    assert key_files(product)["ledger.key"]
    assert product.run("verify")["faults"] == []


def test_a_backup_from_before_the_move_is_kept_and_outlasts_the_device(new, hsm, tmp_path):
    product = new("").using({"FLOTILLA_BACKUP_PASSPHRASE": "a long enough passphrase"})
    product.run("init")
    keys = product.folder / ".flotilla/keys"
    # As a rename leaves it, and as OpenSSL writes a key that came from a PKCS #12 file.
    (keys / "component-old.key").write_bytes((keys / "component-app.key").read_bytes())
    pem = keys / "component-extension.pem"
    pem.write_text(f"friendlyName: Acme, Inc\n{pem.read_text()}")
    product.run("backup", tmp_path / "before")
    product = edit(product, hsm.table())
    assert product.run("hsm", "move", "--old-keys", tmp_path / "old")["left"] == []
    assert "keys have changed since the last backup" in product.attempt("doctor").stdout
    assert "a new one would lack" in error(product, "backup", tmp_path / "before")["message"]
    product.run("keys", "import", "app", "--hsm-label=flotilla component-app")

    product = edit(product, "")
    assert "add [hsm]" in product.run("status")["hsm_problem"]
    product.run("restore", tmp_path / "before")
    extension = product.stage("extension@1.0.0", packages.extension(product.folder / "1.0.0", "1.0.0"))
    product.run("promote", "stable", stage_app(product, "1.0.0"), extension)
    product.run("keys", "rotate", "app")
    product.run("promote", "stable", stage_app(product, "1.1.0"))


def test_a_plane_that_missed_a_move_says_so_and_one_whose_token_comes_back_signs_again(new, hsm, tmp_path):
    product = new("")
    product.run("init")
    product.run("promote", "stable", stage_app(product, "1.0.0"))
    token = product.run("token", "create", "pager", "--role=responder")["token"]

    def through(server):
        return product.using({"FLOTILLA_SERVER": server.admin_url, "FLOTILLA_TOKEN": token})

    with serve(product, "--admin-listen=127.0.0.1:0") as server:
        edit(product, hsm.table(is_faulty=False)).run("hsm", "move", "--old-keys", tmp_path / "old")
        assert error(through(server), "halt", "stable")["hint"].endswith("restart the admin plane")
        wait_until(lambda: server.readiness()["fault"] == "signer_down", "the plane says so")
    with serve(product, "--admin-listen=127.0.0.1:0") as server:
        through(server).run("status")
        hsm.tokens.rename(hsm.folder / "away")
        hsm.tokens.mkdir()
        assert error(through(server), "halt", "stable")["code"] == "signer_down"
        hsm.tokens.rmdir()
        (hsm.folder / "away").rename(hsm.tokens)
        through(server).run("halt", "stable")
