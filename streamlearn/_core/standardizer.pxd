cimport cython

from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row


@cython.final
cdef class Standardizer(Part):
    cdef public NameIndex features
    cdef public double forgetting, total, unit
    cdef public double[:, ::1] table
    cdef Py_ssize_t n_centred
    cdef public int[::1] centred, slots
    cdef public double[::1] values

    cdef void prefetch(self, Py_ssize_t slot) noexcept nogil
    cdef Row place(self, Row row) noexcept nogil
    cdef void restart(self, Py_ssize_t slot) noexcept nogil
    cdef void observe(self, Row row, double weight) noexcept nogil
    cdef Row learn(self, Row row, double weight) noexcept nogil
    cdef double factor(self, Py_ssize_t slot, bint standardized) noexcept nogil
    cdef Row in_deviations(self, Row placed, double reach) noexcept nogil
    cdef bint is_centred(self, Py_ssize_t slot) noexcept nogil
    cdef double count(self, Py_ssize_t slot) noexcept nogil
    cdef double share(self, Py_ssize_t slot) noexcept nogil
    cdef double mean(self, Py_ssize_t slot) noexcept nogil
    cdef double deviation(self, Py_ssize_t slot) noexcept nogil
    cdef void _settle(self, Py_ssize_t slot) noexcept nogil
