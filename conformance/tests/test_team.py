"""Outside tools check what the admin plane gives out, and the manual's workflow runs against it."""

import hashlib
import itertools
import json
import os
import re
import shutil
import time
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from openapi_spec_validator import OpenAPIV31SpecValidator
from securesystemslib.exceptions import VerificationError
from standardwebhooks import Webhook, WebhookVerificationError

from support import packages
from support.product import Product
from support.programs import fetch, run, wait_until
from support.server import serving
from support.web import Reply, listening

DOCS = Path(__file__).parents[2] / "docs"

LAYOUT = """\
channels = ["alpha", "stable"]
components.browser = { kind = "app", platforms = ["linux-x64", "windows-x64", "macos-arm64"] }
policy.alpha.require_candidate = true
"""

# What the workflow asks of a repository's `ci/build`.
BUILD = """\
#!/bin/sh
mkdir -p out/package
case $1 in
  linux-*) file=Acme.AppImage signing=unsigned start='#!/bin/sh' ;;
  windows-*) file=Setup.exe signing=signed start=MZ ;;
  macos-*) file=Acme.dmg signing=${MAC_SIGNING:-notarized} ;;
esac
printf '%s\\n%s\\n%-512s' "$start" "$1 $2" koly > "out/package/$file"
echo "$signing" > out/signing
echo clang=21.1 > out/toolchain
"""


