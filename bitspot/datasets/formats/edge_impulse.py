"""Edge Impulse: info.labels for a whole export, or bounding_boxes.labels for one folder."""

from typing import Any

from bitspot.datasets.fields import first_record, label_name, mapping, number, records, refuse_scores, text_of
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.parts import part_stated
from bitspot.datasets.records import Entry, Mark


def matches(file: LabelFile) -> bool:
    document = mapping(file.json)
    sample = first_record(document.get("files"))
    described = "path" in sample and not sample.keys().isdisjoint(("category", "boundingBoxes"))
    return described or isinstance(document.get("boundingBoxes"), dict)


def read(file: LabelFile) -> list[Entry]:
    if isinstance(by_name := file.json.get("boundingBoxes"), dict):
        return [_entry(file.path, name, boxes) for name, boxes in by_name.items()]
    entries = []
    for sample in records(file.json["files"], "files"):
        entry = _entry(file.path, text_of(sample.get("path")) or "?", sample.get("boundingBoxes"))
        # "split" leaves the choice to the uploader, so nobody has set the image aside.
        entry.part = (
            "train" if sample.get("category") == "split" else part_stated(sample.get("category")) or None
        )
        entry.labelled = "boundingBoxes" in sample
        entries.append(entry)
    return entries


def _entry(file: str, name: str, boxes: Any) -> Entry:
    entry = Entry(file, name=name)
    for box in records(boxes, "boundingBoxes"):
        refuse_scores(file, None, (box.get("value"), box.get("score"), box.get("confidence")))
        with entry.reading():
            x, y, width, height = (number(box.get(key)) for key in ("x", "y", "width", "height"))
            entry.marks.append(Mark(label_name(box.get("label")), x, y, width, height, False, None))
    return entry
