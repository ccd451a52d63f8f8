"""The ingest stage: reads and checks all the user's files, then commits them together."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wikityper.common.errors import InputError
from wikityper.common.files import files_in, stamp
from wikityper.common.hashing import digest
from wikityper.common.parquet import table_writer
from wikityper.common.progress import progress
from wikityper.corpus.corpus import METADATA_KEY, Snapshot, open_corpus
from wikityper.corpus.dumps import Dump, find_dumps
from wikityper.corpus.snapshots import SnapshotBuilder
from wikityper.corpus.wikidata.triples import read_triples
from wikityper.pipeline.job import Job, Stage
from wikityper.pipeline.stages.download import dump_paths
from wikityper.pipeline.stages.id_table import id_table_of, ids_digest
from wikityper.pipeline.stages.labelling import Labeller

TRIPLES = pa.schema((name, pa.string()) for name in ("head", "relation", "tail"))


def ingest(job: Job, needs_labels: bool = False) -> Stage:
    workspace, config = job.workspace, job.config
    staging = workspace.scratch / "ingest"
    shutil.rmtree(staging, ignore_errors=True)
    (staging / "corpus").mkdir(parents=True)

    labeller = Labeller(job, needs_labels)
    stored = job.corpus()
    dumps = dumps_by_wiki(dump_paths(job), config.wiki)
    if not dumps and not stored:
        raise InputError("there are no articles to work on: give --dump FILE, or --wiki NAME")
    if config.wiki and config.wiki in stored and dumps:
        _check_same_language(dumps[config.wiki][0], stored[config.wiki].snapshot)
    # A dump can take hours, so the faults of the smaller files come first.
    labeller.check_files()
    triples = staging / workspace.triples.name
    _stage_triples(files_in(config.triples), workspace.triples, triples)
    wikis = {*dumps, *stored}
    builder = snapshot_builder(
        job, staging / "corpus", partial(id_table_of, job, wikis, wikis, staging)
    )
    built = [builder.build_newest(files, stored.get(wiki)) for wiki, files in dumps.items()]
    built += [builder.relink(wiki) for name, wiki in stored.items() if name not in dumps]
    corpus = open_corpus(workspace.corpus, staging / "corpus")
    triples = triples if triples.exists() else workspace.triples
    if labels := labeller.labels(corpus, triples):
        labels.save(staging / workspace.labels.name)

    workspace.corpus.mkdir(exist_ok=True)
    for file in (staging / "corpus").glob("*.parquet"):
        file.replace(workspace.corpus / file.name)
    for file in staging.glob("*.parquet"):
        file.replace(workspace.state / file.name)
    if not config.triples:
        workspace.triples.unlink(missing_ok=True)
    computed = sum(wiki.size for wiki in built if wiki)
    return Stage("ingest", computed=computed, reused=corpus.size - computed)


def dumps_by_wiki(paths: Sequence[Path], name: str | None) -> dict[str, list[Dump]]:
    dumps = find_dumps(files_in(paths))
    if paths and not dumps:
        raise InputError("this is an index or a checksum, not a dump", paths[0])
    stated = sorted({dump.wiki for dump in dumps if dump.language})
    if name and len(stated) > 1:
        cause = f"the dumps are of several wikis ({', '.join(stated)}), whose page ids would clash"
        raise InputError(f"{cause} under the one name {name!r}; --wiki '' unsets it")
    grouped = defaultdict(list)
    for dump in dumps:
        grouped[name or dump.wiki].append(replace(dump, wiki=name or dump.wiki))
    return grouped


def _check_same_language(dump: Dump, stored: Snapshot) -> None:
    """--wiki is saved, so it may have been meant for an earlier dump only."""
    if dump.language and stored.language and dump.language != stored.language:
        cause = f"this dump is in {dump.language!r}, but {stored.wiki} is in {stored.language!r}"
        raise InputError(f"{cause}; give it its own name, or unset that with --wiki ''", dump.path)


def snapshot_builder(job: Job, folder: Path, load_ids: Callable[[], pa.Table]) -> SnapshotBuilder:
    id_table = cache(load_ids)  # loaded lazily: unchanged dumps do not need it
    return SnapshotBuilder(
        folder,
        lambda wiki: id_table().filter(pc.field("wiki") == wiki),
        ids_digest(job),
        job.config.limit,
        job.config.allow_partial,
    )


def _stage_triples(files: Sequence[Path], stored: Path, staged: Path) -> None:
    sources = digest([stamp(file) for file in files]).encode()
    if not files or (stored.exists() and pq.read_schema(stored).metadata[METADATA_KEY] == sources):
        return
    schema = TRIPLES.with_metadata({METADATA_KEY: sources})
    with table_writer(staged, schema) as writer, progress("read triples", unit="triples") as bar:
        for file in files:
            for batch in read_triples(file):
                writer.write_batch(batch)
                bar.update(len(batch))
