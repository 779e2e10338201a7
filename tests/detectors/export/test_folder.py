"""What an exported folder holds, what builds from it, and the command that writes it."""

import errno
import itertools
import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from bitspot.detectors.export.job import plain_name
from bitspot.detectors.model import Label, Model, Table
from bitspot.lbp.planes import NAMED_PLANES
from hypothesis import given, settings, strategies

import bitspot
from tests.detectors.export.builds import (
    FIRMWARE,
    STRICT,
    arm_compiler,
    link_alone,
    require,
    run,
    sources,
)
from tests.detectors.export.vectors import look_vectors, python_boxes, random_vectors
from tests.random_models import random_model

AWKWARD = 'a"b\\ ??/ */ %s\n\té1 猫'
CORES = {
    "cortex-m4": arm_compiler(),
    "cortex-m0": arm_compiler("cortex-m0"),
    "rv32": ["riscv64-unknown-elf-gcc", "-march=rv32imac", "-mabi=ilp32", "-O2"],
}


@pytest.fixture
def detector():
    return bitspot.Detector(random_model(np.random.default_rng(3)))


def command(*arguments):
    program = [sys.executable, "-c", "from bitspot.cli import main; main()", "export"]
    return subprocess.run([*program, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("core", CORES)
def test_the_runtime_needs_no_library_no_floats_and_no_globals(core, tmp_path):
    require(CORES[core][0])
    vectors = (random_vectors()[0], random_vectors()[2], look_vectors()[0], look_vectors()[1])
    exports = [vector.export(tmp_path) for vector in vectors]
    _, ram, symbols = link_alone(tmp_path, CORES[core], [export.name for export in exports])
    assert ram == 0
    assert {"bitspot_detect", "bitspot_look_again", "bitspot_read_colours"} <= set(symbols)
    assert not [
        name for name in symbols if re.match(r"__aeabi_([fd]|u?[il]2|u?ldivmod)|__\w+([sd]f|divdi)", name)
    ]
    for export in exports[::3] if core == "cortex-m4" else ():
        stated = export.model_bytes + export.runtime_bytes
        assert 0 <= stated - link_alone(tmp_path, CORES[core], [export.name])[0] < 500


def test_cmake_builds_it_for_cpp_and_bad_arguments_are_refused(detector, tmp_path):
    require("cmake", "make", "g++")
    bitspot.export_c(detector, tmp_path / "library", name="m", threshold=0)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.12)\nproject(user CXX)\nadd_subdirectory(library)\n"
        f'add_executable(user "{(FIRMWARE / "arguments.cpp").as_posix()}")\n'
        "target_compile_options(user PRIVATE -Wall -Wextra -Werror -pedantic)\n"
        "target_link_libraries(user bitspot)\n"
    )
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build")
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build" / "user") == ""


def test_the_host_example_prints_python_s_boxes_under_any_names(detector, tmp_path):
    require("gcc")
    labels = tuple(replace(label, name=AWKWARD + label.name) for label in detector.model.labels)
    detector = bitspot.Detector(replace(detector.model, labels=labels))
    name = bitspot.export_c(detector, tmp_path, name="8" + AWKWARD, threshold=2.5).name
    program, photo = tmp_path / "detect", tmp_path / "photo.pgm"
    example = tmp_path / "examples" / f"{name}_pgm.c"
    run("gcc", *STRICT, "-I", tmp_path / "src", example, *sources(tmp_path), "-o", program)

    grey = np.random.default_rng(0).integers(0, 256, (50, 61), np.uint8)
    grey[0, 0] = ord("\n")
    boxes = python_boxes(detector, grey, threshold=2.5)
    assert len(boxes) > 3
    lines = [f"{' '.join(map(str, box))} {detector.labels[label]}\n" for *box, label in boxes]
    for header in (b"P5 61 50 255 ", b"P5\n# made by 1 editor\n61  50\n255\n"):
        photo.write_bytes(header + grey.tobytes())
        assert run(program, photo) == "".join(lines)
    for content, complaint in (
        (b"P5 61 50 255 abc", "cut short"),
        (b"P2 1 1 255 0", "not a binary PGM"),
        (b"P5 1 1 65535 ab", "0 to 255"),
        (b"P5 2001 1 255 ", "BITSPOT_MAX_SIDE"),
    ):
        photo.write_bytes(content)
        with pytest.raises(RuntimeError, match=complaint):
            run(program, photo)


