"""Apple's Create ML: a JSON list of images, whose boxes are given by their centres."""

from typing import Any

from bitspot.datasets.fields import first_record, label_name, mapping, number, records, refuse_scores
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.records import Entry, Mark

_IMAGE_KEYS = ("image", "imagefilename", "imageFilename", "imageFileName", "path")


def _name(record: dict[str, Any]) -> str | None:
    return next((record[key] for key in _IMAGE_KEYS if isinstance(record.get(key), str)), None)


def _boxes(record: object) -> Any:
    return mapping(record).get("annotations", mapping(record).get("annotation"))


def matches(file: LabelFile) -> bool:
    if not _name(first := first_record(file.json)) or not isinstance(_boxes(first), list):
        return False
    box = next(filter(None, (first_record(_boxes(record)) for record in file.json)), None)
    return box is None or "coordinates" in box


def read(file: LabelFile) -> list[Entry]:
    entries = []
    sidecar = len(file.json) == 1 and bool(file.tree.twins(file.path))  # as labelImg saves it
    for record in records(file.json, "the file"):
        entry = Entry(file.path, name=_name(record) or "?", sidecar=sidecar)
        for box in records(_boxes(record), "annotations"):
            refuse_scores(file.path, None, (box.get("confidence"), box.get("score")))
            with entry.reading():
                values = [
                    number(mapping(box.get("coordinates")).get(key)) for key in ("x", "y", "width", "height")
                ]
                entry.marks.append(Mark.centred(label_name(box.get("label")), values, False, None))
        entries.append(entry)
    return entries
