"""Streaming readers of Wikidata's dumps, and of the tables that give pages their Wikidata ids."""

import re
from pathlib import Path
from typing import Literal

from wikityper.corpus.wikidata.lines import head

Format = Literal["json", "ntriples", "sql", "table"]
_STARTS: dict[Format, re.Pattern[bytes]] = {
    "json": re.compile(rb'\s*+(?:(?:\[\s*+)?\{\s*+"|\[\s*+\]?\s*+\Z)'),
    # A table may hold addresses too, but its rows end in no full stop.
    "ntriples": re.compile(
        rb"(?:\s|#.*+)*+(?:<[^>\s]*+>|_:\S++)[ \t]++<[^>\s]*+>[ \t][^\n]*\.[ \t]*+(?:\r?\n|\Z)"
    ),
    "sql": re.compile(rb"(?m)(?:\s|--.*+|/\*.*+)*+^(?:DROP TABLE|CREATE TABLE|INSERT INTO) "),
}


def format_of(path: Path) -> Format:
    start = head(path)
    return next((name for name, form in _STARTS.items() if form.match(start)), "table")
