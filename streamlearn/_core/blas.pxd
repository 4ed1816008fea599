from cython cimport floating

cdef void gemm(
    bint transpose_a, bint transpose_b, Py_ssize_t m, Py_ssize_t n, Py_ssize_t k,
    floating alpha, const floating* A, Py_ssize_t lda, const floating* B, Py_ssize_t ldb,
    floating beta, floating* C, Py_ssize_t ldc,
) noexcept nogil
cdef int laed4(
    Py_ssize_t n, Py_ssize_t i, const double* d, const double* z, double rho, double* delta
) noexcept nogil
