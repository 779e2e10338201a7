"""The model file: magic, version, a JSON header, the cells, and a CRC-32. docs/method.md describes it."""

import json
import math
import operator
import struct
import zlib
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
from bitspot.detectors.calibration import Calibration, Confidence, Curve
from bitspot.detectors.files import write_atomically
from bitspot.detectors.look import MAX_LAYERS, MAX_LOOK_PLANES, WIDTH, Layer, Look
from bitspot.detectors.model import (
    MAX_CELLS,
    MAX_LABELS,
    MAX_PLANES,
    MAX_TABLES,
    Label,
    Model,
    Table,
    check_window,
    stage_count,
)
from bitspot.detectors.packing import Body, pack_bits
from bitspot.lbp.planes import AnyPlane, ColourPlane, ColourTest, Comparison, Plane

VERSION = 2
SUFFIX = ".bitspot"
MAX_FILE_BYTES = 8 << 20  # and the most that a header unpacks to
SHIPPED = Path(__file__).parent / "models"

_LOOK_SETTINGS = ("block", "context", "looks", "candidates", "aspect")
_MAX_CURVES = 128
_MAX_NESTING = 16  # of the training record
_MAGIC = b"BITSPOT\n"
_PREFIX = struct.Struct("<8sII")  # magic, version, header length
_FORMAT_1_CELL = np.dtype([("place", "u1", 3), ("word", "<u2")])


def _place_bits(planes: int, window: tuple[int, int]) -> int:
    return (planes * window[0] * window[1] - 1).bit_length()


def to_bytes(model: Model) -> bytes:
    header = {
        "planes": [plane._asdict() for plane in model.planes],
        "labels": [_label_entry(label) for label in model.labels],
        "tables": [
            {
                "label": table.label,
                "window": table.window,
                "overhang": table.overhang,
                "box": table.box,
                "min_size": table.min_size,
                "cells": len(table.cells),
                "usual_sizes": table.usual_sizes,
            }
            for table in model.tables
        ],
        "level_stride": model.level_stride,
        "look": model.look and _look_entry(model.look),
        "training": model.training,
    }
    body = b"".join(_table_body(table, len(model.planes)) for table in model.tables)
    body += _look_body(model.look) if model.look else b""
    text = zlib.compress(json.dumps(header, separators=(",", ":"), allow_nan=False).encode(), 9)
    content = _PREFIX.pack(_MAGIC, VERSION, len(text)) + text + body
    return content + zlib.crc32(content).to_bytes(4, "little")


def _label_entry(label: Label) -> dict[str, Any]:
    def curves(calibration: Calibration | None) -> list[dict[str, Any]] | None:
        return [vars(curve) for curve in calibration.curves] if calibration else None

    return {
        "name": label.name,
        "rivals": label.rivals,
        "calibration": curves(label.calibration),
        "threshold": label.threshold,
        "grey_calibration": curves(label.grey_calibration),
        "grey_threshold": label.grey_threshold,
        "confidence": label.confidence and astuple(label.confidence),
    }


def _table_body(table: Table, planes: int) -> bytes:
    plane, x, y, words = table.cells.T
    places = np.asarray(np.ravel_multi_index((plane, x, y), (planes, *table.window)))
    return (
        pack_bits(places, _place_bits(planes, table.window))
        + words.astype("<u2").tobytes()
        + pack_bits(table.bounds, (len(words) + 1).bit_length())
    )


def _look_entry(look: Look) -> dict[str, Any]:
    return {
        **{name: getattr(look, name) for name in _LOOK_SETTINGS},
        "planes": [plane._asdict() for plane in look.planes],
        "codes": len(look.table),
        "layers": [(*layer.weights.shape, layer.shift) for layer in look.layers],
    }


def _look_body(look: Look) -> bytes:
    parts = [_pack_weights(look.table, 4), _pack_weights(look.bias, 8)]
    for layer in look.layers:
        parts += [
            _pack_weights(layer.weights, 8 if layer is look.layers[-1] else 4),
            _pack_weights(layer.biases, 16),
        ]
    return b"".join(parts)


