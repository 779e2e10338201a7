"""Choose the eight colour tests that say most about where the objects are, and which they are."""

import numpy as np
from bitspot.ga.twostage.poses import anywhere, moved, object_poses
from bitspot.ga.twostage.render import colours_at, draw_shots
from bitspot.ga.twostage.shelf import Shelf
from bitspot.lbp.planes import ColourPlane, ColourTest

BITS = 8
_PIXELS = 12_000  # on objects, beside them, and anywhere
_MOST_LABELS = 8  # further labels share classes, which keeps the counts dense


def _candidates() -> np.ndarray:
    """Hues at several saturations, which half the light leaves alone, and then plain brightness."""
    hues = np.linspace(0, 2 * np.pi, 18, endpoint=False)[:, None] - 2 * np.pi / 3 * np.arange(3)
    chroma = np.round(26 * np.cos(hues))
    chroma[:, 1] -= chroma.sum(axis=1)
    rows = [(*(hue - bias), 40) for hue in chroma for bias in (0, 1, 2, 4, 6)]
    return np.array(rows + [(1, 2, 1, 4 * level) for level in (30, 60, 100, 150, 200)], np.int32)


def choose_colour_planes(shelf: Shelf, strength: float, rng: np.random.Generator) -> tuple[ColourPlane, ...]:
    """Add tests one by one, each time the one that leaves least doubt about what a pixel belongs to."""
    objects = rng.choice(shelf.objects, _PIXELS)
    poses = object_poses(objects)
    within, around = rng.uniform(-0.4, 0.4, (_PIXELS, 2)), rng.uniform(-0.8, 0.8, (_PIXELS, 2))
    around *= np.maximum(0.55 / np.abs(around).max(axis=1, keepdims=True), 1)
    places = np.concatenate(
        [moved(poses, np.tile(within, 2)), moved(poses, np.tile(around, 2)), anywhere(shelf, poses, rng)]
    )
    # An object's upper and lower halves often differ, as a helmet and the face under it do.
    parts = 2 + 2 * (objects["label"] % _MOST_LABELS) + (within[:, 1] > 0)
    classes = np.concatenate([parts, np.repeat([0, 1], _PIXELS)])
    candidates = _candidates()
    passed = candidates[:, :3] @ colours_at(shelf, draw_shots(places, strength, rng)) > candidates[:, 3:]

    def uncertainty(codes: np.ndarray) -> float:
        counts = np.bincount(codes * 32 + classes, minlength=32 * 16).reshape(16, 32) + 1e-9
        return -float((counts * np.log(counts / counts.sum(axis=1, keepdims=True))).sum())

    chosen: list[int] = []
    for bit in range(BITS):
        if bit % 4 == 0:  # a table reads each plane alone
            codes = np.zeros(len(classes), np.int64)
        left = [index for index in range(len(candidates)) if index not in chosen]
        chosen.append(min(left, key=lambda index: uncertainty(2 * codes + passed[index])))
        codes = 2 * codes + passed[chosen[-1]]
    return tuple(
        ColourPlane(tuple(map(ColourTest._make, four)))
        for four in candidates[chosen].reshape(-1, 4, 4).tolist()
    )