def example(page: str, language: str, holding: str) -> str:
    """The one block of a page of the manual that holds this text."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```$", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)
    (block,) = (block for block in blocks if holding in block)
    return str(block)


def workflow() -> str:
    return example("guides/candidates.md", "yaml", "jobs:")


@contextmanager
def admin_plane(product: Product) -> Iterator[str]:
    with serving(product.binary, product.folder, "--admin-listen=127.0.0.1:0", env=product.env) as server:
        assert server.admin_url
        yield server.admin_url


def base64url(raw: bytes) -> str:
    return urlsafe_b64encode(raw).decode().rstrip("=")


@dataclass
class GitHub:
    """As much of GitHub Actions as the workflow needs: an OIDC issuer, and a runner of its steps."""

    product: Product
    folder: Path
    url: str = ""
    key: rsa.RSAPrivateKey = field(default_factory=lambda: rsa.generate_private_key(65537, 2048))
    claims: dict[str, str] = field(default_factory=dict)
    # The value of each `${{ expression }}`, and the variables of every step.
    context: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    runs: Iterator[int] = field(default_factory=itertools.count)

    def launcher(self) -> bytes:
        """What the workflow downloads as its `flotilla`."""
        return f'#!/bin/sh\nexec "{self.product.binary}" "$@"\n'.encode()

    def token(self, audience: str) -> str:
        claims = {"iss": self.url, "aud": audience, "exp": int(time.time()) + 300, **self.claims}
        signed = ".".join(
            base64url(json.dumps(part).encode()) for part in [{"alg": "RS256", "kid": "1"}, claims]
        )
        return f"{signed}.{base64url(self.key.sign(signed.encode(), padding.PKCS1v15(), SHA256()))}"

    def answer(self, path: str, headers: Message, _: bytes) -> Reply:
        target = urlsplit(path)
        document: Any
        match target.path:
            case "/flotilla":
                return Reply(200, self.launcher())
            case "/.well-known/openid-configuration":
                document = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
            case "/keys":
                modulus = base64url(self.key.public_key().public_numbers().n.to_bytes(256))
                document = {"keys": [{"kty": "RSA", "alg": "RS256", "kid": "1", "n": modulus, "e": "AQAB"}]}
            case "/token" if headers["authorization"] == "Bearer runner":
                document = {"value": self.token(parse_qs(target.query)["audience"][0])}
            case _:
                return Reply(404)
        return Reply(200, json.dumps(document).encode())

    def expand(self, text: str) -> str:
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: self.context[found[1]], text)

    def run(self, *names: str) -> None:
        """Runs these jobs, each once for every row of its matrix."""
        document = yaml.safe_load(workflow())
        for name in names:
            job = document["jobs"][name]
            matrix = job.get("strategy", {}).get("matrix", {})
            rows = (dict(zip(matrix, row, strict=True)) for row in itertools.product(*matrix.values()))
            for row in matrix.get("include", rows):
                self.context |= {f"matrix.{key}": value for key, value in row.items()}
                self.run_steps(job, {**document["env"], **job.get("env", {})})
            for key, value in job.get("outputs", {}).items():
                self.context[f"needs.{name}.outputs.{key}"] = self.expand(value)

    def run_steps(self, job: Any, declared: dict[str, str]) -> None:
        temp = self.folder / f"run-{next(self.runs)}"
        work, output, added = temp / "work", temp / "output", temp / "path"
        work.mkdir(parents=True)
        added.touch()
        env = {**self.env, "RUNNER_TEMP": str(temp), "GITHUB_OUTPUT": str(output), "GITHUB_PATH": str(added)}
        if job.get("permissions", {}).get("id-token") == "write":
            env["ACTIONS_ID_TOKEN_REQUEST_URL"] = f"{self.url}/token?api-version=2.0"
            env["ACTIONS_ID_TOKEN_REQUEST_TOKEN"] = "runner"
        for step in job["steps"]:
            if "uses" in step:
                self.use(step["uses"].partition("@")[0], step.get("with", {}), work)
                continue
            own = {key: self.expand(value) for key, value in {**declared, **step.get("env", {})}.items()}
            own["PATH"] = os.pathsep.join([*added.read_text().splitlines(), os.environ["PATH"]])
            output.write_text("")
            run("bash", "-eo", "pipefail", "-c", self.expand(step["run"]), cwd=work, env=env | own)
            for key, _, value in (line.partition("=") for line in output.read_text().splitlines()):
                self.context[f"steps.{step['id']}.outputs.{key}"] = value

    def use(self, action: str, inputs: dict[str, str], work: Path) -> None:
        if action == "actions/checkout":
            shutil.copytree(self.folder / "repository", work, dirs_exist_ok=True)
            return
        artifact, path = self.folder / "artifacts" / self.expand(inputs["name"]), work / inputs["path"]
        ends = {"actions/upload-artifact": (path, artifact), "actions/download-artifact": (artifact, path)}
        source, target = ends[action]
        target.parent.mkdir(exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)


def commit_build_script(repository: Path) -> str:
    script = repository / "ci/build"
    script.parent.mkdir(parents=True)
    script.write_text(BUILD)
    script.chmod(0o755)
    git = ["git", "-c", "user.name=Ann", "-c", "user.email=ann@example.com"]
    for args in [["init"], ["add", "ci"], ["commit", "--message=Build"]]:
        run(*git, *args, cwd=repository)
    return run("git", "rev-parse", "HEAD", cwd=repository).stdout.strip()


@pytest.fixture
def team(binary: Path, tmp_path: Path) -> Product:
    return Product(binary, tmp_path / "product", layout=LAYOUT).init()


@pytest.fixture
def github(team: Product, tmp_path: Path) -> Iterator[GitHub]:
    """A repository that is set up as the manual says, and has just been given the tag v1.2.0."""
    github, ref = GitHub(team, tmp_path / "github"), "refs/tags/v1.2.0"
    with listening(github.answer) as github.url, admin_plane(team) as server:
        trust = example("guides/team.md", "toml", "[[trust]]").replace("https://admin.example.com", server)
        team.layout += trust.replace("https://token.actions.githubusercontent.com", github.url)
        team.write_config()
        team.run("apply")
        alpha = team.run("token", "create", "github-alpha", "--role=manager", "--channel=alpha")
        github.claims = {
            "sub": f"repo:acme/browser:ref:{ref}",
            "repository": "acme/browser",
            "ref": ref,
            "workflow_ref": f"acme/browser/.github/workflows/release.yml@{ref}",
            "event_name": "push",
        }
        github.context = {
            "github.ref_name": "v1.2.0",
            "vars.FLOTILLA_SERVER": server,
            "vars.FLOTILLA_BINARY_URL": f"{github.url}/flotilla",
            "vars.FLOTILLA_BINARY_SHA256": hashlib.sha256(github.launcher()).hexdigest(),
            "secrets.FLOTILLA_ALPHA_TOKEN": alpha["token"],
        }
        github.env = {
            "GITHUB_SHA": commit_build_script(github.folder / "repository"),
            "GITHUB_REF_NAME": "v1.2.0",
            "GITHUB_RUN_ID": "42",
            "GITHUB_STEP_SUMMARY": str(github.folder / "summary"),
        }
        yield github


def verified_statement(product: Product, exported: str) -> Any:
    """Runs the manual's own lines of securesystemslib."""
    names: dict[str, Any] = {"ledger_key": product.ledger_key(), "exported": exported}
    exec(example("guides/candidates.md", "python", "securesystemslib"), names)
    return names["statement"]


def promotions(product: Product) -> list[tuple[str, str]]:
    return [(entry["actor"], entry["reason"]) for entry in product.run("log", "--action=promote")["entries"]]


def test_actionlint_accepts_the_workflow_and_rejects_a_broken_one(tmp_path):
    (tmp_path / "release.yml").write_text(workflow())
    (tmp_path / "broken.yml").write_text(workflow().replace("needs.lane.", "needs.lanes."))

    run("actionlint", "release.yml", cwd=tmp_path)

    assert '"lanes" is not defined' in run("actionlint", "broken.yml", cwd=tmp_path, check=False).stdout


