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

/* The rest is for SL_LANES rows that lie side by side, one in each lane. */

/* Replace the rows by their `sl_scaled_gaps` from a. Write the sums of those squared, over the
 * coupled dimensions and over the others, and then whether each row fails `sl_all_within`. */
SL_KERNEL void sl_gaps_of_lanes(ptrdiff_t n, const double *a, const double *factors, double bound,
                                const double *cuts, const int *places, double *__restrict rows,
                                double *out)
{
    double coupled[SL_LANES] = {0}, others[SL_LANES] = {0}, outside[SL_LANES] = {0};
    for (ptrdiff_t j = 0; j < n; j++, rows += SL_LANES) {
        const double median = cuts[3 * j], reach = cuts[3 * j + 1] > 0 ? cuts[3 * j + 1] : INFINITY;
        const double is_coupled = places[j] >= 0, value = a[j], factor = factors[j];
        SL_EACH_LANE(l) {
            const double gap = sl_clip((value - rows[l]) * factor, bound);
            outside[l] = fabs(rows[l] - median) <= reach ? outside[l] : 1;
            coupled[l] += is_coupled * (gap * gap);
            others[l] += (1 - is_coupled) * (gap * gap);
            rows[l] = gap;
        }
    }
    SL_EACH_LANE(l) {
        out[l] = coupled[l], out[SL_LANES + l] = others[l], out[2 * SL_LANES + l] = outside[l];
    }
}

/* For z = V gaps[members], write the sums of z^2, then those of weights z^2. */
SL_KERNEL void sl_project_lanes(ptrdiff_t rank, ptrdiff_t n, const double *V, ptrdiff_t stride,
                                const double *weights, const int *members, const double *gaps,
                                double *sums)
{
    double plain[SL_LANES] = {0}, weighted[SL_LANES] = {0};
    for (ptrdiff_t k = 0; k < rank; k += 4) { /* four sums at once, so that none waits for itself */
        const double *v[4];
        double z[4][SL_LANES] = {{0}};
        for (int i = 0; i < 4; i++) v[i] = V + (k + i < rank ? k + i : k) * stride;
        for (ptrdiff_t j = 0; j < n; j++) {
            const double *x = gaps + members[j] * SL_LANES;
            SL_EACH_LANE(l) {
                z[0][l] += v[0][j] * x[l], z[1][l] += v[1][j] * x[l];
                z[2][l] += v[2][j] * x[l], z[3][l] += v[3][j] * x[l];
            }
        }
        for (int i = 0; i < 4 && k + i < rank; i++) {
            SL_EACH_LANE(l) {
                plain[l] += z[i][l] * z[i][l];
                weighted[l] += weights[k + i] * (z[i][l] * z[i][l]);
            }
        }
    }
    SL_EACH_LANE(l) sums[l] = plain[l], sums[SL_LANES + l] = weighted[l];
}

#endif
