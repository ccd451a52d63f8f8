"""Ray probes outside addresses, so it runs in a network namespace that has only loopback."""

import json
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.docs import ROOT
from tests.runs import all_predictions, counts
from tests.wikis import page, write_dump
from wikityper.common.errors import InputError
from wikityper.flows.ray import cluster
from wikityper.pipeline.settings.cluster import Share

# With its own process ids too, nothing outlives the namespace.
ALONE = [
    "unshare",
    "--map-root-user",
    "--net",
    "--pid",
    "--kill-child",
    "--mount-proc",
    "sh",
    "-ec",
]
HEAD = "127.0.0.2:6379"
PAGES = 2400


@pytest.fixture
def isolated(tmp_path):
    """Runs shell lines in the test's folder, with Ray's workers watched."""
    if not find_spec("prefect_ray"):
        pytest.skip("the extra 'ray' is not installed")
    if not shutil.which("unshare") or subprocess.run([*ALONE, "ip link set lo up"]).returncode:
        pytest.skip("no network namespace can be made here")
    (witness := tmp_path / "witness").mkdir()
    shutil.copy(Path(__file__).with_name("ray_witness.py"), witness / "sitecustomize.py")

    def run(*lines):
        with tempfile.TemporaryDirectory() as short:  # Ray's sockets need a short path
            environment = os.environ | {
                "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
                "PYTHONPATH": f"{witness}:{ROOT}",
                "WITNESS": str(witness),
                "PREFECT_HOME": str(tmp_path / "prefect"),
                "RAY_TMPDIR": short,
            }
            command = [*ALONE, "\n".join(["ip link set lo up", *lines])]
            return subprocess.run(
                command,
                cwd=tmp_path,
                env=environment,
                capture_output=True,
                text=True,
                timeout=900,
                # Ray signals process groups, and pytest's would reach into the namespace.
                start_new_session=True,
            )

    return run


@pytest.fixture
def options(wikityper, inputs, tmp_path):
    """Makes a run in one process, in the workspace `alone`, and gives its options."""
    write_dump(tmp_path / "dumps", map(page, range(1, PAGES + 1)))

    def run(cascade):
        settings = ("precision=fp32", f"cascade.enabled={cascade}", "text.max_tokens=128")
        options = [*inputs, *(word for setting in settings for word in ("--set", setting))]
        wikityper("run", tmp_path / "alone", *options)
        return shlex.join(map(str, options))

    return run


def check_same_as_alone(done, folder):
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("stage")
    alone, on_ray = (
        [kind for row in all_predictions(folder / name) for kind in row["types"]]
        for name in ("alone", "ws")
    )
    assert len(on_ray) >= PAGES
    assert [kind["id"] for kind in on_ray] == [kind["id"] for kind in alone]
    assert [k["score"] for k in on_ray] == pytest.approx([k["score"] for k in alone], abs=1e-3)
    assert counts(folder / "ws") == counts(folder / "alone")


def commits(folder, aspect):
    """The workers that committed rows, the GPUs that they held, and how many rows there were."""
    lines = map(json.loads, (folder / "witness/log").read_text().splitlines())
    workers, gpus, rows = zip(*(rest for name, *rest in lines if name == aspect), strict=True)
    return len(set(workers)), set(gpus), sum(rows)


def test_two_workers_give_the_predictions_of_one_process(isolated, options, tmp_path):
    on_ray = "--set ray.address=local --set ray.workers=2"
    check_same_as_alone(isolated(f"wikityper run ws {options(cascade=True)} {on_ray}"), tmp_path)
    assert commits(tmp_path, "text")[0] >= 2


def test_so_do_two_nodes_when_a_worker_is_killed(isolated, options, tmp_path):
    """The nodes' GPUs are only declared, which shows who asks for one. Bad input stays so."""
    (tmp_path / "witness/kill").touch()
    (tmp_path / "bad.xml").write_text("<mediawiki><page>")
    node = "ray start --num-cpus=1 --num-gpus=1 --object-store-memory=100000000 >&2"
    quiet = "--include-dashboard=false --disable-usage-stats"
    done = isolated(
        f"export RAY_AUTH_MODE=token RAY_AUTH_TOKEN={secrets.token_hex()}",
        f"{node} --head --node-ip-address=127.0.0.2 {quiet}",
        f"{node} --node-ip-address=127.0.0.3 --address={HEAD}",
        f"wikityper run ws {options(cascade=False)} --set ray.address={HEAD}",
        "wikityper ingest ws --dump bad.xml 2>refusal || echo $? >status",
    )
    check_same_as_alone(done, tmp_path)
    assert not (tmp_path / "witness/kill").exists()
    assert commits(tmp_path, "text") == (3, {1}, PAGES)  # no row was computed twice
    assert commits(tmp_path, "base")[1:] == ({1}, PAGES)
    assert commits(tmp_path, "lexical")[1:] == ({0}, PAGES)
    assert (tmp_path / "status").read_text() == "2\n"
    assert (
        (tmp_path / "refusal").read_text().splitlines()[-1].startswith(f"wikityper: {tmp_path}/bad")
    )


def test_runs_from_python_leave_none_of_rays_variables(isolated):
    done = isolated(f"PYTHONPATH={ROOT} python -m tests.flows.two_runs ws ray.address=local")
    assert done.returncode == 0, done.stderr


def test_a_missing_extra_or_cluster_is_named(wikityper, inputs, tmp_path, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"ray.address=127.0.0.1:{deaf.getsockname()[1]}"
        for installed, cause in [(False, "pip install '.[ray]'"), (True, "nothing answers")]:
            monkeypatch.setattr(cluster, "find_spec", lambda name, found=installed: found)
            printed = wikityper("ingest", tmp_path / "ws", *inputs, "--set", address, status=2)
            assert cause in printed.err


@pytest.mark.parametrize(
    ("workers", "gpu", "share"),
    [
        (0, False, Share(3, 4, 0)),
        (6, False, Share(6, 2, 0)),
        (0, True, Share(5, 8, 1)),
        (10, True, Share(10, 4, 0.5)),
    ],
)
def test_every_suitable_node_can_take_a_worker(workers, gpu, share):
    nodes = [{"CPU": 4}, {"CPU": 32, "GPU": 4}, {"CPU": 16, "GPU": 1}]
    assert Share.of(nodes, workers, gpu) == share


def test_a_cluster_without_cpus_is_refused():
    with pytest.raises(InputError, match="no node"):
        Share.of([], 0, False)
