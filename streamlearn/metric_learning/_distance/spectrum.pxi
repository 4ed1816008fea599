"""The mirror image of a metric, as floor I + V' diag(values - floor) V.

The rows of V are the `rank` stored eigenvectors. The eigenvalue `floor` of all other directions is
kept once, so a new coordinate costs nothing. With many coordinates the tall product is deferred:
V = vectors basis', where a step adds one column to `basis` and turns only the small `vectors`.
The coordinates are the places of a `Coupling`. Any other dimension has the floor as its weight.
"""

cimport cython
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memmove, memset

from streamlearn._core cimport simd
from streamlearn._core.blas cimport gemm
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row
from streamlearn.linalg._rank_one cimport RankOne

import numpy as np

from streamlearn._core.arrays import capacity_for, grown
from streamlearn._core.layout import Array, Flag, Integer, Real

cdef double IN_SPAN = 1e-12  # a smaller part of u outside V is rounding
cdef double MOSTLY_OUTSIDE = 0.25  # with this share of |u|^2 outside V, one projection is enough
cdef double ILL_CONDITIONED = 1e3  # a squared length in `vectors` that calls for the product
cdef Py_ssize_t TIDY_EVERY = 512
cdef Py_ssize_t BLOCK = 64  # rows of the basis multiplied at a time


