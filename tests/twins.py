"""Slow, obvious versions of the scan, from pixels to boxes. They share no code with the product."""

import math

import numpy as np

ONE = 4096


def halve(grey):
    height, width = grey.shape[0] // 2, grey.shape[1] // 2
    return (grey[: 2 * height, : 2 * width].astype(int).reshape(height, 2, width, 2).sum((1, 3)) + 2) // 4


def blend_rows(image, ratio, first, count):
    size = len(image)
    rows = []
    for position in range(first, first + count):
        span = min(max(ratio, ONE), size * ONE)
        start = min(max(position * ratio + (ratio - span) // 2, 0), size * ONE - span)
        edges = np.clip(np.arange(size + 1) * ONE - start, 0, span)
        weights = np.diff((edges * 64 + span // 2) // span)
        rows.append((weights[weights > 0] @ image[weights > 0] + 32) // 64)
    return np.array(rows)


def level(grey, step, x, y, width, height):
    image = grey.astype(int)
    while step >= ONE * 1.875:
        image, step = halve(image), step // 2
    return blend_rows(blend_rows(image, step, y, height).T, step, x, width).T


def split(image):
    """Return the grey and the BGR of a grey, BGR or BGRA array, or of a pair of them."""
    if isinstance(image, tuple):
        return image[0], split(image[0] if image[1] is None else image[1])[1]
    colour = (np.dstack([image] * 3) if image.ndim == 2 else image[..., :3]).astype(int)
    return (colour @ (3735, 19235, 9798) + 16384) // 32768, colour


def colour_codes(colour, plane, step, x, y, width, height):
    rows, columns = (
        np.clip((2 * np.arange(first, first + count) + 1) * step // 8192, 0, side - 1) // 2 * 2
        for first, count, side in ((y, height, colour.shape[0]), (x, width, colour.shape[1]))
    )
    pixels = colour[np.ix_(rows, columns)]
    return sum(
        (pixels @ (b, g, r) > threshold) << bit for bit, (r, g, b, threshold) in enumerate(plane.tests)
    )


def smooth(image):
    """The outermost pixels of the result mean nothing."""
    for axis in (0, 1):
        ends = (np.roll(image, 1, axis) + np.roll(image, -1, axis) + 1) // 2
        image = (ends + image + 1) // 2
    return image


def codes(image, planes, margin):
    height, width = image.shape
    result = np.zeros((len(planes), height - 2 * margin, width - 2 * margin), int)
    for plane, out in zip(planes, result, strict=True):
        source = smooth(image.astype(int)) if plane.smooth else image.astype(int)
        for bit, (ax, ay, bx, by, threshold) in enumerate(plane.comparisons):
            a, b = (
                source[margin + y : height - margin + y, margin + x : width - margin + x]
                for x, y in ((ax, ay), (bx, by))
            )
            out += (a - b > threshold) << bit
    return result


def scores(model, table, image, step, columns, rows):
    """Return a table's scores, and where they passed every bound."""
    margin = 5
    (width, height), (left, top) = table.window, table.overhang
    (grey, colour), size = split(image), np.array([columns + width - 1, rows + height - 1])
    pixels = level(grey, step, -left - margin, -top - margin, *(size + 2 * margin))
    planes = np.array(
        [
            colour_codes(colour, plane, step, -left, -top, *size)
            if hasattr(plane, "tests")
            else codes(pixels, [plane], margin)[0]
            for plane in model.planes
        ]
    )
    total, alive = np.zeros((rows, columns), int), np.ones((rows, columns), bool)
    for done, (plane, x, y, word) in enumerate(table.cells.tolist(), 1):
        total += word >> planes[plane, y : y + rows, x : x + columns] & 1
        if done % 8 == 0 or done == len(table.cells):
            alive &= total >= table.bounds[(done - 1) // 8]
    return total, alive


def hits(model, image, levels):
    """Return (margin, level, row, column, table) for the best hits, best first."""
    found = []
    for index, (octave, ratio, grids) in enumerate(levels):
        for number, (table, (columns, rows)) in enumerate(zip(model.tables, grids, strict=True)):
            if columns:
                total, passed = scores(model, table, image, ratio << octave, columns, rows)
                for row, column in np.argwhere(passed).tolist():
                    found.append(
                        (int(total[row, column]) - int(table.bounds[-1]), index, row, column, number)
                    )
    return sorted(found, key=lambda hit: (-hit[0], *hit[1:]))[: 384 + split(image)[0].size // 64]


def gathered(model, levels, found):
    """Return the score, seed and mean box of every group before suppression, best first."""
    windows = []
    for margin, index, row, column, table in found:
        step = levels[index].ratio << levels[index].octave
        x = (2 * (column - model.tables[table].overhang[0]) + model.tables[table].window[0]) * step // 512
        y = (2 * (row - model.tables[table].overhang[1]) + model.tables[table].window[1]) * step // 512
        size = [side * step // 65536 for side in model.tables[table].box]
        low, high = model.tables[table].usual_sizes or (size[0] / 16, size[0] / 16)
        ratio = int(256 * min(1, size[0] / (16 * low), 16 * high / size[0]))
        share = max((ratio**2 // 256) ** 2 // 256, 32) / 256
        windows.append((x, y, *size, math.ceil(min(margin + 1, 127) ** 2 * share), index, table))
    free = np.array(windows).reshape(-1, 7)
    merged = []
    while len(free):
        seed = free[0]
        near = (abs(free[:, :2] - seed[:2]) <= seed[2:4] // 4).all(1)
        near &= (abs(free[:, 5] - seed[5]) <= 3 // model.level_stride) & (free[:, 6] == seed[6])
        weights = free[near, 4]
        mean = (2 * weights @ free[near, :4] + weights.sum()) // (2 * weights.sum())
        merged.append((weights.sum(), seed, mean))
        free = free[~near]
    return sorted(merged, key=lambda group: -group[0])


def candidates(model, levels, found):
    """Return (centre x, centre y, width, height, score, table) with the boxes in 1/16 px, best first."""
    return np.array(
        [(*mean, score, seed[6]) for score, seed, mean in gathered(model, levels, found)]
    ).reshape(-1, 6)


def groups(model, levels, found):
    """Return (x, y, width, height, score, table) for every group, best first."""
    family = np.array([model.labels[table.label].rivals for table in model.tables])
    kept, result = np.empty((0, 7), int), []
    for score, seed, mean in gathered(model, levels, found):
        near = (2 * abs(kept[:, :2] - seed[:2]) < np.maximum(kept[:, 2:4], seed[2:4])).all(1)
        if not (near & (family[kept[:, 6]] == family[seed[6]])).any():
            kept = np.vstack([kept, seed])
            size = np.maximum((mean[2:] + 8) // 16, 1)
            result.append((*((mean[:2] - 8 * size + 8) // 16), *size, score, seed[6]))
    return np.array(result).reshape(-1, 6)
