cimport cython
from libc.stdint cimport uint64_t

from streamlearn.optim._ftrl cimport FTRL


cdef struct Cell:
    uint64_t key
    float[2] weights  # of the first-order model, and of the last, which may be the same
    float lag
    int row


cdef struct Slope:
    uint64_t key
    double value
    int stage


@cython.final
cdef class HashedWeights:
    cdef Py_ssize_t max_features, n_features
    cdef Py_ssize_t n_rows  # the tables may have more, which are blank
    cdef FTRL first, second
    cdef uint64_t[::1] keys  # by row, with 0 for a free one
    # The last model's mean over its steps is weight - lag / mass, with lags by row.
    cdef double[::1] lags
    cdef double n_steps, weight_seen
    cdef double hindsight  # what `score` takes of the lag: 1 / mass for the mean, or 0

    cdef unsigned char[::1] _memory
    cdef Cell* _cells
    cdef Py_ssize_t _mask, _next_free
    cdef Slope* _slopes
    cdef Py_ssize_t _n_slopes, _slopes_room
    cdef double[:, ::1] _sums

    cdef (double, double) score(self, const uint64_t* keys, Py_ssize_t n) noexcept nogil
    cdef void use_mean(self) noexcept nogil
    cdef int begin(self) except -1
    cdef int add_slope(self, const uint64_t* keys, Py_ssize_t n, double value, int stage) \
        except -1 nogil
    cdef int descend(self, double weight) except -1
    cdef int merge(self, list others) except -1
    cdef dict dump(self)
    cdef int load(self, fields) except -1

    cdef list _tables(self)
    cdef double _mass(self) noexcept nogil
    cdef object _mean_parts(self)
    cdef Py_ssize_t _cell(self, uint64_t key) noexcept nogil
    cdef Py_ssize_t _enrol(self, uint64_t key) noexcept nogil
    cdef void _cache(self, Py_ssize_t cell) noexcept nogil
    cdef int _reserve(self, Py_ssize_t n_rows) except -1
    cdef int _evict(self) except -1
    cdef void _rebuild(self, unsigned char[::1] memory) noexcept
