"""A data set at a glance: its counts, and what will make training go badly."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bitspot.datasets.records import Dataset
from bitspot.ga.truth.photos import Box, Photo

FEW_OBJECTS = 30  # below this, the share held out for validation measures next to nothing
ODD_SHAPE = 2.5  # times the median width for its height, or as many times less
_LEAST_FOR_SHAPES = 5
_NAMED = 3


class Object(NamedTuple):
    photo: Photo
    box: Box


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Counts, box sizes (smallest, median, largest), notes and problems, ready for JSON."""
    objects = objects_of(dataset)
    sizes = {label: [(box.width, box.height) for _, box in some] for label, some in objects.items()}
    spreads = {label: np.percentile(sizes[label], (0, 50, 100), axis=0).round(1) for label in dataset.labels}
    return {
        "format": dataset.format,
        "split": dataset.split,
        "images": len(dataset.photos),
        "images_without_objects": sum(all(box.ignore for box in photo.boxes) for photo in dataset.photos),
        "boxes": {label: len(sizes[label]) for label in dataset.labels},
        "ignore_regions": sum(box.ignore for photo in dataset.photos for box in photo.boxes),
        "sizes": {
            label: {"width": spread[:, 0].tolist(), "height": spread[:, 1].tolist()}
            for label, spread in spreads.items()
        },
        "notes": dataset.notes,
        "advice": [line for label in dataset.labels for line in _advice(label, objects[label])],
        "problems": [problem._asdict() for problem in dataset.problems],
    }


def objects_of(dataset: Dataset) -> dict[str, list[Object]]:
    found = defaultdict(list)
    for photo in dataset.photos:
        for box in photo.boxes:
            if not box.ignore:
                found[box.label].append(Object(photo, box))
    return found


def _shapes(objects: list[Object]) -> np.ndarray:
    return np.log([box.width / box.height for _, box in objects])


def odd_shapes(objects: list[Object]) -> list[Object]:
    """Those whose shape is far from the label's median, the oddest first."""
    shapes = _shapes(objects)
    off = np.abs(shapes - np.percentile(shapes, 50, method="nearest"))
    order = np.argsort(-off, kind="stable") if len(objects) >= _LEAST_FOR_SHAPES else ()
    return [objects[index] for index in order if off[index] > np.log(ODD_SHAPE)]


def _advice(label: str, objects: list[Object]) -> Iterator[str]:
    if len(objects) < FEW_OBJECTS:
        yield (
            f"{label} has too few objects to train and validate well: {len(objects)}. "
            f"Label {FEW_OBJECTS} or more, or check that it is no misspelling of another label."
        )
    if odd := odd_shapes(objects):
        named = "; ".join(
            f"{box.width:.0f}×{box.height:.0f} at ({box.x:.0f}, {box.y:.0f}) in {photo.name}"
            for photo, box in odd[:_NAMED]
        )
        usual = np.exp(np.median(_shapes(objects)))
        yield (
            f"{label} has boxes of very different shapes: the usual width to height is {usual:.2g}:1, "
            f"and {len(odd):,} of {len(objects):,} are far from that. They may be slips, cut off, "
            f"or another view. The oddest: {named}"
        )
