"""The papers' joint fine-tuning: the text encoder is trained through the fusion network."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from wikityper.classifier.dataset import Dataset
from wikityper.classifier.fusion.network import Aspect, Fusion
from wikityper.classifier.fusion.paths import Columns, DensePath
from wikityper.classifier.settings import TrainSettings


class JointHead(nn.Module):
    """The feed-forward network over the text vectors being tuned and the other aspects' fixed ones.

    `pages` are the text's examples, in their order. Only the encoder is kept afterwards.
    """

    def __init__(
        self, text_width: int, fixed: Sequence[Aspect], pages: Dataset, settings: TrainSettings
    ):
        super().__init__()
        self._pages = pages
        self._types = pages.distinct_types()
        self._fixed = [aspect for aspect in fixed if aspect.width]
        self.fusion = Fusion(
            [*self._fixed, Aspect("text", text_width)],
            self._types,
            settings.model_copy(update={"fusion": "concatenate"}),
        )
        self.fusion.prior.copy_(self.fusion.base_rates(pages, self._types))
        self._reads: list[Columns] = self._path.reads[:-1]
        if self._reads:
            # The text vector moves as it is tuned, so only the fixed ones are standardised.
            alone = DensePath(self._reads, len(self._types), settings)
            alone.initialise(pages)
            self._path.centre[:-text_width] = alone.centre
            self._path.scale[:-text_width] = alone.scale

    @property
    def _path(self) -> DensePath:
        (path,) = self.fusion.paths
        assert isinstance(path, DensePath)
        return path

    def forward(self, text: Tensor, numbers: np.ndarray) -> Tensor:
        pages, device = self._pages.subset(numbers), text.device
        batch = pages.features(aspect.name for aspect in self._fixed)
        values = torch.cat(
            [*(c.of(batch).to(device).float() for c in self._reads), text.float()], 1
        )
        present = np.stack([*(f.present for f in batch.values()), np.ones(len(text), bool)], 1)
        evidence, _ = self._path((values, torch.from_numpy(present).to(device)))
        targets = pages.targets(self._types).to(device)
        return self.fusion.loss(evidence.float() + self.fusion.prior, targets)
