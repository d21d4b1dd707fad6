"""A long history, against a short one."""

import json
import statistics
import time
import urllib.parse
import urllib.request
from functools import partial

from support.product import Product
from support.programs import run, wait_until

from . import scene
from .meter import metered
from .rig import CLIENT_CORE, SERVER_CORE, Load, Rig, on_cores, ratio, report
from .staging import timed

PROMOTIONS = 1_000
PAGES = ["/", "/releases", "/matrix", "/promote", "/rollout", "/history"]


def console(rig: Rig, product: Product) -> None:
    token = product.run("token", "create", "reader", "--role=manager")["token"]
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    with rig.flotilla(product, "--admin-listen=127.0.0.1:0") as server:
        browser.open(f"{server.admin_url}/sign-in", urllib.parse.urlencode({"token": token}).encode())

        def seconds(page: str) -> float:
            return statistics.median(
                timed(partial(browser.open, f"{server.admin_url}{page}")) for _ in range(5)
            )

        report("Console pages", ", ".join(f"{page} {seconds(page):.2f} s" for page in PAGES))


def megabytes(product: Product) -> float:
    files = (path for path in (product.folder / "store").rglob("*") if path.is_file())
    return sum(path.stat().st_size for path in files) / 1e6


def grow(product: Product) -> None:
    """Stages a release of each component in turn, and promotes it to both channels."""
    components, sizes = list(scene.KINDS), {}
    for index in range(PROMOTIONS // 2):
        minor, place = divmod(index, len(components))
        release = scene.stage(product, components[place], f"1.{minor}.0")
        for channel in ("alpha", "stable"):
            product.run("promote", channel, release, "--accept-skew=benchmark")
        if (done := 2 * (index + 1)) in (PROMOTIONS // 10, PROMOTIONS):
            sizes[done] = megabytes(product)
    report("Store", "; ".join(f"{size:.1f} MB after {done:,} promotions" for done, size in sizes.items()))


def updates(rig: Rig, product: Product) -> None:
    """The metadata that an installer fetches. A dry run leaves out the packages."""
    (rig.folder / "root.json").write_text(json.dumps(product.run("root", "show")))
    installer = partial(run, rig.build / "flotilla-install", cwd=rig.folder)
    with rig.flotilla(product) as server, metered(server.url) as meter:
        origin = [f"--base-url={meter.url}", "--root=root.json", "--channel=stable", "--platform=linux-x64"]
        installer("install", "--dir=machine", "--component=cli", *origin)
        meter.take()
        installer("update", "--dir=machine")
        report("An update that finds nothing", meter.take())

        def serves(entry: int) -> bool:
            return bool(server.readiness()["entry"] == entry)

        release = scene.stage(product, "cli", f"1.{PROMOTIONS // 2 // len(scene.KINDS)}.0")
        for channel, work in [("alpha", "on another channel"), ("stable", "on its own channel")]:
            entry = product.run("promote", channel, release, "--accept-skew=benchmark")["entry"]
            wait_until(partial(serves, entry), f"entry {entry} is served")
            installer("update", "--dir=machine", "--dry-run")
            report(f"An update after a release {work}", meter.take())


def history(rig: Rig) -> None:
    long = scene.empty(rig, "long")
    with on_cores(SERVER_CORE, CLIENT_CORE):
        grow(long)
        updates(rig, long)
        scene.release(long)
        staged = [scene.stage(long, "cli", f"2.{minor}.0") for minor in range(4, 9)]
        status = statistics.median(timed(partial(long.run, "status")) for _ in staged)
        promote = statistics.median(
            timed(partial(long.run, "promote", "alpha", one, "--accept-skew=benchmark")) for one in staged
        )
    work = f"{long.run('status')['entry']:,} entries"
    report(work, f"status {status:.2f} s; promote {promote:.2f} s")

    short, start = scene.release(scene.empty(rig, "short")), time.perf_counter()
    with rig.flotilla(long) as server:
        report(work, f"ready in {time.perf_counter() - start:.2f} s; peak {server.peak_memory() >> 20} MiB")
        with rig.flotilla(short) as other:
            for kind, make in scene.clients(long, 200_000).items():
                # The two products' extensions have different ids.
                if "Chromium" not in kind:
                    requests = rig.requests(make())
                    for target in (server, other):
                        rig.load(target, requests, seconds=10 if "resolve" in kind else 1)
                    report(
                        f"{work}, {kind}",
                        f"{ratio(rig.alternate(server, other, requests), Load.rate)} a small store",
                    )
    console(rig, long)
