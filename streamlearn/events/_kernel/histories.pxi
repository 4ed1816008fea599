"""An id is its history: a few numbers that say what has become of its earlier events.

The long mean is shrunk to the mean of all labels, and the short ones to the long mean. Each feature
is a mean's departure from what it is shrunk to. The time's column has the log's own history.

A row may come long after the last label, as when a saved model answers for next month. The events
that the model has missed by then count as ordinary ones, and dilute the short means.
"""

cimport cython
from libc.limits cimport INT_MAX
from libc.math cimport NAN, log1p

from streamlearn._core.part cimport Part

from streamlearn._core.layout import Array, Real

# In labels: how far back a mean looks, and how much its prior weighs.
cdef double LONG_MEMORY = 300, LONG_PRIOR = 4, RECENT_PRIOR = 2, LATEST_PRIOR = 1
cdef double LOG_RECENT_MEMORY = 200, LOG_LATEST_MEMORY = 15, LATEST_MEMORY = 2
cdef double PACE_MEMORY = 2000  # rows

cdef enum:
    N_TRENDS = 4  # from RECENT_MEAN to LATEST_MISS


@cython.final
cdef class Histories(Part):
    cdef public double n_labels, last_time
    cdef public double label_time  # that of the last row before the last label
    cdef public double usual_gap, usual_age  # from one row to the next, and from `label_time`
    cdef public double[:, ::1] trends  # of the whole log
    cdef Columns columns
    cdef Values values

    FIELDS = (
        Real("n_labels", 0),
        Real("last_time"),
        Real("label_time"),
        Real("usual_gap", 0),
        Real("usual_age", 0),
        Array("trends", (N_TRENDS, "outputs")),
    )

    def __init__(self, Columns columns, Values values):
        self.columns, self.values = columns, values
        self.allocate()

    cdef void describe(
        self, double time, Py_ssize_t n, const Token* tokens, const int* rows,
        Py_ssize_t n_outputs, const double* means, double* features,
    ) noexcept nogil:
        """Write the features of a row. `means` are those of all learned labels.

        They are NULL before the first, when the labels in hand may all be of the quickest outcome.
        """
        cdef Py_ssize_t i, column, shown, k
        cdef double trend
        for i in range(n):
            if kind_of(tokens + i) == VALUE:
                column = column_of(tokens + i)
                self._describe_value(time, column, rows[i], n_outputs, means, features)
        for shown in range(self.columns.n_shown if means else 0):
            k = shown_output(n_outputs, shown)
            for i in range(N_TRENDS):
                trend = self.trends[i, k] - (means[k] if RECENT_MEAN + i < RECENT_MISS else 0)
                trend /= 1 + self._n_missed(time) / _trend_memory(i)
                self.columns.put(features, TIME_COLUMN, RECENT_MEAN + i, shown, trend)

    cdef inline double _n_missed(self, double time) noexcept nogil:
        """About how many rows would have come since the next label was overdue."""
        cdef double silence = time - self.label_time - 2 * self.usual_age
        return silence / self.usual_gap if silence > 0 and self.usual_gap > 1e-9 else 0

    cdef void _describe_value(
        self, double time, Py_ssize_t column, Py_ssize_t row, Py_ssize_t n_outputs,
        const double* means, double* features,
    ) noexcept nogil:
        cdef Tally tally = Tally(0, 0, 0, 0) if row == VACANT else self.values.tally(row)[0]
        cdef Py_ssize_t shown, k, age, n_recent = min(tally.n_labels, N_RECENT)
        cdef double n = min(tally.n_learned, LONG_MEMORY), long, recent, latest, weight, gap
        cdef double n_missed = self._n_missed(time) * tally.n_events / (self.columns.n_rows or 1)
        if self.columns.slots[column, N_EVENTS, 0] >= 0:
            gap = log1p(max(time - self.values.last_times[row], 0)) if tally.n_events else NAN
            self.columns.put(features, column, SINCE_LAST, 0, gap)
            self.columns.put(features, column, N_EVENTS, 0, log1p(tally.n_events))
            self.columns.put(features, column, N_OPEN, 0, log1p(tally.n_open))
        for shown in range(self.columns.n_shown if means else 0):
            k = shown_output(n_outputs, shown)
            long = n * (self.values.means[row, k] - means[k]) / (n + LONG_PRIOR) if n else 0
            recent, latest, weight = 0, 0, 1
            for age in range(n_recent):
                gap = self.values.recent[row, (tally.n_labels - 1 - age) % N_RECENT]
                gap = share_of(n_outputs, gap, k) - means[k] - long
                recent += gap
                latest += weight * gap
                weight /= 2
            latest /= (2 - 2 * weight + LATEST_PRIOR) * (1 + n_missed / LATEST_MEMORY)
            recent /= (n_recent + RECENT_PRIOR) * (1 + n_missed / N_RECENT)
            self.columns.put(features, column, LONG_MEAN, shown, long)
            self.columns.put(features, column, RECENT_MEAN, shown, recent)
            self.columns.put(features, column, LATEST_MEAN, shown, latest)

    cdef void open(self, double time, Py_ssize_t n, const Token* tokens) noexcept nogil:
        """A row has been asked. The table of values has room for its tokens."""
        cdef Py_ssize_t i
        cdef int row
        cdef Tally* tally
        self._note_time(time)
        for i in range(n):
            self.values.find(1, tokens + i, &row)
            if row == VACANT:
                row = self.values.add(tokens[i].key, time)
                self.columns.at(column_of(tokens + i)).n_values += kind_of(tokens + i) == VALUE
            tally, self.values.last_times[row] = self.values.tally(row), time
            tally.n_events += tally.n_events < INT_MAX
            tally.n_open += kind_of(tokens + i) == VALUE
            self.columns.at(column_of(tokens + i)).n_words += kind_of(tokens + i) == WORD

    cdef void _note_time(self, double time) noexcept nogil:
        cdef double gap = max(time - self.last_time, 0), age = max(time - self.label_time, 0)
        if self.columns.n_rows > 1:
            self.usual_gap += (gap - self.usual_gap) / min(self.columns.n_rows - 1, PACE_MEMORY)
        if self.n_labels:
            self.usual_age += (age - self.usual_age) / min(self.n_labels, PACE_MEMORY)
        self.last_time = time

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
        self.label_time = self.last_time
        for i in range(N_TRENDS if expected else N_TRENDS // 2):
            memory = min(_trend_memory(i), self.n_labels)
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


cdef inline double _trend_memory(Py_ssize_t trend) noexcept nogil:
    return LOG_LATEST_MEMORY if trend % 2 else LOG_RECENT_MEMORY
