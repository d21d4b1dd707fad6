"""The `flotilla-install` program, from a static site behind nginx."""

import codecs
import json
import random
import re
import shutil
from pathlib import Path

import pytest

from support import packages
from support.deploy import behind_nginx
from support.machine import Machine
from support.programs import run, wait_until
from support.strace import Tracer

LAYOUT = """\
channels = ["stable"]

[components]
agent-server = { kind = "bundle", health_check = "agent-server --version" }
cli = { kind = "cli", platforms = ["linux-x64", "linux-arm64"], health_check = "cli" }
"""


@pytest.fixture
def machine(binary, tmp_path):
    with behind_nginx(binary, tmp_path, LAYOUT) as product:
        yield Machine(product, tmp_path / "machine")


def both(version):
    return {f"agent-server@{version}", f"cli@{version}"}


def names(components):
    return {f"{one['name']}@{one['version']}" for one in components}


def ship(product, version, then=""):
    """The server is large enough for a delta, and the CLI is not. The server ends by running `then`."""
    folder, padding = product.folder / version, random.Random(0).randbytes(2500).hex()
    script = packages.program(f"agent-server@{version}") + f"{then}\n#{padding}\n".encode()
    server = packages.archive(folder / "server.zip", "agent-server", script)
    cli = packages.archive(folder / "cli.zip", "cli", packages.program(f"cli@{version}"))
    product.stage(f"agent-server@{version}", server)
    product.stage(f"cli@{version}", {"linux-x64": cli, "linux-arm64": cli})
    product.run("promote", "stable", *sorted(both(version)))


def test_install_update_status_path_and_rollback(machine, tmp_path):
    ship(machine.product, "1.0.0")
    done = machine.attempt(*machine.installing())
    assert (done.returncode, done.stderr) == (0, "")
    assert "cli none -> 1.0.0" in done.stdout
    assert machine.running() == both("1.0.0")
    assert machine.attempt("update").stdout == "Up to date.\n"

    ship(machine.product, "1.1.0")
    changes = [{"name": name, "from": "1.0.0", "to": "1.1.0"} for name in ["agent-server", "cli"]]
    for flags, version in [(["--dry-run"], "1.0.0"), ([], "1.1.0")]:
        outcome = machine.run("update", *flags)
        assert (outcome["changed"], outcome["changes"]) == (not flags, changes)
        assert machine.running() == both(version)
    requests = (tmp_path / "nginx/access.log").read_text()
    assert "/agent-server/1.1.0/any/from-1.0.0.delta" in requests
    assert "/agent-server/1.1.0/any/server.zip" not in requests

    status = machine.run("status")
    assert [names(status[key]) for key in ["components", "previous"]] == [both("1.1.0"), both("1.0.0")]
    path = machine.attempt("path", "cli").stdout.removesuffix("\n")
    assert Path(path) == (machine.folder / "current/cli").resolve()
    assert machine.run("path", "cli") == {"path": path}

    assert names(machine.run("rollback")["components"]) == machine.running() == both("1.0.0")
    assert not machine.run("update")["changed"]
    assert set(machine.run("status")["bad"]) == both("1.1.0")
    machine.run("update", "--retry")
    assert machine.running() == both("1.1.0")

    machine.product.run("rollback", "stable")
    assert not machine.run("update")["changed"]
    machine.product.run("rollback", "stable", "--rescue")
    machine.run("update")
    assert machine.running() == both("1.0.0")


def test_what_an_app_wrote_is_kept_and_text_and_json_say_where(machine):
    ship(machine.product, "1.0.0")
    machine.run(*machine.installing())

    def write_and_ship(version):
        written = (machine.folder / "current/cli/app.db").resolve()
        written.write_text(f"before {version}")
        ship(machine.product, version)
        return written

    first = write_and_ship("1.1.0")
    assert f"no longer under current, but in {first.parent} (app.db)" in machine.attempt("update").stdout

    second = write_and_ship("1.2.0")
    outcome = machine.run("update")
    assert outcome["left_behind"] == [{"folder": str(second.parent), "files": [str(second)]}]
    (kept,) = outcome["kept"]
    assert [Path(file).read_text() for file in kept["files"]] == ["before 1.1.0"]

    ship(machine.product, "1.3.0")
    said = machine.attempt("update").stdout
    older, newer = machine.run("status")["kept"]
    assert older == kept["folder"]
    assert f"is kept in {newer} (app.db)" in said
    assert Path(newer, "app.db").read_text() == "before 1.2.0"
    assert f"Kept for you: {newer}" in machine.attempt("status").stdout


