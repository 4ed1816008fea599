/* Distances from one query to a window of points, and the choice of the nearest.
 * Points lie side by side in blocks, so that each SIMD lane works on one.
 * Where a function takes `rows`, distance i is that of row rows[i]; or with NULL, of row i. */
#ifndef STREAMLEARN_SCAN_H
#define STREAMLEARN_SCAN_H

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "streamlearn/_core/simd.h"

#define SL_BLOCK 32
#define SL_EACH_POINT(l) SL_SIMD for (int l = 0; l < SL_BLOCK; l++)
#define SL_MOST_GROUPS 256
#define SL_FINITE 3e38f

SL_INLINE float sl_term(float gap, const float *signs, ptrdiff_t j)
{
    return signs ? signs[j] * gap * gap : gap * gap;
}

SL_INLINE void sl_block_distances(ptrdiff_t n, const float *x, const float *start,
                                  const float *query, const float *signs, float *out)
{
    float sum[SL_BLOCK];
    ptrdiff_t j = 0;
    SL_EACH_POINT(l) sum[l] = start[l];
    for (; j + 4 <= n; j += 4, x += 4 * SL_BLOCK) {
        SL_EACH_POINT(l)
            sum[l] += (sl_term(x[l] - query[j], signs, j)
                       + sl_term(x[SL_BLOCK + l] - query[j + 1], signs, j + 1))
                    + (sl_term(x[2 * SL_BLOCK + l] - query[j + 2], signs, j + 2)
                       + sl_term(x[3 * SL_BLOCK + l] - query[j + 3], signs, j + 3));
    }
    for (; j < n; j++, x += SL_BLOCK) {
        SL_EACH_POINT(l) sum[l] += sl_term(x[l] - query[j], signs, j);
    }
    SL_EACH_POINT(l) out[l] = sum[l];
}

/* out[i] = start[i] + sum over j of signs[j] (point i's j - query[j])^2; NULL signs are all 1. */
SL_KERNEL void sl_distances(ptrdiff_t n, ptrdiff_t count, const float *points, const float *start,
                            const float *query, const float *signs, float *out)
{
    for (ptrdiff_t i = 0; i < count; i += SL_BLOCK) {
        if (signs) sl_block_distances(n, points + i * n, start + i, query, signs, out + i);
        else sl_block_distances(n, points + i * n, start + i, query, NULL, out + i);
    }
}

/* Copy the distances, with infinity wherever (target == label) differs from `same`. */
SL_KERNEL void sl_mask(ptrdiff_t count, const float *distances, const double *targets,
                       const int *rows, double label, int same, float *out)
{
    if (rows) {
        for (ptrdiff_t i = 0; i < count; i++)
            out[i] = (targets[rows[i]] == label) == same ? distances[i] : INFINITY;
        return;
    }
    SL_SIMD for (ptrdiff_t i = 0; i < count; i++) {
        const float distance = distances[i];
        out[i] = (targets[i] == label) == same ? distance : INFINITY;
    }
    for (ptrdiff_t i = count; i % SL_BLOCK; i++) out[i] = INFINITY;
}

SL_KERNEL void sl_hide_recent(ptrdiff_t count, const int64_t *stamps, const int *rows,
                              int64_t horizon, float *distances)
{
    if (rows) {
        for (ptrdiff_t i = 0; i < count; i++)
            distances[i] = stamps[rows[i]] < horizon ? distances[i] : INFINITY;
        return;
    }
    SL_SIMD for (ptrdiff_t i = 0; i < count; i++)
        distances[i] = stamps[i] < horizon ? distances[i] : INFINITY;
}

/* Add `offset` to every distance, and list those whose rows share a bit with `signature`. */
SL_KERNEL ptrdiff_t sl_matches(ptrdiff_t count, const uint64_t *signatures, const int *rows,
                               uint64_t signature, float offset, float *distances, int *out)
{
    ptrdiff_t found = 0;
    SL_SIMD for (ptrdiff_t i = 0; i < count; i++) distances[i] += offset;
    for (ptrdiff_t i = 0; i < count; i++) {
        out[found] = (int)i;
        found += (signatures[rows ? rows[i] : i] & signature) != 0;
    }
    return found;
}

/* How many points the groups that cost at most `bound` hold. `beyond` gets the next cost. */
SL_KERNEL int sl_held_within(ptrdiff_t n, const float *costs, const int *sizes, float bound,
                             float *beyond)
{
    int held = 0;
    int32_t least = 0x7f800000, bits; /* costs are not negative, so they order as integers */
    for (ptrdiff_t g = 0; g < n; g++) {
        memcpy(&bits, costs + g, sizeof bits);
        held += costs[g] <= bound ? sizes[g] : 0;
        bits = costs[g] <= bound ? 0x7f800000 : bits;
        least = bits < least ? bits : least;
    }
    memcpy(beyond, &least, sizeof least);
    return held;
}

/* A key orders rows by distance, then by age. Rounding may have left a distance below zero. */
SL_INLINE int64_t sl_key(float distance, int64_t age)
{
    int32_t bits;
    memcpy(&bits, &distance, sizeof bits);
    return (int64_t)(bits > 0 ? bits : 0) << 32 | (age < UINT32_MAX ? age : UINT32_MAX);
}

/* A bound that at least k of n keys are within, and hardly more, by bisection. */
SL_INLINE int64_t sl_bound(ptrdiff_t n, const int64_t *keys, ptrdiff_t k)
{
    int64_t low = INT64_MAX, high = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        low = keys[i] < low ? keys[i] : low;
        high = keys[i] > high ? keys[i] : high;
    }
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        int64_t within = 0;
        for (ptrdiff_t i = 0; i < n; i++) within += keys[i] <= middle;
        if (within < k) low = middle + 1;
        else if (within <= k + k / 8) return middle;
        else high = middle;
    }
    return high;
}

