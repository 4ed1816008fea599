# FTRL under a penalty that has no lazy form.

cdef class PeriodicFTRL(FTRL):
    """Serves any penalty, by taking its proximal step over the whole table now and then.

    A refresh runs a few warm-started steps of ADMM, since each row has its own h. Until the next
    one, the zeros that it found stay zero, and the penalty is replaced by its tangent.
    """

    cdef object whole
    cdef bint joint
    cdef Operator operator
    cdef object bound_to, components
    cdef public double[:, ::1] slopes  # of the tangent
    cdef public unsigned char[:, ::1] dropped

    FIELDS = (
        *FTRL.FIELDS,
        Array("slopes", ("table_rows", "table_columns")),
        Array("dropped", ("table_rows", "table_columns"), np.uint8, high=1),
    )

    def __init__(self, penalty, bint joint, *arguments):
        self.whole, self.joint, self._refreshes = penalty, joint, True
        super().__init__(Sum(), *arguments)

    cdef void _use(self, Operator operator) noexcept:
        self.bound_to = None
        FTRL._use(self, operator)

    cdef bint weights(self, Py_ssize_t row, double* out) noexcept nogil:
        cdef double h = self.curvature(row), reach = self.total * self.factor(row)
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            out[k] = 0 if self.dropped[row, k] else (
                -(self.table[row, Z + k] + reach * self.slopes[row, k]) / h
            )
        return True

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
        # The penalty sees the weights times their factors, and all is divided by t.
        table, cells = np.asarray(self.table)[rows], (rows, slice(self.n_outputs))
        factors = table[:, FACTOR, None]
        z = table[:, Z:Z + self.n_outputs] / factors / self.total
        h = self._curvatures(table[:, SQUARES]) / factors / factors / self.total
        slopes, dropped = np.asarray(self.slopes)[cells], np.asarray(self.dropped)[cells]
        self._keep(cells, *settle(self.operator, self.components, z, h, slopes, dropped))
        return FTRL.refresh(self)

    def _keep(self, cells, weights, slopes):
        """Go on from these weights, on the penalty's scale, and its slopes there."""
        dropped = (weights == 0) & (slopes != 0)
        np.asarray(self.slopes)[cells], np.asarray(self.dropped)[cells] = slopes, dropped

    cpdef int forget(self, rows) except -1:
        self.bound_to = None
        return FTRL.forget(self, rows)

    def assign(self, squares, factors, weights, held, double total, bint exact=False):
        super().assign(squares, factors, weights, held, total)
        cells, factors = np.s_[:self.n_rows, :self.n_outputs], factors[:, None]
        self._keep(cells, weights * factors, -held / factors / (total or 1))


cdef class ConstrainedFTRL(PeriodicFTRL):
    """A tangent may lead out of a constraint, so the answers come from the last refresh."""

    cdef public double[:, ::1] settled  # the weights, on the penalty's scale

    FIELDS = (*PeriodicFTRL.FIELDS, Array("settled", ("table_rows", "table_columns")))

    cdef void add_answers(self, Py_ssize_t row, double value, double* scores) noexcept nogil:
        axpy(self.n_outputs, value / self.factor(row), &self.settled[row, 0], scores)

    def answers(self):
        factors = np.asarray(self.table)[:self.n_rows, FACTOR, None]
        return np.asarray(self.settled)[:self.n_rows, :self.n_outputs] / factors + 0.0

    def _keep(self, cells, weights, slopes):
        super()._keep(cells, weights, slopes)
        np.asarray(self.settled)[cells] = weights
