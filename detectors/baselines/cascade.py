"""OpenCV's cascade classifiers, scored as favourably as we know how."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from bitspot.detectors.baselines.results import (
    HIT,
    MAX_ENLARGEMENT,
    Found,
    Grid,
    Sizes,
    centres_of,
    suppress,
)
from scipy.spatial import KDTree

SCALE_STEP = 1.1
DEFAULT_NEIGHBOURS = 3  # OpenCV's default keeps a box that has more raw hits than this


class Habits(NamedTuple):
    """What we know of a cascade file."""

    label: str = "object"
    floor: float | None = None  # a hit weighs its last stage's sum less this
    centre: float = 0.5  # how far down its box the object lies
    share: float = 1  # the object's width, over that of its box


# The shares are medians on the LFW training photos, so that a difference in box style costs no overlap.
_HABITS = {
    "haarcascade_lefteye_2splits.xml": Habits("left-eye", -2, 0.65, 1.18),
    "haarcascade_righteye_2splits.xml": Habits("right-eye", -2, 0.65, 1.18),
    "haarcascade_frontalface_alt2.xml": Habits("face", 50, 0.5, 0.89),
}
_MAX_FILE_BYTES = 50_000_000


def _locate(name: str | Path) -> Path:
    """A bare name may be one of the cascades that come with OpenCV."""
    if not hasattr(cv2, "CascadeClassifier"):
        raise ValueError(
            f"OpenCV {cv2.__version__} has no cascades; for this baseline, "
            "run: pip install 'opencv-python-headless<5'"
        )
    shipped = Path(cv2.data.haarcascades, name)  # type: ignore[attr-defined]
    return shipped if shipped.is_file() and not Path(name).exists() else Path(name)


def _last_threshold(path: Path) -> float:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise ValueError(f"{path} is past the limit of {_MAX_FILE_BYTES // 10**6} MB for a cascade")
    # OpenCV's own files are not all well-formed XML.
    found = re.findall(rb"<stage(?:T|_t)hreshold>\s*([-+.\deE]+)", path.read_bytes())
    if not found:
        raise ValueError(f"{path} is not an OpenCV cascade")
    return float(found[-1])


class Cascade:
    """Cascade files with one window size, grouped together. It may be shared by threads, and pickled."""

    def __init__(self, names: Sequence[str | Path]) -> None:
        self._names, self._paths = names, [_locate(name) for name in names]
        self._local = threading.local()  # a classifier holds the image it is scanning
        habits = [_HABITS.get(path.name, Habits()) for path in self._paths]
        self._floors = [
            last - 1 if habit.floor is None else habit.floor
            for habit, last in zip(habits, map(_last_threshold, self._paths), strict=True)
        ]
        self._habits = habits[0]
        self._window = np.array(self._classifiers()[0].getOriginalWindowSize())
        self.box_share = self._habits.share
        self.labels = tuple(habit.label for habit in habits)
        self.bytes = sum(path.stat().st_size for path in self._paths)

    def __reduce__(self) -> tuple[type, tuple[Sequence[str | Path]]]:
        return Cascade, (self._names,)

    def _classifiers(self) -> list[Any]:
        if not hasattr(self._local, "classifiers"):
            classifiers = [cv2.CascadeClassifier() for _ in self._paths]
            for classifier, path in zip(classifiers, self._paths, strict=True):
                try:
                    classifier.load(str(path))
                except cv2.error as error:
                    raise ValueError(f"{path}: OpenCV cannot load this cascade ({error.err})") from None
                if classifier.empty():
                    raise ValueError(f"{path}: OpenCV cannot load this cascade")
            self._local.classifiers = classifiers
        return self._local.classifiers

    def plain(self, grey: np.ndarray, sizes: Sizes) -> np.ndarray:
        """Return the boxes of a plain `detectMultiScale` call on each cascade. This is the call to time."""
        scanned, zoom, options = self._prepare(grey, sizes)
        found = [classifier.detectMultiScale(scanned, **options) for classifier in self._classifiers()]
        return np.vstack([np.reshape(boxes, (-1, 4)) for boxes in found]) / zoom

    def find(self, grey: np.ndarray, sizes: Sizes) -> Found:
        return self.examine(grey, sizes)[0]

    def windows(self, grey: np.ndarray, sizes: Sizes) -> Iterator[Grid]:
        return self.examine(grey, sizes)[1]

    def examine(self, grey: np.ndarray, sizes: Sizes) -> tuple[Found, Iterator[Grid]]:
        """Return the grouped hits, and the raw ones laid out on the dense grid."""
        scanned, zoom, options = self._prepare(grey, sizes)
        rows = []
        for label, (classifier, floor) in enumerate(zip(self._classifiers(), self._floors, strict=True)):
            boxes, _, sums = classifier.detectMultiScale3(
                scanned, minNeighbors=0, outputRejectLevels=True, **options
            )
            rows += [(tuple(box), weight - floor, label) for box, weight in zip(boxes, sums, strict=True)]
        hits = np.array(sorted(rows), HIT)  # OpenCV's threads report in any order
        boxes = hits["box"] / zoom
        _, top, _, height = boxes.T
        top += (self._habits.centre - 0.5) * height
        found = group(boxes, hits["score"], hits["label"])
        return found, self._grids(hits, scanned.shape, zoom, options)

    def _prepare(self, grey: np.ndarray, sizes: Sizes) -> tuple[np.ndarray, float, dict[str, Any]]:
        """Enlarge the image for objects under the window, as the tables' scanner does."""
        zoom = float(np.clip(self._window[0] / sizes[0], 1, MAX_ENLARGEMENT))
        if zoom > 1:
            grey = cv2.resize(grey, None, fx=zoom, fy=zoom)
        low, high = (np.rint(size * zoom * self._window / self._window[0]).astype(int) for size in sizes)
        return grey, zoom, {"scaleFactor": SCALE_STEP, "minSize": low.tolist(), "maxSize": high.tolist()}

    def _grids(
        self, hits: np.ndarray, shape: tuple[int, ...], zoom: float, options: dict[str, Any]
    ) -> Iterator[Grid]:
        factors = SCALE_STEP ** np.arange(120)
        _, _, widths, _ = hits["box"].T
        levels = np.rint(np.log(widths / self._window[0]) / np.log(SCALE_STEP))
        for level, factor in enumerate(factors):
            box = np.rint(self._window * factor)
            columns, rows = np.rint(np.array(shape[::-1]) / factor).astype(int) - self._window + 1
            if min(columns, rows) < 1 or (box > options["maxSize"]).any():
                return
            if (box < options["minSize"]).any():
                continue
            scores = np.full((len(self.labels), rows, columns), -np.inf, np.float32)
            here = hits[levels == level]
            x, y = np.minimum(np.rint(here["box"][:, :2] / factor).astype(int), (columns - 1, rows - 1)).T
            np.maximum.at(scores, (here["label"], y, x), here["score"])
            width, height = box / zoom
            yield Grid(
                scores,
                np.arange(columns) * factor / zoom + width / 2,
                np.arange(rows) * factor / zoom + height * self._habits.centre,
                width,
                np.full(len(self.labels), height),
                list(range(len(self.labels))),
            )


