/* Run-time choice of SIMD width, and the vector loops that every family needs.
 *
 * Sums run over a fixed number of lanes and are folded in a fixed order, so the AVX-512, AVX2 and
 * portable versions of a function agree bit for bit.
 */
#ifndef STREAMLEARN_SIMD_H
#define STREAMLEARN_SIMD_H

#include <math.h>
#include <stddef.h>

#if defined(__x86_64__) && defined(__GLIBC__) && defined(__has_attribute) && !defined(SL_PORTABLE)
#if __has_attribute(target_clones)
#define SL_KERNEL __attribute__((target_clones("avx512f", "avx2", "default"))) static inline
#endif
#endif
#ifndef SL_KERNEL
#define SL_KERNEL static inline
#endif

/* A helper of a kernel must be inlined to take on the kernel's instruction set. */
#if defined(__GNUC__)
#define SL_INLINE static inline __attribute__((always_inline))
#define SL_SIMD _Pragma("omp simd")
#define sl_prefetch(address) __builtin_prefetch(address)
#else
#define SL_INLINE static inline
#define SL_SIMD
#define sl_prefetch(address) ((void)0)
#endif

#define SL_LANES 8
#define SL_EACH_LANE(l) SL_SIMD for (int l = 0; l < SL_LANES; l++)

SL_INLINE double sl_fold(const double *s)
{
    return ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]));
}

SL_INLINE double sl_dot_inline(ptrdiff_t n, const double *x, const double *y)
{
    double lanes[SL_LANES] = {0}, tail = 0;
    ptrdiff_t i = 0;
    for (; i + SL_LANES <= n; i += SL_LANES) {
        SL_EACH_LANE(l) lanes[l] += x[i + l] * y[i + l];
    }
    for (; i < n; i++) tail += x[i] * y[i];
    return sl_fold(lanes) + tail;
}

SL_INLINE void sl_axpy_inline(ptrdiff_t n, double a, const double *x, double *y)
{
    SL_SIMD for (ptrdiff_t i = 0; i < n; i++) y[i] += a * x[i];
}

SL_KERNEL double sl_dot(ptrdiff_t n, const double *x, const double *y)
{
    return sl_dot_inline(n, x, y);
}

/* y += a x */
SL_KERNEL void sl_axpy(ptrdiff_t n, double a, const double *x, double *y)
{
    sl_axpy_inline(n, a, x, y);
}

/* x *= a */
SL_KERNEL void sl_scale(ptrdiff_t n, double a, double *x)
{
    SL_SIMD for (ptrdiff_t i = 0; i < n; i++) x[i] *= a;
}

/* out = A x, for A of m rows by n */
SL_KERNEL void sl_matvec(ptrdiff_t m, ptrdiff_t n, const double *A, ptrdiff_t stride,
                         const double *x, double *out)
{
    for (ptrdiff_t i = 0; i < m; i++) out[i] = sl_dot_inline(n, A + i * stride, x);
}

/* out += a * sum of weights[i] * A[rows[i]], over rows of length n; rows = NULL means 0, 1, ... */
SL_KERNEL void sl_add_rows(ptrdiff_t m, ptrdiff_t n, double a, const double *A, ptrdiff_t stride,
                           const int *rows, const double *weights, double *out)
{
    for (ptrdiff_t i = 0; i < m; i++)
        sl_axpy_inline(n, a * weights[i], A + (rows ? rows[i] : i) * stride, out);
}

#endif
