"""A certificate authority of a test's own, and nginx with a certificate from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .deploy import nginx
from .programs import run

NEW_KEY = ["req", "-x509", "-newkey", "rsa:2048", "-nodes"]


@contextmanager
def behind_tls(folder: Path, port: int, upstream: str) -> Iterator[Path]:
    """Serves `upstream` as https://localhost:`port`. Gives the authority's certificate."""
    folder.mkdir()
    run("openssl", *NEW_KEY, "-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem", cwd=folder)
    issued = ["-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", "key.pem", "-out", "fullchain.pem"]
    for extension in [
        "subjectAltName=DNS:localhost",
        "basicConstraints=CA:false",
        "extendedKeyUsage=serverAuth",
    ]:
        issued += ["-addext", extension]
    run("openssl", *NEW_KEY, "-subj", "/CN=localhost", *issued, cwd=folder)
    places = {"127.0.0.1:8080": upstream.removeprefix("http://"), "/etc/flotilla/tls": str(folder)}
    with nginx(folder / "nginx", "proxy.conf", port, places):
        yield folder / "ca.pem"
