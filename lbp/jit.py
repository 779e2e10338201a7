"""How every numba kernel is compiled and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache


class _QuickCache(FunctionCache):
    """Loads an entry without first readying numba's compiler, which imports SciPy and takes 0.3 s."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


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
    dispatcher = numba.jit(**options)(function)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _QuickCache(function)
    return dispatcher
