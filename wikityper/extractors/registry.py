"""Finds extractors by name, importing only those asked for."""

from importlib import import_module
from typing import Any

from wikityper.common.errors import InputError, did_you_mean
from wikityper.extractors.base import Extractor

# Cheapest first.
ASPECTS = {
    "lexical": "wikityper.extractors.lexical:Lexical",
    "relations": "wikityper.extractors.entities.relations:Relations",
    "graph": "wikityper.extractors.entities.graph:Graph",
    "links": "wikityper.extractors.entities.links:Links",
    "text": "wikityper.extractors.text:Text",
    "hierarchy": "wikityper.extractors.hierarchy:Hierarchy",
    "screenshot": "wikityper.extractors.screenshot:Screenshot",
    "visual": "wikityper.extractors.visual:Visual",
}


def extractor_type(name: str) -> type[Extractor[Any, Any]]:
    if name not in ASPECTS:
        hint = did_you_mean(name, ASPECTS) or f"; the aspects are {', '.join(ASPECTS)}"
        raise InputError(f"there is no aspect {name!r}{hint}")
    module, attribute = ASPECTS[name].split(":")
    return getattr(import_module(module), attribute)
