"""The files of a data set, and which image a label file means."""

import os
import re
import unicodedata
from functools import cached_property, lru_cache
from itertools import takewhile

from bitspot.images import is_image_name, list_files

IMAGE_FOLDERS = {"images", "jpegimages", "imgs", "img"}
LABEL_FOLDERS = {"labels", "annotations"}
_PART = re.compile(
    r"(?<![a-z])(?:(?P<trainval>train[-_+ ]?val)|(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation)?)?)"
    r"|(?P<test>test(?:ing)?))(?:set|data|images)?(?![a-z])"
)


@lru_cache(maxsize=4096)
def part_named(name: str) -> str:
    """train, val, trainval or test, for names such as instances_val2017 or TestImages; otherwise ""."""
    parts = [match.lastgroup for match in _PART.finditer(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())]
    return (parts[-1] or "") if parts else ""


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def _key(name: str) -> str:
    # Windows ignores letter case, macOS stores accents apart, and pasted text has no-break spaces.
    return unicodedata.normalize("NFKC", name).casefold()


def _shared(first: list[str], second: list[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(str.__eq__, first, second)))


class Tree:
    """A folder, listed only when that is needed. Paths are absolute strings, which are quicker than Path."""

    def __init__(self, root: str) -> None:
        self.root = root

    @cached_property
    def files(self) -> list[str]:
        return list_files(self.root)

    @cached_property
    def images(self) -> list[str]:
        return [path for path in self.files if is_image_name(path)]

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for path in self.images:
            index.setdefault(_key(stem(path)), []).append(path)
        return index

    @cached_property
    def _by_folder_and_stem(self) -> dict[tuple[str, str], list[str]]:
        index: dict[tuple[str, str], list[str]] = {}
        for path in self.images:
            index.setdefault((_mirror(os.path.dirname(path)), _key(stem(path))), []).append(path)
        return index

    def folders(self, path: str) -> list[str]:
        """The names of the folders between the root and a file."""
        prefix = os.path.join(self.root, "")
        return path[len(prefix) :].split(os.sep)[:-1] if path.startswith(prefix) else []

    def part_of(self, path: str) -> str:
        """The part that a file's folders name. A test folder holds only test data."""
        parts = [part for name in self.folders(path) if (part := part_named(name))]
        return "test" if "test" in parts else parts[-1] if parts else ""

    @cached_property
    def own_part(self) -> str:
        """The part that the root is, when it is one part of a larger data set."""
        parent, name = os.path.split(self.root)
        if name.lower() in IMAGE_FOLDERS | LABEL_FOLDERS:
            name = os.path.basename(parent)
        # Stricter than inside the root: a data set may well be called test-tubes.
        return part_named(name) if _PART.fullmatch(re.sub(r"[-_ ]?(set|\d+)$", "", name.lower())) else ""

    def twins(self, file: str) -> list[str]:
        """Images with a label file's name, beside it or in the matching images folder."""
        return self._by_folder_and_stem.get((_mirror(os.path.dirname(file)), _key(stem(file))), [])

    def find_for_sidecar(self, file: str, name: str | None) -> str:
        """The image of a one-image label file. Its own name comes first: the one inside is often stale."""
        if twins := self.twins(file):
            return self._best(twins, name or stem(file), file)
        part = self.part_of(file)
        candidates = [p for p in self._by_stem.get(_key(stem(file)), []) if self.part_of(p) in ("", part)]
        return self.find(name, file) if name and not candidates else self._best(candidates, stem(file), file)

    def find(self, name: str, file: str) -> str:
        """The image that a label file names, perhaps by another machine's path or with no ending."""
        name = name.strip().replace("\\", "/")
        for base in (os.path.dirname(file), self.root):
            if os.path.isfile(path := os.path.normpath(os.path.join(base, name))):
                return path
        folder, _, last = name.rpartition("/")
        candidates = self._by_stem.get(_key(stem(last) if is_image_name(last) else last), [])
        if folder and os.path.isdir(home := os.path.normpath(os.path.join(os.path.dirname(file), folder))):
            # The folder is here, so a namesake in another one is another image.
            inside = home.startswith(os.path.join(self.root, ""))
            candidates = [path for path in candidates if not inside or os.path.dirname(path) == home]
        return self._best(candidates, name, file)

    def _best(self, candidates: list[str], name: str, file: str) -> str:
        if not candidates:
            raise ValueError(f"the image {name[-200:]!r} was not found")
        if len(candidates) == 1:
            return candidates[0]
        spelled = _key(name).replace("\\", "/").split("/")[::-1]
        part = part_named(stem(file)) or self.part_of(file)

        def likeness(path: str) -> tuple[int, ...]:
            names = _key(path).split(os.sep)[::-1]
            return (
                _shared(names[1:], spelled[1:]),
                names[0] == spelled[0],
                self.part_of(path) == part,
                _shared(self.folders(path), self.folders(file)),
                not IMAGE_FOLDERS.isdisjoint(map(str.lower, self.folders(path))),
                os.path.dirname(path) == os.path.dirname(file),
            )

        best, second = sorted(candidates, key=likeness, reverse=True)[:2]
        if likeness(best) == likeness(second):
            raise ValueError(f"the image {name!r} could be {best} or {second}")
        return best


@lru_cache(maxsize=4096)
def _mirror(folder: str) -> str:
    """One spelling for a folder of images and for the folder of their labels."""
    return os.sep.join(n for n in folder.split(os.sep) if n.lower() not in IMAGE_FOLDERS | LABEL_FOLDERS)
