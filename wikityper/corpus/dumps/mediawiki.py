"""MediaWiki XML dumps, schema 0.3 to 0.11."""

import re
from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from wikityper.common.errors import InputError
from wikityper.corpus import wikitext
from wikityper.corpus.article import Article, normalise_title
from wikityper.corpus.dumps.dump import Dump, IncompleteDump, Redirect, describe, wiki_at
from wikityper.corpus.dumps.stream import MAX_RECORD_BYTES, TOO_LARGE, blocks
from wikityper.corpus.wikitext_names import MAIN, Site

_REDIRECT_WORDS = (
    "redirect|weiterleitung|redirection|redirección|redirecionamento|rinvia|doorverwijzing|patrz"
    "|omdirigering|перенаправление|перенапр|пренасочване|виж|ανακατευθυνση|تحويل|転送|重定向|넘겨주기"
)
_REDIRECT = re.compile(rf"\s*+#(?:{_REDIRECT_WORDS})[\s:]*+\[\[", re.IGNORECASE)
_FIRST_LINK = re.compile(r"\[\[([^\[\]|]*+)")
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def identify(path: Path) -> Dump:
    first, _ = next(_elements(path), (None, 0))
    if first is None:
        return describe(path)
    host = re.search(r"//([^/:]+)", first.findtext("{*}base", ""))
    wiki = first.findtext("{*}dbname") or wiki_at(host[1] if host else "")
    case = first.findtext("{*}case")
    language = first.getparent().get(_XML_LANG, "")
    return describe(path, wiki, language, case == "first-letter" if case else None)


def read(dump: Dump) -> Iterator[tuple[Article | Redirect, int]]:
    site = Site(capitalised=dump.capitalised)
    for element, position in _elements(dump.path):
        if element.tag.endswith("siteinfo"):
            listed = element.iterfind("{*}namespaces/{*}namespace")
            numbers = {n.text: _number(n.get("key"), n, dump) for n in listed if n.text}
            site = Site(numbers, dump.capitalised)
        elif record := _record(element, site, dump):
            yield record, position


def _record(page: etree._Element, site: Site, dump: Dump) -> Article | Redirect | None:
    title = normalise_title(page.findtext("{*}title", ""), capitalise=False)
    if not title:
        raise InputError("the page has no title", dump.path, f"line {page.sourceline}")
    stated = page.findtext("{*}ns")
    if (_number(stated, page, dump) if stated else site.locate(title)[0]) != MAIN:
        return None
    source = page.findtext("{*}revision/{*}text", "")
    redirect = page.find("{*}redirect")
    if redirect is not None or _REDIRECT.match(source):
        link = _FIRST_LINK.search(source)
        target = (redirect is not None and redirect.get("title")) or (link[1] if link else "")
        target = normalise_title(wikitext.page_named(target), dump.capitalised)
        return Redirect(title, target) if target else None
    article = wikitext.parse(source, site)
    article.wiki, article.language, article.title = dump.wiki, dump.language, title
    article.page_id = _number(page.findtext("{*}id"), page, dump)
    if revision := page.findtext("{*}revision/{*}id"):
        article.revision = _number(revision, page, dump)
    return article


def _number(text: str | None, element: etree._Element, dump: Dump) -> int:
    if not re.fullmatch(r"\s*-?[0-9]{1,18}\s*", text or ""):
        cause = f"an id or namespace is missing or not a number: {(text or '')[:40]!r}"
        raise InputError(cause, dump.path, f"line {element.sourceline}")
    return int(text or "")


def _elements(path: Path) -> Iterator[tuple[etree._Element, int]]:
    """The site information and each page, with only its last revision."""
    tags = ("{*}siteinfo", "{*}page", "{*}revision")
    parser = etree.XMLPullParser(tag=tags, huge_tree=True, remove_comments=True)
    pending, line = 0, 1
    try:
        for block, position in blocks(path):
            parser.feed(block)
            pending += len(block)
            for _, element in parser.read_events():
                pending, line = 0, element.sourceline
                parent = element.getparent()
                if parent is None or element.getroottree().docinfo.doctype:
                    raise InputError("a MediaWiki dump has no DOCTYPE and one <mediawiki>", path)
                for earlier in list(element.itersiblings(element.tag, preceding=True)):
                    parent.remove(earlier)
                if not element.tag.endswith("revision"):
                    yield element, position
            if pending > MAX_RECORD_BYTES:
                raise InputError(TOO_LARGE, path, f"after line {line}")
    except etree.XMLSyntaxError as error:
        raise InputError(
            f"the XML is damaged ({error.msg})", path, f"line {error.lineno}"
        ) from error
    try:
        parser.close()
    except etree.XMLSyntaxError as error:
        raise IncompleteDump(file=path, place=f"line {error.lineno}") from error
