"""Follow the regularised leader (McMahan, 2011), for any loss, at a cost set by the non-zeros."""

from libc.math cimport INFINITY, frexp, pow, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport axpy, dot
from streamlearn.linalg._shrink cimport soft
from streamlearn.penalties._norms cimport Lasso, Ridge, RowNorm
from streamlearn.penalties._operator cimport Operator

import dataclasses

import numpy as np

from streamlearn._core.layout import Array, Axis, Integer, Real, Value
from streamlearn.optim._admm import settle
from streamlearn.optim._merging import Parts, merged
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Layout, Sum


cdef extern from "streamlearn/optim/ftrl.h" nogil:
    bint sl_ftrl_weights(
        Py_ssize_t n, const double* z, double l1, double l2, double h, double* out
    ) noexcept
    void sl_ftrl_add(Py_ssize_t n, const double* z, double l1, double a, double* scores) noexcept
    void sl_ftrl_lasso_step(
        Py_ssize_t n, double* z, double l1, double a, const double* gradient, double b
    ) noexcept
    void sl_ftrl_step(
        Py_ssize_t n, double* z, double decay, double a, const double* gradient, double b,
        const double* w,
    ) noexcept

cdef double TINY = 1e-300  # a row that has had a gradient keeps at least this in SQUARES
cdef Py_ssize_t ROW_SWEEPS = 30
cdef double ROW_TOLERANCE = 1e-5
# A refresh is due when the stream has grown by this share, or after this many updates a row.
cdef double REFRESH_GROWTH = 1.1
cdef Py_ssize_t REFRESH_WORK = 16
MOST_UNNAMED_OUTPUTS = 1 << 20  # that a stored table may have


