/* Small matrix products in AVX-512 registers.
 *
 * A learner multiplies matrices that already sit in cache, thousands of times a second. At those
 * sizes BLAS spends much of a call on packing, so where the processor has AVX-512 the product is
 * done in place, six rows by four vectors at a time. Each function returns 0 if it cannot run.
 */
#ifndef STREAMLEARN_PRODUCT_H
#define STREAMLEARN_PRODUCT_H

#include <stddef.h>

#if defined(__x86_64__) && defined(__GNUC__) && !defined(SL_PORTABLE)
#include <immintrin.h>

#define SL_AVX512 __attribute__((target("avx512f")))
#define SL_UNROLL _Pragma("GCC unroll 6")
#define SL_TILE_ROWS 6

/* C = alpha A B + beta C, where A's entry (i, p) is A[i * row_step + p * column_step]. */
#define SL_DEFINE_PRODUCT(name, real, vector, mask, op, WIDTH)                                    \
    SL_AVX512 __attribute__((always_inline)) static inline void name##_tile(                      \
        const int n_vectors, ptrdiff_t m, ptrdiff_t n, ptrdiff_t k, real alpha, const real *A,    \
        ptrdiff_t row_step, ptrdiff_t column_step, const real *B, ptrdiff_t ldb, real beta,       \
        real *C, ptrdiff_t ldc)                                                                   \
    {                                                                                             \
        const mask last = (mask)((1u << (n - (n_vectors - 1) * WIDTH)) - 1), all = (mask)-1;      \
        const real *rows[SL_TILE_ROWS];                                                           \
        vector sums[SL_TILE_ROWS][4], b[4];                                                       \
        SL_UNROLL for (int i = 0; i < SL_TILE_ROWS; i++) {                                        \
            rows[i] = A + (i < m ? i : 0) * row_step;                                             \
            SL_UNROLL for (int v = 0; v < n_vectors; v++) sums[i][v] = _mm512_setzero_##op();     \
        }                                                                                         \
        for (ptrdiff_t p = 0; p < k; p++, B += ldb) {                                             \
            SL_UNROLL for (int v = 0; v < n_vectors; v++)                                         \
                b[v] = _mm512_maskz_loadu_##op(v < n_vectors - 1 ? all : last, B + v * WIDTH);    \
            SL_UNROLL for (int i = 0; i < SL_TILE_ROWS; i++) {                                    \
                const vector a = _mm512_set1_##op(rows[i][p * column_step]);                      \
                SL_UNROLL for (int v = 0; v < n_vectors; v++)                                     \
                    sums[i][v] = _mm512_fmadd_##op(a, b[v], sums[i][v]);                          \
            }                                                                                     \
        }                                                                                         \
        SL_UNROLL for (int i = 0; i < SL_TILE_ROWS; i++) {                                        \
            SL_UNROLL for (int v = 0; v < n_vectors; v++) {                                       \
                if (i >= m) continue;                                                             \
                const mask used = v < n_vectors - 1 ? all : last;                                 \
                real *c = C + i * ldc + v * WIDTH;                                                \
                vector sum = _mm512_mul_##op(_mm512_set1_##op(alpha), sums[i][v]);                \
                if (beta != 0)                                                                    \
                    sum = _mm512_fmadd_##op(_mm512_set1_##op(beta),                               \
                                            _mm512_maskz_loadu_##op(used, c), sum);               \
                _mm512_mask_storeu_##op(c, used, sum);                                            \
            }                                                                                     \
        }                                                                                         \
    }                                                                                             \
    SL_AVX512 static void name##_tiles(                                                           \
        ptrdiff_t m, ptrdiff_t n, ptrdiff_t k, real alpha, const real *A, ptrdiff_t row_step,     \
        ptrdiff_t column_step, const real *B, ptrdiff_t ldb, real beta, real *C, ptrdiff_t ldc)   \
    {                                                                                             \
        for (ptrdiff_t j = 0; j < n; j += 4 * WIDTH) {                                            \
            const ptrdiff_t width = n - j < 4 * WIDTH ? n - j : 4 * WIDTH;                        \
            for (ptrdiff_t i = 0; i < m; i += SL_TILE_ROWS) {                                     \
                if (width > 3 * WIDTH) name##_tile(4, SL_TILE_ARGUMENTS);                         \
                else if (width > 2 * WIDTH) name##_tile(3, SL_TILE_ARGUMENTS);                    \
                else if (width > WIDTH) name##_tile(2, SL_TILE_ARGUMENTS);                        \
                else name##_tile(1, SL_TILE_ARGUMENTS);                                           \
            }                                                                                     \
        }                                                                                         \
    }
#define SL_TILE_ARGUMENTS \
    m - i, width, k, alpha, A + i * row_step, row_step, column_step, B + j, ldb, beta, \
    C + i * ldc + j, ldc

SL_DEFINE_PRODUCT(sl_double, double, __m512d, __mmask8, pd, 8)
SL_DEFINE_PRODUCT(sl_float, float, __m512, __mmask16, ps, 16)

#define sl_product(...) (__builtin_cpu_supports("avx512f") && (sl_double_tiles(__VA_ARGS__), 1))
#define sl_product32(...) (__builtin_cpu_supports("avx512f") && (sl_float_tiles(__VA_ARGS__), 1))
#else
#define sl_product(...) 0
#define sl_product32(...) 0
#endif

#endif
