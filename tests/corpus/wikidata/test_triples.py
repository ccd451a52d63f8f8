import pytest

from wikityper.common.errors import InputError
from wikityper.corpus.wikidata import triples


def batches(folder, text):
    (folder / "triples").write_text(text, "utf-8")
    return list(triples.read_triples(folder / "triples"))


@pytest.mark.parametrize(
    "text",
    [
        "Q1\tP31\tQ5\nQ2\tplace/of\tq1x\n",
        "My graph\n\nq1,p31,wd:Q5\r\nQ2, place/of ,q1x",
        "Object;note;Subject;Predicate\nQ5;;Q1;P31\nq1x;;Q2;place/of\n",
        "<http://www.wikidata.org/entity/Q1>\thttp://www.wikidata.org/prop/direct/P31\tQ5\n"
        "Q2\tplace/of\tq1x\n",
    ],
)
def test_forms(tmp_path, text):
    (batch,) = batches(tmp_path, text)
    assert batch.to_pydict() == {
        "head": ["Q1", "Q2"],
        "relation": ["P31", "place/of"],
        "tail": ["Q5", "q1x"],
    }


def test_rows_come_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(triples, "BATCH_ROWS", 2)
    assert list(map(len, batches(tmp_path, "Q1\tP1\tQ2\n" * 5))) == [2, 2, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Q1\tP1\tQ2\nQ1\tP1\n", "line 2: the row has no tail"),
        ("Q1\tQ2\tP31\n", "the second column holds entities"),
        ("Q1\tQ2\n", "expected three columns"),
        ("head,relation,tail\n", "holds no triples"),
    ],
)
def test_faults(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        batches(tmp_path, text)
