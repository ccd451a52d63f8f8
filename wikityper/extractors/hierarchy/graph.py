"""The graph over a taxonomy's nodes, and the convolution that passes messages along it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import permutations

import msgspec
import torch
from torch import Tensor, nn

from wikityper.corpus.taxonomy import Taxonomy

Edge = tuple[int, int, float]  # source, target and first weight


class LabelGraph(msgspec.Struct):
    """A taxonomy's edges, with the priors that the training labels give them."""

    shares: list[float]  # of the pages at or below each node, smoothed
    upward: list[Edge]
    downward: list[Edge]
    sideways: list[Edge]  # between labels of one page

    @classmethod
    def count(cls, taxonomy: Taxonomy, types: Sequence[tuple[int, ...]]) -> "LabelGraph":
        below = Counter(node for labels in types for node in with_ancestors(taxonomy, labels))
        labelled = Counter(label for labels in types for label in labels)
        pairs = Counter(pair for labels in types for pair in permutations(labels, 2))
        tree = [(node, up) for node, up in enumerate(taxonomy.parents) if up is not None]
        return cls(
            shares=[(below[node] + 0.5) / (len(types) + 1) for node in range(len(taxonomy))],
            upward=[(child, parent, 1.0) for child, parent in tree],
            downward=[
                (parent, child, below[child] / max(1, below[parent])) for child, parent in tree
            ],
            sideways=[(a, b, pages / labelled[a]) for (a, b), pages in sorted(pairs.items())],
        )


def with_ancestors(taxonomy: Taxonomy, labels: Iterable[int]) -> list[int]:
    return sorted({node for label in labels for node in taxonomy.lineages[label]})


def ends(edges: Sequence[Edge]) -> Tensor:
    """The sources and the targets, as two rows."""
    return torch.tensor([edge[:2] for edge in edges], dtype=torch.long).reshape(-1, 2).T


class Messages(nn.Module):
    """What the nodes get along one kind of edge. Only the graph's own edges have weights."""

    ends: Tensor

    def __init__(self, edges: Sequence[Edge], nodes: int, width: int):
        super().__init__()
        self.register_buffer("ends", ends(edges), persistent=False)
        self.weights = nn.Parameter(torch.tensor([weight for *_, weight in edges]))
        self.bias = nn.Parameter(torch.zeros(nodes, 1, width))
        self.gate = nn.Linear(width, 1, bias=False)
        self.gate_bias = nn.Parameter(torch.zeros(nodes, 1, 1))

    def forward(self, states: Tensor) -> Tensor:
        sources, targets = self.ends
        sent = states.index_select(0, sources) * self.weights[:, None, None]
        received = self.bias.expand_as(states).index_add(0, targets, sent)
        return received * torch.sigmoid(self.gate(states) + self.gate_bias)


class HierarchyGCN(nn.Module):
    """One gated convolution, over states shaped (nodes, pages, width)."""

    def __init__(self, graph: LabelGraph, width: int):
        super().__init__()
        kinds = filter(None, (graph.upward, graph.downward, graph.sideways))
        self.messages = nn.ModuleList(Messages(edges, len(graph.shares), width) for edges in kinds)
        self.loop_gate = nn.Linear(width, 1, bias=False)

    def forward(self, states: Tensor) -> Tensor:
        total = states * torch.sigmoid(self.loop_gate(states))
        for messages in self.messages:
            total = total + messages(states)
        return total.relu()
