"""Choose a format and a part, and load it."""

import os
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from bitspot.datasets.archive import Unpacked, unpack
from bitspot.datasets.choosing import Readings, choose, split_names
from bitspot.datasets.formats import FORMATS, SUFFIXES
from bitspot.datasets.merging import disagreements
from bitspot.datasets.parts import part_named
from bitspot.datasets.placing import place
from bitspot.datasets.records import Dataset, Entry, Problem
from bitspot.datasets.survey import Survey, some_of
from bitspot.datasets.tree import stem, suffix
from bitspot.ga.truth.labels import name_key
from bitspot.images import is_image_name

_FORMAT_ALIASES = {"gtsrb": "csv"}


def load_dataset(
    path: str | Path, *, split: str | None = None, format: str | None = None, purpose: str = "all"
) -> Dataset:
    """Read a folder, a zip or a label file. Images are checked by their headers, and decoded by `Photo.read`.

    Without `split`, the purpose picks the part: "train" takes train and val and never test,
    "test" prefers test, and "all" takes everything.
    """
    if purpose not in ("train", "test", "all"):
        raise ValueError(f"purpose must be train, test or all; got {purpose!r}")
    if format is not None and (format := _FORMAT_ALIASES.get(format.lower(), format.lower())) not in FORMATS:
        raise ValueError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    path = existing(path)
    if is_image_name(path) and os.path.isfile(path):
        raise ValueError(
            f"{path} is an image; give the data set's folder or its label file. "
            "To train from one picture, give it as --template"
        )
    if suffix(path) != ".zip" or os.path.isdir(path):
        return _load(path, Survey.of(path), split, format, purpose)
    unpacked = unpack(path)
    try:
        # CVAT and Label Studio export the labels alone, unless they are asked for the images too.
        survey = Survey.of(unpacked.root, None if unpacked.has_images else os.path.dirname(path))
        return _as_zipped(_load(path, survey, split, format, purpose), unpacked)
    except ValueError as error:
        raise ValueError(unpacked.shown(str(error))) from error


def existing(path: str | os.PathLike[str]) -> str:
    path = os.path.abspath(os.path.expanduser(path))
    os.stat(path)
    if not os.path.isdir(path) and not os.path.isfile(path):
        raise ValueError(f"{path} is neither a file nor a folder")
    return path


def _load(path: str, survey: Survey, split: str | None, format: str | None, purpose: str) -> Dataset:
    asked = split_names(split or survey.implied_split)
    if purpose == "train" and "test" in asked:
        raise ValueError(
            f"{path}: training never uses the test part, because results on it would mean nothing"
        )
    readings: Readings = defaultdict(lambda: defaultdict(list))
    for entry in survey.entries:
        for part in survey.parts(entry) if entry.labelled else ():
            readings[entry.format][part].append(entry)
    if not readings:
        raise ValueError(_why_nothing(path, survey))
    try:
        chosen, taken, notes = choose(path, readings, asked, format, purpose)
    except ValueError as error:  # the part or the format may be in a file that could not be read
        raise ValueError(f"{error}. {survey.broken[0]}" if survey.broken else str(error)) from None
    entries = list(dict.fromkeys(entry for part in taken for entry in readings[chosen][part]))
    if not format:
        entries += _in_other_formats(readings, chosen, taken, notes)

    images = survey.tree.images if survey.whole else []
    tests = frozenset(filter(survey.is_test, {*images, *(e.image for e in survey.entries if e.image)}))
    if purpose == "train" and (overlap := tests & {entry.image for entry in entries}):
        notes.append(f"Images that are also in the test part were left out: {len(overlap)}.")
        entries = [entry for entry in entries if entry.image not in tests]
    disputed = disagreements(survey.tree, entries)
    entries = [entry for entry in entries if entry.image not in disputed]
    unread = _unread(survey, readings, chosen, bool(format))
    _stop_if_vital(survey, unread, list(disputed.values()), asked, purpose)

    problems = [*unread, *survey.broken, *survey.skipped, *survey.doubts, *disputed.values()]
    problems += [problem for part in taken for problem in survey.splits.problems.get(part, ())]
    photos = place(entries, problems, notes)
    notes += survey.notes[""] + survey.notes[chosen]
    if not photos:
        cause = f"{len(problems)} problems, the first: {problems[0]}" if problems else " ".join(notes)
        raise ValueError(f"{path}: no usable images. {cause}".rstrip())
    labels = sorted({box.label for photo in photos for box in photo.boxes if not box.ignore})
    notes += _remarks(survey, chosen, labels, entries)
    problems = sorted(set(problems), key=lambda problem: (problem.file, problem.line or 0, problem.text))
    objects = frozenset(entry.image for entry in survey.entries if entry.image and entry.marks)
    return Dataset(
        photos, labels, chosen, "+".join(filter(None, taken)) or None, notes, problems, tests, objects
    )


