import json
import shutil

import duckdb
import polars
import pyarrow.parquet as pq
import pytest

from tests.runs import computed, predictions, record
from tests.wikis import content_of, kind_of, page, write_dump, write_labels

TUNED = "--set", "text.finetune=true", "--set", "text.epochs=1"


@pytest.fixture
def ws(tmp_path):
    return tmp_path / "w{s} 1"


def test_a_run_types_every_article(wikityper, ws, inputs, tmp_path):
    summary = wikityper("run", ws, *inputs).out

    typed = predictions(ws)
    assert [row["types"][0]["id"] for row in typed.values()] == [kind_of(n) for n in range(1, 301)]
    assert [typed[n]["source"] for n in (1, 151, 300)] == ["label", "model", "model"]
    assert record(ws)["test"]["f1"] == 100
    assert record(ws)["test"]["pages"] == 50
    assert str(ws / "predictions") in summary
    assert {file.suffix for file in (ws / "model").rglob("*")} == {
        "",
        ".json",
        ".md",
        ".safetensors",
    }
    scored = wikityper("score", tmp_path / "test.tsv", ws / "predictions/enwiki.jsonl", "--json")
    assert json.loads(scored.out) == {"precision": 100, "recall": 100, "f1": 100}
    refused = wikityper("score", tmp_path / "train.tsv", ws / "predictions", status=2)
    assert "all trained on" in refused.err
    status = json.loads(wikityper("status", ws, "--json").out)
    assert status["articles"] == {"enwiki": 300}
    assert status["model"]["aspects"] == ["lexical", "base", "text"]


def test_only_what_changed_is_computed_again(wikityper, after_run, tmp_path):
    ws = after_run()
    first = predictions(ws)
    wikityper("run", ws)
    assert computed(ws) == {
        "ingest": 0,
        "extract:lexical": 0,
        "extract:base": 0,
        "extract:text": 0,
        "train": 0,
        "predict": 150,
    }
    assert predictions(ws) == first

    changed = {n: page(n, text=page(n + 902)["text"]) for n in (10, 210, 220)}
    pages = [changed.get(n, page(n)) for n in reversed(range(1, 299))]
    write_dump(tmp_path / "dumps", pages, date="20260108")
    wikityper("run", ws)
    assert [computed(ws)[f"extract:{name}"] for name in ("lexical", "base", "text")] == [3, 3, 3]
    assert list(predictions(ws)) == list(range(1, 299))
    assert predictions(ws)[210]["types"][0]["id"] == "river"


def test_a_few_new_labels_refit_no_extractor_and_many_do(wikityper, after_run, tmp_path):
    ws = after_run(*TUNED)
    assert computed(ws)["fit:text"] == 1

    def correct(count):
        labels = {n: kind_of(n + (n <= count)) for n in range(1, 151)}
        write_labels(tmp_path / "train.tsv", labels)
        wikityper("run", ws)
        return computed(ws)

    after = correct(10)
    assert (after["fit:text"], after["extract:text"], after["train"]) == (0, 0, 150)
    assert predictions(ws)[1]["types"][0]["id"] == kind_of(2)
    drift = json.loads(wikityper("status", ws, "--json").out)["features"]["text"]["drift"]
    assert 0.04 < drift < 0.1
    assert correct(60)["extract:text"] == 300
    wikityper("run", ws, "--refit")
    assert computed(ws)["fit:text"] == 1
    assert "refit =" not in (ws / "wikityper.toml").read_text()


def test_an_extractor_that_saw_a_new_test_page_is_refitted(wikityper, after_run, tmp_path):
    ws = after_run(*TUNED)
    write_labels(tmp_path / "test.tsv", range(146, 201))
    assert "5 training labels are left out" in wikityper("run", ws).err
    assert computed(ws)["fit:text"] == 1
    assert predictions(ws)[146]["source"] == "model"


