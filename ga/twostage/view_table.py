"""One view's table: its window, its samples, its evolution and its floor."""

import math
from typing import NamedTuple

import numpy as np
from bitspot.detectors.model import CELL, MAX_WINDOW, MIN_WINDOW, Table
from bitspot.ga.backends import Backend
from bitspot.ga.early_exit import plan_exit
from bitspot.ga.evolution.evolve import Evolution, Search, counted, slope_for
from bitspot.ga.evolution.operators import Individual
from bitspot.ga.evolution.sparse import Sparsity
from bitspot.ga.population import CpuScorer
from bitspot.ga.samples import Samples
from bitspot.ga.sampling.pool import encode_samples
from bitspot.ga.twostage.poses import Symmetry, anywhere, jittered, match
from bitspot.ga.twostage.render import Canvas, draw_shots, render
from bitspot.ga.twostage.shelf import Shelf
from bitspot.lbp.buffers import padded
from bitspot.lbp.nibbles import HALF, pack
from bitspot.lbp.planes import AnyPlane, ColourPlane, Plane, reach

_NOT_AN_OBJECT = 0.25  # overlap
_BORDER = 3  # cells by which a window's side exceeds its box's
_TYPICAL = 2500  # samples of each class that order the cells and set the floor
_MISSED, _PASSED = 0.003, 0.01  # of objects' and of random windows: the floor is the higher of the two


class Design(NamedTuple):
    """What the tables of a first stage share."""

    planes: tuple[AnyPlane, ...]  # the grey ones first
    box_cells: float  # the area of an object's box
    window: tuple[int, int] | None  # if given, it decides the cells instead
    context: float | None
    sparse: tuple[int, int] | None  # cells, and the side of their blocks
    level_stride: int
    smallest: float  # the root of a box's area, in the shelf's pixels
    augment: float
    samples: int
    generations: int
    method: str
    exit_loss: float

    @property
    def colour_tests(self) -> np.ndarray:
        return np.array([plane.tests for plane in self.planes if isinstance(plane, ColourPlane)]).reshape(
            -1, 4
        )

    def canvas(self, aspect: float) -> Canvas:
        """`aspect` is a box's width over its height."""
        area = math.prod(self.window) / (self.context or 1.3) ** 2 if self.window else self.box_cells
        box = np.clip(np.sqrt([area * aspect, area / aspect]), 2, MAX_WINDOW)
        window = np.maximum(box * (self.context or 1), box + _BORDER)
        width, height = self.window or np.clip(np.round(window), MIN_WINDOW, MAX_WINDOW).astype(int).tolist()
        return Canvas((width, height), (float(box[0]), float(box[1])), reach(self.planes))


