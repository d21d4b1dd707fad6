"""Polls and promotions with a thousand side channels, against the same product with none."""

import statistics
from collections.abc import Iterator
from functools import partial
from itertools import count

from support import packages
from support.product import Product

from . import scene
from .rig import CLIENT_CORE, SERVER_CORE, Load, Rig, on_cores, ratio, report, spread
from .staging import timed

SIDES = 1000


def add_previews(many: Product, none: Product) -> None:
    """Each has a build of its own. Those are staged in both products, so that only the channels differ."""
    for number in range(SIDES):
        release = f"neo-server@2.9.{number}"
        file = packages.archive(many.folder / "preview.zip", "server", release.encode())
        for product in (many, none):
            product.run("stage", release, f"--file={file}", "--requires=agent-server >=2.0")
        many.run("channel", "create", f"pr-{number}", "--from=stable", "--expires=7d")
        many.run("promote", f"pr-{number}", release)


def promotion(product: Product, minor: int) -> float:
    """The seconds that a promotion to stable takes."""
    release = scene.stage(product, "cli", f"2.{minor}.0")
    product.run("promote", "alpha", release, "--accept-skew=benchmark")
    return timed(partial(product.run, "promote", "stable", release, "--accept-skew=benchmark"))


def promotions(name: str, many: Product, none: Product, minors: Iterator[int], rounds: int) -> None:
    pairs = [
        (promotion(many, minor), promotion(none, minor))
        for _, minor in zip(range(rounds), minors, strict=False)
    ]
    seconds = statistics.median(ours for ours, _ in pairs)
    report(name, f"{spread([ours / theirs for ours, theirs in pairs])}; {seconds:.3f} s")


def side_channels(rig: Rig) -> None:
    with on_cores(SERVER_CORE, CLIENT_CORE):
        many, none = (scene.release(scene.empty(rig, name)) for name in ["many", "none"])
        add_previews(many, none)

    with rig.flotilla(many) as crowded, rig.flotilla(none) as plain:
        everywhere = [scene.APPCAST.replace("stable", f"pr-{number}") for number in range(SIDES)]
        rig.load(crowded, rig.requests(everywhere))
        for name, make in scene.clients(many, 20_000).items():
            ours = make()
            # The two products have extensions with different ids.
            theirs = "\n".join(ours).replace(many.extension_id("extension"), none.extension_id("extension"))
            pairs = [
                (rig.load(crowded, rig.requests(ours)), rig.load(plain, rig.requests([theirs])))
                for _ in range(11)
            ]
            report(f"{name}, with {SIDES} side channels", ratio(pairs, Load.rate_by_cpu))
        pairs = [
            (rig.load(crowded, rig.requests(everywhere)), rig.load(plain, rig.requests([scene.APPCAST])))
            for _ in range(11)
        ]
        report("Appcast polls spread over all of them", ratio(pairs, Load.rate_by_cpu))

    minors = count(len(scene.VERSIONS))
    with on_cores(SERVER_CORE, CLIENT_CORE):
        promotions("A promotion on their parent", many, none, minors, rounds=21)
        for product in (many, none):
            # Before it fills an empty folder, a writer would ask the live site.
            (product.folder / "site").mkdir()
            (product.folder / "site/robots.txt").touch()
            product.settings["site"] = "site"
            product.write_config()
            product.run("apply")
        promotions("The same, with a site folder", many, none, minors, rounds=5)
