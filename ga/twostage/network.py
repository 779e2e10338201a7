"""The second look as something to differentiate. Every forward pass rounds as a scan will."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from bitspot.detectors.look import GRID, MOST_ACTIVE, MOST_SCORE, WHOLE_CODES, WIDTH
from bitspot.detectors.look_features import Reader, encode_patch, new_patch, sum_lookups
from bitspot.ga.twostage.render import Patches
from bitspot.lbp import simd
from bitspot.lbp.buffers import padded
from bitspot.lbp.jit import kernel
from bitspot.lbp.products import multiply_floats

_START = 2.2  # the spread of fresh weights
_REVIVAL = 1 / 64  # of a wish for more from an idle unit gets through, or a narrow layer could die out
_FIXED_POINT = 1 << 26  # the table's gradient is summed in integers, which vectors can add


class Shape(NamedTuple):
    inputs: int
    outputs: int
    shift: int


class Tensors(NamedTuple):
    """Views of one flat array, which holds weights, their gradients or their moments."""

    table: np.ndarray
    matrices: list[np.ndarray]
    biases: list[np.ndarray]


class Network:
    def __init__(
        self, reader: Reader, shapes: Sequence[Shape], expected: np.ndarray, rng: np.random.Generator
    ) -> None:
        """`expected` has the outputs to start from."""
        self.reader, self.shapes = reader, shapes
        self._rows = (len(reader.offsets) + WHOLE_CODES) * 16 + 1
        sizes = [self._rows * WIDTH, *(s.inputs * s.outputs for s in shapes), *(s.outputs for s in shapes)]
        self._edges = np.cumsum([0, *sizes]).tolist()
        self.latent, self.limits = np.zeros((2, self._edges[-1]), np.float32)
        self.latent[:] = rng.normal(0, _START, len(self.latent)).clip(-7, 7)
        latent, limits = self.split(self.latent), self.split(self.limits)
        self.limits[:] = 7.49
        latent.table[-16 * WHOLE_CODES - 1 :] = 0
        latent.table[:] *= 0.7
        for bias, limit in zip(latent.biases, limits.biases, strict=True):
            bias[:], limit[:] = 0, 127
        latent.biases[-1][:] = expected
        latent.matrices[-1][:] *= 0.3
        limits.biases[-1][:] = MOST_SCORE
        limits.matrices[-1][:] = limits.table[-1] = 127
        self.rounded = padded(len(self.latent), np.float32)
        self.rounded[:] = np.round(self.latent)
        self.weights = self.split(self.rounded)
        self.table = padded(self._rows * WIDTH, np.int16)
        self.transposed = [padded(shape[1::-1], np.float32) for shape in shapes]
        self._copy_weights()
        self._moments = np.zeros((2, len(self.latent)), np.float32)
        self._steps = 0

    def split(self, flat: np.ndarray) -> Tensors:
        table, *rest = (flat[start:end] for start, end in pairwise(self._edges))
        matrices = [part.reshape(shape[:2]) for part, shape in zip(rest, self.shapes, strict=False)]
        return Tensors(table.reshape(-1, WIDTH), matrices, rest[len(self.shapes) :])

    def step(self, gradient: np.ndarray, rate: float, decay: float) -> None:
        """Adam, with decay that is apart from the gradient."""
        self._steps += 1
        rate *= math.sqrt(1 - 0.99**self._steps) / (1 - 0.9**self._steps)
        _adam(self.latent, gradient, *self._moments, self.limits, rate, decay, self.rounded)
        self._copy_weights()

    def state(self) -> dict[str, np.ndarray]:
        return {"latent": self.latent, "moments": self._moments, "steps": np.array(self._steps)}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.latent[:], self._moments[:], self._steps = state["latent"], state["moments"], int(state["steps"])
        np.rint(self.latent, out=self.rounded)
        self._copy_weights()

    def _copy_weights(self) -> None:
        self.table[:] = self.weights.table.ravel()
        for transposed, matrix in zip(self.transposed, self.weights.matrices, strict=True):
            transposed[:] = matrix.T


@kernel
def _adam(
    latent: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    limits: np.ndarray,
    rate: float,
    decay: float,
    rounded: np.ndarray,
) -> None:
    step, kept = np.float32(rate), np.float32(1 - rate * decay)
    for i in range(len(latent)):
        # The tiny terms keep idle weights' moments from becoming subnormal, which is slow.
        mean[i] = np.float32(0.9) * mean[i] + np.float32(0.1) * gradient[i] + np.float32(1e-20)
        square[i] = (
            np.float32(0.99) * square[i] + np.float32(0.01) * gradient[i] * gradient[i] + np.float32(1e-20)
        )
        value = kept * latent[i] - step * mean[i] / np.sqrt(square[i])
        latent[i] = min(max(value, -limits[i]), limits[i])
        rounded[i] = np.rint(latent[i])


class Pass:
    """One thread's buffers for a batch of a fixed size."""

    def __init__(self, network: Network, batch: int) -> None:
        self._network, reader = network, network.reader
        self._patch, self._codes = new_patch(reader), padded((batch, reader.code_bytes))
        self._sums = padded(GRID * GRID * WIDTH, np.int16)
        self._levels = [padded((batch, GRID * GRID * WIDTH), np.float32)]
        for shape in network.shapes:
            self._levels.append(
                padded((batch, self._levels[-1].shape[1] // shape.inputs * shape.outputs), np.float32)
            )
        self._slopes = [padded(level.shape, np.float32) for level in self._levels[:-1]]
        self._fixed = padded(GRID * GRID * WIDTH, np.int32), padded(len(network.table), np.int32)
        self.gradient = padded(len(network.latent), np.float32)
        self._gradients = network.split(self.gradient)

    def forward(self, patches: Patches, aspects: np.ndarray) -> np.ndarray:
        """Return (batch, outputs), in the units of the integer head."""
        network, (grey, colour) = self._network, (part.reshape(len(part), -1) for part in patches)
        _first_layer(
            network.reader,
            grey,
            colour,
            aspects,
            network.table,
            self._patch,
            self._codes,
            self._sums,
            self._levels[0],
        )
        layers = zip(network.shapes, *network.weights[1:], self._levels, self._levels[1:], strict=False)
        for shape, matrix, bias, below, above in layers:
            sums, hidden = above.reshape(-1, shape.outputs), above is not self._levels[-1]
            _forward(below, matrix, bias, 2.0**-shape.shift, hidden, sums)
        return self._levels[-1]

    def backward(self, slope: np.ndarray) -> None:
        """Fill `gradient`, given the loss's slope at each output, which is overwritten."""
        network, gradients = self._network, self._gradients
        for index in reversed(range(len(network.shapes))):
            shape = network.shapes[index]
            slope, above = (one.reshape(-1, shape.outputs) for one in (slope, self._levels[index + 1]))
            hidden, own = (
                index < len(network.shapes) - 1,
                (gradients.matrices[index], gradients.biases[index]),
            )
            below = (self._levels[index], self._slopes[index])
            _backward(slope, above, 2.0**-shape.shift, hidden, network.transposed[index], *below, *own)
            slope = self._slopes[index]
        _table_gradient(network.reader, self._codes, self._levels[0], self._slopes[0], *self._fixed)
        np.multiply(
            self._fixed[1], np.float32(1 / _FIXED_POINT), out=gradients.table.ravel(), casting="unsafe"
        )


@kernel
def _first_layer(
    reader: Reader,
    greys: np.ndarray,
    colours: np.ndarray,
    aspects: np.ndarray,
    table: np.ndarray,
    patch: np.ndarray,
    codes: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    for index in range(len(greys)):
        grey, active = greys[index], out[index]
        for i in range(len(grey)):
            patch[i] = grey[i]
        encode_patch(reader, patch, colours[index], aspects[index], codes[index])
        sum_lookups(reader, codes[index], table, sums)
        for i in range(len(active)):
            active[i] = min(max(sums[i], np.int16(0)), np.int16(MOST_ACTIVE))


@kernel
def _forward(
    below: np.ndarray, matrix: np.ndarray, bias: np.ndarray, scale: float, hidden: bool, sums: np.ndarray
) -> None:
    inputs, outputs = matrix.shape
    multiply_floats(below, (inputs, np.int64(1)), matrix, (len(sums), inputs, outputs), sums)
    low, high = np.float32(0 if hidden else -1e9), np.float32(MOST_ACTIVE if hidden else 1e9)
    factor, half = np.float32(scale), np.float32(0.5)
    for row in range(len(sums)):
        for i in range(len(bias)):
            sums[row, i] = min(max(np.floor(sums[row, i] * factor + half) + bias[i], low), high)


@kernel
def _backward(
    slope: np.ndarray,
    active: np.ndarray,
    scale: float,
    hidden: bool,
    transposed: np.ndarray,
    below: np.ndarray,
    slope_below: np.ndarray,
    matrix: np.ndarray,
    bias: np.ndarray,
) -> None:
    """From the slope at a layer's outputs, write the slope at its inputs, and the last two's gradients."""
    low, high = np.float32(0 if hidden else -1e9), np.float32(MOST_ACTIVE if hidden else 1e9)
    factor = np.float32(scale)
    for i in range(len(bias)):
        bias[i] = 0
    for row in range(len(slope)):
        for i in range(len(bias)):
            wanted, level = slope[row, i], active[row, i]
            idle = np.float32(_REVIVAL) * min(wanted, np.float32(0))
            passed = idle if level <= low else np.float32(0) if level >= high else wanted
            bias[i] += passed
            slope[row, i] = passed * factor
    (inputs, outputs), one = matrix.shape, np.int64(1)
    multiply_floats(below, (one, inputs), slope, (inputs, len(slope), outputs), matrix)
    multiply_floats(slope, (outputs, one), transposed, (len(slope), outputs, inputs), slope_below)


@kernel
def _table_gradient(
    reader: Reader,
    codes: np.ndarray,
    actives: np.ndarray,
    slopes: np.ndarray,
    fixed: np.ndarray,
    table: np.ndarray,
) -> None:
    blocks, offsets, count = reader.blocks, reader.offsets, len(reader.offsets)
    whole = (len(reader.planes) + 1 + reader.colours) * reader.plane_step
    for entry in range(len(table)):
        table[entry] = 0
    for index in range(len(codes)):
        own, active, slope = codes[index], actives[index], slopes[index]
        for i in range(len(active)):
            passes = (active[i] > np.float32(0)) & (active[i] < np.float32(MOST_ACTIVE))
            fixed[i] = np.int32(slope[i] * np.float32(_FIXED_POINT)) if passes else np.int32(0)
        total = simd.zeros(32, WIDTH)
        for block in range(len(blocks)):
            vector, first = simd.load(fixed, block * WIDTH, WIDTH), blocks[block]
            total = simd.add(total, vector)
            for i in range(count):
                row = (i * 16 + np.int64(own[first + offsets[i]])) * WIDTH
                simd.store(table, row, simd.add(simd.load(table, row, WIDTH), vector))
        for i in range(WHOLE_CODES + 1):
            row = ((count + i) * 16 + np.int64(own[whole + i]) * (i < WHOLE_CODES)) * WIDTH
            simd.store(table, row, simd.add(simd.load(table, row, WIDTH), total))
