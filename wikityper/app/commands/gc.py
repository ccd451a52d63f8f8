import json
from argparse import ArgumentParser, Namespace
from typing import Any

from wikityper.app.arguments import add_json, add_workspace, job_of
from wikityper.app.summaries import table


def add_arguments(parser: ArgumentParser) -> None:
    add_workspace(parser)
    parser.add_argument("--dry-run", action="store_true", help="say what would go; remove nothing")
    parser.add_argument(
        "--forget",
        action="append",
        default=[],
        metavar="ID",
        help="stop keeping features for a workspace that is gone (--dry-run lists the ids)",
    )
    add_json(parser)


def main(arguments: Namespace) -> None:
    job = job_of(arguments, {})
    from wikityper.pipeline.workspace.gc import collect_garbage

    result = collect_garbage(job, arguments.dry_run, arguments.forget)
    print(json.dumps(result, indent=2) if arguments.json else _summary(result))


def _summary(result: dict[str, Any]) -> str:
    def change(outcome: dict[str, Any], key: str) -> str:
        before, after = outcome["before"][key], outcome["after"][key]
        return f"{before:,}" if before == after else f"{before:,} -> {after:,}"

    rows = [
        (each["aspect"], each["set"], change(each, "rows"), change(each, "shards"))
        for each in result["sets"]
        if not each["spared"]
    ]
    blocks = [table(("aspect", "feature set", "rows", "shards"), rows)] if rows else []
    notes = [
        f"Left as it is: {each['aspect']}/{each['set']}, since {each['spared']}"
        for each in result["sets"]
        if each["spared"]
    ]
    notes += [f"Unused fit: {fit['aspect']}/{fit['fit']}" for fit in result["fits"]]
    notes += [
        f"Also used by {user['workspace']} on {user['host']} (id {user['id']})"
        for user in result["others"]
    ]
    verb = "Would free about" if result["dry_run"] else "Freed"
    notes.append(f"{verb} {max(0, result['freed_bytes']) / 1e6:,.1f} MB. Store: {result['store']}")
    return "\n\n".join([*blocks, "\n".join(notes)])
