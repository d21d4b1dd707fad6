"""The web console, in real Chromium."""

import json
import os
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support import packages
from support.certificates import Authority
from support.console import Person, browser
from support.deploy import nginx, nginx_with
from support.devtools import DevToolsError
from support.product import Product
from support.programs import fetch, free_port, started, wait_for, wait_until
from support.server import serving

LAYOUT = """\
channels = ["stable"]
policy.stable.approvals = 1
components.app = { kind = "app", platforms = ["windows-x64"] }
"""
HOSTILE = '<img src=x onerror="window.hit=1"><script>window.hit=1</script>'


# As careless as a cache may be: it keeps all that is not forbidden, and goes by the address alone.
CACHE = """
proxy_cache_path cache keys_zone=all:1m;
server {{
    listen 127.0.0.1:{port};
    location / {{
        proxy_pass {upstream};
        proxy_set_header Host $http_host;
        proxy_cache all;
        proxy_cache_valid any 1h;
    }}
}}
"""


@pytest.fixture
def chromium(tmp_path):
    with browser(tmp_path / "profile", "--ignore-certificate-errors") as devtools:
        yield devtools


@contextmanager
def reached(way, upstream, folder):
    """The address of the console, straight or behind nginx."""
    port = free_port()
    if way == "tls":
        authority = Authority(folder / "tls")
        authority.issue()
        names = {"http://127.0.0.1:8081": upstream, "/etc/flotilla/tls": str(authority.file.parent)}
        with nginx(folder / "nginx", "admin.conf", port, names):
            yield f"https://127.0.0.1:{port}"
    elif way == "cache":
        with nginx_with(folder / "nginx", CACHE.format(port=port, upstream=upstream), port):
            yield f"http://127.0.0.1:{port}"
    else:
        yield upstream


@pytest.fixture
def team(request, binary, tmp_path, chromium):
    """A product with two staged releases, its console's address, and two managers who are signed in."""
    product = Product(binary, tmp_path / "product", layout=LAYOUT).init()
    (product.folder / "notes.html").write_text(HOSTILE)
    for version in ("1.0.0", "1.1.0"):
        file = packages.installer(product.folder / "<img src=x onerror=hit=1>.exe", version.encode())
        product.run("stage", f"app@{version}", f"--file={file}", "--notes=notes.html")
    with (
        serving(binary, product.folder, "--admin-listen=127.0.0.1:0") as server,
        reached(getattr(request, "param", "straight"), server.admin_url, tmp_path) as url,
    ):
        product.base_url = server.url
        product.write_config()
        product.change("apply", "--break-glass=the port is known only now")
        people = [Person(chromium), Person(chromium)]
        for person, name in zip(people, ("proposer", "approver"), strict=True):
            person.sign_in(url, product.run("token", "create", name, "--role=manager")["token"])
        yield product, url, *people


def offered(product):
    feed = fetch(product.feed("stable", "app/windows-x64/appcast.xml")).decode()
    return [version for version in ("1.1.0", "1.0.0") if f"<sparkle:version>{version}<" in feed]


def promote(url, proposer, approver, version, check=lambda: None):
    proposer.open(url)
    proposer.follow("Promote")
    proposer.choose("app", version)
    proposer.follow("Show the plan")
    assert f"<sparkle:version>{version}" in proposer.text()
    proposer.type("Reason", HOSTILE)
    proposer.follow("Ask for approval")
    proposer.follow("Link for a reviewer")
    assert "neither they nor a token that they issued" in proposer.text()
    check()
    approver.open(url)
    approver.follow("Review")
    approver.follow("Approve")
    assert "The feeds have changed." in approver.text()


