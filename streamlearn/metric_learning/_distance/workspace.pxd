cimport cython

from streamlearn._core.rows cimport Row

# The buffers, by what they hold. FILLED and PLACED have two each, and GAPS has N_GAPS.
cdef enum:
    FILLED = 0
    PLACED = 2
    STANDARD = 4
    SIMILARITIES = 5
    COORDINATES = 6
    COMPONENTS = 7
    GAPS = 8
    N_GAPS = 6


@cython.final
cdef class Workspace:
    cdef double[:, ::1] numbers
    cdef int[:, ::1] gap_slots
    cdef int[:, ::1] filled_slots
    cdef double unseen  # the sum of squares of a query's features that the metric has never met
    cdef bint keeps_wild  # a query's wild values stay as they are, as an anomaly detector needs
    cdef Row[2] given  # the rows that were last filled

    cdef int reserve(self, Py_ssize_t length) except -1
    cdef void wipe(self) noexcept

    cdef inline double* buffer(self, int which) noexcept nogil:
        return &self.numbers[which, 0]
