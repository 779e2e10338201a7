"""Individuals, and the operators that vary their packed words.

DEAP's own operators draw from the global `random` and work on lists of bits, so these replace them.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from deap import base


class LowestLoss(base.Fitness):
    weights = (-1.0,)


@dataclass(eq=False)
class Individual:
    """Its arrays are never written to, so relatives share them."""

    words: np.ndarray  # uint16, one for every cell of the window and plane; 0 where a sparse table has none
    used: np.ndarray  # bool, the cells that the table has
    blocks: tuple[int, ...] = ()  # a sparse table's blocks, by their first cells
    threshold: float = 0.0  # where its loss is lowest
    fitness: Any = field(default_factory=LowestLoss)

    def child(self, words: np.ndarray, **changes: Any) -> "Individual":
        return replace(self, words=words, fitness=LowestLoss(), **changes)

    def same_as(self, other: "Individual") -> bool:
        return self.blocks == other.blocks and np.array_equal(self.words, other.words)


def cross_cells(mother: Individual, father: Individual, rng: np.random.Generator) -> Individual:
    """Take each cell's word from either parent. The child has its mother's cells."""
    from_father = (rng.random(len(mother.words)) < 0.5) & mother.used & father.used
    return mother.child(np.where(from_father, father.words, mother.words))


def flip(parent: Individual, cells: np.ndarray, codes: np.ndarray) -> Individual:
    words = parent.words.copy()
    np.bitwise_xor.at(words, cells, (1 << codes).astype(np.uint16))
    return parent.child(words * parent.used)


def mutate_blindly(parent: Individual, cells: np.ndarray, rng: np.random.Generator) -> Individual:
    count = int(2 ** rng.uniform(0, 3))
    return flip(parent, cells[rng.integers(len(cells), size=count)], rng.integers(16, size=count))


def mutate_guided(parent: Individual, ranked: np.ndarray, count: int, rng: np.random.Generator) -> Individual:
    """Flip about `count` of the first bits in `ranked`, which holds 16 × cell + code, best first."""
    bits = ranked[: 2 * count]
    bits = bits[rng.random(len(bits)) < 0.5 + 0.4 * (np.arange(len(bits)) < count // 2)]
    return flip(parent, bits >> 4, bits & 15)
