"""Tracking on simulated paths, `--watch` on generated clips, and `--inside` on group photos."""

import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from bitspot.ga.truth.geometry import NO_BOXES, boxes_around, object_boxes, overlaps, shared_areas

import bitspot
from bench.common import print_table, run_parts
from bitspot.images import list_images

FRAME, SIDE, FRAMES = np.array([640, 480]), 38, 150
SHRINK = 0.64  # of a portrait


def walks(seed: int, count: int, speed: float) -> Iterator[tuple[bitspot.Detections, np.ndarray]]:
    """Yield each frame's boxes and their objects' numbers, with -1 for a false box.

    Objects wander, are replaced when they leave, hide each other, and are missed for up to six frames.
    """
    rng = np.random.default_rng(seed)
    places, headings = rng.uniform(0, FRAME, (count, 2)), rng.uniform(0, 2 * np.pi, count)
    sides, steps = rng.uniform(0.8, 1.2, count) * SIDE, rng.uniform(0.4, 1, count) * speed * SIDE
    turns, missed, numbers = np.zeros(count), np.zeros(count, int), np.arange(count)
    for _ in range(FRAMES):
        turns = 0.8 * turns + rng.normal(0, 0.01, count)
        headings += turns
        places += steps[:, None] * np.column_stack([np.cos(headings), np.sin(headings)])
        for one in np.flatnonzero(((places < 0) | (places > FRAME)).any(axis=1)):
            edge = rng.integers(2)
            places[one], numbers[one] = (edge * FRAME[0], rng.uniform(0, FRAME[1])), numbers.max() + 1
            headings[one] = edge * np.pi + rng.normal(0, 0.4)
        missed = np.where(rng.random(count) < 0.03, rng.integers(1, 7, count), np.maximum(missed - 1, 0))
        shown: list[int] = []
        for one in np.flatnonzero(missed == 0):
            if (abs(places[shown] - places[one]).max(axis=1) > 0.6 * SIDE).all():
                shown.append(one)
        false = int(rng.random() < 0.1)
        centres = np.r_[rng.normal(places[shown], 1.5), rng.uniform(0, FRAME, (false, 2))]
        sizes = np.r_[rng.lognormal(np.log(sides[shown]), 0.06), [SIDE] * false]
        boxes, zeros = boxes_around(centres, np.column_stack([sizes, sizes])), np.zeros(len(sizes))
        found = bitspot.Detections(boxes.astype(int), zeros, ["a"] * len(sizes), centres, zeros)
        yield found, np.r_[numbers[shown], [-1] * false]


def tracking(_: Path) -> None:
    rows = []
    for count, speed in (3, 0.15), (12, 0.15), (6, 0.5), (6, 1.2):
        pairs: set[tuple[int, int, int]] = set()
        for seed in range(100, 110):
            tracker = bitspot.Tracker()
            for found, numbers in walks(seed, count, speed):
                tracks = tracker.update(found).tracks
                pairs |= {(seed, one, track) for one, track in zip(numbers, tracks, strict=True) if one >= 0}
        _, tracks_per_object = np.unique([pair[:2] for pair in pairs], axis=0, return_counts=True)
        rows.append([count, speed, len(tracks_per_object), f"{np.mean(tracks_per_object == 1):.0%}"])
    print_table(["objects in view", "top speed, widths per frame", "objects", "keep one number"], rows)


def clip(data: Path, faces: int, pan: int) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
    """Yield 60 noisy frames of 1280×720, and their true boxes. Portraits come in one by one, and move."""
    rng = np.random.default_rng(0)
    scene = cv2.resize(bitspot.read_grey(list_images(data / "backgrounds")[0]), (1280 + 60 * pan, 720))
    photos = [photo for photo in bitspot.load_dataset(data / "faces/test.json").photos if photo.boxes][:faces]
    portraits = [
        cv2.resize(photo.read(), None, fx=SHRINK, fy=SHRINK, interpolation=cv2.INTER_AREA) for photo in photos
    ]
    steps, noises = rng.uniform(-1.5, 1.5, (faces, 2)), rng.integers(0, 8, (4, 720, 1280), np.uint8)
    for number in range(60):
        frame, truth = scene[:, pan * number :][:, :1280].copy(), {"face": NO_BOXES, "eye": NO_BOXES}
        for one in range(min(faces, (number + 4) // 7)):
            x, y = (np.array([100 + one % 3 * 420, 100 + one // 3 * 330]) + number * steps[one]).astype(int)
            frame[y:, x:][: len(portraits[one]), : len(portraits[one])] = portraits[one]
            for model, labels in ("face", ["face"]), ("eye", ["left-eye", "right-eye"]):
                truth[model] = np.r_[
                    truth[model], object_boxes(photos[one].boxes, labels) * SHRINK + (x, y, 0, 0)
                ]
        yield cv2.add(frame, noises[number % 4]), truth


def watching(data: Path) -> None:
    cv2.setNumThreads(1)
    rows = []
    for name, faces, pan in ("empty", 0, 0), ("1 face", 1, 0), ("6 faces", 6, 0), ("6 faces, panning", 6, 4):
        frames, row = list(clip(data, faces, pan)), [name]
        for model in "face", "eye":
            search = bitspot.Search(model)
            finders, seconds, right = (search, bitspot.Watcher(search, 10)), np.zeros(2), np.zeros(2, int)
            search.detect(frames[0][0])
            for frame, truth in frames:
                for index, finder in enumerate(finders):
                    started = time.process_time()
                    boxes = finder.detect(frame).boxes
                    seconds[index] += time.process_time() - started
                    right[index] += (overlaps(truth[model][:, None], boxes) > 0.5).any(axis=1).sum()
            row += [f"{seconds[0] / seconds[1]:.1f}×", f"{right[1]} / {right[0]}"]
        rows.append(row)
    print_table(["clip", "`face`: speed", "right boxes, with / without", "`eye`: speed", "right boxes"], rows)


def inside(data: Path) -> None:
    rows, photos = [], list(map(bitspot.read_grey, list_images(data / "formats/imglab-faces")))
    for parent in None, "face":
        search, faces, whole = bitspot.Search(["face", "eye"], parent), 0, 0
        for found in map(search.detect, photos):
            held = [
                (shared_areas(found["face"].boxes[:, None], eyes.boxes) > eyes.sides.prod(axis=1) / 2).any(
                    axis=1
                )
                for eyes in (found["left-eye"], found["right-eye"])
            ]
            faces, whole = faces + len(found["face"]), whole + np.all(held, axis=0).sum()
        rows.append([parent or "the whole photo", faces, whole])
    print_table(["eyes looked for in", "faces", "with both eyes"], rows)


if __name__ == "__main__":
    run_parts(__doc__, {"tracking": tracking, "watching": watching, "inside": inside})
