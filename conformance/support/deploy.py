"""The files under deploy/, with a test's own names and ports in place of the examples."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from .product import Product
from .programs import free_port, is_listening, started, wait_for

REPOSITORY = Path(__file__).parents[2]

# One process, so that it can read a test's private folder, and killing it leaves no worker behind.
NGINX = """\
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log access.log;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
{server}
}}
"""


def adapted(name: str, replacements: Mapping[str, str]) -> str:
    text = (REPOSITORY / "deploy" / name).read_text()
    for example, actual in replacements.items():
        if example not in text:
            raise AssertionError(f"deploy/{name} no longer holds {example!r}")
        text = text.replace(example, actual)
    return text


@contextmanager
def nginx(
    folder: Path, name: str, port: int, replacements: Mapping[str, str], defaults: str = ""
) -> Iterator[None]:
    """Runs deploy/nginx/`name` on a loopback port, with `defaults` in the http block."""
    server = re.sub(
        r"(?m)^( *listen) [^ ;]+", rf"\1 127.0.0.1:{port}", adapted(f"nginx/{name}", replacements)
    )
    with nginx_with(folder, defaults + server, port):
        yield


@contextmanager
def nginx_with(folder: Path, server: str, port: int) -> Iterator[None]:
    """Runs a server block that listens on `port`."""
    folder.mkdir()
    (folder / "nginx.conf").write_text(NGINX.format(server=server))
    log = folder / "nginx"
    with started("nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf", cwd=folder, log=log) as process:
        wait_for(process, log, lambda: is_listening(port))
        yield


@contextmanager
def behind_nginx(binary: Path, folder: Path, layout: str) -> Iterator[Product]:
    """A new product whose site is a folder. No Flotilla process outlives a command."""
    port, site = free_port(), str(folder / "product/site")
    url = f"http://127.0.0.1:{port}"
    product = Product(binary, folder / "product", url, layout, {"store": "store", "site": site}).init()
    with nginx(folder / "nginx", "site.conf", port, {"/srv/flotilla/site": site}):
        yield product


# Its own authority stands in for a public one, and it opens no other port.
CADDY = """\
{
\tadmin off
\tlocal_certs
\tskip_install_trust
\tauto_https disable_redirects
\tdefault_bind 127.0.0.1
}
"""


@contextmanager
def caddy(folder: Path, ports: Sequence[int], replacements: Mapping[str, str]) -> Iterator[Path]:
    """Runs deploy/Caddyfile with its two sites on loopback ports. Gives its authority's certificate."""
    folder.mkdir()
    hosts = ["updates.example.com", "admin.example.com"]
    sites = {host: f"https://127.0.0.1:{port}" for host, port in zip(hosts, ports, strict=True)}
    (folder / "Caddyfile").write_text(CADDY + adapted("Caddyfile", {**sites, **replacements}))
    log = folder / "caddy"
    data = folder / ".local/share/caddy"
    with started("caddy", "run", "--config", "Caddyfile", cwd=folder, log=log) as process:
        wait_for(process, log, lambda: "certificate obtained" in log.with_suffix(".err").read_text())
        yield data / "pki/authorities/local/root.crt"
