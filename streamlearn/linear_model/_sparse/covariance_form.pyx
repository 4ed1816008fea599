"""A linear model kept as covariances, from which the optimum under any penalty can be had."""

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.linear_model._sparse.tracker cimport Tracker

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.optim._problem import Binding
from streamlearn.penalties._base import Layout

# While there are fewer rows than features, they are kept in place of the covariances. Where those
# would fit too, that ends after as many rows as features, but within these bounds.
FEWEST_KEPT, MOST_KEPT = 16, 256
# FTRL is the better use of wide rows that have a smaller share of non-zeros than this: if their
# optimum was promised, and otherwise. A promise is also kept for any table that is small.
SPARSEST_PROMISED, SPARSEST_KEPT = 0.05, 0.4


cdef class CovarianceForm(Form):
    """The tracker holds weights on the penalty's scale. `weights` holds them in raw units, by
    candidate, column and feature. A subclass keeps the covariances, in `n_matrices` sets.
    """

    def __init__(self, settings, NameIndex features, NameIndex outputs):
        super().__init__(settings, features, outputs)
        self.tracker = Tracker(settings.penalty)
        self.errors, self.nonzeros = np.zeros(self.tracker.size), np.zeros(1)
        self.weights = np.zeros((self.tracker.size, 0, 1))
        self.waiting = 1

    # Room

    def widest_covariances(self, Py_ssize_t n_matrices):
        """How many features this many matrices may have."""
        raise NotImplementedError

    def room_for_rows(self):
        """How many values may be kept in their place: none, once a row has been given up."""
        raise NotImplementedError

    def n_matrices(self, Py_ssize_t n_outputs):
        """How many there will be, if new outputs come in one row."""
        raise NotImplementedError

    def n_matrices_after(self, y):
        """How many a row with these targets will leave."""
        return self.n_matrices(self.n_outputs)

    def fits(self, Py_ssize_t width, Py_ssize_t n_matrices, Py_ssize_t n_rows=1):
        """Whether it can grow to this size, and then take so many more rows."""
        cdef double size = <double>(self.count + n_rows) * width, room = self.room_for_rows()
        if width > self.settings.max_features:
            return False
        if width <= self.widest_covariances(n_matrices):
            return True
        if self.settings.solver == "covariance":
            return size * n_matrices <= room
        filled = np.asarray(self.nonzeros).sum() + width * n_rows
        dense = filled >= SPARSEST_KEPT * size
        if self.settings.promises_optimum:
            dense = filled >= SPARSEST_PROMISED * size or size * n_matrices <= room / 16
        return dense and size * n_matrices <= room and self.count + n_rows < width

    def widest(self, Py_ssize_t n_matrices, Py_ssize_t n_rows, Py_ssize_t least_width):
        """How wide it may grow during so many rows, the first of which brings it to this width."""
        widest = self.widest_covariances(n_matrices)
        if n_rows == 1 or self.keeps(self.count + n_rows, least_width, n_matrices):
            size = (self.count + n_rows) * max(n_matrices, 1)
            widest = max(widest, self.room_for_rows() // size)
        return min(widest, self.settings.max_features)

    def keeps(self, Py_ssize_t n_rows, Py_ssize_t width, Py_ssize_t n_matrices):
        """Whether so many rows are better kept than folded into covariances."""
        few = n_rows <= min(max(width, FEWEST_KEPT), MOST_KEPT)
        return few or width > self.widest_covariances(n_matrices)

    def grown_weights(self, Py_ssize_t width, Py_ssize_t n_columns):
        """`weights` and `nonzeros`, with room for these."""
        cdef Py_ssize_t room = self.weights.shape[2]
        if width <= room and n_columns == self.weights.shape[1]:
            return self.weights, self.nonzeros
        room = max(width, room + room // 4) if width > room else room
        return grown(self.weights, self.tracker.size, n_columns, room), grown(self.nonzeros, room)

    # Learning

    cdef double count_row(self, Row row, double weight) noexcept nogil:
        cdef Py_ssize_t i
        cdef double* nonzeros = &self.nonzeros[0]
        if row.nnz == self.width:  # the same, in a form that is vectorised
            for i in range(row.nnz):
                nonzeros[i] += 1
        else:
            for i in range(row.nnz):
                nonzeros[row.slots[i]] += 1
        self.count += 1
        self.waiting -= 1
        return self.count_weight(weight)

    cdef bint is_due(self) noexcept nogil:
        return self.waiting <= 0

    def set_correlations(self, dict correlations):
        self.correlations, self.binding = correlations, None

    def bound(self):
        if self.binding is None:
            inputs = [self.features.name(j) for j in range(self.width)]
            outputs = [self.outputs.name(k) for k in range(self.weights.shape[1])]
            if self.binary and outputs:
                outputs = [self.outputs.name(self.positive)]
            layout = Layout(inputs, outputs, self.settings.exclusive, self.correlations)
            self.binding = Binding(self.settings.penalty, layout)
        return self.binding

    def raw_weights(self, Tracker tracker, gains):
        """What `weights` becomes with this tracker."""
        raw = np.zeros_like(self.weights)
        raw[:, :, :self.width] = tracker.weights.transpose(0, 2, 1) * gains
        return raw

    # Reading

    @property
    def has_weights(self):
        return self.width > 0 and self.n_outputs > 0 and self.count > 0

    def n_rows(self):
        return self.count

    def fixed_penalty(self):
        return self.bound().fixed(self.tracker.strength)

    def solve(self, effort):
        """Move to the optimum, and return a `Report`."""
        raise NotImplementedError

    def path(self, list alphas):
        """The optimal raw weights at each strength."""
        raise NotImplementedError

    def alpha_max(self):
        raise NotImplementedError

    def handover(self):
        """What a `GradientForm` needs to carry on from here."""
        raise NotImplementedError

    def shares(self):
        """For each feature, the share of the rows in which it was not zero."""
        return np.asarray(self.nonzeros)[:self.width] / max(self.count, 1)

    # Copies

    def merge(self, CovarianceForm base, others):
        """Become all that `others`, as (form, slots, outputs), have added to `base`."""
        nonzeros = np.asarray(self.nonzeros)
        _count(self, base, np.arange(base.width), 1 - len(others))
        for form, slots, _ in others:
            _count(self, form, slots, 1)
        np.maximum(nonzeros, 0, out=nonzeros)
        self.rows_seen, self.weight_seen = max(self.rows_seen, 0), max(self.weight_seen, 0)
        self.tracker = self.tracker.pooled([form.tracker for form, _, _ in others])

    cpdef dict dump(self):
        return Form.dump(self) | {
            "tracker": self.tracker.dump(),
            "weights": np.array(self.weights[:, :, :self.width]),
            "nonzeros": np.array(self.nonzeros[:self.width]),
            "waiting": max(self.waiting, 0),
            "count": self.count,
        }

    cpdef int load(self, fields, Py_ssize_t width, Py_ssize_t n_outputs) except -1:
        Form.load(self, fields, width, n_outputs)
        n_columns = min(n_outputs, 1) if self.binary else n_outputs
        self.tracker.load(fields.section("tracker"), width, n_columns)
        weights = fields.array("weights", (self.tracker.size, n_columns, width))
        self.width, self.n_outputs = width, n_outputs
        self.weights = grown(weights, self.tracker.size, n_columns, max(width, 1))
        self.nonzeros = grown(fields.array("nonzeros", (width,), low=0), max(width, 1))
        self.errors = np.zeros(self.tracker.size)
        self.waiting = max(fields.integer("waiting"), fields.version == 1)
        self.count = fields.integer("count")
        return 0


cdef int _count(CovarianceForm self, CovarianceForm form, slots, int times) except -1:
    np.asarray(self.nonzeros)[slots] += times * np.asarray(form.nonzeros)[:form.width]
    self.rows_seen += times * form.rows_seen
    self.weight_seen += times * form.weight_seen
    self.count += times * form.count
    return 0
