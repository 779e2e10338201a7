"""The C runtime's boxes and scores equal Python's, under every compiler and on the emulated board."""

import numpy as np
import pytest
from bitspot.detectors.levels import plan_levels, size_range

import bitspot
from tests import twins
from tests.detectors.export.builds import Case, arm_compiler, build_harness, require, run_cases
from tests.detectors.export.vectors import all_vectors, look_vectors

SANITIZED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
COMPILERS = {
    "gcc": ["gcc", "-O3", "-Wconversion", "-Wno-sign-conversion", "-Wshadow"],
    "gcc-sanitized": ["gcc", *SANITIZED],
    "clang-sanitized": ["clang", *SANITIZED],
    "clang-without-extensions": ["clang", "-O2", "-fgnuc-version=0"],
    "cortex-m4": arm_compiler(),
    "cortex-m0": [*arm_compiler("cortex-m0"), "-Os"],
}


def cases_of(index, vector, rng):
    """Yield each shot as a case, and then one turned, and one whose hits come from outside."""
    for shot in vector.shots:
        quirks = ((1, 2, 7), (1, 2, 3), (4997, 5000), (1, 9000))
        padding, offset, short, spare = (int(rng.choice([0, 0, 0, 0, *choices])) for choices in quirks)
        yield Case(index, shot.pixels, shot.format, padding, offset, 5000 - short, spare), shot
    if vector.name.startswith(("random", "look")):
        for number, shot in enumerate(vector.shots[2:6:3] + vector.shots[:1] * (index % 2), index // 3):
            turned = {"turn": number % 4 * 90, "mirror": number % 8 > 3}
            yield Case(index, shot.pixels, shot.format, 3, **turned), vector.shot(*shot[:2], **turned)
        model, shot = vector.detector.model, vector.shots[-1]
        image = bitspot.camera_pixels(*shot[:2])
        sizes = size_range(model, vector.settings["min_size"], vector.settings.get("max_size"))
        if index % 3 == 0:
            hits = twins.hits(model, image, plan_levels(model, image.grey.shape, sizes))
            yield Case(index, shot.pixels, shot.format, hits=rng.permutation(hits).tolist()), shot


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """One folder with every model, and the cases with the shots that they must equal."""
    rng, folder, vectors = np.random.default_rng(0), tmp_path_factory.mktemp("parity"), all_vectors()
    exports = [vector.export(folder) for vector in vectors]
    pairs = [pair for index, vector in enumerate(vectors) for pair in cases_of(index, vector, rng)]
    assert sum(len(shot.boxes) for _, shot in pairs) > 3000
    assert sum(len(shot.boxes) > case.capacity for case, shot in pairs) > 20
    assert sum(len(shot.boxes) for case, shot in pairs if case.hits) > 20
    assert sum(len(shot.boxes) for case, shot in pairs if vectors[case.model].detector.model.look) > 200
    assert {bool(vector.detector.model.look.aspect) for vector in look_vectors()} == {False, True}
    return folder, exports, pairs


@pytest.mark.parametrize(
    "target", [pytest.param(name, marks=[pytest.mark.toolchain] * (name != "gcc")) for name in COMPILERS]
)
def test_c_finds_what_python_finds(suite, target):
    compiler, (folder, exports, pairs) = COMPILERS[target], suite
    require(compiler[0], *["qemu-system-arm"] * target.startswith("cortex"))
    if not target.startswith(("gcc", "cortex-m4")):  # the others take every fifth model
        kept = range(list(COMPILERS).index(target) % 5, len(exports), 5)
        exports = [exports[index] for index in kept]
        pairs = [(case._replace(model=case.model // 5), shot) for case, shot in pairs if case.model in kept]
    sizing = [
        Case(i, np.zeros(export.frame[::-1], np.uint8), capacity=-1) for i, export in enumerate(exports)
    ]
    program = build_harness(folder, [export.name for export in exports], compiler)
    results = run_cases(folder, program, [case for case, _ in pairs] + sizing)
    for (case, shot), result in zip(pairs, results, strict=False):
        expected = (int(len(shot.boxes) > case.capacity), shot.boxes[: case.capacity])
        assert (result.status, result.boxes) == expected, (exports[case.model].name, case[2:-1])
        assert np.allclose(np.divide(result.thousandths, 1000), shot.confidences[: case.capacity], 0, 0.01)
    assert [result.work_bytes for result in results[len(pairs) :]] == [e.work_bytes for e in exports]
    if target == "cortex-m4":
        stated = max(export.stack_bytes for export in exports)
        assert 0.8 * stated < max(result.stack_bytes for result in results) <= stated
