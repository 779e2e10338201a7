"""Pair a model's labels with the data's. A kind is what gets figures of its own: a label, or both eyes."""

from collections.abc import Sequence

from bitspot.datasets import Dataset
from bitspot.datasets.records import DEFAULT_LABEL
from bitspot.ga.truth.labels import closest, kind_of, name_key, named, partner, side_of


def covering(label: str, kinds: Sequence[str]) -> int:
    """Return the index of the kind that a label belongs to, or -1. A kind with a side has only that side."""
    fits = [kind for kind in closest(label, kinds) if side_of(kind) in ("", side_of(label))]
    return kinds.index(fits[0]) if fits else -1


def _kind(label: str, dataset: Dataset) -> str:
    """The two sides of a pair are one kind. Left and right arrows are no pair, so they stay apart."""
    if not side_of(label):
        return label
    alike = closest(label, dataset.labels)
    pooled = kind_of(label) == "eye" or any(not side_of(one) or partner(dataset.photos, one) for one in alike)
    return kind_of(label) if pooled else label


def choose_kinds(
    dataset: Dataset, own: Sequence[str], asked: Sequence[str]
) -> tuple[tuple[str, ...], dict[str, int]]:
    """Return the kinds, and the data's labels that count with each one's kind. `own` are the model's."""
    available = dataset.labels
    pool = [label for name in asked for label in named(name, available)] or available
    own_kinds = sorted({_kind(label, dataset) for label in own})
    covered = {label: own_kinds[i] for label in pool if (i := covering(label, own_kinds)) >= 0}
    if covered and (not asked or set(pool) == set(covered)):
        kinds = tuple(sorted(set(covered.values())))
        return kinds, {label: kinds.index(kind) for label, kind in covered.items()}
    pooled = sorted({kind_of(label) for label in pool})
    if asked or (len(pooled) == 1 and any(map(is_unnamed, (*own_kinds, *pooled)))):
        named_by_model = len(own_kinds) == 1 and not is_unnamed(own_kinds[0])
        return ("+".join(own_kinds if named_by_model else pooled),), dict.fromkeys(pool, 0)
    raise ValueError(
        f"the model finds {', '.join(own)}, and the data has {', '.join(available)}; "
        "say with --label which of the data's labels it should find"
    )


def is_unnamed(label: str) -> bool:
    return name_key(label) == DEFAULT_LABEL
