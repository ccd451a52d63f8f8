"""Splitting a definition into the kinds of thing that it lists."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from wikityper.corpus.taxonomy.mapping.lexicon import load_lexicon
from wikityper.corpus.taxonomy.mapping.wording import words_of

MAX_ITEMS = 40
_LONGEST_PHRASE = 4  # words, of those that can be a head

_CLAUSE = re.compile(r"[;:()\[\]\n。；：（）—–]|\.(?:\s|$)| - ")
_CATCH_ALL = re.compile(
    r"(?:(?:(?:any|every)thing|(?:article|page|thing|topic|entitie|item|subject)s?|any|all|that"
    r"|which|what(?:ever)?|used?|for|when|if|it|do|does|is|are|fits?|belongs?|in|to)"
    r"(?:\b|(?=n't))|\W)*+"
    r"(?:(?:not|n't) (?:fit|belong|covered|listed|match|fall)|no other|none of|nowhere|else\b)"
    r".*?(?=,| except| but | such as|$)"
)
_EXCLUSION = re.compile(
    r"\b(?:not(?! (?:an article|covered|elsewhere|only|limited|for profit))|except(?: for)?"
    r"|exclud(?:ing|es?)|other than|rather than|apart from|never|no|außer|nicht|ohne|sauf"
    r"|mais pas|excepto|salvo|tranne|exceto|кроме|но не)\b(?!-)"
)
_EXCLUDED_LAST = re.compile(r"(.*) (?:is|are) (?:excluded|not included)\s*$")
_EXAMPLES = re.compile(
    r"\b(?:such as|for example|for instance|including|includes?|like|especially|whether|also"
    r"|as well as|wie|etwa|comme|tels? que|como|например|включая)\b|例如"
)
_COMMA = re.compile(r"[,/|、，،・]|など|(?<![高中初平])等")  # 高等 and 共和 are words, not lists
_AND = re.compile(
    r"\s(?:or|and|nor|&|oder|und|ou|et|o|y|e|u|или|и|lub|och|eller|أو)\s|[或や]|(?<![共昭平])和"
)
_LEAD = re.compile(
    r"(?:(?:an?|the|any|all|some|every|each|one|their|its|other|another|similar|is|are|or|and|but|etc"
    r"|specific|particular|named|notable|famous|real|actual|single|individual|include"
    r"|(?:article|page|entry|entrie|anything|everything)s? (?:about|on|for|describing|related to)"
    r"|(?:kind|type|sort|name|form|model|make|variety|piece|class|example|title)s? of"
    r"|eine?|der|die|das|andere[rs]?|une?|les?|la|des|autres?|una|el|los|las|otr[oa]s?"
    r"|uma?)(?: |$))"
)
# What follows these words describes the kind before them, and is no kind itself.
_RELATIVE = re.compile(
    r" (?:who|whose|that|which|where|when|for|by|about|with|from|used"
    r"|without|behind|beyond|they|you) "
)
_PREPOSITIONS = ("of", "in", "on", "at", "to", "as", "between", "within", "under", "near")
_AFTER_HEAD = re.compile(
    "|".join([*_PREPOSITIONS, r"[a-z]{3,}(?:ed|ing)|known|told|made|built|held|written|found|sold"])
)
_QUALIFIER = re.compile(
    r" (?:in|on|at|to|under|between|of any?|of a) (?!.* (?:or|and) (?:an?|other) )"
)
_OPEN_ENDED = re.compile(
    r"\b(?:etc|e\.g|so on|others?|similar|more|any\w*|all|ander\w*|autres?)\b|…"
)
_FRESH_START = re.compile(r"(?:or |and )?(?:an?|any|other|another) ")


class ListedKind(NamedTuple):
    text: str
    excluded: bool


def items_of(definition: str) -> list[ListedKind]:
    return list(islice(_items(definition), MAX_ITEMS))


def is_open_ended(definition: str) -> bool:
    """Whether the items are only examples."""
    return any(pattern.search(definition.lower()) for pattern in (_EXAMPLES, _OPEN_ENDED))


def head_of(text: str) -> str | None:
    """The longest known phrase at the heart of an item: "church" in "old church in a town"."""
    words = _RELATIVE.split(text)[0].split()
    cuts = [n for n, word in enumerate(words) if n and _AFTER_HEAD.fullmatch(word)]
    first_preposition = min((n for n in cuts if words[n] in _PREPOSITIONS), default=len(words))
    # "body of water in Asia" is tried before "body", but "water" is the head of neither.
    spans = (
        " ".join(words[start:end])
        for end in [len(words), *reversed(cuts)]
        for start in range(max(0, end - _LONGEST_PHRASE), min(end, first_preposition))
    )
    return next(filter(load_lexicon().names_a_kind, spans), None)


def _items(definition: str) -> Iterator[ListedKind]:
    text = re.sub(r"\b(?:e\.g|i\.e|z\. ?b|incl)\.", " such as ", definition.lower())
    for clause in _CLAUSE.split(text):
        if catch_all := _CATCH_ALL.match(clause):
            clause = "other" + clause[catch_all.end() :]
        if excluded := _EXCLUDED_LAST.match(clause):
            clause = f"not {excluded[1]}"
        for position, side in enumerate(_EXCLUSION.split(clause, maxsplit=1)):
            for listing in _EXAMPLES.split(side):
                yield from (ListedKind(kind, position > 0) for kind in _kinds(listing))


def _kinds(listing: str) -> Iterator[str]:
    in_relative = False  # "a firm that makes cars, ships or trains" lists no ships
    for part in _COMMA.split(listing.replace("&", " and ")):
        part = " ".join(words_of(part))
        if in_relative and not _FRESH_START.match(part):
            continue
        if load_lexicon().has(whole := _bare(part)):
            yield whole
            continue
        relative = _RELATIVE.search(whole)
        in_relative = relative is not None
        qualifier = relative or _QUALIFIER.search(whole)
        cut = qualifier.start() if qualifier else len(whole)
        *others, last = _AND.split(whole[:cut])
        yield from _share_words([*filter(None, map(_bare, [*others, last + whole[cut:]]))])


def _bare(text: str) -> str:
    """Without leading articles and the like, unless they belong to a known phrase."""
    text = text.strip().removesuffix(" etc")
    while not load_lexicon().has(text) and (lead := _LEAD.match(text)):
        text = text[lead.end() :]
    return text


def _share_words(kinds: list[str]) -> Iterator[str]:
    """Complete "radio or television station", and "railway line or station"."""
    for kind in kinds:
        with_head = [f"{kind} {word}" for word in kinds[-1].split()[1:][-1:] if kind != kinds[-1]]
        with_modifier = [f"{word} {kind}" for word in kinds[0].split()[:-1][:1] if kind != kinds[0]]
        yield next(filter(load_lexicon().has, with_head + with_modifier), kind)
