"""Real feeds import, and clients pick from ours what they picked. Their files are never fetched."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.product import Product, served
from support.programs import fetch
from support.server import serving
from support.sparkle import NS, Mac, Sparkle, assert_same_picks
from support.web import static_host

SAMPLES = Path(os.environ["FLOTILLA_SAMPLES"])
MALFORMED = SAMPLES / "appcasts/hammerspoon-malformed.xml"
APPCASTS = sorted(
    {
        *SAMPLES.glob("appcasts/*.xml"),
        *SAMPLES.glob("sparkle-tests/*.xml"),
        *SAMPLES.glob("browseros/legacy/*.xml"),
    }
    - {MALFORMED}
)

LAYOUT = 'channels = ["stable"]\ncomponents.app.kind = "app"\n'
FEED_URL = "https://fake.sparkle-project.org/updates/index.xml"
MACS, WINDOWS = ["macos-arm64", "macos-x64"], ["windows-x64", "windows-arm64"]

# Which clients read each feed. The others are read by Macs alone.
READERS = {
    "albion-statistics": WINDOWS,
    "edmarketconnector": MACS + WINDOWS,
    "roola": WINDOWS,
    "weasel": WINDOWS,
}


def importing(feed: Path) -> list[str | Path]:
    return ["import", feed, "--component=app", "--channel=stable", f"--feed-url={FEED_URL}"]


def appcast(product: Product, platform: str) -> bytes:
    return fetch(product.feed("stable", f"app/{platform}/appcast.xml"))


@pytest.fixture
def product(binary, tmp_path):
    with served(binary, tmp_path / "product", LAYOUT) as product:
        yield product


@pytest.fixture
def ours(product):
    """Imports one of Sparkle's test feeds, and reads what we then serve."""

    def imported(name: str, platform: str = "macos-arm64") -> Sparkle:
        product.change(*importing(SAMPLES / f"sparkle-tests/{name}.xml"))
        return Sparkle(appcast(product, platform), "unused:")

    return imported


def taken(feed: Sparkle, installed: str, **mac) -> str | None:
    pick = feed.pick(Mac(installed, **mac))
    return pick and pick.version


def visible(feed: Sparkle, installed: str, **mac) -> list[str]:
    return [item.version for item in feed.visible(Mac(installed, **mac))]


def seen(feed: Sparkle, version: str, installed: str = "0"):
    (item,) = (item for item in feed.items if item.version == version)
    return item.seen_by(Mac(installed))


@pytest.mark.parametrize("feed", APPCASTS, ids=lambda feed: f"{feed.parent.name}/{feed.stem}")
def test_clients_pick_what_they_picked_and_a_second_import_changes_nothing(product, feed, record_property):
    product.change(*importing(feed))

    readers = READERS.get(feed.stem, MACS)
    tried = assert_same_picks(feed.read_bytes(), FEED_URL, lambda on: appcast(product, on), readers)
    record_property("clients", tried)
    assert not product.run(*importing(feed))["changed"]
    assert not product.run("verify")["faults"]


def test_the_malformed_feed_is_refused_with_its_place(product):
    refused = product.attempt(*importing(MALFORMED))

    assert refused.returncode == 2
    assert "line 15, column 30" in json.loads(refused.stdout)["error"]["message"]


# One test for each paragraph of sparkle-tests/EXPECTED.txt.


def test_deltas_systems_and_critical_updates(ours):
    feed = ours("testappcast")

    for host in ["1.0", "2.0"]:
        assert taken(feed, host) == "3.0"
        assert feed.pick(Mac(host)).delta.endswith(f"/3.0_from_{host}.patch")
    assert taken(feed, "1.0", system="26.0.0") == "4.0"
    assert len(feed.items) == 4
    assert [seen(feed, "2.0", host).is_critical for host in ["1.0", "1.5", "1.6"]] == [True, False, False]
    assert all(seen(feed, "3.0", host).is_critical for host in ["1.0", "1.5", "2.0"])


