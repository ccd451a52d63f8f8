"""Loads the tables that give pages' Wikidata ids, with a cache: Wikidata takes hours to read."""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wikityper.common.files import files_in, stamp
from wikityper.common.hashing import digest
from wikityper.common.parquet import write_table
from wikityper.corpus.corpus import METADATA_KEY
from wikityper.corpus.snapshots.linking import load_id_table
from wikityper.pipeline.job import Job
from wikityper.pipeline.stages.download import id_paths

SAVED = "ties.parquet"


def ids_digest(job: Job) -> str:
    return digest([stamp(file) for file in files_in(id_paths(job))])


def id_table_of(
    job: Job, wikis: Collection[str], wanted: Collection[str], keep_in: Path | None = None
) -> pa.Table:
    """The rows of the `wanted` wikis. `wikis` are the workspace's, for tables that name none."""
    saved, sources = job.workspace.state / SAVED, digest([ids_digest(job), sorted(wikis)]).encode()
    current = saved.exists() and pq.read_schema(saved).metadata[METADATA_KEY] == sources
    if current and {*wanted} <= {*wikis}:
        table = pq.read_table(saved).replace_schema_metadata()
        return table.filter(pc.field("wiki").isin(list(wanted)))
    table = load_id_table(files_in(id_paths(job)), wikis, wanted)
    if keep_in and {*wanted} == {*wikis}:
        write_table(keep_in / SAVED, table.replace_schema_metadata({METADATA_KEY: sources}))
    return table
