"""COCO: one JSON file of images, annotations and categories."""

from typing import Any

from bitspot.datasets.fields import (
    first_record,
    flag,
    label_name,
    mapping,
    number,
    numbers,
    points,
    records,
    refuse_scores,
    stated_size,
    text_of,
)
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.parts import part_stated
from bitspot.datasets.records import DEFAULT_LABEL, DetectorOutput, Entry, Mark


def matches(file: LabelFile) -> bool:
    document = mapping(file.json)
    is_results = {"bbox", "score"} <= first_record(file.json).keys()
    return is_results or ("images" in document and ("annotations" in document or "categories" in document))


def read(file: LabelFile) -> list[Entry]:
    if isinstance(file.json, list):
        raise DetectorOutput(file.path)
    annotations = file.numbered("annotations", "image_id")
    # The test part's image_info, and captions, say nothing about boxes.
    labelled = "annotations" in file.json and not (
        annotations and all("caption" in note or "segments_info" in note for _, note in annotations)
    )
    entries, strays = _images(file, labelled), Entry(file.path)
    names: dict[str, Any] = {}
    for category in records(file.json.get("categories"), "categories"):
        if names.setdefault(identity := _identity(category.get("id")), category.get("name")) != category.get(
            "name"
        ):
            raise file.error(None, f"two categories have the id {identity}, so their boxes are mixed up")
    labels: dict[str, str] = {}
    for index, (line, annotation) in enumerate(annotations if labelled else (), 1):
        entry = entries.get(_identity(annotation.get("image_id")), strays)
        extras = {**mapping(annotation.get("attributes")), **annotation}
        refuse_scores(file.path, line, (extras.get("score"), extras.get("confidence")))
        try:
            if entry is strays:
                raise ValueError(f"no image has the id {_identity(annotation.get('image_id'))}")
            identity = _identity(annotation.get("category_id"))
            if identity not in labels:
                if names and identity not in names:
                    raise ValueError(f"no category has the id {identity}")
                labels[identity] = label_name(names.get(identity, identity.strip("?") or DEFAULT_LABEL))
            entry.marks.append(_mark(extras, labels[identity], line))
        except ValueError as error:
            entry.complain(line, f"annotation {_identity(annotation.get('id', index))}: {error}")
    return [*entries.values(), strays]


def _identity(value: Any) -> str:
    """Converters mix 7, 7.0 and "7"."""
    return str(value).removesuffix(".0") if isinstance(value, int | float | str) else "?"


def _images(file: LabelFile, labelled: bool) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for line, image in file.numbered("images", "file_name"):
        if (identity := _identity(image.get("id"))) in entries:
            raise file.error(line, f"two images have the id {identity}, so their boxes are mixed up")
        name = text_of(image.get("file_name")) or text_of(image.get("coco_url"))
        entry = entries[identity] = Entry(file.path, line, name, labelled=labelled)
        entry.size = stated_size(image.get("width"), image.get("height"))
        stated = (part_stated(image[key]) for key in ("split", "subset", "set", "partition") if key in image)
        entry.part = next(filter(None, stated), None)
        if name is None:
            entry.complain(line, f"image {identity} has no file_name")
    return entries


def _mark(annotation: dict[str, Any], label: str, line: int | None) -> Mark:
    ignore = any(flag(annotation[key]) for key in ("iscrowd", "ignore", "difficult") if key in annotation)
    if not annotation.get("bbox"):
        return Mark.around(label, points(annotation.get("segmentation")), ignore, line)
    box = numbers(annotation["bbox"])
    if len(box) != 4:
        raise ValueError(f"bbox has {len(box)} numbers, not x, y, width and height")
    if annotation.get("bbox_mode") == 0:  # Detectron2's mark for corners
        return Mark.around(label, box, ignore, line)
    mark = Mark(label, box[0], box[1], box[2], box[3], ignore, line)
    # CVAT writes the box as it was before it was turned.
    return mark.turned(number(mapping(annotation.get("attributes")).get("rotation") or 0))
