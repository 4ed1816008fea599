from streamlearn._core.rows cimport Row

cdef enum:
    BLOCK = 16  # as SL_BLOCK in coding.h


cdef inline Py_ssize_t padded(Py_ssize_t size, Py_ssize_t unit) noexcept nogil:
    return (size + unit - 1) // unit * unit


cdef class Document:
    cdef double saturation
    # The most words, and the widest rows, that the buffers hold.
    cdef Py_ssize_t capacity
    cdef Py_ssize_t widest

    cdef Row row
    cdef Py_ssize_t n
    cdef double length
    cdef float[::1] weights
    # For each word, a row of `width` probabilities. Those past the first `n_topics` are zero.
    cdef Py_ssize_t width
    cdef Py_ssize_t n_topics
    cdef float[::1] probabilities
    cdef double[::1] scratch

    cdef int reserve(self, Py_ssize_t n_words) except -1
    cdef void weigh(self, Row row) noexcept nogil
