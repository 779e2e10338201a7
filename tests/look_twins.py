"""A slow, obvious version of the second look. It shares no code with the product."""

import numpy as np

from tests import twins


def places(start, end, context, cells, count):
    """Return `count` samples' positions along one axis, and their step, in 1/256 px."""
    step = (end - start) * context // cells
    return 8 * (start + end) - (count - 1) * step // 2 + step * np.arange(count), step


def grey_patch(grey, xs, ys, area):
    octave = 0
    while min(grey.shape) >= 2 and area // 4**octave >= 460**2:
        grey, octave = twins.halve(grey), octave + 1

    def weights(positions, side):
        inside = np.clip(positions // 2**octave - 128, 0, 256 * (side - 1))
        return np.maximum(256 - abs(inside[:, None] - 256 * np.arange(side)), 0)

    return (weights(ys, grey.shape[0]) @ grey @ weights(xs, grey.shape[1]).T + 32768) // 65536


def ladder(value, rung, growth):
    rungs = [rung]
    while len(rungs) < 15:
        rungs.append(rungs[-1] * growth // 16)
    return sum(value >= rung for rung in rungs)


def outputs(model, image, box):
    """One look at a box of left, top, right and bottom in 1/16 px."""
    look, (grey, colour), (left, top, right, bottom) = model.look, twins.split(image), box
    cells, margin = 8 * look.block, max(plane.reach for plane in look.planes)
    (xs, across), (ys, down) = (
        places(*ends, look.context, cells, cells + 2 * margin) for ends in ((left, right), (top, bottom))
    )
    patch = grey_patch(grey.astype(int), xs, ys, across * down)
    patch -= (patch.sum() + patch.size // 2) // patch.size
    contrast = 16 * abs(patch).sum() // patch.size
    patch = np.clip(128 + (patch * (16 * 256 * 40 // (contrast + 32)) + 128) // 256, 0, 255)
    planes = [*twins.codes(patch, look.planes, margin), patch[margin:-margin, margin:-margin] // 16]
    rows, columns = (
        np.clip(at[margin:-margin] // 256, 0, side - 1) // 2 * 2
        for at, side in zip((ys, xs), grey.shape, strict=True)
    )
    for plane in model.colour_planes:
        pixels = colour[np.ix_(rows, columns)]
        planes.append(sum((pixels @ (b, g, r) > t) << bit for bit, (r, g, b, t) in enumerate(plane.tests)))
    whole = [ladder(256 * (right - left) // (bottom - top), 76, 19), ladder(contrast, 24, 21)]
    planes, active = np.array(planes), []
    for z in range(64):
        y, x = (look.block * int(f"{z:06b}"[axis::2], 2) for axis in (0, 1))
        codes = [*planes[:, y : y + look.block, x : x + look.block].ravel(), *whole]
        active.append(look.table[range(len(codes)), codes].sum(axis=0, dtype=int) + look.bias)
    for layer in look.layers:
        sums = np.clip(active, 0, 127).reshape(-1, len(layer.weights)) @ layer.weights.astype(int)
        active = (sums + 2**layer.shift // 2) // 2**layer.shift + layer.biases
    return active[0]


def within(box, shape):
    limits = 16 * np.array(shape[::-1])
    start = np.clip(box[:2], 0, limits - 16)
    return np.concatenate([start, np.clip(box[2:], start + 16, limits)])


def overlaps(a, b, tenths):
    shared = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0).prod()
    return 10 * shared > tenths * ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)


def boxes(model, image, candidates):
    """Return (x, y, width, height, score, label) for every box, best first, from `twins.candidates`."""
    shape, alive = twins.split(image)[0].shape, []
    for index, row in enumerate(
        candidates[: max(model.look.candidates * shape[0] * shape[1] // (640 * 480), 12)]
    ):
        start = row[:2] - row[2:4] // 2
        alive.append({"index": index, "box": within(np.append(start, start + row[2:4]), shape), "totals": 0})
    for looks in range(1, model.look.looks + 1):
        for one in alive:
            box, said = one["box"], outputs(model, image, one["box"].tolist())
            one["box"] = within(
                box + np.clip(said[:4], -256, 256) * np.tile(box[2:] - box[:2], 2) // 512, shape
            )
            one["totals"] = one["totals"] + np.clip(said[4:], -1023, 1023)
            one["label"], one["score"] = one["totals"].argmax(), one["totals"].max() // looks
        free = sorted(
            (one for one in alive if one["score"] > 0), key=lambda one: (-one["score"], one["index"])
        )
        alive, last = [], looks == model.look.looks
        while free:
            seed, members, rest = free[0], [], []
            for one in free:
                if one["label"] == seed["label"]:
                    (members if overlaps(seed["box"], one["box"], 4 if last else 6) else rest).append(one)
                else:
                    rival = model.labels[one["label"]].rivals == model.labels[seed["label"]].rivals
                    rest += [] if last and rival and overlaps(seed["box"], one["box"], 6) else [one]
            weights = np.array([one["score"] ** 2 // 256 + 1 for one in members])
            seed["box"] = (2 * weights @ [one["box"] for one in members] + weights.sum()) // (
                2 * weights.sum()
            )
            alive, free = [*alive, seed], rest
    rows = [(*in_pixels(one["box"], model.look.aspect), one["score"], one["label"]) for one in alive]
    return np.array(rows, int).reshape(-1, 6)


def in_pixels(box, aspect):
    if not aspect:
        corners = (box + 8) // 16
        return *corners[:2], *(corners[2:] - corners[:2])
    width = (box[2] - box[0] + (box[3] - box[1]) * 256 // aspect) // 2
    size = np.maximum((np.array([width, width * aspect // 256]) + 8) // 16, 1)
    return *(((box[:2] + box[2:]) // 2 - 8 * size + 8) // 16), *size
