"""Take the second look at candidates, in integers. Boxes are in 1/16 px until the end.

Each round looks at every box, moves its sides, and scores it by the mean of its looks' best label. Boxes that
score nothing are dropped. Then, from the best down, each box takes in those of its label that it overlaps,
and becomes their weighted mean.
"""

from typing import Any, NamedTuple

import numpy as np
from bitspot.detectors.grouping import SUBPIXELS, Groups, whole_pixels
from bitspot.detectors.look import GRID, MAX_LAYER_WIDTH, MOST_ACTIVE, MOST_SCORE, SIDE_BITS, SIDES, WIDTH
from bitspot.detectors.look_features import Reader, encode_patch, new_patch, reader_for, sum_lookups
from bitspot.detectors.model import Model
from bitspot.lbp.buffers import padded
from bitspot.lbp.jit import inner, kernel
from bitspot.lbp.patches import Lattice, new_lattice, octave_for, sample, sample_halved
from bitspot.lbp.picture import Picture
from bitspot.lbp.products import GROUP, interleave, multiply_bytes
from bitspot.lbp.threads import thread_map

# Overlaps, in tenths, above which boxes merge: between looks, at the end, and at the end if they are rivals.
SAME_BOX, SAME_OBJECT, SAME_PLACE = 6, 4, 6
_MOST_MOVE = 1 << SIDE_BITS - 1
_RANK_BITS = 32  # a sorting key is a number, and then a box's index
_INDEX = (1 << _RANK_BITS) - 1
_BOXES_PER_THREAD = 64  # fewer would not pay for waking it
_BOX = np.dtype([(name, np.int64) for name in ("left", "top", "right", "bottom", "score", "label", "place")])
_LAYER = np.dtype([(name, np.int64) for name in ("runs", "inputs", "groups", "shift", "weights", "biases")])


class _Head(NamedTuple):
    context: int
    table: np.ndarray
    layers: np.ndarray  # _LAYER records, whose last two fields are places in these:
    weights: np.ndarray
    biases: np.ndarray  # one for every output of every run


class _Desk(NamedTuple):
    """One thread's working memory."""

    around: Lattice  # the patch, with its margin
    cells: Lattice
    patch: np.ndarray
    colour: np.ndarray
    codes: np.ndarray
    lookups: np.ndarray
    active: np.ndarray
    sums: np.ndarray


