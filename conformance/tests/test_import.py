"""Modelled clients pick from an imported feed what they picked from the untidy original."""

import pytest

from support.product import served
from support.programs import fetch
from support.sparkle import NS, assert_same_picks, compare, compare_on_windows

URL = "https://old.example/updates/appcast.xml"
MACS, WINDOWS = ["macos-arm64", "macos-x64"], ["windows-x64", "windows-arm64"]
SHARED = """
    channels = ["stable"]
    components.app = { kind = "app", paths."/updates/appcast.xml" = "/feeds/stable/app/appcast.xml" }
"""


def item(version: str, url: str | None = None, os: str | None = None, **terms: str) -> str:
    elements = "".join(f"<s:{name}>{text}</s:{name}>" for name, text in terms.items())
    tagged = f's:os="{os}"' if os else ""
    return (
        f'<item>{elements}<enclosure url="{url or f"{version}.zip"}" s:version="{version}" {tagged}/></item>'
    )


FEEDS = {
    "a tie across channels": (MACS, [item("2", "beta.zip", channel="beta"), item("2")]),
    "ties": (MACS, [item("1.0.0-beta.1"), item("1.0.0-beta.2"), item("1.0")]),
    "one name for many builds": (MACS, [item(build, shortVersionString="1") for build in ["7", "9", "8"]]),
    "odd versions": (
        MACS,
        [item(text) for text in ["abc123f", "v2.0", "1.0 (45)", "1.2.3.4.5", "2024.01.05"]],
    ),
    "channels": (MACS, [item("4", channel="beta"), item("2"), item("3", channel="stable")]),
    "a file per processor": (MACS, [item("2", "arm.zip", hardwareRequirements="arm64"), item("2")]),
    "systems": (MACS, [item("1"), item("2", minimumSystemVersion="10.13.x", maximumSystemVersion="12")]),
    "both systems": (
        MACS + WINDOWS,
        [
            item("1", os="macos"),
            item("2", "https://old.example/2.exe", os="windows"),
            item("3", "https://old.example/3.exe", os="windows-x64", minimumSystemVersion="10.0-22000"),
        ],
    ),
}


@pytest.mark.parametrize(
    ("readers", "items"),
    [pytest.param(*feed, id=name) for name, feed in FEEDS.items()],
)
def test_clients_pick_what_they_picked(binary, tmp_path, readers, items):
    feed = tmp_path / "appcast.xml"
    feed.write_text(f'<rss xmlns:s="{NS.strip("{}")}"><channel>{"".join(items)}</channel></rss>')

    with served(
        binary, tmp_path / "product", 'channels = ["stable"]\ncomponents.app.kind = "app"'
    ) as product:
        product.change("import", feed, "--component=app", "--channel=stable", f"--feed-url={URL}")

        def ours(platform: str) -> bytes:
            return fetch(product.feed("stable", f"app/{platform}/appcast.xml"))

        assert_same_picks(feed.read_bytes(), URL, ours, readers)


@pytest.mark.parametrize(
    ("a", "b", "on_mac", "on_windows"),
    [
        ("1.10", "1.9", 1, 1),
        ("1.01", "1.1", 0, 0),
        ("1.0", "1.0.0", 0, -1),
        ("1.0b1", "1.0", -1, -1),
        ("1.0RC1", "1.0b1", -1, -1),
        ("1.0b1", "1.0.0b1", 0, -1),
        ("1.0.0-beta.2", "1.0.0-beta.1", 0, 1),
        ("1.0.0+5", "1.0.0", -1, -1),
        ("1.0.0_5", "1.0.0", 1, -1),
        ("1.0 beta", "1.0", 1, -1),
        ("1.0.beta", "1.0", -1, 1),
        ("v2.0", "1.0", -1, -1),
        ("202601151200", "202512311200", 1, 0),
    ],
)
def test_the_model_ranks_versions_as_the_real_comparators_did(a, b, on_mac, on_windows):
    assert (compare(a, b), compare_on_windows(a, b)) == (on_mac, on_windows)


def test_one_address_gives_macs_and_windows_what_the_shared_original_gave(binary, tmp_path):
    readers, items = FEEDS["both systems"]
    feed = tmp_path / "appcast.xml"
    feed.write_text(f'<rss xmlns:s="{NS.strip("{}")}"><channel>{"".join(items)}</channel></rss>')

    with served(binary, tmp_path / "product", SHARED) as product:
        product.change("import", feed, "--component=app", "--channel=stable", f"--feed-url={URL}")

        ours = fetch(f"{product.base_url}/updates/appcast.xml")
        assert_same_picks(feed.read_bytes(), URL, lambda _: ours, readers)