/* The same for distances, which order as their bits do. */
SL_INLINE float sl_bound_of_distances(const float *distances, int k)
{
    const int n = SL_MOST_GROUPS;
    int32_t bits[SL_MOST_GROUPS], low = INT32_MAX, high = 0, finite;
    float bound = SL_FINITE;
    memcpy(&finite, &bound, sizeof finite);
    memcpy(bits, distances, n * sizeof *bits);
    for (int g = 0; g < n; g++) {
        low = bits[g] < low ? bits[g] : low;
        high = bits[g] > high ? bits[g] : high;
    }
    low = low > 0 ? low : 0, high = high < finite ? high : finite;
    while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        int within = 0;
        for (int g = 0; g < n; g++) within += bits[g] <= middle;
        low = within < k ? middle + 1 : within <= k + k / 16 ? middle : low;
        high = within < k ? high : middle;
    }
    memcpy(&bound, &high, sizeof bound);
    return bound;
}

/* The same for one block, by counting, which has no branch to mispredict. */
SL_INLINE float sl_bound_of_block(const float *distances, int k)
{
    int32_t bits[SL_BLOCK], below[SL_BLOCK] = {0}, most = 0;
    float bound;
    memcpy(bits, distances, sizeof bits);
    for (int g = 0; g < SL_BLOCK; g++) {
        SL_EACH_POINT(l) below[l] += distances[g] < distances[l];
    }
    for (int l = 0; l < SL_BLOCK; l++) {
        const int32_t kept = below[l] < k ? bits[l] : 0;
        most = kept > most ? kept : most;
    }
    memcpy(&bound, &most, sizeof bound);
    return bound < SL_FINITE ? bound : SL_FINITE;
}

/* List positions that include those of the k smallest finite distances; return how many.
 * Deal the positions into groups: the k-th smallest of their minima lets little else pass. */
SL_INLINE ptrdiff_t sl_candidates(const int groups, ptrdiff_t count, const float *distances,
                                  ptrdiff_t k, int *out)
{
    float least[SL_MOST_GROUPS], bound = SL_FINITE;
    int near[SL_MOST_GROUPS], n_near = 0;
    ptrdiff_t found = 0;
    for (int g = 0; g < groups; g++) least[g] = INFINITY;
    for (ptrdiff_t i = 0; i < count; i += SL_BLOCK) {
        float *minima = least + (i & (groups - SL_BLOCK));
        SL_EACH_POINT(l) minima[l] = distances[i + l] < minima[l] ? distances[i + l] : minima[l];
    }
    if (groups == SL_BLOCK) bound = sl_bound_of_block(least, k);
    else if (k <= groups) bound = sl_bound_of_distances(least, k);
    for (int g = 0; g < groups; g++) { /* no branch here or below depends on a distance */
        near[n_near] = g;
        n_near += least[g] <= bound;
    }
    for (int j = 0; j < n_near; j++) {
        for (ptrdiff_t i = near[j]; i < count; i += groups) {
            out[found] = (int)i;
            found += distances[i] <= bound;
        }
    }
    return found;
}

static int sl_by_key(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Write the positions of the k smallest of n keys in order. `keys` has room for 2 n. */
SL_INLINE void sl_order(ptrdiff_t n, int64_t *keys, const int *positions, ptrdiff_t k, int *found)
{
    if (n > SL_MOST_GROUPS) {
        for (ptrdiff_t i = n - 1; i >= 0; i--) keys[2 * i] = keys[i], keys[2 * i + 1] = positions[i];
        qsort(keys, n, 2 * sizeof *keys, sl_by_key);
        for (ptrdiff_t i = 0; i < k; i++) found[i] = (int)keys[2 * i + 1];
        return;
    }
    for (ptrdiff_t i = 0; i < k; i++) found[i] = -1;
    for (ptrdiff_t i = 0; i < n; i++) { /* counting has no branch to mispredict */
        int64_t rank = 0;
        for (ptrdiff_t j = 0; j < n; j++) rank += keys[j] < keys[i];
        while (rank < k && found[rank] >= 0) rank++; /* ages past 2^32 can tie */
        if (rank < k) found[rank] = positions[i];
    }
}

/* List up to k positions by distance, the newer of two equals first; return how many.
 * `positions` has room for count + 1, and `keys` for twice that. */
SL_KERNEL ptrdiff_t sl_nearest(ptrdiff_t count, const float *distances, const int64_t *stamps,
                               const int *rows, int64_t now, ptrdiff_t k, int *positions,
                               int64_t *keys, int *found)
{
    ptrdiff_t n = 2 * k <= SL_BLOCK ? sl_candidates(SL_BLOCK, count, distances, k, positions)
                                    : sl_candidates(SL_MOST_GROUPS, count, distances, k, positions);
    for (ptrdiff_t i = 0; i < n; i++) {
        const int row = rows ? rows[positions[i]] : positions[i];
        keys[i] = sl_key(distances[positions[i]], now - stamps[row]);
    }
    if (n > k + SL_BLOCK) {
        const int64_t bound = sl_bound(n, keys, k);
        ptrdiff_t kept = 0;
        for (ptrdiff_t i = 0; i < n; i++) {
            const int64_t key = keys[i];
            keys[kept] = key, positions[kept] = positions[i];
            kept += key <= bound;
        }
        n = kept;
    }
    k = k < n ? k : n;
    sl_order(n, keys, positions, k, found);
    return k;
}

#endif
