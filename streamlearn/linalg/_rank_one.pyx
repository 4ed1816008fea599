"""The eigendecomposition of V' (diag(d) + sigma zz') V, from that of V' diag(d) V.

Bunch, Nielsen and Sorensen, "Rank-one modification of the symmetric eigenproblem" (1978), with
the eigenvectors of Gu and Eisenstat (1994). Eigenvectors are rows here.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs, frexp, hypot, ldexp, sqrt
from libc.string cimport memcpy

from streamlearn._core cimport simd
from streamlearn._core.blas cimport gemm, laed4

from concurrent.futures import ThreadPoolExecutor

import numpy as np


cdef extern from "streamlearn/linalg/secular.h" nogil:
    enum: SL_LANES
    void sl_secular_roots(
        Py_ssize_t n, Py_ssize_t first, Py_ssize_t last, const double* d, const double* w,
        int sweeps, double* pole, double* offset,
    ) noexcept
    void sl_secular_weights(
        Py_ssize_t n, const double* d, const double* pole, const double* offset, double* z
    ) noexcept
    void sl_secular_vectors(
        Py_ssize_t n, const double* d, const double* z, const double* pole, const double* offset,
        double* q, Py_ssize_t step,
    ) noexcept

cdef double NEGLIGIBLE = 4 * DBL_EPSILON  # against the norm of the matrix, which is scaled to 1
cdef int BISECTIONS = 200  # enough to settle any root without interpolation


cdef inline Py_ssize_t _padded(Py_ssize_t n) noexcept nogil:
    return (n + SL_LANES - 1) // SL_LANES * SL_LANES


cdef inline Py_ssize_t _pitch(Py_ssize_t length) noexcept nogil:
    """An odd number of cache lines a row, so that a column's lines do not evict each other."""
    return _padded(length) | SL_LANES


