cimport cython


@cython.final
cdef class Tags:
    cdef list keys
    cdef list asides
    cdef dict positions
    cdef bint stale

    cdef int reserve(self, Py_ssize_t capacity) except -1
    cdef Py_ssize_t find(self, key) except -2
    cdef object key(self, Py_ssize_t position)
    cdef object aside(self, Py_ssize_t position)
    cdef int assign(self, const int* positions, list keys, list asides) except -1
    cdef dict dump(self, order)
    cdef int load(self, fields, order, Py_ssize_t capacity) except -1
