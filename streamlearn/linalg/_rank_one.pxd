cimport cython


@cython.final
cdef class RankOne:
    cdef public int sweeps
    cdef readonly Py_ssize_t fallbacks

    # The problem after sorting, scaling and deflation: diag(poles) + weights weights'.
    cdef Py_ssize_t n_kept
    cdef double sign
    cdef double unit
    cdef int* order
    cdef int* source
    cdef double* poles
    cdef double* weights
    cdef double* squares
    cdef double* root_poles
    cdef double* root_offsets
    cdef double* scratch
    cdef double* rotation
    cdef double* old_vectors
    cdef double[::1] _memory

    cdef int reserve(self, Py_ssize_t rank, Py_ssize_t length) except -1
    cdef void update(
        self, Py_ssize_t rank, double* d, double* z, double sigma,
        double* vectors, Py_ssize_t length, Py_ssize_t stride,
    ) noexcept nogil
    cdef bint _normalise(self, Py_ssize_t rank, double* d, double* z, double sigma) noexcept nogil
    cdef void _deflate(
        self, Py_ssize_t rank, double* d, double* z,
        const double* vectors, Py_ssize_t length, Py_ssize_t stride,
    ) noexcept nogil
    cdef void _solve(self, Py_ssize_t first, Py_ssize_t last) noexcept nogil
    cdef void _rescue(self) noexcept nogil
    cdef void _rotate(
        self, Py_ssize_t rank, double* d, double* vectors, Py_ssize_t length, Py_ssize_t stride
    ) noexcept nogil
