"""Kills runs with SIGKILL at seeded points, and checks what the next run makes of the remains.

    python -m benchmarks.soak WORK [--points 30] [--seed 0]

A point is a step of a stage: a file about to be written, renamed or removed, or a chunk just
encoded. The store's clock is simulated, with each chunk taking the ten seconds that an extractor
may take, so that a tiny encoder commits as seldom as a real one.
"""

import argparse
import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from tests import wikis
from wikityper.common.files import UNFINISHED
from wikityper.flows.session import Session

PAGES, LABELLED = 3000, 150
CHUNK_SECONDS, MOST_LOST_SECONDS = 10, 60
BETWEEN = "between stages"
_CHANGES = {"os.link", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "shutil.rmtree"}
# Each run is forked from a process that has these, which saves most of its time.
_PRELOAD = [
    "torch._dynamo",
    "transformers.models.xlm_roberta.modeling_xlm_roberta",
    "wikityper.app.cli",
    "wikityper.flows.dag",
    "prefect.flow_engine",
]


class Point(NamedTuple):
    kind: str
    stage: str
    step: int


class Trace(NamedTuple):
    status: int | None
    steps: Counter[str]
    extraction: Counter[str]  # simulated seconds


def _traced(workspace: Path, options: Sequence[str], log: Path, point: Point | None) -> None:
    from wikityper.app.cli import execute
    from wikityper.flows import tasks
    from wikityper.pipeline.encoding import LazyEncoder
    from wikityper.store.feature_set import ShardWriter

    file, encode = os.open(log, os.O_WRONLY | os.O_APPEND), LazyEncoder.encode
    steps: Counter[str] = Counter()
    spent: list[float] = []
    running = [BETWEEN]

    @contextmanager
    def in_stage(name: str) -> Iterator[None]:
        running.append(name)
        yield
        running.pop()

    def step(seconds: float = 0) -> None:
        stage = running[-1]
        steps[stage] += 1
        spent.append(seconds)
        os.write(file, f"{json.dumps([stage, seconds])}\n".encode())
        if point and (stage, steps[stage]) == (point.stage, point.step):
            os.kill(os.getpid(), signal.SIGKILL)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in _CHANGES) and str(arguments[0]).startswith(str(workspace)):
            step()

    def slow_encode(self: LazyEncoder, inputs: Sequence[Any]) -> Any:
        features = encode(self, inputs)
        step(CHUNK_SECONDS * len(inputs) / self.extractor.chunk_size)
        return features

    LazyEncoder.encode, tasks.in_stage = slow_encode, in_stage
    clock = vars(time) | {"monotonic": lambda: sum(spent)}
    sys.modules[ShardWriter.__module__].time = SimpleNamespace(**clock)
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.addaudithook(audit)
    os._exit(execute(["run", str(workspace), *options]))


def run(workspace: Path, options: Sequence[str], point: Point | None = None) -> Trace:
    log = workspace.with_suffix(".log")
    log.write_bytes(b"")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOAD)
    process = context.Process(target=_traced, args=(workspace, options, log, point))
    process.start()
    process.join()
    trace = Trace(process.exitcode, Counter(), Counter())
    for stage, seconds in map(json.loads, log.read_text().splitlines()):
        trace.steps[stage] += 1
        trace.extraction[stage] += seconds
    return trace


