"""A tree of types."""

import re
import unicodedata
from functools import cached_property

import msgspec

from wikityper.common.errors import did_you_mean

ENE_NAMES = {8: "ene", 9: "ene9"}  # by version

# What spreadsheets make of ids such as 1.5 and 1.5.1: 01-May, 01.05.2001, 2001-05-01, 1/5/01.
_DATE = re.compile(
    r"\d\d?[-. ]+[^\W\d]{3}([-. ]+\d+)?|[^\W\d]{3}[-. ]+\d\d|\d\d?\.\d\d?\.\d{4}|0\d\.\d\d\.\d*"
    r"|\d+[-/]\d+[-/]\d+([ T][\d:]+)?|\d\d?/\d\d?|\d\d?月\d\d?日"
)


class UnknownTypeError(LookupError):
    """Text that names no type, or several. `str(error)` is the cause, worded for the user."""


def looks_like_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def loosely(text: str) -> str:
    """An id or name without its case, its kind of spaces, or the ".0" of a float column."""
    text = " ".join(unicodedata.normalize("NFKC", text).replace("_", " ").split()).casefold()
    return text.removesuffix(".0") if text.removesuffix(".0").isdecimal() else text


class Node(msgspec.Struct, frozen=True):
    id: str
    parent: str | None
    name: str
    name_ja: str | None = None


class Taxonomy:
    """Types, each after its parent. Any node may be a label, and code knows it by its position."""

    def __init__(self, name: str, nodes: list[Node]):
        self.name = name
        self.nodes = nodes
        self.position = {node.id: position for position, node in enumerate(nodes)}

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def parents(self) -> list[int | None]:
        return [None if node.parent is None else self.position[node.parent] for node in self.nodes]

    @cached_property
    def lineages(self) -> list[tuple[int, ...]]:
        """For each node, the path from its root down to itself."""
        lineages: list[tuple[int, ...]] = []
        for position, parent in enumerate(self.parents):
            lineages.append((*(() if parent is None else lineages[parent]), position))
        return lineages

    @property
    def ene_version(self) -> int | None:
        return next((version for version, name in ENE_NAMES.items() if name == self.name), None)

    @cached_property
    def _spellings(self) -> dict[str, set[int]]:
        spellings: dict[str, set[int]] = {}
        for position, node in enumerate(self.nodes):
            for text in filter(None, (node.id, node.name, node.name_ja)):
                spellings.setdefault(loosely(text), set()).add(position)
        return spellings

    def matches(self, text: str) -> set[int]:
        """The types that have this id or name, however it is capitalised and spaced."""
        return self._spellings.get(loosely(text), set())

    def find(self, text: str) -> int:
        """The position of the type with exactly this id, else of the only one that matches."""
        if text in self.position:
            return self.position[text]
        matches = sorted(self.matches(text))
        if len(matches) == 1:
            return matches[0]
        if matches:
            ids = " or ".join(repr(self.nodes[position].id) for position in matches[:5])
            raise UnknownTypeError(f"{text!r} could be {ids}; give the id")
        if looks_like_date(text):
            raise UnknownTypeError(
                f"{text!r} looks like a type id that a spreadsheet turned into a date; "
                "import the column as text"
            )
        text = text[:200]
        # Ids are only suggested where they are words: 1.7.19.3 is no typo for 1.7.19.13.
        words = {word for node in self.nodes for word in (node.id, node.name)}
        hint = did_you_mean(text, words) if any(map(str.isalpha, text)) else ""
        taxonomy = f"ENE v{self.ene_version}" if self.ene_version else self.name
        raise UnknownTypeError(f"{text!r} is not a type of {taxonomy}{hint}")
