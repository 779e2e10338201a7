import cv2
import numpy as np
import pytest

import bitspot
from tests.bitspot.scanning.command import save_video, scan
from tests.planted import PATTERN, clutter, planted_detector


def boxes_at(centres, labels=None, side=40):
    centres = np.array(centres, float).reshape(-1, 2)
    boxes, zeros = (
        np.column_stack([centres - side / 2, np.full(centres.shape, side)]).astype(int),
        np.zeros(len(centres)),
    )
    return bitspot.Detections(boxes, zeros, labels or ["a"] * len(centres), centres, zeros)


def numbers_given(paths, missed=(), seed=0):
    """The tracks that each path gets while clear of the others. Of two that overlap, one is found."""
    rng, tracker, numbers = np.random.default_rng(seed), bitspot.Tracker(), [set() for _ in paths]
    for frame, places in enumerate(np.stack(paths, axis=1)):
        shown = []
        for one in rng.permutation(len(paths)):
            if frame not in missed and all(abs(places[one] - places[other]).max() > 20 for other in shown):
                shown.append(one)
        found = tracker.update(boxes_at(places[shown] + rng.normal(0, 1, (len(shown), 2))))
        for one, number in zip(shown, found.tracks.tolist(), strict=True):
            if np.count_nonzero(abs(places - places[one]).max(axis=1) <= 20) == 1:
                numbers[one].add(number)
    return numbers


def path(start, velocity, frames=40):
    return np.array(start) + np.arange(frames)[:, None] * np.array(velocity)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("speed", [4, 10, 25])
@pytest.mark.parametrize("degrees", [60, 90, 180])
def test_paths_that_cross_keep_their_numbers(degrees, speed, seed):
    turned = speed * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    paths = [path(-20 * np.array(velocity), velocity) for velocity in ((speed, 0), turned)]
    first, second = numbers_given(paths, seed=seed)
    assert len(first) == len(second) == 1 and first != second


@pytest.mark.parametrize("speed", [0, 5, 20, 45])
def test_a_row_on_a_belt_keeps_its_numbers_through_a_short_miss(speed):
    numbers = numbers_given([path((110 * n, 0), (speed, 0)) for n in range(16)], missed=range(15, 23))
    assert sorted(map(sorted, numbers)) == [[n] for n in range(1, 17)]


def test_a_number_survives_a_bounce_and_a_wrong_label_but_not_a_long_absence():
    assert numbers_given([abs(path((-200, 0), (10, 0)))]) == [{1}]
    assert numbers_given([path((0, 0), (0, 0), 50)], missed=range(5, 40)) == [{1, 2}]
    tracker = bitspot.Tracker()
    assert [tracker.update(boxes_at([0, 0], [label])).tracks[0] for label in "aaba"] == [1] * 4


def test_skipped_frames_are_allowed_for():
    tracker = bitspot.Tracker()
    assert [tracker.update(boxes_at([20 * frame, 0]), frame).tracks[0] for frame in (0, 1, 2, 3, 15)] == [
        1
    ] * 5
    with pytest.raises(ValueError, match="cannot follow"):
        tracker.update(boxes_at([]), 0)


@pytest.mark.parametrize(
    ("ends", "places", "directions"),
    [
        ((0, -50, 0, 50), path((-40, 0), (4, 0), 20), ["right"]),
        ((0, 50, 0, -50), path((-40, 0), (4, 0), 20), ["right"]),
        ((-50, 0, 50, 9), path((0, 40), (0, -25), 4), ["up"]),
        ((50, 9, -50, 0), path((0, -40), (0, 25), 4), ["down"]),
        ((0, -50, 0, 50), abs(path((-60, 0), (6, 0), 20)) - (30, 0), ["left", "right"]),
        ((0, -50, 0, 50), path((-40, 60), (4, 0), 20), []),  # past its end
        ((0, -50, 0, 50), [(3 * (-1) ** frame, 0) for frame in range(20)], []),  # standing on it
    ],
)
def test_a_line_counts_each_real_crossing_once(ends, places, directions):
    tracker, line = bitspot.Tracker(), bitspot.Line(*ends)
    crossings = [one for place in places for one in line.update(tracker.update(boxes_at(place)))]
    assert [one.direction for one in crossings] == directions
    assert {way: count["a"] for way, count in line.counts.items()} == {
        way: directions.count(way) for way in line.directions
    }


