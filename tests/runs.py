"""What a run leaves in its workspace, read without the project's own code."""

import json

import pyarrow.parquet as pq


def record(ws):
    return json.loads((ws / "run.json").read_text())


def stages(ws):
    return {stage["name"]: stage for stage in record(ws)["stages"]}


def computed(ws):
    return {name: stage["computed"] for name, stage in stages(ws).items()}


def busy_stages(ws):
    return [stage["name"] for stage in record(ws)["stages"] if stage["computed"]]


def counts(ws):
    return [(stage["name"], stage["computed"], stage["reused"]) for stage in record(ws)["stages"]]


def predictions(ws, wiki="enwiki"):
    rows = pq.read_table(ws / "predictions" / f"{wiki}.parquet").to_pylist()
    return {row["page_id"]: row for row in rows}


def all_predictions(ws):
    return pq.read_table(sorted(ws.glob("predictions/*.parquet"))).to_pylist()
