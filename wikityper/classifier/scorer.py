"""The SHINRA score: micro precision, recall and F1 over exact sets of ids, on gold pages only.

`wikityper score` answers at once, so this module stays clear of torch, NumPy and Arrow.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from pathlib import Path

from wikityper.common.errors import InputError
from wikityper.common.files import files_in
from wikityper.common.progress import note
from wikityper.corpus.io.tables import LANGUAGE, normalise_wiki
from wikityper.corpus.io.text_files import fault, is_json
from wikityper.corpus.labels.ene_versions import VersionTally, is_ene_label
from wikityper.corpus.labels.files import WrittenRecord, label_files_in, read_written, wiki_named_by
from wikityper.corpus.taxonomy import looks_like_date
from wikityper.corpus.taxonomy.files import load_ene

IGNORED = "9"

_Wiki = str | None  # None where neither a column nor the file's name says


@dataclass(frozen=True)
class Score:
    """In percent."""

    precision: float
    recall: float
    f1: float


def micro_score(pairs: Iterable[tuple[Set[str], Set[str]]], ene: bool) -> Score:
    """Score (gold, predicted) sets of ids. Under ENE, to predict nothing is to predict IGNORED."""
    right = expected = given = 0
    for gold, predicted in pairs:
        if ene and not predicted:
            predicted = {IGNORED}
        right += len(gold & predicted)
        expected += len(gold)
        given += len(predicted)
    if not right:
        return Score(0.0, 0.0, 0.0)
    return Score(100 * right / given, 100 * right / expected, 200 * right / (given + expected))


def score_files(gold: Path, predictions: Path) -> Score:
    """Score a file, zip or folder of predictions against one of labels."""
    gold_files, prediction_files = _files(gold), _files(predictions)
    gold_versions, predicted_versions = VersionTally(), VersionTally()
    pages = _read_gold(gold_files, _wikis(prediction_files), gold_versions)
    if not pages:
        raise InputError("there are no labels to score against", gold)
    _read_predictions(prediction_files, pages, predicted_versions)

    everything = [page for wiki in pages.values() for page in wiki.pages.values()]
    if copied := sum(page.copied for page in everything):
        if copied == len(everything):
            raise InputError("these pages were all trained on, so none has a model's answer", gold)
        note(f"{copied:,} gold pages are left out: the predictions repeat their training labels.")
        everything = [page for page in everything if not page.copied]
    if missing := sum(page.predicted is None for page in everything):
        note(f"{missing:,} of {len(everything):,} gold pages are not among the predictions.")
    pairs = [(page.gold, page.predicted or set()) for page in everything]
    ids = _ene_ids(pairs, gold_versions.agreed_with(predicted_versions))
    if ids is None:
        given = {label for _, labels in pairs for label in labels}
        if given and all(given.isdisjoint(labels) for labels, _ in pairs):
            cause = f"no gold label is among the predicted ids, such as {min(given)!r}"
            note(f"{gold}: {cause}. Ids compare as text; names do not stand for them here.")
        return micro_score(pairs, ene=False)
    return micro_score(
        (({ids[x] for x in gold}, {ids.get(x, x) for x in given}) for gold, given in pairs),
        ene=True,
    )


@dataclass(slots=True)
class _ScoredRecord:
    title: str | None
    gold: set[str] = field(default_factory=set)
    predicted: set[str] | None = None
    copied: bool = False


class _GoldPages:
    """One wiki's gold pages, each under its id or, failing that, its title."""

    def __init__(self) -> None:
        self.pages: dict[int | str, _ScoredRecord] = {}
        self._by_title: dict[str, list[_ScoredRecord]] | None = None
        self._some_lack_ids = self._some_lack_titles = False

    def add(self, record: WrittenRecord) -> None:
        key = _title_key(record.title or "") if record.page_id is None else record.page_id
        self._some_lack_ids |= record.page_id is None
        self._some_lack_titles |= record.title is None
        self.pages.setdefault(key, _ScoredRecord(record.title)).gold.update(_labels(record))

    def matching(self, record: WrittenRecord, path: Path) -> list[_ScoredRecord]:
        """The gold pages that a prediction is about: by id where both have one, else by title."""
        if record.page_id is None:
            if self._some_lack_titles:
                cause = "the prediction has only a title, and gold pages have only page ids"
                raise fault(cause, path, record.line)
            return self._titled(record.title or "")
        keys: list[int | str] = [record.page_id]
        if self._some_lack_ids:
            if record.title is None:
                cause = "the prediction has only a page id, and gold pages have only titles"
                raise fault(f"{cause}; give the gold file a page_id column", path, record.line)
            keys.append(_title_key(record.title))
        return [self.pages[key] for key in keys if key in self.pages]

    def _titled(self, title: str) -> list[_ScoredRecord]:
        if self._by_title is None:
            self._by_title = defaultdict(list)
            for page in self.pages.values():
                self._by_title[_title_key(page.title or "")].append(page)
        return self._by_title.get(_title_key(title), [])


