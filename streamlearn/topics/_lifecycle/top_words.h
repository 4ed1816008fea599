/* The search for words that may enter a topic's top ten. */
#ifndef STREAMLEARN_TOP_H
#define STREAMLEARN_TOP_H

#include "streamlearn/_core/simd.h"

/* The first i, from `first` on, whose row A[slots_i] passes a bar; or n. */
SL_KERNEL ptrdiff_t sl_next_contender(ptrdiff_t first, ptrdiff_t n, const int *slots,
                                      const double *A, ptrdiff_t stride, const double *bars)
{
    for (ptrdiff_t i = first; i < n; i++) {
        const double *row = A + slots[i] * stride;
        long long passes[SL_LANES] = {0}, any = 0;
        for (ptrdiff_t k = 0; k < stride; k += SL_LANES) {
            SL_EACH_LANE(l) passes[l] |= row[k + l] > bars[k + l];
        }
        for (int l = 0; l < SL_LANES; l++) any |= passes[l];
        if (any) return i;
    }
    return n;
}

#endif
