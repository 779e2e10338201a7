"""Run a network that `bench.peer` trained, on ONNX Runtime with one thread."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

STRIDE, UNIT_BOX = 8, 32  # px: between output cells, and the side of a box whose size channels are 0
BOX_CHANNELS = 4  # the centre's offset in cells, then the logs of the sides
GREY = (118, 118, 118)


class Sighting(NamedTuple):
    label: str
    box: list[float]
    score: float


class Cnn:
    def __init__(self, path: Path, labels: list[str]) -> None:
        import onnxruntime  # `bench.peer` shares the constants above, and runs without it

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session, self._labels = onnxruntime.InferenceSession(path, options), labels
        self._scale = float(self._session.get_modelmeta().custom_metadata_map["scale"])

    def detect(self, image: np.ndarray, lowest: float = 0.3) -> list[Sighting]:
        small = cv2.resize(image, None, None, self._scale, self._scale, cv2.INTER_AREA)
        small = cv2.cvtColor(small, cv2.COLOR_BGR2RGB)
        below, beside = (-side % (2 * STRIDE) for side in small.shape[:2])
        small = cv2.copyMakeBorder(small, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=GREY)
        output = self._session.run(None, {"pixels": small[None]})[0][0]
        found = []
        for label, logits in zip(self._labels, output[BOX_CHANNELS:], strict=True):
            peaks = (logits == cv2.dilate(logits, np.ones((3, 3), np.uint8))) & (
                logits > np.log(lowest / (1 - lowest))
            )
            rows, columns = np.nonzero(peaks)
            offsets, log_sides = output[:2, rows, columns], output[2:BOX_CHANNELS, rows, columns]
            scores, sides = (1 / (1 + np.exp(-logits[rows, columns]))).tolist(), UNIT_BOX * np.exp(log_sides)
            corners = STRIDE * (np.stack([columns, rows]) + 0.5 + offsets) - sides / 2
            boxes = (np.concatenate([corners, sides]).T / self._scale).tolist()
            found += [Sighting(label, boxes[i], scores[i]) for i in cv2.dnn.NMSBoxes(boxes, scores, 0, 0.5)]
        return found
