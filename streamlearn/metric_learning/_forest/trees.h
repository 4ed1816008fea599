/* The loops of boosting with oblivious trees, in which all nodes of a level share one test. */
#ifndef STREAMLEARN_TREES_H
#define STREAMLEARN_TREES_H

#include <stdint.h>
#include <string.h>

#include "streamlearn/_core/simd.h"

enum { SL_DEPTH = 6, SL_LEAVES = 1 << SL_DEPTH, SL_BINS = 16, SL_SPAN = 256 };

/* A value passes if low < value <= high, and a missing one if `missing` is not zero. */
typedef struct {
    float column, low, high, missing;
} sl_test;

SL_INLINE int sl_passes(sl_test test, float value)
{
    return ((value > test.low) & (value <= test.high)) | ((value != value) & (test.missing != 0));
}

/* One row's leaf in each of n trees. Each field of each level's test is a row, `stride` long. */
SL_KERNEL void sl_leaves_of_row(ptrdiff_t n, const float *tests, ptrdiff_t stride,
                                const float *cells, int *restrict leaves)
{
    memset(leaves, 0, n * sizeof(int));
    for (int level = 0; level < SL_DEPTH; level++, tests += 4 * stride) {
        SL_SIMD for (ptrdiff_t i = 0; i < n; i++) {
            sl_test test = {0, tests[stride + i], tests[2 * stride + i], tests[3 * stride + i]};
            leaves[i] |= sl_passes(test, cells[(int)tests[i]]) << level;
        }
    }
}

/* The leaves of n rows that follow each other. */
SL_KERNEL void sl_leaves(ptrdiff_t n, const sl_test *tests, const float *cells, ptrdiff_t stride,
                         int *leaves)
{
    memset(leaves, 0, n * sizeof(int));
    for (int level = 0; level < SL_DEPTH; level++) {
        sl_test test = tests[level];
        const float *column = cells + (int)test.column * stride;
        SL_SIMD for (ptrdiff_t i = 0; i < n; i++) leaves[i] |= sl_passes(test, column[i]) << level;
    }
}

/* scores = keep * scores + the value of each row's leaf; the values lie `stride` apart. */
SL_KERNEL void sl_add_tree(ptrdiff_t n, const int *leaves, const float *values, int stride,
                           float keep, float *scores)
{
    SL_SIMD for (ptrdiff_t i = 0; i < n; i++)
        scores[i] = keep * scores[i] + values[leaves[i] * stride];
}

/* out = the sum of leaves[i] * keep^i, over leaves of n values */
SL_KERNEL void sl_add_leaves(ptrdiff_t count, ptrdiff_t n, const float **leaves, double keep,
                             double *out)
{
    double weight = 1;
    memset(out, 0, n * sizeof *out);
    if (n <= 2) { /* in registers */
        double first = 0, last = 0;
        for (ptrdiff_t i = 0; n && i < count; i++, weight *= keep)
            first += weight * leaves[i][0], last += weight * leaves[i][n - 1];
        if (n) out[0] = first, out[n - 1] = last;
        return;
    }
    for (ptrdiff_t i = 0; i < count; i++, weight *= keep) {
        SL_SIMD for (ptrdiff_t k = 0; k < n; k++) out[k] += weight * leaves[i][k];
    }
}

/* Add each row's slope and curvature to the pair of sums of its leaf. */
SL_KERNEL void sl_sum_by_leaf(ptrdiff_t n, const int *leaves, const float *restrict slopes,
                              const float *restrict curvatures, double *restrict sums)
{
    for (ptrdiff_t i = 0; i < n; i++) {
        sums[2 * leaves[i]] += slopes[i];
        sums[2 * leaves[i] + 1] += curvatures[i];
    }
}

/* How much each row matters to the choice of tests: its slopes, and a little its curvatures. */
SL_KERNEL double sl_importances(ptrdiff_t n, ptrdiff_t n_outputs, const float *slopes,
                                const float *curvatures, float share, float *out)
{
    float lanes[SL_LANES] = {0};
    double total = 0;
    memset(out, 0, SL_SPAN * sizeof(float));
    for (ptrdiff_t k = 0; k < n_outputs; k++) {
        SL_SIMD for (ptrdiff_t i = 0; i < n; i++)
            out[i] += fabsf(slopes[k * SL_SPAN + i]) + share * curvatures[k * SL_SPAN + i];
    }
    for (ptrdiff_t i = 0; i < n; i += SL_LANES) {
        SL_EACH_LANE(l) lanes[l] += out[i + l];
    }
    for (int l = 0; l < SL_LANES; l++) total += lanes[l];
    return total;
}

/* exp(x) to five digits, for x <= 0. It stops at exp(-30), to keep clear of subnormal numbers. */
SL_INLINE float sl_exp_negative(float x)
{
    float power = (x > -30 ? x : -30) * 1.44269504f, scale;
    int32_t whole = (int32_t)(power - 0.5f), bits = (whole + 127) << 23;
    float r = (power - whole) * 0.69314718f;
    memcpy(&scale, &bits, sizeof scale);
    return scale * (1 + r * (1 + r * (0.5f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f))))));
}

