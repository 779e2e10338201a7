"""The heat map as a guide for a costlier second stage."""

from collections.abc import Iterable

import numpy as np

from bitspot.evaluation.curves import Figure, Ranking, bootstrap, missing
from bitspot.evaluation.task import Truth
from bitspot.ga.truth.geometry import centres_of
from bitspot.psychophysics.probit import MIN_OBJECTS, TOO_LITTLE

RECALL = 0.99
_MIN_FOR_RECALL = 100  # objects; with fewer, 99% cannot be told from 100%


def _window(box: np.ndarray) -> tuple[slice, slice]:
    x, y, width, height = box
    top, bottom, left, right = (max(round(edge), 0) for edge in (y, y + height, x, x + width))
    return slice(top, bottom), slice(left, right)


def saliency(maps: Iterable[tuple[np.ndarray, Truth]], tolerance: float, seed: int) -> dict[str, Figure]:
    """Score heat maps of images that have objects. Each figure also holds the value that chance gives."""
    at_targets, values, counts, rows = [], [], [], []
    for heat, truth in maps:
        valid, target = np.ones(heat.shape, bool), np.zeros(heat.shape, bool)
        for region in truth.ignored:
            valid[_window(region)] = False
        x, y = np.clip(centres_of(truth.boxes).astype(int), 0, np.subtract(heat.shape[::-1], 1)).T
        target[y, x] = True
        for box, (across, down) in zip(truth.boxes, centres_of(truth.boxes) - 0.5, strict=True):
            part = _window(box)
            ys, xs = (np.arange(side)[span] for side, span in zip(heat.shape, part, strict=True))
            target[part] |= np.hypot((xs - across) / box[2], (ys[:, None] - down) / box[3]) <= tolerance
        valid |= target
        seen, target = heat[valid].astype(float), target[valid]
        z_scores = (heat[y, x] - seen.mean()) / (seen.std() or 1)
        rows.append((target[seen == seen.max()].mean(), target.mean(), z_scores.sum(), len(x)))
        at_targets.append(heat[y, x])
        distinct, times = np.unique(seen, return_counts=True)
        values.append(distinct)
        counts.append(times)
    on_target, by_chance, z_sums, objects = np.transpose(rows)
    ranking = Ranking(at_targets, values, counts)

    def measure(weights: np.ndarray) -> dict[str, float]:
        curve = ranking.curve(weights)
        return {
            "peak_on_target": np.average(on_target, weights=weights),
            "roc_area": curve.roc_area(),
            "normalised_saliency": weights @ z_sums / (weights @ objects),
            "skipped@99": 1 - curve.false[curve.point_reaching(RECALL * curve.right[-1])] / curve.false[-1],
        }

    figures = bootstrap(measure, len(rows), seed)
    chance = {
        "peak_on_target": by_chance.mean(),
        "roc_area": 0.5,
        "normalised_saliency": 0,
        "skipped@99": 0.01,
    }
    for name, value in chance.items():
        enough = objects.sum() >= (_MIN_FOR_RECALL if name == "skipped@99" else MIN_OBJECTS)
        figures[name] = (figures[name] if enough else missing(TOO_LITTLE)) | {"chance": float(value)}
    return figures
