"""Tauri's own updater checks, downloads, verifies and installs, in an app that has no window."""

import json
import shutil
from base64 import b64encode
from dataclasses import dataclass
from itertools import product as every
from pathlib import Path

import pytest

from support import packages
from support.product import Product, served
from support.programs import find, run
from support.web import static_host

LAYOUT = """\
channels = ["stable"]
components.desk = { kind = "tauri", platforms = ["linux-x64", "linux-arm64", "windows-x64", "macos-arm64"] }
[components.slim]
kind = "tauri"
platforms = ["linux-x64"]
paths."/latest.json" = "/feeds/stable/slim/latest.json"
"""
QUERY = "?target={{target}}&arch={{arch}}&current_version={{current_version}}&bundle_type={{bundle_type}}"
# The mark that Tauri's bundler writes into a program, and the extension of that type's file.
TYPES = {"APP": ".AppImage", "DEB": ".deb", "RPM": ".rpm", "MSI": ".msi", "NSS": ".exe"}


@pytest.fixture
def product(binary, tmp_path):
    with served(binary, tmp_path / "product", LAYOUT) as product:
        yield product


@pytest.fixture(scope="session")
def clients(updaters, tmp_path_factory):
    """The app as it is in each type of bundle, and in none."""
    built = (updaters / "tauri-client").read_bytes()
    folder = tmp_path_factory.mktemp("tauri")
    for mark in [*TYPES, "UNK"]:
        (folder / mark).write_bytes(built.replace(b"BUNDLE_TYPE_VAR_UNK", f"BUNDLE_TYPE_VAR_{mark}".encode()))
        (folder / mark).chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@dataclass
class App:
    product: Product
    clients: Path
    component: str = "slim"

    @property
    def image(self):
        return self.product.folder / "Installed.AppImage"

    def update(self, action, version="1.0.0", mark="APP", query=QUERY, key=None):
        endpoint = self.product.feed("stable", f"{self.component}/latest.json{query}")
        key = key or self.product.tauri_pubkey(self.component)
        arguments, env = [endpoint, key, version, action], {"APPIMAGE": str(self.image)}
        return json.loads(run(self.clients / mark, *arguments, cwd=self.product.folder, env=env).stdout)


@pytest.fixture
def app(product, clients):
    app = App(product, clients)
    shutil.copy(find("false"), app.image)
    return app


def release(product, version, name="Desk.AppImage", *flags):
    """Its AppImage is a real program, which unlike the installed one succeeds."""
    program = Path(find("true")).read_bytes() + version.encode()
    file = product.folder / version / name
    file.parent.mkdir()
    if name.endswith(".tar.gz"):
        packages.archive(file, "Desk.AppImage", program)
    else:
        file.write_bytes(program)
    product.run("stage", f"slim@{version}", f"--file={file}", *flags)
    product.change("promote", "stable", f"slim@{version}")
    return file


@pytest.mark.parametrize("name", ["Desk 1.1.0.AppImage", "Desk.AppImage.tar.gz"])
@pytest.mark.parametrize("query", [QUERY, ""], ids=["dynamic", "static"])
def test_it_installs_an_app_image_that_runs(product, app, query, name):
    assert app.update("check", query=query) == {"offered": None}
    (product.folder / "notes.md").write_text("Grüße 🚀")
    release(product, "1.1.0", name, "--notes=notes.md")

    done = app.update("install", query=query)

    assert (done["offered"], done["notes"]) == ("1.1.0", "Grüße 🚀")
    assert app.image.read_bytes().endswith(b"1.1.0")
    run(app.image, cwd=product.folder)
    assert app.update("check", "1.1.0", query=query) == {"offered": None}
    product.change("halt", "stable")
    assert app.update("check", query=query) == {"offered": None}


def test_it_refuses_a_changed_file_and_another_key(product, app):
    file = release(product, "1.1.0")
    assert "key" in app.update("install", key=product.tauri_pubkey("desk"))["error"]

    blob = product.blob(file)
    changed = blob.read_bytes()[:-1] + b"!"
    blob.unlink()
    blob.write_bytes(changed)

    assert "signature" in app.update("install")["error"]
    assert app.image.read_bytes() == Path(find("false")).read_bytes()


