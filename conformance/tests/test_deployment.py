"""The static site, and the files under deploy/."""

import base64
import json
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest

from support import packages
from support.chromium import Browser, register
from support.deploy import adapted, nginx
from support.machine import Machine
from support.product import Product, one_channel
from support.programs import fetch, free_port, run, wait_until
from support.proxy import answering
from support.s3 import refusal, succeeded
from support.server import serving
from support.web import Reply, send

FEED, FILE = "public, max-age=30", "public, max-age=31536000, immutable"
XML, TEXT = "application/xml; charset=utf-8", "text/plain; charset=utf-8"
HEADERS = {
    "artifacts/app/1.0.0/any/app-1.0.0.AppImage": ("application/octet-stream", FILE),
    "artifacts/cli/1.0.0/linux-x64/cli.tar.gz": ("application/gzip", FILE),
    "artifacts/extension/1.0.0/any/extension-1.0.0.crx": ("application/x-chrome-extension", FILE),
    "download/stable/app/linux-x64": ("application/octet-stream", FEED),
    "download/stable/index.html": ("text/html; charset=utf-8", FEED),
    "download/stable/releases.atom": ("application/atom+xml; charset=utf-8", FEED),
    "feeds/stable/app/linux-x64/appcast.xml": (XML, FEED),
    "feeds/stable/cli/checksums.txt": (TEXT, FEED),
    "feeds/stable/cli/install.ps1": (TEXT, FEED),
    "feeds/stable/cli/install.sh": ("text/x-shellscript; charset=utf-8", FEED),
    "feeds/stable/cli/manifest.json": ("application/json", FEED),
    "feeds/stable/cli/version.txt": (TEXT, FEED),
    "feeds/stable/desk/latest-linux.yml": ("text/yaml; charset=utf-8", FEED),
    "feeds/stable/extensions.json": ("application/json", FEED),
    "feeds/stable/update-manifest.xml": (XML, FEED),
    "tuf/1.root.json": ("application/json", FEED),
    "tuf/1.snapshot.json": ("application/json", FEED),
    "tuf/1.targets.json": ("application/json", FILE),
    "tuf/timestamp.json": ("application/json", FEED),
}
KINDS = {"app": "app", "cli": "cli", "desk": "electron", "extension": "crx"}


@pytest.fixture
def static(binary, tmp_path, s3):
    """A product on MinIO whose site is a folder behind nginx. No Flotilla process outlives a command."""
    port, settings = free_port(), {"store": s3.new_bucket("store").address, "site": "site"}
    product = Product(
        binary, tmp_path / "product", f"http://127.0.0.1:{port}", one_channel(**KINDS), settings, s3.env()
    )
    product.init()
    with nginx(tmp_path / "nginx", "site.conf", port, {"/srv/flotilla/site": str(product.folder / "site")}):
        yield product


def release_extension(product, version):
    folder = packages.extension(product.folder / version, version)
    product.run("promote", "stable", product.stage(f"extension@{version}", folder))


def release_everything(product):
    release_extension(product, "1.0.0")
    cli = packages.archive(product.folder / "cli.tar.gz", "cli", packages.program("1.0.0"))
    # Large enough to go up in parts.
    app = packages.app_image(product.folder, "app@1.0.0", 9 << 20)
    desk = packages.app_image(product.folder, "desk@1.0.0")
    files = {"app@1.0.0": app, "cli@1.0.0": {"linux-x64": cli}, "desk@1.0.0": {"linux-x64": desk}}
    product.run("promote", "stable", *(product.stage(release, file) for release, file in files.items()))


def headers_under(url):
    replies = {key: succeeded(send("HEAD", f"{url}/{key}")).headers for key in HEADERS}
    return {key: (headers["content-type"], headers["cache-control"]) for key, headers in replies.items()}