/* The downhill slopes and the curvatures of the log loss, in one row of SL_SPAN for each class. */
SL_KERNEL void sl_log_loss(ptrdiff_t n, ptrdiff_t n_classes, const float *scores, ptrdiff_t stride,
                           const double *labels, const float *weights, float *slopes,
                           float *curvatures)
{
    float top[SL_SPAN], total[SL_SPAN], label[SL_SPAN];
    if (n_classes == 2) { /* one exponential serves both */
        SL_SIMD for (ptrdiff_t i = 0; i < n; i++) {
            float lead = scores[stride + i] - scores[i], odds = sl_exp_negative(-fabsf(lead));
            float likelier = 1 / (1 + odds), rarer = odds * likelier;
            float slope = weights[i] * ((float)labels[i] - (lead > 0 ? likelier : rarer));
            slopes[i] = -slope, slopes[SL_SPAN + i] = slope;
            curvatures[i] = curvatures[SL_SPAN + i] = weights[i] * likelier * rarer;
        }
        return;
    }
    SL_SIMD for (ptrdiff_t i = 0; i < n; i++) {
        top[i] = scores[i];
        total[i] = 0;
        label[i] = (float)labels[i];
    }
    for (ptrdiff_t k = 1; k < n_classes; k++) {
        const float *score = scores + k * stride;
        SL_SIMD for (ptrdiff_t i = 0; i < n; i++) top[i] = score[i] > top[i] ? score[i] : top[i];
    }
    for (ptrdiff_t k = 0; k < n_classes; k++) {
        SL_SIMD for (ptrdiff_t i = 0; i < n; i++) {
            slopes[k * SL_SPAN + i] = sl_exp_negative(scores[k * stride + i] - top[i]);
            total[i] += slopes[k * SL_SPAN + i];
        }
    }
    SL_SIMD for (ptrdiff_t i = 0; i < n; i++) total[i] = 1 / total[i];
    for (int k = 0; k < n_classes; k++) {
        SL_SIMD for (ptrdiff_t i = 0; i < n; i++) {
            float p = slopes[k * SL_SPAN + i] * total[i];
            slopes[k * SL_SPAN + i] = weights[i] * ((label[i] == k ? 1.f : 0.f) - p);
            curvatures[k * SL_SPAN + i] = weights[i] * p * fabsf(1 - p);
        }
    }
}

/* A value's bin is the number of cuts below it; for categories, the index of the cut it equals. */
SL_KERNEL void sl_bin(ptrdiff_t n, const float *values, const float *cuts, int n_cuts,
                      int categorical, unsigned char *restrict bins)
{
    for (ptrdiff_t start = 0; start < n; start += SL_SPAN) {
        ptrdiff_t length = n - start < SL_SPAN ? n - start : SL_SPAN;
        const float *value = values + start;
        int counts[SL_SPAN];
        SL_SIMD for (ptrdiff_t i = 0; i < length; i++) counts[i] = categorical ? SL_BINS - 1 : 0;
        for (int c = 0; c < n_cuts; c++) {
            float cut = cuts[c];
            if (categorical) {
                SL_SIMD for (ptrdiff_t i = 0; i < length; i++)
                    counts[i] = value[i] == cut ? c : counts[i];
            } else {
                SL_SIMD for (ptrdiff_t i = 0; i < length; i++) counts[i] += value[i] > cut;
            }
        }
        SL_SIMD for (ptrdiff_t i = 0; i < length; i++) bins[start + i] = (unsigned char)counts[i];
    }
}

/* For each cut of one column, the sum over the new leaves of |slopes|^2 / (curvature + ridge).
 * A row's `pulls` are three slopes and a curvature. */
SL_KERNEL void sl_gains(ptrdiff_t n, const unsigned char *bins, const unsigned char *nodes,
                        const float *restrict pulls, int n_nodes, int categorical, float ridge,
                        float *restrict gains)
{
    float sums[SL_LEAVES / 2][SL_BINS][4];
    memset(sums, 0, n_nodes * sizeof sums[0]);
    memset(gains, 0, SL_BINS * sizeof(float));
    for (ptrdiff_t i = 0; i < n; i++) {
        float *sum = sums[nodes[i]][bins[i]];
        SL_SIMD for (int l = 0; l < 4; l++) sum[l] += pulls[4 * i + l];
    }
    for (int node = 0; node < n_nodes; node++) {
        float all[4] = {0}, *part = sums[node][0];
        for (int bin = 0; bin < SL_BINS; bin++) {
            SL_SIMD for (int l = 0; l < 4; l++) all[l] += part[4 * bin + l];
            if (!categorical) memcpy(part + 4 * bin, all, sizeof all);
        }
        SL_SIMD for (int bin = 0; bin < SL_BINS; bin++) {
            float a = part[4 * bin], b = part[4 * bin + 1], c = part[4 * bin + 2];
            float d = all[0] - a, e = all[1] - b, f = all[2] - c, h = part[4 * bin + 3];
            gains[bin] += (a * a + b * b + c * c) / (h + ridge)
                          + (d * d + e * e + f * f) / (fabsf(all[3] - h) + ridge);
        }
    }
}

#endif
