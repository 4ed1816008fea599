/* Products with a code: a matrix of -1, 0 and +1. */
#ifndef STREAMLEARN_CODES_H
#define STREAMLEARN_CODES_H

#include "streamlearn/_core/simd.h"

/* out += a times one row of n entries */
SL_KERNEL void sl_add_code_row(ptrdiff_t n, double a, const signed char *row, double *out)
{
    SL_SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] += a * row[i];
}

/* out += the sum of m rows of n entries, each times its weight. Four at a time spare the stores. */
SL_KERNEL void sl_add_code_rows(ptrdiff_t m, ptrdiff_t n, const signed char *rows, ptrdiff_t stride,
                                const double *weights, double *out)
{
    for (; m >= 4; m -= 4, rows += 4 * stride, weights += 4) {
        const double a = weights[0], b = weights[1], c = weights[2], d = weights[3];
        SL_SIMD for (ptrdiff_t i = 0; i < n; i++)
            out[i] += (a * rows[i] + b * rows[stride + i]) +
                      (c * rows[2 * stride + i] + d * rows[3 * stride + i]);
    }
    for (; m; m--, rows += stride, weights++) {
        const double a = *weights;
        SL_SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] += a * rows[i];
    }
}

#endif
