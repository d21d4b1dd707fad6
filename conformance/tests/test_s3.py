"""The S3 store: its own suite, what it sends, how it takes a store's answers, and its credentials."""

import hashlib
import json
import os
import re
import time

import pytest

from support import packages
from support.deploy import adapted
from support.hosted import host
from support.product import Product, one_channel
from support.programs import run, wait_until
from support.proxy import answering
from support.s3 import REGION, refusal
from support.web import Reply

NO_KEYS = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"])


def staging(product, size=0):
    return ["stage", "app@1.0.0", f"--file={packages.app_image(product.folder, 'app@1.0.0', size)}"]


def test_one_store_suite_passes_in_a_folder_and_on_each_server(each_s3, tmp_path):
    if not (suite := os.environ.get("FLOTILLA_STORE_TESTS")):
        pytest.fail("FLOTILLA_STORE_TESTS is not set; with FLOTILLA_BIN, conformance/run builds nothing")
    bucket = each_s3.new_bucket("suite")
    env = {**each_s3.env(), "FLOTILLA_TEST_BUCKET": bucket.address}

    done = run(suite, "--include-ignored", cwd=tmp_path, env=env, timeout=600)

    in_a_folder, on_s3 = (
        set(re.findall(rf"^test {back_end}::(\w+) \.\.\. ok$", done.stdout, re.MULTILINE))
        for back_end in ["folder", "s3"]
    )
    assert on_s3 == in_a_folder != set()
    assert bucket.tags("one_of_racing_creators_wins/")


def test_a_release_is_promoted_halted_and_collected_on_each_server(binary, tmp_path, each_s3):
    hosted = host(binary, tmp_path / "product", each_s3, one_channel(app="app"))
    product = hosted.product
    large = hosted.release("1.0.0", 17 << 20)
    hosted.release("1.1.0")
    assert any("/1.1.0/" in key for key in hosted.named_files())

    product.run("halt", "stable", "app")
    (offered,) = hosted.named_files()
    assert hosted.read(offered) == large.read_bytes()
    product.run("gc", "--delete")
    assert (product.run("verify")["faults"], hosted.missing_files()) == ([], set())


def peak_of_staging(product, size):
    """In bytes. GNU time measures it, since a child of this process would be charged with our memory."""
    report = product.folder / "peak"
    command = ["--format=%M", f"--output={report}", product.binary, "--json", *staging(product, size)]
    done = run("/usr/bin/time", *command, cwd=product.folder, env=product.env, timeout=1800)
    assert [file["size"] for file in json.loads(done.stdout)["files"]] == [size]
    return int(report.read_text()) << 10


def test_staging_2_gib_in_a_folder_takes_under_100_mib(binary, tmp_path, record_property):
    product = Product(binary, tmp_path / "product", layout=one_channel(app="app")).init()
    blobs = product.folder / "store/blobs/sha256"
    before = set(blobs.iterdir())
    peak = peak_of_staging(product, 2 << 30)
    record_property("peak_mib", round(peak / 2**20, 1))
    assert peak < 100 << 20
    assert [blob.stat().st_size for blob in set(blobs.iterdir()) - before] == [2 << 30]


def test_staging_2_gib_on_s3_takes_under_100_mib_and_sends_nothing_that_r2_refuses(
    hosted, s3, record_property
):
    size, before = (2 << 30) + 12345, hosted.store.tags("blobs/")
    with answering(lambda request: request.forward(s3.url)) as proxy:
        peak = peak_of_staging(hosted.product.using(proxy.env()), size)
    record_property("peak_mib", round(peak / 2**20, 1))
    assert peak < 100 << 20

    parts = [int(sent.headers["content-length"]) for sent in proxy.seen if "partNumber=" in sent.target]
    assert parts == [8 << 20] * 256 + [12345]
    (blob,) = hosted.store.tags("blobs/").keys() - before.keys()
    assert s3.send("HEAD", hosted.store.target(blob)).headers["content-length"] == str(size)
    for sent in proxy.seen:
        assert not sent.headers.keys() & {"content-encoding", "transfer-encoding", "x-amz-trailer"}, sent
        assert not [name for name in sent.headers if "checksum" in name], sent
        assert not sent.headers["x-amz-content-sha256"].startswith("STREAMING"), sent


