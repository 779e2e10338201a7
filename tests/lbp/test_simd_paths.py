"""Run the kernels' own tests again, compiled for narrower CPUs than this one."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding

KERNEL_TESTS = [
    "tests/lbp/test_pyramid.py",
    "tests/lbp/test_codes.py",
    "tests/lbp/test_picture.py",
    "tests/detectors/test_scanner.py",
    "tests/detectors/test_look.py",
    "tests/ga/test_population.py",
]
FEATURES = {"avx2": "+ssse3,+avx,+avx2", "ssse3": "+ssse3", "portable": ""}


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="needs an x86 CPU")
@pytest.mark.parametrize("path", FEATURES)
def test_every_path_matches_the_twins(path):
    if path != "portable" and not binding.get_host_cpu_features().get(path):
        pytest.skip(f"this CPU has no {path}")
    script = (
        "import sys, pytest; from bitspot.lbp.simd import simd_path;"
        f"assert simd_path() == {path!r}, simd_path(); sys.exit(pytest.main(['-q', *{KERNEL_TESTS}]))"
    )
    environment = {**os.environ, "NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": FEATURES[path]}
    root = Path(__file__).parents[2]
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment, cwd=root, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
