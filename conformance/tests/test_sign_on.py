"""Single sign-on, with the certified `oidc-provider` package and real Chromium."""

import json
import re
import stat
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pytest

from support import packages
from support.certificates import Authority
from support.console import Person, browser
from support.devtools import DevTools
from support.product import Product, one_channel
from support.programs import PATIENCE, environment, fetch, free_port, wait_until
from support.provider import provider
from support.server import Server, serving

# It has characters that Basic authentication must encode.
SECRET = "s3cret+/=:of the client"
ACCOUNTS = {"ann": ["managers"], "bob": ["sales", "managers"], "eve": ["on-call"], "sam": ["sales"]}
SIGN_ON = """\
[policy.stable]
approvals = 1

[sign_on]
issuer = "http://127.0.0.1:{provider_port}"
client_id = "flotilla"
console_url = "{console_url}"

[sign_on.groups]
managers = {{ role = "manager" }}
on-call = {{ role = "responder" }}
"""


@dataclass
class Company:
    product: Product
    server: Server
    chromium: DevTools
    provider: ExitStack

    def at_provider(self, url, account, button="Continue"):
        person = Person(self.chromium)
        person.open(url)
        if "Your token" in person.text():
            person.follow("Sign in with your company account")
        person.type("Account", account)
        person.follow(button)
        return person

    def at_door(self):
        person = Person(self.chromium)
        person.open(f"{self.server.admin_url}/sign-on")
        return person

    def desk(self, name):
        """Someone's own machine, with no config, keys or token."""
        folder = self.product.folder.parent / name
        folder.mkdir(exist_ok=True)
        env = {"SSL_CERT_FILE": self.product.env["SSL_CERT_FILE"], "FLOTILLA_SERVER": self.server.admin_url}
        return Product(self.product.binary, folder, env=env)

    def offered(self):
        return "1.0.0" in fetch(self.product.feed("stable", "app/linux-x64/appcast.xml")).decode()


@contextmanager
def company(binary, folder, secret, known_secret):
    """The console has TLS of its own. `known_secret` is the one that Flotilla is given."""
    authority = Authority(folder / "tls")
    authority.issue()
    port, admin_port, provider_port = free_port(), free_port(), free_port()
    console_url = f"https://127.0.0.1:{admin_port}"
    layout = one_channel(app="app") + SIGN_ON.format(provider_port=provider_port, console_url=console_url)
    env = {"SSL_CERT_FILE": str(authority.file), "FLOTILLA_SIGN_ON_SECRET": known_secret}
    product = Product(binary, folder / "product", f"http://127.0.0.1:{port}", layout, env=env).init()
    product.stage("app@1.0.0", packages.app_image(product.folder, "app@1.0.0"))
    flags = [f"--admin-listen=127.0.0.1:{admin_port}", *authority.flags("admin-")]
    with (
        ExitStack() as running,
        serving(binary, product.folder, *flags, env=env, port=port) as server,
        browser(folder / "profile", "--ignore-certificate-errors") as chromium,
    ):
        running.enter_context(provider(folder, provider_port, console_url, secret, ACCOUNTS))
        yield Company(product, server, chromium, running)


