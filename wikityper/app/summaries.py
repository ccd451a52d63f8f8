"""Results as text for people."""

from collections.abc import Sequence
from typing import Any

from wikityper.pipeline.workspace import Workspace


def of_run(record: dict[str, Any], workspace: Workspace, last: str) -> str:
    stages = [
        (
            stage["name"],
            f"{stage['seconds']:.1f}",
            f"{stage['computed']:,}",
            f"{stage['reused']:,}",
            _percent(stage.get("coverage")),
        )
        for stage in record["stages"]
    ]
    blocks = [table(("stage", "seconds", "computed", "reused", "coverage"), stages)]
    test = record["test"]
    parts = {"validation": record["validation"], "test": test}
    if test and len(test["wikis"]) > 1:
        parts |= {f"  {name}": scores for name, scores in test["wikis"].items()}
    if rows := [_scores(name, scores) for name, scores in parts.items() if scores]:
        blocks.append(table(("labels", "pages", "typed", "precision", "recall", "F1"), rows))
    if estimate := record.get("estimate"):
        blocks += _estimate(estimate)
    if steps := record.get("cascade"):
        rows = [
            (", ".join(step["aspects"]), f"{step['articles']:,}", _percent(step["share"]))
            for step in steps
        ]
        blocks.append(table(("cascade step", "decided", "share"), rows))
    if changes := record.get("changes"):
        rows = [(wiki, *(f"{n:,}" for n in counts.values())) for wiki, counts in changes.items()]
        blocks.append(table(("changes", "added", "removed", "retyped"), rows))
    results = {
        "ingest": f"Articles: {workspace.corpus}",
        "extract": "Every article's features are in the store.",
        "train": f"Model: {workspace.model}",
        "predict": f"Typed articles: {workspace.predictions} (JSONL and Parquet for each wiki)",
    }
    done = f"Done in {record['seconds']:.0f} s. {results[last]}\nReport: {workspace.report}"
    return "\n\n".join([*blocks, done])


def _estimate(estimate: dict[str, Any]) -> list[str]:
    parts = {"all": estimate} if len(estimate["wikis"]) > 1 else {}
    rows = [
        (name, f"{each['pages']:,}", f"{each['accuracy']:.1f}%", _percent(each["unsure"]))
        for name, each in (parts | estimate["wikis"]).items()
    ]
    header = "typed by the model", "pages", "accuracy that scores imply", "unsure"
    return [table(header, rows), *(["\n".join(estimate["notes"])] if estimate["notes"] else [])]


def of_status(status: dict[str, Any]) -> str:
    wikis = [
        (
            name,
            f"{count:,}",
            snapshot["date"] or "",
            f"{len(snapshot['skipped']):,}",
            "partial" if snapshot["partial"] else "",
        )
        for (name, count), snapshot in zip(
            status["articles"].items(), status["snapshots"].values(), strict=True
        )
    ]
    blocks = [table(("wiki", "articles", "date", "skipped", ""), wikis)]
    if features := [
        (
            name,
            aspect["set"],
            _percent(aspect["coverage"]),
            _percent(aspect["computed"]),
            _percent(aspect["drift"]),
            "" if aspect["up_to_date"] else "behind the corpus",
        )
        for name, aspect in status["features"].items()
    ]:
        blocks.append(
            table(("aspect", "feature set", "coverage", "computed", "drift", ""), features)
        )
    if model := status["model"]:
        scores = model["validation"] or {}
        scored = f"; validation F1 {scores['f1']:.2f}" if scores else ""
        aspects = ", ".join(model["aspects"])
        blocks.append(
            f"Model: {model['types']} types of {model['taxonomy']}, from {aspects}{scored}"
        )
    else:
        blocks.append("Model: none yet")
    if status["new_corrections"]:
        blocks.append("Corrections are waiting for the next run.")
    sizes = ", ".join(f"{name} {size / 1e6:,.1f} MB" for name, size in status["disk"].items())
    return "\n\n".join([*blocks, f"Disk: {sizes}"])


def of_ablation(result: dict[str, Any]) -> str:
    def number(value: float | None) -> str:
        return "" if value is None else f"{value:.2f}"

    columns = ("seconds_per_1000", "alone", "with_text", "without")
    rows = [
        (name, _percent(aspect["coverage"]), *(number(aspect[key]) for key in columns))
        for name, aspect in result["aspects"].items()
    ]
    figures = table(("aspect", "coverage", "s per 1,000", "alone", "with text", "without"), rows)
    total = f"All together: {result['all']:.2f}. F1 on {result['pages']:,} validation pages."
    return f"{figures}\n\n{total}"


def _scores(name: str, scores: dict[str, Any]) -> tuple[str, ...]:
    figures = (f"{scores[key]:.2f}" for key in ("precision", "recall", "f1"))
    return name, f"{scores['pages']:,}", _percent(scores["kept"]), *figures


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in (header, *rows)
    )
