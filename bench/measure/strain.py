"""Polls while other things go on: promotions, crowds of connections, and endless new ids."""

import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from xml.etree import ElementTree

from support.product import Product
from support.programs import fetch

from . import scene
from .rig import Load, Rig, ratio, report

# A round here must be long enough to hold several promotions.
ROUNDS, SECONDS = 7, 3
CONNECTIONS = 10_000
IDS = 1_000_000


def promotions(rig: Rig) -> None:
    # The writer shares a core with wrk. Promoting in a twin that nobody serves shows what that alone costs.
    product, twin = (scene.release(scene.empty(rig, name)) for name in ("product", "twin"))
    path, replies = "/feeds/alpha/browser/macos-arm64/appcast.xml", rig.folder / "replies"
    versions = [f"2.{minor}.0" for minor in range(4, 4 + 2 * ROUNDS * SECONDS)]
    for version in versions:
        scene.stage(product, "browser", version)
        scene.stage(twin, "browser", version)
    requests, against_idle, against_twin, seen = rig.requests([path]), [], [], set()

    def promote(where: Product, turn: int) -> None:
        for version in versions[2 * SECONDS * turn :][: 2 * SECONDS]:
            time.sleep(0.35)
            where.run("promote", "alpha", f"browser@{version}", "--accept-skew=benchmark")

    with rig.flotilla(product) as server, ThreadPoolExecutor(1) as writer:

        def while_promoting(where: Product, turn: int) -> Load:
            writing = writer.submit(promote, where, turn)
            load = rig.load(server, requests, replies, seconds=SECONDS)
            writing.result()
            return load

        for turn in range(ROUNDS):
            idle = rig.load(server, requests, replies, seconds=SECONDS)
            elsewhere, here = while_promoting(twin, turn), while_promoting(product, turn)
            against_idle.append((here, idle))
            against_twin.append((here, elsewhere))
            seen |= set(replies.read_text().split("\0")[:-1])
    for body in seen:
        minors = [
            int(title.split(".")[1])
            for item in ElementTree.fromstring(body).iter("item")
            if (title := item.findtext("title"))
        ]
        if minors != [minors[0] - back for back in range(3)]:
            raise AssertionError(f"a torn feed: {body}")
    p99, own = (ratio(pairs, lambda one: one.p99_ms) for pairs in (against_idle, against_twin))
    report(
        f"Polls during {len(versions)} promotions",
        f"p99 {p99} idle, and {own} with the writer at work on another store; "
        f"no error; all {len(seen)} distinct feeds whole",
    )


def crowds(rig: Rig) -> None:
    product = scene.release(scene.empty(rig))
    product.run("stage", "browser@2.9.0", *scene.disk_image(product.folder / "large.dmg", [bytes(64 << 20)]))
    product.run("promote", "alpha", "browser@2.9.0")
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    # Most say nothing, or half a request; a tenth ask for a large file and never read it.
    stalled = b"GET /artifacts/browser/2.9.0/any/large.dmg HTTP/1.1\r\nHost: a\r\n\r\n"
    openings = [b""] * 5 + [b"GET /feeds/stable HTTP/1.1\r\nHost: "] * 4 + [stalled]
    with rig.flotilla(product) as server, ExitStack() as crowd:
        requests = rig.requests([scene.APPCAST])
        alone = rig.load(server, requests, seconds=SECONDS)
        for index in range(CONNECTIONS):
            one = crowd.enter_context(socket.socket())
            one.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            one.connect(("127.0.0.1", int(server.url.rpartition(":")[2])))
            one.sendall(openings[index % len(openings)])
        time.sleep(3)
        rate = rig.load(server, requests, seconds=SECONDS).rate() / alone.rate()
        report(
            f"{CONNECTIONS:,} idle or slow connections",
            f"polls at {rate:.2f} x; peak {server.peak_memory() >> 20} MiB",
        )

    with rig.flotilla(product) as server:
        requests, peaks = rig.requests(scene.clients(product, IDS)["Per-client appcast"]()), []
        for seconds in (2, 30):
            load: Load = rig.load(server, requests, seconds=seconds)
            peaks.append(f"{server.peak_memory() >> 20} MiB after {min(load.requests, IDS):,}")
        fetch(server.url + scene.APPCAST)
        counted = product.run("fleet", "stable")["channels"][0]["installs"]
        report("Distinct ids", f"peak {', '.join(peaks)}; counted as {counted:,}")
