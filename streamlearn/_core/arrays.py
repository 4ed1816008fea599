"""Buffers that grow with the stream."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def capacity_for(size: int) -> int:
    """Room for `size` items and some more, so that growing costs constant time an item."""
    return (size + size // 2 + 8) // 8 * 8


def grown(buffer: Any, *shape: int, fill: float = 0) -> NDArray[Any]:
    """A new array of this shape, with as much of `buffer` as fits in its leading corner."""
    old = np.asarray(buffer)
    new = np.full(shape, fill, old.dtype) if fill else np.zeros(shape, old.dtype)
    corner = tuple(slice(min(a, b)) for a, b in zip(old.shape, shape, strict=True))
    new[corner] = old[corner]
    return new
