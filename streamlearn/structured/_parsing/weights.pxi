"""FTRL weights for features that are known only by a 64-bit fingerprint.

Only a feature that has had a gradient takes up room. Scoring reads a copy of the weights that is
kept beside the key, so it costs one cache miss a feature and no arithmetic.

Predictions use the mean of the weights over all steps, which is kept lazily: a change
to a weight adds to its lag that change times the mass of the steps that came before.
"""

cimport cython
from libc.stdint cimport uint64_t
from libc.stdlib cimport free

from streamlearn._core.part cimport Part
from streamlearn._core.simd cimport sl_prefetch
from streamlearn.inference._memory cimport ensure
from streamlearn.optim._ftrl cimport FTRL
from streamlearn.structured._tables cimport relative_weight

import numpy as np

from streamlearn._core.eviction import least_useful
from streamlearn._core.layout import Array, Child, Integer, Real
from streamlearn.optim._coupled import make_ftrl
from streamlearn.optim._merging import merged

cdef double CANCELLED = 1e-9
# A part with a smaller share of a wrong answer is not worth making new features for.
cdef double MINOR = 0.5


cdef struct Cell:
    uint64_t key
    float[2] weights  # of the first-order model, and of the last, which may be the same
    float lag
    int row


cdef struct Slope:
    uint64_t key
    double value
    int stage


