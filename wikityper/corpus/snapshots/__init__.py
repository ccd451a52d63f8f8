"""From dump files to a wiki's Parquet file."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wikityper.common.errors import InputError
from wikityper.common.files import stamp
from wikityper.common.hashing import digest
from wikityper.common.parquet import table_writer
from wikityper.common.progress import note, progress
from wikityper.common.threads import in_order
from wikityper.corpus.article import SCHEMA
from wikityper.corpus.corpus import METADATA_KEY, Snapshot, Wiki
from wikityper.corpus.dumps import Dump, missing_parts, read_dump, snapshots_of
from wikityper.corpus.dumps.documents import DocumentIds
from wikityper.corpus.dumps.skipped import SkippedRecords
from wikityper.corpus.io.archives import on_disk
from wikityper.corpus.io.stream import IncompleteDump
from wikityper.corpus.snapshots.linking import REDIRECTS, Linker, redirects_in
from wikityper.corpus.snapshots.sorting import ArticleSorter

READER_VERSION = 3  # increase it when a change makes the same dump give different articles


@dataclass(frozen=True)
class SnapshotBuilder:
    """Writes `<wiki>.parquet` files into `folder`, which also takes its scratch files."""

    folder: Path
    id_table: Callable[[str], pa.Table]
    ids_digest: str = ""
    limit: int = 0
    allow_partial: bool = False
    redirects_from: Callable[[str], Wiki | None] = lambda wiki: None

    def build_newest(self, dumps: Sequence[Dump], stored: Wiki | None) -> Wiki | None:
        """The newest complete snapshot among one wiki's dumps, or None if it is the stored one."""
        incomplete: list[IncompleteDump] = []
        for parts in snapshots_of(dumps):
            if stored and stored.snapshot.version == self._sources(parts) + self.ids_digest:
                built = None
            elif stored and incomplete and stored.snapshot.date > parts[0].date != "":
                built = None  # the stored snapshot is newer than this fallback
            else:
                try:
                    built = self._build(parts, stored)
                except IncompleteDump as error:
                    incomplete.append(error)
                    continue
            for newer in incomplete:
                note(f"Passed over for an older, complete snapshot: {newer}")
            return built
        first = incomplete[0]
        cause = f"{first.cause}. Download it again, or use --allow-partial to read what is there"
        raise InputError(cause, first.file, first.place)

    def _sources(self, parts: Sequence[Dump]) -> str:
        files = [stamp(on_disk(part.path)) for part in parts]
        return digest([READER_VERSION, files, self.limit, self.allow_partial])

    def relink(self, stored: Wiki) -> Wiki | None:
        """Apply new id tables to a wiki whose dump is not at hand; None if they are not new."""
        if stored.snapshot.ids_digest == self.ids_digest:
            return None
        snapshot = msgspec.structs.replace(stored.snapshot, ids_digest=self.ids_digest)
        sorter = ArticleSorter(self.folder / f"{snapshot.wiki}.arrow")
        return self._write(snapshot, sorter, [], self.id_table(snapshot.wiki), stored.batches())

    def _build(self, parts: Sequence[Dump], stored: Wiki | None) -> Wiki:
        first = parts[0]
        id_table = self.id_table(first.wiki)  # first, so that a faulty one fails early
        sorter = ArticleSorter(self.folder / f"{first.wiki}.arrow")
        redirects: list[pa.RecordBatch] = []
        newer = stored and first.date > stored.snapshot.date
        last_page = pc.max(stored.column("page_id")).as_py() if stored and newer else 0
        skipped = SkippedRecords()
        partial = self._read(parts, last_page, sorter, redirects, skipped)
        if not sorter.count:
            raise next(iter(skipped.records), InputError("the dump holds no articles", first.path))
        if skipped.records:
            note(skipped.summary(first.wiki, stored is not None))
        if stored and stored.snapshot.date > first.date != "":
            note(f"{first.wiki} goes back from the dump of {stored.snapshot.date} to {first.date}.")
        snapshot = Snapshot(
            first.wiki,
            first.language,
            first.date,
            first.capitalised,
            partial,
            self._sources(parts),
            self.ids_digest,
            str(first.path.absolute()) if first.archive else None,
            list(map(str, skipped.records)),
        )
        kept = stored.batches() if stored else iter(())
        kept = kept if partial else skipped.affected(kept)
        built = self._write(snapshot, sorter, redirects, id_table, kept)
        if stored and first.format == "documents":
            staying = pc.is_in(stored.column("page_id"), built.column("page_id").combine_chunks())
            if gone := stored.size - pc.sum(staying).as_py():
                note(f"{gone:,} documents leave {first.wiki}: the given files do not hold them.")
        return built

    def _write(
        self,
        snapshot: Snapshot,
        sorter: ArticleSorter,
        redirects: list[pa.RecordBatch],
        id_table: pa.Table,
        kept: Iterable[pa.RecordBatch],
    ) -> Wiki:
        """Link and write the sorter's articles, plus the stored ones in `kept` that it lacks."""
        for batch in kept:
            sorter.add(batch)
            redirects += redirects_in([batch])
        if known := self.redirects_from(snapshot.wiki):
            redirects += redirects_in(known.batches(["title", "redirects"]))
        sorter.finish()
        linker = Linker(
            sorter.tables(["page_id", "title", "qid"]),
            pa.Table.from_batches(redirects, REDIRECTS),
            id_table,
            snapshot.capitalised,
        )
        redirects.clear()
        path = self.folder / f"{snapshot.wiki}.parquet"
        schema = SCHEMA.with_metadata({METADATA_KEY: msgspec.json.encode(snapshot)})
        with (
            table_writer(
                path,
                schema,
                use_dictionary=["wiki", "language"],
                write_statistics=["wiki", "page_id"],
            ) as writer,
            progress(f"link {snapshot.wiki}", sorter.count) as bar,
        ):

            def write(articles: pa.Table) -> None:
                writer.write_table(articles)
                bar.update(len(articles))

            linked = map(linker.link, sorter.tables())
            deque(in_order(ThreadPoolExecutor(1), write, linked, ahead=2), maxlen=0)
        sorter.path.unlink()
        return Wiki(path)

    def _read(
        self,
        parts: Sequence[Dump],
        last_page: int,
        sorter: ArticleSorter,
        redirects: list[pa.RecordBatch],
        skipped: SkippedRecords,
    ) -> bool:
        """Read the parts, and return whether they were less than the whole wiki."""
        partial = bool(self.limit)
        if not self.limit and (cause := missing_parts(parts, last_page)):
            partial = self._accept_partial(IncompleteDump(cause, parts[0].path))
        sizes = [on_disk(part.path).stat().st_size for part in parts]
        ids = DocumentIds()
        with progress(f"read {parts[0].wiki}", sum(sizes), "B") as bar:
            for number, part in enumerate(parts):
                try:
                    with closing(read_dump(part, ids)) as chunks:
                        for articles, pairs, faults, bytes_read in chunks:
                            skipped.add(faults, part.path, sorter.count + len(articles))
                            articles = articles[: self.limit - sorter.count if self.limit else None]
                            sorter.add(articles, _ranks(articles, part))
                            if pairs:
                                columns = list(zip(*pairs, strict=True))
                                redirects.append(pa.record_batch(columns, schema=REDIRECTS))
                            bar.update(sum(sizes[:number]) + min(bytes_read, sizes[number]) - bar.n)
                            if self.limit and sorter.count == self.limit:
                                return True
                except IncompleteDump as error:
                    partial = self._accept_partial(error)
        return partial

    def _accept_partial(self, error: IncompleteDump) -> bool:
        if not self.allow_partial:
            raise error
        note(f"Reading what is there of {error}")
        return True


def _ranks(articles: pa.RecordBatch, dump: Dump) -> np.ndarray | None:
    """Enterprise dumps may hold several revisions of a page, in any order."""
    return articles["revision"].fill_null(0).to_numpy() if dump.format == "enterprise" else None
