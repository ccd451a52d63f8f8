"""What each aspect is worth on real data: `python -m benchmarks.aspects DATA WORK [PART...]`.

`ablate` measures on validation labels; `alone` and `cross-validation` score
labels that the run never saw.
"""

import json
import random
from collections.abc import Sequence
from pathlib import Path

from benchmarks.datasets import options_of, parser_with_folders, wikityper
from wikityper.extractors.encoder import DEFAULT_MODEL

FOLDS = 4


def subset_options(data: Path, codes: Sequence[str] = ("de", "fr", "es")) -> list[object]:
    """Some wikis of typed/, with ENE labels."""
    dumps = [file for code in codes for file in data.glob(f"typed/dumps/{code}wiki*")]
    return [*options_of("ene", data)[2:], "--dump", *dumps]


def illustrated_options(data: Path, work: Path) -> list[object]:
    (taxonomy := work / "records.tsv").write_text("id\tparent\nAlbum\t\nSong\t\n")
    return ["--dump", *data.glob("illustrated/*.zim"), "--taxonomy", taxonomy]


def test_score(workspace: Path) -> dict[str, float]:
    return json.loads((workspace / "run.json").read_text())["test"]


def alone(data: Path, work: Path) -> None:
    runs = [
        ("graph", "subset", subset_options(data)),
        ("hierarchy", "subset", subset_options(data)),
        ("links", "schools", options_of("schools", data)),
    ]
    for aspect, name, options in runs:
        wikityper("run", work / name, *options, "--aspects", aspect)
        print(f"{aspect} alone on {name}: test F1 {test_score(work / name)['f1']:.1f}")


def cross_validation(data: Path, work: Path) -> None:
    header, *rows = (data / "illustrated/labels.tsv").read_text().splitlines()
    random.Random(0).shuffle(rows)
    train, test, workspace = work / "train.tsv", work / "test.tsv", work / "folds"
    options = [*illustrated_options(data, work), "--labels", train, "--test-labels", test]
    for aspect in ("screenshot", "visual"):
        right = pages = 0.0
        for fold in range(FOLDS):
            held = rows[fold::FOLDS]
            train.write_text("\n".join([header, *(row for row in rows if row not in held)]))
            test.write_text("\n".join([header, *held]))
            wikityper("run", workspace, *options, "--aspects", aspect)
            score = test_score(workspace)
            right, pages = right + score["f1"] * score["pages"], pages + score["pages"]
        print(f"{aspect} alone on illustrated: F1 {right / pages:.1f} on {pages:.0f} pages")


def german_options(data: Path) -> list[object]:
    return [*subset_options(data, ["de"]), "--set", "train.validation_share=0.3"]


def ablate(data: Path, work: Path) -> None:
    labels = ["--labels", data / "illustrated/labels.tsv", "--set", "train.validation_share=0.4"]
    runs = {
        "german": (german_options(data), "relations,graph,links,screenshot"),
        "schools": (options_of("schools", data), "links"),
        "illustrated": ([*illustrated_options(data, work), *labels], "links,screenshot,visual"),
    }
    for name, (options, aspects) in runs.items():
        wikityper(
            "extract", work / name, *options, "--aspects", f"lexical,text,hierarchy,{aspects}"
        )
        print(f"{name}\n{wikityper('ablate', work / name)}")


def recipes(data: Path, work: Path) -> None:
    """The papers' systems, with an encoder and sizes that two cores can train."""
    small = {
        "text.model": DEFAULT_MODEL,
        "text.max_tokens": 64,
        "text.batch_size": 16,
        "text.learning_rate": 1e-4,
        "text.tune_words": False,
        "hierarchy.max_tokens": 64,
        "hierarchy.node_width": 8,
        "visual.model": DEFAULT_MODEL,
        "visual.max_tokens": 48,
    }
    settings = [word for key, value in small.items() for word in ("--set", f"{key}={value}")]
    workspace, options = work / "german", [*german_options(data), "--aspects", "", *settings]
    for recipe, rule in (("ousia", "pairs"), *(("uomfj", r) for r in ("half", "concept", "union"))):
        wikityper("run", workspace, *options, "--recipe", recipe, "--set", f"decide.rule={rule}")
        print(f"{recipe}, rule {rule}, on dewiki: test F1 {test_score(workspace)['f1']:.1f}")


PARTS = {"alone": alone, "cross-validation": cross_validation, "ablate": ablate, "recipes": recipes}

if __name__ == "__main__":
    parser = parser_with_folders(__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts:
        PARTS[part](arguments.data, arguments.work)
