import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.report.workspaces import TAXONOMY, Row, typed_workspace
from tests.wikis import write_dump
from wikityper.classifier.classifier import report
from wikityper.common.files import write_json
from wikityper.corpus.taxonomy.files import load_taxonomy
from wikityper.pipeline.stages.ingest import ingest
from wikityper.report.answers import Answers, Sets
from wikityper.report.content import content
from wikityper.report.scores import scores_by

WIKIS = {
    "enwiki": [
        Row("Wren", {"bird": 0.95}, ("bird",)),
        Row("Oak", {"bird": 0.55}, ("tree",)),
        Row("Elm", {"bird": 0.91}, ("tree",)),
        Row("Both", {"bird": 0.93, "tree": 0.51}, ("bird",)),
        Row("Nile", {}, ("river",)),
        Row("Trained on", {"tree": 1.0}, ("tree",), "label"),
        Row("Other", {"life": 0.5}),
    ],
    "jawiki": [Row("川", {"river": 0.97}, ("river",))],
}


@pytest.fixture
def job(tmp_path):
    return typed_workspace(tmp_path, WIKIS)


def facts(job):
    return content(job, {"stages": []})


def overall(gold, given, entities):
    pages = np.arange(len(gold))
    gold, given = (Sets(sets).expand(pages, pages) for sets in (gold, given))
    answers = Answers.of(gold, given, np.ones(len(given.pages)), load_taxonomy("ene"))
    return scores_by(answers, np.array(entities), lambda pairs: 0 * pairs.types)[0]


TYPES = st.sampled_from([load_taxonomy("ene").position[id_] for id_ in ("0", "1.1", "1.10", "9")])


@given(st.lists(st.tuples(st.sets(TYPES, min_size=1), st.sets(TYPES)), min_size=1))
def test_scores_are_the_scorers(pairs):
    score = overall(*zip(*pairs, strict=True), range(len(pairs)))
    expected = report(pairs, load_taxonomy("ene"))
    for key in ("precision", "recall", "f1", "pages"):
        assert getattr(score, key) == pytest.approx(expected[key])
    assert score.low - 1e-9 <= score.f1 <= score.high + 1e-9


def test_the_interval_is_wilsons_and_counts_an_entity_once():
    gold, given = [[1]] * 10, [[1]] * 8 + [[2]] * 2
    once = overall(gold, given, range(10))
    thrice = overall(gold * 3, given * 3, [*range(10)] * 3)
    assert (once.low, once.high) == pytest.approx((49.02, 94.33), abs=0.01)
    assert (thrice.low, thrice.high) == pytest.approx((once.low, once.high))


def test_types_and_wikis_are_scored_on_the_models_answers(job):
    quality = facts(job)["quality"]
    assert (quality["overall"].f1, quality["overall"].pages) == (50, 6)
    assert {name: s.f1 for name, s in quality["wikis"].items()} == {"enwiki": 40, "jawiki": 100}
    types = [(t["node"].id, round(t["score"].f1), t["score"].mistakes) for t in quality["types"]]
    assert types == [("tree", 0, 3), ("bird", 67, 2), ("river", 67, 1)]


def test_confusions_have_their_surest_examples_first(job):
    assert [
        (
            *(node and node.id for node in (c["wanted"], c["given"])),
            [a.title for a in c["examples"]],
        )
        for c in facts(job)["quality"]["confusions"]
    ] == [("tree", "bird", ["Elm", "Oak"]), (None, "tree", ["Both"]), ("river", None, ["Nile"])]


def test_calibration_compares_scores_with_outcomes(job):
    quality = facts(job)["quality"]
    assert [(round(b.score), b.right, b.types) for b in quality["bins"]] == [
        (53, 0, 2),
        (94, 75, 4),
    ]
    assert quality["gap"] == pytest.approx((53 * 2 + 19 * 4) / 6)


def test_an_article_counts_once_in_each_branch(job):
    counts = {node["id"]: (node["own"], node["articles"]) for node in facts(job)["tree"]}
    assert counts == {
        "life": (1, 6),
        "bird": (4, 4),
        "tree": (2, 2),
        "place": (0, 1),
        "river": (1, 1),
    }


def test_earlier_predictions_find_their_pages_in_a_newer_corpus(job, tmp_path):
    titles = {3: "Elm", 4: "Both", 5: "Nile", 6: "Trained on", 7: "Other", 8: "New"}
    pages = [{"id": id_, "title": title, "text": "a"} for id_, title in titles.items()]
    write_dump(tmp_path / "dumps", pages, date="20260108")
    ingest(job)
    quality = facts(job)["quality"]
    assert (quality["overall"].pages, quality["wikis"]["jawiki"].f1) == (4, 100)
    assert ["Elm"] in [[a.title for a in c["examples"]] for c in quality["confusions"]]


@pytest.mark.parametrize("old, new", [("life", "living"), ("طائر", "Road")])
def test_predictions_of_another_taxonomy_are_not_scored(job, tmp_path, old, new):
    (tmp_path / "taxonomy.tsv").write_text(TAXONOMY.replace(old, new), "utf-8")
    shown = facts(job)
    assert (shown["other_taxonomy"], shown["quality"], shown["census"]) == (True, None, None)


def test_validation_pages_stand_in_for_test_labels(tmp_path):
    job = typed_workspace(tmp_path, {w: [r._replace(gold=()) for r in WIKIS[w]] for w in WIKIS})
    assert facts(job)["quality"] is None
    pages = pq.read_table(job.workspace.predictions / "enwiki.parquet").take([1, 0])
    held_out = pages.append_column("gold", pa.array([["tree"], ["bird"]]))
    pq.write_table(held_out, job.workspace.held_out)
    manifest = {"format": 2, "validation": {"f1": 50}, "extractors": {}}
    write_json(job.workspace.model / "model.json", manifest)
    shown = facts(job)
    assert (shown["tested"], shown["quality"]["overall"].f1) == (False, 50)
    assert shown["quality"]["confusions"][0]["examples"][0].title == "Oak"
