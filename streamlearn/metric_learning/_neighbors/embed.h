/* Rows as points under a snapshot of the metric, in single precision. */
#ifndef STREAMLEARN_EMBED_H
#define STREAMLEARN_EMBED_H

#include "streamlearn/metric_learning/_neighbors/scan.h"

SL_INLINE void sl_combine_lanes(const int width, ptrdiff_t m, const float *values,
                                const float *rows, ptrdiff_t n, float *out)
{
    for (ptrdiff_t start = 0; start < n; start += width) {
        const ptrdiff_t first = start + width <= n ? start : n - width; /* the last two overlap */
        float sum[SL_BLOCK] = {0};
        for (ptrdiff_t i = 0; i < m; i++) {
            const float *row = rows + i * n + first, value = values[i];
            SL_SIMD for (int l = 0; l < width; l++) sum[l] += value * row[l];
        }
        memcpy(out + first, sum, width * sizeof *sum);
    }
}

/* out = sum of values[i] * rows[slots[i]], over rows of length n; NULL slots are 0, 1, 2... */
SL_KERNEL void sl_combine(ptrdiff_t nnz, const int *slots, const float *values, const float *rows,
                          ptrdiff_t n, float *out)
{
    if (slots || n < 4) {
        for (ptrdiff_t k = 0; k < n; k++) out[k] = 0;
        for (ptrdiff_t i = 0; i < nnz; i++) {
            const float *row = rows + (slots ? slots[i] : i) * n, value = values[i];
            SL_SIMD for (ptrdiff_t k = 0; k < n; k++) out[k] += value * row[k];
        }
    } /* Otherwise the sums stay in registers. */
    else if (n >= SL_BLOCK) sl_combine_lanes(SL_BLOCK, nnz, values, rows, n, out);
    else if (n >= 16) sl_combine_lanes(16, nnz, values, rows, n, out);
    else if (n >= 8) sl_combine_lanes(8, nnz, values, rows, n, out);
    else sl_combine_lanes(4, nnz, values, rows, n, out);
}

/* x = V' diag(gains) V x + base x, for a block of points; `vectors` is V'. It adds in the order of
 * `Snapshot.embed_query`, so a point is the same whichever way it was made. */
SL_KERNEL void sl_apply_root(ptrdiff_t n, ptrdiff_t rank, float base, const float *vectors,
                             const float *gains, float *points, float *z)
{
    for (ptrdiff_t k = 0; k < rank; k++) {
        float sum[SL_BLOCK] = {0};
        for (ptrdiff_t j = 0; j < n; j++) {
            const float v = vectors[j * rank + k], *x = points + j * SL_BLOCK;
            SL_EACH_POINT(l) sum[l] += v * x[l];
        }
        SL_EACH_POINT(l) z[k * SL_BLOCK + l] = sum[l] * gains[k];
    }
    for (ptrdiff_t j = 0; j < n; j++) {
        float sum[SL_BLOCK] = {0}, *x = points + j * SL_BLOCK;
        for (ptrdiff_t k = 0; k < rank; k++) {
            const float v = vectors[j * rank + k];
            SL_EACH_POINT(l) sum[l] += v * z[k * SL_BLOCK + l];
        }
        SL_EACH_POINT(l) x[l] = sum[l] + base * x[l];
    }
}

#endif