@pytest.mark.parametrize(("status", "code"), [(409, "ConditionalRequestConflict"), (429, "TooManyRequests")])
def test_a_write_that_is_told_to_wait_is_sent_again(hosted, s3, status, code):
    hosted.product.run(*staging(hosted.product))
    # One more than the SDK's own tries.
    refusals = {"ledger": 4, "feeds": 4}

    def answer(request):
        folder = request.key.split("/")[0]
        if request.is_write and refusals.get(folder):
            refusals[folder] -= 1
            return refusal(status, code)
        return request.forward(s3.url)

    with answering(answer) as proxy:
        assert hosted.product.using(proxy.env()).run("promote", "stable", "app@1.0.0")["entry"] == 3
    assert refusals == {"ledger": 0, "feeds": 0}
    assert [entry["action"] for entry in hosted.entries()] == ["init", "stage", "promote"]
    assert hosted.product.run("verify")["faults"] == []


def test_a_412_that_is_our_own_write_counts_as_success(hosted, s3):
    statuses = []

    def answer(request):
        reply = request.forward(s3.url)
        if request.is_write and request.key.startswith("ledger/"):
            statuses.append(reply.status)
            return None if reply.status == 200 else reply
        return reply

    with answering(answer) as proxy:
        staged = hosted.product.using(proxy.env()).run(*staging(hosted.product))
    assert statuses == [200, 412]
    assert (staged["changed"], staged["entry"]) == (True, 2)
    assert [entry["action"] for entry in hosted.entries()] == ["init", "stage"]


@pytest.mark.parametrize("ignored", ["If-None-Match", "If-Match"])
def test_a_store_that_ignores_a_condition_is_refused_before_anything_is_written(hosted, s3, ignored):
    def answer(request):
        if ignored.lower() in request.headers:
            return s3.send(request.method, request.target, request.body)
        return request.forward(s3.url)

    before = hosted.store.tags()
    with answering(answer) as proxy:
        done = hosted.product.using(proxy.env()).attempt(*staging(hosted.product))
    error = json.loads(done.stdout)["error"]
    assert (done.returncode, error["code"]) == (1, "unsafe_store")
    assert f"ignores {ignored} " in error["message"]
    assert {request.key.split("/")[0] for request in proxy.seen if request.is_write} == {".tmp"}
    assert hosted.store.tags() == before


def test_a_store_that_refuses_a_matching_tag_is_refused_before_anything_is_written(hosted, s3):
    def answer(request):
        if "if-match" in request.headers:
            return refusal(412, "PreconditionFailed")
        return request.forward(s3.url)

    hosted.product.run(*staging(hosted.product))
    with answering(answer) as proxy:
        done = hosted.product.using(proxy.env()).attempt("promote", "stable", "app@1.0.0")
    assert (done.returncode, json.loads(done.stdout)["error"]["code"]) == (1, "unsafe_store")
    assert {request.key.split("/")[0] for request in proxy.seen if request.is_write} == {".tmp"}


@pytest.mark.parametrize("code", ["AccessDenied", "ObjectLockedByBucketPolicy"])
def test_a_feed_that_may_not_be_replaced_is_not_taken_for_a_lost_race(hosted, s3, code):
    def is_feed_write(request):
        return request.is_write and request.key.endswith("linux-x64/appcast.xml")

    hosted.product.run(*staging(hosted.product))
    with answering(lambda sent: refusal(403, code) if is_feed_write(sent) else sent.forward(s3.url)) as proxy:
        done = hosted.product.using(proxy.env()).attempt("promote", "stable", "app@1.0.0")
    error = json.loads(done.stdout)["error"]
    assert (error["code"], code in error["message"]) == ("publish_failed", True)
    assert len([request for request in proxy.seen if is_feed_write(request)]) == 1


