"""`flotilla-install run`, as a service manager starts it, against a real server."""

import json
import plistlib
import shlex
import signal
import sys

from support import packages
from support.deploy import adapted
from support.machine import Machine
from support.programs import PATIENCE, fetch, free_port, is_listening, run, started, wait_until
from support.tls import behind_tls

SERVER = f"""\
#!{sys.executable}
import http.server, os, sys, threading
if CRASHES:
    threading.Timer(0.5, os._exit, [7]).start()
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"VERSION")
    def log_message(self, *_):
        pass
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def ship(product, version, *, crashes=False):
    script = SERVER.replace("VERSION", version).replace("CRASHES", str(crashes)).encode()
    file = packages.archive(product.folder / version / "server.zip", "bin/server", script)
    product.ship(product.stage(f"agent-server@{version}", file))


def test_the_unit_and_the_plist_start_a_server_that_survives_two_bad_releases(product, tmp_path):
    ship(product, "1.0.0")
    machine, port = Machine(product, tmp_path / "machine"), free_port()
    machine.run(*machine.installing())
    places = {"/usr/local/bin/flotilla-install": str(machine.binary), "8080": str(port)}

    unit = adapted("installer/acme-server.service", places)
    (tmp_path / "acme-server.service").write_text(unit)
    assert run("systemd-analyze", "verify", "./acme-server.service", cwd=tmp_path).stderr == ""
    (command,) = (
        shlex.split(line.split("=", 1)[1]) for line in unit.splitlines() if line.startswith("ExecStart=")
    )
    plist = plistlib.loads(adapted("installer/com.example.acme.server.plist", places).encode())
    assert plist["ProgramArguments"] == command

    ours = {"server": "agent-server", "/opt/acme": str(machine.folder)}
    command = [ours.get(word, word) for word in command]
    command[-2:-2] = ["--trial=2", "--check-every=1"]

    def fleet():
        releases = product.run("fleet", "stable")["channels"][0]["releases"]
        return {one["version"]: (one["running"], one["failed"]) for one in releases}

    with started(*command, cwd=machine.home, log=tmp_path / "run", env={"PORT": str(port)}) as process:
        ship(product, "1.1.0")
        wait_until(
            lambda: fleet().get("1.1.0") == (1, 0) and machine.run("status")["confirmed"], "1.1.0 runs"
        )
        for version in ["1.2.0", "1.3.0"]:
            ship(product, version, crashes=True)
            wait_until(lambda version=version: fleet().get(version) == (0, 1), f"{version} has failed")
            assert fetch(f"http://127.0.0.1:{port}/") == b"1.1.0"
        assert fleet()["1.1.0"] == (1, 0)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 143
    assert not is_listening(port)
    assert "went back to agent-server@1.1.0" in (tmp_path / "run.err").read_text()


def test_it_trusts_only_the_systems_certificates(product, tmp_path):
    ship(product, "1.0.0")
    machine, port = Machine(product, tmp_path / "machine"), free_port()
    install = ["install", f"--base-url=https://localhost:{port}", *machine.installing()[2:]]
    with behind_tls(tmp_path / "tls", port, product.base_url) as authority:
        error = json.loads(machine.attempt("--json", *install).stdout)["error"]
        assert "an authority that this machine does not trust" in error["message"]
        assert "SSL_CERT_FILE" in error["hint"]
        machine.env = {"SSL_CERT_FILE": str(tmp_path / "missing.pem"), "SSL_CERT_DIR": None}
        assert "missing.pem cannot be read" in machine.attempt("--json", *install).stdout
        machine.env = {"SSL_CERT_FILE": str(authority)}
        assert machine.run(*install)["changed"]
