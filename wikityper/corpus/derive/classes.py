"""Evidence from Wikidata: an item's classes, the classes above them, and its parent taxa."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wikityper.common.arrays import spans
from wikityper.common.hashing import KeyIndex
from wikityper.corpus.corpus import Corpus
from wikityper.corpus.derive.evidence import STEP, Evidence
from wikityper.corpus.derive.rules import Rule

INSTANCE_OF, SUBCLASS_OF, PARENT_TAXON = "P31", "P279", "P171"
RELATIONS = (INSTANCE_OF, SUBCLASS_OF, PARENT_TAXON)
MAX_CLASS_STEPS = 6  # further up, Wikidata's classes lead anywhere
MAX_TAXON_STEPS = 100


def class_evidence(
    corpus: Corpus, triples: Iterable[pa.RecordBatch], rules: list[Rule]
) -> list[Evidence]:
    """The evidence about corpus rows from instance of, subclass of and parent taxon."""
    batches = (batch for wiki in corpus.values() for batch in wiki.batches(["qid"]))
    items = np.concatenate([_numbers(batch["qid"]) for batch in batches])
    edges = _edges(triples, KeyIndex(items))

    def typed(kind: str, relation: str, max_steps: int) -> Evidence:
        chosen = [rule for rule in rules if rule.kind == kind]
        mapped = Evidence.of((int(rule.value[1:]) for rule in chosen), chosen)
        return _inherited(mapped, edges[relation], max_steps)

    found = [
        _through(typed("class", SUBCLASS_OF, MAX_CLASS_STEPS), edges[INSTANCE_OF]),
        _through(typed("subclass", SUBCLASS_OF, MAX_CLASS_STEPS), edges[SUBCLASS_OF], STEP),
        typed("taxon", PARENT_TAXON, MAX_TAXON_STEPS),
    ]
    pages = np.stack([np.arange(len(items)), items])
    return [_through(each.settled(), pages) for each in found]


def _numbers(ids: pa.Array) -> np.ndarray:
    """42 for Q42, and 0 for what is no item's id."""
    is_item = pc.fill_null(pc.match_substring_regex(ids, r"^Q[0-9]{1,18}$"), False)
    return pc.utf8_slice_codeunits(pc.if_else(is_item, ids, "Q0"), 1).cast(pa.int64()).to_numpy()


def _edges(triples: Iterable[pa.RecordBatch], items: KeyIndex) -> dict[str, np.ndarray]:
    """A (2, n) array of heads and tails for each relation. Instance of keeps only `items`."""
    parts = {relation: [np.empty((2, 0), np.int64)] for relation in RELATIONS}
    for batch in triples:
        for relation, kept in parts.items():
            rows = batch.filter(pc.equal(batch["relation"], relation))
            pairs = np.stack([_numbers(rows["head"]), _numbers(rows["tail"])])
            wanted = pairs.all(axis=0)
            if relation == INSTANCE_OF:
                wanted &= items.find(pairs[0]) >= 0
            kept.append(pairs[:, wanted])
    return {relation: np.concatenate(kept, axis=1) for relation, kept in parts.items()}


def _through(typed: Evidence, edges: np.ndarray, cost: int = 0) -> Evidence:
    """Give the head of each edge the type of its tail."""
    heads, tails = edges
    return typed.about(heads, KeyIndex(typed.subjects).find(tails), cost)


def _inherited(mapped: Evidence, edges: np.ndarray, max_steps: int) -> Evidence:
    """The mapped classes and those below them, each with the type of the nearest."""
    edges = edges[:, ~np.isin(edges[0], mapped.subjects)]
    children, parents = edges[:, np.argsort(edges[1])]
    nodes = np.unique(children)
    cheapest = np.full(len(nodes), np.iinfo(np.int64).max)
    levels = [mapped]
    while len(levels) <= max_steps and len((last := levels[-1]).subjects):
        starts = np.searchsorted(parents, last.subjects)
        counts = np.searchsorted(parents, last.subjects, "right") - starts
        rows = np.repeat(np.arange(len(counts)), counts)
        level = last.about(children[spans(starts, counts)], rows, STEP).settled()
        places = np.searchsorted(nodes, level.subjects)
        better = level.costs < cheapest[places]  # which also ends every cycle
        cheapest[places[better]] = level.costs[better]
        levels.append(Evidence(*(column[better] for column in level)))
    return Evidence.joined(levels).settled()
