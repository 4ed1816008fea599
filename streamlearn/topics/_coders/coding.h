/* The coders' inner loops, vectorised across topics.
 *
 * B holds one document's word probabilities in single precision: a row a word, and `width`
 * topics to a row, padded with zeros to a multiple of SL_BLOCK. Sums are folded in a fixed order.
 */
#ifndef STREAMLEARN_CODING_H
#define STREAMLEARN_CODING_H

#include <stdint.h>

#include "streamlearn/_core/simd.h"

#define SL_BLOCK 16
#define SL_EACH_TOPIC(l) SL_SIMD for (int l = 0; l < SL_BLOCK; l++)
/* A ratio so large that every topic enters the word's code. */
#define SL_EVERY_TOPIC 1e30f

SL_INLINE float sl_fold_block(const float *s)
{
    float half[8], quarter[4];
    SL_SIMD for (int l = 0; l < 8; l++) half[l] = s[l] + s[l + 8];
    SL_SIMD for (int l = 0; l < 4; l++) quarter[l] = half[l] + half[l + 4];
    return (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]);
}

SL_INLINE float sl_positive(float x) { return x > 0 ? x : 0; }

/* B = B^(3/4), to five digits. y = B^(-1/4) is read off the exponent's bits and refined by Newton's
 * method, which takes a fraction of the time of two square roots. Zero stays zero. */
SL_KERNEL void sl_temper(ptrdiff_t size, float *B)
{
    SL_SIMD for (ptrdiff_t i = 0; i < size; i++) {
        union { float real; uint32_t bits; } guess = {B[i]};
        guess.bits = 0x4F58CAE4u - (guess.bits >> 2);
        float y = guess.real;
        y *= 1.25f - 0.25f * (B[i] * (y * y) * (y * y));
        y *= 1.25f - 0.25f * (B[i] * (y * y) * (y * y));
        B[i] *= y;
    }
}

/* One EM step for the topic counts c:
 * mix = (c + alpha) gain;  r_i = w_i / (B_i . mix);  c = mix * sum_i r_i B_i. */
SL_KERNEL void sl_mixture_step(ptrdiff_t n, ptrdiff_t width, const float *B, const float *w,
                               float alpha, const float *gain, float *c, float *mix, float *r)
{
    SL_SIMD for (ptrdiff_t k = 0; k < width; k++) mix[k] = (c[k] + alpha) * gain[k];
    for (ptrdiff_t i = 0; i < n; i++) {
        float sum[SL_BLOCK] = {0};
        for (ptrdiff_t k = 0; k < width; k += SL_BLOCK) {
            SL_EACH_TOPIC(l) sum[l] += B[i * width + k + l] * mix[k + l];
        }
        r[i] = sl_fold_block(sum);
    }
    SL_SIMD for (ptrdiff_t i = 0; i < n; i++) r[i] = w[i] / r[i];
    for (ptrdiff_t k = 0; k < width; k += SL_BLOCK) {
        float sum[SL_BLOCK] = {0};
        for (ptrdiff_t i = 0; i < n; i++) {
            SL_EACH_TOPIC(l) sum[l] += r[i] * B[i * width + k + l];
        }
        SL_EACH_TOPIC(l) {
            float count = mix[k + l] * sum[l];
            c[k + l] = count > 1e-12f ? count : 0; /* subnormal numbers are slow */
        }
    }
}

/* out_ik = r_i B_ik mix_k: how much of word i belongs to topic k. */
SL_KERNEL void sl_mixture_split(ptrdiff_t n, ptrdiff_t width, const float *B, const float *mix,
                                const float *r, float *out)
{
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t k = 0; k < width; k += SL_BLOCK) {
            SL_EACH_TOPIC(l) out[i * width + k + l] = r[i] * B[i * width + k + l] * mix[k + l];
        }
}

/* In sparse topical coding, with t = 2 gamma theta, word i has the code u_i / (2 gamma), where
 * u_ik = max(0, t_k - rho + (r_i - 1) B_ik), and r_i solves r_i (B_i . u_i) = 2 gamma w_i.
 *
 * This solves that quadratic over the topics that the present r_i makes positive, and says
 * whether any r_i moved. From the second call on, r_i falls to the root. `sums` is 2n of scratch.
 */
SL_KERNEL int sl_word_ratios(ptrdiff_t n, ptrdiff_t width, const float *B, const float *w,
                             const float *t, float rho, double gamma, float tolerance, float *r,
                             float *sums)
{
    int moved = 0;
    for (ptrdiff_t i = 0; i < n; i++) {
        float square[SL_BLOCK] = {0}, linear[SL_BLOCK] = {0};
        for (ptrdiff_t k = 0; k < width; k += SL_BLOCK) {
            SL_EACH_TOPIC(l) {
                float b = B[i * width + k + l], base = t[k + l] - rho - b;
                float kept = base + r[i] * b > 0 ? b : 0;
                square[l] += kept * b;
                linear[l] += kept * base;
            }
        }
        sums[i] = sl_fold_block(square);
        sums[n + i] = sl_fold_block(linear);
    }
    for (ptrdiff_t i = 0; i < n; i++) {
        double q = sums[i], a = sums[n + i], target = 2 * gamma * w[i];
        double root = sqrt(a * a + 4 * q * target);
        float ratio = (float)((a > 0 ? 2 * target : root - a) / (a > 0 ? a + root : 2 * q));
        ratio = sums[i] > 0 ? ratio : SL_EVERY_TOPIC;
        moved |= fabsf(ratio - r[i]) > tolerance * ratio;
        r[i] = ratio;
    }
    return moved;
}

/* out_k = sum_i (u_ik - t_k), written so that a large t_k cancels nothing. */
SL_KERNEL void sl_word_pull(ptrdiff_t n, ptrdiff_t width, const float *B, const float *t,
                            float rho, const float *r, float *out)
{
    for (ptrdiff_t k = 0; k < width; k += SL_BLOCK) {
        float sum[SL_BLOCK] = {0};
        for (ptrdiff_t i = 0; i < n; i++) {
            SL_EACH_TOPIC(l) {
                float pull = (r[i] - 1) * B[i * width + k + l] - rho;
                sum[l] += pull > -t[k + l] ? pull : -t[k + l];
            }
        }
        SL_EACH_TOPIC(l) out[k + l] = sum[l];
    }
}

/* out_ik is proportional to u_ik B_ik, and each row sums to w_i. */
SL_KERNEL void sl_sparse_split(ptrdiff_t n, ptrdiff_t width, const float *B, const float *w,
                               const float *t, float rho, const float *r, float *out)
{
    for (ptrdiff_t i = 0; i < n; i++, B += width, out += width) {
        float sum[SL_BLOCK] = {0};
        for (ptrdiff_t k = 0; k < width; k += SL_BLOCK) {
            SL_EACH_TOPIC(l) {
                float part = B[k + l] * sl_positive(t[k + l] - rho + (r[i] - 1) * B[k + l]);
                out[k + l] = part;
                sum[l] += part;
            }
        }
        float total = sl_fold_block(sum), scale = total > 1e-30f ? w[i] / total : 0;
        for (ptrdiff_t k = 0; k < width; k += SL_BLOCK) {
            SL_EACH_TOPIC(l) out[k + l] *= scale;
        }
    }
}

#endif
