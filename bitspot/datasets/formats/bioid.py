"""BioID: an .eye file for each image, holding LX LY RX RY. Left is the subject's left."""

from bitspot.datasets.fields import is_number, number
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.records import Entry, Mark
from bitspot.ga.truth.photos import face_boxes

_EXPECTED = "expected the four numbers LX LY RX RY"


def matches(file: LabelFile) -> bool:
    return True  # nothing else has this ending


def read(file: LabelFile) -> list[Entry]:
    entry = Entry(file.path, sidecar=True)
    for line, words in file.words():
        if words[0][0].isalpha():
            continue
        if len(words) != 4 or not all(map(is_number, words)):
            raise file.error(line, _EXPECTED)
        left_x, left_y, right_x, right_y = map(number, words)
        for box in face_boxes((left_x, left_y), (right_x, right_y)):
            entry.marks.append(Mark(box.label, box.x, box.y, box.width, box.height, False, line))
    if not entry.marks:
        raise file.error(None, _EXPECTED)
    return [entry]
