/* The loops over dense rows. */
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

/* Whether each value lies within its reach of its median; `cuts` has those two and one more for
 * each. A reach of zero holds any number. */
SL_KERNEL int sl_all_within(ptrdiff_t n, const double *values, const double *cuts)
{
    long long outside = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        const double reach = cuts[3 * i + 1] > 0 ? cuts[3 * i + 1] : INFINITY;
        outside |= !(fabs(values[i] - cuts[3 * i]) <= reach);
    }
    return !outside;
}

#endif
