import csv
import io
import json
import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdflib import RDF, RDFS, Graph, Literal, Namespace, URIRef

from tests.processes import modules_loaded_by
from tests.report.workspaces import Row, typed_workspace
from tests.wikis import content_of
from wikityper.app.cli import execute
from wikityper.classifier.scorer import score_files
from wikityper.corpus.article import normalise_title
from wikityper.corpus.labels.files import read_labels
from wikityper.pipeline.export.spreadsheet import as_text

WD, SOURCE = Namespace("http://www.wikidata.org/entity/"), Namespace("urn:wikityper:source:")
ENE = Namespace("urn:wikityper:type:ene:")
LONG_ID = 2**53 - 1
WIKIS = {
    "enwiki": [
        Row("=HYPERLINK(1)", {"1.10": 0.9}, ("1.10",), qid="Q1"),
        Row('Paris, "Texas"', {"1.5.1": 0.8, "1.1": 0.3}, ("1.5.1",), qid="Q2"),
        Row("March 5", {}, qid="Q3"),
        Row("Rhine", {"1.1": 1.0}, qid="Q4"),
        Row("Far", {"0": 0.5}, page_id=LONG_ID),
    ],
    "jawiki": [
        Row("東京", {"1.1": 0.95}, qid="Q1"),
        Row("ライン川", {"1.5.1": 1.0}, source="derived", qid="Q4"),
        Row("三月", {"0": 0.2}, qid="Q3"),
    ],
}


@pytest.fixture
def job(tmp_path):
    return typed_workspace(tmp_path, WIKIS, taxonomy=None)


@pytest.fixture
def export(capfdbinary):
    def run(job, *arguments, status=0):
        code = execute(["export", str(job.workspace.root), *map(str, arguments)])
        out, err = capfdbinary.readouterr()
        assert code == status, err
        return out, err.decode()

    return run


