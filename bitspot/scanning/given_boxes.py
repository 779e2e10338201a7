"""Score boxes that the user gives, on the scale of a scan's scores."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bitspot.detectors.grouping import NEAR_LEVELS, SUBPIXELS
from bitspot.detectors.hits import hit_capacity
from bitspot.detectors.levels import MAX_SIDE
from bitspot.detectors.scanner import Scanner
from bitspot.detectors.thresholds import confidences
from bitspot.images import check_size
from bitspot.scanning.views import Frame, changed, crop, shape_of

_SIZE_ROOM = 1.1**NEAR_LEVELS


@dataclass(frozen=True, eq=False)
class BoxScores:
    """In the order of the boxes. Columns follow `Detector.labels`, and 0 means no sign of that label."""

    scores: np.ndarray  # (boxes, labels)
    confidences: np.ndarray  # (boxes, labels) from 0 to 1
    labels: list[str | None]  # each box's most confident label, or None if all score 0

    def __len__(self) -> int:
        return len(self.scores)


def score_boxes(scanner: Scanner, frame: Frame, boxes: ArrayLike | None) -> BoxScores:
    model, (height, width) = scanner.model, shape_of(frame)
    rows = _checked([0, 0, width, height] if boxes is None else boxes, width, height)
    if scanner.looker:
        centred = np.column_stack([rows[:, :2] + rows[:, 2:] / 2, rows[:, 2:]])
        scores = scanner.looker.scores(scanner.picture(frame), np.rint(centred * SUBPIXELS).astype(np.int64))
    else:
        scores = np.array([_best_groups_at(scanner, frame, box) for box in rows], np.int64)
    scores = np.maximum(scores, 0).reshape(len(rows), len(model.labels))
    columns = np.tile(np.arange(len(model.labels)), len(rows))
    sureness = confidences(model, columns, scores.ravel()).reshape(scores.shape) * (scores > 0)
    best = np.lexsort((scores, sureness))[:, -1].tolist()
    names = [model.names[label] if own.any() else None for own, label in zip(scores, best, strict=True)]
    return BoxScores(scores, sureness, names)


def _checked(boxes: ArrayLike, width: int, height: int) -> np.ndarray:
    rows = np.array(boxes, float, ndmin=2)
    if rows.size and rows.shape[1:] != (4,):
        raise ValueError(f"a box is x, y, width, height; got an array of shape {np.shape(boxes)}")
    rows = rows.reshape(-1, 4)
    for x, y, across, down in rows.tolist():
        if not (
            0 < across <= 2 * width
            and 0 < down <= 2 * height
            and 0 <= x + across / 2 < width
            and 0 <= y + down / 2 < height
        ):
            raise ValueError(
                f"a box must have a size, be centred in the {width}×{height} frame, and be at most twice as "
                f"large; got {x:g}, {y:g}, {across:g}, {down:g}"
            )
    return rows


def _best_groups_at(scanner: Scanner, frame: Frame, box: np.ndarray) -> np.ndarray:
    """Return each label's best group, among those of about the box's width that are centred near its centre.

    Edge pixels are repeated, since a window needs more of the surroundings than a tight crop has.
    """
    model, scores = scanner.model, np.zeros(len(scanner.model.labels), np.int64)
    sizes = (
        max(round(box[2] / _SIZE_ROOM), model.smallest_size),
        min(math.ceil(box[2] * _SIZE_ROOM), MAX_SIDE),
    )
    if sizes[0] > sizes[1]:
        return scores
    centre, room = box[:2] + box[2:] / 2, np.full(2, box[2:].max())
    start, end = np.floor(centre - room).astype(int), np.ceil(centre + room).astype(int)
    width, height = (end - start).tolist()
    check_size(width, height, "a box with its surroundings")
    part, origin = crop(frame, (*start.tolist(), width, height))
    padding = np.column_stack([origin - start, end - origin - shape_of(part)[::-1]])[::-1].tolist()
    part = changed(part, lambda pixels: np.pad(pixels, padding + [[0, 0]] * (pixels.ndim - 2), "edge"))
    groups = scanner.candidates(part, sizes, hit_capacity(shape_of(part)))
    near = (abs(groups.boxes[:, :2] / SUBPIXELS + start - centre) <= box[2:] / 4).all(axis=1)
    owners = np.array([table.label for table in model.tables])
    np.maximum.at(scores, owners[groups.tables[near]], groups.scores[near])
    return scores
