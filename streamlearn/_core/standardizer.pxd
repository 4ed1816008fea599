cimport cython

from streamlearn._core.rows cimport Row


@cython.final
cdef class Standardizer:
    cdef double forgetting, total, unit
    cdef readonly Py_ssize_t width
    cdef double[:, ::1] table
    cdef Py_ssize_t n_centred
    cdef int[::1] centred
    cdef int[::1] slots
    cdef double[::1] values

    cdef int reserve(self, Py_ssize_t width) except -1
    cdef int forget(self, slots) except -1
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
    cdef int _list_centred(self) except -1
    cdef void _settle(self, Py_ssize_t slot) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields, Py_ssize_t width) except -1
