"""Trains Wikipedia2Vec in a process of its own, since the package forks and seeds globally.

Run as a script, with a `TrainingSpec` in JSON. Progress goes to stdout, a line for each step.
"""

import os
import sys
import threading
from array import array
from typing import Any

import numpy as np
from wikipedia2vec import dictionary, mention_db, wikipedia2vec
from wikipedia2vec.link_graph import LinkGraph
from wikipedia2vec.utils.tokenizer.regexp_tokenizer import RegexpTokenizer

from wikityper.extractors.entities.published import entity_vectors
from wikityper.extractors.entities.table import write_table
from wikityper.extractors.entities.wikipedia2vec.dump_db import DumpDB
from wikityper.extractors.entities.wikipedia2vec.patches import adapt_package
from wikityper.extractors.entities.wikipedia2vec.process import TrainingSpec
from wikityper.extractors.lexical.terms import UNSPACED

_UNSPACED = "".join(f"{chr(start)}-{chr(end - 1)}" for start, end in UNSPACED)
# Words are what lies between punctuation, since \w would break them at every vowel mark.
_PUNCTUATION = r"!-/:-@\[-`{-~«»¡¿،؛؟।\u2000-\u200b\u2010-\u206f\u3000-\u303f\uff01-\uff0f：；？"
TOKENIZER = RegexpTokenizer(rf"[{_UNSPACED}]|[^\s{_UNSPACED}{_PUNCTUATION}]+")
CHUNK_PAGES = 100


def _link_graph(pages: DumpDB, names: Any) -> LinkGraph:
    """Undirected, so that an entity without an article learns from those that link to it."""
    sources, targets = array("q"), array("q")
    for title in pages.titles():
        if (source := names.get_entity_index(title)) >= 0:
            found = [
                index for index in map(names.get_entity_index, pages.links(title)) if index >= 0
            ]
            sources.extend([source] * len(found))
            targets.extend(found)
    size = len(names)
    starts, ends = np.concatenate([sources, targets]), np.concatenate([targets, sources])
    starts, ends = np.divmod(np.unique(starts * size + ends), size)
    offsets = np.searchsorted(starts, np.arange(names.entity_offset, size + 1))
    return LinkGraph(
        names, ends.astype(np.int32), offsets.astype(np.int32), {"dictionary": names.uuid}
    )


def train(job: TrainingSpec) -> None:
    adapt_package(job.seed)
    pages = DumpDB(job.pages)
    pool = {"pool_size": job.settings.workers, "chunk_size": CHUNK_PAGES}
    names = dictionary.Dictionary.build(
        pages,
        TOKENIZER,
        lowercase=True,
        min_word_count=5,
        min_entity_count=job.settings.min_entity_count,
        min_paragraph_len=5,
        category=True,  # these two would filter by title, and links hold only articles already
        disambi=True,
        **pool,
    )
    if not names.entity_size:
        write_table(job.table, [])
        return
    mentions = None
    if job.settings.mentions:
        mentions = mention_db.MentionDB.build(
            pages,
            names,
            TOKENIZER,
            min_link_prob=0.2,
            min_prior_prob=0.01,
            max_mention_len=20,
            case_sensitive=False,
            **pool,
        )
    model = wikipedia2vec.Wikipedia2Vec(names)
    model.train(
        pages,
        _link_graph(pages, names),
        mentions,
        TOKENIZER,
        sentence_detector=None,
        dim_size=job.settings.dimensions,
        init_alpha=job.settings.learning_rate,
        min_alpha=0.0001,
        window=5,
        negative=job.settings.negatives,
        word_neg_power=0.75,
        entity_neg_power=0,
        sample=1e-4,
        iteration=job.iterations,
        entities_per_page=job.settings.entities_per_page,
        **pool,
    )
    write_table(job.table, entity_vectors(model))


def _exit_with_parent() -> None:
    """The parent holds stdin open for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    train(TrainingSpec.model_validate_json(sys.argv[1]))
