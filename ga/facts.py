"""What the labelled data says about the objects. A trainer's plan follows from these facts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from bitspot.detectors.model import MAX_TABLES
from bitspot.ga.sampling.crops import LARGEST_CROP
from bitspot.ga.survey import Glance
from bitspot.ga.truth.geometry import box_array, centres_of, sides_of, touching
from bitspot.ga.truth.labels import named, partner
from bitspot.ga.truth.photos import Photo

_NESTED_SHARE = 0.02  # of a label's objects; fewer on top of another label's are slips of the labelling


class LabelFacts(NamedTuple):
    name: str
    sizes: np.ndarray  # (objects, 2): widths and heights in pixels
    crops: bool  # most of its photos are cut-outs, with no scene around the object
    paired: bool  # it is one of a left and right pair, or both merged
    partners: tuple[str, ...]  # the other of its pair, which looks too alike to be a negative
    rivals: int  # labels with the same number are never found on top of each other

    @property
    def aspect(self) -> float:
        """The median of height over width."""
        widths, heights = self.sizes.T
        return float(np.median(heights / widths))

    @property
    def sides(self) -> np.ndarray:
        """Of the square that has each object's area."""
        return np.sqrt(self.sizes.prod(axis=1))


class Facts(NamedTuple):
    labels: tuple[LabelFacts, ...]  # in the model's order
    colour: bool  # most photos with objects have colour, and the settings allow its use
    photo_shape: tuple[int, int]  # the median height and width of the photos with objects

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(label.name for label in self.labels)

    @property
    def objects(self) -> int:
        return sum(len(label.sizes) for label in self.labels)


def choose_labels(photos: Sequence[Photo], wanted: Sequence[str]) -> tuple[str, ...]:
    known = sorted({box.label for photo in photos for box in photo.boxes if not box.ignore})
    if not known:
        raise ValueError("the data has no labelled objects")
    return tuple(dict.fromkeys(label for name in wanted or known for label in named(name, known)))


def gather_facts(
    photos: Sequence[Photo], glances: Sequence[Glance], labels: Sequence[str], merge: str | None
) -> Facts:
    if merge:
        found = [label_facts(photos, merge, labels)]
    elif len(labels) > MAX_TABLES:
        raise ValueError(
            f"a model has at most {MAX_TABLES} labels, not {len(labels)}; choose some with --label"
        )
    else:
        rivals = rival_groups(photos, labels)
        found = [label_facts(photos, label, [label])._replace(rivals=rivals[label]) for label in labels]
    showing = [glance for photo, glance in zip(photos, glances, strict=True) if _shows(photo, labels)]
    height, width = np.median([glance.shape for glance in showing], axis=0)
    colour = bool(np.mean([glance.colourful for glance in showing]) > 0.5)
    return Facts(tuple(found), colour, (int(height), int(width)))


def label_facts(photos: Sequence[Photo], name: str, sources: Sequence[str]) -> LabelFacts:
    """Describe the objects of the `sources` as one label."""
    showing = [photo for photo in photos if _shows(photo, sources)]
    sizes = [
        np.multiply((box.width, box.height), min(LARGEST_CROP / max(box.width, box.height), 1))
        if photo.crop
        else (box.width, box.height)
        for photo in showing
        for box in photo.boxes
        if not box.ignore and box.label in sources
    ]
    partners = [partner(showing, source) for source in sources]
    return LabelFacts(
        name=name,
        sizes=np.array(sizes, float),
        crops=bool(np.mean([photo.crop for photo in showing]) > 0.5),
        paired=all(partners),
        partners=tuple(other for other in partners if other and other not in sources),
        rivals=0,
    )


def pooled(labels: Sequence[LabelFacts]) -> LabelFacts:
    """The facts of several labels' objects taken together, under the first one's name."""
    sizes = np.concatenate([label.sizes for label in labels])
    crops = 2 * sum(len(label.sizes) for label in labels if label.crops) > len(sizes)
    return labels[0]._replace(sizes=sizes, crops=crops, paired=all(label.paired for label in labels))


def merged(photo: Photo, labels: Sequence[str], name: str) -> Photo:
    """Give the `labels` one name. Other objects that had that name become background."""
    boxes = [box for box in photo.boxes if box.label != name or name in labels]
    return replace(photo, boxes=tuple(replace(b, label=name) if b.label in labels else b for b in boxes))


def rival_groups(photos: Sequence[Photo], labels: Sequence[str]) -> dict[str, int]:
    """Labels compete in grouping unless one is often found on the other, as an eye is on a face."""
    index = {label: number for number, label in enumerate(labels)}
    nested, totals = np.zeros((len(labels), len(labels))), np.zeros(len(labels))
    for photo in photos if len(labels) > 1 else ():
        objects = [box for box in photo.boxes if not box.ignore and box.label in index]
        kinds, boxes = np.array([index[box.label] for box in objects], int), box_array(objects)
        inner, outer = touching(boxes, boxes)
        gaps = np.abs(centres_of(boxes)[inner] - centres_of(boxes)[outer])
        inside = (2 * gaps < sides_of(boxes)[outer]).all(axis=1)
        np.add.at(nested, (kinds[inner[inside]], kinds[outer[inside]]), 1)
        np.add.at(totals, kinds, 1)
    overlap = nested > _NESTED_SHARE * totals[:, None]
    groups: list[int] = []
    for label in range(len(labels)):
        taken = {groups[other] for other in range(label) if overlap[label, other] or overlap[other, label]}
        groups.append(min(set(range(len(labels))) - taken))
    return dict(zip(labels, groups, strict=True))


def _shows(photo: Photo, labels: Sequence[str]) -> bool:
    return any(not box.ignore and box.label in labels for box in photo.boxes)
