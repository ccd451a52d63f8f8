"""Entities as Wikidata's JSON dump has them."""

import json


def statement(value, rank="normal"):
    if isinstance(value, int):
        value = {"entity-type": "item", "numeric-id": value}
    return {"rank": rank, "mainsnak": {"datavalue": {"value": value}} if value else {}}


def item(number, title=None, **claims):
    links = {"enwiki": {"site": "enwiki", "title": title}} if title else []
    return {"type": "item", "id": f"Q{number}", "claims": claims or [], "sitelinks": links}


def as_json(entities):
    return "[\n" + ",\n".join(map(json.dumps, entities)) + "\n]\n"
