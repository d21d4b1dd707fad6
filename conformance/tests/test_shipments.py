"""Chromium takes a held extension once it has the server, and Prometheus holds and halts a ramp."""

import json
import re
from contextlib import contextmanager

from support import packages
from support.chromium import Browser, register
from support.deploy import REPOSITORY
from support.programs import free_port, is_listening, started, wait_for, wait_until
from support.proxy import answering
from support.web import Reply


def manual_block(page, language, holding):
    blocks = re.findall(rf"```{language}\n(.*?)```", (REPOSITORY / "docs" / page).read_text(), re.DOTALL)
    (block,) = (block for block in blocks if holding in block)
    return block


def stage_server(product, version):
    file = packages.archive(product.folder / f"server-{version}.zip", "server", packages.program(version))
    return product.stage(f"agent-server@{version}", file)


def stage_extension(product, version, server_url, *flags):
    """It reports its server's version with the lines that the manual gives."""
    folder = packages.extension(product.folder / version, version, host_permissions=["http://127.0.0.1/*"])
    lines = manual_block("guides/shipping.md", "js", "setUpdateUrlData")
    with (folder / "worker.js").open("a") as worker:
        worker.write(lines.replace("http://127.0.0.1:9200", server_url))
    product.run("stage", f"extension@{version}", f"--file={folder}", *flags)
    return f"extension@{version}"


def test_chromium_gets_a_held_extension_once_that_reports_the_new_server(product, tmp_path):
    installed = {"version": "1.0.0"}
    with answering(lambda _: Reply(200, json.dumps(installed).encode())) as local_server:
        product.ship(stage_server(product, "1.0.0"), stage_extension(product, "1.0.0", local_server.url))
        needs_it = stage_extension(product, "1.1.0", local_server.url, "--requires=agent-server >=1.1")
        product.run("ship", "alpha", needs_it, stage_server(product, "1.1.0"))
        product.change("ship", "stable", "--from=alpha")
        extension = product.extension_id("extension")
        register(tmp_path / "profile", extension, product.update_url("stable"))

        for server, expected in [("1.0.0", "1.0.0"), ("1.1.0", "1.1.0")]:
            installed["version"] = server
            with Browser(tmp_path / "profile") as browser:
                assert browser.running(extension) == "1.0.0"
                said = f"agent-server%2540{server}"
                wait_until(lambda said=said: said in browser.update()[0], "a check names the server")
                assert browser.running(extension) == expected

    def combinations():
        return [one["have"] for one in product.run("fleet", "stable")["channels"][0]["combinations"]]

    wait_until(lambda: [one["agent-server"] for one in combinations()] == ["1.1.0"], "the fleet shows it")


@contextmanager
def prometheus(folder, metrics):
    """A real one, which scrapes what `metrics` returns ten times a second. Gives its address."""
    folder.mkdir()
    port = free_port()
    with answering(lambda _: Reply(200, metrics().encode())) as exporter:
        job = {"job_name": "app", "static_configs": [{"targets": [exporter.url.removeprefix("http://")]}]}
        settings = {"global": {"scrape_interval": "100ms"}, "scrape_configs": [job]}
        (folder / "prometheus.yml").write_text(json.dumps(settings))
        log = folder / "prometheus"
        with started("prometheus", f"--web.listen-address=127.0.0.1:{port}", cwd=folder, log=log) as process:
            wait_for(process, log, lambda: is_listening(port))
            yield f"http://127.0.0.1:{port}"


def test_prometheus_holds_a_step_until_it_has_a_good_number_and_halts_for_a_bad_one(product, tmp_path):
    rates = {"1.0.0": 0.5}

    def metrics():
        return "".join(f'crash_rate{{version="{version}"}} {rate}\n' for version, rate in rates.items())

    def tick():
        return product.run("tick")["shipments"]

    product.ship(stage_server(product, "1.0.0"))
    with prometheus(tmp_path / "prometheus", metrics) as address:
        check = manual_block("concepts/evidence.md", "toml", "prometheus =").replace("stable", "alpha")
        with (product.folder / "flotilla.toml").open("a") as config:
            config.write("\n" + check.replace("http://prometheus.internal:9090", address))
        product.run("apply")
        product.run("ship", "alpha", stage_server(product, "1.1.0"), "--ramp=10:1s,50:1h,100")

        wait_until(lambda: "the query gives no number" in tick()[0]["waits_for"], "an empty result holds it")
        rates["1.1.0"] = 0.001
        wait_until(lambda: "to 100%" in tick()[0]["waits_for"], "a good number lets it go on")
        rates["1.1.0"] = 0.2
        wait_until(lambda: tick()[0]["state"] == "stopped", "a bad number halts it")

    (halt,) = product.run("log", "--action=halt")["entries"]
    assert halt["summary"].endswith("automatically: the check crashes gives 0.2, above 0.01")
