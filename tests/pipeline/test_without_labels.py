"""Runs that start from a base model: a tiny one, which knows six kinds of page."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.app.served import serving
from tests.runs import computed, predictions, record
from tests.wikis import ENE_TYPES, page, text_of, write_dump, write_labels
from wikityper import load

KINDS = list(ENE_TYPES)
IDS = range(1, 601)


def kind(number):
    return KINDS[number % len(KINDS)]


def article(number, **fields):
    return page(number, **{"text": text_of(kind(number), number), "language": "en"} | fields)


def answers(ws):
    return {n: row["types"][0] | {"source": row["source"]} for n, row in predictions(ws).items()}


def names_by_kind(ws):
    found = {each: Counter() for each in KINDS}
    for number, answer in answers(ws).items():
        found[kind(number)][answer["name"]] += 1
    assert all(counts.most_common(1)[0][1] >= 95 for counts in found.values()), found
    return {each: counts.most_common(1)[0][0] for each, counts in found.items()}


@pytest.fixture
def run(wikityper, tmp_path, tiny_base, tiny_encoder):
    def run(*options, pages=None, wiki="enwiki"):
        dump = write_dump(tmp_path / "dumps", pages or map(article, IDS), wiki)
        models = "--set", f"base.model={tiny_base}", "--set", f"text.model={tiny_encoder}"
        run.printed = wikityper("run", tmp_path / "ws", "--dump", dump, *models, *options)
        return tmp_path / "ws"

    return run


def test_a_wiki_is_typed_with_no_labels_and_the_summary_says_how_well(run, wikityper, tmp_path):
    ws = run()
    assert names_by_kind(ws) == ENE_TYPES
    typed, estimate = answers(ws), record(ws)["estimate"]
    scores = [answer["score"] for answer in typed.values()]
    assert {answer["source"] for answer in typed.values()} == {"model"}
    assert max(scores) < 1
    assert estimate["accuracy"] == pytest.approx(100 * sum(scores) / 600, abs=0.01)
    assert estimate["unsure"] == pytest.approx(sum(s < 0.9 for s in scores) / 600, abs=0.005)
    assert len(estimate["never_given"]) == 221 - 6
    assert f"{estimate['accuracy']:.1f}%" in run.printed.out
    assert "215 of the types cannot be given" in run.printed.out
    assert "badly" not in run.printed.out
    assert sorted(path.name for path in (ws / "features").glob("[a-z]*/")) == ["base", "lexical"]

    lines = wikityper("predict", ws, tmp_path / "dumps").out.splitlines()
    assert [json.loads(line)["ENEs"][0]["score"] for line in lines] == pytest.approx(
        scores, abs=2e-3
    )
    with load(shutil.copytree(ws / "model", tmp_path / "alone")) as model:
        assert model.type([article(1)])[0].types[0].score == pytest.approx(scores[0], abs=2e-3)


def test_ten_articles_are_enough(run):
    typed = answers(run(pages=map(article, range(1, 11))))
    assert [each["name"] for each in typed.values()] == [ENE_TYPES[kind(n)] for n in range(1, 11)]


def test_a_language_that_the_encoder_never_met_is_named(run):
    run(pages=[article(n, language="ltg") for n in range(1, 11)], wiki="ltgwiki")
    assert "reads the language of ltgwiki (ltg) badly" in run.printed.out


def test_the_wikis_own_categories_type_pages_whose_text_says_nothing(run):
    silent = range(1, 31)
    pages = [article(n, category=[f"Zzz {KINDS.index(kind(n)) * 'q'}x"]) for n in IDS]
    for number in silent:
        pages[number - 1]["text"] = ""

    def right(typed):
        return sum(typed[n]["name"] == ENE_TYPES[kind(n)] for n in silent)

    assert right(answers(run(pages=pages))) >= 24
    assert right(answers(run("--set", "derive.sample=1", pages=pages))) <= 10


def test_a_few_edits_leave_the_other_pages_as_they_were_and_many_adapt_again(run):
    before = answers(run())
    edited = [article(n, text="mayor census streets") if n < 10 else article(n) for n in IDS]
    after = answers(ws := run(pages=edited))
    assert {after[n]["name"] for n in range(1, 10)} == {"City"}
    assert [after[n] for n in IDS[9:]] == [before[n] for n in IDS[9:]]
    run(pages=[article(n, title=f"Moved {n}") for n in IDS])
    assert computed(ws)["train"]


def test_a_class_is_weighed_and_never_certain(run, tmp_path):
    pages = [article(n, wikibase_item=f"Q{9000 + n}") for n in range(1, 13)]
    pages[0]["text"] = "the old north"
    (triples := tmp_path / "triples.tsv").write_text("Q9001\tP31\tQ11424\nQ9002\tP31\tQ11424\n")
    plain = answers(run(pages=pages))
    hinted = answers(run("--triples", triples, pages=pages))
    assert (hinted[1]["name"], hinted[1]["source"]) == ("Movie", "model")
    assert 0.5 < hinted[1]["score"] < 1
    assert hinted[2]["score"] < plain[2]["score"]  # a river, by its text
    assert hinted[3] == plain[3]


def test_labels_of_some_kinds_leave_the_others_their_own_types(run, tmp_path):
    labels = {n: ENE_TYPES[kind(n)] for n in IDS[:400] if kind(n) in ("film", "town")}
    assert names_by_kind(run("--labels", write_labels(tmp_path / "own.tsv", labels))) == ENE_TYPES


@pytest.mark.parametrize("count", [60, 400])
def test_the_users_conventions_win(run, tmp_path, count):
    theirs = ENE_TYPES | {"province": "GPE_Other"}
    labels = write_labels(tmp_path / "own.tsv", {n: theirs[kind(n)] for n in IDS[:count]})
    assert names_by_kind(run("--labels", labels)) == theirs


def test_corrections_are_kept_without_retyping_their_whole_kind(run):
    ws = run()
    towns = [n for n in IDS if kind(n) == "town"][:4]
    rows = "".join(f"enwiki\t{n}\tPage {n}\tProvince\n" for n in towns)
    (ws / "corrections.tsv").write_text(f"wiki\tpage_id\ttitle\tlabel\n{rows}")
    assert names_by_kind(run()) == ENE_TYPES
    assert {(answers(ws)[n]["name"], answers(ws)[n]["source"]) for n in towns} == {
        ("Province", "label")
    }


def test_a_taxonomy_is_mapped_by_its_words_or_its_ene_column(run, tmp_path):
    (taxonomy := tmp_path / "types.csv").write_text(
        "id,parent,description,ene\nLife,,an animal or a plant,\nWet,,,River\n"
        'Place,,"a city, town or province",\nOther,,anything else,\n'
    )
    assert names_by_kind(run("--taxonomy", taxonomy)) == {
        "bird": "Life",
        "tree": "Life",
        "river": "Wet",
        "film": "Other",
        "town": "Place",
        "province": "Place",
    }
    assert "Place</bdi></b>: City, Province" in (tmp_path / "ws" / "report.html").read_text()


def test_under_another_taxonomy_a_page_unlike_every_labelled_one_scores_low(run, tmp_path):
    (taxonomy := tmp_path / "types.csv").write_text("id,parent\nfilm,\ntown,\n")
    labels = {n: kind(n) for n in IDS[:400] if kind(n) in ("film", "town")}
    typed = answers(run("--taxonomy", taxonomy, "--labels", write_labels(tmp_path / "l", labels)))
    assert max(typed[n]["score"] for n in IDS if kind(n) in ("bird", "tree", "river")) < 0.5
    assert min(typed[n]["score"] for n in IDS if kind(n) == "film") > 0.6


def test_types_that_cut_across_ene_start_from_their_descriptions(run, tmp_path):
    said = {"Alpha": "flies and sings", "Beta": "with leaves"}
    rows = "".join(f"{name},,{text},Bird\n" for name, text in said.items())
    (taxonomy := tmp_path / "types.csv").write_text(f"id,parent,description,ene\n{rows}")
    wanted = {n: list(said)[n % 2] for n in range(1, 41)}
    pages = [article(n, text=f"nest beak {3 * f'{said[name]} '}") for n, name in wanted.items()]
    typed = answers(run("--taxonomy", taxonomy, pages=pages))
    assert {n: answer["name"] for n, answer in typed.items()} == wanted


def test_ene_v9_gets_the_base_model_under_its_own_ids(run):
    typed = answers(run("--taxonomy", "ene9", pages=map(article, range(1, 13))))
    assert (typed[3]["name"], typed[3]["id"]) == ("Movie", "1.7.13.3")


def test_base_stands_for_a_workspace_unless_a_folder_has_that_name(
    wikityper, tiny_base, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    dump = write_dump(tmp_path, map(article, range(1, 7)))
    lines = wikityper("predict", "base", dump, "--set", f"base.model={tiny_base}").out.splitlines()
    names = [json.loads(line)["ENEs"][0]["ENE_name"] for line in lines]
    assert names == [ENE_TYPES[kind(n)] for n in range(1, 7)]
    assert list(tmp_path.iterdir()) == [dump]
    (tmp_path / "base").mkdir()
    assert "not a workspace" in wikityper("predict", "base", dump, status=2).err


def test_the_service_takes_base_for_a_workspace(tiny_base, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wikityper.extractors.basemodel.extractor.SHIPPED", tiny_base)
    river = {"title": "Page 2", "text": text_of("river", 2)}
    with serving(Path("base")) as client:
        (result,) = client.post("/v1/types", json={"articles": [river]}).json()["results"]
        assert result["types"][0]["name"] == "River"
        assert client.post("/v1/explanation", json=river).json()["candidates"][0]["name"] == "River"
        assert client.get("/v1/overview").json()["wikis"] == {}
    assert list(tmp_path.iterdir()) == []


def test_a_workspace_without_labels_can_be_reviewed(run):
    with serving(run()) as client:
        assert client.get("/v1/review?queue=uncertain").json()["total"] == 600
        assert client.get("/v1/review?queue=doubted").json()["total"] == 0
        explained = client.get("/v1/articles/enwiki/2/explanation").json()
        assert explained["candidates"][0]["alone"]["base"] > 0.8
