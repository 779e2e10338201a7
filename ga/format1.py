"""What resuming a format-1 checkpoint needs: its digest, and the split that its tables were trained on."""

import hashlib
from collections import namedtuple
from collections.abc import Iterator, Sequence

import numpy as np
from bitspot.ga.recipe import Recipe
from bitspot.ga.truth.photos import Photo

_Box = namedtuple("Box", "label x y width height ignore")  # type: ignore[name-match]  # its repr was hashed
_DEFAULTS = {"generations": 150, "rounds": 9}


def digests(photos: Sequence[Photo], recipe: Recipe) -> Iterator[str]:
    """Yield each digest that format 1 could have given this run."""
    given = {name: value for name, value in recipe.given().items() if value != _DEFAULTS.get(name)}
    boxes = "".join(
        repr(tuple(_Box(b.label, b.x, b.y, b.width, b.height, b.ignore) for b in photo.boxes))
        for photo in photos
    )
    # --any-size was not yet the default, and the built-in data implied --augment 1.
    for implied in ({}, {"augment": 1}, {"usual_sizes": False}, {"augment": 1, "usual_sizes": False}):
        digest = hashlib.sha256((repr(sorted((implied | given).items())) + boxes).encode())
        for photo in photos[:: len(photos) // 20 + 1]:
            digest.update(photo.read().tobytes())
        yield digest.hexdigest()


def held_out(photos: Sequence[Photo], labels: Sequence[str]) -> np.ndarray:
    alike: dict[frozenset[str], list[int]] = {}
    for index, photo in enumerate(photos):
        present = frozenset(box.label for box in photo.boxes if not box.ignore and box.label in labels)
        alike.setdefault(present, []).append(index)
    share, rng, chosen = min(0.15, 800 / len(photos)), np.random.RandomState(0), np.zeros(len(photos), bool)
    for indices in alike.values():
        chosen[rng.permutation(indices)[: max(round(share * len(indices)), len(indices) >= 4)]] = True
    return chosen
