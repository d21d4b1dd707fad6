"""Just enough of an S3 client to look at buckets without going through Flotilla."""

import base64
import hashlib
import hmac
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, urlencode
from xml.etree import ElementTree

from .web import Reply, send

REGION = "us-east-1"


@dataclass(frozen=True)
class Client:
    url: str
    access_key: str
    secret_key: str
    token: str | None = None

    def env(self) -> dict[str, str | None]:
        """What a program needs to act as this client."""
        return {
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_SESSION_TOKEN": self.token,
        }

    def send(
        self,
        method: str,
        target: str,
        body: bytes = b"",
        headers: Mapping[str, str] | None = None,
        service: str = "s3",
    ) -> Reply:
        """Signs a request with Signature Version 4. `target` is already percent-encoded."""
        now, digest = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), hashlib.sha256(body).hexdigest()
        signed = {"host": self.url.removeprefix("http://"), "x-amz-content-sha256": digest, "x-amz-date": now}
        signed |= {**(headers or {}), **({"x-amz-security-token": self.token} if self.token else {})}
        path, _, query = target.partition("?")
        query = urlencode(sorted(parse_qsl(query, keep_blank_values=True)), quote_via=quote)
        names, scope = sorted(signed), f"{now[:8]}/{REGION}/{service}/aws4_request"
        lines = [method, path, query, *(f"{name}:{signed[name]}" for name in names), "", ";".join(names)]
        canonical = hashlib.sha256("\n".join([*lines, digest]).encode()).hexdigest()
        key = f"AWS4{self.secret_key}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{canonical}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        signed["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self.access_key}/{scope}, "
            f"SignedHeaders={';'.join(names)}, Signature={key.hex()}"
        )
        return send(method, self.url + target, body, signed)

    def new_bucket(self, role: str, headers: Mapping[str, str] | None = None) -> "Bucket":
        name = f"{role}-{uuid.uuid4().hex[:12]}"
        succeeded(self.send("PUT", f"/{name}", headers=headers))
        return Bucket(self, name)

    def new_locked_bucket(self, role: str) -> "Bucket":
        """Object Lock keeps every version of its objects for a day."""
        bucket = self.new_bucket(role, {"x-amz-bucket-object-lock-enabled": "true"})
        rule = "<Rule><DefaultRetention><Mode>GOVERNANCE</Mode><Days>1</Days></DefaultRetention></Rule>"
        lock = f"<ObjectLockEnabled>Enabled</ObjectLockEnabled>{rule}"
        body = f"<ObjectLockConfiguration>{lock}</ObjectLockConfiguration>".encode()
        checksum = base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()
        succeeded(self.send("PUT", f"/{bucket.name}?object-lock=", body, {"content-md5": checksum}))
        return bucket

    def limited_to(self, policy: str) -> "Client":
        """Temporary credentials that may do only what `policy` allows."""
        form = urlencode({"Action": "AssumeRole", "Version": "2011-06-15", "Policy": policy}).encode()
        headers = {"content-type": "application/x-www-form-urlencoded"}
        found = ElementTree.fromstring(succeeded(self.send("POST", "/", form, headers, "sts")).body)
        fields = ["AccessKeyId", "SecretAccessKey", "SessionToken"]
        return Client(self.url, *(found.findtext(f".//{{*}}{name}", "") for name in fields))


@dataclass(frozen=True)
class Bucket:
    client: Client
    name: str

    @property
    def address(self) -> str:
        return f"s3://{self.name}"

    def target(self, key: str) -> str:
        return f"/{self.name}/{quote(key)}"

    def tags(self, prefix: str = "") -> dict[str, str]:
        """The ETag of each key."""
        reply = succeeded(self.client.send("GET", f"/{self.name}?list-type=2&prefix={quote(prefix, '')}"))
        page = ElementTree.fromstring(reply.body)
        if page.findtext("{*}IsTruncated") != "false":
            raise AssertionError(f"{self.name} holds more than a page of keys")
        found = page.iterfind("{*}Contents")
        return {entry.findtext("{*}Key", ""): entry.findtext("{*}ETag", "") for entry in found}

    def objects(self, prefix: str = "") -> dict[str, Reply]:
        return {key: succeeded(self.client.send("GET", self.target(key))) for key in self.tags(prefix)}

    def restore(self, objects: Mapping[str, Reply]) -> None:
        """Puts the bucket back as `objects()` found it."""
        tags = self.tags()
        for key in tags.keys() - objects.keys():
            succeeded(self.client.send("DELETE", self.target(key)))
        for key, old in objects.items():
            if tags.get(key) != old.headers["etag"]:
                kept = ("cache-control", "content-disposition", "content-type", "x-amz-meta-")
                headers = {name: value for name, value in old.headers.items() if name.startswith(kept)}
                succeeded(self.client.send("PUT", self.target(key), old.body, headers))


def succeeded(reply: Reply) -> Reply:
    if reply.status >= 300:
        raise AssertionError(f"the store answered {reply.status}: {reply.body!r}")
    return reply


def refusal(status: int, code: str) -> Reply:
    return Reply(status, f"<Error><Code>{code}</Code><Message>injected</Message></Error>".encode())
