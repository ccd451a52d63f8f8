"""Finds extractors by name, importing only those asked for."""

from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from wikityper.common.errors import InputError, did_you_mean
from wikityper.extractors.base import Extractor

ENTRY_POINTS = "wikityper.extractors"
# Cheapest first.
ASPECTS = {
    "lexical": "wikityper.extractors.lexical:Lexical",
    "base": "wikityper.extractors.basemodel.extractor:Base",
    "relations": "wikityper.extractors.entities.relations:Relations",
    "graph": "wikityper.extractors.entities.graph:Graph",
    "links": "wikityper.extractors.entities.links:Links",
    "text": "wikityper.extractors.text:Text",
    "hierarchy": "wikityper.extractors.hierarchy:Hierarchy",
    "screenshot": "wikityper.extractors.screenshot:Screenshot",
    "visual": "wikityper.extractors.visual:Visual",
}


@cache
def all_aspects() -> dict[str, str]:
    """The built-in aspects, then those that other packages register."""
    others = {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}
    return ASPECTS | {name: others[name] for name in sorted(others) if name not in ASPECTS}


def extractor_type(name: str) -> type[Extractor[Any, Any]]:
    aspects = all_aspects()
    if name not in aspects:
        hint = did_you_mean(name, aspects) or f"; the aspects are {', '.join(aspects)}"
        raise InputError(f"there is no aspect {name!r}{hint}")
    try:
        kind = resolve_name(aspects[name])
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"the aspect {name!r} cannot be loaded ({error})", aspects[name]
        ) from error
    if getattr(kind, "name", None) != name:
        raise InputError(f"this is not an extractor whose name is {name!r}", aspects[name])
    return kind
