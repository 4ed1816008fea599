"""The state of an additive model: rows that wait to be fitted, and the curves that predict."""

from libc.math cimport isnan

from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport RowState
from streamlearn.linear_model._sparse.screen cimport LEARN, START_AGAIN, Screen, Verdict
from streamlearn.linear_model._curves.splines cimport evaluate

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn._core.interrupts import uninterrupted
from streamlearn.penalties import _protocol as protocol

cdef enum:
    BLOCK = 256

cdef enum:
    TARGET, WEIGHT, VALUES  # the columns of a waiting row


cdef class AdditiveState(RowState):
    cdef readonly object curves
    cdef double[:, ::1] waiting, knots, coefficients
    cdef double[::1] centres, at_zero
    cdef Py_ssize_t n_waiting, due_at
    cdef double baseline
    cdef Screen screen  # of the target, unless a given strength has asked for the exact optimum

    def __init__(self, curves, Py_ssize_t max_features):
        advice = "raise max_features, or choose among them first with SparseRegressor"
        super().__init__(max_features, advice, keeps_missing=True)
        self.grows_in_step = True
        self.curves = curves
        if curves.tracker.automatic:
            self.screen = Screen()
            self.screen.reserve(1, 0)
        self.waiting = np.zeros((BLOCK, VALUES))
        self._publish()

    cdef int reserve(self, Py_ssize_t width) except -1:
        if VALUES + width > self.waiting.shape[1]:
            self.waiting = grown(self.waiting, BLOCK, VALUES + width)
        return 0

    cdef int _enrol(self, list names, in_use) except -1:
        protocol.check_names(self.curves.grouping, "inputs", names)
        return RowState._enrol(self, names, in_use)

    cdef list _names(self):
        return [self.features.name(slot) for slot in range(self.features.width)]

    cdef int _publish(self) except -1:
        cdef Py_ssize_t j
        centres, mean = self.curves.centres()
        self.knots = self.curves.knots.copy()
        self.coefficients = self.curves.coefficients[self.curves.tracker.chosen].copy()
        self.centres = centres[self.curves.tracker.chosen].copy()
        self.at_zero = np.zeros(self.knots.shape[0])
        self.baseline = mean
        for j in range(self.knots.shape[0]):
            self.at_zero[j] = self._curve(j, 0)
            self.baseline += self.at_zero[j]
        self.due_at = min(max(self.curves.waiting, 1), BLOCK)
        return 0

    cdef double _curve(self, Py_ssize_t j, double x) noexcept nogil:
        cdef double[4] splines
        cdef Py_ssize_t r, first
        cdef double total = -self.centres[j]
        if isnan(x):
            return 0
        first = evaluate(&self.knots[j, 0], self.knots.shape[1], x, splines)
        for r in range(4):
            total += splines[r] * self.coefficients[j, first + r]
        return total

    cdef double _predict(self, Row row) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef double total = self.baseline
        for i in range(row.nnz):
            j = row.slots[i]
            if j < self.knots.shape[0]:
                total += self._curve(j, row.values[i]) - self.at_zero[j]
        return total

    cdef int _flush(self) except -1:
        block = np.array(self.waiting[:self.n_waiting])
        self.n_waiting = 0
        self.curves.widen(self._names())
        if len(block):
            self.curves.learn(block[:, VALUES:], block[:, TARGET], block[:, WEIGHT])
        return self._publish()

    cdef int _step(self, Row row, double y, double weight) except -1 nogil:
        cdef Py_ssize_t i
        cdef Verdict verdict
        if weight == 0:
            return 0
        if self.screen is not None and (verdict := self.screen.judge(&y, row)) != LEARN:
            if verdict == START_AGAIN:
                with gil:
                    self.curves, self.n_waiting = self.curves.blank(), 0
                    self._publish()
            return 0
        self.waiting[self.n_waiting, :] = 0
        self.waiting[self.n_waiting, TARGET] = y
        self.waiting[self.n_waiting, WEIGHT] = weight
        for i in range(row.nnz):
            self.waiting[self.n_waiting, VALUES + row.slots[i]] = row.values[i]
        self.n_waiting += 1
        if self.n_waiting >= self.due_at:
            with gil:
                self._flush()
        return 0

    def learn_one(self, x, double y, double weight):
        with self.lock, uninterrupted:
            self._step(self.admit(x), y, weight)

    def learn_many(self, Batch batch, const double[::1] y, const double[::1] w):
        cdef Py_ssize_t i, n
        protocol.check_names(self.curves.grouping, "inputs", batch.names)
        while batch.advance():
            with self.lock, uninterrupted:
                n = self.admit_run(batch)
                with nogil:
                    for i in range(n):
                        self._step(self.rows.row(i), y[batch.start + i], w[batch.start + i])

    def predict_one(self, x):
        with self.lock:
            return self._predict(self.read(x))

    def predict_many(self, Batch batch):
        cdef Py_ssize_t i, n
        cdef double[::1] out = np.zeros(batch.n_rows)
        while batch.advance():
            with self.lock:
                n = self.read_run(batch)
                with nogil:
                    for i in range(n):
                        out[batch.start + i] = self._predict(self.rows.row(i))
        return np.asarray(out)

    def solve(self, effort):
        """None if there is nothing to solve."""
        with self.lock:
            self._flush()
            if self.features.width and self.curves.moments.count:
                report = self.curves.fit(effort)
                self._publish()
                return report

    def component(self, name, const double[::1] values):
        cdef Py_ssize_t i, j
        with self.lock:
            if (j := self.features.find(name)) < 0:
                raise ValueError(f"the model has not seen a feature called {name!r}")
            if j >= self.knots.shape[0]:
                return np.zeros(values.shape[0])
            return np.array([self._curve(j, values[i]) for i in range(values.shape[0])])

    def selected(self):
        """The ends of each curve that is not flat, by feature; and the mean target."""
        with self.lock:
            knots, active = np.asarray(self.knots), np.asarray(self.coefficients).any(axis=1)
            slots = zip(self.features.names(), self.features.slots())
            ends = {name: knots[j, [0, -1]] for name, j in slots if j < len(knots) and active[j]}
            return ends, self.curves.centres()[1]

    def merge(self, list others):
        """Take in what these states, which nobody else holds, have added to copies of this one."""
        cdef AdditiveState other
        with self.lock:
            names = dict.fromkeys([name for other in others for name in other._names()])
            names = [name for name in names if self.features.find(name) < 0]
            self._check_room(len(names))
            self._enrol(names, ())
            for other in [self, *others]:
                other._flush()
            self.curves.merge([
                (other.curves, np.array([self.features.find(n) for n in other._names()], np.intp))
                for other in others
            ])
            if self.screen is not None:
                first = np.zeros(1, np.intp)
                self.screen.merge([(other.screen, first, first) for other in others])
            self._publish()

    cdef dict dump(self):
        return RowState.dump(self) | {
            "curves": self.curves.dump(),
            "waiting": np.array(self.waiting[:self.n_waiting]),
            "screen": {} if self.screen is None else self.screen.dump(),
        }

    cdef int load(self, fields) except -1:
        RowState.load(self, fields)
        fields.require(len(self.features) == self.features.width, "features", "leave gaps")
        self.curves.load(fields.section("curves"), self._names())
        rows = fields.array("waiting", (None, VALUES + self.features.width), missing=True)
        sound = len(rows) < BLOCK and (rows[:, WEIGHT] > 0).all()
        fields.require(sound and np.isfinite(rows[:, TARGET]).all(), "waiting", "is not sound")
        if self.screen is not None:
            self.screen.load(fields.section("screen"), 1, 0)
        self.n_waiting = len(rows)
        np.asarray(self.waiting)[:len(rows)] = rows
        return self._publish()
