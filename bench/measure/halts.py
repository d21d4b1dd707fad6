"""A halt while the purge command hangs, a large file is uploaded, and many downloads crawl."""

import socket
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from support.programs import fetch
from support.server import Server, serving

from . import scene
from .rig import CLIENT_CORE, SERVER_CORE, Rig, on_cores, report

ROUNDS = 5
DOWNLOADS = 200
UPLOAD_MIB = 512
FEED = "/feeds/alpha/browser/macos-arm64/appcast.xml"
DOWNLOAD = b"GET /artifacts/browser/2.0.0/any/large.dmg HTTP/1.1\r\nHost: a\r\n\r\n"


def stalled_download(server: Server) -> socket.socket:
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", int(server.url.rpartition(":")[2])))
    client.sendall(DOWNLOAD)
    return client


def wait_for_offer(replicas: list[Server], version: str, is_offered: bool) -> None:
    for replica in replicas:
        while (f"/{version}/".encode() in fetch(replica.url + FEED)) != is_offered:
            time.sleep(0.01)


def halts(rig: Rig) -> None:
    product = scene.empty(rig)
    product.settings |= {"site": "public", "purge": "while test -e hang; do sleep 1; done"}
    product.write_config()
    uploaded = scene.disk_image(product.folder / "upload.dmg", [bytes(UPLOAD_MIB << 20)])
    product.run("stage", "browser@2.0.0", *scene.disk_image(product.folder / "large.dmg", [bytes(64 << 20)]))
    product.run("promote", "alpha", "browser@2.0.0")
    token = product.run("token", "create", "bench", "--role=manager")["token"]
    hang = product.folder / "hang"
    served, returned = [], []

    with on_cores(SERVER_CORE, CLIENT_CORE), ExitStack() as running, ThreadPoolExecutor(2) as pool:
        plane = running.enter_context(serving(product.binary, product.folder, "--admin-listen=127.0.0.1:0"))
        replicas = [plane]
        for name in ("one", "other"):
            options = [f"--store={product.folder / 'store'}", f"--ledger-key={product.ledger_key()}"]
            replicas.append(running.enter_context(serving(product.binary, rig.folder / name, *options)))
        for replica in replicas * DOWNLOADS:
            running.enter_context(stalled_download(replica))
        desk = product.using({"FLOTILLA_SERVER": plane.admin_url, "FLOTILLA_TOKEN": token})

        for turn in range(1, ROUNDS + 1):
            version = f"2.0.{turn}"
            desk.run("promote", "alpha", scene.stage(desk, "browser", version))
            wait_for_offer(replicas, version, is_offered=True)
            hang.touch()
            upload = pool.submit(desk.run, "stage", f"browser@3.0.{turn}", *uploaded)
            time.sleep(0.3)
            began = time.monotonic()
            halt = pool.submit(desk.attempt, "halt", "alpha")
            wait_for_offer(replicas, version, is_offered=False)
            served.append(time.monotonic() - began)
            if upload.done():
                raise AssertionError("the upload ended before the halt was served")
            halt.result()
            returned.append(time.monotonic() - began)
            hang.unlink()
            upload.result()
    report(
        "A halt under strain",
        f"on all {len(replicas)} replicas after {statistics.median(served):.2f} s, "
        f"at most {max(served):.2f} s; "
        f"the command returns after {statistics.median(returned):.2f} s",
    )
