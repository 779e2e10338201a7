"""YOLO: a text file for each image, of boxes or polygons in fractions, and class names kept elsewhere."""

import contextlib
import os
from typing import NamedTuple

from bitspot.datasets.class_names import Names, agreed_names, class_name, folders_above, names_near
from bitspot.datasets.data_yaml import Settings, read_settings, settings_near
from bitspot.datasets.fields import is_number, label_name, number
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.records import DetectorOutput, Entry, Mark
from bitspot.datasets.tree import Tree, ancestors, mirror, suffix

_LARGEST = 2  # a fraction may overhang the image, and a key point's visibility is 0, 1 or 2
_SAMPLED_FILES = 100


class Classes(NamedTuple):
    names: Names
    keypoints: bool


def _fits(words: list[str]) -> bool:
    if len(words) < 5 or not all(is_number(word) and abs(number(word)) <= _LARGEST for word in words[1:5]):
        return False
    return is_number(words[0]) or (len(words) == 5 and not words[0].endswith(":"))


def matches(file: LabelFile) -> bool:
    """One sound row is enough where the file has an image's name."""
    rows = file.head_words
    return any(map(_fits, rows)) and (bool(file.tree.twins(file.path)) or all(map(_fits, rows)))


def read(file: LabelFile) -> list[Entry]:
    classes = file.tree.once(_classes, file.folder)
    if not classes.names:
        file.notes.append("No data.yaml or classes.txt names the classes, so labels are numbers.")
    entry = Entry(file.path, sidecar=True, fractions=True)
    for line, words in file.words():
        with entry.reading(line):
            values = [number(word) for word in words[1:]]
            if len(values) > 4:
                values = values[:4] if _starts_with_box(file, line, values, classes) else values
            if len(values) < 4:
                raise ValueError(
                    f"expected a class and 4 numbers, or a polygon; there are {len(values)} numbers"
                )
            if max(values) > _LARGEST:
                raise ValueError(
                    f"{max(values):g} is not a fraction of the image; YOLO does not count in pixels"
                )
            label = label_name(words[0]) if words[0][0].isalpha() else class_name(words[0], classes.names)
            entry.marks.append((Mark.around if len(values) > 4 else Mark.centred)(label, values, False, line))
    return [entry]


def _starts_with_box(file: LabelFile, line: int, values: list[float], classes: Classes) -> bool:
    """Whether a long row is a box and its key points, rather than a polygon."""
    if len(values) in (5, 6) and not classes.keypoints:
        if 0 < values[4] < 1 and (len(values) == 5 or file.tree.once(_long_rows, file.folder) == "tracks"):
            raise DetectorOutput(file.path, line)
        if len(values) == 5:
            raise file.error(line, "the sixth column could be a score, a track's id or an angle; remove it")
    kind = "keypoints" if classes.keypoints else file.tree.once(_long_rows, file.folder)
    if kind == "keypoints":
        return True
    if len(values) % 2:
        raise file.error(
            line, f"{len(values)} numbers are no polygon; remove a score, or add kpt_shape to data.yaml"
        )
    if kind != "polygons":
        raise file.error(
            line,
            "the rows could be polygons, or boxes followed by key points or other columns. For boxes, "
            "add kpt_shape to data.yaml; for polygons, repeat the first point at the end of each row",
        )
    return False


def _long_rows(tree: Tree, folder: str) -> str:
    """What a folder's rows of more than four numbers hold: polygons, keypoints, tracks, or it is unclear."""
    rows = []
    for path in [path for path in tree.files_in(folder) if suffix(path) == ".txt"][:_SAMPLED_FILES]:
        with contextlib.suppress(OSError):
            for words in LabelFile(path, tree).head_words:
                if len(words) > 6 and all(map(is_number, words)):
                    rows.append([number(word) for word in words[1:]])
    if len({len(row) for row in rows}) != 1 or all(row[:2] == row[-2:] for row in rows):
        return "polygons"  # every object has as many key points
    length, flags = len(rows[0]), {value for row in rows for value in row[6::3]}
    if length % 3 == 1 and flags <= {-1, 0, 1, 2} and (length % 2 or flags & {-1, 2}):
        return "keypoints"
    if length == 6 and all(row[5] >= 1 and row[5] % 1 == 0 for row in rows):
        return "tracks"
    if length > 6 and any(row[4:6] == [-1, -1] for row in rows):  # how face detectors mark hidden ones
        return "keypoints"
    if any(max(row) > _LARGEST or -1 in row[4:] for row in rows):
        return "unclear"
    return "unclear" if length % 2 or 2 * sum(map(_like_keypoints, rows)) > len(rows) else "polygons"


def _like_keypoints(row: list[float]) -> bool:
    """Read as a box, it holds the other points; read as a polygon, it starts with a spike or a notch."""
    x, y, width, height, *rest = row
    if len(rest) == 4 and abs(x + rest[0] - width - rest[2]) + abs(y + rest[1] - height - rest[3]) < 0.01:
        return False  # an oriented box
    shown = [point for point in zip(rest[::2], rest[1::2], strict=True) if point != (0, 0)]
    if not shown:
        return True
    if any(abs(px - x) > 0.6 * width or abs(py - y) > 0.6 * height for px, py in shown):
        return False
    xs, ys = zip(*shown, strict=True)
    left, top, across, down = min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    notch = 0.15 * across < x - left < 0.85 * across and 0.15 * down < y - top < 0.85 * down
    reach = max(max(abs(px - x), abs(py - y)) for px, py in shown)
    return notch or max(abs(width - x), abs(height - y)) > 2 * reach


def _classes(tree: Tree, folder: str) -> Classes:
    """From the data.yaml that points at the folder, or else the nearest one, or else a list of names."""
    every = tree.once(settings_near, True)
    pointing = next(
        filter(None, (tree.once(_by_place).get(above) for above in ancestors(mirror(folder)))), []
    )
    nearest = (
        [settings for path in tree.files_in(above) if (settings := read_settings(tree, path))]
        for above in folders_above(tree, folder)
    )
    chosen = every if tree.settings_file else pointing or next(filter(None, nearest), every)
    chosen = [settings for settings in chosen if os.path.basename(settings.file) == "data.yaml"] or chosen
    names = agreed_names([(settings.file, settings.names) for settings in chosen])
    return Classes(names or names_near(tree, folder), any(settings.keypoints for settings in chosen))


def _by_place(tree: Tree) -> dict[str, list[Settings]]:
    places: dict[str, list[Settings]] = {}
    for settings in tree.once(settings_near, True):
        for _, path in settings.parts:
            places.setdefault(mirror(path), []).append(settings)
    return places
