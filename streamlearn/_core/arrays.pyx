"""Buffers that grow with the stream.

This is compiled so that no bytecode runs, and so no Ctrl-C can land, while a state is half grown.
"""

import mmap
from contextlib import suppress

import numpy as np


cdef extern from *:
    """
    #ifndef _WIN32
    #include <sys/mman.h>
    #endif
    #ifdef MAP_NORESERVE
    #define SL_UNBACKED (MAP_PRIVATE | MAP_NORESERVE)
    #else
    #define SL_UNBACKED 0
    #endif
    """
    const int UNBACKED "SL_UNBACKED"  # flags for addresses that no memory is set aside for

cdef Py_ssize_t LINE = 64, LARGE = 1 << 18  # bytes: of the cache's lines, and of an array
SLOW_TO_COPY, RESERVED = 1 << 19, 1 << 30  # bytes
cdef Py_ssize_t LEAST_SPARE = 16, SPARE_ROWS = 4  # times an array's length


def capacity_for(Py_ssize_t size):
    """Room for `size` items and some more, so that growing costs constant time an item."""
    return (size + size // 2 + 8) // 8 * 8


def grown(buffer, *shape, fill=0):
    """A new array of this shape, with as much of `buffer` as fits in its leading corner."""
    old = np.asarray(buffer)
    return _filled(_zeros(shape, old.dtype), old, fill)


def extended(buffer, *shape, fill=0, bint strided=False):
    """As `grown`, for a shape no smaller and a buffer that is given up: the result may overlap it.

    A large array moves once, to the corner of a far larger one that is only addresses, for which
    the system provides memory as it is touched. From then on it grows without a copy: along its
    first axis, or if its rows may be `strided`, along both of its two.
    """
    old = np.asarray(buffer)
    if _n_bytes(shape, old.dtype) < SLOW_TO_COPY:
        return _filled(_zeros(shape, old.dtype), old, fill)
    reserve = buffer
    while reserve is not None and type(reserve) is not _Reserve:
        reserve = getattr(reserve, "base", None)
    if reserve is not None and reserve.holds(old, shape, strided):
        new = reserve.corner(shape, old.dtype)
        for axis, length in enumerate(old.shape if fill else ()):
            new[(slice(None),) * axis + (slice(length, None),)] = fill
        return new
    reserve = _reserve_for(shape, old.dtype, strided)
    zeros = _zeros(shape, old.dtype) if reserve is None else reserve.corner(shape, old.dtype)
    return _filled(zeros, old, fill)


class _Reserve(mmap.mmap):
    """Zeros in the shape of `room`, whose corner in the shape of `used` was last given out."""

    def holds(self, old, tuple shape, bint strided):
        fits = all([n <= most for n, most in zip(shape, self.room)])
        return old.shape == self.used and fits and (strided or shape[1:] == self.room[1:])

    def corner(self, tuple shape, dtype):
        self.used = shape
        return np.ndarray(self.room, dtype, self)[tuple([slice(n) for n in shape])]


cdef object _reserve_for(tuple shape, dtype, bint strided):
    """None where addresses are rationed, as under `ulimit -v`."""
    size = _n_bytes(shape, dtype)
    if dtype.hasobject or not UNBACKED:
        return None
    spare = max(RESERVED // size, LEAST_SPARE) | 1  # odd, or rows would clash in the cache
    room = (SPARE_ROWS * shape[0], spare * shape[1]) if strided else (spare * shape[0], *shape[1:])
    try:
        mmap.mmap(-1, 1 << 42, UNBACKED).close()
        reserve = _Reserve(-1, _n_bytes(room, dtype), UNBACKED)
    except (OSError, OverflowError):
        return None
    with suppress(AttributeError, OSError):  # large pages would fill the gaps between rows
        reserve.madvise(mmap.MADV_NOHUGEPAGE)
    reserve.room = room
    return reserve


cdef object _filled(zeros, old, fill):
    if fill:
        zeros.fill(fill)
    corner = tuple([slice(min(a, b)) for a, b in zip(old.shape, zeros.shape, strict=True)])
    zeros[corner] = old[corner]
    return zeros


cdef object _n_bytes(tuple shape, dtype):
    size = dtype.itemsize
    for length in shape:
        size *= length
    return size


cdef object _zeros(tuple shape, dtype):
    """A large table starts on a line of the cache, so that fetching a row takes the fewest."""
    size = _n_bytes(shape, dtype)
    if size < LARGE or dtype.hasobject:
        return np.zeros(shape, dtype)
    memory = np.zeros(size + LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % LINE)
