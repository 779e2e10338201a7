"""Pascal VOC and dlib's imglab."""

from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from bitspot.datasets.fields import flag, label_name, number, read_bytes, stated_size
from bitspot.datasets.records import DEFAULT_LABEL, Entry, LabelError, Mark

_LINE = " line"  # an attribute name that no file can hold


def read_xml(file: str) -> list[Entry]:
    """The entries of a VOC or imglab file; none for other XML."""
    root = _parse(file)
    if root.tag == "annotation":
        return [_voc(file, root)]
    return [_imglab(file, image) for image in root.iterfind("images/image")] if root.tag == "dataset" else []


def _parse(file: str) -> Element:
    """Expat is driven directly, because ElementTree keeps no line numbers."""
    parser, builder = expat.ParserCreate(), TreeBuilder()

    def start(tag: str, attributes: dict[str, str]) -> None:
        lowered = {name.lower(): value for name, value in attributes.items()}
        builder.start(tag.lower(), {**lowered, _LINE: str(parser.CurrentLineNumber)})

    def refuse_entity(*_: Any) -> None:
        raise ValueError("it declares an entity, which could expand without limit")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: builder.end(tag.lower())
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse_entity
    parser.buffer_text = True
    data = read_bytes(file)
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise LabelError(file, parser.CurrentLineNumber, f"not valid XML: {error}") from error
    return builder.close()


def _voc(file: str, root: Element) -> Entry:
    entry = Entry("voc", file, name=root.findtext("filename"), sidecar=True)
    entry.size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    for item in root.iterfind("object"):  # not its <part>s, such as a person's hands
        line = int(item.attrib[_LINE])
        try:
            corners = [number(item.findtext(f"bndbox/{tag}")) for tag in ("xmin", "ymin", "xmax", "ymax")]
            ignore = flag(item.findtext("difficult"))
            entry.marks.append(Mark.around(label_name(item.findtext("name")), corners, ignore, line))
        except ValueError as error:
            entry.complain(line, error)
    return entry


def _imglab(file: str, image: Element) -> Entry:
    entry = Entry("imglab", file, int(image.attrib[_LINE]), image.get("file") or None)
    entry.size = stated_size(image.get("width"), image.get("height"))
    if entry.name is None:
        entry.complain(entry.line, "the image has no file name")
    for box in image.iterfind("box"):
        line = int(box.attrib[_LINE])
        try:
            x, y, width, height = (number(box.get(name)) for name in ("left", "top", "width", "height"))
            ignore, text = flag(box.get("ignore")), (box.findtext("label") or "").strip()
            label = label_name(text) if text else "" if ignore else DEFAULT_LABEL
            entry.marks.append(Mark(label, x, y, width, height, ignore, line))
        except ValueError as error:
            entry.complain(line, error)
    return entry
