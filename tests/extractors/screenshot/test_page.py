from base64 import b64decode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html

from tests.tiny import NO_MEDIA, media_of
from wikityper.corpus.article import Article
from wikityper.corpus.wikitext import parse
from wikityper.extractors.screenshot import page
from wikityper.extractors.screenshot.page import page_of

WIKITEXT = """{{Infobox river|image=Delta 100%?.png|length=6,650 km|mouth=[[Sea]]|source=Lake}}
The '''Nile''' is a [[river]].<!--
== Draft ==
-->
== Course ==
[[File:Falls.png|thumb|The [[falls]]]]
=== Branches ===
* Blue Nile
* White Nile<ref>A book</ref>
{| class="wikitable"
! City !! People
|-
| align="left" | [[Cairo|Al-Qahira]] || 10 million
|}
It ends in a delta."""


def document(article, media=NO_MEDIA):
    return html.fromstring(page_of(article, media))


def texts(root, path):
    return [element.text_content().strip() for element in root.xpath(path)]


def contents(root, path):
    return [b64decode(address.partition(",")[2]) for address in root.xpath(path)]


def test_wikitext_keeps_its_structure(tmp_path):
    media = media_of(tmp_path, {"Delta_100%?.png": b"delta", "Falls.png": b"falls"})
    root = document(parse(WIKITEXT), media)
    assert texts(root, "//table[@class='infobox']//td[not(img)]") == ["6,650 km", "Sea", "Lake"]
    assert contents(root, "//table//img/@src") == [b"delta"]
    assert contents(root, "//h2/following-sibling::figure/img/@src") == [b"falls"]
    assert texts(root, "//h2 | //h3") == ["Course", "Branches"]
    assert texts(root, "//p") == ["The Nile is a river.", "It ends in a delta."]
    assert texts(root, "//a") == ["river", "Al-Qahira"]
    assert texts(root, "//li") == ["Blue Nile", "White Nile"]
    cells = texts(root, "//table[@class='wikitable']//td")
    assert cells == ["City", "People", "Al-Qahira", "10 million"]


def test_a_heading_ends_a_table_that_a_template_closed():
    root = document(parse("Start.\n{|\n| cell\n{{end}}\n== Next ==\nMore."))
    assert texts(root, "//td | //h2 | //p") == ["Start.", "cell", "Next", "More."]


@pytest.mark.parametrize(
    ("text", "direction"),
    [("DNA هو الحمض النووي", "rtl"), ("ירושלים היא עיר", "rtl"), ("نيل is the Nile", "ltr")],
)
def test_direction_follows_most_letters(text, direction):
    assert document(Article(title="DNA", text=text)).get("dir") == direction


@given(st.text(), st.text())
def test_text_stays_text(title, language):
    text = "<img src=x><b>1 < 2</b>"
    root = document(Article(title=title + text, language=language + '"><b>', text=text))
    assert texts(root, "//p") == [text]
    assert not root.xpath("//img | //b")


PIECES = ["\n", "{|", "|}", "|-", "|", "!", "==", "*", "[[", "]]", "{{", "}}", "a", "=", "A.png"]


@given(st.lists(st.sampled_from([*PIECES, "\ue000", "&#xe000;tr", "&#xe002;", "\0"]), max_size=40))
def test_any_wikitext_gives_a_page_without_marks(pieces):
    result = page_of(parse("Start.\n" + "".join(pieces)), NO_MEDIA)
    assert "Start." in result
    assert set(result).isdisjoint("\ue000\ue001\ue002\ue003")


@pytest.mark.parametrize("markup", [None, "", " \n"])
def test_a_title_alone_is_no_page(markup):
    assert page_of(Article(title="Nile", html=markup, text=" "), NO_MEDIA) is None


def test_own_html_brings_its_style_sheets_and_pictures(tmp_path):
    media = media_of(tmp_path, {"site.css": b"p{color:red}", "a b.png": b"picture"})
    markup = """<link rel=stylesheet href=../-/site.css><script>run()</script>
        <details data-level=2><p>Own</p><img src="../I/a%20b.png" loading=lazy></details>"""
    root = document(Article(html=markup, text="Other", path="A/Nile"), media)
    assert texts(root, "//details[@open]/p") == ["Own"]
    assert contents(root, "//link/@href | //img/@src") == [b"p{color:red}", b"picture"]
    assert not root.xpath("//script | //@loading")


def test_files_past_the_budget_are_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_FILE_BYTES", 25)
    media = media_of(tmp_path, {"a.png": b"0123456789"})
    root = document(Article(html="<img src=a.png>" * 3), media)
    assert [content[:4] for content in contents(root, "//img/@src")] == [b"0123", b"0123", b"<svg"]


@pytest.mark.parametrize("field", ["html", "text"])
def test_an_edit_below_the_screenshot_changes_nothing(field):
    body = ("<p>" + "word " * 100 + "</p>\n") * 60

    def page_with(start, end):
        return page_of(Article(**{field: f"<div>{start}{body}</div>{end}"}), NO_MEDIA)

    assert page_with("a", "<p>a") == page_with("a", "<p>b") != page_with("b", "<p>a")
