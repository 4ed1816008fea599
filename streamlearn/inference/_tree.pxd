cimport cython


@cython.final
cdef class SpanningTree:
    cdef Py_ssize_t size  # the words and the root, which is node 0

    # arcs[m * size + h] scores h as the head of m. `decode` uses them up, and sets the heads.
    cdef double* arcs
    cdef int* heads

    cdef int* _origins
    cdef int* _standing
    cdef int* _groups
    cdef int* _trail
    cdef int* _entering
    cdef int* _parents
    cdef Py_ssize_t _room

    cdef int reset(self, Py_ssize_t n_words) except -1 nogil
    cdef bint decode(self, bint single_root) noexcept nogil
    cdef int _choose_head(self, int node, bint single_root) noexcept nogil
    cdef void _absorb(self, int keeper, int member) noexcept nogil
