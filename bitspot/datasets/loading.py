"""Choose a format and a part, and load it."""

import os
from collections import Counter, defaultdict
from pathlib import Path

from bitspot.datasets.placing import file_photo, place
from bitspot.datasets.records import Dataset, Entry, Problem
from bitspot.datasets.survey import Survey
from bitspot.datasets.text_formats import read_image_list
from bitspot.datasets.tree import Tree, part_named, stem, suffix
from bitspot.ga.truth.photos import Photo
from bitspot.images import is_image_name, list_images

# In order of preference. Crops come last: beside a label file, positives/ holds whole photos.
FORMATS = ("coco", "voc", "yolo", "labelme", "imglab", "opencv", "csv", "bioid", "crops")
_TRAINING = ("trainval", "train", "val")


def load_dataset(
    path: str | Path, *, split: str | None = None, format: str | None = None, purpose: str = "all"
) -> Dataset:
    """Read a folder or a label file. Images are checked by their headers, and decoded by `Photo.read`.

    Without `split`, the purpose picks the part: "train" takes train and val and never test,
    "test" prefers test, and "all" takes everything.
    """
    if purpose not in ("train", "test", "all"):
        raise ValueError(f"purpose must be train, test or all; got {purpose!r}")
    if format is not None and (format := format.lower()) not in FORMATS:
        raise ValueError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    path = _existing(path)
    if is_image_name(path) and os.path.isfile(path):
        raise ValueError(f"{path} is an image; give the data set's folder or its label file")
    survey = Survey(path)
    asked = _split_names(split or survey.implied_split)
    if purpose == "train" and "test" in asked:
        raise ValueError(
            f"{path}: training never uses the test part, because results on it would mean nothing"
        )

    readings: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))  # format -> part
    for entry in survey.entries:
        for part in survey.parts(entry):
            readings[entry.format][part].append(entry)
    list_faults = readings.pop("", {})
    _raise_if_vital(survey, asked, purpose)
    chosen, taken, notes = _choose(path, survey, readings, asked, format, purpose)

    entries = list({id(entry): entry for part in taken for entry in readings[chosen][part]}.values())
    if purpose == "train":
        held = {entry.image for parts in readings.values() for entry in parts.get("test", ())} - {None}
        if overlap := held & {entry.image for entry in entries}:
            notes.append(f"Images that are also in the test part were left out: {len(overlap)}.")
            entries = [entry for entry in entries if entry.image not in held]
    problems = survey.unreadable + [
        p for part in taken for e in list_faults.get(part, ()) for p in e.problems
    ]
    photos = place(entries, problems, notes)
    if not photos:
        cause = f"{len(problems)} problems, the first: {problems[0]}" if problems else " ".join(notes)
        raise ValueError(f"{path}: no usable images. {cause}".rstrip())
    labels = sorted({box.label for photo in photos for box in photo.boxes if not box.ignore})
    notes += survey.notes[chosen] + _remarks(survey, chosen, labels, os.path.isdir(path))
    problems = sorted(set(problems), key=lambda problem: (problem.file, problem.line or 0, problem.text))
    return Dataset(photos, labels, chosen, "+".join(filter(None, taken)) or None, notes, problems)


def load_backgrounds(path: str | Path) -> list[Photo]:
    """Images without the object: a folder, one image, or a list such as OpenCV's bg.txt."""
    path = _existing(path)
    if os.path.isdir(path):
        images = [str(image) for image in list_images(path)]
    elif is_image_name(path):
        images = [path]
    else:
        tree, images = Tree(os.path.dirname(path)), []
        for entry in read_image_list(path):
            try:
                images.append(tree.find(entry.name or "", path))
            except ValueError as error:
                raise ValueError(str(Problem(path, entry.line, str(error)))) from error
    if not images:
        raise ValueError(f"{path} holds no images")
    return [file_photo(image) for image in dict.fromkeys(images)]


def _existing(path: str | Path) -> str:
    path = os.path.abspath(os.path.expanduser(path))
    os.stat(path)
    if not os.path.isdir(path) and not os.path.isfile(path):
        raise ValueError(f"{path} is neither a file nor a folder")
    return path


def _split_names(split: str | None) -> list[str]:
    names = (name.strip() for name in (split or "").replace(",", "+").split("+"))
    return list(dict.fromkeys(part_named(name) or name.lower() for name in names if name))


