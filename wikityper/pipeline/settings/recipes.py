"""Named sets of defaults. The user's own settings override them."""

from typing import Any

_PAPER = {"fusion": "concatenate", "hidden": 768, "activation": "tanh", "use_validation": False}
_PAPER_TEXT = {
    "max_tokens": 512,
    "pooling": "cls",
    "finetune": "joint",
    "tune_words": True,
    "learning_rate": 2e-5,
    "batch_size": 64,
    "micro_batch": 16,
    "dropout": 0.1,
}

RECIPES: dict[str, dict[str, Any]] = {
    "fast": {},
    "best": {
        "base": {"sure": 1},
        "text": {
            "model": "FacebookAI/xlm-roberta-base",
            "finetune": "alone",
            "learning_rate": 5e-5,
            "epochs": 2,
            "min_steps": 400,
        },
    },
    "ousia": {
        "aspects": ["links", "text"],
        "text": _PAPER_TEXT | {"model": "FacebookAI/xlm-roberta-base"},
        "links": {
            "train": True,
            "dimensions": 300,
            "min_entity_count": 5,
            "max_characters": 0,
            "mentions": True,
        },
        "train": _PAPER | {"aspect_dropout": 0},
        "decide": {"rule": "pairs", "pool_entities": False},
        "cascade": {"enabled": False},
    },
    "uomfj": {
        "aspects": ["graph", "text", "hierarchy", "screenshot", "visual"],
        "text": _PAPER_TEXT | {"model": "google-bert/bert-base-cased"},
        "hierarchy": {"max_tokens": 256, "node_width": 300},
        "visual": {"model": "FacebookAI/xlm-roberta-base", "max_tokens": 256, "text_only": True},
        "train": _PAPER | {"output": "sigmoid"},
        "decide": {"rule": "half", "pool_entities": False},
        "cascade": {"enabled": False},
    },
}
UNION_MEMBERS = 5


def aspects_with_inputs(values: dict[str, Any]) -> list[str]:
    """The aspects of `fast` and `best`: those worth their cost, if their inputs are given."""

    def given(section: str, key: str) -> bool:
        return isinstance(values.get(section), dict) and bool(values[section].get(key))

    triples = bool(values.get("triples"))
    link_vectors = given("links", "vectors") or given("links", "graph_vectors")
    wanted = {
        "lexical": True,
        "base": True,
        "relations": triples,
        "graph": triples or given("graph", "vectors"),
        "links": triples or link_vectors or values.get("recipe") == "best",
        "text": True,
    }
    return [name for name, there in wanted.items() if there]
