"""Arrays in a model file's body."""

from typing import Any

import numpy as np


class Body:
    """Reads the arrays that follow the header, one after another."""

    def __init__(self, content: bytes) -> None:
        self._content, self._start = content, 0

    def take(self, dtype: Any, count: int) -> np.ndarray:
        if count < 0:
            raise ValueError("an array has a negative length")
        array = np.frombuffer(self._content, dtype, count, self._start)
        self._start += array.nbytes
        return array

    def take_bits(self, bits: int, count: int) -> np.ndarray:
        """Read what `pack_bits` wrote."""
        stream = np.unpackbits(
            self.take(np.uint8, -(-bits * count // 8)), count=bits * count, bitorder="little"
        )
        return stream.reshape(count, bits) @ (1 << np.arange(bits))

    def finish(self) -> None:
        if self._start != len(self._content):
            raise ValueError("bytes follow the last table")


def pack_bits(numbers: np.ndarray, bits: int) -> bytes:
    """Write unsigned numbers of `bits` bits each, lowest bit first, padded to a whole byte."""
    return np.packbits(
        numbers.reshape(-1, 1).astype(np.int64) >> np.arange(bits) & 1, bitorder="little"
    ).tobytes()
