/* Distances from one query to a window of points, and the shortlist of the nearest.
 * Points are columns, so that each SIMD lane works on one; rows are padded to whole blocks. */
#ifndef STREAMLEARN_SEARCH_H
#define STREAMLEARN_SEARCH_H

#include "streamlearn/_core/simd.h"

#define SL_BLOCK 32
#define SL_EACH_POINT(l) SL_SIMD for (int l = 0; l < SL_BLOCK; l++)

SL_INLINE float sl_term(float gap, float sign) { return sign * gap * gap; }

/* out[i] = sum over j of signs[j] (points[j][i] - query[j])^2; signs = NULL means all 1. */
SL_KERNEL void sl_distances(ptrdiff_t n, ptrdiff_t count, const float *points, ptrdiff_t stride,
                            const float *query, const float *signs, float *out)
{
    const ptrdiff_t padded = (count + SL_BLOCK - 1) / SL_BLOCK * SL_BLOCK;
    ptrdiff_t j = 0;
    for (ptrdiff_t i = 0; i < padded; i++) out[i] = 0;
    for (; j + 4 <= n; j += 4) { /* four rows a pass: `out` is loaded and stored less often */
        const float *a = points + j * stride, *b = a + stride, *c = b + stride, *d = c + stride;
        const float qa = query[j], qb = query[j + 1], qc = query[j + 2], qd = query[j + 3];
        const float sa = signs ? signs[j] : 1, sb = signs ? signs[j + 1] : 1;
        const float sc = signs ? signs[j + 2] : 1, sd = signs ? signs[j + 3] : 1;
        SL_SIMD for (ptrdiff_t i = 0; i < padded; i++)
            out[i] += (sl_term(a[i] - qa, sa) + sl_term(b[i] - qb, sb))
                    + (sl_term(c[i] - qc, sc) + sl_term(d[i] - qd, sd));
    }
    for (; j < n; j++) {
        const float *a = points + j * stride, qa = query[j], sa = signs ? signs[j] : 1;
        SL_SIMD for (ptrdiff_t i = 0; i < padded; i++) out[i] += sl_term(a[i] - qa, sa);
    }
    for (ptrdiff_t i = count; i % SL_BLOCK; i++) out[i] = INFINITY;
}

/* Copy the distances, with infinity wherever (target == label) differs from `same`. */
SL_KERNEL void sl_mask(ptrdiff_t count, const float *distances, const double *targets,
                       double label, int same, float *out)
{
    SL_SIMD for (ptrdiff_t i = 0; i < count; i++) {
        const float distance = distances[i];
        out[i] = (targets[i] == label) == same ? distance : INFINITY;
    }
    for (ptrdiff_t i = count; i % SL_BLOCK; i++) out[i] = INFINITY;
}

/* List a few positions that include those of the k smallest finite distances; return how many.
 * The k-th smallest of the lanes' minima is a bound that little else passes. */
SL_KERNEL ptrdiff_t sl_candidates(ptrdiff_t count, const float *distances, ptrdiff_t k, int *out)
{
    float least[SL_BLOCK], bound = 3e38f;
    int no_larger[SL_BLOCK] = {0};
    ptrdiff_t found = 0;
    SL_EACH_POINT(l) least[l] = INFINITY;
    for (ptrdiff_t i = 0; i < count; i += SL_BLOCK) {
        SL_EACH_POINT(l) least[l] = distances[i + l] < least[l] ? distances[i + l] : least[l];
    }
    for (int m = 0; m < SL_BLOCK; m++) {
        SL_EACH_POINT(l) no_larger[l] += least[m] <= least[l];
    }
    for (int l = 0; l < SL_BLOCK; l++) {
        const float offer = no_larger[l] >= k ? least[l] : INFINITY;
        bound = offer < bound ? offer : bound;
    }
    for (int l = 0; l < SL_BLOCK; l++) {
        if (least[l] > bound) continue;
        for (ptrdiff_t i = l; i < count; i += SL_BLOCK) {
            out[found] = (int)i;
            found += distances[i] <= bound;
        }
    }
    return found;
}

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

/* out[j] = base x[j] + rows[j] . amounts */
SL_KERNEL void sl_expand(ptrdiff_t n, ptrdiff_t rank, float base, const float *x,
                         const float *rows, const float *amounts, float *out)
{
    for (ptrdiff_t j = 0; j < n; j++, rows += rank) {
        float s[SL_LANES] = {0}, tail = base * x[j];
        ptrdiff_t k = 0;
        for (; k + SL_LANES <= rank; k += SL_LANES) {
            SL_EACH_LANE(l) s[l] += rows[k + l] * amounts[k + l];
        }
        for (; k < rank; k++) tail += rows[k] * amounts[k];
        out[j] = tail + (((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7])));
    }
}

#endif
