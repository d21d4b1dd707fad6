"""Chromium installs and updates extensions from Flotilla's feeds."""

import io
import json
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import packages
from support.chromium import Browser, asked_about, managed_by, pack, register
from support.product import Product
from support.programs import fetch, run


def stage(product: Product, release: str, **manifest: str) -> str:
    folder = packages.extension(product.folder / release, release.split("@")[1], **manifest)
    return product.stage(release, folder)


def profile_on(product: Product, channel: str, *extension_ids: str) -> Path:
    profile = product.folder.parent / f"{channel}-profile"
    for extension_id in extension_ids:
        register(profile, extension_id, product.update_url(channel))
    return profile


def offered_crx(product: Product, channel: str) -> bytes:
    feed = ElementTree.fromstring(fetch(product.update_url(channel)))
    (offer,) = feed.iterfind(".//{*}updatecheck[@codebase]")
    return fetch(offer.attrib["codebase"])


def feeds_of(checks: list[str]) -> set[str]:
    return {check.split("?")[0] for check in checks}


@pytest.fixture
def extension(product: Product) -> str:
    """The id of an extension that is at 1.0.0 on both channels."""
    product.ship(stage(product, "extension@1.0.0"))
    return product.extension_id("extension")


def test_chromium_updates_on_promotion_and_resume_but_not_while_staged_or_halted(product, extension):
    with Browser(profile_on(product, "stable", extension)) as browser:
        assert browser.running(extension) == "1.0.0"

        stage(product, "extension@1.1.0")
        browser.update()
        assert browser.running(extension) == "1.0.0"

        product.ship("extension@1.1.0")
        browser.update()
        assert browser.running(extension) == "1.1.0"

        product.ship(stage(product, "extension@1.2.0"))
        product.change("halt", "stable", "extension")
        browser.update()
        assert browser.running(extension) == "1.1.0"

        product.change("resume", "stable", "extension")
        browser.update()
        assert browser.running(extension) == "1.2.0"


def test_an_alpha_install_stays_on_alpha_across_a_restart(product, extension):
    profile = profile_on(product, "alpha", extension)
    with Browser(profile) as browser:
        assert browser.running(extension) == "1.0.0"
        product.change("promote", "alpha", stage(product, "extension@1.1.0"))
        assert feeds_of(browser.update()) == {product.update_url("stable")}
        assert browser.running(extension) == "1.1.0"

    with Browser(profile) as browser:
        assert browser.running(extension) == "1.1.0"
        product.change("promote", "alpha", stage(product, "extension@1.2.0"))
        assert feeds_of(browser.update()) == {product.update_url("stable")}
        assert browser.running(extension) == "1.2.0"


def test_a_preview_install_keeps_its_build_and_follows_stable_once_the_preview_has_ended(product, extension):
    product.change("channel", "create", "pr-7", "--from=stable", "--expires=1d")
    with Browser(profile_on(product, "pr-7", extension)) as browser:
        assert browser.running(extension) == "1.0.0"
        product.change("promote", "pr-7", stage(product, "extension@1.0.0.7"))
        browser.update()
        assert browser.running(extension) == "1.0.0.7"

        product.ship(stage(product, "extension@1.1.0"))
        browser.update()
        assert browser.running(extension) == "1.0.0.7"

        product.change("channel", "delete", "pr-7")
        browser.update()
        assert browser.running(extension) == "1.1.0"


def test_it_takes_a_fix_beneath_a_rollout_and_then_the_rollout(product, extension):
    for release in ["extension@1.0.1", "extension@1.1.0"]:
        product.run("promote", "alpha", stage(product, release))
    product.change("promote", "stable", "extension@1.1.0", "--percent=0")
    with Browser(profile_on(product, "stable", extension)) as browser:
        assert browser.running(extension) == "1.0.0"
        product.change("promote", "stable", "extension@1.0.1")
        browser.update()
        assert browser.running(extension) == "1.0.1"

        product.change("rollout", "stable", "extension@1.1.0", "--percent=100")
        browser.update()
        assert browser.running(extension) == "1.1.0"


def test_an_alpha_install_that_loses_its_cookie_follows_stable(product, extension):
    with Browser(profile_on(product, "alpha", extension)) as browser:
        assert browser.running(extension) == "1.0.0"
        assert set(browser.cookies()) == {f"flotilla-{extension}", "flotilla-install"}
        browser.clear_cookies()

        product.ship(stage(product, "extension@1.1.0"))
        product.change("promote", "alpha", stage(product, "extension@1.2.0"))
        browser.update()
        assert browser.running(extension) == "1.1.0"


