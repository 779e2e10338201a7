from dataclasses import replace

import numpy as np
import pytest
from bitspot.detectors.levels import size_range
from bitspot.detectors.modelfile import from_bytes, to_bytes
from bitspot.detectors.scanner import Scanner

from tests import look_twins, twins
from tests.random_models import random_colour_frame, random_frame, random_model, with_random_look


def two_stage(seed):
    rng = np.random.default_rng(seed)
    return with_random_look(random_model(rng, 10, 60, mixed=True, colour=seed % 3 > 0), rng), rng


def rows(groups):
    return np.column_stack([groups.boxes, groups.scores, groups.labels]).tolist()


def test_the_second_look_equals_its_twin_after_saving_and_loading():
    compared = candidates_seen = 0
    for seed in range(30):
        model, rng = two_stage(seed)
        image = (random_colour_frame if seed % 2 else random_frame)(rng, 120)
        scanner, sizes = Scanner(from_bytes(to_bytes(model))), size_range(model, None, None)
        levels = scanner.levels(image.shape[:2], sizes)
        candidates = twins.candidates(model, levels, twins.hits(model, image, levels))
        expected = look_twins.boxes(model, image, candidates)
        assert rows(scanner.detect(image, sizes)) == expected.tolist(), seed
        compared, candidates_seen = compared + len(expected), candidates_seen + len(candidates)
    assert 150 < compared < candidates_seen


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (3, 3)])
def test_a_box_in_a_tiny_frame_is_scored_as_the_twin_scores_it(shape):
    model, rng = two_stage(1)
    image, scanner = rng.integers(0, 256, (*shape, 3), np.uint8), Scanner(model)
    scores = scanner.looker.scores(scanner.picture(image), np.array([[0, 0, 9999, 9999]]))
    expected = look_twins.outputs(model, image, (0, 0, 16 * min(shape[1], 312), 16 * min(shape[0], 312)))
    assert scores.tolist() == [expected[4:].tolist()]


def test_threads_change_nothing():
    model, rng = two_stage(4)
    model.look.layers[-1].biases[4:] = 500  # every box scores
    scanner, boxes = Scanner(model), rng.integers(100, (4800, 4800, 600, 600), (300, 4))
    picture, lowest = scanner.picture(rng.integers(0, 256, (300, 300, 3), np.uint8)), np.zeros(3, np.int64)
    one, three = (rows(scanner.looker.detect(picture, boxes, lowest, threads)) for threads in (1, 3))
    assert one == three and len(one) > 64


@pytest.mark.parametrize(
    "change",
    [
        lambda look: {"block": look.block % 3 + 1},
        lambda look: {"looks": 0},
        lambda look: {"layers": look.layers[1:]},
        lambda look: {"layers": look.layers[:-1]},
        lambda look: {"table": look.table * 2},
        lambda look: {"planes": tuple(plane._replace(smooth=True) for plane in look.planes)},
    ],
)
def test_a_look_that_would_mislead_the_kernels_is_refused(change):
    model, _ = two_stage(2)
    with pytest.raises(ValueError, match="second look"):
        replace(model, look=replace(model.look, **change(model.look)))
