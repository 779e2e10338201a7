import numpy as np
import pytest
from bitspot.lbp import nibbles
from bitspot.lbp.buffers import padded
from bitspot.lbp.codes import code_planes
from bitspot.lbp.planes import named_planes, reach

from tests import twins
from tests.random_models import random_planes


@pytest.mark.parametrize("seed", range(30))
def test_codes_match_the_twin(seed):
    rng = np.random.default_rng(seed)
    planes = random_planes(rng)
    grey = rng.integers(0, 256, rng.integers(11, 150, 2), np.uint8)
    assert np.array_equal(code_planes(grey, planes), twins.codes(grey, planes, reach(planes)))


def test_classic_lbp_sets_a_bit_for_each_brighter_neighbour():
    grey = np.array([[0, 9, 0], [6, 5, 5], [0, 4, 0]], np.uint8)
    assert code_planes(grey, named_planes(["LBP4"])).tolist() == [[[0b1001]]]


def test_an_unknown_code_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"'lbp8'.*cs-lbp"):
        named_planes(["lbp8"])


@pytest.mark.parametrize("count", [1, 256, 700])
def test_packing_halves_the_bytes_and_loses_nothing(count):
    codes = np.random.default_rng(count).integers(0, 16, (count, 7), np.uint8)
    packed = nibbles.pack(codes)
    assert packed.shape == (-(-count // 512), 7, 256)
    assert np.array_equal(nibbles.unpack(packed, count), codes)


@pytest.mark.parametrize("seed", range(4))
def test_patches_get_the_codes_that_an_image_would(seed):
    rng = np.random.default_rng(seed)
    planes = random_planes(rng)
    patches = rng.integers(0, 256, (40, 15, 17), np.uint8)
    chosen = rng.integers(0, 40, rng.integers(1, 1200))
    packed = padded((nibbles.block_count(len(chosen)), len(planes) * 5 * 7, nibbles.HALF))
    nibbles.encode_patches(patches[chosen], planes, 5, packed)
    expected = np.array([twins.codes(patch, planes, 5).ravel() for patch in patches])
    assert np.array_equal(nibbles.unpack(packed, len(chosen)), expected[chosen])
