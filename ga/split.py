"""Choose the photos that are held out for validation."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from bitspot.ga.truth.photos import Photo

SHARE, MOST_PHOTOS = 0.15, 800
_MOST = 0.25  # of any label's objects, unless that leaves it none
_FEWEST = 4  # objects of a label; with fewer, training needs them all
_NO_OBJECT = ""  # photos without an object are shared out like a label's objects


class Split(NamedTuple):
    held_out: np.ndarray  # bool, for each photo
    independent: bool = True  # False if the held-out photos have near-duplicates in training


def split_photos(photos: Sequence[Photo], labels: Sequence[str], groups: np.ndarray) -> Split:
    """Hold out whole groups of near-duplicates, with about the same share of each label's objects.

    The split does not follow the seed, so that runs with different settings can be compared.
    """
    wanted = set(labels)
    contents = [
        Counter(box.label for box in photo.boxes if not box.ignore and box.label in wanted)
        or Counter([_NO_OBJECT])
        for photo in photos
    ]
    held_out = _choose(contents, groups)
    showing = np.array([_NO_OBJECT not in content for content in contents])
    if (held_out & showing).any() or showing.sum() < _FEWEST:
        return Split(held_out)
    # One clip, in effect. Its end can still calibrate, but cannot say how well other scenes will go.
    stretches = np.arange(len(photos)) * round(1 / SHARE) // len(photos)
    return Split(_choose(contents, stretches), independent=False)


def _choose(contents: Sequence[Counter[str]], groups: np.ndarray) -> np.ndarray:
    by_group: list[Counter[str]] = [Counter() for _ in range(groups.max() + 1)]
    totals: Counter[str] = Counter()
    for content, group in zip(contents, groups.tolist(), strict=True):
        by_group[group].update(content)
        totals.update(content)
    order = np.random.RandomState(0).permutation(len(by_group)).tolist()
    share = min(SHARE, MOST_PHOTOS / len(contents))
    taken: Counter[str] = Counter()
    chosen = np.zeros(len(by_group), bool)

    def load(group: int) -> float:
        """The largest share of any label that would be held out with this group."""
        return max((taken[label] + count) / totals[label] for label, count in by_group[group].items())

    def take(group: int) -> None:
        chosen[group] = True
        taken.update(by_group[group])

    sizes, room = np.bincount(groups).tolist(), round(share * len(contents))
    for group in order:
        if 0 < sizes[group] <= 2 * room and load(group) <= _MOST:
            take(group)
            room -= sizes[group]
    for label in sorted(totals, key=lambda label: (totals[label], label)):  # the rarest has the least choice
        having = [group for group in order if label in by_group[group] and not chosen[group]]
        for group in having:
            if taken[label] < share * totals[label] / 2 and load(group) <= _MOST:
                take(group)
        if not taken[label] and totals[label] >= _FEWEST and load(lightest := min(having, key=load)) <= 0.5:
            take(lightest)
    return chosen[groups]