cdef class FTRL(Part):
    """Weights for rows (features) by outputs, under a penalty that treats each row alone.

    A row keeps a vector z and one sum n of squared gradients. After a total sample weight t,

        h = (1 + sqrt(n)) / rate,    w = argmin z.w + h |w|^2 / 2 + t penalty(w),

    and a gradient g, taken at w, does n += mean(g^2) and z += g - (h' - h) w. Weights are worked
    out on demand, so untouched rows cost nothing and zeros are exact.

    The owner holds the lock and the names. Build one with `make_ftrl`, which picks the subclass
    that the penalty needs. A loaded table has its stored size, which the owner checks.
    """

    FIELDS = (
        Integer("n_rows"),
        Integer("n_outputs", high="most_outputs"),
        Axis("table_rows", "n_rows"),
        Axis("table_columns", "n_outputs"),
        Array("table", ("table_rows", "row_length")),
        Array("_row", ("table_columns",), stored=False),
        Real("total", 0),
        Integer("clock"),
        Real("unit", TINY),
        Real("automatic", 0),
        Real("strength", 0),
        Integer("refreshed_at", high="clock"),
        Integer("work"),
    )

    def __init__(
        self, penalty, double rate, NameIndex features, NameIndex outputs, double forgetting
    ):
        self.penalty = penalty
        self.rate = rate
        self.features = features
        self.outputs = outputs
        self.forgetting = forgetting
        self.correlations = {}
        self.strength = self.unit = 1
        self.allocate()
        self.grow("row_length", Z + 1, Z + 1)
        self._use(self._bound(0, {}))

    @property
    def row_length(self):
        return Z + self.n_outputs

    @property
    def most_outputs(self):
        return MOST_UNNAMED_OUTPUTS if self.outputs is None else self.outputs.width

    cpdef int make_room(self, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1:
        """The half of `reserve` that may raise. It changes nothing that `dump` shows."""
        cdef Py_ssize_t most = max(n_outputs, self.n_outputs + self.n_outputs // 4)
        if n_outputs > self.n_outputs:
            self.grow("table_columns", n_outputs, most)
            self.grow("row_length", Z + n_outputs, Z + most)
        if n_rows > self.n_rows:
            self.grow("table_rows", n_rows)
        if n_outputs > self.n_outputs:
            self._ready = self._bound(n_outputs, self.correlations)
        return 0

    cdef void widen(self, Py_ssize_t n_rows, Py_ssize_t n_outputs) noexcept:
        """The other half."""
        while self.n_rows < n_rows:
            self.set_factor(self.n_rows, 1)
            self.n_rows += 1
        if n_outputs > self.n_outputs:
            self.n_outputs = n_outputs
            self._use(self._ready)

    cpdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1:
        """Follow the indexes after they have gained names. It costs nothing if they have not."""
        self.make_room(n_rows, n_outputs)
        self.widen(n_rows, n_outputs)
        return 0

    cdef object _layout(self, rows):
        inputs = rows if self.features is None else [self.features.name(row) for row in rows]
        outputs = range(self.n_outputs)
        if self.outputs is not None:
            outputs = [self.outputs.name(k) for k in outputs]
        return Layout(inputs, outputs, True, self.correlations)

    def _row_layout(self):
        return Layout([None], self._layout(()).outputs, True, self.correlations)

    cdef Operator _bound(self, Py_ssize_t n_outputs, dict correlations):
        outputs = range(n_outputs)
        if self.outputs is not None:
            outputs = [self.outputs.name(k) for k in outputs]
        return protocol.bind(self.penalty, Layout([None], outputs, True, correlations))

    cdef void _use(self, Operator operator) noexcept:
        self._operator, self._closed, self._lasso = operator, True, type(self) is FTRL
        for term in operator.terms:
            self._closed &= type(term) is Lasso or type(term) is RowNorm or type(term) is Ridge
            self._lasso &= type(term) is Lasso
        self.tune(self.automatic, self.strength)

    def set_correlations(self, dict correlations):
        """Give the penalty what it learns its tree or graph from."""
        self._use(self._bound(self.n_outputs, correlations))
        self.correlations = correlations

    cdef void tune(self, double automatic, double strength) noexcept nogil:
        """Set the alphas, as `Operator.tune` does."""
        self.automatic, self.strength = automatic, strength
        self._operator.tune(automatic, strength)
        self._l1 = self._operator.alpha_of(<void*>Lasso)
        self._l2 = self._operator.alpha_of(<void*>RowNorm)
        self._ridge = self._operator.alpha_of(<void*>Ridge)

    def fixed_penalty(self):
        """The whole penalty, with the strengths now in force."""
        return protocol.fixed(self.penalty, self._row_layout(), self.automatic, self.strength)

    def set_strengths(self, double automatic, double strength):
        """`tune`, from Python."""
        self.tune(automatic, strength)

    cdef bint _solve_row(self, Py_ssize_t row, double h, double* out) noexcept nogil:
        cdef const double* z = &self.table[row, Z]
        cdef double factor = self.factor(row), reach = self.total * factor, step, size
        cdef Py_ssize_t k, n = self.n_outputs
        if self._closed:
            h += reach * factor * self._ridge
            if n == 1:
                out[0] = -soft(z[0], reach * (self._l1 + self._l2)) / h
                return out[0] != 0
            if sl_ftrl_weights(n, z, reach * self._l1, reach * self._l2, h, out):
                return True
        elif self.table[row, SQUARES] > 0:
            for k in range(n):
                out[k] = -z[k] * (factor / h)
            step = max(reach * factor / h, TINY)
            size = 0
            if not self._operator.exact:
                self._operator.reset()
                size = sqrt(dot(n, out, out))
            self._operator.apply(out, &step, ROW_SWEEPS, ROW_TOLERANCE * size / step)
            if factor != 1:
                for k in range(n):
                    out[k] /= factor
            return True
        memset(out, 0, n * sizeof(double))
        return False

    cdef bint weights(self, Py_ssize_t row, double* out) noexcept nogil:
        """Write a row's `n_outputs` weights. False promises that they are all zero."""
        return self._solve_row(row, self.curvature(row), out)

    cdef void add_scores(self, Py_ssize_t row, double value, double* scores) noexcept nogil:
        """scores += value * the row's weights."""
        if self._lasso:
            value *= self.rate / (1 + sqrt(self.table[row, SQUARES]))
            _add_lasso(self, &self.table[row, 0], value, scores)
        elif self.weights(row, &self._row[0]):
            axpy(self.n_outputs, value, &self._row[0], scores)

    cdef void add_answers(self, Py_ssize_t row, double value, double* scores) noexcept nogil:
        """`add_scores`, with the weights of `answers`."""
        self.add_scores(row, value, scores)

    cdef void update(self, Py_ssize_t row, double value, const double* gradient) noexcept nogil:
        """Learn from the gradient `value * gradient` of the loss in this row's weights."""
        cdef Py_ssize_t n = self.n_outputs
        self.descend(row, value, gradient, dot(n, gradient, gradient) / n)

    cdef void descend(
        self, Py_ssize_t row, double value, const double* gradient, double mean_square
    ) noexcept nogil:
        """`update`, for a caller that has mean(gradient^2) at hand."""
        cdef double* cells = &self.table[row, 0]
        cdef double before = self.curvature(row), decay = 1, growth
        if not mean_square > 0 or value == 0:
            return
        if self._lasso and self.forgetting == 1:
            _lasso_step(self, cells, 1 / before, value, gradient, mean_square / self.unit)
            return
        self.weights(row, &self._row[0])
        if self.forgetting < 1:
            decay = pow(self.forgetting, self.clock - cells[STAMP])
            cells[STAMP] = self.clock
        _add_square(self, cells, decay, value * value * mean_square / self.unit)
        growth = self.curvature(row) - decay * before
        sl_ftrl_step(self.n_outputs, cells + Z, decay, value, gradient, -growth, &self._row[0])

    cdef double add_row(self, Row row, double* scores, double* rates) noexcept nogil:
        """`add_scores` for each entry. Write their learning rates, and return how far a step on
        a gradient of one would move a score."""
        cdef Py_ssize_t i
        cdef double reach = 0
        for i in range(row.nnz):
            rates[i] = self.rate / (1 + sqrt(self.table[row.slots[i], SQUARES]))
            reach += row.values[i] * row.values[i] * rates[i]
            if self._lasso:
                _add_lasso(self, &self.table[row.slots[i], 0], row.values[i] * rates[i], scores)
            else:
                self.add_scores(row.slots[i], row.values[i], scores)
        return reach

    cdef void descend_row(
        self, Row row, const double* rates, double weight, const double* gradient
    ) noexcept nogil:
        """`update` for each entry times the weight, given the rates that `add_row` wrote."""
        cdef Py_ssize_t i
        cdef double mean_square = dot(self.n_outputs, gradient, gradient) / self.n_outputs
        cdef double in_units = mean_square / self.unit, value
        for i in range(row.nnz if mean_square > 0 else 0):
            value = weight * row.values[i]
            if not (self._lasso and self.forgetting == 1):
                self.descend(row.slots[i], value, gradient, mean_square)
            elif value:
                _lasso_step(self, &self.table[row.slots[i], 0], rates[i], value, gradient, in_units)

    cdef bint advance(self, double weight) noexcept nogil:
        """End a sample of this weight. If the answer is True, call `refresh` before the next."""
        self.total = self.forgetting * self.total + weight
        self.clock += 1
        return self.is_due()

    cdef bint is_due(self) noexcept nogil:
        return self._refreshes and (
            self.clock > REFRESH_GROWTH * self.refreshed_at
            or self.work > REFRESH_WORK * self.n_touched
        )

    cpdef int refresh(self) except -1:
        """Bring up to date the part of the penalty that has no lazy form."""
        self.refreshed_at, self.work = self.clock, 0
        return 0

    def learn(self, rows, values, const double[::1] gradient, double weight=1):
        """One sample, from Python: `update` for each row and its value, then `advance`."""
        if gradient.shape[0] != self.n_outputs or not all([0 <= r < self.n_rows for r in rows]):
            raise ValueError("the rows or the gradient do not fit the table")
        for row, value in zip(rows, values):
            self.update(row, value, &gradient[0])
        if self.advance(weight):
            self.refresh()

    def touched(self):
        """The rows that have had a gradient."""
        return np.flatnonzero(np.asarray(self.table)[:self.n_rows, SQUARES])

    def matrix(self):
        """All the weights, as a new array."""
        cdef double[:, ::1] out = np.zeros((self.n_rows, self.n_outputs))
        cdef Py_ssize_t row
        with nogil:
            for row in range(self.n_rows if self.n_outputs else 0):
                self.weights(row, &out[row, 0])
        return np.asarray(out) + 0.0

    def answers(self):
        """`matrix`, or else the latest weights that are known to meet the penalty's constraints."""
        return self.matrix()

    def usefulness(self, Py_ssize_t first=0, size=None):
        """A score for each row, or for `size` of them. Zero rows come first, by the size of z."""
        cdef Py_ssize_t row, n = self.n_outputs, stop = self.n_rows
        if size is not None:
            stop = min(first + size, stop)
        cdef double[::1] scores = np.zeros(stop - first)
        cdef double* w = &self._row[0]
        cdef double evidence
        with nogil:
            for row in range(first, stop):
                evidence = sqrt(dot(n, &self.table[row, Z], &self.table[row, Z]))
                if self.forgetting < 1:
                    evidence *= pow(self.forgetting, self.clock - self.table[row, STAMP])
                if self.weights(row, w) and dot(n, w, w) > 0:
                    scores[row - first] = evidence
                else:
                    scores[row - first] = -1 / (evidence + TINY)
        return np.asarray(scores)

    def n_kept(self):
        """How many rows have a weight that is not zero."""
        return int(np.count_nonzero(self.usefulness() >= 0))

    cpdef int forget(self, rows) except -1:
        """Reset these rows, which are about to lose their names."""
        cdef const Py_ssize_t[::1] leaving = np.ascontiguousarray(rows, np.intp)
        cdef Py_ssize_t i, n_leaving = np.count_nonzero(self.table.base[leaving, SQUARES])
        self.clear("table_rows", leaving)
        for i in range(leaving.shape[0]):
            self.set_factor(leaving[i], 1)
        self.n_touched -= n_leaving
        return 0

    def parts(self):
        table, weights = np.asarray(self.table)[:self.n_rows], self.matrix()
        squares = table[:, SQUARES].copy()
        held = table[:, Z:Z + self.n_outputs] + weights * self._curvatures(squares)
        return Parts(squares, table[:, FACTOR].copy(), weights, held)

    def _curvatures(self, squares):
        return (1 + np.sqrt(squares[:, None])) / self.rate

    def assign(self, squares, factors, weights, held, double total, bint exact=False):
        """The inverse of `parts`. The weights come out as given if `-held / total` is a
        subgradient of the penalty there, as the mean gradient of the loss is at the optimum.
        With `exact`, a subclass may lower learning rates to keep that promise to the letter."""
        table = np.asarray(self.table)[:self.n_rows]
        squares = np.maximum(squares, TINY * (weights.any(axis=1) | held.any(axis=1)))
        table[:, SQUARES], table[:, FACTOR], table[:, STAMP] = squares, factors, self.clock
        table[:, Z:Z + self.n_outputs] = held - weights * self._curvatures(squares)
        self.total = total
        self.n_touched = np.count_nonzero(squares)

    def merge(self, others):
        """Take in what copies of this table have learned since they were made.

        `others` holds (table, rows, outputs): the position here of each of its rows and outputs,
        or -1 for a row to leave out.
        """
        others = list(others)
        parts = merged(self.parts(), [(other.parts(), *where) for other, *where in others])
        total = self.total + sum([other.total - self.total for other, _, _ in others])
        self.clock += sum([max(other.clock - self.clock, 0) for other, _, _ in others])
        self.assign(*parts, max(total, 0))

    cpdef int after_load(self, fields) except -1:
        table = np.asarray(self.table)[:self.n_rows]
        named = self.features is None or self.n_rows <= self.features.width
        fields.require(named, "n_rows", "is more than the features")
        fields.require(
            (table[:, :Z] >= 0).all() and table[:, FACTOR].all()
            and (table[:, STAMP] <= self.clock).all(),
            "table", "has a sum, a factor or a time out of range",
        )
        self.n_touched = np.count_nonzero(table[:, SQUARES])
        self._use(self._bound(self.n_outputs, self.correlations))
        return 0


cdef inline void _add_square(FTRL self, double* cells, double decay, double square) noexcept nogil:
    self.n_touched += cells[SQUARES] == 0
    self.work += 1
    cells[SQUARES] = max(decay * cells[SQUARES] + square, TINY)


cdef inline void _add_lasso(
    FTRL self, const double* cells, double value_by_rate, double* scores
) noexcept nogil:
    cdef double threshold = self.total * cells[FACTOR] * self._l1
    if self.n_outputs == 1:
        scores[0] -= value_by_rate * soft(cells[Z], threshold)
    else:
        sl_ftrl_add(self.n_outputs, cells + Z, threshold, -value_by_rate, scores)


cdef inline void _lasso_step(
    FTRL self, double* cells, double rate, double value, const double* gradient, double mean_square
) noexcept nogil:
    """The step without forgetting, in which the weights need never be written out."""
    cdef double threshold = self.total * cells[FACTOR] * self._l1, growth
    _add_square(self, cells, 1, value * value * mean_square)
    growth = (1 + sqrt(cells[SQUARES])) * (rate / self.rate) - 1  # of h, as a share of it
    if self.n_outputs == 1:
        cells[Z] += value * gradient[0] + growth * soft(cells[Z], threshold)
    else:
        sl_ftrl_lasso_step(self.n_outputs, cells + Z, threshold, value, gradient, growth)


include "_grouped.pxi"
include "_periodic.pxi"
