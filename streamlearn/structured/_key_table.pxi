"""A hash table of 64-bit keys that grows a little at a time, so that no sentence waits for it."""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

import numpy as np

# Cells that move for each key past half full. The move then ends at five eighths full.
cdef Py_ssize_t CELLS_A_KEY = 8
cdef Py_ssize_t FEWEST_CELLS = 4096  # that move at once, so that a move ends even if keys stop


cdef struct Cells:
    uint64_t* words
    Py_ssize_t mask


@cython.final
cdef class KeyTable:
    """Open addressing. A cell is `width` words, of which the first is its key, or 0 if it is empty.

    While the table grows, a key whose home is among the first `n_moved` cells is in `larger`. Its
    old cell is left as it was, so that the search for other keys still passes over it.
    """

    cdef Py_ssize_t width, n_moved
    cdef Cells cells, larger
    cdef uint64_t[::1] memory, larger_memory

    def __init__(self, Py_ssize_t width, Py_ssize_t n_keys=0):
        self.width, self.larger_memory = width, None
        self.memory = self._memory_for(n_keys)
        self.cells = self._cells_in(self.memory)

    cdef object _memory_for(self, n_keys):
        # NumPy asks for huge pages, which spare most lookups a second miss.
        return np.zeros((2 << n_keys.bit_length()) * self.width, np.uint64)

    cdef Cells _cells_in(self, uint64_t[::1] memory) noexcept:
        return Cells(&memory[0], memory.shape[0] // self.width - 1)

    cdef inline Cells _holding(self, uint64_t key) noexcept nogil:
        return self.larger if _home(self.cells, key) < self.n_moved else self.cells

    cdef inline Py_ssize_t _probe(self, Cells cells, uint64_t key) noexcept nogil:
        cdef Py_ssize_t cell = _home(cells, key)
        while cells.words[cell * self.width] != key and cells.words[cell * self.width]:
            cell = (cell + 1) & cells.mask
        return cell

    cdef inline uint64_t* find(self, uint64_t key) noexcept nogil:
        """The key's cell, or else the empty one in which to write it. Valid until `reserve`."""
        cdef Cells cells = self._holding(key)
        return cells.words + self.width * self._probe(cells, key)

    cdef inline uint64_t* home(self, uint64_t key) noexcept nogil:
        """Where the search for a key begins, to prefetch."""
        cdef Cells cells = self._holding(key)
        return cells.words + self.width * _home(cells, key)

    cdef void remove(self, uint64_t key) noexcept nogil:
        """Later keys move back into the gap, if their search would pass it."""
        cdef Cells cells = self._holding(key)
        cdef Py_ssize_t gap = self._probe(cells, key), cell = (gap + 1) & cells.mask
        cdef Py_ssize_t size = self.width * sizeof(uint64_t)
        while key := cells.words[cell * self.width]:
            if (cell - _home(cells, key)) & cells.mask >= (cell - gap) & cells.mask:
                memcpy(cells.words + gap * self.width, cells.words + cell * self.width, size)
                gap = cell
            cell = (cell + 1) & cells.mask
        memset(cells.words + gap * self.width, 0, size)

    cdef int reserve(self, Py_ssize_t n_keys, Py_ssize_t most) except -1:
        """It has `n_keys`, and may have `most` before the next call. If it raises, none is lost."""
        cdef Py_ssize_t size, stop
        while True:
            size = self.cells.mask + 1
            if 8 * most > 7 * size:
                stop = size
            elif self.n_moved or 2 * n_keys > size:
                stop = max(self.n_moved + FEWEST_CELLS, CELLS_A_KEY * (n_keys - size // 2))
            else:
                return 0
            if not self.n_moved:
                self.larger_memory = self._memory_for(most)
                self.larger = self._cells_in(self.larger_memory)
            with nogil:
                self._move(min(stop, size))
            if stop < size:
                return 0
            self.cells, self.n_moved = self.larger, 0
            self.memory, self.larger_memory = self.larger_memory, None

    cdef void _move(self, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t home, cell, width = self.width
        cdef uint64_t key
        for home in range(self.n_moved, stop):
            cell = home
            while key := self.cells.words[cell * width]:
                if _home(self.cells, key) == home:
                    memcpy(
                        self.larger.words + width * self._probe(self.larger, key),
                        self.cells.words + width * cell, width * sizeof(uint64_t),
                    )
                cell = (cell + 1) & self.cells.mask
        self.n_moved = stop


cdef inline Py_ssize_t _home(Cells cells, uint64_t key) noexcept nogil:
    return (key >> 1) & cells.mask
