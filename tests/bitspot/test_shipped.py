import pytest
from bitspot.detectors.modelfile import SHIPPED, SUFFIX, shipped_names
from bitspot.ga.builtin import builtin_photos

import bitspot

MOST_FILE_BYTES = {"eye": 24_000, "eye-20": 8_000, "eye-8": 4_500, "face": 24_000, "face-wild": 64_000}
# What the first release printed for these files: the threshold, and each label, box and score in the sample.
RELEASED = {
    "eye-8": (191, [("right-eye", 44, 78, 34, 34, 1118), ("left-eye", 88, 76, 35, 35, 895)]),
    "eye-20": (
        1701,
        [
            ("right-eye", 43, 77, 36, 36, 29953),
            ("left-eye", 89, 76, 37, 37, 9557),
            ("right-eye", 288, 72, 30, 30, 2522),
        ],
    ),
}


@pytest.mark.parametrize("name", shipped_names())
def test_shipped_models_fit_their_budgets_and_find_generated_faces(name):
    detector = bitspot.load(name)
    assert (SHIPPED / f"{name}{SUFFIX}").stat().st_size <= MOST_FILE_BYTES[name]
    right = 0
    for photo in builtin_photos(30, seed=9):
        found = detector.detect(photo.read(), false_alarms=3)
        for (x, y), label in list(zip(found.centres, found.labels, strict=True))[:1]:
            box = next(box for box in photo.boxes if box.label == label)
            right += 0 < x - box.x < box.width and 0 < y - box.y < box.height
    assert right >= 24


@pytest.mark.parametrize(("name", "most_bytes"), [("eye-20", 1600), ("eye-8", 256)])
def test_the_small_models_keep_their_small_tables(name, most_bytes):
    assert bitspot.load(name).info()["table_bytes"] <= most_bytes


@pytest.mark.parametrize("name", RELEASED)
def test_a_released_model_gives_its_released_boxes(name):
    detector = bitspot.load(name)
    found = detector.detect(bitspot.sample_image())
    rows = zip(found.labels, found.boxes.tolist(), found.scores.tolist(), strict=True)
    assert (detector.threshold(), [(label, *box, score) for label, box, score in rows]) == RELEASED[name]


def test_the_sample_image_has_three_pairs_of_eyes():
    assert (
        sorted(bitspot.load().detect(bitspot.sample_image()).labels) == ["left-eye"] * 3 + ["right-eye"] * 3
    )
