# The rows that the quadratic solver has not yet summed up.

@cython.final
cdef class HeldRows(Part):
    """Dense rows as they came. The last `n_fresh` have come since the solver last looked.

    `points` are the scores at which their losses are expanded, and `numbers` count from zero.
    """

    cdef public Py_ssize_t count, n_fresh
    cdef public double[:, ::1] X, Y, offsets, points
    cdef public double[::1] weights, numbers

    FIELDS = (
        Integer("count"),
        Integer("n_fresh", high="count"),
        Axis("held", "count"),
        Array("weights", ("held",), low=0),
        Array("numbers", ("held",), low=0),
        Array("X", ("held", "slots"), missing=True),
        Array("Y", ("held", "targets"), missing=True),
        Array("offsets", ("held", "columns")),
        Array("points", ("held", "columns")),
    )

    def __init__(self):
        self.allocate()

    cdef void add(
        self, QuadraticSteps solver, Row row, const double* y, const double* offsets, double weight
    ) noexcept nogil:
        cdef Py_ssize_t i, at = self.count
        cdef double* x = &self.X[at, 0]
        if row.nnz == solver.features.width:
            memcpy(x, row.values, row.nnz * sizeof(double))
        else:
            memset(x, 0, solver.features.width * sizeof(double))
            for i in range(row.nnz):
                x[row.slots[i]] = row.values[i]
        for i in range(solver.n_targets):
            self.Y[at, i] = y[i]
        for i in range(solver.n_columns):
            self.offsets[at, i], self.points[at, i] = offsets[i] if offsets else 0, solver.fit[i]
        self.weights[at], self.numbers[at] = weight, solver.n_rows - 1
        self.count += 1
        self.n_fresh += 1

    def remove(self, const Py_ssize_t[::1] leaving):
        """Take out these rows, which ascend. The last rows take their places."""
        cdef Py_ssize_t i, at
        for i in range(leaving.shape[0] - 1, -1, -1):
            self.count -= 1
            if (at := leaving[i]) < self.count:
                self.weights[at] = self.weights[self.count]
                self.numbers[at] = self.numbers[self.count]
                _move_row(self.X, self.count, at)
                _move_row(self.Y, self.count, at)
                _move_row(self.offsets, self.count, at)
                _move_row(self.points, self.count, at)


cdef inline void _move_row(double[:, ::1] table, Py_ssize_t row, Py_ssize_t to) noexcept nogil:
    memcpy(&table[to, 0], &table[row, 0], table.shape[1] * sizeof(double))
