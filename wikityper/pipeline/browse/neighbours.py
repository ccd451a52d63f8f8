"""Finds the labelled pages most similar to a page, from their stored features."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from wikityper.classifier.cascade import steps_of
from wikityper.classifier.dataset import Batch
from wikityper.classifier.fusion.network import Aspect
from wikityper.common.hashing import mix, stable_sample
from wikityper.corpus.labels.splits import Labels
from wikityper.extractors.lexical.terms import REPEAT_BITS
from wikityper.pipeline.branch import current_branches, fetch_all
from wikityper.pipeline.job import Job
from wikityper.store.features import Features

MAX_PAGES = 50_000
DENSE_WIDTH, TERMS_WIDTH = 256, 384
TERM_SLOTS = 1 << 22


class _Dense:
    """Standardised, and narrowed by a random projection, which keeps angles."""

    def __init__(self, aspect: Aspect, chunks: Iterable[Features]):
        self._width = width = aspect.hidden(0).width  # a verdict only repeats the label
        count, sums, squares = 1e-9, torch.zeros(width), torch.zeros(width)
        for chunk in chunks:
            values = torch.from_numpy(chunk.values[:, :width]).float()
            count += chunk.present.sum()
            sums, squares = sums + values.sum(0), squares + values.square().sum(0)
        self._centre = sums / count
        deviation = (squares / count - self._centre.square()).clamp(min=0).sqrt()
        random = torch.randn(width, DENSE_WIDTH, generator=torch.Generator().manual_seed(0))
        projection = random if width > DENSE_WIDTH else torch.eye(width)
        self._projection = projection / (deviation + deviation.mean() / 10 + 1e-9)[:, None]
        self.width = projection.shape[1]

    def __call__(self, features: Features) -> Tensor:
        values = torch.from_numpy(features.values[:, : self._width]).float()
        return (values - self._centre) @ self._projection


class _Terms:
    """Terms that pages share, weighted by rarity and hashed into a few signed columns."""

    width = TERMS_WIDTH

    def __init__(self, chunks: Iterable[Features]):
        pages, counts = 1, np.zeros(TERM_SLOTS, np.int64)
        for chunk in chunks:
            pages += len(chunk)
            counts += np.bincount(self._slots(chunk), minlength=TERM_SLOTS)
        signs = np.where(np.arange(TERM_SLOTS) // TERMS_WIDTH % 2, 1, -1)
        rarity = np.log(np.maximum(1, pages / counts.clip(min=1)))
        self._weights = (signs * rarity * (counts > 2)).astype(np.float16)

    def _slots(self, features: Features) -> np.ndarray:
        terms = features.values[features.values != 0] >> REPEAT_BITS
        return (mix(terms) % np.uint64(TERM_SLOTS)).astype(np.int64)

    def __call__(self, features: Features) -> Tensor:
        slots, size = self._slots(features), len(features) * TERMS_WIDTH
        cells = features.values.nonzero()[0] * TERMS_WIDTH + slots % TERMS_WIDTH
        sums = np.bincount(cells, self._weights[slots], size)
        return torch.from_numpy(sums).float().view(-1, TERMS_WIDTH)


class Neighbours:
    """Each of the cheap aspects and the first costly one weighs equally in the similarity."""

    def __init__(self, job: Job, labels: Labels):
        every = current_branches(job)
        names = [name for step in steps_of([b.aspect for b in every])[:2] for name in step]
        branches = [branch for branch in every if branch.aspect.name in names]
        self.feature_sets = {branch.aspect.name: branch.feature_set for branch in branches}
        rows = np.flatnonzero(labels.used)
        self.rows = rows[stable_sample(labels.entities[rows], MAX_PAGES, salt=2)]  # of the corpus
        self._entities = labels.entities[self.rows]
        self._spaces: dict[str, _Dense | _Terms] = {}
        blocks = []
        for branch in branches:
            aspect, stored = branch.aspect, branch.stored(job.store())
            keys = branch.all_keys(job.workspace)[self.rows]
            held = stored.holds(keys)
            chunks = fetch_all(stored, keys[held])
            self._spaces[aspect.name] = _Dense(aspect, chunks) if aspect.width else _Terms(chunks)
            blocks.append(torch.zeros(len(keys), self._spaces[aspect.name].width))
            if placed := [self._place(aspect.name, c) for c in fetch_all(stored, keys[held])]:
                blocks[-1][held] = torch.cat(placed)
        self.points = normalize(torch.cat(blocks, 1))

    def nearest(self, page: Batch, entity: int | None, count: int) -> list[int]:
        """The corpus rows of the pages nearest to a batch of one, each of another entity."""
        parts = [
            self._place(name, page[name]) if name in page else torch.zeros(1, space.width)
            for name, space in self._spaces.items()
        ]
        similarity = self.points @ torch.cat(parts, 1)[0]
        seen, found = {entity}, list[int]()
        for point in similarity.argsort(descending=True).numpy():
            if len(found) == count or similarity[point] <= 0:
                break
            if (other := int(self._entities[point])) not in seen:
                seen.add(other)
                found.append(int(self.rows[point]))
        return found

    def _place(self, name: str, features: Features) -> Tensor:
        return normalize(self._spaces[name](features)) * torch.from_numpy(features.present)[:, None]
