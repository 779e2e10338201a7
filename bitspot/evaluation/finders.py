"""Models and baselines behind one interface."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from bitspot.detector import Detector, load
from bitspot.detectors.baselines.cascade import Cascade, haar
from bitspot.detectors.baselines.histograms import WINDOW, learn_histograms
from bitspot.detectors.baselines.results import Found, Grid, Sizes
from bitspot.detectors.levels import MAX_SIDE, scanned_sizes
from bitspot.detectors.thresholds import has_default_thresholds
from bitspot.evaluation.kinds import covering
from bitspot.evaluation.task import Task
from bitspot.ga.builtin import builtin_photos
from bitspot.ga.truth.geometry import boxes_around, sides_of
from bitspot.ga.truth.labels import kind_of
from bitspot.ga.truth.photos import Photo
from bitspot.lbp.planes import DEFAULT_CODES, NAMED_PLANES

ModelChoice = str | Path | Detector
TRAINED_BASELINES = ("histogram", "counting")
_HISTOGRAM_PHOTOS = 1000  # a mean settles long before this
_EYE_CELLS = 14  # an eye's histograms do better with the brow in the window


class Finder(Protocol):
    @property
    def labels(self) -> tuple[str, ...]: ...

    @property
    def bytes(self) -> int: ...

    def plain(self, image: np.ndarray, sizes: Sizes, /) -> object:
        """Scan as a user would, for timing."""

    def find(self, image: np.ndarray, sizes: Sizes, /) -> Found:
        """Return every group, whatever its score."""

    def examine(self, image: np.ndarray, sizes: Sizes, /) -> tuple[Found, Iterator[Grid]]:
        """Return the groups and every window's score."""

    def windows(self, image: np.ndarray, sizes: Sizes, /) -> Iterator[Grid]:
        """Return only the latter."""


class ModelFinder:
    def __init__(self, detector: Detector, open_ends: tuple[bool, bool] = (False, False)) -> None:
        """`open_ends` says whether the user left the smallest and the largest size to us.

        A trained default threshold holds at the model's own sizes, so such a model keeps them where it may.
        """
        self.detector, self.labels, look = detector, detector.labels, detector.model.look
        self.bytes = detector.model.table_bytes + (look.weight_bytes if look else 0)
        tuned = any(label.threshold is not None for label in detector.model.labels)
        self._own_smallest, self._own_largest = (tuned and end for end in open_ends)

    def sizes(self, sizes: Sizes) -> tuple[int | None, int]:
        """What to scan for, given the task's range."""
        return None if self._own_smallest else sizes[0], MAX_SIDE if self._own_largest else sizes[1]

    def plain(self, image: np.ndarray, sizes: Sizes) -> object:
        threshold = None if has_default_thresholds(self.detector.model) else np.inf
        return self.detector.detect(image, *self.sizes(sizes), threshold=threshold)

    def find(self, image: np.ndarray, sizes: Sizes) -> Found:
        found = self.detector.detect(image, *self.sizes(sizes), threshold=-np.inf)
        labels = np.array([self.labels.index(label) for label in found.labels], int)
        kept = np.zeros(len(labels), bool)
        if has_default_thresholds(self.detector.model):
            lowest = self.detector.thresholds(None, *self.sizes(sizes), grey=not _has_colour(image))
            kept = found.scores >= np.array([lowest[label] for label in self.labels])[labels]
        return Found(found.boxes.astype(float), found.centres, found.scores, labels, kept)

    def examine(self, image: np.ndarray, sizes: Sizes) -> tuple[Found, Iterator[Grid]]:
        return self.find(image, sizes), self.windows(image, sizes)

    def windows(self, image: np.ndarray, sizes: Sizes) -> Iterator[Grid]:
        """Scores are votes above each table's floor, so that tables can be compared."""
        tables = self.detector.model.tables
        floors = np.array([table.floor for table in tables], np.int16)[:, None, None]
        shapes = np.array([table.box[1] / table.box[0] for table in tables])
        for level in self.detector.score_maps(image, *self.sizes(sizes)):
            own = list(level.tables)
            margins = level.scores.view(np.int16) - floors[own]
            yield Grid(margins, level.x, level.y, level.size, shapes[own] * level.size, own)


def _has_colour(image: np.ndarray) -> bool:
    """As the scanner decides it: some pixel's channels differ. A few pixels usually settle that."""
    return image.ndim == 3 and any((part != part[..., :1]).any() for part in (image[::32, ::32], image))


