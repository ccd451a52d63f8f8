"""The benchmark data sets, read by wikityper so that every system gets the same pages."""

import argparse
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from wikityper.corpus.article import Article
from wikityper.corpus.labels.matching import UNLABELLED
from wikityper.corpus.labels.splits import Part
from wikityper.pipeline.job import Job
from wikityper.pipeline.settings.options import saved_job
from wikityper.pipeline.workspace import Workspace

COMMAND = Path(sys.executable).with_name("wikityper")
_TYPED = {
    "dump": "typed/dumps",
    "triples": "typed/triples.tsv.gz",
    "ids": "typed/entities.tsv.gz typed/title_qid.tsv.gz",
}
DATASETS = {
    "ene": _TYPED | {"labels": "typed/ene/train", "test-labels": "typed/ene/test"},
    "dbpedia": _TYPED
    | {
        "labels": "typed/dbpedia/train",
        "test-labels": "typed/dbpedia/test",
        "taxonomy": "typed/dbpedia/taxonomy.tsv",
    },
    "schools": {
        "dump": "schools/schoolswiki-20070601-pages-articles.xml.bz2",
        "labels": "schools/train.tsv",
        "test-labels": "schools/test.tsv",
        "taxonomy": "schools/taxonomy.tsv",
    },
}


def wikityper(*arguments: object) -> str:
    """Run the installed command, and return what it printed."""
    command = [COMMAND, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def parser_with_folders(description: str | None) -> argparse.ArgumentParser:
    """For a benchmark that reads the data sets in DATA, and writes in WORK."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    return parser


def job_of(root: Path) -> Job:
    return saved_job(Workspace(root))


def options_of(name: str, data: Path) -> list[object]:
    pairs = ((option, path) for option, paths in DATASETS[name].items() for path in paths.split())
    return [word for option, path in pairs for word in (f"--{option}", data / path)]


def without_base(name: str) -> list[object]:
    """The options that leave a data set's model to its labels alone."""
    graph = "relations,graph," if "triples" in DATASETS[name] else ""
    return ["--aspects", f"lexical,{graph}links,text"]


@dataclass(eq=False)
class Pages:
    """The pages of an ingested workspace that have a training or a test label."""

    workspace: Workspace

    def __post_init__(self) -> None:
        self.job = job_of(self.workspace.root)
        labels = self.job.labels()
        part, gold = labels.part, labels.test
        self.used = (part != Part.NONE) | (gold != UNLABELLED)
        codes = np.where(gold == UNLABELLED, labels.known, gold)[self.used]
        self.types = [labels.sets[code] for code in codes]
        self.entities = labels.entities[self.used]
        self.train, self.validation, self.test = (
            np.flatnonzero(part[self.used] == each)
            for each in (Part.TRAIN, Part.VALIDATION, Part.NONE)
        )
        self.known = np.concatenate([self.train, self.validation])
        self.taxonomy = self.job.taxonomy()

    @cached_property
    def articles(self) -> list[Article]:
        fields = ("wiki", "page_id", "title", "text", "links")
        return list(self.job.corpus().each_article(fields, self.used))

    @cached_property
    def texts(self) -> list[str]:
        return [f"{page.title}. {page.text}" for page in self.articles]

    def targets(self, rows: np.ndarray) -> np.ndarray:
        targets = np.zeros((len(rows), len(self.taxonomy)), bool)
        for number, row in enumerate(rows):
            targets[number, list(self.types[row])] = True
        return targets


def trained(name: str, data: Path, work: Path) -> Path:
    """A finished workspace of the default recipe, less `base`. A second call computes nothing."""
    wikityper("run", work / name, *options_of(name, data), *without_base(name))
    return work / name
