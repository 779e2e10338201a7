"""COCO files: results with a data set's ids, and a new data set to correct and train on."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bitspot.detectors.files import write_atomically
from bitspot.images import read_header
from bitspot.scanning.detections import Detections
from bitspot.scanning.inputs import Source
from bitspot.scanning.outputs import prepare

_MOST_FOLDERS = 16


class Ids(NamedTuple):
    images: dict[str, Any]  # by a source's name
    categories: dict[str, Any]  # by label


def as_results(rows: Iterable[dict[str, Any]], ids: Ids) -> Iterator[str]:
    yield "["
    for number, row in enumerate(rows):
        result = {
            "image_id": ids.images[row["image"]],
            "category_id": ids.categories[row["label"]],
            "bbox": [row["x"], row["y"], row["width"], row["height"]],
            "score": row["score"],
            "confidence": row["confidence"],
        }
        yield f"{',' if number else ''}\n{json.dumps(result)}"
    yield "\n]\n"


def check_new(path: Path) -> None:
    if os.path.lexists(path):
        raise ValueError(f"{path} exists, and may hold corrected labels; choose another name, or delete it")
    prepare(path.parent)


def save_labels(path: str | Path, found: Mapping[Any, Detections], labels: Sequence[str]) -> None:
    """Write a COCO data set from the detections of each image file. An existing file is never replaced.

    It has no scores, so it is read as truth: correct it first.
    """
    path = Path(path).expanduser()
    check_new(path)
    categories = {label: number for number, label in enumerate(labels, 1)}
    images, annotations = [], list[dict[str, Any]]()
    for number, (file, boxes) in enumerate(found.items(), 1):
        header = read_header(file)
        size = {"width": header.width, "height": header.height}
        images.append({"id": number, "file_name": _relative(file, path.parent), **size})
        for label, note in _annotations(boxes, header.width, header.height):
            ids = {"id": len(annotations) + 1, "image_id": number, "category_id": categories[label]}
            annotations.append(ids | note)
    document = {
        "info": {"description": "Boxes found by bitspot"},
        "licenses": [],
        "categories": [
            {"id": number, "name": name, "supercategory": ""} for name, number in categories.items()
        ],
        "images": images,
        "annotations": annotations,
    }
    write_atomically(path, json.dumps(document).encode() + b"\n")


def _annotations(found: Detections, width: int, height: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Labelling tools want boxes inside the image. A turned box becomes the upright one around it."""
    corners = np.rint(found.corners).astype(int).clip(0, (width, height))
    starts, ends = corners.min(axis=1), corners.max(axis=1)
    for label, start, (across, down) in zip(
        found.labels, starts.tolist(), (ends - starts).tolist(), strict=True
    ):
        if across and down:
            yield (
                label,
                {"bbox": [*start, across, down], "area": across * down, "iscrowd": 0, "segmentation": []},
            )


def _relative(file: str | Path, folder: Path) -> str:
    file = Path(file).absolute()
    file, folder = file.parent.resolve() / file.name, folder.resolve()
    return Path(os.path.relpath(file, folder) if file.drive == folder.drive else file).as_posix()


def find_ids(path: Path, sources: Sequence[Source], labels: Sequence[str]) -> tuple[list[Source], Ids]:
    """Return the sources, with a problem for each that a COCO file lacks, and that file's ids."""
    from bitspot.datasets.fields import read_text

    text, by_ending = read_text(str(path)), defaultdict(list)
    try:
        document = json.loads(text)
        known = {category["name"].strip().casefold(): category["id"] for category in document["categories"]}
        for image in document["images"]:
            for ending in _endings(image["file_name"]):
                by_ending[ending].append((image["id"], ending == _endings(image["file_name"])[0]))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise ValueError(f"{path} is not a COCO file with named images and categories") from None
    if missing := [label for label in labels if label.casefold() not in known]:
        raise ValueError(f"{path} has no category {missing[0]!r}, only {', '.join(known)}")
    kept, images = [], {}
    for source in sources:
        # The file's names may be relative to any folder, so the longest common ending decides.
        fits = next((by_ending[end] for end in _endings(source.place) if end in by_ending), [])
        best = [number for number, whole in fits if whole] or [number for number, _ in fits]
        if len(best) == 1:
            images[source.name] = best[0]
        elif not source.problem:
            source = source._replace(problem=f"{source.name}: {path} lists {len(best)} images of that name")
        kept.append(source)
    return kept, Ids(images, {label: known[label.casefold()] for label in labels})


def _endings(path: str) -> list[str]:
    """For a/b/c, return a/b/c, b/c and c."""
    parts = path.casefold().replace("\\", "/").split("/")[-_MOST_FOLDERS:]
    return ["/".join(parts[first:]) for first in range(len(parts))]
