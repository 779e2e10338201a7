"""What the core does with a frame, worked out in advance: its passes, their taps and its memories."""

from dataclasses import dataclass
from typing import NamedTuple

from bitspot.detectors.export.job import Job
from bitspot.detectors.levels import plan_levels
from bitspot.detectors.model import Table
from bitspot.lbp.planes import AnyPlane, reach
from bitspot.lbp.pyramid import ONE, taps_at

# A cell takes about 7 LUTs and 8 flip-flops, so this many about fill the largest ECP5.
MAX_CELLS = 8192
BANKS = 3  # a level's row reads three rows of its octave, so each has a RAM to itself
WORD_PLACES = 4  # a level's pixel reads three of the four pixels in two words
PAUSE = 64  # clocks before each pass, in which the pipeline empties
ROW_SETUP = 2  # clocks before each row


class Tap(NamedTuple):
    """The three source pixels under a level's pixel. Weights are out of 64, and the middle has the rest."""

    place: int  # of the first: its row modulo BANKS, or its column modulo WORD_PLACES
    first: int
    third: int


class Pass(NamedTuple):
    """One sweep over the stored octave, which either scans a level or halves the octave in place."""

    halves: bool
    width: int  # of what the pass makes, with a level's margins
    height: int
    level: int = 0
    step: int = 0
    tables: int = 0  # a bit for each table that scans the level
    column_taps: int = 0  # where its taps start
    row_taps: int = 0

    @property
    def clocks(self) -> int:
        rests = self.width // 2 - 1 if self.halves else 0
        return PAUSE + self.height * (ROW_SETUP + self.width + rests) + 1


@dataclass(frozen=True)
class Plan:
    frame: tuple[int, int]
    tables: tuple[Table, ...]
    planes: dict[int, AnyPlane]  # those that the tables read, by their index in the model
    reach: int
    overhang: tuple[int, int]  # the largest of any table
    octave: int  # the finest that is scanned, and so the one that is stored
    passes: tuple[Pass, ...]
    taps: tuple[Tap, ...]

    @property
    def margins(self) -> tuple[int, int]:
        """The pixels by which a pass leaves its level, sideways and vertically."""
        return self.overhang[0] + self.reach, self.overhang[1] + self.reach

    @property
    def stride(self) -> int:
        """Words from a stored row to the next in its bank. A word has two pixels."""
        return ((self.frame[0] >> self.octave) + 1) // 2

    @property
    def bank_words(self) -> int:
        """Taps with no weight read up to two rows and a word past the octave's end."""
        return (((self.frame[1] >> self.octave) + 1) // BANKS + 1) * self.stride + 1

    @property
    def row_clocks(self) -> int:
        """Of the widest level."""
        return ROW_SETUP + max(sweep.width for sweep in self.passes if not sweep.halves)

    @property
    def scan_clocks(self) -> int:
        """From a frame's last pixel until the next may start, but for one clock per hit."""
        return sum(sweep.clocks for sweep in self.passes) + PAUSE + 2

    @property
    def frame_clocks(self) -> int:
        return self.frame[0] * self.frame[1] + self.scan_clocks


def _axis_taps(ratio: int, size: int, count: int, places: int) -> list[Tap]:
    """Every position outside the level has the taps of the first one outside, so only that one is kept."""
    taps = (taps_at(position, ratio, size) for position in range(-1, count + 1))
    return [Tap(start % places, first, third) for start, first, _, third in taps]


def make_plan(job: Job) -> Plan:
    """Raise ValueError, with the reason, if the core cannot hold the model."""
    model, (width, height) = job.model, job.frame
    if (cells := sum(len(table.cells) for table in model.tables)) > MAX_CELLS:
        raise ValueError(
            f"the core turns every cell into logic and holds at most {MAX_CELLS:,}, but this model's tables "
            f"have {cells:,}; train a smaller one with --budget"
        )
    levels = plan_levels(model, (height, width), job.sizes)
    if not levels:
        raise ValueError(f"nothing could be found: no window fits a {width}x{height} frame")
    used = sorted({plane for table in model.tables for plane in table.cells[:, 0].tolist()})
    planes = {index: model.planes[index] for index in used}
    around = max(reach(planes.values()), 1)
    left, top = (max(table.overhang[axis] for table in model.tables) for axis in (0, 1))

    passes: list[Pass] = []
    taps: list[Tap] = []
    octave = levels[0].octave
    for index, level in enumerate(levels):
        while octave < level.octave:
            octave += 1
            passes.append(Pass(True, ((width >> octave) + 1) // 2 * 2, height >> octave))
        across, down = width * ONE // level.step, height * ONE // level.step
        columns = _axis_taps(level.ratio, width >> octave, across, WORD_PLACES)
        rows = _axis_taps(level.ratio, height >> octave, down, BANKS)
        size = across + 2 * (left + around), down + 2 * (top + around)
        tables = sum(1 << table for table, grid in enumerate(level.grids) if grid.columns)
        passes.append(Pass(False, *size, index, level.step, tables, len(taps), len(taps) + len(columns)))
        taps += columns + rows
    return Plan(
        job.frame, model.tables, planes, around, (left, top), levels[0].octave, tuple(passes), tuple(taps)
    )
