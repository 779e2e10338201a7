"""Check each entry against its image, and turn it into a photo."""

from collections import Counter
from dataclasses import replace
from functools import cache, partial

from bitspot.datasets.records import Entry, Mark, Problem
from bitspot.ga.truth.photos import Box, Photo
from bitspot.images import EXIF_TURNS, Header, read_colour, read_grey, read_header

MAX_BOXES_AN_IMAGE = 100_000
_LEAST_INSIDE = 0.25  # of an object's area
_CROP_SLACK = 1.5  # a negative this much larger than every positive is a scene


def place(entries: list[Entry], problems: list[Problem], notes: list[str]) -> list[Photo]:
    """One photo for each readable image, sorted by path. Appends to `problems` and `notes`."""
    readable: list[tuple[Entry, str, Header]] = []
    header_of = cache(read_header)
    for entry in entries:
        problems += entry.problems
        if len(entry.marks) > MAX_BOXES_AN_IMAGE:
            raise ValueError(
                f"{entry.file}: an image has more than the limit of {MAX_BOXES_AN_IMAGE:,} boxes"
            )
        # An image whose every box is unreadable is not known to be a background.
        if entry.image and (entry.marks or not entry.problems):
            try:
                readable.append((entry, entry.image, header_of(entry.image)))
            except (ValueError, OSError) as error:
                text = getattr(error, "strerror", None) or str(error).removeprefix(f"{entry.image}: ")
                problems.append(Problem(entry.image, None, f"{text}; image left out"))

    shown = Counter(_frame(entry, header) for entry, _, header in readable if header.orientation != 1)
    # One tool labelled them all, so the photos that show its habit speak for those that do not.
    habit = "stored" if not shown["upright"] else "upright" if not shown["stored"] else None
    if not shown["upright"] and not shown["stored"]:
        habit = None
    boxes: dict[str, list[Box]] = {}
    sources: dict[tuple[str, Box], Entry] = {}  # another entry may repeat a box
    repeated = Counter(image for _, image, _ in readable)
    for entry, image, header in readable:
        frame = "upright" if header.orientation == 1 else _frame(entry, header) or habit
        if frame is None and entry.marks:
            frame = "stored" if entry.format == "imglab" else "upright"  # dlib does not read EXIF
            problems.append(Problem(entry.file, entry.line, _AMBIGUOUS.format(image, _FRAMES[frame])))
        found = _boxes(entry, header, frame == "stored", problems)
        if found or not entry.marks:
            if repeated[image] > 1:
                found = [box for box in found if sources.setdefault((image, box), entry) is entry]
            boxes.setdefault(image, []).extend(found)
    if shown["stored"]:
        notes.append(
            "Some photos were labelled without their EXIF rotation; their boxes were turned with them."
        )

    photos = [file_photo(image, tuple(boxes[image])) for image in _sorted(boxes)]
    if entries and entries[0].format == "crops":
        return _as_crops(photos, {image: header for _, image, header in readable})
    return photos


_FRAMES = {"upright": "the turned image, as viewers show it", "stored": "the pixels as stored"}
_AMBIGUOUS = (
    "{} has an EXIF rotation, and nothing shows whether it was labelled before or after turning; "
    "the boxes were put on {}. Check them with `bitspot data --sheet`"
)


def _sorted(paths: dict[str, list[Box]]) -> list[str]:
    return sorted(paths, key=lambda path: path.replace("\\", "/").split("/"))


def _frame(entry: Entry, header: Header) -> str | None:
    """Whether an EXIF-rotated photo was labelled "upright" or as "stored"; None if nothing shows it."""
    width, height = header.width, header.height
    if entry.format == "crops":
        return "upright"
    if EXIF_TURNS[header.orientation][0] and width != height:
        if entry.size:
            return "upright" if (entry.size[0] > entry.size[1]) == (width > height) else "stored"
        if entry.marks and not entry.fractions:
            right = max(max(mark.x, mark.x + mark.width) for mark in entry.marks) / 1.05
            bottom = max(max(mark.y, mark.y + mark.height) for mark in entry.marks) / 1.05
            upright, stored = right <= width and bottom <= height, right <= height and bottom <= width
            if upright != stored:
                return "upright" if upright else "stored"
    return "upright" if entry.format == "labelme" else None  # LabelMe turns a photo before it shows it


