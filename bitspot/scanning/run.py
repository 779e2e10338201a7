"""Scan many sources in order. A source that fails gives a result that says so, and the rest go on."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np

from bitspot.detector import Detections, Detector
from bitspot.images import read_colour, read_grey, to_grey, write_image
from bitspot.jobs import map_jobs
from bitspot.scanning.drawing import draw_boxes, draw_heat
from bitspot.scanning.inputs import Source
from bitspot.scanning.steady import Steadier
from bitspot.scanning.video import VideoReader, VideoWriter
from bitspot.scanning.views import check_region


class Scanned(NamedTuple):
    source: Source
    frame: int | None  # None for a still image
    found: Detections


class Failed(NamedTuple):
    message: str


@dataclass(frozen=True)
class ScanJob:
    detector: Detector
    settings: dict[str, Any]  # for `Detector.detect`
    steady: bool = True
    frames: int | None = None  # the most to take from a video

    def check(self) -> None:
        """Refuse bad settings once, rather than for every image."""
        if self.settings.get("region") is not None:
            check_region(self.settings["region"])
        others = {name: value for name, value in self.settings.items() if name != "region"}
        self.detector.detect(np.empty((0, 0), np.uint8), **others)

    def run(
        self, sources: Sequence[Source], threads: int | None = None, scheduler: str | None = None
    ) -> Generator[Scanned | Failed, None, None]:
        if scheduler is not None:
            if any(source.is_camera for source in sources):
                raise ValueError("a camera cannot be scanned on a cluster")
            batch = 1 if any(source.is_video for source in sources) else 16
            for results in map_jobs(self._all_of, sources, threads, scheduler, batch):
                yield from results
            return
        for is_video, run in groupby(sources, lambda source: source.is_video):
            alike = list(run)
            if is_video or len(alike) == 1:  # the threads share one source
                for source in alike:
                    yield from self._scan(source, threads)
            else:
                for results in map_jobs(self._all_of, alike, threads):
                    yield from results

    def _all_of(self, source: Source) -> list[Scanned | Failed]:
        return list(self._scan(source, 1))

    def _scan(self, source: Source, threads: int | None) -> Iterator[Scanned | Failed]:
        if source.problem:
            yield Failed(source.problem)
            return
        try:
            yield from (self._scan_video if source.is_video else self._scan_image)(source, threads)
        except OSError as error:
            detail = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            yield _failure(source, detail)
        except ValueError as error:
            yield _failure(source, str(error))

    def _scan_image(self, source: Source, threads: int | None) -> Iterator[Scanned]:
        grey = read_grey(str(source.place))
        found = self.detector.detect(grey, threads=threads, **self.settings)
        yield Scanned(source, None, found)
        for path in filter(None, (source.drawing, source.heatmap)):
            path.parent.mkdir(parents=True, exist_ok=True)
        if source.drawing:
            write_image(
                source.drawing, draw_boxes(read_colour(str(source.place)), found, self.detector.labels)
            )
        if source.heatmap:
            write_image(source.heatmap, self._heat(grey))

    def _heat(self, grey: np.ndarray) -> np.ndarray:
        sizes = self.settings.get("min_size"), self.settings.get("max_size")
        return draw_heat(grey, self.detector.heatmap(grey, *sizes))

    def _scan_video(self, source: Source, threads: int | None) -> Iterator[Scanned]:
        # Reading ahead would delay a camera's results, so there the threads share each frame.
        across, within = (1, threads) if source.is_camera else (threads, 1)

        def work(frame: np.ndarray) -> tuple[np.ndarray, Detections, np.ndarray | None]:
            grey = to_grey(frame)
            found = self.detector.detect(grey, threads=within, **self.settings)
            return frame, found, self._heat(grey) if source.heatmap else None

        with ExitStack() as stack:
            video, steadier = stack.enter_context(closing(VideoReader(source.place))), Steadier()
            drawing, heatmap = (
                stack.enter_context(closing(VideoWriter(path, video.rate))) if path else None
                for path in (source.drawing, source.heatmap)
            )
            for number, (frame, found, heat) in enumerate(map_jobs(work, islice(video, self.frames), across)):
                shown = steadier.update(found) if self.steady else found
                if drawing:
                    drawing.write(draw_boxes(frame, shown, self.detector.labels))
                if heatmap and heat is not None:
                    heatmap.write(heat)
                yield Scanned(source, number, shown)
        if video.problem:
            raise ValueError(video.problem)


def _failure(source: Source, detail: str) -> Failed:
    return Failed(f"{source.name}: {detail.removeprefix(f'{source.place}: ')}")
