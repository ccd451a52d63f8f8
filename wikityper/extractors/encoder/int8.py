"""int8 matrix products on a CPU, through the oneDNN that comes with torch.

One scale for a whole activation ruins these encoders: a few channels are many times wider than
the rest. So each channel has its own range, shared with the weights as in SmoothQuant (Xiao et
al. 2023), and the loudest feed-forward neurons stay in floating point. The ranges are measured
once, on a fixed text, so that no article's vector depends on another article.
"""

from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files

import torch
from torch import Tensor
from torch.nn import functional

from wikityper.extractors.encoder.kernels import int8_linear, pack_int8
from wikityper.extractors.encoder.packed import Dense, FeedForward, Layer, Network, Step

# Without VNNI, pairs of byte products are summed in 16 bits, which 8-bit weights would overflow.
HAS_VNNI = any(map(torch.cpu.get_capabilities().get, ("avx512_vnni", "avx_vnni")))
LARGEST_WEIGHT = 127 if HAS_VNNI else 63
# Part of a feature set's identity: change it with anything that moves a vector.
SCHEME = "int8-1" if HAS_VNNI else "int7-1"
SMOOTHING = 0.7  # how much of the channels' unevenness moves from the activations to the weights
HEADROOM = 1.3  # for text that reaches further than the calibration text
LOUD_SHARE = 48  # one neuron in so many stays in floating point
GELU_FLOOR = -0.17
TOP = 255


def calibration_texts() -> list[str]:
    """Model-written openings of invented articles in many scripts, then all as one long text."""
    lines = files(__package__).joinpath("calibration.txt").read_text("utf-8").splitlines()
    return [*lines, " ".join(lines)]


@torch.inference_mode()
def quantise(network: Network, depth: int, calibration: Sequence[list[int]]) -> None:
    """Turn the network's first `depth` layers to int8."""
    layers = network.layers[:depth]
    probes = [(_Probe(x.project), _Probe(x.merge), _Probe(x.feed_forward)) for x in layers]
    network.layers[:depth] = [_with(layer, *p) for layer, p in zip(layers, probes, strict=True)]
    for _ in network.states(network.batch(calibration)):
        pass
    network.layers[:depth] = [
        _with(layer, *(probe.quantised for probe in p))
        for layer, p in zip(layers, probes, strict=True)
    ]


def _with(layer: Layer, project: Step, merge: Step, feed_forward: Step) -> Layer:
    return replace(layer, project=project, merge=merge, feed_forward=feed_forward)


class _Probe:
    """Runs a step as it is, and makes its int8 twin from the input it sees."""

    def __init__(self, step: Step):
        self._step = step

    def __call__(self, states: Tensor) -> Tensor:
        step = self._step
        if isinstance(step, FeedForward):
            hidden = functional.gelu(step.up(states))
            self.quantised: Step = _FeedForward(step, states, hidden.float())
            return step.down(hidden)
        assert isinstance(step, Dense)
        self.quantised = _Dense(step, states.float())
        return step(states)


def _int8_weights(
    weight: Tensor, bias: Tensor, low: Tensor, step: Tensor, mean: Tensor
) -> tuple[Tensor, ...]:
    """For a dense layer whose input is bytes that stand for `low + step * byte`."""
    weight = weight.float()
    scaled = weight * step
    scales = scaled.abs().amax(1).clamp(min=1e-12) / LARGEST_WEIGHT
    rounded = scaled.div_(scales[:, None]).round_()
    # Exact for the mean input, so that rounding the weights shifts nothing.
    bias = bias.float() + weight @ mean - rounded @ ((mean - low) / step) * scales
    zeros = torch.zeros(len(weight), dtype=torch.int64)
    return pack_int8(rounded.to(torch.int8)), scales, zeros, bias


class _Dense:
    def __init__(self, dense: Dense, sample: Tensor):
        least, most = sample.amin(0), sample.amax(0)
        spans = (most - least).clamp(min=1e-4)
        norms = dense.weight.float().square().sum(0).sqrt().clamp(min=1e-6)
        shares = spans**SMOOTHING / norms ** (1 - SMOOTHING)
        step = shares * (spans / shares).max() * HEADROOM / TOP
        low = (least + most - TOP * step) / 2
        self._gain, self._offset = 1 / step, 0.5 - low / step  # the half makes the cast round
        self.weights = _int8_weights(dense.weight, dense.bias, low, step, sample.mean(0))
        self._dtype = dense.weight.dtype

    def codes(self, states: Tensor) -> Tensor:
        levels = torch.addcmul(self._offset, states.float(), self._gain).clamp_(0, TOP)
        return levels.to(torch.int16).to(torch.uint8)  # three times as fast as one cast

    def __call__(self, states: Tensor) -> Tensor:
        return int8_linear(self.codes(states), self.weights, self._dtype)


class _FeedForward:
    """The quiet neurons' activations go from one product to the next as bytes."""

    def __init__(self, block: FeedForward, sample: Tensor, hidden: Tensor):
        up, down, peaks = block.up, block.down, hidden.amax(0)
        order = peaks.argsort(descending=True, stable=True)
        loud, quiet = order.tensor_split([max(1, len(order) // LOUD_SHARE)])
        self._loud = FeedForward(
            Dense(up.weight[loud], up.bias[loud]),
            Dense(down.weight.index_select(1, loud), torch.zeros_like(down.bias)),
        )
        self._up = _Dense(Dense(up.weight[quiet], up.bias[quiet]), sample)
        self._step = (max(0, peaks[quiet].max().item()) * HEADROOM - GELU_FLOOR) / TOP
        self._zero = round(-GELU_FLOOR / self._step)
        low, step = torch.tensor([-self._zero * self._step, self._step])
        weight, mean = down.weight.float()[:, quiet], hidden.mean(0)[quiet]
        self._down = _int8_weights(weight, down.bias, low, step, mean)

    def __call__(self, states: Tensor) -> Tensor:
        up = self._up
        hidden = int8_linear(up.codes(states), up.weights, None, "gelu", self._step, self._zero)
        return int8_linear(hidden, self._down, torch.float32).add_(self._loud(states).float())
