"""A Wikipedia-like page for an article that comes without HTML.

Wikitext's structure is written into it as private-use characters, which `plain_text` carries along
while it deals with templates, comments and the rest. Each line of the result becomes one element.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby
from unicodedata import bidirectional
from urllib.parse import quote

from wikityper.corpus.article import Article
from wikityper.corpus.wikitext import infobox, picture_names, plain_text

# A screenshot holds 90 lines of about 150 characters; the rest is a margin for smaller type.
VISIBLE_CHARACTERS = 20_000
VISIBLE_LINES = 120
VISIBLE_PICTURES = 10
MAX_WIKITEXT_CHARACTERS = 60_000

STYLE = """
body{margin:16px 24px;font:14px/1.6 sans-serif;color:#202122;background:#fff}
h1,h2{margin:.8em 0 .3em;font:1.5em/1.3 serif;border-bottom:1px solid #a2a9b1;overflow:hidden}
h1{margin-top:0;font-size:2em}
p,ul{margin:.5em 0}
a{color:#36c;text-decoration:none}
table{margin:1em 0;border-collapse:collapse}
.wikitable td{padding:.2em .4em}
.infobox,.wikitable td,figure{border:1px solid #a2a9b1;background:#f8f9fa}
.infobox,figure{float:inline-end;clear:inline-end;margin:.5em 0;margin-inline-start:1.4em}
.infobox{width:22em;font-size:88%;overflow-wrap:anywhere}
.infobox th,.infobox td{padding:.15em .5em;text-align:start;vertical-align:top}
.infobox th{width:40%}
.infobox [colspan]{text-align:center}
.infobox th[colspan]{font-size:125%;background:#dde3ee}
figure{padding:3px}
figure img{display:block}
"""

_KIND, _CELL, _LINK_START, _LINK_END = "\ue000", "\ue001", "\ue002", "\ue003"
_MARKS = re.compile(f"{_KIND}(?:h2|h3|li|tr|figure \\d+)|[\ue000-\ue003]")
_MARKED_LINE = re.compile(f"{_KIND}(h2|h3|li|tr|figure) ?(.*)")
_MARKED_LINK = re.compile(f"{_LINK_START}([^\ue000-\ue003]*+){_LINK_END}")
_LINK = re.compile(r"\[\[[^\[\]:\n]++\]\][a-z]*+")
_TABLE = re.compile(r"^\{\|[^\n]*+(.*?)(?:^\|\}|^(?===)|\Z)", re.MULTILINE | re.DOTALL)
_ATTRIBUTES = r"""(?: *+[a-z-]++ *+= *+(?:"[^"\n|]*+"|[^\s|!{]*+))++ *+(?:\|(?!\|))?"""
_CELL_START = re.compile(rf"(?:\n[|!]\+?|\|\||!!)(?:{_ATTRIBUTES})?")


def lay_out(article: Article) -> str:
    wikitext = (article.wikitext or "")[:MAX_WIKITEXT_CHARACTERS]
    pictures = article.pictures
    text = plain_text(_marked(wikitext, pictures)) if wikitext else article.text
    lines = text[:VISIBLE_CHARACTERS].split("\n")[:VISIBLE_LINES]
    # The first picture is the infobox's, unless the text has a place for it.
    unplaced = pictures[: 1 if wikitext else VISIBLE_PICTURES]
    if f"{_KIND}figure 0" in lines:
        unplaced = []
    title = f"<bdi>{escape(article.title)}</bdi>"
    if rows := infobox(wikitext)[:VISIBLE_LINES]:
        side = _infobox(title, unplaced, rows)
    else:
        side = "".join(map(_figure, unplaced))
    return (
        f'<!DOCTYPE html><html lang="{escape(article.language)}" dir="{_direction(article.text)}">'
        f"<body><h1>{title}</h1>{side}{''.join(_body(lines, pictures))}</body></html>"
    )


def _direction(text: str) -> str:
    """By the letters, since a wiki's language code may be missing or unknown."""
    letters = Counter(map(bidirectional, text[:500]))
    return "rtl" if letters["R"] + letters["AL"] > letters["L"] else "ltr"


def _marked(wikitext: str, pictures: Sequence[str]) -> str:
    numbers = {name: number for number, name in enumerate(pictures)}
    wikitext = _LINK.sub(rf"{_LINK_START}\g<0>{_LINK_END}", _MARKS.sub("", wikitext))
    lines = _TABLE.sub(_marked_table, wikitext).split("\n")
    return "\n".join(_marked_line(line, numbers) for line in lines)


def _marked_table(table: re.Match[str]) -> str:
    rows = (_CELL_START.split(row)[1:] for row in table[1].split("\n|-"))
    return "".join(_line("tr", _CELL.join(row).replace("\n", " ")) + "\n" for row in rows if row)


def _marked_line(line: str, picture_numbers: dict[str, int]) -> str:
    if line.startswith("=="):
        return _line("h3" if line.startswith("===") else "h2", line.strip("= \t"))
    if line.startswith(("*", "#")):
        return _line("li", line.lstrip("*#:"))
    names = picture_names(line) if line.startswith("[[") else []
    if names and names[0] in picture_numbers:
        return _line("figure", str(picture_numbers[names[0]])) + "\n" + line
    return line


def _line(kind: str, content: str) -> str:
    return f";{_KIND}{kind} {content}"  # as a list item, which `plain_text` leaves on its own line


def _body(lines: Sequence[str], pictures: Sequence[str]) -> Iterator[str]:
    figures = {str(number): _figure(name) for number, name in enumerate(pictures[:VISIBLE_LINES])}
    blocks = (m.groups() if (m := _MARKED_LINE.match(line)) else ("p", line) for line in lines)
    for kind, run in groupby(blocks, key=lambda block: block[0]):
        contents = [content for _, content in run if content]
        if kind == "figure":
            yield from (figures.get(number, "") for number in contents)
        elif kind == "tr":
            rows = (_elements("td", row.split(_CELL)) for row in contents)
            yield f'<table class="wikitable"><tr>{"</tr><tr>".join(rows)}</tr></table>'
        elif kind == "li":
            yield f"<ul>{_elements(kind, contents)}</ul>"
        else:
            yield _elements(kind, contents)


def _elements(tag: str, contents: Sequence[str]) -> str:
    linked = (_MARKED_LINK.sub(r"<a>\1</a>", escape(content)) for content in contents)
    return "".join(f"<{tag}>{_MARKS.sub('', html)}</{tag}>" for html in linked)


def _infobox(title: str, pictures: Sequence[str], rows: Sequence[tuple[str, str]]) -> str:
    cells = [f'<th colspan="2">{title}</th>']
    cells += [f'<td colspan="2">{_picture(name)}</td>' for name in pictures]
    cells += [f"<th>{escape(name)}</th><td>{escape(value)}</td>" for name, value in rows]
    return f'<table class="infobox"><tr>{"</tr><tr>".join(cells)}</tr></table>'


def _figure(name: str) -> str:
    return f"<figure>{_picture(name)}</figure>"


def _picture(name: str) -> str:
    return f'<img src="{quote(name)}" width="220">'
