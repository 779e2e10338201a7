"""Find near-duplicate photos, such as a clip's frames and edited copies, in linear time.

Two photos show one scene if their thumbnails' detail correlates, as they are or mirrored. Likeness is
followed from photo to photo, so a clip is one group however far its camera pans. A scene that fills much of
the data set is a fixed camera's, and there the boxes must agree as well.
"""

import re
import zlib
from collections.abc import Iterator, Sequence
from functools import cache

import cv2
import numpy as np
from bitspot.ga.survey import THUMBNAIL, Glance
from bitspot.ga.truth.photos import Photo
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

_SAME_SCENE, _SAME_BOXES = 0.8, 0.6  # correlations
_NEXT_FRAME, _PAN = 0.6, 2  # enough for photos whose names follow each other; thumbnail pixels
_FIXED_CAMERA = 0.25  # of the photos
_BLOCK = 256  # photos that are all compared with each other
_SORTINGS = 8
_LAYOUT = 32  # cells a side
_UNIT = 1024  # a vector's length; whole numbers keep the float32 products exact on any BLAS
_ROBOFLOW_COPY = re.compile(r"([^/\\]+)\.rf\.[0-9a-f]{32}")


def duplicate_groups(photos: Sequence[Photo], glances: Sequence[Glance]) -> np.ndarray:
    """Return a group number for each photo."""
    count = len(photos)
    details = np.array([_detail(glance.thumbnail) for glance in glances])
    copies = np.concatenate(
        [_same_key([glance.checksum for glance in glances]), _same_key(_originals(photos))]
    )
    by_name = np.array(sorted(range(count), key=lambda index: _numbered(photos[index].name)))
    blocks, frames = list(_blocks(by_name, details)), _next_frames(by_name, details)
    scenes = _components(
        count, [copies, frames, *(_links(block, _alike(details[block])) for block in blocks)]
    )

    fixed = np.bincount(scenes)[scenes] > _FIXED_CAMERA * count
    links = [copies, _same_key(np.where(fixed, -1 - np.arange(count), scenes).tolist())]
    layouts = {
        index: _layout(photos[index], glances[index].shape) for index in np.flatnonzero(fixed).tolist()
    }
    for block in blocks:
        if len(block := block[fixed[block]]):
            boxes = np.array([layouts[index] for index in block.tolist()])
            links.append(_links(block, _alike(details[block], boxes)))
    return _components(count, links)


def _unit(picture: np.ndarray) -> np.ndarray:
    return np.round(picture * (_UNIT / max(float(np.linalg.norm(picture)), 1e-9))).astype(np.int16)


def _detail(thumbnail: np.ndarray) -> np.ndarray:
    """Broad shading is left out, since most outdoor photos have a bright sky over dark ground."""
    picture = thumbnail.astype(np.float32)
    detail = picture - cv2.GaussianBlur(picture, (0, 0), 2)
    return _unit(detail * (np.abs(detail).max() >= 1))


@cache
def _signs(label: str) -> np.ndarray:
    """A pattern that no other label's correlates with. It is symmetric, so it survives mirroring."""
    half = np.random.RandomState(zlib.crc32(ascii(label).encode())).choice([-1, 1], (_LAYOUT, _LAYOUT // 2))
    return np.hstack([half, half[:, ::-1]])


def _layout(photo: Photo, shape: tuple[int, int]) -> np.ndarray:
    """Draw where each label's boxes are."""
    layout = np.zeros((_LAYOUT, _LAYOUT))
    down, across = (_LAYOUT / side for side in shape)
    for box in photo.boxes:
        rows = slice(max(int(box.y * down), 0), int((box.y + box.height) * down) + 1)
        columns = slice(max(int(box.x * across), 0), int((box.x + box.width) * across) + 1)
        layout[rows, columns] = _signs(box.label)[rows, columns]
    return _unit(layout if photo.boxes else layout + 1)


def _correlations(pictures: np.ndarray) -> np.ndarray:
    """Return (2, n, n): of every pair as they are, and with one of them mirrored."""
    both = np.array([pictures, pictures[:, :, ::-1]], np.float32).reshape(2, len(pictures), -1)
    return both @ both[0].T / _UNIT**2


def _alike(details: np.ndarray, layouts: np.ndarray | None = None) -> np.ndarray:
    alike = _correlations(details) >= _SAME_SCENE
    if layouts is not None:
        alike &= _correlations(layouts) >= _SAME_BOXES
    return alike[0] | alike[1]


def _next_frames(by_name: np.ndarray, details: np.ndarray) -> np.ndarray:
    """Return the pairs of consecutive photos that are alike, even if the camera has moved between them."""
    earlier, later = details[by_name[:-1]], np.pad(details[by_name[1:]], ((0, 0), (_PAN, _PAN), (_PAN, _PAN)))
    moved = sliding_window_view(later, (THUMBNAIL, THUMBNAIL), axis=(1, 2))
    products = np.einsum("nyx,nijyx->nij", earlier, moved, dtype=np.int32).max(axis=(1, 2))
    return np.column_stack([by_name[:-1], by_name[1:]])[products >= _NEXT_FRAME * _UNIT**2]


def _blocks(by_name: np.ndarray, details: np.ndarray) -> Iterator[np.ndarray]:
    """Yield photos to compare: neighbours by name, and those that random projections sort together."""
    orders = [by_name]
    symmetric = (details + details[:, :, ::-1]).reshape(len(details), -1).astype(np.float32)
    rng = np.random.RandomState(0)
    for _ in range(_SORTINGS if len(details) > _BLOCK else 0):
        directions = rng.choice([-1, 1], (THUMBNAIL**2, 24)).astype(np.float32)
        orders.append(np.lexsort((symmetric @ directions > 0).T))
    for order in orders:
        for first in range(0, max(len(order) - 1, 1), _BLOCK - 1):  # an overlap of one keeps a chain whole
            yield order[first : first + _BLOCK]


def _numbered(name: str) -> str:
    """Sorts frame9 before frame10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _originals(photos: Sequence[Photo]) -> list[object]:
    """Roboflow's turned and cropped copies no longer look alike, but keep their original's name."""
    matches = (_ROBOFLOW_COPY.search(photo.name) for photo in photos)
    return [match[1] if match else index for index, match in enumerate(matches)]


def _same_key(keys: Sequence[object]) -> np.ndarray:
    first: dict[object, int] = {}
    return np.array([(index, first.setdefault(key, index)) for index, key in enumerate(keys)])


def _links(block: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """Return one pair a photo, which joins the same photos as all the alike pairs do."""
    return block[_same_key(_components(len(block), [np.argwhere(alike)]).tolist())]


def _components(count: int, links: Sequence[np.ndarray]) -> np.ndarray:
    pairs = np.concatenate(links)
    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), (count, count))
    return connected_components(graph, directed=False)[1]
