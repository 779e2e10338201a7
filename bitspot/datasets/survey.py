"""Read every label file under a path, and find each entry's image and parts."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from bitspot.datasets.class_names import is_name_file
from bitspot.datasets.data_yaml import YAML, read_settings, settings_near
from bitspot.datasets.formats import LABEL_SUFFIXES, TABLE, TABLES, TEXT
from bitspot.datasets.formats.crops import read_crops
from bitspot.datasets.formats.opencv import name_and_rest, read_image_list
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.merging import is_by_product
from bitspot.datasets.namesakes import drop_namesakes
from bitspot.datasets.parts import part_exactly, part_named
from bitspot.datasets.records import DetectorOutput, Entry, LabelError, Problem
from bitspot.datasets.splits import Splits, is_image_set, may_be_list
from bitspot.datasets.tree import IMAGE_FOLDERS, LABEL_FOLDERS, Tree, counterparts, stem, suffix
from bitspot.datasets.unmatched import (
    NO_HEADER,
    has_boxes,
    is_placed_like_labels,
    is_scan_results,
    looks_like_labels,
    why_unknown,
)

_BACKGROUND_LISTS = ("bg", "neg", "negative", "negatives", "background", "backgrounds")
_TEST_FOLDERS = ("test", "Test", "testing", "Testing")
_LIST_FOLDERS = ("", "annotations", "Annotations", "labels", "splits", "ImageSets", "ImageSets/Main")


class Survey:
    """All that a path holds, in every format, before one reading is chosen."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self.splits = tree, Splits(tree)
        self.entries: list[Entry] = []
        self.broken: list[Problem] = []  # label files that could not be read
        self.unknown: list[Problem] = []  # files that are placed like labels, and match no format
        self.scored: list[Problem] = []  # detectors' output
        self.skipped: list[Problem] = []  # unreadable, but they may well hold no labels
        self.notes: dict[str, list[str]] = defaultdict(list)  # by format; "" for all
        self.implied_split: str | None = None  # where the path is one part's list of images
        self.whole = False  # the folder was read, not one file
        self._beside: Survey | None = None  # what the files around a single one say of the parts
        self._empty: list[str] = []

    @classmethod
    def of(cls, path: str, images_from: str | None = None) -> "Survey":
        folder = os.path.dirname(path)
        if os.path.isdir(path):
            root = home_of(path)
            return cls(Tree(root, counterparts(root), images_from))._read_folder()
        if suffix(path) in YAML:
            return cls(_tree_of_settings(path))._read_folder()
        above = os.path.dirname(folder)
        if os.path.basename(above).lower() == "imagesets" or is_image_set(path):
            survey = cls(
                Tree(above if os.path.basename(folder).lower() == "imagesets" else os.path.dirname(above))
            )
            survey.implied_split = stem(path)
            return survey._read_folder()
        inside = os.path.basename(folder).lower() in LABEL_FOLDERS | {"gt", "wider_face_split"}
        root = above if inside else folder
        survey = cls(Tree(root, counterparts(root)))
        survey._read(path, named=True)
        if not survey.entries and survey.splits.listed and part_named(stem(path)):
            survey = cls(survey.tree)
            survey.implied_split = part_named(stem(path))
            return survey._read_folder()
        survey._read_background_lists(survey.tree.files_in(folder))
        survey._find_images()
        survey._beside = cls.of_test_part(survey.tree, folder, path)
        return survey

    @classmethod
    def of_test_part(cls, tree: Tree, folder: str, but: str | None = None) -> "Survey":
        """Only the files near a folder that can set images aside for testing."""
        survey = cls(tree)
        folders = [folder, *(os.path.normpath(os.path.join(tree.root, name)) for name in _LIST_FOLDERS)]
        for path in dict.fromkeys(path for folder in folders for path in tree.files_in(folder)):
            if (
                path != but
                and suffix(path) in LABEL_SUFFIXES
                and re.search("test|hold|held|split|partition", stem(path).lower())
            ):
                survey._read(path)
        # train/labels.csv has its counterpart in test/labels.csv.
        for above in dict.fromkeys((os.path.dirname(folder), folder)) if but else ():
            for name in _TEST_FOLDERS:
                other = os.path.join(above, name, os.path.basename(but or ""))
                if other != but and os.path.isfile(other):
                    survey._read(other)
        survey._read_settings(deep=False)
        survey._find_images()
        return survey

    def parts(self, entry: Entry) -> set[str]:
        """The parts that an entry is in; the one without a name is ""."""
        image, by_name = entry.image or "", "" if entry.sidecar else part_named(stem(entry.file))
        if entry.part is not None:
            return {entry.part}
        if image and not by_name and (listed := self.splits.parts_of(image)):
            return listed | ({"test"} if self.tree.in_test_folder(image) else set())
        part = self.tree.part_of(entry.file)
        part = part if part == "test" else by_name or part
        return {part or self.tree.part_of(image) or self.tree.own_part}

    def is_test(self, image: str) -> bool:
        """By any file of the data set, in any format."""
        return (
            image in self._labelled_as_test
            or "test" in self.splits.parts_of(image)
            or self.tree.in_test_folder(image)
            or (self._beside is not None and self._beside.is_test(image))
        )

    @cached_property
    def _labelled_as_test(self) -> set[str | None]:
        return {entry.image for entry in self.entries if "test" in self.parts(entry)}

    @property
    def doubts(self) -> list[Problem]:
        """Faults that leave the test part unknown."""
        if not self._beside:
            return self.splits.doubts
        unread = self._beside.broken + self._beside.unknown
        return self._beside.doubts + [fault for fault in unread if part_named(stem(fault.file)) == "test"]

    def _read_folder(self) -> "Survey":
        self.whole = True
        self._read_settings(deep=True)
        # The user's data.yaml may be one of several, among other data sets.
        chosen = self.tree.settings_file and read_settings(self.tree, self.tree.settings_file)
        narrow = bool(chosen and chosen.parts and "train" not in chosen.lost)
        left_out = []
        for path in self.tree.files:
            if suffix(path) not in LABEL_SUFFIXES or is_name_file(path):
                continue
            if narrow and (twins := self.tree.twins(path)) and not any(map(self.splits.parts_of, twins)):
                continue
            if is_by_product(self.tree, path):
                left_out.append(path)
            else:
                self._read(path, lists=not narrow)
        if left_out:
            self.notes[""].append(f"Backup copies and detector runs were left out: {some_of(left_out)}.")
        self._read_background_lists(self.tree.files)
        self.entries += read_crops(self.tree)
        self._find_images()
        self._add_empty_images()
        if narrow:
            self.entries = [e for e in self.entries if not e.image or self.splits.parts_of(e.image)]
        return self

    def _read_settings(self, deep: bool) -> None:
        with self._noting(self.tree.settings_file or self.tree.root, self.splits.doubts):
            for settings in self.tree.once(settings_near, deep):
                self.splits.add_settings(settings)

    @contextmanager
    def _noting(self, path: str, faults: list[Problem]) -> Iterator[None]:
        try:
            yield
        except DetectorOutput as error:
            self.scored.append(error.problem)
        except LabelError as error:
            faults.append(error.problem)
        except (OSError, ValueError, RecursionError) as error:
            faults.append(Problem(path, None, getattr(error, "strerror", None) or str(error)))

    def _read(self, path: str, named: bool = False, lists: bool = True) -> None:
        file, format = LabelFile(path, self.tree), None
        faults: list[Problem] = []
        with self._noting(path, faults):
            format = next((row for row in TABLE if file.suffix in row.suffixes and row.matches(file)), None)
        if not format and file.suffix == ".json" and is_scan_results(file):
            self.scored.append(DetectorOutput(path).problem)
        elif faults:
            (self.broken if named or looks_like_labels(file) else self.skipped).append(faults[0])
        elif format:
            with self._noting(path, self.broken):
                for entry in (entries := format.read(file)):
                    entry.format = format.name
                self.entries += entries
                if not entries:
                    self.skipped.append(Problem(path, None, "it names no image"))
                self.notes[format.name] += [
                    note for note in file.notes if note not in self.notes[format.name]
                ]
        elif file.suffix == ".txt" and not file.head_words and self.tree.twins(path):
            self._empty.append(path)
        elif not file.start.strip() and (named or file.suffix in (*TABLES, ".labels", ".dat")):
            self.skipped.append(Problem(path, None, "it is empty"))
        else:
            if lists and may_be_list(path) and not self.tree.twins(path):
                # A list that cannot be read could let test images into training.
                sure = part_exactly(stem(path)) or is_image_set(path) or any(map(name_and_rest, file.head))
                with self._noting(path, self.splits.doubts if sure else self.skipped):
                    if self.splits.add_list(file) and not has_boxes(file):
                        return
            if named or has_boxes(file) or (file.head and is_placed_like_labels(file)):
                self.unknown.append(Problem(path, *why_unknown(file)))
            elif has_boxes(file, row=1):  # under a header of other names, which may be other data
                self.skipped.append(Problem(path, 1, NO_HEADER))

    def _read_background_lists(self, files: list[str]) -> None:
        parts = {part for entry in self.entries if entry.format == "opencv" for part in self.parts(entry)}
        for path in files if parts else ():
            if stem(path).lower() in _BACKGROUND_LISTS and suffix(path) in TEXT:
                with self._noting(path, self.broken):
                    for entry in read_image_list(LabelFile(path, self.tree)):
                        entry.part = next((part for part in ("trainval", "train") if part in parts), None)
                        self.entries.append(entry)
                    self.notes["opencv"].append(f"The images in {os.path.basename(path)} are backgrounds.")

    def _find_images(self) -> None:
        absent = 0
        for entry in self.entries:
            try:
                if entry.image is None and entry.sidecar:
                    entry.image = self.tree.find_for_sidecar(entry.file, entry.name)
                elif entry.name:
                    entry.image = self.tree.find(entry.name, entry.file, entry.part)
            except ValueError as error:
                if entry.format == "open-images":  # nobody downloads them all
                    absent += 1
                elif entry.labelled:
                    entry.complain(entry.line, error)
        if absent:
            self.notes["open-images"].append(f"Images that are not in the folder were left out: {absent}.")
        drop_namesakes(self.tree, self.entries)

    def _add_empty_images(self) -> None:
        """An empty text file says that its image has no objects. In YOLO, so does a missing one."""
        formats = Counter(e.format for e in self.entries if e.sidecar and suffix(e.file) == ".txt")
        for format, _ in formats.most_common(1):
            for path in self._empty:
                self.entries += [
                    Entry(path, sidecar=True, format=format, image=twin) for twin in self.tree.twins(path)
                ]
        yolo = {entry.image for entry in self.entries if entry.format == "yolo" and entry.image}
        unread = self.broken + self.unknown + self.scored
        spoken_for = yolo | {
            entry.image
            for entry in self.entries
            if (entry.sidecar and entry.format != "crops") or entry.marks or entry.problems
        }
        spoken_for.update(image for fault in unread for image in self.tree.twins(fault.file))
        # A folder with no label file at all is just unlabelled.
        folders = {os.path.dirname(image) for image in yolo}
        if bare := [i for i in self.tree.images if i not in spoken_for and os.path.dirname(i) in folders]:
            self.entries += [Entry(image, sidecar=True, format="yolo", image=image) for image in bare]
            self.notes["yolo"].append(f"Images with no label file count as backgrounds: {len(bare)}.")


def some_of(paths: list[str]) -> str:
    return paths[0] + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")


def home_of(folder: str) -> str:
    """For Annotations/ or images/, the folder that holds both, and the split lists too."""
    parent, name = os.path.split(folder)
    return (
        parent
        if name.lower() in IMAGE_FOLDERS | LABEL_FOLDERS
        and any(os.path.dirname(other) == parent for other in counterparts(folder))
        else folder
    )


def _tree_of_settings(file: str) -> Tree:
    if not (settings := read_settings(Tree(os.path.dirname(file)), file)):
        raise LabelError(file, None, "it has neither 'names' nor 'train', so it describes no data set")
    folders = [path if os.path.isdir(path) else os.path.dirname(path) for _, path in settings.parts]
    outside = [folder for folder in folders if not (folder + os.sep).startswith(settings.base + os.sep)]
    tree = Tree(settings.base, [near for folder in outside for near in (folder, *counterparts(folder))])
    tree.settings_file = file
    return tree
