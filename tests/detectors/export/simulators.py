"""Run frames through an exported core's test bench."""

import re
from typing import NamedTuple

import numpy as np
from bitspot.detectors.levels import plan_levels, size_range

from tests import twins
from tests.detectors.export.builds import run

_CXX = ["g++", "-std=c++20", "-w", "-DVL_TIME_CONTEXT"]


class Simulation(NamedTuple):
    hits: list  # for each frame, sorted (margin, level, row, column, table)
    clocks: int


def _sources(folder, name):
    return folder / f"rtl/bitspot_{name}.v", folder / f"sim/bitspot_{name}_bench.v"


class Verilator:
    """Does what `verilator --binary` does, but compiles its library and headers once for all cores."""

    def __init__(self, folder, optimise="-O0"):
        include = run("verilator", "--getenv", "VERILATOR_ROOT").strip() + "/include"
        self.compiler = [*_CXX, optimise, "-I", include, "-I", f"{include}/vltstd"]
        self.header, self.library = folder / "all.h", folder / "library.o"
        self.header.write_text('#include "verilated.h"\n#include "verilated_timing.h"\n')
        run(*self.compiler, self.header)
        self._compile(
            folder / "library.cpp",
            [f"verilated{part}.cpp" for part in ("", "_timing", "_threads")],
            "-c",
            "-o",
            self.library,
        )

    def _compile(self, whole, parts, *options):
        whole.write_text("".join(f'#include "{part}"\n' for part in parts))
        run(*self.compiler, "-include", self.header, whole, *options)

    def build(self, folder, name):
        """Return the command that runs the bench, with random contents in every RAM."""
        out = folder / f"{name}_verilated"
        run("verilator", "--cc", "--main", "--timing", "--Mdir", out, *_sources(folder, name))
        self._compile(
            out / "whole.cc", sorted(out.glob("*.cpp")), self.library, "-pthread", "-o", out / "run"
        )
        return [out / "run", "+verilator+rand+reset+2", "+verilator+seed+1"]


def build_icarus(folder, name):
    """Icarus has unknown bits, so it shows a result that depends on a word that was never written."""
    run("iverilog", "-DBITSPOT_FILL", "-o", folder / f"{name}.vvp", *_sources(folder, name))
    return ["vvp", "-n", folder / f"{name}.vvp"]


def simulate(folder, command, frames, **options):
    """Leave the bench's files, frames.raw and hits.txt, in `folder`."""
    (folder / "frames.raw").write_bytes(np.array(frames, np.uint8).tobytes())
    plus = (f"+{option}={value}" for option, value in options.items())
    said = run(*command, "+frames=frames.raw", "+hits=hits.txt", *plus, cwd=folder)
    hits = [[]]
    for line in (folder / "hits.txt").read_text().split():
        table, level, margin, row, column = (
            int(part, 16) for part in re.match("(..)(..)(.{4})(.{4})(.{4})", line).groups()
        )
        if line == "8000000000000000":
            hits.append([])
        else:
            hits[-1].append((margin, level, row, column, table))
    assert not hits.pop()
    return Simulation([sorted(each) for each in hits], int(re.search(r"(\d+) clocks", said)[1]))


def python_hits(model, grey, min_size=None, max_size=None):
    """Every hit, and not only the best that grouping keeps."""
    found = []
    for index, level in enumerate(plan_levels(model, grey.shape, size_range(model, min_size, max_size))):
        for number in np.flatnonzero([grid.columns for grid in level.grids]).tolist():
            table = model.tables[number]
            scores, passed = twins.scores(model, table, grey, level.step, *level.grids[number])
            places = zip((scores[passed] - table.floor).tolist(), np.argwhere(passed).tolist(), strict=True)
            found += [(margin, index, *place, number) for margin, place in places]
    return sorted(found)
