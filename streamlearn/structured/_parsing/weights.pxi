"""FTRL weights for features that are known only by a 64-bit fingerprint.

Only a feature that has had a gradient takes up room. Scoring reads a copy of the weights that is
kept beside the key, so it costs one cache miss a feature and no arithmetic.

Predictions use the mean of the weights over all steps, which is kept lazily: a change
to a weight adds to its lag that change times the mass of the steps that came before.
"""

cimport cython
from libc.stdint cimport uint64_t
from libc.stdlib cimport free
from libc.string cimport memchr

from streamlearn._core.part cimport Part
from streamlearn._core.simd cimport sl_prefetch
from streamlearn.inference._memory cimport ensure
from streamlearn.optim._ftrl cimport FTRL
from streamlearn.structured._tables cimport STRETCH, relative_weight, room_for, stretch_of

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

    cdef KeyTable _cells
    cdef public unsigned char[::1] _is_taken  # by row, since a free one is found faster in bytes
    cdef Py_ssize_t _next_free
    cdef Slope* _slopes
    cdef Py_ssize_t _n_slopes, _slopes_room
    cdef public double[:, ::1] _sums

    FIELDS = (
        Integer("n_rows", high="max_features"),
        Array("keys", ("n_rows",), np.uint64),
        Array("lags", ("n_rows",), low=-1e36, high=1e36),
        Array("_sums", ("n_rows", 2), stored=False),
        Array("_is_taken", ("n_rows",), np.uint8, stored=False),
        Child("first"),
        Child("second"),
        Integer("n_steps"),
        Real("weight_seen", 0),
    )

    def __init__(self, Py_ssize_t n_models, double rate, Py_ssize_t max_features):
        self.max_features = max_features
        self.first = make_ftrl(None, rate)
        self.second = make_ftrl(None, rate) if n_models == 2 else None
        self._cells = _cells_for(0)
        self.allocate()
        self._reserve(0)

    def __dealloc__(self):
        free(self._slopes)

    cdef list _tables(self):
        return [self.first] if self.second is None else [self.first, self.second]

    cdef inline Cell* _cell(self, uint64_t key) noexcept nogil:
        return <Cell*>self._cells.find(key)

    cdef (double, double) score(self, const uint64_t* keys, Py_ssize_t n) noexcept nogil:
        """The sum of these features' weights in the first model, and in the last."""
        cdef double first = 0, last = 0, lag = 0
        cdef const Cell* cell
        cdef Py_ssize_t i
        for i in range(n):
            sl_prefetch(self._cells.home(keys[i]))
        for i in range(n):
            cell = self._cell(keys[i])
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
        cdef Py_ssize_t turn = 0, n_stretches = max(self.n_rows // STRETCH, 1), first, stop
        self._n_slopes, self.lag_share = 0, 0
        while self.max_features - self.n_features <= min(self.max_features // 20, STRETCH):
            first, stop = stretch_of(self.n_rows, n_stretches, self.n_steps, turn)
            self._evict(first, stop)
            turn += 1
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
        cdef Py_ssize_t i, row, n = self._n_slopes
        cdef Cell* cell
        cdef double total, before, mass = self._mass()
        cdef Slope slope
        self._reserve(min(max(self.n_rows, self.n_features + n), self.max_features))
        with nogil:
            weight = relative_weight(&self.weight_seen, self.n_steps, weight)
            for i in range(n):
                slope = self._slopes[i]
                if i + 8 < n:
                    sl_prefetch(self._cells.home(self._slopes[i + 8].key))
                if 0 < slope.value < MINOR and not self._cell(slope.key).key:
                    continue
                row = self._enrol(slope.key)
                if row >= 0:
                    self._sums[row, slope.stage] += slope.value
                    self.first.prefetch(row)
            for i in range(n):
                slope = self._slopes[i]
                cell = self._cell(slope.key)
                if not cell.key:
                    continue
                row = cell.row
                total, self._sums[row, slope.stage] = self._sums[row, slope.stage], 0
                if -CANCELLED < total < CANCELLED:
                    continue
                if slope.stage:
                    self.second.update(row, weight, &total)
                else:
                    self.first.update(row, weight, &total)
                before = cell.weights[1]
                self._cache(cell)
                self.lags[row] += mass * (cell.weights[1] - before)
                cell.lag = self.lags[row]
        self.n_steps += 1
        return 0

    cdef Py_ssize_t _enrol(self, uint64_t key) noexcept nogil:
        """The feature's row, which is the lowest free one if it is new, or -1 if there is none."""
        cdef Cell* cell = self._cell(key)
        cdef unsigned char* flags = &self._is_taken[0]
        cdef Py_ssize_t row = self._next_free
        if not cell.key:
            if self.n_features == self.n_rows:
                return -1
            if flags[row]:
                row = <unsigned char*>memchr(flags + row, 0, self.n_rows - row) - flags
            cell.key = self.keys[row] = key
            cell.row, flags[row], self._next_free = row, True, row + 1
            self.n_features += 1
        return cell.row

    cdef void _cache(self, Cell* cell) noexcept nogil:
        cdef double weight
        cdef int row = cell.row
        self.first.weights(row, &weight)
        cell.weights[0] = weight
        if self.second is not None:
            self.second.weights(row, &weight)
        cell.weights[1], cell.lag = weight, self.lags[row]

    cdef int _reserve(self, Py_ssize_t n_rows) except -1:
        cdef FTRL table
        cdef list tables = self._tables()
        cdef Py_ssize_t room = room_for(n_rows, self.max_features)
        self.grow("n_rows", room, self.max_features)
        for table in tables:
            table.grow("table_rows", room, self.max_features)
            table.make_room(n_rows, 1)
        self._cells.reserve(self.n_features, n_rows)
        for table in tables:
            table.widen(n_rows, 1)
        self.n_rows = n_rows
        return 0

    cdef int _evict(self, Py_ssize_t first, Py_ssize_t stop) except -1:
        """Free a tenth of these rows, by least evidence. Ranking all would stall the stream."""
        cdef Py_ssize_t i, row, size = stop - first
        used = np.flatnonzero(self._is_taken[first:stop])
        if (n := size // 10 + 1 - (size - len(used))) <= 0:
            return 0
        evidence = sum([np.maximum(table.usefulness(first, size), 0) for table in self._tables()])
        rows = least_useful(n, evidence, used, ()).astype(np.intp) + first
        cdef const Py_ssize_t[::1] leaving = rows
        try:
            for table in self._tables():
                table.forget(rows)
        except BaseException:  # the same rows will have the least evidence next time
            for i in range(leaving.shape[0]):
                self._cache(self._cell(self.keys[leaving[i]]))
            raise
        for i in range(leaving.shape[0]):
            row = leaving[i]
            self._cells.remove(self.keys[row])
            self.keys[row], self.lags[row], self._is_taken[row] = 0, 0, False
        self.n_features -= leaving.shape[0]
        self._next_free = min(self._next_free, first)
        return 0

    cdef int _rebuild(self) except -1:
        cdef Py_ssize_t row
        cdef Cell* cell
        self._cells = _cells_for(self.n_rows)
        self.n_features = self._next_free = 0
        with nogil:
            for row in range(self.n_rows):
                if self.keys[row]:
                    cell = self._cell(self.keys[row])
                    cell.key, cell.row, self._is_taken[row] = self.keys[row], row, True
                    self._cache(cell)
                    self.n_features += 1
        return 0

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
        return self._rebuild()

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
        self._rebuild()
        return self._reserve(self.n_rows)


cdef KeyTable _cells_for(Py_ssize_t n_rows):
    return KeyTable(sizeof(Cell) // sizeof(uint64_t), n_rows)
