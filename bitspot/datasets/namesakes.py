"""Images are looked up by name, so a missing one can be mistaken for another. Here that is undone."""

import os
from collections import defaultdict

from bitspot.datasets.parts import part_named
from bitspot.datasets.records import Entry
from bitspot.datasets.tree import Tree, path_names, shared_start, stem
from bitspot.images import is_image_name


def drop_namesakes(tree: Tree, entries: list[Entry]) -> None:
    """Where an entry's own image is missing, take away the other image that was found by its name."""
    _drop_stray_sidecars(tree, [entry for entry in entries if entry.sidecar and entry.format != "crops"])
    by_file = defaultdict(list)
    for entry in entries:
        if entry.image and entry.name and not entry.sidecar:
            by_file[entry.file].append(entry)
    for some in by_file.values():
        _drop_in_file(some)
        _drop_passed_over(tree, [entry for entry in some if entry.image])
    named = [entry for some in by_file.values() for entry in some if entry.image]
    _drop_across_folders(named)
    _drop_across_parts(tree, [entry for entry in named if entry.image])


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


def _by_name_alone(entry: Entry) -> bool:
    """Nothing in the entry's path, nor the label file's place, leads to its image's folder."""
    image = entry.image or ""
    beside = os.path.dirname(image) == os.path.dirname(entry.file)
    return not beside and path_names(entry.name or "")[1:2] != path_names(image)[1:2]


def _drop_passed_over(tree: Tree, entries: list[Entry]) -> None:
    """Where a.jpg meant images/a.jpg and not thumbs/a.jpg, b.jpg does not mean thumbs/b.jpg."""
    folders = {(entry.part, os.path.dirname(entry.image or "")) for entry in entries}
    if len(folders) < 2:
        return
    chosen = {(e.part, stem(e.image or "")): e.image for e in entries if len(path_names(e.name or "")) == 1}
    passed_over = {
        (part, folder)
        for part, folder in folders
        for path in filter(is_image_name, tree.files_in(folder))
        if os.path.dirname(chosen.get((part, stem(path))) or path) != folder
    }
    for entry in entries:
        if (entry.part, os.path.dirname(entry.image or "")) in passed_over and _by_name_alone(entry):
            _drop(entry, "only has the same name")


def _drop_across_parts(tree: Tree, entries: list[Entry]) -> None:
    """test.json does not mean train/1.jpg by "1.jpg", where train.json gives that other boxes."""
    owners, visitors = {}, []
    for entry in entries:
        part, home = entry.part or part_named(stem(entry.file)), tree.part_of(entry.image or "")
        if part and part == home:
            owners[entry.format, entry.image] = entry
        elif part and home:
            visitors.append(entry)
    for entry in visitors:
        owner = owners.get((entry.format, entry.image))
        if owner and entry.marks and _by_name_alone(entry) and _places(entry).isdisjoint(_places(owner)):
            _drop(entry, "has its labels elsewhere")


def _places(entry: Entry) -> set[tuple[float, ...]]:
    return {(mark.x, mark.y, mark.width, mark.height) for mark in entry.marks}


def _may_be_one(first: list[str], second: list[str]) -> bool:
    same_name = first[0] == second[0] or stem(first[0]) == second[0] or first[0] == stem(second[0])
    return same_name and all(a == b for a, b in zip(first[1:], second[1:], strict=False))
