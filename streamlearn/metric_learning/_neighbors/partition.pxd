cimport cython

cdef enum:
    LARGE = 20_000  # rows; fewer are scanned whole


@cython.final
cdef class Partition:
    cdef Py_ssize_t n_groups  # that may be opened; zero while the points are not grouped
    cdef Py_ssize_t n_opened
    cdef Py_ssize_t height
    cdef double typical_cost

    # By group. The centres lie in blocks, as points do.
    cdef float[::1] centres
    cdef int[::1] sizes
    cdef int[::1] last_blocks
    cdef float[::1] costs  # scratch
    cdef float[::1] zeros

    # By block: its group, and the block before it in that group or in the pool of free ones.
    cdef int[::1] owners
    cdef int[::1] earlier
    cdef Py_ssize_t n_blocks
    cdef Py_ssize_t free_block

    cdef int[::1] occupants  # by seat
    cdef int[::1] seats  # by position

    cdef Py_ssize_t reserve(self, Py_ssize_t capacity, Py_ssize_t height) except -1
    cdef void reset(self, Py_ssize_t n_rows, Py_ssize_t height) noexcept nogil
    cdef void appraise(self, const float* point, float* costs) noexcept nogil
    cdef float reach(self, const float* costs, Py_ssize_t k) noexcept nogil
    cdef Py_ssize_t admit(self, const float* point, bint is_seed) noexcept nogil
    cdef void seat(self, Py_ssize_t position, Py_ssize_t group) noexcept nogil
    cdef Py_ssize_t unseat(self, Py_ssize_t position, const float* point) noexcept nogil
    cdef object dump(self, Py_ssize_t extent)
    cdef object load(self, fields, Py_ssize_t height, Py_ssize_t extent)
