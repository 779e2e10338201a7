"""YOLO: a text file for each image, and class names kept elsewhere."""

import os
from dataclasses import dataclass, field

from bitspot.datasets.fields import label_name, number, read_lines, read_text
from bitspot.datasets.records import Entry, LabelError, Mark
from bitspot.datasets.text_formats import split_row
from bitspot.datasets.tree import Tree, part_named, suffix

MAX_SETTINGS_BYTES = 1 << 20
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")


@dataclass
class Settings:
    """What data.yaml, or a list of class names, says."""

    file: str | None = None
    names: dict[int, str] = field(default_factory=dict)
    keypoints: bool = False
    parts: list[tuple[str, str]] = field(default_factory=list)  # a part, and its folder or list of images


def read_settings(tree: Tree, chosen: str | None) -> Settings:
    """From the chosen file, from the tree, or from above it, where the tree is one part of a data set."""
    files = [chosen] if chosen else sorted(tree.files, key=lambda f: (f.count(os.sep), "data." not in f))
    folder = tree.root
    while not chosen and (part_named(name := os.path.basename(folder)) or name in ("images", "labels")):
        folder = os.path.dirname(folder)
        files += filter(os.path.isfile, (os.path.join(folder, n) for n in ("data.yaml", *_NAME_FILES)))
    for file in files:
        if suffix(file) in (".yaml", ".yml") and (settings := _read_yaml(file)):
            return settings
    for file in files:
        if os.path.basename(file).lower() in _NAME_FILES or suffix(file) == ".names":
            return Settings(file, dict(enumerate(text for _, text in read_lines(file))))
    return Settings()


def _read_yaml(file: str) -> Settings | None:
    import yaml

    # Windows paths in double quotes are not valid YAML. The base loader keeps a class called "no" as text.
    text = read_text(file, MAX_SETTINGS_BYTES).replace("\\", "/")
    try:
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or "it cannot be parsed"
        raise LabelError(file, mark and mark.line + 1, f"not valid YAML: {reason}") from error
    if not isinstance(document, dict):
        return None
    document = {key.lower(): value for key, value in document.items()}
    names = document.get("names")
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    if names is None and "train" not in document:
        return None
    if not isinstance(names := names or {}, dict) or not all(
        key.isdecimal() and len(key) < 10 and isinstance(name, str) for key, name in names.items()
    ):
        raise LabelError(file, None, "'names' must be a list of class names, or map numbers to them")
    settings = Settings(file, {int(key): name for key, name in names.items()}, "kpt_shape" in document)
    for key in ("train", "val", "valid", "test"):
        value = document.get(key)
        for path in value if isinstance(value, list) else [value]:
            here = _here(path, os.path.dirname(file)) if isinstance(path, str) else None
            # People fill every key with the same folder when they have only one.
            if here and ("train", here) not in settings.parts:
                settings.parts.append((part_named(key), here))
    return settings


def _here(path: str, folder: str) -> str | None:
    """The longest end of another machine's path that exists in the folder."""
    names = [name for name in path.split("/") if name not in ("", ".", "..") and ":" not in name][-20:]
    ends = (os.path.join(folder, *names[start:]) for start in range(len(names)))
    found = next(filter(os.path.exists, ends), None)
    # .../test/images must not be taken for plain images/.
    lost = found and any(part_named(name) for name in names[-2:]) and not part_named(found[len(folder) :])
    return None if lost else found


def is_yolo(head: str) -> bool:
    """Whether a text starts with a class and at least four numbers."""
    for line in head.splitlines()[:20]:
        try:
            if len([number(word) for word in split_row(line)[1:5]]) == 4:
                return True
        except ValueError:
            continue
    return False


def read_yolo(file: str, settings: Settings) -> Entry:
    entry = Entry("yolo", file, sidecar=True, fractions=True)
    for line, text in read_lines(file):
        try:
            if words := split_row(text):
                entry.marks.append(_mark(words, settings, line))
        except ValueError as error:
            entry.complain(line, error)
    return entry


def _mark(words: list[str], settings: Settings, line: int) -> Mark:
    values = [number(word) for word in words[1:]]
    if len(values) == 5 or (settings.keypoints and len(values) > 4):
        values = values[:4]  # a confidence or key points follow
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"expected a class and 4 numbers, or a polygon; there are {len(values)} numbers")
    if max(values) > 2:
        raise ValueError(f"{max(values):g} is not a fraction of the image; YOLO does not count in pixels")
    label = words[0]
    if not label[0].isalpha():
        index = number(label)
        if index < 0 or index % 1 or (settings.names and index not in settings.names):
            raise ValueError(f"class {label} is not one of those in {settings.file or 'the data set'}")
        label = settings.names.get(int(index), str(int(index)))
    if len(values) > 4:
        return Mark.around(label_name(label), values, False, line)
    x, y, width, height = values
    return Mark(label_name(label), x - width / 2, y - height / 2, width, height, False, line)


def backgrounds(tree: Tree, label_files: list[str]) -> list[Entry]:
    """In YOLO, an image with no label file has no objects. A folder with none at all is just unlabelled."""
    labelled = {image for file in label_files for image in tree.twins(file)}
    folders = {os.path.dirname(image) for image in labelled}
    return [
        Entry("yolo", image, image=image, sidecar=True)
        for image in tree.images
        if image not in labelled and os.path.dirname(image) in folders
    ]
