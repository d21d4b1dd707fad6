"""Ed25519 by the `openssl` command, with keys and signatures in base64 as Sparkle writes them."""

import hashlib
from base64 import b64decode, b64encode
from dataclasses import dataclass
from pathlib import Path

from .programs import run

# The DER that comes before the 32 bytes of a public key (RFC 8410).
PUBLIC_KEY_PREFIX = bytes.fromhex("302a300506032b6570032100")


@dataclass
class Key:
    seed: bytes
    public: bytes

    def for_sparkle(self, length: int) -> str:
        """The 32-byte seed, or the older 96 bytes: clamped scalar, nonce prefix and public key."""
        expanded = bytearray(hashlib.sha512(self.seed).digest())
        expanded[0] &= 0b1111_1000
        expanded[31] = expanded[31] & 0b0011_1111 | 0b0100_0000
        return b64encode({32: self.seed, 96: bytes(expanded) + self.public}[length]).decode()


def generate(folder: Path) -> Key:
    run("openssl", "genpkey", "-algorithm=ed25519", "-outform=DER", "-out=private.der", cwd=folder)
    run("openssl", "pkey", "-in=private.der", "-pubout", "-outform=DER", "-out=public.der", cwd=folder)
    return Key((folder / "private.der").read_bytes()[-32:], (folder / "public.der").read_bytes()[-32:])


def verifies(folder: Path, public_key: str, signature: str, content: bytes) -> bool:
    """OpenSSL's verdict. Any other outcome, such as an unreadable key, raises."""
    (folder / "key").write_bytes(PUBLIC_KEY_PREFIX + b64decode(public_key, validate=True))
    (folder / "signature").write_bytes(b64decode(signature, validate=True))
    (folder / "content").write_bytes(content)
    inputs = ["-pubin", "-keyform=DER", "-inkey=key", "-sigfile=signature", "-rawin", "-in=content"]
    done = run("openssl", "pkeyutl", "-verify", *inputs, cwd=folder, check=False)
    verdicts = {"Signature Verified Successfully": True, "Signature Verification Failure": False}
    if done.stdout.strip() not in verdicts:
        raise AssertionError(f"OpenSSL gave no verdict\n{done.stdout}{done.stderr}")
    return verdicts[done.stdout.strip()]
