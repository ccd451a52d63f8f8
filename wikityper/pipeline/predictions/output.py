"""Typed pages as JSON lines in SHINRA's submission format, and as Arrow tables."""

from collections.abc import Iterable, Sequence

import msgspec
import pyarrow as pa

from wikityper.classifier.decisions import Choice
from wikityper.corpus.article import Article
from wikityper.corpus.labels.splits import Source
from wikityper.corpus.taxonomy import Taxonomy
from wikityper.pipeline.model.documents import result_of

_TYPE = pa.struct([("id", pa.string()), ("name", pa.string()), ("score", pa.float32())])
SCHEMA = pa.schema(
    [
        ("wiki", pa.string()),
        ("page_id", pa.int64()),
        ("title", pa.string()),
        ("qid", pa.string()),
        ("types", pa.list_(_TYPE)),
        ("ancestor", _TYPE),
        ("source", pa.string()),
    ]
)
FIELDS = ("wiki", "page_id", "title", "qid")


class Typed(msgspec.Struct, gc=False):
    article: Article
    choice: Choice
    source: Source = "model"


def json_lines(pages: Iterable[Typed], taxonomy: Taxonomy) -> bytes:
    def record(page: Typed) -> dict[str, object]:
        types, ancestor = result_of(page.choice, taxonomy)
        return {
            "pageid": page.article.page_id,
            "title": page.article.title,
            "ENEs": [{"ENE_id": id_, "ENE_name": name, "score": p} for id_, name, p in types],
            "ancestor": ancestor and ancestor._asdict(),
            "source": page.source,
            "wiki": page.article.wiki,
        }

    return msgspec.json.Encoder().encode_lines(list(map(record, pages)))


def table(pages: Sequence[Typed], taxonomy: Taxonomy) -> pa.Table:
    columns = [[getattr(page.article, field) for page in pages] for field in FIELDS]
    types, ancestors = zip(*(result_of(page.choice, taxonomy) for page in pages), strict=True)
    return pa.table([*columns, types, ancestors, [page.source for page in pages]], schema=SCHEMA)
