import sys

import pytest

from tests.wikis import content_of, page, write_dump, write_labels
from wikityper.pipeline.workspace import Workspace


def cut_off(folder):
    dump = write_dump(folder / "bad", map(page, range(1, 3000)), date="20260201")
    dump.write_bytes(dump.read_bytes()[:20000])
    return ["--dump", dump]


def corrupt(folder):
    (dump := folder / "enwiki-20260201.xml").write_text("<mediawiki>\n<page></pages></mediawiki>")
    return ["--dump", dump]


def with_new_dump(*options):
    """A sound new dump must not be committed when another file is at fault."""

    def arguments(folder):
        dump = write_dump(folder / "new", map(page, range(1, 250)), date="20260201")
        return ["--dump", dump, *(o(folder) if callable(o) else o for o in options)]

    return arguments


def labels(name, rows):
    return lambda folder: write_labels(folder / name, rows)


def broken_triples(folder):
    (path := folder / "triples.tsv").write_text("Q1\tP1\tQ2\nQ1\t\tQ3\n")
    return path


NEVER = "--set", "derive.when=never"
FAULTS = [
    (cut_off, ["enwiki-20260201", "incomplete", "--allow-partial"]),
    (corrupt, ["enwiki-20260201.xml", "line 2"]),
    (with_new_dump("--labels", labels("x.tsv", {1: "brid"})), ["x.tsv, line 2", "'bird'"]),
    (with_new_dump("--labels", labels("x.tsv", [9001])), ["x.tsv, line 2", "match no page"]),
    (with_new_dump("--labels", labels("dewiki.tsv", [1])), ["dewiki.tsv", "no dewiki"]),
    (with_new_dump("--labels", labels("fr.tsv", [1])), ["fr.tsv", "no frwiki"]),
    (with_new_dump("--set", "taxonomy.x="), ["no group of settings"]),
    (with_new_dump("--triples", broken_triples), ["triples.tsv, line 2", "no relation"]),
    (with_new_dump("--set", "text.max_token=8"), ["'text.max_token'", "'text.max_tokens'"]),
    (with_new_dump("--set", "txet.model=x"), ["'txet'", "'text'"]),
    (with_new_dump("--set", "text.max_tokens=many"), ["text.max_tokens", "'many'"]),
    (with_new_dump("--set", lambda folder: f"text.model={folder}"), ["holds no model"]),
    (with_new_dump("--set", "device=gpu"), ["'device'", "'gpu'"]),
    (with_new_dump("--aspects", "lexicl"), ["'lexical'"]),
    (with_new_dump("--recipe", "fastest"), ["recipe", "'ousia'"]),
    (with_new_dump("--wiki", "../up"), ["'wiki'"]),
    (with_new_dump("--ids", "nowhere.tsv"), ["nowhere.tsv", "no such file"]),
]


def test_bad_input_is_named_and_changes_nothing(wikityper, after_run, tmp_path):
    ws = after_run()
    before = content_of(ws)
    for arguments, phrases in FAULTS:
        printed = wikityper("run", ws, *arguments(tmp_path), status=2)
        assert [phrase for phrase in phrases if phrase not in printed.err] == [], printed.err
        assert printed.out == ""
        assert content_of(ws) == before, printed.err


def test_a_refused_first_run_leaves_no_workspace(wikityper, inputs, tmp_path):
    wikityper("run", tmp_path / "ws", *inputs[2:], *cut_off(tmp_path), status=2)
    unlabelled = wikityper("run", tmp_path / "ws", *inputs[:2], *NEVER, status=2)
    assert "--labels" in unlabelled.err
    assert not (tmp_path / "ws").exists()


def test_options_that_a_later_stage_refuses_are_not_kept(wikityper, after_run, tmp_path):
    ws = after_run()
    (vectors := tmp_path / "vectors.pkl").write_bytes(b"\x80")
    assert "pickle" in wikityper("run", ws, "--set", f"links.vectors={vectors}", status=2).err
    wikityper("run", ws)


@pytest.mark.parametrize("name", ["model", "corpus", "predictions"])
def test_a_folder_with_the_users_own_files_is_not_written_over(wikityper, inputs, tmp_path, name):
    (tmp_path / "mine" / name).mkdir(parents=True)
    (tmp_path / "mine" / name / "work.txt").write_text("precious")
    before = content_of(tmp_path / "mine")
    assert name in wikityper("run", tmp_path / "mine", *inputs, status=2).err
    assert content_of(tmp_path / "mine") == before


def test_a_saved_wiki_name_does_not_swallow_another_wiki(wikityper, inputs, tmp_path):
    wikityper("ingest", tmp_path / "ws", *inputs, "--wiki", "mine")
    german = write_dump(tmp_path / "de", [page(1)], "dewiki")
    assert "--wiki ''" in wikityper("ingest", tmp_path / "ws", "--dump", german, status=2).err
    both = wikityper("ingest", tmp_path / "ws", "--dump", german, inputs[1], status=2)
    assert "several wikis" in both.err


def test_a_busy_workspace_is_refused(wikityper, inputs, tmp_path):
    ws = tmp_path / "ws"
    wikityper("ingest", ws, *inputs)
    assert "other work" in wikityper("demo", ws, status=2).err
    with Workspace(ws).writing():
        assert "another run" in wikityper("run", ws, status=2).err


def test_the_users_edits_to_the_options_are_kept_and_checked(wikityper, inputs, tmp_path):
    ws = tmp_path / "ws"
    wikityper("ingest", ws, *inputs, "--limit", 200)
    options = ws / "wikityper.toml"
    options.write_text(options.read_text() + "max_tokens = 8  # short texts\n")
    wikityper("ingest", ws, "--limit", "", "--set", "seed=3")
    text = options.read_text()
    assert ("# short texts" in text, "seed = 3" in text, "limit" in text) == (True, True, False)
    options.write_text(text.replace("max_tokens", "max_token"))
    assert "wikityper.toml: there is no setting" in wikityper("run", ws, status=2).err
    wikityper("ingest", ws, "--set", "text.max_token=")
    options.write_text("dump = [")
    assert "not valid TOML" in wikityper("run", ws, status=2).err


def test_a_misspelt_option_gets_a_hint(wikityper, capfd):
    with pytest.raises(SystemExit, match="2"):
        wikityper("run", "ws", "--lables", "labels.csv")
    assert "did you mean '--labels'" in capfd.readouterr().err


def test_a_missing_extra_is_named_before_ingest(wikityper, inputs, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wikipedia2vec", None)
    for command in (["run"], ["schedule", "--cron", "0 3 * * 1"]):
        printed = wikityper(*command, tmp_path / "ws", *inputs, "--aspects", "links", status=2)
        assert "pip install '.[wikipedia2vec]'" in printed.err
    assert not list(tmp_path.glob("ws/**/*.parquet"))
