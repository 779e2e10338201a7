"""The native module finds what Python finds, on MicroPython's Unix port and on an emulated Cortex-M7."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import bitspot
from tests.detectors.export.builds import require
from tests.detectors.export.ports.tools import (
    QEMU_PORT,
    UNIX_PORT,
    build_mpy,
    require_installed,
    run_micropython,
)
from tests.detectors.export.vectors import Vector, look_vectors

pytestmark = pytest.mark.toolchain
ARCHITECTURES = ("x64", "armv6m", "armv7m", "armv7emsp", "armv7emdp")
AWKWARD = 'a "b" \\ é MP_QSTR_c */'
CALL = """
for start, end, width, height, names, stride in CALLS:
    format = sum(getattr(model, name) for name in names)
    boxes = model.detect(data[start:end], width, height, format, stride=stride)
    print(json.dumps([box[:5] + (model.LABELS.index(box[5]),) for box in boxes]))
"""


@pytest.fixture(scope="module", autouse=True)
def tools():
    require("make", "gcc", "arm-none-eabi-gcc", "qemu-system-arm")
    require_installed(UNIX_PORT, QEMU_PORT, "elftools", "ar")


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_micropython_finds_what_python_finds(arch, tmp_path):
    busiest = sorted(look_vectors(), key=lambda vector: -sum(len(shot.boxes) for shot in vector.shots))
    vector = busiest[ARCHITECTURES.index(arch)]
    vector.export(tmp_path, "micropython")
    data, calls, expected = b"", [], []
    for index, (pixels, format, *_) in enumerate(vector.shots):
        turn, mirror, padding = index % 4 * 90, index % 3 == 2, index % 2 * 3
        names = [format.upper().replace("-", "_"), *[f"TURN_{turn}"] * (turn > 0), *["MIRROR"] * mirror]
        rows = np.pad(pixels.reshape(len(pixels), -1), ((0, 0), (0, padding)))
        start, data = len(data), data + rows.tobytes()[: rows.size - padding]
        calls.append((start, len(data), *pixels.shape[1::-1], names, padding and rows.shape[1]))
        expected.append(vector.shot(pixels, format, turn, mirror).boxes)
    module = build_mpy(tmp_path, vector.name, arch)
    assert run_micropython(module, arch, f"CALLS = {calls}{CALL}", data) == expected
    assert sum(map(len, expected)) > 5


def test_the_module_checks_its_input_and_runs_the_openmv_example(tmp_path):
    model = bitspot.load("eye-8").model
    model = replace(model, labels=(replace(model.labels[0], name=AWKWARD), *model.labels[1:]))
    vector = Vector("eyes", bitspot.Detector(model), {"threshold": 0}, [])
    vector.export(tmp_path, "micropython")
    module = build_mpy(tmp_path, "eyes", "x64")
    shot = vector.shot(cv2.resize(bitspot.sample_image(), (160, 120), interpolation=cv2.INTER_AREA))
    mistakes = {
        "data, 160, 121": "length does not match",
        "data, 80, 120": "length does not match",
        "data, 160, 120, model.RGB888": "length does not match",
        "data, 160, 120, 9": "unknown format",
        "data, 160, 120, -1": "unknown format",
        "data, 0, 120": "1 to 2000 pixels",
        "data, 19200, 1": "1 to 2000 pixels",
        "data, 160, 120, stride=-160": "shorter than a row",
        "data, 160, 120, stride=161": "too short",
        "data, 160, 120, stride=1 << 60": "too short",
        "data, 160, 120, work=bytearray(model.work_bytes(160, 120) // 2)": "work is shorter",
        "data, 160, 120, work=memoryview(bytearray(99999))[1:]": "multiple of 4",
        "data, 160, 120, work=bytes(99999)": "buffer protocol",
        "[1], 1, 1": "buffer protocol",
        "data, 160": "argument required",
    }
    script = "".join(
        f"try:\n model.detect({call})\nexcept (TypeError, ValueError) as e:\n print(json.dumps(str(e)))\n"
        for call in mistakes
    )
    said = run_micropython(module, "x64", script, shot.pixels.tobytes())
    assert [part in message for part, message in zip(mistakes.values(), said, strict=True)] == [True] * len(
        said
    ), said

    (tmp_path / "sensor.py").write_text(
        "reset = set_pixformat = set_framesize = skip_frames = lambda *a, **k: 0\n"
        "GRAYSCALE, RGB565, QQVGA, width, height = 0, 1, 2, lambda: 160, lambda: 120\n"
        "class Image(bytearray):\n draw_rectangle = reset\n"
        "snapshot = [Image(open('data.bin', 'rb').read())].pop\n"
    )
    example = (tmp_path / "examples" / "eyes_openmv.py").read_text()
    script = (
        f"try:\n exec({example!r}, {{'print': lambda *a: print(json.dumps(a))}})\nexcept IndexError:\n pass"
    )
    printed = run_micropython(module, "x64", script, shot.pixels.tobytes())
    assert printed == [[model.names[box[5]], *box[:5]] for box in shot.boxes] != []
