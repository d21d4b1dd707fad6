"""A long history, against a short one."""

import statistics
import tempfile
import time
import urllib.parse
import urllib.request
from functools import partial
from pathlib import Path

from support.product import Product
from support.programs import run

from . import scene
from .rig import CLIENT_CORE, SERVER_CORE, Load, Rig, on_cores, ratio, report
from .staging import timed

RELEASES = 10_000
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


def history(rig: Rig) -> None:
    # Made in memory, since each entry is synced, and then moved to the disk.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory, on_cores(SERVER_CORE, CLIENT_CORE):
        long = scene.empty(rig, "long", Path(memory))
        run(rig.build / "examples/long_history", long.folder, str(RELEASES), cwd=rig.folder, timeout=3600)
        run("cp", "-a", long.folder, rig.folder, cwd=rig.folder, timeout=600)
    long.folder = rig.folder / "long"
    with on_cores(SERVER_CORE, CLIENT_CORE):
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
