import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpus.dump_files import WRITERS, articles, build, lines, parquet, read, saved, table
from wikityper.common.errors import InputError

TITLE = st.text('aé",;', max_size=3).map("T{}".format)
TEXT = st.text('ab é",;\t\n{<', max_size=12).map(str.strip)


@pytest.mark.parametrize("kind", WRITERS)
@given(rows=st.lists(st.tuples(TITLE, TEXT), min_size=1, max_size=5))
def test_documents_come_back_as_written_each_with_its_own_id(tmp_path_factory, kind, rows):
    found = read(tmp_path_factory.getbasetemp() / "docs", WRITERS[kind](rows))
    assert (found.pages, found.skipped) == (rows, [])
    ids = {article.page_id for article in found.articles}
    assert len(ids) == len(rows) and all(0 <= id_ < 2**53 for id_ in ids)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_text_may_be_long_and_have_many_lines(tmp_path, kind):
    rows = [("Epic", 'Sing, "muse".\n' * 1000 + "la " * 400_000 + "end"), ("Next", "Short.")]
    assert read(tmp_path / "docs", WRITERS[kind](rows)).pages == rows


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffNotes\r\n\r\nBody;ID;Lang;QID;Title\r\nA river.;12.0;DE;q584;the_Rhine\r\n;;",
        '\ufeff{"Title": "the_Rhine", "TEXT": "A river.", "id": 12.0, "lang": "de", "qid": "Q584"}',
        parquet(title=["the Rhine"], text=[b"A river."], id=[12.0], language=["de"], qid=["Q584"]),
    ],
    ids=["table", "json", "parquet"],
)
def test_files_as_people_save_them(tmp_path, content):
    (a,) = read(tmp_path / "notes.txt", content).articles
    assert (a.wiki, a.page_id, a.title, a.text) == ("notes", 12, "the Rhine", "A river.")
    assert (a.language, a.qid) == ("de", "Q584")


def test_ids_outlast_edits_new_rows_and_another_format(tmp_path):
    def ids(kind, *rows):
        return [article.page_id for article in read(tmp_path / "d", WRITERS[kind](rows)).articles]

    nile, po, other_po = ids("csv", ("Nile", "a"), ("Po", "river"), ("Po", "panda"))
    later = ids("jsonl", ("Po", "A river."), ("Rhine", "c"), ("Po", "panda"), ("nile", "b"))
    assert [later[0], *later[2:]] == [po, other_po, nile]


def test_namesakes_in_two_files_are_both_kept(tmp_path):
    files = [saved(tmp_path / f"docs-{n}.csv", table([("Po", f"Text {n}")])) for n in (1, 2)]
    assert {a.text for a in articles(build(*files)).values()} == {"Text 1", "Text 2"}


def test_an_id_that_is_no_number_is_hashed_and_kept(tmp_path):
    first, second = read(tmp_path / "d", "id,title,text\ndoc-1,A,a\ndoc-2,A,a\n").articles
    assert (first.path, second.path) == ("doc-1", "doc-2")
    assert read(tmp_path / "d", "id,title,text\ndoc-2,B,b\n").articles[0].page_id == second.page_id


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,B,b,", "an earlier document has the id '1'"),
        ("1.2E+07,B,b,", "not a plain whole number"),
        ("2,,b,", "no title"),
        ("2,B,b,42", "not a Wikidata id"),
        ("2,B,b, c, d,", "the row has 6 cells"),
        ("the rest of a line", "the row has 1 cells"),
        ('2,B,"a "b" c",', "a quote is out of place"),
    ],
)
def test_a_faulty_row_is_listed_and_the_others_are_read(tmp_path, row, cause):
    found = read(tmp_path / "d", f"id,title,text,qid\n1,A,a,\n{row}\n3,C,c,\n")
    ((given_cause, place, _),) = found.skipped
    assert (found.pages, place) == ([("A", "a"), ("C", "c")], "line 3")
    assert cause in given_cause


@pytest.mark.parametrize(
    "line",
    [
        '{"title": "B"}',
        '{"title": "B", "text": ["b"]}',
        '{"title": "B", "text": "\\ud800"}',
        "[]",
        "{",
    ],
)
def test_a_faulty_json_line_is_listed(tmp_path, line):
    good = '{"title": 1984, "text": "a", "qid": NaN}\n'
    found = read(tmp_path / "d", f"{good}{line}\n{good}")
    assert (found.pages, [fault.place for fault in found.skipped]) == (
        [("1984", "a")] * 2,
        ["line 2"],
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('title,text\nA,a\nB,"b\nC,c\n', "line 3: a quote is out of place"),
        ("title,text\n", "holds no documents"),
        ('[{"title": "A", "text": "a"}]', "not an array"),
        pytest.param(parquet(title=["A"], label=["a"]), "fields are 'title, label'", id="columns"),
        pytest.param(parquet(title=["A"], text=["a"])[:-9], "cut off or damaged", id="cut"),
    ],
)
def test_faults_of_the_whole_file(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "d", content)


def test_files_of_several_dates_are_one_collection(tmp_path, capfd):
    older = saved(tmp_path / "news-20240101.csv", "id,title,text\n1,A,first\n2,B,draft\n")
    newer = saved(tmp_path / "news-20240102.csv", "id,title,text\n2,B,final\n3,C,third\n")
    both = build(older, newer)
    assert [article.text for article in articles(both).values()] == ["first", "final", "third"]
    assert "1 documents, such as 'B', give way" in capfd.readouterr().err
    assert list(articles(build(newer, stored=both))) == [2, 3]
    assert "1 documents leave news" in capfd.readouterr().err


def test_documents_and_a_dump_never_replace_each_other(tmp_path):
    own = saved(tmp_path / "news-20240101.csv", "title,text\nA,a\n")
    dump = lines({"index": {"_id": 1}}, {"title": "B", "text": "b"})
    with pytest.raises(InputError, match="name them apart"):
        build(own, saved(tmp_path / "news-20240102.json", dump))


@pytest.mark.parametrize(
    "fields",
    [{"body": "Mine."}, {"text": "Mine."}, {"Text": "Mine.", "namespace": 0, "source_text": "x"}],
)
def test_documents_may_have_fields_that_a_cirrus_dump_has(tmp_path, fields):
    found = read(tmp_path / "notes", lines({"page_id": 1, "wiki": "hr", "title": "A"} | fields))
    assert (found.articles[0].wiki, found.pages) == ("notes", [("A", "Mine.")])
