"""Wikitext to clean text, links, categories, templates and picture names.

No pattern here scans past the next opening bracket or tag of its kind, and nesting is undone in a
fixed number of passes, so the time is linear in the length of any input.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from urllib.parse import unquote

from wikityper.corpus.article import Article, distinct, normalise_title
from wikityper.corpus.wikitext.names import CATEGORY, FILE, MAIN, OTHER_LANGUAGE, TEMPLATE, Site
from wikityper.corpus.wikitext.prose import decode_entities, to_prose
from wikityper.corpus.wikitext.templates import words_of

MAX_NESTING = 120  # MediaWiki stops at 100
# Each level takes a pass over the text, so a page over MediaWiki's size limit gets fewer.
MAX_WIKI_PAGE, MAX_NESTING_BEYOND = 2**21, 20
MAX_ANCHOR = 2000
MAX_TITLE = 255  # MediaWiki's limit
ANY_SITE = Site()

_OPAQUE_TAGS = (
    "ref references nowiki pre gallery imagemap math chem ce score timeline graph hiero mapframe "
    "maplink syntaxhighlight source includeonly templatedata inputbox categorytree indicator "
    "style script"
)
_CLOSING = {tag: re.compile(rf"</{tag}\s*>", re.IGNORECASE) for tag in _OPAQUE_TAGS.split()}
_OPENING = re.compile(rf"<(?:!--|({'|'.join(_CLOSING)})(?:[\s/][^<>]*+)?>)", re.IGNORECASE)
_AROUND_PICTURES = re.compile(
    r"<(?:!--|(gallery|imagemap|nowiki)(?:[\s/][^<>]*+)?>)", re.IGNORECASE
)
_AS_ENTITIES = {ord(mark): f"&#{ord(mark)};" for mark in "[]{}<>|'=*_"}

# Both match the innermost pair only.
_LINK = re.compile(
    r"\[\[([^\[\]|\n]{0,1000}+)(?:\|((?:[^\[\]]++|\[[^\[\]]*+\]|\[(?!\[)|\](?!\]))*+))?\]\]([a-z]*+)"
)
_TEMPLATE = re.compile(r"\{\{(?!\{)((?:[^{}]++|\{[^{}]*+\}|\{(?!\{)|\}(?!\}))*+)\}\}")
_MARKUP = re.compile(r"[{}<>&\[\n]|''")
_NOT_IN_TITLES = re.compile(r"[{}<>]")
_PICTURE_END = re.compile(r"\.(?i:jpe?g|png|svg|gif|tiff?|webp)(?=[ \t]*+(?:[|\n<]|\]\]|\}\}))")
_BACKWARDS_NAME = re.compile(r"[^=|:\[\]{}<>/\n]++(?=[=|:])")
_INFOBOX_ROWS = 3


def parse(wikitext: str, site: Site = ANY_SITE) -> Article:
    """An article with the fields that its wikitext gives."""
    markup = _without_opaque(wikitext)
    page = _Parser(site)
    text = to_prose(page.expand(markup))
    return Article(
        text=text,
        links=page.links,
        anchors=page.anchors,
        categories=distinct(page.categories),
        templates=distinct(page.templates),
        pictures=_pictures_in(markup),
        wikitext=wikitext,
    )


def plain_text(fragment: str) -> str:
    return to_prose(_Parser(ANY_SITE).expand(_without_opaque(fragment)))


def picture_names(wikitext: str) -> list[str]:
    """The pictures of file links, galleries and template parameters, in order of appearance."""
    return _pictures_in(_without_opaque(wikitext, _AROUND_PICTURES))


def infobox(wikitext: str) -> list[tuple[str, str]]:
    """The filled rows of the infobox, as clean names and values. Pictures are left out.

    Infoboxes have other names in every language, so this takes the template with the most named
    parameters above the first heading.
    """
    page = _Parser(ANY_SITE)
    candidates: list[list[tuple[str, str]]] = []

    def collect(template: re.Match[str]) -> str:
        pairs = (argument.partition("=") for argument in template[1].split("|")[1:])
        candidates.append([(name, value) for name, _, value in pairs if value.strip()])
        return page.template(template)

    lead = _without_opaque(wikitext).partition("\n==")[0]
    _inside_out(_TEMPLATE, collect, _inside_out(_LINK, page.link, lead))
    rows = [
        (" ".join(name.replace("_", " ").split()), to_prose(value).replace("\n", ", "))
        for name, value in max(candidates, key=len, default=[])
        if not _PICTURE_END.search(value + "\n")
    ]
    return [row for row in rows if all(row)] if len(rows) >= _INFOBOX_ROWS else []


def page_named(target: str) -> str:
    """A link's target without its escapes and its section."""
    if "%" in target or "&" in target:
        target = decode_entities(unquote(target))
    return target.partition("#")[0].replace("\u200e", "").lstrip(": ")