@contextmanager
def logging_in(desk):
    """Yields `flotilla login`, and the address that it prints."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        [desk.binary, "login"], env=environment(desk.folder, desk.env), text=True, **pipes
    ) as login:
        try:
            yield login, next(line.strip() for line in login.stdout if line.strip().startswith("http"))
        finally:
            login.kill()


def test_people_sign_on_propose_approve_halt_and_sign_out(binary, tmp_path):
    with company(binary, tmp_path, SECRET, SECRET) as acme:
        desk = acme.desk("ann")
        assert json.loads(desk.attempt("status").stdout)["error"]["advice"] == [["login"]]
        with logging_in(desk) as (login, url):
            assert "You are signed in to Flotilla" in acme.at_provider(url, "ann").text()
            assert "as ann@example.com: manager" in login.communicate(timeout=PATIENCE)[0]
        (saved,) = desk.folder.glob(".local/share/flotilla/logins/*")
        assert stat.S_IMODE(saved.stat().st_mode) == 0o600
        first = desk.using({"FLOTILLA_TOKEN": json.loads(saved.read_text())["token"]})
        with logging_in(desk) as (login, url):
            acme.at_provider(url, "ann")
            login.communicate(timeout=PATIENCE)
        assert "your session has ended" in first.attempt("status").stdout
        proposal = json.loads(desk.attempt("promote", "stable", "app@1.0.0").stdout)["proposal"]
        assert "self_approval" in desk.attempt("approve", proposal).stdout

        token = json.loads(saved.read_text())["token"]
        desk.run("logout")
        assert not saved.exists()
        assert "your session has ended" in desk.using({"FLOTILLA_TOKEN": token}).attempt("status").stdout

        # The link leads through the provider, and back to the plan.
        bob = acme.at_provider(f"{acme.server.admin_url}/proposal?id={proposal}", "bob")
        bob.follow("Approve")
        wait_until(acme.offered, "the release is offered")
        (approved,) = acme.product.run("log", "--action=promote")["entries"]
        assert approved["approval"]["proposed_by"] == "ann@example.com"
        assert approved["approval"]["approved_by"] == ["bob@example.com"]
        bob.follow("Overview")
        bob.follow("Check the deployment")
        assert "does not refuse the client" in bob.text()

        eve = acme.at_provider(acme.server.admin_url, "eve")
        assert not re.search("Promote|Roll back", eve.text())
        eve.follow(eve.ask("name(document.querySelector('a[href*=halt]'))"))
        eve.follow("Halt now")
        wait_until(lambda: not acme.offered(), "the release is halted")

        (cookie,) = (one for one in eve.call("Network.getCookies")["cookies"] if "flotilla" in one["name"])
        assert cookie["secure"]
        thief = Person(acme.chromium)
        thief.call("Network.setCookie", name=cookie["name"], value=cookie["value"], url=acme.server.admin_url)
        thief.open(acme.server.admin_url)
        assert "Overview" in thief.text()
        eve.follow("Sign out")
        thief.open(acme.server.admin_url)
        assert "your session has ended" in thief.text().lower()

        log = acme.server.log.read_text()
        assert not any(secret in log for secret in (SECRET, token, cookie["value"], "code="))


def test_a_public_client_works_and_each_refusal_says_why(binary, tmp_path):
    with company(binary, tmp_path, None, None) as acme:
        url = acme.server.admin_url
        assert "the provider lists sales" in acme.at_provider(url, "sam").text()
        assert "the person said no" in acme.at_provider(url, "ann", "Refuse").text()

        # A browser on another machine cannot reach the command, so its address is pasted.
        desk = acme.desk("ann")
        with logging_in(desk) as (login, address):
            port = re.search(r"state=port-(\d+)", address)[1]
            with browser(
                tmp_path / "far",
                "--ignore-certificate-errors",
                f"--host-rules=MAP 127.0.0.1:{port} 127.0.0.1:{free_port()}",
            ) as far:
                person = Company(acme.product, acme.server, far, acme.provider).at_provider(address, "ann")
                history = person.call("Page.getNavigationHistory")
            pasted = history["entries"][history["currentIndex"]]["url"]
            assert "as ann@example.com" in login.communicate(f"nonsense\n{pasted}\r\n", PATIENCE)[0]

        # The provider fails between the two halves.
        with logging_in(acme.desk("bob")) as (login, address):
            acme.provider.close()
            state = re.search("state=[^&]+", address)[0]
            assert "gave no tokens" in login.communicate(f"/?code=x&{state}\n", PATIENCE)[0]
            assert login.returncode == 1
        wait_until(lambda: "cannot be read" in acme.at_door().text(), "the console names the provider")
        assert desk.run("token", "whoami")["actor"] == "ann@example.com"
        assert not acme.offered()
        assert len(acme.product.run("log", "--action=session")["entries"]) == 1


@pytest.mark.parametrize("known_secret", ["wrong", None])
def test_a_wrong_or_missing_secret_is_named_by_the_doctor_and_lets_nobody_in(binary, tmp_path, known_secret):
    with company(binary, tmp_path, SECRET, known_secret) as acme:
        findings = json.loads(acme.product.attempt("doctor").stdout)["findings"]
        (finding,) = (one for one in findings if one["check"] == "sign-on")
        assert finding["severity"] == "fault"
        assert "FLOTILLA_SIGN_ON_SECRET" in finding["fix"]
        assert "invalid_client" in acme.at_provider(acme.server.admin_url, "ann").text()
        assert acme.product.run("log", "--action=session")["entries"] == []
