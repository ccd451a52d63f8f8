import bz2
import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpus.wikidata.entities import as_json, item, statement
from tests.mirror import page_props
from wikityper.common.errors import InputError
from wikityper.common.files import decompress
from wikityper.corpus.wikidata.id_files import IdRow, read_id_rows
from wikityper.corpus.wikidata.page_items import has_sitelinks
from wikityper.corpus.wikidata.triples import read_triples

WD = "http://www.wikidata.org"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("wikidata") / "file"

    def save(content, compress=bytes):
        path.write_bytes(compress(content.encode() if isinstance(content, str) else content))
        return path

    return save


def triples(path):
    return [tuple(row.values()) for batch in read_triples(path) for row in batch.to_pylist()]


def id_rows(path):
    return list(read_id_rows(path))


def truthy(head, relation, tail):
    return f"<{WD}/entity/{head}> <{WD}/prop/direct/{relation}> <{WD}/entity/{tail}> .\n"


def humans(form, count):
    numbers = range(1, count + 1)
    if form == "json":
        return as_json(item(n, f"Page {n}", P31=[statement(5)]) for n in numbers)
    if form == "sql":
        return page_props("enwiki", {n: f"Q{n}" for n in numbers}).replace("),(", "),\n(")
    return "".join(truthy(f"Q{n}", "P31", "Q5") for n in numbers)


READERS = {"json": triples, "ntriples": triples, "sql": id_rows}


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress])
def test_json_gives_best_ranked_statements_between_items(saved, compress):
    first = item(
        1,
        "Ada",
        P31=[statement(5), statement(5), statement(6, "deprecated")],
        P17=[statement(7), statement(8, "preferred")],
        P26=[statement(9), statement(None, "preferred")],
        P18=[statement("Q5")],
        P569=[statement({"time": "+1815-12-10T00:00:00Z"})],
        P1687=[statement({"entity-type": "property", "numeric-id": 3, "id": "P3"})],
    )
    others = [item(2), item(3, P31=[statement(4)]) | {"type": "property", "id": "P3"}]
    path = saved(as_json([first, *others, item(5, P279=[statement(2)])]), compress)
    assert triples(path) == [("Q1", "P31", "Q5"), ("Q1", "P17", "Q8"), ("Q5", "P279", "Q2")]
    assert has_sitelinks(path)
    assert id_rows(path) == [IdRow("enwiki", None, "Ada", "Q1", None)]


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress])
def test_ntriples(saved, compress):
    decoy = truthy("Q1", "P1", "Q2").strip()
    text = (
        "# Truthy\n"
        + f"<{WD}/wiki/Special:EntityData/Q1> <http://schema.org/about> <{WD}/entity/Q1> .\n"
        + truthy("Q1", "P31", "Q5")
        + f'<{WD}/entity/Q1> <{WD}/prop/direct/P1448> "é \\" {decoy}"@fr .\n'
        + f"<{WD}/entity/Q1> <{WD}/prop/direct/P22> _:genid1 .\n\n"
        + truthy("P31", "P31", "Q18616576")
        + truthy("Q5", "P279", "Q2").strip()
    ).replace("\n", "\r\n")
    path = saved(text, compress)
    assert triples(path) == [("Q1", "P31", "Q5"), ("Q5", "P279", "Q2")]
    assert not has_sitelinks(path)
    with pytest.raises(InputError, match="no sitelinks"):
        id_rows(path)

    link = "<https://be-tarask.wikipedia.org/wiki/%D0%AF_(AC/DC)> <http://schema.org/about>"
    path = saved(f"{text}\n{link} <{WD}/entity/Q1> .\n", compress)
    assert id_rows(path) == [IdRow("be_x_oldwiki", None, "Я (AC/DC)", "Q1", None)]


def test_page_props(saved):
    decoy = r"(3,'displaytitle','(4,\'wikibase_item\',\'Q4\',NULL)" + "\xff',NULL),"
    text = page_props("dewiki", {1: "Q10", 2: "Q20"}).replace("VALUES ", f"VALUES {decoy}")
    assert id_rows(saved(text.encode("latin-1"), gzip.compress)) == [
        IdRow("dewiki", 1, None, "Q10", None),
        IdRow("dewiki", 2, None, "Q20", None),
    ]


@pytest.mark.parametrize(
    ("form", "good", "bad", "line"),
    [("json", '"Q2"', "Q2", 3), ("ntriples", "Q2>", "Q2", 2), ("sql", "'Q2'", "'2'", 14)],
)
def test_one_bad_record_is_listed_and_many_stop_the_run(saved, capsys, form, good, bad, line):
    text = humans(form, 40)
    assert len(READERS[form](saved(text.replace(good, bad)))) == 39
    assert f"line {line}: not a" in capsys.readouterr().err
    for number in range(2, 20):
        text = text.replace(good.replace("2", str(number)), bad, 1)
    with pytest.raises(InputError, match="too many records"):
        READERS[form](saved(text))


