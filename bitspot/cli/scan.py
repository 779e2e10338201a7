"""`bitspot scan`."""

import json
from pathlib import Path
from typing import Annotated

import typer


def scan(
    inputs: list[Path],
    model: str = "eye",
    min_size: float | None = None,
    max_size: float | None = None,
    false_alarms: float | None = None,
    threshold: float | None = None,
    as_json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    """Find objects in images and folders."""
    from bitspot.detector import Detections, load
    from bitspot.images import list_images, read_grey
    from bitspot.jobs import map_jobs

    detector = load(model)
    paths = [path for name in inputs for path in (list_images(name) if name.is_dir() else [name])]

    def work(path: Path) -> Detections:
        return detector.detect(read_grey(path), min_size, max_size, false_alarms, threshold=threshold)

    for path, found in zip(paths, map_jobs(work, paths), strict=True):
        for box, score, label in zip(found.boxes.tolist(), found.scores.tolist(), found.labels, strict=True):
            place = dict(zip(("x", "y", "width", "height"), box, strict=True))
            row = {"image": str(path), "label": label, **place, "score": score}
            print(json.dumps(row) if as_json else " ".join(map(str, row.values())))
