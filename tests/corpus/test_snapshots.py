import os
import tempfile
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpus import dump_files
from tests.corpus.dump_files import articles
from tests.wikis import page, write_dump
from wikityper.common.errors import InputError
from wikityper.corpus.article import Article, to_batch
from wikityper.corpus.snapshots import sorting


@pytest.fixture
def build(tmp_path):
    return partial(dump_files.build, into=tmp_path)


def xml(path, *pages):
    records = (dump_files.page(number, *each) for number, each in enumerate(pages, 1))
    return dump_files.saved(path, dump_files.xml(*records))


@given(st.lists(st.lists(st.integers(0, 60), max_size=25), max_size=9))
def test_sorting_keeps_the_first_of_each_page_in_order(batches):
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        for name, value in {
            "BYTES_PER_RUN": 1000,
            "BYTES_PER_BLOCK": 300,
            "RUNS_PER_MERGE": 2,
            "ROWS_PER_OUTPUT": 9,
        }.items():
            patch.setattr(sorting, name, value)
        sorter, first = sorting.ArticleSorter(Path(folder) / "spool"), {}
        for number, ids in enumerate(batches):
            pages = [Article(page_id=n, title=f"{number}.{place}") for place, n in enumerate(ids)]
            first = {page.page_id: page.title for page in reversed(pages)} | first
            sorter.add(to_batch(pages))
        sorter.finish()
        rows = [row for table in sorter.tables() for row in table.to_pylist()]
    assert [(row["page_id"], row["title"]) for row in rows] == sorted(first.items())


def test_links_follow_redirects_and_get_wikidata_ids(build, tmp_path):
    dump = xml(
        tmp_path / "enwiki.xml",
        ("Nile", "Flows to [[the_Med|the sea]] past [[Cairo]], [[Loop]] and [[Nowhere]]."),
        ("The Med", "#REDIRECT [[Med Sea]]"),
        ("Med Sea", "#REDIRECT [[Mediterranean Sea#Name]]"),
        ("Mediterranean Sea", "A sea."),
        ("Loop", "#REDIRECT [[Loop]]"),
    )
    (ids := tmp_path / "ids.csv").write_text("page_id,title,qid\n4,,Q4918\n,cairo,Q85\n")
    found = articles(build(dump, ids=[ids]))
    assert list(found) == [1, 4]
    assert found[1].links == ["Mediterranean Sea", "Cairo", "Loop", "Nowhere"]
    assert found[1].anchors[0] == "the sea"
    assert found[1].link_qids == ["Q4918", "Q85", "", ""]
    assert (found[4].qid, sorted(found[4].redirects)) == ("Q4918", ["Med Sea", "The Med"])


def test_the_newest_complete_snapshot_wins(build, tmp_path):
    old = write_dump(tmp_path, map(page, (1, 2)), date="20260101")
    parts = [write_dump(tmp_path / str(n), [page(n)], date="20260108") for n in (3, 2)]
    cut = write_dump(tmp_path, map(page, range(1, 3000)), date="20260115")
    cut.write_bytes(cut.read_bytes()[:20000])
    stored = build(old, *parts, cut)
    assert (list(articles(stored)), stored.snapshot.date) == ([2, 3], "20260108")
    assert build(old, *parts, stored=stored) is None
    assert build(old, cut, stored=stored) is None
    with pytest.raises(InputError, match="--allow-partial"):
        build(cut, stored=stored)


def test_missing_xml_parts_make_a_snapshot_incomplete(build, tmp_path):
    def part(date, number, end):
        name = f"enwiki-{date}-pages-articles{number}.xml-p1p{end}"
        return xml(tmp_path / name, *((f"Page {n}", date) for n in range(end)))

    stored = build(part("20260101", 1, 2), part("20260101", 2, 4))
    with pytest.raises(InputError, match="part 1 is missing"):
        build(part("20260108", 2, 5), stored=stored)
    with pytest.raises(InputError, match="end at page 2"):
        build(part("20260108", 1, 2), stored=stored)
    assert build(part("20260108", 1, 2), part("20260108", 2, 5), stored=stored).size == 5


def test_of_undated_files_the_later_one_has_the_say(build, tmp_path):
    old, new = (xml(tmp_path / f"enwiki-{n}.xml", ("Nile", text)) for n, text in enumerate("AB"))
    os.utime(old, (0, 0))
    assert articles(build(old, new))[1].text == "B"


def test_partial_input_never_deletes_a_page(build, tmp_path):
    whole = build(write_dump(tmp_path, map(page, range(1, 6))))
    newer = write_dump(tmp_path, [page(4, text="New."), page(9), page(2)], date="20260108")
    merged = articles(build(newer, stored=whole, limit=2))
    assert (list(merged), merged[4].text) == ([1, 2, 3, 4, 5, 9], "New.")
    assert list(articles(build(newer, stored=whole, allow_partial=True))) == [2, 4, 9]


def test_a_cut_off_published_dump_is_read_on_request(build, shared):
    wiki = build(shared / "formats/xml/testdata_ja.bz2", allow_partial=True)
    assert (wiki.size, wiki.snapshot.partial) == (204, True)
