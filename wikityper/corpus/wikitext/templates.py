"""The words that common inline templates put into a sentence.

A dump does not say what a template shows, so all the others are left out of the text.
"""

import re
from collections.abc import Callable
from functools import lru_cache

Rendering = Callable[[list[str]], str]

_RANGE_WORDS = {"-", "–", "to", "and", "or", "by", "x", "×", "+/-", "±"}


def _first(values: list[str]) -> str:
    return values[0]


def _last(values: list[str]) -> str:
    return values[-1]


def _glossed(values: list[str]) -> str:
    return f"{values[0]} ({', '.join(values[1:3])})" if len(values) > 1 else values[0]


def _measure(values: list[str]) -> str:
    is_range = len(values) > 1 and values[1] in _RANGE_WORDS
    return " ".join(values[: 4 if is_range else 2])


def _date(values: list[str]) -> str:
    numbers = [value.zfill(2) for value in values[:3] if value.isdigit()]
    return "-".join(numbers) or values[0]


# Each key is a pattern for whole lower-case names. The first that matches decides.
_RENDERINGS: dict[str, Rendering] = {
    r"langx?|langue|rtl-lang|transl|transliteration|script|(font ?)?colou?r|sort|nts": _last,
    r"lang[-_ ][a-z-]+|(en|fr|it|es|la|ru|ja|ar|el|grc|nl|pl|pt|sv)s|"
    r"nowrap|nobr|nobold|noitalic|small|smaller|big|large|em|strong"
    r"|sc|smallcaps|small caps|su[bp]|math|mvar|var|code|abbr|tooltip|sic|vanchor|linktext|unicode"
    r"|polytonic|ipa|flag|flagcountry|flagu|ill|interlanguage link( multi)?|lien|iw|нп\d?|仮リンク"
    r"|link-[a-z]+|ruby|ルビ|val|formatnum|nombre|quote|blockquote|cquote|citation bloc|zh": _first,
    r"nihongo|japonais|読み仮名(_? ?ruby不使用)?": _glossed,
    r"convert|cvt|unité|dts|sortname": _measure,
    r"(birth|death|start|end|film)[ -](date|year)( and age)?|bda|dob|生年月日と年齢": _date,
    r"date|date de (naissance|décès)|date-|дс|дата": lambda values: " ".join(values[:3]),
    r"[hu]list|ubl|unbulleted list|(plain|flat) ?list": ", ".join,
    r"s?frac|fraction": "/".join,
    r"chem|music": "".join,
    r"as of": lambda values: f"As of {values[0]}",
    r"circa|c\.": lambda values: f"c. {values[0]}",
}
_PATTERNS = [(re.compile(names), rendering) for names, rendering in _RENDERINGS.items()]
_SYMBOLS = {
    "ndash": "–",
    "mdash": "—",
    "snd": " – ",
    "snds": " – ",
    "spnd": " – ",
    "spaced ndash": " – ",
    "spaced en dash": " – ",
    "nbsp": " ",
    "·": " · ",
    "'": "&#39;",
    "'s": "&#39;s",
    "=": "&#61;",
}


def words_of(name: str, arguments: str) -> str:
    """What `{{name|arguments}}` shows, where `name` is in lower case."""
    rendering = _rendering_of(name)
    if rendering is None:
        return _SYMBOLS.get(name, "")
    values = [value for value in map(_unnamed, arguments.split("|")) if value]
    return rendering(values) if values else ""


@lru_cache(maxsize=4096)
def _rendering_of(name: str) -> Rendering | None:
    return next((rendering for names, rendering in _PATTERNS if names.fullmatch(name)), None)


def _unnamed(argument: str) -> str:
    """The value of a positional argument, which may be written `1=value`."""
    key, equals, value = argument.partition("=")
    if not equals or "<" in key:
        return argument.strip()
    return value.strip() if key.strip().isdigit() or key.strip() == "text" else ""
