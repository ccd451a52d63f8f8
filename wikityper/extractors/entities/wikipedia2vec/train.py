"""Trains Wikipedia2Vec in a process of its own, since the package forks and seeds globally.

Run as a script, with a `TrainingSpec` in JSON. Progress goes to stdout, a line for each step.
"""

import os
import sys
import threading

from wikipedia2vec import dictionary, mention_db, wikipedia2vec
from wikipedia2vec.utils.tokenizer.regexp_tokenizer import RegexpTokenizer

from wikityper.extractors.entities.published import entity_vectors
from wikityper.extractors.entities.table import write_table
from wikityper.extractors.entities.wikipedia2vec.internals import DumpDB, link_graph, patch_package
from wikityper.extractors.entities.wikipedia2vec.process import TrainingSpec
from wikityper.extractors.lexical.terms import UNSPACED

_UNSPACED = "".join(f"{chr(start)}-{chr(end - 1)}" for start, end in UNSPACED)
# Words are what lies between punctuation, since \w would break them at every vowel mark.
_PUNCTUATION = r"!-/:-@\[-`{-~«»¡¿،؛؟।\u2000-\u200b\u2010-\u206f\u3000-\u303f\uff01-\uff0f：；？"
TOKENIZER = RegexpTokenizer(rf"[{_UNSPACED}]|[^\s{_UNSPACED}{_PUNCTUATION}]+")
CHUNK_PAGES = 100


def train(spec: TrainingSpec) -> None:
    patch_package(spec.seed)
    pages = DumpDB(spec.pages)
    pool = {"pool_size": spec.settings.workers, "chunk_size": CHUNK_PAGES}
    vocabulary = dictionary.Dictionary.build(
        pages,
        TOKENIZER,
        lowercase=True,
        min_word_count=5,
        min_entity_count=spec.settings.min_entity_count,
        min_paragraph_len=5,
        category=True,  # True turns these two title filters off: links lead only to articles
        disambi=True,
        **pool,
    )
    if not vocabulary.entity_size:
        write_table(spec.table, [])
        return
    mentions = None
    if spec.settings.mentions:
        mentions = mention_db.MentionDB.build(
            pages,
            vocabulary,
            TOKENIZER,
            min_link_prob=0.2,
            min_prior_prob=0.01,
            max_mention_len=20,
            case_sensitive=False,
            **pool,
        )
    model = wikipedia2vec.Wikipedia2Vec(vocabulary)
    model.train(
        pages,
        link_graph(pages, vocabulary),
        mentions,
        TOKENIZER,
        sentence_detector=None,
        dim_size=spec.settings.dimensions,
        init_alpha=spec.settings.learning_rate,
        min_alpha=0.0001,
        window=5,
        negative=spec.settings.negatives,
        word_neg_power=0.75,
        entity_neg_power=0,
        sample=1e-4,
        iteration=spec.iterations,
        entities_per_page=spec.settings.entities_per_page,
        **pool,
    )
    write_table(spec.table, entity_vectors(model))


def _exit_with_parent() -> None:
    """The parent holds stdin open for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    train(TrainingSpec.model_validate_json(sys.argv[1]))