def group(boxes: np.ndarray, weights: np.ndarray, labels: np.ndarray) -> Found:
    """Give each raw hit its neighbours' summed weight and mean box, and keep the local best.

    This ranks better than OpenCV's count of neighbours, and a lone hit survives with a low score.
    """
    centres, widths = centres_of(boxes), boxes[:, 2]
    neighbours = []
    for width, near in zip(widths, KDTree(centres).query_ball_point(centres, widths / 5), strict=True):
        neighbours.append(np.array(near)[np.abs(np.log2(widths[near] / width)) < 0.5])
    scores = np.array([weights[near].sum() for near in neighbours])
    best = suppress(boxes, scores)
    groups = [neighbours[index] for index in best]
    means = np.reshape([boxes[near].mean(axis=0) for near in groups], (-1, 4))
    return Found(
        means,
        centres_of(means),
        scores[best],
        np.array([np.bincount(labels[near], weights[near]).argmax() for near in groups], int),
        np.array([len(near) > DEFAULT_NEIGHBOURS for near in groups], bool),
    )


def haar(kind: str) -> Cascade:
    """Return OpenCV's best cascades for "eye" or "face"."""
    names = [name for name, habits in _HABITS.items() if habits.label.split("-")[-1] == kind]
    if not names:
        raise ValueError(f"the haar baseline finds eyes or faces, not {kind!r}; give a cascade's XML file")
    return Cascade(names)


@contextmanager
def one_opencv_thread() -> Iterator[None]:
    """For timing: OpenCV otherwise spreads a scan over every core."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)
