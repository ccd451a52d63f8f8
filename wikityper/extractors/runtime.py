"""Where and in which precision networks run."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Literal

import torch

from wikityper.common.errors import InputError

Precision = Literal["auto", "bf16", "fp32"]

_random_state = threading.RLock()


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, device: str = "auto", precision: Precision = "auto") -> "Runtime":
        chosen = _device(device)
        half = precision == "bf16" or (precision == "auto" and _has_bf16(chosen))
        return cls(chosen, torch.bfloat16 if half else torch.float32)

    def autocast(self) -> AbstractContextManager[object]:
        """Mixed precision, for training float32 weights."""
        half = self.dtype != torch.float32
        return torch.autocast(self.device.type, torch.bfloat16, enabled=half)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Sole use of torch's random state, which branches running as threads would otherwise share."""
    with _random_state:
        torch.manual_seed(seed)
        yield


def _device(name: str) -> torch.device:
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"setting 'device': {name!r} cannot be used here ({cause})") from error


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Emulated bf16 is slower than float32, so ask for the instructions themselves.
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
