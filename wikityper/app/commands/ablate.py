import json
from argparse import ArgumentParser, Namespace

from wikityper.app import summaries
from wikityper.app.arguments import add_json, add_workspace, job_of


def add_arguments(parser: ArgumentParser) -> None:
    add_workspace(parser)
    add_json(parser)


def main(arguments: Namespace) -> None:
    job = job_of(arguments, {})
    from wikityper.pipeline.ablate import ablate

    with job.workspace.writing():
        result = ablate(job)
    print(json.dumps(result, indent=2) if arguments.json else summaries.of_ablation(result))
