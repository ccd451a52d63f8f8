"""VL-BERT (Su et al. 2020), built around a pretrained text encoder."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wikityper.extractors.encoder import Encoder
from wikityper.extractors.visual.regions import Regions

WAVELENGTHS = 16
TOKEN_SPREAD = 0.02  # BERT's own, for new embeddings
DROPOUT = 0.1


class VisualParts(nn.Module):
    """The weights that VL-BERT adds to the text encoder."""

    centre: Tensor

    def __init__(self, centre: Tensor, width: int, types: int):
        super().__init__()
        # CNN features share a large mean, which would drown what tells pictures apart.
        self.register_buffer("centre", centre)
        self.project = nn.Linear(len(centre) + 4 * 2 * WAVELENGTHS, width)
        self.text_norm, self.region_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        # Zero gain mutes the picture features, so training starts from the plain text model.
        nn.init.zeros_(self.text_norm.weight)
        nn.init.zeros_(self.region_norm.weight)
        self.region_token = nn.Parameter(torch.randn(width) * TOKEN_SPREAD)
        self.end_token = nn.Parameter(torch.randn(width) * TOKEN_SPREAD)
        # XLM-R's own table has one segment, so the regions' is kept here as an offset from it.
        self.region_segment = nn.Parameter(torch.zeros(width))
        self.output = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(width, types))

    def features(self, appearances: Tensor, boxes: Tensor) -> Tensor:
        """Each region's appearance and geometry, at the encoder's width."""
        appearances = functional.layer_norm(appearances - self.centre, self.centre.shape)
        rates = 100 / 1000 ** (torch.arange(WAVELENGTHS, device=boxes.device) / WAVELENGTHS)
        angles = (boxes[..., None] * rates).flatten(-2)
        return self.project(torch.cat([appearances, angles.sin(), angles.cos()], -1)).float()


class VLBert(nn.Module):
    def __init__(self, encoder: Encoder, parts: VisualParts):
        super().__init__()
        self.encoder, self.parts = encoder, parts

    def forward(
        self, sequences: Sequence[list[int]], regions: Sequence[Regions]
    ) -> tuple[Tensor, Tensor]:
        """The first token's last state, and each type's logit."""
        model = self.encoder.model
        embeddings, positions, mask = self._embed(sequences, regions)
        # RoBERTa numbers positions from after its padding id.
        first = model.config.max_position_embeddings - self.encoder.positions
        states = model(
            inputs_embeds=embeddings.to(model.dtype),
            position_ids=positions + first,
            attention_mask=mask,
        ).last_hidden_state
        hidden = states[:, 0].float()
        return hidden, self.parts.output(hidden)

    def _embed(
        self, sequences: Sequence[list[int]], regions: Sequence[Regions]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Text, regions and END as one sequence: its embeddings, positions and mask."""
        parts = self.parts
        ids, is_text = self.encoder.pad(sequences)
        appearances, boxes, is_region = (
            torch.from_numpy(array).to(ids.device) for array in _pad(regions)
        )
        features = parts.features(appearances, boxes)
        canvas, has_canvas = features[:, :1], is_region[:, :1, None]
        words = self.encoder.model.get_input_embeddings()(ids)
        text = words + parts.text_norm(canvas) * has_canvas
        # END, like the text, carries the whole canvas; rolling puts it after the pictures.
        visual = (parts.region_norm(features) * has_canvas).roll(-1, 1) + parts.region_segment
        pictures, end = visual[:, :-1] + parts.region_token, visual[:, -1:] + parts.end_token

        after_text = is_text.sum(1, keepdim=True)
        places = torch.arange(ids.shape[1], device=ids.device).expand_as(ids)
        positions = torch.cat([places, after_text.expand(pictures.shape[:2]), after_text + 1], 1)
        mask = torch.cat([is_text, is_region[:, 1:], is_text.new_ones(len(ids), 1)], 1)
        # Padding goes last, for encoders that also measure distances in the sequence.
        order = (~mask).int().argsort(dim=1, stable=True)
        rows = torch.arange(len(ids), device=ids.device)[:, None]
        embeddings = torch.cat([text, pictures, end], 1)
        return embeddings[rows, order], positions[rows, order], mask[rows, order]


def _pad(regions: Sequence[Regions]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Appearances, boxes and the mask of real rows, with room for a canvas at least."""
    counts = np.array([len(page.boxes) for page in regions])
    mask = np.arange(max(1, counts.max())) < counts[:, None]
    appearances, boxes = (np.concatenate(column) for column in zip(*regions, strict=True))
    padded = np.zeros((*mask.shape, appearances.shape[1] + 4), np.float32)
    padded[mask] = np.hstack([appearances, boxes])
    return padded[..., :-4], padded[..., -4:], mask
