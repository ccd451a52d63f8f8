"""wikityper beside its peers, as Markdown: `python -m benchmarks.accuracy DATA WORK`.

Each system's answers are kept in WORK, so a stopped benchmark carries on. Delete one to redo it.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks import metrics
from benchmarks.datasets import (
    DATASETS,
    Pages,
    options_of,
    parser_with_folders,
    wikityper,
    without_base,
)
from benchmarks.peers import linear
from benchmarks.peers.finetuned import finetuned
from wikityper.extractors.encoder import DEFAULT_MODEL
from wikityper.pipeline.workspace import Workspace

PEERS: dict[str, Callable[[Pages], np.ndarray]] = {
    "fasttext": linear.fast_text,
    "tfidf-svm": linear.tfidf_svm,
    "frozen-minilm": linear.frozen_minilm,
    "finetuned": finetuned,
    "combined-svm": linear.combined_svm,
}
RECIPES = {
    "fast": [],
    # With an encoder that two cores can tune.
    "best": ["--set", f"text.model={DEFAULT_MODEL}", "--set", "text.learning_rate=1e-4"],
}
WITHOUT_LABELS = ("zhwiki", "jawiki", "ruwiki", "arwiki")


def answers(system: str, name: str, pages: Pages, data: Path, work: Path) -> dict[str, np.ndarray]:
    """`chosen` marks the types given to each test page; wikityper also gives their `scores`."""
    saved = work / f"{name}-{system}.npz"
    if not saved.exists():
        if system in PEERS:
            np.savez(saved, chosen=PEERS[system](pages))
        else:
            root = work / f"{name}-{system}"
            options = [*RECIPES[system], *(without_base(name) if system == "best" else ())]
            wikityper("run", root, *options_of(name, data), "--recipe", system, *options)
            scores = scores_in(Workspace(root), pages)
            np.savez(saved, chosen=scores >= 0, scores=scores)
    return dict(np.load(saved))


def scores_in(workspace: Workspace, pages: Pages) -> np.ndarray:
    """The score of each type that a test page was given, and -1 for the others."""
    types = pq.read_table(sorted(workspace.predictions.glob("*.parquet")))["types"]
    scores = np.full((len(pages.test), len(pages.taxonomy)), -1.0)
    for row, given in zip(
        scores, types.filter(pages.used).take(pages.test).to_pylist(), strict=True
    ):
        row[[pages.taxonomy.position[each["id"]] for each in given]] = [e["score"] for e in given]
    return scores


def row(system: str, pages: Pages, chosen: np.ndarray, scores: np.ndarray | None = None) -> str:
    gold = pages.targets(pages.test)
    low, high = metrics.interval(gold, chosen, pages.entities[pages.test])
    far = np.array([pages.articles[row].wiki in WITHOUT_LABELS for row in pages.test])
    error = None if scores is None else metrics.calibration_error(scores[chosen], gold[chosen])
    cells = [
        system,
        f"{metrics.micro_f1(gold, chosen):.1f} ({low:.1f}–{high:.1f})",
        f"{metrics.macro_f1(gold, chosen):.1f}",
        f"{metrics.hierarchical_f1(gold, chosen, pages.taxonomy):.1f}",
        f"{metrics.micro_f1(gold[far], chosen[far]):.1f}" if far.any() else "",
        "" if error is None else f"{error:.3f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = parser_with_folders(__doc__)
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument(
        "--systems", nargs="+", choices=[*PEERS, *RECIPES], default=[*PEERS, *RECIPES]
    )
    arguments = parser.parse_args()
    for name in arguments.datasets:
        root = arguments.work / f"{name}-fast"
        wikityper("extract", root, *options_of(name, arguments.data))
        pages = Pages(Workspace(root))
        print(f"\n{name}: {len(pages.test):,} test pages\n")
        print("| System | Micro-F1 | Macro-F1 | Hierarchical F1 | zh, ja, ru, ar | ECE |")
        print("| --- " * 6 + "|")
        for system in arguments.systems:
            found = answers(system, name, pages, arguments.data, arguments.work)
            print(row(system, pages, **found), flush=True)


if __name__ == "__main__":
    main()
