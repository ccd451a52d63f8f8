import numpy as np

from tests.tiny import CPU, NO_MEDIA, fitted
from wikityper.common.settings import Settings
from wikityper.corpus.article import Article
from wikityper.extractors.entities.relations import Relations

STATEMENTS = [
    ("Q1", "born in", "Q9"),
    ("Q2", "born in", "Q9"),
    ("Q2", "P31", "Q5"),
    ("Q3", "born in", "Q8"),
    ("Q4", "flows into", "Q7"),
]


def terms(folder, statements, *qids):
    extractor = fitted(Relations(Settings(), CPU), folder, statements=statements)
    features = extractor.encode([extractor.read(Article(qid=qid), NO_MEDIA) for qid in qids])
    assert features.present.tolist() == np.any(features.values, 1).tolist()
    return [set(row[row != 0].tolist()) for row in features.values]


def test_items_share_the_terms_of_the_statements_they_share(tmp_path):
    qids = "Q1", "Q2", "Q3", "Q4", "Q9", "Q8", "Q5", "Q404"
    one, two, three, river, town, other_town, *unknown = terms(tmp_path, STATEMENTS, *qids)
    assert one == two
    assert (len(one), len(one & three), len(one & river), len(one & town)) == (2, 1, 0, 0)
    assert town == other_town != set()
    assert unknown == [set(), set()]


def test_without_triples_every_item_is_absent(tmp_path):
    assert terms(tmp_path, [], "Q1") == [set()]
