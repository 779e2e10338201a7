"""Forced-choice and recall experiments, with a detector as the observer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bitspot.detectors.baselines.results import Found, Grid, Sizes
from bitspot.evaluation.curves import Figure, converted
from bitspot.evaluation.finders import Entrant
from bitspot.evaluation.outcomes import centre_verdicts
from bitspot.evaluation.windows import score_objects
from bitspot.ga.truth.geometry import boxes_around, sides_of
from bitspot.ga.truth.matching import CentreRule
from bitspot.psychophysics import stimuli
from bitspot.psychophysics.probit import RUNGS, Trials, fit_threshold, recall_threshold, staircase
from bitspot.psychophysics.stimuli import View

VIDEO_FRAMES = 8
VIDEO_SPEED = 0.25  # object widths per frame
_WINDOW_ROOM, _GROUP_ROOM = 1.25, 1.5  # sizes scanned, either way; a group draws on several scales
_RECALL_RUNGS = np.linspace(0, RUNGS - 1, 14)
_HOPELESS = 0.25  # of clean recall; harder levels are not tried
_SENSOR_NOISE = 2  # grey levels, so that the two frames of an acuity trial are not copies
Rng = np.random.Generator


@dataclass(frozen=True)
class Observer:
    entrant: Entrant
    rules: Sequence[CentreRule]  # for each kind

    def _sizes(self, view: View, room: float) -> Sizes:
        size = view.box[0] / self.entrant.box_share
        detector = self.entrant.detector
        low = max(int(size / room), detector.model.smallest_size if detector else 1)
        return low, max(int(np.ceil(size * room)), low)

    def evidence(self, frames: Sequence[View]) -> float:
        """The best window on the object, or anywhere in a scene. A window's scores add up over frames."""
        view, finder, serves = frames[0], self.entrant.finder, self.entrant.serves
        if self.entrant.looks_twice:  # then the evidence is a box's score, which cannot be summed over frames
            found = self.sighting(view) if view.kind >= 0 else self._measured(view)
            return found.scores.astype(float).max(initial=-np.inf)
        films = [finder.windows(frame.image(), self._sizes(view, _WINDOW_ROOM)) for frame in frames]
        best, truth = np.array([-np.inf]), view.truth()
        for grid in map(_summed, zip(*films, strict=True)):
            if view.kind >= 0:
                score_objects(grid, serves, truth, self.rules, best)
            elif (measured := serves[grid.sources].any(axis=1)).any():
                best[0] = max(best[0], grid.scores[measured].max())
        return best[0]

    def _measured(self, view: View) -> Found:
        found = self.entrant.finder.find(view.image(), self._sizes(view, _GROUP_ROOM))
        return found.take(self.entrant.kinds[found.labels] >= 0)

    def sighting(self, view: View) -> Found:
        """The detection that hits the object, if there is one."""
        found = self._measured(view)
        boxes = boxes_around(found.centres, sides_of(found.boxes))  # whole pixels are too coarse when tiny
        return found.take(
            centre_verdicts(boxes, self.entrant.kinds[found.labels], view.truth(), self.rules) == 0
        )

    def reports(self, view: View) -> bool:
        """Whether the object is found at the working threshold."""
        return bool(self.sighting(view).kept.any())


def _summed(grids: Sequence[Grid]) -> Grid:
    """A cascade's hits weigh more than 0, and it gives the other windows no score."""
    scores = np.array([grid.scores for grid in grids])
    return grids[0]._replace(scores=np.nan_to_num(scores, copy=False, neginf=0).sum(axis=0))


class Ladder(NamedTuple):
    unit: str
    easiest: float
    hardest: float

    @property
    def logarithmic(self) -> bool:
        return self.easiest > 0

    def level(self, rung: Any) -> Any:
        share = rung / (RUNGS - 1)
        if self.logarithmic:
            return self.easiest * (self.hardest / self.easiest) ** share
        return self.easiest + (self.hardest - self.easiest) * share


class Condition(NamedTuple):
    ladder: Ladder
    show: Callable[[View, float, Rng], list[View]]  # the frames that show a view at a level
    video: bool = False
    same_scenes: bool = False  # the level changes only the object, so a scene need be scored only once


def _any(scenes: Sequence[np.ndarray], rng: Rng) -> np.ndarray:
    return scenes[int(rng.integers(len(scenes)))]


