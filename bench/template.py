"""A detector from one drawing, against cv2.matchTemplate: python -m bench.template DATA [PART...]

The trainer and the baseline were tuned on objects/signs/train.json only.
"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import cv2
import numpy as np
from bitspot.ga.truth.curves import curve_of
from bitspot.ga.truth.matching import OverlapRule, match

import bitspot
from bench.common import print_table, run_parts
from bench.signs import SIGNS, template

Finder = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # boxes and scores, best first

_WIDTHS = np.geomspace(24, 240, 21)
_ASPECTS = (1, 1.4, 2)  # signs are seen from the side
_MATCHED_WIDTH = 24
_OTHER_PHOTOS = 80  # of each part; matchTemplate is too slow for all
_FALSE_PER_PHOTO = 0.1


class Photo(NamedTuple):
    pixels: np.ndarray
    signs: dict[str, list[list[float]]]


class Score(NamedTuple):
    photos: int  # that show the sign
    best_box: int  # those whose best box is on it
    at_equal_false: int  # those in which it is found, at the threshold that gives _FALSE_PER_PHOTO
    at_default: int
    false_at_default: int
    milliseconds: float


def load(path: Path) -> list[Photo]:
    coco = json.loads(path.read_text())
    photos = {
        one["id"]: Photo(bitspot.read_colour(path.parent / one["file_name"]), {}) for one in coco["images"]
    }
    for note in coco["annotations"]:
        photos[note["image_id"]].signs.setdefault(note["sign"], []).append(note["bbox"])
    return list(photos.values())


def template_matcher(picture: np.ndarray) -> Finder:
    """Normalised correlation of grey pixels under the mask, which did better than colour or no mask."""
    x, y, width, height = cv2.boundingRect((picture[..., 3] > 127).astype(np.uint8))
    shapes = [(_MATCHED_WIDTH, round(_MATCHED_WIDTH * aspect * height / width)) for aspect in _ASPECTS]
    whole = picture[y : y + height, x : x + width]
    kernels = [cv2.resize(whole, shape, interpolation=cv2.INTER_AREA) for shape in shapes]

    def find(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        grey, boxes, scores = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), [], []
        for scale in _WIDTHS / _MATCHED_WIDTH:
            small = cv2.resize(grey, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA)
            for kernel, shape in zip(kernels, shapes, strict=True):
                if shape[0] <= small.shape[1] and shape[1] <= small.shape[0]:
                    shades, mask = cv2.cvtColor(kernel, cv2.COLOR_BGRA2GRAY), np.uint8(kernel[..., 3] > 250)
                    matches = cv2.matchTemplate(small, shades, cv2.TM_CCOEFF_NORMED, mask=np.asarray(mask))
                    # Flat areas divide by zero.
                    _, score, _, corner = cv2.minMaxLoc(np.where(np.abs(matches) <= 1, matches, 0))
                    boxes.append(scale * np.array([*corner, *shape]))
                    scores.append(1 + score)
        kept = cv2.dnn.NMSBoxes(np.array(boxes).tolist(), scores, 0, 0.2)
        return np.array(boxes)[kept], np.array(scores)[kept]

    return find


def detector_finder(detector: bitspot.Detector) -> Finder:
    def find(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = detector.detect(pixels, threshold=1)
        return found.boxes, found.scores

    return find


def score(find: Finder, photos: Sequence[Photo], sign: str, default: float = np.inf) -> Score:
    """A box is right at an IoU of 0.5. Boxes on other signs are false."""
    best, right, false, started = [], [], [], time.process_time()
    for photo in photos:
        boxes, scores = find(photo.pixels)
        hit = match(boxes, np.reshape(photo.signs.get(sign, []), (-1, 4)), OverlapRule()) >= 0
        false.append(scores[~hit])
        if sign in photo.signs:
            best.append(hit[:1].any())
            right.append(scores[hit].astype(float).max(initial=-np.inf))
    found, wrong = np.array(right), np.concatenate(false)
    equal = curve_of(found, wrong).right_within(_FALSE_PER_PHOTO * len(photos))
    spent = 1000 * (time.process_time() - started) / len(photos)
    return Score(len(best), sum(best), int(equal), np.sum(found >= default), np.sum(wrong >= default), spent)


def signs(data: Path) -> None:
    cv2.setNumThreads(1)
    parts = {part: load(data / f"objects/signs/{part}.json") for part in ("train", "test")}

    def rows() -> Iterator[list[object]]:
        for sign in SIGNS:
            detector = bitspot.train(template=template(sign))
            for part, everything in parts.items():
                others = [photo for photo in everything if sign not in photo.signs]
                photos = [photo for photo in everything if sign in photo.signs]
                photos += others[:: max(len(others) // _OTHER_PHOTOS, 1)][:_OTHER_PHOTOS]
                ours = score(detector_finder(detector), photos, sign, detector.threshold())
                theirs = score(template_matcher(template(sign)), photos, sign)
                yield [
                    sign,
                    part,
                    ours.photos,
                    f"{ours.best_box} / {theirs.best_box}",
                    f"{ours.at_equal_false} / {theirs.at_equal_false}",
                    f"{ours.at_default}, {ours.false_at_default / len(photos):.2f}",
                    f"{ours.milliseconds:.1f} / {theirs.milliseconds:.0f}",
                ]

    header = [
        "best box is right, ours / theirs",
        "found at 0.1 false per photo",
        "found by default, false per photo",
    ]
    print_table(["sign", "part", "photos", *header, "ms"], rows())


def handful(data: Path) -> None:
    """Train on five boxed photos of a sign, or on their crops, and scan the other photos of train.json."""
    photos = load(data / "objects/signs/train.json")

    def boxed(photo: Photo, sign: str) -> bitspot.Photo:
        boxes = tuple(bitspot.Box(sign, *box) for box in photo.signs[sign])
        return _in_memory(photo.pixels, boxes)

    def cropped(photo: Photo, sign: str) -> bitspot.Photo:
        x, y, width, height = map(int, photo.signs[sign][0])
        pixels = photo.pixels[y : y + height, x : x + width].copy()
        return _in_memory(pixels, (bitspot.Box(sign, 0, 0, *pixels.shape[1::-1]),), crop=True)

    def rows() -> Iterator[list[object]]:
        for sign, kind in (("do_not_enter", boxed), ("warning", cropped)):
            chosen = [number for number, photo in enumerate(photos) if sign in photo.signs][::5][:5]
            rest = [photo for number, photo in enumerate(photos) if number not in chosen]
            for few in (0, 100):
                with mock.patch.multiple("bitspot.ga.pasting.examples", _FEW_BOXES=few, _FEW_CROPS=few):
                    detector = bitspot.train([kind(photos[number], sign) for number in chosen])
                found = score(detector_finder(detector), rest, sign, detector.threshold())
                yield [sign, kind.__name__, "yes" if few else "no", *found[:-1]]

    print_table(["sign", "five photos", "pasted", *Score._fields[:-1]], rows())


def _in_memory(pixels: np.ndarray, boxes: tuple[bitspot.Box, ...], crop: bool = False) -> bitspot.Photo:
    return bitspot.Photo("", cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY).view, boxes, crop, pixels.view)


if __name__ == "__main__":
    run_parts(__doc__, {"signs": signs, "handful": handful})
