cimport cython

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.linear_model._codes.bits cimport BitModels


@cython.final
cdef class WarmUp:
    cdef object settings, n_bits, seed
    cdef NameIndex features
    cdef Py_ssize_t count, due

    # The rows: their lengths, classes and weights; where their entries start; and the entries.
    cdef double[:, ::1] heads
    cdef Py_ssize_t[::1] starts
    cdef int[::1] slots
    cdef double[::1] values

    # The next code, how many of its columns are learned, and the models that learn its bits.
    cdef object code, profiles
    cdef bint has_profiles
    cdef Py_ssize_t n_columns, n_replayed
    cdef BitModels successor

    cdef int make_room(self, Py_ssize_t nnz) except -1
    cdef void hold(self, Row row, Py_ssize_t k, double weight) noexcept nogil
    cdef void restart(self, Py_ssize_t slot) noexcept nogil
    cdef BitModels advance(self, Py_ssize_t n_classes)
    cdef bint begin_again(self) noexcept
