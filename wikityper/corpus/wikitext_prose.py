"""The last steps from wikitext to text, once links and templates have become words."""

import html
import re

_TABLE_EDGE = re.compile(r"\n[ \t:]*+(\{\||\|\}|==)|<(/?table)\b", re.IGNORECASE)
_WEB_LINK = re.compile(r"\[(?:https?:|ftp:|mailto:|//)[^\s\[\]]*+([^\[\]\n]*+)\]")
_TAG = re.compile(
    r"</?(?:(br|p|div|li|[uod]l|d[dt]|h[r1-6]|blockquote|center|poem|t[rdh]|table)"
    r"|a|abbr|b|bd[io]|big|cite|code|del|dfn|em|font|i|ins|kbd|mark|q|r[btp]|ruby|s|samp|section"
    r"|small|span|strike|strong|su[bp]|time|tt|u|var|wbr|noinclude|onlyinclude|nowiki|ref"
    r"|references|gallery|math|templatestyles|translate)(?:[\s/][^<>]*+)?>",
    re.IGNORECASE,
)
_EMPHASIS = re.compile(r"''+")
_SWITCH = re.compile(r"__[^\W\d_a-z]++(?:_[^\W\d_a-z]++)?__")
_WORD = re.compile(r"\w")
_ENTITY = re.compile(r"&#?\w{1,8};")
# What is left of brackets around a pronunciation or a date that a template gave.
_AFTER_OPENING = re.compile(r"\([ ,;:，；、]++")
_BEFORE_CLOSING = re.compile(r"[,;:] ?\)")
_WIDE_DEBRIS = re.compile(r"(?<=（)[ ,;:，；：、]++|[,;，；、] ?(?=）)")


def to_prose(markup: str) -> str:
    """One line for each paragraph, heading and list item."""
    text = _without_tables("\n" + markup)
    text = _WEB_LINK.sub(lambda link: link[1].lstrip(), text)
    text = _TAG.sub(lambda tag: " " if tag[1] else "", text)
    text = _SWITCH.sub("", text)
    for unpaired in ("[[", "]]", "{{", "}}"):
        text = text.replace(unpaired, "")
    text = _EMPHASIS.sub("", "\n".join(_blocks(text)))
    text = decode_entities(text)
    return "\n".join(filter(_WORD.search, map(tidy, text.split("\n"))))


def decode_entities(text: str) -> str:
    """Unlike `html.unescape`, this needs the semicolon, so "a&section=1" stays as it is."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _without_tables(text: str) -> str:
    kept, start, depth = [], 0, 0
    for edge in _TABLE_EDGE.finditer(text):
        mark = (edge[1] or edge[2]).lower()
        if mark in ("{|", "table"):
            if not depth:
                kept.append(text[start : edge.start()])
            depth += 1
        elif depth and mark == "==":  # a template closed the table, or nothing did
            start, depth = edge.start(), 0
        elif depth:
            start, depth = edge.end() + (mark == "/table"), depth - 1
    return "".join(kept) + ("" if depth else text[start:])


def _blocks(text: str) -> list[str]:
    blocks: list[list[str]] = []
    in_paragraph = False
    for line in text.split("\n"):
        line = line.strip()
        if line and line[0] not in "*#:;=|!" and not line.startswith("----"):
            if in_paragraph:
                blocks[-1].append(line)
            else:
                blocks.append([line])
            in_paragraph = True
            continue
        in_paragraph = False
        is_hatnote = not blocks and line.startswith((":''", ": ''"))
        if line and line[0] not in "|!" and not is_hatnote:
            blocks.append([line.strip("=") if line[0] == "=" else line.lstrip("*#:;- ")])
    return [" ".join(block) for block in blocks]


def tidy(line: str) -> str:
    """The line with single spaces, less the punctuation around words that were left out."""
    line = " ".join(line.split())
    if "(" in line:
        line = _BEFORE_CLOSING.sub(")", _AFTER_OPENING.sub("(", line))
        line = line.replace(" )", ")").replace(" ()", "").replace("()", "")
    if "（" in line:
        line = _WIDE_DEBRIS.sub("", line).replace("（）", "")
    return line.replace(" ,", ",").replace(",,", ",").lstrip(",;: ")