def test_each_failure_has_its_exit_code_and_changes_nothing(machine):
    product = machine.product
    for command in ["update", "status", "rollback", "lock"]:
        assert machine.failure(command) == (2, "not_installed")
    assert machine.failure("install") == (2, "usage")
    assert machine.failure(*machine.installing()) == (3, "nothing_offered")
    ship(product, "1.0.0")
    machine.run(*machine.installing())
    assert machine.failure("rollback") == (3, "no_previous_set")
    assert machine.failure("path", "cly") == (2, "unknown_component")
    assert machine.failure(*machine.installing()[:-1], "--channel=stabel") == (2, "unknown_channel")
    assert machine.failure("update", f"--lock={machine.root}") == (2, "bad_lock")

    ship(product, "1.1.0", then="echo no database; exit 7")
    done = machine.attempt("update")
    assert (done.returncode, done.stdout) == (1, "")
    assert "agent-server@1.1.0 failed its health check" in done.stderr
    assert "no database" in done.stderr
    assert machine.run("status")["bad"] == ["agent-server@1.1.0"]

    ship(product, "1.2.0")
    for file in product.folder.glob("site/artifacts/cli/1.2.0/*/cli.zip"):
        file.write_bytes(file.read_bytes().replace(b"1.2.0", b"6.6.6"))
    assert machine.failure("update") == (3, "changed_file")
    (product.folder / "site/tuf/timestamp.json").unlink()
    assert machine.failure("update") == (1, "not_found")
    assert machine.running() == both("1.0.0")

    product.run("publish")
    machine.run("update")
    assert machine.running() == both("1.2.0")


@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [
        pytest.param(b"", "utf-8", "\n", id="plain"),
        pytest.param(b"", "utf-8", "\r\n", id="crlf"),
        pytest.param(codecs.BOM_UTF8, "utf-8", "\r\n", id="bom"),
        pytest.param(codecs.BOM_UTF16_LE, "utf-16-le", "\r\n", id="utf-16-le"),
        pytest.param(codecs.BOM_UTF16_BE, "utf-16-be", "\n", id="utf-16-be"),
    ],
)
def test_a_lock_file_reproduces_a_set_however_it_and_the_root_were_saved(
    machine, tmp_path, mark, encoding, newline
):
    ship(machine.product, "1.0.0")
    machine.run(*machine.installing())
    lock = machine.attempt("lock").stdout
    ship(machine.product, "1.1.0")

    other = Machine(machine.product, tmp_path / "other")
    for path, text in [(other.root, other.root.read_text()), (other.home / "acme.lock", lock)]:
        path.write_bytes(mark + text.replace("\n", newline).encode(encoding))
    other.run(*other.installing()[:-1], "--lock=acme.lock")
    assert other.running() == both("1.0.0")
    assert other.run("lock") == json.loads(lock)
    other.run("update")
    assert other.running() == both("1.1.0")


def test_a_server_counts_what_the_installer_reports(product, tmp_path):
    file = packages.archive(tmp_path / "server.zip", "agent-server", packages.program("1.0.0"))
    product.ship(product.stage("agent-server@1.0.0", file))
    machine = Machine(product, tmp_path / "machine")
    machine.run(*machine.installing())
    assert machine.running() == {"1.0.0"}

    def installed():
        return [one["installed"] for one in product.run("fleet", "stable")["channels"][0]["releases"]]

    wait_until(lambda: installed() == [1], "the report is counted")


