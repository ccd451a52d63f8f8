"""The Python interface. What is slow to import is imported when it is first needed."""

import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from wikityper.common.batches import batched
from wikityper.common.errors import InputError, did_you_mean
from wikityper.common.files import read_json
from wikityper.corpus.article import Article
from wikityper.corpus.corpus import open_corpus
from wikityper.corpus.media import Media
from wikityper.pipeline.model.documents import Document, Result, result_of
from wikityper.pipeline.workspace import MANIFEST, Workspace, means_base_model
from wikityper.pipeline.workspace.status import status

if TYPE_CHECKING:
    from wikityper.extractors.runtime import Precision
    from wikityper.pipeline.model.inference import Model

StrPath = str | os.PathLike[str]
Paths = StrPath | Sequence[StrPath]
Articles: TypeAlias = Iterable[Document | Mapping[str, Any]] | pa.Table

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class Typer:
    """A trained model. Calls from several threads take turns."""

    def __init__(self, model: "Model"):
        self._model, self._turn = model, threading.Lock()

    def type(self, articles: Articles) -> list[Result]:
        """A result for each article: a `Document`, a mapping with its fields, or a table's row."""
        if isinstance(articles, Mapping | Document | str):
            raise InputError('give a list of articles, such as [{"title": ..., "text": ...}]')
        from wikityper.pipeline.model.inference import ARTICLES_PER_BATCH

        taxonomy = self._model.classifier.taxonomy
        batches = batched(_articles(articles), ARTICLES_PER_BATCH)
        first, media = next(batches, []), Media({}, [])
        with self._turn:
            if len(first) < ARTICLES_PER_BATCH:  # not worth starting threads for
                choices = self._model.choices(first, media)
            else:
                with closing(self._model.stream(chain([first], batches), media)) as answers:
                    choices = [choice for _, each in answers for choice in each]
        return [result_of(choice, taxonomy) for choice in choices]

    def close(self) -> None:
        """Stop the browsers of the screenshot aspect, and close the model's files."""
        self._model.close()

    def __enter__(self) -> "Typer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _articles(articles: Articles) -> Iterator[Article]:
    if isinstance(articles, pa.Table):
        used = articles.select([n for n in articles.column_names if n in Document.model_fields])
        articles = (row for batch in used.to_batches(1024) for row in batch.to_pylist())
    for number, article in enumerate(articles):
        try:
            yield Document.model_validate(article).article()
        except ValidationError as error:
            fault = error.errors()[0]
            cause = ": ".join([*map(str, fault["loc"]), fault["msg"]])
            raise InputError(cause, place=f"article {number}") from None


def load(
    model: StrPath | None = None,
    *,
    revision: str | None = None,
    device: str = "auto",
    precision: "Precision" = "auto",
    cascade: bool = True,
) -> Typer:
    """The base model; or a workspace, a model folder or a name on Hugging Face at a `revision`."""
    from wikityper.extractors.runtime import Runtime
    from wikityper.pipeline.model.files import download_model
    from wikityper.pipeline.model.inference import Model

    if model is None or means_base_model(Path(model)):
        return Typer(Model(None, Runtime.choose(device, precision)))
    folder = Path(model).expanduser()
    if not folder.is_dir():
        if not (isinstance(model, str) and _HUB_NAME.fullmatch(model)) or folder.parent.is_dir():
            raise InputError("no such folder", folder)
        folder = download_model(model, revision)
    elif Workspace(folder).exists():
        folder = Workspace(folder).model
    elif not (folder / MANIFEST).is_file():
        raise InputError("neither a workspace nor a model folder", folder)
    return Typer(Model(folder.absolute(), Runtime.choose(device, precision), cascade))


class Outputs:
    """What a workspace holds. Tables are read into memory: for millions, ask wiki by wiki."""

    def __init__(self, workspace: Workspace):
        self._workspace = workspace.require()

    @property
    def last_run(self) -> dict[str, Any] | None:
        """What run.json holds."""
        return read_json(self._workspace.last_run)

    def status(self) -> dict[str, Any]:
        return status(self._workspace)

    def articles(self, wiki: str | None = None, columns: Sequence[str] | None = None) -> pa.Table:
        return self._read(self._workspace.corpus, wiki, columns).replace_schema_metadata()

    def predictions(self, wiki: str | None = None) -> pa.Table:
        return self._read(self._workspace.predictions, wiki)

    def features(self, aspect: str, wiki: str | None = None) -> pa.Table:
        """`wiki`, `page_id`, `present` and `vector`, of the pages whose rows are computed."""
        from wikityper.pipeline.branch import Branch, fetch_all
        from wikityper.pipeline.settings.options import saved_job

        stored = Branch.load(self._workspace, aspect).stored(saved_job(self._workspace).store())
        pages = self._read(self._workspace.keys / aspect, wiki, ["wiki", "page_id", "key"])
        pages = pages.filter(stored.holds(pages["key"].to_numpy()))
        if not len(pages):
            raise InputError(f"no row of {aspect!r} is computed: run `wikityper extract` first")
        parts = [part.to_arrow() for part in fetch_all(stored, pages["key"].to_numpy())]
        vectors = pa.concat_tables(parts)
        names = ["wiki", "page_id", *vectors.column_names]
        return pa.table([pages["wiki"], pages["page_id"], *vectors.columns], names)

    def _read(
        self, folder: Path, wiki: str | None, columns: Sequence[str] | None = None
    ) -> pa.Table:
        wikis = list(open_corpus(self._workspace.corpus))
        if wiki is not None and wiki not in wikis:
            hint = did_you_mean(wiki, wikis) or f"; it has {', '.join(wikis)}"
            raise InputError(f"the workspace has no wiki {wiki!r}{hint}")
        files = [folder / f"{name}.parquet" for name in wikis if wiki in (None, name)]
        if missing := [file for file in files if not file.exists()]:
            raise InputError("no run has made this yet", missing[0])
        return pa.concat_tables(pq.read_table(file, columns=columns) for file in files)


def open_workspace(workspace: StrPath) -> Outputs:
    return Outputs(Workspace(Path(workspace).expanduser()))


def run(
    workspace: StrPath,
    *,
    dump: Paths | None = None,
    labels: Paths | None = None,
    test_labels: Paths | None = None,
    pictures: Paths | None = None,
    triples: Paths | None = None,
    ids: Paths | None = None,
    wiki: str | None = None,
    taxonomy: StrPath | None = None,
    recipe: str | None = None,
    aspects: Sequence[str] | None = None,
    limit: int | None = None,
    allow_partial: bool | None = None,
    settings: Mapping[str, object] | None = None,
    refit: bool = False,
) -> Outputs:
    """As `wikityper run`. `settings` are those of `--set`, such as {"text.max_tokens": 128}."""
    from wikityper.flows.run import run as run_flow

    options = {
        "dump": dump,
        "labels": labels,
        "test_labels": test_labels,
        "pictures": pictures,
        "triples": triples,
        "ids": ids,
        "wiki": wiki,
        "taxonomy": taxonomy,
        "recipe": recipe,
        "aspects": aspects,
        "limit": limit,
        "allow_partial": allow_partial,
        **(settings or {}),
    }
    given = {name: _plain(value) for name, value in options.items() if value is not None}
    root = Workspace(Path(workspace).expanduser())
    run_flow(root, given, "predict", refit)
    return Outputs(root)


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
