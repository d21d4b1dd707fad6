"""Chromium takes part in a rollout and is rescued, and failure reports halt a release."""

import json
import os
import random
import re
import time
from base64 import b64encode
from decimal import Decimal
from email.message import Message
from pathlib import Path
from typing import Any

import pytest

from support import packages
from support.chromium import Browser, register
from support.product import Product
from support.programs import fetch, run, wait_until
from support.server import Server, serving
from support.web import Reply, listening, send

COOKIE = "flotilla-install"
MIN_INSTALLS = 20
HALTS = 5


def stage(product: Product, version: str) -> str:
    return product.stage(f"extension@{version}", packages.extension(product.folder / version, version))


@pytest.fixture
def extension(product: Product) -> str:
    """The id of an extension that is at 1.0.0 on both channels."""
    product.ship(stage(product, "1.0.0"))
    return product.extension_id("extension")


@pytest.fixture
def profile(product: Product, extension: str, tmp_path: Path) -> Path:
    register(tmp_path / "profile", extension, product.update_url("stable"))
    return tmp_path / "profile"


def test_chromium_is_rescued_to_the_old_code_and_then_takes_the_next_release(product, extension, profile):
    with Browser(profile) as browser:
        assert browser.running(extension) == "1.0.0"
        product.ship(stage(product, "1.1.0"))
        browser.update()
        assert browser.running(extension) == "1.1.0"

        product.change("rollback", "stable", "extension")
        browser.update()
        assert browser.running(extension) == "1.1.0"

        product.change("rollback", "stable", "extension", "--rescue")
        browser.update()
        assert (browser.running(extension), browser.installed(extension)) == ("1.0.0", "1.1.0.1")

        product.ship(stage(product, "1.1.1"))
        browser.update()
        assert (browser.running(extension), browser.installed(extension)) == ("1.1.1", "1.1.1")


def verdict(product: Product, check: str, cookie: str) -> Any:
    """The reason that `explain` gives about the newest release, for a check that Chromium made."""
    (feed,) = product.run("explain", check, f"--cookie={COOKIE}={cookie}")["feeds"]
    (decision,) = feed["decisions"]
    (reason,) = decision["releases"][0]["reasons"]
    return reason


def installs(product: Product) -> dict[str, int]:
    (channel,) = product.run("fleet", "stable")["channels"]
    return {one["version"]: one["running"] for one in channel["releases"] if one["running"]}


def test_the_cookie_places_chromium_exactly_where_explain_says(product, extension, profile):
    with Browser(profile) as browser:
        assert browser.running(extension) == "1.0.0"
        cookie = browser.cookies()[COOKIE]
        product.run("promote", "alpha", stage(product, "1.1.0"))
        product.change("promote", "stable", "extension@1.1.0", "--percent=0")
        check = browser.update()[0]
        (place,) = re.findall(r"turn comes above ([\d.]+)%", verdict(product, check, cookie)["message"])

        product.change("rollout", "stable", "extension", f"--percent={place}")
        assert verdict(product, check, cookie)["code"] == "outside_cohort"
        browser.update()
        assert browser.running(extension) == "1.0.0"

    with Browser(profile) as browser:
        assert browser.running(extension) == "1.0.0"
        product.change("rollout", "stable", "extension", f"--percent={Decimal(place) + Decimal('0.01')}")
        # The last place of all is reached only at 100%.
        assert verdict(product, check, cookie)["code"] == ("baseline" if place == "99.99" else "in_cohort")
        browser.update()
        assert browser.running(extension) == "1.1.0"
        assert browser.cookies() == {COOKIE: cookie}

        browser.update()

    wait_until(lambda: installs(product) == {"1.1.0": 1}, "the browser is counted once, on its new version")
    stored = run("zstd", "-dcf", *(product.folder / "store/fleet").iterdir(), cwd=product.folder).stdout
    assert cookie not in stored


def test_chromium_without_its_cookie_stays_on_the_baseline(product, extension, profile):
    with Browser(profile) as browser:
        assert browser.running(extension) == "1.0.0"
        product.run("promote", "alpha", stage(product, "1.1.0"))
        product.change("promote", "stable", "extension@1.1.0", "--percent=99.99")
        for _ in range(2):
            browser.clear_cookies()
            browser.update()
            assert browser.running(extension) == "1.0.0"


def report_failure(replica: Server, install: int) -> None:
    report = {"id": f"install-{install}", "channel": "stable", "component": "app", "version": "1.1.0"}
    body = json.dumps({**report, "outcome": "failed"}).encode()
    assert send("POST", f"{replica.url}/v1/report", body).status == 204


def offers(replica: Server, version: str) -> bool:
    return f"/app/{version}/".encode() in fetch(f"{replica.url}/feeds/stable/app/linux-x64/appcast.xml")


def test_reports_to_two_replicas_halt_a_release_and_a_webhook_says_why(hosted, record_property):
    hosted.release("1.0.0")
    hosted.release("1.1.0")
    product = hosted.product.using({"FLOTILLA_WEBHOOK_SECRET_CHAT": b64encode(os.urandom(32)).decode()})
    heard: list[tuple[float, Any]] = []
    served, told = [], []

    def receive(_: str, __: Message, body: bytes) -> Reply:
        heard.append((time.monotonic(), json.loads(body)))
        return Reply(200)

    def failures() -> int:
        return int(product.run("fleet")["channels"][0]["releases"][0]["failed"])

    with listening(receive) as url:
        product.layout += f"""
            [policy.stable]
            halt_failure_percent = 5
            halt_min_installs = {MIN_INSTALLS}
            [webhooks.chat]
            url = "{url}"
            actions = ["halt"]
        """
        product.write_config()
        product.run("apply")
        with (
            serving(product.binary, product.folder, "--admin-listen=127.0.0.1:0", env=product.env),
            hosted.replica("first") as first,
            hosted.replica("second") as second,
        ):
            for turn in range(HALTS):
                wait_until(lambda: offers(first, "1.1.0") and offers(second, "1.1.0"), "both offer it")
                for install in range(1, MIN_INSTALLS):
                    report_failure([first, second][install % 2], install)
                report_failure(first, 1)  # The other replica has heard from this install.
                wait_until(lambda: failures() == MIN_INSTALLS - 1, "one failure is lacking")
                # The last report comes at any point in the servers' cycles.
                time.sleep(random.uniform(0, 3))
                assert offers(first, "1.1.0")

                start = time.monotonic()
                report_failure(first, MIN_INSTALLS)
                wait_until(lambda: not (offers(first, "1.1.0") or offers(second, "1.1.0")), "both stop")
                served.append(time.monotonic() - start)
                wait_until(lambda turn=turn: len(heard) > turn, "the webhook arrives")
                told.append(heard[turn][0] - start)
                assert offers(first, "1.0.0")
                product.run("resume", "stable", "app")

    record_property("automatic_halt_seconds", [round(delay, 1) for delay in sorted(served)])
    record_property("webhook_seconds", [round(delay, 1) for delay in sorted(told)])
    halts = [entry for entry in hosted.entries() if entry["action"] == "halt"]
    assert [message["data"]["entry"] for _, message in heard] == halts
    assert len(halts) == HALTS
    for _, message in heard:
        assert f"{MIN_INSTALLS} of {MIN_INSTALLS} installs (100.0%) reported failure" in message["text"]
