"""Users' own documents: JSON lines, a table or Parquet, with a title and a text."""

import re
from collections.abc import Generator, Iterator
from itertools import islice
from pathlib import Path

from wikityper.common.errors import InputError
from wikityper.common.hashing import hash_of
from wikityper.common.progress import note
from wikityper.corpus.article import Article, normalise_title
from wikityper.corpus.dumps.document_files import DocumentRow, documents_in
from wikityper.corpus.dumps.dump import (
    MAX_RECORD_BYTES,
    TOO_LARGE,
    Chunk,
    Dump,
    Record,
    Skipped,
    chunks_of,
    describe,
)
from wikityper.corpus.io.tables import is_blank, parse_page_id, parse_qid

_TRIES = 10  # a file is refused if none of its first rows is a document
# Whole numbers, and what spreadsheets make of them: 12.0, 12.00, 1,234 and 1.2E+07.
_NUMERIC = re.compile(r"\d{1,18}([.,]0+)?|\d{1,3}([.,'\s]\d{3})+([.,]0+)?|\d([.,]\d+)?[eE]\+\d+")


class DocumentIds:
    """Gives each document an id of its own, below 2^53 unless the file states a number."""

    def __init__(self) -> None:
        self._uses: dict[int, int] = {}
        self._dates: dict[int, str] = {}
        self._date = ""
        self.repeated_titles = 0

    def begin(self, date: str) -> None:
        """Files come newest first, and one of another date may hold the same documents again."""
        if date != self._date:
            self._date, self._uses = date, {}

    def is_outdated(self, page_id: int) -> bool:
        return self._dates.setdefault(page_id, self._date) != self._date

    def of_id(self, id_: str, path: Path) -> int:
        number = parse_page_id(id_, path, 0) if _NUMERIC.fullmatch(id_) else None
        number = _hashed("id", id_) if number is None else number
        if number in self._uses:
            raise InputError(f"an earlier document has the id {id_[:80]!r}")
        self._uses[number] = 1
        return number

    def of_title(self, title: str, language: str) -> int:
        """A hash of the title. Documents that repeat a title are numbered in the file's order."""
        first = _hashed(normalise_title(title), language)
        earlier = self._uses.get(first, 0)
        self._uses[first] = earlier + 1
        self.repeated_titles += bool(earlier)
        return _hashed(first, earlier) if earlier else first


def hinted_id(cell: str) -> int:
    """The page id that a document gets if this cell is its id."""
    digits = cell.removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) <= 18 else _hashed("id", cell)


def _hashed(*key: object) -> int:
    return hash_of(key) % 2**53  # exact as a JSON number


def identify(path: Path) -> list[Dump]:
    faults = []
    for document, _ in islice(documents_in(path), _TRIES):
        if not isinstance(document, Skipped):
            return [describe(path)]
        faults.append(document)
    if faults:
        raise InputError(faults[0].cause, path, faults[0].place)
    raise InputError("the file holds no documents", path)


def read(dump: Dump, ids: DocumentIds) -> Generator[Chunk, None, None]:
    ids.begin(dump.date)
    before = ids.repeated_titles
    yield from chunks_of(_records(dump, ids))
    if count := ids.repeated_titles - before:
        cause = f"documents that repeat a title ({count:,}) are told apart by their order"
        note(f"{dump.path}: {cause}. An id column keeps their ids stable.")


def _records(dump: Dump, ids: DocumentIds) -> Iterator[tuple[Record, int]]:
    outdated, example = 0, ""
    for document, position in documents_in(dump.path):
        if isinstance(document, Skipped):
            yield document, position
            continue
        try:
            article = _article(document, dump, ids)
        except InputError as error:
            yield Skipped(error.cause, document.place), position
            continue
        if ids.is_outdated(article.page_id):
            outdated, example = outdated + 1, example or article.title
        else:
            yield article, position
    if outdated:
        note(
            f"{dump.path}: {outdated:,} documents, such as {example[:80]!r}, give way to those "
            "with the same id, or title if they have none, in a later file."
        )


def _article(document: DocumentRow, dump: Dump, ids: DocumentIds) -> Article:
    title = normalise_title(document.title, capitalise=False)
    language = "" if is_blank(document.language) else document.language.lower()
    if not title:
        raise InputError("the document has no title")
    if is_blank(document.id):
        page_id = ids.of_title(title, language)
    else:
        page_id = ids.of_id(document.id, dump.path)
    if len(document.text.encode()) > MAX_RECORD_BYTES:
        raise InputError(TOO_LARGE)
    return Article(
        wiki=dump.wiki,
        page_id=page_id,
        title=title,
        language=language or dump.language,
        qid=parse_qid(document.qid),
        text=document.text.replace("\r\n", "\n"),
        path=None if is_blank(document.id) or _NUMERIC.fullmatch(document.id) else document.id,
    )