class Looker:
    def __init__(self, model: Model) -> None:
        assert model.look
        self.look = look = model.look
        self._reader = reader_for(look.planes, look.block, len(model.colour_planes))
        self._rivals = np.array([label.rivals for label in model.labels], np.int64)
        self._idle: list[_Desk] = []
        layers, weights, biases, width = [], list[np.ndarray](), list[np.ndarray](), GRID * GRID * WIDTH
        for layer in look.layers:
            inputs, outputs = layer.weights.shape
            runs, places = width // inputs, (sum(map(len, parts)) for parts in (weights, biases))
            layers.append((runs, inputs, -(-outputs // GROUP), layer.shift, *places))
            weights.append(interleave(layer.weights))
            biases.append(np.tile(np.pad(layer.biases, (0, -outputs % GROUP)), runs))
            width = runs * outputs
        table = _aligned([look.table.ravel(), look.bias], np.int16)
        arrays = np.array(layers, _LAYER), _aligned(weights, np.int8), _aligned(biases, np.int32)
        self._head = _Head(look.context, table, *arrays)

    def detect(
        self, picture: Picture, candidates: np.ndarray, lowest: np.ndarray, threads: int = 1
    ) -> Groups:
        """Return the boxes that reach their label's `lowest` score.

        `candidates` has rows of centre x, centre y, width and height, best first.
        """
        boxes, totals, keys = self._start(picture, candidates)
        for looks in range(1, self.look.looks + 1):
            self._look_at(picture, boxes, totals, keys, looks, threads)
            keys.sort()
            last = looks == self.look.looks
            keys = keys[:, : _merge(boxes, keys[0], keys[1], self._rivals, last)]
        found = np.empty((len(keys[0]), 4), np.int64), np.empty((len(keys[0]), 2), np.int64)
        rest = np.zeros((3, len(keys[0])), np.int64)
        count = _report(boxes, keys[0], lowest, self.look.aspect, *found, rest)
        return Groups(found[0][:count], found[1][:count], *rest[:, :count])

    def scores(self, picture: Picture, candidates: np.ndarray) -> np.ndarray:
        """Return (boxes, labels): what one look makes of each box, where it is."""
        boxes, totals, keys = self._start(picture, candidates)
        self._look_at(picture, boxes, totals, keys, 1, 1)
        return totals

    def _start(self, picture: Picture, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        count = len(candidates)
        boxes, keys = np.empty(count, _BOX), np.empty((2, count), np.int64)
        _place(candidates, picture.shape, boxes, keys[0])
        return boxes, np.zeros((count, len(self._rivals)), np.int64), keys

    def _look_at(
        self,
        picture: Picture,
        boxes: np.ndarray,
        totals: np.ndarray,
        keys: np.ndarray,
        looks: int,
        threads: int,
    ) -> None:
        def look(part: np.ndarray) -> None:
            desk = self._borrow()
            _look(self._reader, self._head, picture, desk, boxes, totals, part[0], part[1], looks)
            self._idle.append(desk)

        if (parts := min(threads, keys.shape[1] // _BOXES_PER_THREAD)) > 1:
            thread_map(look, np.array_split(keys, parts, axis=1), parts)
        elif keys.size:
            look(keys)

    def _borrow(self) -> _Desk:
        try:
            return self._idle.pop()
        except IndexError:
            side, whole = self._reader.side, self._reader.side + 2 * self._reader.margin
            lattices, patch = (new_lattice(whole, whole), new_lattice(side, side)), new_patch(self._reader)
            numbers = (padded(MAX_LAYER_WIDTH, kind) for kind in (np.int16, np.uint8, np.int32))
            return _Desk(*lattices, patch, padded(side * side), padded(self._reader.code_bytes), *numbers)


def _aligned(parts: list[np.ndarray], dtype: type) -> np.ndarray:
    return np.concatenate(parts, out=padded(sum(map(len, parts)), dtype), casting="unsafe")


@inner
def _run_head(head: _Head, desk: _Desk) -> None:
    """From the summed lookups to the outputs, which are left in `desk.sums`."""
    lookups, active, sums = desk.lookups, desk.active, desk.sums
    for i in range(GRID * GRID * WIDTH):
        active[i] = min(max(lookups[i], np.int16(0)), np.int16(MOST_ACTIVE))
    for layer in head.layers:
        weights, biases = head.weights[layer["weights"] :], head.biases[layer["biases"] :]
        multiply_bytes(active, layer["runs"], layer["inputs"], weights, layer["groups"], sums)
        shift = layer["shift"] & 15
        for i in range(layer["runs"] * layer["groups"] * GROUP):
            sums[i] = value = np.int32((np.int32(sums[i] + (1 << shift >> 1)) >> shift) + biases[i])
            active[i] = min(max(value, np.int32(0)), np.int32(MOST_ACTIVE))


@inner
def _moved(start: int, end: int, first: int, second: int, side: int) -> tuple[int, int]:
    """Move two opposite sides by the head's outputs, and keep a pixel or more within a frame's `side`."""
    size, limit = end - start, side * SUBPIXELS
    start += min(max(first, -_MOST_MOVE), _MOST_MOVE) * size >> SIDE_BITS
    end += min(max(second, -_MOST_MOVE), _MOST_MOVE) * size >> SIDE_BITS
    start = min(max(start, 0), limit - SUBPIXELS)
    return start, min(max(end, start + SUBPIXELS), limit)


@kernel
def _place(candidates: np.ndarray, shape: tuple[int, int], boxes: np.ndarray, keys: np.ndarray) -> None:
    still = np.int32(0)
    for i in range(len(boxes)):
        (x, y, width, height), box = candidates[i], boxes[i]
        left, top = x - (width >> 1), y - (height >> 1)
        box["left"], box["right"] = _moved(left, left + width, still, still, shape[1])
        box["top"], box["bottom"] = _moved(top, top + height, still, still, shape[0])
        keys[i] = i


@kernel
def _look(
    reader: Reader,
    head: _Head,
    picture: Picture,
    desk: _Desk,
    boxes: np.ndarray,
    totals: np.ndarray,
    by_score: np.ndarray,
    by_left: np.ndarray,
    looks: int,
) -> None:
    """Take look number `looks` at the boxes that `by_score` lists, and write their keys for sorting."""
    outputs, (frame_height, frame_width) = desk.sums, picture.shape
    for i in range(len(by_score)):
        index = by_score[i] & _INDEX
        box, own = boxes[index], totals[index]
        left, top, right, bottom = box["left"], box["top"], box["right"], box["bottom"]
        across, down = (
            (right - left) * head.context // reader.side,
            (bottom - top) * head.context // reader.side,
        )
        grid = (8 * (left + right), 8 * (top + bottom), across, np.int64(0), np.int64(0), down)
        octave = octave_for(across * down, len(picture.layout))
        offset, width, height = picture.layout[octave]
        sample(picture.pixels, (offset, width, height), octave, grid, desk.around, desk.patch)
        if reader.colours:
            sample_halved(picture.colours, (frame_width, frame_height), grid, desk.cells, desk.colour)
        encode_patch(reader, desk.patch, desk.colour, 256 * (right - left) // (bottom - top), desk.codes)
        sum_lookups(reader, desk.codes, head.table, desk.lookups)
        _run_head(head, desk)
        box["left"], box["right"] = _moved(left, right, outputs[0], outputs[2], frame_width)
        box["top"], box["bottom"] = _moved(top, bottom, outputs[1], outputs[3], frame_height)
        best = 0
        for label in range(len(own)):
            own[label] += min(max(outputs[SIDES + label], -MOST_SCORE), MOST_SCORE)
            best = label if own[label] > own[best] else best
        box["label"], box["score"] = best, max(own[best], 0) // looks
        by_score[i] = (-box["score"] << _RANK_BITS) + index
        by_left[i] = (box["left"] << _RANK_BITS) + index


@inner
def _overlaps(a: Any, b: Any, tenths: int) -> bool:
    across = max(min(a["right"], b["right"]) - max(a["left"], b["left"]), 0)
    shared = across * max(min(a["bottom"], b["bottom"]) - max(a["top"], b["top"]), 0)
    areas = (a["right"] - a["left"]) * (a["bottom"] - a["top"]) + (b["right"] - b["left"]) * (
        b["bottom"] - b["top"]
    )
    return 10 * shared > tenths * (areas - shared)


@kernel
def _merge(
    boxes: np.ndarray, by_score: np.ndarray, by_left: np.ndarray, rivals: np.ndarray, last: bool
) -> int:
    """Merge boxes, given sorted keys. Move the survivors' keys to the front of `by_score`, and count them.

    A box that is still to be dealt with has a `place` in `by_left`; any other has -1.
    """
    alive = count = 0
    for key in by_left:
        box = boxes[key & _INDEX]
        box["place"] = alive if box["score"] else -1
        by_left[alive] = key
        alive += box["score"] > 0
    for key in by_score[:alive]:
        seed = boxes[key & _INDEX]
        if seed["place"] < 0:
            continue
        # No box that starts further to the left can overlap this one enough.
        first, reach = seed["place"], seed["left"] - 2 * (seed["right"] - seed["left"])
        while first and by_left[first - 1] >> _RANK_BITS > reach:
            first -= 1
        weights = left = top = right = bottom = 0
        for place in range(first, alive):
            if by_left[place] >> _RANK_BITS >= seed["right"]:
                break
            other = boxes[by_left[place] & _INDEX]
            if other["place"] < 0:
                continue
            if other["label"] != seed["label"]:
                if (
                    last
                    and rivals[other["label"]] == rivals[seed["label"]]
                    and _overlaps(seed, other, np.int64(SAME_PLACE))
                ):
                    other["place"] = -1
            elif _overlaps(seed, other, SAME_OBJECT if last else SAME_BOX):
                other["place"], weight = -1, (other["score"] ** 2 >> 8) + 1
                weights += weight
                left, top = left + weight * other["left"], top + weight * other["top"]
                right, bottom = right + weight * other["right"], bottom + weight * other["bottom"]
        seed["left"], seed["top"] = (
            (2 * left + weights) // (2 * weights),
            (2 * top + weights) // (2 * weights),
        )
        seed["right"], seed["bottom"] = (
            (2 * right + weights) // (2 * weights),
            (2 * bottom + weights) // (2 * weights),
        )
        by_score[count] = key
        count += 1
    return count


@kernel
def _report(
    boxes: np.ndarray,
    keys: np.ndarray,
    lowest: np.ndarray,
    aspect: int,
    pixels: np.ndarray,
    centres: np.ndarray,
    rest: np.ndarray,
) -> int:
    """Fill the fields of `Groups`, and count them. The rows of `rest` are scores, tables and labels."""
    count = 0
    for key in keys:
        box = boxes[key & _INDEX]
        if box["score"] >= lowest[box["label"]]:
            for axis, (start, end) in enumerate(((box["left"], box["right"]), (box["top"], box["bottom"]))):
                centres[count, axis] = (start + end) >> 1
                pixels[count, axis] = (start + SUBPIXELS // 2) // SUBPIXELS
                pixels[count, 2 + axis] = (end + SUBPIXELS // 2) // SUBPIXELS - pixels[count, axis]
            if aspect:
                width = (box["right"] - box["left"] + (box["bottom"] - box["top"]) * 256 // aspect) >> 1
                pixels[count, 0], pixels[count, 2] = whole_pixels(centres[count, 0], width)
                pixels[count, 1], pixels[count, 3] = whole_pixels(centres[count, 1], width * aspect >> 8)
            rest[0, count], rest[2, count] = box["score"], box["label"]
            count += 1
    return count
