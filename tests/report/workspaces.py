"""Workspaces whose predictions are written down, so that every figure can be worked out by hand."""

from typing import NamedTuple

import msgspec
import pyarrow.parquet as pq

from tests.wikis import write_dump
from wikityper.classifier.decisions import Choice
from wikityper.common.files import write_json
from wikityper.corpus.article import Article
from wikityper.pipeline.predictions import output
from wikityper.pipeline.settings.options import Options, saved_job
from wikityper.pipeline.stages.ingest import ingest
from wikityper.pipeline.workspace import Workspace

MARKUP = '</script><img src=x onerror="document.title=1">'
TAXONOMY = (
    "id\tparent\tname\nlife\t\t生物\nbird\tlife\tطائر\n"
    f"tree\tlife\t{MARKUP}\nplace\t\tPlace\nriver\tplace\t{'Long' * 30}\n"
)


class Row(NamedTuple):
    title: str
    given: dict[str, float]
    gold: tuple[str, ...] = ()
    source: str = "model"
    qid: str | None = None
    page_id: int | None = None  # by default its place, from 1


def typed_workspace(folder, wikis, taxonomy=TAXONOMY):
    """`wikis` has the rows of each; gold types become test labels. No taxonomy means ENE."""
    wikis = {
        wiki: [row._replace(page_id=row.page_id or n) for n, row in enumerate(rows, 1)]
        for wiki, rows in wikis.items()
    }
    labels = ""
    for wiki, rows in wikis.items():
        pages = [
            {"id": r.page_id, "title": r.title, "text": "a", "language": wiki[:2]}
            | ({"wikibase_item": r.qid} if r.qid else {})
            for r in rows
        ]
        write_dump(folder / "dumps", pages, wiki)
        labels += "".join(f"{wiki}\t{r.page_id}\t{type_}\n" for r in rows for type_ in r.gold)
    given = {"dump": [folder / "dumps"]}
    if labels:
        (folder / "test.tsv").write_text(f"wiki\tpage_id\tlabel\n{labels}")
        given["test_labels"] = [folder / "test.tsv"]
    if taxonomy:
        (folder / "taxonomy.tsv").write_text(taxonomy, "utf-8")
        given["taxonomy"] = str(folder / "taxonomy.tsv")
    workspace = Workspace(folder / "ws")
    with workspace.writing():
        (options := Options(workspace)).update(given)
        options.save()
        ingest(job := saved_job(workspace))
    types = job.taxonomy()
    saved = {"taxonomy": {"name": types.name, "nodes": msgspec.to_builtins(types.nodes)}}
    write_json(workspace.model / "classifier.json", saved)
    workspace.predictions.mkdir()
    for wiki, rows in wikis.items():
        table = output.table([_typed(wiki, row, types) for row in rows], types)
        pq.write_table(table, workspace.predictions / f"{wiki}.parquet", row_group_size=3)
    return job


def _typed(wiki, row, taxonomy):
    article = Article(wiki=wiki, page_id=row.page_id, title=row.title, qid=row.qid)
    choice = Choice(
        [taxonomy.position[id_] for id_ in row.given], [*row.given.values()], None, None
    )
    return output.Typed(article, choice, row.source)
