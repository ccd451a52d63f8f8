import json

import pytest

from tests.corpus.dump_files import saved, zipped
from tests.processes import modules_loaded_by
from wikityper.classifier.scorer import Score, micro_score, score_files
from wikityper.common.errors import InputError

PERFECT = Score(100, 100, 100)


def line(page_id, *ids, **more):
    return json.dumps({"pageid": page_id, "ENEs": [{"ENE_id": id_} for id_ in ids], **more}) + "\n"


@pytest.fixture
def score(tmp_path):
    def run(gold, predictions):
        for side, files in {"gold": gold, "predictions": predictions}.items():
            (tmp_path / side).mkdir(exist_ok=True)
            for name, text in ({"file": files} if isinstance(files, str) else files).items():
                (tmp_path / side / name).write_text(text, "utf-8")
        return score_files(tmp_path / "gold", tmp_path / "predictions")

    return run


def test_micro_score():
    pairs = [({"a", "b"}, {"a"}), ({"9"}, set()), ({"c"}, {"c"})]
    assert micro_score(pairs, ene=False) == Score(100, 50, pytest.approx(200 / 3))
    assert micro_score(pairs, ene=True) == Score(100, 75, pytest.approx(600 / 7))
    assert micro_score([], ene=True) == Score(0, 0, 0)


def test_the_published_sample(shared):
    folder = shared / "formats" / "shinra"
    result = score_files(folder / "scorer_gold_en.jsonl", folder / "scorer_submission_en.jsonl")
    assert [result.precision, result.recall, result.f1] == pytest.approx([97.0588] * 3, abs=1e-4)


def test_the_last_record_wins_and_only_gold_pages_count(score):
    predictions = line(1, "1.1") + line(1, "1.10") + line(2, "0") + line(2) + line(7, "0")
    assert score(line(1, "1.10") + line(2, "9") + line(3, "9"), predictions) == PERFECT


def test_rows_of_a_table_unite_and_names_stand_for_ene_ids(score):
    gold = "page_id,label\n1,Person\n1,god\n"
    assert score(gold, "page_id\tlabel\n1\t1.1\n1\t1.2\n") == PERFECT


def test_another_taxonomy_has_no_ignored_type(score):
    assert score("page_id,label\n1,Person\n2,City\n", line(1, "Person")).precision == 100


def test_titles_match_where_an_id_is_lacking(score):
    assert (
        score("title,label\nsoul_Brothers,Song\n", line(1, "Song", title="Soul Brothers")).f1 == 100
    )
    assert (
        score(line(1, "Song", title="Soul Brothers"), "title,label\nSoul_Brothers,Song").f1 == 100
    )


def test_folders_pair_by_wiki(score):
    gold = {"de_ENEW_LIST.json": line(1, "1.1"), "fr.tsv": "page_id\tlabel\n1\t1.2\n"}
    predictions = {
        "dewiki.jsonl": line(1, "1.1"),
        "dewiki.parquet": "PAR1",
        "frwiki.jsonl": line(1, "1.2"),
        "jawiki.jsonl": line(1, "0"),
    }
    assert score(gold, predictions) == PERFECT


@pytest.mark.parametrize(
    ("gold", "predictions", "message"),
    [
        ("title,label\nRa,God\n", line(1, "1.2"), "gold pages have only titles"),
        (line(1, "1.2"), "title,label\nRa,God\n", "gold pages have only page ids"),
        (line(1, "0"), {"de.json": line(1, "0"), "fr.json": line(1, "0")}, "several wikis"),
        ("wiki,page_id,label\nde,1,0\nfr,1,0\n", line(1, "0"), "not clear which wiki"),
        ({"one.json": line(1, "0"), "second.json": line(1, "0")}, line(1, "0"), "not clear which"),
        ({"dewiki.json": line(1, "0")}, {"fr.json": line(1, "0")}, "for frwiki, but the gold"),
        ("page_id,label\n1,0\n2,01-May\n", line(1, "0"), "line 3: '01-May' looks like"),
        (line(1), line(1, "0"), "no labels"),
        (line(1, "1.10.4.7"), line(1, "1.9.4.11"), "predictions/file, line 1: .* of ENE v9"),
        (line(1, "1.9.4.11") + line(2, "1.10.4.7"), line(1, "0"), "gold/file, line 2: .* v8"),
        (line(1, "0"), {"dewiki.parquet": "PAR1"}, "give the .jsonl"),
    ],
)
def test_faults(score, gold, predictions, message):
    with pytest.raises(InputError, match=message):
        score(gold, predictions)


def test_scoring_loads_no_heavy_library(tmp_path):
    (tmp_path / "labels").write_text(line(1, "1.1"))
    script = (
        "from wikityper.classifier.scorer import score_files;"
        "path = pathlib.Path(sys.argv[1]); score_files(path, path)"
    )
    assert not modules_loaded_by(script, tmp_path / "labels") & {"torch", "numpy", "pyarrow"}


def test_a_submission_zip_pairs_its_files_by_wiki(tmp_path):
    gold = "wiki,page_id,label\nde,1,1.1\nsimple,1,0\nschoolswiki,1,1.2\n"
    files = {"de.json": line(1, "1.1"), "simple.json": line(1, "0"), "schools.json": line(1, "0")}
    score = score_files(saved(tmp_path / "gold", gold), saved(tmp_path / "run.zip", zipped(files)))
    assert score.f1 == pytest.approx(200 / 3)


def test_under_ene_v9_too_no_prediction_counts_as_ignored(score):
    assert score(line(1, "1.7.19.13") + line(2, "9"), line(1, "1.7.19.13")) == PERFECT


def test_the_published_records_of_2022(shared):
    files = (shared / f"formats/shinra/shinra2022_sample_{k}.json" for k in ("train", "output"))
    assert score_files(*files) == PERFECT
