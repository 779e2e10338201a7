"""A script that lists the OpenCL devices as JSON or, given a device's number, runs a kernel on it."""

import json
import sys
from typing import Any

_TRIAL = "kernel void square(global uint *x) { x[get_global_id(0)] *= x[get_global_id(0)]; }"


def all_devices() -> list[Any]:
    import pyopencl as cl

    devices = []
    for platform in _unless_none_found(cl.get_platforms):
        devices += _unless_none_found(platform.get_devices)
    return devices


def _unless_none_found(listing: Any) -> list[Any]:
    import pyopencl as cl

    try:
        return listing()
    except cl.Error:
        return []


def _describe(device: Any) -> dict[str, Any]:
    import pyopencl as cl

    return {
        "name": device.name.strip(),
        "platform": device.platform.name.strip(),
        "is_cpu": bool(device.type & cl.device_type.CPU),
        "compute_units": device.max_compute_units,
        "memory_bytes": device.global_mem_size,
    }


def _try(device: Any) -> None:
    import numpy as np
    import pyopencl as cl

    if not device.endian_little:
        raise ValueError("it is big-endian")
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    numbers = np.arange(64, dtype=np.uint32)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=numbers)
    cl.Program(context, _TRIAL).build("-cl-std=CL1.2").square(queue, numbers.shape, None, buffer)
    cl.enqueue_copy(queue, numbers, buffer)
    if not np.array_equal(numbers, np.arange(64) ** 2):
        raise ValueError("a test kernel gave wrong results")


if __name__ == "__main__":
    try:
        if len(sys.argv) > 1:
            _try(all_devices()[int(sys.argv[1])])
        answer: dict[str, Any] = {"devices": [_describe(device) for device in all_devices()]}
    except Exception as error:
        answer = {"problem": " ".join(str(error).split())[:300] or type(error).__name__}
    print(f"\n{json.dumps(answer)}")  # on a line of its own, since drivers print too
