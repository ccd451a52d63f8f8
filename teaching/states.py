"""Caches the encoder's token states on disk, since computing them takes most of teaching's time."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from wikityper.common.batches import slices
from wikityper.common.files import atomic
from wikityper.common.hashing import digest, hashes_of
from wikityper.common.progress import progress
from wikityper.extractors.basemodel.encoder import TokenEncoder, Tokens
from wikityper.extractors.workers import torch_pool

PAGES_PER_BATCH, PAGES_PER_FILE = 20, 1000


class StateCache:
    def __init__(self, folder: Path, encoder: TokenEncoder):
        self._folder, self._encoder = folder, encoder
        self._states: dict[int, Tensor] = {}
        for file in sorted(folder.glob("[!.]*.safetensors")):
            self._read(file)

    def rows(self, pages: Sequence[Tokens]) -> list[Tensor]:
        """Each page's states, computed where they are missing."""
        keys = (hashes_of([page.text, page.names] for page in pages) >> 1).tolist()
        missing = {k: page for k, page in zip(keys, pages, strict=True) if k not in self._states}
        todo = list(missing)
        with torch_pool(torch.get_num_threads(), 1) as pool, progress("encode", len(todo)) as bar:
            for part in slices(todo, PAGES_PER_FILE):
                chosen = [missing[key] for key in part]
                batches = pool.map(self._encode, slices(chosen, PAGES_PER_BATCH))
                saved = {
                    "keys": torch.tensor(part),
                    "sizes": torch.tensor([len(page.text) + len(page.names) for page in chosen]),
                    "states": torch.cat(list(batches)),
                }
                with atomic(file := self._folder / f"{digest(part)}.safetensors") as draft:
                    save_file(saved, draft)
                self._read(file)
                bar.update(len(part))
        return [self._states[key] for key in keys]

    @torch.no_grad()
    def _encode(self, pages: Sequence[Tokens]) -> Tensor:
        return self._encoder.states(pages).half()

    def _read(self, file: Path) -> None:
        saved = load_file(file)
        states = saved["states"].split(saved["sizes"].tolist())
        self._states.update(zip(saved["keys"].tolist(), states, strict=True))