class Entrant(NamedTuple):
    name: str
    finder: Finder
    kinds: np.ndarray  # of each of the finder's labels; -1 for one that is not being measured
    serves: np.ndarray  # (sources, kinds) bool: what each of its tables, cascades or templates looks for

    @property
    def colour(self) -> bool:
        return bool(self.detector and self.detector.model.colour_planes)

    @property
    def looks_twice(self) -> bool:
        return bool(self.detector and self.detector.model.look)

    def scanned(self, task: Task) -> Sizes:
        if isinstance(self.finder, ModelFinder):
            return scanned_sizes(self.finder.detector.model, self.finder.sizes(task.sizes))
        return task.sizes

    @property
    def detector(self) -> Detector | None:
        return self.finder.detector if isinstance(self.finder, ModelFinder) else None

    @property
    def box_share(self) -> float:
        """A labelled box's width over that of the box this detector draws."""
        return self.finder.box_share if isinstance(self.finder, Cascade) else 1

    def outlines(self, found: Found) -> np.ndarray:
        """The boxes to judge by overlap: a cascade's are resized to the style of the labels."""
        if self.box_share == 1:
            return found.boxes
        return boxes_around(found.centres, sides_of(found.boxes) * self.box_share)

    @property
    def has_default(self) -> bool:
        """Whether it comes with a threshold of its own."""
        return (
            has_default_thresholds(self.detector.model) if self.detector else isinstance(self.finder, Cascade)
        )


def open_models(models: ModelChoice | Sequence[ModelChoice]) -> list[tuple[str, Detector]]:
    """Name each model by its file's stem, or by its whole path where two stems are the same."""
    choices = [models] if isinstance(models, str | Path | Detector) else list(dict.fromkeys(models))
    if not choices:
        raise ValueError("name at least one model")
    stems = ["model" if isinstance(choice, Detector) else Path(choice).stem for choice in choices]
    uses = Counter(stems)
    return [
        (f"{stem} {number}" if uses[stem] > 1 else stem, choice)
        if isinstance(choice, Detector)
        else (str(choice) if uses[stem] > 1 else stem, load(choice))
        for number, (stem, choice) in enumerate(zip(stems, choices, strict=True), 1)
    ]


def baseline_names(baselines: str | Path | Sequence[str | Path]) -> list[str]:
    names = [str(name) for name in ([baselines] if isinstance(baselines, str | Path) else baselines)]
    known = ("haar", *TRAINED_BASELINES)
    for name in names:
        if name.lower() not in known and not name.lower().endswith(".xml"):
            raise ValueError(
                f"no baseline is named {name!r}; choose from {', '.join(known)} or a cascade's .xml"
            )
    return list(dict.fromkeys(name.lower() if name.lower() in known else name for name in names))


def enter(named: Sequence[tuple[str, Finder]], task: Task) -> list[Entrant]:
    """A name that is taken gets a number."""
    entrants: list[Entrant] = []
    for name, finder in named:
        while any(name == other.name for other in entrants):
            name += f" ({len(entrants) + 1})"
        kinds = task.kinds_for(name, finder.labels)
        serves = kinds[:, None] == np.arange(len(task.kinds))
        if isinstance(finder, ModelFinder):
            model = finder.detector.model
            finds = np.zeros((len(model.tables), len(kinds)), bool)
            for label in range(len(kinds)):
                finds[model.tables_of(label), label] = True
            serves = finds @ serves
        entrants.append(Entrant(name, finder, kinds, serves))
    return entrants


def open_cascade(name: str, task: Task) -> tuple[str, Finder]:
    if name != "haar":
        return Path(name).stem, Cascade([name])
    return name, haar(", ".join(map(kind_of, task.kinds)))


def train_baseline(
    name: str, photos: Sequence[Photo] | None, task: Task, like: Detector, seed: int, threads: int | None
) -> Finder:
    """Train on `photos`, or on the built-in data. Counting gets the window and named codes of `like`."""
    source = builtin_photos(_HISTOGRAM_PHOTOS, seed) if photos is None else photos
    present = {box.label for photo in source for box in photo.boxes if not box.ignore}
    labels = sorted(label for label in present if label in task.labels or covering(label, task.kinds) >= 0)
    if not labels:
        holder = "built-in data" if photos is None else "training data"
        raise ValueError(
            f"the {name} baseline needs --train-data with {', '.join(task.kinds)}; "
            f"the {holder} has {', '.join(sorted(present))}"
        )
    if name == "histogram":
        return learn_histograms(_examples(source, labels), _EYE_CELLS if task.eyes else WINDOW)
    from bitspot.training import train

    codes = [code["name"] for code in like.info()["codes"] if code["name"] != "colour"] or list(DEFAULT_CODES)
    if "custom" in codes:
        codes = list(dict.fromkeys([*DEFAULT_CODES, *NAMED_PLANES]))[: len(codes)]
    counted = train(
        photos,
        labels=labels,
        size=like.model.tables[0].window,
        codes=codes,
        method="counting",
        seed=seed,
        threads=threads,
    )
    return ModelFinder(counted)


def _examples(photos: Sequence[Photo], labels: Sequence[str]) -> Iterator[tuple[np.ndarray, str, tuple]]:
    for label in labels:
        holders = [p for p in photos if any(box.label == label and not box.ignore for box in p.boxes)]
        for photo in holders[:: -(-len(holders) // _HISTOGRAM_PHOTOS)]:
            grey = photo.read()
            for box in photo.boxes:
                if box.label == label and not box.ignore:
                    yield grey, label, (box.x, box.y, box.width, box.height)
