"""The product that is measured, and the clients that poll it."""

import json
import random
from collections.abc import Callable, Iterable
from pathlib import Path

from support import packages
from support.product import Product

from .rig import Rig

PLATFORMS = ["macos-arm64", "linux-x64", "windows-x64"]
FIVE_PLATFORMS = [*PLATFORMS, "macos-x64", "linux-arm64"]
KINDS = {"agent-server": "bundle", "neo-server": "bundle", "cli": "cli", "browser": "app", "extension": "crx"}
VERSIONS = ["2.0.0", "2.1.0", "2.2.0", "2.3.0"]
APPCAST = "/feeds/stable/browser/macos-arm64/appcast.xml"
SHARED_APPCAST = "/feeds/stable/agent-server/appcast.xml"
NOTES = "- Tabs can be grouped by the agent.\n- Start-up is quicker.\n- Several crashes are fixed.\n"


def empty(rig: Rig, name: str = "product", platforms: list[str] = PLATFORMS) -> Product:
    lines = (
        f'{one} = {{ kind = "{kind}", platforms = {json.dumps(platforms)} }}' for one, kind in KINDS.items()
    )
    layout = 'channels = ["alpha", "stable"]\n[components]\n' + "\n".join(lines)
    return Product(rig.build / "flotilla", rig.folder / name, layout=layout).init()


def disk_image(path: Path, parts: Iterable[bytes]) -> list[str]:
    """Writes a dmg, and returns the flags that stage it for every platform."""
    with path.open("wb") as out:
        out.writelines(parts)
        out.write(packages.DMG_END)
    return [f"--file={path}", "--allow-package-fault=wrong_platform", "--reason=benchmark"]


def stage(product: Product, component: str, version: str) -> str:
    """Each release but the agent server's needs the agent server of the release before."""
    manifest = json.dumps({"manifest_version": 3, "name": "Acme", "version": version}).encode()
    if component == "browser":
        file = disk_image(product.folder / f"browser-{version}.dmg", [manifest])
    else:
        zipped = packages.archive(product.folder / f"{component}-{version}.zip", "manifest.json", manifest)
        file = [f"--file={zipped}"]
    (product.folder / "notes.md").write_text(NOTES)
    major, minor, _ = map(int, version.split("."))
    # The agent server's releases end with VERSIONS, and other components may go on.
    before = min(minor, len(VERSIONS) - 1) - 1 if version.startswith("2.") else minor - 1
    needs = [f"--requires=agent-server >={major}.{before}"] if minor and component != "agent-server" else []
    product.run("stage", f"{component}@{version}", *file, "--notes=notes.md", *needs)
    return f"{component}@{version}"


def release(product: Product) -> Product:
    """Four releases of each component, the last of them rolling out to 25% of stable."""
    for version in VERSIONS:
        releases = [stage(product, component, version) for component in KINDS]
        for channel in ("alpha", "stable"):
            percent = 25 if (channel, version) == ("stable", VERSIONS[-1]) else 100
            product.run("promote", channel, *releases, f"--percent={percent}", "--accept-skew=benchmark")
    return product


def clients(product: Product, count: int) -> dict[str, Callable[[], list[str]]]:
    """For each kind of poll, the requests of `count` distinct installs."""
    dice, ours = random.Random(1), product.extension_id("extension")

    def have(*names: str) -> str:
        return "&".join(f"have={name}@{dice.choice(VERSIONS)}" for name in names)

    def own_id() -> str:
        return f"{dice.getrandbits(128):032x}"

    def chromium() -> str:
        checks = (
            f"x=id%3D{one}%26v%3D{dice.choice(VERSIONS)}%26installedby%3Dpolicy%26uc%26ping%3Dr%253D{dice.randrange(9)}"
            for one in (ours, "a" * 32, "b" * 32)
        )
        browser = (
            f"os=mac&arch=arm64&os_arch=arm64&prod=chromiumcrx&prodversion={dice.randint(150, 156)}.0.7000.1"
        )
        query = f"{browser}&lang=en-US&acceptformat=crx3,puff&{'&'.join(checks)}"
        return f"/feeds/stable/update-manifest.xml?{query}\tflotilla-install={own_id()}"

    def each(one: Callable[[], str]) -> Callable[[], list[str]]:
        return lambda: [one() for _ in range(count)]

    return {
        "Appcast poll": lambda: [APPCAST],
        "Per-client appcast": each(lambda: f"{APPCAST}?id={own_id()}&{have('agent-server', 'browser')}"),
        "Appcast of all platforms": lambda: [SHARED_APPCAST],
        "Per-client appcast of all platforms": each(
            lambda: f"{SHARED_APPCAST}?id={own_id()}&{have('agent-server', 'browser')}"
        ),
        "Batched Chromium check": each(chromium),
        "/v1/resolve": each(
            lambda: (
                f"/v1/resolve?channel=stable&platform={dice.choice(PLATFORMS)}&id={own_id()}&{have(*KINDS)}"
            )
        ),
    }
