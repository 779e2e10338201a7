"""Scan many sources in order. A source that fails gives a result that says so, and the rest go on."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bitspot.images import Frame, read_pixels, to_grey, write_image
from bitspot.jobs import map_jobs
from bitspot.lbp.threads import thread_count
from bitspot.scanning.detections import Detections
from bitspot.scanning.drawing import draw_boxes, draw_heat
from bitspot.scanning.inputs import Source, about
from bitspot.scanning.lines import Crossing, Line
from bitspot.scanning.outputs import Task, label_folders
from bitspot.scanning.search import Search
from bitspot.scanning.steady import Steadier
from bitspot.scanning.tracking import Tracker
from bitspot.scanning.watching import Watcher


class Scanned(NamedTuple):
    source: Source
    found: Detections
    file: str | Path | None  # where this very picture is, if anywhere
    frame: int | None = None  # None for a still image
    time: float | None = None
    crossings: Sequence[tuple[int, Crossing]] = ()  # each with its line's number, from 1


class Failed(NamedTuple):
    message: str


class _Seen(NamedTuple):
    frame: Frame
    found: Detections
    heat: np.ndarray | None


@dataclass(frozen=True)
class ScanJob:
    search: Search
    steady: bool = True
    frames: int | None = None  # the most to take from a video
    every: int = 1  # take every so many of its frames
    lines: Sequence[Sequence[float]] = ()
    crops: Path | None = None
    watch: int | None = None  # the frames from one full scan to the next

    def run(
        self, tasks: Sequence[Task], threads: int | None = None, scheduler: str | None = None
    ) -> Generator[Scanned | Failed, None, None]:
        if scheduler is not None:
            if any(task.source.is_live for task in tasks):
                raise ValueError("a camera cannot be scanned on a cluster")
            batch = 1 if any(task.source.has_frames for task in tasks) else 16
            for results in map_jobs(self._all_of, tasks, threads, scheduler, batch):
                yield from results
            return
        for has_frames, run in groupby(tasks, lambda task: task.source.has_frames):
            alike = list(run)
            if has_frames or len(alike) == 1:  # the threads share one source
                for task in alike:
                    yield from self._scan(task, thread_count(threads))
            else:
                for results in map_jobs(self._all_of, alike, threads):
                    yield from results

    def _all_of(self, task: Task) -> list[Scanned | Failed]:
        return list(self._scan(task, 1))

    def _scan(self, task: Task, threads: int) -> Iterator[Scanned | Failed]:
        source = task.source
        if source.problem:
            yield Failed(source.problem)
            return
        try:
            yield from (self._scan_frames if source.has_frames else self._scan_image)(task, threads)
        except OSError as error:
            yield Failed(
                about(source, f"{error.filename}: {error.strerror}" if error.filename else str(error))
            )
        except ValueError as error:
            yield Failed(about(source, str(error)))

    def _scan_image(self, task: Task, threads: int) -> Iterator[Scanned]:
        place, colour = task.source.place, self.search.uses_colour
        pixels = read_pixels(place, colour)
        found = self.search.detect(pixels, threads)
        yield Scanned(task.source, found, place)
        if task.heatmap:
            _save(task.heatmap, self._heat(pixels))
        if not colour and (task.drawing or (task.crops and len(found))):
            pixels = read_pixels(place, colour=True)
        if task.drawing:
            _save(task.drawing, draw_boxes(pixels, found, self.search.labels))
        if task.crops:
            self._save_crops(pixels, found, [f"{task.crops}-{index}" for index in range(len(found))])

    def _heat(self, pixels: np.ndarray) -> np.ndarray:
        return draw_heat(to_grey(pixels), self.search.heatmap(pixels))

    def _save_crops(self, pixels: np.ndarray, found: Detections, names: Sequence[str]) -> None:
        assert self.crops is not None
        folders = label_folders(self.search.labels)
        for crop, label, name in zip(found.crops(pixels), found.labels, names, strict=True):
            _save(self.crops / folders[label] / f"{name}.png", crop)

    def _scan_frames(self, task: Task, threads: int) -> Iterator[Scanned]:
        source, breaks = task.source, list[ValueError]()
        tracker, steadier, lines = Tracker(), Steadier(hold=0), [Line(*ends) for ends in self.lines]
        with ExitStack() as stack:
            draw, draw_scores = (_writer(stack, path, source) for path in (task.drawing, task.heatmap))
            frames = stack.enter_context(closing(_until_broken(source.frames(threads), breaks)))
            chosen = islice(islice(frames, 0, None, self.every), self.frames)
            for frame, seen, heat in stack.enter_context(closing(self._look_at(chosen, task, threads))):
                seen = tracker.update(seen, frame.number // self.every)
                crossings = [
                    (number, one) for number, line in enumerate(lines, 1) for one in line.update(seen)
                ]
                found = steadier.update(seen) if self.steady and source.has_times else seen
                if draw:
                    draw(draw_boxes(frame.pixels, found, self.search.labels, lines), frame)
                if draw_scores and heat is not None:
                    draw_scores(heat, frame)
                if task.crops and seen.tracks is not None:
                    names = [f"{task.crops}-{track}-{frame.number:06}" for track in seen.tracks]
                    self._save_crops(frame.pixels, seen, names)
                file = task.frames and task.frames / f"{task.frames.stem}.frame-{frame.number:06}.jpg"
                if file:
                    _save(file, frame.pixels)
                yield Scanned(source, found, file, frame.number, frame.time, crossings)
        if breaks:
            raise breaks[0]

    def _look_at(self, frames: Iterator[Frame], task: Task, threads: int) -> Generator[_Seen, None, None]:
        # Reading ahead would delay a camera's results, so there the threads share each frame.
        # A watcher needs the last frame's result.
        across, within = (1, threads) if task.source.is_live or self.watch else (threads, 1)
        finder = Watcher(self.search, self.watch) if self.watch else self.search

        def work(frame: Frame) -> _Seen:
            pixels = self.search.pixels(frame.pixels)
            return _Seen(frame, finder.detect(pixels, within), self._heat(pixels) if task.heatmap else None)

        return map_jobs(work, frames, across)


def _until_broken(frames: Iterator[Frame], breaks: list[ValueError]) -> Generator[Frame, None, None]:
    """A damaged video's error waits, so that its drawing is finished like any other."""
    try:
        yield from frames
    except ValueError as error:
        breaks.append(error)


def _save(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_image(path, pixels)


def _writer(
    stack: ExitStack, path: Path | None, source: Source
) -> Callable[[np.ndarray, Frame], None] | None:
    if path is None:
        return None
    if not source.has_times:
        return lambda picture, page: _save(path / f"{page.number:04}.png", picture)
    from bitspot.scanning.recording import Recording

    recording = stack.enter_context(Recording(path, source.is_live))
    return lambda picture, frame: recording.write(picture, frame.time or 0)
