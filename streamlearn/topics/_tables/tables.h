/* Loops over tables of counts: a row a word, and `stride` columns, a multiple of SL_LANES. */
#ifndef STREAMLEARN_TABLES_H
#define STREAMLEARN_TABLES_H

#include "streamlearn/_core/simd.h"

#define SL_AHEAD 6 /* rows that are on their way to the cache */

/* B_ik = A[slots_i, k] scale_k + offset_k, and zero past the end of A's row. */
SL_KERNEL void sl_gather(ptrdiff_t n, const int *slots, const double *A, ptrdiff_t stride,
                         const double *scale, const double *offset, float *B, ptrdiff_t width)
{
    ptrdiff_t used = stride < width ? stride : width;
    for (ptrdiff_t i = 0; i < n; i++, B += width) {
        const double *row = A + slots[i] * stride;
        const double *later = A + slots[i + SL_AHEAD < n ? i + SL_AHEAD : i] * stride;
        for (ptrdiff_t k = 0; k < used; k += SL_LANES) {
            sl_prefetch(later + k);
            SL_EACH_LANE(l) B[k + l] = (float)(row[k + l] * scale[k + l] + offset[k + l]);
        }
        for (ptrdiff_t k = used; k < width; k += SL_LANES) {
            SL_EACH_LANE(l) B[k + l] = 0;
        }
    }
}

/* A[slots_i, k] += weight split_ik, and `added` receives the sum for each column. */
SL_KERNEL void sl_scatter(ptrdiff_t n, const int *slots, double *A, ptrdiff_t stride,
                          double weight, const float *split, ptrdiff_t width, double *added)
{
    ptrdiff_t used = stride < width ? stride : width;
    for (ptrdiff_t k = 0; k < stride; k++) added[k] = 0;
    for (ptrdiff_t i = 0; i < n; i++, split += width) {
        double *row = A + slots[i] * stride;
        for (ptrdiff_t k = 0; k < used; k += SL_LANES) {
            SL_EACH_LANE(l) {
                double amount = weight * split[k + l];
                row[k + l] += amount;
                added[k + l] += amount;
            }
        }
    }
}

SL_INLINE double sl_clip(double x, double low, double high)
{
    x = x > low ? x : low;
    return x < high ? x : high;
}

/* SAGE's step: the factor that brings an expected count within `penalty` of the one observed. */
SL_KERNEL void sl_deviate(ptrdiff_t n, const double *expected, const double *counts,
                          double penalty, double *factors)
{
    SL_SIMD for (ptrdiff_t k = 0; k < n; k++) {
        double fitted = sl_clip(expected[k], counts[k] - penalty, counts[k] + penalty);
        factors[k] = expected[k] > 0 ? sl_clip(fitted / expected[k], 1e-9, 1e12) : 1;
    }
}

/* Each column's sum over words of clip(tau b_i, c_i - penalty, c_i + penalty), as the line
 * fixed + slope tau on which it lies at this tau. */
SL_KERNEL void sl_clipped_sums(ptrdiff_t n, const double *C, ptrdiff_t stride, const double *b,
                               const double *tau, double penalty, double *fixed, double *slope)
{
    for (ptrdiff_t k = 0; k < stride; k++) fixed[k] = slope[k] = 0;
    for (ptrdiff_t i = 0; i < n; i++, C += stride) {
        double background = b[i];
        for (ptrdiff_t k = 0; k < stride; k += SL_LANES) {
            SL_EACH_LANE(l) {
                double expected = tau[k + l] * background;
                double fitted = sl_clip(expected, C[k + l] - penalty, C[k + l] + penalty);
                fixed[k + l] += fitted == expected ? 0 : fitted;
                slope[k + l] += fitted == expected ? background : 0;
            }
        }
    }
}

#endif
