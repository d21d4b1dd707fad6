"""Servers that know only the store's address and the ledger's public key."""

import hashlib
import os
import time

from support import packages
from support.hosted import host
from support.minio import MinIO
from support.product import one_channel
from support.programs import PATIENCE, fetch, wait_until
from support.proxy import answering
from support.web import send

FEED = "/feeds/stable/app/linux-x64/appcast.xml"


def offers(replica, version):
    return f"/{version}/".encode() in fetch(replica.url + FEED)


def test_two_replicas_show_a_halt_within_2_seconds(hosted, s3, record_property):
    hosted.release("1.0.0")
    hosted.release("1.1.0")
    commits, delays = [], []

    def answer(request):
        if request.is_write and request.key.startswith("ledger/"):
            commits.append(time.monotonic())
        return request.forward(s3.url)

    with answering(answer) as proxy, hosted.replica("first") as first, hosted.replica("second") as second:
        for turn in range(10):
            wait_until(lambda: offers(first, "1.1.0") and offers(second, "1.1.0"), "both offer it")
            with hosted.product.using(proxy.env()).start("halt", "stable", "app@1.1.0") as halt:
                wait_until(lambda: not (offers(first, "1.1.0") or offers(second, "1.1.0")), "both stop")
                delays.append(time.monotonic() - commits[turn])
                assert halt.wait(PATIENCE) == 0
            assert offers(first, "1.0.0")
            hosted.product.run("resume", "stable", "app@1.1.0")
    record_property("halt_seconds", [round(delay, 2) for delay in sorted(delays)])
    assert max(delays) < 2


def test_two_replicas_answer_every_poll_while_minio_is_stopped_and_then_recover(binary, tmp_path):
    with MinIO(tmp_path / "minio") as minio:
        hosted = host(binary, tmp_path / "product", minio.root, one_channel(app="app"))
        hosted.release("1.0.0")
        with hosted.replica("first") as first, hosted.replica("second") as second:
            replicas, feed = [first, second], fetch(first.url + FEED)
            assert offers(first, "1.0.0")

            def polled_and(fault):
                assert [fetch(replica.url + FEED) for replica in replicas * 10] == [feed] * 20
                return all(replica.readiness()["fault"] == fault for replica in replicas)

            minio.stop()
            wait_until(
                lambda: polled_and("io") and first.metrics()["flotilla_ledger_age_seconds"] >= 6, "stale"
            )
            for replica in replicas:
                readiness = replica.readiness()
                assert (readiness["status"], readiness["entry"], readiness["fault"]) == ("stale", 3, "io")
                assert send("GET", f"{replica.url}/readyz?strict").status == 503
                metrics = replica.metrics()
                assert (metrics["flotilla_stale"], metrics["flotilla_ledger_entry"]) == (1, 3)
                assert metrics['flotilla_follow_errors_total{code="io"}'] >= 1
                assert metrics['flotilla_requests_total{route="feed",status="200"}'] >= 10
                errors = [event for event in replica.events() if event["level"] == "ERROR"]
                assert {event["code"] for event in errors} == {"io"}
                # The replica says so once. Storing the counts fails too, at each of its turns.
                sources = [event["target"].removeprefix("flotilla_server::") for event in errors]
                assert [source for source in sources if source != "background"] == ["replica"]

            minio.start()
            wait_until(lambda: polled_and(None), "both follow the ledger again")
            hosted.release("1.1.0")
            wait_until(lambda: offers(first, "1.1.0") and offers(second, "1.1.0"), "both offer the next")
            assert [replica.metrics()["flotilla_stale"] for replica in replicas] == [0, 0]


def test_a_download_streams_from_the_bucket_in_flat_memory(hosted):
    file = hosted.release("1.0.0", 64 << 20)
    with hosted.replica("replica") as replica:
        before = replica.peak_memory()
        url = f"{replica.url}/artifacts/app/1.0.0/any/{file.name}"
        assert hashlib.sha256(fetch(url)).digest() == hashlib.sha256(file.read_bytes()).digest()
        assert replica.peak_memory() - before < 32 << 20


def test_a_range_is_read_from_the_bucket_as_a_range(hosted, s3):
    file = packages.installer(hosted.product.folder / "app.AppImage", os.urandom(100_000 - 64))
    content = file.read_bytes()
    hosted.product.run("promote", "stable", hosted.product.stage("app@1.0.0", file))
    with (
        answering(lambda request: request.forward(s3.url)) as proxy,
        hosted.replica("replica", env=proxy.env()) as replica,
    ):
        url = f"{replica.url}/artifacts/app/1.0.0/any/app.AppImage"
        for asked, part in [("10-19", content[10:20]), ("99000-", content[99000:]), ("-5", content[-5:])]:
            reply = send("GET", url, headers={"range": f"bytes={asked}"})
            assert (reply.status, reply.body) == (206, part)
        assert send("GET", url, headers={"range": "bytes=100000-"}).status == 416
    ranges = [
        sent.headers.get("range")
        for sent in proxy.seen
        if sent.key.startswith("blobs/") and sent.method == "GET"
    ]
    assert ranges == ["bytes=10-19", "bytes=99000-99999", "bytes=99995-99999"]


def test_a_download_can_be_redirected_to_the_site(hosted, s3):
    file, site = hosted.release("1.0.0"), f"{s3.url}/{hosted.site.name}"
    with hosted.replica("replica", f"--redirect-downloads={site}") as replica:
        reply = send("GET", f"{replica.url}/artifacts/app/1.0.0/any/{file.name}")
    assert reply.status == 302
    assert s3.send("GET", reply.headers["location"].removeprefix(s3.url)).body == file.read_bytes()
