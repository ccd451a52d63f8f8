"""The weights of a BERT, RoBERTa or XLM-R, mapped into memory without `transformers`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from wikityper.common.errors import InputError
from wikityper.extractors.pretrained import file_of

FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert")


class Shape(msgspec.Struct):
    """What config.json says of the network."""

    model_type: str
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: Annotated[int, msgspec.Meta(gt=0)]
    max_position_embeddings: int
    layer_norm_eps: float
    hidden_act: str
    pad_token_id: int
    position_embedding_type: str = "absolute"
    is_decoder: bool = False

    @property
    def like_bert(self) -> bool:
        usual = (self.hidden_act, self.position_embedding_type) == ("gelu", "absolute")
        even = self.hidden_size % (2 * self.num_attention_heads) == 0
        return self.model_type in FAMILIES and usual and even and not self.is_decoder

    @property
    def head_width(self) -> int:
        return self.hidden_size // self.num_attention_heads

    @property
    def first_position(self) -> int:
        """RoBERTa numbers positions from after padding."""
        return 0 if self.model_type == "bert" else self.pad_token_id + 1


@dataclass(frozen=True)
class Checkpoint:
    model: str | Path
    shape: Shape
    tensors: dict[str, Tensor]

    @classmethod
    def find(cls, model: str | Path) -> "Checkpoint | None":
        """None for any other kind of model or file, which `transformers` then loads or refuses."""
        config = file_of(model, "config.json")
        try:
            shape = msgspec.json.decode(config.read_bytes(), type=Shape) if config else None
            if not (shape and shape.like_bert and (file := file_of(model, "model.safetensors"))):
                return None
            tensors = {_plain_name(name): value for name, value in load_file(file).items()}
        except (msgspec.DecodeError, SafetensorError):
            return None
        query = tensors.get("encoder.layer.0.attention.self.query.weight")
        usual = query is not None and query.is_floating_point() and len(query) == shape.hidden_size
        return cls(model, shape, tensors) if usual else None

    def __getitem__(self, name: str) -> Tensor:
        if name not in self.tensors:
            raise InputError(f"the model cannot be loaded (it lacks {name})", str(self.model))
        return self.tensors[name]

    def affine(self, name: str) -> tuple[Tensor, Tensor]:
        return self[f"{name}.weight"], self[f"{name}.bias"]


def _plain_name(name: str) -> str:
    """Without the prefix of a model that was saved under a head, or TensorFlow's names."""
    name = re.sub(r"^(bert|roberta)\.", "", name)
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
