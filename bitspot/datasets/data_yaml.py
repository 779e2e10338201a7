"""YOLO's data.yaml: the names of the classes, and where each part is."""

import itertools
import os
import re
from dataclasses import dataclass, field

from bitspot.datasets.class_names import Names, read_names
from bitspot.datasets.fields import read_text
from bitspot.datasets.label_file import LabelFile
from bitspot.datasets.parts import part_named
from bitspot.datasets.records import LabelError
from bitspot.datasets.tree import Tree, ancestors, suffix

MAX_SETTINGS_BYTES = 1 << 20
YAML = (".yaml", ".yml")
_LEVELS_ABOVE = 4  # from path/images/part up to the folder that holds data.yaml
_OURS = re.compile(r"""(?:^|[\r\n]|[{,] ?)["']?(names|train|test)["']?[ \t]*:""", re.IGNORECASE)
_ESCAPE = re.compile(r'\\(x[0-9A-F]{2}|u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|[\\"\s_])')


@dataclass
class Settings:
    file: str
    base: str  # the folder that `path:` names
    names: Names
    keypoints: bool
    parts: list[tuple[str, str]] = field(default_factory=list)  # a part, and its folder or list of images
    lost: dict[str, str] = field(default_factory=dict)  # parts whose place is not on this machine


def settings_near(tree: Tree, deep: bool) -> list[Settings]:
    """The file that the user named; or else those in the tree, and those above that point into it."""
    near = tree.files if deep else tree.files_in(tree.root)
    files = [tree.settings_file] if tree.settings_file else near
    found = [settings for file in files if (settings := read_settings(tree, file))]
    if found:
        return found
    for folder in itertools.islice(ancestors(tree.root), 1, _LEVELS_ABOVE):
        for file in tree.files_in(folder):
            try:
                settings = read_settings(tree, file)
            except (LabelError, OSError):
                continue  # another project's, for all we know
            if settings and any(_related(path, tree.root) for _, path in settings.parts):
                found.append(settings)
    return found


def _related(path: str, root: str) -> bool:
    folder = path if os.path.isdir(path) else os.path.dirname(path)
    return root in ancestors(folder) or (folder == path and folder in ancestors(root))


def read_settings(tree: Tree, file: str) -> Settings | None:
    """None for any other file."""
    return tree.once(_read, file) if suffix(file) in YAML else None


def _read(tree: Tree, file: str) -> Settings | None:
    expected = os.path.basename(file).lower() in ("data.yaml", "data.yml")
    if not expected and not _OURS.search(LabelFile(file, tree).start):
        return None
    document, folder = _parse(file), os.path.dirname(file)
    names = document.get("names") or {}
    if isinstance(names, list):
        names = {str(index): name for index, name in enumerate(names)}
    elif isinstance(names, str) and (listed := _here(names, folder)):
        names = {str(index): name for index, name in read_names(listed).items()}
    if not isinstance(names, dict) or not all(
        key.isdecimal() and len(key) < 10 and isinstance(name, str) for key, name in names.items()
    ):
        raise LabelError(file, None, "'names' must be a list of class names, or map numbers to them")
    places = [
        (part_named(key), path)
        for key in ("train", "val", "valid", "validation", "test")
        for path in _listed(document.get(key))
        if isinstance(path, str) and path not in ("", "null", "~")
    ]
    # People fill every key with the same folder when they have only one.
    places = [(part, path) for part, path in places if part == "train" or ("train", path) not in places]
    if expected and not document:
        raise LabelError(file, None, "it is empty, but should name the classes and the parts")
    bases = _bases(document.get("path"), folder)
    base = max(bases, key=lambda base: sum(_here(path, base) is not None for _, path in places))
    settings = Settings(file, base, {int(key): name for key, name in names.items()}, "kpt_shape" in document)
    for part, path in places:
        if not (here := _here(path, base)):
            settings.lost[part] = path
        elif ("train", here) not in settings.parts:
            settings.parts.append((part, here))
    # Other programs' settings have keys called train and test too.
    return settings if names or settings.parts or (expected and places) else None


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _parse(file: str) -> dict[str, object]:
    import yaml

    def mend(quoted: re.Match[str]) -> str:
        """A Windows path in double quotes is not valid YAML, or else holds tabs and line ends."""
        return quoted[0].replace("\\", "/") if "\\" in _ESCAPE.sub("", quoted[0]) else quoted[0]

    text = re.sub(r'"[^"\n]*"', mend, read_text(file, MAX_SETTINGS_BYTES))
    try:
        document = yaml.load(text, yaml.BaseLoader)  # which keeps a class called "no" as text
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or "it cannot be parsed"
        raise LabelError(file, mark and mark.line + 1, f"not valid YAML: {reason}") from error
    return (
        {key.lower().strip(): value for key, value in document.items()} if isinstance(document, dict) else {}
    )


def _bases(path: object, folder: str) -> list[str]:
    """Where `path:` may lead. Ultralytics counts from the working folder, or from its datasets/ folder."""
    if not isinstance(path, str) or not path:
        return [folder]
    path, parent = path.replace("\\", "/"), os.path.dirname(folder)
    starts = (folder, parent, os.path.join(folder, "datasets"), os.path.join(parent, "datasets"))
    exact = [os.path.normpath(os.path.join(start, os.path.expanduser(path))) for start in starts]
    moved = [_here(path, folder), folder]
    # A copied data set still names the original's place.
    order = moved + exact if os.path.isabs(path) else exact + moved
    return [base for base in order if base and os.path.isdir(base)]


def _here(path: str, folder: str) -> str | None:
    """The longest end of another machine's path that exists in the folder, or else the path itself."""
    path = path.replace("\\", "/")
    names = [name for name in path.split("/") if name not in ("", ".", "..") and ":" not in name][-20:]
    exact = os.path.normpath(os.path.join(folder, path))
    for start in range(len(names)):
        # .../test/images must not be taken for plain images/.
        if start and part_named(names[start - 1]) and len(names) - start < 2:
            break
        if start == 1 and not os.path.isabs(path) and os.path.exists(exact):
            break
        if os.path.exists(end := os.path.join(folder, *names[start:])):
            return end
    return exact if os.path.exists(exact) and exact != os.path.dirname(exact) else None