@pytest.mark.parametrize("team", ["tls", "cache"], indirect=True)
def test_two_people_promote_and_one_halts_from_a_phone_and_rolls_back(team):
    product, url, proposer, approver = team

    def is_unchanged():
        assert offered(product) == ["1.0.0"]

    promote(url, proposer, approver, "1.0.0")
    promote(url, proposer, approver, "1.1.0", is_unchanged)
    assert offered(product) == ["1.1.0", "1.0.0"]

    proposer.screen(390)
    proposer.open(url)
    proposer.follow("Halt app@1.1.0 on stable")
    assert proposer.ask("control('Halt now').getBoundingClientRect().bottom < innerHeight")
    proposer.follow("Halt now")
    assert "The feeds have changed." in proposer.text()
    assert offered(product) == ["1.0.0"]

    proposer.open(url)
    for name in ("Roll back", "Show the plan", "Roll back"):
        proposer.tab_to(name)
        with proposer.loading():
            proposer.press("Enter")
    assert "The feeds have changed." in proposer.text()
    assert offered(product) == ["1.0.0"]
    last = product.run("log")["entries"][-1]
    assert (last["summary"], last["actor"]) == ("roll back app@1.1.0 on stable", "proposer")

    approver.follow("Sign out")
    approver.open(url)
    assert "Sign in to Flotilla" in approver.text()
    (cookie,) = proposer.call("Network.getCookies")["cookies"]
    assert cookie["secure"] == url.startswith("https:")


def test_a_form_keeps_its_choices_advice_is_a_button_and_a_watched_page_refreshes(team):
    product, url, proposer, approver = team
    product.change("channel", "create", "qa", "--from=stable")
    product.change("promote", "qa", "app@1.0.0")
    approver.open(f"{url}/rollout?channel=qa")

    proposer.screen(320)
    proposer.open(f"{url}/promote?channel=qa")
    proposer.choose("app", "1.1.0")
    proposer.type("Percent", "ten")
    with proposer.loading():
        proposer.press("Enter")
    wait_until(lambda: proposer.ask("document.activeElement.name") == "percent", "the field has the focus")
    assert "ten" in proposer.ask("document.querySelector('label .mistake').innerText")
    proposer.follow("stable")
    assert "What goes to stable" in proposer.text()
    assert proposer.ask("[field('app').value, field('Percent').value]") == ["app@1.1.0", "ten"]

    product.change("ship", "qa", "app@1.1.0", "--ramp=10:1h,100")
    product.change("halt", "qa", "app")
    proposer.open(f"{url}/shipments")
    assert proposer.ask("document.documentElement.scrollWidth") <= 320

    def shows_the_halt():
        with suppress(DevToolsError):
            return "Halted at 10%" in approver.text()

    wait_until(shows_the_halt, "the page refreshes itself")
    approver.follow("Pause")
    assert approver.ask("document.querySelector('meta[http-equiv]')") is None
    proposer.open(f"{url}/shipments")
    for name in ("resume app@1.1.0 on qa", "Resume"):
        proposer.tab_to(name)
        with proposer.loading():
            proposer.press("Enter")
    assert product.run("log", "--action=resume")["entries"][-1]["actor"] == "proposer"


def test_hostile_text_stays_text_and_no_script_can_read_the_session(team):
    _, url, proposer, approver = team
    promote(url, proposer, approver, "1.0.0")
    assert HOSTILE in approver.text()
    for path in ("/release?id=app@1.0.0", "/history"):
        approver.open(url + path)
        assert HOSTILE in approver.text()
        assert approver.ask("[window.hit, document.querySelectorAll('script, main img').length]") == [None, 0]
    approver.ask("document.body.appendChild(document.createElement('script')).text = 'window.hit = 1'")
    assert approver.ask("[window.hit, document.cookie]") == [None, ""]
    (cookie,) = approver.call("Network.getCookies")["cookies"]
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")


def test_a_manager_corrects_notes_and_makes_a_side_channel(team):
    product, url, proposer, approver = team
    promote(url, proposer, approver, "1.0.0")

    proposer.open(f"{url}/release?id=app@1.1.0")
    proposer.follow("Amend")
    proposer.type("Notes", "Grüße\n\n")
    proposer.choose("Urgency", "Critical")
    proposer.follow("Show the plan")
    proposer.follow("Amend")

    proposer.follow("Channels")
    proposer.type("Name", "qa")
    proposer.follow("Show the plan")
    proposer.follow("Create the channel")
    product.change("promote", "qa", "app@1.1.0")
    feed = fetch(product.feed("qa", "app/windows-x64/appcast.xml")).decode()
    assert "Grüße" in feed
    assert "criticalUpdate" in feed
    assert offered(product) == ["1.0.0"]


