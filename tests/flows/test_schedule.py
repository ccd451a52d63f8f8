import json
import random
import signal
import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
import pytest

from tests.processes import eventually, started
from tests.runs import record
from tests.wikis import WORDS, content_of, kind_of, page, write_dump, write_labels
from wikityper.pipeline.workspace import Workspace

WEEKLY = ("--cron", "0 3 * * 1")


@pytest.fixture
def ws(tmp_path):
    return tmp_path / "My {wiki} & <b>"


@pytest.fixture
def client(prefect_api):
    from prefect import get_client

    with get_client(sync_client=True) as client:
        yield client


def unattended(ws):
    from wikityper.flows.scheduled import scheduled_run

    return scheduled_run(str(ws), return_state=True)


def artifacts(client, state):
    from prefect.client.schemas.filters import ArtifactFilter

    of_run = ArtifactFilter(flow_run_id={"any_": [state.state_details.flow_run_id]})
    found = client.read_artifacts(artifact_filter=of_run)
    return {artifact.key.partition("-")[0]: json.loads(artifact.data) for artifact in found}


def test_a_schedule_that_could_not_run_is_refused_at_once(wikityper, ws, inputs, tmp_path):
    cases = {
        "names no time": ["--cron", "weekly", *inputs],
        "'0 0 31 2 *' names no time": ["--cron", "0 0 31 2 *", *inputs],
        "not a time zone": [*WEEKLY, "--timezone", "Mars/Olympus", *inputs],
        "no such file": [*WEEKLY, *inputs, "--ids", tmp_path / "absent.tsv"],
        "no articles": [*WEEKLY, *inputs[2:]],
        "no labels": [*WEEKLY, *inputs[:2], *inputs[4:], "--set", "derive.when=never"],
        "a work pool's name": [*WEEKLY, *inputs, "--work-pool", "a/b"],
    }
    for message, arguments in cases.items():
        assert message in wikityper("schedule", ws, *arguments, status=2).err
        assert not ws.exists()


def test_a_wrong_password_is_no_traceback(wikityper, ws, inputs):
    from prefect.settings import temporary_settings

    with temporary_settings({"api.auth_string": "wrong:password"}):
        assert "401" in wikityper("schedule", ws, *WEEKLY, *inputs, status=2).err


def test_a_work_pool_gets_one_deployment_that_pulls_no_code(wikityper, client, ws, inputs):
    options = ["--work-pool", "gpu", *inputs, "--set", "device=cuda"]
    printed = wikityper("schedule", ws, *WEEKLY, *options)
    assert "prefect worker start --pool gpu --limit 1" in printed.err
    with Workspace(ws).writing():
        wikityper("schedule", ws, "--cron", "0 4 * * *", "--timezone", "Asia/Tokyo", *options)
        changed = wikityper("schedule", ws, *WEEKLY, *options, "--limit", "5", status=2)
    assert "another run" in changed.err

    deployment = client.read_deployment_by_name(printed.out.split()[0])
    (timing,) = (entry.schedule for entry in deployment.schedules)
    assert (timing.cron, timing.timezone) == ("0 4 * * *", "Asia/Tokyo")
    assert deployment.entrypoint == "wikityper.flows.scheduled.scheduled_run"
    assert not deployment.pull_steps
    assert deployment.parameters == {"workspace": str(ws)}
    assert deployment.job_variables["env"]["DO_NOT_TRACK"] == "1"
    assert client.read_work_pool(deployment.work_pool_name).type == "process"


