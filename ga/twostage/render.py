"""Poses to pixels, under other light and on other backgrounds."""

import math
from typing import NamedTuple

import numpy as np
from bitspot.ga.twostage.poses import POSE
from bitspot.ga.twostage.shelf import Shelf
from bitspot.lbp.buffers import padded
from bitspot.lbp.jit import inner, kernel
from bitspot.lbp.patches import FINE, Grid, Lattice, new_lattice, octave_for, sample, sample_halved

_NOISE = np.random.RandomState(0).standard_normal(1 << 16).astype(np.float32)
_GREY = 0.16  # of the shots
_NOISE_STARTS = 1 << 15
SHOT = np.dtype(
    [
        ("pose", POSE),
        ("behind", POSE),  # what shows outside `keep`
        ("keep", "f4", 4),  # left, top, right and bottom, from the centre, in the pose's size
        ("cover", "f4", 4),  # inside this, what is behind shows too
        ("pasted", "i4"),
        ("behind_gain", "f4"),  # of its grey; with the pose itself behind, this makes shadows and glare
        ("blur", "f4"),  # the octave is chosen as if the samples were this many times further apart
        ("noise_start", "i4"),
        *((name, "f4") for name in ("gain", "bend", "haze", "slope_x", "slope_y", "noise")),
        *((name, "f4") for name in ("saturation", "red_gain", "blue_gain")),
    ]
)


class Canvas(NamedTuple):
    """The shape of a patch, in cells."""

    window: tuple[int, int]
    box: tuple[float, float]  # the pose's box, which is centred
    margin: int  # grey pixels around the window

    @property
    def patch(self) -> tuple[int, int]:
        return self.window[0] + 2 * self.margin, self.window[1] + 2 * self.margin


class Patches(NamedTuple):
    grey: np.ndarray  # (n, height, width), with the margin
    colour: np.ndarray  # (n, cells) packed colour codes of the window


def plain_shots(poses: np.ndarray) -> np.ndarray:
    shots = np.zeros(len(poses), SHOT)
    shots["pose"] = poses
    shots["behind_gain"] = shots["blur"] = shots["gain"] = shots["saturation"] = shots["red_gain"] = shots[
        "blue_gain"
    ] = 1
    return shots


