"""Finds the page that each label is for."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from wikityper.common.arrays import repeated
from wikityper.common.hashing import KeyIndex, hashes_of
from wikityper.corpus.article import normalise_title
from wikityper.corpus.corpus import Wiki
from wikityper.corpus.dumps.documents import hinted_id
from wikityper.corpus.labels.files import LabelRecord
from wikityper.corpus.snapshots.linking import title_keys


class PageFinder:
    """Finds one wiki's rows, and gathers the labels given for them."""

    def __init__(self, wiki: Wiki):
        self.wiki = wiki
        self.rows, self.codes, self.redirected = array("q"), array("q"), array("b")

    @cached_property
    def titles(self) -> np.ndarray:
        batches = self.wiki.batches(["title"])
        return np.concatenate([self._keys(batch["title"].to_pylist()) for batch in batches])

    @cached_property
    def by_title(self) -> KeyIndex:
        return KeyIndex(self.titles)

    @cached_property
    def shared(self) -> np.ndarray:
        """Whether a page has a namesake, and a last False for row -1."""
        return np.append(repeated(self.titles), False)

    @cached_property
    def namesakes(self) -> dict[str, int]:
        """The rows of those that the case of their first letter tells apart; -1 for the rest."""
        rows: dict[str, int] = {}
        titles = self.wiki.column("title").filter(self.shared[:-1]).to_pylist()
        for title, row in zip(titles, np.flatnonzero(self.shared).tolist(), strict=True):
            rows[title] = -1 if title in rows else row
        return rows

    def _meant(self, record: LabelRecord, title: int) -> int:
        """Which of the pages with this title, or -1."""
        row = int(self.wiki.find(np.array([hinted_id(record.hint)]))[0])
        if row >= 0 and self.titles[row] == title:
            return row
        return self.namesakes.get(normalise_title(record.title or "", capitalise=False), -1)

    @cached_property
    def by_redirect(self) -> tuple[KeyIndex, np.ndarray]:
        redirects = self.wiki.column("redirects")
        rows = np.append(pc.list_parent_indices(redirects).to_numpy(), -1)
        return KeyIndex(title_keys(pc.list_flatten(redirects))), rows

    def _keys(self, titles: Sequence[str | None]) -> np.ndarray:
        capitalised = self.wiki.snapshot.capitalised
        return hashes_of(normalise_title(title or "", capitalised) for title in titles)

    def add(
        self, records: Sequence[LabelRecord], code: Callable[[Sequence[int]], int], tally: "Tally"
    ) -> None:
        ids = np.array([-1 if record.page_id is None else record.page_id for record in records])
        titled = np.array([bool(record.title) for record in records])
        titles = self._keys([record.title for record in records])
        by_id = self.wiki.find(ids)
        by_title = np.where(titled, self.by_title.find(titles), -1)
        agree = (by_id >= 0) & (self.titles[by_id] == titles)
        # An id outlives a page's renaming. A title serves where the id is not in the dump.
        rows = np.where(by_id >= 0, by_id, by_title)
        redirected = (rows < 0) & titled
        shared = (by_id < 0) & self.shared[by_title]
        rows[shared] = [self._meant(records[n], titles[n]) for n in shared.nonzero()[0].tolist()]
        if redirected.any():
            index, targets = self.by_redirect
            rows[redirected] = targets[index.find(titles[redirected])]
        found = rows >= 0
        self.rows.extend(rows[found].tolist())
        self.redirected.extend(redirected[found].tolist())
        self.codes.extend(code(r.types) for r, ok in zip(records, found, strict=True) if ok)
        tally.matched += int(found.sum())
        tally.agreeing += int(agree.sum())
        tally.unmatched.add(records, ~found & ~shared)
        tally.ambiguous.add(records, ~found & shared)
        tally.retitled.add(records, (by_id >= 0) & titled & ~agree)

    def labels(self, by_redirect: bool) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and a code for each."""
        rows, codes = np.array(self.rows, np.int64), np.array(self.codes, np.int64)
        direct = ~np.array(self.redirected, bool)
        # A redirect may stand for another thing than its target, so it only fills gaps.
        kept = direct | (by_redirect & ~np.isin(rows, rows[direct]))
        return rows[kept], codes[kept]


@dataclass
class Count:
    count: int = 0
    first: LabelRecord | None = None

    def add(self, records: Sequence[LabelRecord], chosen: np.ndarray) -> None:
        self.count += int(chosen.sum())
        if self.first is None and chosen.any():
            self.first = records[int(chosen.argmax())]


@dataclass
class Tally:
    matched: int = 0
    agreeing: int = 0
    unmatched: Count = field(default_factory=Count)
    ambiguous: Count = field(default_factory=Count)
    retitled: Count = field(default_factory=Count)
    absent_wikis: set[str] = field(default_factory=set)
