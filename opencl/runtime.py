"""An open device: its context, its limits and its compiled programs."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyopencl as cl
from bitspot.opencl.devices import Device
from bitspot.opencl.probe import all_devices


class Limits(NamedTuple):
    """What the kernels may ask of a device."""

    group: int  # work-items in a group; a CPU runs one, on wide vectors
    local_bytes: int
    buffer_bytes: int
    memory_bytes: int


class Runtime:
    _first_process: ClassVar[int | None] = None

    def __init__(self, device: Device) -> None:
        Runtime._first_process = Runtime._first_process or os.getpid()
        self.name = device.name
        with self.working():
            self._device = handle = all_devices()[device.number]
            self.context = cl.Context([handle])
        group = 1 if device.is_cpu else min(64, handle.max_work_group_size, handle.max_work_item_sizes[0])
        self.limits = Limits(group, handle.local_mem_size, handle.max_mem_alloc_size, handle.global_mem_size)
        self._programs: dict[tuple[str, str], cl.Program] = {}
        self._building = threading.Lock()

    @staticmethod
    def forked() -> bool:
        """A forked child inherits a driver's state but not its threads, so any call would hang."""
        return Runtime._first_process not in (None, os.getpid())

    @contextmanager
    def working(self) -> Iterator[None]:
        """Surround every use of the device, so that its faults are plain OSErrors."""
        if self.forked():
            raise OSError("OpenCL cannot run after a fork; spawn the process, or use the cpu back end")
        try:
            yield
        except cl.Error as error:
            raise OSError(f"OpenCL failed on {self.name}: {error}. Use --backend cpu.") from error

    def kernels(self, source: str, **constants: int) -> dict[str, "Kernel"]:
        """Return the kernels of a `.cl` file by name. Each thread needs a set of its own."""
        constants["ALONE"] = int(self.limits.group == 1)
        options = " ".join(["-cl-std=CL1.2", *(f"-D{name}={value}" for name, value in constants.items())])
        with self._building, warnings.catch_warnings():
            warnings.simplefilter("ignore", cl.CompilerWarning)  # some drivers log even a clean build
            if (source, options) not in self._programs:
                text = Path(__file__).with_name(source).read_text("utf-8")
                self._programs[source, options] = cl.Program(self.context, text).build(options)
            kernels = self._programs[source, options].all_kernels()
        return {kernel.function_name: Kernel(kernel, self._group_for(kernel)) for kernel in kernels}

    def _group_for(self, kernel: cl.Kernel) -> int:
        most = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, self._device)
        return min(self.limits.group, most)

    def queue(self) -> cl.CommandQueue:
        return cl.CommandQueue(self.context)

    def empty(self, size: int) -> cl.Buffer:
        if size > self.limits.buffer_bytes:
            raise OSError(
                f"{self.name} holds at most {self.limits.buffer_bytes >> 20:,} MiB in one buffer, "
                f"and this job needs {size >> 20:,}. Use --backend cpu."
            )
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size)

    def upload(self, array: np.ndarray) -> cl.Buffer:
        return cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.ascontiguousarray(array))


class Kernel(NamedTuple):
    handle: cl.Kernel
    group: int

    def __call__(self, queue: cl.CommandQueue, groups: tuple[int, int], *arguments: Any) -> None:
        """Launch a grid of work-groups. Python integers are passed as `int`."""
        for index, value in enumerate(arguments):
            self.handle.set_arg(index, np.int32(value) if isinstance(value, int) else value)
        cl.enqueue_nd_range_kernel(queue, self.handle, (groups[0] * self.group, groups[1]), (self.group, 1))


@cache
def open_runtime(device: Device) -> Runtime:
    return Runtime(device)
