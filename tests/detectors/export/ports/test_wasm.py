"""The WebAssembly module finds what Python finds, under Node and in Chromium."""

import json
import shutil
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

import bitspot
from tests.detectors.export.builds import require, run
from tests.detectors.export.ports.tools import HERE, NODE_MODULES, TOOLCHAINS, require_installed, wasm_boxes
from tests.detectors.export.vectors import (
    Vector,
    extreme_vectors,
    look_vectors,
    random_pixels,
    random_vectors,
    shipped_vectors,
)

AWKWARD = "</script><b>\"'`${1}\\ é\u2028"


@pytest.fixture(scope="module")
def eyes(tmp_path_factory):
    """A shipped model under a label that would break out of HTML or JavaScript."""
    require("node")
    require_installed("ziglang")
    model, folder = bitspot.load("eye-8").model, tmp_path_factory.mktemp("wasm")
    vector = Vector(
        "eyes",
        bitspot.Detector(replace(model, labels=(replace(model.labels[0], name=AWKWARD), *model.labels[1:]))),
        {},
        [],
    )
    vector.export(folder, "wasm")
    photo = (cv2.resize(bitspot.sample_image(), (640, 480))[..., None] * [1, 0.9, 0.7]).astype(np.uint8)
    return folder, vector, vector.shot(photo, "rgb888")


@pytest.mark.toolchain
def test_node_finds_what_python_finds(tmp_path):
    require("node")
    require_installed("ziglang")
    pairs, rng = [], np.random.default_rng(0)
    for vector in random_vectors()[:6] + look_vectors()[:6] + extreme_vectors() + shipped_vectors()[1:2]:
        vector.export(tmp_path, "wasm")
        shots = [shot for shot in vector.shots if shot.format in ("grey", "rgb888", "rgba")]
        # RGBA has kernels of its own, so it gets a frame with colour and one without.
        frames = random_pixels(rng, "rgba", 150), np.dstack([random_pixels(rng, "grey", 90)] * 4)
        pairs += [(vector.name, shot) for shot in shots + [vector.shot(frame, "rgba") for frame in frames]]
    results = wasm_boxes(tmp_path, [(name, shot.pixels) for name, shot in pairs])
    for (name, shot), boxes in zip(pairs, results, strict=True):
        assert [box[:6] for box in boxes] == shot.boxes, (name, shot.pixels.shape)
        assert np.allclose([box[6] for box in boxes], shot.confidences, 0, 0.01)
    assert sum(map(len, results)) > 1000


@pytest.mark.toolchain
def test_the_wrapper_checks_its_input_and_takes_a_threshold(eyes):
    folder, vector, shot = eyes
    (folder / "photo.raw").write_bytes(shot.pixels.tobytes())
    script = """
        import { readFileSync } from "node:fs";
        import { load } from "./eyes.mjs";
        const { detect } = await load(readFileSync("eyes.wasm"));
        const photo = { data: readFileSync("photo.raw"), width: 640, height: 480 };
        const calls = [[], [{ ...photo, data: new Float32Array(640 * 480) }], [{ ...photo, width: 641 }],
            [{ ...photo, width: "640" }], [{ data: new Uint8Array(2001), width: 2001, height: 1 }],
            [photo, { threshold: NaN }], [photo, { threshold: 1e12 }], [photo, { threshold: -5 }], [photo]];
        console.log(JSON.stringify(calls.map((call) => {
            try { return detect(...call).map((box) => box.score); } catch (error) { return error.name; }
        })));
    """
    *errors, none, every, usual = json.loads(run("node", "--input-type=module", "-e", script, cwd=folder))
    assert errors == ["TypeError"] * 2 + ["RangeError"] * 4
    assert none == [] and usual == [box[4] for box in shot.boxes]
    assert every == vector.detector.detect(shot.pixels[..., ::-1], threshold=0).scores.tolist() != usual


@pytest.mark.toolchain
def test_the_types_accept_image_data_and_catch_mistakes(eyes):
    require_installed(NODE_MODULES / "typescript")
    (eyes[0] / "user.mts").write_text(
        'import { load, type Box } from "./eyes.mjs";\n'
        "const detector = await load();\n"
        "const boxes: Box[] = detector.detect(new ImageData(4, 4), { threshold: 1 });\n"
        "// @ts-expect-error\ndetector.detect([1, 2]);\n"
        '// @ts-expect-error\nboxes[0].label === "cat";\n'
    )
    options = "--strict --noEmit --skipDefaultLibCheck --module nodenext --target es2022 --lib es2022,dom"
    assert (
        run("node", NODE_MODULES / "typescript" / "bin" / "tsc", *options.split(), "user.mts", cwd=eyes[0])
        == ""
    )


@pytest.mark.toolchain
def test_the_page_shows_python_s_boxes_in_chromium(eyes):
    require("chromium")
    require_installed(NODE_MODULES / "playwright-core")
    folder, vector, shot = eyes
    photo = shot.pixels[..., ::-1]
    cv2.imwrite(str(folder / "photo.png"), photo)
    cv2.imwrite(str(folder / "large.png"), np.zeros((30, 3000), np.uint8))
    video = cv2.cvtColor(photo, cv2.COLOR_BGR2YUV_I420).tobytes()
    (folder / "camera.y4m").write_bytes(b"YUV4MPEG2 W640 H480 F5:1 Ip A1:1 C420jpeg\nFRAME\n" + video)
    seen = json.loads(
        run("node", HERE / "browser.mjs", TOOLCHAINS, shutil.which("chromium"), "eyes", cwd=folder)
    )

    assert seen["errors"] == [] and seen["requests"] == [(folder / "eyes.html").as_uri()]
    assert AWKWARD in seen["introduction"]
    rows = [[vector.detector.labels[box[5]], *map(str, box[:5])] for box in shot.boxes]
    assert seen["chosen"]["rows"] == seen["dropped"]["rows"] == rows != []
    assert [[box["label"], *map(str, list(box.values())[:5])] for box in seen["wrapper"]] == rows
    # The video's pixels have been through YUV, so its boxes are only near.
    filmed = np.array([row[1:5] for row in seen["camera"]["rows"]], int)
    assert abs(filmed - shot.boxes[0][:4]).max(axis=1).min() < 10
    assert seen["button"] == "Start the camera"
    assert "cannot read <b>dropped" in seen["text"]["status"]
    assert "at 2000×20, shrunk from 3000×30" in seen["large"]["status"]


def test_a_missing_compiler_is_named_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(ValueError, match=r"pip install .*\[wasm\]"):
        bitspot.export_model("eye-8", tmp_path / "out", target="wasm")
    assert not (tmp_path / "out").exists()
