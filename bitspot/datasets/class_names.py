"""Lists of class names, for the formats whose rows hold only numbers."""

import os
import re

from bitspot.datasets.fields import label_name, number, read_text
from bitspot.datasets.parts import part_named
from bitspot.datasets.records import LabelError
from bitspot.datasets.tree import IMAGE_FOLDERS, LABEL_FOLDERS, Tree, ancestors, counterparts, suffix

_NAME_FILES = ("classes.txt", "_classes.txt", "_darknet.labels", "labels.txt", "label_list.txt")
_NUMBERED = re.compile(r"(\d{1,9})[\s:,]+(\S.*)")
Names = dict[int, str]


def is_name_file(path: str) -> bool:
    return os.path.basename(path).lower() in _NAME_FILES or suffix(path) == ".names"


def read_names(file: str) -> Names:
    """A name a line. "#" and "#1" are names; a comment has a space after its "#"."""
    names = [name for row in read_text(file).splitlines() if (name := row.strip()) and name[:2] != "# "]
    numbered = [_NUMBERED.fullmatch(name) for name in names]
    if len(names) > 1 and all(row and int(row[1]) == index for index, row in enumerate(numbered)):
        names = [row[2] for row in numbered if row]
    return dict(enumerate(names))


def folders_above(tree: Tree, folder: str) -> list[str]:
    """From a label file's folder up to the data set's, which is above the root where that is one part."""
    found = []
    for above in ancestors(folder):
        found.append(above)
        name = os.path.basename(above)
        inside = above.startswith(os.path.join(tree.root, "")) and above != tree.root
        if not inside and not part_named(name) and name.lower() not in IMAGE_FOLDERS | LABEL_FOLDERS:
            break
    return found


def names_near(tree: Tree, folder: str) -> Names:
    """From the nearest list, since each batch of photos may number its classes in its own way."""
    for above in folders_above(tree, folder):
        if names := tree.once(_names_in, above):
            return names
    return tree.once(_names_anywhere)


def _names_in(tree: Tree, folder: str) -> Names:
    files = [file for near in (folder, *counterparts(folder)) for file in tree.files_in(near)]
    return _agreed(list(filter(is_name_file, files)))


def _names_anywhere(tree: Tree) -> Names:
    return _agreed(list(filter(is_name_file, tree.files)))


def _agreed(files: list[str]) -> Names:
    return agreed_names([(file, read_names(file)) for file in files])


def agreed_names(lists: list[tuple[str, Names]]) -> Names:
    """The longest of several files' lists. labelImg's list grows as classes are added."""
    longest, names = max(lists, key=lambda pair: len(pair[1]), default=("", {}))
    for file, others in lists:
        if not others.items() <= names.items():
            raise LabelError(file, None, f"it and {longest} give the classes different names; keep one")
    return names


def class_name(word: str, names: Names, first: int = 0) -> str:
    index = number(word) - first
    if index < 0 or index % 1 or (names and index not in names):
        raise ValueError(f"class {word} is not one of the data set's {len(names) or 'numbered'} classes")
    return label_name(names.get(int(index), int(index) + first))