def check_tuf_under(url, product, tmp_path):
    """The targets have their headers, and the installer copes with the 403 or 404 for the next root."""
    version = json.loads(fetch(f"{url}/tuf/timestamp.json"))["signed"]["version"]
    targets = json.loads(fetch(f"{url}/tuf/{version}.targets.json"))["signed"]["targets"]
    found = set()
    for name, target in targets.items():
        headers = succeeded(send("HEAD", f"{url}/tuf/targets/{target['hashes']['sha256']}.{name}")).headers
        found.add((headers["content-type"], headers["cache-control"]))
    assert found == {headers for headers in HEADERS.values() if headers[1] == FILE}

    machine = Machine(replace(product, base_url=url), tmp_path / "machine")
    installed = machine.run(*machine.installing(), "--platform=linux-x64", "--no-report")["components"]
    assert {one["name"] for one in installed} == KINDS.keys()


def policy(hosted, name):
    buckets = {"acme-store": hosted.store.name, "acme-public": hosted.site.name}
    used = {"replica": ["acme-store"], "public-site": ["acme-public"]}.get(name, buckets)
    return adapted(f"policies/{name}.json", {example: buckets[example] for example in used})


def test_chromium_installs_and_updates_from_the_static_site(static, tmp_path):
    extension, profile = static.extension_id("extension"), tmp_path / "profile"
    release_extension(static, "1.0.0")
    register(profile, extension, static.update_url("stable"))
    with Browser(profile) as browser:
        assert browser.running(extension) == "1.0.0"

        release_extension(static, "1.1.0")
        browser.update()
        assert browser.running(extension) == "1.1.0"

        release_extension(static, "1.2.0")
        static.run("halt", "stable")
        browser.update()
        assert browser.running(extension) == "1.1.0"
    assert "GET /artifacts/extension/1.1.0/" in (tmp_path / "nginx/access.log").read_text()


def test_nginx_serves_a_site_folder_with_the_right_headers_and_nothing_private(static, tmp_path):
    release_everything(static)
    assert headers_under(static.base_url) == HEADERS
    check_tuf_under(static.base_url, static, tmp_path)
    for key in ["flotilla-site.json", ".lock"]:
        assert (static.folder / "site" / key).exists()
        assert send("GET", f"{static.base_url}/{key}").status == 404

    # A web server's workers are another user, who may read whatever a plain new file lets them.
    plain = static.folder / "plain"
    plain.touch()
    assert {(static.folder / "site" / key).stat().st_mode for key in HEADERS} == {plain.stat().st_mode}


def test_anyone_reads_a_site_bucket_with_the_right_headers_and_nothing_private(hosting, s3, tmp_path):
    hosted = hosting(**KINDS)
    release_everything(hosted.product)
    succeeded(s3.send("PUT", f"/{hosted.site.name}?policy", policy(hosted, "public-site").encode()))
    url = f"{s3.url}/{hosted.site.name}"

    assert headers_under(url) == HEADERS
    check_tuf_under(url, hosted.product, tmp_path)
    alias = send("HEAD", f"{url}/download/stable/app/linux-x64")
    assert alias.headers["content-disposition"] == 'attachment; filename="app-1.0.0.AppImage"'
    for method, key in [("GET", ""), ("GET", "flotilla-site.json"), ("PUT", "feeds/stable/cli/install.sh")]:
        assert send(method, f"{url}/{key}").status == 403
    assert send("PUT", f"{url}/tuf/timestamp.json").status == 403


