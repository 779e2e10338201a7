"""One file that may hold labels, parsed once for all the formats that look at it."""

import csv
import io
import itertools
import json
import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from bitspot.datasets.fields import decode, read_bytes, read_text, records, split_row
from bitspot.datasets.records import LabelError
from bitspot.datasets.tree import Tree, suffix

_HEAD_BYTES, _HEAD_ROWS = 1 << 16, 20
_LINE = " line"  # an attribute name that no file can hold
_DECLARED = re.compile(rb"""\s*<\?xml[^>]{0,40}encoding\s*=\s*["'](?!utf)([\w-]{1,30})""", re.IGNORECASE)
_BARE_AMPERSAND = re.compile(r"(<!\[CDATA\[.{0,1000}?\]\]>)|&(?!(?:amp|lt|gt|quot|apos|#\w{1,8});)")
Row = tuple[int, list[str]]  # a line's number, and its cells


class Table(NamedTuple):
    line: int
    header: list[str]
    delimiter: str


class LabelFile:
    def __init__(self, path: str, tree: Tree) -> None:
        self.path, self.tree = path, tree
        self.folder, self.name = os.path.split(path)
        self.suffix = suffix(path)
        self.notes: list[str] = []  # what a reader wants the user to know

    def error(self, line: int | None, text: str) -> LabelError:
        return LabelError(self.path, line, text)

    @cached_property
    def start(self) -> str:
        """Enough text to tell the format by, even where the file cannot be decoded."""
        with open(self.path, "rb") as file:
            return decode(self.path, file.read(_HEAD_BYTES), errors="replace")

    @cached_property
    def head(self) -> list[str]:
        return [text for _, text in itertools.islice(_lines(self.start), _HEAD_ROWS)]

    @cached_property
    def head_words(self) -> list[list[str]]:
        return [words for text in self.head if (words := split_row(text))]

    @cached_property
    def text(self) -> str:
        return read_text(self.path)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Numbered lines, without blank ones and # comments."""
        return _lines(self.text)

    def words(self) -> Iterator[Row]:
        return ((line, words) for line, text in self.lines() if (words := split_row(text)))

    @cached_property
    def json(self) -> Any:
        if self.suffix != ".json" and "{" not in self.start:
            return None  # Darknet's .labels is a list of names
        try:
            return json.loads(self.text)
        except json.JSONDecodeError as error:
            raise self.error(error.lineno, f"not valid JSON: {error.msg}") from error
        except LabelError:
            raise
        except (RecursionError, ValueError) as error:
            raise self.error(None, "the JSON is nested too deeply, or holds an endless number") from error

    def numbered(self, name: str, key: str) -> list[tuple[int | None, dict[str, Any]]]:
        """The objects of a JSON list, each with the line of its `key`; the parser keeps no positions."""
        items = records(self.json.get(name), name)
        lines, line, position = [], 1, 0
        for match in re.finditer(rf'"{key}"\s*:', self.text):
            line += self.text.count("\n", position, match.start())
            position = match.start()
            lines.append(line)
        if len(lines) != sum(key in item for item in items):
            return [(None, item) for item in items]
        found = iter(lines)
        return [(next(found) if key in item else None, item) for item in items]

    @cached_property
    def xml(self) -> Element:
        """With names in lower case. Expat is driven directly, because ElementTree keeps no line numbers."""
        data = read_bytes(self.path)
        declared = _DECLARED.match(data)
        try:
            text = decode(self.path, data, declared[1].decode() if declared else None)
        except LookupError as error:
            raise self.error(1, str(error)) from error
        parser, builder = expat.ParserCreate(), TreeBuilder()
        skipped = text.count("\n", 0, len(text) - len(text.lstrip()))

        def start(tag: str, attributes: dict[str, str]) -> None:
            lowered = {name.lower(): value for name, value in attributes.items()}
            builder.start(tag.lower(), {**lowered, _LINE: str(parser.CurrentLineNumber + skipped)})

        def refuse_entity(*_: Any) -> None:
            raise ValueError("it declares an entity, which could expand without limit")

        parser.StartElementHandler = start
        parser.EndElementHandler = lambda tag: builder.end(tag.lower())
        parser.CharacterDataHandler = builder.data
        parser.EntityDeclHandler = refuse_entity
        parser.buffer_text = True
        if "&" in text:  # dlib, and many scripts, write names without escaping them
            text = _BARE_AMPERSAND.sub(lambda match: match[1] or "&amp;", text)
        try:
            parser.Parse(text.lstrip(), True)
        except (expat.ExpatError, ValueError) as error:
            raise self.error(parser.CurrentLineNumber + skipped, f"not valid XML: {error}") from error
        return builder.close()

    @cached_property
    def _first_rows(self) -> list[Table]:
        found = []
        for delimiter in filter(self.start.__contains__, ",;\t| "):
            try:
                for line, row in itertools.islice(self._rows(self.start, delimiter), _HEAD_ROWS):
                    found.append(Table(line, row, delimiter))
            except LabelError:
                continue
        return found

    def table(self, is_header: Callable[[list[str]], object]) -> Table | None:
        """The first row that passes the test, under any separator and below any title."""
        return next((table for table in self._first_rows if is_header(table.header)), None)

    def rows(self, table: Table) -> Iterator[Row]:
        """Those below the header, without comments, or the header again where files were joined."""
        for line, row in self.cells(table.delimiter):
            if line > table.line and row != table.header and not (row[0][:1] == "#" and not any(row[1:])):
                yield line, row

    def cells(self, delimiter: str) -> Iterator[Row]:
        return self._rows(self.text, delimiter)

    def _rows(self, text: str, delimiter: str) -> Iterator[Row]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        try:
            for row in reader:
                if any(cells := [cell.strip() for cell in row]):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise self.error(reader.line_num, f"not valid CSV: {error}") from error


def line_of(element: Element) -> int:
    return int(element.attrib[_LINE])


def column_key(cell: str) -> str:
    """A column's name without case, spaces, punctuation and a unit in brackets."""
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", cell[:80].lower())


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for line, row in enumerate(text.splitlines(), 1):
        # A photo may be called "#12.jpg".
        if (row := row.strip()) and (row[0] != "#" or re.match(r"#\w[^\s#]{0,200}\.\w{3,4}\b", row)):
            yield line, row
