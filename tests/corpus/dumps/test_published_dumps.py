"""The readers on files as Wikimedia and Kiwix publish them."""

import pytest

from wikityper.corpus.article import from_batch
from wikityper.corpus.dumps import find_dumps, read_dump
from wikityper.corpus.io.stream import IncompleteDump
from wikityper.corpus.media import Media


def articles_of(dump):
    return [article for chunk in read_dump(dump) for article in from_batch(chunk.articles)]


@pytest.mark.parametrize(
    ("pattern", "wikis", "articles", "redirects"),
    [
        ("formats/xml/enwiki-latest-*", "enwiki", 106, 99),
        ("formats/xml/sample-*", "elwikivoyage", 1310, 208),
        ("formats/xml/smallwiki-*", "ltgwiki", 903, 147),
        ("formats/xml/*multistream*", "elwikivoyage", 16, None),
        ("formats/xml/enwiki-table-*", "enwiki", 5, None),
        ("formats/xml/enwiki-pages-*", "enwiki", 2, 1),
        ("formats/xml/aawiki-*", "aawiki", 1, None),
        ("formats/xml/bgwiki-*", "bgwiki", 1, None),
        ("formats/cirrus/*", "frwiki", 2, None),
        ("formats/enterprise/*", "dewiki enwiki ruwiki", 3, None),
        ("formats/zim/*ray_charles*", "wikipedia_en_ray_charles", 85, None),
        ("formats/zim/*fr_test*", "wikipedia_fr_test", 4, None),
        ("formats/zim/wikibooks*", "bewikibooks", 66, None),
        ("schools/*.bz2", "schoolswiki", 4597, None),
        (
            "typed/dumps/*",
            "arwiki dewiki enwiki eswiki frwiki jawiki ruwiki simplewiki zhwiki",
            33681,
            None,
        ),
    ],
)
def test_counts(shared, pattern, wikis, articles, redirects):
    dumps = find_dumps(sorted(shared.glob(pattern)))
    chunks = [chunk for dump in dumps for chunk in read_dump(dump)]
    assert [dump.wiki for dump in dumps] == wikis.split()
    assert sum(len(chunk.articles) for chunk in chunks) == articles
    assert not any(chunk.skipped for chunk in chunks)
    assert redirects in (None, sum(len(chunk.redirects) for chunk in chunks))


def test_a_cut_off_dump_gives_its_whole_pages_first(shared):
    (dump,) = find_dumps([shared / "formats/xml/testdata_ja.bz2"])
    titles = []
    with pytest.raises(IncompleteDump):
        for chunk in read_dump(dump):
            titles += chunk.articles["title"].to_pylist()
    assert len(titles) == 204


def test_a_french_banner_is_left_out(shared):
    village, rider = articles_of(*find_dumps(list(shared.glob("formats/cirrus/*"))))
    assert village.text.startswith("Sankadiokro")
    assert (rider.text, rider.templates[0]) == ("", "Voir homonymes")


def test_enterprise_records_of_three_wikis(shared):
    dumps = find_dumps([shared / "formats/enterprise/articles.ndjson"])
    (de,), (en,), (ru,) = map(articles_of, dumps)
    assert [(a.wiki, a.page_id, a.title, a.language) for a in (de, en, ru)] == [
        ("dewiki", 4042095, "Squirrel", "de"),
        ("enwiki", 28492, "Squirrel", "en"),
        ("ruwiki", 1601033, "Squirrel", "ru"),
    ]
    assert all(article.html.startswith("<!DOCTYPE html>") for article in (de, en, ru))
    assert en.text.startswith("Squirrels are members of the family Sciuridae")
    assert (en.qid, en.pictures[0], de.pictures) == ("Q9482", "Sciuridae.jpg", [])
    assert (de.categories, de.links[:2]) == (["Begriffsklärung"], ["Englische Sprache", "Hörnchen"])


def test_an_illustrated_archive(shared):
    (dump,) = find_dumps(list(shared.glob("illustrated/*.zim")))
    articles = articles_of(dump)
    assert (dump.language, dump.date, dump.archive) == ("en", "20190814", True)
    assert len({article.page_id for article in articles}) == 125
    assert sum(bool(article.pictures) for article in articles) == 100
    assert not any("is issued from" in article.text for article in articles)
    media = Media({dump.wiki: dump.path}, [])
    assert all(media.read(dump.wiki, name) for article in articles for name in article.pictures)
    drummer = next(article for article in articles if article.title == "Milt Turner")
    assert drummer.text.startswith("Milton Turner")
