"""Commands against a bucket that is far away."""

import time
from collections.abc import Sequence

from support import packages
from support.hosted import Hosted, host
from support.minio import MinIO
from support.product import Product, one_channel
from support.proxy import Request, answering
from support.web import Reply

from .rig import CLIENT_CORE, SERVER_CORE, Rig, on_cores, report

FAR = 0.05
# The proxy takes longer than `FAR` over a hundred requests at once, which would look like further waits.
VERY_FAR = 0.4
# With the first entry and two for each release, the ledger ends just short of its first snapshot.
RELEASES = 43
COMPONENTS = ["browser", "editor", "helper", "server", "shell"]


def waits(requests: Sequence[Request]) -> int:
    """The longest chain of requests in which each was sent after the one before it was answered."""
    length, free_from = 0, 0.0
    for answered, arrived in sorted((request.answered or 0.0, request.arrived) for request in requests):
        if arrived >= free_from:
            length, free_from = length + 1, answered
    return length


def measure(work: str, product: Product, upstream: str, delay: float, *command: str) -> None:
    def answer(request: Request) -> Reply:
        time.sleep(delay)
        return request.forward(upstream)

    with answering(answer) as proxy:
        start = time.monotonic()
        product.using(proxy.env()).run(*command)
        seconds = time.monotonic() - start
    if delay == FAR:
        report(work, f"{seconds:.1f} s at {FAR * 1000:.0f} ms, {len(proxy.seen)} requests")
        return
    result = f"{waits(proxy.seen)} round trips in a row"
    feeds = [request for request in proxy.seen if request.is_write and request.key.startswith("feeds/")]
    if feeds:
        changed = max(request.answered or 0.0 for request in feeds)
        before = [request for request in proxy.seen if (request.answered or 0.0) <= changed]
        result += f"; {waits(before)} until the feeds had changed"
    report(work, result)


def stage(product: Product, number: int) -> str:
    release = f"{COMPONENTS[number % len(COMPONENTS)]}@1.{number}.0"
    return product.stage(release, packages.app_image(product.folder, release))


def with_history(rig: Rig, minio: MinIO) -> Hosted:
    layout = one_channel(**dict.fromkeys(COMPONENTS, "app"))
    hosted = host(rig.build / "flotilla", rig.folder / "far", minio.root, layout)
    for number in range(RELEASES):
        hosted.product.run("promote", "stable", stage(hosted.product, number))
    return hosted


def latency(rig: Rig) -> None:
    with on_cores(SERVER_CORE, CLIENT_CORE), MinIO(rig.folder / "minio") as minio:
        product, upstream = with_history(rig, minio).product, minio.root.url
        for number, delay in enumerate([FAR, VERY_FAR], RELEASES):
            release = stage(product, number)
            measure("status", product, upstream, delay, "status")
            measure("promote, with a site", product, upstream, delay, "promote", "stable", release)
            measure("halt, with a site", product, upstream, delay, "halt", "stable", release)
        del product.settings["site"]
        product.write_config()
        product.run("apply", "--allow-removal")
        for component, delay in zip(COMPONENTS, [FAR, VERY_FAR], strict=False):
            measure("halt, with no site", product, upstream, delay, "halt", "stable", component)
