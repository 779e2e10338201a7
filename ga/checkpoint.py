"""A journal of each step's result, from which a killed run resumes.

Samples are not stored: they follow from the seed and the tables, so a resumed run makes them again.
"""

import base64
import hashlib
import io
import json
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from bitspot.detectors.files import write_atomically
from bitspot.ga.evolution.operators import Individual
from bitspot.ga.recipe import Recipe
from bitspot.ga.survey import Glance
from bitspot.ga.truth.photos import Photo
from bitspot.lbp.planes import Comparison, Plane

VERSION = 2
Step = dict[str, Any]
Result = TypeVar("Result")


class Outcome(NamedTuple):
    planes: tuple[Plane, ...]
    table: Individual
    generations: int


def run_digest(photos: Sequence[Photo], glances: Sequence[Glance], recipe: Recipe) -> str:
    """Names and defaults are left out, so that the data may move, and a later release may add settings."""
    digest = hashlib.sha256(json.dumps(recipe.given(), sort_keys=True).encode())
    for photo, glance in zip(photos, glances, strict=True):
        boxes = [
            [box.label, *map(float, (box.x, box.y, box.width, box.height)), bool(box.ignore)]
            for box in photo.boxes
        ]
        digest.update(json.dumps([glance.shape, glance.checksum, bool(photo.crop), boxes]).encode())
    return digest.hexdigest()


def first_format(path: Path | None, resume: bool) -> int:
    """The format in which a run began. A resumed run keeps to that format's choices."""
    state = _read(path) if path and resume and path.exists() else {"format": VERSION}
    return state.get("began_in", state["format"])


class Journal:
    """Steps are replayed in order, so a resumed run must ask for them as the first one did."""

    def __init__(
        self, path: Path | None = None, run: str = "", resume: bool = False, format_1: Iterable[str] = ()
    ) -> None:
        """`run` is from `run_digest`, and `format_1` has the digests by which that format knew the run."""
        self._path, self._run, self._next = path, run, 0
        self._steps: list[Step] = []
        self.began_in = first_format(path, resume)
        if path and resume and path.exists():
            state = _read(path)
            if state["run"] not in (format_1 if state["format"] == 1 else [run]):
                raise ValueError(
                    f"{path} is from a run with other data or settings; repeat those, or delete it"
                )
            self._steps = state["steps"]

    def step(self, search: Callable[[], Outcome], was_cut_short: Callable[[], bool]) -> Outcome:
        """Return the next recorded table, or else search and record."""
        return self._replay(search, was_cut_short, _encode_table, _decode_table)

    def arrays(
        self, work: Callable[[], Mapping[str, np.ndarray]], was_cut_short: Callable[[], bool]
    ) -> Mapping[str, np.ndarray]:
        """Return the next recorded arrays, or else work them out and record them."""
        return self._replay(work, was_cut_short, _encode_arrays, _decode_arrays)

    def _replay(
        self,
        work: Callable[[], Result],
        was_cut_short: Callable[[], bool],
        encode: Callable[[Result], Step],
        decode: Callable[[Step], Result],
    ) -> Result:
        self._next += 1
        if self._next <= len(self._steps):
            try:
                return decode(self._steps[self._next - 1])
            except (KeyError, TypeError, ValueError):
                raise ValueError(f"{self._path} does not fit this run; delete it to start again") from None
        result = work()
        if self._path and not was_cut_short():
            self._steps.append(encode(result))
            state = {
                "format": VERSION,
                "began_in": self.began_in,
                "run": self._run,
                "checksum": _checksum(self._steps),
                "steps": self._steps,
            }
            write_atomically(self._path, json.dumps(state).encode())
        return result


def _checksum(steps: list[Step]) -> int:
    return zlib.crc32(json.dumps(steps).encode())


def _read(path: Path) -> dict[str, Any]:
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
    return state


def _encode_arrays(arrays: Mapping[str, np.ndarray]) -> Step:
    def text(array: np.ndarray) -> str:
        np.save(file := io.BytesIO(), array, allow_pickle=False)
        return base64.b64encode(file.getvalue()).decode()

    return {"arrays": {name: text(array) for name, array in arrays.items()}}


def _decode_arrays(step: Step) -> Mapping[str, np.ndarray]:
    return {name: np.load(io.BytesIO(base64.b64decode(text))) for name, text in step["arrays"].items()}


def _encode_table(outcome: Outcome) -> Step:
    table = outcome.table
    return {
        "planes": outcome.planes,
        "words": table.words.astype("<u2").tobytes().hex(),
        "used": np.packbits(table.used).tobytes().hex(),
        "blocks": table.blocks,
        "threshold": table.threshold,
        "generations": outcome.generations,
    }


def _decode_table(step: Step) -> Outcome:
    planes = tuple(Plane(tuple(Comparison(*bit) for bit in bits), smooth) for bits, smooth in step["planes"])
    words = np.frombuffer(bytes.fromhex(step["words"]), "<u2").astype(np.uint16)
    used = np.unpackbits(np.frombuffer(bytes.fromhex(step["used"]), np.uint8), count=len(words)).astype(bool)
    return Outcome(
        planes, Individual(words, used, tuple(step["blocks"]), step["threshold"]), step["generations"]
    )
