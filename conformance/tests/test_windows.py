"""The installer, built for Windows and run under Wine."""

import hashlib
import json
import os
import re
import ssl
import struct
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support import packages
from support.deploy import REPOSITORY
from support.programs import free_port, run, wait_until
from support.proxy import answering
from support.tls import behind_tls
from support.web import send
from support.wine import wine


@pytest.fixture(scope="session")
def test_programs():
    if not (listed := os.environ.get("FLOTILLA_WINDOWS_TESTS")):
        pytest.fail("FLOTILLA_WINDOWS_TESTS is not set; conformance/build-for-windows prints its value")
    return [Path(line) for line in listed.splitlines()]


@pytest.fixture
def windows(tmp_path):
    (tmp_path / "wine").mkdir()
    with wine(tmp_path / "wine") as started:
        yield started


def test_the_installers_own_tests_pass(windows, test_programs, record_property):
    printed = "".join(windows.run(program, "--test-threads=3", timeout=1200) for program in test_programs)
    passed = re.findall(r"^test (\w+)::\S+ \.\.\. ok$", printed, re.MULTILINE)
    assert {"run", "own", "in_use", "unpack", "windows"} <= set(passed)
    record_property("tests", len(passed))


def trust(windows, certificate):
    """Adds it to the machine's root store, where each property has a number, a 1 and a length."""
    der = ssl.PEM_cert_to_DER_cert(certificate.read_text())
    thumbprint = hashlib.sha1(der, usedforsecurity=False).digest()
    blob = b"".join(
        struct.pack("<III", number, 1, len(value)) + value for number, value in [(3, thumbprint), (32, der)]
    )
    key = rf"HKLM\Software\Microsoft\SystemCertificates\Root\Certificates\{thumbprint.hex().upper()}"
    windows.run("reg", "add", key, "/v", "Blob", "/t", "REG_BINARY", "/d", blob.hex(), "/f")


def test_it_takes_certificates_and_a_proxy_from_the_system_and_the_fleet_sees_it(
    windows, test_programs, product, tmp_path
):
    file = packages.archive(tmp_path / "server.zip", "agent-server", packages.program("1.0.0"))
    product.ship(product.stage("agent-server@1.0.0", file))
    (windows.folder / "root.json").write_text(json.dumps(product.run("root", "show")))
    installer = [test_programs[0].parents[1] / "flotilla-install.exe", "--json", r"--dir=C:\Acme"]

    def install(url):
        options = [f"--base-url={url}", "--root=root.json", "--channel=stable"]
        return json.loads(
            run(
                "wine", *installer, "install", *options, cwd=windows.folder, env=windows.env, check=False
            ).stdout
        )

    port = free_port()
    with behind_tls(tmp_path / "tls", port, product.base_url) as authority:
        assert "certificate" in install(f"https://localhost:{port}")["error"]["message"]
        trust(windows, authority)
        assert install(f"https://localhost:{port}").get("changed") is True

    def forward(request):
        return send(request.method, product.base_url + urlsplit(request.target).path, request.body)

    with answering(forward) as proxy:
        settings = ["reg", "add", r"HKCU\Software\Microsoft\Windows\CurrentVersion\Internet Settings", "/f"]
        windows.run(*settings, "/v", "ProxyEnable", "/t", "REG_DWORD", "/d", "1")
        windows.run(*settings, "/v", "ProxyServer", "/d", proxy.url.removeprefix("http://"))
        assert install(product.base_url)["changed"] is False
    assert f"{product.base_url}/tuf/timestamp.json" in [request.target for request in proxy.seen]

    def platforms():
        return product.run("fleet", "stable")["channels"][0]["platforms"]

    wait_until(lambda: platforms() == [{"platform": "windows-x64", "installs": 1}], "it is counted")


def test_actionlint_accepts_the_workflow_for_real_windows_and_macos(tmp_path):
    run("actionlint", REPOSITORY / ".github/workflows/installer.yml", cwd=tmp_path)