def test_each_role_can_do_its_work_and_no_more(hosting, s3):
    hosted = hosting(app="app", cli="cli")
    roles = {name: s3.limited_to(policy(hosted, name)) for name in ["replica", "writer", "gc"]}
    denied = []

    def answer(request):
        """Notes refusals, even those that Flotilla passes over, and makes every object look old."""
        reply = request.forward(s3.url)
        if reply.status == 403:
            denied.append(request)
        reply.headers["last-modified"] = "Wed, 01 Jan 2020 00:00:00 GMT"
        return reply

    with answering(answer) as proxy:
        envs = {name: role.env() | proxy.env() for name, role in roles.items()}
        writer = replace(hosted, product=hosted.product.using(envs["writer"]))
        writer.release("1.0.0")
        file = writer.release("1.1.0", 9 << 20)
        writer.release("1.2.0")
        # An appcast names three releases, so it takes a fourth for gc to expire the first.
        writer.release("1.3.0")
        cli = packages.archive(file.with_name("cli.tar.gz"), "cli", packages.program("1.0.0"))
        writer.product.run("promote", "stable", writer.product.stage("cli@1.0.0", {"linux-x64": cli}))
        for command in [
            "halt stable cli",
            "resume stable cli",
            "rollback stable cli",
            "retire stable app@1.0.0",
        ]:
            assert writer.product.run(*command.split())["changed"]
        writer.product.run("publish")

        collector, before = hosted.product.using(envs["gc"]), hosted.store.tags()
        listed = collector.run("gc", "--keep=1")
        assert hosted.store.tags() == before
        assert collector.run("gc", "--keep=1", "--delete") == {**listed, "deleted": True}
        assert "app@1.0.0" in listed["releases"]
        assert (
            before.keys() - hosted.store.tags().keys()
            == {f"blobs/sha256/{blob}" for blob in listed["blobs"]}
            != set()
        )
        assert hosted.site.tags("artifacts/app/1.0.0/") == {}
        assert writer.product.run("verify")["faults"] == []

        with hosted.replica("replica", env=envs["replica"]) as replica:
            assert len(fetch(f"{replica.url}/artifacts/app/1.1.0/any/{file.name}")) == 9 << 20
            assert replica.readiness()["status"] == "ok"
    assert denied == []

    entry, blob = (hosted.store.target(min(hosted.store.tags(folder))) for folder in ["ledger/", "blobs/"])
    forbidden = [(name, "DELETE", entry) for name in roles]
    forbidden += [("writer", "DELETE", blob), ("gc", "PUT", blob)]
    assert {roles[name].send(method, target).status for name, method, target in forbidden} == {403}


def test_a_replica_may_write_only_usage_counts_and_probes(hosted, s3):
    replica, writer = (s3.limited_to(policy(hosted, name)) for name in ["replica", "writer"])
    counts, probe = (hosted.store.target(key) for key in ["fleet/counts.json", ".tmp/probe-0"])
    for target in [counts, probe]:
        succeeded(replica.send("PUT", target, b"first", {"if-none-match": "*"}))
        assert replica.send("PUT", target, b"second", {"if-none-match": "*"}).status == 412
        tag = succeeded(replica.send("GET", target)).headers["etag"]
        succeeded(replica.send("PUT", target, b"third", {"if-match": tag}))
    succeeded(replica.send("DELETE", probe))
    succeeded(writer.send("PUT", counts, b"fourth"))

    keys = [".tmp/other", "blobs/sha256/0", "ledger/0.json", "snapshots/0.json", "webhooks/chat.json"]
    forbidden = [("PUT", hosted.store.target(key)) for key in keys]
    forbidden += [("PUT", hosted.site.target("feeds/stable/extensions.json")), ("DELETE", counts)]
    assert {replica.send(method, target).status for method, target in forbidden} == {403}


