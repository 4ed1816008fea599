/* The proximal step of the penalty that a Laplace prior puts on the posterior mean. */
#ifndef STREAMLEARN_LAPLACE_H
#define STREAMLEARN_LAPLACE_H

#include "streamlearn/_core/simd.h"

/* A step is one long chain of roots and quotients, so several vectors take theirs side by side. */
#define SL_LAPLACE_BLOCK (4 * SL_LANES)

/* Replace each v by the w that solves w + step lam w / (1 + sqrt(1 + lam w^2)) = v.
 * The left side is concave in |w|, so Newton's method rises monotonically from a lower bound. */
SL_KERNEL void sl_laplace_prox(ptrdiff_t n, double lam, double step, double *values)
{
    double pull = step * lam, most = step * sqrt(lam), gentlest = 1 / (1 + pull / 2);
    for (; n > 0; n -= SL_LAPLACE_BLOCK, values += SL_LAPLACE_BLOCK) {
        double v[SL_LAPLACE_BLOCK], w[SL_LAPLACE_BLOCK];
        int count = n < SL_LAPLACE_BLOCK ? (int)n : SL_LAPLACE_BLOCK;
        for (int k = 0; k < count; k += SL_LANES) {
            SL_EACH_LANE(l) {
                double size = k + l < count ? fabs(values[k + l]) : 0;
                v[k + l] = size;
                w[k + l] = size - most > size * gentlest ? size - most : size * gentlest;
            }
        }
        for (int attempt = 0; attempt < 60; attempt++) {
            double rising[SL_LANES] = {0};
            for (int k = 0; k < count; k += SL_LANES) {
                SL_EACH_LANE(l) {
                    double x = w[k + l], q = sqrt(1 + lam * x * x);
                    double change = ((v[k + l] - x) * (1 + q) - pull * x) * (q / (q + q * q + pull));
                    w[k + l] = x + change;
                    rising[l] += change > 1e-4 * x ? 1 : 0; /* the next would be under 1e-8 */
                }
            }
            if (sl_fold(rising) == 0) break;
        }
        for (int k = 0; k < count; k += SL_LANES) {
            SL_EACH_LANE(l) {
                if (k + l < count) values[k + l] = copysign(w[k + l], values[k + l]);
            }
        }
    }
}

#endif