def test_the_download_page_fits_a_phone_and_runs_nothing(product, chromium):
    """With SCREENSHOTS set to a folder, it also saves a picture of each."""
    (product.folder / "notes.md").write_text(f"- Tabs can be grouped.\n- Start-up is quicker.\n\n{HOSTILE}")
    for version in ("1.0.0", "1.1.0"):
        mac = packages.mac_app(product.folder / f"Acme-{version}.zip", version, LSMinimumSystemVersion="13.0")
        exe = packages.installer(
            product.folder / f"Acme-Setup-{version}.exe", version.encode(), "windows-x64"
        )
        files = [f"--file=macos-arm64={mac}", f"--file=windows-x64={exe}"]
        product.run("stage", f"browser@{version}", *files, "--notes=notes.md")
        product.ship(f"browser@{version}")
    person = Person(chromium)
    for width, scheme in [(1440, "light"), (390, "dark"), (320, "light")]:
        person.screen(width, scheme)
        person.open(f"{product.base_url}/download/stable/")
        assert "Version 1.1.0" in person.text()
        assert "Version 1.0.0" not in person.text()
        person.click("Earlier releases")
        assert "Version 1.0.0" in person.text()
        assert person.ask("document.documentElement.scrollWidth") <= width
        assert person.ask("window.hit") is None
        if folder := os.environ.get("SCREENSHOTS"):
            person.screenshot(Path(folder, f"download-{width}-{scheme}.png"))
    assert fetch(person.ask("document.querySelector('a[href$=\".exe\"]').href")) == exe.read_bytes()


PAGES = {
    "overview": "/",
    "releases": "/releases",
    "release": "/release?id=browser@1.1.0",
    "amend": "/amend?release=browser@1.1.0",
    "channels": "/channels",
    "channel": "/channel?channel=stable",
    "diff": "/diff",
    "matrix": "/matrix",
    "promote": "/promote?channel=alpha&release=agent-server@2.0.0",
    "rollback": "/rollback",
    "share": "/share?channel=stable&component=browser",
    "retire": "/retire?channel=stable",
    "record": "/record",
    "shipments": "/shipments",
    "feeds": "/entry/feeds?seq=8",
    "plan": "/plan?action=rollout&channel=stable&component=browser&percent=100",
    "blocked": "/plan?action=promote&channel=alpha&release=agent-server@2.0.0&release=extension@2.0.0",
    "halt": "/plan?action=halt&channel=stable&component=browser@1.1.0",
    "rollout": "/rollout?channel=stable&component=browser",
    "explain": "/explain?channel=stable&platform=macos-arm64&client=7&have=agent-server@1.0.0",
    "history": "/history",
    "entry": "/entry?seq=8&done=1",
}


def test_every_page_of_the_demo_fits_a_phone_and_a_desktop_in_light_and_dark(binary, tmp_path, chromium):
    """With SCREENSHOTS set to a folder, it also saves a picture of each."""
    report = tmp_path / "demo.out"
    with started(binary, "demo", "--json", "--listen=127.0.0.1:0", cwd=tmp_path, log=report) as demo:
        wait_for(demo, report, lambda: report.read_text().endswith("\n}\n"))
        ready, person = json.loads(report.read_text()), Person(chromium)
        person.open(ready["sign_in"])
        assert all(words in person.text() for words in ("simulated", "Failing", "Approval"))
        url, backgrounds = f"http://{ready['admin_listen']}", set()
        pages = {**PAGES, "proposal": person.ask("control('Review').getAttribute('href')")}
        for width, scheme in [(1440, "light"), (1440, "dark"), (320, "light"), (390, "dark")]:
            person.screen(width, scheme)
            for name, path in pages.items():
                person.open(url + path)
                assert "That did not work" not in person.text(), name
                assert person.ask("document.documentElement.scrollWidth") <= width, name
                loaded = person.ask("performance.getEntriesByType('resource').map((one) => one.name)")
                assert loaded
                assert all(address.startswith(url) for address in loaded)
                backgrounds.add(person.ask("getComputedStyle(document.body).backgroundColor"))
                if folder := os.environ.get("SCREENSHOTS"):
                    person.screenshot(Path(folder, f"{name}-{width}-{scheme}.png"))
        assert len(backgrounds) == 2

        person.open(f"{url}/matrix?rows=extension&columns=agent-server")
        person.tab_to("✕ Breaks")
        person.press("Enter")
        assert "needs agent-server" in person.ask("document.querySelector(':popover-open').innerText")
