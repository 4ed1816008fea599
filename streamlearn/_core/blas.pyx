"""The one gateway to BLAS and LAPACK. Matrices are row-major, and indices count from 0."""

from cython cimport floating
from scipy.linalg.cython_blas cimport dgemm, sgemm
from scipy.linalg.cython_lapack cimport dlaed4

ctypedef int blas_int


cdef extern from "streamlearn/_core/product.h" nogil:
    bint sl_product(
        Py_ssize_t m, Py_ssize_t n, Py_ssize_t k, double alpha, const double* A,
        Py_ssize_t row_step, Py_ssize_t column_step, const double* B, Py_ssize_t ldb,
        double beta, double* C, Py_ssize_t ldc,
    ) noexcept
    bint sl_product32(
        Py_ssize_t m, Py_ssize_t n, Py_ssize_t k, float alpha, const float* A,
        Py_ssize_t row_step, Py_ssize_t column_step, const float* B, Py_ssize_t ldb,
        float beta, float* C, Py_ssize_t ldc,
    ) noexcept

cdef enum:
    # OpenBLAS starts threads above this many multiplications. Up to THREADED_PRODUCT they cost
    # more than they give when the other cores are busy, so such products go in serial tiles.
    SERIAL_PRODUCT = 1 << 18
    THREADED_PRODUCT = 1 << 26
    TILE = 64


cdef void _gemm_call(
    bint transpose_a, bint transpose_b, blas_int m, blas_int n, blas_int k,
    floating alpha, const floating* A, blas_int lda, const floating* B, blas_int ldb,
    floating beta, floating* C, blas_int ldc,
) noexcept nogil:
    # Row-major C = A B is column-major C' = B' A'.
    cdef char form_a = b"T" if transpose_a else b"N"
    cdef char form_b = b"T" if transpose_b else b"N"
    if floating is double:
        dgemm(&form_b, &form_a, &n, &m, &k, &alpha, <double*>B, &ldb, <double*>A, &lda,
              &beta, C, &ldc)
    else:
        sgemm(&form_b, &form_a, &n, &m, &k, &alpha, <float*>B, &ldb, <float*>A, &lda,
              &beta, C, &ldc)


cdef void gemm(
    bint transpose_a, bint transpose_b, Py_ssize_t m, Py_ssize_t n, Py_ssize_t k,
    floating alpha, const floating* A, Py_ssize_t lda, const floating* B, Py_ssize_t ldb,
    floating beta, floating* C, Py_ssize_t ldc,
) noexcept nogil:
    """C = alpha op(A) op(B) + beta C, where C is m by n and the inner size is k."""
    cdef Py_ssize_t i = 0, j, p, rows = m, columns = n, depth = max(k, 1)
    cdef Py_ssize_t row_step, column_step
    if m == 0 or n == 0:
        return
    if not transpose_b and m * n * k < THREADED_PRODUCT:
        row_step, column_step = 1 if transpose_a else lda, lda if transpose_a else 1
        if floating is double:
            if sl_product(m, n, k, alpha, A, row_step, column_step, B, ldb, beta, C, ldc):
                return
        elif sl_product32(m, n, k, alpha, A, row_step, column_step, B, ldb, beta, C, ldc):
            return
    if SERIAL_PRODUCT < m * n * k < THREADED_PRODUCT:
        depth = _even_part(k, TILE + TILE // 2)
        rows = _even_part(m, TILE + TILE // 2)
        columns = SERIAL_PRODUCT // (rows * depth) // 8 * 8
    while i < m:
        j = 0
        while j < n:
            p = 0
            while p < max(k, 1):
                _gemm_call(
                    transpose_a, transpose_b, min(rows, m - i), min(columns, n - j),
                    min(depth, k - p), alpha,
                    A + (p * lda + i if transpose_a else i * lda + p), lda,
                    B + (j * ldb + p if transpose_b else p * ldb + j), ldb,
                    beta if p == 0 else <floating>1, C + i * ldc + j, ldc,
                )
                p += depth
            j += columns
        i += rows


cdef inline Py_ssize_t _even_part(Py_ssize_t size, Py_ssize_t whole) noexcept nogil:
    """A tile's side: all of a small size, which leaves no sliver over."""
    return size if size <= whole else TILE


cdef int laed4(
    Py_ssize_t n, Py_ssize_t i, const double* d, const double* z, double rho, double* delta
) noexcept nogil:
    """Set delta = d - (eigenvalue i of diag(d) + rho zz'), and return LAPACK's status.

    Needs n > 2, d strictly increasing, rho > 0 and |z| = 1.
    """
    cdef blas_int size = n, number = i + 1, info = 0
    cdef double root
    dlaed4(&size, &number, <double*>d, <double*>z, delta, &rho, &root, &info)
    return info