def write_inputs(work: Path) -> dict[str, list[str]]:
    """The options of a first run, and of an update that changes most pages and a few labelled."""
    from tests.tiny import write_base, write_encoder

    def edited(number: int) -> dict[str, Any]:
        changed = number % 10 == 0 if number <= LABELLED else number % 10 > 0
        return wikis.page(number, text=wikis.page(number + 3 * PAGES * changed)["text"])

    first = wikis.write_dump(work / "first", map(wikis.page, range(1, PAGES)))
    update = wikis.write_dump(work / "update", map(edited, range(1, PAGES + 50)), date="20260108")
    (work / "taxonomy.tsv").write_text(wikis.TAXONOMY)
    encoder = write_encoder(work / "encoder", [wikis.page(n)["text"] for n in range(20)])
    shared = [
        f"--labels={wikis.write_labels(work / 'labels.tsv', range(1, LABELLED + 1))}",
        f"--taxonomy={work / 'taxonomy.tsv'}",
        f"--set=base.model={write_base(work / 'base', str(encoder))}",
        f"--set=text.model={encoder}",
        "--set=text.finetune=alone",
        "--set=text.epochs=1",
        "--set=branches=1",  # they share the simulated clock
    ]
    return {"first": [f"--dump={first}", *shared], "update": [f"--dump={update}", *shared]}


def choose(traces: dict[str, Trace], count: int, seed: int) -> Iterator[Point]:
    """Every stage of both kinds of run gets a point before any gets a second."""
    chance = random.Random(seed)
    stages = sorted((kind, stage) for kind, trace in traces.items() for stage in trace.steps)
    chance.shuffle(stages)
    for kind, stage in islice(cycle(stages), count):
        yield Point(kind, stage, chance.randint(1, traces[kind].steps[stage]))


def predictions(workspace: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in workspace.glob("predictions/[!.]*")}


def faults_at(point: Point, work: Path, options: list[str], calm: Trace) -> tuple[list[str], float]:
    """What went wrong after a kill at this point, and the seconds of extraction that it cost."""
    workspace = work / "killed"
    shutil.rmtree(workspace, ignore_errors=True)
    if point.kind == "update":
        shutil.copytree(work / "calm-first", workspace)
    before, expected = predictions(workspace), predictions(work / f"calm-{point.kind}")
    killed = run(workspace, options, point)
    left = predictions(workspace)
    again = run(workspace, options)
    lost = max((killed.extraction + again.extraction - calm.extraction).values(), default=0)
    checks = {
        "not killed": killed.status == -signal.SIGKILL,
        "predictions torn by the kill": all(
            left.get(name) in (before.get(name), content) for name, content in expected.items()
        ),
        "the next run failed": again.status == 0,
        "other predictions": predictions(workspace) == expected,
        "drafts left": not any(workspace.rglob(f"{UNFINISHED}*")),
        "too much lost": lost <= MOST_LOST_SECONDS,
    }
    return [fault for fault, passed in checks.items() if not passed], lost


def soak(work: Path, count: int, seed: int) -> int:
    """Print a row for each point, and return how many failed."""
    options = write_inputs(work)
    calm = {"first": run(work / "calm-first", options["first"])}
    shutil.copytree(work / "calm-first", work / "calm-update")
    calm["update"] = run(work / "calm-update", options["update"])
    if any(trace.status for trace in calm.values()):
        sys.exit("an undisturbed run failed")
    print("| Run | Stage | Step | Extraction lost, s | Result |\n" + "| --- " * 5 + "|")
    failed = 0
    for point in choose(calm, count, seed):
        faults, lost = faults_at(point, work, options[point.kind], calm[point.kind])
        failed += bool(faults)
        place = f"{point.step} of {calm[point.kind].steps[point.stage]}"
        result = ", ".join(faults) or "same predictions"
        print(f"| {point.kind} | {point.stage} | {place} | {lost:.0f} | {result} |", flush=True)
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path, help="a new scratch folder")
    parser.add_argument("--points", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    work.mkdir(parents=True)
    os.environ["PREFECT_HOME"] = str(work / "prefect")
    os.environ["PYTHONWARNINGS"] = "ignore:resource_tracker"  # it tidies up after each kill
    with Session() as session, session.connected():
        from prefect.settings import get_current_settings

        os.environ |= get_current_settings().to_environment_variables(exclude_unset=True)
        failed = soak(work, arguments.points, arguments.seed)
    print(f"\n{arguments.points - failed} of {arguments.points} points passed.")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