@given(strategies.text())
@settings(derandomize=True, database=None)
def test_any_name_fits_an_identifier(name):
    assert re.fullmatch(r"[a-z0-9]+(_[a-z0-9]+)*", plain_name(name))


def test_names_in_other_scripts_stay_apart():
    assert [plain_name(name) for name in ("Eye-8", "猫", "犬", "..")] == [
        "eye_8",
        "u732b",
        "u72ac",
        "unnamed",
    ]


def test_users_files_are_never_replaced(detector, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("mine")
    with pytest.raises(ValueError, match="not written by an export"):
        bitspot.export_c(detector, tmp_path, threshold=0)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("CMakeLists.txt", "mine")]

    folder = tmp_path / "library"
    bitspot.export_c(detector, folder, name="m", threshold=0)
    (folder / "examples" / "m_pgm.c").write_text("edited")
    bitspot.export_c(detector, folder, name="m", threshold=77)
    assert (folder / "examples" / "m_pgm.c").read_text() == "edited"
    assert ".threshold = 77," in (folder / "src" / "bitspot_m_model.c").read_text()


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_namesake_replaces_a_model_only_when_asked(tmp_path):
    cats, dogs, out = tmp_path / "cats" / "model.bitspot", tmp_path / "dogs" / "model.bitspot", tmp_path / "c"
    for seed, path in enumerate((cats, dogs, cats)):  # the cats are trained again, which is no conflict
        path.parent.mkdir(exist_ok=True)
        bitspot.Detector(random_model(np.random.default_rng(seed))).save(path)
        bitspot.export_c(cats, out, threshold=0)
    before = snapshot(out)
    with pytest.raises(ValueError, match=r"another model named model, from \.\./cats/model\.bitspot"):
        bitspot.export_c(dogs, out, threshold=0)
    assert snapshot(out) == before
    bitspot.export_c(dogs, out, threshold=0, name="model")
    assert snapshot(out) != before


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_a_failed_export_changes_nothing(step, detector, tmp_path, monkeypatch):
    bitspot.export_c(detector, tmp_path / "old", name="m", threshold=0)
    before, real, calls = snapshot(tmp_path), getattr(os, step), itertools.count(1)

    def failing(*arguments):
        if next(calls) == 9:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(os, step, failing)
    for folder in (tmp_path / "old", tmp_path / "new" / "deep"):
        calls = itertools.count(1)
        with pytest.raises(OSError, match="No space"):
            bitspot.export_c(detector, folder, name="m", threshold=7)
        assert snapshot(tmp_path) == before


def test_the_default_frame_holds_the_smallest_object(tmp_path):
    assert [bitspot.export_c("face", tmp_path, size).frame for size in (24, 200)] == [(160, 120), (320, 240)]


def test_a_model_past_the_runtime_s_limit_is_refused(tmp_path):
    table = Table(
        0,
        (64, 64),
        (0, 0),
        (256, 256),
        64,
        np.array([(i, 0, 0, 1) for i in range(16)], np.uint16),
        np.zeros(2, np.uint16),
    )
    model = Model((NAMED_PLANES["dark"],) * 16, (Label("a"),), (table,))
    with pytest.raises(ValueError, match="up to 15 planes"):
        bitspot.export_c(bitspot.Detector(model), tmp_path, threshold=0)


def test_the_command_states_the_threshold_and_memory(tmp_path):
    done = command("face", "--out", tmp_path, "--frame", "320X240", "--min-size", 30, "--false-alarms", 2)
    export = bitspot.export_c("face", tmp_path, 30, false_alarms=2, frame=(320, 240))
    assert (done.returncode, done.stderr) == (0, "")
    assert f"from 30 px that score at least {bitspot.load('face').threshold(2, 30)}\n" in done.stdout
    assert f"{export.work_bytes:,} for the work buffer" in done.stdout
    assert f"{export.model_bytes:,} for the model" in done.stdout


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--frame", "160"], "such as 160x120"),
        (["--frame", "4000x3000"], "2,000 pixels a side"),
        (["--frame", "20x120"], "too small for the smallest object"),
        (["--frame", "640x90", "--min-size", "100"], "too small for the smallest object"),
        (["--target", "cobol"], "one of c"),
        (["--threshold", "nan"], "finite"),
        (["--threshold", "1", "--false-alarms", "1"], "not both"),
    ],
)
def test_bad_options_get_a_message_and_write_nothing(options, complaint, tmp_path):
    done = command("face", "--out", tmp_path / "new", *options)
    assert done.returncode == 1
    assert complaint in done.stderr
    assert not (tmp_path / "new").exists()
