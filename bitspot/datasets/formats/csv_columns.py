"""Which column of a table holds what. Where that is in doubt, the error names the columns."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from bitspot.datasets.fields import flag, is_number
from bitspot.datasets.label_file import column_key
from bitspot.datasets.parts import is_part_word, part_exactly, part_stated
from bitspot.images import is_image_name

# Each column's names, the likeliest first, as `column_key` spells them.
_NAMES = {
    "image": "filename imagefilename imagepath filepath imagename imagefile imgname imgpath imgfile fname "
    "image file photo picture img path imageurl imageid imgid name",
    "folder": "imagepath filepath imgpath path folder directory dir subfolder",
    "image_width": "imagewidth imgwidth imagew imgw originalwidth framewidth",
    "image_height": "imageheight imgheight imageh imgh originalheight frameheight",
    "ignore": "ignore ignored",
    "difficult": "difficult",
    "crowd": "iscrowd isgroupof",
    "angle": "angle rotation theta",
    "part": "split subset partition datasplit splitname set",
}
_SIDES = {
    "left": "xmin x0 x1 left minx xtl xleft topleftx upperleftcornerx x",
    "top": "ymin y0 y1 top miny ytl ytop toplefty upperleftcornery y",
    "right": "xmax x2 x1 right maxx xbr xright bottomrightx lowerrightcornerx",
    "bottom": "ymax y2 y1 bottom maxy ybr ybottom bottomrighty lowerrightcornery",
    "centre_x": "cx xc xcenter xcentre centerx centrex",
    "centre_y": "cy yc ycenter ycentre centery centrey",
    "width": "w width",
    "height": "h height",
}
# A later group is looked at only where the table has none of an earlier one.
_LABELS = (
    "classname labelname label class categoryname category cls labels classes classlabel species "
    "annotationtag",
    "classid categoryid labelid classindex",
    "objectname objecttype objectclass object type name tag",
)
_BOX_PREFIX = re.compile(r"^(boundingbox|bndbox|bbox|box|bb|roi|object|obj|rect|region)(?=.)")
_UNIT_SUFFIX = re.compile(r"(?<=.)(px|pixels?|norm|normali[sz]ed|rel|pct|percent|mm|cm)$")
_NO_LABEL = re.compile(
    r"(unnamed\d*|no|nr|row|index|.*id|frame.*|area|.*size|depth|channels|notes?|comments?|remarks?|.*date|time.*"
    r"|source|annotator|author|user|camera|.*url|(is)?(occluded|truncated)|pose|fold|track|score|confidence)?"
)
_MOST_PARTS = 20
CORNERS = ("left", "top", "right", "bottom")
CENTRED = ("centre_x", "centre_y", "width", "height")
_LAYOUTS = (CORNERS, CENTRED, ("left", "top", "width", "height"))


@dataclass
class Columns:
    header: list[str]
    at: dict[str, int] = field(default_factory=dict)  # a meaning, and its column
    box: list[int] = field(default_factory=list)  # in the order of `layout`; eight for four corners
    layout: tuple[str, ...] = ()
    parts: list[int] = field(default_factory=list)  # those that name a part
    free: dict[str, list[int]] = field(default_factory=dict)  # those with no meaning yet, by name

    def take(self, key: str, names: list[str]) -> None:
        if name := next((name for name in names if self.free.get(name)), None):
            self.at[key] = self.free[name].pop(0)

    def unused(self) -> list[int]:
        return sorted(index for indices in self.free.values() for index in indices)

    def doubt(self, what: str, indices: list[int], advice: str) -> ValueError:
        names = " or ".join(repr(self.header[index][:80]) for index in indices[:9])
        return ValueError(f"{what} could be the column {names}; {advice}")


def by_header(header: list[str]) -> Columns:
    columns = Columns(header, free=defaultdict(list))
    sides = {name for names in _SIDES.values() for name in names.split()}
    for index, cell in enumerate(header):
        key = column_key(cell)
        bare = _UNIT_SUFFIX.sub("", _BOX_PREFIX.sub("", key))
        if bare in sides:
            key = f"box {bare}" if _BOX_PREFIX.match(key) else bare
        columns.free[key].append(index)
    for key, names in _NAMES.items():
        columns.take(key, names.split())
    for first in (0, 1):
        corners = [f"{axis}{corner}" for corner in range(first, first + 4) for axis in "xy"]
        if all(columns.free.get(name) for name in corners):
            columns.layout, columns.box = CORNERS, [columns.free[name].pop() for name in corners]
            return columns
    for key, names in _SIDES.items():
        columns.take(key, [prefix + name for prefix in ("box ", "") for name in names.split()])
    columns.layout = next((keys for keys in _LAYOUTS if all(key in columns.at for key in keys)), ())
    columns.box = [columns.at[key] for key in columns.layout]
    return columns


def is_header(row: list[str]) -> bool:
    """It names a box, or an image and most of a box; `settle` says what is missing."""
    if len(row) < 4 or (any(map(is_number, row[1:5])) and is_number(row[-1])):
        return False
    columns = by_header(row)
    placed = len(columns.at.keys() & _SIDES.keys()) >= 3 and not columns.at.keys().isdisjoint(
        CORNERS + CENTRED[:2]
    )
    if "image" not in columns.at:
        return bool(columns.layout) and len(row) > 4
    return bool(columns.layout or placed)


def settle(columns: Columns, rows: list[list[str]]) -> None:
    """Decide what the header leaves open, by the rows, which are as long as it is."""
    if not columns.layout:
        raise ValueError("the header lacks a column of xmin,ymin,xmax,ymax or x,y,width,height or cx,cy,w,h")
    if "image" not in columns.at:
        named = [i for i in columns.unused() if rows and all(is_image_name(row[i]) for row in rows[:10])]
        if len(named) != 1:
            raise ValueError("no column is known to name the image; call that one 'image'")
        columns.at["image"] = named[0]
        columns.free[column_key(columns.header[named[0]])].remove(named[0])
    _settle_sizes(columns)
    for index in columns.unused():
        if (name := column_key(columns.header[index])) in {
            column_key(columns.header[i]) for i in columns.box
        }:
            raise ValueError(
                f"two columns are called {name!r}; name the image's size image_width, image_height"
            )
    _settle_label(columns, rows)
    columns.parts = [columns.at["part"]] if "part" in columns.at else []
    values = {index: {row[index] for row in rows} for index in columns.unused()}
    for index, seen in values.items():
        if _names_parts(seen):
            columns.parts.append(index)
            continue
        # Not is_valid, which may mean anything; validation images are trained on either way.
        part = part_exactly(re.sub(r"^(is|in|for)|image$", "", column_key(columns.header[index])))
        if part in ("train", "test"):
            columns.at[f"is_{part}"] = index
            for value in seen:
                flag(value, columns.header[index])
    unknown = [
        index
        for index, seen in values.items()
        if any(seen)
        and index not in columns.parts
        and index not in columns.at.values()
        and not _NO_LABEL.fullmatch(column_key(columns.header[index]))
    ]
    if unknown and "label" not in columns.at:
        raise columns.doubt("the label", unknown, "rename the right one to 'label', or add such a column")


def _names_parts(values: set[str]) -> bool:
    """Whatever a column is called, its values can show that it splits the data."""
    if len(values) > _MOST_PARTS:
        return False
    says_test = any(is_part_word(value) and part_stated(value) == "test" for value in values)
    return says_test or (bool(values) and all(map(part_stated, values)))


def _settle_sizes(columns: Columns) -> None:
    names = {index: column_key(columns.header[index]) for index in columns.unused()}
    # Any pair such as bw and bh may be the box's size.
    widths = {name.replace("width", "w") for name in names.values()}
    heights = {name.replace("height", "h") for name in names.values()}
    stems = {name[:-1] for name in widths if name[-1:] == "w" and name[:-1] + "h" in heights}
    for side in ("width", "height"):
        others = [
            i for i, name in names.items() if side in name or (name[-1:] == side[0] and name[:-1] in stems)
        ]
        plain = side in columns.at and column_key(columns.header[columns.at[side]]) == side
        if side in columns.layout and plain and others:
            raise columns.doubt(
                f"the box's {side}", [columns.at[side], *others], f"name them box_{side} and image_{side}"
            )
        if f"image_{side}" not in columns.at:
            columns.take(f"image_{side}", [side])


def _splits(rows: list[list[str]], index: int) -> bool:
    """Trains alone are a class."""
    values = {row[index] for row in rows}
    return all(map(is_part_word, values)) and {part_stated(value) for value in values} != {"train"}


def _settle_label(columns: Columns, rows: list[list[str]]) -> None:
    for names in _LABELS:
        found = [index for name in names.split() for index in columns.free.get(name, ())]
        filled = [index for index in found if any(row[index] for row in rows)]
        # `type` may well hold the part.
        found = [i for i in filled or found if names is not _LABELS[-1] or not _splits(rows, i)]
        if not found:
            continue
        kinds = {tuple(row[index] for index in found) for row in rows}
        worded = [i for place, i in enumerate(found) if not all(is_number(kind[place]) for kind in kinds)]
        one_to_one = all(len({kind[place] for kind in kinds}) == len(kinds) for place in range(len(found)))
        if len(worded or found) > 1 and not one_to_one:
            raise columns.doubt("the label", worded or found, "rename the other")
        columns.at["label"] = (worded or found)[0]
        for name in names.split():
            columns.free.pop(name, None)
        return
