"""A CLI's install scripts under sh and PowerShell, and its checksums under sha256sum."""

import json
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from support import packages
from support.product import PLATFORMS, Product, served
from support.programs import fetch, run
from support.web import static_host

ONE_LINERS = {
    "install.sh": ["sh", "-c", 'curl -fsSL "$URL" | sh'],
    "install.ps1": ["pwsh", "-NoProfile", "-NonInteractive", "-Command", "irm $env:URL | iex"],
}

# Were a script to evaluate any of this, it would leave a file named `evaluated`.
HOSTILE = 'it\'s "café" \u2019 $(touch evaluated) `touch evaluated` $HOME; #&%20[*]'

scripts = pytest.mark.parametrize("script", ONE_LINERS)
formats = pytest.mark.parametrize("suffix", ["tar.gz", "zip"])
names = pytest.mark.parametrize("name", ["acme", HOSTILE], ids=["plain", "hostile"])


def archives(folder: Path, name: str, suffix: str, says: str) -> dict[str, Path]:
    """An archive for each platform, whose program prints `says` and the OS."""
    return {
        platform: packages.archive(
            folder / f"{name}-{platform}.{suffix}",
            f"dist/{name}",
            packages.program(f"{says} for {platform.split('-')[0]}"),
        )
        for platform in PLATFORMS
    }


def ship(product: Product, version: str, name: str = "acme", suffix: str = "zip") -> dict[str, Path]:
    files = archives(product.folder / version, name, suffix, version)
    # Windows allows no such name, but here install.ps1 runs on Linux.
    allowed = ["--allow-package-fault=not_unpackable", "--reason=test"] if name == HOSTILE else []
    product.run("stage", f"cli@{version}", *(f"--file={key}={path}" for key, path in files.items()), *allowed)
    product.ship(f"cli@{version}")
    return files


def tamper(product: Product, files: dict[str, Path], suffix: str) -> None:
    """Swaps each blob for a sound archive of the same size, so that only its digest gives it away."""
    for platform, forged in archives(product.folder / "forged", "acme", suffix, "6.6.6").items():
        blob = product.blob(files[platform])
        assert blob.stat().st_size == forged.stat().st_size
        forged.replace(blob)


def install(product: Product, script: str, home: Path) -> CompletedProcess[str]:
    env = {
        "URL": product.feed("stable", f"cli/{script}"),
        "INSTALL_DIR": str(home / "my bin"),
        "TMPDIR": str(home / "scratch"),
    }
    return run(*ONE_LINERS[script], cwd=home, env=env, check=False)


def installed(home: Path) -> dict[str, str]:
    """What each installed program prints."""
    return {path.name: run(path, cwd=home).stdout.strip() for path in home.glob("my bin/*")}


def output(version: str, script: str) -> str:
    return f"{version} for {'windows' if script == 'install.ps1' else 'linux'}"


@pytest.fixture
def home(tmp_path: Path) -> Path:
    (tmp_path / "home/scratch").mkdir(parents=True)
    return tmp_path / "home"


@names
@formats
@scripts
def test_the_script_installs_a_cli_that_runs(product, home, script, suffix, name):
    ship(product, "1.0.0", name, suffix)

    done = install(product, script, home)

    assert done.returncode == 0, done.stderr
    assert installed(home) == {name: output("1.0.0", script)}
    assert list(home.rglob("evaluated")) == []
    assert list(home.glob("scratch/**/archive*")) == []


@formats
@scripts
def test_the_script_installs_nothing_from_a_tampered_store(product, home, script, suffix):
    tamper(product, ship(product, "1.0.0", suffix=suffix), suffix)

    done = install(product, script, home)

    assert done.returncode != 0
    assert "checksum mismatch" in done.stderr
    assert not (home / "my bin").exists()
    assert list(home.glob("scratch/**/archive*")) == []


@scripts
def test_a_tampered_update_leaves_the_installed_cli_and_a_sound_one_replaces_it(product, home, script):
    ship(product, "1.0.0")
    assert install(product, script, home).returncode == 0

    tamper(product, ship(product, "1.1.0"), "zip")
    assert install(product, script, home).returncode != 0
    assert installed(home) == {"acme": output("1.0.0", script)}

    ship(product, "1.2.0")
    assert install(product, script, home).returncode == 0
    assert installed(home) == {"acme": output("1.2.0", script)}


