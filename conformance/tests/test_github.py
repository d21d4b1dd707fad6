"""Releases from a repository, by the workflows that `init --preset github` writes, with no server."""

import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import packages
from support.chromium import Browser, register
from support.deploy import REPOSITORY
from support.github import GitHub, github
from support.programs import fetch, run

DRIVER = Path(__file__).parents[1] / "node/electron-update.js"


@dataclass
class Laptop:
    hub: GitHub
    clone: Path
    binary: Path

    def type(self, line):
        """As a person would, with Flotilla on the path and the keys in the home folder."""
        tools = self.hub.tools
        env = {**tools, "PATH": f"{self.binary.parent}:{tools['PATH']}", "HOME": str(self.clone.parent)}
        return run("bash", "-eo", "pipefail", "-c", line, cwd=self.clone, env=env).stdout

    def build(self, version):
        """Lays out what `ci/build` copies, and returns the app."""
        dist = self.hub.folder / f"builds/{version}/linux-x64"
        packages.extension(dist / "sidebar", version)
        (dist / "desk").mkdir()
        return packages.installer(dist / f"desk/Desk App-{version}.AppImage", version.encode())

    def tag(self, version):
        app = self.build(version)
        self.type(f"git push origin HEAD:refs/tags/v{version}")
        return app


def first_commands():
    """The first block of commands on the manual's page."""
    page = (REPOSITORY / "docs/guides/github.md").read_text()
    return page.split("```sh\n")[1].split("```")[0].replace("\\\n", "").splitlines()


@pytest.fixture
def laptop(binary, tmp_path):
    """It has followed the manual, and the first release is out."""
    with github(binary, tmp_path / "github") as hub:
        hub.env["BUILDS"] = str(hub.folder / "builds")
        laptop = Laptop(hub, tmp_path / "laptop/desk", binary)
        (laptop.clone / "ci").mkdir(parents=True)
        (laptop.clone / "ci/build").write_text('#!/bin/sh\ncp -r "$BUILDS/$2/$1" dist\n')
        (laptop.clone / "ci/build").chmod(0o755)
        laptop.type(f"git init -b main && git remote add origin {hub.remote}")
        laptop.type("git config user.name Release && git config user.email release@example.com")

        laptop.build("1.0.0")
        assert len(first_commands()) <= 5
        for line in first_commands():
            ours = f"{hub.pages_url} --platform linux-x64 --component sidebar=crx"
            laptop.type(line.replace("https://acme.github.io/desk", ours))
        hub.run("flotilla-release.yml", "v1.0.0")
        yield laptop


def electron(laptop, home):
    """What an app at 0.9.0 is offered, and what it downloads."""
    home.mkdir()
    (home / "Desk.AppImage").write_text("old")
    feed, env = f"{laptop.hub.pages_url}/feeds/stable/desk", {"APPIMAGE": str(home / "Desk.AppImage")}
    done = json.loads(run("node", DRIVER, "appimage", feed, "0.9.0", cwd=home, env=env).stdout)
    assert done["exchanges"][-1]["path"].startswith("/objects/")
    return done["offered"], Path(done["file"]).read_bytes()


