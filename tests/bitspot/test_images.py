import contextlib
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from bitspot.images import list_images, read_colour, read_grey, read_header, to_grey, write_image

BGR = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8), (64, 48))
BGR[0, 0] = 255
GREY = cv2.cvtColor(BGR, cv2.COLOR_BGR2GRAY)
PICTURE = Image.fromarray(BGR[..., ::-1])
ENDINGS = ["jpg", "png", "bmp", "ppm", "tif", "webp", "gif", "jp2", "avif"]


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


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp", "avif"])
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
    assert difference(to_grey(array), GREY) == 0


def test_grey_and_empty_frames_pass_through():
    assert to_grey(GREY) is GREY
    assert to_grey(np.zeros((0, 5, 3), np.float32)).shape == (0, 5)


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (None, "None"),
        (PICTURE, "NumPy array"),
        (BGR.transpose(2, 0, 1), "shape"),
        (GREY / 127.5 - 1, "no known range"),
        (GREY.astype(np.int16) - 128, "no known range"),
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
