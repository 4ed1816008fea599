cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.index cimport NameIndex


@cython.final
cdef class FeatureIndex(NameIndex):
    cdef readonly object nominal  # None, "auto", or a frozenset of columns
    cdef readonly bint infers
    cdef readonly NameIndex columns  # those that hold categories
    cdef int[::1] column_ids  # for each slot: its column's slot in `columns`, or -1 for a number
    cdef unsigned char[::1] held_number
    cdef int64_t[:, ::1] _tallies
    cdef dict _waiting
    cdef Py_ssize_t array_width  # of the last array learned; 0 if none was, since loading

    cpdef object name_of(self, column, value, row=*)
    cpdef bint takes_any_value(self, column) except -1
    cpdef bint has_held_numbers(self, column) except -1
    cdef int check_array_width(self, Py_ssize_t width, bint exact) except -1
    cdef bint watches(self) noexcept
    cdef tuple without_ids(self, list names)
    cdef list tally(self, list slots, list left_out)
