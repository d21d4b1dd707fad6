"""Polls and downloads, against nginx serving the same bytes."""

import json
import random
import statistics
import urllib.request
from urllib.parse import parse_qsl

from support.product import Product
from support.programs import fetch

from . import scene
from .rig import Load, Rig, ratio, report

CHECKED = 60


def checked_reply(product: Product, url: str, line: str) -> bytes:
    """A reply of the server under load, held against what the command line works out afresh."""
    path, _, cookie = line.partition("\t")
    request = urllib.request.Request(url + path, headers={"Cookie": cookie})
    body: bytes = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
    if path.startswith("/v1/resolve"):
        flags = (f"--{name}={value}" for name, value in parse_qsl(path.partition("&")[2]))
        is_right = json.loads(body) == product.run("resolve", "stable", *flags)
    else:
        is_right = body.decode() == product.run("explain", path, f"--cookie={cookie}")["feeds"][0]["body"]
    if not is_right:
        raise AssertionError(f"wrong answer to {line}")
    return body


def polls(rig: Rig) -> None:
    product = scene.release(scene.empty(rig))
    with rig.flotilla(product) as server:
        for work, make in scene.clients(product, 200_000).items():
            lines = make()
            requests = rig.requests(lines)
            rig.load(server, requests, seconds=5)
            replies = sorted((checked_reply(product, server.url, line) for line in lines[-CHECKED:]), key=len)
            typical = replies[len(replies) // 2]
            with rig.nginx(lines[0].partition("?")[0], typical) as nginx:
                pairs = rig.alternate(server, nginx, requests)
            ours, theirs = (statistics.median(pair[side].rate() for pair in pairs) for side in (0, 1))
            figures = f"{ratio(pairs, Load.rate)} nginx; by CPU time {ratio(pairs, Load.rate_by_cpu)}"
            report(work, f"{figures}; {ours:,.0f} against {theirs:,.0f} a second; {len(typical)} bytes")

        # No two of these are alike, so each one is searched for.
        novel = [f"{line}&have=chromium@{index}" for index, line in enumerate(lines)]
        with rig.nginx("/v1/resolve", typical) as nginx:
            pairs = rig.alternate(server, nginx, rig.requests(novel))
        report("/v1/resolve, every question new", f"{ratio(pairs, Load.rate)} nginx")


def downloads(rig: Rig) -> None:
    product = scene.empty(rig)
    file = product.folder / "app.dmg"
    product.run("stage", "browser@1.0.0", *scene.disk_image(file, [random.Random(1).randbytes(64 << 20)]))
    body = file.read_bytes()
    product.run("promote", "alpha", "browser@1.0.0")
    path = "/artifacts/browser/1.0.0/any/app.dmg"
    with rig.flotilla(product) as server, rig.nginx(path, body) as nginx:
        if fetch(server.url + path) != body:
            raise AssertionError("the download is wrong")
        pairs = rig.alternate(server, nginx, rig.requests([path]), connections=8)
    speed, by_cpu = (
        ratio(pairs, lambda one: one.size / one.seconds),
        ratio(pairs, lambda one: one.size / one.cpu_seconds),
    )
    ours = statistics.median(one.size / one.seconds for one, _ in pairs)
    report("Download of 64 MiB", f"{speed} nginx; by CPU time {by_cpu}; {ours / 2**30:.1f} GiB a second")