def test_a_clip_s_objects_are_tracked_and_counted_across_a_line(here):
    """Two pass through each other on the line, one is hidden as it crosses, and one never gets there."""
    paths = [path((4, 10), (4, 0)), path((164, 10), (-4, 0)), path((4, 50), (4, 0)), path((4, 90), (1, 0))]
    frames = []
    for number, places in enumerate(np.stack(paths, axis=1)):
        frame = clutter(1, (128, 200), 2.5, 45)
        for one, (x, y) in enumerate(places):
            if not (one == 2 and 17 < number < 24):
                frame[y : y + 28, x : x + 28] = PATTERN
        frames.append(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    save_video("a.avi", frames)
    for options in ([], ["--watch", 10]):
        assert len({row["track"] for row in scan("a.avi", "--json", *options).rows}) == 4
    outcome = scan("a.avi", "--line", "98,0,98,128", "--json", "--draw", "out")
    assert sorted((row["y"] > 30, row["direction"]) for row in outcome.rows) == [
        (0, "left"),
        (0, "right"),
        (1, "right"),
    ]
    assert "line 1: 1 left and 2 right" in outcome.err
    totals = scan("a.avi", "--line", "98,0,98,128", "--line", "0,45,200,45", "--count", "--csv").out
    assert totals.splitlines() == [
        "image,line,direction,mark",
        "a.avi,1,left,1",
        "a.avi,1,right,2",
        "a.avi,2,up,0",
        "a.avi,2,down,0",
    ]


def steadied(frames):
    """Each frame is a list of (label, x); return the same after steadying."""
    steadier, result = bitspot.Steadier(), []
    for frame in frames:
        boxes = np.array([(x, 0, 40, 40) for _, x in frame], int).reshape(-1, 4)
        labels, zeros = [label for label, _ in frame], np.zeros(len(frame))
        shown = steadier.update(bitspot.Detections(boxes, zeros, labels, boxes[:, :2] + 20.0, zeros))
        result.append(list(zip(shown.labels, shown.boxes[:, 0].tolist(), strict=True)))
    return result


def test_only_an_established_box_is_held_and_only_briefly():
    box = [("a", 5)]
    assert steadied([box, [], box, box, box, [], [], []]) == [box, [], box, box, box, box, box, []]


def test_a_box_that_changes_its_label_is_not_doubled():
    frames = [[("a", 5), ("a", 50)]] * 3 + [[("b", 5), ("a", 50)]]
    assert steadied(frames) == frames


@pytest.mark.parametrize("speed", [0.2, 1, 3, 8, 30])
def test_a_moving_box_lags_little_and_leaves_no_trail(speed):
    xs = [round(speed * frame) for frame in range(60)]
    for [(_, shown)], x in zip(steadied([[("a", x)] for x in xs]), xs, strict=True):
        assert abs(shown - x) <= 0.15 * 40


@pytest.mark.parametrize("region", [None, (100, 0, 300, 300)])
def test_watching_finds_what_full_scans_do_in_a_fraction_of_the_pixels(monkeypatch, region):
    """One object stands still, one moves, and one turns up between two full scans."""
    search, scanned = bitspot.Search(planted_detector(), threshold=10_000, region=region), []
    watcher, outer = bitspot.Watcher(search, 10), search.outer
    monkeypatch.setattr(
        search, "outer", lambda pixels, part, threads: scanned.append(part) or outer(pixels, part)
    )
    for number in range(1, 10):
        frame = clutter(1, (300, 400), 2.5, 45)
        for x, y in [(20, 20), (150 + 9 * number, 200), *[(300, 40)] * (4 <= number <= 7)]:
            frame[y : y + 28, x : x + 28] = PATTERN
        found, wanted = watcher.detect(frame), outer(frame, region)
        assert len(found) == len(wanted) > 0
        assert (abs(found.centres[:, None] - wanted.centres).max(axis=2).min(axis=0) <= 2).all()
    assert scanned[0] == region and sum(width * height for _, _, width, height in scanned[1:]) < 2 * 400 * 300
