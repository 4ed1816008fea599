from cpython.object cimport PyObject
from libc.stdint cimport uint32_t

from streamlearn._core.simd cimport sl_prefetch


cdef struct Entry:
    PyObject* name  # borrowed from `_names`; NULL in an empty entry
    uint32_t tag  # the scrambled hash, whose top bits are the entry's home
    int slot


cdef class NameIndex:
    cdef readonly Py_ssize_t width
    cdef readonly Py_ssize_t evictions
    cdef Py_ssize_t count
    cdef int[::1] order  # the first `count` are the slots in use, in order of arrival
    cdef list _names
    cdef list _free
    cdef object _memory
    cdef Entry* _table
    cdef int _shift

    cpdef Py_ssize_t find(self, name) except -2
    cdef int find_all(self, list names, const int* picks, Py_ssize_t n, int* slots) except -1
    cpdef Py_ssize_t add(self, name) except -1
    cpdef int add_all(self, list names) except -1
    cpdef object name(self, Py_ssize_t slot)
    cpdef int evict(self, slots) except -1


cdef inline void prefetch_name(const PyObject* name) noexcept:
    """Start to fetch what hashing and comparing will read: a short string spans two lines."""
    sl_prefetch(name)
    sl_prefetch(<const void*>(<size_t>name + 56))
