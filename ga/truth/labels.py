"""How label names compare. `Left_Eye` is `left-eye`, and of the kind `eye`; `no-helmet` is not `helmet`."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from bitspot.ga.truth.photos import Photo

_OTHER_SIDE = {"left": "right", "right": "left"}
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?i:(?<=left)(?=eye)|(?<=right)(?=eye))")
_WIDER_KINDS = {"closed eye": "eye", "open eye": "eye"}
_PAIRED_SHARE = 0.75  # of the photos that show one side; the rest allows for a hidden partner


@lru_cache(maxsize=4096)
def _words(label: str) -> tuple[str, ...]:
    spaced = _WORD_BREAK.sub(" ", unicodedata.normalize("NFKC", label))
    return tuple(re.findall(r"[^\s_\-./:,()]+", spaced.casefold())) or (label,)


def name_key(label: str) -> str:
    """A name without its letter case and separators. Two spellings of one name have the same key."""
    return " ".join(_words(label))


def side_of(label: str) -> str:
    """Return "left", "right" or ""."""
    return next((word for word in _words(label) if word in _OTHER_SIDE), "")


def kind_of(label: str) -> str:
    """A name's key without its side."""
    return " ".join(word for word in _words(label) if word not in _OTHER_SIDE) or name_key(label)


def closest(label: str, names: Sequence[str]) -> list[str]:
    """Return the `names` that a label belongs to: itself, else its spellings, else those of its kind."""
    kind = kind_of(label)
    return (
        _spellings(label, names)
        or [name for name in names if kind_of(name) == kind]
        or [name for name in names if kind_of(name) == _WIDER_KINDS.get(kind)]
    )


def named(name: str, labels: Sequence[str]) -> list[str]:
    """Return the data's `labels` that a user means by `name`. Without a side, it may stand for both sides."""
    found = _spellings(name, labels)
    if not found and not side_of(name):
        found = [label for label in labels if closest(label, [name])]
    if not found:
        raise ValueError(f"the data has no label {name!r}; it has {', '.join(labels[:50])}")
    return found


def _spellings(name: str, labels: Sequence[str]) -> list[str]:
    return [name] if name in labels else [label for label in labels if name_key(label) == name_key(name)]


def partner(photos: Sequence[Photo], label: str) -> str | None:
    """Find the other of a pair such as the eyes. Left and right arrows seldom share a photo, so are none."""
    if not side_of(label):
        return None
    wanted = " ".join(_OTHER_SIDE.get(word, word) for word in _words(label))
    shown = [{box.label for box in photo.boxes if not box.ignore} for photo in photos]
    showing = [labels for labels in shown if label in labels]
    others = [other for labels in showing for other in sorted(labels) if name_key(other) == wanted]
    return others[0] if len(others) > _PAIRED_SHARE * len(showing) else None
