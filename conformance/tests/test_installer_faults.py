"""Whatever goes wrong with the machine, the installer says so, blames no release, and a good set starts."""

import json
import os
import re
import shutil

import pytest

from support import packages
from support.deploy import behind_nginx
from support.machine import Machine
from support.product import one_channel
from support.programs import run
from support.strace import Tracer


@pytest.fixture
def machine(binary, tmp_path):
    """It has confirmed 1.0.0, has 1.1.0 on trial, and is offered 1.2.0."""
    with behind_nginx(binary, tmp_path, one_channel(server="bundle")) as product:
        machine = Machine(product, tmp_path / "machine")
        machine.trust_no_certificate()
        ship(product, "1.0.0")
        machine.run(*machine.installing())
        machine.run("confirm")
        ship(product, "1.1.0")
        machine.run("update")
        ship(product, "1.2.0")
        yield machine


def ship(product, version, then=""):
    script = packages.program(f"server@{version}") + f"{then}\n".encode()
    file = packages.archive(product.folder / version / "server.zip", "server", script)
    product.run("stage", f"server@{version}", f"--file={file}", "--health-check=server --check")
    product.run("promote", "stable", f"server@{version}")


def errors_for(call):
    """A full disk and a read-only one take turns at the calls that they can fail."""
    if re.search(r"mkdir|write|link|rename|sync|O_CREAT|O_TMPFILE", call.line):
        return "ENOSPC" if call.number % 2 else "EROFS"
    return "EIO"


ACTIONS = {
    "update": (["update"], "1.2.0"),
    "download": (["update", "--download-only"], "1.1.0"),
    "apply": (["apply"], "1.2.0"),
    "rollback": (["rollback"], "1.0.0"),
    "confirm": (["confirm"], "1.1.0"),
    "repair": (["verify", "--repair"], "1.1.0"),
}


@pytest.mark.parametrize("action", ACTIONS)
def test_a_fault_at_any_file_operation_is_an_error_that_blames_no_release(machine, action, record_property):
    command, new = ACTIONS[action]
    confirmed = machine.run("status")["previous"][0]["path"]
    if action == "apply":
        machine.run("update", "--download-only")
    if action == "repair":
        with (machine.folder / "current/server/server").open("a") as script:
            script.write("# mine\n")
    folder, saved = machine.folder, machine.home / "saved"
    shutil.copytree(folder, saved, symlinks=True)
    tracer = Tracer(machine.command("--json", *command), machine.home, folder, machine.env)
    # Reading is left to the first of these, since the others read the same.
    calls = [call for call in tracer.uses() if action == "update" or errors_for(call) != "EIO"]

    def fail_at(call):
        shutil.rmtree(folder)
        shutil.copytree(saved, folder, symlinks=True)
        return tracer.fail_at(call, errors_for(call))

    seen, hits, missed = [], 0, []
    for call in calls:
        # The order of calls varies a little, so a fault may go elsewhere.
        tries = (fail_at(call) for _ in range(3))
        if (code := next((code for code, is_hit in tries if is_hit), None)) is None:
            missed.append(call.line[-150:])
            continue
        hits += 1
        error = json.loads(tracer.output).get("error")
        assert (code, error and error["code"]) in [(0, None), (1, "io"), (1, "machine_fault")], (call, error)
        assert run(f"{confirmed}/server", cwd=machine.home).stdout == "server@1.0.0\n", call
        state = json.loads((folder / ".flotilla-install/state.json").read_text())
        assert state["bad"] in ([], ["server@1.1.0"] if action == "rollback" else []), call

        left = (
            sorted(re.sub(r"/\.tmp\w+", "", str(path)) for path in folder.rglob("*")),
            (folder / "current").readlink(),
        )
        if (code, left) in seen:
            continue
        seen.append((code, left))
        if code != 0 and not (action == "rollback" and machine.running() == {f"server@{new}"}):
            machine.run(*command)
        assert machine.running() == {f"server@{new}"}, call
        assert machine.run("verify")["faults"] == [], call
        if action == "repair":
            assert any(
                "# mine" in path.read_text() for path in folder.glob(".flotilla-install/kept/*/server")
            ), call

    record_property("faults", hits)
    assert hits > len(calls) * 0.8, "\n".join(missed)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        pytest.param('cat /dev/zero > "$DIR/filler" 2> /dev/null || true', "No space left", id="full"),
        pytest.param('mount -o remount,bind,ro "$DIR"', "Read-only", id="read-only"),
    ],
)
def test_on_a_disk_that_takes_no_write_the_confirmed_set_still_starts(machine, spoil, cause):
    ship(machine.product, "1.3.0", then='test "$1" = --check')
    machine.run("update")
    ship(machine.product, "1.4.0")
    script = f"""
        mv "$DIR" saved; mkdir "$DIR"; mount -t tmpfs -o size=4m tmpfs "$DIR"; cp -a saved/. "$DIR"
        {spoil}
        "$0" update --json --dir "$DIR" > update.json || true
        "$0" run server --dir "$DIR" -- server > run.out 2> run.err
        "$0" status --json --dir "$DIR" > status.json
    """
    namespace = ["--mount"] if os.geteuid() == 0 else ["--map-root-user", "--mount"]
    env = {**machine.env, "DIR": str(machine.folder)}
    run("unshare", *namespace, "sh", "-ec", script, machine.binary, cwd=machine.home, env=env)

    error = json.loads((machine.home / "update.json").read_text())["error"]
    assert (error["code"], cause in error["message"]) == ("io", True)
    assert (machine.home / "run.out").read_text().split() == ["server@1.3.0"] * 3 + ["server@1.0.0"]
    assert cause in (machine.home / "run.err").read_text()
    assert json.loads((machine.home / "status.json").read_text())["bad"] == []
