"""Folders of cut-outs: positives/ and negatives/."""

import os

from bitspot.datasets.records import DEFAULT_LABEL, Entry, Mark
from bitspot.datasets.tree import IMAGE_FOLDERS, Tree, part_named

_POSITIVE = {"positives", "positive", "pos"}
_NEGATIVE = {"negatives", "negative", "neg", "backgrounds", "background", "bg"}


def read_crops(tree: Tree) -> list[Entry]:
    """A positive is labelled by its folder inside positives/, or else by the data set's folder."""
    parent, default = os.path.split(tree.root)
    if tree.own_part:
        default = os.path.basename(parent)
    entries = []
    for image in tree.images:
        folders = tree.folders(image)
        kinds = [name.lower().removesuffix("images").rstrip("-_ ") for name in folders]
        depth = next((i for i, kind in enumerate(kinds) if kind in _POSITIVE or kind in _NEGATIVE), None)
        if depth is None:
            continue
        entry = Entry("crops", image, image=image, sidecar=True, fractions=True)
        if kinds[depth] in _POSITIVE:
            names = [*folders[depth + 1 :], *reversed(folders[:depth])]
            names = [name for name in names if not part_named(name) and name.lower() not in IMAGE_FOLDERS]
            entry.marks.append(Mark([*names, default or DEFAULT_LABEL][0], 0, 0, 1, 1, False, None))
        entries.append(entry)
    return entries if any(entry.marks for entry in entries) else []
