import pytest
from hypothesis import given
from hypothesis import strategies as st

from wikityper.common.errors import InputError
from wikityper.corpus.taxonomy import UnknownTypeError
from wikityper.corpus.taxonomy.files import load_taxonomy


def load(folder, text, name="types.csv"):
    (folder / name).write_text(text, "utf-8")
    return load_taxonomy(folder / name)


@pytest.mark.parametrize("name", ["ene", "ENE8", "ene-v8"])
def test_ene_is_bundled(name):
    ene = load_taxonomy(name)
    assert ene.ene_version == 8
    assert (len(ene), len(set(range(len(ene))) - set(ene.parents))) == (268, 221)
    lineage = ene.lineages[ene.find("1.5.1.1")]
    assert [ene.nodes[at].name for at in lineage] == ["Name", "Location", "GPE", "City"]


def test_types_are_found_by_id_or_name():
    ene = load_taxonomy("ene")
    texts = ["1.1", "1.10", "1.0", "sports team", "Concept", "Plan", "人名", "9.0"]
    ids = ["1.1", "1.10", "1.0", "1.4.5.3", "0", "1.7.21.8", "1.1", "9"]
    assert [ene.nodes[ene.find(text)].id for text in texts] == ids
    with pytest.raises(UnknownTypeError, match="did you mean 'Person'"):
        ene.find("Persn")


@pytest.mark.parametrize("text", ["01-May", "01.05.2001", "01.05.01", "2001-05-01", "1/5/2001"])
def test_an_id_turned_into_a_date_is_reported(text):
    with pytest.raises(UnknownTypeError, match="turned into a date"):
        load_taxonomy("ene").find(text)


def test_a_shared_name_needs_the_id(tmp_path):
    taxonomy = load(tmp_path, "id,parent,name\n1,,Art\n2,1.0,Other\n3,NULL,Other\n")
    assert taxonomy.parents == [None, 0, None]
    with pytest.raises(UnknownTypeError, match="could be '2' or '3'"):
        taxonomy.find("other")


def test_a_file_called_ene_is_not_ene(tmp_path):
    assert not load(tmp_path, "id,parent\nA,\n", name="ene").ene_version


@given(st.permutations(["A,", "B,A", "C,B", "D,B", "E,", "F,E"]))
def test_rows_come_in_any_order(tmp_path_factory, rows):
    taxonomy = load(tmp_path_factory.getbasetemp(), "\n".join(["ID,Parent", *rows]))
    paths = {"".join(taxonomy.nodes[at].name for at in path) for path in taxonomy.lineages}
    assert paths == {"A", "AB", "ABC", "ABD", "E", "EF"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("A,\nA,", "line 3: the id 'A' is already on line 2"),
        ("Agent,\nB,Agnt", "line 3: the parent 'Agnt' .*did you mean 'Agent'"),
        ("C,A\nA,B\nB,A", "line 3: the parents form a cycle: A > B > A"),
        (",A", "line 2: the row has no id"),
        ("", "has no types"),
        ("1,\n01-May,1", "line 3: '01-May' looks like a type id that a spreadsheet turned"),
        pytest.param("0,\n" + "".join(f"{n + 1},{n}\n" for n in range(100)), "deep", id="deep"),
    ],
)
def test_faults(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, "id,parent\n" + rows)


def test_published_definitions(shared):
    folder = shared / "formats" / "shinra"
    assert load_taxonomy(folder / "ENE_Definition_v8.0.0.json") is load_taxonomy("ene")
    v9 = load_taxonomy(next(folder.glob("ENE_Definition_v9*")))
    assert (len(v9), v9.nodes[v9.find("1.6.6.1")].name, v9.ene_version) == (294, "Road", 9)
    assert v9 is load_taxonomy("ene9")
    assert (v9.ene_version, len(set(range(len(v9))) - set(v9.parents))) == (9, 246)