def test_every_target_and_type_gets_a_file_of_its_own_type_or_no_update(product, clients):
    def file(platform, extension):
        path = product.folder / f"{platform}{extension}"
        return f"{platform}={packages.installer(path, path.name.encode(), platform)}"

    mac = packages.mac_app(product.folder / "macos-arm64.app.tar.gz", "1.1.0")
    updates = [file("linux-x64", ".AppImage"), file("linux-arm64", ".rpm"), file("windows-x64", ".exe")]
    others = ["--download", file("linux-x64", ".deb"), "--download", file("windows-x64", ".msi")]
    product.run("stage", "desk@1.1.0", "--file", *updates, f"macos-arm64={mac}", *others)
    product.change("promote", "stable", "desk@1.1.0")
    marks = {"linux": ["APP", "DEB", "RPM", "UNK"], "windows": ["MSI", "NSS", "UNK"], "darwin": ["UNK"]}

    offered = {}
    for target, arch in every(marks, ["x86_64", "aarch64", "i686", "armv7", "riscv64"]):
        query = QUERY.replace("{{target}}", target).replace("{{arch}}", arch)
        # Only the updater that is built for a Mac names this type.
        query = query.replace("{{bundle_type}}", "app") if target == "darwin" else query
        for mark in marks[target]:
            done = App(product, clients, "desk").update("download", mark=mark, query=query)
            if done["offered"]:
                offered[target, arch, mark] = done["url"].split("/")[-1]

    assert offered == {
        ("linux", "x86_64", "APP"): "linux-x64.AppImage",
        ("linux", "x86_64", "UNK"): "linux-x64.AppImage",
        ("linux", "x86_64", "DEB"): "linux-x64.deb",
        ("linux", "aarch64", "RPM"): "linux-arm64.rpm",
        ("windows", "x86_64", "NSS"): "windows-x64.exe",
        ("windows", "x86_64", "UNK"): "windows-x64.exe",
        ("windows", "x86_64", "MSI"): "windows-x64.msi",
        ("darwin", "aarch64", "UNK"): "macos-arm64.app.tar.gz",
    }
    assert App(product, clients, "desk").update("download", mark="DEB", query="")["url"].endswith(".deb")


@pytest.mark.parametrize("query", [QUERY, ""], ids=["dynamic", "static"])
def test_it_takes_each_version_that_a_promotion_takes_for_newer(product, app, query):
    installed = "1.0.0"
    for version in ["1.1.0-beta.2", "1.1.0-beta.10", "1.1.0-rc.1", "1.1.0", "1.1.0+9", "1.1.0+10", "1.1.1+1"]:
        release(product, version)
        assert app.update("download", installed, query=query)["offered"] == version
        assert app.update("check", version, query=query) == {"offered": None}
        installed = version


def test_an_app_that_trusts_the_old_key_installs_an_imported_release_and_the_next(product, app, tmp_path):
    folder = tmp_path / "old"
    with static_host(folder) as old:
        (folder / "Desk.AppImage").write_bytes(Path(find("true")).read_bytes() + b"1.1.0")
        run("minisign", "-G", "-W", "-s", "../old.key", "-p", "../old.pub", cwd=folder)
        comment = "timestamp:1\tfile:Desk.AppImage\tversion:1.1.0"
        run("minisign", "-S", "-s", "../old.key", "-m", "Desk.AppImage", "-t", comment, cwd=folder)
        signature = b64encode((folder / "Desk.AppImage.minisig").read_bytes()).decode()
        platforms = {"linux-x86_64": {"url": f"{old}/Desk.AppImage", "signature": signature}}
        (folder / "latest.json").write_text(json.dumps({"version": "v1.1.0", "platforms": platforms}))
        trusted = b64encode((tmp_path / "old.pub").read_bytes()).decode()

        product.change("import", "--all", f"--from={old}")
        assert app.update("download", key=trusted)["url"] == f"{old}/Desk.AppImage"

        product.run("keys", "import", "slim", tmp_path / "old.key")
        product.change("import", "--all", f"--from={old}", "--fetch")
        product.run("compare", old, product.base_url)

    assert app.update("install", key=trusted)["offered"] == "1.1.0"
    assert app.image.read_bytes().endswith(b"1.1.0")
    release(product, "1.2.0")
    assert app.update("install", "1.1.0", key=trusted)["offered"] == "1.2.0"


def test_it_installs_a_file_that_another_host_has(product, app):
    with static_host(product.folder) as host:
        file = release(product, "1.1.0", "Desk 1.1.0.AppImage", f"--url={host}/{{version}}/{{name}}")
        assert app.update("install")["offered"] == "1.1.0"
    assert app.image.read_bytes() == file.read_bytes()
    assert not product.blob(file).exists()
