"""Buffers that grow with the stream.

This is compiled so that no bytecode runs, and so no Ctrl-C can land, while a state is half grown.
"""

import numpy as np


def capacity_for(Py_ssize_t size):
    """Room for `size` items and some more, so that growing costs constant time an item."""
    return (size + size // 2 + 8) // 8 * 8


def grown(buffer, *shape, fill=0):
    """A new array of this shape, with as much of `buffer` as fits in its leading corner."""
    old = np.asarray(buffer)
    new = np.zeros(shape, old.dtype)
    if fill:
        new.fill(fill)
    corner = tuple([slice(min(a, b)) for a, b in zip(old.shape, shape, strict=True)])
    new[corner] = old[corner]
    return new