@names
def test_the_served_script_passes_shellcheck(product, home, name):
    ship(product, "1.0.0", name)
    (home / "install.sh").write_bytes(fetch(product.feed("stable", "cli/install.sh")))

    # SC2016 remarks that a `$` in single quotes is not expanded, which is the point of quoting it.
    excluded = ["--exclude=SC2016"] if "$" in name else []
    done = run("shellcheck", *excluded, "install.sh", cwd=home, check=False)

    assert done.returncode == 0, done.stdout


@names
def test_sha256sum_accepts_the_downloads_and_rejects_a_changed_one(product, home, name):
    files = ship(product, "1.0.0", name)
    (home / "checksums.txt").write_bytes(fetch(product.feed("stable", "cli/checksums.txt")))
    for asset in json.loads(fetch(product.feed("stable", "cli/manifest.json")))["assets"].values():
        (home / asset["filename"]).write_bytes(fetch(asset["url"]))

    checked = run("sha256sum", "--strict", "-c", "checksums.txt", cwd=home).stdout
    assert checked.count(": OK\n") == len(files)

    (home / files["linux-x64"].name).write_bytes(b"changed")
    assert run("sha256sum", "-c", "checksums.txt", cwd=home, check=False).stdout.count(": FAILED\n") == 1


@pytest.mark.parametrize("suffix", ["tar.gz", "tar.xz", "tar.bz2", "zip"])
@scripts
def test_of_an_archive_with_other_files_only_the_program_is_installed(product, home, script, suffix):
    others = {"acme-1.0.0/README.md": b"Read me", "acme-1.0.0/LICENSE": b"MIT"}
    file = packages.archive(
        product.folder / f"acme.{suffix}", "acme-1.0.0/acme", packages.program("1.0.0"), others
    )
    product.ship(product.stage("cli@1.0.0", dict.fromkeys(PLATFORMS, file)))

    done = install(product, script, home)

    assert done.returncode == 0, done.stderr
    assert installed(home) == {"acme": "1.0.0"}


@scripts
def test_it_installs_the_version_and_into_the_folder_that_are_asked_for(binary, tmp_path, home, script):
    layout = f"""
        channels = ["alpha", "stable"]
        [components.cli]
        kind = "cli"
        platforms = {json.dumps(PLATFORMS)}
        install = {{ aliases = ["a"], variables = "ACME" }}
    """
    shell, version, folder = {
        "install.sh": (["sh"], "--version", "--dir"),
        "install.ps1": (["pwsh", "-NoProfile", "-File"], "-Version", "-Dir"),
    }[script]

    def asking(*arguments: str, **env: str) -> CompletedProcess[str]:
        (home / script).write_bytes(fetch(product.feed("stable", f"cli/{script}")))
        return run(*shell, script, *arguments, folder, "my bin", cwd=home, env=env, check=False)

    def both(version: str) -> dict[str, str]:
        return dict.fromkeys(["acme", "a"], output(version, script))

    with served(binary, tmp_path / "product", layout) as product:
        for one in ["0.1.0", "0.2.0", "0.3.0"]:
            ship(product, one)
        product.change("halt", "stable")

        assert (asking(version, "v0.1.0").returncode, installed(home)) == (0, both("0.1.0"))
        assert (asking().returncode, installed(home)) == (0, both("0.2.0"))
        assert (asking(ACME_VERSION="0.1.0").returncode, installed(home)) == (0, both("0.1.0"))
        for absent in ["0.3.0", "9.9.9", "0.*"]:
            assert f"no release {absent} is offered" in asking(version, absent).stderr
        assert installed(home) == both("0.1.0")


@scripts
def test_it_installs_a_file_that_another_host_has(product, home, script):
    files = archives(product.folder / "1.0.0", "acme", "zip", "1.0.0")
    with static_host(product.folder) as host:
        named = (f"--file={platform}={path}" for platform, path in files.items())
        product.run("stage", "cli@1.0.0", *named, f"--url={host}/{{version}}/{{name}}")
        product.ship("cli@1.0.0")
        install(product, script, home).check_returncode()
    assert installed(home) == {"acme": output("1.0.0", script)}
