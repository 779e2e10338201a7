import importlib
import sys

import numba
import pytest
from bitspot.lbp.jit import inner

SOURCES = {
    "constants": "SHIFT = 1",
    "records": "from collections import namedtuple\nPair = namedtuple('Pair', 'first second')",
    "callee": "from bitspot.lbp.jit import kernel\n@kernel\ndef extra():\n    return 100",
    "caller": (
        "from bitspot.lbp.jit import kernel\nfrom cached_constants import SHIFT\n"
        "from cached_callee import extra\n"
        "@kernel\ndef work(pair):\n    return (pair.first << SHIFT) + extra()"
    ),
}


@pytest.mark.parametrize(
    ("file", "old", "new", "result"),
    [
        ("constants", "SHIFT", "OTHER = 5\nSHIFT", 106),
        ("constants", "1", "2", 112),
        ("callee", "100", "200", 206),
        ("records", "first second", "second first", 108),
    ],
)
def test_a_cached_kernel_follows_what_it_uses_from_other_files(tmp_path, monkeypatch, file, old, new, result):
    def run():
        from bitspot.lbp import jit

        jit._checksum.cache_clear()
        importlib.invalidate_caches()
        work = importlib.import_module("cached_caller").work
        value = work(importlib.import_module("cached_records").Pair(3, 4))
        for name in SOURCES:
            del sys.modules[f"cached_{name}"]
        return value, bool(work.stats.cache_hits)

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in SOURCES.items():
        (tmp_path / f"cached_{name}.py").write_text(text)
    assert run() == (106, False)
    (tmp_path / f"cached_{file}.py").write_text(SOURCES[file].replace(old, new))
    assert run() == (result, result == 106)


def test_python_may_not_call_an_inner_kernel_even_once_it_is_compiled():
    double = inner(lambda number: 2 * number)
    assert numba.njit(lambda number: double(number))(4) == 8
    with pytest.raises(TypeError, match="only a kernel"):
        double(4)
