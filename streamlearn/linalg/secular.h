/* The eigensystem of diag(d) + zz', for d strictly increasing and no negligible z.
 *
 * With w = z^2, root i of f(x) = 1 + sum_j w_j / (d_j - x) lies between d_i and d_{i+1}. It is
 * kept as pole[i] + offset[i], where pole[i] is the nearer of the two, so that every d_j - root is
 * known to full relative accuracy. Each SIMD lane finds one root, by the "middle way" of R.-C. Li,
 * "Solving secular equations stably and efficiently" (1993), inside a bracket.
 */
#ifndef STREAMLEARN_SECULAR_H
#define STREAMLEARN_SECULAR_H

#include <float.h>

#include "streamlearn/_core/simd.h"

typedef struct {
    double split[SL_LANES];                 /* poles up to this index count as "left" */
    double left[SL_LANES], right[SL_LANES]; /* the two poles of the local model */
    double side[SL_LANES];                  /* +1 for the root beyond the last pole, else -1 */
    double pole[SL_LANES], offset[SL_LANES], low[SL_LANES], high[SL_LANES];
    double f[SL_LANES], size[SL_LANES], slope_left[SL_LANES], slope_right[SL_LANES];
} sl_roots;

/* Add the terms of poles j to end - 1, and their slopes. Two poles share one division, and
 * as little as possible waits for it. */
SL_INLINE void sl_add_terms(const sl_roots *r, ptrdiff_t j, ptrdiff_t end, const double *d,
                            const double *w, double *sum, double *slope)
{
    for (; j + 1 < end; j += 2) {
        SL_EACH_LANE(l) {
            const double p = (d[j] - r->pole[l]) - r->offset[l];
            const double q = (d[j + 1] - r->pole[l]) - r->offset[l];
            const double inverse = 1 / (p * q), a = w[j] * q, b = w[j + 1] * p;
            sum[l] += (a + b) * inverse;
            slope[l] += (a * q + b * p) * (inverse * inverse);
        }
    }
    if (j < end) {
        SL_EACH_LANE(l) {
            const double over_p = 1 / ((d[j] - r->pole[l]) - r->offset[l]), a = w[j] * over_p;
            sum[l] += a;
            slope[l] += a * over_p;
        }
    }
}

/* f at each lane's point, the size of its terms, and its slope from each side. */
SL_INLINE void sl_evaluate(sl_roots *r, ptrdiff_t n, const double *d, const double *w)
{
    const ptrdiff_t first = (ptrdiff_t)r->split[0] + 1;
    const ptrdiff_t last = (ptrdiff_t)r->split[SL_LANES - 1] + 1;
    double left[SL_LANES] = {0}, slope_left[SL_LANES] = {0};
    double right[SL_LANES] = {0}, slope_right[SL_LANES] = {0};
    sl_add_terms(r, 0, first, d, w, left, slope_left);
    sl_add_terms(r, last, n, d, w, right, slope_right);
    for (ptrdiff_t j = first; j < last; j++) { /* left of some lanes, and right of the others */
        const double index = (double)j;
        SL_EACH_LANE(l) {
            const double over_p = 1 / ((d[j] - r->pole[l]) - r->offset[l]), a = w[j] * over_p;
            const double on_left = index <= r->split[l] ? a : 0.0, on_right = a - on_left;
            left[l] += on_left;
            right[l] += on_right;
            slope_left[l] += on_left * over_p;
            slope_right[l] += on_right * over_p;
        }
    }
    SL_EACH_LANE(l) {
        r->f[l] = 1 + left[l] + right[l];
        r->size[l] = 1 + fabs(left[l]) + fabs(right[l]);
        r->slope_left[l] = slope_left[l];
        r->slope_right[l] = slope_right[l];
    }
}

/* The root of c x^2 - a x + b on the given side, without cancellation. */
SL_INLINE double sl_quadratic(double a, double b, double c, double side)
{
    const double root = side * sqrt(fabs(a * a - 4 * b * c));
    const int same_sign = a * side >= 0;
    return (same_sign ? a + root : 2 * b) / (same_sign ? 2 * c : a - root);
}

SL_INLINE double sl_within(double x, double low, double high)
{
    return ((x >= low) & (x <= high) & (x != 0)) ? x : (low + high) / 2;
}

/* Look at the middle of each interval, pick the nearer pole, and guess from the two poles. */
SL_INLINE void sl_start(sl_roots *r, ptrdiff_t n, ptrdiff_t first, const double *d,
                        const double *w, double reach)
{
    double w_left[SL_LANES], w_right[SL_LANES];
    for (int l = 0; l < SL_LANES; l++) {
        const ptrdiff_t i = first + l < n ? first + l : n - 1, split = i < n - 1 ? i : n - 2;
        r->split[l] = (double)split;
        r->left[l] = d[split];
        r->right[l] = d[split + 1];
        r->side[l] = i < n - 1 ? -1 : 1;
        r->pole[l] = d[i];
        r->offset[l] = (i < n - 1 ? d[i + 1] - d[i] : reach) / 2;
        w_left[l] = w[split];
        w_right[l] = w[split + 1];
    }
    sl_evaluate(r, n, d, w);
    SL_EACH_LANE(l) {
        const double half = r->offset[l], side = r->side[l];
        const double c = r->f[l] - w_left[l] / ((r->left[l] - r->pole[l]) - half)
                                 - w_right[l] / ((r->right[l] - r->pole[l]) - half);
        const int upper = r->f[l] < 0, moves = upper & (side < 0);
        const double pole = moves ? r->right[l] : r->pole[l];
        const double p = r->left[l] - pole, q = r->right[l] - pole;
        const double guess = sl_quadratic(c * (p + q) + w_left[l] + w_right[l],
                                          w_left[l] * q + w_right[l] * p, c, side);
        r->pole[l] = pole;
        r->low[l] = moves ? -half : upper ? half : 0.0;
        r->high[l] = moves ? 0.0 : upper ? 2 * half : half;
        r->offset[l] = sl_within(guess, r->low[l], r->high[l]);
    }
}

