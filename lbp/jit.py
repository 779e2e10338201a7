"""How every numba kernel is compiled and cached."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba


@cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that releases the GIL and allocates nothing.

    It may call kernels from its own file and from `lbp`. numba's cache watches only the function's own
    file, so the cache entry is also named after the sources of `lbp`.
    """
    function.__qualname__ += f"_{_checksum(Path(__file__).parent):08x}"
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    try:
        return numba.jit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable
        return numba.jit(**options)(function)
