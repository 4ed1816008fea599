"""An id is its history: a few numbers that say what has become of its earlier events.

The long mean is shrunk to the mean of all labels, and the short ones to the long mean. Each feature
is a mean's departure from what it is shrunk to. The time's column has the log's own history.
"""

cimport cython
from libc.limits cimport INT_MAX
from libc.math cimport NAN, log1p

from streamlearn._core.part cimport Part

from streamlearn._core.layout import Array, Real

# In labels: how far back a mean looks, and how much its prior weighs.
cdef double LONG_MEMORY = 300, LONG_PRIOR = 4, RECENT_PRIOR = 2, LATEST_PRIOR = 1
cdef double LOG_RECENT_MEMORY = 200, LOG_LATEST_MEMORY = 15

cdef enum:
    N_TRENDS = 4  # from RECENT_MEAN to LATEST_MISS


@cython.final
cdef class Histories(Part):
    cdef public double n_labels, last_time
    cdef public double[:, ::1] trends  # of the whole log
    cdef Columns columns
    cdef Values values

    FIELDS = (Real("n_labels", 0), Real("last_time"), Array("trends", (N_TRENDS, "outputs")))

    def __init__(self, Columns columns, Values values):
        self.columns, self.values = columns, values
        self.allocate()

    cdef void describe(
        self, double time, Py_ssize_t n_open, Py_ssize_t n, const Token* tokens, const int* rows,
        Py_ssize_t n_outputs, const double* means, double* features,
    ) noexcept nogil:
        """Write the features of a row. `means` are those of all labels."""
        cdef Py_ssize_t i, column, shown, k
        cdef double trend
        for i in range(n):
            if kind_of(tokens + i) == VALUE:
                column = column_of(tokens + i)
                self._describe_value(time, column, rows[i], n_outputs, means, features)
        self.columns.put(features, TIME_COLUMN, N_OPEN, 0, log1p(n_open))
        if not self.n_labels:
            return
        self.columns.put(features, TIME_COLUMN, SINCE_LAST, 0, log1p(max(time - self.last_time, 0)))
        for shown in range(self.columns.n_shown):
            k = shown_output(n_outputs, shown)
            for i in range(N_TRENDS):
                trend = self.trends[i, k] - (means[k] if RECENT_MEAN + i < RECENT_MISS else 0)
                self.columns.put(features, TIME_COLUMN, RECENT_MEAN + i, shown, trend)

    cdef void _describe_value(
        self, double time, Py_ssize_t column, Py_ssize_t row, Py_ssize_t n_outputs,
        const double* means, double* features,
    ) noexcept nogil:
        cdef Tally tally = Tally(0, 0, 0, 0) if row == VACANT else self.values.tally(row)[0]
        cdef Py_ssize_t shown, k, age, n_recent = min(tally.n_labels, N_RECENT)
        cdef double n = min(tally.n_learned, LONG_MEMORY), long, recent, latest, weight, gap
        if self.columns.slots[column, N_EVENTS, 0] >= 0:
            gap = log1p(max(time - self.values.last_times[row], 0)) if tally.n_events else NAN
            self.columns.put(features, column, SINCE_LAST, 0, gap)
            self.columns.put(features, column, N_EVENTS, 0, log1p(tally.n_events))
            self.columns.put(features, column, N_OPEN, 0, log1p(tally.n_open))
        for shown in range(self.columns.n_shown):
            k = shown_output(n_outputs, shown)
            long = n * (self.values.means[row, k] - means[k]) / (n + LONG_PRIOR) if n else 0
            recent, latest, weight = 0, 0, 1
            for age in range(n_recent):
                gap = self.values.recent[row, (tally.n_labels - 1 - age) % N_RECENT]
                gap = share_of(n_outputs, gap, k) - means[k] - long
                recent += gap
                latest += weight * gap
                weight /= 2
            latest /= 2 - 2 * weight + LATEST_PRIOR
            recent /= n_recent + RECENT_PRIOR
            self.columns.put(features, column, LONG_MEAN, shown, long)
            self.columns.put(features, column, RECENT_MEAN, shown, recent)
            self.columns.put(features, column, LATEST_MEAN, shown, latest)

    cdef void open(self, double time, Py_ssize_t n, const Token* tokens) noexcept nogil:
        """A row has been asked. The table of values has room for its tokens."""
        cdef Py_ssize_t i
        cdef int row
        cdef Tally* tally
        self.last_time = time
        for i in range(n):
            self.values.find(1, tokens + i, &row)
            if row == VACANT:
                row = self.values.add(tokens[i].key, time)
                self.columns.at(column_of(tokens + i)).n_values += kind_of(tokens + i) == VALUE
            tally, self.values.last_times[row] = self.values.tally(row), time
            tally.n_events += tally.n_events < INT_MAX
            tally.n_open += kind_of(tokens + i) == VALUE
            self.columns.at(column_of(tokens + i)).n_words += kind_of(tokens + i) == WORD

    cdef void close(self, Py_ssize_t n, const int* rows) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n):
            if rows[i] != VACANT:
                self.values.tally(rows[i]).n_open -= self.values.tally(rows[i]).n_open > 0

    cdef void note_label(
        self, Py_ssize_t n, const int* rows, Py_ssize_t n_outputs, double target,
        const double* expected,
    ) noexcept nogil:
        """A label counts in the short means as soon as it comes. `expected` may be NULL."""
        cdef Py_ssize_t i, k
        cdef Tally* tally
        cdef double share, memory
        for i in range(n):
            if rows[i] != VACANT:
                tally = self.values.tally(rows[i])
                self.values.recent[rows[i], tally.n_labels % N_RECENT] = target
                tally.n_labels += 1 if tally.n_labels < INT_MAX else 1 - N_RECENT
        self.n_labels += 1
        for i in range(N_TRENDS if expected else N_TRENDS // 2):
            memory = min(LOG_LATEST_MEMORY if i % 2 else LOG_RECENT_MEMORY, self.n_labels)
            for k in range(n_outputs):
                share = share_of(n_outputs, target, k)
                share -= expected[k] if RECENT_MEAN + i >= RECENT_MISS else 0
                self.trends[i, k] += (share - self.trends[i, k]) / memory

    cdef void learn(
        self, Py_ssize_t n, const Token* tokens, const int* rows, Py_ssize_t n_outputs,
        double target,
    ) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef Tally* tally
        cdef float* means
        for i in range(n):
            if rows[i] == VACANT or kind_of(tokens + i) != VALUE:
                continue
            tally, means = self.values.tally(rows[i]), &self.values.means[rows[i], 0]
            tally.n_learned += tally.n_learned < LONG_MEMORY
            for k in range(n_outputs):
                means[k] += (share_of(n_outputs, target, k) - means[k]) / tally.n_learned
