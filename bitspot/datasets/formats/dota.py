"""DOTA, and Roboflow's oriented boxes: a text file for each image, of four corners, a name and a flag."""

from bitspot.datasets.fields import is_number, label_name, number
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.records import DetectorOutput, Entry, Mark

_HEADINGS = ("imagesource:", "gsd:", "acquisition")
_DIFFICULTIES = ("0", "1", "2")


def _fits(words: list[str]) -> bool:
    if len(words) < 9 or not all(map(is_number, words[:8])):
        return False
    # A class may be called "7". YOLO's rows differ in holding fractions.
    numbered = len(words) == 10 and words[9] in _DIFFICULTIES and min(map(number, words[:8])) > 2
    return not is_number(words[8]) or numbered


def matches(file: LabelFile) -> bool:
    return any(map(_fits, file.head_words)) or any(text.startswith(_HEADINGS[:2]) for text in file.head[:1])


def read(file: LabelFile) -> list[Entry]:
    entry = Entry(file.path, sidecar=True)
    for line, words in file.words():
        if words[0].lower().startswith(_HEADINGS):
            continue
        with entry.reading(line):
            name, difficulty = words[8:], "0"
            if len(name) > 1 and is_number(name[-1]):
                difficulty = name.pop()
            if difficulty not in _DIFFICULTIES:
                raise DetectorOutput(file.path, line)
            corners = [number(word) for word in words[:8]]
            entry.marks.append(Mark.around(label_name(" ".join(name)), corners, difficulty != "0", line))
    return [entry]