def test_an_admin_plane_does_its_timed_work_as_a_writer_and_reports_what_fails(hosted, s3):
    product, role = hosted.product, s3.limited_to(policy(hosted, "writer"))
    token = product.run("token", "create", "monitor", "--role=viewer")["token"]
    product.stage("app@1.0.0", packages.app_image(product.folder, "app@1.0.0"))
    is_site_up = threading.Event()

    def answer(request):
        is_down = request.bucket == hosted.site.name and not is_site_up.is_set()
        return refusal(403, "AccessDenied") if is_down else request.forward(s3.url)

    with answering(answer) as proxy, answering(lambda _: Reply(200)) as receiver:
        product.layout += f'[webhooks.chat]\nurl = "{receiver.url}/hook"\nactions = ["promote"]\n'
        product.write_config()
        secret = base64.b64encode(bytes(range(32))).decode()
        env = role.env() | proxy.env() | {"FLOTILLA_WEBHOOK_SECRET_CHAT": secret}
        with serving(product.binary, product.folder, "--admin-listen=127.0.0.1:0", env=env) as plane:

            def failing(duty):
                return plane.metrics().get(f'flotilla_duty_failing{{duty="{duty}"}}')

            def cursor():
                return json.loads(hosted.store.objects("webhooks/")["webhooks/chat.json"].body)["entry"]

            assert product.using(env).attempt("promote", "stable", "app@1.0.0").returncode == 1
            wait_until(lambda: failing("publish") == 1, "publishing is reported as failing")
            url = f"{plane.admin_url}/metrics"
            assert send("GET", url).status == 401
            page = succeeded(send("GET", url, headers={"authorization": f"Bearer {token}"})).body
            assert b'flotilla_duty_failing{duty="publish"} 1' in page

            is_site_up.set()
            wait_until(lambda: hosted.site.tags("download/") and hosted.named_files(), "it is published")
            wait_until(lambda: failing("publish") == 0 and cursor() == 4, "the duties are done")
            assert (failing("webhook chat"), len(receiver.seen)) == (0, 1)
    assert product.run("verify")["faults"] == []


@contextmanager
def tls_proxy(hosted, folder):
    """Yields a replica, and a function that gets a path through nginx with further arguments for curl."""
    port = free_port()
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", "key.pem", "-out", "fullchain.pem"]
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files, cwd=folder)

    def get(path, *args):
        url = f"https://127.0.0.1:{port}{path}"
        return run("curl", "--fail", "--silent", "--cacert", "fullchain.pem", *args, url, cwd=folder).stdout

    with hosted.replica("replica") as replica:
        places = {"127.0.0.1:8080": replica.url.removeprefix("http://"), "/etc/flotilla/tls": str(folder)}
        with nginx(folder / "nginx", "proxy.conf", port, places):
            yield replica, get


def test_nginx_ends_tls_in_front_of_a_replica(hosted, tmp_path):
    file = hosted.release("1.0.0")
    with tls_proxy(hosted, tmp_path) as (replica, get):
        feed = "/feeds/stable/app/linux-x64/appcast.xml"
        assert get(f"{feed}?padding={'x' * 16_000}") == fetch(replica.url + feed).decode()
        assert get(f"/artifacts/app/1.0.0/any/{file.name}", "--range", "2-8") == file.read_text()[2:9]
        assert get("/tuf/timestamp.json") == fetch(f"{replica.url}/tuf/timestamp.json").decode()


def test_nginx_forwards_the_address_of_a_client_who_cannot_choose_another(hosted, tmp_path):
    product, feed = hosted.product, "/feeds/stable/app/linux-x64/appcast.xml"
    product.layout = 'trusted_proxies = ["127.0.0.1/32"]\ncohort_by_address = true\n' + product.layout
    product.write_config()
    product.run("apply")
    hosted.release("1.0.0")
    product.stage("app@1.1.0", packages.app_image(product.folder, "app@1.1.0"))
    product.run("promote", "stable", "app@1.1.0", "--percent=50")

    with tls_proxy(hosted, tmp_path) as (replica, get):
        # Every address in 127.0.0.0/8 is this machine's.
        clients = {
            send("GET", replica.url + feed, headers={"x-forwarded-for": address}).body.decode(): address
            for address in (f"127.0.0.{number}" for number in range(2, 60))
        }
        assert sorted("/app/1.1.0/" in answer for answer in clients) == [False, True]
        for answer, address in clients.items():
            assert get(feed, "--interface", address) == answer
            for claimed in clients.values():
                assert get(feed, "--interface", address, "--header", f"X-Forwarded-For: {claimed}") == answer
