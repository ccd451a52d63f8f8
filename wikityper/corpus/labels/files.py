"""Label files: SHINRA's JSON lines, and tables with one row per label."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from wikityper.common.errors import InputError
from wikityper.corpus.io import tables
from wikityper.corpus.io.stream import members
from wikityper.corpus.io.tables import Table, parse_page_id, wiki_among, wiki_named_by
from wikityper.corpus.io.text_files import fault, first_line, is_json, read_json_records
from wikityper.corpus.labels.columns import LabelColumns, names_labels
from wikityper.corpus.labels.ene_versions import version_of
from wikityper.corpus.taxonomy import ENE_NAMES, Taxonomy, UnknownTypeError

_COPIED = ("label", "transferred", "derived")  # a prediction's sources other than the model
# What SHINRA's zips hold beside labels: dumps and definitions.
_NOT_LABELS = re.compile(r'(<|\{\s*"index"\s*:\s*\{|\{.*"parent_category")')
_FIRST_V9_YEAR = "2022"


class LabelRecord(NamedTuple):
    wiki: str | None  # from the file's wiki column
    page_id: int | None
    title: str | None  # as written
    types: tuple[int, ...]  # positions in the taxonomy
    line: int
    hint: str = ""  # see `tables.hint_column`


class WrittenRecord(NamedTuple):
    """A record before any taxonomy is applied. A page without labels has one too."""

    wiki: str | None
    page_id: int | None
    title: str | None
    labels: tuple[tuple[str, str], ...]  # id and name, of which one may be empty
    line: int
    copied: bool = False  # a prediction that only repeats a training label
    form: int | None = None  # the ENE version that SHINRA used with this form of record
    hint: str = ""


class _Label(msgspec.Struct, gc=False):
    id: str | int | None = msgspec.field(default=None, name="ENE_id")
    id_2022: str | int | None = msgspec.field(default=None, name="ENE")
    name: str | None = msgspec.field(default=None, name="ENE_name")


class _ShinraRecord(msgspec.Struct, gc=False):
    labels: list[_Label] | dict[str, list[_Label]] | None = msgspec.field(name="ENEs")
    pageid: int | float | str | None = None
    page_id: int | float | str | None = None
    title: str | None = None
    wiki: str | None = None
    source: object = None
    stamp: object = msgspec.field(default=None, name="_stamp")


def read_labels(
    path: Path, taxonomy: Taxonomy, wikis: Collection[str] = (), own_names: bool = False
) -> Iterator[LabelRecord]:
    """The labelled records of a file or an archive, in its order. A page may have several.

    `wikis` are the workspace's. With `own_names`, a name that the taxonomy lacks is refused.
    """

    @lru_cache(maxsize=2**16)
    def resolve(labels: tuple[tuple[str, str], ...], form: int | None) -> tuple[int, ...]:
        return tuple(dict.fromkeys(_position(*each, form, taxonomy, own_names) for each in labels))

    found = False
    for file, (wiki, page_id, title, labels, line, _, form, hint) in _written(path, wikis):
        if labels:
            try:
                types = resolve(labels, form)
            except UnknownTypeError as error:
                raise fault(str(error), file, line) from error
            found = True
            yield LabelRecord(wiki, page_id, title, types, line, hint)
    if not found:
        raise InputError("the file holds no labels", path)


def read_written(path: Path) -> Iterator[WrittenRecord]:
    return (record for _, record in _written(path, ()))


def label_files_in(path: Path) -> list[Path]:
    """The file itself, or the label files in an archive."""
    files = members(path)
    if files == [path]:
        return files
    return [file for file in files if not _NOT_LABELS.match(first_line(file))]


def _written(path: Path, wikis: Collection[str]) -> Iterator[tuple[Path, WrittenRecord]]:
    for file in label_files_in(path):
        named = None if file == path else wiki_named_by(file, wikis)
        for record in (_json_records if is_json(file) else _table_records)(file, wikis):
            if record.page_id is not None or record.title:
                yield file, record._replace(wiki=record.wiki or named) if named else record
            elif record.labels:
                raise fault("the label has neither a page id nor a title", file, record.line)


def _position(id_: str, name: str, form: int | None, taxonomy: Taxonomy, own_names: bool) -> int:
    if (own := taxonomy.ene_version) and (version := version_of(id_, name, form)) not in (
        None,
        own,
    ):
        label = f"{id_} {name}".strip()
        raise UnknownTypeError(
            f"{label} is a label of ENE v{version}, but the taxonomy is v{own}, and the two give "
            f"ids to different types; use --taxonomy {ENE_NAMES[version]} and no labels of v{own}"
        )
    try:
        position = taxonomy.find(id_ or name)
    except UnknownTypeError as error:
        if re.search(r"\w\s*[|;,]\s*[^\W\d]|\d\.\d+\s*[|;,]", id_):
            raise UnknownTypeError(f"{error}; give each label a row of its own") from error
        raise UnknownTypeError(f"{error}; labels of another taxonomy need --taxonomy") from error
    named = taxonomy.matches(name)
    if position not in named and (named or (name and own_names)):
        meant = taxonomy.nodes[position].name
        raise UnknownTypeError(f"{id_} is {meant}, but the file calls it {name}")
    return position


def _table_records(path: Path, wikis: Collection[str]) -> Iterator[WrittenRecord]:
    table = Table(
        path,
        lambda cells: tables.names_pages(cells) and names_labels(cells),
        "SHINRA's JSON lines, or a header with page_id or title, and label",
    )
    wiki, page_id, title = tables.page_columns(table)
    if wiki == tables.ABSENT and not wiki_named_by(path, ()):
        wiki = table.column("lang", "language")
    labels, source, hint = LabelColumns(table), table.column("source"), tables.hint_column(table)
    for line, row in table:
        yield WrittenRecord(
            wiki_among(row[wiki], wikis),
            parse_page_id(row[page_id], path, line),
            row[title] or None,
            labels.of(row, line),
            line,
            row[source] in _COPIED,
            hint=row[hint],
        )


def _json_records(path: Path, wikis: Collection[str]) -> Iterator[WrittenRecord]:
    for line, page in read_json_records(path, _ShinraRecord):
        labels, stamp = page.labels or [], page.stamp
        if isinstance(labels, dict):
            labels = labels[stamp := max(labels, key=_authority)]
        pairs = tuple(map(_id_and_name, labels))
        if ("", "") in pairs:
            raise fault("a label has neither an ENE_id nor an ENE_name", path, line)
        page_id = page.page_id if page.pageid is None else page.pageid
        yield WrittenRecord(
            wiki_among(page.wiki or "", wikis),
            parse_page_id(str(page_id).strip(), path, line) if page_id is not None else None,
            page.title or None,
            pairs,
            line,
            page.source in _COPIED,
            _form(labels, stamp),
        )


def _form(labels: list[_Label], stamp: object) -> int | None:
    """The 2022 task brought v9, and the key `ENE` for `ENE_id`."""
    if labels and labels[0].id_2022 is not None:
        return 9
    return 8 if isinstance(stamp, str) and "2" < _authority(stamp)[1] < _FIRST_V9_YEAR else None


def _id_and_name(label: _Label) -> tuple[str, str]:
    id_ = label.id_2022 if label.id is None else label.id
    return "" if id_ is None else str(id_).strip(), (label.name or "").strip()


def _authority(stamp: str) -> tuple[bool, str]:
    """Stamps read HAND.AIP.202204: people outrank programs, then the later date wins."""
    return stamp.startswith("HAND"), stamp.rpartition(".")[2]
