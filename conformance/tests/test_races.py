"""Writers that race, and publishers that stall."""

import json
import signal
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from support import packages
from support.hosted import host
from support.product import Product, one_channel
from support.programs import PATIENCE
from support.proxy import answering

PAIRS = [(f"left{number}", f"right{number}") for number in range(8)]
NAMES = [name for pair in PAIRS for name in pair]


def all_at_once(product, commands):
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(lambda command: product.attempt(*command), commands))


def staging(product, name, version):
    """Version 2 of a left component does not work with version 2 of its right one."""
    release, rival = f"{name}@{version}", dict(PAIRS).get(name)
    terms = [f"--conflicts={rival} >=2"] if rival and version == "2.0.0" else []
    return ["stage", release, f"--file={packages.app_image(product.folder, release)}", *terms]


@pytest.mark.parametrize("back_end", ["folder", "s3", "other_s3"])
def test_16_racing_writers_lose_nothing_and_commit_no_broken_set(binary, tmp_path, request, back_end):
    layout = one_channel(**dict.fromkeys(NAMES, "app"))
    if back_end == "folder":
        settings = {"store": "store", "site": "site"}
        product = Product(binary, tmp_path / "product", layout=layout, settings=settings).init()
    else:
        product = host(binary, tmp_path / "product", request.getfixturevalue(back_end), layout).product
    acknowledged = {}

    def race(commands):
        outcomes = all_at_once(product, commands)
        for command, done in zip(commands, outcomes, strict=True):
            if done.returncode == 0:
                entry = json.loads(done.stdout)["entry"]
                assert entry not in acknowledged
                acknowledged[entry] = (command[0], next(word for word in command if "@" in word))
        return outcomes

    lefts, rights = zip(*PAIRS, strict=True)
    for commands in [
        [staging(product, name, "1.0.0") for name in NAMES],
        [["promote", "stable", f"{name}@1.0.0"] for name in lefts]
        + [staging(product, name, "2.0.0") for name in rights],
        [["promote", "stable", f"{name}@1.0.0"] for name in rights]
        + [staging(product, name, "2.0.0") for name in lefts],
    ]:
        assert [done.stdout for done in race(commands) if done.returncode] == []

    rivals = [["promote", "stable", f"{name}@2.0.0"] for name in NAMES]
    previews = all_at_once(product, [[*each, "--dry-run"] for each in rivals])
    assert [done.stdout for done in previews if done.returncode] == []
    outcomes = dict(zip(NAMES, race(rivals), strict=True))
    for pair in PAIRS:
        both = [outcomes[name] for name in pair]
        assert sorted(done.returncode for done in both) == [0, 3], both

    logged, live = {}, {}
    for entry in sorted(product.run("log", "--limit=1000")["entries"], key=lambda entry: entry["seq"])[1:]:
        event = entry["events"][0]
        (release,) = {move["release"] for move in event.get("moves", [event])}
        logged[entry["seq"]] = (entry["action"], release)
        if entry["action"] == "promote":
            name, version = release.split("@")
            live[name] = version
        assert not [pair for pair in PAIRS if {live.get(name) for name in pair} == {"2.0.0"}], entry
    assert logged == acknowledged
    (stable,) = product.run("status")["channels"]
    assert {component["name"]: component["version"] for component in stable["components"]} == live
    assert product.run("verify")["faults"] == []


def stage_all(product, version):
    folder = product.folder / version
    files = {
        "extension": packages.extension(folder / "extension", version),
        "app": packages.app_image(folder, f"app@{version}"),
        "cli": packages.archive(folder / f"cli-{version}.tar.gz", "cli", packages.program(version)),
    }
    return [
        product.stage(f"{name}@{version}", {"linux-x64": file} if name == "cli" else file)
        for name, file in files.items()
    ]


def promote_and_stall(hosted, releases, at, *, dies):
    """Holds the promotion's site write `at` until a halt is published. Returns its site writes.

    Writes go out side by side, so each is known by its key and by how many before it had that key.
    """
    upstream, victim = hosted.store.client.url, Future()
    writes, held, halted = [], threading.Event(), threading.Event()
    lock = threading.Lock()

    def answer(request):
        if request.bucket != hosted.site.name or not request.is_write or request.key.startswith(".tmp/"):
            return request.forward(upstream)
        # A catalogue's digest differs from run to run.
        key = "tuf/targets/" if request.key.startswith("tuf/targets/") else request.key
        with lock:
            write = (key, sum(earlier == key for earlier, _ in writes))
            writes.append(write)
        if write != at:
            return request.forward(upstream)
        held.set()
        assert halted.wait(PATIENCE)
        reply = request.forward(upstream)
        if dies:
            victim.result(PATIENCE).kill()
        return reply

    with answering(answer) as proxy:
        with hosted.product.using(proxy.env()).start("promote", "stable", *releases) as process:
            victim.set_result(process)
            if at is not None:
                assert held.wait(PATIENCE)
                assert hosted.product.run("halt", "stable")["changed"]
                halted.set()
            assert process.wait(PATIENCE) == (-signal.SIGKILL if dies else 0)
        return writes


def offering(hosted, version):
    """The feeds and TUF targets that name a version, and the download aliases that hold it."""
    objects = hosted.site.objects("feeds/") | hosted.site.objects("download/")
    # It names what is stopped too.
    del objects["feeds/ledger.json"]
    targets = {f"tuf/{name}" for name in hosted.targets() if version in name}
    return targets | {key for key, stored in objects.items() if version.encode() in stored.body}


def is_unguarded(key, earlier):
    """Whether no condition can stop a late write: it has no room for a mark, or the halt leaves no file."""
    is_plain = key.startswith("download/") or key.endswith(".txt")
    return is_plain or (earlier is None and key.startswith("feeds/stable/cli/"))


@pytest.mark.parametrize("fate", ["wakes", "dies"])
@pytest.mark.parametrize("earlier", ["1.0.0", None])
def test_a_stalled_publisher_does_not_bring_back_a_halted_release(hosting, earlier, fate):
    hosted = hosting(app="app", cli="cli", extension="crx")
    product = hosted.product
    if earlier:
        product.run("promote", "stable", *stage_all(product, earlier))
    else:
        product.run("publish")
    releases, saved = stage_all(product, "1.7.7"), hosted.save()
    writes = promote_and_stall(hosted, releases, None, dies=False)
    offers = {key.rsplit("/", 1)[1] for key in offering(hosted, "1.7.7")}
    assert offers >= {"appcast.xml", "update-manifest.xml", "manifest.json", "version.txt", "linux-x64"}
    assert "app_1.7.7_any_app-1.7.7.AppImage" in offers

    for write in writes:
        key, _ = write
        hosted.restore(saved)
        assert write in promote_and_stall(hosted, releases, write, dies=fate == "dies")
        if fate == "dies":
            assert offering(hosted, "1.7.7") <= ({key} if is_unguarded(key, earlier) else set()), key
            product.run("publish")
        assert offering(hosted, "1.7.7") == set(), key
        assert product.run("verify")["faults"] == [], key
