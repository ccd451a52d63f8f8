import pytest

from wikityper.common.errors import InputError
from wikityper.corpus.wikidata.id_files import IdRow, read_id_rows


def read(folder, text):
    (folder / "ids").write_text(text, "utf-8")
    return list(read_id_rows(folder / "ids"))


@pytest.mark.parametrize(
    "qid",
    [
        "Q42",
        "q42",
        "wd:Q42",
        "<http://www.wikidata.org/entity/Q42>",
        "https://www.wikidata.org/wiki/Q42",
    ],
)
def test_qids(tmp_path, qid):
    assert read(tmp_path, f'wiki\ttitle\tqid\nen\t"Heroes"\t{qid}\nen\tUntied\t\n') == [
        IdRow("enwiki", None, '"Heroes"', "Q42", None)
    ]


def test_language_links_prefer_english(tmp_path):
    text = "page_id,old_title,fr_title,EN title\n1,x,Cologne,cologne_city\n2,x,Bonn,\n"
    assert read(tmp_path, text) == [
        IdRow(None, 1, None, None, "enwiki:Cologne city"),
        IdRow(None, 2, None, None, "frwiki:Bonn"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title,qid\nA,P31\n", "line 2: 'P31' is not a Wikidata id"),
        ("title,qid\nA,42\n", "line 2: '42' is not a Wikidata id"),
        ("title,qid\nA,\n", "no row gives"),
        ("title,label\nA,B\n", "expected a header with page_id or title, and qid"),
    ],
)
def test_faults(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)
