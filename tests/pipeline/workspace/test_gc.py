import json
import os
import shutil
import threading
import time
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest

from tests.runs import busy_stages, computed
from tests.wikis import content_of, page, write_dump
from wikityper.extractors.lexical import Lexical
from wikityper.pipeline.settings.options import saved_job
from wikityper.pipeline.workspace import Workspace, sharing
from wikityper.pipeline.workspace.gc import collect_garbage
from wikityper.store import feature_set, users


@pytest.fixture
def extract(wikityper, tmp_path):
    """Extracts a new dump of these pages into a workspace, and gives how many it computed."""
    dates = iter(range(20260101, 20260129))

    def run(name, pages, status=0):
        dump = write_dump(tmp_path / "dumps", map(page, pages), date=str(next(dates)))
        options = ["--dump", dump, "--aspects", "lexical", "--set", f"store.path={tmp_path}/store"]
        wikityper("extract", tmp_path / name, *options, status=status)
        return None if status else computed(tmp_path / name)["extract:lexical"]

    return run


@pytest.fixture
def gc(wikityper, tmp_path):
    return lambda name, *more: json.loads(wikityper("gc", tmp_path / name, "--json", *more).out)


def rows(result):
    return [each["spared"] or each["after"]["rows"] for each in result["sets"]]


def job_of(path):
    return saved_job(Workspace(path))


def test_old_rows_sets_and_fits_go_and_the_predictions_stay(wikityper, gc, inputs, tmp_path):
    ws = tmp_path / "ws"
    wikityper("run", ws, *inputs, "--set", "text.finetune=alone", "--set", "text.epochs=1")
    write_dump(tmp_path / "dumps", map(page, [*range(1, 281), 400]), date="20260201")
    wikityper("run", ws, "--set", "text.finetune=off")
    before, predictions = content_of(ws), (ws / "predictions/enwiki.jsonl").read_bytes()
    assert "301 -> 281" in wikityper("gc", ws, "--dry-run").out
    assert content_of(ws) == before

    result = gc("ws")
    assert [fit["aspect"] for fit in result["fits"]] == ["text"]
    assert not any(ws.glob("state/fitted/*/*"))
    assert len(list(ws.glob("features/text/*"))) == 2  # one set, and its description
    (shard,) = ws.glob("features/lexical/*/*")
    assert pq.read_table(shard)["key"] == pq.read_table(ws / "keys/lexical/enwiki.parquet")["key"]
    gone = [len(content) for path, content in before.items() if content and not path.exists()]
    new = [len(c) for path, c in content_of(ws).items() if c and path not in before]
    assert result["freed_bytes"] == pytest.approx(sum(gone) - sum(new), abs=2000)
    wikityper("run", ws)
    assert busy_stages(ws) == ["predict"]
    assert (ws / "predictions/enwiki.jsonl").read_bytes() == predictions


def test_a_fit_in_use_stays(wikityper, gc, inputs, tmp_path):
    tuned = ["--aspects", "text", "--set", "text.finetune=alone", "--set", "text.epochs=1"]
    wikityper("extract", tmp_path / "ws", *inputs, *tuned)
    fits = content_of(tmp_path / "ws/state/fitted")
    assert gc("ws")["fits"] == []
    assert fits and content_of(tmp_path / "ws/state/fitted") == fits


def test_workspaces_share_rows_until_the_last_is_forgotten(extract, gc, wikityper, tmp_path):
    assert extract("a", range(1, 101)) == 100
    assert extract("b", range(51, 151)) == 50
    assert not (tmp_path / "a/features").exists()
    mine = tmp_path / "store/lexical/0123456789abcdef/notes.parquet"
    mine.parent.mkdir()
    mine.write_text("not the store's")
    extract("a", range(1, 11))
    assert rows(gc("a")) == [110]
    assert extract("b", range(51, 151)) == 0

    shutil.rmtree(tmp_path / "b")
    (b,) = gc("a", "--dry-run")["others"]
    assert b["workspace"] == str(tmp_path / "b")
    assert "no other workspace" in wikityper("gc", tmp_path / "a", "--forget", "b", status=2).err
    assert rows(gc("a", "--dry-run", "--forget", b["id"])) == [10]
    assert rows(gc("a")) == [110]
    assert rows(gc("a", "--forget", b["id"])) == [10]
    assert mine.exists()
    assert len(list(tmp_path.glob("store/.users/keys/lexical/*"))) == 1


