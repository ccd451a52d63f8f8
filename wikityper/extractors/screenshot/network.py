"""The image network with a classifier on top, for fine-tuning."""

from pathlib import Path
from typing import Self

from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from wikityper.extractors.backbone import Backbone
from wikityper.extractors.tuning import verdict

BACKBONE = "backbone"
HEAD = "head.safetensors"


class ImageClassifier(nn.Module):
    def __init__(self, backbone: Backbone, types: int):
        super().__init__()
        self.backbone = backbone
        self.head = nn.Linear(backbone.width, types)

    @classmethod
    def load(cls, folder: Path) -> Self:
        head = load_file(folder / HEAD)
        network = cls(Backbone(folder / BACKBONE), len(head["bias"]))
        network.head.load_state_dict(head)
        return network

    def save(self, folder: Path) -> None:
        self.backbone.save(folder / BACKBONE)
        save_file(self.head.state_dict(), folder / HEAD)

    def logits(self, pixels: Tensor) -> Tensor:
        return self.head(self.backbone(pixels))

    def forward(self, pixels: Tensor) -> Tensor:
        hidden = self.backbone(pixels)
        return verdict(hidden, self.head(hidden).float().log_softmax(1))

    def train(self, mode: bool = True) -> Self:
        """Freeze the batch-norm statistics: a short training would leave them half updated."""
        super().train(mode)
        self.backbone.eval()
        return self
