import functools
import itertools
import json
import multiprocessing
import os
import subprocess
import sys

import numpy as np
import pytest
from bitspot.detectors.opencl_scanner import OpenCLScanner
from bitspot.detectors.scanner import Scanner
from bitspot.ga import backends
from bitspot.ga.builtin import builtin_photos
from bitspot.ga.population import CpuScorer
from bitspot.ga.samples import Samples
from bitspot.opencl import devices, probe
from bitspot.opencl.population import DeviceScorer

import bitspot
from tests.bitspot.scanning.command import run

SAMPLES = Samples(np.zeros((2, 4, 256), np.uint8), 1, 1)


@pytest.fixture(autouse=True)
def fresh_race():
    backends._race.cache_clear()
    yield
    backends._race.cache_clear()


def test_both_back_ends_write_the_same_model(device, tmp_path):
    photos = builtin_photos(40, 0)
    for name in ("cpu", "opencl"):
        settings = {"size": 8, "rounds": 2, "generations": 15, "samples": 3000}
        bitspot.train(photos, labels=["left-eye", "right-eye"], backend=name, **settings).save(
            tmp_path / name
        )
    assert (tmp_path / "cpu").read_bytes() == (tmp_path / "opencl").read_bytes()


def test_scan_prints_the_same_on_both_back_ends(device):
    cpu, opencl = (
        run("scan", "--sample", "--json", "--threshold", 0, "--backend", b) for b in ("cpu", "opencl")
    )
    assert cpu.rows and cpu.rows == opencl.rows


def test_devices_lists_the_device_as_working(device):
    [line] = [line for line in run("devices").out.splitlines() if line.startswith(f"opencl {device.number}:")]
    assert device.name in line and line.endswith("works")


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_forked_child_scans_on_the_cpu_and_is_refused_the_device(device):
    detector, image = bitspot.load("eye-8", "opencl"), bitspot.sample_image()
    expected = detector.detect(image, threshold=0).boxes

    def child():
        assert len(expected) and np.array_equal(detector.detect(image, threshold=0).boxes, expected)
        with pytest.raises(OSError, match="after a fork"):
            backends.choose_backend("opencl")
        assert backends.choose_backend("auto") is backends.CPU

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0


@pytest.fixture
def gpu(device, monkeypatch):
    """Let the real device into the race, whatever its kind."""
    monkeypatch.setattr(backends, "working_device", lambda allow_cpu: device)


@pytest.mark.parametrize(
    ("seconds", "name", "scorer", "scanner"),
    [
        ([1, 2, 1, 2], "opencl", DeviceScorer, OpenCLScanner),
        ([1, 2, 2, 1], "cpu and opencl", DeviceScorer, Scanner),
        ([2, 1, 2, 1], "cpu", CpuScorer, Scanner),
    ],
)
def test_auto_gives_each_job_to_the_faster(gpu, monkeypatch, seconds, name, scorer, scanner):
    times = iter(seconds)
    monkeypatch.setattr(backends, "_seconds", lambda job: next(times))
    backend = backends.choose_backend("auto")
    chosen = backend.population_scorer(SAMPLES, 1), backend.scanner(bitspot.load("eye-8").model)
    assert (backend.name, *map(type, chosen)) == (name, scorer, scanner)


def test_auto_refuses_a_fast_device_that_is_wrong(gpu, monkeypatch):
    times = itertools.count()
    monkeypatch.setattr(backends, "_seconds", lambda job: next(times))
    monkeypatch.setattr(DeviceScorer, "histograms", lambda self, words: np.zeros((16, 2, 401), np.int32))
    monkeypatch.setattr(OpenCLScanner, "hits", lambda *_: np.empty(0, np.int64))
    assert backends.choose_backend("auto").name == "cpu"


def test_auto_never_opens_a_cpu_driver(monkeypatch):
    monkeypatch.setattr(
        devices, "list_devices", lambda: [devices.Device(0, "name", "platform", True, 2, 1 << 30)]
    )
    monkeypatch.setattr(devices, "device_problem", pytest.fail)
    assert backends.choose_backend("auto") is backends.CPU


def test_the_environment_picks_a_device(monkeypatch):
    listed = [devices.Device(number, "name", "platform", number == 0, 2, 1 << 30) for number in range(3)]
    monkeypatch.setattr(devices, "list_devices", lambda: listed)
    monkeypatch.setattr(devices, "device_problem", lambda device: "broken" if device.number == 1 else None)
    monkeypatch.delenv(devices.DEVICE_VARIABLE, raising=False)
    assert devices.working_device() == listed[2]
    monkeypatch.setenv(devices.DEVICE_VARIABLE, "0")
    assert devices.working_device() == listed[0]


@pytest.mark.skipif(sys.platform != "linux", reason="drivers are hidden through the Linux loader's variables")
def test_with_no_driver_auto_uses_the_cpu_and_opencl_names_the_fix(tmp_path):
    def bitspot_with_no_driver(*arguments):
        command = [sys.executable, "-c", "from bitspot.cli import main; main()", *arguments]
        hidden = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
        return subprocess.run(command, env=os.environ | hidden, capture_output=True, text=True)

    listing = bitspot_with_no_driver("devices")
    assert listing.returncode == 0 and "no OpenCL device" in listing.stdout and "uses: cpu" in listing.stdout
    refusal = bitspot_with_no_driver("scan", "--sample", "--backend", "opencl")
    assert (
        refusal.returncode == 1
        and refusal.stderr.startswith("error:")
        and "pocl-opencl-icd" in refusal.stderr
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("os._exit(139)", "crashed"),
        ("os._exit(0)", "crashed"),
        ("time.sleep(30)", "did not answer"),
        ('print(\'{"problem": "cannot build"}\')', "cannot build"),
    ],
)
def test_a_broken_driver_is_explained_and_passed_over(tmp_path, monkeypatch, fault, message):
    gpu = {"name": "G", "platform": "P", "is_cpu": False, "compute_units": 1, "memory_bytes": 1}
    script = f"import os, sys, time\n{fault} if sys.argv[1:] else print({json.dumps({'devices': [gpu]})!r})"
    (tmp_path / "driver.py").write_text(f"{script}\nprint('a driver says goodbye')")
    monkeypatch.setattr(probe, "__file__", str(tmp_path / "driver.py"))
    monkeypatch.setattr(devices, "PROBE_SECONDS", 2)
    monkeypatch.setattr(devices, "_ask", functools.cache(devices._ask.__wrapped__))
    assert backends.choose_backend("auto") is backends.CPU
    with pytest.raises(OSError, match=f"{message}.*--backend cpu"):
        backends.choose_backend("opencl")
    assert message in run("devices").out
