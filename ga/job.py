"""What a trainer is given, and how it records what it chose."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from bitspot.detectors.model import Model
from bitspot.ga.backends import Backend
from bitspot.ga.checkpoint import Journal
from bitspot.ga.facts import Facts
from bitspot.ga.memory import Memory
from bitspot.ga.recipe import DEFAULT_BUDGET, Recipe
from bitspot.ga.truth.photos import Photo
from bitspot.ga.validation import Validator

Value = TypeVar("Value")
Progress = Callable[[str, int, int], None]  # what is being done, steps done, steps in all

_RECORD_BYTES, _BYTES_PER_LABEL = 400, 130  # measured, with the coarsest calibration, in colour and in grey


@dataclass(frozen=True)
class Job:
    """The photos' boxes have the model's labels, and their pixels may be cached, so must not be changed."""

    training: list[Photo]
    validation: list[Photo]
    facts: Facts
    recipe: Recipe
    backend: Backend
    journal: Journal
    threads: int
    memory: Memory
    should_stop: Callable[[], bool]  # once it is true, return the best model so far
    progress: Progress

    @property
    def room(self) -> int:
        """The most bytes that the uncalibrated model may have, so that the finished file fits the budget."""
        budget = self.recipe.budget or DEFAULT_BUDGET
        return budget - _RECORD_BYTES - _BYTES_PER_LABEL * len(self.facts.labels)

    @property
    def validator(self) -> Validator:
        partners = {label.name: label.partners for label in self.facts.labels}
        return Validator(self.validation, partners, self.threads)


# Returns a model with the facts' labels and no calibration. Its `training` has the "plan", and whatever
# else the trainer wants recorded.
Trainer = Callable[[Job], Model]


class Plan:
    """Each value that a run chose, with the reason. `entries` goes into the model's record."""

    def __init__(self) -> None:
        self.entries: dict[str, dict[str, Any]] = {}

    def choose(self, name: str, value: Value, reason: str, given: Value | None = None) -> Value:
        """Record and return `value`, unless the user has `given` one."""
        if given is not None:
            value, reason = given, "as asked"
        self.entries[name] = {"value": list(value) if isinstance(value, tuple) else value, "reason": reason}
        return value