def test_an_unattended_run_lists_its_changes(client, after_run, tmp_path):
    ws = after_run()
    with Workspace(ws).writing():
        assert unattended(ws).name == "Skipped"
    assert not (ws / "changes").exists()

    pages = {n: page(n) for n in range(1, 303) if n != 299}
    pages[210] = page(210, text=page(212)["text"])
    pages[213] = page(213, text=page(216)["text"])
    write_dump(tmp_path / "dumps", pages.values(), date="20260108")
    state = unattended(ws)

    assert state.message == "301 articles have their types; enwiki: 2 added, 1 removed, 1 retyped"
    (file,) = ws.glob("changes/*/enwiki.parquet")
    assert [tuple(row.values())[1:] for row in pq.read_table(file).to_pylist()] == [
        (210, "Page 210", "retyped", ["bird"], ["river"]),
        (301, "Page 301", "added", [], ["tree"]),
        (302, "Page 302", "added", [], ["river"]),
        (299, "Page 299", "removed", ["river"], []),
    ]
    tables = artifacts(client, state)
    assert tables["changes"] == [{"wiki": "enwiki", "added": 2, "removed": 1, "retyped": 1}]
    assert [(row["labels"], row["f1"]) for row in tables["metrics"]] == [
        ("validation", 100),
        ("test", 100),
    ]
    lexical = next(row for row in tables["stages"] if row["stage"] == "extract:lexical")
    assert (lexical["computed"], lexical["reused"], lexical["coverage"]) == (4, 297, "100.0%")
    assert sum(row["articles"] for row in tables["cascade"]) == 151


def test_a_clearly_worse_model_is_held_back(wikityper, client, inputs, tmp_path):
    ws = tmp_path / "ws"
    wikityper("run", ws, *inputs, "--aspects", "lexical", "--set", "train.validation_share=0.4")
    model = content_of(ws / "model")
    chance = random.Random(0)
    write_labels(tmp_path / "train.tsv", {n: chance.choice(list(WORDS)) for n in range(1, 151)})

    state = unattended(ws)
    assert (state.name, state.is_completed()) == ("ModelHeldBack", True)
    assert content_of(ws / "model") == model
    scores = {row["labels"]: row["f1"] for row in artifacts(client, state)["metrics"]}
    assert scores["validation"] == scores["test"] == 100
    assert scores["validation of the model held back"] < 60

    predictions, options = content_of(ws / "predictions"), ws / "wikityper.toml"
    options.write_text(options.read_text().replace('["lexical"]', '["text"]'))
    state = unattended(ws)
    assert state.is_failed()
    assert "cannot read the new features" in state.message
    assert (content_of(ws / "model"), content_of(ws / "predictions")) == (model, predictions)

    assert "clearly worse" in wikityper("run", ws, "--aspects", "lexical").err
    assert content_of(ws / "model") != model
    write_labels(tmp_path / "train.tsv", {n: kind_of(n) for n in range(1, 151)})
    assert unattended(ws).name == "Completed"
    assert record(ws)["test"]["f1"] == 100


def test_with_no_server_a_schedule_fires_and_outlives_a_kill(inputs, tmp_path):
    ws, home = tmp_path / "ws", tmp_path / "prefect"
    command = ["wikityper", "schedule", ws, "--cron", "* * * * * */3"]
    environment = {"PREFECT_HOME": str(home), "PREFECT_RUNNER_POLL_FREQUENCY": "1"}

    def query(sql):
        with closing(sqlite3.connect(home / "prefect.db", timeout=60)) as database:
            return database.execute(sql).fetchall()

    def runs(state):
        return query(f"SELECT id FROM flow_run WHERE state_name = '{state}'")

    with started([*command, *inputs], tmp_path / "first.log", environment) as first:
        first.until(lambda: "next due" in first.output and len(runs("Running")) == 2)
        first.send(signal.SIGKILL)
        eventually(lambda: not first.family(), first.family)
    killed = runs("Running")
    assert len(killed) == 2  # the deployment's run, and the DAG within it

    as_background_job = ["sh", "-c", 'trap "" INT QUIT; exec "$@"', "sh", *command]
    with started(as_background_job, tmp_path / "second.log", environment) as second:
        second.until(lambda: "Completed" in second.output)
        second.send(signal.SIGINT)
        eventually(lambda: not second.family(), second.family)
        assert second.process.wait() == 130
    assert "Traceback" not in second.output
    assert record(ws)["test"]["f1"] == 100
    assert set(killed) <= set(runs("Crashed"))
    assert runs("Skipped")
    assert query("SELECT paused, active FROM deployment, deployment_schedule") == [(0, 1)]
