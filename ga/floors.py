"""How low a single-stage table's floor is set, and how many windows pass it wrongly."""

from collections.abc import Callable

import numpy as np
from bitspot.detectors.calibration import REFERENCE_FRAME
from bitspot.detectors.hits import hit_capacity, unpack_hits
from bitspot.detectors.levels import MAX_SIDE, plan_levels, probe_count
from bitspot.detectors.model import Model
from bitspot.detectors.scanner import Scanner
from bitspot.ga.truth.geometry import ignore_regions, object_boxes
from bitspot.ga.truth.matching import best_scores, centre_rule, is_background
from bitspot.ga.truth.photos import Photo
from bitspot.ga.truth.windows import hit_boxes
from bitspot.ga.validation import Validator
from bitspot.lbp.threads import thread_map

_LOOSEST_FALSE_ALARMS = 50  # per frame; users are promised 30, and their scenes may be plainer
_FLOOR_PIXELS, _ACCEPTANCE_PIXELS = 2e6, 1e7
_SIZES = (None, MAX_SIDE)


def choose_floor(
    validator: Validator, model_with: Callable[[int], Model], floors: tuple[int, int], share: float
) -> int:
    """Return the highest floor in a range at which a table gives its share of the loosest setting."""
    low, high = floors
    while low < high:
        floor = (low + high + 1) // 2
        model = model_with(floor)
        scans = validator.scan(model, most_pixels=_FLOOR_PIXELS)
        false = sum(
            len(validator.false_boxes(model, scans, label).scores) for label in range(len(model.labels))
        )
        reference = probe_count(plan_levels(model, REFERENCE_FRAME, _SIZES))
        frames = sum(probe_count(scan.levels) for scan in scans) / max(reference, 1)
        if false >= share * _LOOSEST_FALSE_ALARMS * frames:
            low = floor
        else:
            high = floor - 1
    return low


def false_acceptance(model: Model, validator: Validator) -> float | None:
    """Return false windows per probe, at the window score that finds 90% of the objects, if one does."""
    scanner = Scanner(model)

    def judge(photo: Photo) -> tuple[np.ndarray, np.ndarray, int]:
        grey, found, false = photo.read(), [], []
        levels = scanner.levels(grey.shape, _SIZES)
        hits = unpack_hits(scanner.hits(grey, levels, hit_capacity(grey.shape)))
        boxes, margins = hit_boxes(model, levels, hits), hits.margin + 1
        for name in model.names:
            kin = validator.kin(name)
            alike, own = (np.isin(model.names, some)[hits.table] for some in (kin, [name]))
            objects = object_boxes(photo.boxes, [name])
            found.append(best_scores(boxes[alike], margins[alike], objects, centre_rule(name)))
            truth = object_boxes(photo.boxes, kin), ignore_regions(photo.boxes, kin)
            false.append(margins[own][is_background(boxes[own], *truth)])
        return np.concatenate(found), np.concatenate(false), probe_count(levels)

    found, false, probes = zip(
        *thread_map(judge, validator.photos(_ACCEPTANCE_PIXELS), validator.threads), strict=True
    )
    best = np.concatenate(found).clip(0)
    needed = np.quantile(best, 0.1, method="lower") if len(best) else 0
    return float(f"{np.sum(np.concatenate(false) >= needed) / sum(probes):.3g}") if needed else None
