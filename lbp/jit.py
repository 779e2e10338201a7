"""How every numba kernel is compiled and cached."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache


class _KernelCache(FunctionCache):
    """numba's cache watches only a function's own file, though it compiles in all that the function uses."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        _checksum(function.__code__.co_filename)  # now, in case the file is edited while the program runs

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        used = [*_uses(self._py_func, set()), *_field_names(signature)]
        return super()._index_key(signature, codegen), zlib.crc32(repr(used).encode())

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load an entry without first readying numba's compiler, which imports SciPy and takes 0.3 s."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


@cache
def _checksum(file: str) -> int:
    try:
        return zlib.crc32(Path(file).read_bytes())
    except OSError:  # a frozen program has no sources, and cannot change
        return 0


def _uses(function: Any, seen: set[Any]) -> Iterator[object]:
    """Yield the values of a function's constants, and checksums of the sources that it calls into."""
    seen.add(function)
    names = function.__code__.co_names
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    for value in values:
        if isinstance(value, ModuleType) and value.__name__.startswith("bitspot."):
            yield _checksum(value.__file__)
            values += [vars(value)[name] for name in names if name in vars(value)]
        elif callee := getattr(value, "py_func", None) or getattr(value, "_defn", None):  # or an intrinsic's
            yield _checksum(callee.__code__.co_filename)
            if callee not in seen:
                yield from _uses(callee, seen)
        elif isinstance(value, np.ndarray):
            yield zlib.crc32(value.tobytes())
        elif isinstance(value, int | float | str | tuple | np.generic):
            yield value


def _field_names(types: Any) -> Iterator[tuple[str, ...]]:
    """A named tuple's fields are compiled to positions."""
    for one in getattr(types, "args", types):
        if isinstance(one, numba.types.BaseTuple):
            yield getattr(one, "fields", ())
            yield from _field_names(one.types)


_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that releases the GIL and allocates nothing. It may call other kernels."""
    dispatcher = numba.jit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _KernelCache(function)
    return dispatcher


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that only other kernels may call. It compiles sooner, and is cached as a part of them."""
    dispatcher = numba.jit(**_OPTIONS, no_cpython_wrapper=True)(function)

    def refuse(*arguments: Any) -> None:
        raise TypeError(f"only a kernel may call {function.__name__}")

    # Python would otherwise be sent to an entry point that does not exist, and crash.
    dispatcher._insert, dispatcher._compile_for_args = lambda *overload: None, refuse
    return dispatcher
