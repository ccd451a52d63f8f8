import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wikityper.common.errors import InputError
from wikityper.corpus.labels.files import read_labels, wiki_named_by
from wikityper.corpus.taxonomy.files import load_taxonomy

ENE = load_taxonomy("ene")


def read(folder, text, name="labels"):
    (folder / name).write_text(text, "utf-8")
    return [
        (*record[:3], [ENE.nodes[at].id for at in record.types], record.line)
        for record in read_labels(folder / name, ENE)
    ]


def page(*labels):
    return json.dumps({"pageid": 1, "ENEs": [{"ENE_id": i, "ENE_name": n} for i, n in labels]})


def test_shinra_lines(tmp_path):
    text = "\n".join([page(("1.1", "Person"), ("", "God")), "", page(), page(("0", "Concept"))])
    assert read(tmp_path, text) == [(None, 1, None, ["1.1", "1.2"], 1), (None, 1, None, ["0"], 4)]


@pytest.mark.parametrize(
    ("stamps", "winner"),
    [
        (["HAND.Z.201901", "HAND.A.201910", "AUTO.A.202001"], "1.2"),
        (["AUTO.Z.201901", "AUTO.A.201910", "AUTO.A.202001"], "1.3"),
    ],
)
def test_stamps_in_pretty_printed_records(tmp_path, stamps, winner):
    labels = {stamp: [{"prob": 1, "ENE_id": f"1.{n}"}] for n, stamp in enumerate(stamps, 1)}
    record = json.dumps({"page_id": "8", "title": "漢方", "ENEs": labels}, indent=2) + "\n"
    assert [row[:4] for row in read(tmp_path, record * 2)] == [(None, 8, "漢方", [winner])] * 2


def test_table(tmp_path):
    text = "Type;Page ID;Wiki;Title\ncity;12.0;de;Köln\n;13;de;Bonn\n1.10;;frwiki;eau_douce\n"
    assert read(tmp_path, text) == [
        ("dewiki", 12, "Köln", ["1.5.1.1"], 2),
        ("frwiki", None, "eau_douce", ["1.10"], 4),
    ]


def test_numbered_label_columns(tmp_path):
    assert read(tmp_path, "id,label 1,label 2\n5,God,Person") == [
        (None, 5, None, ["1.2", "1.1"], 2)
    ]


def test_a_language_column_yields_to_the_file_name(tmp_path):
    text = "lang,title,label\nen,Ra,God\n"
    assert read(tmp_path, text)[0][0] == "enwiki"
    assert read(tmp_path, text, "simplewiki.csv")[0][0] is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title,label\nRa,God\nOslo,Settlement\n", "line 3: 'Settlement' is not .*--taxonomy"),
        ("title,label\nRa,God|Person\n", "a row of its own"),
        ("title,label\n,God\n", "line 2: the label has neither"),
        ("title,label\nRa,\n", "holds no labels"),
        (page(("1.6.6.1", "Road")), "1.6.6.1 Road is a label of ENE v9.*--taxonomy ene9"),
        (page(("1.1", "City")), "1.1 is Person, but the file calls it City"),
        (page(("1.5.4.2", "Galaxy")), "v9"),
        (page((1.10, "")), "line 1: .*got `float`"),
        (page(("", "")), "neither an ENE_id nor"),
        (page(("1.1", "")) + '\n{"pageid": 2', "line 2: the record cannot be read"),
        ('{"pageid": 2}', "ENEs"),
        (f"[{page()}]", "not an array"),
        pytest.param('{"x":' + "[" * 100_000, "cannot be read", id="nested"),
    ],
)
def test_faults(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@given(
    st.sampled_from(["", "page_id\tlabel\n", "title,label\n", "{\n", '{"pageid":1,"ENEs":']),
    st.lists(st.sampled_from([*'{}[]",;:\t\r\n\0²1', "God", '"ENE_id"', "null"]), max_size=12),
)
def test_noise_is_read_or_refused(tmp_path_factory, start, noise):
    with suppress(InputError):
        assert read(tmp_path_factory.getbasetemp(), start + "".join(noise))


@pytest.mark.parametrize(
    ("name", "wiki"),
    [
        ("de_ENEW_LIST.json", "dewiki"),
        ("simple_ENEW_LIST.json.gz", "simplewiki"),
        ("frwiki.tsv", "frwiki"),
        ("dewiki-labels.csv", "dewiki"),
        ("labels_dewiki.tsv", "dewiki"),
        ("zh_yuewiki.tsv", "zh_yuewiki"),
        ("enwikivoyage.tsv", "enwikivoyage"),
        ("de.tsv", "dewiki"),
        ("test-my_schools.tsv", "My_Schools"),
        ("fr.tsv", "frwiki"),
        *((name, None) for name in ["dev.tsv", "train.tsv", "my_labels.csv", "wiki_labels.csv"]),
        ("enwiki_to_dewiki.tsv", None),
    ],
)
def test_wiki_named_by(name, wiki):
    assert wiki_named_by(Path(name), ["dewiki", "mywiki", "My_Schools"]) == wiki


def test_real_shinra_labels(shared):
    records = list(read_labels(shared / "formats/shinra/scorer_gold_en.jsonl", ENE))
    assert (len(records), sum(len(record.types) for record in records)) == (100, 102)


def test_label_columns_must_agree(tmp_path):
    header = "page_id,type_id,type_name,label\n"
    rows = "1,_1.1,Person,person\n2,,,God\n3,1.1,Person,\n4,,Person,1.1\n"
    assert [row[3] for row in read(tmp_path, header + rows)] == [["1.1"], ["1.2"], ["1.1"], ["1.1"]]
    assert read(tmp_path, "page_id,label,type\n1,God,article\n2,,article") == [
        (None, 1, None, ["1.2"], 2)
    ]
    for text in (
        header + "1,_1.1,Person,God",
        header + "1,_1.1,,God",
        header + "1,,Person,God",
        "page_id,label,type\n1,Person,God",
    ):
        with pytest.raises(InputError, match=r"line 2: .*God"):
            read(tmp_path, text)
