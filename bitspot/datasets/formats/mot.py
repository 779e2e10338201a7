"""MOTChallenge, which CVAT writes too: gt/gt.txt, for the frames in img1/."""

import os
import re

from bitspot.datasets.class_names import Names, class_name, read_names
from bitspot.datasets.fields import is_number, number, read_text, refuse_scores
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.records import DetectorOutput, Entry, Mark
from bitspot.datasets.tree import stem
from bitspot.images import is_image_name

_CLASSES = (
    "pedestrian,person on vehicle,car,bicycle,motorbike,non motorized vehicle,static person,distractor,"
    "occluder,occluder on the ground,occluder full,reflection,crowd"
)
_LIKE_PEDESTRIANS = ("person on vehicle", "static person", "distractor", "reflection", "crowd")


def matches(file: LabelFile) -> bool:
    if file.name.lower() not in ("gt.txt", "det.txt"):
        return False
    return any(6 <= len(words) <= 10 and all(map(is_number, words)) for words in file.head_words)


def read(file: LabelFile) -> list[Entry]:
    if file.name.lower() == "det.txt":
        raise DetectorOutput(file.path)
    listed = os.path.join(file.folder, "labels.txt")
    names = read_names(listed) if os.path.isfile(listed) else {}
    frames = {frame: Entry(file.path, image=image) for frame, image in _frames(file).items()}
    strays = Entry(file.path)
    for line, words in file.words():
        if line == 1 and not any(map(is_number, words)):
            continue  # a header
        entry = frames.get(number(words[0]), strays) if is_number(words[0]) else strays
        with entry.reading(line):
            if entry is strays:
                raise ValueError(f"there is no image of frame {words[0]}")
            refuse_scores(file.path, line, words[6:7])
            entry.marks.append(_mark(words, names, line))
    return [*frames.values(), strays]


def _frames(file: LabelFile) -> dict[float, str]:
    """Frames count from 1. Their files are named so, or else are in order."""
    sequence = os.path.dirname(file.folder) if os.path.basename(file.folder).lower() == "gt" else file.folder
    settings = os.path.join(sequence, "seqinfo.ini")
    stated = os.path.isfile(settings) and re.search(r"(?im)^imDir *= *(.*\S)", read_text(settings))
    for folder in (stated[1] if stated else "img1", "images", "img", ""):
        if images := list(
            filter(is_image_name, file.tree.files_in(os.path.normpath(f"{sequence}/{folder}")))
        ):
            break
    else:
        raise file.error(None, f"there are no frames in {os.path.join(sequence, 'img1')}")
    for pattern, first in ((r"(\d{1,9})", 1), (r"frame_(\d{6})", 0)):  # the second is CVAT's
        if len(found := [m for image in images if (m := re.fullmatch(pattern, stem(image)))]) == len(images):
            counts = [int(match[1]) for match in found]
            shift = 1 - min(first, *counts)
            return {count + shift: image for count, image in zip(counts, images, strict=True)}
    images.sort(key=lambda image: re.sub(r"\d+", lambda digits: digits[0].zfill(12), image))
    return dict(enumerate(images, 1))


def _mark(words: list[str], names: Names, line: int) -> Mark:
    if len(words) < 6:
        raise ValueError("expected a frame, a track, x, y, width and height")
    x, y, width, height = map(number, words[2:6])
    counted, kind, visible = words[6:9] + ["1", "-1", "1"][len(words) - 6 :]
    if len(words) == 10 and not names:  # the 2015 layout ends with a place in the world
        kind, visible = "-1", "1"
    label = class_name(
        "1" if number(kind) == -1 else kind, names or dict(enumerate(_CLASSES.split(","))), first=1
    )
    ignore = number(counted) == 0 or number(visible) == 0
    return Mark("" if ignore and label in _LIKE_PEDESTRIANS else label, x, y, width, height, ignore, line)
