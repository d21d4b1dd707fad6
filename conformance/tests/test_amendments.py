"""What the models of Sparkle and WinSparkle take from an amended appcast."""

from support import packages
from support.programs import fetch
from support.sparkle import Mac, Sparkle, winsparkle


def test_each_system_takes_the_highest_release_that_is_not_kept_from_it(product):
    for version in ("1.0.0", "1.1.0"):
        mac = packages.mac_app(product.folder / f"Acme-{version}.zip", version, LSMinimumSystemVersion="12.0")
        exe = packages.installer(product.folder / f"Acme-{version}.exe", version.encode(), "windows-x64")
        product.ship(product.stage(f"browser@{version}", {"macos-arm64": mac, "windows-x64": exe}))
    exclusions = ["--exclude-os=macos=15.1", "--exclude-os=macos>=26", "--min-os=windows=10.0.22000"]
    product.change("amend", "browser@1.1.0", "--critical", *exclusions)

    sparkle = Sparkle(fetch(product.feed("stable", "browser/macos-arm64/appcast.xml")), "unused:")
    systems = ["11.7.0", "12.0.0", "15.0.1", "15.1.0", "15.1.1", "15.2.0", "26.0.0"]
    picks = [sparkle.pick(Mac("0.9.0", system)) for system in systems]
    assert [pick and pick.version for pick in picks] == [
        None,
        "1.1.0",
        "1.1.0",
        "1.0.0",
        "1.0.0",
        "1.1.0",
        "1.0.0",
    ]
    assert all(pick.is_critical == (pick.version == "1.1.0") for pick in picks if pick)

    feed = fetch(product.feed("stable", "browser/windows-x64/appcast.xml"))
    old, new = (winsparkle(feed, "x64", system)[0] for system in ["10.0.19045", "10.0.22631"])
    assert (old.version, new.version, new.is_critical) == ("1.0.0", "1.1.0", True)
