"""The scanner, with levels, codes and scores on an OpenCL device. Octaves and grouping stay on the CPU."""

from functools import lru_cache

import numpy as np
from bitspot.detectors.hits import HitFields, best_hits, pack_hits
from bitspot.detectors.levels import RUNG, climb
from bitspot.detectors.model import Model
from bitspot.detectors.scanner import Scanner
from bitspot.lbp.picture import Picture
from bitspot.lbp.pyramid import octave_layout
from bitspot.opencl.runtime import Runtime
from bitspot.opencl.scan import TILE, TILE_COLUMNS, TILE_ROWS, DeviceScanner, Tables


class OpenCLScanner(Scanner):
    def __init__(self, runtime: Runtime, model: Model) -> None:
        super().__init__(model)
        program, shapes = self._program, self._program.tables
        fields = ("width", "height", "overhang_x", "overhang_y", "first_stage", "end_stage")
        tables = Tables(
            np.column_stack([shapes[field] for field in fields]),
            program.places,
            program.votes @ (1 << np.arange(16)),
            program.bounds,
        )
        self._device = DeviceScanner(runtime, program.planes, program.colour, program.reach, tables)

    def _best_hits(self, picture: Picture, ladder: np.ndarray, capacity: int, threads: int) -> np.ndarray:
        if Runtime.forked():  # the device would hang, and the CPU finds the same hits
            return super()._best_hits(picture, ladder, capacity, threads)
        best, tiles = np.empty(0, np.int64), _tiles(self.model, ladder.tobytes(), picture.shape)
        for batch in self._device.hits(picture.pixels, picture.colours, tiles) if len(tiles) else ():
            best = best_hits(np.concatenate([best, pack_hits(HitFields(*batch))]), capacity)
        return np.sort(best)


@lru_cache(256)
def _tiles(model: Model, ladder: bytes, shape: tuple[int, int]) -> np.ndarray:
    layout, _ = octave_layout(*shape, min(shape).bit_length())
    tiles = []
    for index, level in enumerate(climb(model, np.frombuffer(ladder, RUNG), shape)):
        active = {i: (model.tables[i].overhang, grid) for i, grid in enumerate(level.grids) if grid.columns}
        if not active:
            continue
        left, top = (-max(overhang[axis] for overhang, _ in active.values()) for axis in (0, 1))
        right, bottom = (
            max(grid[axis] - overhang[axis] for overhang, grid in active.values()) for axis in (0, 1)
        )
        source = (
            index,
            *layout[level.octave],
            level.ratio,
            level.step,
            *shape[::-1],
            sum(1 << i for i in active),
        )
        tiles += [
            (*source, x, y, min(TILE_COLUMNS, right - x), min(TILE_ROWS, bottom - y))
            for y in range(top, bottom, TILE_ROWS)
            for x in range(left, right, TILE_COLUMNS)
        ]
    return np.array(tiles, TILE)
