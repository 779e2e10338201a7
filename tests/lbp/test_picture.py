import cv2
import numpy as np
import pytest
from bitspot.lbp.picture import colour_array, make_picture
from bitspot.lbp.planes import ColourPlane, ColourTest
from bitspot.lbp.pyramid import ONE

from tests import twins
from tests.random_models import random_colour_plane

EXTREME = ColourPlane(tuple(ColourTest(w, w, w, t * 96 * 254) for w in (32, -32) for t in (1, -1)))


def test_every_colour_has_the_grey_that_opencv_gives_it():
    colours = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)
    assert np.array_equal(
        make_picture(colours).pixels[: 1 << 24], cv2.cvtColor(colours, cv2.COLOR_BGRA2GRAY).ravel()
    )


@pytest.mark.parametrize("channels", [(), (3,), (4,)])
@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (2, 64), (7, 65), (130, 1), (33, 191)])
def test_octaves_and_colour_codes_match_the_twin(shape, channels):
    rng = np.random.default_rng(shape)
    planes = (random_colour_plane(rng), EXTREME)
    image = rng.choice(np.array([0, 255, 255, *rng.integers(0, 256, 4)], np.uint8), shape + channels)
    picture, (grey, colour) = make_picture(image, colour_array(planes)), twins.split(image)
    low, high = (twins.colour_codes(colour, one, ONE, 0, 0, *shape[::-1])[::2, ::2] for one in planes)
    assert np.array_equal(picture.colours[: low.size], (low + 16 * high).ravel())
    for offset, width, height in picture.layout:
        assert np.array_equal(picture.pixels[offset : offset + width * height].reshape(height, width), grey)
        grey = twins.halve(grey)
    assert grey.size == 0


@pytest.mark.parametrize("channels", [3, 4])
def test_one_tinted_pixel_anywhere_makes_a_frame_coloured(channels):
    tests = colour_array([EXTREME])
    image = np.random.default_rng(0).integers(0, 256, (3, 45, 1), np.uint8).repeat(channels, axis=2)
    for place in np.ndindex(image.shape):
        tinted = image.copy()
        tinted[place] ^= 1
        assert make_picture(tinted, tests).coloured == (place[2] < 3)