def test_new_ids_reach_stored_wikis_and_void_a_fit_on_test_entities(wikityper, after_run, tmp_path):
    ws = after_run(*TUNED)
    german = write_dump(tmp_path / "de", [page(1), page(2)], "dewiki")
    (ids := tmp_path / "ids.csv").write_text(
        "wiki,page_id,qid\nen,1,Q1\nde,1,Q1\nen,2,Q2\nde,2,Q2\n"
    )
    labels = (tmp_path / "train.tsv").rename(tmp_path / "enwiki.tsv")
    test = write_labels(tmp_path / "dewiki.tsv", [1, 2])
    wikityper("run", ws, "--dump", german, "--ids", ids, "--labels", labels, "--test-labels", test)
    assert (predictions(ws)[1]["qid"], predictions(ws)[1]["source"]) == ("Q1", "model")
    assert computed(ws)["fit:text"] == 1


def test_runs_repeat_and_a_moved_workspace_computes_nothing(wikityper, ws, inputs, tiny_encoder):
    shutil.copytree(tiny_encoder, ws / "encoder")
    write_labels(ws / "mine.tsv", range(201, 211))
    inside = ["--labels", ws / "mine.tsv", "--set", f"text.model={ws / 'encoder'}"]
    wikityper("run", ws, *inputs, *inside)
    twin = ws.with_name("twin")
    wikityper("run", twin, *inputs, *inside)
    assert predictions(twin) == predictions(ws)

    moved = ws.rename(ws.with_name("moved"))
    wikityper("run", moved)
    assert (computed(moved)["extract:text"], computed(moved)["train"]) == (0, 0)
    assert len(wikityper("predict", moved, ws.with_name("dumps")).out.splitlines()) == 300


@pytest.mark.parametrize("labelled", [[1], [1, 2], [3, 6, 9]])
def test_a_handful_of_labels_is_enough_to_run(wikityper, ws, inputs, tmp_path, labelled):
    write_labels(tmp_path / "train.tsv", labelled)
    write_dump(tmp_path / "dumps", [*map(page, range(1, 300)), page(300, text="")])
    wikityper("run", ws, *inputs)
    right = {"bird": {"bird"}, "river": {"river"}, "tree": {"tree", "life"}}  # ENE has only Flora
    typed = predictions(ws).items()
    assert sum(row["types"][0]["id"] in right[kind_of(number)] for number, row in typed) > 285
    wikityper("run", ws, "--aspects", "lexical,text")
    assert {row["types"][0]["id"] for row in predictions(ws).values()} == {*map(kind_of, labelled)}


def test_stages_stop_where_told(wikityper, ws, inputs):
    wikityper("ingest", ws, *inputs)
    assert list(computed(ws)) == ["ingest"]
    assert "no model yet" in wikityper("predict", ws, inputs[1], status=2).err
    wikityper("extract", ws)
    assert list(computed(ws)) == ["ingest", "extract:lexical", "extract:base", "extract:text"]
    wikityper("train", ws)
    assert (ws / "model").exists()
    assert not (ws / "predictions").exists()


def test_predict_agrees_with_run_and_writes_nothing(wikityper, ws, inputs, tmp_path):
    (ids := tmp_path / "ids.csv").write_text("page_id,qid\n1,Q1\n")
    wikityper("run", ws, *inputs, "--ids", ids)
    before = content_of(ws)
    other = write_dump(tmp_path / "other", map(page, range(250, 260)), "dewiki")
    lines = [json.loads(line) for line in wikityper("predict", ws, other).out.splitlines()]
    assert content_of(ws) == before
    assert [(line["wiki"], line["pageid"]) for line in lines] == [
        ("dewiki", n) for n in range(250, 260)
    ]
    for line in lines:
        (stored,) = predictions(ws)[line["pageid"]]["types"]
        assert line["ENEs"][0]["ENE_id"] == stored["id"]
        assert line["ENEs"][0]["score"] == pytest.approx(stored["score"], abs=0.01)