def prepare(machine, action):
    """Returns the command, and the sets before and after it.

    The update also has an old set to remove, with a file in it that an app wrote.
    """
    ship(machine.product, "1.0.0")
    if action == "install":
        return machine.installing(), set(), both("1.0.0")
    machine.run(*machine.installing())
    (machine.folder / "current/cli/app.db").write_text("rows")
    ship(machine.product, "1.1.0")
    machine.run("update")
    if action == "rollback":
        return ["rollback"], both("1.1.0"), both("1.0.0")
    ship(machine.product, "1.2.0")
    return ["update"], both("1.1.0"), both("1.2.0")


def contents(folder):
    """All that lasts of an installation: every link and file but its memory and its lock."""
    found = {path: path.readlink() for path in folder.rglob("*") if path.is_symlink()}
    for path in folder.glob(".flotilla-install/*/**/*"):
        if path.is_file() and path.resolve() == path:
            found[path] = (path.read_bytes(), path.stat().st_mode)
    return found


def leftovers(folder):
    """Everything in a folder, less the random names."""
    found = []
    for path in folder.rglob("*"):
        held = str(path.readlink()) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        found.append(repr((re.sub(r"/\.tmp\w+", "/.tmp", str(path)), path.lstat().st_mode, held)))
    return sorted(found)


# Each share takes every other step, so that two cores can work.
@pytest.mark.parametrize("action", ["install", "update", "rollback"])
@pytest.mark.parametrize("share", [0, 1])
def test_a_kill_before_any_change_to_a_file_leaves_the_old_set_or_the_new(
    machine, action, share, record_property
):
    machine.trust_no_certificate()
    command, old, new = prepare(machine, action)
    folder, saved = machine.folder, machine.home / "saved"
    folder.mkdir(exist_ok=True)
    shutil.copytree(folder, saved, symlinks=True)

    tracer = Tracer(machine.command(*command), machine.home, folder, machine.env)
    steps, elsewhere = tracer.rehearse()
    # strace counts calls thread by thread, so only those of the main thread can be chosen.
    assert [call for call in elsewhere if "/.flotilla-install/tmp/" not in call.line] == []
    assert machine.running() == new
    machine.run("update")
    finished = contents(folder)
    assert action == "install" or any(path.name == "app.db" for path in finished)
    record_property("steps", len(steps))

    def kill_before(index, step):
        """Waking another thread is a write too, so a write's number can differ from the rehearsal's."""
        number = step.number
        for _ in range(20):
            shutil.rmtree(folder)
            shutil.copytree(saved, folder, symlinks=True)
            made, is_hit = tracer.kill_at(step.name, number)
            if (made, is_hit) == (index, True):
                return
            number += 1 if made <= index else -1
        pytest.fail(f"no kill landed on {step}")

    outcomes, seen = [], []
    for index, step in list(enumerate(steps))[share::2]:
        kill_before(index, step)
        # A sync, for one, leaves what the step before it left.
        if (left := leftovers(folder)) in seen:
            continue
        seen.append(left)
        running = machine.running()
        assert running in (old, new), step
        outcomes.append(running == new)
        if running:
            status = machine.run("status")
            assert names(status["components"]) == running, step
            for one in status["previous"]:
                said = run(Path(one["path"], one["name"]), cwd=machine.home).stdout
                assert said == f"{one['name']}@{one['version']}\n", step

        # A rollback that has happened is not repeated, and no update may undo it.
        if action != "rollback" or running == old:
            machine.run(*command)
        if action == "rollback":
            machine.run("update")
        assert contents(folder) == finished, step

    assert outcomes == sorted(outcomes)
    assert not outcomes[0]
    # The switch is a rollback's last change but for a sync, so only one share is killed after it.
    assert outcomes[-1] or (action == "rollback" and index < len(steps) - 1)


def test_a_cli_that_was_staged_as_a_tar_xz_installs_with_its_other_files(machine):
    product = machine.product
    file = packages.archive(
        product.folder / "cli.tar.xz", "cli", packages.program("cli@1.0.0"), {"LICENSE": b"MIT"}
    )
    product.run("promote", "stable", product.stage("cli@1.0.0", {"linux-x64": file, "linux-arm64": file}))

    machine.run(*machine.installing())

    assert run(machine.folder / "current/cli/cli", cwd=machine.home).stdout == "cli@1.0.0\n"
    assert (machine.folder / "current/cli/LICENSE").read_text() == "MIT"
