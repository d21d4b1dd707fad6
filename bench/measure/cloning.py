"""A release from a new clone of a store in git, after a long history and after a short one."""

import io
import shutil
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path

from support import packages
from support.product import Product
from support.programs import run
from support.web import static_host

from .rig import CLIENT_CORE, SERVER_CORE, Rig, on_cores, report, spread
from .staging import timed

LONG, SHORT, ROUNDS = 500, 5, 11
PLATFORMS = {"linux-x64": ".AppImage", "windows-x64": ".exe"}
LAYOUT = f"""\
channels = ["stable"]
tuf.enabled = false
components.desk = {{ kind = "electron", platforms = {list(PLATFORMS)} }}
"""
git = partial(run, "git", "-c", "user.name=Release", "-c", "user.email=release@example.com")


class Repository:
    """A product whose files and site are served from `folder`, at `url`."""

    def __init__(self, rig: Rig, folder: Path, url: str) -> None:
        self.folder, self.url, self.releases = folder, url, 0
        folder.mkdir()
        git("init", "--bare", "--initial-branch=main", "remote.git", cwd=folder)
        git("clone", "remote.git", "clone", cwd=folder)
        places: dict[str, str | bool] = {"store": "store", "site": "site", "keys": str(folder / "keys")}
        self.product = Product(rig.build / "flotilla", folder / "clone", f"{url}/live", LAYOUT, places)
        self.product.write_config()
        self.product.run("init")

    def release(self) -> None:
        self.releases += 1
        version = f"1.{self.releases}.0"
        files = self.folder / "files" / version
        files.mkdir(parents=True)
        for platform, extension in PLATFORMS.items():
            packages.installer(files / f"Desk-{version}{extension}", version.encode(), platform)
        hosted = f"--url={self.url}/files/{{version}}/{{name}}"
        self.product.run("stage", f"desk@{version}", f"--from={files}", hosted)
        self.product.run("promote", "stable", f"desk@{version}")

    def push(self) -> None:
        git("add", "flotilla.toml", "store", cwd=self.product.folder)
        git("commit", "--message=Release", cwd=self.product.folder)
        git("push", "origin", "HEAD:main", cwd=self.product.folder)

    def deploy(self) -> None:
        shutil.rmtree(self.folder / "live", ignore_errors=True)
        (self.product.folder / "site").rename(self.folder / "live")
        shutil.rmtree(self.product.folder)

    def clone(self) -> None:
        git("clone", "--depth=1", f"file://{self.folder}/remote.git", "clone", cwd=self.folder)

    def job(self) -> tuple[float, float, float]:
        """The seconds of Flotilla's part, of that with the push, and of those with the clone."""
        cloning, releasing, pushing = timed(self.clone), timed(self.release), timed(self.push)
        self.deploy()
        return releasing, releasing + pushing, cloning + releasing + pushing


def cloning(rig: Rig) -> None:
    # The host logs each request.
    with on_cores(SERVER_CORE, CLIENT_CORE), redirect_stderr(io.StringIO()), static_host(rig.folder) as url:
        long, short = (Repository(rig, rig.folder / name, f"{url}/{name}") for name in ["long", "short"])
        for repository, releases in [(long, LONG), (short, SHORT)]:
            for _ in range(releases):
                repository.release()
            repository.push()
            git("gc", cwd=repository.folder / "remote.git")
            repository.deploy()
        rounds = [(long.job(), short.job()) for _ in range(ROUNDS)]
    for place, work in enumerate(["Stage and promote", "With commit and push", "With the clone too"]):
        ratios = spread([after_long[place] / after_short[place] for after_long, after_short in rounds])
        seconds = sorted(after_long[place] for after_long, _ in rounds)[ROUNDS // 2]
        report(f"{work}, after {LONG} releases", f"{ratios} after {SHORT}; {seconds:.2f} s")
