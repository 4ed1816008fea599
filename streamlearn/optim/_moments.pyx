"""Weighted means and covariances: all that least squares needs to know of its rows."""

from libc.string cimport memcpy

from streamlearn._core.blas cimport gemm
from streamlearn._core.part cimport Part
from streamlearn._core.simd cimport axpy, dot

import numpy as np

from streamlearn._core.layout import Array, Axis, Flag, Integer, Value

cdef enum:
    BLOCK = 64  # rows folded in by one matrix product
    PANEL = 32  # rows of the lower triangle that one product fills
    LONGEST_RUN = 32  # of inputs that `transform` takes together

MOST_COLUMNS = 1 << 20  # that a stored state may have


cdef class Covariances(Part):
    """The moments of inputs x, and of a target in each of several columns.

    A row has a weight for each column. Columns whose weights have agreed in every row form a
    *cohort*, and share the matrix S of the inputs, of which only the lower triangle is kept. Rows
    with shares a of the new total weight, which move the mean by m, leave

        S = (1 - Σ a) (S + m m') + Σ a (x - mean) (x - mean)'    (Chan, Golub and LeVeque, 1979).

    The matrices take up no room until `make_matrices`.
    """

    cdef public Py_ssize_t n_inputs, n_columns, n_cohorts
    cdef public bint has_matrices
    cdef public Py_ssize_t[::1] cohort_of
    cdef public double[::1] totals, mean_y, variances
    cdef public double[:, ::1] mean_x, cross
    cdef public double[:, :, ::1] square
    cdef public double[:, :, ::1] block  # the rows on their way in: centred, and times their shares
    cdef public double[:, ::1] block_y

    FIELDS = (
        Integer("n_inputs"),
        Integer("n_columns", high=MOST_COLUMNS),
        Integer("n_cohorts", high="n_columns"),
        Flag("has_matrices"),
        Axis("covariates", "n_inputs"),
        Array("cohort_of", ("n_columns",), np.intp, low=0),
        Array("totals", ("n_cohorts",), low=0),
        Array("mean_x", ("n_cohorts", "covariates")),
        Array("mean_y", ("n_columns",)),
        Array("cross", ("n_columns", "covariates")),
        Array("variances", ("n_columns",), low=0),
        Value("triangles"),
        Array("square", ("n_cohorts", "side", "side"), stored=False),
        Array("block", (2, BLOCK + 1, "side"), stored=False),
        Array("block_y", (BLOCK + 1, "n_columns"), stored=False),
    )

    def __init__(self, Py_ssize_t n_inputs=0, cohort_of=(), bint has_matrices=False):
        self.n_inputs, self.has_matrices = n_inputs, has_matrices
        self.n_columns, self.n_cohorts = len(cohort_of), max(cohort_of, default=-1) + 1
        self.allocate()
        self.cohort_of.base[:self.n_columns] = cohort_of

    @property
    def side(self):
        return self.n_inputs if self.has_matrices else 0

    def widen(self, Py_ssize_t n_inputs):
        """New inputs have been zero so far."""
        if n_inputs > self.n_inputs:
            self.grow("covariates", n_inputs)
            if self.has_matrices:
                self.grow("side", n_inputs, self.n_inputs + self.n_inputs // 4)
            self.n_inputs = n_inputs

    def make_matrices(self):
        if not self.has_matrices:
            self.grow("side", self.n_inputs, self.n_inputs)
            self.has_matrices = True

    def copy(self):
        cdef Covariances twin = Covariances.__new__(Covariances)
        twin.n_inputs, twin.n_columns = self.n_inputs, self.n_columns
        twin.n_cohorts, twin.has_matrices = self.n_cohorts, self.has_matrices
        for field in self.FIELDS:
            if type(field) is Array:
                setattr(twin, field.name, np.array(getattr(self, field.name)))
        return twin

    def add_rows(
        self, const double[:, :] X, const double[:, :] Y, const double[:, :] weights,
        const Py_ssize_t[::1] chosen,
    ):
        """Take in the chosen rows, each of which is contiguous in X. It allocates nothing."""
        cdef Py_ssize_t i, k, cohort, size
        cdef Py_ssize_t[BLOCK] rows
        cdef double[BLOCK + 1] shares
        fits = self.has_matrices and X.shape[1] == self.n_inputs
        fits = fits and Y.shape[1] == weights.shape[1] == self.n_columns
        if not (fits and X.shape[0] == Y.shape[0] == weights.shape[0]):
            raise ValueError("the rows do not fit the covariances")
        with nogil:
            for cohort in range(self.n_cohorts):
                k = size = 0
                while self.cohort_of[k] != cohort:
                    k += 1
                for i in range(chosen.shape[0]):
                    rows[size], shares[size] = chosen[i], weights[chosen[i], k]
                    size += shares[size] > 0
                    if size == BLOCK or size and i == chosen.shape[0] - 1:
                        _share_out(self, cohort, size, shares)
                        _fold_inputs(self, cohort, size, rows, shares, X)
                        _fold_targets(self, cohort, size, rows, shares, Y)
                        size = 0

    def fade(self, double kept):
        """Multiply the weight of all the rows so far."""
        cdef Py_ssize_t cohort
        for cohort in range(self.n_cohorts):
            self.totals[cohort] *= kept

    def flatten(self, Py_ssize_t first, Py_ssize_t size):
        """Have a run of inputs stand at their means in all the rows so far."""
        cdef Py_ssize_t cohort, j
        for j in range(first, min(first + size, self.n_inputs if self.has_matrices else 0)):
            for cohort in range(self.n_cohorts):
                self.square[cohort, j, :] = 0
                self.square[cohort, :, j] = 0
            self.cross[:, j] = 0

    def transform(
        self, const Py_ssize_t[::1] runs, const double[:, :, ::1] maps, const double[:, ::1] offsets
    ):
        """In all the rows so far, replace runs of inputs x by `x @ map + offset`.

        The runs are counted in the maps' size. It allocates nothing.
        """
        cdef Py_ssize_t r, i, size = maps.shape[1]
        with nogil:
            for r in range(runs.shape[0] if self.has_matrices else 0):
                for i in range(self.n_columns):
                    _map(size, &maps[r, 0, 0], &self.cross[i, runs[r] * size], 1)
                for i in range(self.n_cohorts):
                    _map(size, &maps[r, 0, 0], &self.mean_x[i, runs[r] * size], 1)
                    axpy(size, 1, &offsets[r, 0], &self.mean_x[i, runs[r] * size])
                    _map_triangle(self, i, runs[r] * size, size, &maps[r, 0, 0])

    def matrices(self):
        """Each cohort's S, written out."""
        cdef Py_ssize_t cohort, i, j, tile, first, n = self.side
        cdef double[:, :, ::1] out = np.empty((self.n_cohorts, n, n))
        with nogil:
            for cohort in range(self.n_cohorts):
                for i in range(n):
                    memcpy(&out[cohort, i, 0], &self.square[cohort, i, 0], (i + 1) * sizeof(double))
                for tile in range((n + PANEL - 1) // PANEL):
                    first = tile * PANEL
                    for j in range(min(first + PANEL, n)):
                        for i in range(max(first, j + 1), min(first + PANEL, n)):
                            out[cohort, j, i] = out[cohort, i, j]
        return out.base

    @property
    def triangles(self):
        square = np.asarray(self.square)[:self.n_cohorts, :self.side, :self.side]
        return np.ascontiguousarray(square[:, np.tri(self.side, dtype=bool)])

    @triangles.setter
    def triangles(self, fields):
        side = self.side if self.n_cohorts else 0
        triangles = fields.array("triangles", (self.n_cohorts, self.side * (self.side + 1) // 2))
        square = np.zeros((max(self.n_cohorts, 1), max(side, 1), max(side, 1)))
        square[:self.n_cohorts, :side, :side][:, np.tri(side, dtype=bool)] = triangles
        fields.require(square.diagonal(0, 1, 2).min() >= 0, "triangles", "have a negative variance")
        self.square = square

    cpdef int after_load(self, fields) except -1:
        cohorts = np.unique(self.cohort_of[:self.n_columns])
        fields.require(np.array_equal(cohorts, range(self.n_cohorts)), "cohort_of", "leaves gaps")
        return 0


cdef void _share_out(
    Covariances self, Py_ssize_t cohort, Py_ssize_t size, double* shares
) noexcept nogil:
    """Turn the rows' weights into shares of the new total. The past's share follows theirs."""
    cdef Py_ssize_t i
    shares[size] = self.totals[cohort]
    for i in range(size):
        self.totals[cohort] += shares[i]
    for i in range(size + 1):
        shares[i] /= self.totals[cohort]


cdef void _fold_inputs(
    Covariances self, Py_ssize_t cohort, Py_ssize_t size, const Py_ssize_t* rows,
    const double* shares, const double[:, :] X,
) noexcept nogil:
    cdef Py_ssize_t i, j, end, first = 0, n = self.n_inputs, stride = self.block.shape[2]
    cdef double* mean = &self.mean_x[cohort, 0]
    cdef double* shift = &self.block[0, size, 0]
    cdef double* gaps
    cdef double* scaled
    cdef const double* x
    for j in range(n):
        shift[j] = 0
        if not shares[size]:  # measured from a value of its own, a constant has no rounding error
            mean[j] = X[rows[0], j]
    for i in range(size if n else 0):
        x, gaps = &X[rows[i], 0], &self.block[0, i, 0]
        for j in range(n):
            gaps[j] = x[j] - mean[j]
        axpy(n, shares[i], gaps, shift)
    for i in range(size + 1):
        gaps, scaled = &self.block[0, i, 0], &self.block[1, i, 0]
        if i < size:
            axpy(n, -1, shift, gaps)
        for j in range(n):
            scaled[j] = shares[i] * gaps[j]
    axpy(n, 1, shift, mean)
    while first < n:
        end = n if n - first < PANEL + PANEL // 2 else first + PANEL
        gemm(
            True, False, end - first, end, size + 1, 1.0, &self.block[1, 0, first], stride,
            &self.block[0, 0, 0], stride, shares[size], &self.square[cohort, first, 0],
            self.square.shape[2],
        )
        first = end


cdef void _fold_targets(
    Covariances self, Py_ssize_t cohort, Py_ssize_t size, const Py_ssize_t* rows,
    const double* shares, const double[:, :] Y,
) noexcept nogil:
    """After `_fold_inputs`. Neighbouring columns of the cohort share one product."""
    cdef Py_ssize_t i, k, first = 0
    cdef double shift
    for k in range(self.n_columns):
        if self.cohort_of[k] != cohort:
            first = k + 1
            continue
        shift = 0
        if not shares[size]:
            self.mean_y[k] = Y[rows[0], k]
        for i in range(size):
            shift += shares[i] * (Y[rows[i], k] - self.mean_y[k])
        self.variances[k] *= shares[size]
        for i in range(size + 1):
            self.block_y[i, k] = Y[rows[i], k] - self.mean_y[k] - shift if i < size else shift
            self.variances[k] += shares[i] * self.block_y[i, k] * self.block_y[i, k]
        self.mean_y[k] += shift
        if k + 1 == self.n_columns or self.cohort_of[k + 1] != cohort:
            gemm(
                True, False, k + 1 - first, self.n_inputs, size + 1, 1.0, &self.block_y[0, first],
                self.block_y.shape[1], &self.block[1, 0, 0], self.block.shape[2], shares[size],
                &self.cross[first, 0], self.cross.shape[1],
            )


cdef void _map_triangle(
    Covariances self, Py_ssize_t cohort, Py_ssize_t first, Py_ssize_t size, const double* matrix
) noexcept nogil:
    cdef Py_ssize_t i, j, end = first + size
    for i in range(first, end):
        for j in range(i + 1, end):
            self.square[cohort, i, j] = self.square[cohort, j, i]
    for i in range(first, self.n_inputs):
        _map(size, matrix, &self.square[cohort, i, first], 1)
    for j in range(end):
        _map(size, matrix, &self.square[cohort, first, j], self.square.shape[2])
    for i in range(first, end):
        self.square[cohort, i, i] = max(self.square[cohort, i, i], 0)


cdef inline void _map(
    Py_ssize_t size, const double* matrix, double* vector, Py_ssize_t stride
) noexcept nogil:
    """vector = vector @ matrix"""
    cdef double[LONGEST_RUN] mapped
    cdef Py_ssize_t a, b
    for b in range(size):
        mapped[b] = 0
    for a in range(size):
        for b in range(size):
            mapped[b] += vector[a * stride] * matrix[a * size + b]
    for b in range(size):
        vector[b * stride] = mapped[b]


include "_gram.pxi"
