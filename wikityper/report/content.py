"""All that the page says. The workspace may have no model or predictions, or only earlier ones."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from wikityper.corpus.taxonomy import Taxonomy
from wikityper.corpus.taxonomy.files import load_ene
from wikityper.pipeline.adapter.mapping import TypeMapping
from wikityper.pipeline.branch import Branch
from wikityper.pipeline.job import Job
from wikityper.pipeline.workspace import read_manifest
from wikityper.report.answers import Census, OtherTaxonomyError, PredictionReader
from wikityper.report.quality import quality

MIN_SHOWN_SHARE = 0.1


def content(job: Job, record: dict[str, Any]) -> dict[str, Any]:
    workspace, corpus, labels, taxonomy = job.workspace, job.corpus(), job.labels(), job.taxonomy()
    model = read_manifest(workspace.model) or {}
    validation = model.get("validation")
    reader = PredictionReader(corpus, labels, taxonomy)
    census = test = answers = None
    other_taxonomy = False
    try:
        census, test = reader.predictions(workspace.predictions)
    except OtherTaxonomyError:
        other_taxonomy = True
    try:
        answers = test or (reader.held_out(workspace.held_out) if validation else None)
    except OtherTaxonomyError:
        other_taxonomy = True
    return {
        "name": workspace.root.resolve().name,
        "time": datetime.now(UTC),
        "record": record,
        "corpus": corpus,
        "taxonomy": f"ENE v{taxonomy.ene_version}" if taxonomy.ene_version else taxonomy.name,
        "other_taxonomy": other_taxonomy,
        "predicted": any(stage["name"] == "predict" for stage in record["stages"]),
        "model": model,
        "validation": validation,
        "estimate": record.get("estimate"),
        "tested": test is not None,
        "quality": answers and quality(answers, corpus, labels, taxonomy),
        "census": census if census and census.articles else None,
        "tree": census and _tree(census, taxonomy),
        "mapping": {} if taxonomy.ene_version else _mapping(TypeMapping.saved(job), taxonomy),
        "aspects": _aspects(job, model),
    }


def _tree(census: Census, taxonomy: Taxonomy) -> list[dict[str, Any]]:
    """The types that have articles, each after its parent."""
    counts = zip(taxonomy.nodes, census.exactly.tolist(), census.within.tolist(), strict=True)
    return [
        {"id": node.id, "parent": node.parent, "name": node.name, "own": own, "articles": within}
        for node, own, within in counts
        if within
    ]


def _mapping(mapping: TypeMapping, taxonomy: Taxonomy) -> dict[str, list[str]]:
    """The ENE types that each of the user's types is taken to cover."""
    covered = defaultdict(list)
    for ene, type_, share in sorted(mapping.shares, key=lambda cell: cell[1]):
        if share >= MIN_SHOWN_SHARE:
            part = "" if share >= 0.95 else f" ({share:.0%})"
            covered[taxonomy.nodes[type_].name].append(load_ene(8).nodes[ene].name + part)
    return covered


def _aspects(job: Job, model: dict[str, Any]) -> list[dict[str, Any]]:
    names = [n for n in job.config.extractors if (job.workspace.keys / f"{n}.json").exists()]
    return [
        {
            "name": branch.aspect.name,
            "coverage": branch.coverage,
            "computed": branch.computed,
            "gain": model.get("gains", {}).get(branch.aspect.name),
            "cost": branch.seconds_per_1000(job.store()),
        }
        for branch in (Branch.load(job.workspace, name) for name in names)
    ]
