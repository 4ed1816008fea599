/* Products with a code: a matrix of -1, 0 and +1, with a row for each class. */
#ifndef STREAMLEARN_CODES_H
#define STREAMLEARN_CODES_H

#include "streamlearn/_core/simd.h"

/* scores += code bits */
SL_KERNEL void sl_decode(ptrdiff_t n_classes, ptrdiff_t n_bits, const signed char *code,
                         const double *bits, double *scores)
{
    for (ptrdiff_t k = 0; k < n_classes; k++, code += n_bits) {
        double lanes[SL_LANES] = {0}, tail = 0;
        ptrdiff_t i = 0;
        for (; i + SL_LANES <= n_bits; i += SL_LANES) {
            SL_EACH_LANE(l) lanes[l] += code[i + l] * bits[i + l];
        }
        for (; i < n_bits; i++) tail += code[i] * bits[i];
        scores[k] += sl_fold(lanes) + tail;
    }
}

/* bits += a times one row of the code */
SL_KERNEL void sl_encode(ptrdiff_t n_bits, double a, const signed char *row, double *bits)
{
    SL_SIMD for (ptrdiff_t i = 0; i < n_bits; i++) bits[i] += a * row[i];
}

#endif
