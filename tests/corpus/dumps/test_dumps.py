import bz2
import gzip
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpus.dump_files import cirrus, page, read, xml
from wikityper.common.errors import InputError
from wikityper.corpus.dumps import Dump, find_dumps, missing_parts, read_dump


def test_an_old_xml_dump(tmp_path):
    head = (
        "<siteinfo><base>http://de.wikipedia.org/wiki/Hauptseite</base><case>first-letter</case>"
        '<namespaces><namespace key="0"/><namespace key="1">Diskussion</namespace></namespaces>'
        "</siteinfo>"
    )
    history = "<revision><id>7</id><text>Old</text></revision><revision><id>8</id><text>New</text>"
    content = xml(
        f"<page><title>Rhein</title><id>1</id>{history}</revision></page>",
        page(2, "Diskussion:Rhein", "Talk"),
        page(3, "Rhine", "#WEITERLEITUNG [[rhein#Name]]"),
        page(4, "Ryn", "#REDIRECT: [[Rhein]]").replace("<revision>", "<redirect/><revision>"),
        "<page><title>Leer</title><id>5</id></page>",
        page(6, "Liste", "# [[Rhein]]"),
        head=head,
    )
    dump, articles, redirects, *_ = read(tmp_path / "pages-20050601.xml", content)
    assert (dump.wiki, dump.language, dump.date) == ("dewiki", "de", "20050601")
    assert [(a.page_id, a.title, a.revision, a.text) for a in articles] == [
        (1, "Rhein", 8, "New"),
        (5, "Leer", None, ""),
        (6, "Liste", 60, "Rhein"),
    ]
    assert redirects == [("Rhine", "Rhein"), ("Ryn", "Rhein")]


def test_a_cirrus_dump(tmp_path):
    river = {
        "wiki": "simplewiki",
        "namespace": 0,
        "title": "Nile",
        "text": "This page needs sources. The Nile is a river in Africa.",
        "source_text": "{{River|image=nile.jpg}}\nThe '''Nile''' is a [[river]] in Africa.",
        "outgoing_link": ["White_Nile", "Aide:Liens", "Nile:_A_Film", "Template:River"],
        "template": ["Template:River", "Module:Infobox"],
        "category": ["Rivers"],
        "redirect": [{"namespace": 0, "title": "River Nile"}, {"namespace": 4, "title": "N"}],
        "wikibase_item": "Q3392",
        "version": 12,
        "defaultsort": False,
    }
    content = cirrus(
        river,
        {"title": "River Nile", "page_type": "redirect"},
        {"title": "Nile", "namespace": 1},
        {"title": "Po", "page_id": 40, "opening_text": "The Po flows."},
    )
    dump, (nile, po), redirects, *_ = read(tmp_path / "content.json.gz", gzip.compress(content))
    assert (dump.wiki, dump.language, dump.date) == ("simplewiki", "en", "")
    assert (nile.page_id, nile.revision, nile.qid) == (1, 12, "Q3392")
    assert nile.text == "The Nile is a river in Africa."
    assert nile.links == ["White Nile", "Nile: A Film"]
    assert (nile.templates, nile.categories, nile.pictures) == (["River"], ["Rivers"], ["Nile.jpg"])
    assert (po.page_id, po.text) == (40, "The Po flows.")
    assert redirects == [("River Nile", "Nile")]


def test_the_wiki_s_name_is_safe_as_a_file_name_and_can_be_replaced(tmp_path):
    dump, *_ = read(tmp_path / "a.json", cirrus({"title": "A", "wiki": "../../My Wiki"}))
    assert dump.wiki == "my_wiki"
    (chunk,) = read_dump(replace(dump, wiki="other"))
    assert chunk.articles["wiki"].to_pylist() == ["other"]


WHOLE = {
    "</page>": xml(*(page(n, f"Río {n}", "Água") for n in range(1, 6))),
    '"Água"}': cirrus(*({"title": f"Río {n}", "text": "Água"} for n in range(1, 6))),
}


