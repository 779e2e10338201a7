"""Arrays of boxes. Each is (n, 4) float: x, y, width and height in pixels, from the top left corner."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
from bitspot.ga.truth.photos import Box

NO_BOXES = np.empty((0, 4))
_FEW_PAIRS = 200_000  # up to here, comparing all pairs is faster than building trees


def box_array(boxes: Iterable[Box]) -> np.ndarray:
    return np.array([(box.x, box.y, box.width, box.height) for box in boxes], float).reshape(-1, 4)


def object_boxes(boxes: Iterable[Box], labels: Collection[str]) -> np.ndarray:
    return box_array(box for box in boxes if not box.ignore and box.label in labels)


def ignore_regions(boxes: Iterable[Box], labels: Collection[str]) -> np.ndarray:
    """The regions of these labels, and those with no label, which hold for all."""
    return box_array(box for box in boxes if box.ignore and (box.label in labels or not box.label))


def corners_of(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., :2]


def sides_of(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:]


def centres_of(boxes: np.ndarray) -> np.ndarray:
    return corners_of(boxes) + sides_of(boxes) / 2


def areas_of(boxes: np.ndarray) -> np.ndarray:
    return sides_of(boxes).prod(axis=-1)


def boxes_around(centres: np.ndarray, sides: np.ndarray) -> np.ndarray:
    return np.concatenate([centres - sides / 2, sides], axis=-1)


def shared_areas(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Row by row, with NumPy's broadcasting."""
    ends = np.minimum(corners_of(boxes) + sides_of(boxes), corners_of(others) + sides_of(others))
    return np.maximum(ends - np.maximum(corners_of(boxes), corners_of(others)), 0).prod(axis=-1)


def overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The intersection over union (IoU), row by row, with NumPy's broadcasting."""
    shared = shared_areas(boxes, others)
    return shared / np.maximum(areas_of(boxes) + areas_of(others) - shared, np.finfo(float).tiny)


def touching(boxes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return indices into `boxes` and into `others` of all pairs that touch, and perhaps of some near ones.

    Time and memory grow with the boxes and the pairs found, not with their product.
    """
    if len(boxes) * len(others) <= _FEW_PAIRS:
        gaps = np.abs(centres_of(boxes)[:, None] - centres_of(others))
        near = 2 * gaps <= sides_of(boxes)[:, None] + sides_of(others)
        rows, columns = np.nonzero(near[..., 0] & near[..., 1])
        return rows, columns
    from scipy.spatial import KDTree  # slow to import, and small jobs never get here

    found, other_classes = [], list(_size_classes(others))
    for rows, centres, largest in _size_classes(boxes):
        for columns, other_centres, other_largest in other_classes:
            reach = (largest + other_largest) / 2 + 1e-6
            pairs = KDTree(centres / reach).sparse_distance_matrix(
                KDTree(other_centres / reach), 1, p=np.inf, output_type="ndarray"
            )
            found.append((rows[pairs["i"]], columns[pairs["j"]]))
    rows, columns = map(np.concatenate, zip(*found, strict=True))
    return rows, columns


def _size_classes(boxes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield indices, centres and the largest sides, so that one huge box does not widen every search."""
    width_class, height_class = (np.log2(np.maximum(sides_of(boxes), 1)) // 2).T
    classes = width_class * 1024 + height_class
    for one in np.unique(classes):
        members = np.flatnonzero(classes == one)
        yield members, centres_of(boxes[members]), sides_of(boxes[members]).max(axis=0)
