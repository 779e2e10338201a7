"""Scan held-out photos as a user would, and judge the boxes. This works for any model."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from bitspot.detectors.grouping import Groups
from bitspot.detectors.levels import MAX_SIDE, Level, Sizes, label_probes
from bitspot.detectors.model import Model
from bitspot.detectors.scanner import Scanner
from bitspot.ga.false_alarms import FalseBoxes
from bitspot.ga.truth.geometry import box_array, ignore_regions, object_boxes, sides_of
from bitspot.ga.truth.matching import FALSE, IGNORED, OverlapRule, Rule, centre_rule, is_background, match
from bitspot.ga.truth.photos import Photo
from bitspot.lbp.threads import thread_map

_MOST_PIXELS, _FEWEST_PHOTOS = 6e7, 60  # about 200 frames of 640×480; large photos may pass that
NOTHING = ""  # in a confusion table: no box for an object, or no object for a box


class Scan(NamedTuple):
    photo: Photo
    found: Groups
    levels: tuple[Level, ...]


class Tally(NamedTuple):
    """One label's boxes on all the photos, by their scores."""

    objects: int
    right: np.ndarray
    false: np.ndarray


class Validator:
    def __init__(
        self, photos: Sequence[Photo], partners: Mapping[str, Sequence[str]] | None = None, threads: int = 1
    ) -> None:
        """A label's box on one of its `partners`, such as a left eye's on a right eye, is not false."""
        self._photos = [photos[index] for index in np.random.RandomState(0).permutation(len(photos))]
        self._partners, self.threads = partners or {}, threads

    def photos(self, most_pixels: float = _MOST_PIXELS, fewest: int = 1) -> list[Photo]:
        """Return the same random photos each time, with about this many pixels."""
        for count, photo in enumerate(self._photos, 1):
            if (most_pixels := most_pixels - photo.read().size) <= 0 and count >= fewest:
                return self._photos[:count]
        return self._photos

    def scan(
        self, model: Model, grey: bool = False, most_pixels: float | None = None, span: int | None = None
    ) -> list[Scan]:
        """Scan at the model's default sizes, in colour unless `grey`.

        With `span`, sizes are scanned that many levels at a time, so an object may have several boxes.
        """
        scanner = Scanner(model)
        photos = self.photos(fewest=_FEWEST_PHOTOS) if most_pixels is None else self.photos(most_pixels)

        def scan_one(photo: Photo) -> Scan:
            in_colour = model.colour_planes and not grey and photo.read_colour
            pixels = in_colour() if in_colour else photo.read()
            shape = pixels.shape[:2]
            ranges = [(None, MAX_SIDE)] if span is None else list(_ranges(model.min_size, max(shape), span))
            parts = [scanner.detect(pixels, sizes) for sizes in ranges]
            levels = tuple(level for sizes in ranges for level in scanner.levels(shape, sizes))
            return Scan(photo, Groups(*map(np.concatenate, zip(*parts, strict=True))), levels)

        return thread_map(scan_one, photos, self.threads)

    def kin(self, name: str) -> tuple[str, ...]:
        return (name, *self._partners.get(name, ()))

    def tallies(self, model: Model, scans: Sequence[Scan], rule: Rule | None = None) -> list[Tally]:
        """Match each label's boxes to objects, one to one; by default by their centres.

        A box on a partner finds that object, and counts for the partner's label.
        """
        right: dict[str, list[int]] = {name: [] for name in model.names}
        false: dict[str, list[int]] = {name: [] for name in model.names}
        for scan in scans:
            for name, score, verdict in self._verdicts(model, scan, rule):
                if verdict == FALSE:
                    false[name].append(score)
                elif verdict != IGNORED and (owner := scan.photo.boxes[verdict].label) in right:
                    right[owner].append(score)
        objects = Counter(box.label for scan in scans for box in scan.photo.boxes if not box.ignore)
        return [Tally(objects[name], np.array(right[name]), np.array(false[name])) for name in model.names]

    def false_boxes(self, model: Model, scans: Sequence[Scan], label: int) -> FalseBoxes:
        """Return a label's boxes that are clear of its objects, and the probes that gave them."""
        kin, widths, scores = self.kin(model.names[label]), [], []
        for photo, found, _ in scans:
            own = np.flatnonzero(found.labels == label)
            if photo.boxes and len(own):
                truth = object_boxes(photo.boxes, kin), ignore_regions(photo.boxes, kin)
                own = own[is_background(found.boxes[own], *truth)]
            widths.append(sides_of(found.boxes)[own, 0])
            scores.append(found.scores[own])
        probes = [
            (size, windows * repeats)
            for levels, repeats in Counter(scan.levels for scan in scans).items()
            for size, windows in label_probes(model, levels, label)
        ]
        sizes, windows = np.array(probes).reshape(-1, 2).T
        return FalseBoxes(np.concatenate(widths), np.concatenate(scores), sizes, windows)

    def confusion(
        self, model: Model, scans: Sequence[Scan], thresholds: Sequence[float]
    ) -> dict[str, dict[str, int]]:
        """Count, for each true label, the labels of the boxes that found its objects, at an IoU of 0.5."""
        names, rule, pairs = model.names, OverlapRule(), Counter[tuple[str, str]]()
        for scan in scans:
            kept = scan.found.scores >= np.array(thresholds)[scan.found.labels]
            found, truth = Groups(*(field[kept] for field in scan.found)), scan.photo.boxes
            verdicts = self._match(model, scan.photo, found, rule)
            taken = set(verdicts.tolist())
            missed = [i for i, b in enumerate(truth) if not b.ignore and b.label in names and i not in taken]
            strays = np.flatnonzero(verdicts == FALSE)
            misnamed = match(found.boxes[strays], box_array(truth[i] for i in missed), rule)
            verdicts[strays] = [FALSE if one < 0 else missed[one] for one in misnamed]
            for label, verdict in zip(found.labels.tolist(), verdicts.tolist(), strict=True):
                if verdict == FALSE or (verdict != IGNORED and truth[verdict].label in names):
                    pairs[NOTHING if verdict == FALSE else truth[verdict].label, names[label]] += 1
            pairs.update((truth[i].label, NOTHING) for i in set(missed) - set(verdicts.tolist()))
        keys = (*names, NOTHING)
        return {true: {said: pairs[true, said] for said in keys if pairs[true, said]} for true in keys}

    def _verdicts(self, model: Model, scan: Scan, rule: Rule | None) -> Iterator[tuple[str, int, int]]:
        names, found = model.names, scan.found
        verdicts = self._match(model, scan.photo, found, rule).tolist()
        return zip((names[label] for label in found.labels), found.scores.tolist(), verdicts, strict=True)

    def _match(self, model: Model, photo: Photo, found: Groups, rule: Rule | None) -> np.ndarray:
        """Return, for each box, FALSE, IGNORED or an index into the photo's boxes."""
        verdicts, names = np.full(len(found.scores), FALSE), model.names
        for kin in {tuple(sorted(self.kin(name))) for name in names} if photo.boxes else ():
            own = np.array([name in kin for name in names])[found.labels]
            if own.any():
                places = [i for i, box in enumerate(photo.boxes) if not box.ignore and box.label in kin]
                objects, regions = object_boxes(photo.boxes, kin), ignore_regions(photo.boxes, kin)
                hits = match(found.boxes[own], objects, rule or centre_rule(kin[0]), regions)
                verdicts[own] = [hit if hit < 0 else places[hit] for hit in hits.tolist()]
        return verdicts


def _ranges(smallest: int, largest: int, span: int) -> Iterator[Sizes]:
    """Yield size ranges of `span` levels each."""
    low = float(smallest)
    while low == smallest or low <= largest:
        yield round(low), min(int(round(low) * 1.1 ** (span - 0.5)), MAX_SIDE)
        low *= 1.1**span
