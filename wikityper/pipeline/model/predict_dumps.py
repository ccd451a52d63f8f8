"""Types other dumps with a workspace's model, leaving the workspace as it is."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from wikityper.common.errors import InputError
from wikityper.common.progress import progress
from wikityper.corpus.corpus import Corpus, Wiki, open_corpus
from wikityper.corpus.snapshots.linking import ID_TABLE
from wikityper.pipeline.job import Job
from wikityper.pipeline.model.inference import ARTICLES_PER_BATCH, Model
from wikityper.pipeline.predictions import output
from wikityper.pipeline.predictions.output import Typed
from wikityper.pipeline.settings.options import saved_job
from wikityper.pipeline.stages.id_table import id_table_of
from wikityper.pipeline.stages.ingest import dumps_by_wiki, snapshot_builder
from wikityper.pipeline.workspace import Workspace


def type_with_base(given: Mapping[str, Any], paths: Sequence[Path]) -> Iterator[bytes]:
    """Type dumps with the base model, in a temporary workspace that has only these options."""
    with tempfile.TemporaryDirectory() as folder:
        job = saved_job(Workspace(Path(folder)), given)
        if job.taxonomy().ene_version != 8:
            raise InputError("the base model gives ENE v8; `wikityper run` takes other taxonomies")
        yield from type_dumps(job, Model(None, job.runtime(), config=job.config), paths)


def type_dumps(job: Job, model: Model, paths: Sequence[Path]) -> Iterator[bytes]:
    """JSON lines, a batch at a time. Every file is read before the first line is given."""
    with closing(model), tempfile.TemporaryDirectory() as scratch:
        corpus = _ingest(job, paths, Path(scratch))
        media, fields = job.media(corpus), sorted({*output.FIELDS, *model.fields})
        with progress("predict", corpus.size) as bar:
            batches = corpus.articles(fields, ARTICLES_PER_BATCH)
            with closing(model.stream(batches, media)) as answers:
                for articles, choices in answers:
                    pages = map(Typed, articles, choices)
                    yield output.json_lines(pages, model.classifier.taxonomy)
                    bar.update(len(articles))


def _ingest(job: Job, paths: Sequence[Path], folder: Path) -> Corpus:
    """Links may lead to pages that only the workspace has, so its ids and redirects serve too."""
    stored, dumps = job.corpus(), dumps_by_wiki(paths, job.config.wiki)
    builder = snapshot_builder(job, folder, partial(id_table_of, job, stored, dumps))
    given = builder.id_table

    def id_table(wiki: str) -> pa.Table:
        return pa.concat_tables([given(wiki), *([_ids(stored[wiki])] if wiki in stored else [])])

    builder = replace(builder, id_table=id_table, redirects_from=stored.get)
    for files in dumps.values():
        builder.build_newest(files, None)
    return open_corpus(folder)


def _ids(wiki: Wiki) -> pa.Table:
    known = {field: wiki.column(field) for field in ("title", "qid")}
    return pa.table(
        [known.get(f.name, pa.nulls(wiki.size, f.type)) for f in ID_TABLE], schema=ID_TABLE
    )
