"""Whatever is done to a file, a reader gives its true pages or says that something is wrong."""

import bz2
import gzip
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpus.dump_files import (
    WRITERS,
    cirrus,
    enterprise,
    lines,
    page,
    read,
    saved,
    tarred,
    xml,
    zipped,
)
from wikityper.common.errors import InputError
from wikityper.corpus.dumps import html_page
from wikityper.corpus.io import stream
from wikityper.corpus.labels.files import read_labels
from wikityper.corpus.taxonomy.files import load_taxonomy


def as_xml(pages):
    return xml(*(page(n, escape(title), escape(text)) for n, (title, text) in enumerate(pages, 1)))


def as_cirrus(pages):
    return cirrus(*({"title": title, "text": text} for title, text in pages))


def as_enterprise(pages):
    records = (
        enterprise(n, title, f"<p>{escape(text)}</p>") for n, (title, text) in enumerate(pages)
    )
    return b"".join(records)


PLAIN = {"xml": as_xml, "cirrus": as_cirrus, "enterprise": as_enterprise, "json": WRITERS["jsonl"]}
CHECKSUMMED = {
    "xml.bz2": lambda pages: bz2.compress(as_xml(pages)),
    "cirrus.gz": lambda pages: gzip.compress(as_cirrus(pages), mtime=0),
    "tar.gz": lambda pages: gzip.compress(tarred({"a.ndjson": as_enterprise(pages)}), mtime=0),
    "zip": lambda pages: zipped({"a.json": as_cirrus(pages)}),
}
PAGES = [(f"Río {n}", f"Água {n} flows.") for n in range(6)]
WORDS = st.lists(st.sampled_from(["a", "é", "水", "&", "</page>", '"', "\\", "😀"]), max_size=5)
SHARE = st.floats(0, 1, exclude_max=True)
NOISE = st.sampled_from([b"", b"\n", b'"', b"<", b"{", b"\0", b"\xff"]) | st.binary(max_size=3)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "dump"


def damaged(content, share, length, noise):
    at = int(share * len(content))
    return content[:at] + noise + content[at + length :]


def read_unless_refused(path, content):
    try:
        return read(path, content)
    except InputError as refusal:
        assert str(refusal).startswith(str(path))
        return None


@pytest.mark.parametrize("kind", PLAIN)
@given(words=st.lists(WORDS.map(" ".join), min_size=1, max_size=5), block=st.integers(1, 300))
def test_pages_come_back_wherever_the_blocks_end(path, kind, words, block):
    pages = [(f"T{n} {text}".strip(), f"A {text}".strip()) for n, text in enumerate(words)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "_LARGEST_BLOCK", block)
        found = read(path, PLAIN[kind](pages))
    assert (found.pages, found.skipped, found.cut) == (pages, [], False)


@pytest.mark.parametrize("kind", PLAIN | CHECKSUMMED)
@given(share=SHARE)
def test_a_cut_file_gives_a_head_of_its_pages_and_is_told(path, kind, share):
    whole = (PLAIN | CHECKSUMMED)[kind](PAGES)
    assert read(path, whole).pages == PAGES
    content = whole[: int(share * len(whole))]
    if found := read_unless_refused(path, content):
        assert (found.pages, found.skipped) == (PAGES[: len(found.pages)], [])
        assert found.cut or (kind in PLAIN and content.rstrip().endswith(b"}"))
    if kind in PLAIN:  # a page is whole once the next has begun
        assert len(found.pages if found else []) >= content.count(b"flows") - 1


@pytest.mark.parametrize("kind", PLAIN)
@given(share=SHARE, length=st.integers(0, 4), noise=NOISE)
def test_damage_stays_within_its_pages_and_no_page_goes_unnoticed(path, kind, share, length, noise):
    whole = PLAIN[kind](PAGES)
    if found := read_unless_refused(path, damaged(whole, share, length, noise)):
        assert len(set(PAGES) - set(found.pages)) <= 2
        assert len(found.pages) == len(PAGES) or found.skipped or found.cut
    else:  # the format is told by the start of the file
        assert share * len(whole) < whole.index(b"flows")


@pytest.mark.parametrize("kind", CHECKSUMMED)
@given(share=SHARE, length=st.integers(0, 4), noise=NOISE)
def test_damage_under_a_checksum_never_passes(path, kind, share, length, noise):
    whole = CHECKSUMMED[kind](PAGES)
    assert read(path, whole).pages == PAGES
    found = read_unless_refused(path, damaged(whole, share, length, noise))
    assert not found or found.pages == PAGES or found.cut


@pytest.mark.parametrize("kind", ["csv", "tsv"])
@given(share=SHARE, length=st.integers(0, 4), noise=NOISE)
def test_damage_to_a_table_stays_within_its_rows(path, kind, share, length, noise):
    whole = WRITERS[kind](PAGES)
    content = damaged(whole, share, length, noise)
    if found := read_unless_refused(path, content):
        assert len(set(PAGES) - set(found.pages)) <= 2
    else:
        is_utf8 = content.decode(errors="ignore").encode() == content
        assert share * len(whole) < whole.index(b"\n") + 1 or b'"' in noise or not is_utf8


@given(share=SHARE, length=st.integers(0, 4), noise=NOISE)
def test_a_damaged_parquet_file_gives_every_row_or_is_refused(path, share, length, noise):
    """Its values have no checksum, so they may change. But no row may go missing unnoticed."""
    whole = WRITERS["parquet"](PAGES)
    assert read(path, whole).pages == PAGES
    found = read_unless_refused(path, damaged(whole, share, length, noise))
    assert not found or len(found.pages) + len(found.skipped) == len(PAGES)


@given(share=SHARE, length=st.integers(0, 4), noise=NOISE)
def test_a_damaged_zip_of_labels_gives_them_or_is_refused(path, share, length, noise):
    def page_ids(content):
        try:
            return [row.page_id for row in read_labels(saved(path, content), load_taxonomy("ene"))]
        except InputError:
            return None

    whole = zipped(
        {"de.json": lines(*({"pageid": n, "ENEs": [{"ENE_id": "0"}]} for n in range(5)))}
    )
    assert page_ids(whole) == [*range(5)]
    assert page_ids(damaged(whole, share, length, noise)) in ([*range(5)], None)


HTML = [
    "<p>",
    "</p>",
    "<b>",
    "<table>",
    "<br>",
    "<a href='./A'>",
    "<img src>",
    "<!--",
    "&#1;",
    "\x01",
]


@given(st.lists(st.sampled_from(HTML) | st.text(max_size=3), max_size=20).map("".join))
def test_any_html_keeps_the_paragraph_before_it(html):
    assert html_page.parse(f"<p><b>A</b> river.</p>{html}".encode()).text.startswith("A river.")
