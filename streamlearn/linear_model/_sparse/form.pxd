from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row


cdef class Form:
    cdef readonly object settings
    cdef readonly NameIndex features
    cdef readonly NameIndex outputs
    cdef readonly Py_ssize_t width
    cdef readonly Py_ssize_t n_outputs
    cdef readonly dict correlations

    cpdef int reserve(self, Py_ssize_t width, Py_ssize_t n_outputs) except -1
    cdef void score(self, Row row, double* scores) noexcept nogil
    cdef bint learn(self, Row row, const double* y, double weight) noexcept nogil
    cpdef int refresh(self) except -1
    cpdef dict dump(self)
    cpdef int load(self, fields, Py_ssize_t width, Py_ssize_t n_outputs) except -1