def test_an_oversized_entity_is_skipped(saved, capsys):
    text = humans("json", 3).replace("Page 2", "x" * 33 * 2**20)
    assert [head for head, _, _ in triples(saved(text))] == ["Q1", "Q3"]
    assert "line 3: the line is longer than the limit" in capsys.readouterr().err


@pytest.mark.parametrize("form", READERS)
def test_a_cut_file_is_refused(saved, form):
    text = humans(form, 2000).encode()
    for cut in (text[:-45], gzip.compress(text)[:-20]):
        with pytest.raises(InputError, match="cut off"):
            READERS[form](saved(cut))


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (triples, json.dumps([item(1)], indent=1), "one entity a line"),
        (triples, json.dumps([item(1)]), "one entity a line"),
        (id_rows, json.dumps({"entities": {"Q1": item(1)}}), "one entity a line"),
        (id_rows, '{"title": "A", "qid": "Q1"}\n', "not a Wikidata entity"),
        (triples, "<http://a/b> <http://a/c> <http://a/d> .\n", "no triples between Wikidata"),
        (triples, page_props("enwiki", {1: "Q1"}), "give page_props with --ids"),
        (id_rows, page_props("enwiki", {}).replace("page_props", "page"), "of the table 'page'"),
    ],
)
def test_other_files_are_refused(saved, read, text, message):
    with pytest.raises(InputError, match=message):
        read(saved(text))


NUMBERS = st.integers(1, 10**9)


@given(st.dictionaries(NUMBERS, st.tuples(st.text(min_size=1), NUMBERS), min_size=1))
def test_what_is_written_is_read(saved, items):
    expected = [(f"Q{n}", "P31", f"Q{kind}") for n, (_, kind) in items.items()]
    path = saved(as_json(item(n, title, P31=[statement(k)]) for n, (title, k) in items.items()))
    assert triples(path) == expected
    assert {int(row.qid[1:]): row.title for row in id_rows(path)} == {
        n: i[0] for n, i in items.items()
    }
    assert triples(saved("".join(truthy(*row) for row in expected))) == expected
    qids = {n: f"Q{kind}" for n, (_, kind) in items.items()}
    assert {row.page_id: row.qid for row in id_rows(saved(page_props("enwiki", qids)))} == qids


@pytest.mark.parametrize("form", READERS)
@given(where=st.floats(0, 1), lost=st.integers(0, 20), junk=st.binary(max_size=8))
def test_damage_is_refused_or_stays_where_it_is(saved, form, where, lost, junk):
    text = humans(form, 12).encode()
    whole, at = READERS[form](saved(text)), int(where * len(text))
    try:
        rows = READERS[form](saved(text[:at] + junk + text[at + lost :]))
    except InputError:
        return
    if at > 330 or form != "sql":  # the head of an SQL dump names the wiki of every row
        assert len(set(whole) - set(rows)) <= 2 and len(set(rows) - set(whole)) <= 1


@pytest.mark.parametrize(
    ("name", "entities", "items"),
    [
        ("sample-dump-20150815.json.gz", 101, 55),
        ("sample_wikidata_items.json.bz2", 100, 100),
        ("wikidata_20180423_sitelinks10.json", 10, 10),
    ],
)
def test_published_excerpts(shared, capsys, name, entities, items):
    """Against the standard library's reading of the same lines."""
    path = shared / "formats" / "wikidata" / name
    with path.open("rb") as raw:
        records = [json.loads(line.rstrip(b",\n")) for line in decompress(raw) if len(line) > 2]
    found = [record for record in records if record["type"] == "item"]
    assert (len(records), len(found)) == (entities, items)
    expected = set()
    for record in found:
        for relation, claims in record.get("claims", {}).items():
            ranked = [c for c in claims if c["rank"] == "preferred"] or claims
            expected |= {
                (record["id"], relation, f"Q{c['mainsnak']['datavalue']['value']['numeric-id']}")
                for c in ranked
                if c["rank"] != "deprecated"
                and c["mainsnak"].get("datatype") == "wikibase-item"
                and c["mainsnak"]["snaktype"] == "value"
            }
    if expected:
        assert sorted(triples(path)) == sorted(expected)
    else:  # filtered down to sitelinks, so they are language links
        assert len({row.same_as for row in id_rows(path)}) == items
        assert IdRow("dewiki", None, "Irland", None, "enwiki:Republic of Ireland") in id_rows(path)
    assert [(row.wiki, row.title, row.qid) for row in id_rows(path)] == [
        (wiki, link["title"], record.get("id"))
        for record in found
        for wiki, link in record["sitelinks"].items()
    ]
    assert "Skipped" not in capsys.readouterr().err
