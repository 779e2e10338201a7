"""The C runtime on RV32 and on the RP2040 emulator, and the board examples."""

import cv2
import numpy as np
import pytest

import bitspot
from tests.detectors.export.builds import Case, require, run, run_cases, sources
from tests.detectors.export.ports.tools import (
    HERE,
    NODE_MODULES,
    PICO_SDK,
    bare_harness,
    box_lines,
    build_pico_example,
    require_installed,
    run_pico_example,
)
from tests.detectors.export.vectors import Vector, all_vectors, look_vectors, random_vectors

pytestmark = pytest.mark.toolchain


@pytest.mark.parametrize("core", ["rv32", "rp2040"])
def test_the_core_finds_what_python_finds(core, tmp_path):
    if core == "rv32":
        require("riscv64-unknown-elf-gcc", "qemu-riscv32")
        vectors = all_vectors()
    else:
        require("arm-none-eabi-gcc", "node")
        require_installed(NODE_MODULES / "rp2040js")
        vectors = random_vectors()[:3] + look_vectors()[2:4]  # this emulator is slow
    names = [vector.export(tmp_path).name for vector in vectors]
    pairs = [(index, shot) for index, vector in enumerate(vectors) for shot in vector.shots]
    cases = [
        Case(index, shot.pixels, shot.format, number % 3, number % 4, len(shot.boxes) + 1)
        for number, (index, shot) in enumerate(pairs)
    ]
    results = run_cases(tmp_path, bare_harness(tmp_path, names, core), cases)
    for (index, shot), result in zip(pairs, results, strict=True):
        assert (result.status, result.boxes) == (0, shot.boxes), (names[index], shot.pixels.shape)
    assert sum(len(result.boxes) for result in results) > 50


def test_the_pico_example_prints_python_s_boxes(tmp_path):
    require("cmake", "arm-none-eabi-g++", "node")
    require_installed(PICO_SDK, NODE_MODULES / "rp2040js")
    vector = Vector("eyes", bitspot.load("eye-8"), {"threshold": 0}, [])
    vector.export(tmp_path, frame=(96, 72))
    photo = cv2.resize(bitspot.sample_image(), (96, 72), interpolation=cv2.INTER_AREA)
    shots = [vector.shot(frame) for frame in (photo, photo[:, ::-1].copy())]
    replies = run_pico_example(build_pico_example(tmp_path, "eyes"), [shot.pixels for shot in shots])
    expected = [box_lines(vector.detector.labels, shot.boxes) for shot in shots]
    assert [lines for _, lines in replies] == expected and all(expected)


@pytest.mark.parametrize("format", ["grey", "rgb565-be"])
def test_the_esp32_sketch_prints_python_s_boxes_from_a_stand_in_camera(format, tmp_path):
    require("gcc", "g++")
    vector = random_vectors()[0 if format == "grey" else 2]._replace(settings={"threshold": 0})
    name = vector.export(tmp_path, frame=(160, 120)).name
    shape = (120, 160) if format == "grey" else (120, 160, 2)
    shot = vector.shot(np.random.default_rng(0).integers(0, 256, shape, np.uint8), format)
    (tmp_path / "frame.bin").write_bytes(shot.pixels.tobytes())
    sketch = tmp_path / "examples" / f"{name}_esp32cam" / f"{name}_esp32cam.ino"
    run(
        "g++",
        "-std=gnu++11",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-I",
        HERE / "esp32",
        "-Isrc",
        "-c",
        "-xc++",
        sketch,
        "-osketch.o",
        cwd=tmp_path,
    )
    run("gcc", "sketch.o", *sources(tmp_path), "-osketch", cwd=tmp_path)
    refusal, _, *lines = run(tmp_path / "sketch", cwd=tmp_path).splitlines()
    assert "not a whole" in refusal
    assert lines == box_lines(vector.detector.labels, shot.boxes) != []
