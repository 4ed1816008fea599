/* The proximal step of the penalty that a Laplace prior puts on the posterior mean. */
#ifndef STREAMLEARN_LAPLACE_H
#define STREAMLEARN_LAPLACE_H

#include "streamlearn/_core/simd.h"

/* Replace each v by the w that solves w + step lam w / (1 + sqrt(1 + lam w^2)) = v.
 * The left side is concave in |w|, so Newton's method rises monotonically from a lower bound. */
SL_KERNEL void sl_laplace_prox(ptrdiff_t n, double lam, double step, double *values)
{
    double pull = step * lam, most = step * sqrt(lam), gentlest = 1 / (1 + pull / 2);
    for (ptrdiff_t start = 0; start < n; start += SL_LANES) {
        double v[SL_LANES], w[SL_LANES], rise[SL_LANES];
        int count = n - start < SL_LANES ? (int)(n - start) : SL_LANES;
        SL_EACH_LANE(l) {
            v[l] = l < count ? fabs(values[start + l]) : 0;
            w[l] = v[l] - most > v[l] * gentlest ? v[l] - most : v[l] * gentlest;
        }
        for (int attempt = 0; attempt < 60; attempt++) {
            SL_EACH_LANE(l) {
                double q = sqrt(1 + lam * w[l] * w[l]);
                double change = ((v[l] - w[l]) * (1 + q) - pull * w[l]) * (q / (q + q * q + pull));
                w[l] += change;
                rise[l] = change > 1e-4 * w[l] ? 1 : 0; /* the next would be under 1e-8 */
            }
            if (sl_fold(rise) == 0) break;
        }
        for (int l = 0; l < count; l++) values[start + l] = copysign(w[l], values[start + l]);
    }
}

#endif
