"""TransE, trained with PyTorch-BigGraph's model, loss and optimisers.

BigGraph's own `train` updates the weights from several processes at once, so no seed repeats a run.
The training loop here uses one process.
"""

import math
import os
import tempfile
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from wikityper.common.errors import InputError
from wikityper.common.progress import progress
from wikityper.extractors.base import FitData
from wikityper.extractors.entities.keys import keys_of, union
from wikityper.extractors.entities.table import Block, in_blocks
from wikityper.extractors.runtime import seeded

CLASS_RELATIONS = ("P31", "P279")  # labels are made from them, so they would give the answer away
BATCH_SIZE = 2000
BATCH_NEGATIVES = 50
UNIFORM_NEGATIVES = 50
# The relations' learning rate, as a multiple of the entities'. A high one makes an entity's vector
# reflect which relations it has, and so its type, more than which neighbours.
RELATION_RATE = 30
INITIAL_SCALE = 1e-3
MIN_STEPS = 100  # a few epochs of a small graph are too few steps


class Training(NamedTuple):
    dimensions: int
    epochs: int
    learning_rate: float


def hashed_triples(data: FitData) -> Iterator[list[np.ndarray]]:
    """The keys of heads, relations and tails."""
    for batch in data.triples():
        batch = batch.filter(pc.invert(pc.is_in(batch["relation"], pa.array(CLASS_RELATIONS))))
        if len(batch):
            yield [keys_of(batch[name]) for name in ("head", "relation", "tail")]


def train_transe(data: FitData, training: Training) -> Iterator[Block]:
    """The vector of every entity in the triples."""
    entities = union(keys for triples in hashed_triples(data) for keys in triples[::2])
    if not len(entities):
        return
    _check_memory(len(entities), training.dimensions)
    relations = union(triples[1] for triples in hashed_triples(data))
    with tempfile.TemporaryFile(dir=data.scratch) as file, seeded(data.seed):
        for triples in hashed_triples(data):
            numbers = list(map(np.searchsorted, (entities, relations, entities), triples))
            file.write(np.stack(numbers, 1).astype(np.uint32).data)
        file.flush()
        edges = np.memmap(file, np.uint32, "r").reshape(-1, 3)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* is deprecated", module="torchbiggraph")
            vectors = _train(edges, len(entities), len(relations), training)
    yield from in_blocks(entities, vectors)


def _check_memory(entities: int, dimensions: int) -> None:
    needed = 4 * entities * dimensions
    if hasattr(os, "sysconf") and needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise InputError(
            f"TransE on {entities:,} entities needs {needed / 2**30:.0f} GiB, more memory than "
            "there is; pass fewer triples, or published vectors with --set graph.vectors=FILE"
        )


def _train(edges: np.ndarray, entities: int, relations: int, training: Training) -> np.ndarray:
    from torchbiggraph.edgelist import EdgeList
    from torchbiggraph.entitylist import EntityList
    from torchbiggraph.losses import SoftmaxLossFunction
    from torchbiggraph.row_adagrad import RowAdagrad

    vectors = torch.nn.Parameter(torch.randn(entities, training.dimensions).mul_(INITIAL_SCALE))
    model = _model(vectors, relations)
    translations = [*model.lhs_operators.parameters(), *model.rhs_operators.parameters()]
    optimisers = [
        RowAdagrad([vectors], training.learning_rate),
        torch.optim.Adagrad(translations, training.learning_rate * RELATION_RATE),
    ]
    loss = SoftmaxLossFunction()
    steps = max(MIN_STEPS, training.epochs * math.ceil(len(edges) / BATCH_SIZE))
    with progress("TransE", steps, "steps") as bar, torch.enable_grad():
        for head, relation, tail in islice(_batches(edges), steps):
            batch = EdgeList(EntityList.from_tensor(head), EntityList.from_tensor(tail), relation)
            scores = model(batch)
            (loss(scores.lhs_pos, scores.lhs_neg) + loss(scores.rhs_pos, scores.rhs_neg)).backward()
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()
            bar.update()
    return vectors.detach().numpy()


def _batches(edges: np.ndarray) -> Iterator[torch.Tensor]:
    while True:
        for chosen in torch.randperm(len(edges)).split(BATCH_SIZE):
            yield torch.from_numpy(edges[chosen.numpy()].T.astype(np.int64, order="C"))


class _Translation(torch.nn.Module):
    """BigGraph's operator, but with gradients that sum in the same order on any threads."""

    def __init__(self, relations: int, dimensions: int):
        super().__init__()
        self.translations = torch.nn.Parameter(torch.zeros(relations, dimensions))

    def forward(self, vectors: torch.Tensor, relations: torch.Tensor) -> torch.Tensor:
        return vectors + self.translations.index_select(0, relations)


def _model(vectors: torch.nn.Parameter, relations: int) -> Any:
    from torchbiggraph.config import EntitySchema, RelationSchema
    from torchbiggraph.model import DotComparator, MultiRelationEmbedder
    from torchbiggraph.types import Side

    dimensions = vectors.shape[1]
    model = MultiRelationEmbedder(
        dimensions,
        [RelationSchema(name="all", lhs="all", rhs="all", operator="translation")],
        {"all": EntitySchema(num_partitions=1)},
        num_batch_negs=BATCH_NEGATIVES,
        num_uniform_negs=UNIFORM_NEGATIVES,
        disable_lhs_negs=False,
        disable_rhs_negs=False,
        lhs_operators=[_Translation(relations, dimensions)],
        rhs_operators=[_Translation(relations, dimensions)],
        comparator=DotComparator(),
        num_dynamic_rels=relations,
    )
    for side in Side:
        model.set_embeddings("all", vectors, side)
    return model
