"""How good the types are, with names and titles in place of numbers."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from wikityper.corpus.article import Article
from wikityper.corpus.corpus import Corpus
from wikityper.corpus.labels.splits import Labels
from wikityper.corpus.taxonomy import Taxonomy
from wikityper.report.answers import Answers
from wikityper.report.scores import NO_TYPE, calibration, confusions, scores_by

CONFUSIONS = 12


def quality(answers: Answers, corpus: Corpus, labels: Labels, taxonomy: Taxonomy) -> dict[str, Any]:
    entities, names = labels.entities, list(corpus)
    wikis = scores_by(answers, entities, lambda pairs: corpus.wiki_numbers(pairs.pages))
    types = scores_by(answers, entities, lambda pairs: pairs.types)
    trained = Counter(type_ for known in labels.types(labels.used) for type_ in known)
    confused = confusions(answers, entities, CONFUSIONS)
    articles = _articles(corpus, [row for c in confused for row in c.examples])
    nodes = {NO_TYPE: None, **dict(enumerate(taxonomy.nodes))}
    bins = calibration(answers)
    scored = sum(each.types for each in bins)
    return {
        "overall": scores_by(answers, entities, lambda pairs: np.zeros_like(pairs.types))[0],
        "wikis": {names[number]: score for number, score in wikis.items()},
        # Worst first by the interval's upper end, so that types with one unlucky page don't lead.
        "types": [
            {"node": nodes[position], "score": score, "trained": trained[position]}
            for position, score in sorted(types.items(), key=lambda item: item[1].high)
        ],
        "confusions": [
            {
                "wanted": nodes[each.wanted],
                "given": nodes[each.given],
                "pages": each.pages,
                "examples": [articles[row] for row in each.examples],
            }
            for each in confused
        ],
        "bins": bins,
        "gap": sum(abs(each.right - each.score) * each.types / scored for each in bins),
    }


def _articles(corpus: Corpus, rows: Sequence[int]) -> dict[int, Article]:
    chosen = np.zeros(corpus.size, bool)
    chosen[list(rows)] = True
    articles = corpus.each_article(("wiki", "title", "language"), chosen)
    return dict(zip(np.flatnonzero(chosen).tolist(), articles, strict=True))
