/* FTRL's work on one row of the table, for the penalties that have a closed form. */
#ifndef STREAMLEARN_FTRL_H
#define STREAMLEARN_FTRL_H

#include "streamlearn/_core/simd.h"

/* z drawn towards zero by tau, without a branch */
SL_INLINE double sl_soft(double z, double tau)
{
    double clipped = z > tau ? tau : z;
    return z - (clipped < -tau ? -tau : clipped);
}

/* out = -shrink(soft(z, l1), l2) / h. Returns 0, and leaves out undefined, if that is all zero. */
SL_KERNEL int sl_ftrl_weights(ptrdiff_t n, const double *z, double l1, double l2, double h,
                              double *out)
{
    double kept = -1 / h;
    if (l2 > 0) {
        SL_SIMD for (ptrdiff_t k = 0; k < n; k++) out[k] = sl_soft(z[k], l1);
        double squares = sl_dot_inline(n, out, out);
        if (squares <= l2 * l2) return 0;
        kept *= 1 - l2 / sqrt(squares);
    }
    SL_SIMD for (ptrdiff_t k = 0; k < n; k++) out[k] = kept * sl_soft(z[k], l1);
    return 1;
}

/* scores += a soft(z, l1) */
SL_KERNEL void sl_ftrl_add(ptrdiff_t n, const double *z, double l1, double a, double *scores)
{
    SL_SIMD for (ptrdiff_t k = 0; k < n; k++) scores[k] += a * sl_soft(z[k], l1);
}

/* z += a gradient + b soft(z, l1) */
SL_KERNEL void sl_ftrl_lasso_step(ptrdiff_t n, double *z, double l1, double a,
                                  const double *gradient, double b)
{
    SL_SIMD for (ptrdiff_t k = 0; k < n; k++) z[k] += a * gradient[k] + b * sl_soft(z[k], l1);
}

/* z = decay z + a gradient + b w */
SL_KERNEL void sl_ftrl_step(ptrdiff_t n, double *z, double decay, double a, const double *gradient,
                            double b, const double *w)
{
    SL_SIMD for (ptrdiff_t k = 0; k < n; k++) z[k] = decay * z[k] + (a * gradient[k] + b * w[k]);
}

#endif
