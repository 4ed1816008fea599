cimport cython
from libc.stdint cimport uint64_t

cdef enum:
    MAX_KINDS = 64
    MAX_KEYS = 128 + MAX_KINDS


cdef struct Word:
    uint64_t tag
    uint64_t form    # the word in lower case, with its tag
    uint64_t ending  # its last letters, with its tag
    uint64_t stem    # its first letters, with its tag
    int shape        # its capitals, and whether it is all letters
    int kind


@cython.final
cdef class Parts:
    cdef int length
    cdef Word* words  # from -2 to length + 2, with 0 the root

    # The features of the part last asked for.
    cdef uint64_t[MAX_KEYS] keys
    cdef Py_ssize_t n_keys

    cdef uint64_t[MAX_KINDS] _kinds
    cdef int _n_kinds
    cdef short* _counts  # of each kind, up to each word
    cdef Word* _block
    cdef Py_ssize_t _room

    cdef int read(self, tuple pairs) except -1
    cdef void arc(self, int head, int word) noexcept nogil
    cdef void sibling(self, int head, int previous, int word, bint rightwards) noexcept nogil
    cdef void grandparent(self, int above, int head, int word) noexcept nogil
    cdef void relation(self, const int* heads, int word) noexcept nogil
    cdef void _emit_one_of(self, int kind, uint64_t a, uint64_t b, uint64_t c) noexcept nogil
    cdef int _kind(self, uint64_t key) noexcept
    cdef void _emit(self, uint64_t a, uint64_t b, uint64_t c, uint64_t d) noexcept nogil
    cdef void _conjoin(self, uint64_t coarse, uint64_t fine) noexcept nogil
