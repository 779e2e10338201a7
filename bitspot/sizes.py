"""Sizes as users write them."""

import re

_SIZE = re.compile(r"\s*(\d{1,9})\s*(?:[x×*,]\s*(\d{1,9})\s*)?", re.IGNORECASE)


def parse_size(
    size: int | str | tuple[int, int], name: str, example: str, square: bool = False
) -> tuple[int, int]:
    """Return the width and height in `WxH` or a pair. With `square`, one number is enough."""
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    if not (match := _SIZE.fullmatch(text)) or not (match[2] or square):
        raise ValueError(f"{name} must be a width and a height, such as {example}, not {size!r}")
    return int(match[1]), int(match[2] or match[1])
