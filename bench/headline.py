"""The headline ratios, on one thread: python -m bench.headline DATA [--models DIR]

It takes a few minutes once `--models` holds the own-object models, as `bench.objects` leaves them.
Those that it lacks are trained first.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from bitspot.detectors.baselines.cascade import haar
from bitspot.detectors.modelfile import shipped_names
from bitspot.lbp import simd

import bitspot
from bench.cnn import Sighting
from bench.coco import LOOSE, TestSet, sightings
from bench.common import SIZES, TEST_SETS, WILD_MIN_SIZE, best_times, figures, print_table
from bench.objects import Race, object_sets, trained
from bench.speed import photo_frames, scan_with, small_frames

YUNET = "face_detection_yunet_2023mar.onnx"  # in DATA; from the OpenCV model zoo
_YUNET_LOOSE, _YUNET_USUAL, _YUNET_OVERLAP = 0.05, 0.6, 0.3
_TIMED_PHOTOS = 30


class Row(NamedTuple):
    job: str
    rival: str
    ms: float
    rival_ms: float
    measure: str  # of accuracy
    accuracy: float
    rival_accuracy: float

    def cells(self) -> list[str]:
        times = [f"{self.ms:.2f}", f"{self.rival_ms:.2f}", f"{self.rival_ms / self.ms:.3g}×"]
        return [
            self.job,
            self.rival,
            *times,
            self.measure,
            f"{self.accuracy:.3f}",
            f"{self.rival_accuracy:.3f}",
        ]


def own_objects(data: Path, models: Path) -> Iterator[Row]:
    results = []
    for folder in object_sets(data):
        race = Race(folder, trained(folder, models)[0])
        ours, theirs = (
            race.test.judge(list(map(detect, race.test.images))).ap50
            for detect in (race.ours_loose, race.cnn_loose)
        )
        ms, cnn_ms = race.milliseconds()
        results.append((ms, cnn_ms, ours, theirs))
        yield Row(folder.name, "CNN", ms, cnn_ms, "AP50", ours, theirs)
    if results:
        ms, cnn_ms, ours, theirs = np.mean(results, axis=0)
        yield Row("**own objects, mean**", "CNN", ms, cnn_ms, "AP50", ours, theirs)


def against_haar(data: Path) -> Iterator[Row]:
    frames = photo_frames(data)
    for name, sizes in SIZES.items():
        ours, theirs = best_times([scan_with(name), partial(haar(name).plain, sizes=sizes)], frames)
        found = figures([name], data / TEST_SETS[0], name, baselines="haar")
        recalls = found[name]["recall@0.1"], found["haar"]["recall@0.1"]
        yield Row(f"`{name}`, 640×480", "Haar", 1000 * ours, 1000 * theirs, "LFW recall at 0.1", *recalls)


def against_yunet(data: Path) -> Iterator[Row]:
    test, detector = TestSet(data / "wild-faces/test.json"), bitspot.load("face-wild")
    network = cv2.FaceDetectorYN.create(str(data / YUNET), "", (320, 320), nms_threshold=_YUNET_OVERLAP)

    def yunet(image: np.ndarray, lowest: float = _YUNET_USUAL) -> list[Sighting]:
        network.setInputSize(image.shape[1::-1])
        network.setScoreThreshold(lowest)
        faces = network.detect(image)[1]
        return [] if faces is None else [Sighting("face", row[:4], row[-1]) for row in faces.tolist()]

    scan = partial(sightings, detector, min_size=WILD_MIN_SIZE)
    ours, theirs = best_times([scan, yunet], test.images[:_TIMED_PHOTOS])
    ap = test.judge([scan(image, false_alarms=LOOSE) for image in test.images]).ap50
    yunet_ap = test.judge([yunet(image, _YUNET_LOOSE) for image in test.images]).ap50
    yield Row("`face-wild`", "YuNet", 1000 * ours, 1000 * theirs, "AP50", ap, yunet_ap)


def small_frame_costs(data: Path) -> Iterator[list[str]]:
    frames = photo_frames(data)
    for name in ("eye", "eye-8", "face"):
        small, usual = (
            1e9 * best_times([scan_with(name)], some, 10)[0] / some[0].size
            for some in (small_frames(frames), frames)
        )
        yield [f"`{name}`", f"{small:.1f}", f"{usual:.1f}", f"{small / usual:.1f}×"]


def races(data: Path, models: Path) -> Iterator[Row]:
    yield from own_objects(data, models)
    yield from against_haar(data)
    if "face-wild" in shipped_names() and (data / YUNET).exists():
        yield from against_yunet(data)
    else:
        print(f"\nNot run: the race against YuNet, which needs the `face-wild` model and {data / YUNET}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", type=Path, help="keeps the trained models, and reuses those it has")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    header = [f"job ({simd.simd_path()})", "rival", "ms", "its ms", "speed", "accuracy", "ours", "its"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table(header, map(Row.cells, races(options.data, options.models or Path(scratch))))
    print_table(["ns per pixel", "96×96", "640×480", "ratio"], small_frame_costs(options.data))