def test_channels(ours):
    feed = ours("testappcast_channels")

    for channel, added in [(None, []), ("unknown", []), ("beta", ["4.0"]), ("nightly", ["5.0"])]:
        assert visible(feed, "1.0", channel=channel) == [*added, "3.0", "2.0"]
        assert taken(feed, "1.0", channel=channel) == [*added, "3.0"][0]


def test_informational_updates(ours):
    feed = ours("testappcast_info_updates")

    for host in ["2.4", "2.5", "0.4", "0.0", "0.5", "1.0", "2.3", "2.6"]:
        marks = [seen(feed, version, host).is_informational for version in ["2.0", "3.0", "4.0", "5.0"]]
        assert marks == [False, host in ["2.4", "2.5", "0.4", "0.0"], True, True]
        assert taken(feed, host) == "5.0"


def test_major_upgrades(ours):
    feed = ours("testappcast_minimumAutoupdateVersion")

    assert [taken(feed, host) for host in ["1.0", "2.0", "2.5"]] == ["2.0", "3.0", "3.0"]
    pick = feed.pick(Mac("1.0", skipped="2.0"))
    assert (pick.version, pick.is_major) == ("3.0", True)
    assert taken(feed, "1.0", skipped="2.0", skipped_major=("2.0", "3.0")) is None


def test_skipping_a_major_upgrade(ours):
    feed = ours("testappcast_minimumAutoupdateVersionSkipping")

    assert taken(feed, "1.0") == "2.0"
    assert visible(feed, "1.0", skipped_major=("3.0", "3.0"))[0] == "4.1"
    assert visible(feed, "1.0", skipped_major=("4.0", "4.0"))[0] == "2.0"


def test_offering_a_skipped_upgrade_again(ours):
    feed = ours("testappcast_minimumAutoupdateVersionSkipping2")

    assert visible(feed, "1.0", skipped_major=("3.0", "3.0")) == ["4.1", "4.0", "3.9", "2.0"]
    for release in ["3.5", "3.5.1"]:
        assert visible(feed, "1.0", skipped_major=("3.0", release)) == ["4.1", "4.0", "2.0"]
    assert visible(feed, "1.0", skipped_major=("4.0", "4.0")) == ["2.0"]
    assert visible(feed, "1.0", skipped_major=("4.0", "4.0"), skipped="2.1") == []


def test_phasing(ours):
    feed = ours("testappcast_phasedRollout")
    published = datetime(2014, 7, 26, 15, 20, 11, tzinfo=UTC)
    early, later = published - timedelta(days=3), published + timedelta(days=2)

    def by_group(host, now):
        return [taken(feed, host, group=group, now=now) for group in range(7)]

    # Host 1.0 sees the critical 3.0 only as a major upgrade, which Sparkle's own test leaves out.
    def minor(now):
        return [version if version != "3.0" else None for version in by_group("1.0", now)]

    assert minor(early) == [None] * 7
    assert minor(later) == ["2.0"] * 3 + [None] * 4
    assert taken(feed, "1.0", now=early) == "2.0"
    assert by_group("2.0", early) == by_group("2.0", later) == ["3.0"] * 7


def test_localised_notes(ours):
    feed = ours("testlocalizedreleasenotesappcast")
    channels = ["english-later", "english-first", "english-first-implicit", "english-later-implicit"]

    for minor, channel in enumerate(channels):
        pick = feed.pick(Mac("1.0", channel=channel))
        assert (pick.version, pick.notes_link) == (f"6.{minor}", "https://sparkle-project.org/notes.en.html")


def test_another_namespace_prefix(ours):
    feed = ours("testnamespaces")

    assert [item.version for item in feed.items] == ["3.0", "2.0"]
    assert seen(feed, "3.0").notes_link == "https://sparkle-project.org/#works"


