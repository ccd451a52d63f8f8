"""Text, links and pictures from the HTML that MediaWiki renders."""

import re
from typing import NamedTuple

from lxml import etree

from wikityper.corpus.wikitext.prose import SWITCH, tidy

_NOT_CONTENT_TAGS = ("head", "script", "style", "noscript", "h1", "nav", "footer", "math")
_NOT_CONTENT_CLASSES = re.compile(
    r"navbox(-container)?|vertical-navbox|references?|reflist|mw-ref|mw-editsection|catlinks|toc"
    r"|zim-footer"
)
_NOT_PROSE_TAGS = ("table", "figure", "aside", "audio", "video")
_NOT_PROSE_CLASSES = re.compile(
    r"infobox.*|hatnote|dablink|rellink|homonymie|bandeau.*|thumb|gallery|metadata|noprint"
    r"|noexcerpt|shortdescription|navigation-not-searchable|searchaux"
)
_BLOCKS = ("p", "div", "li", "dd", "dt", "blockquote", "pre", "h2", "h3", "h4", "h5", "h6")
_BREAK = "\u2029"  # marks the end of a block, since "\n" in HTML is only a space
# lxml parses these characters, but refuses them in text that is assigned.
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_KIWIX_FOOTER = (
    "//div[a[contains(@href, 'oldid=')] and a[contains(@href, 'creativecommons.org')] and not(p)]"
)
_FOOTNOTE_MARK = "//a[contains(@href, '#cite_')]"


class HtmlPage(NamedTuple):
    text: str
    links: list[tuple[str, str]]  # address and words
    pictures: list[str]  # addresses


def parse(html: bytes) -> HtmlPage:
    """Raises ValueError for elements nested beyond libxml2's limit, where it stops reading."""
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    root = etree.fromstring(html, parser)
    if any("depth" in error.message for error in parser.error_log.filter_from_fatals()):
        raise ValueError("the HTML is nested too deeply")
    if root is None:
        return HtmlPage("", [], [])
    pictures = [image.get("src") for image in root.iterfind(".//img[@src]")]
    for element in root.xpath(f"{_KIWIX_FOOTER} | {_FOOTNOTE_MARK}"):
        element.clear(keep_tail=True)
    _empty(root, _NOT_CONTENT_TAGS, _NOT_CONTENT_CLASSES)
    links = [(link.get("href"), _words(link).strip()) for link in root.iterfind(".//a[@href]")]
    _empty(root, _NOT_PROSE_TAGS, _NOT_PROSE_CLASSES)
    return HtmlPage(_prose(root), links, pictures)


def _empty(root: etree._Element, tags: tuple[str, ...], classes: re.Pattern[str]) -> None:
    for element in list(root.iterdescendants()):
        if element.tag in tags or any(map(classes.fullmatch, element.get("class", "").split())):
            element.clear(keep_tail=True)


def _prose(root: etree._Element) -> str:
    """One line for each block, from the first paragraph that has words."""
    first = next((p for p in root.iter("p") if _words(p).strip()), None)
    # Kiwix sometimes moves a later paragraph above the one that has the subject in bold.
    if first is not None and (
        displaced := first.xpath("self::p[not(.//b)]/following-sibling::*[1][self::p][b]")
    ):
        first.addprevious(displaced[0])
        first = displaced[0]
    for line_break in root.iter("br"):
        line_break.text = " "
    for block in root.iter(*_BLOCKS):
        block.text, block.tail = _on_a_new_line(block.text), _on_a_new_line(block.tail)
    text, opening = _words(root), "" if first is None else _words(first)
    return tidy(SWITCH.sub("", text[text.find(opening) :]).replace(_BREAK, "\n"))


def _on_a_new_line(text: str | None) -> str:
    return _BREAK + _CONTROL.sub(" ", text) if text else _BREAK


def _words(element: etree._Element) -> str:
    text = etree.tostring(element, method="text", encoding=str, with_tail=False)
    return text.replace("\n", " ").replace("\xa0", " ")
