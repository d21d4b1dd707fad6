"""Whichever call to a folder store or site fails, a change is whole or absent, and exit 0 means done."""

import json
import re
import shutil

import pytest

from support import packages
from support.product import Product, one_channel
from support.strace import Tracer

# These need room, so a full disk can fail them. Any call can meet a failing disk.
NEEDS_ROOM = re.compile(r"mkdir|write|link|rename|sync|O_CREAT")


def history(disk):
    """The events of each entry, less the TUF metadata, for which a halt does not wait."""
    entries = (json.loads(path.read_text())["body"] for path in sorted(disk.glob("store/ledger/*")))
    changes = ([event for event in entry["events"] if event["type"] != "tuf_signed"] for entry in entries)
    return [events for events in changes if events]


def public(disk):
    files = (path for top in ("artifacts", "download", "feeds") for path in disk.glob(f"site/{top}/**/*"))
    varying = rb'<(pubDate|updated|time)[^<]*|"(at|entry|tuf_version)":[^,}]*'
    return {path: re.sub(varying, b"", path.read_bytes()) for path in files if path.is_file()}


@pytest.mark.parametrize("change", ["stage", "promote", "halt"])
def test_a_fault_at_any_call_leaves_the_old_state_or_the_new(binary, tmp_path, change, record_property):
    disk, saved = tmp_path / "disk", tmp_path / "saved"
    settings = {"store": str(disk / "store"), "site": str(disk / "site")}
    product = Product(binary, tmp_path / "product", layout=one_channel(app="app"), settings=settings).init()
    first = product.stage("app@1.0.0", packages.app_image(product.folder, "app@1.0.0"))
    product.run("promote", "stable", first)
    steps = {
        "stage": ["stage", "app@1.1.0", f"--file={packages.app_image(product.folder, 'app@1.1.0')}"],
        "promote": ["promote", "stable", "app@1.1.0"],
        "halt": ["halt", "stable", "app@1.1.0"],
    }
    for earlier in list(steps)[: list(steps).index(change)]:
        product.run(*steps[earlier])
    command = steps[change]
    shutil.copytree(disk, saved)
    old = history(disk)
    tracer = Tracer([str(binary), "--json", "--yes", *command], product.folder, disk, product.env)
    calls = tracer.uses()
    new = (history(disk), public(disk))
    assert new[0][:-1] == old

    recovered, codes, hits = [], set(), 0
    for call in calls:
        shutil.rmtree(disk)
        shutil.copytree(saved, disk)
        code, is_hit = tracer.fail_at(call, "ENOSPC" if NEEDS_ROOM.search(call.line) else "EIO")
        left = (history(disk), public(disk))
        assert left[0] in (old, new[0]), call
        assert code != 0 or left == new, call
        if not is_hit:
            continue
        hits += 1
        codes.add(code)
        if code != 0 and left[0] == new[0]:
            assert "committed" in json.loads(tracer.output)["error"]["message"], call

        names = sorted(re.sub("[0-9a-f]{64}|flotilla-.*", "", str(path)) for path in disk.rglob("*"))
        if (left, names) not in recovered:
            product.run(*command)
            assert (history(disk), public(disk)) == new, call
            assert product.run("verify")["faults"] == [], call
            recovered.append((left, names))

    record_property("faults", hits)
    assert codes == {0, 1}
    assert hits > len(calls) * 0.8
    assert {left[0] == new[0] for left, _ in recovered} == {False, True}