@given(st.sampled_from(list(WHOLE)), st.integers(110, 400))
def test_every_whole_page_before_a_cut_is_read(tmp_path_factory, page_end, length):
    content = WHOLE[page_end][:length]
    _, articles, *_, cut = read(tmp_path_factory.getbasetemp() / "cut", content)
    assert len(articles) == content.count(page_end.encode())
    # Nothing shows that a plain CirrusSearch file was cut between two pages.
    assert cut != content.rstrip().endswith('"Água"}'.encode())


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress])
@pytest.mark.parametrize("content", WHOLE.values())
def test_several_streams_are_read_and_a_cut_or_damaged_one_is_told(tmp_path, compress, content):
    first, second = compress(content[:250]), compress(content[250:])
    _, articles, *_, cut = read(tmp_path / "whole", first + second)
    assert (len(articles), cut) == (5, False)
    _, articles, *_, cut = read(tmp_path / "cut", first + second[:12])
    assert (len(articles), cut) == (2 if content.startswith(b"<") else 3, True)
    with pytest.raises(InputError, match=r"byte \d+: the compressed data is damaged"):
        read(tmp_path / "damaged", first + second[:10] + b"\xff" * 40 + second[50:])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"title\tlabel\n", "expected a dump, or documents"),
        (b'{"pageid": 1, "title": "A", "ENEs": []}\n', "line 1: expected a dump, or documents"),
        (b"7z\xbc\xaf\x27\x1c\0\4", "not this binary file"),
        (b"ZIM\x04 and no more", "cut off or damaged"),
        (xml(page(1, "A", "a"), head="<siteinfo></b>"), "line 2: the XML is damaged"),
        (b'<!DOCTYPE m [<!ENTITY e "x">]>' + xml(page(1, "A", "&e;")), "DOCTYPE"),
        (xml(page(1, "A", "a")) * 2, "line 3: pages follow the end"),
        (b'<?xml version="1.0" encoding="zlib"?>' + xml(), "Unsupported encoding"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(tmp_path / "bad", content)
    assert refusal.type is InputError
    assert refusal.value.file == tmp_path / "bad"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_xml_is_read_in_its_own_encoding(tmp_path, encoding):
    declared = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>'
    content = (declared + xml(page(1, "Río", "Água")).decode()).encode(encoding)
    assert read(tmp_path / "a.xml", content).pages == [("Río", "Água")]


def test_a_large_dump_comes_in_chunks_and_can_be_closed_early(tmp_path):
    path = tmp_path / "large.json"
    path.write_bytes(cirrus(*({"title": "A", "text": "a" * 100_000} for _ in range(200))))
    threads = threading.active_count()
    chunks = read_dump(*find_dumps([path]))
    first = next(chunks)
    chunks.close()
    assert 0 < len(first.articles) < 100
    assert 0 < first.bytes_read < path.stat().st_size
    assert threading.active_count() == threads


def test_companions_are_passed_over():
    names = [
        "a-multistream-index1.txt-p1p9.bz2",
        "a-md5sums.txt",
        "dumpstatus.json",
        "a.bz2-rss.xml",
    ]
    assert find_dumps([Path(name) for name in names]) == []


def test_missing_parts(tmp_path):
    def shards(folder, *numbers):
        paths = [folder / f"frwiki_content-20260104-{number:05}.json.bz2" for number in numbers]
        return [Dump(path, "frwiki", "fr", "20260104", True, False) for path in paths]

    assert missing_parts(shards(tmp_path, 1, 0)) is None
    assert missing_parts(shards(tmp_path, 0, 2)) == "shard 00001 is missing"
    folder = tmp_path / "index_name=frwiki_content"
    folder.mkdir()
    assert "_SUCCESS" in missing_parts(shards(folder, 0))
    (folder / "_SUCCESS").touch()
    assert missing_parts(shards(folder, 0)) is None
