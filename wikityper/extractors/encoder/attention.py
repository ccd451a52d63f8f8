"""Attention within each of the sequences that lie end to end in a batch."""

import numpy as np
import torch
from torch import Tensor

from wikityper.extractors.encoder.kernels import flash_attention
from wikityper.extractors.runtime import Runtime

# Lengths are rounded up to this, so that softmax works on whole vector registers and oneDNN,
# which compiles a kernel for each shape, meets few shapes.
STEP = 32
SCORES_PER_THREAD = 1 << 19  # about what a core's cache holds
_ONEDNN_BF16 = torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get(
    "avx512_bf16"
)


class BlockAttention:
    """For a CPU: matrix products over blocks of sequences of like length.

    Several times faster there than `scaled_dot_product_attention`.
    """

    def __init__(self, lengths: np.ndarray, heads: int):
        starts, sizes = lengths.cumsum() - lengths, -(-lengths // STEP) * STEP
        self._blocks: list[tuple[int, Tensor]] = []
        sources, first = [], 0
        slots = np.empty((lengths.sum(), heads), np.int64)
        for size in np.unique(sizes).tolist():
            chosen, places = sizes == size, np.arange(size)
            real = places < lengths[chosen, None]
            tokens = starts[chosen, None] + places * real
            rows = tokens[:, None] * 3 * heads + np.arange(heads)[:, None]  # sequence, head, place
            numbers = first + np.arange(rows.size).reshape(rows.shape)
            slots[tokens[real]] = numbers.transpose(0, 2, 1)[real]
            sources.append(rows.ravel())
            first += rows.size
            mask = np.where(real[:, None, -STEP:], 0, -np.inf).repeat(heads, 0)
            self._blocks += [(size, part) for part in torch.from_numpy(mask).split(_together(size))]
        thirds = np.concatenate(sources) + heads * np.arange(3)[:, None]
        self._sources, self._slots = (
            torch.from_numpy(thirds.ravel()),
            torch.from_numpy(slots.ravel()),
        )
        self._heads = heads

    def __call__(self, projected: Tensor, first_only: bool) -> Tensor:
        """From each token's scaled query, key and value, side by side, to its context.

        With `first_only`, only the row of each sequence's first token is meaningful.
        """
        width = projected.shape[1] // 3 // self._heads
        gathered = _rows(projected.view(-1, width), self._sources).view(3, -1, width)
        contexts, start = torch.empty_like(gathered[0]), 0
        for size, mask in self._blocks:
            rows = slice(start, start := start + len(mask) * size)
            queries, keys, values = gathered[:, rows].view(3, -1, size, width)
            wanted = 1 if first_only else size
            scores = torch.bmm(queries[:, :wanted], keys.mT)
            scores[..., -STEP:].add_(mask.to(scores.dtype))
            torch.bmm(
                _softmax(scores), values, out=contexts[rows].view(-1, size, width)[:, :wanted]
            )
        return _rows(contexts, self._slots).view(len(projected), -1)


def _rows(table: Tensor, numbers: Tensor) -> Tensor:
    """torch copies short rows three times as fast when it takes them for float32."""
    return table.view(torch.float32).index_select(0, numbers).view(table.dtype)


def _softmax(scores: Tensor) -> Tensor:
    if scores.dtype == torch.bfloat16 and _ONEDNN_BF16:  # a third faster, with its two copies
        return scores.to_mkldnn().softmax(-1).to_dense()
    return scores.softmax(-1)


def _together(size: int) -> int:
    return max(1, SCORES_PER_THREAD // size**2) * torch.get_num_threads()


class FlashAttention:
    """For CUDA: FlashAttention's kernel for sequences of varying length."""

    def __init__(self, lengths: np.ndarray, heads: int, device: torch.device):
        bounds = torch.from_numpy(np.concatenate([[0], lengths.cumsum()]).astype(np.int32))
        self._bounds = bounds.to(device, non_blocking=True)
        self._longest, self._heads = int(lengths.max()), heads

    @staticmethod
    def suits(runtime: Runtime, head_width: int) -> bool:
        return (
            runtime.device.type == "cuda"
            and runtime.dtype == torch.bfloat16
            and torch.cuda.get_device_capability(runtime.device)[0] >= 8
            and head_width in (32, 64, 128)
            and torch.backends.cuda.is_flash_attention_available()
        )

    def __call__(self, projected: Tensor, first_only: bool) -> Tensor:
        roles = projected.view(len(projected), 3, self._heads, -1).unbind(1)
        return flash_attention(roles, self._bounds, self._longest).flatten(1)
