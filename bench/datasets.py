"""CPU time to read generated data sets at two sizes: python -m bench.datasets"""

import io
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from bitspot.datasets import load_dataset

SIZES = (1_000, 10_000)
Files = dict[str, str | None]  # None is an image


def clips(count: int) -> Files:
    """Ten frames a folder, so names repeat, under another machine's paths."""
    names = [f"clip{n // 10}/{n % 10}.png" for n in range(count)]
    rows = "".join(f"C:/old/{name},cat,1,1,9,9\n" for name in names)
    return {"boxes.csv": "image,label,x,y,w,h\n" + rows, **dict.fromkeys(names)}


def one_image(count: int) -> Files:
    return {"info.dat": "".join(f"a.png 1 {n / count} 1 9 9\n" for n in range(count)), "a.png": None}


def coco(count: int) -> Files:
    images = [{"id": n, "file_name": f"{n}.png"} for n in range(count)]
    boxes = [{"image_id": n, "category_id": 1, "bbox": [1, 1, 9, 9]} for n in range(count)]
    labels = json.dumps({"images": images, "annotations": boxes})
    return {"labels.json": labels, **dict.fromkeys(f"images/{n}.png" for n in range(count))}


def yolo(count: int) -> Files:
    files: Files = {"classes.txt": "cat"}
    for n in range(count):
        files[f"clip{n // 10}/labels/{n % 10}.txt"] = "0 .5 .5 .4 .4"
        files[f"clip{n // 10}/images/{n % 10}.png"] = None
    return files


def seconds(make: Callable[[int], Files], count: int) -> float:
    Image.new("L", (32, 32)).save(image := io.BytesIO(), "PNG")
    with tempfile.TemporaryDirectory() as folder:
        for name, text in make(count).items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(image.getvalue() if text is None else text.encode())
        spent = []
        for _ in range(2):  # the first may pay for the file system's own work
            start = time.process_time()
            dataset = load_dataset(folder, purpose="train")
            spent.append(time.process_time() - start)
    assert sum(len(photo.boxes) for photo in dataset.photos) == count
    return min(spent)


if __name__ == "__main__":
    for make in (clips, one_image, coco, yolo):
        small, large = (seconds(make, count) for count in SIZES)
        print(f"{make.__name__:10} {small:6.3f} s {large:6.3f} s  {large / small:4.1f} times")