def conditions(size: float, scenes: Sequence[np.ndarray]) -> dict[str, Condition]:
    def still(degrade: Callable[[View, float, Rng], View]) -> Callable[[View, float, Rng], list[View]]:
        return lambda view, level, rng: [degrade(view, level, rng)]

    def faint(frames: int, speed: float, noise: float) -> Condition:
        def show(view: View, contrast: float, rng: Rng) -> list[View]:
            film = stimuli.in_clutter(view, _any(scenes, rng), contrast, frames, speed, rng)
            return [stimuli.noisy(frame, noise, rng) for frame in film] if noise else film

        return Condition(Ladder("RMS contrast", 0.5, 0.005), show, frames > 1, same_scenes=True)

    return {
        "size": Condition(Ladder("px wide", size, 2), still(stimuli.shrunk)),
        "photons": Condition(Ladder("photons per pixel", 3000, 0.03), still(stimuli.photon_limited)),
        "blur": Condition(Ladder("px, Gaussian σ", size / 100, size / 2), still(stimuli.blurred)),
        "tilt": Condition(Ladder("degrees", 0, 90), still(stimuli.tilted), same_scenes=True),
        "contrast": faint(1, 0, 0),
        "contrast_moving_video": faint(VIDEO_FRAMES, VIDEO_SPEED, 0),
        "contrast_noisy_frame": faint(1, 0, stimuli.VIDEO_NOISE),
        "contrast_noisy_video": faint(VIDEO_FRAMES, 0, stimuli.VIDEO_NOISE),
    }


def _chooses(right: float, wrong: float, rng: Rng) -> bool:
    return bool(rng.integers(2)) if right == wrong else right > wrong


def _psychometric(ladder: Ladder, trials: Trials, seed: int) -> dict[str, Any]:
    rung, curve = fit_threshold(trials, seed)
    counts, right = (
        np.bincount(trials.rungs, minlength=RUNGS),
        np.bincount(trials.rungs, trials.correct, RUNGS),
    )
    return {
        "unit": ladder.unit,
        "threshold": converted(rung, ladder.level),
        "curve": {
            "level": ladder.level(np.arange(RUNGS)).tolist(),
            "trials": counts.tolist(),
            "correct": right.astype(int).tolist(),
            "fit": None if curve is None else curve.tolist(),
        },
    }


@dataclass(frozen=True)
class Laboratory:
    objects: Sequence[View]
    scenes: Sequence[np.ndarray]
    trials: int
    seed: int

    def clean(self, observer: Observer) -> np.ndarray:
        return np.array([observer.reports(view) for view in self.objects])

    def detection(self, observer: Observer, condition: Condition, clean: np.ndarray | None) -> dict[str, Any]:
        """Find the level of 75% correct and, given the clean sightings, the level of 90% of their recall."""
        rng, (ladder, show, video, same_scenes) = np.random.default_rng(self.seed), condition
        absent: dict[int, float] = {}

        def trial(rung: int, index: int) -> bool:
            view, scene, level = self.objects[index], int(rng.integers(len(self.scenes))), ladder.level(rung)
            present = observer.evidence(show(view, level, rng))
            if not same_scenes or scene not in absent:
                absent[scene] = observer.evidence(show(View(self.scenes[scene], view.box), level, rng))
            return _chooses(present, absent[scene], rng)

        result = _psychometric(ladder, staircase(trial, len(self.objects), self.trials, rng), self.seed)
        if clean is not None and not video:
            columns = []
            for level in ladder.level(_RECALL_RUNGS):
                columns.append([observer.reports(show(view, level, rng)[0]) for view in self.objects])
                if sum(columns[-1]) < _HOPELESS * clean.sum():
                    break
            found, rungs = np.transpose(columns), _RECALL_RUNGS[: len(columns)]
            result["recall_90"] = converted(recall_threshold(clean, found, rungs, self.seed), ladder.level)
            result["recall_curve"] = {"level": ladder.level(rungs).tolist(), "recall": found.mean(0).tolist()}
        return result

    def acuity(self, observer: Observer, subpixel: bool) -> dict[str, Any]:
        """Show an object twice, shifted left or right, and ask which way the answer moved."""
        rng, size = np.random.default_rng(self.seed), self.objects[0].box[0]
        ladder = Ladder("px", size / 8, size / 4000)

        def position(view: View, offset: float) -> float:
            found = observer.sighting(stimuli.noisy(stimuli.shifted(view, offset), _SENSOR_NOISE, rng))
            left, _, width, _ = np.rint(found.boxes.T)
            places = found.centres[:, 0] if subpixel else left + width / 2
            return places[0] if len(places) else np.nan

        def trial(rung: int, index: int) -> bool:
            middle, half = rng.uniform(-size, size) / 20, ladder.level(rung) / 2
            right, left = map(partial(position, self.objects[index]), (middle + half, middle - half))
            return _chooses(np.nan_to_num(right - left), 0, rng)

        return _psychometric(ladder, staircase(trial, len(self.objects), self.trials, rng), self.seed)


def contrast_scales(contrast: Figure, area: float) -> dict[str, Figure]:
    """Restate an RMS contrast over a box of `area` pixels."""
    return {
        "energy_db": converted(contrast, lambda value: 10 * np.log10(value**2 * area)),
        "psnr_db": converted(contrast, lambda value: 20 * np.log10(255 / (stimuli.GREY * value))),
    }