@cython.final
cdef class Spectrum(Part):
    FIELDS = (
        Real("floor", "divergence.lowest", "divergence.highest"),
        Integer("untidy_steps"),
        Flag("deferred"),
        Integer("rank", high="max_rank"),
        Integer("length", "rank", 2**16),
        Array("values", ("rank",), low="divergence.lowest", high="divergence.highest"),
        Array("vectors", ("rank", "length"), low=-1e6, high=1e6),
        Array("basis", ("n_basis_rows", "length"), low=-2, high=2),
    )

    def __init__(self, Divergence divergence, Coupling coupling, Py_ssize_t max_rank):
        self.divergence, self.coupling, self.max_rank = divergence, coupling, max_rank
        self.floor = divergence.identity
        self.solver = RankOne()
        self._hold(0, np.zeros(0), np.zeros((0, 0)), None)

    cdef int reserve(self, Py_ssize_t n) except -1:
        """Make room to widen to n coordinates."""
        if n <= self.n:
            return 0
        if not self.deferred and n > 4 * self.max_rank:
            return self._hold(n, self.values[:self.rank], np.eye(self.rank), self.eigenvectors().T)
        if n >= self.residual.shape[0]:
            vectors = np.asarray(self.vectors)[:self.rank, :self.length]
            basis = self.basis if self.deferred else None
            return self._hold(n, self.values[:self.rank], vectors, basis)
        return 0

    cdef void widen(self) noexcept:
        self.n = self.coupling.count
        if not self.deferred:
            self.length = self.n

    cdef int _hold(self, Py_ssize_t most, values, vectors, basis) except -1:
        """Take copies of these, with room for `most` coordinates. If it raises, nothing changes."""
        cdef bint deferred = basis is not None
        cdef Py_ssize_t rank = len(values), length = vectors.shape[1] if deferred else self.n
        cdef Py_ssize_t room = capacity_for(most), most_rank = min(room, self.max_rank) + 1
        cdef Py_ssize_t stride = max(2 * self.max_rank + 8, length) if deferred else room
        cdef double[:, ::1] small = np.zeros((4, most_rank))
        cdef double[:, ::1] wide_vectors = grown(vectors, most_rank, stride)
        cdef double[:, ::1] tall = grown(basis, room, stride) if deferred else np.zeros((0, stride))
        cdef double[::1] coordinates = np.zeros(stride), residual = np.zeros(room)
        cdef double[::1] scratch = np.zeros(most_rank * max(most_rank + stride, BLOCK))
        np.asarray(small)[0, :rank] = values
        self.solver.reserve(most_rank, stride)
        self.rank, self.length, self.deferred = rank, length, deferred
        self.values, self.weights, self.z, self.correction = small[0], small[1], small[2], small[3]
        self.vectors, self.basis = wide_vectors, tall
        self.coordinates, self.residual, self.scratch = coordinates, residual, scratch
        self._weigh()
        return 0

    cdef double form(self, Row u, double* coordinates, double* z, double* norms) noexcept nogil:
        """Return u'Mu. Write z = Vu, and u'u over the coupled and the other dimensions."""
        cdef const int* places = &self.coupling.places[0]
        cdef Py_ssize_t k, place
        cdef double inside = 0, form = 0, coupled = 0, others = 0
        if self.length:  # even an empty memset is slow on memory that has never been touched
            memset(coordinates, 0, self.length * sizeof(double))
        for k in range(u.nnz):
            place = places[u.slots[k]]
            if place == UNCOUPLED:
                others += u.values[k] * u.values[k]
                continue
            coupled += u.values[k] * u.values[k]
            if self.deferred:
                simd.axpy(self.length, u.values[k], &self.basis[place, 0], coordinates)
            else:
                coordinates[place] = u.values[k]
        simd.matvec(self.rank, self.length, &self.vectors[0, 0], self.vectors.shape[1],
                    coordinates, z)
        norms[0], norms[1] = coupled, others
        for k in range(self.rank):
            inside += z[k] * z[k]
            form += self.weights[k] * (z[k] * z[k])
        return self.completed(form, inside, coupled, others)

    cdef double completed(
        self, double form, double inside, double coupled, double others
    ) noexcept nogil:
        """u'Mu, from its part along the stored directions and u's squared lengths."""
        if self.rank < self.n and coupled > inside:
            others += coupled - inside
        return form + self.floor_weight * others

    cdef double project(self, Row u) noexcept nogil:
        """`form`, with its results kept for `add`."""
        cdef double[2] norms
        cdef double form = self.form(u, &self.coordinates[0], &self.z[0], norms)
        self.coupled_norm2, self.norm2 = norms[0], norms[0] + norms[1]
        return form

    cdef void add(self, Row u, double sigma) noexcept nogil:
        """Add sigma uu', for the u last projected. `shrink` must follow."""
        cdef double outside = 0
        if sigma == 0 or self.coupled_norm2 < 1e-290:
            return
        if self.rank < self.n:
            outside = self._extend_deferred(u) if self.deferred else self._extend()
        if outside > 0:
            self.z[self.rank] = outside
            self.values[self.rank] = self.floor
            self.rank += 1
        self.solver.update(self.rank, &self.values[0], &self.z[0], sigma,
                           &self.vectors[0, 0], self.length, self.vectors.shape[1])
        self.untidy_steps += 1
        if self.untidy_steps >= TIDY_EVERY:
            self._tidy()

    cdef double _extend(self) noexcept nogil:
        """Put the direction of u's part outside V in the next row; return that part's length."""
        cdef double* V = &self.vectors[0, 0]
        cdef double* new = &self.vectors[self.rank, 0]
        cdef Py_ssize_t stride = self.vectors.shape[1]
        cdef double outside
        memcpy(new, &self.coordinates[0], self.n * sizeof(double))
        simd.add_rows(self.rank, self.n, -1, V, stride, NULL, &self.z[0], new)
        if simd.dot(self.n, new, new) < MOSTLY_OUTSIDE * self.coupled_norm2:
            simd.matvec(self.rank, self.n, V, stride, new, &self.correction[0])
            simd.add_rows(self.rank, self.n, -1, V, stride, NULL, &self.correction[0], new)
            simd.axpy(self.rank, 1, &self.correction[0], &self.z[0])
        outside = sqrt(simd.dot(self.n, new, new))
        if outside <= IN_SPAN * sqrt(self.coupled_norm2):
            return 0
        simd.scale(self.n, 1 / outside, new)
        return outside

    cdef double _extend_deferred(self, Row u) noexcept nogil:
        """As `_extend`. The basis gains u itself, or its residual if u lies mostly inside V."""
        cdef Py_ssize_t j, stride = self.vectors.shape[1]
        cdef double* W = &self.vectors[0, 0]
        cdef double* new = &self.vectors[self.rank, 0]
        cdef double* residual = &self.residual[0]
        cdef double* overlap = &self.z[0]
        cdef const int* places = &self.coupling.places[0]
        cdef double norm2 = self.coupled_norm2, outside, norm
        if self.length == stride or _longest(self) > ILL_CONDITIONED:
            self._multiply_out()
        if norm2 - simd.dot(self.rank, overlap, overlap) >= MOSTLY_OUTSIDE * norm2:
            norm = sqrt(norm2)
            for j in range(u.nnz):
                if places[u.slots[j]] != UNCOUPLED:
                    self.basis[places[u.slots[j]], self.length] = u.values[j] / norm
        else:
            self.combination(overlap)
            simd.scale(self.n, -1, residual)
            for j in range(u.nnz):
                if places[u.slots[j]] != UNCOUPLED:
                    residual[places[u.slots[j]]] += u.values[j]
            norm2 = simd.dot(self.n, residual, residual)
            norm = sqrt(norm2)
            if norm <= 1e3 * IN_SPAN * sqrt(self.coupled_norm2):
                return 0
            memset(new, 0, self.length * sizeof(double))
            simd.add_rows(self.n, self.length, 1, &self.basis[0, 0], stride, NULL, residual, new)
            overlap = &self.correction[0]
            simd.matvec(self.rank, self.length, W, stride, new, overlap)
            if simd.dot(self.rank, overlap, overlap) > (1 - MOSTLY_OUTSIDE) * norm2:
                return 0
            simd.axpy(self.rank, 1, overlap, &self.z[0])
            for j in range(self.n):
                self.basis[j, self.length] = residual[j] / norm
        outside = sqrt(norm2 - simd.dot(self.rank, overlap, overlap))
        memset(new, 0, self.length * sizeof(double))
        simd.add_rows(self.rank, self.length, -1 / outside, W, stride, NULL, overlap, new)
        for j in range(self.rank):
            self.vectors[j, self.length] = 0
        new[self.length] = norm / outside
        self.length += 1
        return outside

    cdef void _multiply_out(self) noexcept nogil:
        """Make the basis the eigenvectors themselves."""
        cdef Py_ssize_t j, first = 0, rows, rank = self.rank, stride = self.basis.shape[1]
        cdef double* block = &self.scratch[0]
        while first < self.n:
            rows = min(BLOCK, self.n - first)
            gemm(False, True, rows, rank, self.length, 1.0, &self.basis[first, 0], stride,
                 &self.vectors[0, 0], stride, 0.0, block, max(rank, 1))
            for j in range(rows):
                memcpy(&self.basis[first + j, 0], block + j * rank, rank * sizeof(double))
                memset(&self.basis[first + j, rank], 0, (stride - rank) * sizeof(double))
            first += rows
        self.length = rank
        for j in range(rank):
            memset(&self.vectors[j, 0], 0, rank * sizeof(double))
            self.vectors[j, j] = 1

    cdef void _tidy(self) noexcept nogil:
        """One Newton-Schulz step, V = (3 I - VV') V / 2, which squares the orthogonality error."""
        cdef Py_ssize_t k, rank = self.rank, stride = self.vectors.shape[1]
        cdef double* V = &self.vectors[0, 0]
        cdef double* mix = &self.scratch[0]
        cdef double* old = mix + rank * rank
        self.untidy_steps = 0
        if self.deferred:
            self._multiply_out()
            gemm(True, False, rank, rank, self.n, -0.5, &self.basis[0, 0], stride,
                 &self.basis[0, 0], stride, 1.5, V, stride)
            return
        gemm(False, True, rank, rank, self.n, -0.5, V, stride, V, stride, 0.0, mix, rank)
        for k in range(rank):
            mix[k * rank + k] += 1.5
            memcpy(old + k * self.n, V + k * stride, self.n * sizeof(double))
        gemm(False, False, rank, self.n, rank, 1.0, mix, rank, old, self.n, 0.0, V, stride)

    cdef void shrink(self, double tau) noexcept nogil:
        """The proximal step. Directions that reach the floor, or exceed the rank, are dropped."""
        cdef Py_ssize_t k, weakest = 0
        self.floor = self.divergence.shrink(self.floor, tau)
        for k in range(self.rank - 1, -1, -1):
            self.values[k] = self.divergence.shrink(self.values[k], tau)
            if self.values[k] == self.floor:
                self._remove(k)
        if self.rank > self.max_rank:
            for k in range(self.rank):
                if fabs(self.values[k] - self.floor) < fabs(self.values[weakest] - self.floor):
                    weakest = k
            self._remove(weakest)
        self._weigh()

    cdef void _remove(self, Py_ssize_t k) noexcept nogil:
        cdef Py_ssize_t after = self.rank - 1 - k
        self.rank -= 1
        if after:
            memmove(&self.values[k], &self.values[k + 1], after * sizeof(double))
            memmove(&self.vectors[k, 0], &self.vectors[k + 1, 0],
                    after * self.vectors.shape[1] * sizeof(double))
        memset(&self.vectors[self.rank, 0], 0, self.vectors.shape[1] * sizeof(double))

    cdef void _weigh(self) noexcept nogil:
        cdef Py_ssize_t k
        self.floor_weight = self.divergence.weight(self.floor)
        for k in range(self.rank):
            self.weights[k] = self.divergence.weight(self.values[k])

    cdef void blend(self, Spectrum other, double share) noexcept nogil:
        """Move this share of the way to the other's M. Our own mirror image must be M itself."""
        cdef Row direction = Row(self.n, &self.coupling.members[0], NULL, self.n, self.n)
        cdef Py_ssize_t k
        self.floor += share * (other.floor_weight - self.floor)
        for k in range(self.rank):
            self.values[k] += share * (other.floor_weight - self.values[k])
        self.shrink(0)
        for k in range(other.rank):
            memset(&other.z[0], 0, other.rank * sizeof(double))
            other.z[k] = 1
            direction.values = other.combination(&other.z[0])
            self.project(direction)
            self.add(direction, share * (other.weights[k] - other.floor_weight))
            self.shrink(0)

    cdef double trace_with(self, const double* diagonal) noexcept nogil:
        """The trace of M times a diagonal matrix, over the coupled dimensions."""
        cdef Py_ssize_t j, k, rank = self.rank, stride = self.vectors.shape[1]
        cdef double* block = &self.scratch[0]
        cdef double entry, part, trace = 0
        for j in range(self.n):
            if self.deferred and j % BLOCK == 0:
                gemm(False, True, min(BLOCK, self.n - j), rank, self.length, 1.0, &self.basis[j, 0],
                     stride, &self.vectors[0, 0], stride, 0.0, block, max(rank, 1))
            entry = self.floor_weight
            for k in range(rank):
                part = block[j % BLOCK * rank + k] if self.deferred else self.vectors[k, j]
                entry += (self.weights[k] - self.floor_weight) * part * part
            trace += entry * diagonal[self.coupling.members[j]]
        return trace

    cdef const double* combination(self, const double* amounts) noexcept nogil:
        """V' amounts, which is left in `residual`."""
        cdef Py_ssize_t j, stride = self.vectors.shape[1]
        cdef double* mixed = &self.coordinates[0] if self.deferred else &self.residual[0]
        memset(mixed, 0, self.length * sizeof(double))
        simd.add_rows(self.rank, self.length, 1, &self.vectors[0, 0], stride, NULL, amounts, mixed)
        for j in range(self.n if self.deferred else 0):
            self.residual[j] = simd.dot(self.length, &self.basis[j, 0], mixed)
        return &self.residual[0]

    cdef void write_vectors(self, double* out) noexcept nogil:
        """Write V' as n rows of `rank`."""
        cdef Py_ssize_t j, k, stride = self.vectors.shape[1]
        if self.deferred:
            gemm(False, True, self.n, self.rank, self.length, 1.0, &self.basis[0, 0], stride,
                 &self.vectors[0, 0], stride, 0.0, out, max(self.rank, 1))
        else:
            for k in range(self.rank):
                for j in range(self.n):
                    out[j * self.rank + k] = self.vectors[k, j]

    def eigenvectors(self):
        cdef double[::1] columns = np.zeros(self.n * self.rank + 1)
        self.write_vectors(&columns[0])
        return np.asarray(columns)[:self.n * self.rank].reshape(self.n, self.rank).T

    def remade(self, double floor, directions, amounts):
        """A spectrum like this, of floor I + directions' diag(amounts) directions, for any rows."""
        cdef Spectrum new = Spectrum(self.divergence, self.coupling, self.max_rank)
        span, triangle = np.linalg.qr(directions.T)
        gaps, rotation = np.linalg.eigh(triangle * amounts @ triangle.T)
        kept = np.sort(np.argsort(-np.abs(gaps), kind="stable")[:self.max_rank])
        columns = span @ rotation[:, kept]
        new.n, new.floor, new.untidy_steps = self.n, floor, self.untidy_steps
        if self.deferred:
            new._hold(self.n, floor + gaps[kept], np.eye(len(kept)), columns)
        else:
            new._hold(self.n, floor + gaps[kept], columns.T, None)
        new.shrink(0)
        return new

    @property
    def n_basis_rows(self):
        return self.coupling.count * self.deferred

    cpdef int after_load(self, fields) except -1:
        self.n = self.coupling.count
        fits = self.rank <= self.n and (self.deferred or self.length == self.n)
        fields.require(fits, "vectors", "do not fit the features")
        vectors = np.asarray(self.vectors)[:self.rank, :self.length]
        basis = np.asarray(self.basis)[:self.n, :self.length] if self.deferred else None
        return self._hold(self.n, self.values[:self.rank], vectors, basis)


cdef double _longest(Spectrum spectrum) noexcept nogil:
    cdef Py_ssize_t k
    cdef double longest = 0
    cdef double* row
    for k in range(spectrum.rank):
        row = &spectrum.vectors[k, 0]
        longest = max(longest, simd.dot(spectrum.length, row, row))
    return longest
