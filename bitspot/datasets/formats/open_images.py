"""Open Images: a CSV of boxes whose labels are codes such as /m/01g317, and a CSV that names the codes."""

import os

from bitspot.datasets.class_names import folders_above
from bitspot.datasets.fields import label_name
from bitspot.datasets.formats import csv_boxes
from bitspot.datasets.label_file import LabelFile, column_key
from bitspot.datasets.records import Entry
from bitspot.datasets.tree import Tree, suffix


def matches(file: LabelFile) -> bool:
    return (
        file.table(lambda row: {"imageid", "labelname", "xmin", "ymax"} <= set(map(column_key, row)))
        is not None
    )


def read(file: LabelFile) -> list[Entry]:
    entries, names = csv_boxes.read(file), file.tree.once(_names, file.folder)
    for entry in entries:
        entry.marks = [mark._replace(label=names.get(mark.label.lower(), mark.label)) for mark in entry.marks]
    if any(mark.label.startswith(("/m/", "/g/")) for entry in entries for mark in entry.marks):
        file.notes.append(
            "Some labels are codes such as /m/01g317; add class-descriptions-boxable.csv to name them."
        )
    return entries


def _names(tree: Tree, folder: str) -> dict[str, str]:
    near = [path for above in folders_above(tree, folder) for path in tree.files_in(above)]
    names: dict[str, str] = {}
    for path in dict.fromkeys(near + tree.files):
        if suffix(path) == ".csv" and "class" in os.path.basename(path).lower():
            file = LabelFile(path, tree)
            if table := file.table(lambda row: len(row) > 1 and row[0].lower().startswith(("/m/", "/g/"))):
                rows = (row for _, row in file.cells(table.delimiter) if len(row) > 1 and row[1])
                names = {row[0].lower(): label_name(row[1]) for row in rows} | names
    return names
