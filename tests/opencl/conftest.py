import os

import pytest
from bitspot.opencl.devices import working_device


@pytest.fixture(scope="session")
def device():
    try:
        return working_device()
    except OSError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


@pytest.fixture(scope="session", params=["as reported", "small GPU"])
def runtime(device, request):
    """The second runs the GPU's form of each kernel, within limits that force data into many parts."""
    from bitspot.opencl.runtime import Limits, Runtime

    opened = Runtime(device)
    if request.param == "small GPU":
        opened.limits = Limits(group=32, local_bytes=4096, buffer_bytes=2 << 20, memory_bytes=16 << 20)
    return opened
