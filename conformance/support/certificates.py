"""A certificate authority whose certificates have whatever hosts and dates a test needs."""

import socket
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from .programs import PATIENCE

PEM = serialization.Encoding.PEM


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


class Authority:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.file = folder / "ca.pem"
        self.chain = folder / "fullchain.pem"
        self.key = folder / "key.pem"
        self._key = ec.generate_private_key(ec.SECP256R1())
        own = self._begin("Test CA", self._key, -30, 365).add_extension(
            x509.BasicConstraints(True, None), True
        )
        self.file.write_bytes(own.sign(self._key, hashes.SHA256()).public_bytes(PEM))

    @staticmethod
    def _begin(
        name: str, key: ec.EllipticCurvePrivateKey, start: int, end: int, issuer: str = "Test CA"
    ) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        first, last = now + timedelta(days=start), now + timedelta(days=end)
        serial = x509.random_serial_number()
        return x509.CertificateBuilder(_name(issuer), _name(name), key.public_key(), serial, first, last)

    def issue(
        self,
        host: str = "127.0.0.1",
        start: int = -1,
        end: int = 89,
        intermediate_end: int = 365,
        purpose: x509.ObjectIdentifier = ExtendedKeyUsageOID.SERVER_AUTH,
    ) -> x509.Certificate:
        """Writes `chain` and `key` anew. The certificate lasts from day `start` to day `end`."""
        issuer_key = ec.generate_private_key(ec.SECP256R1())
        issuer = (
            self._begin("Test intermediate", issuer_key, -30, intermediate_end)
            .add_extension(x509.BasicConstraints(True, None), True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(issuer_key.public_key()), False)
            .sign(self._key, hashes.SHA256())
        )
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.IPAddress(ip_address(host)) if host[0].isdigit() else x509.DNSName(host)
        issued = (
            self._begin(host, key, start, end, "Test intermediate")
            .add_extension(x509.SubjectAlternativeName([name]), False)
            .add_extension(x509.ExtendedKeyUsage([purpose]), False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), False)
            .sign(issuer_key, hashes.SHA256())
        )
        self.chain.write_bytes(issued.public_bytes(PEM) + issuer.public_bytes(PEM))
        plain = serialization.NoEncryption()
        self.key.write_bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, plain))
        return issued

    def flags(self, plane: str = "") -> list[str]:
        return [f"--{plane}tls-cert={self.chain}", f"--{plane}tls-key={self.key}"]

    def connect(self, port: int) -> ssl.SSLSocket:
        """Fails unless the server's certificate is good for 127.0.0.1."""
        context = ssl.create_default_context(cafile=self.file)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        plain = socket.create_connection(("127.0.0.1", port), PATIENCE)
        return context.wrap_socket(plain, server_hostname="127.0.0.1", suppress_ragged_eofs=False)

    def served(self, port: int) -> x509.Certificate:
        with self.connect(port) as connection:
            return x509.load_der_x509_certificate(connection.getpeercert(binary_form=True) or b"")