def draw_shots(poses: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """Simulate cameras and light. Some shots are grey, so that a colour model works on grey frames."""
    count, shots = len(poses), plain_shots(poses)

    def sometimes(chance: float, low: float, high: float) -> np.ndarray:
        draw = rng.random(count, np.float32) / chance
        return np.where(draw < 1, low + (high - low) * draw, 0) * strength

    shots["gain"] = gain = 2 ** (sometimes(1, -0.5, 0.4) - sometimes(0.3, 0, 1.4))
    shots["bend"] = sometimes(0.7, -0.6, 0.6) / 255
    shots["haze"] = sometimes(0.3, 0, 100) * np.maximum(1 - gain, 0)
    shots["slope_x"], shots["slope_y"] = sometimes(0.3, -0.5, 0.5), sometimes(0.3, -0.5, 0.5)
    shots["noise"] = sometimes(0.4, 0, 5)
    shots["noise_start"] = rng.integers(_NOISE_STARTS, size=count)
    shots["blur"] = 2 ** (sometimes(0.5, -0.4, 0.4) + sometimes(0.2, 0, 1.2))
    shots["saturation"] = 2 ** sometimes(1, -0.6, 0.5) * (rng.random(count) > _GREY)
    casts = (2 ** (sometimes(0.6, -0.12, 0.12) * (shots["saturation"] > 0)) for _ in range(2))
    shots["red_gain"], shots["blue_gain"] = casts
    return shots


class _Easel(NamedTuple):
    """Working memory for one patch."""

    box: tuple[float, float]
    patch: Lattice
    window: Lattice
    behind: np.ndarray
    shares: np.ndarray
    pixels: np.ndarray  # (2, cells) BGRA, of the pose and of what is behind it
    rgb: np.ndarray  # (3, cells)


class Renderer:
    """For one thread. `tests` has a row for each colour bit: red, green and blue weights, and a threshold."""

    def __init__(self, canvas: Canvas, tests: np.ndarray, count: int) -> None:
        pixels, cells = math.prod(canvas.patch), math.prod(canvas.window)
        self._tests = tests.astype(np.float32).reshape(-1, 4)
        self._flat = padded((count, pixels)), padded((count, cells))
        self._patches = Patches(self._flat[0].reshape(count, *canvas.patch[::-1]), self._flat[1])
        self.easel = _Easel(
            (float(canvas.box[0]), float(canvas.box[1])),
            new_lattice(*canvas.patch),
            new_lattice(*canvas.window),
            padded(pixels),
            padded(pixels, np.float32),
            padded((2, cells), np.uint32),
            padded((3, cells), np.float32),
        )

    def __call__(self, shelf: Shelf, shots: np.ndarray) -> Patches:
        """Render `count` shots. The next call overwrites the result."""
        _render(shelf, shots, self.easel, self._tests, _NOISE, *self._flat)
        return self._patches


def render(shelf: Shelf, shots: np.ndarray, canvas: Canvas, tests: np.ndarray) -> Patches:
    return Renderer(canvas, tests, len(shots))(shelf, shots)


def colours_at(shelf: Shelf, shots: np.ndarray) -> np.ndarray:
    """Return (3, n) red, green and blue at the shots' centres."""
    colours, point = (
        np.empty((3, len(shots)), np.float32),
        Renderer(Canvas((1, 1), (1, 1), 0), np.empty(0), 1),
    )
    _centre_colours(shelf, shots, point.easel, _NOISE, colours)
    return colours


@kernel
def _centre_colours(
    shelf: Shelf, shots: np.ndarray, easel: _Easel, noise: np.ndarray, colours: np.ndarray
) -> None:
    for i in range(len(shots)):
        _draw_colour(shelf, shots[i], easel, noise)
        for channel in range(3):
            colours[channel, i] = easel.rgb[channel, 0]


@inner
def _grid(pose: np.record, box: tuple[float, float]) -> Grid:
    cos, sin = math.cos(pose.angle), math.sin(pose.angle)
    across, down = FINE * pose.flip * pose.width / box[0], FINE * pose.height / box[1]
    x, y = round(FINE * pose.x), round(FINE * pose.y)
    return x, y, round(across * cos), round(across * sin), round(-down * sin), round(down * cos)


@inner
def _sample_grey(shelf: Shelf, pose: np.record, blur: float, easel: _Easel, out: np.ndarray) -> None:
    area = int(pose.width * pose.height * (FINE * blur) ** 2 / (easel.box[0] * easel.box[1]))
    octave = octave_for(area, shelf.depths[pose.photo])
    offset, width, height = shelf.layout[pose.photo, octave]
    sample(shelf.grey, (offset, width, height), octave, _grid(pose, easel.box), easel.patch, out)


@inner
def _sample_colour(shelf: Shelf, pose: np.record, easel: _Easel, out: np.ndarray) -> None:
    _, width, height = shelf.layout[pose.photo, 0]
    image = shelf.colour[shelf.colour_starts[pose.photo] :]
    sample_halved(image, (width, height), _grid(pose, easel.box), easel.window, out)


@inner
def _lit(value: np.float32, bend: np.float32, gain: np.float32, added: np.float32) -> np.float32:
    """A parabola stands in for the gamma curve, so that loops vectorise."""
    bent = value + bend * value * (np.float32(255) - value)
    return min(max(bent * gain + added, np.float32(0)), np.float32(255))


@inner
def _shares_behind(shot: np.record, box: tuple[float, float], lattice: Lattice, shares: np.ndarray) -> None:
    """How much of each sample shows what is behind. Edges are a cell wide, so that they are no clue."""
    middle_x, middle_y = (lattice.size[0] - 1) / 2, (lattice.size[1] - 1) / 2
    keep, cover, columns, rows = shot.keep, shot.cover, lattice.columns, lattice.rows
    left, right = np.float32(middle_x + keep[0] * box[0]), np.float32(middle_x + keep[2] * box[0])
    top, bottom = np.float32(middle_y + keep[1] * box[1]), np.float32(middle_y + keep[3] * box[1])
    start_x, end_x = np.float32(middle_x + cover[0] * box[0]), np.float32(middle_x + cover[2] * box[0])
    start_y, end_y = np.float32(middle_y + cover[1] * box[1]), np.float32(middle_y + cover[3] * box[1])
    for i in range(len(columns)):
        x, y = np.float32(columns[i]), np.float32(rows[i])
        kept = min(x - left, right - x, y - top, bottom - y)
        covered = min(x - start_x, end_x - x, y - start_y, end_y - y)
        shares[i] = min(max(max(-kept, covered) + np.float32(0.5), np.float32(0)), np.float32(1))


@inner
def _draw_grey(shelf: Shelf, shot: np.record, easel: _Easel, noise: np.ndarray, grey: np.ndarray) -> None:
    behind, shares, half = easel.behind, easel.shares, np.float32(0.5)
    _sample_grey(shelf, shot.pose, shot.blur, easel, grey)
    if shot.pasted:
        _sample_grey(shelf, shot.behind, shot.blur, easel, behind)
        _shares_behind(shot, easel.box, easel.patch, shares)
        light = shot.behind_gain
        for i in range(len(grey)):
            own, other = np.float32(grey[i]), min(light * np.float32(behind[i]), np.float32(255))
            grey[i] = np.int32(own + shares[i] * (other - own) + half)
    bend, haze, sigma, grain = shot.bend, shot.haze, shot.noise, noise[shot.noise_start :]
    (width, height), columns, rows = easel.patch.size, easel.patch.columns, easel.patch.rows
    across, down = np.float32(shot.gain * shot.slope_x / width), np.float32(shot.gain * shot.slope_y / height)
    corner = np.float32(shot.gain * (1 - (shot.slope_x + shot.slope_y) / 2))
    for i in range(len(grey)):
        gain = corner + across * np.float32(columns[i]) + down * np.float32(rows[i])
        grey[i] = np.int32(_lit(np.float32(grey[i]), bend, gain, haze + sigma * grain[i]) + half)


@inner
def _draw_colour(shelf: Shelf, shot: np.record, easel: _Easel, noise: np.ndarray) -> None:
    pixels, behind, shares = easel.pixels[0], easel.pixels[1], easel.shares
    _sample_colour(shelf, shot.pose, easel, pixels)
    if shot.pasted:
        _sample_colour(shelf, shot.behind, easel, behind)
        _shares_behind(shot, easel.box, easel.window, shares)
        for i in range(len(pixels)):
            own, other = pixels[i], behind[i]
            pixels[i] = other if shares[i] > np.float32(0.5) else own
    reds, greens, blues = easel.rgb[0], easel.rgb[1], easel.rgb[2]
    bend, gain, haze, saturation = shot.bend, shot.gain, shot.haze, shot.saturation
    red_gain, blue_gain = gain * shot.red_gain, gain * shot.blue_gain
    sigma, grain, more = shot.noise * saturation, noise[shot.noise_start :], noise[shot.noise_start + 4099 :]
    for i in range(len(pixels)):
        red, green = np.float32(np.uint8(pixels[i] >> 16)), np.float32(np.uint8(pixels[i] >> 8))
        blue = np.float32(np.uint8(pixels[i]))
        grey = np.float32(0.299) * red + np.float32(0.587) * green + np.float32(0.114) * blue
        reds[i] = _lit(grey + saturation * (red - grey), bend, red_gain, haze + sigma * grain[i])
        greens[i] = _lit(grey + saturation * (green - grey), bend, gain, haze)
        blues[i] = _lit(grey + saturation * (blue - grey), bend, blue_gain, haze + sigma * more[i])


@kernel
def _render(
    shelf: Shelf,
    shots: np.ndarray,
    easel: _Easel,
    tests: np.ndarray,
    noise: np.ndarray,
    greys: np.ndarray,
    colours: np.ndarray,
) -> None:
    reds, greens, blues, bits = easel.rgb[0], easel.rgb[1], easel.rgb[2], easel.pixels[0]
    for index in range(len(shots)):
        _draw_grey(shelf, shots[index], easel, noise, greys[index])
        if len(tests):
            _draw_colour(shelf, shots[index], easel, noise)
            codes = colours[index]
            for i in range(len(bits)):
                bits[i] = 0
            for bit in range(len(tests)):
                red, green, blue, threshold = tests[bit]
                for i in range(len(bits)):
                    bits[i] |= (1 << bit) * (red * reds[i] + green * greens[i] + blue * blues[i] > threshold)
            for i in range(len(bits)):
                codes[i] = bits[i]
