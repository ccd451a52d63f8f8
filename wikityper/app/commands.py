"""What each command does."""

import json
import sys
from argparse import Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from wikityper.app import summaries
from wikityper.common.errors import InputError
from wikityper.common.progress import note
from wikityper.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from wikityper.pipeline.job import Job

Given = dict[str, Any]


def run(arguments: Namespace, given: Given) -> None:
    from wikityper.flows.run import run

    workspace = Workspace(arguments.workspace)
    last: Any = "predict" if arguments.command in ("run", "demo") else arguments.command
    record = run(workspace, given, last, getattr(arguments, "refit", False))
    print(summaries.of_run(record, workspace, last))


def demo(arguments: Namespace, given: Given) -> None:
    from wikityper.app.example import write_example
    from wikityper.extractors.registry import ASPECTS
    from wikityper.extractors.screenshot.browser import find_chromium

    example = arguments.workspace / "example"
    in_use = Workspace(arguments.workspace).exists() or example.exists()
    if in_use and not any(example.glob("dumps/jawiki-*-pages-articles.xml")):
        raise InputError("this folder holds other work; give the demo its own", example.parent)
    write_example(example)
    aspects = list(ASPECTS)
    if not find_chromium():
        aspects.remove("screenshot")
        note("Chromium is missing, so the demo runs without screenshots: `make chromium` gets it.")
    inputs = {
        "dump": "dumps",
        "labels": "labels/train",
        "test_labels": "labels/test",
        "pictures": "pictures",
        "triples": "triples.tsv",
        "ids": "ids.tsv",
    }
    options = {option: str(example / name) for option, name in inputs.items()}
    run(arguments, options | {"aspects": aspects} | given)
    print("The example is model-written and tiny: its scores say nothing about accuracy.")


def predict(arguments: Namespace, given: Given) -> None:
    from wikityper.pipeline.apply import type_dumps

    # How the workspace's own dumps are read is no rule for these.
    job = _job(arguments, {"wiki": "", "limit": "", "allow_partial": ""} | given)
    for lines in type_dumps(job, arguments.files):
        sys.stdout.buffer.write(lines)


def score(arguments: Namespace, given: Given) -> None:
    from wikityper.classifier.scorer import score_files

    result = asdict(score_files(arguments.gold, arguments.predictions))
    rounded = {name: round(value, 4) for name, value in result.items()}
    lines = "\n".join(f"{name:<10}{value:8.4f}" for name, value in rounded.items())
    print(json.dumps(rounded) if arguments.json else lines)


def status(arguments: Namespace, given: Given) -> None:
    from wikityper.pipeline.status import status

    result = status(Workspace(arguments.workspace))
    print(json.dumps(result, indent=2) if arguments.json else summaries.of_status(result))


def ablate(arguments: Namespace, given: Given) -> None:
    from wikityper.pipeline.ablate import ablate

    job = _job(arguments, {})
    with job.workspace.writing():
        result = ablate(job)
    print(json.dumps(result, indent=2) if arguments.json else summaries.of_ablation(result))


def screenshot(arguments: Namespace, given: Given) -> None:
    from wikityper.pipeline.preview import screenshot_of

    job = _job(arguments, {"aspects": "screenshot"})
    screenshot_of(job, arguments.title, arguments.wiki).save(arguments.output, "PNG")
    print(arguments.output)


def _job(arguments: Namespace, given: Given) -> "Job":
    """The workspace's job with some options changed, but not saved."""
    workspace = Workspace(arguments.workspace).require()
    from wikityper.pipeline.job import Job
    from wikityper.pipeline.options import Options

    options = Options(workspace)
    options.update(given)
    return Job(workspace, options.config())