def _raise_if_vital(survey: Survey, asked: list[str], purpose: str) -> None:
    """A broken file of one image is a problem. That of a whole part, which is wanted, is an error."""
    wanted = asked or {"train": _TRAINING, "test": ("test",), "all": ()}[purpose]
    for problem in survey.unreadable:
        whole = "annotations" in stem(problem.file).lower()
        part = part_named(stem(problem.file)) or (survey.tree.part_of(problem.file) if whole else "")
        # Beside another format, a table such as train.csv may well hold something else than boxes.
        aside = suffix(problem.file) in (".csv", ".tsv") and all(e.format != "csv" for e in survey.entries)
        if part in wanted and not aside and not survey.tree.twins(problem.file):
            raise ValueError(str(problem))


def _take(parts: list[str], asked: list[str], purpose: str) -> list[str]:
    """The parts to read, of those that one format has."""
    if asked == ["trainval"] and "trainval" not in parts:
        asked = ["train", "val"]
    if asked:
        return asked if set(asked) <= set(parts) else []
    if purpose == "train":
        if "trainval" in parts:
            return ["trainval"]
        if "train" in parts:
            return [part for part in ("train", "val") if part in parts]
        return [part for part in parts if part != "test"]
    if purpose == "test":
        return next(([part] for part in ("test", "val") if part in parts), parts)
    return parts


def _choose(
    path: str,
    survey: Survey,
    readings: dict[str, dict[str, list[Entry]]],
    asked: list[str],
    format: str | None,
    purpose: str,
) -> tuple[str, list[str], list[str]]:
    """The format, its parts to read, and notes that say so where there was a choice."""
    found = [name for name in FORMATS if name in readings]
    if not found or (format and format not in found):
        if found:
            raise ValueError(f"{path} holds no {format} labels; it can be read as {' or '.join(found)}")
        if survey.unreadable:
            raise ValueError(str(survey.unreadable[0]))
        raise ValueError(
            f"{path}: found no labels. It should hold COCO, Pascal VOC, YOLO, LabelMe, imglab, info.dat, "
            "CSV or .eye files, or folders of crops named positives and negatives"
        )
    parts = {name: sorted(readings[name]) for name in ([format] if format else found)}
    options = {name: taken for name in parts if (taken := _take(parts[name], asked, purpose))}
    if not options and asked:
        names = ", ".join(sorted({part for some in parts.values() for part in some if part}))
        has = f"its parts are {names}" if names else "it is not split into parts"
        raise ValueError(f"{path} has no part named {'+'.join(asked)}; {has}")
    if not options:
        raise ValueError(
            f"{path} holds only a test part, and training never uses one. Give the training part, "
            "or rename the file or folder if it is not test data"
        )

    def fitness(name: str) -> tuple[bool, bool, int]:
        images = {entry.image for part in options[name] for entry in readings[name][part] if entry.marks}
        suits = "test" in options[name] if purpose == "test" else options[name] != ["test"]
        usable = len(images - {None})
        return suits and usable > 0, usable > 0 and name != "crops", usable

    chosen = max(options, key=fitness)
    taken, notes = options[chosen], []
    if others := [name for name in found if name != chosen and not format]:
        described = (f"{name} (a test part)" if parts[name] == ["test"] else name for name in others)
        notes.append(f"Read as {chosen}. It also holds {' and '.join(described)}; --format chooses.")
    if len(parts[chosen]) > 1:
        sizes = {part: len({e.image for e in readings[chosen][part]} - {None}) for part in parts[chosen]}
        listing = ", ".join(f"{part or 'unassigned'} {size}" for part, size in sizes.items())
        took = "all" if taken == parts[chosen] else " and ".join(part or "unassigned" for part in taken)
        notes.append(f"Images by part: {listing}. Took {took}; --split chooses.")
    if purpose == "test" and not asked and taken != ["test"]:
        notes.append("There is no test part. Results on images that were trained on are too good.")
    return chosen, taken, notes


def _remarks(survey: Survey, format: str, labels: list[str], is_folder: bool) -> list[str]:
    notes = []
    if format == "crops" and len(labels) > 1:
        notes.append("Each folder of positives is a label of its own.")
    spellings = Counter(label.casefold() for label in labels)
    if alike := [label for label in labels if spellings[label.casefold()] > 1]:
        notes.append(f"These labels differ only in letter case, and are kept apart: {', '.join(alike)}.")
    if is_folder and format not in ("yolo", "crops"):
        named = {entry.image for entry in survey.entries if entry.format == format and entry.image}
        folders = {os.path.dirname(image) for image in named}
        if count := sum(i not in named and os.path.dirname(i) in folders for i in survey.tree.images):
            notes.append(
                f"Images that no label file names were left out: {count}. "
                "If they show no object, give them to training as --backgrounds."
            )
    return notes