def _title_key(title: str) -> str:
    from wikityper.corpus.article import normalise_title  # brings in Arrow; page ids need none

    return normalise_title(title)


def _labels(record: WrittenRecord) -> set[str]:
    return {id_ or name for id_, name in record.labels}


def _files(path: Path) -> list[Path]:
    files = [file for file in files_in([path]) if file.suffix != ".parquet"]
    if not files:
        raise InputError("Parquet is not scored; give the .jsonl file beside it", path)
    files = [member for file in files for member in label_files_in(file)]
    if not files:
        raise InputError("the archive holds no labels", path)
    return files


def _wikis(files: list[Path]) -> set[str]:
    """The wikis that files are named after, counting SHINRA's de.json and a folder's de.tsv."""
    code = rf"({LANGUAGE})\..*" if len(files) > 1 else r"([a-z]{2})\.json"
    wikis = {wiki_named_by(file, ()) for file in files}
    wikis |= {normalise_wiki(name[1]) for file in files if (name := re.fullmatch(code, file.name))}
    return set(filter(None, wikis))


def _records(files: list[Path], wikis: set[str]) -> Iterator[tuple[Path, _Wiki, WrittenRecord]]:
    wikis = wikis | _wikis(files)
    for path in files:
        named = wiki_named_by(path, wikis)
        for record in read_written(path):
            yield path, record.wiki or named, record


def _read_gold(
    files: list[Path], other_wikis: set[str], versions: VersionTally
) -> dict[_Wiki, _GoldPages]:
    wikis: dict[_Wiki, _GoldPages] = defaultdict(_GoldPages)
    first_seen: dict[str, tuple[Path, int]] = {}
    for path, wiki, record in _records(files, other_wikis):
        if not record.labels:
            continue
        for id_, _ in record.labels:
            first_seen.setdefault(id_, (path, record.line))
        wikis[wiki].add(record)
        versions.add(record.labels, record.form, path, record.line)
        if None in wikis and max(len(files), len(wikis)) > 1:
            raise _unnamed(path, record)
    # No taxonomy is given, so a date counts as a mangled id only if the other ids are ENE's.
    not_ene = [id_ for id_ in first_seen if id_ and not is_ene_label(id_)]
    if 0 < len(not_ene) < len(first_seen) and all(map(looks_like_date, not_ene)):
        cause = f"{not_ene[0]!r} looks like a type id that a spreadsheet turned into a date"
        raise fault(cause, *first_seen[not_ene[0]])
    return dict(wikis)


def _read_predictions(
    files: list[Path], gold: dict[_Wiki, _GoldPages], versions: VersionTally
) -> None:
    is_submission = {path: is_json(path) for path in files}
    seen: set[_Wiki] = set()
    for path, wiki, record in _records(files, set(filter(None, gold))):
        seen.add(wiki)
        versions.add(record.labels, record.form, path, record.line)
        if None in seen and max(len(files), len(seen), len(gold)) > 1:
            raise _unnamed(path, record)
        if None in gold and len(seen) > 1:
            cause = "the predictions cover several wikis, and the gold file does not name its own"
            raise InputError(f"{cause}; give the one wiki's predictions", path)
        pages = next(iter(gold.values())) if wiki is None or None in gold else gold.get(wiki)
        for page in pages.matching(record, path) if pages else ():
            # In a submission a page's last record wins; a table has a row for each label.
            kept = set() if is_submission[path] else page.predicted or set()
            page.predicted, page.copied = kept | _labels(record), record.copied
    if seen and None not in seen and None not in gold and seen.isdisjoint(gold):
        wanted, given = (", ".join(sorted(map(str, wikis))) for wikis in (gold, seen))
        raise InputError(f"the predictions are for {given}, but the gold is for {wanted}", files[0])


def _unnamed(path: Path, record: WrittenRecord) -> InputError:
    cause = "it is not clear which wiki each page is in, and page ids repeat between wikis"
    return fault(f"{cause}; name files like dewiki.tsv, or fill a wiki column", path, record.line)


def _ene_ids(pairs: list[tuple[set[str], set[str]]], version: int) -> dict[str, str] | None:
    """The ENE id that each label stands for, or None when the gold is not ENE."""
    ene = load_ene(version)
    gold = {label for labels, _ in pairs for label in labels}
    predicted = {label for _, labels in pairs for label in labels}
    ids = {
        label: ene.nodes[ene.find(label)].id
        for label in gold | predicted
        if label in ene.position or len(ene.matches(label)) == 1
    }
    # Person and City are classes of other taxonomies too, so at least one ENE id must occur.
    has_ene_id = not (gold | predicted).isdisjoint(ene.position)
    return ids if has_ene_id and gold <= ids.keys() else None
