"""Real wikis typed with no labels, beside the peers: `python -m benchmarks.wild DATA WORK`.

The peers learn from the base model's teaching examples, and are tuned on `wild/dev`. Their answers
are kept in WORK, so a stopped benchmark carries on.
"""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks import metrics
from benchmarks.datasets import Pages, job_of, parser_with_folders, wikityper
from benchmarks.peers import linear
from benchmarks.peers.finetuned import finetuned
from teaching.lessons import read_lessons
from wikityper.corpus.labels.matching import UNLABELLED
from wikityper.corpus.taxonomy.files import load_ene
from wikityper.extractors.basemodel.excerpt import FIELDS, Excerpt, excerpt_of
from wikityper.extractors.lexical.terms import UNSPACED

WIKIS = ("simplewiki", "enwiki", "dewiki", "frwiki", "ruwiki", "jawiki")
SURE = 0.9
PEERS: dict[str, Callable[[Pages], np.ndarray]] = {
    "fasttext": linear.fast_text,
    "tfidf-svm": linear.tfidf_svm,
    # What two cores can tune on so many examples.
    "finetuned": partial(
        finetuned,
        layers=4,
        max_tokens=32,
        epochs=2,
        learning_rate=4e-4,
        dropout=0,
        mean_pooling=True,
    ),
}
_UNSPACED = re.compile(f"[{''.join(f'{chr(a)}-{chr(b - 1)}' for a, b in UNSPACED)}]")


def dump_of(wiki: str, data: Path) -> Path:
    if wiki == "ltgwiki":
        return next(data.glob("formats/xml/smallwiki-*"))
    return data / "wild" / "wikis" / f"{wiki}-pages-articles.xml.bz2"


class WildPages(Pages):
    """The teaching examples, then the pages to tune on, then those to score."""

    def __init__(self, data: Path, work: Path):
        self.taxonomy = load_ene(8)
        parts = [[(each.excerpt, each.types) for each in read_lessons(data / "wild" / "pool")]]
        dumps = [dump_of(wiki, data) for wiki in WIKIS]
        for split in ("dev", "test"):
            labels = [data / "wild" / split / f"{wiki}.tsv" for wiki in WIKIS]
            wikityper("ingest", work / "peers", "--dump", *dumps, "--test-labels", *labels)
            job = job_of(work / "peers")
            codes, sets = job.labels().test, job.labels().sets
            articles = list(job.corpus().each_article(["wiki", *FIELDS], codes != UNLABELLED))
            types = [sets[code] for code in codes[codes != UNLABELLED]]
            parts.append(list(zip(map(excerpt_of, articles), types, strict=True)))
        self.test_wikis = np.array([article.wiki for article in articles])
        self.excerpts, self.types = zip(*(pair for part in parts for pair in part), strict=True)
        ends = np.cumsum([len(part) for part in parts])
        self.train, self.validation, self.test = np.split(np.arange(ends[-1]), ends[:-1])
        self.known = self.train

    def written_for(self, peer: str) -> "WildPages":
        self.texts = [_text(each, spaced=peer != "finetuned") for each in self.excerpts]
        return self


def _text(excerpt: Excerpt, spaced: bool) -> str:
    """What the base model reads. Peers that split at spaces get a word for each Han character."""
    rest = excerpt.text[len(excerpt.opening) :]
    parts = [excerpt.title, excerpt.opening, *excerpt.categories, *excerpt.templates, rest]
    text = ". ".join(parts)
    return _UNSPACED.sub(r" \g<0>_ ", text) if spaced else text


def peer_scores(peers: list[str], data: Path, work: Path) -> dict[str, list[str]]:
    pages, rows = WildPages(data, work), {}
    gold = pages.targets(pages.test)
    for peer in peers:
        if not (saved := work / f"wild-{peer}.npy").exists():
            np.save(saved, PEERS[peer](pages.written_for(peer)))
        chosen = np.load(saved)
        pairs = [(gold[own], chosen[own]) for own in (pages.test_wikis == w for w in WIKIS)]
        rows[peer] = [f"{metrics.micro_f1(*p):.1f} / {metrics.macro_f1(*p):.1f}" for p in pairs]
    return rows


def own_scores(root: Path, dump: Path, labels: Path, *options: object) -> dict[str, str]:
    """Of one run through the installed command."""
    wikityper("run", root, "--dump", dump, "--test-labels", labels, *options)
    job = job_of(root)
    taxonomy, codes, sets = job.taxonomy(), job.labels().test, job.labels().sets
    types = pq.read_table(sorted(job.workspace.predictions.glob("*.parquet")))["types"]
    rows = np.flatnonzero(codes != UNLABELLED)
    gold, scores = np.zeros((len(rows), len(taxonomy)), bool), np.zeros((len(rows), len(taxonomy)))
    for number, given in enumerate(types.take(rows).to_pylist()):
        gold[number, list(sets[codes[rows[number]]])] = True
        for each in given:
            scores[number, taxonomy.position[each["id"]]] = max(each["score"], 1e-6)
    record, sure = json.loads(job.workspace.last_run.read_text()), scores >= SURE
    low, high = metrics.interval(gold, scores > 0, rows)
    return {
        "pages": f"{len(rows)}",
        "micro-F1": f"{record['test']['f1']:.1f} ({low:.0f}–{high:.0f})",
        "macro-F1": f"{metrics.macro_f1(gold, scores > 0):.1f}",
        "implied accuracy": f"{record['estimate']['accuracy']:.1f}",
        f"scored {SURE} or more": f"{sure.sum() / len(rows):.0%}",
        "of those, right": f"{gold[sure].mean():.1%}" if sure.any() else "",
        "seconds": f"{record['seconds']:.0f}",
    }


def _print(header: list[str], rows: dict[str, list[str]]) -> None:
    lines = [["", *header], ["---"] * (len(header) + 1), *([k, *v] for k, v in rows.items())]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)


def main() -> None:
    parser = parser_with_folders(__doc__)
    parser.add_argument("--wikis", nargs="*", default=[*WIKIS, "ltgwiki", "own"])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--split", choices=["dev", "test"], default="test", help="for wikityper")
    arguments = parser.parse_args()
    data, work, split = arguments.data, arguments.work, arguments.split
    results = {}
    for wiki in arguments.wikis:
        if wiki == "own":
            own = data / "wild" / "own"
            inputs = (
                dump_of("enwiki", data),
                own / f"{split}.tsv",
                "--taxonomy",
                own / "taxonomy.csv",
            )
        else:
            inputs = dump_of(wiki, data), data / "wild" / split / f"{wiki}.tsv"
        results[wiki] = own_scores(work / wiki, *inputs)
    if results:
        _print([*next(iter(results.values()))], {k: [*v.values()] for k, v in results.items()})
    if arguments.peers:
        print("Micro-F1 / macro-F1 of the peers\n")
        _print(list(WIKIS), peer_scores(arguments.peers, data, work))


if __name__ == "__main__":
    main()