@lru_cache(maxsize=2**14)  # a few targets and templates make up most uses
def locate(target: str, site: Site) -> tuple[int, str]:
    """The namespace and title of a target; the title is "" if no page can have it."""
    namespace, title = site.locate(page_named(target))
    return namespace, "" if len(title) > MAX_TITLE or _NOT_IN_TITLES.search(title) else title


class _Parser:
    """Replaces links and templates by their words, and notes what they refer to."""

    def __init__(self, site: Site):
        self.site = site
        self.links: list[str] = []
        self.anchors: list[str] = []
        self.categories: list[str] = []
        self.templates: list[str] = []

    def expand(self, markup: str) -> str:
        # Links go first: those inside templates count, and their pipes would split arguments.
        return _inside_out(_TEMPLATE, self.template, _inside_out(_LINK, self.link, markup))

    def link(self, link: re.Match[str]) -> str:
        target, label, trail = link.groups()
        namespace, title = locate(target, self.site)
        if namespace != MAIN and not target.lstrip().startswith(":"):
            if namespace == CATEGORY and title:
                self.categories.append(title)
            if namespace in (CATEGORY, FILE) or (namespace == OTHER_LANGUAGE and not label):
                return trail
        words = (label or target.lstrip(":")) + trail
        if namespace == MAIN and title:
            self.links.append(title)
            self.anchors.append(self._anchor(words[:MAX_ANCHOR]))
        return words.replace("=", "&#61;") if "=" in words and "{" not in words else words

    def _anchor(self, words: str) -> str:
        if not _MARKUP.search(words):
            return words.strip()
        words = _inside_out(_TEMPLATE, _Parser(self.site).template, words)
        return to_prose(words).replace("\n", " ")

    def template(self, template: re.Match[str]) -> str:
        head, _, arguments = template[1].partition("|")
        namespace, name = locate(head[:MAX_TITLE], self.site)
        if ":" in head and namespace != TEMPLATE:  # a parser function, such as DEFAULTSORT
            function, _, argument = head.partition(":")
            return argument if function.strip().lower() == "formatnum" else ""
        if name[:1].isalnum():
            self.templates.append(name)
        return words_of(name.lower(), arguments)


def _inside_out(pair: re.Pattern[str], replace: Callable[[re.Match[str]], str], text: str) -> str:
    for _ in range(MAX_NESTING if len(text) <= MAX_WIKI_PAGE else MAX_NESTING_BEYOND):
        text, replaced = pair.subn(replace, text)
        if not replaced:
            break
    return text


def _without_opaque(wikitext: str, tags: re.Pattern[str] = _OPENING) -> str:
    """Take out comments, footnotes and the tags whose content is not wikitext."""
    kept, position = [], 0
    never_closed = set()  # so that the rest of the page is searched once, not once for each tag
    while opening := tags.search(wikitext, position):
        kept.append(wikitext[position : opening.start()])
        position = opening.end()
        if opening[1] is None:
            end = wikitext.find("-->", position)
            position = len(wikitext) if end < 0 else end + len("-->")
            continue
        tag = opening[1].casefold()
        if opening[0].endswith("/>") or tag in never_closed or tag not in _CLOSING:
            continue
        if closing := _CLOSING[tag].search(wikitext, position):
            kept.append(_shown(tag, wikitext[position : closing.start()]))
            position = closing.end()
        else:
            never_closed.add(tag)
    return "".join(kept) + wikitext[position:]


def _shown(tag: str, content: str) -> str:
    if tag == "nowiki":
        return content.translate(_AS_ENTITIES)
    if tag in ("gallery", "imagemap"):
        names = (line.partition("|")[0] for line in content.split("\n"))
        return "".join(f"[[File:{name}]]" for name in names)
    return ""


def _pictures_in(markup: str) -> list[str]:
    """Names are read backwards from their extension, so any namespace or parameter will do."""
    names = []
    for extension in _PICTURE_END.finditer(markup):
        before = markup[max(0, extension.start() - MAX_TITLE) : extension.start()]
        if stem := _BACKWARDS_NAME.match(before[::-1]):
            names.append(normalise_title(page_named(stem[0][::-1] + extension[0])))
    return distinct(names)
