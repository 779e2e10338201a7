import contextlib
import os
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from bitspot import images
from bitspot.depth import Depth
from bitspot.images import (
    list_images,
    read_colour,
    read_grey,
    read_header,
    read_pages,
    read_pixels,
    to_colour,
    to_grey,
    write_image,
)
from tests.bitspot.scanning.command import disk_full_at

BGR = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8), (64, 48))
BGR[0, 0] = 255
GREY = cv2.cvtColor(BGR, cv2.COLOR_BGR2GRAY)
PICTURE = Image.fromarray(BGR[..., ::-1])
ENDINGS = ["jpg", "png", "bmp", "ppm", "tif", "webp", "gif", "jp2", "avif", "heic"]
pillow_heif.register_heif_opener()


def difference(first, second):
    assert first.shape == second.shape and first.dtype == np.uint8
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize("name", ["RGB.jpg", "L.jpg", "RGB.png", "L.png", "P.png", "RGBA.png", "LA.png"])
def test_ordinary_files_give_opencvs_pixels(tmp_path, name):
    PICTURE.convert(name.split(".")[0]).save(path := tmp_path / name)
    assert np.array_equal(read_grey(path), cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
    assert np.array_equal(read_colour(path), cv2.imread(str(path)))


@pytest.mark.parametrize(
    "name", [*(f"RGB.{e}" for e in ENDINGS), "CMYK.jpg", "CMYK.tif", "P.tif", "RGBA.tif"]
)
def test_formats_and_colour_modes(tmp_path, name):
    PICTURE.convert(name.split(".")[0]).save(path := tmp_path / f"é 猫 {name.upper()}")
    shown = np.asarray(Image.open(path).convert("RGB"))[..., ::-1]
    assert difference(read_colour(path), shown) < 3
    assert difference(read_grey(path), cv2.cvtColor(shown, cv2.COLOR_BGR2GRAY)) < 2


@pytest.mark.parametrize("ending", ["png", "tif", "pgm"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_partly_filled_16_bit_files(tmp_path, ending, bits):
    cv2.imwrite(str(path := tmp_path / f"a.{ending}"), np.rint(GREY / 255 * (2**bits - 1)).astype(np.uint16))
    assert np.array_equal(read_grey(path), GREY)
    assert np.array_equal(read_colour(path)[..., 1], GREY)


def test_a_drawing_held_in_alpha_shows_on_white(tmp_path):
    write_image(path := tmp_path / "a.png", np.dstack([np.zeros_like(BGR), GREY]))
    assert np.array_equal(read_grey(path), 255 - GREY)


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp", "avif", "heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, ending, orientation):
    stored = PICTURE.copy()
    stored.getexif()[0x0112] = orientation
    upright = np.asarray(ImageOps.exif_transpose(stored).convert("L"))
    stored.save(path := tmp_path / f"a.{ending}", exif=stored.getexif().tobytes())
    assert difference(read_grey(path), upright) < 4
    assert read_colour(path).shape[:2] == upright.shape == read_header(path)[1::-1]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("kept", [0, 0.02, 0.6, 0.95])
def test_truncated_files_are_errors(tmp_path, ending, kept):
    PICTURE.resize((256, 192)).save(path := tmp_path / f"cut.{ending}")
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(ValueError, match=r"cut\."):
        read_grey(path)


def png_header(width, height):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + chunk + struct.pack(">I", zlib.crc32(chunk)) + b"\0\0\0\0IDAT"


def test_the_limit_is_checked_on_the_header(tmp_path):
    (path := tmp_path / "a.png").write_bytes(png_header(16_320, 12_240))
    assert read_header(path)[:2] == (16_320, 12_240)
    for size in (15_000, 15_000), (65_536, 1):
        path.write_bytes(png_header(*size))
        with pytest.raises(ValueError, match="past the limit"):
            read_grey(path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.sampled_from(ENDINGS), st.lists(st.tuples(st.integers(0, 150), st.integers(0, 255)), max_size=3))
def test_damaged_files_decode_or_raise_value_error(tmp_path_factory, ending, edits):
    PICTURE.resize((16, 12)).save(path := tmp_path_factory.getbasetemp() / f"fuzz.{ending}")
    data = bytearray(path.read_bytes())
    for position, value in edits:
        data[position % len(data)] = value
    path.write_bytes(data)
    with contextlib.suppress(ValueError):
        grey = read_grey(path)
        assert grey.dtype == np.uint8 and grey.shape == read_header(path)[1::-1]


@pytest.mark.parametrize(
    "array",
    [
        GREY[..., None],
        BGR,
        np.dstack([BGR, np.zeros_like(GREY)]),
        np.asfortranarray(BGR),
        BGR[::-1, :, ::-1].copy()[::-1, :, ::-1],
        np.broadcast_to(GREY[..., None], BGR.shape),
        BGR.astype(np.uint16) * 257,
        (GREY.astype(np.uint16) << 4).astype(">u2"),
        GREY.astype(np.int64),
        GREY / 255,
        (GREY / 255).astype(np.float16),
        BGR.astype(np.float32),
        GREY * 16.0,
    ],
)
def test_arrays_convert_exactly(array):
    assert difference(to_grey(array), GREY) == 0 == difference(to_grey(to_colour(array)), GREY)


def test_grey_and_empty_frames_pass_through():
    assert to_grey(GREY) is GREY
    assert to_grey(np.zeros((0, 5, 3), np.float32)).shape == (0, 5)


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (None, "None"),
        (PICTURE, "NumPy array"),
        (BGR.transpose(2, 0, 1), "shape"),
        (GREY * np.nan, "NaN"),
        (GREY.astype(complex), "integers or floats"),
        (np.broadcast_to(np.float32(0), (20_000, 20_000)), "past the limit"),
    ],
)
def test_unusable_arrays_say_why(array, reason):
    with pytest.raises(ValueError, match=reason):
        to_grey(array)


