/* A round of AD3 for a factor over two binary variables, in closed form. */
#ifndef STREAMLEARN_PAIR_H
#define STREAMLEARN_PAIR_H

#include "streamlearn/_core/simd.h"

SL_INLINE double sl_clip(double x, double low, double high)
{
    x = x > low ? x : low;
    return x < high ? x : high;
}

/* An attractive pair lifts the lower input towards the higher, and a repulsive one lowers both
 * towards a sum of 1, each by at most the coupling. As two lanes, this compiles without branches,
 * which would be mispredicted half the time. */
SL_INLINE void sl_project_on_pair(const double *table, double step, double a, double b, double *u)
{
    double coupling = step * (table[3] - table[2] - table[1] + table[0]);
    double attraction = (coupling + fabs(coupling)) / 2, repulsion = coupling - attraction;
    a += step * (table[2] - table[0]);
    b += step * (table[1] - table[0]);
    static const double is_a[2] = {1, 0}, is_b[2] = {0, 1};
    SL_SIMD for (int l = 0; l < 2; l++) {
        double own = is_a[l] * a + is_b[l] * b, other = is_b[l] * a + is_a[l] * b;
        double lift = sl_clip((other - own + coupling) / 2, 0, attraction);
        double drop = sl_clip((1 - other - own) / 2, repulsion, 0);
        u[l] = sl_clip(own + lift + drop, 0, 1);
    }
}

#endif