def test_the_workflow_gates_with_no_stored_secret_and_promotes_only_in_its_last_job(team, github):
    github.run("build", "lane", "gate")

    stagings = team.run("log", "--action=stage")["entries"]
    assert [entry["actor"] for entry in stagings] == ["ci:acme/browser"] * 3
    assert "Plan: promote browser@1.2.0" in (github.folder / "summary").read_text()
    assert promotions(team) == []

    github.run("promote")

    assert promotions(team) == [("github-alpha", "workflow run 42")]
    for platform in ["linux-x64", "windows-x64", "macos-arm64"]:
        feed = team.run("feed", f"/feeds/alpha/browser/{platform}/appcast.xml")
        assert f"/artifacts/browser/1.2.0/{platform}/" in feed["body"]


def test_running_the_workflows_jobs_again_changes_nothing(team, github):
    github.run("build", "lane", "gate", "promote")
    before = team.run("checkpoint")

    github.run("lane", "gate", "promote")

    assert team.run("checkpoint") == before


def test_the_workflow_stops_at_the_gate_if_a_lane_is_not_notarized(github):
    github.env["MAC_SIGNING"] = "signed"
    github.run("build", "lane")

    with pytest.raises(AssertionError, match="lane macos-arm64 must be notarized"):
        github.run("gate")


def test_the_manuals_trust_rule_refuses_other_jobs(team, github):
    github.run("build")
    trusted = github.claims
    others = {
        "repository": {"repository": "someone/browser"},
        "ref": {"ref": "refs/heads/main"},
        "workflow": {"workflow_ref": "acme/browser/.github/workflows/test.yml@refs/tags/v1.2.0"},
        "event": {"event_name": "workflow_run"},
    }

    for objection, claims in others.items():
        github.claims = trusted | claims
        with pytest.raises(AssertionError, match=f"no trust rule accepts this job's {objection}"):
            github.run("lane")

    assert team.run("candidate", "list")["candidates"] == []


def test_securesystemslib_verifies_the_evidence_and_rejects_a_changed_statement(team, github):
    github.run("build", "lane", "gate")
    exported = (github.folder / "artifacts/evidence").read_text()

    statement = verified_statement(team, exported)

    built = github.folder.glob("artifacts/*/package/*")
    assert {subject["name"]: subject["digest"]["sha256"] for subject in statement["subject"]} == {
        file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in built
    }
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["predicate"]["identity"]["commit"] == github.env["GITHUB_SHA"]

    envelope = json.loads(exported)
    payload = b64decode(envelope["payload"]).replace(github.env["GITHUB_SHA"].encode(), b"0" * 40)
    for change in [{"payload": b64encode(payload).decode()}, {"payloadType": "application/json"}]:
        with pytest.raises(VerificationError):
            verified_statement(team, json.dumps(envelope | change))


def test_standardwebhooks_verifies_each_delivery_and_its_retry(team, tmp_path):
    secret = b64encode(os.urandom(32)).decode()
    heard: list[tuple[bytes, dict[str, str]]] = []

    def receive(_: str, headers: Message, body: bytes) -> Reply:
        heard.append((body, dict(headers.items())))
        return Reply(500 if len(heard) == 1 else 200)

    with listening(receive) as url:
        team.layout += f'webhooks.chat = {{ url = "{url}", actions = ["stage"] }}\n'
        team.write_config()
        with admin_plane(team.using({"FLOTILLA_WEBHOOK_SECRET_CHAT": secret})):
            team.run("token", "create", "unheard", "--role=viewer")
            for release in ["browser@1.0.0", "browser@1.1.0"]:
                team.stage(release, {"linux-x64": packages.app_image(tmp_path, release)})
            wait_until(lambda: len(heard) == 3, "both stagings are delivered")

    first, second = (entry["seq"] for entry in team.run("log", "--action=stage")["entries"])
    messages = [Webhook(secret).verify(body, headers) for body, headers in heard]
    assert [message["data"]["entry"]["seq"] for message in messages] == [first, first, second]
    ids = [headers["webhook-id"] for _, headers in heard]
    assert ids[0] == ids[1] != ids[2]
    body, headers = heard[2]
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(body.replace(b"1.1.0", b"6.6.6"), headers)


def test_openapi_spec_validator_accepts_the_document(team):
    with admin_plane(team) as server:
        document = json.loads(fetch(f"{server}/api/openapi.json"))

    OpenAPIV31SpecValidator(document).validate()

    assert "/api/v1/promote" in document["paths"]
    del document["info"]
    assert not OpenAPIV31SpecValidator(document).is_valid()
