/* Estimated distances from a query to points that are rounded to one byte a coordinate.
 * Points lie side by side in blocks, so that each SIMD lane works on one. */
#ifndef STREAMLEARN_CODES_H
#define STREAMLEARN_CODES_H

#include <stdint.h>
#include <string.h>

#include "streamlearn/_core/simd.h"

#define SL_SEATS 64
#define SL_WORDS 16 /* for one coordinate of a block: seat s is byte s / 16 of word s % 16 */
#define SL_EACH_WORD(l) SL_SIMD for (int l = 0; l < SL_WORDS; l++)

/* Shifts and masks widen a byte without the shuffles that would be the slowest part of a scan. */
SL_INLINE float sl_code(uint32_t word, int byte)
{
    return (float)(int32_t)(word << (24 - 8 * byte) & 0xFF000000u);
}

#define SL_CODE_UNIT 16777216.0 /* what `sl_code` makes of a code of 1 */

/* The query's products with the points of one block, which have n coordinates. */
SL_KERNEL void sl_code_dots(ptrdiff_t n, const uint32_t *codes, const float *query, float *out)
{
    float sums[4][SL_WORDS] = {{0}};
    for (ptrdiff_t j = 0; j < n; j++, codes += SL_WORDS) {
        SL_EACH_WORD(l) {
            sums[0][l] += sl_code(codes[l], 0) * query[j];
            sums[1][l] += sl_code(codes[l], 1) * query[j];
            sums[2][l] += sl_code(codes[l], 2) * query[j];
            sums[3][l] += sl_code(codes[l], 3) * query[j];
        }
    }
    memcpy(out, sums, sizeof sums);
}

/* One block as n rows of SL_SEATS floats. */
SL_KERNEL void sl_widen_codes(ptrdiff_t n, const uint32_t *codes, float *out)
{
    for (ptrdiff_t j = 0; j < n; j++, codes += SL_WORDS) {
        for (int byte = 0; byte < 4; byte++, out += SL_WORDS) {
            SL_EACH_WORD(l) out[l] = sl_code(codes[l], byte);
        }
    }
}

SL_INLINE int sl_lowest_bit(uint64_t bits)
{
    const double lowest = (double)(bits & (0 - bits));
    memcpy(&bits, &lowest, sizeof bits);
    return (int)(bits >> 52) - 1023;
}

typedef struct {
    double steps[SL_SEATS], squares[SL_SEATS], errors[SL_SEATS];
} sl_measures;

/* A block's squared distances, |q|^2 + |x|^2 - 2 q'x, where `shared` is the sparse part of q'x.
 * Lists the seats that may lie within `reach`, given their errors, and returns how many. */
SL_KERNEL int sl_estimate(const float *dots, double step, double square, const sl_measures *block,
                          const double *shared, double reach, double *out, int *seats)
{
    uint64_t within = 0;
    int count = 0;
    for (uint64_t l = 0; l < SL_SEATS; l++) {
        const double product = step * block->steps[l] * dots[l] + shared[l];
        const double bound = reach + block->errors[l];
        const double estimate = square + block->squares[l] - 2 * product;
        out[l] = estimate;
        within |= (uint64_t)(estimate <= bound * bound) << l;
    }
    for (; within; within &= within - 1) seats[count++] = sl_lowest_bit(within);
    return count;
}

/* The distances from a point to the `count` columns of `centres`. */
SL_KERNEL void sl_centre_distances(ptrdiff_t n, ptrdiff_t count, const double *centres,
                                   const double *point, double *out)
{
    SL_SIMD for (ptrdiff_t i = 0; i < count; i++) out[i] = 0;
    for (ptrdiff_t j = 0; j < n; j++, centres += count) {
        SL_SIMD for (ptrdiff_t i = 0; i < count; i++)
            out[i] += (centres[i] - point[j]) * (centres[i] - point[j]);
    }
    SL_SIMD for (ptrdiff_t i = 0; i < count; i++) out[i] = sqrt(out[i]);
}

/* out = origin + values, which are floats or doubles. Returns whether none is missing. */
SL_KERNEL int sl_shift(ptrdiff_t n, const void *values, int is_single, const double *origin,
                       double *out)
{
    int64_t missing = 0;
    for (ptrdiff_t j = 0; j < n; j++) {
        out[j] = origin[j] + (is_single ? ((const float *)values)[j] : ((const double *)values)[j]);
        missing |= out[j] != out[j];
    }
    return !missing;
}

#endif