def _why_nothing(path: str, survey: Survey) -> str:
    if faults := survey.broken + survey.splits.doubts + survey.scored + survey.unknown + survey.skipped:
        return str(faults[0])
    if survey.entries:
        return f"{survey.entries[0].file} lists images, but says nothing about boxes"
    if zips := [file for file in survey.tree.files if suffix(file) == ".zip"]:
        return f"{path}: found no labels. If they are in {zips[0]}, give that file"
    return (
        f"{path}: found no labels. To start from one picture of the object, run `train-ga --template FILE`. "
        "To label photos, draw boxes in a tool such as CVAT, Label Studio or labelImg, and export them "
        "as COCO, Pascal VOC or YOLO. Cut-outs go in folders named positives and negatives"
    )


def _in_other_formats(readings: Readings, chosen: str, taken: list[str], notes: list[str]) -> list[Entry]:
    """labelImg saves each photo in whichever format is selected, so one folder may hold three."""
    own = [entry for some in readings[chosen].values() for entry in some]
    if chosen == "crops" or not all(entry.sidecar for entry in own):
        return []
    known, added = {entry.image for entry in own} | {None}, []
    for format in FORMATS:
        parts = readings[format] if format in readings and format != "crops" else {}
        for entry in (entry for part in taken for entry in parts.get(part, ())):
            if entry.sidecar and entry.image not in known and entry.file != entry.image:
                known.add(entry.image)
                added.append(entry)
    if added:
        notes.append(
            f"Images labelled only in another format were read too: {some_of([e.file for e in added])}."
        )
    return added


def _unread(survey: Survey, readings: Readings, chosen: str, forced: bool) -> list[Problem]:
    """The files whose labels are missing from the reading."""
    own = [entry for some in readings[chosen].values() for entry in some]
    known = {entry.image for entry in own if entry.file != entry.image}
    endings = {suffix(entry.file) for entry in own}
    homes = {(os.path.dirname(entry.file), suffix(entry.file)) for entry in own if entry.sidecar}

    def among_sidecars(fault: Problem) -> bool:
        return (os.path.dirname(fault.file), suffix(fault.file)) in homes

    def is_lost(fault: Problem) -> bool:
        if forced and suffix(fault.file) not in SUFFIXES[chosen]:
            return False
        return among_sidecars(fault) or known.isdisjoint(survey.tree.twins(fault.file))

    def is_labels(fault: Problem) -> bool:
        if survey.tree.twins(fault.file):  # it may be a caption, or a camera's notes
            return among_sidecars(fault) or (bool(homes) and fault.line is not None and is_lost(fault))
        return suffix(fault.file) in endings and not homes

    scored = [fault for fault in survey.scored if among_sidecars(fault)]
    return [*filter(is_lost, survey.broken), *filter(is_labels, survey.unknown), *scored]


def _stop_if_vital(
    survey: Survey, unread: list[Problem], disputes: list[Problem], asked: list[str], purpose: str
) -> None:
    """Training and measuring stop for labels that they would lose. Only a check reads on, to list them."""
    vital = []
    for fault in unread:
        twins = survey.tree.twins(fault.file)
        part = part_named(stem(fault.file)) or survey.tree.part_of(fault.file)
        if purpose == "train":
            wanted = not twins or not all(map(survey.is_test, twins))
        else:
            wanted = not twins and part in (asked or (["test", ""] if purpose == "test" else []))
        vital += [fault] * wanted
    vital += (survey.doubts if purpose == "train" else []) + (disputes if purpose != "all" else [])
    if vital:
        more = f" ({len(vital) - 1} more like it; `bitspot data` lists them)" if len(vital) > 1 else ""
        raise ValueError(f"{vital[0]}{more}")


def _remarks(survey: Survey, format: str, labels: list[str], entries: list[Entry]) -> list[str]:
    notes = []
    if survey.scored:
        notes.append(
            f"Detector output, with scores, was left out: {some_of([f.file for f in survey.scored])}."
        )
    if strange := [fault.file for fault in survey.unknown if not survey.tree.twins(fault.file)]:
        notes.append(f"Files in no known format were left out: {some_of(strange)}.")
    if format == "crops" and len(labels) > 1:
        notes.append("Each folder of positives is a label of its own.")
    spellings = Counter(map(name_key, labels))
    if alike := [label for label in labels if spellings[name_key(label)] > 1]:
        notes.append(
            f"These labels differ only in letter case or punctuation, and are kept apart: {', '.join(alike)}."
        )
    if survey.whole and format not in ("yolo", "crops"):
        own = [entry for entry in survey.entries if entry.format == format and entry.labelled]
        named = {entry.image for entry in own + entries if entry.image}
        folders = {os.path.dirname(image) for image in named}
        if count := sum(i not in named and os.path.dirname(i) in folders for i in survey.tree.images):
            notes.append(
                f"Images that no label file names were left out: {count}. "
                "If they show no object, give them to training as --backgrounds."
            )
    return notes


def _as_zipped(dataset: Dataset, unpacked: Unpacked) -> Dataset:
    shown = unpacked.shown
    return replace(
        dataset,
        photos=[replace(photo, name=shown(photo.name)) for photo in dataset.photos],
        notes=list(map(shown, dataset.notes)),
        problems=[Problem(shown(file), line, shown(text)) for file, line, text in dataset.problems],
        # The unpacked paths stay too, since only they can be opened.
        test_images=dataset.test_images | set(map(shown, dataset.test_images)),
    )
