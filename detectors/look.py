"""The second look as data: a table of small vectors that codes look up, and a small head."""

from dataclasses import dataclass

import numpy as np
from bitspot.detectors.calibration import REFERENCE_FRAME
from bitspot.lbp.planes import Plane

WIDTH = 32  # numbers that a code looks up
GRID = 8  # blocks per side of a patch
WHOLE_CODES = 2  # the box's shape and the patch's contrast, which every block reads
SIDES = 4  # the first outputs move the box's left, top, right and bottom; the rest score the labels
SIDE_BITS = 9  # a side moves in 1/512 of the box's size
MOST_ACTIVE = 127
MOST_SCORE = 1023
FEWEST_CANDIDATES = 12
MIN_ASPECT, MAX_ASPECT = 16, 4096
MAX_BLOCK, MAX_LOOK_PLANES, MAX_LAYERS, MAX_LAYER_WIDTH, MAX_LOOKS, MAX_CANDIDATES = 3, 8, 6, 2048, 4, 2000


@dataclass(frozen=True, eq=False)
class Layer:
    """Cuts its input into equal runs, and multiplies each by one matrix.

    Blocks are in Z order, so runs of four are a 2×2 convolution, and one whole run is a dense layer.
    """

    weights: np.ndarray  # (inputs, outputs) int8; -8 to 7, but any in the last layer
    biases: np.ndarray  # (outputs,) int16, added after the shift
    shift: int  # a sum is divided by 2 ** shift, and rounded half up


@dataclass(frozen=True, eq=False)
class Look:
    planes: tuple[Plane, ...]  # then come a plane of shades, and the model's colour planes
    block: int  # cells per side of a block
    context: int  # the patch's side over the box's, times 16
    table: (
        np.ndarray
    )  # (codes, 16, WIDTH) int8, -8 to 7: by plane, row and column in a block; then the whole codes
    bias: np.ndarray  # (WIDTH,) int8
    layers: tuple[Layer, ...]
    looks: int  # at each candidate
    candidates: int  # the most in a 640×480 frame
    aspect: int = 0  # 256 × height // width of every reported box, or 0 if the shape is free

    def candidates_in(self, shape: tuple[int, ...]) -> int:
        share = self.candidates * shape[0] * shape[1] // (REFERENCE_FRAME[0] * REFERENCE_FRAME[1])
        return max(share, FEWEST_CANDIDATES)

    @property
    def weight_bytes(self) -> int:
        *hidden, last = (layer.weights.size for layer in self.layers)
        return (self.table.size + sum(hidden)) // 2 + last

    def fault(self, colours: int, labels: int) -> str | None:
        """Say what would lead the kernels astray, in a model with this many colour planes and labels."""
        counts = (
            (len(self.planes), MAX_LOOK_PLANES),
            (self.block, MAX_BLOCK),
            (self.context - 7, 57),
            (len(self.layers), MAX_LAYERS),
            (self.looks, MAX_LOOKS),
            (self.candidates, MAX_CANDIDATES),
        )
        shaped = not self.aspect or MIN_ASPECT <= self.aspect <= MAX_ASPECT
        if not shaped or not all(1 <= count <= most for count, most in counts):
            return "a setting of the second look is out of range"
        if not all(isinstance(plane, Plane) and not plane.smooth and plane.reach for plane in self.planes):
            return "the second look's own planes are grey and not smoothed"
        if (self.table.shape, self.bias.shape) != (
            (code_count(len(self.planes) + colours, self.block), 16, WIDTH),
            (WIDTH,),
        ):
            return "the second look's table does not match its planes"
        width = GRID * GRID * WIDTH
        for layer in self.layers:
            inputs, outputs = layer.weights.shape
            if (
                not inputs
                or inputs % 16
                or width % inputs
                or layer.biases.shape != (outputs,)
                or not 1 <= layer.shift <= 15
            ):
                return "the second look's layers do not fit together"
            width = width // inputs * outputs
            if not 0 < width <= MAX_LAYER_WIDTH or (outputs % 16 and layer is not self.layers[-1]):
                return "a layer of the second look is too wide, or no multiple of 16"
        if not width == outputs == SIDES + labels:
            return "the second look's outputs do not match the labels"
        narrow = [self.table, *(layer.weights for layer in self.layers[:-1])]
        if any(weights.min() < -8 or weights.max() > 7 for weights in narrow):
            return "a weight of the second look is out of range"
        return None


def code_count(planes: int, block: int) -> int:
    """The codes that a block reads, given the number of grey and colour planes."""
    return (planes + 1) * block * block + WHOLE_CODES
