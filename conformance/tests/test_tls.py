"""TLS: Flotilla's own, and that of nginx and Caddy in front of it."""

import json
import os
import time
from contextlib import ExitStack

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from support import packages
from support.certificates import Authority
from support.deploy import caddy, nginx
from support.product import Product, one_channel
from support.programs import free_port, run, wait_until
from support.server import serving
from support.slow_link import slow_link

# With REAL_TIMEOUTS set, nginx keeps its defaults of 60 seconds, and the test takes six minutes.
IS_REAL = "REAL_TIMEOUTS" in os.environ
TIMEOUTS = ["client_body_timeout", "proxy_send_timeout", "proxy_read_timeout"]
SHORT_DEFAULTS = "" if IS_REAL else "".join(f"{name} 1s;\n" for name in TIMEOUTS)
MIDWAY, BEFORE_ANSWER = (50, 70) if IS_REAL else (1.5, 1.5)


@pytest.fixture
def authority(tmp_path):
    authority = Authority(tmp_path / "tls")
    authority.issue()
    return authority


@pytest.fixture
def site(binary, tmp_path, authority):
    """A product whose base_url is a free port with TLS, and that port."""
    port = free_port()
    env = {"SSL_CERT_FILE": str(authority.file)}
    url = f"https://127.0.0.1:{port}"
    return Product(binary, tmp_path / "product", url, one_channel(app="app"), env=env).init(), port


def serve(product, port, *flags):
    listen = {"FLOTILLA_ADMIN_LISTEN": "127.0.0.1:0"}
    return serving(product.binary, product.folder, *flags, env={**product.env, **listen}, port=port)


def through(product, url):
    token = product.run("token", "create", f"manager-{time.monotonic_ns()}", "--role=manager")["token"]
    return product.using({"FLOTILLA_SERVER": url, "FLOTILLA_TOKEN": token})


def curl(product, *args):
    return run("curl", "-sS", "--cacert", product.env["SSL_CERT_FILE"], *args, cwd=product.folder).stdout


def certificates(product):
    return [one for one in product.run("status")["expiries"] if one["what"].startswith("tls:")]


def findings(product):
    return {one["check"]: one for one in json.loads(product.attempt("doctor").stdout)["findings"]}


def test_both_planes_speak_tls_to_curl_and_the_cli(site, authority, tmp_path):
    product, port = site
    # As Windows saves it.
    authority.chain.write_bytes(b"\xef\xbb\xbf" + authority.chain.read_bytes().replace(b"\n", b"\r\n"))
    file = packages.app_image(product.folder, "app@1.0.0")
    file.write_bytes(file.read_bytes() + os.urandom(5 << 20))
    with serve(product, port, *authority.flags()) as server:
        manager = through(product, server.admin_url)
        manager.run("promote", "stable", manager.stage("app@1.0.0", file))
        alias = f"{server.url}/download/stable/app/linux-x64"
        wait_until(
            lambda: "1.0.0" in curl(product, product.feed("stable", "app/linux-x64/appcast.xml")), "it is on"
        )
        for version in (["--tlsv1.3"], ["--tlsv1.2", "--tls-max", "1.2"]):
            curl(product, *version, "--location", "--limit-rate", "20M", "--output", "whole", alias)
            assert (product.folder / "whole").read_bytes() == file.read_bytes()
        curl(product, "--location", "--range", "131000-400000", "--output", "part", alias)
        assert (product.folder / "part").read_bytes() == file.read_bytes()[131000:400001]

        # A close that is not announced raises here.
        with authority.connect(port) as connection:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n")
            assert connection.makefile("rb").read().startswith(b"HTTP/1.1 200")

        form = f"token={manager.env['FLOTILLA_TOKEN']}"
        head = curl(
            product, "-D-", "-H", "host: admin.example.com", "-d", form, f"{server.admin_url}/sign-in"
        )
        assert "; Secure" in head
        assert {check for check, one in findings(product).items() if one["severity"] != "ok"} == {"backup"}

        entry = product.run("status")["entry"]
        distrustful = manager.using({"SSL_CERT_FILE": str(Authority(tmp_path / "other").file)})
        error = json.loads(distrustful.attempt("halt", "stable").stdout)["error"]
        assert error["code"] == "bad_certificate"
        assert "SSL_CERT_FILE" in error["hint"]
        assert product.run("status")["entry"] == entry


