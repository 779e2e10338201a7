"""What must not be merged into an image's labels: backups, a namesake's boxes, another version's."""

import os
import re
from collections import defaultdict

from bitspot.datasets.parts import part_named
from bitspot.datasets.records import Entry, Problem
from bitspot.datasets.tree import Tree, path_names, shared_start, stem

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


def drop_namesakes(tree: Tree, entries: list[Entry]) -> None:
    """Where an entry's own image is missing, take away the other image that was found by its name."""
    _drop_stray_sidecars(tree, [entry for entry in entries if entry.sidecar and entry.format != "crops"])
    by_file = defaultdict(list)
    for entry in entries:
        if entry.image and entry.name and not entry.sidecar:
            by_file[entry.file].append(entry)
    for some in by_file.values():
        _drop_in_file(some)
    _drop_across_folders([entry for some in by_file.values() for entry in some if entry.image])


def _drop(entry: Entry, why: str) -> None:
    entry.complain(
        entry.line,
        f"the image {(entry.name or stem(entry.file))[-200:]!r} was not found; {entry.image} {why}",
    )
    entry.image = None


def _drop_stray_sidecars(tree: Tree, entries: list[Entry]) -> None:
    strays, owners, homes = [], set(), defaultdict(set)
    for entry in entries:
        if entry.image in tree.twins(entry.file):
            owners.add((entry.format, entry.image))
            homes[entry.format, os.path.dirname(entry.image)].add(os.path.dirname(entry.file))
        elif entry.image:
            strays.append(entry)
    for entry in strays:
        home = homes.get((entry.format, os.path.dirname(entry.image or "")))
        if (entry.format, entry.image) in owners or (home and os.path.dirname(entry.file) not in home):
            _drop(entry, "has its labels elsewhere")


def _drop_in_file(entries: list[Entry]) -> None:
    spelled = {entry: path_names(entry.name or "") or [""] for entry in entries}
    claims = defaultdict(list)
    reached: dict[tuple[str, int], int] = defaultdict(int)  # how well paths of one length spell a folder
    for entry, names in spelled.items():
        actual = path_names(entry.image or "")
        folders = shared_start(names[1:], actual[1:])
        claims[entry.image].append(((folders, names[0] == actual[0]), entry))
        place = os.path.dirname(entry.image or ""), len(names)
        reached[place] = max(reached[place], folders)
    for image, rivals in claims.items():
        best = max(fit for fit, _ in rivals)
        # "a.jpg", "./a.jpg" and "images/a.jpg" are one image; day1/a.jpg and day2/a.jpg are two.
        longest = max((spelled[entry] for fit, entry in rivals if fit == best), key=len)
        tied = any(fit == best and not _may_be_one(spelled[entry], longest) for fit, entry in rivals)
        for fit, entry in rivals:
            names = spelled[entry]
            astray = fit[0] < reached[os.path.dirname(image or ""), len(names)]
            if tied or astray or not _may_be_one(names, longest):
                _drop(entry, "only has the same name")


def _drop_across_folders(entries: list[Entry]) -> None:
    """day2/labels.csv does not mean day1/a.jpg by "a.jpg", where day1/labels.csv does."""

    def place(entry: Entry) -> tuple[str, str, bool]:
        folder = os.path.dirname(entry.file)
        return entry.format, os.path.basename(entry.file), (entry.image or "").startswith(folder + os.sep)

    owned = {(entry.image, *place(entry)) for entry in entries}
    for entry in entries:
        format, name, is_home = place(entry)
        if not is_home and ".." not in (entry.name or "") and (entry.image, format, name, True) in owned:
            _drop(entry, "has its labels elsewhere")


def _may_be_one(first: list[str], second: list[str]) -> bool:
    same_name = first[0] == second[0] or stem(first[0]) == second[0] or first[0] == stem(second[0])
    return same_name and all(a == b for a, b in zip(first[1:], second[1:], strict=False))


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
