"""Polls and downloads, against nginx serving the same bytes."""

import gzip
import json
import random
import statistics
import urllib.request
from collections.abc import Iterator
from urllib.parse import parse_qsl

from support.product import Product
from support.programs import fetch
from support.server import Server
from support.web import send

from . import scene, work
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


def kinds_of_poll(rig: Rig, product: Product, server: Server) -> Iterator[tuple[str, list[str], bytes]]:
    """The name and the requests of each, and a reply of median size from the server once it is warm."""
    for name, make in scene.clients(product, 200_000).items():
        lines = make()
        rig.load(server, rig.requests(lines), seconds=5)
        replies = sorted((checked_reply(product, server.url, line) for line in lines[-CHECKED:]), key=len)
        typical = replies[len(replies) // 2]
        yield name, lines, typical
    # No two of these are alike, so each one is worked out.
    novel = [f"{line}&have=chromium@{index}" for index, line in enumerate(lines)]
    yield "/v1/resolve, every question new", novel, typical


def polls(rig: Rig) -> None:
    product = scene.release(scene.empty(rig, platforms=scene.FIVE_PLATFORMS))
    with rig.flotilla(product) as server:
        for name, lines, typical in kinds_of_poll(rig, product, server):
            with rig.nginx(lines[0].partition("?")[0], typical) as nginx:
                pairs = rig.alternate(server, nginx, rig.requests(lines))
            ours, theirs = (statistics.median(pair[side].rate_by_cpu() for pair in pairs) for side in (0, 1))
            # Some of the server's work, such as writing its counts, falls in few rounds.
            whole = rate_over_all([one for one, _ in pairs]) / rate_over_all([one for _, one in pairs])
            figures = f"{whole:.2f} x nginx by CPU time; by round {ratio(pairs, Load.rate_by_cpu)}"
            report(name, f"{figures}; {ours:,.0f} against {theirs:,.0f} a CPU second; {len(typical)} bytes")
        plain = fetch(server.url + scene.SHARED_APPCAST)
        packed = send("GET", server.url + scene.SHARED_APPCAST, headers={"Accept-Encoding": "gzip"}).body
        if gzip.decompress(packed) != plain:
            raise AssertionError("the compressed feed is wrong")
        report("Appcast of all platforms, with gzip", f"{len(packed)} bytes instead of {len(plain)}")


def rate_over_all(loads: list[Load]) -> float:
    return sum(load.requests for load in loads) / sum(load.cpu_seconds for load in loads)


def work_per_poll(rig: Rig) -> None:
    product = scene.release(scene.empty(rig, platforms=scene.FIVE_PLATFORMS))
    with rig.flotilla(product) as server, rig.flotilla(product, under=work.CALLGRIND) as counted:
        for name, lines, typical in kinds_of_poll(rig, product, server):
            path, requests = lines[0].partition("?")[0], rig.requests(lines)
            with rig.nginx(path, typical) as nginx:
                calls = [work.system_calls(rig, one, requests) for one in (server, nginx)]
            with rig.nginx(path, typical, under=work.CALLGRIND) as nginx:
                steps = [work.instructions(rig, one, requests) for one in (counted, nginx)]
            figures = f"{steps[0]:,.0f} instructions against nginx's {steps[1]:,.0f}"
            report(name, f"{figures}; {calls[0]:.2f} system calls against {calls[1]:.2f}")


def downloads(rig: Rig) -> None:
    product = scene.empty(rig)
    file = product.folder / "app.dmg"
    product.run("stage", "browser@1.0.0", *scene.disk_image(file, [random.Random(1).randbytes(64 << 20)]))
    body = file.read_bytes()
    product.run("promote", "alpha", "browser@1.0.0")
    path = "/artifacts/browser/1.0.0/any/app.dmg"
    with rig.flotilla(product) as server, rig.nginx(path, body) as nginx:
        # The same pages of memory serve both, since their sizes depend on how a file was written.
        theirs = rig.folder / "www" / path.lstrip("/")
        theirs.unlink()
        theirs.hardlink_to(product.blob(file))
        if fetch(server.url + path) != body:
            raise AssertionError("the download is wrong")
        pairs = rig.alternate(server, nginx, rig.requests([path]), connections=8)
    speed, by_cpu = (
        ratio(pairs, lambda one: one.size / one.seconds),
        ratio(pairs, lambda one: one.size / one.cpu_seconds),
    )
    ours = statistics.median(one.size / one.seconds for one, _ in pairs)
    report("Download of 64 MiB", f"{speed} nginx; by CPU time {by_cpu}; {ours / 2**30:.1f} GiB a second")
