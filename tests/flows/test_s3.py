"""A store in a bucket of a real SeaweedFS, which must be on PATH as `weed`."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from pyarrow import fs

from tests.runs import busy_stages, computed
from tests.store.rows import add_shard, gives
from tests.wikis import content_of, page, write_dump
from wikityper.pipeline.branch import Branch
from wikityper.pipeline.settings.options import saved_job
from wikityper.pipeline.workspace import Workspace
from wikityper.store.feature_set import FeatureSet
from wikityper.store.folder import Folder

SECRET = "a-secret-for-the-test"
CREDENTIALS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": SECRET}
PORTS = [f"-{s}.port{p}" for s in ("master", "volume", "filer", "s3") for p in ("", ".grpc")]


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's weed is not on PATH")
    folder = tmp_path_factory.mktemp("s3")
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in PORTS
        }
        ports = {name: server.getsockname()[1] for name, server in servers.items()}
    command = [
        *("weed", "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0"),
        *("-master.volumeSizeLimitMB=16", "-volume.max=64", "-volume.minFreeSpace=0"),
        *(f"{name}={port}" for name, port in ports.items()),
    ]
    address = f"http://127.0.0.1:{ports['-s3.port']}"
    with pytest.MonkeyPatch.context() as patch, (folder / "log").open("w") as log:
        environment = CREDENTIALS | {"AWS_EC2_METADATA_DISABLED": "true", "no_proxy": "127.0.0.1"}
        for name, value in environment.items():
            patch.setenv(name, value)
        with subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
            try:
                make_bucket(address, server)
                yield address
            finally:
                server.kill()
                for port in ports.values():
                    for left in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                        left.unlink()


def make_bucket(address, server):
    system = fs.S3FileSystem(
        access_key="tester",
        secret_key=SECRET,
        region="us-east-1",
        endpoint_override=address,
        allow_bucket_creation=True,
    )
    for _ in range(240):
        assert server.poll() is None
        with suppress(OSError):
            return system.create_dir("wiki")
        time.sleep(0.5)
    pytest.fail("SeaweedFS did not start")


def settings(endpoint, path="s3://wiki/features"):
    return ["--set", f"store.path={path}", "--set", f"store.endpoint={endpoint}"]


def test_two_workspaces_share_a_bucket_through_a_gc(endpoint, wikityper, inputs, tmp_path):
    a, b, local = (tmp_path / name for name in ("a", "b", "local"))
    wikityper("run", local, *inputs)
    printed = wikityper("run", a, *inputs, *settings(endpoint))
    predictions = (a / "predictions/enwiki.jsonl").read_bytes()
    assert predictions == (local / "predictions/enwiki.jsonl").read_bytes()
    assert not (a / "features").exists()
    assert SECRET not in str([printed, content_of(a)])

    def lexical_computed(pages, date):
        dump = write_dump(tmp_path / "other", map(page, pages), date=date)
        options = ["--dump", dump, "--aspects", "lexical", *settings(endpoint)]
        wikityper("extract", b, *options)
        return computed(b)["extract:lexical"]

    assert lexical_computed(range(281, 331), "20260101") == 30
    assert lexical_computed(range(321, 341), "20260201") == 10
    branch = Branch.load(Workspace(a), "lexical")
    reader, keys = branch.stored(saved_job(Workspace(a)).store()), branch.all_keys(Workspace(a))
    sets = json.loads(wikityper("gc", b, "--json").out)["sets"]
    (lexical,) = (each for each in sets if each["aspect"] == "lexical")
    assert [(lexical[when]["rows"], lexical[when]["shards"]) for when in ("before", "after")] == [
        (340, 3),
        (320, 1),
    ]
    expected = branch.stored(saved_job(Workspace(local)).store()).features(keys)
    assert (reader.features(keys).values == expected.values).all()
    wikityper("run", a)
    assert busy_stages(a) == ["predict"]

    (other,) = json.loads(wikityper("gc", b, "--json", "--dry-run").out)["others"]
    wikityper("gc", b, "--forget", other["id"])
    assert (Folder.in_bucket("s3://wiki/features", endpoint) / "text").entries() == {}


def test_a_damaged_object_is_removed(endpoint):
    folder = Folder.in_bucket("s3://wiki/damaged", endpoint)
    add_shard(folder, [1, 2])
    add_shard(folder, [3, 4])
    first, second = folder.entries()
    folder.write(first, folder.read(first)[:-9])
    assert gives(FeatureSet(folder), [4, 3])
    assert list(folder.entries()) == [second]


def test_a_missing_bucket_or_wrong_key_is_refused(
    endpoint, wikityper, inputs, tmp_path, monkeypatch
):
    ingest = ["ingest", tmp_path / "ws", *inputs]
    assert "no such bucket" in wikityper(*ingest, *settings(endpoint, "s3://none/x"), status=2).err
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    message = wikityper(*ingest, *settings(endpoint), status=2).err
    assert "cannot be reached" in message and "mistyped" not in message
