"""Oversized and malformed records, and files that expand too far."""

import bz2
import gzip
import re

import pytest

from tests.corpus.dump_files import (
    articles,
    build,
    cirrus,
    enterprise,
    lines,
    page,
    read,
    saved,
    xml,
    zipped,
)
from wikityper.common.errors import InputError
from wikityper.corpus.dumps.dump import MAX_RECORD_BYTES
from wikityper.corpus.io import archives
from wikityper.corpus.io.stream import members
from wikityper.corpus.io.text_files import read_lines

FORMATS = {
    "xml": lambda texts: xml(*(page(n, f"T{n}", text) for n, text in enumerate(texts, 1))),
    "cirrus": lambda texts: cirrus(*({"title": "T", "text": text} for text in texts)),
    "enterprise": lambda texts: b"".join(enterprise(n, "T", t) for n, t in enumerate(texts, 1)),
    "json": lambda texts: lines(
        *({"id": n, "title": "T", "text": t} for n, t in enumerate(texts, 1))
    ),
    "csv": lambda texts: (
        "id,title,text\n" + "".join(f"{n},T,{t}\n" for n, t in enumerate(texts, 1))
    ),
}


def texts_of(wiki):
    return [article.text for article in articles(wiki).values()]


@pytest.mark.parametrize(
    ("kind", "line", "is_known"),
    [
        ("xml", 3, True),
        ("cirrus", 3, True),
        ("enterprise", 2, True),
        ("json", 2, False),
        ("csv", 3, False),
    ],
)
def test_an_oversized_page_is_listed_and_not_deleted(tmp_path, capsys, kind, line, is_known):
    path = tmp_path / "enwiki.data"
    stored = build(saved(path, FORMATS[kind](["old"] * 4)))
    wiki = build(
        saved(path, FORMATS[kind](["a", "b" * (MAX_RECORD_BYTES + 1), "c"])), stored=stored
    )
    assert texts_of(wiki) == ["a", "old", "c"] + ([] if is_known else ["old"])
    listed = f"{path}, line {line}: the page is larger than the limit of 32 MiB"
    assert wiki.snapshot.skipped == [listed]
    assert listed in capsys.readouterr().err


def test_the_limit_is_on_a_revision_and_not_on_the_history(tmp_path):
    history = f"<revision><text>{'a' * 2**20}</text></revision>" * 40 + "<revision>"
    found = read(tmp_path / "d", xml(page(1, "A", "New").replace("<revision>", history)))
    assert (found.pages, found.skipped) == ([("A", "New")], [])


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("xml", b"BAD", b"</b>", "line 3: the XML is damaged"),
        ("xml", b"BAD", b"a<br/>b", "line 3: .*not escaped"),
        ("xml", b"BAD", b"\xff", "line 3: the XML is damaged"),
        ("xml", b"BAD</text></revision></page>", b"", "line 3: the XML is damaged"),
        ("xml", b"<id>2<", b"<id>x<", "line 3: .*not a number"),
        pytest.param("xml", b"BAD", b"<b>" * 3000 + b"</b>" * 3000, "depth", id="deep XML"),
        ("cirrus", b'"BAD"', b"7", "line 4: .*Expected `str"),
        ("cirrus", b'"BAD"}', b'"BA', "line 4: the record cannot be read"),
        ("cirrus", b'"title": "T", "text": "BAD"', b"", "line 4: .*no title"),
        ("cirrus", b'"2"', b'"%d"' % 2**63, "line 4: .*out of range"),
        ("enterprise", b'"identifier": 2', b'"identifier": -2', "line 2: .*>= 0"),
        pytest.param("enterprise", b"BAD", b"<div>" * 3000, "nested too deeply", id="deep HTML"),
    ],
)
def test_a_malformed_page_is_listed_and_not_deleted(tmp_path, kind, old, new, message):
    path = tmp_path / "enwiki.data"
    stored = build(saved(path, FORMATS[kind](["old"] * 3)))
    wiki = build(saved(path, FORMATS[kind](["a", "BAD", "c"]).replace(old, new)), stored=stored)
    assert texts_of(wiki) == ["a", "old", "c"]
    (listed,) = wiki.snapshot.skipped
    assert re.search(message, listed)


def test_many_malformed_records_stop_the_run(tmp_path):
    def dump(good, bad):
        return saved(tmp_path / "enwiki.xml", FORMATS["xml"](["a"] * good + ["</b>"] * bad))

    assert len(build(dump(5, 10)).snapshot.skipped) == 10
    assert len(build(dump(2000, 20)).snapshot.skipped) == 20
    with pytest.raises(InputError, match=r"line 7: too many records .*\(11 beside 5 good"):
        build(dump(5, 11))
    with pytest.raises(InputError, match="line 2: the XML is damaged"):
        build(dump(0, 1))


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lambda data: zipped({"a.json": data})]
)
def test_a_file_that_expands_too_far_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(archives, "FREE_BYTES", 2**20)
    path = saved(tmp_path / "a", pack(cirrus({"title": "A"}) + (b" " * 9999 + b"\n") * 900))
    with pytest.raises(InputError, match="expands over the limit of 300 times"):
        read(path)
    with pytest.raises(InputError, match="expands over the limit"):
        list(read_lines(*members(path)))


@pytest.mark.parametrize("kind", ["xml", "cirrus"])
@pytest.mark.parametrize("pack", [gzip.compress, lambda data: bz2.compress(data, 1)])
def test_the_first_articles_of_a_dump_s_head_are_read_without_a_fault(tmp_path, kind, pack):
    whole = pack(FORMATS[kind]([f"Text {n * 7919**9}" for n in range(4000)]))
    wiki = build(saved(tmp_path / "enwiki.data", whole[: len(whole) // 2]), limit=300)
    assert (list(articles(wiki)), wiki.snapshot.skipped) == (list(range(1, 301)), [])
