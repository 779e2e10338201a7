import pytest
from bitspot.ga.builtin import builtin_photos

import bitspot


@pytest.mark.parametrize(
    ("name", "most_bytes"), [("eye", 8192), ("eye-20", 1600), ("eye-8", 256), ("face", 4096)]
)
def test_shipped_models_fit_their_budgets_and_find_generated_faces(name, most_bytes):
    detector = bitspot.load(name)
    assert detector.info()["table_bytes"] <= most_bytes
    right = 0
    for photo in builtin_photos(30, seed=9):
        found = detector.detect(photo.read(), false_alarms=3)
        for (x, y), label in list(zip(found.centres, found.labels, strict=True))[:1]:
            box = next(box for box in photo.boxes if box.label == label)
            right += 0 < x - box.x < box.width and 0 < y - box.y < box.height
    assert right >= 24


def test_the_sample_image_has_three_pairs_of_eyes():
    assert (
        sorted(bitspot.load().detect(bitspot.sample_image()).labels) == ["left-eye"] * 3 + ["right-eye"] * 3
    )
