cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.metric cimport Metric
from streamlearn.metric_learning._distance.workspace cimport Workspace
from streamlearn.metric_learning._neighbors.kernels cimport BLOCK
from streamlearn.metric_learning._neighbors.partition cimport Partition
from streamlearn.metric_learning._neighbors.window cimport Window


@cython.final
cdef class Snapshot:
    cdef Metric metric
    cdef Window window

    # The metric at one moment, for its first `width` slots and n coordinates.
    cdef int64_t taken_at
    cdef Py_ssize_t width
    cdef Py_ssize_t n
    cdef Py_ssize_t rank
    cdef bint sparse
    cdef double floor
    cdef double[:, ::1] stand_ins
    cdef double[::1] shifts
    cdef double[::1] scales
    cdef float[::1] gains
    cdef float[::1] vectors

    # The window under it: blocks of `height` coordinates by BLOCK seats, and what each seat adds
    # to any squared distance, which is infinite while it is vacant. A row's seat is its position,
    # unless the partition has groups.
    cdef Partition partition
    cdef Py_ssize_t height
    cdef float[::1] points
    cdef float[::1] remoteness
    cdef unsigned char[::1] is_plain  # whether a sparse row needs no stand-in
    cdef bint inherited

    cdef float[::1] scratch
    cdef double[::1] exact_vectors

    cdef int reserve(self, Py_ssize_t n_entries) except -1
    cdef void take(self) noexcept nogil
    cdef Row place(self, Py_ssize_t position, Workspace work) noexcept nogil
    cdef Py_ssize_t embed_next(self, Py_ssize_t first) noexcept nogil
    cdef void embed_row(self, Py_ssize_t position) noexcept nogil
    cdef void clear_row(self, Py_ssize_t position) noexcept nogil
    cdef Py_ssize_t embed_query(
        self, Row placed, float* entries, float* components, float* out
    ) noexcept nogil
    cdef dict dump(self)
    cdef int load(self, fields) except -1

    cdef inline Py_ssize_t seat(self, Py_ssize_t position) noexcept nogil:
        return self.partition.seats[position] if self.partition.n_groups else position

    cdef inline float* point(self, Py_ssize_t seat) noexcept nogil:
        """A seat's first coordinate. The others follow at steps of BLOCK."""
        return &self.points[(seat - seat % BLOCK) * self.height + seat % BLOCK]

    cdef inline double standard(self, Py_ssize_t j, double value) noexcept nogil:
        """Bounded, so that squared distances stay within single precision."""
        return max(min((value - self.shifts[j]) * self.scales[j], 1e15), -1e15)
