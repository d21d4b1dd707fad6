"""The certified `oidc-provider` package, on loopback."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from .programs import is_listening, started, wait_for

SCRIPT = Path(__file__).parents[1] / "node/provider.js"


@contextmanager
def provider(
    folder: Path, port: int, console_url: str, secret: str | None, accounts: Mapping[str, Sequence[str]]
) -> Iterator[None]:
    """`accounts` gives the groups of each person. Without a secret, Flotilla is a public client."""
    proof = {"client_secret": secret} if secret else {"token_endpoint_auth_method": "none"}
    client = {"client_id": "flotilla", "redirect_uris": [f"{console_url}/sign-on/done"], **proof}
    settings = json.dumps({"port": port, "client": client, "accounts": accounts})
    log = folder / "provider"
    with started("node", SCRIPT, settings, cwd=folder, log=log) as process:
        wait_for(process, log, lambda: is_listening(port))
        yield
