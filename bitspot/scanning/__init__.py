"""Scanning files, video and cameras, and writing the results."""

from pathlib import Path

SAMPLE_PATH = Path(__file__).parent.with_name("sample.png")


def printable(text: str) -> str:
    """Escape what would act on a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
