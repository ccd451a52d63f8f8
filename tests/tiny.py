"""Tiny real models, and data to fit extractors on without a workspace."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from tests.wikis import ENE_TYPES, text_of
from wikityper.corpus.article import Article, to_batch
from wikityper.corpus.media import Media
from wikityper.corpus.taxonomy import Node, Taxonomy
from wikityper.corpus.taxonomy.files import load_ene
from wikityper.extractors.base import Examples
from wikityper.extractors.runtime import Runtime, seeded

CPU = Runtime.choose("cpu", "fp32")
NO_MEDIA = Media({}, [])
TAXONOMY = Taxonomy(
    "nature",
    [
        Node("life", None, "Life"),
        Node("bird", "life", "Bird"),
        Node("tree", "life", "Tree"),
        Node("place", None, "Place"),
        Node("river", "place", "River"),
    ],
)


def write_encoder(folder, texts=()):
    """A two-layer XLM-R with random weights and a byte-level tokenizer learnt from `texts`."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast, XLMRobertaConfig, XLMRobertaModel

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=2000,
        special_tokens=["<s>", "<pad>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, cls_token="<s>", pad_token="<pad>", sep_token="</s>"
    ).save_pretrained(folder)
    config = XLMRobertaConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=130,
        type_vocab_size=1,
    )
    with seeded(0):
        XLMRobertaModel(config).save_pretrained(folder)
    return folder


def write_base(folder, encoder):
    """A base model, really taught, that knows the kinds of page in `tests.wikis`."""
    from teaching.lessons import Lesson
    from teaching.teach import teach
    from wikityper.extractors.basemodel.excerpt import excerpt_of
    from wikityper.extractors.basemodel.weights import Description

    lessons = []
    for number in range(10_000, 10_900):
        kind = list(ENE_TYPES)[number % len(ENE_TYPES)]
        # A few wrong labels, or its scores would be too sure to tell anything.
        label = ENE_TYPES[kind if number % 31 else "bird"]
        article = Article(title=f"Page {number}", language="en", text=text_of(kind, number))
        held_out = number >= 10_700
        lessons.append(Lesson(excerpt_of(article), (load_ene(8).find(label),), held_out))
    plan = Description(encoder, "", 2, 32, 32, 0, 0, [], ["en", "de"], {})
    teach(lessons, plan, folder / "states", folder / "model")
    return folder / "model"


@dataclass
class MemoryData:
    """FitData over lists. `labelled` holds (article, types) pairs."""

    extractor: object
    scratch: Path
    corpus: list = field(default_factory=list)
    labelled: list = field(default_factory=list)
    statements: list = field(default_factory=list)
    media: Media = NO_MEDIA
    taxonomy: Taxonomy = TAXONOMY
    seed: int = 0

    @property
    def common(self):
        return self.scratch

    @property
    def wikis(self):
        names = [article.wiki for article in self.corpus]
        return {name: names.count(name) for name in sorted(set(names))}

    def articles(self, fields, wiki=None):
        chosen = [article for article in self.corpus if wiki in (None, article.wiki)]
        yield to_batch(chosen).select(list(fields))

    def triples(self):
        if self.statements:
            columns = list(zip(*self.statements, strict=True))
            yield pa.record_batch(columns, names=["head", "relation", "tail"])

    def ids(self, wiki):
        return iter(())

    def examples(self):
        pairs = [(self.extractor.read(page, self.media), types) for page, types in self.labelled]
        pairs = [pair for pair in pairs if pair[0] is not None]
        inputs, types = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        return Examples(inputs, types, np.arange(len(pairs), dtype=np.uint64))


def fitted(extractor, folder, **data):
    """Fit and load an extractor as a run does."""
    scratch, saved = folder / "scratch", folder / "fitted"
    scratch.mkdir(parents=True, exist_ok=True)
    saved.mkdir(exist_ok=True)
    with seeded(0):
        extractor.fit(MemoryData(extractor, scratch, **data), saved)
    extractor.load(saved)
    return extractor


def write_backbone(folder):
    """A four-block ResNet with random weights, for pictures of 64 by 64, in timm's hub layout."""
    import timm

    with seeded(0):
        model = timm.create_model(
            "test_resnet", zero_init_last=False, pretrained_cfg_overlay={"input_size": (3, 64, 64)}
        )
    timm.models.save_for_hf(model, folder, safe_serialization=True)
    return folder


def media_of(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return Media({}, [folder])


def encode(extractor, articles):
    return extractor.encode([extractor.read(article, NO_MEDIA) for article in articles])
