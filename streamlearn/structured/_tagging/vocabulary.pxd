cimport cython
from libc.stdint cimport uint64_t

from streamlearn._core.index cimport NameIndex
from streamlearn._core.simd cimport sl_prefetch


cdef struct Spelling:
    # A name's UTF-8 bytes, as a place in some buffer, and their fingerprint.
    uint64_t key
    Py_ssize_t start
    Py_ssize_t size


@cython.final
cdef class Eviction:
    cdef set slots
    cdef dict other_names, other_slots
    cdef unsigned char[::1] text
    cdef uint64_t[:, ::1] table


@cython.final
cdef class Vocabulary(NameIndex):
    cdef uint64_t[:, ::1] _table      # (key, slot + 1), by open addressing
    cdef uint64_t[:, ::1] _spellings  # a `Spelling` for each slot
    cdef unsigned char[::1] _text
    cdef dict _other_names, _other_slots  # of the names that are not text, each by the other
    cdef Py_ssize_t _n_bytes, _next_free

    cdef int reserve(self, Py_ssize_t n_names, Py_ssize_t n_bytes) except -1
    cdef int enrol(self, uint64_t key, const char* text, Py_ssize_t size) noexcept nogil
    cdef Eviction plan_eviction(self, slots)
    cdef void carry_out(self, Eviction eviction) noexcept

    cdef int _claim(self, uint64_t key) noexcept nogil
    cdef int _lowest_free(self) noexcept nogil
    cdef void _rehash(self, uint64_t[:, ::1] table) noexcept

    cdef inline Spelling* _spelling(self, Py_ssize_t slot) noexcept nogil:
        return <Spelling*>&self._spellings[slot, 0]

    cdef inline Py_ssize_t _cell(self, uint64_t key) noexcept nogil:
        """Where this key is, or would go."""
        cdef Py_ssize_t mask = self._table.shape[0] - 1, cell = (key >> 1) & mask
        while self._table[cell, 0] != key and self._table[cell, 0]:
            cell = (cell + 1) & mask
        return cell

    cdef inline int slot_of(self, uint64_t key) noexcept nogil:
        """The slot of the text with this fingerprint, or -1."""
        return <int>self._table[self._cell(key), 1] - 1

    cdef inline void prefetch(self, uint64_t key) noexcept nogil:
        sl_prefetch(&self._table[(key >> 1) & (self._table.shape[0] - 1), 0])
