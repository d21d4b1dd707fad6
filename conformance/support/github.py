"""A model of GitHub: a bare repository, a runner for workflow files, and two real nginx.

The `run` steps are run as they are written, each job in a new clone with an empty home. Each action
that a workflow `uses` is modelled here.
"""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from .deploy import nginx, nginx_with
from .programs import environment, free_port, run

# Like GitHub's, a release's address redirects to a signed one.
RELEASES = """\
server {{
    listen 127.0.0.1:{port};
    # electron-updater leaves the connection of a redirect open, which would keep Node running.
    keepalive_timeout 0;
    rewrite ^/acme/desk/releases/download/(.*)$ /objects/$1?signature=1 redirect;
    location /objects/ {{ alias {folder}/releases/; }}
}}
"""


@dataclass
class GitHub:
    folder: Path
    pages_url: str
    server_url: str
    variables: dict[str, str] = field(default_factory=dict)
    # Added to the environment of every step.
    env: dict[str, str] = field(default_factory=dict)

    @property
    def remote(self) -> str:
        return f"file://{self.folder}/desk.git"

    @property
    def tools(self) -> dict[str, str]:
        """The variables under which `gh` acts on this model."""
        return {"HUB": str(self.folder), "PATH": f"{self.folder}/bin:{environment(self.folder)['PATH']}"}

    def clone(self, ref: str = "main", *options: str) -> Path:
        """A new clone, in a home folder of its own."""
        home = Path(tempfile.mkdtemp(dir=self.folder, prefix="machine-"))
        run("git", "clone", "--depth=1", f"--branch={ref}", *options, self.remote, "desk", cwd=home)
        return home / "desk"

    def run(self, workflow: str, ref: str = "main", **inputs: str) -> None:
        """Runs a workflow, and then those that it has started."""
        text = run("git", "show", f"{ref}:.github/workflows/{workflow}", cwd=self.folder / "desk.git").stdout
        values = {
            "github.event.repository.default_branch": "main",
            "github.token": "token",
            **{f"inputs.{name}": value for name, value in inputs.items()},
            **{f"vars.{name}": value for name, value in self.variables.items()},
            **{f"secrets.{name}": value for name, value in self._secrets().items()},
        }
        shutil.rmtree(self.folder / "artifacts", ignore_errors=True)
        for name, job in yaml.safe_load(text)["jobs"].items():
            for row in job.get("strategy", {}).get("matrix", {}).get("include", [{}]):
                # Line endings as git makes them on Windows, which a store must survive.
                clone = self.clone(ref, f"--config=core.autocrlf={name != 'build'}")
                self._job(job, clone, ref, values | {f"matrix.{key}": value for key, value in row.items()})

        queue = self.folder / "dispatched"
        started = queue.read_text().split() if queue.exists() else []
        queue.unlink(missing_ok=True)
        for name in started:
            self.run(name)

    def _secrets(self) -> dict[str, str]:
        return dict(re.findall(r'(?m)^(\w+)="([^"]*)"$', (self.folder / "secrets").read_text()))

    def _job(self, job: Any, clone: Path, ref: str, values: Mapping[str, str]) -> None:
        home = clone.parent
        known = {**values, "runner.temp": str(home / "temp")}

        def fill(text: str) -> str:
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: known.get(found[1], ""), text)

        (home / "path").touch()
        for step in job["steps"]:
            if "uses" in step:
                options = {name: fill(str(value)) for name, value in step.get("with", {}).items()}
                self._action(step["uses"].split("@")[0], options, clone)
                continue
            env = {
                **self.env,
                **self.tools,
                "PATH": ":".join([*(home / "path").read_text().split(), self.tools["PATH"]]),
                "HOME": str(home),
                "RUNNER_TEMP": known["runner.temp"],
                "GITHUB_PATH": str(home / "path"),
                "GITHUB_REF_NAME": ref,
                "GITHUB_REPOSITORY": "acme/desk",
                "GITHUB_SERVER_URL": self.server_url,
                **{name: fill(value) for name, value in (job.get("env", {}) | step.get("env", {})).items()},
            }
            run("bash", "-eo", "pipefail", "-c", fill(step["run"]), cwd=clone, env=env)

    def _action(self, name: str, options: Mapping[str, str], clone: Path) -> None:
        artifacts, pages = self.folder / "artifacts", self.folder / "pages"
        match name.removeprefix("actions/"):
            case "checkout":
                pass
            case "upload-artifact":
                shutil.copytree(clone / options["path"], artifacts / options["name"])
            case "download-artifact":
                shutil.copytree(artifacts / options["name"], clone / options["path"])
            case "upload-pages-artifact":
                hidden = shutil.ignore_patterns(".*")
                shutil.copytree(clone / options["path"], artifacts / "pages", ignore=hidden)
            case "deploy-pages":
                shutil.rmtree(pages, ignore_errors=True)
                (artifacts / "pages").rename(pages)
            case _:
                raise NotImplementedError(name)


@contextmanager
def github(binary: Path, folder: Path) -> Iterator[GitHub]:
    """An empty repository, whose variables say where to get Flotilla."""
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/gh").symlink_to(Path(__file__).with_name("gh"))
    run("git", "init", "--bare", "--initial-branch=main", "desk.git", cwd=folder)
    launcher = f'#!/bin/sh\nexec "{binary}" "$@"\n'.encode()
    (folder / "releases").mkdir()
    (folder / "releases/flotilla").write_bytes(launcher)

    pages, releases = free_port(), free_port()
    hub = GitHub(folder, f"http://127.0.0.1:{pages}", f"http://127.0.0.1:{releases}")
    hub.variables["FLOTILLA_BINARY_URL"] = f"{hub.server_url}/objects/flotilla"
    hub.variables["FLOTILLA_BINARY_SHA256"] = hashlib.sha256(launcher).hexdigest()
    with (
        nginx(folder / "pages-nginx", "site.conf", pages, {"/srv/flotilla/site": str(folder / "pages")}),
        nginx_with(folder / "releases-nginx", RELEASES.format(port=releases, folder=folder), releases),
    ):
        yield hub
