"""Running means and covariances: all that squared loss needs to know of a stream."""

from libc.math cimport isnan
from libc.string cimport memcpy, memset

from streamlearn._core.blas cimport gemm
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport axpy

import numpy as np

from streamlearn._core.arrays import grown

cdef enum:
    BLOCK = 64  # rows folded in by one matrix product
    PANEL = 32  # rows of the lower triangle that one product fills


cdef class Moments:
    """Weighted moments of inputs x and outputs y. With a = the new row's share of the weight,

        d = x - mean,    S = (1 - a) (S + a d d'),    mean += a d.

    The means follow every row, and the covariances take the rows in blocks. NaN stands for the
    mean. Only the lower triangle of S is kept.
    """

    def __init__(self, double forgetting=1):
        self.forgetting = forgetting
        self.mean_x, self.mean_y, self.variances = np.zeros((3, 0))
        self.blank = np.zeros(0, np.uint8)
        self.square, self.cross, self.dx, self.dy = np.zeros((4, 0, 0))
        self.shares = np.zeros(BLOCK)
        self.reserve(0, 0)

    cpdef int reserve(self, Py_ssize_t n_inputs, Py_ssize_t n_outputs) except -1:
        cdef Py_ssize_t width = self.mean_x.shape[0], height = self.mean_y.shape[0]
        if max(n_inputs, 1) > width or max(n_outputs, 1) > height:
            if max(n_inputs, 1) > width:
                width = max(n_inputs, width + width // 4, 1)
                self.square = grown(self.square, width, width)
                self.blank = grown(self.blank, width)
                self.dx = grown(self.dx, BLOCK, width)
                self.mean_x = grown(self.mean_x, width)
            height = max(n_outputs, height, 1)
            self.cross = grown(self.cross, height, width)
            self.variances = grown(self.variances, height)
            self.dy = grown(self.dy, BLOCK, height)
            self.scaled = np.zeros((BLOCK, max(width, height)))
            self.mean_y = grown(self.mean_y, height)
        self.n_inputs, self.n_outputs = n_inputs, n_outputs
        return 0

    cdef void add(self, Row row, const double* y, double weight) noexcept nogil:
        """Add a row of positive weight, all of whose slots are below `n_inputs`."""
        cdef Py_ssize_t i, n = self.n_inputs
        cdef double* mean = &self.mean_x[0]
        cdef double* d
        cdef double share, gap
        if self.pending == BLOCK:
            self.flush()
        d = &self.dx[self.pending, 0]
        if row.nnz == n:
            memcpy(d, row.values, n * sizeof(double))
        else:
            memset(d, 0, n * sizeof(double))
            for i in range(row.nnz):
                d[row.slots[i]] = row.values[i]
        if self.n_blank or not self.count:
            _fill_blanks(self, d)
        for i in range(n):
            gap = d[i] - mean[i]
            d[i] = gap if gap == gap else 0
        self.total = self.forgetting * self.total + weight
        share = self.shares[self.pending] = weight / self.total
        axpy(n, share, d, mean)
        for i in range(self.n_outputs):
            self.dy[self.pending, i] = 0 if isnan(y[i]) else y[i] - self.mean_y[i]
            self.mean_y[i] += share * self.dy[self.pending, i]
        self.concentration = (1 - share) * (1 - share) * self.concentration + share * share
        self.pending += 1
        self.count += 1

    cdef void flush(self) noexcept nogil:
        """Fold in the rows that wait. When this happens changes the rounding."""
        self._fold(self.square, self.cross, self.variances)
        self.pending = 0

    cdef void _fold(
        self, double[:, ::1] square, double[:, ::1] cross, double[::1] variances
    ) noexcept nogil:
        cdef Py_ssize_t i, k, end, first = 0, n = self.n_inputs, p = self.pending
        cdef Py_ssize_t stride = self.scaled.shape[1]
        cdef double[BLOCK] factors
        cdef double kept = 1
        cdef double* scaled
        cdef const double* d
        if p == 0:
            return
        for i in range(p - 1, -1, -1):
            kept *= 1 - self.shares[i]
            factors[i] = kept * self.shares[i]
            scaled, d = &self.scaled[i, 0], &self.dx[i, 0]
            for k in range(n):
                scaled[k] = factors[i] * d[k]
        while first < n:
            end = n if n - first < PANEL + PANEL // 2 else first + PANEL
            gemm(
                True, False, end - first, end, p, 1.0, &self.scaled[0, first], stride,
                &self.dx[0, 0], self.dx.shape[1], kept, &square[first, 0], square.shape[1],
            )
            first = end
        for k in range(self.n_outputs):
            variances[k] *= kept
            for i in range(p):
                self.scaled[i, k] = factors[i] * self.dy[i, k]
                variances[k] += self.scaled[i, k] * self.dy[i, k]
        if n and self.n_outputs:
            gemm(
                True, False, self.n_outputs, n, p, 1.0, &self.scaled[0, 0], stride,
                &self.dx[0, 0], self.dx.shape[1], kept, &cross[0, 0], cross.shape[1],
            )

    def add_all(self, const double[:, ::1] X, const double[:, :] Y, const double[:] w):
        """`add` for each row of dense arrays."""
        cdef Py_ssize_t i, n = self.n_inputs
        cdef const double* x
        cdef const double[:, ::1] targets = np.ascontiguousarray(Y)
        if (X.shape[1], Y.shape[1], Y.shape[0], w.shape[0]) != (n, self.n_outputs, *[len(X)] * 2):
            raise ValueError("the rows do not fit the moments")
        with nogil:
            for i in range(X.shape[0]):
                x = &X[i, 0] if n else &self.mean_x[0]
                self.add(Row(n, NULL, x, n, n), &targets[i, 0], w[i])

    def assign(self, means, square, cross, variances):
        """Replace the inputs' means and all that `covariances` gives."""
        cdef Py_ssize_t n = self.n_inputs, k = self.n_outputs
        np.asarray(self.mean_x)[:n] = means
        np.asarray(self.square)[:n, :n] = square
        np.fill_diagonal(np.asarray(self.square)[:n, :n], np.maximum(square.diagonal(), 0))
        np.asarray(self.cross)[:k, :n] = cross
        np.asarray(self.variances)[:k] = variances
        self.pending = 0

    def means(self):
        """Of the inputs, and of the outputs."""
        return np.array(self.mean_x[:self.n_inputs]), np.array(self.mean_y[:self.n_outputs])

    def covariances(self):
        """New arrays: inputs by inputs, outputs by inputs, and the outputs' variances.

        An input that is constant up to rounding has exact zeros.
        """
        cdef Py_ssize_t i, j, tile, first, n = self.n_inputs
        cdef double[:, ::1] square = np.empty((n, n))
        cdef double[:, ::1] cross = np.asarray(self.cross)[:self.n_outputs, :n].copy()
        cdef double[::1] variances = np.array(self.variances[:self.n_outputs])
        with nogil:
            for i in range(n):
                j = min(i + 2 * PANEL, n)  # as far as a panel reaches
                memcpy(&square[i, 0], &self.square[i, 0], j * sizeof(double))
            self._fold(square, cross, variances)
            for tile in range((n + PANEL - 1) // PANEL):
                first = tile * PANEL
                for j in range(min(first + PANEL, n)):
                    for i in range(max(first, j + 1), min(first + PANEL, n)):
                        square[j, i] = square[i, j]
            for i in range(n):
                if square[i, i] <= max(1e-26 * self.mean_x[i] * self.mean_x[i], 1e-200):
                    square[i, :] = 0
                    square[:, i] = 0
                    cross[:, i] = 0
        return np.asarray(square), np.asarray(cross), np.asarray(variances)

    def forget(self, slots):
        """Reset these inputs to those of a feature that has always been zero."""
        for buffer in [<object>self.mean_x, self.blank, self.square]:
            np.asarray(buffer)[slots] = 0
        for buffer in [<object>self.square, self.cross, self.dx]:
            np.asarray(buffer)[:, slots] = 0
        self.n_blank = np.count_nonzero(self.blank)

    def pool(self, Moments base, parts):
        """Become the moments of all that `parts` have added to `base`, which may be None.

        `parts` holds (moments, inputs, outputs): the positions here of each one's own. The base's
        positions are its own. An input that a part lacks was zero in its rows.
        """
        faded = [self.forgetting ** (m.count - base.count) if base else 0 for m, _, _ in parts]
        terms = [(1.0, *part) for part in parts]
        if base is not None:
            inputs, outputs = np.arange(base.n_inputs), np.arange(base.n_outputs)
            terms.append((np.prod(faded) - sum(faded), base, inputs, outputs))
            self.count = base.count * (1 - len(parts))
        self.count += sum([m.count for m, _, _ in parts])
        total = sum([times * m.total for times, m, _, _ in terms])
        if self.count <= 0 or not total > 0:
            self.count = 0
            return
        means = np.zeros((len(terms), self.n_inputs + self.n_outputs))
        shares = np.array([times * m.total / total for times, m, _, _ in terms])
        for mean, (_, m, inputs, outputs) in zip(means, terms):
            mean[inputs], mean[self.n_inputs + outputs] = m.means()
        centre = means[0] + shares @ (means - means[0])
        square = np.asarray(self.square)[:self.n_inputs, :self.n_inputs]
        cross = np.asarray(self.cross)[:self.n_outputs, :self.n_inputs]
        variances = np.asarray(self.variances)[:self.n_outputs]
        for share, gap, (times, m, inputs, outputs) in zip(shares, means - centre, terms):
            own = m.covariances()
            dx, dy = gap[:self.n_inputs], gap[self.n_inputs:]
            square[np.ix_(inputs, inputs)] += share * own[0]
            cross[np.ix_(outputs, inputs)] += share * own[1]
            variances[outputs] += share * own[2]
            square += np.outer(share * dx, dx)
            cross += np.outer(share * dy, dx)
            variances += share * dy * dy
            self.concentration += share * m.total / total * m.concentration
        np.fill_diagonal(square, np.maximum(square.diagonal(), 0))
        np.maximum(variances, 0, out=variances)
        np.asarray(self.mean_x)[:self.n_inputs] = centre[:self.n_inputs]
        np.asarray(self.mean_y)[:self.n_outputs] = centre[self.n_inputs:]
        self.total = total
        self.concentration = min(max(self.concentration, 1.0 / self.count), 1)

    cpdef dict dump(self):
        cdef Py_ssize_t n = self.n_inputs, k = self.n_outputs
        mean_x, mean_y = self.means()
        return {
            "total": self.total,
            "concentration": self.concentration,
            "count": self.count,
            "mean_x": mean_x,
            "mean_y": mean_y,
            "blank": np.array(self.blank[:n]),
            "square": np.asarray(self.square)[:n, :n][np.tri(n, dtype=bool)],
            "cross": np.array(self.cross[:k, :n]),
            "variances": np.array(self.variances[:k]),
            "shares": np.array(self.shares[:self.pending]),
            "dx": np.array(self.dx[:self.pending, :n]),
            "dy": np.array(self.dy[:self.pending, :k]),
        }

    cpdef int load(self, fields, Py_ssize_t n_inputs, Py_ssize_t n_outputs) except -1:
        cdef Py_ssize_t n = n_inputs, k = n_outputs
        triangle = fields.array("square", (n * (n + 1) // 2,))
        cross = fields.array("cross", (k, n))
        shares = fields.array("shares", (None,), low=0, high=1)
        fields.require(len(shares) <= BLOCK, "shares", "are too many")
        self.reserve(n, k)
        self.pending = len(shares)
        self.total = fields.real("total", 0)
        self.count = fields.integer("count")
        self.concentration = fields.real("concentration", 1e-30 if self.count else 0, 1.001)
        square = np.asarray(self.square)[:n, :n]
        square[np.tri(n, dtype=bool)] = triangle
        fields.require((square.diagonal() >= 0).all(), "square", "has a negative variance")
        np.asarray(self.cross)[:k, :n] = cross
        np.asarray(self.shares)[:self.pending] = shares
        np.asarray(self.mean_x)[:n] = fields.array("mean_x", (n,))
        np.asarray(self.mean_y)[:k] = fields.array("mean_y", (k,))
        np.asarray(self.blank)[:n] = fields.array("blank", (n,), np.uint8, high=1)
        np.asarray(self.variances)[:k] = fields.array("variances", (k,), low=0)
        np.asarray(self.dx)[:self.pending, :n] = fields.array("dx", (self.pending, n))
        np.asarray(self.dy)[:self.pending, :k] = fields.array("dy", (self.pending, k))
        self.n_blank = np.count_nonzero(self.blank)
        return 0


cdef void _fill_blanks(Moments moments, const double* x) noexcept nogil:
    """An input missing from the first row on has no mean yet: its first value becomes the mean."""
    cdef Py_ssize_t i
    moments.n_blank = 0
    for i in range(moments.n_inputs):
        if moments.blank[i] or not moments.count:
            moments.blank[i] = isnan(x[i]) != 0
            moments.n_blank += moments.blank[i]
            if not moments.blank[i]:
                moments.mean_x[i] = x[i]
