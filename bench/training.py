"""Time, memory and test accuracy of `train-ga`: python -m bench.training DATA [PART...]"""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from bitspot.detectors.baselines.cascade import haar, one_opencv_thread
from bitspot.lbp.threads import thread_count

import bitspot
from bench.common import EYES, TEST_SETS, best_times, face_photos, figures_of, print_table, run, run_parts
from bench.speed import photo_frames

BLOOD = "formats/voc-blood-cells"


def eyes(data: Path) -> None:
    def rows(folder: Path) -> Iterator[list[str]]:
        photos, model = [*face_photos(data), *EYES], folder / "eyes.bitspot"
        tenfold = [
            "--data",
            repeated(data / "faces/train.json", folder, 10),
            "--backgrounds",
            data / "backgrounds",
            *EYES,
        ]
        run(
            "train-ga", "--size", 8, "--rounds", 2, "--samples", 500, "--out", model
        )  # fills the kernel cache
        for title, options in (
            ("`--size 8`, built-in data", ["--size", 8]),
            ("`--size 8`, photos", ["--size", 8, *photos]),
            ("`--size 20`, photos", ["--size", 20, *photos]),
            ("`--size 8`, the photos ten times over", ["--size", 8, *tenfold]),
        ):
            cost, detector = run("train-ga", *options, "--out", model), bitspot.load(model)
            recalls = (f"{figures_of(detector, data / part, 'eye')['recall@0.1']:.3f}" for part in TEST_SETS)
            cascade = haar("eye")
            with one_opencv_thread():
                ours, theirs = best_times(
                    [
                        lambda grey, one=detector: one.detect(grey, 20, 90),
                        lambda grey, one=cascade: one.plain(grey, (20, 90)),
                    ],
                    photo_frames(data, 6),
                )
            size = f"{detector.info()['table_bytes']:,}"
            yield [
                title,
                f"{cost.seconds:.0f}",
                f"{cost.megabytes:.0f}",
                size,
                *recalls,
                f"{theirs / ours:.0f}×",
            ]

    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["run", "seconds", "MB", "table bytes", "faces", "bioid", "speed against Haar"],
            rows(Path(scratch)),
        )


def repeated(coco: Path, folder: Path, times: int) -> Path:
    """List links to the same photos several times, for a run's cost only: its validation means nothing."""
    truth, images, notes = json.loads(coco.read_text()), [], []
    for copy in range(times):
        (folder / str(copy)).symlink_to(coco.parent.resolve(), target_is_directory=True)
        shift = copy * 1_000_000
        images += [
            image | {"id": image["id"] + shift, "file_name": f"{copy}/{image['file_name']}"}
            for image in truth["images"]
        ]
        notes += [
            note | {"id": note["id"] + shift, "image_id": note["image_id"] + shift}
            for note in truth["annotations"]
        ]
    (folder / "train.json").write_text(json.dumps(truth | {"images": images, "annotations": notes}))
    return folder / "train.json"


def objects(data: Path) -> None:
    def rows(model: Path) -> Iterator[list[str]]:
        for name, options, sizes in (
            ("cars", [], {"min_size": 90, "max_size": 115}),
            (BLOOD, ["--label", "WBC"], {}),
            (BLOOD, ["--label", "Platelets"], {}),
        ):
            cost = run("train-ga", "--data", data / name, *options, "--out", model)
            found = figures_of(model, data / name, labels=options[1:] or "car", **sizes)
            size = f"{bitspot.load(model).info()['table_bytes']:,}"
            yield [
                (options or [name])[-1],
                f"{cost.seconds:.0f}",
                size,
                f"{found['recall@equal_error']:.3f}",
                f"{found['ap50']:.3f}",
            ]

    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["object", "seconds", "table bytes", "recall at equal error", "AP"],
            rows(Path(scratch) / "m.bitspot"),
        )


def dlib_hog(data: Path) -> None:
    """dlib's HOG trainer on the white cells, with boxes made square for it. Needs the `bench` extra."""
    import dlib
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    def white_cells(split: str) -> Iterator[tuple[np.ndarray, list[list[float]]]]:
        for photo in bitspot.load_dataset(data / BLOOD, split=split).photos:
            colour = cv2.imread(photo.name, cv2.IMREAD_COLOR_RGB)
            yield colour, [[box.x, box.y, box.width, box.height] for box in photo.boxes if box.label == "WBC"]

    def square(x: float, y: float, width: float, height: float) -> object:
        x, y, half = x + width / 2, y + height / 2, (width * height) ** 0.5 / 2
        return dlib.rectangle(*(round(edge) for edge in (x - half, y - half, x + half, y + half)))

    images, boxes = zip(*white_cells("trainval"), strict=True)
    options = dlib.simple_object_detector_training_options()
    options.num_threads, options.add_left_right_image_flips = thread_count(None), True
    options.C = 10  # at the default of 1, it finds no validation cell
    # Its upsampling stays on: without it, only a smaller window is accepted, and validation AP is about 0.5.
    started = time.perf_counter()
    trained = dlib.train_simple_object_detector(
        list(images), [[square(*box) for box in some] for some in boxes], options
    )
    seconds = time.perf_counter() - started

    truth, notes, found = COCO(), [], []
    for number, (image, cells) in enumerate(tests := list(white_cells("test"))):
        place = {"image_id": number, "category_id": 1}
        notes += [
            place | {"id": len(notes) + i, "bbox": box, "area": 1, "iscrowd": 0}
            for i, box in enumerate(cells, 1)
        ]
        rectangles, scores, _ = dlib.simple_object_detector.run_multiple([trained], image, 0, -1)
        found += [
            place | {"bbox": [box.left(), box.top(), box.width(), box.height()], "score": score}
            for box, score in zip(rectangles, scores, strict=True)
        ]
    truth.dataset = {
        "info": {},
        "images": [{"id": i} for i in range(len(tests))],
        "annotations": notes,
        "categories": [{"id": 1}],
    }
    truth.createIndex()
    judge = COCOeval(truth, truth.loadRes(found), "bbox")
    judge.evaluate()
    judge.accumulate()
    print_table(
        ["peer", "seconds", "AP"],
        [["dlib, WBC", f"{seconds:.0f}", f"{judge.eval['precision'][0, :, 0, 0, -1].mean():.3f}"]],
    )


if __name__ == "__main__":
    run_parts(__doc__, {"eyes": eyes, "objects": objects, "dlib": dlib_hog})