def test_a_renewed_certificate_is_taken_and_a_wrong_one_is_not(site, authority):
    product, port = site
    with serve(product, port, *authority.flags()) as server, authority.connect(port) as earlier:
        admin_port = int(server.admin_url.rpartition(":")[2])
        renewed = authority.issue(end=90)
        wait_until(lambda: authority.served(port) == authority.served(admin_port) == renewed, "it is renewed")
        expiry = renewed.not_valid_after_utc.strftime("%Y-%m-%dT%H:%M:%SZ")
        listed = [{"what": "tls:127.0.0.1", "at": expiry, "warning": None}]
        wait_until(lambda: certificates(product) == listed, "status lists the new one alone")

        def only_the_key_changes():
            chain = authority.chain.read_bytes()
            authority.issue()
            authority.chain.write_bytes(chain)

        def the_chain_is_left_out():
            authority.chain.write_bytes(authority.issue().public_bytes(Encoding.PEM))

        def the_issuer_has_a_new_key():
            authority.chain.write_bytes(authority.issue().public_bytes(Encoding.PEM) + first_issuer)

        first_issuer = x509.load_pem_x509_certificates(authority.chain.read_bytes())[1].public_bytes(
            Encoding.PEM
        )
        for spoil, why in [
            (only_the_key_changes, "is not the key of"),
            (lambda: authority.issue(intermediate_end=-1), "is valid only from"),
            (the_chain_is_left_out, "without its issuer's"),
            (lambda: authority.issue(purpose=ExtendedKeyUsageOID.CLIENT_AUTH), "is not for servers"),
            (lambda: authority.chain.write_bytes(renewed.public_bytes(Encoding.DER)), "is not in PEM"),
            (the_issuer_has_a_new_key, "without its issuer's"),
            (lambda: authority.issue("other.example.com"), "not for 127.0.0.1"),
            (lambda: authority.issue(start=-9, end=-1), "is valid only from"),
            (lambda: authority.chain.write_bytes(authority.chain.read_bytes()[:200]), "no whole certificate"),
            (authority.chain.unlink, "fullchain.pem"),
        ]:
            spoil()
            wait_until(
                lambda why=why: why in (certificates(product)[0]["warning"] or ""), f"status says {why}"
            )
            assert authority.served(port) == renewed
        assert json.loads(curl(product, f"{server.url}/readyz?strict"))["fault"] == "bad_certificate"

        authority.issue(start=-85, end=5)
        wait_until(lambda: "renew it" in certificates(product)[0]["warning"], "status warns of the expiry")
        assert findings(product)["tls"]["severity"] == "warning"
        assert 4 < server.metrics()['flotilla_certificate_expiry_seconds{file="certificate"}'] / 86400 < 5
        authority.issue(start=-20, end=200, intermediate_end=2)
        expiry = 'flotilla_certificate_expiry_seconds{file="certificate"}'
        wait_until(lambda: server.metrics()[expiry] / 86400 < 2, "the intermediate's expiry counts")
        wait_until(lambda: "renew it" in (certificates(product)[0]["warning"] or ""), "status warns of it")
        earlier.sendall(b"GET /healthz HTTP/1.1\r\nhost: a\r\n\r\n")
        assert earlier.recv(4096).startswith(b"HTTP/1.1 200")
        assert "PRIVATE KEY" not in server.log.read_text()


def test_files_that_cannot_serve_are_named_at_the_start(site, authority, tmp_path):
    product, _ = site
    other = Authority(tmp_path / "other")
    other.issue()
    locked = tmp_path / "locked.pem"
    run(
        "openssl",
        "pkey",
        "-in",
        authority.key,
        "-aes256",
        "-passout",
        "pass:word",
        "-out",
        locked,
        cwd=tmp_path,
    )
    for chain, key, why in [
        (authority.chain, other.key, "is not the key of the first certificate"),
        (authority.key, authority.chain, "holds no whole certificate"),
        (authority.chain, locked, "holds no unencrypted private key"),
        (tmp_path / "missing.pem", authority.key, "missing.pem"),
    ]:
        done = product.attempt("serve", "--listen=127.0.0.1:0", f"--tls-cert={chain}", f"--tls-key={key}")
        assert done.returncode == 2
        assert why in done.stdout


def test_a_wrong_certificate_on_the_admin_plane_lets_nobody_in_and_polls_go_on(site, authority, tmp_path):
    product, port = site
    own = Authority(tmp_path / "admin")
    own.issue(start=-9, end=-1)
    with serve(product, port, *authority.flags(), *own.flags("admin-")) as server:
        manager = through(product, server.admin_url).using({"SSL_CERT_FILE": str(own.file)})
        assert "its certificate has expired" in manager.attempt("status").stdout
        assert "<rss" in curl(product, product.feed("stable", "app/linux-x64/appcast.xml"))
        own.issue()
        wait_until(lambda: manager.attempt("status").returncode == 0, "the renewed one is served")


