import json
import re

import pytest

from tests.runs import all_predictions, busy_stages, computed, record
from tests.wikis import kind_of, page, write_dump, write_labels

GERMAN = range(1, 21)


@pytest.fixture
def ws(wikityper, inputs, tmp_path):
    """English pages that the words decide, and German ones, on which nothing was validated."""
    write_dump(tmp_path / "dumps", (page(n, title=f"Seite {n}") for n in GERMAN), "dewiki")
    labels = write_labels(tmp_path / "enwiki.tsv", range(1, 151))
    files = [*inputs[:2], *inputs[6:], "--labels", labels]
    settings = ["--set", "train.validation_share=0.5", "--set", "cascade.max_loss=2"]
    summary = wikityper("run", tmp_path / "ws", *files, *settings)
    assert re.search(r"^lexical, base +1\d\d +\d\d\.\d%$", summary.out, re.M)
    return tmp_path / "ws"


def test_text_is_computed_only_where_it_is_needed(wikityper, ws, tmp_path):
    cheap, costly = record(ws)["cascade"]
    assert (cheap["aspects"], costly["aspects"]) == (["lexical", "base"], ["text"])
    assert cheap["articles"] > 130
    assert len(GERMAN) <= costly["articles"] == 170 - cheap["articles"]
    assert computed(ws)["extract:text"] == 150 + costly["articles"]
    first = all_predictions(ws)
    assert all(row["types"][0]["id"] == kind_of(row["page_id"]) for row in first)
    status = json.loads(wikityper("status", ws, "--json").out)["features"]
    assert status["text"]["computed"] == (150 + costly["articles"]) / 320

    lines = wikityper("predict", ws, tmp_path / "dumps").out.splitlines()
    for line, row in zip(map(json.loads, lines), first, strict=True):
        if row["source"] == "model":
            assert line["ENEs"][0]["score"] == pytest.approx(row["types"][0]["score"], abs=0.002)

    wikityper("extract", ws)
    assert computed(ws)["extract:text"] == cheap["articles"]
    wikityper("run", ws)
    assert all_predictions(ws) == first, "what the store happens to hold changes no prediction"
    wikityper("run", ws, "--set", "cascade.enabled=false")
    (step,) = record(ws)["cascade"]
    assert step == {"aspects": ["lexical", "base", "text"], "articles": 170, "share": 1}
    assert busy_stages(ws) == ["predict"]


def test_with_few_labels_a_sample_of_the_other_pages_sets_the_thresholds(
    wikityper, inputs, tmp_path, monkeypatch
):
    monkeypatch.setattr("wikityper.pipeline.stages.cascade.CASCADE_SAMPLE_SIZE", 600)
    write_dump(tmp_path / "dumps", map(page, range(1, 2001)))
    wikityper("run", ws := tmp_path / "ws", *inputs)
    assert record(ws)["validation"]["pages"] < 30
    cheap, costly = record(ws)["cascade"]
    assert cheap["share"] > 0.9
    assert 150 + 600 <= computed(ws)["extract:text"] <= 150 + 600 + costly["articles"]
    early = [row["types"][0]["id"] for row in all_predictions(ws)]
    wikityper("run", ws, "--set", "cascade.enabled=false")
    full = [row["types"][0]["id"] for row in all_predictions(ws)]
    assert sum(a != b for a, b in zip(early, full, strict=True)) <= 0.002 * 1850
