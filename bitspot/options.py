"""Every argument of `train` and option of `train-ga`. Those that shape the model are in `Recipe`."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Union

from bitspot.ga.recipe import SEARCH, Recipe, Setting

if TYPE_CHECKING:  # so that --help loads no NumPy
    import numpy as np

    from bitspot.datasets import Dataset
    from bitspot.ga.truth.photos import Photo


@dataclass(frozen=True)
class TrainingOptions(Recipe):
    data: Annotated[
        Union[str, Path, "Dataset", Sequence["Photo"], None],
        Setting("Labelled images. Default: generated faces.", typed_as=Path),
    ] = None
    _: KW_ONLY
    template: Annotated[
        Union[str, Path, "np.ndarray", Sequence[Union[str, Path, "np.ndarray"]], None],
        Setting("One picture of the object, with transparency as its mask; repeatable.", typed_as=list[Path]),
    ] = None
    backgrounds: Annotated[
        str | Path | None, Setting("Images without the object: a folder or a list.", typed_as=Path)
    ] = None
    split: Annotated[str | None, Setting("The part of the data set. Default: train and val.")] = None
    format: Annotated[str | None, Setting("The label format, where the folder holds several.")] = None
    time_limit: Annotated[float | None, Setting("Stop after about this many seconds.", SEARCH)] = None
    resume: Annotated[
        bool, Setting("Continue a run that was stopped or killed.", SEARCH, flag="--resume")
    ] = False
    backend: Annotated[str, Setting("auto, cpu or opencl.", SEARCH)] = "auto"
    threads: Annotated[int | None, Setting("Default: every core.", SEARCH)] = None
    checkpoint: str | Path | None = None
    should_stop: Callable[[], bool] | None = None
    progress: Callable[[str, int, int], None] | None = None  # the stage, steps done, steps in all

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.time_limit is not None and not self.time_limit > 0:
            raise ValueError(f"the time limit must be above 0 seconds, not {self.time_limit}")
