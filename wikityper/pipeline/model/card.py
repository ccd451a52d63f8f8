"""The README of a model folder, in the form that Hugging Face shows."""

import json
from typing import Any

import numpy as np

from wikityper.classifier.adapter.classifier import AdaptedClassifier
from wikityper.classifier.classifier import Classifier
from wikityper.pipeline.job import Job

_CARD = """\
---
library_name: wikityper
pipeline_tag: text-classification
tags: [entity-typing, wikipedia]
---

# Entity types: {taxonomy}

A wikityper model that gives an article one or more of {types} types.

```python
import wikityper

model = wikityper.load("this folder, or its name on Hugging Face")
model.type([{{"title": "Rhine", "text": "The Rhine is a river in Europe."}}])
```

## Training

{training}

{score}

| Aspect | Pretrained model |
| --- | --- |
{aspects}

## Limits

It gives only the types it has learnt, and is unmeasured on other languages and kinds of text.
An article given without links or a Wikidata id lacks the aspects that read them. The licences of
the training data and of the pretrained models apply.
"""


def model_card(job: Job, classifier: Classifier, manifest: dict[str, Any]) -> str:
    labels, validation = job.labels(), classifier.validation
    used = job.corpus().by_wiki(labels.used)
    counts = {name: np.count_nonzero(rows) for name, rows in used.items()}
    wikis = ", ".join(f"{name} {count:,}" for name, count in counts.items() if count)
    training = [f"{sum(counts.values()):,} labelled pages: {wikis}." if wikis else "No labels."]
    if isinstance(classifier, AdaptedClassifier):
        training.append(f"It starts from wikityper's base model, adapted to {', '.join(counts)}.")
    if validation:
        score = f"Micro-F1 on {validation['pages']:,} validation pages: {validation['f1']:.1f}."
    else:
        score = "There were too few labels to hold any out, so it has no score."
    return _CARD.format(
        taxonomy=json.dumps(classifier.taxonomy.name, ensure_ascii=False),
        types=len(classifier.types),
        training=" ".join(training),
        score=score,
        aspects="\n".join(
            f"| {name} | {saved['settings'].get('model', '')} |"
            for name, saved in manifest["extractors"].items()
        ),
    )
