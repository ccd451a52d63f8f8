"""Text, links and pictures from the HTML that MediaWiki renders."""

from typing import NamedTuple

from lxml import etree

from wikityper.corpus.wikitext_prose import tidy

_NOT_CONTENT_TAGS = ("head", "script", "style", "noscript", "h1", "nav", "footer", "math")
_NOT_CONTENT_CLASSES = frozenset(
    "navbox navbox-container vertical-navbox references reflist reference mw-ref mw-editsection "
    "catlinks toc zim-footer".split()
)
_NOT_PROSE_TAGS = ("table", "figure", "aside", "audio", "video")
_NOT_PROSE_CLASSES = frozenset(
    "infobox infobox_v3 hatnote dablink rellink homonymie bandeau bandeau-container bandeau-article "
    "thumb gallery metadata noprint noexcerpt shortdescription navigation-not-searchable "
    "searchaux".split()
)
_BLOCKS = ("p", "div", "li", "dd", "dt", "blockquote", "pre", "h2", "h3", "h4", "h5", "h6")
_BREAK = "\u2029"  # line breaks in the source are only spaces
_KIWIX_FOOTER = (
    "//div[a[contains(@href, 'oldid=')] and a[contains(@href, 'creativecommons.org')] and not(p)]"
)


class HtmlPage(NamedTuple):
    text: str
    links: list[tuple[str, str]]  # address and words
    pictures: list[str]  # addresses


def parse(html: bytes) -> HtmlPage:
    root = etree.fromstring(html, etree.HTMLParser(encoding="utf-8", remove_comments=True))
    if root is None:
        return HtmlPage("", [], [])
    pictures = [image.get("src") for image in root.iterfind(".//img[@src]")]
    for footer in root.xpath(_KIWIX_FOOTER):
        footer.clear(keep_tail=True)
    _empty(root, _NOT_CONTENT_TAGS, _NOT_CONTENT_CLASSES)
    links = [(link.get("href"), tidy(_words(link))) for link in root.iterfind(".//a[@href]")]
    _empty(root, _NOT_PROSE_TAGS, _NOT_PROSE_CLASSES)
    return HtmlPage(_prose(root), links, pictures)


def _empty(root: etree._Element, tags: tuple[str, ...], classes: frozenset[str]) -> None:
    for element in list(root.iterdescendants()):
        if element.tag in tags or not classes.isdisjoint(element.get("class", "").split()):
            element.clear(keep_tail=True)


def _prose(root: etree._Element) -> str:
    """One line for each block, from the first paragraph that has words."""
    opening = next((words for p in root.iter("p") if (words := tidy(_words(p)))), "")
    for line_break in root.iter("br"):
        line_break.text = " "
    for block in root.iter(*_BLOCKS):
        block.text = _BREAK + (block.text or "")
        block.tail = _BREAK + (block.tail or "")
    lines = list(filter(None, map(tidy, _words(root).split(_BREAK))))
    return "\n".join(lines[lines.index(opening) :] if opening in lines else lines)


def _words(element: etree._Element) -> str:
    return etree.tostring(element, method="text", encoding=str, with_tail=False)
