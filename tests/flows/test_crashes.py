import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.processes import eventually, started
from tests.runs import computed, record
from tests.tiny import write_backbone
from tests.wikis import content_of, page, write_dump, write_labels
from wikityper.classifier.classifier import Classifier
from wikityper.extractors.screenshot import find_chromium
from wikityper.extractors.text import Text


def results(ws):
    return content_of(ws / "model"), content_of(ws / "predictions")


def test_killed_runs_end_as_undisturbed_ones(tmp_path):
    command = [sys.executable, "-m", "benchmarks.soak", tmp_path / "soak", "--points", "3"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("same predictions") == 3


@pytest.mark.skipif(not find_chromium(), reason="Chromium is not installed")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "term"])
def test_a_stopped_run_leaves_no_browser_or_server(inputs, tmp_path, number):
    write_dump(tmp_path / "dumps", map(page, range(1, 5000)))
    model = f"screenshot.model={write_backbone(tmp_path / 'backbone')}"
    command = ["wikityper", "extract", tmp_path / "ws", *inputs, "--aspects", "screenshot"]
    with started([*command, "--set", model], tmp_path / "log") as run:
        run.until(lambda: any("--remote-debugging" in line for line in run.family().values()))
        assert any("wikityper.flows.server" in line for line in run.family().values())
        if number == signal.SIGINT:
            run.send(number)
        else:
            run.process.send_signal(number)
        eventually(lambda: not run.family(), run.family)
        assert run.process.wait() == 128 + number
    assert "wikityper: stopped" in run.output
    assert "Traceback" not in run.output
    assert not (tmp_path / "ws" / "keys").exists()


class Disk:
    """A small file system, or where none may be mounted, a limit on the size of files."""

    def __init__(self, folder):
        self.folder, self._limits = folder, resource.getrlimit(resource.RLIMIT_FSIZE)
        folder.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder]
        self.mounted = subprocess.run(mount, capture_output=True).returncode == 0

    def fill(self):
        if not self.mounted:
            return resource.setrlimit(resource.RLIMIT_FSIZE, (4096, self._limits[1]))
        with suppress(OSError), (self.folder / "ballast").open("ab") as ballast:
            ballast.write(bytes(shutil.disk_usage(self.folder).total))
        return None

    def free(self):
        resource.setrlimit(resource.RLIMIT_FSIZE, self._limits)
        (self.folder / "ballast").unlink(missing_ok=True)


@pytest.fixture
def disk(tmp_path):
    disk = Disk(tmp_path / "disk")
    yield disk
    disk.free()
    if disk.mounted:
        subprocess.run(["umount", "--lazy", disk.folder], check=True)


def test_a_full_disk_costs_no_earlier_result(wikityper, inputs, tmp_path, disk, monkeypatch):
    ws, save = disk.folder / "ws", Classifier.save
    wikityper("run", ws, *inputs, "--aspects", "lexical")
    before = results(ws)
    write_labels(tmp_path / "train.tsv", range(1, 140))

    def fill_and_save(self, folder):
        disk.fill()
        save(self, folder)

    with monkeypatch.context() as patch:
        patch.setattr(Classifier, "save", fill_and_save)
        message = wikityper("run", ws, status=1).err
    disk.free()
    assert "wikityper: train failed" in message
    assert os.strerror(errno.ENOSPC if disk.mounted else errno.EFBIG) in message
    assert results(ws) == before
    wikityper("run", ws)
    assert computed(ws)["train"] == 139


def test_damage_inside_many_shards_is_mended_by_one_command(
    wikityper, inputs, tmp_path, monkeypatch
):
    ws = tmp_path / "ws"
    monkeypatch.setattr("wikityper.store.feature_set.ROWS_PER_SHARD", 1)
    monkeypatch.setattr(Text, "chunk_size", 50)
    wikityper("run", ws, *inputs, "--set", "cascade.enabled=false")
    before = results(ws)
    shards = sorted(ws.glob("features/text/*/*.parquet"))
    for shard in shards[2:]:
        vectors = pq.read_metadata(shard).row_group(0).column(2)
        content = bytearray(shard.read_bytes())
        content[vectors.data_page_offset + vectors.total_compressed_size // 2] ^= 0xFF
        shard.write_bytes(content)

    assert "damaged" in wikityper("run", ws).err
    assert (computed(ws)["extract:text"], computed(ws)["extract:lexical"]) == (200, 0)
    assert results(ws) == before


@pytest.mark.parametrize("fault", [KeyError("pooler"), SystemExit(3)], ids=repr)
def test_a_failing_extractor_is_named(wikityper, after_run, tmp_path, monkeypatch, fault):
    def broken(self, pages):
        raise fault

    ws = after_run()
    before = results(ws)
    edited = (page(n, text=page(n + 900)["text"]) for n in range(1, 301))
    write_dump(tmp_path / "dumps", edited, date="20260108")
    with monkeypatch.context() as patch:
        patch.setattr(Text, "encode", broken)
        message = wikityper("run", ws, status=1).err
    assert f"wikityper: extract:text failed: {type(fault).__name__}: {fault}" in message
    assert "Traceback" not in message
    assert results(ws) == before
    wikityper("extract", ws)
    assert (computed(ws)["extract:lexical"], computed(ws)["extract:text"]) == (0, 300)


def test_a_failing_report_loses_no_run(wikityper, inputs, tmp_path):
    ws = tmp_path / "ws"
    wikityper("ingest", ws, *inputs, "--aspects", "lexical")
    (ws / "report.html").unlink()
    (ws / "report.html" / "in the way").mkdir(parents=True)
    assert "report.html could not be updated" in wikityper("run", ws).err
    assert record(ws)["test"]["f1"] == 100


def test_every_command_refuses_a_newer_workspace(wikityper, after_run, tmp_path):
    ws = after_run("--aspects", "lexical")
    (ws / "state" / "format.json").write_text(json.dumps({"format": 99}))
    (ws / ".unfinished-by-the-newer-version").touch()
    before = content_of(ws)
    commands = {
        **dict.fromkeys(("demo", "run", "ingest", "extract", "train"), ()),
        **dict.fromkeys(("status", "ablate", "gc", "serve"), ()),
        "predict": [tmp_path / "dumps"],
        "export": [tmp_path / "types.csv"],
        "schedule": ["--cron", "0 3 * * 1", "--demo"],
        "screenshot": ["Page 1", tmp_path / "page.png"],
    }
    for command, arguments in commands.items():
        assert "upgrade" in wikityper(command, ws, *arguments, status=2).err, command
    assert content_of(ws) == before
