"""A wiki's articles, offered to the wikipedia2vec package in place of its own dump database.

That spares it writing and parsing XML, and serves the dumps that hold no wikitext.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from wikipedia2vec.dump_db import Paragraph, WikiLink

_QUALIFIER = re.compile(r" \(.*\)$")


class DumpDB:
    """What the package asks of a `DumpDB`, from an Arrow file of titles, texts, links, anchors."""

    uuid = dump_file = language = ""

    def __init__(self, path: Path):
        self._path = path
        self._table = pa.ipc.open_file(pa.memory_map(str(path))).read_all()
        self._rows = {title: row for row, title in enumerate(self._table["title"].to_pylist())}

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return DumpDB, (self._path,)

    def page_size(self) -> int:
        return len(self._rows)

    def titles(self) -> Iterator[str]:
        return iter(self._rows)

    def redirects(self) -> list[tuple[str, str]]:
        return []  # links were resolved at ingest

    def links(self, title: str) -> list[str]:
        return self._table["links"][self._rows[title]].as_py()

    def get_paragraphs(self, title: str) -> list[Paragraph]:
        """The text, with each link at the next place that has its words.

        Links that are not in the text, such as an infobox's, count without having a context.
        """
        page = self._table.slice(self._rows[title], 1).to_pylist()[0]
        text, links = page["text"], page["links"]
        anchors = page["anchors"] if len(page["anchors"]) == len(links) else [""] * len(links)
        placed, unplaced, end = [], [], 0
        for target, anchor in zip(links, anchors, strict=True):
            words = anchor or _QUALIFIER.sub("", target)
            start = text.find(words, end)
            if start < 0:
                start = text.find(words)
            if start < 0:
                unplaced.append(WikiLink(target, "", 0, 0))
            else:
                end = start + len(words)
                placed.append(WikiLink(target, words, start, end))
        return [Paragraph(text, placed, True), Paragraph("", unplaced, False)]
