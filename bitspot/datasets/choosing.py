"""Which format and which parts to read, of those that a data set holds."""

from bitspot.datasets.formats import FORMATS
from bitspot.datasets.parts import TRAINING, part_named
from bitspot.datasets.records import Entry

Readings = dict[str, dict[str, list[Entry]]]  # by format, then by part


def split_names(split: str | None) -> list[str]:
    names = (name.strip() for name in (split or "").replace(",", "+").split("+"))
    return list(dict.fromkeys(part_named(name) or name.lower() for name in names if name))


def _take(parts: list[str], asked: list[str], purpose: str) -> list[str]:
    """The parts to read, of those that one format has."""
    if asked == ["trainval"] and "trainval" not in parts:
        asked = ["train", "val"]
    if asked:
        return asked if set(asked) <= set(parts) else []
    if purpose == "train":
        if "trainval" in parts:
            return ["trainval"]
        if "train" in parts:
            return [part for part in ("train", "val") if part in parts]
        return [part for part in parts if part != "test"]
    if purpose == "test":
        return next(([part] for part in ("test", "val") if part in parts), parts)
    return parts


def choose(
    path: str,
    readings: Readings,
    asked: list[str],
    format: str | None,
    purpose: str,
) -> tuple[str, list[str], list[str]]:
    """The format, its parts to read, and notes that say so where there was a choice."""
    found = [name for name in FORMATS if name in readings]
    if format and format not in found:
        raise ValueError(f"{path} holds no {format} labels; it can be read as {' or '.join(found)}")
    parts = {name: sorted(readings[name]) for name in ([format] if format else found)}
    notes = []
    for name, some in parts.items():
        # Contests publish their test images without the answers.
        if (
            not asked
            and len(some) > 1
            and "test" in some
            and not any(e.marks or e.problems for e in readings[name]["test"])
        ):
            some.remove("test")
            notes = ["The test part has no boxes, so it was taken as not labelled, and left out."]
    options = {name: taken for name in parts if (taken := _take(parts[name], asked, purpose))}
    if not options and asked:
        names = ", ".join(sorted({part for some in parts.values() for part in some if part}))
        has = f"its parts are {names}" if names else "it is not split into parts"
        raise ValueError(f"{path} has no part named {'+'.join(asked)}; {has}")
    if not options:
        raise ValueError(
            f"{path} holds only a test part, and training never uses one. Give the training part, "
            "or rename the file or folder if it is not test data"
        )

    def fitness(name: str) -> tuple[bool, bool, int]:
        images = {entry.image for part in options[name] for entry in readings[name][part] if entry.marks}
        suits = "test" in options[name] if purpose == "test" else options[name] != ["test"]
        usable = len(images - {None})
        return suits and usable > 0, usable > 0 and name != "crops", usable

    chosen = max(options, key=fitness)
    taken = options[chosen]
    if (
        purpose == "train"
        and not asked
        and len(taken) > 1
        and not {"", *TRAINING, "test"} & set(readings[chosen])
    ):
        raise ValueError(
            f"{path}: its parts are {', '.join(taken[:20])}, and any of them could be for testing; "
            f"choose those to train on with --split, as in {'+'.join(taken[:2])}"
        )
    if others := [name for name in found if name != chosen and not format]:
        described = (f"{name} (a test part)" if parts[name] == ["test"] else name for name in others)
        notes.append(f"Read as {chosen}. It also holds {' and '.join(described)}; --format chooses.")
    if len(parts[chosen]) > 1:
        sizes = {part: len({e.image for e in readings[chosen][part]} - {None}) for part in parts[chosen]}
        listing = ", ".join(f"{part or 'unassigned'} {size}" for part, size in sizes.items())
        took = "all" if taken == parts[chosen] else " and ".join(part or "unassigned" for part in taken)
        notes.append(f"Images by part: {listing}. Took {took}; --split chooses.")
    if purpose == "test" and not asked and taken != ["test"]:
        notes.append("There is no test part. Results on images that were trained on are too good.")
    return chosen, taken, notes