def test_links(ours):
    feed = ours("test-links")

    for version, scheme in [("3.0", "https"), ("2.0", "http")]:
        assert seen(feed, version).link == f"{scheme}://sparkle-project.org"
        assert seen(feed, version).notes_link == f"{scheme}://sparkle-project.org/notes/relnote-{version}.txt"
    last = seen(feed, "1.0")
    assert (last.link, last.notes_link, last.url) == (
        None,
        None,
        "https://sparkle-project.org/release-1.0.zip",
    )


def test_relative_urls(ours):
    feed = ours("test-relative-urls")

    assert len(feed.items) == 4
    assert seen(feed, "3.0").url == "https://fake.sparkle-project.org/updates/release-3.0.zip"
    assert seen(feed, "2.0").link == "https://fake.sparkle-project.org/info/info-2.0.txt"
    assert feed.items[3].terms["fullReleaseNotesLink"] == "https://sparkle-project.org/releasenotes.html"


def test_hardware(ours):
    arm, intel = (ours("testappcast_arm64HardwareRequirement", platform) for platform in MACS)

    assert [taken(intel, "1.0", is_arm=False, system=system) for system in ["26.0", "27.0"]] == ["2.1", "2.1"]
    assert [taken(arm, "1.0", system=system) for system in ["26.0", "27.0"]] == ["5.0", "6.0"]


def test_minimum_update_version(ours):
    feed = ours("testappcast_minimumUpdateVersion")

    assert [taken(feed, host) for host in ["0.9", "0.9.1", "1.0", "4.0"]] == ["2.0", "3.0", "4.0", "5.0"]


CDN = "https://cdn.browseros.com"
BROWSEROS = SAMPLES / "browseros"


def offers(feed: bytes) -> list[object]:
    root = ElementTree.fromstring(feed)
    texts = [f"{NS}version", f"{NS}shortVersionString", f"{NS}minimumSystemVersion"]
    files = [
        ([item.findtext(name) for name in texts], sorted(enclosure.attrib.items()))
        for item in root.iter("item")
        for enclosure in item.iter("enclosure")
    ]
    checks = [
        ([app.get("appid")], [(check.get("version"), check.get("codebase"))])
        for app in root.findall("{*}app")
        for check in app
    ]
    return sorted(files + checks, key=repr)


def test_one_command_takes_browseros_over_with_the_same_versions_urls_and_signatures(binary, tmp_path):
    product = Product(binary, tmp_path)
    product.run("init", "--preset=browseros", f"--base-url={CDN}")
    feeds = [*BROWSEROS.glob("*.xml"), *BROWSEROS.glob("extensions/*.xml")]
    paths = [str(feed.relative_to(BROWSEROS)) for feed in feeds]
    assert len(paths) == 15

    with static_host(BROWSEROS) as old:
        assert product.run("import", "--all", f"--from={old}")["changed"]
        assert not product.run("import", "--all", f"--from={old}")["changed"]

        with serving(binary, tmp_path) as server:
            assert product.run("compare", old, server.url)["differences"] == []
            for path in paths:
                assert offers(fetch(f"{server.url}/{path}")) == offers((BROWSEROS / path).read_bytes()), path
            for path in ["extensions/extensions.json", "extensions/extensions.alpha.json"]:
                assert json.loads(fetch(f"{server.url}/{path}")) == json.loads(
                    (BROWSEROS / path).read_bytes()
                )


def test_a_feed_that_macs_and_windows_share_keeps_its_one_address(binary, tmp_path):
    feed = SAMPLES / "appcasts/edmarketconnector.xml"
    layout = LAYOUT + 'components.app.paths."/updates/index.xml" = "/feeds/stable/app/appcast.xml"'
    with served(binary, tmp_path / "product", layout) as product:
        product.change(*importing(feed))

        ours = fetch(f"{product.base_url}/updates/index.xml")
        assert_same_picks(feed.read_bytes(), FEED_URL, lambda _: ours, MACS + WINDOWS)
