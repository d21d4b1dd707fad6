"""A SoftHSM2 token in a folder of its own."""

import json
from pathlib import Path

from .programs import run

MODULE = "/usr/lib/softhsm/libsofthsm2.so"
PIN = "pin-9317-of-test"


class SoftHsm:
    """Flotilla reaches it through faulty_hsm.c, which does nothing until `fail` is called."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tokens = folder / "tokens"
        self.tokens.mkdir(parents=True)
        self.configure()
        self.env: dict[str, str | None] = {
            "SOFTHSM2_CONF": str(folder / "softhsm2.conf"),
            "HSM_FAULT": str(folder / "fault"),
            "FLOTILLA_HSM_PIN": PIN,
        }
        labels = ["--label", "acme", "--pin", PIN, "--so-pin", "officer"]
        run("softhsm2-util", "--init-token", "--free", *labels, cwd=folder, env=self.env)
        source = Path(__file__).with_name("faulty_hsm.c")
        flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-DMODULE={json.dumps(MODULE)}"]
        # It stays loaded when Flotilla connects anew, and so goes on counting.
        run("gcc", *flags, "-Wl,-z,nodelete", "-o", "faulty.so", source, "-ldl", cwd=folder)

    def configure(self, mechanisms: str = "ALL") -> None:
        lines = f"directories.tokendir = {self.tokens}\nslots.mechanisms = {mechanisms}\n"
        (self.folder / "softhsm2.conf").write_text(lines)

    def table(self, more: str = "", is_faulty: bool = True) -> str:
        """For flotilla.toml."""
        module = self.folder / "faulty.so" if is_faulty else MODULE
        return f'[hsm]\nmodule = "{module}"\ntoken = "acme"\n{more}\n'

    def fail(self, fault: str = "") -> None:
        (self.folder / "fault").write_text(fault)

    def tool(self, *args: str) -> str:
        """Runs OpenSC's tool as the token's user."""
        login = ["--module", MODULE, "--token-label", "acme", "--login", "--pin", PIN]
        return run("pkcs11-tool", *login, *args, cwd=self.folder, env=self.env).stdout

    def private_keys(self) -> list[str]:
        """What the tool says of each."""
        return self.tool("--list-objects", "--type", "privkey").split("Private Key Object")[1:]