def test_three_releases_and_a_halt_reach_chromium_and_electron(laptop, tmp_path):
    hub = laptop.hub
    run("actionlint", cwd=laptop.clone)
    keys = json.loads(laptop.type("flotilla keys list --json"))["keys"]
    (extension,) = (key["extension_id"] for key in keys if key["component"] == "sidebar")
    register(tmp_path / "profile", extension, f"{hub.pages_url}/feeds/stable/update-manifest.xml")

    with Browser(tmp_path / "profile") as browser:
        assert browser.running(extension) == "1.0.0"
        assert electron(laptop, tmp_path / "first")[0] == "1.0.0"

        good = laptop.tag("1.1.0").read_bytes()
        hub.run("flotilla-release.yml", "v1.1.0")
        assert electron(laptop, tmp_path / "second") == ("1.1.0", good)

        bad = laptop.tag("1.2.0").read_bytes()
        hub.run("flotilla-release.yml", "v1.2.0")
        assert electron(laptop, tmp_path / "third") == ("1.2.0", bad)

        stale = hub.clone()
        hub.run("flotilla-halt.yml")
        browser.update()
        assert browser.running(extension) == "1.1.0"
        assert electron(laptop, tmp_path / "fourth") == ("1.1.0", good)

    refused = run(laptop.binary, "publish", "--json", cwd=stale, check=False)
    assert json.loads(refused.stdout)["error"]["code"] == "stale_store"
    assert not list(stale.glob("flotilla-site/feeds/**/*"))

    # Running a release's job again does not undo its halt.
    with pytest.raises(AssertionError, match="halted"):
        hub.run("flotilla-release.yml", "v1.2.0")
    assert electron(laptop, tmp_path / "fifth") == ("1.1.0", good)

    clone = hub.clone()
    run(laptop.binary, "publish", cwd=clone)
    assert json.loads(run(laptop.binary, "verify", "--json", cwd=clone).stdout)["files"] == 6
    assert run("git", "status", "--porcelain", cwd=clone).stdout == ""
    assert not (clone / "flotilla-store/blobs").exists()
    assert not (hub.folder / "pages/artifacts").exists()


def test_a_release_that_loses_the_race_to_a_halt_is_made_again_on_top_of_it(laptop, tmp_path):
    hub = laptop.hub
    laptop.tag("1.1.0")
    hub.run("flotilla-release.yml", "v1.1.0")
    laptop.type("git pull origin main && flotilla halt stable desk@1.1.0")
    laptop.type("git add flotilla-store && git commit -m Halt && git push origin HEAD:refs/heads/halt")
    # The halt lands between the job's fetch and its push.
    once = hub.folder / "once"
    gh = hub.folder / "bin/gh"
    real = gh.resolve()
    gh.unlink()
    land = f"git -C {hub.folder}/desk.git update-ref refs/heads/main refs/heads/halt"
    gh.write_text(f'#!/bin/sh\n[ "$2" = upload ] && mkdir {once} && {land}\nexec {real} "$@"\n')
    gh.chmod(0o755)

    laptop.tag("1.2.0")
    hub.run("flotilla-release.yml", "v1.2.0")

    history = run("git", "log", "--format=%s", "-3", "main", cwd=hub.folder / "desk.git").stdout
    assert history.splitlines() == ["Release 1.2.0", "Halt", "Release 1.1.0"]
    assert b"1.2.0" in fetch(f"{hub.pages_url}/feeds/stable/desk/latest-linux.yml")
    hub.run("flotilla-halt.yml", release="desk@1.2.0")
    assert electron(laptop, tmp_path / "app")[0] == "1.0.0"


def test_tuf_is_turned_on_only_where_keys_last_and_never_holds_up_a_halt(laptop, tmp_path):
    hub = laptop.hub
    laptop.type("git pull origin main && sed -i 's/enabled = false/enabled = true/' flotilla.toml")
    laptop.type("git commit -am 'Turn TUF on' && git push origin HEAD")
    laptop.tag("1.1.0")
    with pytest.raises(AssertionError, match="there is no key folder"):
        hub.run("flotilla-release.yml", "v1.1.0")

    without_tuf = (hub.folder / "secrets").read_text()
    laptop.type("flotilla apply --yes && flotilla keys export --variables | gh secret set --env-file -")
    laptop.type("git add . && git commit -m 'Sign with TUF' && git push origin HEAD")
    hub.run("flotilla-release.yml", "v1.1.0")
    (laptop.clone.parent / "root.json").write_text(laptop.type("flotilla root show"))
    origin = f"--base-url {hub.pages_url} --root ../root.json --channel stable --platform linux-x64"
    assert "1.1.0" in laptop.type(f"flotilla-install install {origin} --component desk --dir ../app")

    (hub.folder / "secrets").write_text(without_tuf)
    with pytest.raises(AssertionError, match="TUF targets key"):
        hub.run("flotilla-halt.yml")
    hub.run("flotilla-site.yml")
    assert electron(laptop, tmp_path / "app")[0] == "1.0.0"
