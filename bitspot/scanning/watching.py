"""Scan a fixed camera's frames only where objects were and where the picture changed."""

from collections import deque

import cv2
import numpy as np

from bitspot.ga.truth.geometry import boxes_around
from bitspot.images import to_grey
from bitspot.scanning.detections import Detections, joined
from bitspot.scanning.search import Search
from bitspot.scanning.views import check_region

_SQUARE = 8  # pixels; changes are judged by the means of squares, which hide noise
_CHANGE = 10  # grey levels
_CONTEXT = 1.6  # a known object's sides, for its window's margin and its motion
_MOST_AREA = 0.6  # of the frame; beyond it, one full scan is cheaper
# What one more region costs, in pixels scanned. A second look takes its fewest candidates from each.
_PART_COST, _PART_COST_WITH_LOOK = 15_000, 150_000
_REMEMBERED = 3  # frames whose objects are looked for again, so that one miss does not lose a still one


class Watcher:
    """Takes one video's frames in order, and scans all of every `full_every`th."""

    def __init__(self, search: Search, full_every: int = 10) -> None:
        if full_every < 1:
            raise ValueError(f"a full scan comes every 1 or more frames, not {full_every}")
        self._search, self._full_every, self._count = search, full_every, 0
        self._means = np.empty((0, 0), np.uint8)  # as each square was when it was last scanned
        self._known = deque[Detections](maxlen=_REMEMBERED)
        looks = any(detector.model.look for detector in search.detectors)
        self._part_cost = _PART_COST_WITH_LOOK if looks else _PART_COST
        self._margin = 2 + search.sizes[0] // _SQUARE  # squares around a change

    def detect(self, image: np.ndarray, threads: int | None = 1) -> Detections:
        search = self._search
        pixels = search.pixels(image)
        means, due = _means_of(pixels), self._count % self._full_every == 0
        self._count += 1
        parts = None if due or means.shape != self._means.shape else self._parts(means, pixels.shape)
        if parts is None:
            self._means, found = means, search.outer(pixels, search.region, threads)
        else:
            found = joined([search.outer(pixels, part, threads) for part in parts] or [self._known[-1][:0]])
            found = found[np.argsort(-found.scores, kind="stable")]
        self._known.append(found)
        return search.with_parts(pixels, found, threads)

    def _parts(self, means: np.ndarray, shape: tuple[int, ...]) -> list[list[int]] | None:
        """Regions that do not overlap, or None if a full scan is cheaper."""
        known = joined(list(self._known))
        changed = cv2.absdiff(means, self._means) > _CHANGE
        self._means = np.where(changed, means, self._means)
        side = 2 * self._margin + 1
        wanted = cv2.dilate(changed.view(np.uint8), np.ones((side, side), np.uint8))
        reach = np.ptp(known.corners, axis=1) * _CONTEXT
        for x, y, width, height in (boxes_around(known.centres, reach) // _SQUARE).astype(int).tolist():
            cv2.rectangle(wanted, (x, y), (x + width + 1, y + height + 1), [1], cv2.FILLED)
        height, width = shape[:2]
        left, top, right, bottom = check_region(self._search.region or (0, 0, width, height))
        parts = []
        for x, y, across, down in _rectangles(wanted) * _SQUARE:
            x, y, end_x, end_y = max(x, left), max(y, top), min(x + across, right), min(y + down, bottom)
            if x < end_x and y < end_y:
                parts.append([x, y, end_x - x, end_y - y])
        cost = sum(across * down + self._part_cost for _, _, across, down in parts)
        return None if cost > _MOST_AREA * (right - left) * (bottom - top) else parts


def _means_of(pixels: np.ndarray) -> np.ndarray:
    """Of a quarter of each square's pixels, which is enough and is OpenCV's fast path."""
    height, width = (max(1, side // _SQUARE) for side in pixels.shape[:2])
    whole = pixels[: height * _SQUARE, : width * _SQUARE]
    samples = to_grey(cv2.resize(whole, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR))
    return cv2.resize(samples, (width, height), interpolation=cv2.INTER_AREA)


def _rectangles(mask: np.ndarray) -> np.ndarray:
    """Fill the rectangle around each patch until none touch, and return them."""
    while True:
        patches = cv2.connectedComponentsWithStats(mask)[2][1:]
        boxes = patches[:, : cv2.CC_STAT_AREA]
        if (patches[:, cv2.CC_STAT_AREA] == boxes[:, 2:].prod(axis=1)).all():
            return boxes
        for x, y, width, height in boxes.tolist():
            mask[y : y + height, x : x + width] = 1