def _pack_weights(weights: np.ndarray, bits: int) -> bytes:
    return pack_bits(weights.astype(np.int64) + (1 << bits - 1), bits)


def from_bytes(content: bytes) -> Model:
    if not content.startswith(_MAGIC):
        raise ValueError("not a bitspot model")
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"a model file has at most {MAX_FILE_BYTES >> 20} MiB")
    if len(content) < _PREFIX.size + 4 or zlib.crc32(content[:-4]) != int.from_bytes(content[-4:], "little"):
        raise ValueError("the model is damaged or cut short: its checksum does not match")
    _, version, length = _PREFIX.unpack_from(content)
    if version > VERSION:
        raise ValueError(
            f"the model has format {version} and this bitspot reads up to {VERSION}: upgrade bitspot"
        )
    end = _PREFIX.size + length
    if version < 1 or end > len(content) - 4:
        raise ValueError("the model is malformed: its version or header length is impossible")
    text, body = content[_PREFIX.size : end], Body(content[end:-4])
    try:
        model = _migrate(json.loads(text), body) if version == 1 else _parse(json.loads(_inflate(text)), body)
        body.finish()
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, zlib.error) as error:
        raise ValueError(f"the model is malformed: {error}") from None
    return model


def _inflate(packed: bytes) -> bytes:
    stream = zlib.decompressobj()
    text = stream.decompress(packed, MAX_FILE_BYTES)
    if not stream.eof or stream.unused_data:
        raise ValueError(f"its header is incomplete, or unpacks to over {MAX_FILE_BYTES >> 20} MiB")
    return text


def _whole(numbers: Any) -> Any:
    return None if numbers is None else tuple(map(operator.index, numbers))


def _entries(header: Any, part: str, most: int) -> Any:
    if len(header[part] or ()) > most:
        raise ValueError(f"it has more than {most} entries under {part!r}")
    return header[part] or ()


def _parse(header: Any, body: Body) -> Model:
    planes = tuple(map(parse_plane, _entries(header, "planes", MAX_PLANES)))
    return Model(
        planes,
        tuple(map(_parse_label, _entries(header, "labels", MAX_LABELS))),
        tuple(_parse_table(entry, body, len(planes)) for entry in _entries(header, "tables", MAX_TABLES)),
        operator.index(header["level_stride"]),
        _parse_look(header["look"], body) if header.get("look") else None,
        _parse_record(header["training"]),
    )


def _parse_look(entry: Any, body: Body) -> Look:
    def weights(bits: int, *shape: int) -> np.ndarray:
        if min(shape) < 1:
            raise ValueError("the second look has an empty array")
        numbers = body.take_bits(bits, math.prod(shape)) - (1 << bits - 1)
        return numbers.astype(np.int8 if bits <= 8 else np.int16).reshape(shape)

    table, bias = weights(4, operator.index(entry["codes"]), 16, WIDTH), weights(8, WIDTH)
    shapes = list(map(_whole, _entries(entry, "layers", MAX_LAYERS)))
    layers = tuple(
        Layer(weights(8 if number == len(shapes) else 4, inputs, outputs), weights(16, outputs), shift)
        for number, (inputs, outputs, shift) in enumerate(shapes, 1)
    )
    planes: Any = tuple(map(parse_plane, _entries(entry, "planes", MAX_LOOK_PLANES)))
    settings = {name: operator.index(entry[name]) for name in _LOOK_SETTINGS if name in entry}
    return Look(planes=planes, table=table, bias=bias, layers=layers, **settings)


def parse_plane(entry: Any) -> AnyPlane:
    if "tests" in entry:
        return ColourPlane(tuple(ColourTest(*_whole(bit)) for bit in entry["tests"]))
    return Plane(tuple(Comparison(*_whole(bit)) for bit in entry["comparisons"]), bool(entry["smooth"]))


