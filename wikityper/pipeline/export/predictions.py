"""The predictions that are to be exported."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from wikityper.common.errors import InputError
from wikityper.corpus.io.tables import wiki_among
from wikityper.pipeline.model.documents import Type
from wikityper.pipeline.workspace import Workspace


class Prediction(NamedTuple):
    page_id: int
    title: str
    qid: str | None
    source: str
    types: list[Type]


@dataclass(frozen=True)
class Predictions:
    """The files stay open, so a run that replaces them meanwhile changes nothing here."""

    workspace: Workspace
    files: dict[str, pq.ParquetFile]
    min_score: float

    def pages(self, wiki: str) -> Iterator[Prediction]:
        """With a `min_score`, only the types that reach it and the pages that have one."""
        file = self.files[wiki]
        for group in range(file.num_row_groups):
            with _reading(self.workspace.predictions / f"{wiki}.parquet"):
                table = file.read_row_group(group, Prediction._fields)
            lists = table["types"].combine_chunks()
            ids, names, scores = lists.flatten().flatten()
            # Round again, since float32 turns 0.9 into 0.8999999.
            rounded = scores.to_numpy().astype(np.float64).round(4).tolist()
            types = list(map(Type, ids.to_pylist(), names.to_pylist(), rounded))
            ends = lists.value_lengths().to_numpy().cumsum().tolist()
            rows = zip(*table.drop_columns("types").to_pydict().values(), strict=True)
            for row, start, end in zip(rows, [0, *ends], ends, strict=False):
                kept = [type_ for type_ in types[start:end] if type_.score >= self.min_score]
                if kept or not self.min_score:
                    yield Prediction._make((*row, kept))


@contextmanager
def open_predictions(
    workspace: Workspace, wikis: Sequence[str], min_score: float
) -> Iterator[Predictions]:
    """Of these wikis, or of all when none is named."""
    paths = {path.stem: path for path in sorted(workspace.predictions.glob("*.parquet"))}
    if not paths:
        raise InputError("there are no predictions yet: run `wikityper run` first", workspace.root)
    wanted = {wiki_among(name, paths) or name for name in wikis}
    if unknown := sorted(wanted - paths.keys()):
        cause = f"there are no predictions for {unknown[0]!r}, only for {', '.join(paths)}"
        raise InputError(cause, workspace.root)
    with ExitStack() as stack:
        files = {}
        for name in sorted(wanted or paths):
            with _reading(paths[name]):
                files[name] = stack.enter_context(pq.ParquetFile(paths[name], pre_buffer=False))
        yield Predictions(workspace, files, min_score)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(
            f"the file cannot be read ({error}); delete it and run again", path
        ) from error
