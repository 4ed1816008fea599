cimport cython
from libc.stdint cimport uint64_t

from streamlearn._core.index cimport NameIndex


cdef struct Entry:
    uint64_t key  # the fingerprint of a name that is text, and otherwise 0
    double value
    int slot      # negative for a feature that the model does not have


@cython.final
cdef class Tokens:
    cdef NameIndex index

    # The last sentence read. Token i has entries[starts[i]:starts[i + 1]].
    cdef Py_ssize_t length
    cdef Py_ssize_t n_entries
    cdef Py_ssize_t* starts
    cdef Entry* entries

    cdef uint64_t[::1] _keys     # by slot
    cdef uint64_t[:, ::1] _table  # (key, slot), by open addressing
    cdef char* _path
    cdef dict _unknown
    cdef object _row
    cdef Py_ssize_t _starts_room, _entries_room, _path_room

    cdef int read(self, x, row) except -1
    cdef Py_ssize_t resolve(self) noexcept nogil
    cdef list unknown_names(self, x)
    cdef int refresh(self, x) except -1
    cdef void sort(self) noexcept nogil
    cdef int register(self, list names) except -1
    cdef int unregister(self, slots) except -1

    cdef int _read_group(self, group, Py_ssize_t prefix, tuple parents, int depth) except -1
    cdef int _read_item(self, key, value, Py_ssize_t prefix, tuple parents, int depth) except -1
    cdef Py_ssize_t _extend(self, Py_ssize_t prefix, text) except -1
    cdef int _add_name(self, name) except -1
    cdef int _add_text(self, Py_ssize_t n_bytes, double value) except -1
    cdef int _add_other(self, name, double value) except -1
    cdef int _add(self, uint64_t key, double value, int slot) except -1
    cdef object _name(self, Py_ssize_t prefix, tuple parents)
    cdef str _where(self)
    cdef Py_ssize_t _cell(self, uint64_t key) noexcept nogil
    cdef int _rebuild(self) except -1