def test_a_certificate_for_another_host_is_named_by_the_server_and_by_all_who_meet_it(site, authority):
    product, port = site
    authority.issue("other.example.com")
    product.layout += f'[webhooks.chat]\nurl = "https://127.0.0.1:{port}/a-secret"\nformat = "slack"\n'
    product.write_config()
    with serve(product, port, *authority.flags()) as server:
        assert "is for other.example.com, and not for 127.0.0.1" in server.log.read_text()
        assert "another certificate" in findings(product)["tls"]["fix"]
        assert "other.example.com" in through(product, server.admin_url).attempt("status").stdout
        wait_until(lambda: "reach the receiver: its certificate" in server.log.read_text(), "a webhook fails")
        assert "a-secret" not in server.log.read_text()


def test_a_machine_that_lacks_its_authorities_is_told_so(site, authority, tmp_path):
    product, port = site
    (tmp_path / "empty.pem").touch()
    others = Authority(tmp_path / "others").file.parent
    with serve(product, port, *authority.flags()) as server:
        manager = through(product, server.admin_url)
        for file, folder, fix in [
            ("missing.pem", None, "missing.pem cannot be read"),
            ("missing.pem", str(others), "missing.pem cannot be read"),
            ("empty.pem", None, "ca-certificates"),
        ]:
            env = {"SSL_CERT_FILE": str(tmp_path / file), "SSL_CERT_DIR": folder}
            assert fix in json.loads(manager.using(env).attempt("status").stdout)["error"]["hint"]
            assert fix in findings(product.using(env))["tls"]["fix"]


def test_an_upload_outlasts_a_receiver_that_takes_nothing_for_over_half_a_minute(site):
    product, _ = site
    file = packages.app_image(product.folder, "app@1.0.0", 32 << 20)
    with serve(product, 0) as server, slow_link(int(server.admin_url.rpartition(":")[2]), 35, 0) as slow:
        manager = through(product, f"http://127.0.0.1:{slow}")
        command = [product.binary, "--json", "stage", "app@1.0.0", f"--file={file}"]
        run(*command, cwd=product.folder, env=manager.env, timeout=600)
        assert sum(event.get("path") == "/api/v1/stage" for event in server.events()) == 1


@pytest.mark.parametrize("proxy", ["nginx", "caddy"])
def test_a_slow_large_upload_gets_through_the_proxy(site, authority, tmp_path, proxy):
    product, port = site
    file = packages.app_image(product.folder, "app@1.0.0", (1 << 30) if IS_REAL else (32 << 20))
    admin_port = free_port()
    with serve(product, 0) as server, ExitStack() as stack:
        slow = stack.enter_context(slow_link(int(server.admin_url.rpartition(":")[2]), MIDWAY, BEFORE_ANSWER))
        admin = {"127.0.0.1:8081": f"127.0.0.1:{slow}"}
        public = {"127.0.0.1:8080": server.url.removeprefix("http://")}
        if proxy == "caddy":
            root = stack.enter_context(caddy(tmp_path / "caddy", [port, admin_port], {**admin, **public}))
            product = product.using({"SSL_CERT_FILE": str(root)})
        else:
            tls = {"/etc/flotilla/tls": str(authority.file.parent)}
            stack.enter_context(nginx(tmp_path / "public", "proxy.conf", port, {**public, **tls}))
            stack.enter_context(
                nginx(tmp_path / "admin", "admin.conf", admin_port, {**admin, **tls}, SHORT_DEFAULTS)
            )

        manager = through(product, f"https://127.0.0.1:{admin_port}")
        command = [product.binary, "--json", "stage", "app@1.0.0", f"--file={file}"]
        run(*command, cwd=product.folder, env=manager.env, timeout=600)
        # It was not cut off and then sent again.
        assert sum(event.get("path") == "/api/v1/stage" for event in server.events()) == 1
        manager.run("promote", "stable", "app@1.0.0")
        assert {check for check, one in findings(product).items() if one["severity"] == "fault"} == set()

        if proxy == "nginx":
            # Without those lines of the file, the same upload is cut off.
            bare_port = free_port()
            bare = {f"{name} 2h;": "" for name in TIMEOUTS}
            stack.enter_context(
                nginx(tmp_path / "bare", "admin.conf", bare_port, {**admin, **tls, **bare}, SHORT_DEFAULTS)
            )
            bare_env = {**manager.env, "FLOTILLA_SERVER": f"https://127.0.0.1:{bare_port}"}
            log = tmp_path / "bare/nginx.err"
            with product.using(bare_env).start("stage", "app@1.1.0", f"--file={file}"):
                time.sleep(MIDWAY + BEFORE_ANSWER - 10 if IS_REAL else 0)
                wait_until(lambda: "upstream timed out" in log.read_text(), "nginx gives up")
