cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.index cimport NameIndex
from streamlearn._core.presence cimport Presence


@cython.final
cdef class FeatureIndex(NameIndex):
    cdef readonly frozenset nominal  # the columns declared to hold categories; None if none may
    cdef readonly NameIndex columns  # those that hold categories
    cdef int[::1] column_ids  # for each slot: its column's slot in `columns`, or -1 for a number
    cdef unsigned char[::1] held_number
    cdef Py_ssize_t n_categories, n_numbers  # slots that hold one, and that have held one
    cdef int64_t[:, ::1] _tallies
    cdef dict _waiting  # how often each name has been left out
    cdef public bint is_sparing
    cdef public bint keeps_ids  # so that every category gets its slot at first sight
    cdef readonly object spellings
    cdef readonly Presence presence
    cdef list first_columns  # of the first sample, if they have names
    cdef Py_ssize_t array_width  # of the last array learned; 0 if none was, since loading

    cpdef object name_of(self, column, value, row=*, bint takes_codes=*)
    cpdef bint takes_any_value(self, column) except -1
    cpdef bint has_held_numbers(self, column) except -1
    cpdef list names_by_position(self, Py_ssize_t width)
    cdef int check_array_width(self, Py_ssize_t width, bint exact) except -1
    cdef int note_first_columns(self, names) except -1
    cdef bint watches(self) noexcept
    cdef tuple without_ids(self, list names)
    cdef list tally(self, list slots, list left_out)

    cdef inline bint has_only_numbers(self) noexcept:
        """Whether a number is a number in any column."""
        return not self.columns.count and not self.nominal

    cdef inline bint knows_every_kind(self) noexcept:
        """Whether each feature has shown that it is a number or a category."""
        return self.nominal is None or self.n_categories + self.n_numbers == self.count

    cdef inline void note_number(self, Py_ssize_t slot) noexcept:
        self.n_numbers += not self.held_number[slot]
        self.held_number[slot] = True