/* Step the open lanes. One closes when f is down to its own rounding error, or when its step is
 * so short that, convergence being quadratic, the next would be lost in rounding. */
SL_INLINE void sl_step(sl_roots *r, double *open)
{
    SL_EACH_LANE(l) {
        const double f = r->f[l], x = r->offset[l], slope = r->slope_left[l] + r->slope_right[l];
        const double p = (r->left[l] - r->pole[l]) - x, q = (r->right[l] - r->pole[l]) - x;
        const double c = f - p * r->slope_left[l] - q * r->slope_right[l];
        const double step = sl_quadratic((p + q) * f - p * q * slope, p * q * f, c, r->side[l]);
        const double rounding = DBL_EPSILON * (4 * r->size[l] + fabs(x) * slope);
        const int moves = (open[l] != 0) & (fabs(f) > rounding);
        const int last_step = (fabs(step) <= 1e-8 * fabs(x)) & (fabs(f) <= 2e-8 * fabs(x) * slope);
        r->low[l] = f < 0 ? x : r->low[l];
        r->high[l] = f < 0 ? r->high[l] : x;
        r->offset[l] = moves ? sl_within(x + step, r->low[l], r->high[l]) : x;
        open[l] = (moves & !(last_step & (r->offset[l] == x + step))) ? 1.0 : 0.0;
    }
}

/* Roots first to last - 1, for n > 1. One that has not settled in `sweeps` gets offset 0. */
SL_KERNEL void sl_secular_roots(ptrdiff_t n, ptrdiff_t first, ptrdiff_t last, const double *d,
                                const double *w, int sweeps, double *pole, double *offset)
{
    double reach = 0;
    for (ptrdiff_t j = 0; j < n; j++) reach += w[j];
    reach *= 1 + (n + 8) * DBL_EPSILON; /* no root is farther than this beyond the last pole */
    for (; first < last; first += SL_LANES) {
        sl_roots r;
        double open[SL_LANES] = {1, 1, 1, 1, 1, 1, 1, 1};
        sl_start(&r, n, first, d, w, reach);
        for (int sweep = 0; sweep < sweeps && sl_fold(open) > 0; sweep++) {
            sl_evaluate(&r, n, d, w);
            sl_step(&r, open);
        }
        for (int l = 0; l < SL_LANES && first + l < last; l++) {
            pole[first + l] = r.pole[l];
            offset[first + l] = open[l] ? 0 : r.offset[l];
        }
    }
}

SL_INLINE double sl_gap(double a, double b) { return a == b ? 1.0 : a - b; }

/* Replace z by the vector for which the computed roots are exact (Gu and Eisenstat, 1994).
 * Here and below, d and z are padded to a whole number of lanes. */
SL_KERNEL void sl_secular_weights(ptrdiff_t n, const double *d, const double *pole,
                                  const double *offset, double *z)
{
    for (ptrdiff_t j = 0; j < n; j += SL_LANES) {
        double product[SL_LANES] = {1, 1, 1, 1, 1, 1, 1, 1};
        ptrdiff_t i = 0;
        for (; i + 1 < n; i += 2) { /* two roots share one division */
            SL_EACH_LANE(l) {
                const double x = d[j + l];
                product[l] *= ((pole[i] - x) + offset[i]) * ((pole[i + 1] - x) + offset[i + 1])
                              / (sl_gap(d[i], x) * sl_gap(d[i + 1], x));
            }
        }
        if (i < n) {
            SL_EACH_LANE(l)
                product[l] *= ((pole[i] - d[j + l]) + offset[i]) / sl_gap(d[i], d[j + l]);
        }
        for (int l = 0; l < SL_LANES; l++)
            z[j + l] = j + l < n ? copysign(sqrt(fabs(product[l])), z[j + l]) : 0;
    }
}

/* The unit eigenvectors, each written `step` places after the last, and padded with zeros. */
SL_KERNEL void sl_secular_vectors(ptrdiff_t n, const double *d, const double *z,
                                  const double *pole, const double *offset,
                                  double *__restrict q, ptrdiff_t step)
{
    for (ptrdiff_t i = 0; i < n; i++, q += step) {
        double squares[SL_LANES] = {0};
        const double origin = pole[i], shift = offset[i];
        for (ptrdiff_t j = 0; j < n; j += SL_LANES) {
            SL_EACH_LANE(l) {
                q[j + l] = z[j + l] / ((d[j + l] - origin) - shift);
                squares[l] += q[j + l] * q[j + l];
            }
        }
        const double inverse_norm = 1 / sqrt(sl_fold(squares));
        for (ptrdiff_t j = 0; j < n; j += SL_LANES) {
            SL_EACH_LANE(l) q[j + l] *= inverse_norm;
        }
    }
}

#endif
