cimport cython

from streamlearn._core.rows cimport Row
from streamlearn.linalg._rank_one cimport RankOne
from streamlearn.metric_learning._distance.divergences cimport Divergence


@cython.final
cdef class Spectrum:
    cdef Divergence divergence
    cdef Py_ssize_t max_rank
    cdef Py_ssize_t n
    cdef Py_ssize_t rank
    cdef Py_ssize_t length
    cdef Py_ssize_t untidy_steps
    cdef bint deferred
    cdef double floor
    cdef double[::1] values
    cdef double[:, ::1] vectors
    cdef double[:, ::1] basis

    # The eigenvalues of M itself.
    cdef double floor_weight
    cdef double[::1] weights

    # What `project` leaves for `add`.
    cdef double norm2
    cdef double[::1] z
    cdef double[::1] coordinates

    cdef double[::1] correction
    cdef double[::1] residual
    cdef double[::1] scratch
    cdef RankOne solver

    cdef int reserve(self, Py_ssize_t n) except -1
    cdef void widen(self, Py_ssize_t n) noexcept
    cdef double form(self, Row u, double* coordinates, double* z, double* norm2) noexcept nogil
    cdef double project(self, Row u) noexcept nogil
    cdef void add(self, Row u, double sigma) noexcept nogil
    cdef void shrink(self, double tau) noexcept nogil
    cdef void blend(self, Spectrum other, double share, const int* axes) noexcept nogil
    cdef double trace_with(self, const double* diagonal) noexcept nogil
    cdef void add_combination(self, const double* amounts, double* out) noexcept nogil
    cdef void write_vectors(self, double* out) noexcept nogil
    cdef object eigenvectors(self)
    cdef Spectrum remade(self, double floor, directions, amounts)
    cdef dict dump(self)
    cdef int load(self, fields) except -1

    cdef int _hold(self, Py_ssize_t most, values, vectors, basis) except -1
    cdef double _extend(self) noexcept nogil
    cdef double _extend_deferred(self, Row u) noexcept nogil
    cdef void _multiply_out(self) noexcept nogil
    cdef void _tidy(self) noexcept nogil
    cdef void _remove(self, Py_ssize_t k) noexcept nogil
    cdef void _weigh(self) noexcept nogil
