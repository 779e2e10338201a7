"""Find a device that works. Drivers are tried in another process, since a broken one may crash or hang."""

import json
import os
import subprocess
import sys
from functools import cache
from typing import Any, NamedTuple

from bitspot.opencl import probe

DEVICE_VARIABLE = "BITSPOT_OPENCL_DEVICE"
PROBE_SECONDS = 60
FIX = (
    "Install your GPU's OpenCL driver, or PoCL to run on the CPU (Debian and Ubuntu: apt install "
    "pocl-opencl-icd), or use --backend cpu."
)


class Device(NamedTuple):
    number: int
    name: str
    platform: str
    is_cpu: bool
    compute_units: int
    memory_bytes: int


@cache
def _ask(*arguments: str) -> dict[str, Any]:
    try:
        done = subprocess.run(
            [sys.executable, "-P", probe.__file__, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PROBE_SECONDS,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
    except subprocess.TimeoutExpired:
        return {"problem": f"the driver did not answer in {PROBE_SECONDS} s"}
    answers = [line for line in done.stdout.splitlines() if line.startswith((b'{"devices"', b'{"problem"'))]
    if done.returncode or not answers:
        return {"problem": f"the driver crashed with status {done.returncode}"}
    return json.loads(answers[0])


def list_devices() -> list[Device]:
    """Return the devices that drivers report, working or not. Raise OSError if there is none."""
    answer = _ask()
    if not answer.get("devices"):
        raise OSError(f"no OpenCL device: {answer.get('problem', 'no driver reports one')}. {FIX}")
    return [Device(number, **facts) for number, facts in enumerate(answer["devices"])]


def device_problem(device: Device) -> str | None:
    """Say why a device cannot run a kernel, if it cannot."""
    return _ask(str(device.number)).get("problem")


def working_device(allow_cpu: bool = True) -> Device:
    """Return the device that the environment names, or else the first that works, GPUs before CPUs."""
    devices = sorted(list_devices(), key=lambda device: device.is_cpu)
    if wanted := os.environ.get(DEVICE_VARIABLE, "").strip():
        devices = [device for device in devices if str(device.number) == wanted]
        if not devices:
            raise ValueError(f"{DEVICE_VARIABLE} is {wanted!r}, but `bitspot devices` lists no such number")
    problems = []
    for device in devices:
        problem = device_problem(device) if allow_cpu or not device.is_cpu else "it is a CPU"
        if problem is None:
            return device
        problems.append(f"{device.name}: {problem}")
    raise OSError(f"no OpenCL device works ({'; '.join(problems)}). {FIX}")
