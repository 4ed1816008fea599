"""Running means and covariances: all that squared loss needs to know of a stream."""

from libc.math cimport isnan
from libc.string cimport memcpy, memset

from streamlearn._core.blas cimport gemm
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport axpy

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.optim._gram import Gram

cdef enum:
    BLOCK = 64  # rows folded in by one matrix product
    PANEL = 32  # rows of the lower triangle that one product fills
    LONGEST_RUN = 32  # of inputs that `transform` takes together

cdef double FOLD_WORK = 1 << 27  # fewer rows are folded at once if they would take more than this


cdef class Moments:
    """Weighted moments of inputs x and outputs y. With a = the new row's share of the weight,

        d = x - mean,    S = (1 - a) (S + a d d'),    mean += a d.

    The means follow every row, and the covariances take the rows in blocks. NaN stands for the
    mean. Only the lower triangle of S is kept.

    With `keeps_rows` there is no S: all the d's wait, which takes less room while there are fewer
    rows than inputs. The owner then makes room for each row, or calls `give_up_rows`.
    """

    def __init__(self, double forgetting=1, bint keeps_rows=False):
        self.forgetting, self.keeps_rows = forgetting, keeps_rows
        self.mean_x, self.mean_y, self.variances, self.unseen = np.zeros((4, 0))
        self.blank = np.zeros(0, np.uint8)
        self.square, self.cross, self.dx, self.dy = np.zeros((4, 0, 0))
        self.shares = np.zeros(0)
        self.reserve(0, 0)

    cpdef int make_room(
        self, Py_ssize_t n_inputs, Py_ssize_t n_outputs, Py_ssize_t n_rows=0
    ) except -1:
        """Grow the buffers, and change nothing else. `n_rows` may then wait at once."""
        cdef Py_ssize_t width = self.mean_x.shape[0], height = self.mean_y.shape[0]
        cdef Py_ssize_t depth = self.shares.shape[0]
        if max(n_inputs, 1) <= width and n_outputs <= height and n_rows <= depth:
            return 0
        square = self.square
        if max(n_inputs, 1) > width:
            width = max(n_inputs, width + width // 4, 1)
            if not self.keeps_rows:
                square = grown(self.square, width, width)
        height = max(n_outputs, height, 1)
        depth = max(n_rows, 2 * depth if n_rows > depth else depth, 1 if self.keeps_rows else BLOCK)
        buffers = (
            square, grown(self.cross, height, width), grown(self.variances, height),
            grown(self.dx, depth, width), grown(self.dy, depth, height), grown(self.shares, depth),
            grown(self.mean_x, width), grown(self.mean_y, height), grown(self.blank, width),
            grown(self.unseen, width), np.empty((min(depth, BLOCK), max(width, height))),
        )
        (
            self.square, self.cross, self.variances, self.dx, self.dy, self.shares, self.mean_x,
            self.mean_y, self.blank, self.unseen, self.scaled,
        ) = buffers
        return 0

    cdef void widen(self, Py_ssize_t n_inputs, Py_ssize_t n_outputs) noexcept:
        self.n_inputs, self.n_outputs = n_inputs, n_outputs

    cpdef int reserve(self, Py_ssize_t n_inputs, Py_ssize_t n_outputs) except -1:
        self.make_room(n_inputs, n_outputs)
        self.widen(n_inputs, n_outputs)
        return 0

    cpdef int give_up_rows(self) except -1:
        """From now on keep covariances."""
        cdef Py_ssize_t width = self.mean_x.shape[0]
        if self.keeps_rows:
            self.make_room(self.n_inputs, self.n_outputs, BLOCK)
            dx, dy = np.zeros((BLOCK, width)), np.zeros((BLOCK, self.dy.shape[1]))
            shares = np.zeros(BLOCK)
            self.square, self.keeps_rows = np.zeros((width, width)), False
            with nogil:
                self.flush()
            self.dx, self.dy, self.shares = dx, dy, shares
        return 0

    cdef bint has_room(self) noexcept nogil:
        """For one more row."""
        return not self.keeps_rows or self.pending < self.shares.shape[0]

    def copy(self):
        cdef Moments twin = Moments.__new__(Moments)
        twin.n_inputs, twin.n_outputs, twin.n_blank = self.n_inputs, self.n_outputs, self.n_blank
        twin.forgetting, twin.keeps_rows = self.forgetting, self.keeps_rows
        twin.total, twin.concentration = self.total, self.concentration
        twin.count, twin.pending = self.count, self.pending
        twin.mean_x, twin.mean_y = self.mean_x.copy(), self.mean_y.copy()
        twin.square, twin.cross = np.array(self.square), self.cross.copy()
        twin.dx, twin.dy, twin.shares = self.dx.copy(), self.dy.copy(), self.shares.copy()
        twin.variances, twin.blank = self.variances.copy(), self.blank.copy()
        twin.unseen, twin.scaled = self.unseen.copy(), np.empty_like(self.scaled)
        return twin

    cdef void add(self, Row row, const double* y, double weight) noexcept nogil:
        """Add a row of positive weight, all of whose slots are below `n_inputs`."""
        cdef Py_ssize_t i, n = self.n_inputs
        cdef double* mean = &self.mean_x[0]
        cdef double* d
        cdef double share, gap
        if self.pending >= _block(self):
            self.flush()
        d = &self.dx[self.pending, 0]
        if row.nnz == n:
            memcpy(d, row.values, n * sizeof(double))
        else:
            memset(d, 0, n * sizeof(double))
            for i in range(row.nnz):
                d[row.slots[i]] = row.values[i]
        if self.n_blank or not self.count:
            _fill_blanks(self, d, weight)
        for i in range(n):
            gap = d[i] - mean[i]
            d[i] = gap if gap == gap else 0
        self.total = self.forgetting * self.total + weight
        share = self.shares[self.pending] = weight / self.total
        axpy(n, share, d, mean)
        for i in range(n if self.n_blank else 0):
            if self.unseen[i] > 0:  # the rows that lacked it have no say in its mean
                mean[i] += (weight / max(self.total - self.unseen[i], weight) - share) * d[i]
        for i in range(self.n_outputs):
            self.dy[self.pending, i] = 0 if isnan(y[i]) else y[i] - self.mean_y[i]
            self.mean_y[i] += share * self.dy[self.pending, i]
        self.concentration = (1 - share) * (1 - share) * self.concentration + share * share
        self.pending += 1
        self.count += 1

    cdef void flush(self) noexcept nogil:
        """Fold in the rows that wait. When this happens changes the rounding."""
        if not self.keeps_rows:
            self._fold(self.square, self.cross, self.variances)
            self.pending = 0

    cdef void _fold(
        self, double[:, ::1] square, double[:, ::1] cross, double[::1] variances
    ) noexcept nogil:
        cdef Py_ssize_t start = 0
        while start < self.pending:
            _fold_block(self, start, min(self.pending - start, BLOCK), square, cross, variances)
            start += BLOCK

    def add_all(self, const double[:, ::1] X, const double[:, :] Y, const double[:] w):
        """`add` for each row of dense arrays that has any weight."""
        cdef Py_ssize_t i, n = self.n_inputs
        cdef const double* x
        cdef const double[:, ::1] targets = np.ascontiguousarray(Y)
        if (X.shape[1], Y.shape[1], Y.shape[0], w.shape[0]) != (n, self.n_outputs, *[len(X)] * 2):
            raise ValueError("the rows do not fit the moments")
        if self.keeps_rows:
            self.make_room(n, self.n_outputs, self.pending + X.shape[0])
        with nogil:
            for i in range(X.shape[0]):
                x = &X[i, 0] if n else &self.mean_x[0]
                if w[i] > 0:
                    self.add(Row(n, NULL, x, n, n), &targets[i, 0], w[i])

    def fade(self, double kept):
        """Multiply the weight of all the rows so far."""
        self.total *= kept
        np.asarray(self.unseen)[:] *= kept

    def scale_outputs(self, double factor):
        for buffer in [<object>self.mean_y, self.cross, self.dy, self.variances, self.variances]:
            np.asarray(buffer)[...] *= factor

    def set_outputs(self, means, cross):
        """Replace the outputs' means, and their covariances with the inputs."""
        self.give_up_rows()
        self.flush()
        np.asarray(self.mean_y)[:self.n_outputs] = means
        np.asarray(self.cross)[:self.n_outputs, :self.n_inputs] = cross

    cdef void restart(self, Py_ssize_t slot) noexcept nogil:
        """Have this input count as missing in all the rows so far."""
        cdef Py_ssize_t i
        for i in range(0 if self.keeps_rows else self.n_inputs):
            self.square[slot, i] = self.square[i, slot] = 0
        for i in range(self.n_outputs):
            self.cross[i, slot] = 0
        for i in range(self.pending):
            self.dx[i, slot] = 0
        self.n_blank += 1
        self.mean_x[slot], self.blank[slot], self.unseen[slot] = 0, True, self.total

    def restart_all(self, slots):
        for slot in slots:
            self.restart(slot)

    cdef void transform(
        self, Py_ssize_t first, Py_ssize_t size, const double* matrix, const double* offsets
    ) noexcept nogil:
        """Replace a run of inputs x by `x @ matrix + offsets`, in all the rows so far."""
        cdef Py_ssize_t i, j, end = first + size
        _map(size, matrix, &self.mean_x[first], 1)
        axpy(size, 1, offsets, &self.mean_x[first])
        for i in range(self.n_outputs):
            _map(size, matrix, &self.cross[i, first], 1)
        for i in range(self.pending):
            _map(size, matrix, &self.dx[i, first], 1)
        if self.keeps_rows:
            return
        for i in range(first, end):
            for j in range(i + 1, end):
                self.square[i, j] = self.square[j, i]
        for i in range(first, self.n_inputs):
            _map(size, matrix, &self.square[i, first], 1)
        for j in range(end):
            _map(size, matrix, &self.square[first, j], self.square.shape[1])
        for i in range(first, end):
            self.square[i, i] = max(self.square[i, i], 0)

    def transform_all(
        self, const Py_ssize_t[::1] runs, const double[:, :, ::1] maps, const double[:, ::1] offsets
    ):
        """`transform` these runs, counted in the maps' size. It runs no Python."""
        cdef Py_ssize_t i, size = maps.shape[1]
        with nogil:
            for i in range(runs.shape[0]):
                self.transform(runs[i] * size, size, &maps[i, 0, 0], &offsets[i, 0])

    def rows(self):
        """The inputs, outputs and weights of kept rows, with the mean for what was missing."""
        cdef Py_ssize_t p = self.pending
        shares = np.array(self.shares[:p])[:, None]
        gaps = np.asarray(self.dx)[:p, :self.n_inputs], np.asarray(self.dy)[:p, :self.n_outputs]
        X, Y = [
            mean + d - np.cumsum((shares * d)[::-1], axis=0)[::-1]
            for mean, d in zip(self.means(), gaps)
        ]
        growth = np.append(1, (1 - shares[:0:-1, 0]) / self.forgetting)
        return X, Y, (self.total * np.cumprod(growth)[::-1])[:p] * shares[:, 0]

    def means(self):
        """Of the inputs, and of the outputs."""
        return np.array(self.mean_x[:self.n_inputs]), np.array(self.mean_y[:self.n_outputs])

    def covariances(self):
        """New arrays: inputs by inputs, outputs by inputs, and the outputs' variances.

        An input that is constant up to rounding has exact zeros.
        """
        cdef Py_ssize_t i, j, tile, first, n = self.n_inputs
        cdef double[:, ::1] square = (np.zeros if self.keeps_rows else np.empty)((n, n))
        cdef double[:, ::1] cross = np.asarray(self.cross)[:self.n_outputs, :n].copy()
        cdef double[::1] variances = np.array(self.variances[:self.n_outputs])
        with nogil:
            for i in range(0 if self.keeps_rows else n):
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

    def implicit_covariances(self):
        """As `covariances`, but the first is a `Gram`, which is valid until the next change.

        Rounding is left in a constant input. `Gram.varies` tells which those are.
        """
        cdef Py_ssize_t n = self.n_inputs, k = self.n_outputs, p = self.pending
        shares = np.array(self.shares[:p])
        kept = np.append(np.cumprod(1 - shares[::-1])[::-1], 1)
        factors = kept[:p] * shares
        dx, dy = np.asarray(self.dx)[:p, :n], np.asarray(self.dy)[:p, :k]
        triangle = None if self.keeps_rows else np.asarray(self.square)[:n, :n]
        return (
            Gram(triangle, kept[0], dx, factors, self.means()[0]),
            kept[0] * np.asarray(self.cross)[:k, :n] + (dy.T * factors) @ dx,
            kept[0] * np.asarray(self.variances)[:k] + factors @ (dy * dy),
        )

    def forget(self, const Py_ssize_t[::1] slots):
        """Reset these inputs to those of a feature that has always been zero."""
        cdef Py_ssize_t i
        for i in range(slots.shape[0]):
            if slots[i] < self.n_inputs:
                self.restart(slots[i])
                self.blank[slots[i]], self.unseen[slots[i]] = False, 0

    def pool(self, Moments base, parts):
        """Become the moments of all that `parts` have added to `base`, which may be None.

        `parts` holds (moments, inputs, outputs): the positions here of each one's own. The base's
        positions are its own. An input that a part lacks was zero in its rows.
        """
        if self.keeps_rows and all([m.keeps_rows for m, _, _ in parts]):
            return _pool_rows(self, base, parts)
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
        self.give_up_rows()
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
        cdef Py_ssize_t side = 0 if self.keeps_rows else n
        mean_x, mean_y = self.means()
        return {
            "total": self.total,
            "concentration": self.concentration,
            "count": self.count,
            "mean_x": mean_x,
            "mean_y": mean_y,
            "blank": np.array(self.blank[:n]),
            "unseen": np.array(self.unseen[:n]),
            "keeps_rows": self.keeps_rows,
            "square": np.asarray(self.square)[:side, :side][np.tri(side, dtype=bool)],
            "cross": np.array(self.cross[:k, :n]),
            "variances": np.array(self.variances[:k]),
            "shares": np.array(self.shares[:self.pending]),
            "dx": np.array(self.dx[:self.pending, :n]),
            "dy": np.array(self.dy[:self.pending, :k]),
        }

    cpdef int load(self, fields, Py_ssize_t n_inputs, Py_ssize_t n_outputs) except -1:
        cdef Py_ssize_t n = n_inputs, k = n_outputs
        self.keeps_rows = fields.version > 1 and fields.flag("keeps_rows")
        cdef Py_ssize_t side = 0 if self.keeps_rows else n
        triangle = fields.array("square", (side * (side + 1) // 2,))
        cross = fields.array("cross", (k, n))
        shares = fields.array("shares", (None,), low=0, high=1)
        dx = fields.array("dx", (len(shares), n))
        self.mean_x = np.zeros(0)  # so that every buffer is made anew
        self.make_room(n, k, len(shares))
        self.widen(n, k)
        self.pending = len(shares)
        self.total = fields.real("total", 0)
        self.count = fields.integer("count")
        self.concentration = fields.real("concentration", 1e-30 if self.count else 0, 1.001)
        square = np.asarray(self.square)[:side, :side]
        square[np.tri(side, dtype=bool)] = triangle
        fields.require((square.diagonal() >= 0).all(), "square", "has a negative variance")
        np.asarray(self.cross)[:k, :n] = cross
        np.asarray(self.shares)[:self.pending] = shares
        np.asarray(self.mean_x)[:n] = fields.array("mean_x", (n,))
        np.asarray(self.mean_y)[:k] = fields.array("mean_y", (k,))
        np.asarray(self.blank)[:n] = fields.array("blank", (n,), np.uint8, high=1)
        np.asarray(self.variances)[:k] = fields.array("variances", (k,), low=0)
        np.asarray(self.dx)[:self.pending, :n] = dx
        np.asarray(self.dy)[:self.pending, :k] = fields.array("dy", (self.pending, k))
        if fields.version > 1:
            np.asarray(self.unseen)[:n] = fields.array("unseen", (n,), low=0)
        self.n_blank = n
        return 0


def _pool_rows(Moments self, Moments base, parts):
    """Each part's first rows are the base's."""
    shared = 0 if base is None else base.count
    sources = [(*part, shared) for part in parts]
    if shared:
        sources.insert(0, (base, np.arange(base.n_inputs), np.arange(base.n_outputs), 0))
    for moments, inputs, outputs, first in sources:
        own_x, own_y, w = [array[first:] for array in moments.rows()]
        X, Y = np.zeros((len(w), self.n_inputs)), np.zeros((len(w), self.n_outputs))
        X[:, inputs], Y[:, outputs] = own_x, own_y
        self.add_all(X, Y, w)


cdef inline Py_ssize_t _block(Moments moments) noexcept nogil:
    cdef double size = moments.n_inputs + 1
    return <Py_ssize_t>min(max(FOLD_WORK / (size * size), BLOCK // 4), BLOCK)


cdef void _fold_block(
    Moments self, Py_ssize_t start, Py_ssize_t p, double[:, ::1] square, double[:, ::1] cross,
    double[::1] variances,
) noexcept nogil:
    """Fold in p rows from `start` on."""
    cdef Py_ssize_t i, k, end, first = 0, n = self.n_inputs
    cdef Py_ssize_t stride = self.scaled.shape[1]
    cdef double[BLOCK] factors
    cdef double kept = 1
    cdef double* scaled
    cdef const double* d
    for i in range(p - 1, -1, -1):
        kept *= 1 - self.shares[start + i]
        factors[i] = kept * self.shares[start + i]
        scaled, d = &self.scaled[i, 0], &self.dx[start + i, 0]
        for k in range(n):
            scaled[k] = factors[i] * d[k]
    while first < n:
        end = n if n - first < PANEL + PANEL // 2 else first + PANEL
        gemm(
            True, False, end - first, end, p, 1.0, &self.scaled[0, first], stride,
            &self.dx[start, 0], self.dx.shape[1], kept, &square[first, 0], square.shape[1],
        )
        first = end
    for k in range(self.n_outputs):
        variances[k] *= kept
        for i in range(p):
            self.scaled[i, k] = factors[i] * self.dy[start + i, k]
            variances[k] += self.scaled[i, k] * self.dy[start + i, k]
    if n and self.n_outputs:
        gemm(
            True, False, self.n_outputs, n, p, 1.0, &self.scaled[0, 0], stride,
            &self.dx[start, 0], self.dx.shape[1], kept, &cross[0, 0], cross.shape[1],
        )


cdef inline void _map(
    Py_ssize_t size, const double* matrix, double* vector, Py_ssize_t stride
) noexcept nogil:
    """vector = vector @ matrix"""
    cdef double[LONGEST_RUN] mapped
    cdef Py_ssize_t a, b
    memset(mapped, 0, size * sizeof(double))
    for a in range(size):
        for b in range(size):
            mapped[b] += vector[a * stride] * matrix[a * size + b]
    for b in range(size):
        vector[b * stride] = mapped[b]


cdef void _fill_blanks(Moments moments, const double* x, double weight) noexcept nogil:
    """An input missing from the first row on has no mean yet: its first value becomes the mean."""
    cdef Py_ssize_t i
    moments.n_blank = 0
    for i in range(moments.n_inputs):
        moments.unseen[i] *= moments.forgetting
        if moments.blank[i] or not moments.count:
            moments.blank[i] = isnan(x[i]) != 0
            if moments.blank[i]:
                moments.unseen[i] += weight
            else:
                moments.mean_x[i] = x[i]
        moments.n_blank += moments.blank[i] != 0 or moments.unseen[i] > 0
