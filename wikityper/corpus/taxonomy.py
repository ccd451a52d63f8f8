"""A tree of types."""

from functools import cached_property

import msgspec


class Node(msgspec.Struct, frozen=True):
    id: str
    parent: str | None
    name: str
    name_ja: str | None = None


class Taxonomy:
    """Types, each after its parent. Any node may be a label, and code knows it by its position."""

    def __init__(self, name: str, nodes: list[Node]):
        self.name = name
        self.nodes = nodes
        self.position = {node.id: position for position, node in enumerate(nodes)}

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def parents(self) -> list[int | None]:
        return [None if node.parent is None else self.position[node.parent] for node in self.nodes]

    @cached_property
    def lineages(self) -> list[tuple[int, ...]]:
        """For each node, the path from its root down to itself."""
        lineages: list[tuple[int, ...]] = []
        for position, parent in enumerate(self.parents):
            lineages.append((*(() if parent is None else lineages[parent]), position))
        return lineages

    @property
    def is_ene(self) -> bool:
        return self.name == "ene"
