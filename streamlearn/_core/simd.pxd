cdef extern from "streamlearn/_core/simd.h" nogil:
    void sl_prefetch(const void* address) noexcept
    double dot "sl_dot" (Py_ssize_t n, const double* x, const double* y) noexcept
    void axpy "sl_axpy" (Py_ssize_t n, double a, const double* x, double* y) noexcept
    void scale "sl_scale" (Py_ssize_t n, double a, double* x) noexcept
    void matvec "sl_matvec" (
        Py_ssize_t m, Py_ssize_t n, const double* A, Py_ssize_t stride, const double* x,
        double* out,
    ) noexcept
    void add_rows "sl_add_rows" (
        Py_ssize_t m, Py_ssize_t n, double a, const double* A, Py_ssize_t stride,
        const int* rows, const double* weights, double* out,
    ) noexcept
