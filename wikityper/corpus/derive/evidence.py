"""The types that rules give to pages and Wikidata items, and which rule wins a conflict."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wikityper.corpus.derive.rules import Rule

CONFLICT = -1
STEP = 2  # the cost of each step from a class to its parent
GENERAL = 7  # a general rule's cost; odd, so it never equals that of a specific rule


class Evidence(NamedTuple):
    """Each row says that a subject has a type. The lower its cost, the more it counts."""

    subjects: np.ndarray
    types: np.ndarray
    costs: np.ndarray

    @classmethod
    def of(cls, subjects: Iterable[int], rules: list[Rule]) -> "Evidence":
        types, costs = [rule.type for rule in rules], [GENERAL * rule.general for rule in rules]
        return cls(*(np.fromiter(column, np.int64) for column in (subjects, types, costs)))

    @classmethod
    def joined(cls, parts: Iterable["Evidence"]) -> "Evidence":
        return cls(*map(np.concatenate, zip(cls.of([], []), *parts, strict=True)))

    def about(self, subjects: np.ndarray, rows: np.ndarray, cost: int = 0) -> "Evidence":
        """Give each subject the type in its row, at an extra cost. A row of -1 gives none."""
        found = rows >= 0
        return Evidence(subjects[found], self.types[rows[found]], self.costs[rows[found]] + cost)

    def settled(self) -> "Evidence":
        """Each subject once, with its cheapest type, or CONFLICT where two are as cheap."""
        order = np.lexsort((self.costs, self.subjects))
        subjects, types, costs = (column[order] for column in self)
        _, firsts, group = np.unique(subjects, return_index=True, return_inverse=True)
        best = Evidence(subjects[firsts], types[firsts], costs[firsts])
        best.types[group[(costs == best.costs[group]) & (types != best.types[group])]] = CONFLICT
        return best
