"""N-Triples: the types of each Wikidata item."""

import re
from array import array
from collections.abc import Iterator
from pathlib import PurePath
from typing import IO
from urllib.parse import quote

import msgspec
import numpy as np

from wikityper.common.errors import InputError
from wikityper.common.files import read_json
from wikityper.common.progress import note
from wikityper.corpus.taxonomy import Node, Taxonomy
from wikityper.pipeline.export.predictions import Prediction, Predictions

_TYPE = "<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>"
_LABEL = "<http://www.w3.org/2000/01/rdf-schema#label>"
_SUBCLASS = "<http://www.w3.org/2000/01/rdf-schema#subClassOf>"
_ITEM = re.compile("Q[1-9][0-9]{0,17}")
_TRUST = {"label": 3, "transferred": 2, "derived": 1}


def write_ntriples(predictions: Predictions, file: IO[bytes]) -> None:
    taxonomy = _taxonomy(predictions)
    prefix = f"urn:wikityper:type:{quote(PurePath(taxonomy.name).name, '')}"
    classes = {node.id: f"<{prefix}:{quote(node.id, '')}>" for node in taxonomy.nodes}
    used: set[int] = set()
    chosen = _best_pages(predictions, taxonomy)
    for page, is_best in zip(_typed(predictions), chosen, strict=True):
        for type_ in page.types if is_best else ():
            used.update(taxonomy.lineages[taxonomy.position[type_.id]])
            item = f"<http://www.wikidata.org/entity/{page.qid}>"
            for predicate in (_TYPE, f"<urn:wikityper:source:{page.source}>"):
                file.write(f"{item} {predicate} {classes[type_.id]} .\n".encode())
    for node in (taxonomy.nodes[position] for position in sorted(used)):
        # JSON's escapes are among those of N-Triples.
        name = msgspec.json.encode(node.name).decode()
        file.write(f"{classes[node.id]} {_LABEL} {name} .\n".encode())
        if node.parent is not None:
            file.write(f"{classes[node.id]} {_SUBCLASS} {classes[node.parent]} .\n".encode())


def _taxonomy(predictions: Predictions) -> Taxonomy:
    """The model's taxonomy, since the one in the options may have changed since training."""
    saved = read_json(predictions.workspace.model / "classifier.json")
    if saved is None:
        raise _outdated(predictions)
    nodes = msgspec.convert(saved["taxonomy"]["nodes"], list[Node])
    return Taxonomy(saved["taxonomy"]["name"], nodes)


def _outdated(predictions: Predictions) -> InputError:
    cause = "the predictions are of a model that is no longer here: run `wikityper run` first"
    return InputError(cause, predictions.workspace.root)


def _typed(predictions: Predictions) -> Iterator[Prediction]:
    return (page for wiki in predictions.files for page in predictions.pages(wiki) if page.types)


def _best_pages(predictions: Predictions, taxonomy: Taxonomy) -> np.ndarray:
    """One page for each Wikidata item: a labelled one if any, then the highest score."""
    known = {(node.id, node.name) for node in taxonomy.nodes}
    numbers, claims = array("q"), array("f")
    for page in _typed(predictions):
        if not all(type_[:2] in known for type_ in page.types):
            raise _outdated(predictions)
        numbers.append(int(page.qid[1:]) if page.qid and _ITEM.fullmatch(page.qid) else 0)
        claims.append(2 * _TRUST.get(page.source, 0) + max(type_.score for type_ in page.types))
    items = np.asarray(numbers)
    if lacking := int((items == 0).sum()):
        if lacking == len(items):
            cause = f"none of the {lacking:,} typed pages has a Wikidata id: run again with --ids"
            raise InputError(cause, predictions.workspace.root)
        note(f"Left out for lack of a Wikidata id: {lacking:,} of {len(items):,} typed pages.")
    order = np.lexsort((-np.asarray(claims), items))
    chosen = np.zeros(len(items), bool)
    chosen[order] = np.diff(items[order], prepend=0) > 0
    return chosen