def rows_of(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_csv_has_a_row_for_each_type(job, export):
    out, _ = export(job)
    assert out.startswith(b"\xef\xbb\xbfwiki,page_id,title,qid,type_id,type_name,score,source\r\n")
    assert rows_of(out)[1:9] == [
        ["enwiki", "1", "_=HYPERLINK(1)", "Q1", "_1.10", "Natural_Object", "0.9000", "model"],
        ["enwiki", "2", 'Paris, "Texas"', "Q2", "_1.5.1", "GPE", "0.8000", "model"],
        ["enwiki", "2", 'Paris, "Texas"', "Q2", "_1.1", "Person", "0.3000", "model"],
        ["enwiki", "3", "_March 5", "Q3", "", "", "", "model"],
        ["enwiki", "4", "Rhine", "Q4", "_1.1", "Person", "1.0000", "model"],
        ["enwiki", f"{LONG_ID}\t", "Far", "", "0", "CONCEPT", "0.5000", "model"],
        ["jawiki", "1", "東京", "Q1", "_1.1", "Person", "0.9500", "model"],
        ["jawiki", "2", "ライン川", "Q4", "_1.5.1", "GPE", "1.0000", "derived"],
    ]


def test_the_csv_is_a_label_table(job, export, tmp_path):
    export(job, "--wiki", "en", path := tmp_path / "typed.CSV")
    taxonomy = job.taxonomy()
    assert [
        (label.wiki, label.page_id, normalise_title(label.title), taxonomy.nodes[label.types[0]].id)
        for label in read_labels(path, taxonomy)
    ] == [
        ("enwiki", row.page_id or number, row.title, id_)
        for number, row in enumerate(WIKIS["enwiki"], 1)
        for id_ in row.given
    ]


def test_a_score_equal_to_the_minimum_is_kept(job, export):
    out, _ = export(job, "--min-score", "0.9", "--wiki", "enwiki")
    assert [row[1] for row in rows_of(out)[1:]] == ["1", "4"]


@pytest.mark.parametrize(
    "cell",
    [
        *("+1", "-M-", "@a", "＝1", "\ta", " =1", "'Til", "#N/A", "_a", "TRUE", "007", "1E5"),
        *("1.10", "9/11", "3:10", "(5)", "50%", "$9", "1,000", "123456789012", "3月5日"),
        *("5 May", "SEPT2", "May 5, 2001", "3 AM", "2001-05-01T10:00"),
    ],
)
def test_what_a_spreadsheet_would_rewrite_is_guarded(cell):
    assert as_text(cell) == f"_{cell}"


@pytest.mark.parametrize("cell", ["", "1984", "Apollo 11", "May", "A-ha", "1984 (novel)", "نهر"])
def test_plain_text_is_left_alone(cell):
    assert as_text(cell) == cell


@given(st.text(' ;\t\r\n"=+-@_a1.'))
def test_no_separator_lays_bare_a_formula(cell):
    for part in re.split("[;\t\r\n]", as_text(cell)):
        assert not part.lstrip(' "').startswith(tuple("=+-@"))


def test_triples_give_each_item_its_best_page(job, export):
    out, err = export(job, "--format", "nt")
    graph = Graph().parse(data=out, format="nt")
    assert len(graph) == out.count(b"\n")
    assert set(graph.subject_objects(RDF.type)) == {
        (WD.Q1, ENE["1.1"]),
        (WD.Q2, ENE["1.5.1"]),
        (WD.Q2, ENE["1.1"]),
        (WD.Q3, ENE["0"]),
        (WD.Q4, ENE["1.5.1"]),
    }
    assert set(graph.subjects(SOURCE.derived)) == {WD.Q4}
    assert set(graph.subjects(SOURCE.model)) == {WD.Q1, WD.Q2, WD.Q3}
    assert graph.value(ENE["1.5.1"], RDFS.subClassOf) == ENE["1.5"]
    assert graph.value(ENE["1.5"], RDFS.label) == Literal("Location")
    assert "1 of 7 typed pages" in err


def test_any_ids_and_names_give_valid_triples_and_labels(tmp_path, export):
    names = {"a b>": 'q"\\n\x01', "a%20b>": "two\nlines", "=川/#": "نهر 🌊", "1.10": "1.10"}
    csv.writer(table := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(
        [("id", "name", "parent"), *((id_, name, "") for id_, name in names.items())]
    )
    rows = [Row(f"P{n}", {id_: 1.0}, qid=f"Q{n}") for n, id_ in enumerate(names, 1)]
    job = typed_workspace(tmp_path, {"enwiki": rows}, table.getvalue())
    export(job, tmp_path / "types.nt")
    graph = Graph().parse(tmp_path / "types.nt")
    classes = [graph.value(WD[row.qid], RDF.type) for row in rows]
    assert [str(graph.value(each, RDFS.label)) for each in classes] == [*names.values()]
    assert classes[0] == URIRef("urn:wikityper:type:taxonomy.tsv:a%20b%3E")
    export(job, tmp_path / "types.csv")
    labels = read_labels(tmp_path / "types.csv", job.taxonomy())
    assert [label.types for label in labels] == [(0,), (1,), (2,), (3,)]


def test_a_submission_is_a_zip_of_languages(job, export, tmp_path):
    export(job, tmp_path / "run.zip")
    piped, _ = export(job, "--format", "shinra")
    with (
        zipfile.ZipFile(tmp_path / "run.zip") as saved,
        zipfile.ZipFile(io.BytesIO(piped)) as other,
    ):
        assert saved.namelist() == ["en.json", "ja.json"]
        assert other.read("en.json") == saved.read("en.json")
        records = list(map(json.loads, saved.read("en.json").splitlines()))
        saved.extractall(tmp_path / "run")
    assert records[0] == {"pageid": 1, "ENEs": [{"ENE_id": "1.10", "score": 0.9}]}
    assert records[2] == {"pageid": 3, "ENEs": []}
    assert score_files(tmp_path / "test.tsv", tmp_path / "run").f1 == 80


def test_refusals_leave_everything_as_it_was(job, export, tmp_path):
    (earlier := tmp_path / "types.nt").write_text("earlier")
    (job.workspace.model / "classifier.json").write_text('{"taxonomy":{"name":"x","nodes":[]}}')
    (job.workspace.predictions / "jawiki.parquet").write_text("damaged")
    before = content_of(tmp_path)
    for *arguments, cause in [
        (tmp_path / "types.xlsx", "give --format"),
        (tmp_path, "not a plain file"),
        (tmp_path / "test.tsv", "--format", "csv", "export to another place"),
        (job.workspace.corrections, "--format", "csv", "export to another place"),
        (earlier, "--wiki", "fr", "only for enwiki, jawiki"),
        (earlier, "--min-score", "90", "from 0 to 1"),
        (earlier, "--min-score", "nan", "from 0 to 1"),
        (earlier, "jawiki.parquet: the file cannot be read"),
        (earlier, "--wiki", "en", "no longer here"),
    ]:
        assert cause in export(job, *arguments, status=2)[1]
    assert content_of(tmp_path) == before


def test_what_is_missing_is_named(tmp_path, export):
    job = typed_workspace(tmp_path, {"enwiki": [Row("A", {"bird": 1.0})]})
    assert "--ids" in export(job, "--format", "nt", status=2)[1]
    (job.workspace.predictions / "enwiki.parquet").unlink()
    assert "no predictions yet" in export(job, status=2)[1]


def test_export_needs_neither_torch_nor_prefect(job, tmp_path):
    script = "from wikityper.app.cli import execute; assert not execute(sys.argv[1:])"
    loaded = modules_loaded_by(script, "export", job.workspace.root, tmp_path / "types.nt")
    assert not loaded & {"torch", "prefect"}


@pytest.mark.parametrize("name", ["types.csv", "run.zip"])
def test_labels_in_an_export_are_not_scored(job, export, tmp_path, name):
    export(job, tmp_path / name)
    (gold := tmp_path / "gold.csv").write_text("wiki,page_id,label\nja,1,1.2\nja,2,1.5.1\n")
    assert score_files(gold, tmp_path / name).f1 == 0  # page 2 is right, but derived


@pytest.mark.parametrize(
    "options",
    [
        'dump = ["{}"]',
        'ids = "{}"',
        'triples = ["{}"]',
        '[derive]\nrules = "{}"',
        "graph.vectors = '{}'",
    ],
)
def test_no_input_is_written_over(job, export, tmp_path, options):
    (mine := tmp_path / "mine.csv").write_text("mine")
    job.workspace.options.write_text(options.format(mine))
    assert "export to another place" in export(job, mine, status=2)[1]
    assert mine.read_text() == "mine"