def _boxes(entry: Entry, header: Header, stored: bool, problems: list[Problem]) -> list[Box]:
    turn = EXIF_TURNS[header.orientation if stored else 1]
    width, height = (header.height, header.width) if turn[0] else (header.width, header.height)
    scale_x, scale_y = (width, height) if entry.fractions else (1.0, 1.0)
    if entry.marks and entry.size and not entry.fractions and entry.size != (width, height):
        scale_x, scale_y = width / entry.size[0], height / entry.size[1]
        resized = abs(scale_x / scale_y - 1) < 0.02
        text = f"labelled at {entry.size[0]:g}×{entry.size[1]:g}, but {entry.image} is {width}×{height}; "
        problems.append(
            Problem(entry.file, entry.line, text + ("boxes scaled" if resized else "image left out"))
        )
        if not resized:
            return []
    boxes = []
    for mark in entry.marks:
        box, fault = _checked(mark, scale_x, scale_y, width, height)
        if fault:
            problems.append(Problem(entry.file, mark.line, f"the {mark.label} box at {_place(mark)} {fault}"))
        if box:
            boxes.append(_turned(box, turn, header) if stored else box)
    return boxes


def _place(mark: Mark) -> str:
    return f"({mark.x:g}, {mark.y:g})"


def _checked(mark: Mark, scale_x: float, scale_y: float, right: int, bottom: int) -> tuple[Box | None, str]:
    label, x, y, width, height, ignore, _ = mark
    x, y, width, height = x * scale_x, y * scale_y, width * scale_x, height * scale_y
    if width < 0:
        x, width = x + width, -width
    if height < 0:
        y, height = y + height, -height
    if width < 0.999 or height < 0.999:
        return None, f"is {width:g}×{height:g} pixels; dropped"
    if x < 0 or y < 0 or x + width > right or y + height > bottom:
        left, top = max(x, 0.0), max(y, 0.0)
        inside_x, inside_y = min(x + width, right) - left, min(y + height, bottom) - top
        if inside_x <= 0 or inside_y <= 0:
            return None, "" if ignore else f"is outside the {right}×{bottom} image; dropped"
        if inside_x * inside_y < _LEAST_INSIDE * width * height:
            fault = "" if ignore else f"is mostly outside the {right}×{bottom} image; made an ignore region"
            return Box(label, left, top, inside_x, inside_y, True), fault
    # An object that overhangs the frame keeps its whole box: clipping would change its shape.
    return Box(label, x, y, width, height, ignore), ""


def _turned(box: Box, turn: tuple[bool, bool, bool], upright: Header) -> Box:
    transpose, across, down = turn
    if transpose:
        box = replace(box, x=box.y, y=box.x, width=box.height, height=box.width)
    x = upright.width - box.x - box.width if across else box.x
    return replace(box, x=x, y=upright.height - box.y - box.height if down else box.y)


def _as_crops(photos: list[Photo], headers: dict[str, Header]) -> list[Photo]:
    positives = [headers[photo.name] for photo in photos if photo.boxes]
    width = _CROP_SLACK * max((header.width for header in positives), default=0)
    height = _CROP_SLACK * max((header.height for header in positives), default=0)
    return [
        replace(photo, crop=headers[photo.name].width <= width and headers[photo.name].height <= height)
        for photo in photos
    ]


def file_photo(path: str, boxes: tuple[Box, ...] = ()) -> Photo:
    return Photo(path, partial(read_grey, path), boxes, read_colour=partial(read_colour, path))
