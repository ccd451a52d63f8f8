"""The fusion network: paths from the aspects, and a mixer that weighs their evidence."""

from collections.abc import Sequence
from typing import cast

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from wikityper.classifier.dataset import Batch, Dataset
from wikityper.classifier.fusion.paths import Columns, DensePath, FusionPath, VerdictPath
from wikityper.classifier.fusion.terms_path import TermsPath
from wikityper.classifier.settings import TrainSettings
from wikityper.extractors.tuning import softmax_loss
from wikityper.store.features import Features


class Aspect(msgspec.Struct, frozen=True):
    """The layout of an aspect's vector."""

    name: str
    width: int  # 0 for hashed terms
    verdict: int = 0  # how many of the last columns are a supervised extractor's verdict
    copies: int = 1
    costly: bool = False

    def absent(self, pages: int) -> Features:
        if self.width:
            return Features.absent(pages, self.width)
        return Features(np.zeros((pages, 0), np.int32), np.zeros(pages, bool))

    def hidden(self, member: int) -> Columns:
        width = (self.width - self.verdict) // self.copies
        start = member % self.copies * width
        return Columns(self.name, start, start + width)


class Mixer(nn.Module):
    """Gives each path a weight that depends on how much input each path has for the page."""

    def __init__(self, paths: int):
        super().__init__()
        # All are logarithms of factors, so zero is the default that little data falls back on.
        self.sharpness = nn.Parameter(torch.zeros(1))
        self.trust = nn.Parameter(torch.zeros(paths + 1))
        self.cover = nn.Parameter(torch.zeros(paths, paths + 1))

    def forward(self, evidence: Tensor, known: Tensor, prior: Tensor) -> Tensor:
        """Logits, from evidence shaped (pages, paths, types) and `known` shaped (pages, paths)."""
        present = known > 0
        weights = (self.sharpness + self.trust + (1 - known) @ self.cover).exp()
        shares = weights[:, 1:] * present / present.sum(1, keepdim=True).clamp(min=1).sqrt()
        return weights[:, :1] * prior + (shares[:, None] @ evidence)[:, 0]


class Fusion(nn.Module):
    prior: Tensor
    blank: Tensor  # the logits of a page that has no aspect at all

    def __init__(
        self, aspects: Sequence[Aspect], types: list[int], settings: TrainSettings, member: int = 0
    ):
        super().__init__()
        self.sigmoid = settings.output == "sigmoid"
        self.register_buffer("prior", torch.zeros(len(types)))
        self.register_buffer("blank", torch.zeros(len(types)))
        paths: list[FusionPath] = []
        joined = []
        for aspect in aspects:
            if not aspect.width:
                paths.append(TermsPath([Columns(aspect.name)], len(types), settings.max_terms))
            elif settings.fusion == "concatenate":
                joined.append(aspect.hidden(member))
            elif aspect.verdict:
                # Its hidden state looks too good on the pages it was fitted on. The verdict needs
                # no training, and the mixer weighs it on validation pages, which no extractor saw.
                columns = Columns(aspect.name, aspect.width - aspect.verdict, aspect.width)
                paths.append(VerdictPath([columns], types, self.prior))
            else:
                paths.append(DensePath([aspect.hidden(member)], len(types), settings))
                joined.append(aspect.hidden(member))
        if len(joined) > (settings.fusion == "paths"):
            paths.append(DensePath(joined, len(types), settings))
        self.path_modules = nn.ModuleList(paths)
        self.mixer = Mixer(len(paths))
        self.eval()

    @property
    def paths(self) -> list[FusionPath]:
        return cast(list[FusionPath], list(self.path_modules))

    @property
    def aspects(self) -> list[str]:
        return [name for path in self.paths for name in path.aspects]

    def set_priors(self, pages: Dataset, types: Sequence[int]) -> None:
        self.prior.copy_(self.base_rates(pages, types))
        self.blank.copy_(self.base_rates(pages.lacking(self.aspects), types))

    def base_rates(self, pages: Dataset, types: Sequence[int]) -> Tensor:
        """As logits. Without pages, all types are alike."""
        counts = sum((part.targets(types).sum(0) for part in pages.parts()), torch.ones(len(types)))
        shares = counts / (len(pages) + len(types) + 1)
        return shares.logit() if self.sigmoid else (counts / counts.sum()).log()

    def evidence(self, batch: Batch) -> tuple[Tensor, Tensor]:
        pages = len(next(iter(batch.values())))
        nothing = torch.zeros(pages, len(self.prior)), torch.zeros(pages)
        results = [
            path(path.prepare(batch)) if path.presence(batch).any() else nothing
            for path in self.paths
        ]
        evidence, known = zip(*results, strict=True)
        return torch.stack(evidence, 1), torch.stack(known, 1)

    def forward(self, batch: Batch) -> Tensor:
        evidence, known = self.evidence(batch)
        logits = self.mixer(evidence, known, self.prior)
        return torch.where((known > 0).any(1, keepdim=True), logits, self.blank)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        if not self.sigmoid:
            return softmax_loss(logits, targets)
        losses = nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        return losses / len(targets)
