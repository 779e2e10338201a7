"""The second look in the form that the C runtime reads. runtime/bitspot_layout.h explains the fields."""

from typing import NamedTuple

import numpy as np
from bitspot.detectors.levels import Sizes, kept_widths
from bitspot.detectors.look import GRID, MOST_ACTIVE, WHOLE_CODES, WIDTH, Layer, Look
from bitspot.lbp.planes import reach

_UNROLLED = 4  # lookups
_HALF_OFFSET = 0x4000  # keeps a block's 16-bit sums positive


class PackedLayer(NamedTuple):
    fields: dict[str, int]  # the numbers of `bitspot_layer`
    weights: np.ndarray
    biases: np.ndarray


class PackedLook(NamedTuple):
    fields: dict[str, int]  # the numbers of `bitspot_look`
    table: np.ndarray
    biases: np.ndarray
    cells: np.ndarray
    comparisons: list[tuple[int, ...]]
    layers: list[PackedLayer]

    @property
    def flash_bytes(self) -> int:
        layers = sum(20 + layer.weights.nbytes + layer.biases.nbytes for layer in self.layers)
        arrays = self.table.nbytes + self.biases.nbytes + self.cells.nbytes + 3 * len(self.comparisons)
        return 50 + arrays + layers


def pack_look(look: Look, colours: int, sizes: Sizes) -> PackedLook:
    planes, margin, side = len(look.planes) + 1 + colours, reach(look.planes), GRID * look.block
    size = side // 2 + 2 * margin  # of a quarter of the patch
    order, row, column = np.indices((GRID * GRID // 4, look.block, look.block)).reshape(3, -1)
    x, y = ((order >> axis & 1) | (order >> axis + 1 & 2) for axis in (0, 1))
    cells = (y * look.block + row) * size + x * look.block + column
    comparisons: list[tuple[int, ...]] = [
        ((margin + ay) * size + margin + ax, (margin + by) * size + margin + bx, threshold)
        for plane in look.planes
        for ax, ay, bx, by, threshold in plane.comparisons
    ]

    # By cell and then by plane. Each number's lowest value moves into the bias.
    own = look.table[:-WHOLE_CODES].reshape(planes, -1, 16, WIDTH).swapaxes(0, 1).reshape(-1, 16, WIDTH)
    own = np.pad(own, ((0, -len(own) % _UNROLLED), (0, 0), (0, 0)))
    table = np.concatenate([own, look.table[-WHOLE_CODES:]]).astype(np.int64)
    lowest = table.min(axis=1, keepdims=True)
    table -= lowest
    biases = (look.bias + lowest.sum(axis=(0, 1)) + _HALF_OFFSET).reshape(-1, 2, 2)
    highest = table[: len(own)].max(axis=1)
    safe = max(n for n in range(_UNROLLED, len(own) + 1, _UNROLLED) if _largest_sum(highest, n) < 256)

    layers, width = [], GRID * GRID * WIDTH
    for layer in look.layers:
        layers.append(_pack_layer(layer, width, last=layer is look.layers[-1]))
        width = layers[-1].fields["runs"] * layers[-1].fields["outputs"]
    active_words = [layer.fields["runs"] * layer.fields["outputs"] // 4 for layer in layers[:-1]]
    code_words = max([len(cells) * planes + _UNROLLED, *active_words[::2]])
    scratch_words = max(WIDTH, *(8 + layer.fields["outputs"] for layer in layers))
    patch_words = size * size + (side + 2 * margin) ** 2 // 4
    narrowest, widest = kept_widths(sizes)
    fields = {
        "desk_words": code_words + max(GRID * GRID * WIDTH // 4 + scratch_words, patch_words),
        "code_words": code_words,
        "candidates": look.candidates,
        "aspect": look.aspect,
        "narrowest": narrowest,
        "widest": widest,
        "lookups": len(own),
        "safe_lookups": safe,
        "grey_planes": len(look.planes),
        "colour_planes": colours,
        "block": look.block,
        "reach": margin,
        "context": look.context,
        "layer_count": len(layers),
        "looks": look.looks,
    }
    words = _words(table.reshape(-1, 2, 4).swapaxes(1, 2))
    halves = (biases[:, 1] << 16 | biases[:, 0]).astype(np.uint32)
    return PackedLook(fields, words, halves, cells.astype(np.uint16), comparisons, layers)


def _words(nibbles: np.ndarray) -> np.ndarray:
    return (nibbles.reshape(-1, 8) << np.arange(0, 32, 4)).sum(axis=1).astype(np.uint32)


def _largest_sum(rows: np.ndarray, count: int) -> int:
    """The largest sum in any column, when rows are added `count` at a time."""
    return int(np.add.reduceat(rows, np.arange(0, len(rows), count)).max())


def _pack_layer(layer: Layer, width: int, last: bool) -> PackedLayer:
    (inputs, outputs), weights = layer.weights.shape, layer.weights.astype(np.int64)
    fields = {"runs": width // inputs, "inputs": inputs, "outputs": outputs, "shift": layer.shift}
    if last:
        return PackedLayer(fields, layer.weights.T.astype(np.int8), layer.biases.astype(np.int16))
    extremes = MOST_ACTIVE * np.hstack([weights, -weights]).clip(0)
    counts = [count for count in range(16, inputs + 1, 16) if inputs % count == 0]
    fields["safe_inputs"] = max(count for count in counts if _largest_sum(extremes, count) < 1 << 15)
    nibbles = (weights + 8).reshape(inputs, -1, 2, 4, 2).transpose(1, 0, 2, 4, 3)
    return PackedLayer(fields, _words(nibbles), layer.biases.astype(np.int16))
