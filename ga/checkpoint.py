"""A journal of each search's result, from which a killed run resumes.

Samples are not stored: they follow from the seed and the tables, so a resumed run makes them again.
"""

import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from bitspot.detectors.files import write_atomically
from bitspot.ga.evolution.operators import Individual
from bitspot.lbp.planes import Comparison, Plane

VERSION = 1


class Outcome(NamedTuple):
    planes: tuple[Plane, ...]
    table: Individual
    generations: int


class Journal:
    def __init__(self, path: Path | None, run: str, resume: bool) -> None:
        """`run` is a digest of the data and the settings."""
        self._path, self._run = path, run
        self._steps: list[dict[str, Any]] = _read(path, run) if path and resume and path.exists() else []
        self._next = 0

    def step(self, search: Callable[[], Outcome], was_cut_short: Callable[[], bool]) -> Outcome:
        """Return the next recorded outcome, or else search and record."""
        self._next += 1
        if self._next <= len(self._steps):
            return _decode(self._steps[self._next - 1])
        outcome = search()
        if self._path and not was_cut_short():
            self._steps.append(_encode(outcome))
            state = {
                "format": VERSION,
                "run": self._run,
                "checksum": _checksum(self._steps),
                "steps": self._steps,
            }
            write_atomically(self._path, json.dumps(state).encode())
        return outcome


def _checksum(steps: list[dict[str, Any]]) -> int:
    return zlib.crc32(json.dumps(steps).encode())


def _read(path: Path, run: str) -> list[dict[str, Any]]:
    try:
        state = json.loads(path.read_bytes())
        newer = state["format"] > VERSION
        sound = newer or (state["checksum"] == _checksum(state["steps"]) and "run" in state)
    except (ValueError, TypeError, KeyError, RecursionError):
        newer = sound = False
    if newer:
        raise ValueError(f"{path} was written by a newer bitspot")
    if not sound:
        raise ValueError(f"{path} is damaged or is not a checkpoint; delete it to start again")
    if state["run"] != run:
        raise ValueError(f"{path} is from a run with other data or settings; repeat those, or delete it")
    return state["steps"]


def _encode(outcome: Outcome) -> dict[str, Any]:
    table = outcome.table
    return {
        "planes": outcome.planes,
        "words": table.words.astype("<u2").tobytes().hex(),
        "used": np.packbits(table.used).tobytes().hex(),
        "blocks": table.blocks,
        "threshold": table.threshold,
        "generations": outcome.generations,
    }


def _decode(step: dict[str, Any]) -> Outcome:
    planes = tuple(Plane(tuple(Comparison(*bit) for bit in bits), smooth) for bits, smooth in step["planes"])
    words = np.frombuffer(bytes.fromhex(step["words"]), "<u2").astype(np.uint16)
    used = np.unpackbits(np.frombuffer(bytes.fromhex(step["used"]), np.uint8), count=len(words)).astype(bool)
    return Outcome(
        planes, Individual(words, used, tuple(step["blocks"]), step["threshold"]), step["generations"]
    )