def test_a_copy_is_another_workspace_and_a_moved_one_is_the_same(extract, gc, tmp_path):
    extract("a", range(1, 101))
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    (tmp_path / "a").rename(tmp_path / "moved")
    extract("copy", range(201, 221))
    assert rows(gc("copy")) == [120]
    extract("moved", range(1, 11))
    assert rows(gc("moved")) == [30]


def test_a_running_or_killed_job_keeps_its_work_but_not_for_ever(
    extract, gc, tmp_path, monkeypatch
):
    extract("a", range(1, 11))
    encode, meanwhile, killed = Lexical.encode, [], {}

    def second_chunk_fails(self, inputs):
        if len(inputs) > 5:
            return encode(self, inputs)
        meanwhile.append(rows(collect_garbage(job_of(tmp_path / "a"))))
        killed.update({file: file.read_bytes() for file in tmp_path.glob("store/.users/*.json")})
        raise OSError("gone")

    with monkeypatch.context() as patch:
        patch.setattr(Lexical, "encode", second_chunk_fails)
        patch.setattr(Lexical, "chunk_size", 20)
        patch.setattr(feature_set, "ROWS_PER_SHARD", 20)
        extract("b", range(101, 126), status=1)
    assert meanwhile[0] == [f"{tmp_path / 'b'} is running"]
    stopped = [f"{tmp_path / 'b'} has a run to finish"]
    assert rows(gc("a")) == rows(gc("b", "--dry-run")) == stopped

    (record,) = [f for f, text in killed.items() if b'"doing": "run"' in text and f.exists()]
    record.write_bytes(killed[record])  # as a kill leaves it
    assert rows(gc("a")) == meanwhile[0]
    os.utime(record, (0, time.time() - users.SILENCE_SECONDS - 1))
    assert rows(gc("a")) == stopped
    with monkeypatch.context() as patch:
        patch.setattr(users, "RESUME_SECONDS", 0)
        assert rows(gc("a", "--dry-run")) == [10]
    assert extract("b", range(101, 126)) == 5
    assert rows(gc("a")) == [35]


@contextmanager
def collecting(path):
    job = job_of(path)
    with sharing.membership(job.workspace, job.store(), "gc") as presence:
        yield presence


def test_a_run_waits_for_a_gc_and_a_second_gc_is_refused(extract, wikityper, tmp_path, monkeypatch):
    extract("a", range(1, 11))
    extract("b", range(1, 11))
    waiting, entered = threading.Event(), threading.Event()
    monkeypatch.setattr(sharing, "note", lambda message: waiting.set())

    def run():
        with sharing.using_store(job_of(tmp_path / "b")):
            entered.set()

    thread = threading.Thread(target=run)
    with collecting(tmp_path / "a") as presence:
        assert "is at work on this store" in wikityper("gc", tmp_path / "b", status=2).err
        thread.start()
        assert waiting.wait(60) and not entered.is_set()
        presence.check()
        with monkeypatch.context() as patch, pytest.raises(OSError, match="too long"):
            later = time.time() + users.SILENCE_SECONDS  # as after a suspension
            patch.setattr(users, "time", type("Clock", (), {"time": lambda: later}))
            presence.announce()
            presence.check()
    thread.join()
    assert entered.is_set()


def test_a_sweep_leaves_the_drafts_in_a_shared_store_to_gc(extract, gc, tmp_path):
    extract("a", range(1, 11))
    (folder,) = tmp_path.glob("store/lexical/*/")
    (draft := folder / ".unfinished-1").touch()
    extract("a", range(1, 12))
    assert draft.exists()
    gc("a")
    assert not draft.exists()


def test_another_workspaces_own_store_is_refused(wikityper, inputs, tmp_path):
    wikityper("ingest", tmp_path / "a", *inputs)
    joined = ["--set", f"store.path={tmp_path}/a/features"]
    assert "own store" in wikityper("ingest", tmp_path / "b", *inputs, *joined, status=2).err
