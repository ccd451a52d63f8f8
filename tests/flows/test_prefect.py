import os
import subprocess
import sys
import time
from pathlib import Path

from tests.docs import ROOT
from tests.runs import computed, record
from wikityper.extractors.text import Text
from wikityper.flows.session import QUIET

COMMAND = Path(sys.executable).with_name("wikityper")


def installed(*arguments, **environment):
    command = [COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def task_runs(workspace, count):
    """The tasks of a workspace's run, by name. The server records them a moment later."""
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter

    named = FlowRunFilter(name={"like_": f"{workspace.name}: "})
    with get_client(sync_client=True) as client:
        for _ in range(120):
            runs = client.read_task_runs(flow_run_filter=named)
            if sum(run.state.is_final() for run in runs) >= count:
                break
            time.sleep(0.25)
    return {run.name.rpartition("-")[0]: run for run in runs}


def test_the_installed_command_runs_quietly_on_the_embedded_server(inputs, tmp_path):
    done = installed("run", tmp_path / "ws", *inputs, PREFECT_HOME=str(tmp_path / "prefect"))
    assert done.returncode == 0, done.stderr
    assert [line for line in done.stderr.splitlines() if line and "/s]" not in line] == []
    assert record(tmp_path / "ws")["test"]["f1"] == 100
    assert (tmp_path / "prefect" / "prefect.db").exists()


def test_aspects_are_parallel_branches_on_a_named_server(prefect_api, inputs, tmp_path):
    from prefect.settings import get_current_settings

    api = get_current_settings().api
    server = {
        "PREFECT_API_URL": api.url,
        "PREFECT_API_AUTH_STRING": api.auth_string.get_secret_value(),
    }
    done = installed("run", tmp_path / "branches", *inputs, **server)
    assert done.returncode == 0, done.stderr
    runs = task_runs(tmp_path / "branches", 12)
    names = {run.id: name for name, run in runs.items()}
    before = {
        name: {names[i.id] for i in run.task_inputs.get("wait_for", [])}
        for name, run in runs.items()
    }
    assert before == {
        "ingest": set(),
        "fit:lexical": {"ingest"},
        "fit:base": {"ingest"},
        "fit:text": {"ingest"},
        "extract:base": {"fit:base"},
        "extract:lexical": {"fit:lexical"},
        "extract:text": {"fit:text"},
        "train": {"extract:lexical", "extract:base", "extract:text"},
        "cascade:text": {"train"},
        "extract:text:undecided": {"cascade:text"},
        "cascade": {"extract:text:undecided"},
        "predict": {"cascade"},
    }


def test_a_passing_fault_is_retried(wikityper, inputs, tmp_path, monkeypatch):
    encode, faults = Text.encode, [OSError("the device is busy")]

    def flaky(self, pages):
        if faults:
            raise faults.pop()
        return encode(self, pages)

    monkeypatch.setattr(Text, "encode", flaky)
    wikityper("run", tmp_path / "retried", *inputs)
    assert task_runs(tmp_path / "retried", 8)["extract:text"].run_count == 2


def test_a_failed_branch_leaves_the_others_work(wikityper, inputs, tmp_path, monkeypatch):
    def full(self, pages):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Text, "encode", full)
        assert "No space left" in wikityper("run", tmp_path / "ws", *inputs, status=1).err
    wikityper("run", tmp_path / "ws")
    done = computed(tmp_path / "ws")
    assert [done[f"extract:{name}"] for name in ("lexical", "base", "text")] == [0, 0, 300]


def test_light_commands_import_neither_torch_nor_prefect(wikityper, inputs, tmp_path):
    ws, labels = tmp_path / "ws", tmp_path / "test.tsv"
    wikityper("ingest", ws, *inputs)
    for arguments in (["--help"], ["score", labels, labels], ["status", ws]):
        done = installed(*arguments, PYTHONPROFILEIMPORTTIME="1")
        assert done.returncode == 0, done.stderr
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "argparse" in imported
        assert not imported & {"torch", "prefect", "transformers"}, arguments


def test_runs_from_python_leave_the_environment_as_it_was(tmp_path):
    # This process has the variables of its own Prefect session.
    environment = {name: value for name, value in os.environ.items() if name not in QUIET}
    environment.pop("TORCHINDUCTOR_CACHE_DIR", None)
    environment |= {"no_proxy": "localhost", "PREFECT_HOME": str(tmp_path / "prefect")}
    command = [sys.executable, "-m", "tests.flows.two_runs", tmp_path / "ws"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
