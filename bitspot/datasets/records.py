"""What the readers produce, and what is made of it."""

from collections.abc import Sequence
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


@dataclass(frozen=True)
class Dataset:
    photos: list[Photo]
    labels: list[str]  # sorted; those with at least one box that is not an ignore region
    format: str
    split: str | None  # the parts taken, such as "train+val"; None where they have no name
    notes: list[str]
    problems: list[Problem]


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


@dataclass(slots=True)
class Entry:
    """What one label file says about one image."""

    format: str
    file: str
    line: int | None = None
    name: str | None = None  # the image, as the file spells it
    sidecar: bool = False  # the file describes one image, and normally has its name
    size: tuple[float, float] | None = None  # width and height, where the file states them
    fractions: bool = False  # the marks are fractions of the image's sides
    part: str = ""
    image: str | None = None  # the image's path, once found
    marks: list[Mark] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def complain(self, line: int | None, text: object) -> None:
        self.problems.append(Problem(self.file, line, str(text)))
