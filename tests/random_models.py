"""Seeded random frames and models, for comparing one implementation with another."""

from dataclasses import replace

import numpy as np
from bitspot.detectors.look import Layer, Look, code_count
from bitspot.detectors.model import Label, Model, Table
from bitspot.lbp.planes import ColourPlane, ColourTest, Comparison, Plane


def random_frame(rng, largest=90):
    height, width = rng.integers(1, largest, 2)
    coarse = rng.integers(0, 256, (height // 5 + 1, width // 5 + 1)).repeat(5, 0).repeat(5, 1)
    return np.clip(coarse[:height, :width] + rng.integers(-20, 20, (height, width)), 0, 255).astype(np.uint8)


def random_colour_frame(rng, largest=90):
    """BGR, in which each channel is another arrangement of one grey frame."""
    grey = random_frame(rng, largest)
    return np.dstack([grey, np.roll(grey, 2, axis=1), grey[::-1]])


def random_colour_plane(rng):
    """Each threshold lies near a middling pixel's sum, so that its bit varies."""
    weights = rng.integers(-32, 33, (4, 3)).tolist()
    return ColourPlane(
        tuple(ColourTest(*one, 128 * sum(one) + int(rng.integers(-999, 999))) for one in weights)
    )


def random_planes(rng):
    def comparison(reach):
        return Comparison(*rng.integers(-reach, reach + 1, 4).tolist(), int(rng.choice([0, 3, 10, 40, 200])))

    reach = rng.integers(1, 5)
    return tuple(
        Plane(tuple(comparison(reach) for _ in range(4)), bool(rng.integers(2)))
        for _ in range(rng.integers(1, 5))
    )


def random_table(rng, label, planes, largest, most_cells, like=None):
    """Bounds sit near a random window's running score, so that windows stop at every stage and some pass."""
    window = like.window if like else tuple(rng.integers(4, largest + 1, 2).tolist())
    overhang = like.overhang if like else tuple(int(rng.integers(side // 2)) for side in window)
    box_width = like.box[0] if like else int(window[0] * rng.integers(128, 300))
    count = int(rng.integers(1, most_cells))
    cells = rng.integers(0, (planes, *window, 65536), (count, 4)).astype(np.uint16)
    done = np.minimum(np.arange(8, count + 8, 8), count)
    bounds = np.clip(done / 2 + np.sqrt(done) * rng.uniform(-1, 0.1, len(done)), 0, count)
    bounds[-1] = min(count, count / 2 + np.sqrt(count) * rng.uniform(0, 1))
    box = (box_width, int(window[1] * rng.integers(128, 300)))
    usual = tuple(np.sort(rng.integers(1, 40, 2)).tolist()) if rng.integers(2) else None
    min_size = like.min_size if like else window[0] + int(rng.integers(8))
    return Table(label, window, overhang, box, min_size, cells, bounds.astype(np.uint16), usual)


def random_model(rng, largest=16, most_cells=300, mixed=False, colour=False):
    """With `mixed`, tables differ in shape, a label may have several, and levels may be skipped.

    With `colour`, one or two colour planes stand among the grey ones.
    """
    planes = random_planes(rng)
    for _ in range(rng.integers(1, 3) if colour else 0):
        place = rng.integers(len(planes) + 1)
        planes = (*planes[:place], random_colour_plane(rng), *planes[place:])
    labels = tuple(Label(f"thing {index}", int(rng.integers(2))) for index in range(rng.integers(1, 4)))
    owners = [*range(len(labels)), *rng.integers(len(labels), size=mixed * rng.integers(3)).tolist()]
    tables = []
    for label in owners:
        like = tables[0] if tables and not mixed else None
        tables.append(random_table(rng, label, len(planes), largest, most_cells, like))
    return Model(planes, labels, tuple(tables), int(rng.integers(1, 4)) if mixed else 1)


def with_random_look(model, rng):
    """Shifts keep the activations in use, so that some boxes are dropped, and the rest move and merge."""
    planes, block = (
        tuple(plane._replace(smooth=False) for plane in random_planes(rng)),
        int(rng.integers(1, 4)),
    )
    hidden = [[(128, 32), (512, 64)], [(128, 16), (64, 48), (192, 32)], [(2048, 16)]][rng.integers(3)]
    shapes = [(*shape, 7, round(np.log2(3 * shape[0] ** 0.5))) for shape in hidden]
    layers = [
        Layer(
            rng.integers(-most - 1, most + 1, (inputs, outputs), np.int8),
            rng.integers(10, 60, outputs, np.int16),
            shift,
        )
        for inputs, outputs, most, shift in (*shapes, (hidden[-1][1], 4 + len(model.labels), 127, 8))
    ]
    for layer in layers[:-1]:
        layer.weights[::2][layer.weights[::2] < -6] += 8  # a mean of 0
    table = rng.integers(-7, 8, (code_count(len(planes) + len(model.colour_planes), block), 16, 32), np.int8)
    settings = (int(rng.integers(1, 4)), int(rng.integers(1, 2000)))
    bias = rng.integers(-20, 100, 32, np.int8)
    context, aspect = int(rng.integers(14, 33)), int(rng.choice([0, 0, 0, 256, 16, 300, 4096]))
    return replace(model, look=Look(planes, block, context, table, bias, tuple(layers), *settings, aspect))


def reshaped(model, box_width=None, **fields):
    """Return the model with these fields changed in every table."""
    tables = (replace(t, box=(box_width or t.box[0], t.box[1]), **fields) for t in model.tables)
    return replace(model, tables=tuple(tables))
