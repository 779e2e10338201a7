"""What `bitspot scan` says on standard error: failures as they come, progress, and the totals."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from bitspot.cli.console import complain, messages
from bitspot.scanning import printable
from bitspot.scanning.detections import Detections
from bitspot.scanning.lines import Line
from bitspot.scanning.run import Failed, Scanned
from bitspot.scanning.search import Search

_MOST_ENDINGS = 6


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def report_skipped(skipped: Counter[str]) -> None:
    if skipped:
        endings = [f"{printable(ending)} ({count:,})" for ending, count in skipped.most_common(_MOST_ENDINGS)]
        more = ", ..." * (len(skipped) > _MOST_ENDINGS)
        messages.print(
            f"Skipped {plural(skipped.total(), 'file')} of other kinds: {', '.join(endings)}{more}"
        )


class Tally:
    def __init__(self, search: Search, lines: Sequence[Line], keep: bool) -> None:
        self._search, self._lines, self._keep = search, lines, keep
        self.failures = 0
        self.kept: dict[str | Path, Detections] = {}  # by file, if `keep`
        self._objects, self._scanned = Counter[str](), Counter[str]()
        self._tracks = dict[str, int]()  # by video
        self._crossings = defaultdict[tuple[str, int, str], Counter[str]](
            Counter
        )  # by video, line and direction

    def watch(self, results: Iterable[Scanned | Failed], sources: int) -> Iterator[Scanned]:
        """Report failures, and pass the rest on."""
        # Rows on a terminal show progress by themselves.
        quiet = sys.stdout.isatty() or not messages.is_terminal
        flush = sys.stdout.flush  # the status line puts a stand-in there
        with nullcontext() if quiet else messages.status("scanning") as status:
            for result in results:
                if isinstance(result, Failed):
                    self.failures += 1
                    complain(printable(result.message))
                    continue
                self._add(result)
                if status:
                    status.update(f"{self._totals()} so far, from {plural(sources, 'input')}")
                yield result
                flush()

    def _add(self, result: Scanned) -> None:
        name, found = result.source.name, result.found
        self._objects.update(found.labels)
        self._scanned["image" if result.frame is None else "frame"] += 1
        if found.tracks is not None:
            self._tracks[name] = max(self._tracks.get(name, 0), int(found.tracks.max(initial=0)))
        for line, crossing in result.crossings:
            self._crossings[name, line, crossing.direction][crossing.label] += 1
        if self._keep and result.file:
            self.kept[result.file] = found

    def crossing_rows(self) -> Iterator[dict[str, Any]]:
        for name in self._tracks:
            for number, line in enumerate(self._lines, 1):
                for direction in line.directions:
                    counts = {
                        label: self._crossings[name, number, direction][label]
                        for label in self._search.labels
                    }
                    yield {"image": name, "line": number, "direction": direction, "counts": counts}

    def _totals(self) -> str:
        scanned = " and ".join(plural(count, kind) for kind, count in self._scanned.items())
        return f"{plural(self._objects.total(), 'object')} in {scanned}"

    def summarise(self, saved: Sequence[str]) -> None:
        if not self._scanned:
            return
        sentences = [f"Found {self._totals()}{self._by_label() if self._objects else self._range()}."]
        if not self._objects:
            sentences.append("For fainter ones, try a --threshold below what `bitspot info` shows.")
            sentences.append("For smaller ones, lower --min-size.")
        if tracks := sum(self._tracks.values()):
            sentences.append(f"They make {plural(tracks, 'track')}.")
        for number, line in enumerate(self._lines, 1):
            totals = [f"{self._crossed(number, direction):,} {direction}" for direction in line.directions]
            sentences.append(f"Crossings of line {number}: {' and '.join(totals)}.")
        failures = [f"{plural(self.failures, 'input')} failed."] * bool(self.failures)
        messages.print(printable(" ".join([*sentences, *saved, *failures])))

    def _crossed(self, line: int, direction: str) -> int:
        return sum(self._crossings[name, line, direction].total() for name in self._tracks)

    def _by_label(self) -> str:
        labels = self._search.labels
        return f": {', '.join(f'{self._objects[label]:,} {label}' for label in labels)}" * (len(labels) > 1)

    def _range(self) -> str:
        low, high = self._search.sizes
        return f", at widths from {low} px to {'the whole frame' if high is None else f'{high} px'}"
