"""The Verilog core gives every hit that the twin gives, and the C beside it gives Python's boxes."""

import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from bitspot.detectors.export.verilog.plan import MAX_CELLS
from bitspot.detectors.model import Label, Model, Table
from bitspot.detectors.modelfile import shipped_names
from bitspot.lbp.planes import NAMED_PLANES, ColourPlane, ColourTest, Comparison, Plane

import bitspot
from bitspot.images import list_images
from tests.detectors.export.builds import STRICT, require, run, sources
from tests.detectors.export.simulators import Verilator, build_icarus, python_hits, simulate
from tests.detectors.export.vectors import PHOTOS, python_boxes
from tests.random_models import random_frame, random_model, random_table, reshaped, with_random_look

toolchain = pytest.mark.toolchain
ROUGH = {"stall": 40, "partial": 3}


@pytest.fixture(scope="module")
def verilator(tmp_path_factory):
    require("verilator", "g++")
    return Verilator(tmp_path_factory.mktemp("verilator"))


def export(folder, model, frame, **settings):
    detector = bitspot.Detector(model)
    return bitspot.export_model(
        detector, folder, target="verilog", name="core", frame=frame, threshold=0, **settings
    )


def random_frames(rng, width, height):
    noise = rng.choice(np.array([0, 1, 127, 128, 254, 255], np.uint8), (height, width))
    return [cv2.resize(random_frame(rng), (width, height), interpolation=cv2.INTER_NEAREST), noise]


def promised_clocks(exported):
    return int(exported.summary["clocks"].split()[0].replace(",", ""))


def build_boxes(folder):
    run("gcc", *STRICT, "-I", "src", "examples/core_boxes.c", *sources(folder), "-o", "boxes", cwd=folder)
    return lambda: run("./boxes", "frames.raw", "hits.txt", cwd=folder).splitlines()


def check_boxes(folder, model, frames, **settings):
    """Group the last simulation's hits in C."""
    detector = bitspot.Detector(model)
    wanted = [
        " ".join(map(str, (index, *box, model.names[label])))
        for index, frame in enumerate(frames)
        for *box, label in python_boxes(detector, frame, threshold=0, **settings)
    ]
    assert build_boxes(folder)() == wanted
    assert wanted


def simple_model(tables, planes=(NAMED_PLANES["lbp4"],), overhang=(0, 0)):
    """`tables` has the cells and the bounds of each."""
    made = (
        Table(0, (4, 4), overhang, (1024, 1024), 4, np.array(cells, np.uint16), np.array(bounds, np.uint16))
        for cells, bounds in tables
    )
    return Model(planes, (Label("a"),), tuple(made))


# The smallest sizes make the first level an enlargement, or put it in each of the first four octaves.
@toolchain
@pytest.mark.parametrize(
    ("seed", "min_size", "frame"),
    [
        (0, 3, (23, 17)),
        (1, None, (64, 48)),
        (2, 6, (37, 50)),
        (3, 16, (91, 67)),
        (4, 30, (150, 133)),
        (5, 60, (255, 202)),
    ],
)
def test_random_models(verilator, tmp_path, seed, min_size, frame):
    rng = np.random.default_rng(seed)
    model = random_model(rng, largest=9, most_cells=70, mixed=seed > 0, colour=seed % 2 == 1)
    if seed in (2, 3):
        model = with_random_look(model, rng)
    frames = random_frames(rng, *frame)
    exported = export(tmp_path, model, frame, min_size=min_size)
    bench = verilator.build(tmp_path, "core")
    wanted = [python_hits(model, grey, min_size) for grey in frames]
    assert sum(map(len, wanted)) > 30

    smooth = simulate(tmp_path, bench, frames)
    assert smooth.hits == wanted
    assert smooth.clocks == 2 * promised_clocks(exported) + sum(map(len, wanted))
    for reset in rng.integers(promised_clocks(exported), size=3):
        assert simulate(tmp_path, bench, frames, reset=reset, **ROUGH).hits == wanted
    check_boxes(tmp_path, model, frames, min_size=min_size)


@toolchain
@pytest.mark.parametrize(("name", "frame"), [("eye-8", (320, 240)), ("face", (96, 72))])
def test_shipped_models_on_photos(verilator, tmp_path, name, frame):
    model = bitspot.load(name).model
    photos = list_images(PHOTOS)[::700] if PHOTOS.is_dir() else []
    greys = [bitspot.sample_image(), *map(bitspot.read_grey, photos[:2])]
    frames = [cv2.resize(grey, frame, interpolation=cv2.INTER_AREA) for grey in greys]
    export(tmp_path, model, frame)
    found = simulate(tmp_path, verilator.build(tmp_path, "core"), frames, **ROUGH).hits
    assert found == [python_hits(model, grey) for grey in frames]
    check_boxes(tmp_path, model, frames)


