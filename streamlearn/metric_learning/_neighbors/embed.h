/* Rows as points under a snapshot of the metric, in single precision. */
#ifndef STREAMLEARN_EMBED_H
#define STREAMLEARN_EMBED_H

#include "streamlearn/metric_learning/_neighbors/scan.h"

/* out = sum of values[i] * rows[slots[i]], over rows of length n */
SL_KERNEL void sl_combine(ptrdiff_t nnz, const int *slots, const float *values, const float *rows,
                          ptrdiff_t n, float *out)
{
    for (ptrdiff_t k = 0; k < n; k++) out[k] = 0;
    for (ptrdiff_t i = 0; i < nnz; i++) {
        const float *row = rows + (slots ? slots[i] : i) * n, value = values[i];
        SL_SIMD for (ptrdiff_t k = 0; k < n; k++) out[k] += value * row[k];
    }
}

/* x = base x + V' diag(gains) V x, for `count` points side by side in a block; `vectors` is V'.
 * A point's arithmetic does not depend on `count`. */
SL_INLINE void sl_root_of(const int count, ptrdiff_t n, ptrdiff_t rank, float base,
                          const float *vectors, const float *gains, float *points, float *z)
{
    for (ptrdiff_t k = 0; k < rank; k++) {
        float sum[SL_BLOCK] = {0};
        for (ptrdiff_t j = 0; j < n; j++) {
            const float v = vectors[j * rank + k], *x = points + j * SL_BLOCK;
            SL_SIMD for (int l = 0; l < count; l++) sum[l] += v * x[l];
        }
        SL_SIMD for (int l = 0; l < count; l++) z[k * count + l] = sum[l] * gains[k];
    }
    for (ptrdiff_t j = 0; j < n; j++) {
        float sum[SL_BLOCK], *x = points + j * SL_BLOCK;
        SL_SIMD for (int l = 0; l < count; l++) sum[l] = base * x[l];
        for (ptrdiff_t k = 0; k < rank; k++) {
            const float v = vectors[j * rank + k];
            SL_SIMD for (int l = 0; l < count; l++) sum[l] += v * z[k * count + l];
        }
        SL_SIMD for (int l = 0; l < count; l++) x[l] = sum[l];
    }
}

SL_KERNEL void sl_apply_root(ptrdiff_t n, ptrdiff_t rank, float base, const float *vectors,
                             const float *gains, int whole_block, float *points, float *scratch)
{
    if (whole_block) sl_root_of(SL_BLOCK, n, rank, base, vectors, gains, points, scratch);
    else sl_root_of(1, n, rank, base, vectors, gains, points, scratch);
}

#endif
