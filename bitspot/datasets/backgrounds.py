"""Images without the object."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from bitspot.datasets.archive import unpack
from bitspot.datasets.formats.opencv import read_image_list
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.loading import existing
from bitspot.datasets.placing import file_photo
from bitspot.datasets.records import Dataset, Problem
from bitspot.datasets.survey import Survey
from bitspot.datasets.tree import IMAGE_FOLDERS, Tree, suffix
from bitspot.ga.truth.photos import Photo
from bitspot.images import is_image_name, list_images


def load_backgrounds(path: str | os.PathLike[str]) -> list[Photo]:
    """A folder, a zip, one image, or a list such as OpenCV's bg.txt."""
    path = _opened(path)
    if os.path.isdir(path):
        images = [str(image) for image in list_images(path)]
    elif is_image_name(path):
        images = [path]
    else:
        tree, images = Tree(os.path.dirname(path)), []
        for entry in read_image_list(LabelFile(path, tree)):
            try:
                images.append(tree.find(entry.name or "", path))
            except ValueError as error:
                raise ValueError(str(Problem(path, entry.line, str(error)))) from error
    if not images:
        raise ValueError(f"{path} holds no images")
    return [file_photo(image) for image in dict.fromkeys(images)]


def training_photos(
    data: Dataset | Sequence[Photo], backgrounds: str | os.PathLike[str] | None = None
) -> tuple[list[Photo], list[str]]:
    """The photos that training may see, and notes on those that it may not.

    No test image is among them. Nor is a background that is labelled, or is a copy of one that is:
    its objects would be mined as negatives.
    """
    given = data.photos if isinstance(data, Dataset) else data
    tests, labelled = (
        (data.test_images, data.object_images) if isinstance(data, Dataset) else (frozenset[str](),) * 2
    )
    photos = [photo for photo in given if photo.name not in tests]
    if given and not photos:
        raise ValueError("the data holds only a test part, and training never uses one")
    notes = [f"Test images were left out: {len(given) - len(photos)}."] * (len(photos) < len(given))
    if backgrounds is not None:
        scenes, path = load_backgrounds(backgrounds), _opened(backgrounds)
        is_known = _copy_of([*tests, *labelled, *(photo.name for photo in photos)])
        is_test = _test_near(path if os.path.isdir(path) else os.path.dirname(path))
        kept = [scene for scene in scenes if not is_known(scene.name) and not is_test(scene.name)]
        if len(kept) < len(scenes):
            notes.append(
                f"Backgrounds that are in the data set, or in a test part, were left out: "
                f"{len(scenes) - len(kept)} of {len(scenes)}."
            )
        photos += kept
    return photos, notes


def _opened(path: str | os.PathLike[str]) -> str:
    path = existing(path)
    return unpack(path).folder if suffix(path) == ".zip" and os.path.isfile(path) else path


def _test_near(folder: str) -> Callable[[str], bool]:
    """Backgrounds may be part of another data set, whose test part is as much out of bounds."""
    inside = os.path.basename(folder).lower() in IMAGE_FOLDERS
    survey = Survey.of_test_part(Tree(os.path.dirname(folder) if inside else folder), folder)
    return lambda image: survey.tree.own_part == "test" or survey.is_test(image)


def _copy_of(paths: Iterable[str]) -> Callable[[str], bool]:
    """A test for the same bytes, by any path. Only files of equal size are read."""
    by_size: dict[int, list[str]] = {}
    for path in filter(os.path.isfile, paths):
        by_size.setdefault(os.path.getsize(path), []).append(path)

    @cache
    def digests(size: int) -> set[bytes]:
        return set(map(_digest, set(by_size[size])))

    return lambda path: (size := os.path.getsize(path)) in by_size and _digest(path) in digests(size)


def _digest(path: str) -> bytes:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
