"""Matches label files to pages."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from wikityper.common.batches import batched
from wikityper.common.errors import InputError
from wikityper.common.files import files_in
from wikityper.common.progress import note
from wikityper.corpus.corpus import Corpus
from wikityper.corpus.io.tables import default_wiki
from wikityper.corpus.labels.files import read_labels, read_written
from wikityper.corpus.labels.pages import Count, PageFinder, Tally
from wikityper.corpus.taxonomy import Taxonomy

_RECORDS_PER_BATCH = 1 << 15
UNLABELLED = 0


class TypeSets:
    """Numbers each distinct set of types, so that a page's labels take one integer."""

    def __init__(self) -> None:
        self.sets: list[tuple[int, ...]] = [()]
        self._codes = {self.sets[UNLABELLED]: UNLABELLED}

    def code(self, types: Sequence[int]) -> int:
        key = tuple(sorted(set(types)))
        if key not in self._codes:
            self._codes[key] = len(self.sets)
            self.sets.append(key)
        return self._codes[key]

    def unite(self, size: int, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """For each of `size` rows, the union of the sets given for it."""
        united = np.full(size, UNLABELLED, np.int32)
        united[rows] = codes
        differs = united[rows] != codes
        for row, code in zip(rows[differs].tolist(), codes[differs].tolist(), strict=True):
            united[row] = self.code(self.sets[united[row]] + self.sets[code])
        return united


def match_labels(
    paths: Sequence[Path], corpus: Corpus, taxonomy: Taxonomy, sets: TypeSets
) -> np.ndarray:
    """The code of each row's own labels. Repeated labels of a page unite."""
    pages = {name: PageFinder(wiki) for name, wiki in corpus.items()}
    partial = any(wiki.snapshot.partial for wiki in corpus.values())
    for path in paths:
        tallies = {file: _match_file(file, pages, taxonomy, sets) for file in files_in([path])}
        any_matched = any(tally.matched for tally in tallies.values())
        for file, tally in tallies.items():
            # A folder may hold labels for more wikis, or more pages, than were ingested.
            _report(file, tally, corpus, any_matched and (partial or bool(tally.absent_wikis)))
    return _codes(pages, sets, by_redirect=True)


def match_corrections(file: Path, corpus: Corpus, taxonomy: Taxonomy, sets: TypeSets) -> np.ndarray:
    """Like `match_labels`, but a corrected page may since have been deleted or merged."""
    pages = {name: PageFinder(wiki) for name, wiki in corpus.items()}
    if file.exists() and any(record.labels for record in read_written(file)):
        tally = _match_file(file, pages, taxonomy, sets, own_names=True)
        _report(file, replace(tally, retitled=Count()), corpus, may_miss=True)
    return _codes(pages, sets, by_redirect=False)


def _codes(pages: dict[str, PageFinder], sets: TypeSets, by_redirect: bool) -> np.ndarray:
    return np.concatenate(
        [sets.unite(each.wiki.size, *each.labels(by_redirect)) for each in pages.values()]
    )


def _match_file(
    file: Path,
    pages: dict[str, PageFinder],
    taxonomy: Taxonomy,
    sets: TypeSets,
    own_names: bool = False,
) -> Tally:
    default = default_wiki(file, pages)
    tally = Tally()
    for batch in batched(read_labels(file, taxonomy, pages, own_names), _RECORDS_PER_BATCH):
        by_wiki = defaultdict(list)
        for record in batch:
            by_wiki[record.wiki or default].append(record)
        for wiki, group in by_wiki.items():
            if wiki is None:
                raise InputError(
                    f"which of {', '.join(pages)} is this label for? "
                    "Add a wiki column, or name the file after its wiki",
                    file,
                    f"line {group[0].line}",
                )
            if wiki in pages:
                pages[wiki].add(group, sets.code, tally)
            else:
                tally.absent_wikis.add(wiki)
    return tally


def _report(file: Path, tally: Tally, corpus: Corpus, may_miss: bool) -> None:
    if (first := tally.retitled.first) and tally.retitled.count > max(2, tally.agreeing):
        raise InputError(
            f"page {first.page_id} is not called {first.title!r}, and most other ids also belong "
            "to other titles: are these labels for another wiki?",
            file,
            f"line {first.line}",
        )
    causes, place = [], None
    if tally.absent_wikis:
        absent = ", ".join(sorted(tally.absent_wikis))
        causes.append(f"there is no {absent} in the workspace, only {', '.join(corpus)}")
    if first := tally.unmatched.first:
        page = repr(first.title) if first.page_id is None else f"page {first.page_id}"
        causes.append(f"{tally.unmatched.count:,} name no page of the dump, such as {page}")
        place = f"line {first.line}"
    if first := tally.ambiguous.first:
        count = f"{tally.ambiguous.count:,} have a title that several pages share"
        causes.append(f"{count}, such as {first.title!r}, and need a page_id")
        place = place or f"line {first.line}"
    if not tally.matched and not may_miss:
        raise InputError(f"the labels match no page: {'; '.join(causes)}", file, place)
    if causes:
        note(str(InputError(f"labels left out: {'; '.join(causes)}", file, place)))
