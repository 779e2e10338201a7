"""A data set at a glance: its counts, and a sheet of training windows."""

from collections import defaultdict
from typing import Any

import numpy as np

from bitspot.datasets.records import Dataset

SHEET_LABELS = 12
_SHEET_WIDTH, _TILE_SIDE, _ROWS, _GAP, _CAPTION = 1200, 80, 4, 4, 28


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Counts, box sizes (smallest, median, largest), notes and problems, ready for JSON."""
    sizes = defaultdict(list)
    for photo in dataset.photos:
        for box in photo.boxes:
            if not box.ignore:
                sizes[box.label].append((box.width, box.height))
    spreads = {label: np.percentile(sizes[label], (0, 50, 100), axis=0).round(1) for label in dataset.labels}
    return {
        "format": dataset.format,
        "split": dataset.split,
        "images": len(dataset.photos),
        "images_without_objects": sum(all(box.ignore for box in photo.boxes) for photo in dataset.photos),
        "boxes": {label: len(sizes[label]) for label in dataset.labels},
        "ignore_regions": sum(box.ignore for photo in dataset.photos for box in photo.boxes),
        "sizes": {
            label: {"width": spread[:, 0].tolist(), "height": spread[:, 1].tolist()}
            for label, spread in spreads.items()
        },
        "notes": dataset.notes,
        "problems": [problem._asdict() for problem in dataset.problems],
    }


def draw_sheet(dataset: Dataset, labels: list[str], size: tuple[int, int] | None) -> np.ndarray:
    """A grey picture with a band of enlarged training windows for each label."""
    from PIL import Image, ImageDraw

    from bitspot.ga.preview import preview_patches

    bands = []
    for label in labels:
        patches = preview_patches(dataset.photos, label, size)
        height, width = patches.shape[1:]
        caption = Image.new("L", (_SHEET_WIDTH, _CAPTION), 255)
        ImageDraw.Draw(caption).text((_GAP, 6), f"{label}: {width}x{height} cells", fill=0, font_size=16)
        bands += [np.asarray(caption), *_rows(patches)]
    return np.vstack(bands)


def _rows(patches: np.ndarray) -> list[np.ndarray]:
    zoom = max(1, round(_TILE_SIDE / max(patches.shape[1:])))
    tiles = patches.repeat(zoom, axis=1).repeat(zoom, axis=2)
    tiles = np.pad(tiles, ((0, 0), (0, _GAP), (_GAP, 0)), constant_values=255)
    across = _SHEET_WIDTH // tiles.shape[2]
    rows = [np.hstack(list(tiles[i : i + across])) for i in range(0, len(tiles), across)][:_ROWS]
    return [np.pad(row, ((0, 0), (0, _SHEET_WIDTH - row.shape[1])), constant_values=255) for row in rows]
