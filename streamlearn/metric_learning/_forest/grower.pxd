cimport cython
from libc.stdint cimport uint64_t

from streamlearn.metric_learning._forest.table cimport Table
from streamlearn.metric_learning._forest.trees cimport Test

cdef enum:
    MOST_SAMPLED = 1024
    MOST_OFFERS = 16


@cython.final
cdef class Grower:
    cdef Table table

    # The sample: each row's position, three slopes and a curvature, and its node so far.
    cdef Py_ssize_t n_sampled
    cdef int[::1] positions
    cdef float[:, ::1] pulls
    cdef unsigned char[::1] nodes

    # The columns on offer: their numbers, their cuts, and each sampled row's bin.
    cdef Py_ssize_t n_offers
    cdef int[:, ::1] offers
    cdef float[:, ::1] cuts
    cdef unsigned char[:, ::1] bins

    cdef void clear(self) noexcept nogil
    cdef float* enlist(self, Py_ssize_t position) noexcept nogil
    cdef bint has_offered(self, Py_ssize_t column) noexcept nogil
    cdef void offer(self, Py_ssize_t column, uint64_t* random) noexcept nogil
    cdef Test split(self, int level, float ridge) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields, int level) except -1
