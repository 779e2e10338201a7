"""What is being looked for: which labels count, at what sizes, and how near is near enough."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from bitspot.datasets import Dataset, load_dataset
from bitspot.detectors.baselines.results import Sizes
from bitspot.detectors.levels import scanned_sizes, size_range
from bitspot.detectors.model import Model
from bitspot.evaluation.kinds import choose_kinds, covering, is_unnamed
from bitspot.ga.truth.geometry import box_array
from bitspot.ga.truth.labels import kind_of, side_of
from bitspot.ga.truth.matching import ANY_KIND, CentreRule, centre_rule
from bitspot.ga.truth.photos import Box, Photo

Data = str | Path | Dataset | Sequence[Photo]
MAX_IMAGES = 50_000
_SIZE_ROOM = 1.5
_LEAST_ROOM = 1.1


class Truth(NamedTuple):
    """One image's objects."""

    boxes: np.ndarray  # (n, 4)
    kinds: np.ndarray  # indices into the task's kinds
    sides: np.ndarray  # "left", "right" or ""
    ignored: np.ndarray  # (m, 4) regions that are neither object nor background
    ignored_kinds: np.ndarray  # or ANY_KIND


@dataclass(frozen=True)
class Task:
    kinds: tuple[str, ...]  # a detection hits only an object of its own kind
    labels: dict[str, int]  # the data's labels that count, and their kinds
    sizes: Sizes
    rules: tuple[CentreRule, ...]  # for each kind
    forced: bool  # the user named the labels, so a detector's own names need not agree

    @property
    def eyes(self) -> bool:
        return tuple(map(kind_of, self.kinds)) == ("eye",)

    @property
    def tolerance(self) -> float:
        """The widest of any kind."""
        return max(rule.tolerance for rule in self.rules)

    def kinds_for(self, name: str, labels: Sequence[str]) -> np.ndarray:
        """Return the kind of each of a detector's labels, or -1 for those that are not being measured."""
        kinds = np.array([covering(label, self.kinds) for label in labels])
        if kinds.max() >= 0:
            return kinds
        if len(self.kinds) == 1 and (self.forced or any(map(is_unnamed, (*labels, *self.kinds)))):
            return np.zeros(len(labels), int)
        raise ValueError(
            f"{name} finds {', '.join(labels)}, but this run measures {', '.join(self.kinds)}; "
            "measure it in a run of its own, or name the data's label with --label"
        )

    def objects(self, photo: Photo) -> list[Box]:
        return [box for box in photo.boxes if not box.ignore and box.label in self.labels]

    def image(self, photo: Photo, colour: bool = False) -> np.ndarray:
        """Return grey pixels or, with `colour`, BGR ones if the photo can give them."""
        image = photo.read_colour() if colour and photo.read_colour else photo.read()
        border = _border(photo)
        return cv2.copyMakeBorder(image, border, border, border, border, cv2.BORDER_REPLICATE)

    def truth(self, photo: Photo) -> Truth:
        objects, border = self.objects(photo), _border(photo)
        regions = [box for box in photo.boxes if box.ignore and (not box.label or self._kind(box.label) >= 0)]
        return Truth(
            np.add(box_array(objects), (border, border, 0, 0)),
            np.array([self.labels[box.label] for box in objects], int),
            np.array([side_of(box.label) for box in objects], str),
            np.add(box_array(regions), (border, border, 0, 0)),
            np.array([self._kind(box.label) if box.label else ANY_KIND for box in regions], int),
        )

    def _kind(self, label: str) -> int:
        return self.labels[label] if label in self.labels else covering(label, self.kinds)


def _border(photo: Photo) -> int:
    """A positive cut-out gets a border, since windows need pixels around them."""
    return int(max(photo.boxes[0].width, photo.boxes[0].height)) // 4 if photo.crop and photo.boxes else 0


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
    kinds, chosen = choose_kinds(dataset, models[0].names, asked)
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
    if tolerance is not None and not 0 < tolerance <= 0.5:
        raise ValueError(f"the tolerance is a share of the box, above 0 and at most 0.5; got {tolerance}")
    rules = tuple(centre_rule(kind) if tolerance is None else CentreRule(tolerance) for kind in kinds)
    return Task(kinds, chosen, sizes, rules, bool(asked))