def test_listing_skips_hidden_and_other_files(tmp_path):
    (tmp_path / "a").mkdir()
    for name in "b.JPG", "a/z.png", "._b.JPG", "notes.txt":
        (tmp_path / name).touch()
    assert list_images(tmp_path) == [tmp_path / "a/z.png", tmp_path / "b.JPG"]


def test_writing_an_unknown_format_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match="cannot write"):
        write_image(tmp_path / "a.doc", GREY)
    assert not list(tmp_path.iterdir())


def test_a_failed_write_keeps_the_old_picture(tmp_path):
    write_image(path := tmp_path / "a.png", GREY)
    with disk_full_at(100), pytest.raises(OSError, match=r"a\.png"):
        write_image(path, 255 - GREY)
    assert os.listdir(tmp_path) == ["a.png"] and np.array_equal(read_grey(path), GREY)


@pytest.mark.filterwarnings("error")
def test_a_jpeg_past_pillow_s_limit_is_read_and_that_limit_stays(tmp_path, monkeypatch):
    PICTURE.save(path := tmp_path / "a.jpg")
    data = path.read_bytes()
    (tmp_path / "big.jpg").write_bytes(
        data.replace(struct.pack(">BHH", 8, 48, 64), struct.pack(">BHH", 8, 12_240, 16_320))
    )
    assert read_header(tmp_path / "big.jpg")[:2] == (16_320, 12_240)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert read_grey(path).shape == (48, 64) and Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.parametrize("ending", ["jpg", "png", "pgm", "tif"])
def test_a_grey_file_stays_grey_for_a_colour_model(tmp_path, ending):
    write_image(path := tmp_path / f"a.{ending}", GREY)
    assert np.array_equal(read_pixels(path, colour=True), read_grey(path))


def with_spots(array, *values):
    spotted = array.copy()
    for place, value in zip([np.s_[9, 9], np.s_[20:22, 30:32], np.s_[:, 50]], values, strict=False):
        spotted[place] = value
    return spotted


