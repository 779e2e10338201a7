"""What the readers produce, and what is made of it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from bitspot.ga.truth.photos import Photo

DEFAULT_LABEL = "object"  # for formats that name no class


class Problem(NamedTuple):
    file: str
    line: int | None
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.text}" if self.line else f"{self.file}: {self.text}"


class LabelError(ValueError):
    """A label file that cannot be read at all."""

    def __init__(self, file: str, line: int | None, text: str) -> None:
        super().__init__(file, line, text)
        self.problem = Problem(file, line, text)

    def __str__(self) -> str:
        return str(self.problem)


class DetectorOutput(LabelError):
    def __init__(self, file: str, line: int | None = None, text: str = "its boxes have scores") -> None:
        advice = "so it is a detector's output, not labels. If the boxes were checked, remove the scores"
        super().__init__(file, line, f"{text}, {advice}")


@dataclass(frozen=True)
class Dataset:
    photos: list[Photo]
    labels: list[str]  # sorted; those with at least one box that is not an ignore region
    format: str
    split: str | None  # the parts taken, such as "train+val"; None where they have no name
    notes: list[str]
    problems: list[Problem]
    test_images: frozenset[str] = frozenset()  # paths, whether or not that part was taken
    object_images: frozenset[str] = frozenset()  # those with a box in any part or format


class Mark(NamedTuple):
    """A box as its file gives it, not yet checked against the image."""

    label: str
    x: float
    y: float
    width: float  # negative where the corners are reversed
    height: float
    ignore: bool
    line: int | None

    @classmethod
    def around(cls, label: str, points: Sequence[float], ignore: bool, line: int | None) -> "Mark":
        """The box around x, y, x, y, ..."""
        xs, ys = points[0::2], points[1::2]
        return cls(label, min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys), ignore, line)

    def turned(self, degrees: float, pivot: tuple[float, float] | None = None, oval: bool = False) -> "Mark":
        """The box around this one, or the ellipse in it, turned clockwise about `pivot` or its centre."""
        if not degrees:
            return self
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        x, y = self.x + self.width / 2, self.y + self.height / 2
        if pivot:
            dx, dy = x - pivot[0], y - pivot[1]
            x, y = pivot[0] + dx * cos - dy * sin, pivot[1] + dx * sin + dy * cos
        width, height = (
            math.hypot(a, b) if oval else abs(a) + abs(b)
            for a, b in ((self.width * cos, self.height * sin), (self.width * sin, self.height * cos))
        )
        return self._replace(x=x - width / 2, y=y - height / 2, width=width, height=height)

    @classmethod
    def centred(cls, label: str, box: Sequence[float], ignore: bool, line: int | None) -> "Mark":
        x, y, width, height = box
        return cls(label, x - width / 2, y - height / 2, width, height, ignore, line)


@dataclass(slots=True, eq=False)
class Entry:
    """What one label file says about one image."""

    file: str
    line: int | None = None
    name: str | None = None  # the image, as the file spells it
    sidecar: bool = False  # the file describes one image, and normally has its name
    size: tuple[float, float] | None = None  # width and height, where the file states them
    fractions: bool = False  # the marks are fractions of the image's sides
    part: str | None = None  # where the file states it; otherwise lists and folders decide
    labelled: bool = True  # False where the file only lists the image, which is then no background
    format: str = ""
    image: str | None = None  # the image's path, once found
    marks: list[Mark] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def complain(self, line: int | None, text: object) -> None:
        where = f"{self.name[-200:]}: " if self.name and not line and not self.sidecar else ""
        self.problems.append(Problem(self.file, line, f"{where}{text}"))

    @contextmanager
    def reading(self, line: int | None = None) -> Iterator[None]:
        """A fault in one box becomes a problem, and the file is read on."""
        try:
            yield
        except LabelError:
            raise
        except ValueError as error:
            self.complain(line, error)
