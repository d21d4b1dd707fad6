"""The manual's commands, run as they are written."""

import json
import os

import pytest

from support import manual, reference
from support.deploy import REPOSITORY
from support.product import Product
from support.programs import fetch, run
from support.server import serving

WALKS = [page for page in manual.pages() if manual.steps(page.read_text())]


@pytest.mark.parametrize("page", WALKS, ids=lambda page: page.stem)
def test_each_command_prints_what_the_page_shows(binary, tmp_path, page):
    manual.follow(page.read_text(), binary, tmp_path)


@pytest.mark.parametrize(
    ("page", "why"),
    [
        ("```console\n$ echo one\ntwo\n```", "the page shows: two"),
        ("```console\n$ false\n```", "exited 1"),
        ("```console\n$ echo error: no\nerror: no\n```", "exited 0"),
        ("<!-- setup\nfalse\ntrue\n-->", "exited 1"),
    ],
)
def test_a_page_that_is_wrong_fails(binary, tmp_path, page, why):
    with pytest.raises(AssertionError, match=why):
        manual.follow(page, binary, tmp_path)


def test_the_commands_that_cannot_be_run_here_are_at_least_understood(binary, tmp_path):
    refused = []
    commands = [(page, words) for page in manual.pages() for words in manual.unrun_commands(page.read_text())]
    for page, (program, *words) in commands:
        done = run(binary.with_name(program), *words, "--help", cwd=tmp_path, check=False)
        # A placeholder, such as KEY, is no valid value.
        if done.returncode != 0 and "invalid value" not in done.stderr:
            refused.append(f"{page.name}: {words}: {done.stderr}")
    assert commands
    assert refused == []


def test_the_generated_pages_are_up_to_date(binary, tmp_path):
    product = Product(binary, tmp_path / "product").init()
    with serving(binary, product.folder, "--admin-listen=127.0.0.1:0") as server:
        routes = reference.routes(json.loads(fetch(f"{server.admin_url}/api/openapi.json")))
    for name, text in [("commands", reference.commands(binary)), ("routes", routes)]:
        page = REPOSITORY / f"docs/reference/{name}.md"
        if "REWRITE_REFERENCE" in os.environ:
            page.write_text(text)
        assert page.read_text() == text, "run: REWRITE_REFERENCE=1 conformance/run -k generated"


def test_every_page_is_in_the_book():
    summary = (manual.DOCS / "SUMMARY.md").read_text()
    pages = [str(page.relative_to(manual.DOCS)) for page in manual.DOCS.rglob("*.md")]
    assert [page for page in pages if f"({page})" not in summary] == ["SUMMARY.md"]
