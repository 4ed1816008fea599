cdef class NameIndex:
    cdef dict _slots
    cdef list _names
    cdef list _free
    cdef readonly Py_ssize_t width
    cdef readonly Py_ssize_t evictions

    cpdef Py_ssize_t find(self, name) except -2
    cpdef Py_ssize_t add(self, name) except -1
    cpdef int add_all(self, list names) except -1
    cpdef object name(self, Py_ssize_t slot)
    cpdef int evict(self, slots) except -1
