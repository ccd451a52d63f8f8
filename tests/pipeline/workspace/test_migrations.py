"""format-1.tar.xz holds two workspaces that commit 73c08bf wrote.

`ws` has labels derived from templates for 45 of its 60 pages, `derive.seeds=0`, and one correction.
`labelled` has the user's labels for 40 of its 60 pages, and their own taxonomy.
"""

import json
import tarfile
from collections import Counter
from pathlib import Path

import pytest

from tests.wikis import content_of, page
from wikityper import load, open_workspace
from wikityper.pipeline.browse.review import Review
from wikityper.pipeline.settings.options import saved_job
from wikityper.pipeline.workspace import FORMAT, Workspace


@pytest.fixture
def ws(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "ws"


def test_it_opens_whole_and_is_left_as_it_was(ws, wikityper):
    before, saved = content_of(ws), open_workspace(ws).predictions().to_pylist()
    assert Counter(row["source"] for row in saved) == {"derived": 45, "model": 14, "label": 1}
    with load(ws) as model:
        (answer,) = model.type([page(60, templates=["Infobox river"])])[0].types
    assert answer._asdict() == pytest.approx(saved[59]["types"][0], abs=1e-4)
    assert len(wikityper("predict", ws, ws / "dumps").out.splitlines()) == 60
    assert wikityper("export", ws, "--format", "csv").out.count("derived") == 45
    assert json.loads(wikityper("status", ws, "--json").out)["model"]["validation"] is None
    assert len(Review(saved_job(Workspace(ws))).items("uncertain", None, [])) == 14
    assert content_of(ws) == before


def test_a_run_brings_it_to_todays_format_and_keeps_the_correction(ws, wikityper, tiny_base):
    wikityper("run", ws, "--set", f"base.model={tiny_base}")
    typed = open_workspace(ws).predictions().to_pylist()
    assert Counter(row["source"] for row in typed) == {"model": 59, "label": 1}
    assert [row["types"][0]["name"] for row in typed[48:51]] == ["Flora", "Lake", "Bird"]
    assert Workspace(ws).format == FORMAT
    assert "seeds" not in (ws / "wikityper.toml").read_text()
    assert "no setting 'derive.seeds'" in wikityper("run", ws, "--set=derive.seeds=0", status=2).err


def test_a_model_trained_on_labels_answers_as_it_did_and_its_features_are_reused(ws, wikityper):
    outputs = open_workspace(labelled := ws.with_name("labelled"))
    saved = [row["types"][0] for row in outputs.predictions().to_pylist()[40:]]
    with load(labelled / "model") as model:
        answers = [result.types[0] for result in model.type(map(page, range(41, 61)))]
    assert [each._asdict() for each in answers] == [pytest.approx(s, abs=1e-4) for s in saved]
    wikityper("run", labelled)
    stages = {stage["name"]: stage["computed"] for stage in outputs.last_run["stages"]}
    assert stages["extract:lexical"] == 0
