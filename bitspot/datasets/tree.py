"""The files of a data set, and which image a label file means."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any, TypeVar

from bitspot.datasets.parts import part_exactly, part_named
from bitspot.images import is_image_name, list_files

IMAGE_FOLDERS = {"images", "jpegimages", "imgs", "img"}
LABEL_FOLDERS = {"labels", "annotations", "ann", "labeltxt"}
_KITTI_FOLDER = re.compile(r"(?:image|label)(?=_\d$)")
# Label Studio puts eight hexadecimal digits before an upload's name. Eight decimal ones are a date.
_UPLOAD = re.compile(r"(?!(?:19|20)\d{6})[0-9a-f]{8}(?:-|__)(.+)")
T = TypeVar("T")


class AmbiguousImage(ValueError):
    pass


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def name_key(name: str) -> str:
    # Windows ignores letter case, macOS stores accents apart, and pasted text has no-break spaces.
    return unicodedata.normalize("NFKC", name).casefold()


def path_names(path: str) -> list[str]:
    """The names in any machine's path, the file's first."""
    return [name for name in name_key(path).replace("\\", "/").split("/")[::-1] if name not in ("", ".")]


def shared_start(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second)))


def ancestors(folder: str) -> Iterator[str]:
    """A folder, and then each one above it."""
    yield folder
    while folder != (folder := os.path.dirname(folder)):
        yield folder


def _image_stem(name: str) -> str:
    return name_key(stem(name) if is_image_name(name) else name)


def _as_uploaded(name: str) -> str:
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))


class _Namesakes:
    """Images of one name. Each way of telling them apart is indexed once, so a look-up costs the same
    however many there are."""

    __slots__ = ("groups", "paths")

    def __init__(self) -> None:
        self.paths: list[str] = []
        self.groups: dict[Hashable, dict[Hashable, _Namesakes]] = {}

    def having(
        self, value: Hashable, feature: Callable[..., Hashable], *more: Hashable
    ) -> "_Namesakes | None":
        if (feature, more) not in self.groups:
            groups = self.groups[feature, more] = defaultdict(_Namesakes)
            for path in self.paths:
                groups[feature(path, *more)].paths.append(path)
        return self.groups[feature, more].get(value)


def _name_from_end(path: str, depth: int) -> str:
    return "".join(path_names(path)[depth : depth + 1])


def _name_from_start(path: str, depth: int) -> str:
    return "".join(path.split(os.sep)[:-1][depth : depth + 1])


class Tree:
    """A folder, listed only when that is needed. Paths are absolute strings, which are quicker than Path."""

    def __init__(self, root: str, also: Sequence[str] = (), images_from: str | None = None) -> None:
        self.root = root
        self.settings_file: str | None = None  # the data.yaml that the user named
        self._also, self._images_from = also, images_from  # folders outside the root
        self._prefix = os.path.join(root, "")
        self._results: dict[Hashable, Any] = {}

    def once(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """`function(tree, *arguments)`, remembered: many label files ask the same of their folder."""
        if (key := (function, arguments)) not in self._results:
            try:
                self._results[key] = function(self, *arguments)
            except ValueError as error:
                self._results[key] = error
        if isinstance(result := self._results[key], ValueError):
            raise result.with_traceback(None)
        return result

    @cached_property
    def files(self) -> list[str]:
        files = [file for folder in (self.root, *self._also) for file in list_files(folder)]
        if self._images_from:
            files += filter(is_image_name, list_files(self._images_from))
        return list(dict.fromkeys(files))

    @cached_property
    def images(self) -> list[str]:
        return [path for path in self.files if is_image_name(path)]

    def files_in(self, folder: str) -> list[str]:
        """The files directly in any folder, without listing the whole tree."""
        return self.once(_shallow, folder)

    @cached_property
    def _by_stem(self) -> dict[str, _Namesakes]:
        index: dict[str, _Namesakes] = defaultdict(_Namesakes)
        for path in self.images:
            index[name_key(stem(path))].paths.append(path)
        return index

    @cached_property
    def _by_uploaded_stem(self) -> dict[str, _Namesakes]:
        index: dict[str, _Namesakes] = defaultdict(_Namesakes)
        for path in self.images:
            index[_as_uploaded(name_key(stem(path)))].paths.append(path)
        return index

    @cached_property
    def _by_folder_and_stem(self) -> dict[tuple[str, str], _Namesakes]:
        index: dict[tuple[str, str], _Namesakes] = defaultdict(_Namesakes)
        for path in self.images:
            index[mirror(os.path.dirname(path)), name_key(stem(path))].paths.append(path)
        return index

    def folders(self, path: str) -> list[str]:
        """The names of the folders between the root and a file."""
        if path.startswith(self._prefix):
            return path[len(self._prefix) :].split(os.sep)[:-1]
        # Outside, only ../test/ and ../test/images/ say anything: /home/test/ may hold every image.
        names = path.split(os.sep)[:-1]
        names = names[shared_start(names, self.root.split(os.sep)) :][-2:]
        if not names[-1:] or names[-1].lower() not in IMAGE_FOLDERS | LABEL_FOLDERS:
            names = names[-1:]
        return [name for name in names if part_exactly(name) or not part_named(name)]

    def part_of(self, path: str) -> str:
        """The part that a file's folders name. A test folder holds only test data."""
        parts = [part for name in self.folders(path) if (part := part_named(name))]
        return "test" if "test" in parts else parts[-1] if parts else ""

    def in_test_folder(self, path: str) -> bool:
        """Beyond doubt, so that it overrules what a label file says."""
        return any(part_exactly(name) == "test" for name in self.folders(path))

    @cached_property
    def own_part(self) -> str:
        """The part that the root is, when it is one part of a larger data set."""
        parent, name = os.path.split(self.root)
        # Stricter than inside the root: a data set may well be called test-tubes.
        return part_exactly(
            os.path.basename(parent) if name.lower() in IMAGE_FOLDERS | LABEL_FOLDERS else name
        )

    def twins(self, file: str) -> list[str]:
        """Images with a label file's name, beside it or in the matching images folder."""
        return found.paths if (found := self._twins(file)) else []

    def _twins(self, file: str) -> _Namesakes | None:
        folder, index = mirror(os.path.dirname(file)), self._by_folder_and_stem
        return index.get((folder, name_key(stem(file)))) or index.get((folder, _image_stem(stem(file))))

    def find_for_sidecar(self, file: str, name: str | None) -> str:
        """The image of a one-image label file. Its own name comes first: the one inside is often stale."""
        part = self.part_of(file)
        if twins := self._twins(file):
            return self._best(twins, name or stem(file), file, part)
        if found := self._named(stem(file)):
            found = found.having(part, self.part_of) or found.having("", self.part_of)
        if name and not found:
            return self.find(name, file)
        return self._best(found, name or stem(file), file, part)

    def find(self, name: str, file: str, part: str | None = None) -> str:
        """The image that a label file names, perhaps by another machine's path or with no ending."""
        name = name.strip().replace("\\", "/")
        for base in (os.path.dirname(file), self.root):
            path = os.path.normpath(os.path.join(base, name))
            if os.path.isfile(path) and not suffix(path).endswith(("xml", "json", "txt")):
                return path
        folder, _, last = name.rpartition("/")
        found = self._named(last)
        if found and folder:
            home = os.path.normpath(os.path.join(os.path.dirname(file), folder))
            if home.startswith(self._prefix) and os.path.isdir(home):
                # The folder is here, so a namesake in another one is another image.
                found = found.having(home, os.path.dirname)
        return self._best(found, name, file, part or part_named(stem(file)) or self.part_of(file))

    def _named(self, name: str) -> _Namesakes | None:
        if found := self._by_stem.get(_image_stem(name)):
            return found
        upload = _UPLOAD.fullmatch(_image_stem(name))
        return self._by_uploaded_stem.get(_as_uploaded(upload[1])) if upload else None

    def _best(self, found: _Namesakes | None, name: str, file: str, part: str) -> str:
        if not found:
            raise ValueError(f"the image {name[-200:]!r} was not found")
        if len(found.paths) > 1:
            spelled = path_names(name) or [""]
            found = _narrowed(found, spelled[1:], _name_from_end, 1)
            found = found.having(spelled[0], _name_from_end, 0) or found
            found = found.having(part, self.part_of) or found
            found = _narrowed(found, file.split(os.sep)[:-1], _name_from_start, 0)
            found = found.having(True, self._in_image_folder) or found
            found = found.having(os.path.dirname(file), os.path.dirname) or found
        if len(found.paths) > 1:
            raise AmbiguousImage(f"the image {name[-200:]!r} could be {found.paths[0]} or {found.paths[1]}")
        return found.paths[0]

    def _in_image_folder(self, path: str) -> bool:
        return not IMAGE_FOLDERS.isdisjoint(map(str.lower, self.folders(path)))