class ViewTable:
    def __init__(self, poses: np.ndarray, label: int | None, design: Design, backend: Backend) -> None:
        """`poses` are the view's objects. With a `label`, other labels' objects are negatives."""
        self._design, self._label = design, label
        self._canvas = design.canvas(float(np.median(poses["width"] / poses["height"])))
        self._objects, self._negatives = poses.copy(), poses[:0]
        cell = np.sqrt(poses["width"] * poses["height"] / math.prod(self._canvas.box))
        self._objects["width"], self._objects["height"] = (cell * side for side in self._canvas.box)
        self._shape = (len(design.planes), *self._canvas.window[::-1])
        sparsity = design.sparse and Sparsity(self._shape, *design.sparse)
        cells = design.sparse[0] if design.sparse else math.prod(self._shape)
        self._search = Search(backend, slope_for(cells), design.method == "guided", sparsity)
        self._table: Individual | None = None

    @property
    def aspect(self) -> float:
        return self._canvas.box[0] / self._canvas.box[1]

    def add_negatives(self, shelf: Shelf, candidates: np.ndarray) -> None:
        self._negatives = np.concatenate([self._negatives, self._without_objects(shelf, candidates)])

    def evolve(self, shelf: Shelf, rng: np.random.Generator) -> None:
        design, count = self._design, self._design.samples
        mined = rng.permutation(self._negatives)[: 2 * count]
        mined = jittered(
            np.resize(mined, max(len(mined), min(4 * len(mined), count))), 0.015, 0.02, 0.01, rng
        )
        negatives = np.concatenate(
            [mined, self._backgrounds(shelf, max(count - len(mined), count // 4), rng)]
        )
        samples, counting = self._samples(shelf, count, negatives, rng), design.method == "counting"
        start = counted(samples, self._search, rng) if counting or not self._table else self._table
        self._table = Evolution(start, samples, self._search, rng).run(0 if counting else design.generations)

        typical = self._samples(shelf, _TYPICAL, self._backgrounds(shelf, _TYPICAL, rng), rng)
        self._exit = plan_exit(typical, self._table.words, self._table.used)
        objects, others = typical.by_class(CpuScorer(typical).scores(self._table.words))
        self._highest = int(np.median(objects))
        self._floor = min(
            int(max(np.quantile(objects, _MISSED), np.quantile(others, 1 - _PASSED))), self._highest
        )

    def raise_floor(self, votes: int) -> None:
        self._floor = min(self._floor + votes, self._highest)

    def as_table(self, smallest_width: float) -> Table:
        assert self._table
        window, box, order = self._canvas.window, self._canvas.box, self._exit.order
        plane, y, x = np.unravel_index(order, self._shape)
        # An eighth of the box may leave the frame.
        across, down = (
            int(np.clip(round((side - inner) / 2 + inner / 8), 0, (side - 1) // 2))
            for side, inner in zip(window, box, strict=True)
        )
        return Table(
            label=self._label or 0,
            window=window,
            overhang=(across, down),
            box=(round(box[0] * CELL), round(box[1] * CELL)),
            min_size=min(max(round(smallest_width), math.ceil(box[0] / 4 + 0.01)), 65535),
            cells=np.column_stack([plane, x, y, self._table.words[order]]).astype(np.uint16),
            bounds=self._exit.bounds(self._floor, self._design.exit_loss),
        )

    def _without_objects(self, shelf: Shelf, poses: np.ndarray) -> np.ndarray:
        matches = match(shelf, poses, Symmetry(None, False))
        own = True if self._label is None else matches["label"] == self._label
        return poses[~(own & (matches["overlap"] > _NOT_AN_OBJECT) | matches["ignored"])]

    def _backgrounds(self, shelf: Shelf, count: int, rng: np.random.Generator) -> np.ndarray:
        poses = anywhere(shelf, rng.choice(self._objects, count), rng)
        # A level has windows in inverse proportion to their area.
        scale = self._design.smallest / np.sqrt(
            poses["width"] * poses["height"] * rng.uniform(0.01, 1, count)
        )
        poses["width"] *= scale
        poses["height"] *= scale
        poses["angle"] = 0
        clear = self._without_objects(shelf, poses)
        return clear if len(clear) else poses  # photos that are all object have nothing better

    def _samples(self, shelf: Shelf, count: int, negatives: np.ndarray, rng: np.random.Generator) -> Samples:
        design, canvas = self._design, self._canvas
        # The nearest window is up to half a cell and half a level away.
        shift, zoom = 0.3 / math.sqrt(math.prod(canvas.box)), 0.045 * design.level_stride
        positives = jittered(rng.choice(self._objects, count), shift, zoom, 0.04, rng)
        classes = [
            render(shelf, draw_shots(poses, design.augment, rng), canvas, design.colour_tests)
            for poses in (positives, negatives)
        ]
        greys = [plane for plane in design.planes if isinstance(plane, Plane)]
        samples = encode_samples(classes[0].grey, classes[1].grey, greys, canvas.margin)
        colours = [
            np.concatenate([pack(one.colour >> 4 * plane & 15) for one in classes])
            for plane in range(len(design.planes) - len(greys))
        ]
        packed = padded((len(samples.packed), math.prod(self._shape), HALF))
        return samples._replace(packed=np.concatenate([samples.packed, *colours], axis=1, out=packed))
