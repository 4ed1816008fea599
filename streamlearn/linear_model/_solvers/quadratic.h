/* The quadratic solver's loops over a dense row. NaN is a missing value. */
#ifndef STREAMLEARN_QUADRATIC_H
#define STREAMLEARN_QUADRATIC_H

#include "streamlearn/_core/simd.h"

/* out = x - centres, or zero where x is missing */
SL_KERNEL void sl_gaps(ptrdiff_t n, const double *x, const double *centres, double *out)
{
    SL_SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] = x[i] == x[i] ? x[i] - centres[i] : 0;
}

SL_KERNEL void sl_multiply(ptrdiff_t n, const double *a, const double *b, double *out)
{
    SL_SIMD for (ptrdiff_t i = 0; i < n; i++) out[i] = a[i] * b[i];
}

/* Welford's update of each feature's moments, by a row whose weight is already in the total. */
SL_KERNEL void sl_add_to_moments(ptrdiff_t n, const double *x, double weight, double total,
                                 double *missing, double *means, double *variances,
                                 double *nonzeros)
{
    SL_SIMD for (ptrdiff_t j = 0; j < n; j++) {
        const double own = x[j] == x[j] ? weight : 0, gap = x[j] == x[j] ? x[j] - means[j] : 0;
        const double lacking = missing[j] + (weight - own), known = total - lacking;
        const double share = own / (known > weight ? known : weight);
        missing[j] = lacking;
        means[j] += share * gap;
        variances[j] = (1 - share) * (variances[j] + share * gap * gap);
        nonzeros[j] += x[j] != 0 ? 1.0 : 0.0;
    }
}

#endif
