"""The scanner, with pyramid, codes and scores on an OpenCL device. Grouping stays on the CPU."""

import numpy as np
from bitspot.detectors.hits import HitFields, best_hits, pack_hits
from bitspot.detectors.levels import Level
from bitspot.detectors.model import Model
from bitspot.detectors.scanner import Scanner
from bitspot.lbp.planes import plane_array
from bitspot.opencl.runtime import Runtime
from bitspot.opencl.scan import DeviceScanner, Geometry


class OpenCLScanner(Scanner):
    def __init__(self, runtime: Runtime, model: Model) -> None:
        super().__init__(model)
        first = model.tables[0]
        if len({(t.window, t.overhang, t.box[0], t.min_size) for t in model.tables}) > 1:
            raise ValueError("the OpenCL back end cannot scan tables of different shapes yet")
        geometry = Geometry(first.window, first.overhang, model.reach)
        tables = [(table.cells, table.bounds) for table in model.tables]
        self._device = DeviceScanner(runtime, geometry, plane_array(model.grey_planes), tables)

    def hits(
        self, grey: np.ndarray, levels: tuple[Level, ...], capacity: int, threads: int = 1
    ) -> np.ndarray:
        if Runtime.forked():  # the device would hang, and the CPU finds the same hits
            return super().hits(grey, levels, capacity, threads)
        best = np.empty(0, np.int64)
        plain = tuple((level.octave, level.ratio, level.columns, level.rows) for level in levels)
        for batch in self._device.hits(grey, plain) if levels else ():
            best = best_hits(np.concatenate([best, pack_hits(HitFields(*batch))]), capacity)
        return np.sort(best)
