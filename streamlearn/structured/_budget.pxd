cimport cython

from streamlearn.optim._ftrl cimport FTRL


@cython.final
cdef class Budget:
    cdef FTRL ftrl
    cdef Py_ssize_t size
    cdef bint counts_groups
    cdef double level
    cdef Py_ssize_t n_marked
    cdef int[::1] marked
    cdef unsigned char[::1] is_marked
    cdef double[::1] _weights

    cdef int reserve(self) except -1
    cdef void note(self, Py_ssize_t row) noexcept nogil
    cdef int enforce(self) except -1 nogil
    cdef int recount(self) except -1
    cdef dict dump(self)
    cdef int load(self, fields) except -1
    cdef bint _has_weights(self, Py_ssize_t row) noexcept nogil
    cdef Py_ssize_t _count(self, double strength) noexcept nogil
    cdef void _trim(self) noexcept nogil