def _extremes():
    rng = np.random.default_rng(0)

    def cells(count, planes=1):
        return rng.integers(0, (planes, 4, 4, 65536), (count, 4))

    always = (0, 1, 1, 65535)
    flat = (Plane((Comparison(0, 0, 0, 0, 0),) * 4),)
    steep = tuple(
        Plane(tuple(Comparison(4, -4, -4, 4, t) for t in (0, 127, 128, 254)), s) for s in (False, True)
    )
    tones = ColourPlane(
        tuple(ColourTest(*t) for t in ((32, 32, 32, 24479), (-1, 0, 0, -1), (1, 1, 0, 255), (0, 1, 0, 0)))
    )
    hues = ColourPlane(tuple(ColourTest(1, -1, 0, threshold) for threshold in (-35, -10, 10, 35)))
    wide = simple_model([(cells(12), [3, 6])], overhang=(3, 3))
    apart = (replace(random_table(rng, 0, 1, 5, 9), box=(width, 1024), min_size=8) for width in (2048, 256))
    return {
        "every table hits everywhere": (simple_model([([always], [0])] * 32, flat), (6, 5), {}),
        "a bound that none can meet": (
            simple_model([([always] * 20, [9, 0, 0]), ([always] * 8, [8])]),
            (5, 4),
            {},
        ),
        "bounds that fall and leap": (simple_model([(cells(52), [4, 0, 0, 16, 2, 25, 20])]), (15, 12), {}),
        "the longest reach": (simple_model([(cells(16, 2), [3, 7])], steep), (13, 12), {}),
        "one column": (wide, (1, 7), {"min_size": 1}),
        "one row": (wide, (9, 1), {"min_size": 1}),
        "only colour": (simple_model([(cells(16), [3, 7])], (tones,), (3, 2)), (11, 9), {"min_size": 3}),
        "colour that grey cannot move": (simple_model([(cells(16, 2), [1, 5])], (hues, tones)), (8, 7), {}),
        "hues alone": (simple_model([([always], [1])], (hues,)), (5, 5), {}),
        "octaves with no level": (replace(wide, tables=tuple(apart)), (67, 50), {"max_size": 8}),
        "a window far larger than the frame": (reshaped(wide, window=(30, 20), overhang=(14, 9)), (7, 6), {}),
    }


@toolchain
@pytest.mark.parametrize("case", _extremes())
def test_extremes_leave_no_unknown_bits(tmp_path, case):
    require("iverilog")
    model, frame, sizes = _extremes()[case]
    frames = random_frames(np.random.default_rng(1), *frame)
    export(tmp_path, model, frame, **sizes)
    wanted = [python_hits(model, grey, **sizes) for grey in frames]
    assert simulate(tmp_path, build_icarus(tmp_path, "core"), frames, **ROUGH).hits == wanted
    assert any(wanted)


@toolchain
def test_the_bench_and_the_example_refuse_the_wrong_files(tmp_path):
    require("iverilog", "gcc")
    export(tmp_path, simple_model([([(0, 0, 0, 65535)], [0])]), (5, 4))
    bench, boxes = build_icarus(tmp_path, "core"), build_boxes(tmp_path)
    with pytest.raises(RuntimeError, match="the last frame has 10 bytes, not 20"):
        simulate(tmp_path, bench, np.zeros(30))
    simulate(tmp_path, bench, np.zeros(20))
    hits = (tmp_path / "hits.txt").read_text()
    for text, complaint in (
        (hits[:-17], "missing or cut short"),
        (hits * 2, "more frames of hits"),
        ("0100000000000000\n" + hits, "not from this model's core"),
    ):
        (tmp_path / "hits.txt").write_text(text)
        with pytest.raises(RuntimeError, match=complaint):
            boxes()


def test_the_core_holds_every_shipped_model():
    for name in shipped_names():
        assert sum(len(table.cells) for table in bitspot.load(name).model.tables) <= MAX_CELLS


def test_too_many_cells_are_refused_and_nothing_is_written(tmp_path):
    model = simple_model([([(0, 0, 0, 1)] * 4104, [0] * 513)] * 2)
    with pytest.raises(ValueError, match=r"at most 8,192, but this model's tables have 8,208; .*--budget"):
        export(tmp_path / "out", model, (16, 16))
    assert not (tmp_path / "out").exists()


def test_without_amaranth_the_message_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "amaranth", None)
    with pytest.raises(ValueError, match=r"needs Amaranth.*\[fpga\]"):
        export(tmp_path, simple_model([([(0, 0, 0, 1)], [0])]), (16, 16))
