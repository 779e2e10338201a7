"""The settings that decide what a training run learns. The command line is made from these declarations."""

import math
import numbers
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, NamedTuple, get_args

from bitspot.sizes import parse_size

METHODS = ("guided", "blind", "counting")
DEFAULT_BUDGET = 32_000
MODEL, TABLE, SEARCH = "The model", "A single-stage table", "The search"


class Setting(NamedTuple):
    help: str
    panel: str | None = None  # a setting of the TABLE panel asks for the single-stage model
    limits: tuple[float, float] | None = None
    flag: str | None = None  # where the field's name does not give it
    typed_as: Any = None  # on the command line, where Python takes several types


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """None lets the trainer choose from the data. docs/training.md explains each setting."""

    labels: Annotated[
        str | Sequence[str],
        Setting("What to find; repeatable. Default: every label.", flag="--label", typed_as=list[str]),
    ] = ()
    merge: Annotated[str | None, Setting("Train all the labels as one, with this name.", MODEL)] = None
    min_size: Annotated[
        int | None, Setting("The smallest object that you will scan for, in pixels.", MODEL, (1, 65535))
    ] = None
    budget: Annotated[
        int | None,
        Setting(f"The model file's most bytes. Default: {DEFAULT_BUDGET}.", MODEL, (2000, 8_000_000)),
    ] = None
    grey: Annotated[bool, Setting("Train for a grey camera.", MODEL, flag="--grey")] = False
    colour: Annotated[bool | None, Setting("Use colour. Default: if the photos have it.", MODEL)] = None
    views: Annotated[
        int | None, Setting("Tables for different views. Default: from the data.", MODEL, (1, 32))
    ] = None
    second_look: Annotated[
        bool | None, Setting("Score each candidate again and fit its box. Default: yes.", MODEL)
    ] = None

    size: Annotated[
        int | str | tuple[int, int] | None, Setting("The window in cells: 8, or 40x16.", TABLE, typed_as=str)
    ] = None
    codes: Annotated[
        str | Sequence[str] | None, Setting("Code planes, such as lbp4,dd.", TABLE, typed_as=str)
    ] = None
    evolve_codes: Annotated[bool, Setting("Tune the codes to the object.", TABLE, flag="--evolve-codes")] = (
        False
    )
    context: Annotated[float | None, Setting("The window's side over the object's.", TABLE, (0.5, 3))] = None
    usual_sizes: Annotated[
        bool | None,
        Setting("Favour the labelled sizes, for a fixed camera.", TABLE, flag="--usual-sizes/--any-size"),
    ] = False
    cells: Annotated[
        int | None, Setting("Make a sparse table with this many cells.", TABLE, (1, math.inf))
    ] = None
    block: Annotated[int, Setting("The side of a sparse table's blocks.", TABLE, (1, 64))] = 1
    exit_loss: Annotated[
        float,
        Setting("The share of objects' windows that early exit may drop. More is faster.", TABLE, (0, 0.5)),
    ] = 0.02
    method: Annotated[str, Setting("guided, or the baselines blind and counting.", TABLE)] = "guided"

    mirror: Annotated[
        bool | None, Setting("Train on mirror images. Default: if the object looks alike.", SEARCH)
    ] = None
    augment: Annotated[
        float | None, Setting("Simulated light and camera faults, 0 to 1. Default: 1.", SEARCH, (0, 1))
    ] = None
    seed: Annotated[int, Setting("The same seed gives the same bytes.", SEARCH, (0, 2**63))] = 0
    generations: Annotated[
        int | None, Setting("The most generations in a mining round.", SEARCH, (0, 10**6))
    ] = None
    rounds: Annotated[int | None, Setting("Mining rounds.", SEARCH, (1, 1000))] = None
    samples: Annotated[
        int | None, Setting("The most samples of each class to hold.", SEARCH, (500, 2_000_000))
    ] = None

    def __post_init__(self) -> None:
        for option in declared(type(self)):
            object.__setattr__(self, option.name, option.checked(getattr(self, option.name)))
        if self.window is not None:
            from bitspot.detectors.model import check_window  # late, so that --help loads no NumPy

            check_window(self.window)
        if self.method not in METHODS:
            raise ValueError(f"the method is one of {', '.join(METHODS)}, not {self.method!r}")
        if self.merge is not None and not self.merge.strip():
            raise ValueError("the merged label needs a name")
        if self.block != 1 and self.cells is None:
            raise ValueError("blocks need a budget of cells")
        if self.grey and self.colour:
            raise ValueError("a model for a grey camera cannot use colour")

    @property
    def label_names(self) -> tuple[str, ...]:
        return (self.labels,) if isinstance(self.labels, str) else tuple(self.labels)

    @property
    def window(self) -> tuple[int, int] | None:
        if self.size is None:
            return None
        return parse_size(self.size, "a size in cells", "8 or 40x16", square=True)

    @property
    def code_names(self) -> tuple[str, ...] | None:
        if self.codes is None:
            return None
        return tuple(re.split(r"[,;+\s]+", self.codes) if isinstance(self.codes, str) else self.codes)

    @property
    def single_stage(self) -> bool:
        """Whether the settings ask for the original model: one grey table per label, and nothing more."""
        return self._shapes_table and not (self.colour or self.second_look or (self.views or 1) > 1)

    @property
    def has_second_look(self) -> bool:
        return not self._shapes_table if self.second_look is None else self.second_look

    @property
    def _shapes_table(self) -> bool:
        given = self.given()
        return any(one.setting.panel == TABLE and one.name in given for one in declared(Recipe))

    @property
    def may_use_colour(self) -> bool:
        return not (self.grey or self.colour is False or self.single_stage)

    def given(self) -> dict[str, Any]:
        """The settings that differ from their defaults, each in one spelling."""
        values = {one.name: getattr(self, one.name) for one in fields(Recipe)}
        values |= {"labels": self.label_names, "size": self.window, "codes": self.code_names}
        return {name: value for name, value in values.items() if value != getattr(Recipe, name)}


class Option(NamedTuple):
    name: str
    types: tuple[Any, ...]  # those that it takes in Python
    default: Any
    setting: Setting

    def checked(self, value: Any) -> Any:
        """Return a number or a switch as a plain one, since it goes into the model's record."""
        spoken = self.name.replace("_", " ")
        if value is None:
            return self.default
        if bool in self.types:
            if value not in (True, False):
                raise ValueError(f"{spoken} must be True or False, not {value!r}")
            return bool(value)
        if self.setting.limits is None:
            return value
        whole, (low, high) = int in self.types, self.setting.limits
        if not isinstance(value, numbers.Integral if whole else numbers.Real):
            raise ValueError(f"{spoken} must be a {'whole ' * whole}number, not {value!r}")
        if not low <= value <= high:  # type: ignore[operator]
            raise ValueError(f"{spoken} must be from {low} to {high}, not {value}")
        return int(value) if isinstance(value, numbers.Integral) else float(value)


def declared(options: type[Recipe]) -> list[Option]:
    """The fields that have a Setting."""
    found = []
    for field in fields(options):
        match get_args(field.type):
            case (kind, Setting() as setting):
                found.append(Option(field.name, get_args(kind) or (kind,), field.default, setting))
    return found
