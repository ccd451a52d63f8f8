"""Whole commands, start-up included, and the stages of a first run."""

import json
import shutil
from pathlib import Path

from benchmarks.datasets import options_of, wikityper, without_base
from benchmarks.speed.cascade import unseen_articles, write_dumps
from benchmarks.speed.timing import PRODUCT, Timing, seconds_of


def measure(data: Path, work: Path) -> list[Timing]:
    workspace = work / "ene"
    shutil.rmtree(workspace, ignore_errors=True)

    first = seconds_of(wikityper, "run", workspace, *options_of("ene", data), *without_base("ene"))
    record = json.loads((workspace / "run.json").read_text())
    total = record["stages"][0]["computed"]
    timings = [Timing("`run`", PRODUCT, total, first, note=f"test F1 {record['test']['f1']:.2f}")]
    timings += [
        Timing(stage["name"], PRODUCT, stage["computed"], stage["seconds"], "items")
        for stage in record["stages"]
    ]
    two = write_dumps(unseen_articles(workspace)[:2], 1, work / "two-articles")
    for stage, count, *command in (
        ("`run`, nothing changed", total, "run", workspace),
        ("`predict`, two articles", 2, "predict", workspace, two),
        ("`export`", total, "export", workspace, work / "types.csv"),
        ("`status`", total, "status", workspace),
    ):
        timings.append(Timing(stage, PRODUCT, count, seconds_of(wikityper, *command)))
    return timings
