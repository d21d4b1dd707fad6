"""A product whose store and site are buckets."""

import json
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .packages import app_image
from .product import Product
from .programs import Variables
from .s3 import Bucket, Client, succeeded
from .server import Server, serving
from .web import Reply


@dataclass
class Hosted:
    product: Product
    store: Bucket
    site: Bucket

    def release(self, version: str, size: int = 0) -> Path:
        """Stages and promotes a version of `app`, and returns its file."""
        file = app_image(self.product.folder, f"app@{version}", size)
        self.product.run("promote", "stable", self.product.stage(f"app@{version}", file))
        return file

    def replica(self, name: str, *args: str, env: Variables | None = None) -> AbstractContextManager[Server]:
        """A server in an empty folder, with no config and no private key."""
        product = self.product
        follow = [f"--store={self.store.address}", f"--ledger-key={product.ledger_key()}", *args]
        return serving(
            product.binary, product.folder.parent / name, *follow, env={**product.env, **(env or {})}
        )

    def entries(self) -> list[Any]:
        """The body of each ledger entry, read straight from the bucket."""
        return [json.loads(stored.body)["body"] for stored in self.store.objects("ledger/").values()]

    def missing_files(self) -> set[str]:
        """The files that a feed or the TUF metadata on the site names, and the site lacks."""
        return (self.named_files() | set(self.targets().values())) - self.site.tags().keys()

    def signed(self, name: str) -> Any:
        return json.loads(self.read(f"tuf/{name}.json"))["signed"]

    def read(self, key: str) -> bytes:
        return succeeded(self.site.client.send("GET", self.site.target(key))).body

    def targets(self) -> dict[str, str]:
        """The key of each target that the site's timestamp leads to."""
        snapshot = self.signed("timestamp")["meta"]["snapshot.json"]["version"]
        version = self.signed(f"{snapshot}.snapshot")["meta"]["targets.json"]["version"]
        listed = self.signed(f"{version}.targets")["targets"]
        return {name: f"tuf/targets/{one['hashes']['sha256']}.{name}" for name, one in listed.items()}

    def named_files(self) -> set[str]:
        feeds = b"\n".join(feed.body for feed in self.site.objects("feeds/").values()).decode()
        return {unquote(key) for key in re.findall(r"""/(artifacts/[^\s"'<]+)""", feeds)}

    def save(self) -> tuple[dict[str, Reply], dict[str, Reply]]:
        return self.store.objects(), self.site.objects()

    def restore(self, saved: tuple[dict[str, Reply], dict[str, Reply]]) -> None:
        self.store.restore(saved[0])
        self.site.restore(saved[1])


def host(binary: Path, folder: Path, client: Client, layout: str) -> Hosted:
    """Makes the buckets and starts the ledger."""
    store, site = client.new_bucket("store"), client.new_bucket("site")
    settings: dict[str, str | bool] = {"store": store.address, "site": site.address}
    product = Product(binary, folder, layout=layout, settings=settings, env=client.env())
    return Hosted(product.init(), store, site)
