"""`doctor`, with a proxy in front of the server that is set up wrongly in one way at a time."""

import json
from dataclasses import replace

import pytest

from support import packages
from support.product import Product, one_channel
from support.programs import run, wait_until
from support.proxy import answering
from support.server import serving
from support.softhsm import PIN, SoftHsm
from support.web import Reply


def ills(product):
    """What is found, apart from the backup and the public address that no test has."""
    findings = json.loads(product.attempt("doctor").stdout)["findings"]
    return [one for one in findings if one["severity"] != "ok" and one["check"] not in ("backup", "tls")]


def edit(product):
    product.settings["ledger_key"] = product.ledger_key()
    product.write_config()
    product.run("apply")


def drops_queries(request, upstream):
    return replace(request, target=request.target.partition("?")[0]).forward(upstream)


def caches_by_path():
    kept = {}

    def answer(request, upstream):
        reply = request.forward(upstream)
        if "public" not in reply.headers.get("cache-control", ""):
            return kept.get(request.target.partition("?")[0], reply)
        return kept.setdefault(request.target.partition("?")[0], reply)

    return answer


def drops_ranges(request, upstream):
    headers = {name: value for name, value in request.headers.items() if name != "range"}
    return replace(request, headers=headers).forward(upstream)


def hides(path):
    return lambda request, upstream: Reply(404) if path in request.target else request.forward(upstream)


def marks(path, cache_control, **more):
    def answer(request, upstream):
        reply = request.forward(upstream)
        if path in request.target:
            reply.headers |= {"cache-control": cache_control, **more}
        return reply

    return answer


MISTAKES = [
    (drops_queries, "feeds", "fault", "query does not reach"),
    (caches_by_path(), "feeds", "fault", "query does not reach"),
    (hides(".snapshot.json"), "feeds", "fault", "flotilla-install cannot update"),
    (hides("/tuf/targets/"), "feeds", "fault", "catalogue-v1.stable.json"),
    (marks("/feeds/", "max-age=30, Stale-While-Revalidate=900"), "caching", "fault", "for 930 seconds"),
    (marks("/feeds/", "max-age=30", **{"cdn-cache-control": "max-age=900"}), "caching", "fault", "900"),
    (marks("/feeds/", "public, max-age=300"), "caching", "warning", "for 300 seconds"),
    (marks("/feeds/", "max-age=30, s-maxage=3600"), "caching", "fault", "for 3600 seconds"),
    (marks("/feeds/", "private, max-age=30", age="12"), "caching", "fault", "one client's answer to others"),
    (hides("/download/"), "downloads", "fault", "/download/stable/app/linux-x64 cannot be read"),
    (marks("/download/", "max-age=86400"), "downloads", "fault", "long after a halt"),
    (hides("/artifacts/"), "downloads", "fault", "cannot be read"),
    (drops_ranges, "downloads", "warning", "ignores Range"),
    (marks("/artifacts/", "no-store"), "downloads", "warning", "though it never changes"),
]


def test_each_mistake_of_a_proxy_is_found_and_nothing_else(binary, tmp_path):
    product = Product(binary, tmp_path / "product", layout=one_channel(app="app")).init()

    def mistake(request, upstream):
        return request.forward(upstream)

    with serving(binary, product.folder) as server, answering(lambda one: mistake(one, server.url)) as proxy:
        product.base_url = proxy.url
        edit(product)
        product.stage("app@1.0.0", packages.app_image(product.folder, "app@1.0.0"))
        product.change("promote", "stable", "app@1.0.0")
        assert ills(product) == []
        for wrong, check, severity, words in MISTAKES:
            mistake = wrong
            (found,) = ills(product)
            assert (found["check"], found["severity"]) == (check, severity), found
            assert words in found["message"]
            assert found["fix"]
        mistake = lambda *_: Reply(502)  # noqa: E731
        assert ills(product) == []
        assert "start the server" in product.attempt("doctor").stdout


def test_a_pin_that_others_can_read_is_found_and_its_fix_mends_it(binary, tmp_path):
    hsm = SoftHsm(tmp_path / "hsm")
    pin = tmp_path / "the pin"
    pin.write_text(PIN)
    pin.chmod(0o644)
    layout = one_channel(app="app") + hsm.table(f'pin_file = "{pin}"', is_faulty=False)
    env = {**hsm.env, "FLOTILLA_HSM_PIN": None}
    product = Product(binary, tmp_path / "product", "http://127.0.0.1:1", layout, env=env).init()
    (found,) = ills(product)
    assert "read the PIN" in found["message"]
    run("sh", "-c", found["fix"].removeprefix("run: "), cwd=product.folder)
    assert ills(product) == []


@pytest.mark.parametrize("status", [200, 404])
def test_a_webhook_is_found_only_if_it_lacks_its_secret_or_has_not_taken_an_entry(binary, tmp_path, status):
    product = Product(binary, tmp_path / "product", "http://127.0.0.1:1", one_channel(app="app")).init()
    with answering(lambda _: Reply(status)) as receiver:
        product.layout += f'[webhooks.chat]\nurl = "{receiver.url}/a-secret"\n'
        edit(product)
        (found,) = ills(product)
        assert "has no secret" in found["message"]
        product.layout += 'format = "slack"\n'
        edit(product)
        product.run("tick")
        product.run("token", "create", "pager", "--role=responder")
        # Nothing has tried to deliver it yet.
        assert ills(product) == []
        if status == 200:
            product.run("tick")
            assert len(receiver.seen) == 1
            assert ills(product) == []
        else:
            wait_until(lambda: product.attempt("tick") and ills(product), "it has failed for a while")
            (found,) = ills(product)
            assert "chat has been told of no entry" in found["message"]
            assert "a-secret" not in json.dumps(found)


def test_a_mistake_in_the_config_is_found_without_repeating_an_address(binary, tmp_path):
    product = Product(binary, tmp_path / "product", "http://127.0.0.1:1", one_channel(app="app")).init()
    with (product.folder / "flotilla.toml").open("a") as config:
        config.write('[webhooks]\nchat = "https://hooks.example.com/a-secret"\n')
    (found,) = ills(product)
    assert "expected a table" in found["message"]
    assert "a-secret" not in found["message"]
