"""CVAT's own XML, for images and for video. A video's frames must have been exported as images."""

import os
import re
from xml.etree.ElementTree import Element

from bitspot.datasets.fields import flag, label_name, number, refuse_scores, stated_size
from bitspot.datasets.label_file import LabelFile, line_of
from bitspot.datasets.parts import part_stated
from bitspot.datasets.records import Entry, Mark
from bitspot.datasets.tree import stem


def matches(file: LabelFile) -> bool:
    return file.xml.tag == "annotations" and any(item.tag in ("image", "track", "meta") for item in file.xml)


def read(file: LabelFile) -> list[Entry]:
    entries = []
    task_part = part_stated(file.xml.findtext("meta/*/subset"))
    for image in file.xml.iterfind("image"):
        entry = _entry(file, image, image.get("name", ""), task_part)
        entry.size = stated_size(image.get("width"), image.get("height"))
        for shape in image:
            _add(entry, shape, shape.get("label"))
        entries.append(entry)
    return entries + _tracks(file, task_part)


def _entry(file: LabelFile, item: Element, name: str, task_part: str) -> Entry:
    subset = item.get("subset", "")
    if subset and os.path.isdir(os.path.join(file.folder, "images", subset)):  # a project's export
        name = f"images/{subset}/{name}"
    return Entry(file.path, line_of(item), name or "?", part=part_stated(subset) or task_part or None)


def _tracks(file: LabelFile, task_part: str) -> list[Entry]:
    frames: dict[tuple[str, str], Entry] = {}
    for track in file.xml.iterfind("track"):
        for shape in track:
            name = f"frame_{int(number(shape.get('frame'))):06}"
            if (key := (track.get("subset", ""), name)) not in frames:
                frames[key] = _entry(file, track, name, task_part)
            if not flag(shape.get("outside")):
                _add(frames[key], shape, track.get("label"))
    if frames:  # the file leaves out the frames that no track crosses
        named = {name for _, name in frames}
        for image in file.tree.files_in(os.path.join(file.folder, "images")):
            if re.fullmatch(r"frame_\d{6}", stem(image)) and stem(image) not in named:
                frames["", stem(image)] = Entry(file.path, image=image, part=task_part or None)
    size = stated_size(*(file.xml.findtext(f"meta//original_size/{side}") for side in ("width", "height")))
    for entry in frames.values():
        entry.size = None if file.xml.find("meta/project") is not None else size
    return list(frames.values())


def _add(entry: Entry, shape: Element, label: str | None) -> None:
    if shape.tag == "tag":  # of the whole image
        return
    extras = {item.get("name", "").lower(): item.text for item in shape.iterfind("attribute")}
    refuse_scores(entry.file, line := line_of(shape), (extras.get("score"), extras.get("confidence")))

    def values(*names: str) -> list[float]:
        return [number(shape.get(name)) for name in names]

    with entry.reading(line):
        name = label_name(label)
        ignore = any(
            flag(extras.get(key)) for key in ("ignore", "ignored", "difficult", "iscrowd", "is_crowd")
        )
        if shape.tag == "box":
            mark = Mark.around(name, values("xtl", "ytl", "xbr", "ybr"), ignore, line)
        elif shape.tag == "ellipse":
            x, y, across, down = values("cx", "cy", "rx", "ry")
            mark = Mark.centred(name, (x, y, 2 * across, 2 * down), ignore, line)
        elif shape.tag == "mask":
            x, y, width, height = values("left", "top", "width", "height")
            mark = Mark(name, x, y, width, height, ignore, line)
        elif shape.tag == "polygon":
            pairs = (pair.partition(",") for pair in shape.get("points", "").split(";"))
            mark = Mark.around(name, [number(value) for x, _, y in pairs for value in (x, y)], ignore, line)
        else:
            raise ValueError(f"a {shape.tag} outlines no object")
        entry.marks.append(mark.turned(number(shape.get("rotation") or 0), oval=shape.tag == "ellipse"))
