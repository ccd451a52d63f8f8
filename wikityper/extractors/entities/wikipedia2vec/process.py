"""One training of Wikipedia2Vec, and the child process that carries it out."""

import math
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from pydantic import Field

from wikityper.common.errors import InputError
from wikityper.common.progress import progress
from wikityper.common.settings import Settings
from wikityper.extractors.entities.table import MAX_DIMENSIONS

MIN_PAGE_VISITS = 5000  # a few iterations over a small wiki are too few steps


def require_package() -> None:
    if not find_spec("wikipedia2vec"):
        raise InputError(
            "the aspect 'links' needs the extra 'wikipedia2vec' to train vectors or to read a "
            ".pkl file: run pip install '.[wikipedia2vec]' in wikityper's folder, or pass "
            "published text vectors with --set links.vectors=FILE"
        )


class Wikipedia2VecSettings(Settings):
    dimensions: int = Field(200, ge=1, le=MAX_DIMENSIONS)
    iterations: int = Field(3, ge=1)
    learning_rate: float = Field(0.1, gt=0, le=1)
    negatives: int = Field(5, ge=1)
    entities_per_page: int = Field(10, ge=1)
    min_entity_count: int = Field(2, ge=1)
    max_characters: int = Field(500, ge=0)  # of each text; 0 reads it all
    mentions: bool = False
    workers: int = Field(1, ge=1)


class TrainingSpec(Settings):
    settings: Wikipedia2VecSettings
    seed: int
    articles: int
    pages: Path  # an Arrow file, for `DumpDB`
    table: Path  # where the vectors go

    @property
    def iterations(self) -> int:
        return max(self.settings.iterations, math.ceil(MIN_PAGE_VISITS / self.articles))

    def run(self) -> None:
        # With -P, no file in the user's working folder can pass for a module.
        command = [sys.executable, "-P", "-m", f"{__package__}.train"]
        passes = 1 + 2 * self.settings.mentions + self.iterations
        with (
            tempfile.TemporaryFile() as log,
            progress("Wikipedia2Vec", self.articles * passes) as bar,
        ):
            with subprocess.Popen(
                [*command, self.model_dump_json()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            ) as child:
                assert child.stdout
                for _ in child.stdout:
                    bar.update()
                child.wait()  # before stdin closes, which tells the child to stop
            if child.returncode:
                log.seek(0)
                output = log.read().decode(errors="replace")
                raise RuntimeError(f"Wikipedia2Vec ended with status {child.returncode}\n{output}")
