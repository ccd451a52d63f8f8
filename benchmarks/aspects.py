"""What each aspect is worth on real data: `python -m benchmarks.aspects DATA WORK [PART...]`.

`ablate` measures on validation labels; `alone` and `cross-validation` score
labels that the run never saw.
"""

import argparse
import json
import random
from pathlib import Path

from benchmarks.datasets import options_of, wikityper

FOLDS = 4
ALL_FOR_TEXT = "lexical,relations,graph,links,text,hierarchy"


def subset_options(data: Path) -> list[object]:
    """The de, fr and es part of typed/, with ENE labels."""
    dumps = [file for code in ("de", "fr", "es") for file in data.glob(f"typed/dumps/{code}wiki*")]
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


def ablate(data: Path, work: Path) -> None:
    labels = ["--labels", data / "illustrated/labels.tsv", "--set", "train.validation_share=0.4"]
    runs = {
        "subset": [*subset_options(data), "--aspects", f"{ALL_FOR_TEXT},screenshot"],
        "schools": [
            *options_of("schools", data),
            "--aspects",
            "lexical,links,text,hierarchy,screenshot",
        ],
        "illustrated": [
            *illustrated_options(data, work),
            *labels,
            *("--aspects", "lexical,links,text,hierarchy,screenshot,visual"),
        ],
    }
    for name, options in runs.items():
        wikityper("extract", work / name, *options)
        print(f"{name}\n{wikityper('ablate', work / name)}")


PARTS = {"alone": alone, "cross-validation": cross_validation, "ablate": ablate}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts:
        PARTS[part](arguments.data, arguments.work)
