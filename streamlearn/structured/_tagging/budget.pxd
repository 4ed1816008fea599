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
    cdef bint has_weights(self, Py_ssize_t row) noexcept nogil
    cdef void note(self, Py_ssize_t row) noexcept nogil
    cdef int enforce(self) except -1 nogil
    cdef int recount(self) except -1
    cdef dict dump(self)
    cdef int load(self, fields) except -1
    cdef Py_ssize_t _count(self, double strength) except -1 nogil
    cdef int _trim(self, Py_ssize_t target) except -1 nogil
