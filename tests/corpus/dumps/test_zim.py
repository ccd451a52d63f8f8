from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from libzim.writer import Creator, Hint, Item, StringProvider

from tests.corpus.dump_files import read
from wikityper.common.errors import InputError
from wikityper.corpus import media
from wikityper.corpus.article import from_batch
from wikityper.corpus.dumps import find_dumps, read_dump
from wikityper.corpus.media import Media, resolve

OTTER = """<html><head><title>Otter</title></head><body><h1>Otter</h1>
<div class="hatnote">For the boat, see below.</div>
<table class="infobox"><tr><td><p>Family <a href="Weasels">weasels</a></p>
<img src="./img/Sea%20otter.png"></td></tr></table>
<p>The <b>otter</b> is a
<a href="Mustelid#Kinds">mustelid</a>.<sup><a href="#cite_note-1">[1]</a></sup></p>
<h2>Diet</h2><ul><li><a href="https://example.org/Fish">Fish</a></li><li>Crabs</li></ul>
<div class="navbox"><a href="Mustelid">More</a></div></body></html>"""
SECTION = """<meta http-equiv="refresh" content="0;URL='./Otter#Diet'" />"""


class Entry(Item):
    def __init__(self, path, content, mimetype="text/html"):
        super().__init__()
        self.path, self.content, self.mimetype = path, content, mimetype

    def get_path(self):
        return self.path

    def get_title(self):
        return self.path

    def get_mimetype(self):
        return self.mimetype

    def get_contentprovider(self):
        return StringProvider(self.content)

    def get_hints(self):
        return {Hint.FRONT_ARTICLE: False}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("zim") / "wikipedia_en_all_maxi_2024-01.zim"
    with Creator(path) as creator:
        creator.add_metadata("Date", "2024-01-21")
        creator.add_item(Entry("Otter", OTTER))
        creator.add_item(Entry("Mustelid", ""))
        creator.add_item(Entry("Otter_diet", SECTION))
        creator.add_item(Entry("img/Sea otter.png", "pixels", "image/png"))
        creator.add_redirection("Weasels", "Weasels", "Mustelid", {})
    return path


def test_pages_links_pictures_and_redirects(archive):
    (dump,) = find_dumps([archive])
    (chunk,) = read_dump(dump)
    _, otter = from_batch(chunk.articles)
    assert (dump.wiki, dump.language, dump.date) == ("enwiki", "en", "20240121")
    assert otter.text == "The otter is a mustelid.\nDiet\nFish\nCrabs"
    assert (otter.links, otter.anchors) == (["Mustelid", "Mustelid"], ["weasels", "mustelid"])
    assert (otter.path, otter.html, otter.pictures) == ("Otter", OTTER, ["img/Sea otter.png"])
    assert 0 <= otter.page_id < 2**53
    assert chunk.redirects == [("Otter diet", "Otter"), ("Weasels", "Mustelid")]


@given(st.integers(-800, 80), st.binary(max_size=1))
def test_a_damaged_archive_gives_its_true_pages_or_is_refused(archive, tmp_path_factory, at, noise):
    content = bytearray(archive.read_bytes())
    content[at : at + 1] = noise
    with suppress(InputError):
        found = read(tmp_path_factory.mktemp("damaged") / archive.name, content)
        assert found.pages == read(archive).pages


def test_media_come_from_the_archive_else_the_folders(archive, tmp_path, monkeypatch):
    (tmp_path / "pictures/deep").mkdir(parents=True)
    (tmp_path / "pictures/deep/river_otter.jpg").write_bytes(b"mine")
    (tmp_path / "Outside.jpg").write_bytes(b"private")
    store = Media({"enwiki": archive}, [tmp_path / "pictures"])
    assert store.read("enwiki", "img/Sea otter.png") == b"pixels"
    assert store.read("dewiki", "img/Sea otter.png") is None
    assert store.read("enwiki", "River otter.jpg") == b"mine"
    assert store.read("enwiki", "../Outside.jpg") is None
    monkeypatch.setattr(media, "MAX_BYTES", 3)
    assert store.read("enwiki", "img/Sea otter.png") is None
    assert store.read("enwiki", "River otter.jpg") is None


@pytest.mark.parametrize(
    ("href", "path"),
    [
        ("../I/m/A%2C_b.png?v=1", "I/m/A,_b.png"),
        ("Weasel#Diet", "A/Weasel"),
        ("#Diet", "A/Otter"),
        ("../../../I/x.png", "I/x.png"),
        ("//example.org/x.png", None),
        ("data:image/png;base64,AA", None),
    ],
)
def test_resolve(href, path):
    assert resolve("A/Otter", href) == path
