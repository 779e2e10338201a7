import numpy as np
import pytest
from bitspot.lbp.pyramid import MAX_RATIO, ONE, level_pixels

from tests import twins
from tests.random_models import random_frame


@pytest.mark.parametrize("seed", range(60))
def test_any_region_of_any_level_matches_the_twin(seed):
    rng = np.random.default_rng(seed)
    grey = random_frame(rng, 300)
    step = int(ONE * 2 ** rng.uniform(-2, min(4, np.log2(min(grey.shape)) - 1)))
    region = (*rng.integers(-12, 20, 2).tolist(), *rng.integers(1, 200, 2).tolist())
    assert np.array_equal(level_pixels(grey, step, region), twins.level(grey, step, *region))


@pytest.mark.parametrize("step", [ONE // 4, ONE - 1, MAX_RATIO - 1, MAX_RATIO, MAX_RATIO + 1])
def test_extreme_ratios_on_rows_wider_than_one_call(step):
    grey = np.random.default_rng(0).integers(0, 256, (6, 2300), np.uint8)
    assert np.array_equal(
        level_pixels(grey, step, (-3, -1, 1250, 5)), twins.level(grey, step, -3, -1, 1250, 5)
    )


def test_a_step_of_one_copies_the_image_and_repeats_its_edge():
    grey = np.array([[1, 2], [3, 4]], np.uint8)
    assert level_pixels(grey, ONE, (-1, 0, 4, 2)).tolist() == [[1, 1, 2, 2], [3, 3, 4, 4]]


@pytest.mark.parametrize("scale", [1.8, 2.6, 5])
def test_a_fine_checkerboard_turns_grey_instead_of_aliasing(scale):
    board = (np.indices((200, 200)).sum(0) % 2 * 255).astype(np.uint8)
    assert np.abs(level_pixels(board, int(scale * ONE), (0, 0, 30, 30)) - 127.5).max() < 4
