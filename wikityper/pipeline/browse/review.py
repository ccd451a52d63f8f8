"""What is worth a person's look: the least certain predictions, and labels that look wrong."""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

from wikityper.common.arrays import rank_in_run
from wikityper.common.errors import InputError
from wikityper.corpus.labels.matching import UNLABELLED
from wikityper.extractors.tuning import multi_hot
from wikityper.pipeline.browse.catalogue import PageFile, PageKey
from wikityper.pipeline.browse.doubts import doubts
from wikityper.pipeline.browse.neighbours import Neighbours
from wikityper.pipeline.job import Job

Queue = Literal["uncertain", "doubted"]
Reason = Literal["uncertain", "held_out", "neighbours"]

UNCERTAIN_PER_TYPE = 500
_ENTRY = np.dtype([("row", np.int64), ("type", np.int32), ("score", np.float32)])
_NO_TYPE = -1


class ReviewItem(NamedTuple):
    row: int  # of the corpus
    types: tuple[int, ...]  # the types under which the item is listed
    reason: Reason
    score: float  # the prediction's probability, or else the suggestion's support
    suggestion: int | None = None


class Review:
    def __init__(self, job: Job):
        self.taxonomy, self._labels, self._corpus = job.taxonomy(), job.labels(), job.corpus()
        if self._labels.sizes != self._corpus.sizes:
            raise InputError("the last run did not finish: `wikityper run` completes it")
        self._entities, self._known = self._labels.entities, self._labels.known
        tested = self._entities[self._labels.test != UNLABELLED]
        self._tested = np.isin(self._entities, tested)
        self.neighbours = Neighbours(job, self._labels)
        self._queues = {"uncertain": self._uncertain(job), "doubted": self._doubted(job)}

    def items(
        self, queue: Queue, within: int | None, done: Collection[PageKey]
    ) -> list[ReviewItem]:
        """Most pressing first, of any type or of those below one."""
        # One new label serves an entity's other pages, but a wrong one must be mended on each.
        units = self._entities if queue == "uncertain" else range(len(self._entities))
        seen = {units[row] for row in map(self._row, done) if row >= 0}
        lineages, chosen = self.taxonomy.lineages, []
        for item in self._queues[queue]:
            wanted = within is None or any(within in lineages[type_] for type_ in item.types)
            if wanted and units[item.row] not in seen:
                seen.add(units[item.row])
                chosen.append(item)
        return chosen

    def page(self, row: int) -> PageKey:
        return PageKey(*self._corpus.page(row))

    def entity(self, page: PageKey) -> int | None:
        return None if (row := self._row(page)) < 0 else int(self._entities[row])

    def is_tested(self, page: PageKey) -> bool:
        """Whether its entity has a test label, so that no label of it would be learnt from."""
        return (row := self._row(page)) >= 0 and bool(self._tested[row])

    def _row(self, page: PageKey) -> int:
        return int(self._corpus.find(page.wiki, np.array([page.page_id]))[0])

    def _uncertain(self, job: Job) -> list[ReviewItem]:
        entries = np.concatenate([np.empty(0, _ENTRY), *self._predicted(job)])
        entries = entries[np.lexsort((entries["score"], entries["type"]))]
        entries = entries[rank_in_run(entries["type"]) < UNCERTAIN_PER_TYPE]
        entries = entries[np.argsort(entries["score"], kind="stable")]
        return [
            ReviewItem(row, () if type_ == _NO_TYPE else (type_,), "uncertain", score)
            for row, type_, score in entries.tolist()
        ]

    def _predicted(self, job: Job) -> Iterator[np.ndarray]:
        """An entry for each type of each page with no training or test label."""
        ids = pa.array(self.taxonomy.position)
        for file in sorted(job.workspace.predictions.glob("*.parquet")):
            for table in PageFile(file).groups(["page_id", "types", "source"]):
                table = table.filter(pc.equal(table["source"], "model"))
                rows = self._corpus.find(file.stem, table["page_id"].to_numpy())
                lists = table["types"].combine_chunks()
                types, owners = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
                untyped = rows[lists.value_lengths().to_numpy() == 0]
                entries = np.full(len(types) + len(untyped), np.array((0, _NO_TYPE, 0), _ENTRY))
                entries["row"] = np.concatenate([rows[owners], untyped])
                entries["type"][: len(types)] = pc.index_in(types.field("id"), ids).fill_null(
                    _NO_TYPE
                )
                entries["score"][: len(types)] = types.field("score")
                rows = entries["row"]
                yield entries[(rows >= 0) & ~self._tested[rows] & (self._known[rows] == UNLABELLED)]

    def _doubted(self, job: Job) -> list[ReviewItem]:
        """Labels that look wrong. A held-out prediction overrides what the neighbours suggest."""
        items: dict[int, ReviewItem | None] = {item.row: item for item in self._among_neighbours()}
        items |= self._held_out(job)
        own = self._labels.own
        kept = [item for item in items.values() if item and own[item.row]]
        return sorted(kept, key=lambda item: -item.score)

    def _among_neighbours(self) -> Iterator[ReviewItem]:
        # An entity's other pages would vouch for its label, so one page stands for them all.
        rows = self.neighbours.rows
        order = np.argsort(~self._labels.own[rows], kind="stable")
        pairs = np.stack([self._entities[rows], self._known[rows].astype(np.uint64)], 1)
        firsts = order[np.unique(pairs[order], axis=0, return_index=True)[1]]
        labels = self._labels.types(rows[firsts])
        labelled = multi_hot(labels, len(self.taxonomy), torch.device("cpu")).bool()
        for point, other, share in doubts(self.neighbours.points[firsts], labelled):
            yield ReviewItem(
                int(rows[firsts[point]]), (*labels[point], other), "neighbours", share, other
            )

    def _held_out(self, job: Job) -> dict[int, ReviewItem | None]:
        """By row, each validation label that the model disputed, or None where it agreed."""
        file, position = job.workspace.held_out, self.taxonomy.position
        items: dict[int, ReviewItem | None] = {}
        for page in pq.read_table(file).to_pylist() if file.exists() else ():
            row = self._row(PageKey(page["wiki"], page["page_id"]))
            labels = self._labels.sets[self._known[row]]
            is_current = row >= 0 and set(labels) == set(map(position.get, page["gold"]))
            if is_current and page["types"] and page["types"][0]["id"] in position:
                other, score = position[page["types"][0]["id"]], page["types"][0]["score"]
                item = ReviewItem(row, (*labels, other), "held_out", score, other)
                items[row] = None if other in labels else item
        return items
