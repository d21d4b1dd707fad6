"""Staging and Chromium judge the same table of extensions, and must agree.

Each line of manifests.jsonl changes the smallest manifest, where null removes a field, or gives a whole one
as "text". It may add "files", whose contents are text or {"hex": ...}. "installs" is the verdict. Where
staging refuses what this Chromium installs, "refused" says why.
"""

import io
import json
import zipfile
from pathlib import Path

import pytest

from support.chromium import Browser, sideload
from support.product import Product, one_channel
from support.programs import wait_until

TABLE = [json.loads(line) for line in Path(__file__).with_name("manifests.jsonl").read_text().splitlines()]
SMALLEST = {"manifest_version": 3, "name": "A", "version": "1.0"}
BATCH = 100


def zipped(row) -> bytes:
    fields = {
        name: value for name, value in (SMALLEST | row.get("manifest", {})).items() if value is not None
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("manifest.json", row.get("text", json.dumps(fields)))
        for name, content in row.get("files", {}).items():
            archive.writestr(name, content if isinstance(content, str) else bytes.fromhex(content["hex"]))
    return packed.getvalue()


@pytest.fixture(params=range(0, len(TABLE), BATCH))
def rows(request):
    return TABLE[request.param : request.param + BATCH]


def test_chromium_gives_each_verdict(rows, tmp_path):
    ids = [sideload(tmp_path, zipped(row), row.get("version", "1.0")) for row in rows]

    with Browser(tmp_path) as browser:
        wait_until(
            lambda: browser.rejections() + len(browser.all_installed() & set(ids)) >= len(ids),
            "each is judged",
        )
        installed = browser.all_installed()

    assert [row for row, own in zip(rows, ids, strict=True) if (own in installed) != row["installs"]] == []


def test_staging_gives_each_verdict(rows, binary, tmp_path):
    product = Product(binary, tmp_path / "product", layout=one_channel(extension="crx")).init()

    def exit_code(row):
        (product.folder / "extension.zip").write_bytes(zipped(row))
        return product.attempt("stage", "extension", "--file=extension.zip", "--dry-run").returncode

    assert [
        row for row in rows if exit_code(row) != (0 if row["installs"] and "refused" not in row else 2)
    ] == []
