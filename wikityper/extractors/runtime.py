"""Where and in which precision networks run."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

import torch

from wikityper.common.errors import InputError

Precision = Literal["auto", "bf16", "fp32"]

CPU = torch.device("cpu")

_random_state = threading.RLock()


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    int8: bool = False  # whether a network that is known to keep its accuracy may use it
    other_devices: tuple[torch.device, ...] = ()
    cores: int = field(default_factory=torch.get_num_threads)

    @classmethod
    def choose(cls, device: str = "auto", precision: Precision = "auto") -> "Runtime":
        chosen = _device(device)
        half = precision == "bf16" or (precision == "auto" and _has_bf16(chosen))
        int8 = precision == "auto" and _has_int8(chosen)
        others = _other_gpus(half) if device == "auto" and chosen.type == "cuda" else ()
        return cls(chosen, torch.bfloat16 if half else torch.float32, int8, others)

    def each_device(self) -> list["Runtime"]:
        devices = (self.device, *self.other_devices)
        return [replace(self, device=device, other_devices=()) for device in devices]

    def autocast(self) -> AbstractContextManager[object]:
        """Mixed precision, for training float32 weights."""
        half = self.dtype != torch.float32
        return torch.autocast(self.device.type, torch.bfloat16, enabled=half)


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed torch's random numbers on the CPU and on a device, and put them back afterwards.

    They belong to the whole process, so other threads wait meanwhile.
    """
    devices = [] if device.type == "cpu" else [device]
    with _random_state, torch.random.fork_rng(devices, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        for each in devices:
            state = torch.Generator(each).manual_seed(seed).get_state()
            torch.get_device_module(each).set_rng_state(state, each)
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


def _other_gpus(half: bool) -> tuple[torch.device, ...]:
    """Those after the first, less any too old for the bf16 that it uses."""
    return tuple(
        torch.device("cuda", index)
        for index in range(1, torch.cuda.device_count())
        if not half or torch.cuda.get_device_capability(index)[0] >= 8
    )


def _has_int8(device: torch.device) -> bool:
    avx2 = bool(torch.cpu.get_capabilities().get("avx2"))
    return device.type == "cpu" and avx2 and torch.backends.mkldnn.is_available()


def _has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Emulated bf16 is slower than float32, so ask for the instructions themselves.
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
