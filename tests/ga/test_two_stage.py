from functools import cache, partial

import cv2
import numpy as np
import pytest
from bitspot.detectors.modelfile import to_bytes
from bitspot.ga.memory import Memory
from bitspot.ga.recipe import Recipe
from bitspot.ga.trainer import Controls, train_model
from bitspot.ga.truth.geometry import box_array
from bitspot.ga.truth.matching import best_overlaps
from bitspot.ga.twostage.shelf import Library
from bitspot.ga.twostage.views import find_likeness

import bitspot
from bitspot import Box, Photo
from tests.planted import clutter

QUICK = {"samples": 500, "rounds": 2, "generations": 15}
# These are equally bright, so only colour tells them apart.
PAINTS = {"red": (60, 60, 230), "green": (60, 147, 60)}


def photo_of(draw, seed, boxes):
    return Photo(str(seed), lambda: cv2.cvtColor(draw(), cv2.COLOR_BGR2GRAY), tuple(boxes), read_colour=draw)


def plates(seed, boxes):
    image = cv2.cvtColor(clutter(seed, (96, 160), 2, 20), cv2.COLOR_GRAY2BGR)
    for box in boxes:
        cv2.rectangle(image, (box.x, box.y, box.width, box.height), PAINTS[box.label], -1)
        cv2.rectangle(image, (box.x + 1, box.y + 1, box.width - 2, box.height - 2), (255, 255, 255), 2)
    return image


def plate_photos(count, first=0):
    photos = []
    for seed in range(first, first + count):
        rng, boxes = np.random.default_rng(seed), []
        for left, label in zip((4, 84), rng.permutation(list(PAINTS)).tolist(), strict=True):
            x, y, width, height = rng.integers((left, 4, 22, 22), (left + 16, 36, 56, 56)).tolist()
            boxes.append(Box(label, x, y, width, height))
        photos.append(photo_of(partial(plates, seed, boxes), seed, boxes))
    return photos


@cache
def trained():
    return bitspot.train(plate_photos(60), samples=1500, rounds=2, generations=15, backend="cpu")


def found_share(detector, overlap, colour=True, named=True):
    right = boxes = 0
    for photo in plate_photos(25, 1000):
        found = detector.detect(photo.read_colour() if colour else photo.read())
        shares, objects = best_overlaps(found.boxes, box_array(photo.boxes))
        names = [
            photo.boxes[one].label == label or not named
            for one, label in zip(objects, found.labels, strict=True)
        ]
        right, boxes = (
            right + len(set(objects[(shares >= overlap) & np.array(names, bool)])),
            boxes + len(found),
        )
    return right / max(boxes, 50)


def test_the_default_model_names_objects_by_colour_and_fits_their_sides():
    detector = trained()
    assert len(to_bytes(detector.model)) <= 32_000 and detector.model.look
    assert found_share(detector, 0.75) > 0.9


def test_a_colour_model_still_finds_the_objects_in_grey_frames():
    assert found_share(trained(), 0.5, colour=False, named=False) > 0.6


def test_threads_and_a_stop_do_not_change_the_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr("bitspot.ga.twostage.trainer._FEWEST_CHUNKS", 2)
    photos, stages = plate_photos(12), []
    settings = QUICK | {"rounds": 3, "samples": 500, "backend": "cpu", "budget": 16_000, "views": 2}
    whole = bitspot.train(photos, threads=1, **settings)
    settings |= {"threads": 3, "checkpoint": tmp_path / "checkpoint"}
    stopped = bitspot.train(
        photos,
        progress=lambda stage, *_: stages.append(stage),
        should_stop=lambda: "round 2" in stages[-1],
        **settings,
    )
    assert stopped.info()["training"]["stopped_early"] and to_bytes(stopped.model) != to_bytes(whole.model)
    assert to_bytes(bitspot.train(photos, resume=True, **settings).model) == to_bytes(whole.model)
    assert len(whole.model.tables) == 2 and len(to_bytes(whole.model)) <= 16_000


def test_photos_that_do_not_fit_in_memory_take_turns(monkeypatch):
    monkeypatch.setattr("bitspot.ga.twostage.trainer._FEWEST_CHUNKS", 1)
    shelved, shelf = [], Library.shelf

    def note(library, number):
        shelved.append((number, len((one := shelf(library, number)).objects)))
        return one

    monkeypatch.setattr(Library, "shelf", note)
    recipe = Recipe(**QUICK | {"rounds": 1, "grey": True})
    model = train_model(plate_photos(40), recipe, Controls(memory=Memory(400_000)))
    assert len(set(shelved)) >= 3 and not model.colour_planes
    assert sum(objects for _, objects in set(shelved)) + model.training["validation"]["objects"] == 80


def test_colour_tables_can_do_without_the_second_look():
    detector = bitspot.train(plate_photos(40), size=10, colour=True, samples=2000, backend="cpu")
    assert not detector.model.look and [table.window for table in detector.model.tables] == [(10, 10)] * 2
    assert found_share(detector, 0.5) > 0.6


def shape(seed, points):
    image = cv2.cvtColor(clutter(seed, (80, 80), 2, 10), cv2.COLOR_GRAY2BGR)
    return cv2.polylines(image, [np.rint(40 + points).astype(np.int32)], False, (255, 255, 255), 4)


LETTER_F, CHEVRON = (
    np.array([(12, -14), (-12, -14), (-12, 14), (-12, 0), (4, 0)]),
    np.array([(-12, -14), (12, 0), (-12, 14)]),
)


@pytest.mark.parametrize(
    ("shapes", "turning", "expected"),
    [
        ([LETTER_F], False, (False, False)),
        ([CHEVRON[:, ::-1]], False, (True, False)),
        ([CHEVRON, CHEVRON * (-1, 1)], False, (False, False)),
        ([CHEVRON], True, (True, True)),
    ],
)
def test_symmetries_are_found_from_the_objects(shapes, turning, expected):
    photos, rng = [], np.random.default_rng(0)
    for seed in range(120):
        angle = rng.uniform(0, 7) if turning else rng.normal(0, 0.08)
        points = shapes[seed % len(shapes)] @ [
            (np.cos(angle), np.sin(angle)),
            (-np.sin(angle), np.cos(angle)),
        ]
        box = Box(str(seed % len(shapes)), *(38 + points.min(axis=0)), *(4 + np.ptp(points, axis=0)))
        photos.append(photo_of(partial(shape, seed, points), seed, [box]))
    shelf = Library(photos, list(map(str, range(len(shapes)))), 1, False, 1 << 30, 1).shelf(0)
    likeness = find_likeness(shelf, len(shapes), rng)
    assert (likeness.mirrored > 0.5, likeness.turned > 0.14) == expected
