"""OpenSSL checks the signatures in appcasts, as Sparkle, WinSparkle and a bundle's updater would."""

import random
from base64 import b64encode
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import openssl, packages
from support.product import PLATFORMS, Product
from support.programs import fetch

SIGNATURE = "{http://www.andymatuschak.org/xml-namespaces/sparkle}edSignature"

APPCASTS = {
    "browser": ["browser/macos-arm64/appcast.xml", "browser/windows-x64/appcast.xml"],
    "agent-server": ["agent-server/appcast.xml"],
}


def build(folder: Path, component: str, version: str) -> dict[str, Path]:
    if component == "agent-server":
        return {
            platform: packages.archive(
                folder / f"{version}-{platform}.zip", "server", packages.program(f"{version} {platform}")
            )
            for platform in PLATFORMS
        }
    # Large enough to be signed and served in many pieces.
    installer = packages.installer(folder / f"{version}.exe", random.Random(version).randbytes(3_000_000))
    return {"macos-arm64": packages.mac_app(folder / f"{version}.zip", version), "windows-x64": installer}


def assert_every_enclosure_verifies(product: Product, component: str, folder: Path) -> None:
    staged = []
    for version in ["1.0.0", "1.1.0"]:
        files = build(folder, component, version)
        product.ship(product.stage(f"{component}@{version}", files))
        staged += [file.read_bytes() for file in files.values()]

    key, verified = product.public_key(component), []
    for path in APPCASTS[component]:
        for enclosure in ElementTree.fromstring(fetch(product.feed("stable", path))).iter("enclosure"):
            content, signature = fetch(enclosure.attrib["url"]), enclosure.attrib[SIGNATURE]
            changed = content[:-1] + bytes([content[-1] ^ 1])
            assert len(content) == int(enclosure.attrib["length"])
            assert openssl.verifies(folder, key, signature, content)
            assert not openssl.verifies(folder, key, signature, changed)
            verified.append(content)
    assert sorted(verified) == sorted(staged)


@pytest.mark.parametrize("component", APPCASTS)
def test_openssl_verifies_every_enclosure_and_rejects_a_changed_file(product, component, tmp_path):
    assert_every_enclosure_verifies(product, component, tmp_path)


@pytest.mark.parametrize("length", [32, 96])
@pytest.mark.parametrize("component", APPCASTS)
def test_an_imported_sparkle_key_signs_for_clients_that_trust_it(product, component, length, tmp_path):
    key, exported = openssl.generate(tmp_path), tmp_path / "sparkle.key"
    exported.write_text(key.for_sparkle(length) + "\n")

    product.run("keys", "import", component, exported)

    assert product.public_key(component) == b64encode(key.public).decode()
    assert_every_enclosure_verifies(product, component, tmp_path)


def test_openssl_verifies_each_answer_of_a_signed_feed_even_after_a_halt_with_no_key(product, tmp_path):
    product.layout = product.layout.replace('{ kind = "app",', '{ kind = "app", signed_feed = true,')
    product.write_config()
    product.change("apply")
    key, feed = product.public_key("browser"), product.feed("alpha", APPCASTS["browser"][0])

    def verified(query: str = "") -> int:
        """How many items the answer has."""
        content, _, trailer = fetch(feed + query).rpartition(b"<!-- sparkle-signatures:\nedSignature: ")
        signature, _, rest = trailer.decode().partition("\n")
        assert rest == f"length: {len(content)}\n-->\n"
        assert openssl.verifies(tmp_path, key, signature, content)
        assert not openssl.verifies(tmp_path, key, signature, content + b" ")
        return len(ElementTree.fromstring(content).findall("channel/item"))

    assert verified() == 0
    for version, percent in [("1.0.0", 100), ("1.1.0", 50)]:
        release = product.stage(f"browser@{version}", build(tmp_path, "browser", version))
        product.change("promote", "alpha", release, f"--percent={percent}")
    (product.folder / ".flotilla/keys/component-browser.key").unlink()

    assert verified() == 2
    assert {verified(f"?id={number}") for number in range(24)} == {1, 2}
    product.change("halt", "alpha")
    assert verified() == 1