@pytest.mark.parametrize("picture", [GREY, BGR])
@pytest.mark.parametrize(
    ("kind", "gain", "values"),
    [
        (np.uint16, 16, [65_535] * 3),
        (np.uint16, 4, [5_000]),
        (np.int32, 16, [-1, 2**31 - 1]),
        (np.float32, 1 / 255, [1.6]),
        (np.float32, 1 / 255, [np.nan, np.inf, -9_999]),
        (np.float64, 1, [1e300, -np.inf]),
    ],
)
def test_stray_pixels_change_no_other_pixel(picture, kind, gain, values):
    spotted = with_spots((picture * float(gain)).astype(kind), *values)
    others = with_spots(np.ones(picture.shape, bool), *[False] * len(values))
    assert np.array_equal(images.to_pixels(spotted)[others], picture[others])


@pytest.mark.parametrize(
    ("kind", "offset", "gain"),
    [
        (np.uint16, 29_000, 4),
        (np.uint16, 8_000, 1),
        (np.int16, -1_024, 8),
        (np.int32, 100_000, 50),
        (np.float32, 20, 0.06),  # degrees Celsius
        (np.float32, 290, 0.06),
        (np.float32, 0, 1e-9),
        (np.float32, 0, 3 / 255),
        (np.float64, -1, 2 / 255),
    ],
)
@pytest.mark.parametrize("intruder", [None, 400, -400])
def test_a_narrow_band_keeps_its_detail_even_beside_a_flame_or_a_void(kind, offset, gain, intruder):
    values = offset + GREY * float(gain)
    if intruder:
        limits = np.iinfo(kind) if np.issubdtype(kind, np.integer) else np.finfo(kind)
        values[:8] = np.clip(offset + intruder * 255 * gain, limits.min, limits.max)
    grey = to_grey(values.astype(kind))[8:]
    assert np.corrcoef(grey.ravel(), GREY[8:].ravel())[0, 1] > 0.99 and grey.std() > 0.4 * GREY.std()


@pytest.mark.parametrize("kind", [np.uint16, np.float32, np.float64])
def test_deep_colour_files_are_mapped_as_deep_grey_ones(tmp_path, kind):
    cv2.imwrite(
        str(path := tmp_path / "a.tif"), (30_000 + BGR.astype(kind)), [cv2.IMWRITE_TIFF_COMPRESSION, 1]
    )
    assert difference(read_colour(path), BGR) < 6 and difference(read_grey(path), GREY) < 6


def test_a_video_s_curve_stays_while_it_suits_the_frames():
    depth, scene = Depth(), 30_000 + GREY.astype(np.uint16) * 4
    warm = scene.copy()
    warm[:6, :6] = 31_500
    first = depth(scene)
    assert np.array_equal(depth(warm)[6:], first[6:]) and difference(to_grey(warm)[6:], first[6:]) > 10
    assert difference(depth(scene + 5_000), first) == 0


@pytest.mark.parametrize("ending", ["tif", "heic", "gif", "webp", "png", "avif"])
def test_every_page_or_frame_is_read(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(images, "_PIXELS_AT_ONCE", 2 * GREY.size)
    greys = [GREY, 255 - GREY, GREY[::-1]]
    first, *rest = map(Image.fromarray, greys)
    first.save(path := tmp_path / f"a.{ending}", save_all=True, append_images=rest, duration=[40, 250, 40])
    frames = list(read_pages(path, colour=False))
    assert all(difference(frame.pixels, grey) < 3 for frame, grey in zip(frames, greys, strict=True))
    times = [None] * 3 if ending in ("tif", "heic") else [0, 0.04, 0.29]
    assert [(frame.number, frame.time) for frame in frames] == list(enumerate(times))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("big", [False, True])
def test_a_tiff_s_thumbnail_is_no_page_and_a_missing_page_is_an_error(tmp_path, big):
    thumbnail = PICTURE.resize((8, 6))
    thumbnail.encoderinfo = {"tiffinfo": {254: 1}}
    pages = [thumbnail, PICTURE.resize((32, 24)), PICTURE]
    PICTURE.save(path := tmp_path / "a.tif", save_all=True, append_images=pages, big_tiff=big)
    assert [frame.pixels.shape for frame in read_pages(path, False)] == [(48, 64), (24, 32), (48, 64)]
    os.truncate(path, path.stat().st_size - BGR.size - 500)
    frames = read_pages(path, False)
    assert next(frames).pixels.shape == (48, 64)
    with pytest.raises(ValueError, match="damaged"):
        list(frames)
