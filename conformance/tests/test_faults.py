"""Whichever request to the store or the site fails, and however, a change is whole or absent."""

import itertools
import json
import re
import signal
from concurrent.futures import Future
from typing import NamedTuple

import pytest

from support import packages
from support.programs import PATIENCE
from support.proxy import answering
from support.s3 import refusal

# The SDK does not retry a 403, so it stands for any error that outlasts the retries.
DENIED = refusal(403, "AccessDenied")

# "outage" carries the request out, and then refuses it and all that follow, so nothing can be read back.
# "death" comes just after a request is carried out, which is also just before the next.
EXIT_CODES = {"error": [0, 1], "lost-reply": [0], "outage": [0, 1], "death": [-signal.SIGKILL]}


def run_with_fault(hosted, command, fault, at):
    """Returns the exit code and the requests made. The fault strikes request number `at`."""
    upstream, victim = hosted.store.client.url, Future()

    def answer(request):
        if request.number == at:
            if fault == "error":
                return DENIED
            request.forward(upstream)
            if fault == "death":
                victim.result(PATIENCE).kill()
            return DENIED if fault == "outage" else None
        return DENIED if fault == "outage" and request.number > at else request.forward(upstream)

    with answering(answer) as proxy, hosted.product.using(proxy.env()).start(*command) as process:
        victim.set_result(process)
        return process.wait(PATIENCE), proxy.seen


class Left(NamedTuple):
    """What the buckets hold, less the times and random ids that differ from run to run."""

    history: list
    public: dict
    rest: list


def left_in(hosted):
    site, store = hosted.site.tags(), hosted.store.tags()
    public = {key: tag for key, tag in site.items() if key.startswith(("artifacts/", "download/"))}
    pages = hosted.site.objects("download/stable/index.html") | hosted.site.objects(
        "download/stable/releases.atom"
    )
    for key, feed in (hosted.site.objects("feeds/") | pages).items():
        public[key] = re.sub(rb'<(pubDate|updated|time)[^<]*|"(at|entry|tuf_version)":[^,}]*', b"", feed.body)
    for name, key in hosted.targets().items():
        public[name] = re.sub(rb'"[\d-]+T[\d:.]+Z"', b"", hosted.read(key)) if key in site else None
    record = hosted.site.objects("flotilla-site.json")["flotilla-site.json"]
    rest = [sorted(re.sub("probe-.*|[0-9a-f]{64}", "", key) for key in keys) for keys in (store, site)]
    rest.append(json.loads(record.body)["entry"])
    history = []
    for entry in hosted.entries():
        changes = [event for event in entry["events"] if event["type"] != "tuf_signed"]
        # A retreat does not wait for its TUF metadata, which may follow in an entry of its own.
        assert entry["action"] != "promote" or changes != entry["events"]
        history += [changes] if changes else []
    return Left(history, public, rest)


def prepare(product, change):
    """Brings the product to just before the change, and returns the command."""
    product.run(
        "promote", "stable", product.stage("app@1.0.0", packages.app_image(product.folder, "app@1.0.0"))
    )
    file = packages.app_image(
        product.folder, "app@1.1.0", (8 << 20) + 1 if change == "multipart-stage" else 0
    )
    steps = {
        "stage": ["stage", "app@1.1.0", f"--file={file}"],
        "promote": ["promote", "stable", "app@1.1.0"],
        "rollback": ["rollback", "stable"],
    }
    for name, command in steps.items():
        if change.endswith(name):
            return command
        product.run(*command)
    raise ValueError(change)


@pytest.mark.parametrize("change", ["stage", "multipart-stage", "promote", "rollback"])
def test_a_fault_at_any_request_leaves_the_old_state_or_the_new(hosted, change, record_property):
    product, is_multipart = hosted.product, change == "multipart-stage"
    command = prepare(product, change)
    saved, old = hosted.save(), left_in(hosted)
    code, requests = run_with_fault(hosted, command, None, None)
    new = left_in(hosted)
    assert (code, new.history[:-1]) == (0, old.history)
    assert hosted.named_files()
    if is_multipart:
        requests = [request for request in requests if "upload" in request.target]
        assert [request.method for request in requests] == ["POST", "PUT", "PUT", "POST"]
    record_property("requests", len(requests))

    def is_finished(left):
        return (left.history, left.public) == (new.history, new.public)

    recovered = []
    for case in itertools.product(EXIT_CODES, requests):
        fault, request = case
        hosted.restore(saved)
        code, seen = run_with_fault(hosted, command, fault, request.number)
        assert len(seen) > request.number, case
        assert code in EXIT_CODES[fault], case
        left = left_in(hosted)
        assert left.history in (old.history, new.history), case
        if code == 0:
            assert is_finished(left), case
        if code == 1 and left.history == new.history:
            error = json.loads((product.folder / "started.out").read_text())["error"]
            assert "committed" in error["message"], case

        # Most faults leave what another has left. An unfinished upload is in no listing of keys.
        if left not in recovered or is_multipart:
            assert not hosted.missing_files(), case
            product.run(*command)
            assert is_finished(left_in(hosted)), case
            assert product.run("verify")["faults"] == [], case
            recovered.append(left)

    record_property("recoveries", len(recovered))
    assert {left.history == new.history for left in recovered} == {False, True}