@cython.final
cdef class HashedWeights(Part):
    """One or two models over the same features. A step is `begin`, `add_slope`s, `descend`."""

    cdef readonly Py_ssize_t max_features, n_features
    cdef public Py_ssize_t n_rows
    cdef readonly FTRL first, second
    cdef public uint64_t[::1] keys  # by row, with 0 for a free one
    # The last model's mean over its steps is weight - lag / mass, with lags by row.
    cdef public double[::1] lags
    cdef public long long n_steps
    cdef public double weight_seen
    cdef double lag_share  # what `score` takes of the lag: 1 / mass for the mean, or 0

    cdef unsigned char[::1] _memory
    cdef Cell* _cells
    cdef Py_ssize_t _mask, _next_free
    cdef Slope* _slopes
    cdef Py_ssize_t _n_slopes, _slopes_room
    cdef public double[:, ::1] _sums

    FIELDS = (
        Integer("n_rows", high="max_features"),
        Array("keys", ("n_rows",), np.uint64),
        Array("lags", ("n_rows",), low=-1e36, high=1e36),
        Array("_sums", ("n_rows", 2), stored=False),
        Child("first"),
        Child("second"),
        Integer("n_steps"),
        Real("weight_seen", 0),
    )

    def __init__(self, Py_ssize_t n_models, double rate, Py_ssize_t max_features):
        self.max_features = max_features
        self.first = make_ftrl(None, rate)
        self.second = make_ftrl(None, rate) if n_models == 2 else None
        self._mask = -1
        self.allocate()
        self._reserve(0)

    def __dealloc__(self):
        free(self._slopes)

    cdef list _tables(self):
        return [self.first] if self.second is None else [self.first, self.second]

    cdef inline Py_ssize_t _cell(self, uint64_t key) noexcept nogil:
        cdef Py_ssize_t cell = (key >> 1) & self._mask
        while self._cells[cell].key != key and self._cells[cell].key:
            cell = (cell + 1) & self._mask
        return cell

    cdef (double, double) score(self, const uint64_t* keys, Py_ssize_t n) noexcept nogil:
        """The sum of these features' weights in the first model, and in the last."""
        cdef double first = 0, last = 0, lag = 0
        cdef const Cell* cell
        cdef Py_ssize_t i
        for i in range(n):
            sl_prefetch(self._cells + ((keys[i] >> 1) & self._mask))
        for i in range(n):
            cell = self._cells + self._cell(keys[i])
            first += cell.weights[0]
            last += cell.weights[1]
            lag += cell.lag
        last -= self.lag_share * lag
        return (last if self.second is None else first), last

    cdef inline double _mass(self) noexcept nogil:
        """The total weight of the steps so far. Step t weighs 2t - 1."""
        return <double>self.n_steps * self.n_steps

    cdef void use_mean(self) noexcept nogil:
        """Until the next `begin`, score by the last model's mean over its steps."""
        self.lag_share = 1 / max(self._mass(), 1)

    cdef int begin(self) except -1:
        self._n_slopes, self.lag_share = 0, 0
        if self.max_features - self.n_features <= self.max_features // 20:
            self._evict()
        return 0

    cdef int add_slope(
        self, const uint64_t* keys, Py_ssize_t n, double value, int stage
    ) except -1 nogil:
        cdef Py_ssize_t i
        ensure(&self._slopes, &self._slopes_room, (self._n_slopes + n) * sizeof(Slope))
        for i in range(n):
            self._slopes[self._n_slopes + i] = Slope(keys[i], value, stage)
        self._n_slopes += n
        return 0

    cdef int descend(self, double weight) except -1:
        """Sum the slopes by feature, so that those which cancel leave no trace, and step."""
        cdef Py_ssize_t i, cell, row, n = self._n_slopes
        cdef double total, before, mass = self._mass()
        cdef Slope slope
        self._reserve(min(max(self.n_rows, self.n_features + n), self.max_features))
        with nogil:
            weight = relative_weight(&self.weight_seen, self.n_steps, weight)
            for i in range(n):
                slope = self._slopes[i]
                if i + 8 < n:
                    sl_prefetch(self._cells + ((self._slopes[i + 8].key >> 1) & self._mask))
                if 0 < slope.value < MINOR and not self._cells[self._cell(slope.key)].key:
                    continue
                row = self._enrol(slope.key)
                if row >= 0:
                    self._sums[row, slope.stage] += slope.value
                    self.first.prefetch(row)
            for i in range(n):
                slope = self._slopes[i]
                cell = self._cell(slope.key)
                if not self._cells[cell].key:
                    continue
                row = self._cells[cell].row
                total, self._sums[row, slope.stage] = self._sums[row, slope.stage], 0
                if -CANCELLED < total < CANCELLED:
                    continue
                if slope.stage:
                    self.second.update(row, weight, &total)
                else:
                    self.first.update(row, weight, &total)
                before = self._cells[cell].weights[1]
                self._cache(cell)
                self.lags[row] += mass * (self._cells[cell].weights[1] - before)
                self._cells[cell].lag = self.lags[row]
        self.n_steps += 1
        return 0

    cdef Py_ssize_t _enrol(self, uint64_t key) noexcept nogil:
        """The feature's row, which is the lowest free one if it is new, or -1 if there is none."""
        cdef Py_ssize_t cell = self._cell(key)
        if not self._cells[cell].key:
            if self.n_features == self.n_rows:
                return -1
            while self.keys[self._next_free]:
                self._next_free += 1
            self._cells[cell].key = self.keys[self._next_free] = key
            self._cells[cell].row = self._next_free
            self.n_features += 1
        return self._cells[cell].row

    cdef void _cache(self, Py_ssize_t cell) noexcept nogil:
        cdef double weight
        cdef int row = self._cells[cell].row
        self.first.weights(row, &weight)
        self._cells[cell].weights[0] = weight
        if self.second is not None:
            self.second.weights(row, &weight)
        self._cells[cell].weights[1], self._cells[cell].lag = weight, self.lags[row]

    cdef int _reserve(self, Py_ssize_t n_rows) except -1:
        cdef FTRL table
        cdef list tables = self._tables()
        self.grow("n_rows", n_rows)
        for table in tables:
            table.make_room(n_rows, 1)
        if 2 * n_rows > self._mask:
            self._rebuild(_memory_for(n_rows))
        for table in tables:
            table.widen(n_rows, 1)
        self.n_rows = n_rows
        return 0

    cdef int _evict(self) except -1:
        """Forget the tenth of the features that have the least evidence."""
        cdef Py_ssize_t i
        used, memory = np.flatnonzero(self.keys), _memory_for(self.n_rows)
        evidence = sum([np.maximum(table.usefulness(), 0) for table in self._tables()])
        rows = least_useful(self.max_features // 10 + 1, evidence, used, ()).astype(np.intp)
        cdef const Py_ssize_t[::1] leaving = rows
        try:  # if this is cut short, the same rows have the least evidence next time
            for table in self._tables():
                table.forget(rows)
            for i in range(leaving.shape[0]):
                self.keys[leaving[i]], self.lags[leaving[i]] = 0, 0
        finally:
            self._rebuild(memory)
        return 0

    cdef void _rebuild(self, unsigned char[::1] memory) noexcept:
        cdef Py_ssize_t row, cell
        self._memory = memory
        self._cells, self._mask = <Cell*>&memory[0], memory.shape[0] // sizeof(Cell) - 1
        self.n_features = self._next_free = 0
        with nogil:
            for row in range(self.n_rows):
                if self.keys[row]:
                    cell = self._cell(self.keys[row])
                    self._cells[cell].key, self._cells[cell].row = self.keys[row], row
                    self._cache(cell)
                    self.n_features += 1

    cdef int merge(self, list others) except -1:
        """Take in what copies have learned. Past the cap, their new features are left out."""
        cdef HashedWeights other
        cdef Py_ssize_t row
        cdef Py_ssize_t[::1] rows
        cdef list alignments = []
        for other in others:
            self._reserve(min(self.first.n_rows + other.n_features, self.max_features))
            rows = np.full(other.first.n_rows, -1, np.intp)
            for row in range(rows.shape[0]):
                if other.keys[row]:
                    rows[row] = self._enrol(other.keys[row])
            alignments.append((other, np.asarray(rows)))
        means = merged(
            self._mean_parts(), [(other._mean_parts(), places, [0]) for other, places in alignments]
        ).weights
        for stage, table in enumerate(self._tables()):
            table.merge([(other._tables()[stage], places, [0]) for other, places in alignments])
        self.n_steps += sum([max(other.n_steps - self.n_steps, 0) for other in others])
        self.weight_seen += sum([max(other.weight_seen - self.weight_seen, 0) for other in others])
        weights = self._tables().pop().matrix()
        # Averaging over shards does the work of averaging over steps, and is not out of date.
        np.asarray(self.lags)[:len(weights)] = self._mass() * (weights - means)[:, 0] / len(others)
        self._rebuild(_memory_for(self.n_rows))
        return 0

    cdef object _mean_parts(self):
        """The last model, taken apart, with its mean for its weights."""
        parts = self._tables().pop().parts()
        lags = np.asarray(self.lags)[:len(parts.weights), None]
        return parts._replace(weights=parts.weights - lags / max(self._mass(), 1))

    cpdef int after_load(self, fields) except -1:
        keys = np.asarray(self.keys)
        fields.require(np.diff(np.sort(keys[keys > 0])).all(), "keys", "repeat")
        for name, table in zip(("first", "second"), self._tables()):
            fits = table.n_rows == self.n_rows and table.n_outputs == 1
            fields.require(fits, name, "does not fit the keys")
            fields.require((np.abs(table.matrix()) < 1e30).all(), name, "has a huge weight")
        self._rebuild(_memory_for(self.n_rows))
        return 0


cdef object _memory_for(n_rows):
    # NumPy asks for huge pages, which spare most lookups a second miss.
    return np.zeros((2 << n_rows.bit_length()) * sizeof(Cell), np.uint8)
