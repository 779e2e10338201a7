"""A camera's bytes as pixels."""

import cv2
import numpy as np
import pytest

import bitspot


def test_rgb565_grey_is_close_to_the_usual_grey():
    every = np.arange(65536, dtype="<u2").reshape(256, 256, 1).view(np.uint8)
    pixel = np.arange(65536).reshape(256, 256)
    exact = 255 * (0.299 * (pixel >> 11) / 31 + 0.587 * (pixel >> 5 & 63) / 63 + 0.114 * (pixel & 31) / 31)
    grey = bitspot.camera_grey(every, "rgb565-le")
    assert abs(grey - exact).max() < 0.6
    assert np.array_equal(bitspot.camera_grey(every[..., ::-1], "RGB565-BE"), grey)
    assert np.array_equal(bitspot.camera_grey(every, "yuyv"), cv2.cvtColor(every, cv2.COLOR_YUV2GRAY_YUYV))
    with pytest.raises(ValueError, match="must be one of"):
        bitspot.camera_grey(every, "rgb")
    with pytest.raises(ValueError, match="shape"):
        bitspot.camera_grey(grey, "yuyv")


def test_every_format_gives_back_the_colours_that_were_packed():
    bgr = np.random.default_rng(0).integers(0, 256, (9, 8, 3), np.uint8).repeat(2, axis=1)
    y, v, u = cv2.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb))
    packed = cv2.cvtColor(bgr, cv2.COLOR_BGR2BGR565)
    for format, frame, error in (
        ("bgr888", bgr, 0),
        ("rgb888", bgr[..., ::-1], 0),
        ("rgba", cv2.cvtColor(bgr, cv2.COLOR_BGR2RGBA), 0),
        ("rgb565-le", packed, 7),
        ("rgb565-be", packed[..., ::-1], 7),
        ("yuyv", np.dstack([y, np.where(np.arange(16) % 2, v, u)]), 2),
    ):
        grey, colour = bitspot.camera_pixels(frame, format)
        assert abs(colour - bgr.astype(int)).max() <= error
        assert abs(grey - y.astype(int)).max() <= max(error, 1)
    with pytest.raises(ValueError, match="width is even"):
        bitspot.camera_pixels(packed[:, :3], "yuyv")


def test_a_frame_is_mirrored_and_then_turned_clockwise():
    frame = np.array([[1, 2, 3], [4, 5, 6]], np.uint8)
    assert bitspot.camera_pixels(frame, "grey", 90).grey.tolist() == [[4, 1], [5, 2], [6, 3]]
    assert bitspot.camera_pixels(frame, "grey", 90, mirror=True).grey.tolist() == [[6, 3], [5, 2], [4, 1]]
    with pytest.raises(ValueError, match="270 degrees, not 45"):
        bitspot.camera_pixels(frame, "grey", 45)
