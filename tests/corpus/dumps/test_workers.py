import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.corpus.dump_files import page, read, saved, xml
from wikityper.corpus.dumps import find_dumps, read_dump, workers

EAGER = {"CORES": 2, "TRIAL_SECONDS": 0, "WORTH_WORKERS_SECONDS": -1, "PIPE_SECONDS_PER_BYTE": -1}


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    """Of several pieces, with a redirect, a malformed page and a cut."""
    pages = [page(n, f"T{n}", f"[[Link {n}]] " + "word " * 300) for n in range(1, 800)]
    pages[600:602] = page(601, "Old", "#REDIRECT [[T1]]"), page(602, "Bad", "</b>")
    return saved(tmp_path_factory.mktemp("workers") / "enwiki.xml", xml(*pages)[:-50])


@pytest.fixture
def started(monkeypatch):
    processes, start = [], workers._start
    monkeypatch.setattr(workers, "_start", lambda: processes.append(p := start()) or p)
    return processes


def be_eager(monkeypatch):
    for name, value in EAGER.items():
        monkeypatch.setattr(workers, name, value)


def test_workers_give_what_one_process_does_and_then_end(dump, started, monkeypatch):
    alone = read(dump)
    assert (len(alone.articles), len(alone.skipped), alone.cut, started) == (796, 1, True, [])
    be_eager(monkeypatch)
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(read, dump).result() == alone
    assert started and all(process.poll() is not None for process in started)


def test_a_killed_worker_is_reported(dump, started, monkeypatch):
    be_eager(monkeypatch)
    chunks = read_dump(*find_dumps([dump]))
    while not started:
        next(chunks)
    started[0].kill()
    with pytest.raises(ChildProcessError, match="ended with status -9"):
        list(chunks)


def test_workers_load_no_torch_and_end_with_a_killed_parent(dump):
    script = f"""
import os, pathlib, sys
from wikityper.corpus.dumps import find_dumps, read_dump, workers
vars(workers).update({EAGER})
os.environ["PYTHONPROFILEIMPORTTIME"] = "1"
chunks = read_dump(*find_dumps([pathlib.Path(sys.argv[1])]))
next(chunks), next(chunks)
os.kill(os.getpid(), 9)
"""
    # The workers share the parent's stderr, so it ends only when they all have.
    result = subprocess.run([sys.executable, "-c", script, dump], capture_output=True, timeout=120)
    assert result.returncode == -9
    assert b"lxml" in result.stderr
    assert b"torch" not in result.stderr and b"Traceback" not in result.stderr
