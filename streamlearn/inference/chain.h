/* The inner loops of Viterbi and forward-backward. `width` is a multiple of SL_LANES. */
#ifndef STREAMLEARN_CHAIN_H
#define STREAMLEARN_CHAIN_H

#include "streamlearn/_core/simd.h"

/* out[k] += the greatest x[j] + A[j, k] */
SL_KERNEL void sl_add_best(ptrdiff_t m, ptrdiff_t width, const double *x, const double *A,
                           double *out)
{
    for (ptrdiff_t k = 0; k < width; k += SL_LANES) {
        double best[SL_LANES];
        SL_EACH_LANE(l) best[l] = -INFINITY;
        for (ptrdiff_t j = 0; j < m; j++) {
            SL_EACH_LANE(l) {
                double score = x[j] + A[j * width + k + l];
                best[l] = score > best[l] ? score : best[l];
            }
        }
        SL_EACH_LANE(l) out[k + l] += best[l];
    }
}

/* out[k] = the sum of x[j * step] * A[j, k] */
SL_KERNEL void sl_mix_rows(ptrdiff_t m, ptrdiff_t width, const double *x, ptrdiff_t step,
                           const double *A, double *out)
{
    for (ptrdiff_t k = 0; k < width; k += SL_LANES) {
        double sum[SL_LANES] = {0};
        for (ptrdiff_t j = 0; j < m; j++) {
            SL_EACH_LANE(l) sum[l] += x[j * step] * A[j * width + k + l];
        }
        SL_EACH_LANE(l) out[k + l] = sum[l];
    }
}

#endif
