"""The files under deploy/, with a test's own names and ports in place of the examples."""

import re
from collections.abc import Iterator, Mapping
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
def nginx(folder: Path, name: str, port: int, replacements: Mapping[str, str]) -> Iterator[None]:
    """Runs deploy/nginx/`name` on a loopback port."""
    server = re.sub(
        r"(?m)^( *listen) [^ ;]+", rf"\1 127.0.0.1:{port}", adapted(f"nginx/{name}", replacements)
    )
    with nginx_with(folder, server, port):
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
