"""FTRL under a penalty that has no lazy form."""

from streamlearn._core.simd cimport axpy
from streamlearn.optim._ftrl cimport FACTOR, FTRL, SQUARES, Z
from streamlearn.penalties._operator cimport Operator

import dataclasses

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.penalties import _protocol as protocol
from streamlearn.penalties._base import Sum

cdef enum:
    ADMM_STEPS = 8
    ADMM_SWEEPS = 4


cdef class PeriodicFTRL(FTRL):
    """Serves any penalty, by taking its proximal step over the whole table now and then.

    A refresh runs a few warm-started steps of ADMM, since each row has its own h. Until the next
    one, the zeros that it found stay zero, and the penalty is replaced by its tangent. A
    tangent may lead out of a constraint, and a user's penalty may be one, so with either the
    answers come from the weights that the last refresh `settled` on.
    """

    cdef object whole
    cdef bint joint, constrained
    cdef Operator operator
    cdef object bound_to, components
    cdef double[:, ::1] slopes  # of the tangent
    cdef unsigned char[:, ::1] dropped
    cdef double[:, ::1] settled  # on the penalty's scale

    def __init__(self, penalty, bint joint, bint constrained, *arguments):
        self.whole = penalty
        self.joint, self.constrained = joint, constrained
        self.settled = np.zeros((0, 1))
        self.slopes, self.dropped = np.zeros((0, 1)), np.zeros((0, 1), np.uint8)
        self._refreshes = True
        super().__init__(Sum(), *arguments)

    cdef void _use(self, Operator operator) noexcept:
        self.bound_to = None
        FTRL._use(self, operator)

    cpdef int make_room(self, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1:
        FTRL.make_room(self, n_rows, n_outputs)
        cdef Py_ssize_t height = self.table.shape[0], room = self.table.shape[1] - Z
        if height != self.slopes.shape[0] or room != self.slopes.shape[1]:
            self.dropped = grown(self.dropped, height, room)
            self.settled = grown(self.settled, height * self.constrained, room)
            self.slopes = grown(self.slopes, height, room)  # last, as it is the one asked
        return 0

    cdef bint weights(self, Py_ssize_t row, double* out) noexcept nogil:
        cdef double h = self.curvature(row), reach = self.total * self.factor(row)
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            out[k] = 0 if self.dropped[row, k] else (
                -(self.table[row, Z + k] + reach * self.slopes[row, k]) / h
            )
        return True

    cdef void add_answers(self, Py_ssize_t row, double value, double* scores) noexcept nogil:
        if self.constrained:
            axpy(self.n_outputs, value / self.factor(row), &self.settled[row, 0], scores)
        else:
            self.add_scores(row, value, scores)

    def answers(self):
        if not self.constrained:
            return self.matrix()
        factors = np.asarray(self.table)[:self.n_rows, FACTOR, None]
        return np.asarray(self.settled)[:self.n_rows, :self.n_outputs] / factors + 0.0

    def _whole_layout(self, rows):
        return dataclasses.replace(self._layout(rows.tolist()), joint=self.joint)

    def fixed_penalty(self):
        layout = self._whole_layout(self.touched())
        return protocol.fixed(self.whole, layout, self.automatic, self.strength)

    cpdef int refresh(self) except -1:
        rows = self.touched()
        if not len(rows) or self.total == 0:
            return FTRL.refresh(self)
        if self.bound_to is None or not np.array_equal(rows, self.bound_to):
            self.bound_to = None
            self.operator = protocol.bind(self.whole, self._whole_layout(rows))
            self.components, self.bound_to = self.operator.partition(0), rows
        self.operator.tune(self.automatic, self.strength)
        self.operator.reset()
        # The penalty sees the weights times their factors, and all is divided by t.
        table, n = np.asarray(self.table)[rows], self.n_outputs
        factors = table[:, FACTOR, None]
        z = table[:, Z:Z + n] / factors / self.total
        h = self._curvatures(table[:, SQUARES]) / factors / factors / self.total
        mean_logs = np.bincount(self.components, np.log(h[:, 0])) / np.bincount(self.components)
        steps = np.exp(-mean_logs)[self.components]
        rho = 1 / steps[:, None]
        slopes = np.asarray(self.slopes)[rows, :n]
        x = np.where(np.asarray(self.dropped)[rows, :n], 0, -(z + slopes) / h)
        for _ in range(ADMM_STEPS):
            target = (rho * x - z - slopes) / (h + rho) + slopes / rho
            x = target.copy()
            self.operator.prox(x, steps, ADMM_SWEEPS, 0)
            slopes = rho * (target - x)
        dropped = (x == 0) & (slopes != 0)
        np.asarray(self.slopes)[rows, :n], np.asarray(self.dropped)[rows, :n] = slopes, dropped
        if self.constrained:
            np.asarray(self.settled)[rows, :n] = x
        return FTRL.refresh(self)

    cpdef int forget(self, rows) except -1:
        cdef const Py_ssize_t[::1] leaving = np.ascontiguousarray(rows, np.intp)
        cdef Py_ssize_t i
        FTRL.forget(self, rows)
        for i in range(leaving.shape[0]):
            self.slopes[leaving[i], :] = 0
            self.dropped[leaving[i], :] = 0
            if self.constrained:
                self.settled[leaving[i], :] = 0
        self.bound_to = None
        return 0

    def assign(self, squares, factors, weights, held, double total, bint exact=False):
        super().assign(squares, factors, weights, held, total)
        cells = np.s_[:self.n_rows, :self.n_outputs]
        np.asarray(self.slopes)[cells] = -held / factors[:, None] / (total or 1)
        np.asarray(self.dropped)[cells] = (weights == 0) & (held != 0)
        if self.constrained:
            np.asarray(self.settled)[cells] = weights * factors[:, None]

    cpdef dict dump(self):
        return FTRL.dump(self) | {
            "slopes": np.array(self.slopes[:self.n_rows, :self.n_outputs]),
            "dropped": np.array(self.dropped[:self.n_rows, :self.n_outputs]),
            "settled": np.array(self.settled[:self.n_rows * self.constrained, :self.n_outputs]),
        }

    cpdef int load(self, fields, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1:
        FTRL.load(self, fields, n_rows, n_outputs)
        shape, cells = (n_rows, n_outputs), np.s_[:n_rows, :n_outputs]
        np.asarray(self.slopes)[cells] = fields.array("slopes", shape)
        np.asarray(self.dropped)[cells] = fields.array("dropped", shape, np.uint8, high=1)
        if self.constrained and fields.version > 1:
            np.asarray(self.settled)[cells] = fields.array("settled", shape)
        elif self.constrained:
            np.asarray(self.settled)[cells] = self.matrix() * self.parts().factors[:, None]
        return 0
