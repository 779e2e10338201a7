"""Read every label file under a path, and find each entry's image and parts."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from bitspot.datasets import yolo
from bitspot.datasets.crops import read_crops
from bitspot.datasets.csv_format import read_csv
from bitspot.datasets.fields import read_lines, read_text
from bitspot.datasets.json_formats import read_json
from bitspot.datasets.records import Entry, LabelError, Problem
from bitspot.datasets.text_formats import is_info, read_eyes, read_image_list, read_info
from bitspot.datasets.tree import IMAGE_FOLDERS, LABEL_FOLDERS, Tree, part_named, stem, suffix
from bitspot.datasets.xml_formats import read_xml

Reader = Callable[[str], list[Entry]]
_READERS: dict[str, Reader] = {
    ".json": read_json,
    ".xml": read_xml,
    ".csv": read_csv,
    ".tsv": read_csv,
    ".eye": read_eyes,
}
_TEXT = (".txt", ".dat", ".info", ".lst", ".idx")
_BACKGROUND_LISTS = ("bg", "neg", "negative", "negatives", "background", "backgrounds")


class Survey:
    """All that a path holds, in every format, before one reading is chosen."""

    def __init__(self, path: str) -> None:
        self.entries: list[Entry] = []
        self.unreadable: list[Problem] = []  # files that could not be read at all
        self.notes: dict[str, list[str]] = defaultdict(list)  # by format
        self.implied_split: str | None = None  # where the path is one part's list of images
        self._listed: dict[str, set[str]] = defaultdict(set)  # image -> the parts whose lists name it
        if os.path.isdir(path):
            self.tree = Tree(_root(path))
            self._read_folder(None)
        elif suffix(path) in (".yaml", ".yml"):
            self.tree = Tree(os.path.dirname(path))
            self._read_folder(path)
        elif os.path.basename(os.path.dirname(os.path.dirname(path))).lower() == "imagesets":
            self.tree = Tree(os.path.dirname(os.path.dirname(os.path.dirname(path))))
            self.implied_split = stem(path)
            self._read_folder(None)
        else:
            folder = os.path.dirname(path)
            inside = os.path.basename(folder).lower() in LABEL_FOLDERS
            self.tree = Tree(os.path.dirname(folder) if inside else folder)
            self._read_file(path)
        for entry in self.entries:
            self._find_image(entry)

    def parts(self, entry: Entry) -> set[str]:
        """The parts that an entry is in; the one without a name is ""."""
        if entry.part:
            return {entry.part}
        if entry.image in self._listed and (entry.sidecar or not part_named(stem(entry.file))):
            in_test_folder = self.tree.part_of(entry.image) == "test"
            return self._listed[entry.image] | ({"test"} if in_test_folder else set())
        part = self.tree.part_of(entry.file)
        if part != "test" and not entry.sidecar:
            part = part_named(stem(entry.file)) or part
        return {part or self.tree.part_of(entry.image or "") or self.tree.own_part}

    def _read_file(self, file: str) -> None:
        if reader := _READERS.get(suffix(file)):
            self.entries = reader(file)
        elif is_info(head := read_text(file)[:4096]):
            self.entries = read_info(file)
        elif yolo.is_yolo(head) and self.tree.twins(file):
            self.entries = [yolo.read_yolo(file, yolo.read_settings(self.tree, None))]
        elif suffix(file) in _TEXT:
            self.entries = read_csv(file)
        if self.entries and self.entries[0].format == "opencv":
            folder = os.path.dirname(file)
            beside = (os.path.join(folder, name) for name in sorted(os.listdir(folder)))
            self._read_background_lists([path for path in beside if suffix(path) in _TEXT])

    def _read_folder(self, settings_file: str | None) -> None:
        sidecars, others = [], []
        for file in self.tree.files:
            if reader := _READERS.get(suffix(file)):
                self._read(reader, file)
            elif suffix(file) == ".txt" and (self.tree.twins(file) or self._is_stray_yolo(file)):
                sidecars.append(file)
            elif suffix(file) in _TEXT and is_info(_head(file)):
                self._read(read_info, file)
            elif suffix(file) in _TEXT:
                others.append(file)
        if any(entry.format == "opencv" for entry in self.entries):
            self._read_background_lists(others)
        if any(yolo.is_yolo(_head(file)) for file in sidecars):
            self._read_yolo(sidecars, yolo.read_settings(self.tree, settings_file))
        self.entries += read_crops(self.tree)
        for file in others:
            folders = [name.lower() for name in self.tree.folders(file)]
            if folders[-2:] == ["imagesets", "main"] or folders[-1:] == ["imagesets"]:
                self._read_split_list(file, part_named(stem(file)) or stem(file).lower())
            elif "imagesets" not in folders and part_named(stem(file)):
                self._read_split_list(file, part_named(stem(file)))
        if not self.entries:
            for file in sidecars + others:  # to say why, where the cause is their encoding
                self._read(lambda text_file: read_image_list(text_file)[:0], file)

    def _read(self, reader: Reader, file: str) -> None:
        try:
            self.entries += reader(file)
        except LabelError as error:
            self.unreadable.append(error.problem)
        except OSError as error:
            self.unreadable.append(Problem(file, None, error.strerror or str(error)))

    def _is_stray_yolo(self, file: str) -> bool:
        """A YOLO file whose image is missing, or in a folder of an unusual name."""
        head = _head(file)
        return yolo.is_yolo(head) and not is_info(head)

    def _read_background_lists(self, files: list[str]) -> None:
        for file in files:
            if stem(file).lower() in _BACKGROUND_LISTS:
                start = len(self.entries)
                self._read(read_image_list, file)
                parts = {part for entry in self.entries[:start] for part in self.parts(entry)}
                for entry in self.entries[start:]:
                    entry.part = next((part for part in ("trainval", "train") if part in parts), "")
                self.notes["opencv"].append(f"The images in {os.path.basename(file)} are backgrounds.")

    def _read_yolo(self, files: list[str], settings: yolo.Settings) -> None:
        for file in files:
            self._read(partial(lambda s, f: [yolo.read_yolo(f, s)], settings), file)
        if empty := yolo.backgrounds(self.tree, files):
            self.entries += empty
            self.notes["yolo"].append(f"Images with no label file count as backgrounds: {len(empty)}.")
        if not settings.names:
            self.notes["yolo"].append("No data.yaml or classes.txt names the classes, so labels are numbers.")
        for part, path in settings.parts:
            if os.path.isfile(path):
                self._read_split_list(path, part)
            for image in self.tree.images:
                if image.startswith(path + os.sep):
                    self._listed[image].add(part)

    def _read_split_list(self, file: str, part: str) -> None:
        """An unreadable list is an error, because it could let test images into training."""
        rows = list(read_lines(file))
        if rows and "_" in stem(file) and all(re.search(r"\s(-1|0|1)$", text) for _, text in rows):
            return  # VOC's lists for classification, such as dog_train.txt
        missing = Entry("", file, part=part)
        for line, text in rows:
            try:
                self._listed[self.tree.find(text.strip("\"',;"), file)].add(part)
            except ValueError as error:
                missing.complain(line, error)
        if len(missing.problems) < len(rows):  # otherwise it is no list of images
            self.entries.append(missing)

    def _find_image(self, entry: Entry) -> None:
        try:
            if entry.image is None and entry.sidecar:
                entry.image = self.tree.find_for_sidecar(entry.file, entry.name)
            elif entry.name:
                entry.image = self.tree.find(entry.name, entry.file)
        except ValueError as error:
            entry.complain(entry.line, error)


def _root(folder: str) -> str:
    """For Annotations/ or images/, the folder that holds both, and the split lists too."""
    parent, name = os.path.split(folder)
    for kind, other in ((LABEL_FOLDERS, IMAGE_FOLDERS), (IMAGE_FOLDERS, LABEL_FOLDERS)):
        if name.lower() in kind and not other.isdisjoint(map(str.lower, os.listdir(parent))):
            return parent
    return folder


def _head(file: str) -> str:
    with open(file, encoding="utf-8-sig", errors="replace") as text:
        return text.read(4096)
