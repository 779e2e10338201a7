"""The model file: magic, version, a JSON header, the cells, and a CRC-32. docs/method.md describes it."""

import json
import math
import operator
import struct
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from bitspot.detectors.calibration import Calibration, Curve
from bitspot.detectors.files import write_atomically
from bitspot.detectors.model import MAX_PLANES, MAX_TABLES, Model, Table, stage_count
from bitspot.lbp.planes import Comparison, Plane

VERSION = 1
SUFFIX = ".bitspot"
MAX_FILE_BYTES = 8 << 20
SHIPPED = Path(__file__).parent / "models"

_MAX_CURVES = 128
_MAX_NESTING = 16  # of the training record
_MAGIC = b"BITSPOT\n"
_PREFIX = struct.Struct("<8sII")  # magic, version, header length
_CELL = np.dtype([("place", "u1", 3), ("word", "<u2")])


def to_bytes(model: Model) -> bytes:
    header = {
        "window": model.window,
        "box_width": model.box_width,
        "overhang": model.overhang,
        "min_size": model.min_size,
        "planes": [plane._asdict() for plane in model.planes],
        "tables": [
            {
                "label": table.label,
                "cells": len(table.cells),
                "box_height": table.box_height,
                "rivals": table.rivals,
                **({"usual_sizes": table.usual_sizes} if table.usual_sizes else {}),
            }
            for table in model.tables
        ],
        "calibration": model.calibration and [asdict(curve) for curve in model.calibration.curves],
        "training": model.training,
    }
    text = json.dumps(header, separators=(",", ":"), allow_nan=False).encode()
    content = _PREFIX.pack(_MAGIC, VERSION, len(text)) + text
    for table in model.tables:
        cells = np.empty(len(table.cells), _CELL)
        cells["place"], cells["word"] = table.cells[:, :3], table.cells[:, 3]
        content += cells.tobytes() + table.bounds.astype("<u2").tobytes()
    return content + zlib.crc32(content).to_bytes(4, "little")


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
    try:
        return _parse(json.loads(content[_PREFIX.size : end]), content[end:-4])
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise ValueError(f"the model is malformed: {error}") from None


def _whole(numbers: Any) -> Any:
    return tuple(map(operator.index, numbers))


def _check_record(value: Any, depth: int) -> None:
    """Refuse what could be loaded but then not saved, printed or pickled."""
    if depth < 0 or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError("the training record is nested too deeply, or holds a number that is not finite")
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _check_record(part, depth - 1)


def _parse(header: Any, body: bytes) -> Model:
    for part, most in (("tables", MAX_TABLES), ("planes", MAX_PLANES), ("calibration", _MAX_CURVES)):
        if len(header[part] or ()) > most:
            raise ValueError(f"it has more than {most} entries under {part!r}")
    _check_record(header["training"], _MAX_NESTING)
    if not isinstance(header["training"], dict):
        raise ValueError("the training record is not an object")
    tables, start = [], 0
    for entry in header["tables"]:
        count, box_height, rivals = _whole(entry[key] for key in ("cells", "box_height", "rivals"))
        if count < 1 or not isinstance(entry["label"], str):
            raise ValueError("a table has no cells or no label")
        cells = np.frombuffer(body, _CELL, count, start)
        bounds = np.frombuffer(body, "<u2", stage_count(count), start + cells.nbytes)
        start += cells.nbytes + bounds.nbytes
        rows = np.column_stack([cells["place"], cells["word"]]).astype(np.uint16)
        usual = _whole(entry["usual_sizes"]) if "usual_sizes" in entry else None
        tables.append(Table(entry["label"], rows, bounds.astype(np.uint16), box_height, rivals, usual))
    if start != len(body):
        raise ValueError("bytes follow the last table")
    planes = tuple(
        Plane(tuple(Comparison(*_whole(bit)) for bit in plane["comparisons"]), bool(plane["smooth"]))
        for plane in header["planes"]
    )
    curves = tuple(
        Curve(
            operator.index(curve["levels"]),
            _whole(curve["thresholds"]),
            tuple(map(float, curve["rates"])),
            operator.index(curve["size"]),
        )
        for curve in header["calibration"] or ()
    )
    box_width, min_size = _whole((header["box_width"], header["min_size"]))
    return Model(
        _whole(header["window"]),
        box_width,
        _whole(header["overhang"]),
        min_size,
        planes,
        tuple(tables),
        Calibration(curves) if curves else None,
        header["training"],
    )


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