def test_a_bucket_with_object_lock_takes_every_write(binary, tmp_path, s3):
    bucket = s3.new_locked_bucket("locked")
    settings = {"store": bucket.address}
    layout = one_channel(app="app")
    product = Product(binary, tmp_path / "product", layout=layout, settings=settings, env=s3.env()).init()
    with answering(lambda request: request.forward(s3.url)) as proxy:
        product.using(proxy.env()).run(*staging(product, 9 << 20))
    assert all("content-md5" in request.headers for request in proxy.seen if request.method == "PUT")
    product.run("promote", "stable", "app@1.0.0")
    assert product.run("verify")["faults"] == []


def test_a_halt_touches_only_what_it_changes(hosting, s3):
    hosted = hosting(app="app", other="app")
    product = hosted.product
    product.run(
        "promote", "stable", product.stage("other@1.0.0", packages.app_image(product.folder, "other@1.0.0"))
    )
    hosted.release("1.0.0")
    hosted.release("1.1.0")
    with answering(lambda request: request.forward(s3.url)) as proxy:
        product.using(proxy.env()).run("halt", "stable", "app")
    on_site = [request for request in proxy.seen if request.bucket == hosted.site.name]
    assert [request for request in on_site if "other" in request.key or "list-type" in request.target] == []
    assert product.run("verify")["faults"] == []


