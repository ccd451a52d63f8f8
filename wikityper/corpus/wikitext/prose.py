"""The last steps from wikitext to text, once links and templates have become words."""

import html
import re

_HTML_TABLE = re.compile(r"<(/?)(?i:table)\b[^<>]*+>")
_TABLE_EDGE = re.compile(r"\n[ \t:]*+(\{\||\|\}|==)")
_WEB_LINK = re.compile(r"\[(?:https?:|ftp:|mailto:|//)[^\s\[\]]*+([^\[\]\n]*+)\]")
_TAG = re.compile(
    r"</?(?:(br|p|div|li|[uod]l|d[dt]|h[r1-6]|blockquote|center|poem|t[rdh])"
    r"|a|abbr|b|bd[io]|big|cite|code|del|dfn|em|font|i|ins|kbd|mark|q|r[btp]|ruby|s|samp|section"
    r"|small|span|strike|strong|su[bp]|time|tt|u|var|wbr|noinclude|onlyinclude|nowiki|ref"
    r"|references|gallery|math|templatestyles|translate)(?:[\s/][^<>]*+)?>",
    re.IGNORECASE,
)
_EMPHASIS = re.compile(r"'''*")
SWITCH = re.compile(r"__(?:[^\W_a-z]++_){1,4}+_")  # such as __NOTOC__
_WORD = re.compile(r"\w")
_ENTITY = re.compile(r"&#?\w{1,8};")
_SPACES = re.compile(r"   *")
# What is left around a pronunciation, date or footnote: "Name ( ; born 1900, )".
_AFTER_OPENING = re.compile(r"\([ ,;:，；、]+")
_AFTER_WIDE_OPENING = re.compile(r"（[ ,;:，；：、]+")
_DEBRIS = {
    " )": ")",
    ",)": ")",
    ";)": ")",
    " ()": "",
    "、）": "）",
    "（）": "",
    " ,": ",",
    ",,": ",",
}


def to_prose(markup: str) -> str:
    """One line for each paragraph, heading and list item."""
    text = _without_tables("\n" + markup)
    text = _WEB_LINK.sub(lambda link: link[1].lstrip(), text)
    text = _TAG.sub(lambda tag: " " if tag[1] else "", text)
    text = SWITCH.sub("", text)
    for unpaired in ("[[", "]]", "{{", "}}"):
        if unpaired[0] in text:
            text = text.replace(unpaired, "")
    text = _EMPHASIS.sub("", "\n".join(_blocks(text)))
    return tidy(decode_entities(text))


def decode_entities(text: str) -> str:
    """Unlike `html.unescape`, this needs the semicolon, so "a&section=1" stays as it is."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _without_tables(text: str) -> str:
    text = _HTML_TABLE.sub(lambda tag: "\n|}" if tag[1] else "\n{|", text)
    kept, start, depth = [], 0, 0
    for edge in _TABLE_EDGE.finditer(text):
        if edge[1] == "{|":
            if not depth:
                kept.append(text[start : edge.start()])
            depth += 1
        elif depth and edge[1] == "==":  # a template closed the table, or nothing did
            start, depth = edge.start(), 0
        elif depth:
            start, depth = edge.end(), depth - 1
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


def tidy(text: str) -> str:
    """Single spaces, no empty lines, and no punctuation left over from words that were removed."""
    for space in "\t\r\xa0\u2009\u202f":
        text = text.replace(space, " ")
    text = _SPACES.sub(" ", text)
    text = _AFTER_WIDE_OPENING.sub("（", _AFTER_OPENING.sub("(", text))
    for debris, replacement in _DEBRIS.items():
        if debris[-1] in text:  # looking for one character is far quicker
            text = text.replace(debris, replacement)
    lines = (line.strip().lstrip(",;: ") for line in text.split("\n"))
    return "\n".join(filter(_WORD.search, lines))
