"""A metric with a window of recent samples: it makes the pairs, and it holds the vote."""

from libc.math cimport fabs, sqrt
from libc.string cimport memcmp, memcpy, memset

from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport State
from streamlearn.metric_learning._embedding cimport Embedding
from streamlearn.metric_learning._metric cimport Metric
from streamlearn.metric_learning._rules cimport MOST_NEIGHBORS
from streamlearn.metric_learning._search cimport Search
from streamlearn.metric_learning._vote cimport Vote
from streamlearn.metric_learning._window cimport Window

import numpy as np

from streamlearn._core.fields import FORMAT_VERSION, Fields
from streamlearn._core.interrupts import uninterrupted

cdef enum:
    TARGET_CANDIDATES = 12  # neighbours among which a regression target picks its pairs

cdef Py_ssize_t REFRESH_EVERY = 64
cdef Py_ssize_t SPARE_CANDIDATES = 3  # ranked exactly beside the k, since the snapshot lags
cdef Py_ssize_t SPARE_LISTED = 50  # the same for a list, where a miss matters more than in a vote
cdef Py_ssize_t SPARE_CLASSES = 10_000  # remembered beyond those that the window could hold


cdef class Neighborhood(State):
    """All of it is guarded by the metric's lock, because several windows may share one metric.

    `host` is the state of the learner that owns the metric, if that is another one.
    """

    def __init__(
        self, Metric metric, Py_ssize_t window_size, bint regression=False, Neighborhood host=None
    ):
        self.metric = metric
        self.embedding = Embedding(metric) if host is None else host.embedding
        self.host = host
        self.regression = regression
        self.window = Window(window_size)
        self.classes = NameIndex()
        self.votes = np.zeros(0)
        self.scanned_nnz = -1
        self.scanned_slots, self.found = np.zeros(0, np.int32), np.zeros(0, np.int32)
        with metric.lock:
            self.search = Search(metric, self.window)
            self.epoch = metric.epoch
        self.vote = Vote(self.window, self.search, regression, host is not None)

    cdef int _reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries, Py_ssize_t k) except -1:
        """Make room to store these rows, and to find k neighbours."""
        cdef Py_ssize_t width = self.metric.reborn.shape[0]
        self.window.reserve(n_rows, n_entries)
        self.search.reserve()
        k = min(k, self.window.targets.shape[0]) + SPARE_CANDIDATES
        self.vote.reserve(k)
        if k > self.found.shape[0]:
            self.found_distances = np.zeros(k)
            self.found = np.zeros(k, np.int32)
        if width > self.scanned_slots.shape[0]:
            self.scanned_nnz = -1
            self.scanned_values = np.zeros(width)
            self.scanned_slots = np.zeros(width, np.int32)
        return 0

    cdef void _catch_up(self) noexcept nogil:
        """If the metric has evicted features or changed its coordinates, follow it."""
        cdef Py_ssize_t entry
        if self.epoch == self.metric.epoch:
            return
        for entry in range(self.window.head, self.window.tail):
            if self.metric.reborn[self.window.slots[entry]] > self.epoch:
                self.window.values[entry] = 0
        self.epoch = self.metric.epoch
        self.scanned_nnz = -1
        self.search.refresh()

    cdef Row _scan(self, Row row) noexcept nogil:
        """Search for a filled row, unless that was the last search. Return it placed."""
        cdef Row placed
        self._catch_up()
        placed = self.metric.place(row, 0)
        if (
            row.nnz != self.scanned_nnz
            or memcmp(row.values, &self.scanned_values[0], row.nnz * sizeof(double))
            or memcmp(row.slots, &self.scanned_slots[0], row.nnz * sizeof(int))
        ):
            self.search.scan(placed)
            self.searches += 1
            self.scanned_nnz = row.nnz
            memcpy(&self.scanned_values[0], row.values, row.nnz * sizeof(double))
            memcpy(&self.scanned_slots[0], row.slots, row.nnz * sizeof(int))
        return placed

    # Learning

    def learn_one(self, x, y, Py_ssize_t k=0):
        """Learn the metric, and how to weigh a vote of k."""
        cdef Row row
        cdef double target
        with self.metric.lock:
            row = self.metric.admit(x)
            self._reserve(1, row.nnz, k)
            target = self._target(y)
            with nogil:
                self._learn(row, target, k)
            self._upkeep()

    def learn_many(self, Batch batch, y, Py_ssize_t k=0):
        cdef Py_ssize_t i, n
        cdef double[::1] targets
        while batch.advance():
            with self.metric.lock, uninterrupted:
                if len(self.classes) + batch.stop - batch.start > self.window.size + SPARE_CLASSES:
                    batch.stop = batch.start + 1  # a class may be evicted, as the window stands
                n = self.metric.admit_samples(batch)
                self._reserve(n, self.metric.rows.starts[n], k)
                targets = np.array([self._target(given) for given in y[batch.start:batch.stop]])
                with nogil:
                    for i in range(n):
                        self._learn(self.metric.rows.row(i), targets[i], k)
                self._upkeep()

    cdef int _upkeep(self) except -1:
        self.metric.upkeep()
        self._catch_up()
        return 0

    cdef double _target(self, y) except? -1:
        if self.regression:
            return y
        if len(self.classes) >= self.window.size + SPARE_CLASSES and self.classes.find(y) < 0:
            present = np.asarray(self.window.targets)[:self.window.count]
            self.classes.evict(np.setdiff1d(self.classes.slots(), present))
        return self.classes.add(y)

    cdef void _learn(self, Row row, double target, Py_ssize_t k) noexcept nogil:
        cdef Row[2 * MOST_NEIGHBORS] differences
        cdef int[2 * MOST_NEIGHBORS] found
        cdef Row filled = self.metric.fill(row, 0), placed = self._scan(filled), other
        cdef int i, n_near, n_far
        cdef Py_ssize_t age
        self.metric.observe(row)
        if self.vote.learns:
            self._learn_vote(target, k)
        if self.regression:
            n_near = n_far = self._split_by_target(target, found)
        else:
            n_near = self.search.nearest_labelled(MOST_NEIGHBORS, target, True, found)
            n_far = self.search.nearest_labelled(MOST_NEIGHBORS, target, False, found + n_near)
        if n_near and n_far:
            for i in range(n_near + n_far):
                other = self.metric.place(self.window.row(found[i]), 1)
                differences[i] = self.metric.difference(placed, other, i)
            self.metric.contrast(differences, n_near, n_far)
        self.metric.samples += 1
        self.search.store(self.window.push(filled, target))
        self.scanned_nnz = -1
        age = self.window.arrivals - self.search.taken_at
        if age >= min(self.window.arrivals // 8, REFRESH_EVERY):
            self.search.refresh()

    cdef void _learn_vote(self, double target, Py_ssize_t k) noexcept nogil:
        """The snapshot's neighbours stand in for the exact ones, which would cost more."""
        cdef Py_ssize_t i, n = self.search.nearest(min(k, self.window.count), &self.found[0])
        for i in range(n):
            self.found_distances[i] = sqrt(max(self.search.distances[self.found[i]], 0))
        self.vote.learn(n, &self.found[0], &self.found_distances[0], target)

    cdef int _split_by_target(self, double target, int* found) noexcept nogil:
        """Of the nearest points, list those closest in target, then as many of the farthest."""
        cdef int[TARGET_CANDIDATES] points
        cdef double[TARGET_CANDIDATES] gaps
        cdef int i, j, point, n = self.search.nearest(TARGET_CANDIDATES, points), half = 0
        cdef double gap
        for i in range(n):
            point, j = points[i], i
            gap = fabs(self.window.targets[point] - target)
            while j and gaps[j - 1] > gap:
                points[j], gaps[j] = points[j - 1], gaps[j - 1]
                j -= 1
            points[j], gaps[j] = point, gap
        while half < min(n // 2, MOST_NEIGHBORS) and gaps[half] < gaps[n - 1 - half]:
            half += 1
        for i in range(half):
            found[i], found[half + i] = points[i], points[n - 1 - i]
        return half

    # Predicting

    cdef Py_ssize_t _find(self, Row row, Py_ssize_t k) noexcept nogil:
        """Fill `found` with up to k neighbours, by their exact distance under today's metric."""
        cdef Row placed = self._scan(self.metric.fill(row, 0))
        cdef Py_ssize_t i, j, n
        cdef int point
        cdef double distance
        n = self.search.nearest(min(k, self.window.count) + SPARE_CANDIDATES, &self.found[0])
        for i in range(n):
            point = self.found[i]
            distance = sqrt(self.metric.squared_distance(placed, self.window.row(point)))
            j = i
            while j and self.found_distances[j - 1] > distance:
                self.found[j] = self.found[j - 1]
                self.found_distances[j] = self.found_distances[j - 1]
                j -= 1
            self.found[j], self.found_distances[j] = point, distance
        return min(n, k)

    cdef void _tally(self, Row row, Py_ssize_t k, double* out) noexcept nogil:
        """Add the weighted mean target, or each class's share of the vote."""
        cdef Py_ssize_t i, n = self._find(row, k)
        cdef double target, total = 0
        self.vote.weigh(n, &self.found[0], &self.found_distances[0])
        for i in range(n):
            target = self.window.targets[self.found[i]]
            total += self.vote.weights[i]
            if self.regression:
                out[0] += self.vote.weights[i] * target
            else:
                out[<Py_ssize_t>target] += self.vote.weights[i]
        if n and not self.regression:
            for i in range(self.classes.width):
                out[i] /= total  # so that rounding leaves no share above 1

    cdef double* _poll(self, x, Py_ssize_t k) except NULL:
        cdef Row row = self.metric.read(x)
        cdef double* votes
        self._reserve(0, 0, k)
        if self.classes.width >= self.votes.shape[0]:
            self.votes = np.zeros(2 * self.classes.width + 1)
        votes = &self.votes[0]
        with nogil:
            memset(votes, 0, (self.classes.width + 1) * sizeof(double))
            self._tally(row, k, votes)
        return votes

    def predict_one(self, x, Py_ssize_t k):
        """The mean target, or the class with most votes; the first to arrive wins a tie."""
        cdef double* votes
        cdef Py_ssize_t slot, best = 0
        with self.metric.lock:
            votes = self._poll(x, k)
            if self.regression:
                return votes[0]
            for slot in range(self.classes.width):
                if votes[slot] > votes[best]:
                    best = slot
            return self.classes.name(best) if self.window.count else None

    def predict_proba_one(self, x, Py_ssize_t k):
        cdef double* votes
        cdef Py_ssize_t i
        with self.metric.lock:
            votes = self._poll(x, k)
            names = self.classes.names()
            return {names[i]: votes[self.classes.order[i]] for i in range(self.classes.count)}

    def predict_many(self, Batch batch, Py_ssize_t k):
        """Each sample's mean target or shares of the vote, and the classes of the columns."""
        cdef Py_ssize_t i, n
        cdef double[:, ::1] out
        with self.metric.lock:
            self._reserve(0, 0, k)
            out = np.zeros((batch.n_rows, max(self.classes.width, 1)))
            while batch.advance():
                n = self.metric.read_run(batch)
                with nogil:
                    for i in range(n):
                        self._tally(self.metric.rows.row(i), k, &out[batch.start + i, 0])
            columns = 0 if self.regression else self.classes.slots()
            return np.asarray(out)[:, columns], self.classes.names()

    def neighbors(self, x, Py_ssize_t k):
        """(row, target, distance) for the k nearest samples."""
        cdef Row row
        cdef Py_ssize_t i, n
        with self.metric.lock:
            row = self.metric.read(x)
            n = 2 * min(k, self.window.count) + SPARE_LISTED
            self._reserve(0, 0, n)
            n = min(self._find(row, n), k)
            return [(*self._stored(self.found[i]), self.found_distances[i]) for i in range(n)]

    cdef tuple _stored(self, Py_ssize_t position):
        """A sample as the user gave it. A wide, sparse row comes back without its zeros."""
        cdef Row row = self.window.row(position)
        cdef double target = self.window.targets[position]
        cdef Py_ssize_t j
        x = {} if self.search.sparse else dict.fromkeys(self.metric.features.names(), 0.0)
        for j in range(row.nnz):
            if row.values[j] != 0:
                x[self.metric.features.name(row.slots[j])] = row.values[j]
        return x, target if self.regression else self.classes.name(int(target))

    # Exporting

    def export(self):
        with self.metric.lock:
            return self.dump()

    def restore(self, exported, int version=FORMAT_VERSION):
        with self.metric.lock:
            self.load(Fields(exported, version=version))

    cdef dict dump(self):
        owner = {"metric": self.metric.dump()} if self.host is None else {"host": self.host.dump()}
        return owner | {
            "epoch": self.epoch,
            "classes": self.classes.export(),
            "window": self.window.dump(),
            "search": self.search.dump(),
            "vote": self.vote.dump(),
        }

    cdef int load(self, fields) except -1:
        if self.host is None:
            self.metric.load(fields.section("metric"))
        else:
            self.host.load(fields.section("host"))
        self.epoch = fields.integer("epoch", 0, self.metric.epoch)
        self.classes.restore(fields.section("classes"))
        self.window.load(fields.section("window"), self.metric.features.width)
        targets = np.asarray(self.window.targets)[:self.window.count]
        known = self.regression or np.isin(targets, self.classes.slots()).all()
        fields.require(known, "window", "holds a class that has no name")
        self.vote.load(fields.section("vote"))
        return self.search.load(fields.section("search"))
