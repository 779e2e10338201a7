"""Which part an image is in, by lists of images and by data.yaml."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator

from bitspot.datasets.data_yaml import Settings
from bitspot.datasets.fields import mapping
from bitspot.datasets.formats import LABEL_SUFFIXES, TABLES, TEXT
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.parts import is_part_word, part_exactly, part_named, part_stated, parts_in
from bitspot.datasets.records import Problem
from bitspot.datasets.tree import AmbiguousImage, Tree, ancestors, stem, suffix

_TRIES = 100  # rows without one image, after which a loosely named file is no list
_MOST_CELLS = 6


def is_image_set(path: str) -> bool:
    """Whether a file is in VOC's ImageSets/Main, whose lists may have any name."""
    above, folder = os.path.split(os.path.dirname(path).lower())
    return folder == "imagesets" or (folder == "main" and os.path.basename(above) == "imagesets")


def may_be_list(path: str) -> bool:
    if "imagesets" in path.lower().split(os.sep)[-3:-1]:
        return is_image_set(path)  # not Layout/ or Segmentation/, which split the same images in other ways
    named = part_named(stem(path)) or re.search("split|partition", stem(path).lower())
    return bool(named) and suffix(path) in (*TEXT, *TABLES, ".json")


class Splits:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.listed: dict[str, set[str]] = defaultdict(set)  # an image, and the parts whose lists name it
        self.problems: dict[str, list[Problem]] = defaultdict(list)  # by part
        self.doubts: list[Problem] = []  # each could let a test image into training
        self._folders: dict[str, set[str]] = defaultdict(set)

    def parts_of(self, image: str) -> set[str]:
        parts = set(self.listed.get(image, ()))
        for folder in ancestors(os.path.dirname(image)) if self._folders else ():
            parts.update(self._folders.get(folder, ()))
        return parts

    def add_settings(self, settings: Settings) -> None:
        for part, path in settings.parts:
            if os.path.isfile(path):
                self.add_list(LabelFile(path, self.tree), part)
            else:
                self._folders[path].add(part)
        if (
            "test" in settings.lost
            and not settings.parts
            and not any(map(self.tree.part_of, self.tree.images))
        ):
            text = f"the test part {settings.lost['test']!r} was not found; correct its path, or remove it"
            self.doubts.append(Problem(settings.file, None, text))

    def add_list(self, file: LabelFile, part: str | None = None) -> bool:
        """Returns whether the file is a list of images. A row may hold more, such as its part."""
        name = stem(file.path)
        sure = bool(part or part_exactly(name) or is_image_set(file.path))
        if part is None and len(set(parts_in(name))) < 2:
            part = part_named(name) or (name.lower() if is_image_set(file.path) else None)
        rows = list(_rows(file, part))
        if (
            rows
            and "_" in name
            and is_image_set(file.path)
            and all(row[-1] in ("-1", "0", "1") for _, _, row in rows)
        ):
            return True  # VOC's lists for classification, such as dog_train.txt
        missing, found = [], 0
        for line, row_part, names in rows:
            try:
                self.listed[self._find(names, file.path, row_part)].add(row_part)
                found += 1
            except ValueError as error:
                problem = Problem(file.path, line, str(error))
                if isinstance(error, AmbiguousImage) and row_part == "test":
                    self.doubts.append(problem)
                if line != 1 or file.suffix not in TABLES:  # a header
                    missing.append((row_part, problem))
                if not found and not sure and len(missing) > _TRIES:
                    return False
        for row_part, problem in missing if found else ():
            self.problems[row_part].append(problem)
        return found > 0

    def _find(self, names: list[str], file: str, part: str) -> str:
        errors = []
        for name in names:
            try:
                return self.tree.find(name, file, part)
            except AmbiguousImage:
                raise
            except ValueError as error:
                errors.append(error)
        raise errors[0]


def _rows(file: LabelFile, part: str | None) -> Iterator[tuple[int | None, str, list[str]]]:
    """Each row's line, its part, and the texts that may name its image."""
    if file.suffix == ".json":
        lists = {part_stated(key): value for key, value in mapping(file.json).items()} | {
            part or "": file.json
        }
        for key, names in lists.items():
            if key and isinstance(names, list):
                yield from (
                    (None, key, [_as_image(str(name))]) for name in names if isinstance(name, str | int)
                )
        return
    for line, text in file.lines():
        cells = re.split(r"[,;\t]" if re.search(r"[,;\t]", text) else " +", text)[:_MOST_CELLS]
        cells = [cell for cell in (cell.strip("\"' ") for cell in cells) if cell]
        stated = part or next((part_stated(cell) for cell in cells if is_part_word(cell)), None)
        # Pairs of an image and its label file may have spaces in both paths.
        pair = re.match(r"(.{1,500}?\.\w{3,4}) ", text)
        # pandas puts the row's number first, and photos are often named by number too.
        cells.sort(key=lambda cell: "." not in cell or cell.replace(".", "").isdecimal())
        if stated and cells:
            names = [text.strip("\"',;"), *(pair.groups() if pair else ()), *cells]
            yield line, stated, list(dict.fromkeys(map(_as_image, names)))


def _as_image(name: str) -> str:
    """A list of label files stands for their images."""
    return stem(name.replace("\\", "/")) if suffix(name) in LABEL_SUFFIXES and " " not in name else name
