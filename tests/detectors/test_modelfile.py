import json
import pickle
import struct
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from bitspot.detectors.calibration import Calibration, Confidence, Curve
from bitspot.detectors.modelfile import MAX_FILE_BYTES, from_bytes, load_model, shipped_names, to_bytes
from bitspot.detectors.thresholds import has_default_thresholds
from hypothesis import given, settings
from hypothesis import strategies as st

import bitspot
from tests.random_models import random_model

CALIBRATION = Calibration((Curve(3, (1, 50, 90), (1e-3, 1e-5, 1e-7)),))
MODEL = random_model(np.random.default_rng(2), most_cells=40, mixed=True, colour=True)
TABLES = (replace(MODEL.tables[0], usual_sizes=(20, 25)), *MODEL.tables[1:])
FULL = replace(MODEL.labels[0], calibration=CALIBRATION, threshold=9, confidence=Confidence(1, -3, True))
MODEL = replace(MODEL, tables=TABLES, labels=(FULL, *MODEL.labels[1:]), training={"a": [1]})
GOOD = to_bytes(MODEL)
BODY_START = 16 + int.from_bytes(GOOD[12:16], "little")
HEADER = zlib.decompress(GOOD[16:BODY_START]).decode()
FRAME = np.random.default_rng(0).integers(0, 256, (40, 50), np.uint8)


def sealed(content):
    return content + zlib.crc32(content).to_bytes(4, "little")


def with_header(text, version=2):
    packed = zlib.compress(text.encode())
    return sealed(GOOD[:8] + struct.pack("<II", version, len(packed)) + packed + GOOD[BODY_START:-4])


def changed(header, path, value):
    copy = part = json.loads(json.dumps(header))
    for key in path[:-1]:
        part = part[key]
    part[path[-1]] = value
    return json.dumps(copy)


def with_field(path, value):
    return with_header(changed(json.loads(HEADER), path, value))


def paths(value, path=()):
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from paths(part, (*path, key))


def refused_or_sound(content):
    """Return whether the bytes load. If they do, everything that a user can do with the model must work."""
    try:
        model = from_bytes(content)
    except ValueError:
        return False
    detector = pickle.loads(pickle.dumps(bitspot.Detector(model)))
    json.dumps(detector.info(), allow_nan=False)
    detector.detect(FRAME, **({} if has_default_thresholds(model) else {"threshold": 0}))
    assert to_bytes(from_bytes(to_bytes(model))) == to_bytes(model)
    return True


def test_a_saved_model_finds_the_same_boxes(tmp_path):
    detector = bitspot.Detector(MODEL)
    detector.save(tmp_path / "my model")
    found, again = (d.detect(FRAME, threshold=0) for d in (detector, bitspot.load(tmp_path / "my model")))
    assert len(found) and np.array_equal(found.boxes, again.boxes) and found.labels == again.labels
    assert np.array_equal(found.scores, again.scores)


@pytest.mark.parametrize("name", shipped_names())
def test_shipped_models_load(name):
    assert refused_or_sound(to_bytes(load_model(name)))


def test_every_truncation_and_every_changed_byte_is_refused():
    for index in range(len(GOOD)):
        assert not refused_or_sound(GOOD[:index])
        assert not refused_or_sound(GOOD[:index] + bytes([GOOD[index] ^ 1 << index % 8]) + GOOD[index + 1 :])


@pytest.mark.filterwarnings("error")
def test_every_field_survives_every_odd_value():
    odd = [
        None,
        True,
        -1,
        0,
        1,
        4,
        64,
        255,
        65535,
        2**31,
        2**64,
        10**400,
        0.5,
        1e308,
        float("nan"),
        float("inf"),
    ]
    odd += ["", "\ud800", [], [[]], {}, [1, 2, 3]]
    fields = list(paths(json.loads(HEADER)))
    loaded = [refused_or_sound(with_field(path, value)) for path in fields for value in odd]
    assert 50 < sum(loaded) < len(loaded) / 2


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(
    st.lists(st.tuples(st.integers(8, len(GOOD) - 5), st.integers(0, 3), st.binary(max_size=3)), max_size=3)
)
def test_edited_bytes_with_a_right_checksum_are_refused_or_sound(edits):
    content = bytearray(GOOD[:-4])
    for start, length, new in edits:
        content[start : start + length] = new
    assert refused_or_sound(sealed(bytes(content))) or content != GOOD[:-4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "not a bitspot model"),
        (lambda: pickle.dumps({}), "not a bitspot model"),
        (lambda: GOOD[:-9], "cut short"),
        (lambda: GOOD + bytes(MAX_FILE_BYTES), "at most 8 MiB"),
        (lambda: with_header("{}", version=3), "upgrade bitspot"),
        (lambda: with_header(HEADER, version=0), "impossible"),
        (lambda: with_header(" " * MAX_FILE_BYTES + HEADER), "unpacks to over 8 MiB"),
        (lambda: with_header("[" * 100_000), "malformed"),
        (lambda: with_field(["tables"], [{}] * 100_000), "more than 32"),
        (lambda: with_field(["training"], json.loads('{"a":' * 500 + "1" + "}" * 500)), "nested too deeply"),
        (
            lambda: with_field(
                ["labels", 0, "calibration", 0, "rates"], [1e-3, 1e-20, np.nextafter(1e-20, 0)]
            ),
            "calibration",
        ),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content())
    with pytest.raises(ValueError, match=f"bad: .*{message}"):
        load_model(tmp_path / "bad")


def test_a_format_1_file_with_any_odd_field_is_refused_or_sound():
    old = (Path(__file__).parents[1] / "bitspot" / "format-1" / "mark.bitspot").read_bytes()
    end = 16 + int.from_bytes(old[12:16], "little")
    header, loaded = json.loads(old[16:end]) | {"training": {}}, []
    header["calibration"] = header["calibration"][:1]
    for path in (path for path in paths(header) if len(path) < 4):
        for value in (None, -1, 0, 9, 2**64, 0.5, "", [], {}):
            text = changed(header, path, value).encode()
            loaded.append(
                refused_or_sound(sealed(old[:12] + struct.pack("<I", len(text)) + text + old[end:-4]))
            )
    assert 20 < sum(loaded) < len(loaded) / 2


def test_a_migrated_model_keeps_its_thresholds_when_saved_again():
    old = bitspot.load("eye-20")
    new = bitspot.Detector(from_bytes(to_bytes(old.model)))
    # As the first release gave them.
    assert [one.threshold(rate) for one in (old, new) for rate in (0.01, 0.1, 7)] == [7502, 1701, 122] * 2