def _narrowed(found: _Namesakes, names: list[str], feature: Callable[..., str], first: int) -> _Namesakes:
    """Those that share the longest run of `names`."""
    for depth, name in enumerate(names, first):
        if not (fewer := found.having(name, feature, depth)):
            break
        found = fewer
    return found


def _shallow(_: Tree, folder: str) -> list[str]:
    try:
        with os.scandir(folder) as listing:
            return sorted(entry.path for entry in listing if entry.name[0] != "." and entry.is_file())
    except OSError:  # absent, or not ours to read
        return []


@lru_cache(maxsize=4096)
def mirror(folder: str) -> str:
    """One spelling for a folder of images and for the folder of their labels."""
    names = (name for name in folder.split(os.sep) if name.lower() not in IMAGE_FOLDERS | LABEL_FOLDERS)
    return os.sep.join(_KITTI_FOLDER.sub("", name) for name in names)


def counterparts(folder: str) -> list[str]:
    """For .../images/train, .../labels/train if it exists; and the other way round."""
    names = folder.split(os.sep)
    found: list[str] = []
    for depth in range(max(len(names) - 2, 1), len(names)):
        for kind, other in ((IMAGE_FOLDERS, LABEL_FOLDERS), (LABEL_FOLDERS, IMAGE_FOLDERS)):
            if names[depth].lower() in kind:
                parent = os.sep.join(names[:depth]) or os.sep
                beside = (name for name in sorted(os.listdir(parent)) if name.lower() in other)
                found += (os.path.join(parent, name, *names[depth + 1 :]) for name in beside)
    return list(filter(os.path.isdir, found))