def _parse_label(entry: Any) -> Label:
    threshold, grey_threshold = (
        None if entry[key] is None else operator.index(entry[key]) for key in ("threshold", "grey_threshold")
    )
    confidence = None
    if entry["confidence"] is not None:
        slope, offset, logarithmic = entry["confidence"]
        confidence = Confidence(float(slope), float(offset), bool(logarithmic))
    return Label(
        _name(entry["name"]),
        operator.index(entry["rivals"]),
        _parse_calibration(entry, "calibration"),
        threshold,
        _parse_calibration(entry, "grey_calibration"),
        grey_threshold,
        confidence,
    )


def _name(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("a label's name is not text")
    return value


def _parse_calibration(entry: Any, key: str) -> Calibration | None:
    curves = tuple(
        Curve(
            operator.index(curve["levels"]),
            _whole(curve["thresholds"]),
            tuple(map(float, curve["rates"])),
            operator.index(curve["size"]),
        )
        for curve in _entries(entry, key, _MAX_CURVES)
    )
    return Calibration(curves) if curves else None


def _parse_table(entry: Any, body: Body, planes: int) -> Table:
    label, min_size, count = _whole(entry[key] for key in ("label", "min_size", "cells"))
    window, overhang, box, usual = (
        _whole(entry[key]) for key in ("window", "overhang", "box", "usual_sizes")
    )
    check_window(window)
    if not 1 <= count <= MAX_CELLS:
        raise ValueError(f"a table has 1 to {MAX_CELLS:,} cells")
    places = np.unravel_index(body.take_bits(_place_bits(planes, window), count), (planes, *window))
    cells = np.column_stack([*places, body.take("<u2", count)]).astype(np.uint16)
    bounds = body.take_bits((count + 1).bit_length(), stage_count(count)).astype(np.uint16)
    return Table(label, window, overhang, box, min_size, cells, bounds, usual)


def _parse_record(record: Any) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise ValueError("the training record is not an object")
    _check_record(record, _MAX_NESTING)
    return record


def _check_record(value: Any, depth: int) -> None:
    """Refuse what could be loaded but then not saved, printed or pickled."""
    if depth < 0 or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError("the training record is nested too deeply, or holds a number that is not finite")
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _check_record(part, depth - 1)


def _migrate(header: Any, body: Body) -> Model:
    """Format 1 had one table per label, one window, and one calibration of all labels' false boxes."""
    entries = _entries(header, "tables", MAX_TABLES)
    calibration = _parse_calibration(header, "calibration")
    box_width, min_size = _whole((header["box_width"], header["min_size"]))
    window, overhang = _whole(header["window"]), _whole(header["overhang"])
    labels, tables = [], []
    for index, entry in enumerate(entries):
        count, box_height, rivals = _whole(entry[key] for key in ("cells", "box_height", "rivals"))
        stored = body.take(_FORMAT_1_CELL, count)
        cells = np.column_stack([stored["place"], stored["word"]]).astype(np.uint16)
        bounds = body.take("<u2", stage_count(count)).astype(np.uint16)
        usual = _whole(entry.get("usual_sizes"))
        labels.append(Label(_name(entry["label"]), rivals, calibration and calibration.shared(len(entries))))
        tables.append(Table(index, window, overhang, (box_width, box_height), min_size, cells, bounds, usual))
    planes = tuple(map(parse_plane, _entries(header, "planes", MAX_PLANES)))
    return Model(planes, tuple(labels), tuple(tables), training=_parse_record(header["training"]))


def is_model_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob(f"*{SUFFIX}"))


def load_model(name_or_path: str | Path) -> Model:
    """Load a shipped model by name, or a file. A file named like a shipped model is reached as `./eye`."""
    path = SHIPPED / f"{name_or_path}{SUFFIX}" if name_or_path in shipped_names() else Path(name_or_path)
    if not path.is_file():
        raise FileNotFoundError(
            f"{path} is neither a model file nor a shipped model ({', '.join(shipped_names())})"
        )
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    try:
        return from_bytes(content)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def save_model(model: Model, path: str | Path) -> None:
    write_atomically(Path(path), to_bytes(model))
