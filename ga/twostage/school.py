"""Train the second look: batches of lessons on several threads, and the finished `Look`."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from bitspot.detectors.look import SIDES, WIDTH, Layer, Look
from bitspot.detectors.look_features import reader_for
from bitspot.ga.twostage.lessons import LEAST_LOG_ODDS, LOGIT, Teacher, grade
from bitspot.ga.twostage.network import Network, Pass, Shape
from bitspot.ga.twostage.render import Canvas, Renderer
from bitspot.ga.twostage.shelf import Shelf
from bitspot.lbp.buffers import padded
from bitspot.lbp.planes import Plane
from bitspot.lbp.products import FLOAT_GROUP
from bitspot.lbp.threads import thread_map

_SHARDS, _SHARD = 4, 64  # a batch is always split alike, so that threads do not change its sums
CHUNK = 32 * _SHARDS * _SHARD  # lessons that are drawn together
_RATE, _DECAY = 0.16, 0.005  # in steps of a weight
_WARMING, _COOLING = 0.03, 0.7  # shares of the course in which the rate rises and falls


class Build(NamedTuple):
    """The shape of a second look."""

    planes: tuple[Plane, ...]
    block: int  # cells per side
    hidden: tuple[tuple[int, int], ...]  # each layer's inputs and outputs
    context: int = 24  # the patch's side over the box's, times 16


class School:
    def __init__(self, build: Build, labels: int, colour_tests: np.ndarray, seed: Sequence[int]) -> None:
        self._build, self._labels, self._tests = build, labels, colour_tests
        reader = reader_for(build.planes, build.block, len(colour_tests) // 4)
        self._canvas = Canvas((reader.side,) * 2, (16 * reader.side / build.context,) * 2, reader.margin)
        # These shifts keep the activations' spread from layer to layer, with fresh weights.
        shapes = [
            Shape(inputs, outputs, round(math.log2(2 * inputs) / 2)) for inputs, outputs in build.hidden
        ]
        self._outputs = -(-(SIDES + labels) // FLOAT_GROUP) * FLOAT_GROUP
        shapes.append(Shape(shapes[-1].outputs, self._outputs, 3))
        expected = np.zeros(self._outputs)
        expected[SIDES : SIDES + labels] = -round(
            LOGIT * math.log(3 * labels)
        )  # a quarter of the lessons are objects
        self.network = Network(reader, shapes, expected, np.random.default_rng(seed))

    def teach(
        self,
        shelf: Shelf,
        teacher: Teacher,
        course: Sequence[float] | np.ndarray,
        rng: np.random.Generator,
        threads: int,
        should_stop: Callable[[], bool],
    ) -> None:
        """Teach a CHUNK between each two points of the `course`, which runs from 0 to 1 over all training."""
        passes = [Pass(self.network, _SHARD) for _ in range(_SHARDS)]
        renderers = [Renderer(self._canvas, self._tests, _SHARD) for _ in passes]
        slopes, gradient = padded((_SHARDS, _SHARD, self._outputs), np.float32), passes[0].gradient
        sides, chances = np.empty((CHUNK, SIDES), np.float32), np.empty(CHUNK, np.float32)

        def study(first: int) -> None:
            shard, own = first // _SHARD % _SHARDS, slice(first, first + _SHARD)
            outputs = passes[shard].forward(renderers[shard](shelf, lessons.shots[own]), lessons.aspects[own])
            grade(outputs, lessons.matches[own], self._labels, slopes[shard], sides[own], chances[own])
            passes[shard].backward(slopes[shard])

        for start, end in pairwise(course):
            if should_stop():
                return
            lessons = teacher.draw(CHUNK, rng)
            for first in range(0, CHUNK, _SHARDS * _SHARD):
                thread_map(study, range(first, first + _SHARDS * _SHARD, _SHARD), threads)
                for other in passes[1:]:
                    gradient += other.gradient
                done = start + (end - start) * (first + 1) / CHUNK
                self.network.step(
                    gradient, _RATE * min(done / _WARMING + 0.02, 1, (1 - done) / _COOLING), _DECAY
                )
            teacher.review(lessons, sides, chances, rng)

    def look(self, looks: int, candidates: int) -> Look:
        build, (table, matrices, biases) = self._build, self.network.weights
        layers = [
            Layer(matrix.astype(np.int8), bias.astype(np.int16), shape.shift)
            for matrix, bias, shape in zip(matrices, biases, self.network.shapes, strict=True)
        ]
        last, outputs = layers.pop(), SIDES + self._labels
        last.biases[SIDES:] -= round(LEAST_LOG_ODDS * LOGIT)
        layers.append(Layer(last.weights[:, :outputs], last.biases[:outputs], last.shift))
        vectors, bias = table[:-1].astype(np.int8).reshape(-1, 16, WIDTH), table[-1].astype(np.int8)
        return Look(build.planes, build.block, build.context, vectors, bias, tuple(layers), looks, candidates)
