"""Folders of cut-outs: positives/ and negatives/."""

import os
from collections import defaultdict

from bitspot.datasets.parts import part_exactly, part_named
from bitspot.datasets.records import DEFAULT_LABEL, Entry, Mark
from bitspot.datasets.tree import IMAGE_FOLDERS, Tree

_POSITIVE = {"positives", "positive", "pos"}
_NEGATIVE = {"negatives", "negative", "neg", "backgrounds", "background", "bg"}


def read_crops(tree: Tree) -> list[Entry]:
    """A positive is labelled by its folder inside positives/, or else by the data set's folder."""
    parent, default = os.path.split(tree.root)
    if tree.own_part:
        default = os.path.basename(parent)
    found = [(image, *split) for image in tree.images if (split := _split(tree.folders(image)))]
    siblings: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for _, above, kind, below in found:
        siblings[(*above, kind)].update(map(part_exactly, below[:1]))
    entries = []
    for image, above, kind, below in found:
        # Beside positives/bus, and with no other part in sight, positives/train holds trains.
        trains = siblings[(*above, kind)] == {"train", ""} and below[:1] and part_exactly(below[0])
        classes = below[:1] if trains else []
        below = below[len(classes) :]
        parts = [part for part in (*map(part_named, above), *map(part_exactly, below)) if part]
        entry = Entry(image, image=image, sidecar=True, fractions=True, format="crops")
        entry.part = "test" if "test" in parts else parts[-1] if parts else tree.own_part
        if kind in _POSITIVE:
            names = [name for name in below if not part_exactly(name)]
            names += [name for name in reversed(above) if not part_named(name)]
            names = classes + [name for name in names if name.lower() not in IMAGE_FOLDERS]
            entry.marks.append(Mark([*names, default or DEFAULT_LABEL][0], 0, 0, 1, 1, False, None))
        entries.append(entry)
    return entries if any(entry.marks for entry in entries) else []


def _split(folders: list[str]) -> tuple[list[str], str, list[str]] | None:
    """The folders above positives/ or negatives/, which of them it is, and the folders below."""
    for depth, name in enumerate(folders):
        if (kind := name.lower().removesuffix("images").rstrip("-_ ")) in _POSITIVE | _NEGATIVE:
            return folders[:depth], kind, folders[depth + 1 :]
    return None
