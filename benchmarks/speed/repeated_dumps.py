"""Dumps of real pages repeated under new ids and titles, so that start-up does not decide."""

import bz2
import json
import random
import re
from collections.abc import Callable
from pathlib import Path

from isal import igzip

from wikityper.common.files import write_bytes
from wikityper.corpus.article import from_batch
from wikityper.corpus.dumps import find_dumps, read_dump

ENGLISH = "formats/xml/enwiki-latest-pages-articles1*"
XML_COPIES, OPENING_COPIES, WHOLE_COPIES = 8, 24, 36


def english_xml(data: Path, work: Path) -> Path:
    """One bzip2 stream, as Wikimedia's `pages-articles` is."""

    def content() -> bytes:
        xml = bz2.decompress(next(data.glob(ENGLISH)).read_bytes()).decode()
        pages = re.findall(r"(?s)  <page>.*?</page>\n", xml) * XML_COPIES
        renamed = (
            re.sub(r"(?s)</title>(.*?)<id>\d+", rf" {number}</title>\1<id>{number}", page, count=1)
            for number, page in enumerate(pages, 1)
        )
        head = xml[: xml.index("  <page>")]
        return bz2.compress(f"{head}{''.join(renamed)}</mediawiki>\n".encode())

    return _made(work / "enwiki-repeated.xml.bz2", content)


def openings(data: Path, work: Path) -> Path:
    def content() -> bytes:
        lines = igzip.decompress(next(data.glob("typed/dumps/enwiki-*")).read_bytes()).splitlines()
        return _cirrus(list(map(json.loads, lines[1::2])) * OPENING_COPIES)

    return _made(work / "enwiki-openings.json.gz", content)


def whole_articles(data: Path, work: Path) -> Path:
    """The XML dump's articles as CirrusSearch records, with their wikitext."""

    def content() -> bytes:
        chunks = read_dump(*find_dumps(list(data.glob(ENGLISH))))
        pages = [
            {
                "wiki": article.wiki,
                "language": article.language,
                "namespace": 0,
                "title": article.title,
                "text": article.text.replace("\n", " "),
                "opening_text": article.text.partition("\n")[0],
                "source_text": article.wikitext,
                "category": article.categories,
                "template": [f"Template:{name}" for name in article.templates],
                "outgoing_link": sorted({link.replace(" ", "_") for link in article.links}),
            }
            for chunk in chunks
            for article in from_batch(chunk.articles)
        ]
        return _cirrus(pages * WHOLE_COPIES)

    return _made(work / "enwiki-whole.json.gz", content)


def _cirrus(pages: list[dict]) -> bytes:
    """In no order of ids, as published."""
    ids = random.Random(0).sample(range(1, len(pages) + 1), len(pages))
    records = (
        record
        for id_, page in zip(ids, pages, strict=True)
        for record in ({"index": {"_id": str(id_)}}, page | {"title": f"{page['title']} {id_}"})
    )
    return igzip.compress("".join(f"{json.dumps(record)}\n" for record in records).encode())


def _made(path: Path, content: Callable[[], bytes]) -> Path:
    if not path.exists():
        write_bytes(path, content())
    return path