def test_labels_reach_other_wikis_and_test_entities_never_train(wikityper, ws, inputs, tmp_path):
    def tied(n):
        return page(n, wikibase_item=f"Q{n}")

    write_dump(tmp_path / "dumps", map(tied, range(1, 301)))
    write_dump(tmp_path / "dumps", map(tied, (1, 2, 151, 250)), "dewiki")
    english = [write_labels(tmp_path / "enwiki.tsv", range(1, 151))]
    german = write_labels(tmp_path / "dewiki.tsv", {2: "bird", 151: "bird"})
    test = write_labels(tmp_path / "enwiki-test.tsv", range(151, 201))
    options = [inputs[0], inputs[1], *inputs[6:]]
    wikityper("run", ws, *options, "--labels", *english, german, "--test-labels", test)

    found = {
        n: (row["source"], row["types"][0]["id"]) for n, row in predictions(ws, "dewiki").items()
    }
    assert found == {
        1: ("transferred", "tree"),
        2: ("label", "bird"),
        151: ("model", "tree"),
        250: ("model", "tree"),
    }
    assert predictions(ws)[2]["types"][0]["id"] == "river"


def test_other_programs_read_the_workspace(after_run):
    ws = after_run()
    joined = duckdb.sql(f"""
        SELECT count(*), min(len(vector))
        FROM '{ws}/corpus/*.parquet' AS articles
        JOIN '{ws}/keys/text/*.parquet' AS keys USING (wiki, page_id)
        JOIN read_parquet('{ws}/features/text/*/*.parquet', filename = true) AS features
          ON features.key = keys.key AND contains(features.filename, keys.feature_set)
    """)
    assert joined.fetchall() == [(300, 96)]
    for folder in (ws / "corpus", *ws.glob("features/*/*/")):
        assert len(polars.read_parquet(folder)) == len(pq.read_table(folder)) == 300


def test_a_damaged_shard_is_computed_again(wikityper, after_run):
    ws = after_run()
    before = predictions(ws)
    shard = min(ws.glob("features/text/*/*.parquet"))  # of the labelled pages
    shard.write_bytes(shard.read_bytes()[:-100])
    assert "was damaged" in wikityper("run", ws).err
    assert (computed(ws)["extract:text"], computed(ws)["extract:lexical"]) == (150, 0)
    assert predictions(ws) == before


def test_ablation_tells_a_useful_aspect_from_noise(wikityper, ws, inputs, tmp_path):
    triples = tmp_path / "triples.tsv"
    triples.write_text("".join(f"Q{n}\tP1\tQ{n * n % 7 + 1000}\n" for n in range(1, 301)))
    write_dump(tmp_path / "dumps", (page(n, wikibase_item=f"Q{n}") for n in range(1, 301)))
    share = ("--set", "train.validation_share=0.4")
    wikityper("extract", ws, *inputs, "--triples", triples, *share)
    result = json.loads(wikityper("ablate", ws, "--json").out)
    aspects = result["aspects"]
    assert aspects["lexical"]["alone"] == aspects["graph"]["without"] == result["all"] == 100
    assert aspects["graph"]["alone"] < 60
    assert (aspects["graph"]["coverage"], aspects["links"]["coverage"]) == (1, 0)
    assert aspects["text"]["seconds_per_1000"] > 0
    assert "with text" in wikityper("ablate", ws).out


def test_waiting_corrections_are_mentioned_until_a_run_takes_them(wikityper, after_run):
    ws = after_run("--aspects", "lexical")
    write_labels(ws / "corrections.tsv", {1: "bird"})
    assert "not in this export" in wikityper("export", ws).err
    assert "Corrections are waiting" in wikityper("status", ws).out
    assert "1 pages take their labels" in wikityper("run", ws).err
    assert not wikityper("export", ws).err
