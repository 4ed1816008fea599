/* Small matrix products in SIMD registers.
 *
 * A learner multiplies matrices that already sit in cache, thousands of times a second. At those
 * sizes BLAS spends much of a call on packing, so where the processor has AVX-512, or AVX2 and FMA,
 * the product is done in place, six rows by a few vectors at a time. Both sum in the same order,
 * and so agree bit for bit. `sl_product` and `sl_product32` return 0 if they cannot run.
 */
#ifndef STREAMLEARN_PRODUCT_H
#define STREAMLEARN_PRODUCT_H

#include <stddef.h>

#if defined(__x86_64__) && defined(__GNUC__) && !defined(SL_PORTABLE)
#include <immintrin.h>

#define SL_UNROLL _Pragma("GCC unroll 6")
#define SL_TILE_ROWS 6

/* For each width: its instruction set, the vectors in a row of a tile, and how to read or write
 * only the first n lanes. */
#define SL_TARGET_512 __attribute__((target("avx512f")))
#define SL_VECTORS_512 4
#define SL_LOAD_512(op, from, n) _mm512_maskz_loadu_##op((1u << (n)) - 1, from)
#define SL_STORE_512(op, to, n, value) _mm512_mask_storeu_##op(to, (1u << (n)) - 1, value)

#define SL_TARGET_256 __attribute__((target("avx2,fma")))
#define SL_VECTORS_256 2
#define SL_LOAD_256(op, from, n) _mm256_maskload_##op(from, SL_FIRST_BYTES((n) * sizeof *(from)))
#define SL_STORE_256(op, to, n, value) \
    _mm256_maskstore_##op(to, SL_FIRST_BYTES((n) * sizeof *(to)), value)
#define SL_FIRST_BYTES(count) \
    _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28))

/* C = alpha A B + beta C, where A's entry (i, p) is A[i * row_step + p * column_step]. */
#define SL_DEFINE_PRODUCT(name, real, vector, op, BITS, WIDTH)                                    \
    SL_TARGET_##BITS __attribute__((always_inline)) static inline void name##_tile(               \
        const int n_vectors, const int ragged, ptrdiff_t m, ptrdiff_t n, ptrdiff_t k, real alpha, \
        const real *A, ptrdiff_t row_step, ptrdiff_t column_step, const real *B, ptrdiff_t ldb,   \
        real beta, real *C, ptrdiff_t ldc)                                                        \
    {                                                                                             \
        const int n_whole = n_vectors - ragged, rest = n - n_whole * WIDTH;                       \
        const real *rows[SL_TILE_ROWS];                                                           \
        vector sums[SL_TILE_ROWS][4], b[4];                                                       \
        SL_UNROLL for (int i = 0; i < SL_TILE_ROWS; i++) {                                        \
            rows[i] = A + (i < m ? i : 0) * row_step;                                             \
            SL_UNROLL for (int v = 0; v < n_vectors; v++) sums[i][v] = (vector){0};               \
        }                                                                                         \
        for (ptrdiff_t p = 0; p < k; p++, B += ldb) {                                             \
            SL_UNROLL for (int v = 0; v < n_vectors; v++)                                         \
                b[v] = v < n_whole ? _mm##BITS##_loadu_##op(B + v * WIDTH)                        \
                                   : SL_LOAD_##BITS(op, B + v * WIDTH, rest);                     \
            SL_UNROLL for (int i = 0; i < SL_TILE_ROWS; i++) {                                    \
                const vector a = _mm##BITS##_set1_##op(rows[i][p * column_step]);                 \
                SL_UNROLL for (int v = 0; v < n_vectors; v++)                                     \
                    sums[i][v] = _mm##BITS##_fmadd_##op(a, b[v], sums[i][v]);                     \
            }                                                                                     \
        }                                                                                         \
        SL_UNROLL for (int i = 0; i < SL_TILE_ROWS; i++) {                                        \
            SL_UNROLL for (int v = 0; v < n_vectors; v++) {                                       \
                if (i >= m) continue;                                                             \
                real *c = C + i * ldc + v * WIDTH;                                                \
                vector sum = alpha * sums[i][v];                                                  \
                if (beta != 0)                                                                    \
                    sum = _mm##BITS##_fmadd_##op(                                                 \
                        _mm##BITS##_set1_##op(beta),                                              \
                        v < n_whole ? _mm##BITS##_loadu_##op(c) : SL_LOAD_##BITS(op, c, rest),    \
                        sum);                                                                     \
                if (v < n_whole) _mm##BITS##_storeu_##op(c, sum);                                 \
                else SL_STORE_##BITS(op, c, rest, sum);                                           \
            }                                                                                     \
        }                                                                                         \
    }                                                                                             \
    SL_TARGET_##BITS static int name(                                                             \
        ptrdiff_t m, ptrdiff_t n, ptrdiff_t k, real alpha, const real *A, ptrdiff_t row_step,     \
        ptrdiff_t column_step, const real *B, ptrdiff_t ldb, real beta, real *C, ptrdiff_t ldc)   \
    {                                                                                             \
        const int most = SL_VECTORS_##BITS;                                                       \
        for (ptrdiff_t j = 0; j < n; j += most * WIDTH) {                                         \
            for (ptrdiff_t i = 0; i < m; i += SL_TILE_ROWS) {                                     \
                if (n - j >= most * WIDTH) name##_tile(most, 0, SL_TILE_ARGUMENTS);               \
                else if (most > 3 && n - j > 3 * WIDTH) name##_tile(4, 1, SL_TILE_ARGUMENTS);     \
                else if (most > 2 && n - j > 2 * WIDTH) name##_tile(3, 1, SL_TILE_ARGUMENTS);     \
                else if (n - j > WIDTH) name##_tile(2, 1, SL_TILE_ARGUMENTS);                     \
                else name##_tile(1, 1, SL_TILE_ARGUMENTS);                                        \
            }                                                                                     \
        }                                                                                         \
        return 1;                                                                                 \
    }
#define SL_TILE_ARGUMENTS \
    m - i, n - j, k, alpha, A + i * row_step, row_step, column_step, B + j, ldb, beta, \
    C + i * ldc + j, ldc

SL_DEFINE_PRODUCT(sl_double_512, double, __m512d, pd, 512, 8)
SL_DEFINE_PRODUCT(sl_double_256, double, __m256d, pd, 256, 4)
SL_DEFINE_PRODUCT(sl_float_512, float, __m512, ps, 512, 16)
SL_DEFINE_PRODUCT(sl_float_256, float, __m256, ps, 256, 8)

/* Past 256 cubed, BLAS's packing pays for itself against AVX2. */
#define SL_WIDEST(name, m, n, k, ...)                                                             \
    (__builtin_cpu_supports("avx512f")                                                            \
         ? name##_512(m, n, k, __VA_ARGS__)                                                       \
         : __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")                        \
               && (m) * (n) * (k) <= 1 << 24 && name##_256(m, n, k, __VA_ARGS__))
#define sl_product(...) SL_WIDEST(sl_double, __VA_ARGS__)
#define sl_product32(...) SL_WIDEST(sl_float, __VA_ARGS__)
#else
#define sl_product(...) 0
#define sl_product32(...) 0
#endif

#endif
