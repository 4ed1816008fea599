cdef class Part:
    cdef dict _rooms

    cpdef int allocate(self) except -1
    cpdef int grow(self, str axis, Py_ssize_t size, Py_ssize_t most=*) except -1
    cpdef int clear(self, str axis, positions) except -1
    cdef void after_clear(self) noexcept
    cpdef dict dump(self)
    cpdef int load(self, fields) except -1
    cpdef int after_load(self, fields) except -1
