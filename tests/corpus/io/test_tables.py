import bz2
import csv
import gzip
import io
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wikityper.common.errors import InputError
from wikityper.corpus.io.tables import Table, has_column, normalise_wiki, parse_page_id

CLEAN = "title\tlabel\nParis, Texas\tCity\nZoë\tPerson\n"
ROWS = [("Paris, Texas", "City"), ("Zoë", "Person")]


def read(folder, content):
    path = folder / "table"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    table = Table(path, lambda cells: has_column(cells, "title") and len(cells) > 1, "a title")
    title, label = table.column("title"), table.column("label")
    return [(row[title], row[label]) for _, row in table]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        f"```tsv\n{CLEAN}```\n",
        gzip.compress(CLEAN.encode()),
        bz2.compress(CLEAN.encode()),
        'title,label\n"Paris, Texas",City\nZoë,Person',
        "sep=;\nMy labels;\n\n Label ;TITLE;note\nCity; Paris, Texas ;x\n;;\nPerson;Zoë\n",
        '"title"\t"label"\n"Paris, Texas"\t"City"\n"Zoë"\t"Person"\n',
        'title\tlabel\n"Paris, Texas"\tCity\t\t\ntitle\tlabel\nZoë\tPerson\n',
    ],
)
def test_a_saved_table_reads_like_the_clean_one(tmp_path, content):
    assert read(tmp_path, content) == ROWS


def test_quotes_belong_to_the_title_unless_a_spreadsheet_added_them(tmp_path):
    titles = [('"Weird Al" Yankovic', "a"), ('"Heroes"', "b"), ('"Open', "c"), ('12"', "d")]
    by_script = "title\tlabel\n" + "".join(f"{title}\t{label}\n" for title, label in titles)
    by_spreadsheet = io.StringIO()
    csv.writer(by_spreadsheet, "excel-tab").writerows([("title", "label"), *titles])
    assert read(tmp_path, by_script) == read(tmp_path, by_spreadsheet.getvalue()) == titles


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("a,b\n1,2\n", "expected a title, but the file starts with 'a,b'"),
        ("title,label\n\nParis, Texas,City\n", "line 3: the row has 3 cells, not 2"),
        ('title,label\n"Paris,City\nRome,City\n', "line 2: a quote is out of place"),
        ('title\tlabel\nParis\t"City\nRome\tCity\n', "line 2: a quote opens and never closes"),
        ("title,label,Label\n", "line 1: two columns are called 'label'"),
        (CLEAN.encode("cp1252"), "line 3: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot be read"),
        pytest.param("x" * 1_000_001, "line 1: the line has over", id="long"),
    ],
)
def test_faults_name_the_place_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


CELL = st.text('ab é",;\n', min_size=1, max_size=8).map(lambda text: f"x{text}".strip())


@given(
    rows=st.lists(st.tuples(CELL, CELL), max_size=5),
    delimiter=st.sampled_from("\t;,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_writes_comes_back(tmp_path_factory, rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("title", "label"), *rows])
    assert read(tmp_path_factory.getbasetemp(), text.getvalue()) == rows


def test_rows_after_a_quote_that_never_closes_are_still_read(tmp_path):
    (tmp_path / "t").write_text('title\tlabel\nA\t"open\nB\tb\nC\t"two\nlines"\nD\td\n')
    (_, fault), *rows = Table(tmp_path / "t", lambda cells: "title" in cells, "a title").rows()
    assert "never closes" in fault
    assert rows == [(3, ["B", "b", ""]), (4, ["C", "two\nlines", ""]), (6, ["D", "d", ""])]


def test_a_quoted_cell_may_hold_tabs_and_many_lines(tmp_path):
    assert read(tmp_path, 'title\tlabel\n"a\tb"\tCity\n') == [("a\tb", "City")]
    assert read(tmp_path, 'title\tlabel\n"a\tb\nc\nd"\tCity\n') == [("a\tb\nc\nd", "City")]
    cell = "a\tb\n" * 1000 + "c"
    assert read(tmp_path, f'title\tlabel\nA\t"{cell}"\nB\tb\n') == [("A", cell), ("B", "b")]


def test_long_cells_are_read_on_threads_and_the_host_keeps_its_csv_limit(tmp_path):
    (tmp_path / "long.csv").write_text("title,text\n" + f'A,"{"a" * 500_000}"\n' * 20)
    script = """if True:
        import csv, pathlib, sys
        from concurrent.futures import ThreadPoolExecutor
        csv.field_size_limit(1000)
        from wikityper.corpus.io.tables import Table

        def lengths(path):
            table = Table(path, lambda cells: "text" in cells, "a text")
            return {(len(row[1]), csv.field_size_limit()) for _, row in table}

        print(*set().union(*ThreadPoolExecutor(4).map(lengths, [pathlib.Path(sys.argv[1])] * 4)))
    """
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "long.csv"])
    assert output.strip() == b"(500000, 1000)"


def test_page_ids_are_never_guessed(tmp_path):
    cells = ["12", "12.0", "", "NA"]
    assert [parse_page_id(cell, tmp_path, 1) for cell in cells] == [12, 12, None, None]
    for cell in ["12.000", "1,234", "1.2E+07", "-3", "Q42", "9" * 19]:
        with pytest.raises(InputError, match="line 7: the page id"):
            parse_page_id(cell, tmp_path, 7)


def test_wiki_names():
    assert set(map(normalise_wiki, ["de", "DEWIKI", "https://de.wikipedia.org/"])) == {"dewiki"}
    assert normalise_wiki("zh-yue") == "zh_yuewiki"
    assert normalise_wiki("Schools") == "Schools"
