"""The `hierarchy` aspect: the text propagated through a GCN over the taxonomy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from wikityper.common.errors import InputError
from wikityper.corpus.article import Article
from wikityper.corpus.media import Media
from wikityper.extractors.base import Extractor, FitData
from wikityper.extractors.encoder import DEFAULT_MODEL, Encoder, opening, run_batches
from wikityper.extractors.hierarchy.graph import LabelGraph, with_ancestors
from wikityper.extractors.hierarchy.network import HIDDEN_WIDTH, HiAGM
from wikityper.extractors.pretrained import revision_of
from wikityper.extractors.tuning import TuningSettings, multi_hot, tune, verdict
from wikityper.store.features import Features

GRAPH = "graph.json"
TOKENIZER = "tokenizer.json"
WEIGHTS = "network.safetensors"


class HierarchySettings(TuningSettings):
    model: str = DEFAULT_MODEL  # lends its tokenizer and word embeddings
    max_tokens: int = Field(64, ge=4)
    node_width: PositiveInt = 8
    recursive_penalty: NonNegativeFloat = 1e-6
    epochs: PositiveInt = 10
    head_learning_rate: PositiveFloat = 3e-3
    min_steps: PositiveInt = 150  # a network with no pretrained layers needs them
    max_steps: PositiveInt | None = 100_000


class Hierarchy(Extractor[HierarchySettings, str]):
    name = "hierarchy"
    settings_type = HierarchySettings
    fields = ("title", "text")

    def read(self, article: Article, media: Media) -> str | None:
        return opening(article, self.settings.max_tokens) or None

    def identity(self) -> dict[str, Any]:
        return {"model": revision_of(self.settings.model)}

    @property
    def supervised(self) -> bool:
        return True

    def fit(self, data: FitData, folder: Path) -> None:
        examples, taxonomy = data.examples(), data.taxonomy
        graph = LabelGraph.count(taxonomy, examples.types)
        (folder / GRAPH).write_bytes(msgspec.json.encode(graph))
        if not examples:
            return
        tokenizer, words = self._vocabulary()
        network = HiAGM(words, graph, self.settings.node_width)

        def loss_of(batch: np.ndarray) -> Tensor:
            sequences = _tokenise(tokenizer, [examples.inputs[number] for number in batch])
            _, logits = network(*self._pad(sequences))
            nodes = [with_ancestors(taxonomy, examples.types[number]) for number in batch]
            targets = multi_hot(nodes, len(taxonomy), logits.device)
            loss = nn.functional.binary_cross_entropy_with_logits(logits, targets)
            return loss + self.settings.recursive_penalty * network.recursive_penalty()

        tune(
            network,
            loss_of,
            len(examples),
            self.settings,
            name=self.name,
            runtime=self.runtime,
            seed=data.seed,
            scratch=data.scratch,
        )
        tokenizer.save(str(folder / TOKENIZER), pretty=False)
        save_file(network.cpu().state_dict(), folder / WEIGHTS)

    def load(self, folder: Path | None) -> None:
        assert folder is not None
        graph = msgspec.json.decode((folder / GRAPH).read_bytes(), type=LabelGraph)
        self._width = HIDDEN_WIDTH + len(graph.shares)
        self._network: HiAGM | None = None
        if (folder / WEIGHTS).exists():
            weights = load_file(folder / WEIGHTS)
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
            self._network = HiAGM(weights["words.weight"], graph, self.settings.node_width)
            self._network.load_state_dict(weights, assign=True)
            self._network.to(self.runtime.device).eval()

    def encode(self, inputs: Sequence[str]) -> Features:
        network = self._network
        if network is None:
            return Features.absent(len(inputs), self._width)
        sequences = _tokenise(self._tokenizer, inputs)

        def forward(batch: np.ndarray) -> Tensor:
            hidden, logits = network(*self._pad([sequences[number] for number in batch]))
            return verdict(hidden, network.label_log_probabilities(logits))

        lengths = [len(sequence) for sequence in sequences]
        return Features.dense(run_batches(forward, lengths, self._width, self.runtime))

    def _vocabulary(self) -> tuple[Tokenizer, Tensor]:
        """The pretrained encoder's tokenizer and word embeddings, without its layers."""
        encoder = Encoder(self.settings.model, self.settings.max_tokens)
        if not encoder.tokenizer.is_fast:
            raise InputError("setting 'hierarchy.model': the model has no fast tokenizer")
        tokenizer = encoder.tokenizer.backend_tokenizer
        tokenizer.no_padding()
        tokenizer.enable_truncation(self.settings.max_tokens)
        return tokenizer, encoder.model.get_input_embeddings().weight.detach().half()

    def _pad(self, sequences: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
        rows = [torch.tensor(sequence, dtype=torch.long) for sequence in sequences]
        ids = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)
        ids = ids.to(self.runtime.device)
        return ids.clamp(min=0), ids >= 0


def _tokenise(tokenizer: Tokenizer, texts: Sequence[str]) -> list[list[int]]:
    return [encoding.ids for encoding in tokenizer.encode_batch_fast(list(texts))]
