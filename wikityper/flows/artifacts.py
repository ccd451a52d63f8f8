"""A run's figures as Prefect artifacts. No Markdown, so that no name can inject markup."""

import json
import re
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.actions import ArtifactCreate

from wikityper.common.hashing import digest
from wikityper.pipeline.workspace import Workspace

Table = list[dict[str, Any]]


def name_in_prefect(workspace: Workspace) -> str:
    """A valid artifact key and deployment name. A hash tells same-named folders apart."""
    root = workspace.root.resolve()
    words = re.findall("[a-z0-9]+", root.name.lower()[:40])
    return "-".join([*words, digest(bytes(root))[:6]])


def publish(workspace: Workspace, record: dict[str, Any], flow_run_id: UUID) -> None:
    """`record` is what run.json holds. Under one key, Prefect shows a table's history."""
    tables = {
        "stages": ("Work done, and the share of articles that have each aspect", _stages(record)),
        "metrics": ("Scores in percent", _metrics(record)),
        "cascade": ("The articles that each step of the cascade decided", _cascade(record)),
        "changes": ("Pages added, removed and retyped by this run", _changes(record)),
    }
    with get_client(sync_client=True) as client:
        for name, (description, rows) in tables.items():
            if rows:
                artifact = ArtifactCreate(
                    key=f"{name}-{name_in_prefect(workspace)}",
                    type="table",
                    description=description,
                    data=json.dumps(rows),
                    flow_run_id=flow_run_id,
                )
                client.create_artifact(artifact)


def _stages(record: dict[str, Any]) -> Table:
    return [
        {"stage": stage["name"]}
        | {key: stage[key] for key in ("seconds", "computed", "reused")}
        | {"coverage": _percent(stage.get("coverage"))}
        for stage in record["stages"]
    ]


def _metrics(record: dict[str, Any]) -> Table:
    parts = {
        "validation": record["validation"],
        "validation of the model held back": record.get("held_back"),
        "test": record["test"],
    }
    wikis = (record["test"] or {}).get("wikis", {})
    parts |= {f"test: {name}": scores for name, scores in wikis.items() if len(wikis) > 1}
    return [
        {
            "labels": name,
            "pages": scores["pages"],
        }
        | {key: round(scores[key], 2) for key in ("precision", "recall", "f1")}
        for name, scores in parts.items()
        if scores
    ]


def _cascade(record: dict[str, Any]) -> Table:
    return [
        {
            "step": ", ".join(step["aspects"]),
            "articles": step["articles"],
            "share": _percent(step["share"]),
        }
        for step in record.get("cascade", ())
    ]


def _changes(record: dict[str, Any]) -> Table:
    return [{"wiki": wiki} | counts for wiki, counts in record.get("changes", {}).items()]


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
