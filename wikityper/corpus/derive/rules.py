"""The table of rules, each of which maps a class, a template or a description to a type."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from wikityper.common.errors import InputError, did_you_mean
from wikityper.corpus.article import normalise_title
from wikityper.corpus.io.tables import Table, has_column
from wikityper.corpus.io.text_files import fault
from wikityper.corpus.taxonomy import Taxonomy, UnknownTypeError

ENE_V8_RULES = Path(__file__).with_name("ene_v8_rules.tsv")
KINDS = ("class", "subclass", "taxon", "template", "description")
_GENERAL = dict.fromkeys(("yes", "true", "1", "x"), True) | dict.fromkeys(
    ("", "no", "false", "0"), False
)


class Rule(NamedTuple):
    type: int  # a position in the taxonomy
    kind: str
    value: str
    language: str = ""  # of the wikis where a template has this meaning; empty for all
    general: bool = False  # gives way to other rules


def template_key(name: str) -> str:
    return normalise_title(name).casefold()


def read_rules(path: Path, taxonomy: Taxonomy) -> list[Rule]:
    first: dict[tuple[str, str, str], tuple[int, Rule]] = {}
    for line, rule in _rows(path, taxonomy):
        earlier, same = first.setdefault((rule.kind, rule.value, rule.language), (line, rule))
        if same != rule:
            cause = f"line {earlier} has another rule for the {rule.kind} {rule.value[:80]!r}"
            raise fault(f"{cause}; keep one", path, line)
    if not first:
        raise InputError("the table holds no rules", path)
    return [rule for _, rule in first.values()]


def _rows(path: Path, taxonomy: Taxonomy) -> Iterator[tuple[int, Rule]]:
    table = Table(
        path,
        lambda cells: all(has_column(cells, name) for name in Rule._fields[:3]),
        "a header with the columns type, kind and value",
    )
    columns = [table.column(name) for name in Rule._fields]
    for line, row in table:
        type_, kind, value, language, general = (row[column] for column in columns)
        kind, general = kind.lower(), general.lower()
        try:
            if general not in _GENERAL:
                raise ValueError(f"general is yes or empty, not {general[:40]!r}")
            found = taxonomy.find(type_)
            rule = Rule(found, kind, _value(kind, value), language.lower(), _GENERAL[general])
        except (UnknownTypeError, ValueError) as error:
            raise fault(str(error), path, line) from error
        yield line, rule


def _value(kind: str, cell: str) -> str:
    if kind not in KINDS:
        hint = did_you_mean(kind, KINDS) or f"; there are {', '.join(KINDS)}"
        raise ValueError(f"there is no kind of rule {kind[:40]!r}{hint}")
    if not cell:
        raise ValueError("the rule has no value")
    if kind == "template":
        return template_key(re.sub(r"(?i)^(\{\{)?(template:)?|\}\}$", "", cell))
    if kind == "description":
        return cell
    if not (item := re.fullmatch(r"(?i)(?:.*[/:])?Q([1-9][0-9]{0,17})", cell)):
        raise ValueError(f"a {kind} is a Wikidata id such as Q5, not {cell[:40]!r}")
    return f"Q{item[1]}"
