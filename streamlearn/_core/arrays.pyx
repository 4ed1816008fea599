"""Buffers that grow with the stream.

This is compiled so that no bytecode runs, and so no Ctrl-C can land, while a state is half grown.
"""

import math

import numpy as np

cdef Py_ssize_t LINE = 64, LARGE = 1 << 18  # bytes: of the cache's lines, and of an array


def capacity_for(Py_ssize_t size):
    """Room for `size` items and some more, so that growing costs constant time an item."""
    return (size + size // 2 + 8) // 8 * 8


def grown(buffer, *shape, fill=0):
    """A new array of this shape, with as much of `buffer` as fits in its leading corner."""
    old = np.asarray(buffer)
    new = _zeros(shape, old.dtype)
    if fill:
        new.fill(fill)
    corner = tuple([slice(min(a, b)) for a, b in zip(old.shape, shape, strict=True)])
    new[corner] = old[corner]
    return new


cdef object _zeros(tuple shape, dtype):
    """A large table starts on a line of the cache, so that fetching a row takes the fewest."""
    size = math.prod(shape) * dtype.itemsize
    if size < LARGE or dtype.hasobject:
        return np.zeros(shape, dtype)
    memory = np.zeros(size + LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % LINE)