def test_a_stable_install_gets_an_alpha_release_only_once_it_reaches_stable(product, extension):
    product.change("promote", "alpha", stage(product, "extension@1.1.0"))
    with Browser(profile_on(product, "stable", extension)) as browser:
        assert browser.running(extension) == "1.0.0"
        browser.update()
        assert browser.running(extension) == "1.0.0"

        product.change("promote", "stable", "extension@1.1.0")
        browser.update()
        assert browser.running(extension) == "1.1.0"


def test_stable_gets_the_very_bytes_that_alpha_tested(product):
    product.change("promote", "alpha", stage(product, "extension@1.0.0"))
    tested = offered_crx(product, "alpha")
    product.change("promote", "stable", "extension@1.0.0")

    assert offered_crx(product, "stable") == offered_crx(product, "alpha") == tested
    with zipfile.ZipFile(io.BytesIO(packages.zip_inside(tested))) as package:
        assert json.loads(package.read("manifest.json"))["update_url"] == product.update_url("stable")


def test_the_policy_force_installs_and_holds_the_channel_with_cookies_blocked(product, extension, tmp_path):
    # The policy lists every extension of the product, so each needs a release.
    product.ship(stage(product, "sidebar@1.0.0"))
    product.change("promote", "alpha", stage(product, "extension@1.1.0"))
    policy = {
        **product.run("policy", "alpha"),
        "DefaultCookiesSetting": 2,  # Block them all.
        "DeveloperToolsAvailability": 1,  # Let the test ask a force-installed extension for its version.
    }

    with Browser(tmp_path / "profile", launcher=managed_by(tmp_path / "etc", policy)) as browser:
        assert browser.running(extension) == "1.1.0"
        assert browser.running(product.extension_id("sidebar")) == "1.0.0"
        assert browser.is_forced(extension)

        product.change("promote", "alpha", stage(product, "extension@1.2.0"))
        assert feeds_of(browser.update()) == {product.update_url("alpha")}
        assert browser.running(extension) == "1.2.0"
        assert browser.cookies() == {}


def test_one_batched_check_updates_two_extensions(product, extension):
    product.ship(stage(product, "sidebar@5.0.0"))
    sidebar = product.extension_id("sidebar")
    with Browser(profile_on(product, "stable", extension, sidebar)) as browser:
        assert (browser.running(extension), browser.running(sidebar)) == ("1.0.0", "5.0.0")

        product.ship(stage(product, "extension@1.1.0"), stage(product, "sidebar@5.1.0"))
        assert asked_about(browser.update()[0]) == {extension, sidebar}
        assert (browser.running(extension), browser.running(sidebar)) == ("1.1.0", "5.1.0")


def test_chromium_gets_the_newest_release_that_it_can_run(product, extension):
    with Browser(profile_on(product, "stable", extension)) as browser:
        assert browser.running(extension) == "1.0.0"
        major = browser.major_version()

        product.ship(stage(product, "extension@1.1.0", minimum_chrome_version=str(major)))
        product.ship(stage(product, "extension@1.2.0", minimum_chrome_version=str(major + 1)))
        browser.update()
        assert browser.running(extension) == "1.1.0"


@pytest.fixture
def packed(product: Product, tmp_path: Path) -> tuple[Path, Path]:
    """A CRX of version 1.0.0 and its key, both made by Chromium."""
    return pack(packages.extension(tmp_path / "packed", "1.0.0", update_url=product.update_url("stable")))


def test_signing_with_chromiums_key_reproduces_its_crx_byte_for_byte(product, packed, tmp_path):
    crx, key = packed
    unsigned = tmp_path / "unsigned.zip"
    unsigned.write_bytes(packages.zip_inside(crx.read_bytes()))

    product.run("keys", "import", "extension", key)
    product.ship(product.stage("extension@1.0.0", unsigned))

    assert offered_crx(product, "stable") == crx.read_bytes()


def test_a_crx_made_by_chromium_is_served_unchanged_and_installs(product, packed):
    crx, _ = packed
    product.run("keys", "import", "extension", crx)
    product.ship(product.stage("extension@1.0.0", crx))

    assert offered_crx(product, "stable") == crx.read_bytes()
    extension = product.extension_id("extension")
    with Browser(profile_on(product, "stable", extension)) as browser:
        assert browser.running(extension) == "1.0.0"


def test_an_extension_with_a_key_of_1024_bits_installs_and_updates(product):
    run("openssl", "genrsa", "-out", "old.pem", "1024", cwd=product.folder)
    product.run("keys", "import", "extension", "old.pem")
    product.ship(stage(product, "extension@1.0.0"))
    extension = product.extension_id("extension")

    with Browser(profile_on(product, "stable", extension)) as browser:
        assert browser.running(extension) == "1.0.0"
        product.ship(stage(product, "extension@1.1.0"))
        browser.update()
        assert browser.running(extension) == "1.1.0"
