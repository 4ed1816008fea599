/* Each input's say in the size of a row's error. Its evidence is two numbers: its summed Newton
 * estimates of its weight, each times its square; and those squares. */
#ifndef STREAMLEARN_NOISE_H
#define STREAMLEARN_NOISE_H

#include "streamlearn/_core/simd.h"

#define SL_NOISE_ERRORS 3 /* standard errors, below which a weight is zero */
#define SL_SILENT_ROWS 10 /* that an input starts with, which said nothing */

/* Drawn to zero as far as it may be chance. */
SL_INLINE double sl_noise_weight(const double *evidence)
{
    const double sums = evidence[0], squares = evidence[1] + SL_SILENT_ROWS;
    const double excess = sums * sums - SL_NOISE_ERRORS * SL_NOISE_ERRORS * squares;
    return (excess > 0 ? excess : 0) / (excess > 0 ? sums * squares : 1);
}

/* An input whose scale is out of date is left out, as it would drown all other rows. */
SL_INLINE void sl_add_noise_entry(double *evidence, double value, double excess)
{
    const double x = value * value < 1e4 ? value : 0, weight = sl_noise_weight(evidence);
    evidence[0] += x * (excess + x * weight);
    evidence[1] += x * x;
}

/* The weights times a row. slots = NULL means 0, 1, ... */
SL_KERNEL double sl_noise_score(ptrdiff_t n, const int *slots, const double *x,
                                const double *evidence)
{
    double lanes[SL_LANES] = {0}, tail = 0;
    ptrdiff_t i = 0;
    for (; !slots && i + SL_LANES <= n; i += SL_LANES) {
        SL_EACH_LANE(l) lanes[l] += sl_noise_weight(evidence + 2 * (i + l)) * x[i + l];
    }
    for (; i < n; i++) tail += sl_noise_weight(evidence + 2 * (slots ? slots[i] : i)) * x[i];
    return sl_fold(lanes) + tail;
}

/* Take in a row whose error was 1 + excess times the size expected. */
SL_KERNEL void sl_add_noise_row(ptrdiff_t n, const int *slots, const double *x, double excess,
                                double *evidence)
{
    if (slots) {
        for (ptrdiff_t i = 0; i < n; i++) sl_add_noise_entry(evidence + 2 * slots[i], x[i], excess);
    } else {
        SL_SIMD for (ptrdiff_t i = 0; i < n; i++) sl_add_noise_entry(evidence + 2 * i, x[i], excess);
    }
}

#endif
