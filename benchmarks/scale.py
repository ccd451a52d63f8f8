"""Time and memory as the corpus grows: `python -m benchmarks.scale DATA WORK [COPIES...]`.

Runs on varied copies of typed/ with a tiny encoder, so that the pipeline is what is measured.
"""

import json
import random
import shutil
import subprocess
from pathlib import Path

from benchmarks.datasets import COMMAND, job_of, options_of, parser_with_folders, wikityper
from tests.tiny import write_encoder
from tests.wikis import write_dump
from wikityper.corpus.article import Article


def labelled_articles(data: Path, root: Path) -> list[tuple[Article, list[str]]]:
    wikityper("ingest", root, *options_of("ene", data))
    job = job_of(root)
    labels, nodes = job.labels(), job.taxonomy().nodes
    articles = job.corpus().each_article(("title", "text", "links"))
    return [
        (article, [nodes[n].id for n in labels.sets[code]])
        for article, code in zip(articles, labels.known, strict=True)
    ]


def write_copies(pages: list[tuple[Article, list[str]]], copies: int, folder: Path) -> None:
    """In no order, as Cirrus dumps come. Each copy loses a tenth of its words."""
    chance, ids = random.Random(0), list(range(copies * len(pages)))
    chance.shuffle(ids)

    def varied(number: int) -> dict[str, object]:
        article, _ = pages[number % len(pages)]
        text = " ".join(word for word in article.text.split() if chance.random() > 0.1)
        title = f"{article.title} {number}"
        return {"id": number + 1, "title": title, "text": text, "outgoing_link": article.links}

    write_dump(folder / "dumps", map(varied, ids))
    rows = (f"{n + 1}\t{label}\n" for n in ids for label in pages[n % len(pages)][1])
    (folder / "labels.tsv").write_text("page_id\tlabel\n" + "".join(rows))


def main() -> None:
    parser = parser_with_folders(__doc__)
    parser.add_argument("copies", type=int, nargs="*", default=[1, 10])
    arguments = parser.parse_args()
    pages = labelled_articles(arguments.data, arguments.work / "source")
    encoder = write_encoder(arguments.work / "encoder", [page.text for page, _ in pages[::50]])
    for copies in arguments.copies:
        folder = arguments.work / str(copies)
        shutil.rmtree(folder, ignore_errors=True)
        write_copies(pages, copies, folder)
        inputs = ["--dump", folder / "dumps", "--labels", folder / "labels.tsv"]
        inputs += ["--aspects", "lexical,text"]
        command = [COMMAND, "run", folder / "ws", *inputs, "--set", f"text.model={encoder}"]
        gnu_time = ["time", "--format", "%M", "--output", folder / "peak"]
        subprocess.run([*gnu_time, *command], check=True, stdout=subprocess.DEVNULL)
        record = json.loads((folder / "ws" / "run.json").read_text())
        stages = ", ".join(f"{s['name']} {s['seconds']:.1f}" for s in record["stages"])
        peak = int((folder / "peak").read_text()) / 1e6
        print(
            f"{copies * len(pages):,} articles: {record['seconds']:.0f} s ({stages}), {peak:.2f} GB"
        )


if __name__ == "__main__":
    main()
