"""Evidence from the templates that a page uses."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from wikityper.corpus.corpus import Corpus
from wikityper.corpus.derive.evidence import Evidence
from wikityper.corpus.derive.rules import Rule, template_key


def template_evidence(corpus: Corpus, rules: list[Rule]) -> Iterator[Evidence]:
    """Its subjects are rows of the corpus."""
    # A rule for the wiki's own language comes last, and so replaces one for all.
    rules = sorted((r for r in rules if r.kind == "template"), key=lambda rule: rule.language)
    said = Evidence.of(range(len(rules)), rules)
    for name, start in corpus.starts.items():
        wiki = corpus[name]
        languages = ("", wiki.snapshot.language.lower().partition("-")[0])
        numbers = {rule.value: n for n, rule in enumerate(rules) if rule.language in languages}
        for batch in wiki.batches(["templates"]):
            used = pc.list_flatten(batch["templates"]).dictionary_encode()
            keys = map(template_key, used.dictionary.to_pylist())
            matched = np.array([numbers.get(key, -1) for key in keys], np.int64)
            pages = start + pc.list_parent_indices(batch["templates"]).to_numpy()
            yield said.about(pages, matched[used.indices.to_numpy()])
            start += len(batch)
