# What a regression predicts for a category that it has never seen.

cdef double USUALLY = 0.9  # the share of the rows that must have had a known category in a column


@cython.final
cdef class CategoryMeans(Part):
    """The recent mean and variance of the terms of each column of categories.

    A row that has no known category there gets that mean. Without it, it would get the term of
    whichever categories the penalty has left at zero. Terms that multiply are averaged as factors.
    """

    cdef public Py_ssize_t n_targets
    cdef public double n_rows
    cdef public double[::1] counts, terms
    cdef public double[:, :, ::1] moments
    cdef public unsigned char[::1] is_known
    cdef readonly FeatureIndex features
    cdef bint multiplies

    FIELDS = (
        Integer("n_targets", high=1 << 24),
        Real("n_rows", 0),
        Axis("averaged", "n_targets"),
        Axis("category_columns", "features.columns.width"),
        Array("counts", ("category_columns",), low=0),
        Array("moments", ("category_columns", "averaged", 3)),
        Array("is_known", ("category_columns",), np.uint8, stored=False),
        Array("terms", ("averaged",), stored=False),
    )

    def __init__(self, FeatureIndex features, bint multiplies):
        self.features, self.multiplies = features, multiplies
        self.allocate()

    cpdef int widen(self, Py_ssize_t n_targets) except -1:
        self.grow("averaged", n_targets)
        self.n_targets = n_targets
        return 0

    cdef void learn(self, Solver solver, Row row, double weight) noexcept nogil:
        cdef Py_ssize_t i, k, column
        cdef double* terms = &self.terms[0]
        self.n_rows += 1
        for i in range(row.nnz if self.features.columns.width else 0):
            if (column := self.features.column_ids[row.slots[i]]) < 0:
                continue
            self.counts[column] += 1
            memset(terms, 0, self.n_targets * sizeof(double))
            solver.add_term(row.slots[i], 0, terms)
            scale(self.n_targets, -1, terms)
            solver.add_term(row.slots[i], row.values[i], terms)
            for k in range(self.n_targets):
                add_recent_value(
                    <Moments*>&self.moments[column, k, 0],
                    exp(min(terms[k], 100)) if self.multiplies else terms[k], weight,
                    self.counts[column] / 3,
                )

    cdef bint mark_known(self, Row row) noexcept nogil:
        """Say whether the row lacks a known category in some column."""
        cdef Py_ssize_t i, column, n_known = 0
        memset(&self.is_known[0], 0, self.features.columns.width)
        for i in range(row.nnz if self.features.columns.width else 0):
            if (column := self.features.column_ids[row.slots[i]]) >= 0:
                n_known += not self.is_known[column]
                self.is_known[column] = True
        return n_known < self.features.columns.count

    cdef void add_column(self, Py_ssize_t column, double* scores, double* variances) noexcept nogil:
        """Add the column's mean term, if the row just marked needs it."""
        cdef Py_ssize_t k
        cdef const Moments* moments
        if self.is_known[column] or not self.counts[column] > USUALLY * self.n_rows:
            return
        for k in range(self.n_targets):
            moments = <Moments*>&self.moments[column, k, 0]
            if not self.multiplies:
                scores[k] += moments.mean
                variances[k] += moments.variance
            elif moments.mean > 0:
                scores[k] += log(moments.mean)
                variances[k] += log(1 + moments.variance / moments.mean / moments.mean)

    def take(self, CategoryMeans other, targets):
        """Those of a copy, given the position here of its targets."""
        columns = other.features.columns.slots_in(self.features.columns)
        theirs = np.flatnonzero(columns >= 0)
        moments = np.asarray(other.moments)[theirs, :len(targets)]
        np.asarray(self.moments)[np.ix_(columns[theirs], targets)] = moments
        np.asarray(self.counts)[columns[theirs]] = np.asarray(other.counts)[theirs]
        self.n_rows = other.n_rows
