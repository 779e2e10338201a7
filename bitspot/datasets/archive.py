"""A zipped data set, unpacked into a private folder that goes when the program ends."""

import os
import re
import shutil
import tempfile
import zipfile
import zlib
from typing import NamedTuple

from bitspot.datasets.data_yaml import YAML
from bitspot.datasets.fields import unmangled
from bitspot.datasets.formats import LABEL_SUFFIXES
from bitspot.datasets.parts import part_exactly
from bitspot.datasets.tree import stem, suffix
from bitspot.images import MAX_FOLDER_FILES, is_image_name

MAX_UNPACKED_BYTES = 64 << 30
MAX_EXPANSION = 200  # labels pack to a tenth or so, and photos hardly at all
_ALWAYS_ALLOWED = 256 << 20
_WANTED = LABEL_SUFFIXES | {*YAML, ".names", ".ini"}
_UTF8_FLAG, _ENCRYPTED_FLAG = 0x800, 0x1


class Unpacked(NamedTuple):
    zip: str
    folder: str  # stands for the zip
    root: str  # the same, or the one folder in it
    has_images: bool
    keeper: tempfile.TemporaryDirectory

    def shown(self, text: str) -> str:
        """With paths as the user knows them, such as photos.zip/train/a.jpg."""
        return text.replace(self.folder, self.zip)


# Photos are read long after loading, so the folders are kept.
_unpacked: dict[tuple[str, int, int], Unpacked] = {}


def unpack(path: str) -> Unpacked:
    status = os.stat(path)
    if (key := (path, status.st_size, status.st_mtime_ns)) not in _unpacked:
        keeper = tempfile.TemporaryDirectory(prefix="bitspot-")
        folder = os.path.join(keeper.name, stem(path).strip(". ") or "data")  # the name may be a part's
        try:
            with zipfile.ZipFile(path) as archive:
                members = _members(archive)
                _check_size(sum(member.file_size for member in members.values()), status.st_size, keeper.name)
                os.mkdir(folder)
                for names, member in members.items():
                    os.makedirs(os.path.join(folder, *names[:-1]), exist_ok=True)
                    # Links become plain files, and zipfile reads no more than the stated size.
                    with archive.open(member) as source, open(os.path.join(folder, *names), "wb") as target:
                        shutil.copyfileobj(source, target)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError) as error:
            keeper.cleanup()
            raise ValueError(
                f"{path} cannot be unpacked: {getattr(error, 'strerror', None) or error}"
            ) from error
        has_images = any(is_image_name(names[-1]) for names in members)
        _unpacked[key] = Unpacked(path, folder, _root(folder), has_images, keeper)
    return _unpacked[key]


def _root(folder: str) -> str:
    """A folder that wraps everything is the data set, so test-tubes/ is no test part."""
    inside = [os.path.join(folder, name) for name in os.listdir(folder)]
    wrapped = len(inside) == 1 and os.path.isdir(inside[0]) and not part_exactly(os.path.basename(folder))
    return inside[0] if wrapped and not os.path.basename(inside[0]).lower().startswith("pos") else folder


def _members(archive: zipfile.ZipFile) -> dict[tuple[str, ...], zipfile.ZipInfo]:
    """The images and label files, by the names in their paths."""
    if len(archive.infolist()) > MAX_FOLDER_FILES:
        raise ValueError(f"it holds more than the limit of {MAX_FOLDER_FILES:,} files")
    members: dict[tuple[str, ...], zipfile.ZipInfo] = {}
    for member in archive.infolist():
        name = member.filename if member.flag_bits & _UTF8_FLAG else unmangled(member.filename, "cp437")
        names = tuple(part for part in re.split(r"[/\\]", name) if part not in ("", "."))
        if ".." in names or any(os.path.splitdrive(part)[0] for part in names):
            raise ValueError(f"the path {name[:200]!r} leads out of it")
        if (
            member.is_dir()
            or not names
            or "__MACOSX" in names
            or not (is_image_name(name) or suffix(name) in _WANTED)
        ):
            continue
        if member.flag_bits & _ENCRYPTED_FLAG:
            raise ValueError("it needs a password; unpack it yourself")
        if members.setdefault(names, member).CRC != member.CRC:
            raise ValueError(f"it holds two different files called {name[:200]!r}")
    return members


def _check_size(unpacked: int, packed: int, folder: str) -> None:
    size = f"it holds {unpacked / 2**30:.1f} GiB"
    if unpacked > MAX_UNPACKED_BYTES or unpacked > max(_ALWAYS_ALLOWED, MAX_EXPANSION * packed):
        limit = f"{MAX_UNPACKED_BYTES >> 30} GiB, and {MAX_EXPANSION} times its own size"
        raise ValueError(f"{size}, and the limit is {limit}; if you trust it, unpack it yourself")
    if unpacked > shutil.disk_usage(folder).free:
        raise ValueError(
            f"{size}, and {os.path.dirname(folder)} has less room; set TMPDIR, or unpack it yourself"
        )
