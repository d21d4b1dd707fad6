"""PyPI's `tuf`, the reference implementation, reads our repository."""

import json
from pathlib import Path

import pytest
from tuf.api.exceptions import LengthOrHashMismatchError, UnsignedMetadataError
from tuf.ngclient import Updater

from support import packages
from support.deploy import behind_nginx
from support.product import LAYOUT, Product, served

CATALOGUE = "catalogue-v1.stable.json"


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(params=["server", "site"])
def product(request, binary, tmp_path):
    is_static = request.param == "site"
    with (
        behind_nginx(binary, tmp_path, LAYOUT) if is_static else served(binary, tmp_path / "product") as made
    ):
        yield made


def change(product, *args):
    (product.run if "site" in product.settings else product.change)(*args)


def ship(product, version):
    file = packages.archive(product.folder / version / "Server é+1.zip", "server", packages.program(version))
    release = product.stage(f"agent-server@{version}", file)
    product.run("promote", "alpha", release)
    change(product, "promote", "stable", release)
    return file.read_bytes()


class Client:
    def __init__(self, product, folder, root):
        self.url, self.folder, self.root = f"{product.base_url}/tuf/", folder, json.dumps(root).encode()
        folder.mkdir()

    def refresh(self):
        self.updater = Updater(
            str(self.folder), self.url, str(self.folder), f"{self.url}targets/", bootstrap=self.root
        )
        self.updater.refresh()
        # From here on it goes by the root that it has reached.
        self.root = None
        return self

    def trusted(self, role):
        return json.loads((self.folder / f"{role}.json").read_text())["signed"]

    def target_of(self, version):
        targets = self.trusted("targets")["targets"].items()
        custom = {"release": f"agent-server@{version}"}
        return next((name for name, target in targets if target.get("custom") == custom), None)

    def download(self, name):
        return Path(self.updater.download_target(self.updater.get_targetinfo(name))).read_bytes()

    def gets(self, version, file):
        assert self.refresh().download(self.target_of(version)) == file
        catalogue = json.loads(self.download(CATALOGUE))["catalogue"]
        assert version in catalogue["components"]["agent-server"]["releases"]


def test_it_downloads_a_file_and_a_catalogue_before_and_after_a_root_rotation(product, tmp_path):
    first = product.run("root", "show")
    awake, asleep = (Client(product, tmp_path / name, first) for name in ["awake", "asleep"])
    file = ship(product, "1.0.0")
    for client in [awake, asleep]:
        client.gets("1.0.0", file)

    change(product, "keys", "rotate", "tuf-root")
    awake.gets("1.0.0", file)
    assert awake.trusted("root")["version"] == 2
    assert awake.trusted("root")["roles"]["root"] != first["signed"]["roles"]["root"]

    offline = [f"--public-key={product.run('root', 'keygen', name)['public_key']}" for name in "abc"]
    product.run("keys", "rotate", "tuf-root", *offline, "--threshold=2", "--root-key=a", "--root-key=b")
    for role in ["targets", "snapshot", "timestamp"]:
        product.run("keys", "rotate", f"tuf-{role}", "--root-key=b", "--root-key=c")
    file = ship(product, "1.1.0")
    for client in [awake, asleep, Client(product, tmp_path / "new", first)]:
        client.gets("1.1.0", file)
        root = client.trusted("root")
        assert (root["version"], root["roles"]["root"]["threshold"]) == (6, 2)
        assert root["keys"].keys().isdisjoint(first["signed"]["keys"])


def test_only_what_is_on_offer_is_a_target(product, tmp_path):
    client = Client(product, tmp_path / "client", product.run("root", "show"))
    product.stage("agent-server@2.0.0", packages.archive(product.folder / "staged.zip", "server", b"secret"))
    old, new = ship(product, "1.0.0"), ship(product, "1.1.0")
    client.gets("1.1.0", new)
    assert client.target_of("2.0.0") is None
    assert b"2.0.0" not in client.download(CATALOGUE)

    product.run("halt", "alpha")
    change(product, "halt", "stable")
    client.gets("1.0.0", old)
    assert client.target_of("1.1.0") is None


def test_it_refuses_a_changed_file_and_the_root_of_another_product(binary, tmp_path):
    with behind_nginx(binary, tmp_path, LAYOUT) as product:
        file = ship(product, "1.0.0")
        client = Client(product, tmp_path / "client", product.run("root", "show")).refresh()
        (copy,) = (product.folder / "site/tuf/targets").glob("*.zip")
        copy.write_bytes(file.replace(b"1.0.0", b"6.6.6"))
        with pytest.raises(LengthOrHashMismatchError):
            client.download(client.target_of("1.0.0"))

        other = Product(binary, tmp_path / "other").init().run("root", "show")
        with pytest.raises(UnsignedMetadataError):
            Client(product, tmp_path / "stranger", other).refresh()
