"""The names that people give to the parts of a data set."""

import re
from functools import lru_cache

TRAINING = ("trainval", "train", "val")
_PART = re.compile(
    r"(?<![a-z])(?:(?P<trainval>train[-_+ ]?val)|(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation)?)?)"
    r"|(?P<test>test(?:ing|dev)?|(?:hold|held)[-_ ]?out))(?:set|data|images)?(?![a-z])"
)
# Too common in the names of files and folders to mean a part there.
_IN_A_COLUMN = {"dev": "val", "eval": "test", "evaluation": "test", "tst": "test", "trn": "train"}


@lru_cache(maxsize=4096)
def parts_in(name: str) -> list[str]:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return [match.lastgroup or "" for match in _PART.finditer(words)]


def part_named(name: str) -> str:
    """train, val, trainval or test, for names such as instances_val2017 or TestImages; otherwise ""."""
    return (parts_in(name) or [""])[-1]


@lru_cache(maxsize=4096)
def part_exactly(name: str) -> str:
    """As `part_named`, where the name says nothing more: test2017 is a part, and test-tubes is not."""
    match = _PART.fullmatch(re.sub(r"[-_ ]?(set|data|images|dev|\d{1,9})$", "", name.strip().lower()))
    return (match.lastgroup or "") if match else ""


def part_stated(value: object) -> str:
    """The part that a cell or a field names; "" if it names none."""
    word = value.strip()[:80] if isinstance(value, str) else ""
    return _IN_A_COLUMN.get(word.lower()) or part_named(word)


def is_part_word(cell: str) -> bool:
    return len(cell) < 20 and (bool(part_exactly(cell)) or cell.lower() in _IN_A_COLUMN)
