"""KITTI, which NVIDIA's tools write too: a text file for each image, with a type and 14 numbers a row."""

from bitspot.datasets.fields import is_number, label_name, number, refuse_scores
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.records import Entry, Mark
from bitspot.datasets.tree import stem

_NUMBERS = 14  # truncated, occluded, alpha, left, top, right, bottom, and seven that place it in 3D


def _split(words: list[str]) -> tuple[str, list[str]]:
    length = next((index for index, word in enumerate(words) if index and is_number(word)), len(words))
    return " ".join(words[:length]), words[length:]


def _fits(words: list[str]) -> bool:
    if len(words) <= _NUMBERS:
        return False
    label, values = _split(words)
    if len(values) not in (_NUMBERS, _NUMBERS + 1) or label.endswith(":") or not all(map(is_number, values)):
        return False
    # A YOLO polygon can have as many numbers, but they are fractions.
    return number(values[1]) in (-1, 0, 1, 2, 3) and max(map(number, values[3:7])) > 2


def _is_tracking(file: LabelFile) -> bool:
    """The tracking benchmark has a file for each clip, whose rows start with a frame and a track."""
    return any(
        len(words) > _NUMBERS + 2
        and words[0].isdecimal()
        and not is_number(words[2])
        and is_number(words[1])
        and _fits(words[2:])
        for words in file.head_words
    )


def matches(file: LabelFile) -> bool:
    return any(map(_fits, file.head_words)) or _is_tracking(file)


def read(file: LabelFile) -> list[Entry]:
    tracking = _is_tracking(file)
    entries = {} if tracking else {"": Entry(file.path, sidecar=True)}
    for line, words in file.words():
        frame = words[0] if tracking else ""
        if frame not in entries:
            entries[frame] = Entry(file.path, line, f"../image_02/{stem(file.path)}/{frame:0>6}.png")
        with entries[frame].reading(line):
            label, values = _split(words[2:] if tracking else words)
            if len(values) not in (_NUMBERS, _NUMBERS + 1):
                raise ValueError(f"expected a type and {_NUMBERS} numbers; there are {len(values)}")
            refuse_scores(file.path, line, values[_NUMBERS:])
            ignore = label.lower() == "dontcare"
            corners = [number(value) for value in values[3:7]]
            entries[frame].marks.append(
                Mark.around("" if ignore else label_name(label), corners, ignore, line)
            )
    return list(entries.values())
