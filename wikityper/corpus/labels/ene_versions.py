"""Telling labels of ENE v8 from those of v9, which gave 71 of the same ids to other types."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from wikityper.corpus.io.text_files import fault
from wikityper.corpus.taxonomy import ENE_NAMES, Node, Taxonomy
from wikityper.corpus.taxonomy.files import load_ene


@lru_cache(maxsize=2**12)
def version_of(id_: str, name: str, form: int | None) -> int | None:
    """The only version that a label fits, else that of its record's `form`.

    None where the label is of neither, or means the same in both.
    """
    versions = {version: load_ene(version) for version in ENE_NAMES}
    is_named = any(ene.matches(name) for ene in versions.values())
    meanings = {
        version: node.name
        for version, ene in versions.items()
        if (node := _meaning(ene, id_ or name, name if is_named else ""))
    }
    if len(meanings) == 1:
        return next(iter(meanings))
    return form if len(set(meanings.values())) > 1 else None


def _meaning(ene: Taxonomy, id_: str, name: str) -> Node | None:
    found = ene.matches(id_) & ene.matches(name) if name else ene.matches(id_)
    return ene.nodes[min(found)] if found else None


class VersionTally:
    """The labels of the gold, or of the predictions, that are of only one ENE version."""

    def __init__(self) -> None:
        self.counts: Counter[int] = Counter()
        self.first: dict[int, tuple[Path, int]] = {}
        self.is_foreign = False  # some label is of neither version

    def add(
        self, labels: Iterable[tuple[str, str]], form: int | None, path: Path, line: int
    ) -> None:
        for id_, name in labels:
            if version := version_of(id_, name, form):
                self.counts[version] += 1
                self.first.setdefault(version, (path, line))
            elif not is_ene_label(id_ or name):
                self.is_foreign = True

    def agreed_with(self, predicted: "VersionTally") -> int:
        """The gold's version. The predictions are of the version that most of theirs are."""
        versions = [*self.counts, *(version for version, _ in predicted.counts.most_common(1))]
        if len(set(versions)) > 1 and not self.is_foreign:
            own, other = versions[:2]
            cause = f"this label is of ENE v{other}, but {self.first[own][0].name} has v{own}"
            where = self.first.get(other) or predicted.first[other]
            raise fault(f"{cause}, and the two give ids to different types", *where)
        return versions[0] if versions else min(ENE_NAMES)


@lru_cache(maxsize=2**12)
def is_ene_label(label: str) -> bool:
    return any(load_ene(version).matches(label) for version in ENE_NAMES)