def test_a_metadata_service_is_asked_only_when_the_config_says_so(hosted, s3):
    """The mock is a container's service. EC2's stays switched off, as in every test."""
    role = s3.limited_to(adapted("policies/replica.json", {"acme-store": hosted.store.name}))
    credentials = {
        "AccessKeyId": role.access_key,
        "SecretAccessKey": role.secret_key,
        "Token": role.token,
        "Expiration": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 3600)),
    }
    with answering(lambda _: Reply(200, json.dumps(credentials).encode())) as mock:
        container = NO_KEYS | {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{mock.url}/role"}
        product = hosted.product.using(container)
        done = product.attempt("log")
        assert done.returncode == 1
        assert "AWS_ACCESS_KEY_ID" in json.loads(done.stdout)["error"]["hint"]
        assert mock.seen == []

        product.settings["instance_credentials"] = True
        product.write_config()
        assert product.using({"AWS_REGION": REGION}).run("log")["entries"]
        assert {request.target for request in mock.seen} == {"/role"}


def test_credentials_come_from_a_profile(hosted, s3):
    folder = hosted.product.folder / ".aws"
    folder.mkdir()
    keys = f"aws_access_key_id = {s3.access_key}\naws_secret_access_key = {s3.secret_key}\n"
    (folder / "credentials").write_text(f"[releases]\n{keys}")
    product = hosted.product.using(NO_KEYS)
    assert product.attempt(*staging(product)).returncode == 1
    assert product.using({"AWS_PROFILE": "releases"}).run(*staging(product))["entry"] == 2


def test_credentials_come_from_a_program_that_a_profile_names(hosted, s3):
    folder = hosted.product.folder / ".aws"
    folder.mkdir()
    keys = {"Version": 1, "AccessKeyId": s3.access_key, "SecretAccessKey": s3.secret_key}
    (folder / "keys.json").write_text(json.dumps(keys))
    (folder / "config").write_text(f"[default]\ncredential_process = /bin/cat {folder / 'keys.json'}\n")
    assert hosted.product.using(NO_KEYS).run(*staging(hosted.product))["entry"] == 2


def test_no_output_holds_a_secret(hosted, s3):
    role = s3.limited_to(
        adapted("policies/writer.json", {"acme-store": hosted.store.name, "acme-public": hosted.site.name})
    )
    loud = {**role.env(), "FLOTILLA_LOG": "trace", "RUST_LOG": "trace"}
    product = hosted.product.using(loud)
    commands = [staging(product), ["promote", "stable", "app@1.0.0"], ["status"], ["log"], ["keys", "list"]]
    outcomes = [product.attempt(*command) for command in commands]
    outcomes.append(product.using({"AWS_SECRET_ACCESS_KEY": f"{role.secret_key}x"}).attempt("status"))

    def echo(request):
        """As AWS answers a bad signature."""
        reply = refusal(403, "SignatureDoesNotMatch")
        quoted = f"<CanonicalRequest>{request.headers['x-amz-security-token']}</CanonicalRequest></Error>"
        reply.body = reply.body.replace(b"</Error>", quoted.encode())
        return reply

    with answering(echo) as proxy:
        outcomes.append(product.using(proxy.env()).attempt("status"))
    assert [done.returncode for done in outcomes] == [0, 0, 0, 0, 0, 1, 1]
    with hosted.replica("replica", env=loud) as replica:
        hosted.product.run("halt", "stable")
        wait_until(replica.events, "the replica logs the halt")

    stored = [found.body.decode() for bucket in hosted.save() for found in bucket.values()]
    text = "".join([*(done.stdout + done.stderr for done in outcomes), replica.log.read_text(), *stored])
    private_keys = [file.read_text().strip() for file in product.folder.glob(".flotilla/keys/*.key")]
    assert len(private_keys) == 6
    assert [secret for secret in [role.secret_key, role.token, *private_keys] if secret in text] == []


def test_copy_moves_a_folder_store_to_s3_and_back(binary, tmp_path, each_s3):
    product = Product(binary, tmp_path / "product", layout=one_channel(app="app"), env=each_s3.env()).init()
    # An appcast names three releases, so it takes a fourth for gc to expire the first.
    for release, size in [("app@1.0.0", 0), ("app@1.1.0", 9 << 20), ("app@1.2.0", 0), ("app@1.3.0", 0)]:
        product.run(
            "promote", "stable", product.stage(release, packages.app_image(product.folder, release, size))
        )
    bucket = each_s3.new_bucket("moved")

    def move(to):
        log = product.run("log")
        copied = product.run("copy", "--to", to)
        assert product.run("copy", "--to", to) == {**copied, "entries": 0, "blobs": 0}
        product.settings["store"] = to
        product.write_config()
        assert product.run("log") == log
        assert product.run("verify")["faults"] == []
        return copied

    # Each edition of the TUF metadata, from init and from each promotion, has targets and a catalogue.
    # The large file is mostly zeros, so it has a delta.
    assert move(f"{bucket.address}/a/prefix") == {"entry": 9, "entries": 9, "blobs": 4 + 1 + 2 * 5}
    assert {key[:9] for key in bucket.tags()} == {"a/prefix/"}
    product.run("retire", "stable", "app@1.0.0")
    assert product.run("gc", "--keep=1", "--delete")["releases"] == ["app@1.0.0"]
    assert product.run("verify")["faults"] == []

    # gc signs no edition.
    assert move("back") == {"entry": 11, "entries": 11, "blobs": 3 + 1 + 2 * 5}
    assert product.run("gc", "--keep=1")["releases"] == []


def test_a_resource_has_the_metadata_that_its_config_names(binary, tmp_path, each_s3):
    layout = """
        channels = ["stable"]
        [components.parts]
        kind = "resource"
        platforms = ["macos-arm64"]
        metadata = { target = "{target}", version = "{version}", release-sha = "{source_sha}" }
        files.macos-arm64 = "/parts/{version}/parts{ext}"
        paths."/parts/latest/{name}" = "/download/stable/parts"
    """
    hosted = host(binary, tmp_path / "product", each_s3, layout)

    for version, commit in [("1.0.0", "a" * 40), ("1.1.0", "b" * 40)]:
        file = packages.archive(tmp_path / version / "parts.zip", "part", version.encode())
        hosted.product.run(
            "stage", f"parts@{version}", f"--file=macos-arm64={file}", f"--metadata=source_sha={commit}"
        )
        hosted.product.run("promote", "stable", f"parts@{version}")

        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        wanted = {"target": "darwin-arm64", "version": version, "release-sha": commit, "sha256": digest}
        for key in [f"parts/{version}/parts.zip", "parts/latest/parts.zip"]:
            headers = each_s3.send("HEAD", hosted.site.target(key)).headers
            assert {name: headers.get(f"x-amz-meta-{name}") for name in wanted} == wanted
