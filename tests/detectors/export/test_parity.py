"""The C runtime's boxes and scores equal Python's, under every compiler and on the emulated board."""

import cv2
import numpy as np
import pytest

import bitspot
from tests.detectors.export.builds import Case, arm_compiler, build_harness, require, run_cases
from tests.detectors.export.vectors import all_vectors

SANITIZED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
COMPILERS = {
    "gcc": ["gcc", "-O3", "-Wconversion", "-Wno-sign-conversion", "-Wshadow"],
    "gcc-sanitized": ["gcc", *SANITIZED],
    "clang-sanitized": ["clang", *SANITIZED],
    "clang-without-extensions": ["clang", "-O2", "-fgnuc-version=0"],
    "cortex-m4": arm_compiler(),
    "cortex-m0": [*arm_compiler("cortex-m0"), "-Os"],
}


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """One folder with every model, and each frame as a case with its expected status and boxes."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("parity")
    exports, cases, expected = [], [], []
    for index, vector in enumerate(all_vectors()):
        exports.append(vector.export(folder))
        for shot in vector.shots:
            quirks = ((1, 2, 7), (1, 2, 3), (4997, 5000), (1, 9000))
            padding, offset, short, spare = (int(rng.choice([0, 0, 0, 0, *choices])) for choices in quirks)
            cases.append(Case(index, shot.pixels, shot.format, padding, offset, 5000 - short, spare))
            expected.append((int(len(shot.boxes) > 5000 - short), shot.boxes[: 5000 - short]))
    assert sum(len(boxes) for _, boxes in expected) > 3000
    assert sum(status for status, _ in expected) > 20
    # The stated RAM is what the macro gives.
    cases += [
        Case(i, np.zeros(export.frame[::-1], np.uint8), capacity=-1) for i, export in enumerate(exports)
    ]
    return folder, exports, cases, expected


@pytest.mark.parametrize("target", COMPILERS)
def test_c_finds_what_python_finds(suite, target):
    compiler, (folder, exports, cases, expected) = COMPILERS[target], suite
    require(compiler[0], *["qemu-system-arm"] * target.startswith("cortex"))
    results = run_cases(folder, build_harness(folder, [export.name for export in exports], compiler), cases)
    for case, result, answer in zip(cases, results, expected, strict=False):
        assert (result.status, result.boxes) == answer, (exports[case.model].name, case.pixels.shape)
    assert [result.work_bytes for result in results[len(expected) :]] == [e.work_bytes for e in exports]
    if target == "cortex-m4":
        stated = max(export.stack_bytes for export in exports)
        assert 0.8 * stated < max(result.stack_bytes for result in results) <= stated


def test_rgb565_grey_is_close_to_the_usual_grey():
    every = np.arange(65536, dtype="<u2").reshape(256, 256, 1).view(np.uint8)
    pixel = np.arange(65536).reshape(256, 256)
    exact = 255 * (0.299 * (pixel >> 11) / 31 + 0.587 * (pixel >> 5 & 63) / 63 + 0.114 * (pixel & 31) / 31)
    grey = bitspot.camera_grey(every, "rgb565-le")
    assert abs(grey - exact).max() < 0.6
    assert np.array_equal(bitspot.camera_grey(every[..., ::-1], "RGB565-BE"), grey)
    assert np.array_equal(bitspot.camera_grey(every, "yuyv"), cv2.cvtColor(every, cv2.COLOR_YUV2GRAY_YUYV))
    with pytest.raises(ValueError, match="must be yuyv"):
        bitspot.camera_grey(every, "rgb")
    with pytest.raises(ValueError, match="shape"):
        bitspot.camera_grey(grey, "yuyv")
