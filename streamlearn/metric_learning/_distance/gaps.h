/* The scaled difference of two dense rows. */
#ifndef STREAMLEARN_GAPS_H
#define STREAMLEARN_GAPS_H

#include "streamlearn/_core/simd.h"

SL_INLINE double sl_clip(double value, double bound)
{
    value = value < bound ? value : bound;
    return value > -bound ? value : -bound;
}

/* out = (a - b) factors, clipped to [-bound, bound] */
SL_KERNEL void sl_scaled_gaps(ptrdiff_t n, const double *a, const double *b, const double *factors,
                              double bound, double *out)
{
    SL_SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] = sl_clip((a[i] - b[i]) * factors[i], bound);
}

#endif
