from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
from bitspot.ga.duplicates import duplicate_groups
from bitspot.ga.split import split_photos
from bitspot.ga.survey import survey

from bitspot import Box, Photo
from tests.planted import clutter


def photo(name, pixels, *boxes):
    return Photo(name, pixels.copy, boxes or (Box("thing", 20, 20, 12, 12),))


def groups_of(photos):
    return duplicate_groups(photos, survey(photos, False, 1))


def same_partition(groups, expected):
    return len(set(zip(groups.tolist(), expected, strict=True))) == len(set(expected)) == len(set(groups))


def clip(seed, frames):
    """The camera pans so far that the last frame shares nothing with the first."""
    scene = clutter(seed, (96, 128 + 2 * frames), 5, 40)
    return [
        photo(f"{seed}-{n}.png", scene[:, 2 * n : 2 * n + 128], Box("thing", 100 - n, 30, 24, 24))
        for n in range(frames)
    ]


@pytest.mark.parametrize("clips", [2, 5])
def test_a_clip_is_held_out_whole(clips):
    photos = [frame for seed in range(clips) for frame in clip(seed, 70)]
    groups = groups_of(photos)
    assert same_partition(groups, np.arange(70 * clips) // 70)
    split = split_photos(photos, ["thing"], groups)
    assert split.independent and split.held_out.sum() == 70 and len(set(groups[split.held_out])) == 1


def test_frames_far_apart_are_joined_by_their_names():
    photos = [frame for seed in range(5) for frame in clip(seed, 70)[::4]]
    assert same_partition(groups_of(photos), np.arange(90) // 18)


def test_one_clip_leaves_nothing_independent():
    photos = clip(0, 40)
    split = split_photos(photos, ["thing"], groups_of(photos))
    assert not split.independent and 4 <= split.held_out.sum() <= 8


def test_edited_copies_are_found_among_many_photos_whatever_their_names():
    originals = [clutter(seed, (48, 64), 3, 40) for seed in range(900)]
    edits = [
        lambda pixels: pixels[:, ::-1],
        lambda pixels: pixels // 2 + 20,
        lambda pixels: cv2.resize(pixels, (100, 90)),
        lambda pixels: cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], 0),
    ]
    copies = [edits[number % 4](originals[number]) for number in range(40)]
    photos = [photo(f"{number}.png", pixels) for number, pixels in enumerate(originals + copies)]
    assert same_partition(groups_of(photos), [*range(900), *range(40)])


def test_roboflow_copies_are_known_by_name():
    names = [f"train/{stem}_jpg.rf.{number:032x}.jpg" for number, stem in enumerate("aabca")]
    photos = [photo(name, clutter(seed, (48, 64), 3, 40)) for seed, name in enumerate(names)]
    assert same_partition(groups_of(photos), "aabca")


def test_scenes_on_one_background_are_duplicates_only_if_their_boxes_agree():
    board, photos = clutter(0, (96, 128), 5, 50), []
    for number in range(24):
        box = Box("ab"[number % 2], 5 + 20 * (number // 2 % 6), 10 + 40 * (number // 12), 10, 14)
        photos.append(photo(f"{number}.png", cv2.circle(board.copy(), (box.x, box.y), 4, number, -1), box))
    photos.append(replace(photos[0], read=(photos[0].read() // 2).copy))
    assert same_partition(groups_of(photos), [*range(24), 0])


@pytest.mark.parametrize("seed", range(5))
def test_every_label_with_enough_objects_is_on_both_sides(seed):
    rng = np.random.default_rng(seed)
    labels = [f"label {number}" for number in range(12)]
    chances = 0.7 ** np.arange(12) / np.sum(0.7 ** np.arange(12))
    photos = [
        Photo("", list, tuple(Box(str(one), 0, 0, 9, 9) for one in rng.choice(labels, count, p=chances)))
        for count in rng.integers(0, 6, 150)
    ]
    held_out = split_photos(photos, labels, np.arange(150)).held_out
    totals = Counter(box.label for one in photos for box in one.boxes)
    taken = Counter(box.label for index in np.flatnonzero(held_out) for box in photos[index].boxes)
    assert 20 <= held_out.sum() <= 34
    assert all((total >= 4) <= taken[label] <= total / 2 for label, total in totals.items())
