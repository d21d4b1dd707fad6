"""A certificate authority of a test's own, and nginx with a certificate from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .deploy import nginx
from .programs import run
from .proxy import answering
from .web import Reply

NEW_KEY = ["req", "-x509", "-newkey", "rsa:2048", "-nodes"]


def revocation_list(folder: Path) -> bytes:
    """An empty one, signed by the authority in `folder`."""
    (folder / "index.txt").touch()
    (folder / "ca.cnf").write_text(
        "[ca]\ndefault_ca = own\n[own]\ndatabase = index.txt\ndefault_md = sha256\n"
    )
    authority = ["-config", "ca.cnf", "-cert", "ca.pem", "-keyfile", "ca.key"]
    run("openssl", "ca", "-gencrl", *authority, "-crldays", "1", "-out", "crl.pem", cwd=folder)
    run("openssl", "crl", "-in", "crl.pem", "-outform", "DER", "-out", "crl.der", cwd=folder)
    return (folder / "crl.der").read_bytes()


@contextmanager
def behind_tls(folder: Path, port: int, upstream: str) -> Iterator[Path]:
    """Serves `upstream` as https://localhost:`port`. Gives the authority's certificate."""
    folder.mkdir()
    run("openssl", *NEW_KEY, "-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem", cwd=folder)
    revoked = revocation_list(folder)
    # Wine refuses a certificate whose revocation it cannot check.
    with answering(lambda _: Reply(200, revoked)) as lists:
        issued = ["-CA", "ca.pem", "-CAkey", "ca.key", "-keyout", "key.pem", "-out", "fullchain.pem"]
        for extension in [
            "subjectAltName=DNS:localhost",
            "basicConstraints=CA:false",
            "extendedKeyUsage=serverAuth",
            f"crlDistributionPoints=URI:{lists.url}/ca.crl",
        ]:
            issued += ["-addext", extension]
        run("openssl", *NEW_KEY, "-subj", "/CN=localhost", *issued, cwd=folder)
        places = {"127.0.0.1:8080": upstream.removeprefix("http://"), "/etc/flotilla/tls": str(folder)}
        with nginx(folder / "nginx", "proxy.conf", port, places):
            yield folder / "ca.pem"
