"""What is being looked for: which labels count, at what sizes, and how near is near enough."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from bitspot.datasets import Dataset, load_dataset
from bitspot.datasets.records import DEFAULT_LABEL
from bitspot.detectors.baselines.results import Sizes
from bitspot.detectors.levels import scanned_sizes, size_range
from bitspot.detectors.model import Model
from bitspot.ga.truth.labels import closest, kind_of, named, side_of
from bitspot.ga.truth.matching import centre_rule
from bitspot.ga.truth.photos import Box, Photo

Data = str | Path | Dataset | Sequence[Photo]
MAX_IMAGES = 50_000
_SIZE_ROOM = 1.5
_LEAST_ROOM = 1.1


def covering(label: str, kinds: Sequence[str]) -> int:
    """Return the index of the kind that a label belongs to, or -1."""
    return next(map(kinds.index, closest(label, kinds)), -1)


class Truth(NamedTuple):
    """One image's objects."""

    boxes: np.ndarray  # (n, 4)
    kinds: np.ndarray  # indices into the task's kinds
    sides: np.ndarray  # "left", "right" or ""
    ignored: np.ndarray  # (m, 4) regions that are neither object nor background


@dataclass(frozen=True)
class Task:
    kinds: tuple[str, ...]  # a detection hits only an object of its own kind
    labels: dict[str, int]  # the data's labels that count, and their kinds
    sizes: Sizes
    tolerance: float
    forced: bool  # the user named the labels, so a detector's own names need not agree

    @property
    def eyes(self) -> bool:
        return self.kinds == ("eye",)

    def kinds_for(self, name: str, labels: Sequence[str]) -> np.ndarray:
        """Return the kind of each of a detector's labels, or -1 for those that are not being measured."""
        kinds = np.array([covering(label, self.kinds) for label in labels])
        if kinds.max() >= 0:
            return kinds
        if len(self.kinds) == 1 and (self.forced or DEFAULT_LABEL in (*labels, *self.kinds)):
            return np.zeros(len(labels), int)
        raise ValueError(
            f"{name} finds {', '.join(labels)}, but this run measures {', '.join(self.kinds)}; "
            "measure it in a run of its own, or name the data's label with --label"
        )

    def objects(self, photo: Photo) -> list[Box]:
        return [box for box in photo.boxes if not box.ignore and box.label in self.labels]

    def read(self, photo: Photo) -> tuple[np.ndarray, Truth]:
        """Return an image and its objects. A cut-out gets a border, since windows need pixels around them."""
        grey = photo.read()
        border = max(grey.shape) // 4 if photo.crop and photo.boxes else 0
        if border:
            grey = cv2.copyMakeBorder(grey, border, border, border, border, cv2.BORDER_REPLICATE)
        objects = self.objects(photo)
        regions = [
            box
            for box in photo.boxes
            if box.ignore
            and (not box.label or box.label in self.labels or covering(box.label, self.kinds) >= 0)
        ]
        boxes, ignored = (
            np.array([(b.x + border, b.y + border, b.width, b.height) for b in some], float).reshape(-1, 4)
            for some in (objects, regions)
        )
        kinds = np.array([self.labels[box.label] for box in objects], int)
        return grey, Truth(boxes, kinds, np.array([side_of(box.label) for box in objects], str), ignored)


def open_data(data: Data, split: str | None, format: str | None, purpose: str = "test") -> Dataset:
    if isinstance(data, str | Path):
        data = load_dataset(data, split=split, format=format, purpose=purpose)
    elif not isinstance(data, Dataset):
        labels = sorted({box.label for photo in data for box in photo.boxes if not box.ignore})
        data = Dataset(list(data), labels, "python", None, [], [])
    if not data.labels:
        raise ValueError("the data holds no labelled object")
    if purpose == "test" and len(data.photos) > MAX_IMAGES:
        raise ValueError(
            f"{len(data.photos):,} images is past the limit of {MAX_IMAGES:,}; measure on a part"
        )
    return data


def describe(data: Data, dataset: Dataset, task: Task) -> dict[str, Any]:
    counts = [len(task.objects(photo)) for photo in dataset.photos]
    return {
        "path": str(data) if isinstance(data, str | Path) else None,
        "split": dataset.split,
        "labels": list(task.labels),
        "images": len(counts),
        "objects": sum(counts),
        "min_size": task.sizes[0],
        "max_size": task.sizes[1],
        "tolerance": task.tolerance,
    }


def remarks(dataset: Dataset) -> list[str]:
    """What a reader of the figures should know about the data."""
    if not dataset.problems:
        return list(dataset.notes)
    count, first = len(dataset.problems), dataset.problems[0]
    return [
        *dataset.notes,
        f"Problems in the labels, which `bitspot data` lists: {count}. The first: {first}",
    ]


def plan_task(
    dataset: Dataset,
    models: Sequence[Model],
    labels: Sequence[str] | str | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    tolerance: float | None = None,
) -> Task:
    """The first model's labels say what to look for, unless `labels` names some of the data's."""
    asked = [labels] if isinstance(labels, str) else list(labels or ())
    kinds, chosen = _choose_labels(dataset.labels, models[0].names, asked)
    widths = [b.width for photo in dataset.photos for b in photo.boxes if not b.ignore and b.label in chosen]
    small, large = np.percentile(widths, [1, 99])
    smallest = max(model.smallest_size for model in models)
    low = max(small / _SIZE_ROOM, min(models[0].min_size, small / _LEAST_ROOM), smallest)
    if min_size is None:
        min_size = low if max_size is None else min(low, max_size)
    if max_size is None:
        max_size = max(large, min_size) * _SIZE_ROOM
    for model in models:
        sizes = scanned_sizes(model, size_range(model, min_size, max_size))
    if tolerance is None:
        tolerance = centre_rule("+".join(kinds)).tolerance
    if not 0 < tolerance <= 0.5:
        raise ValueError(f"the tolerance is a share of the box, above 0 and at most 0.5; got {tolerance}")
    return Task(kinds, chosen, sizes, tolerance, bool(asked))


def _choose_labels(
    available: Sequence[str], own: Sequence[str], asked: Sequence[str]
) -> tuple[tuple[str, ...], dict[str, int]]:
    pool: list[str] = [] if asked else list(available)
    for name in asked:
        pool += named(name, available)
    own_kinds = sorted({kind_of(label) for label in own})
    covered = {label: own_kinds[i] for label in pool if (i := covering(label, own_kinds)) >= 0}
    if covered and (not asked or set(pool) == set(covered)):
        kinds = tuple(sorted(set(covered.values())))
        return kinds, {label: kinds.index(kind) for label, kind in covered.items()}
    pooled = sorted({kind_of(label) for label in pool})
    if asked or (len(pooled) == 1 and DEFAULT_LABEL in (*own_kinds, *pooled)):
        named_by_model = len(own_kinds) == 1 and own_kinds != [DEFAULT_LABEL]
        return ("+".join(own_kinds if named_by_model else pooled),), dict.fromkeys(pool, 0)
    raise ValueError(
        f"the model finds {', '.join(own)}, and the data has {', '.join(available)}; "
        "say with --label which of the data's labels it should find"
    )
