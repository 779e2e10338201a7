"""How much of the ideal observer's information reaches each stage, for a known object in white noise."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, lsqr

from bitspot.detectors.model import CELL, Model, Table, spread
from bitspot.evaluation.curves import Figure, bootstrap, converted
from bitspot.lbp.codes import code_planes
from bitspot.lbp.planes import Plane
from bitspot.lbp.pyramid import ONE, level_pixels
from bitspot.psychophysics.stimuli import GREY, View, cut, middle, signal

# The noise in grey levels, and the ideal d′ that sets the object's contrast. A stronger signal would saturate
# the codes, shrink their variance, and so give them a d′ above the ideal.
SIGMA, IDEAL = 16, 6
_PAIRS = 6000  # of frames with and without the object; a third are held out
_MOST_CODES = 12_000_000  # pairs times cells, which bounds the memory
_ITERATIONS = (2, 5, 12, 30)  # stopping early regularises a read-out


def typical(objects: Sequence[View]) -> View:
    """The object that is most like the others of the commonest kind."""
    commonest = np.bincount([view.kind for view in objects]).argmax()
    objects = [view for view in objects if view.kind == commonest]
    side = round(objects[0].box[0])
    patterns = np.array([cut(signal(v), middle(v.pixels), 1, (side, side)).ravel() for v in objects])
    return objects[int((patterns @ patterns.mean(axis=0)).argmax())]


def d_prime(responses: np.ndarray, weights: np.ndarray | None = None) -> float:
    """`responses` is (pairs, 2): without the object, then with it."""
    means = np.average(responses, 0, weights)
    variance = np.average((responses - means) ** 2, 0, weights).mean()
    return float((means[1] - means[0]) / np.sqrt(variance)) if variance else 0.0


def read_out(features: Any, fitted: int) -> np.ndarray:
    """Learn a linear discriminant on the first pairs of rows; return its responses to the other pairs."""
    split = 2 * (fitted * 4 // 5)
    lessons, checks = features[:split], features[split : 2 * fitted]
    mean = lessons.mean(axis=0)
    centred = LinearOperator(
        lessons.shape,
        lambda w: lessons @ w - mean @ w,
        lambda r: lessons.T @ r - mean * r.sum(),
        dtype=np.float32,
    )
    present = np.resize(np.array([-1, 1], np.float32), split)
    fits = [lsqr(centred, present, iter_lim=count)[0].astype(np.float32) for count in _ITERATIONS]
    best = max(fits, key=lambda weights: d_prime((checks @ weights).reshape(-1, 2)))
    return (features[2 * fitted :] @ best).reshape(-1, 2)


def _one_hot(codes: np.ndarray) -> csr_array:
    count, cells = codes.shape
    columns = (codes + 16 * np.arange(cells, dtype=np.int32)).ravel()
    starts = np.arange(count + 1, dtype=np.int32) * cells
    return csr_array((np.ones(codes.size, np.float32), columns, starts), (count, 16 * cells))


def _stage(responses: np.ndarray, seed: int) -> dict[str, Figure]:
    figure = bootstrap(lambda weights: {"": d_prime(responses, weights)}, len(responses), seed)[""]
    return {"d_prime": figure, "efficiency": converted(figure, lambda value: (max(value, 0) / IDEAL) ** 2)}


def _fitting(tables: Sequence[Table], view: View) -> list[Table]:
    """The table whose box is most like the object's in shape, and those that share its window."""
    nearest = min(tables, key=lambda t: abs(np.log(t.box[1] / t.box[0] * view.box[0] / view.box[1])))
    return [table for table in tables if (table.window, table.box[0]) == (nearest.window, nearest.box[0])]


def _votes(model: Model, table: Table, codes: np.ndarray) -> np.ndarray:
    """Score (frames, grey planes, rows, columns) codes by a table's grey cells."""
    grey = np.array([isinstance(plane, Plane) for plane in model.planes])
    plane, x, y, words = table.cells[grey[table.cells[:, 0]]].T
    return spread(words)[np.arange(len(words)), codes[:, grey.cumsum()[plane] - 1, y, x]].sum(axis=1)


def efficiencies(model: Model, tables: Sequence[Table], view: View, seed: int) -> dict[str, Any]:
    """Follow one window, centred on the object and at its scale, through the scanner's own stages, in grey.

    `tables` are those of the model that look for this object.
    """
    if view.pixels.ndim == 3:
        view = view._replace(pixels=cv2.cvtColor(view.pixels, cv2.COLOR_BGR2GRAY))
    tables = _fitting(tables, view)
    rng, reach, window = np.random.default_rng(seed), model.reach, np.array(tables[0].window)
    step = max(round(view.box[0] * CELL / tables[0].box[0] * ONE), ONE // 4)
    scale = step / ONE
    margin = np.maximum(np.ceil(np.array(view.box) / scale - window / 2), reach).astype(int)
    size = np.rint((window + 2 * margin) * scale).astype(int).tolist()
    pattern = cut(signal(view), middle(view.pixels), 1, size)
    pattern *= IDEAL * SIGMA / max(float(np.linalg.norm(pattern)), 1e-6)
    region = (*(margin - reach).tolist(), *(window + 2 * reach).tolist())

    pairs = min(_PAIRS, _MOST_CODES // (len(model.grey_planes) * int(window.prod())))
    fitted = 2 * pairs // 3
    matched, levels, planes = [], [], []
    for _ in range(pairs):
        # A pair shares its noise, which makes the difference of the means far less noisy.
        noise = GREY + 0.5 + SIGMA * rng.standard_normal(pattern.shape, np.float32)
        for frame in (noise, noise + pattern):
            grey = np.clip(frame, 0, 255).astype(np.uint8)
            matched.append((grey * pattern).sum())
            levels.append(level_pixels(grey, step, region).copy())
            planes.append(code_planes(levels[-1], model.grey_planes).copy())
    codes = np.array(planes)
    scores = [_votes(model, table, codes).reshape(-1, 2) for table in tables]
    responses = {
        "pixels": np.reshape(matched, (-1, 2)),
        "level": read_out(np.reshape(levels, (2 * pairs, -1)) - np.float32(GREY), fitted),
        "codes": read_out(_one_hot(codes.reshape(2 * pairs, -1)), fitted),
        "table": max(scores, key=lambda score: d_prime(score[:fitted]))[fitted:],
    }
    stages = {name: _stage(values.astype(float), seed) for name, values in responses.items()}
    return {"sigma": SIGMA, "ideal_d_prime": IDEAL, "stages": stages}
