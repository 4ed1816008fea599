cimport cython

from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row


@cython.final
cdef class TargetGuard(Part):
    cdef public Py_ssize_t n_targets
    cdef public double n_watched  # ordinary rows since a number was first set aside
    cdef public double[:, ::1] records, openings, clues
    cdef readonly bint has_retracted  # in the last `screen`
    cdef public bint has_warned
    cdef Py_ssize_t untold_target  # that has been set aside, of which nobody knows yet, or -1
    cdef double untold_value

    cpdef int reserve(self, Py_ssize_t n_targets) except -1
    cdef bint screen(self, Row row, double* targets) noexcept nogil
    cdef bint is_aside(self, Py_ssize_t k, double target) noexcept nogil