@cython.final
cdef class RankOne:
    """Workspace for updates. A root still open after `sweeps` goes to LAPACK, in `fallbacks`."""

    def __cinit__(self):
        self.sweeps = 16

    cdef int reserve(self, Py_ssize_t rank, Py_ssize_t length) except -1:
        rank = _padded(max(rank, 1))
        self._memory = np.empty(rank * (7 + rank + _pitch(length)) + SL_LANES)
        self.poles = &self._memory[0]
        self.poles += -(<size_t>self.poles // sizeof(double)) % SL_LANES  # onto a cache line
        self.weights = self.poles + rank
        self.squares = self.weights + rank
        self.root_poles = self.squares + rank
        self.root_offsets = self.root_poles + rank
        self.scratch = self.root_offsets + rank
        self.rotation = self.scratch + rank
        self.old_vectors = self.rotation + rank * rank
        self.order = <int*>(self.old_vectors + rank * _pitch(length))
        self.source = self.order + rank
        return 0

    cdef void update(
        self, Py_ssize_t rank, double* d, double* z, double sigma,
        double* vectors, Py_ssize_t length, Py_ssize_t stride,
    ) noexcept nogil:
        """Update d and the vectors in place, and spoil z. The order of d is free, in and out."""
        if self._normalise(rank, d, z, sigma):
            self._deflate(rank, d, z, vectors, length, stride)
            self._solve(0, self.n_kept)
            self._rotate(rank, d, vectors, length, stride)

    cdef bint _normalise(self, Py_ssize_t rank, double* d, double* z, double sigma) noexcept nogil:
        """Reduce to diag(d) + zz' of norm near 1, sorted by `order`. False if nothing changes."""
        cdef Py_ssize_t i, j
        cdef double largest_z = 0, largest_d = 0, strength
        cdef int exponent
        for i in range(rank):
            largest_z = max(largest_z, fabs(z[i]))
            largest_d = max(largest_d, fabs(d[i]))
        strength = fabs(sigma) * largest_z * largest_z
        if strength == 0:
            return False
        for i in range(rank):
            z[i] /= largest_z
        frexp(max(largest_d, strength * simd.dot(rank, z, z)), &exponent)
        self.unit = ldexp(1, min(max(exponent, -1000), 1000))  # a power of two scales exactly
        self.sign = copysign(1, sigma)
        simd.scale(rank, sqrt(strength / self.unit), z)
        for i in range(rank):  # an insertion sort, as the last update left d nearly ascending
            j = i
            while j and d[self.order[j - 1]] > d[i]:
                self.order[j] = self.order[j - 1]
                j -= 1
            self.order[j] = i
        simd.scale(rank, self.sign / self.unit, d)
        return True

    cdef void _deflate(
        self, Py_ssize_t rank, double* d, double* z,
        const double* vectors, Py_ssize_t length, Py_ssize_t stride,
    ) noexcept nogil:
        """Gather in `old_vectors` the rows that the update mixes, then those it leaves alone.

        `source` says where each came from.
        """
        cdef Py_ssize_t step, i, last, kept = 0, dropped = rank, pitch = _pitch(length)
        cdef double* old = self.old_vectors
        cdef double norm = sqrt(simd.dot(rank, z, z)), gap, radius, cosine, sine
        for step in range(rank):
            i = self.order[step if self.sign > 0 else rank - 1 - step]
            if norm * fabs(z[i]) <= NEGLIGIBLE:
                dropped -= 1
                self.source[dropped] = i
                memcpy(old + dropped * pitch, vectors + i * stride, length * sizeof(double))
                continue
            if kept:
                last = self.source[kept - 1]
                gap = d[i] - d[last]
                if fabs(gap * z[i] * z[last]) <= NEGLIGIBLE * (z[i] * z[i] + z[last] * z[last]):
                    # Two poles too close to tell apart: rotate all of z onto the second.
                    radius = hypot(z[i], z[last])
                    cosine, sine = z[i] / radius, z[last] / radius
                    d[last] += gap * sine * sine
                    d[i] -= gap * sine * sine
                    z[i] = radius
                    dropped -= 1
                    self.source[kept - 1], self.source[dropped] = i, last
                    _turn(
                        length, old + (kept - 1) * pitch, vectors + i * stride,
                        old + dropped * pitch, cosine, sine,
                    )
                    continue
            self.source[kept] = i
            memcpy(old + kept * pitch, vectors + i * stride, length * sizeof(double))
            kept += 1
        self.n_kept = kept
        for i in range(_padded(kept)):
            self.poles[i] = d[self.source[i]] if i < kept else 1e300
            self.weights[i] = z[self.source[i]] if i < kept else 0
            self.squares[i] = self.weights[i] * self.weights[i]

    cdef void _solve(self, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        if self.n_kept == 1:
            self.root_poles[0] = self.poles[0]
            self.root_offsets[0] = self.squares[0]
        else:
            sl_secular_roots(
                self.n_kept, first, last, self.poles, self.squares,
                self.sweeps if self.n_kept > 2 else BISECTIONS,
                self.root_poles, self.root_offsets,
            )

    cdef void _rescue(self) noexcept nogil:
        """Give the roots that did not settle to LAPACK, and bisect if that fails too."""
        cdef Py_ssize_t i, j, n = self.n_kept
        cdef double* direction = self.scratch
        cdef double* gaps = self.rotation
        cdef double rho
        for i in range(n):
            if self.root_offsets[i] != 0:
                continue
            self.fallbacks += 1
            rho = simd.dot(n, self.weights, self.weights)
            for j in range(n):
                direction[j] = self.weights[j] / sqrt(rho)
            if n > 2 and laed4(n, i, self.poles, direction, rho, gaps) == 0:
                j = i + 1 if i + 1 < n and fabs(gaps[i + 1]) < fabs(gaps[i]) else i
                self.root_poles[i] = self.poles[j]
                self.root_offsets[i] = -gaps[j]
            else:
                sl_secular_roots(
                    n, i, i + 1, self.poles, self.squares, BISECTIONS,
                    self.root_poles, self.root_offsets,
                )

    cdef void _rotate(
        self, Py_ssize_t rank, double* d, double* vectors, Py_ssize_t length, Py_ssize_t stride
    ) noexcept nogil:
        """Write the new eigenpairs, ascending, followed by the deflated ones."""
        cdef Py_ssize_t i, n = self.n_kept, width = _padded(n), pitch = _pitch(length)
        cdef double* old = self.old_vectors
        cdef double* rotation = self.rotation
        cdef bint ascending = self.sign > 0
        self._rescue()
        sl_secular_weights(n, self.poles, self.root_poles, self.root_offsets, self.weights)
        sl_secular_vectors(
            n, self.poles, self.weights, self.root_poles, self.root_offsets,
            rotation if ascending else rotation + (n - 1) * width, width if ascending else -width,
        )
        for i in range(rank):
            self.scratch[i] = d[self.source[i]]
        gemm(False, False, n, length, n, 1.0, rotation, width, old, pitch, 0.0, vectors, stride)
        for i in range(n):
            d[i if ascending else n - 1 - i] = self.root_poles[i] + self.root_offsets[i]
        for i in range(n, rank):
            memcpy(vectors + i * stride, old + i * pitch, length * sizeof(double))
            d[i] = self.scratch[i]
        simd.scale(rank, self.sign * self.unit, d)

    def updated(
        self, const double[::1] w, const double[:, ::1] vectors, const double[::1] u, double sigma,
        int n_threads,
    ):
        """New eigenvalues, ascending, and vectors, with sigma uu' added. None if not finite."""
        cdef Py_ssize_t i, rank = vectors.shape[0], length = vectors.shape[1]
        cdef double size = 0, root = sqrt(fabs(sigma))
        if w.shape[0] != rank or u.shape[0] != length or rank == 0:
            raise ValueError("the eigenvalues, the vectors and u do not fit together")
        self.reserve(rank, length)
        values, rows = np.empty(rank), np.empty((rank, length))
        cdef double[::1] d = values
        cdef double[:, ::1] out = rows
        cdef double* z = self.scratch  # free until the deflation has read z
        with nogil:
            simd.matvec(rank, length, &vectors[0, 0], length, &u[0], z)
            for i in range(rank):
                d[i] = w[i]
                size += (root * z[i]) * (root * z[i]) + fabs(d[i]) / rank
            if not size < 1e305:
                with gil:
                    return None
            if self._normalise(rank, &d[0], z, sigma):
                self._deflate(rank, &d[0], z, &vectors[0, 0], length, length)
                if n_threads > 1 and self.n_kept > SL_LANES:
                    with gil:
                        self._solve_on_threads(n_threads)
                else:
                    self._solve(0, self.n_kept)
                self._rotate(rank, &d[0], &out[0, 0], length, length)
            else:
                memcpy(&out[0, 0], &vectors[0, 0], rank * length * sizeof(double))
        for i in range(1, rank):
            if d[i] < d[i - 1]:
                order = np.argsort(values, kind="stable")
                return values[order], rows[order]
        return values, rows

    def _solve_on_threads(self, Py_ssize_t n_threads):
        # Shares are whole blocks of lanes, so each root is found exactly as on one thread.
        share = _padded((self.n_kept + n_threads - 1) // n_threads)
        with ThreadPoolExecutor(n_threads - 1) as pool:
            for first in range(share, self.n_kept, share):
                pool.submit(self._solve_share, first, share)
            self._solve_share(0, share)

    def _solve_share(self, Py_ssize_t first, Py_ssize_t share):
        with nogil:
            self._solve(first, min(first + share, self.n_kept))


cdef inline void _turn(
    Py_ssize_t n, double* kept, const double* new, double* dropped, double cosine, double sine
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        dropped[i], kept[i] = cosine * kept[i] - sine * new[i], sine * kept[i] + cosine * new[i]
