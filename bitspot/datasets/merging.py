"""What must not be merged into an image's labels: backups, detectors' runs, another version's boxes."""

import os
import re
from collections import defaultdict

from bitspot.datasets.parts import part_named
from bitspot.datasets.records import Entry, Problem
from bitspot.datasets.tree import Tree, stem

_COPY_WORDS = "copy|kopie|kopia|copie|copia|cópia|副本|コピー|backup|bak|bk|old|orig|original"
_COPY_MARK = re.compile(
    rf"^(copy (\(\d+\) )?of |~\$|(backup|old)[-_ ])|(( - |[-_ .])({_COPY_WORDS})[-_ ]?(\d[-\d_]*|\(\d+\))?"
    r"| \([^()]*(copy|conflicted)[^()]*\))$",
    re.IGNORECASE,
)
_BACKUP_FOLDERS = ("backup", "backups", "bak")
_RUN_FOLDERS = ("detect", "segment", "pose", "obb", "track")  # in Ultralytics' runs/


def is_by_product(tree: Tree, file: str) -> bool:
    """A backup whose original is beside it, or a file that a detector's run left."""
    if tree.once(_is_by_product_folder, os.path.dirname(file)):
        return True
    name, ending = os.path.splitext(os.path.basename(file))
    original = _COPY_MARK.sub("", name)
    # With an image of its own name, it labels a copied photo.
    return (
        original != name
        and os.path.isfile(os.path.join(os.path.dirname(file), original + ending))
        and not tree.twins(file)
    )


def _is_by_product_folder(tree: Tree, folder: str) -> bool:
    if not folder.startswith(os.path.join(tree.root, "")):
        return False
    parent, name = os.path.split(folder)
    original = _COPY_MARK.sub("", name)
    return (
        name.lower() in _BACKUP_FOLDERS
        or (name in _RUN_FOLDERS and os.path.basename(parent) == "runs")
        or (
            original not in (name, "")
            and os.path.isdir(os.path.join(parent, original))
            and folder not in tree.once(_with_images)
        )
        or tree.once(_is_by_product_folder, parent)
    )


def _with_images(tree: Tree) -> set[str]:
    """photos_old/ may hold other photos than photos/; labels_old/ holds none."""
    found = set()
    for folder in map(os.path.dirname, tree.images):
        while folder not in found:
            found.add(folder)
            folder = os.path.dirname(folder)
    return found


def disagreements(tree: Tree, entries: list[Entry]) -> dict[str, Problem]:
    """The images that two files label differently. Files may share out the labels, or the parts."""
    by_image: dict[str, dict[str, set[tuple]]] = defaultdict(dict)
    labels: dict[str, set[str]] = defaultdict(set)  # all that a file speaks for
    sidecars = {entry.file for entry in entries if entry.sidecar}
    for entry in entries:
        labels[entry.file].update(mark.label for mark in entry.marks)
        if entry.image:
            by_image[entry.image].setdefault(entry.file, set())
    for entry in entries:
        if entry.image and len(by_image[entry.image]) > 1:
            digits = 3 if entry.fractions else 1
            by_image[entry.image][entry.file].update(
                (mark.label, *(round(value, digits) for value in (mark.x, mark.y, mark.width, mark.height)))
                for mark in entry.marks
            )
    found = {}
    for image, files in by_image.items():
        (first, boxes), *others = files.items()
        for other, its in others:
            parts = {part_named(stem(file)) or tree.part_of(file) for file in (first, other)}
            if sidecars & {first, other}:
                differ = boxes != its
            else:
                differ = any(box[0] in labels[first] and box[0] in labels[other] for box in boxes ^ its)
                renamed = {box[1:] for box in boxes - its} & {box[1:] for box in its - boxes}
                differ = bool(renamed) or (differ and (len(parts) == 1 or "" in parts))
            if differ:
                text = f"it and {first} give {os.path.basename(image)} different boxes"
                found[image] = Problem(other, None, f"{text}; remove one, or give the other as the data set")
    return found
