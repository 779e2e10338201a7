"""dlib's imglab: one XML file. It always declares Latin-1, and writes each name's bytes as they are."""

from xml.etree.ElementTree import Element

from bitspot.datasets.fields import flag, label_name, number, refuse_scores, stated_size, unmangled
from bitspot.datasets.label_file import LabelFile, line_of
from bitspot.datasets.records import DEFAULT_LABEL, Entry, Mark


def matches(file: LabelFile) -> bool:
    return file.xml.tag == "dataset" and file.xml.find("images") is not None


def read(file: LabelFile) -> list[Entry]:
    return [_image(file.path, image) for image in file.xml.iterfind("images/image")]


def _image(file: str, image: Element) -> Entry:
    entry = Entry(file, line_of(image), unmangled(image.get("file", ""), "latin-1") or None)
    entry.size = stated_size(image.get("width"), image.get("height"))
    if entry.name is None:
        entry.complain(entry.line, "the image has no file name")
    for box in image.iterfind("box"):
        refuse_scores(file, line := line_of(box), [box.get("detection_score")])
        with entry.reading(line):
            x, y, width, height = (number(box.get(name)) for name in ("left", "top", "width", "height"))
            ignore, text = flag(box.get("ignore")), unmangled(box.findtext("label") or "", "latin-1").strip()
            label = label_name(text) if text else "" if ignore else DEFAULT_LABEL
            entry.marks.append(Mark(label, x, y, width, height, ignore, line))
    return entry
