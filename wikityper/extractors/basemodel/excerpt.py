"""The little of an article that says what it is about, made alike for every dump format.

A CirrusSearch dump, unlike XML, may start with a banner, and lists the hidden categories and the
templates that other templates add. The base model is shown none of those.
"""

import re
from typing import NamedTuple

from wikityper.corpus.article import Article, distinct

FIELDS = ("title", "text", "language", "categories", "templates", "wikitext")
SEARCHED_CHARACTERS = 1500
SEARCHED_WIKITEXT = 4000  # an infobox stands at the top
BANNER_SENTENCES = 10
TEXT_CHARACTERS = 500
MAX_CATEGORIES, MAX_TEMPLATES = 20, 30

_ASIDE = re.compile(r" ?[(（\[][^()（）\[\]]*[)）\]]|\u0301")  # Russian marks stress with U+0301
_SENTENCE_END = re.compile(r"(?<=[^\s.]{3})[.!?։۔።।]\s+|[。။]\s*|\n")
_BANNER_END = re.compile(rf"{_SENTENCE_END.pattern}|(?<= [a-z]{{2}})\.\s+")  # "Please improve it."
_WORD = re.compile(r"[^\s.,:;\"'«»„“”()（）/–—-]{3,}")
_QUALIFIER = re.compile(r" ?[(（].*")
_TEMPLATE = re.compile(r"\{\{\s*+([^|{}<\n]{1,100})")
_INFOBOX = re.compile(  # a template whose first field stands apart from its name
    r"\{\{\s*+([^|{}<\n#]{1,60})\|?\s*+(?:<!--[^>]*>\s*)?(?<=[\s>])\|?[^|{}=\n]{1,40}="
)
_ABOUT_THE_PAGE = re.compile(
    r"(?i)wiki|вики|вікі|art[ií][ck]|artigo|artyku|člán|\bvoce\b|p[aá]gin|\bpage\b|redirect|стат[ьти]"
    r"|λήμμα|szócikk|madde|bài viết|ערך|مقال|लेख|บทความ|문서|記事|項目|[條条]目"
)
_UPKEEP = re.compile(
    r"(?i)wiki|викип|вікіп|^(all |use |cs1|webarchive|short desc|coordinates|commons|portail:)"
    r"|\b(articles?|pages?|artikel|seiten?|voci|pagine|artículos|páginas|artigos|статьи|страницы)\b"
    r"(?!.*(disambig|homonym|disambigu|desambig|значени))"
)


class Excerpt(NamedTuple):
    title: str
    opening: str  # the first sentence, or two if it is short
    text: str  # the opening and a little more
    language: str
    categories: list[str]
    templates: list[str]
    infobox: str  # its template's name, where the dump has wikitext


def excerpt_of(article: Article) -> Excerpt:
    text = _ASIDE.sub("", _ASIDE.sub("", article.text[:SEARCHED_CHARACTERS]))
    text = _after_banners(text.strip(), article.title)[:TEXT_CHARACTERS]
    categories, templates, infobox = article.categories, list(map(_key, article.templates)), ""
    if wikitext := article.wikitext:
        listed = set(templates)
        templates = [name for name in map(_key, _TEMPLATE.findall(wikitext)) if name in listed]
        found = _INFOBOX.search(wikitext[:SEARCHED_WIKITEXT].partition("<ref")[0])
        infobox = " ".join(found[1].replace("_", " ").split()) if found else ""
    return Excerpt(
        article.title,
        " ".join(_opening(text, article.title).split()),
        " ".join(text.split()),
        article.language,
        [name for name in distinct(categories) if not _UPKEEP.search(name)][:MAX_CATEGORIES],
        distinct(templates)[:MAX_TEMPLATES],
        infobox,
    )


def _key(template: str) -> str:
    return " ".join(template.replace("_", " ").split()).casefold()


def _opening(text: str, title: str) -> str:
    """The first sentence. A full stop soon after the title is taken for an abbreviation's."""
    for end in _SENTENCE_END.finditer(text):
        if end.start() >= len(title) + (6 if end[0][0] == "。" else 24):
            return text[: end.end()]
    return text


def _after_banners(text: str, title: str) -> str:
    """Skip maintenance banners, up to the first sentence that names the title near its start."""
    name = _QUALIFIER.sub("", title).casefold()
    stems = [word[:5] for word in _WORD.findall(name)] or [name]
    ends = [end.end() for end in _BANNER_END.finditer(text)][:BANNER_SENTENCES]
    for number, (start, end) in enumerate(zip([0, *ends], [*ends, len(text)], strict=True)):
        sentence = text[start:end].casefold().rstrip(" .\n")
        joined = sentence.replace(" ", "")  # Japanese names have a space that their titles lack
        places = [place for stem in stems if (place := joined.find(stem)) >= 0]
        is_link = len(sentence) > len(name) + 12 and sentence.endswith(name)
        if places and not is_link:
            # A sentence or two without the title may be an opening that spells it differently.
            is_banner = number > 2 or _ABOUT_THE_PAGE.search(text, 0, start)
            return text[start:] if is_banner and min(places) <= 24 else text
    return text
