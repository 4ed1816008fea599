"""Boosting that never ends: each new tree mends the others' errors on the window as it now is.

The scores follow F <- (1 - 1 / MEMORY) F + RATE tree, where the tree is a Newton step on the loss
(Friedman, "Greedy function approximation", 2001). The decay is the step of a ridge penalty on F.
It stops the fit short of the noise, lets it follow drift, and lets old trees be dropped.

A tree takes four stages. They are cut into pieces, and each row pays for the same amount of work,
so no step stalls:

    OFFER  draw columns, with cuts, for a sample of the rows
    SPLIT  choose a test for each level
    FIT    sum all rows' slopes and curvatures by leaf, which gives the leaves' values
    APPLY  add the tree to all rows' scores, and draw the next sample, by the size of the slopes
"""

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.random cimport below, mix, uniform
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport sl_prefetch
from streamlearn.metric_learning._forest.trees cimport (
    DEPTH,
    LEAVES,
    SPAN,
    Test,
    sl_add_leaves,
    sl_add_tree,
    sl_importances,
    sl_leaf,
    sl_leaves,
    sl_sum_by_leaf,
)
from streamlearn.metric_learning._neighbors.neighbors cimport Window

import numpy as np

from streamlearn._core.arrays import grown

cdef enum:
    OFFER, SPLIT, FIT, APPLY
cdef enum:
    LONGEST_RING = 1024

ctypedef const float* Leaf

cdef Py_ssize_t MEMORY = 64  # trees
cdef Py_ssize_t RING = 256  # trees; the oldest has 2% of its first weight
cdef double RATE = 0.3
cdef double LONGEST_STEP = 4
cdef double SAMPLE = 800  # rows
cdef float CURVATURE_SHARE = 0.1
cdef double HEAVIEST = 1e4  # typical weights
cdef double WORK = 10_000  # a row's share, in passes over one cell
cdef double REUSE = 0.5


cdef class Forest:
    """A subclass gives the loss. The caller keeps `n_outputs` and `typical_weight` up to date."""

    def __init__(self, double ridge, Py_ssize_t delay, uint64_t seed):
        self.ridge, self.delay, self.random = ridge, delay, seed
        self.typical_weight, self.stage = 1, FIT
        self.scores = np.zeros((0, 0), np.float32)
        self.sums = np.zeros((0, 2 * LEAVES))
        _make_ring(self, RING, 1 - 1.0 / MEMORY)

    cdef int attach(self, Window window, FeatureIndex features) except -1:
        self.window, self.table = window, Table(window, features)
        self.grower = Grower(self.table)
        return 0

    cdef int reserve(self, Py_ssize_t n_outputs) except -1:
        cdef Py_ssize_t room = self.sums.shape[0]
        cdef float[:, :, ::1] values
        cdef float[:, ::1] slopes, curvatures
        cdef double[:, ::1] sums
        self.table.reserve()
        if n_outputs > room:
            room = n_outputs + n_outputs // 4
        if room > self.scores.shape[0] or self.window.capacity() > self.scores.shape[1]:
            self.scores = grown(
                self.scores, max(room, self.scores.shape[0]), self.window.capacity()
            )
        if room > self.sums.shape[0]:
            values = grown(self.values, self.ring, LEAVES, room)
            sums = grown(self.sums, room, 2 * LEAVES)
            slopes, curvatures = np.zeros((2, room, SPAN), np.float32)
            self.values, self.sums, self.slopes, self.curvatures = values, sums, slopes, curvatures
        return 0

    cdef void predict(self, Row row, int64_t horizon, float* cells, double* out) noexcept nogil:
        """The scores by the trees that had been finished at that time. `cells` is scratch."""
        cdef Py_ssize_t _, n = 0, tree = self.n_trees % self.ring
        cdef Leaf[LONGEST_RING] leaves
        cdef int leaf
        self.table.write(row, horizon, cells, 1)
        for _ in range(min(self.n_trees, self.ring - 1)):
            tree = tree - 1 if tree else self.ring - 1
            if self.finished_at[tree] <= horizon:
                leaf = sl_leaf(<Test*>&self.tests[tree, 0, 0], cells, 1)
                leaves[n] = &self.values[tree, leaf, 0]
                sl_prefetch(leaves[n])  # the scan has just pushed it out of the cache
                n += 1
        sl_add_leaves(n, self.n_outputs, leaves, self.keep, out)

    cdef void add(self, Py_ssize_t position, const double* scores) noexcept nogil:
        """The window has taken a row, for which `predict` gives these scores."""
        cdef Py_ssize_t k
        self.table.copy_row(position)
        for k in range(self.n_outputs):
            self.scores[k, position] = scores[k]
        if self.stage == APPLY and position < self.cursor:
            _add_new_tree(self, position, 1)

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        self.table.write(
            Row(0, NULL, NULL, 0, 0), -1, &self.table.cells[0, position], self.table.cells.shape[1]
        )

    cdef void work(self) noexcept nogil:
        """Do one row's share. Late labels slow it, so that the ring reaches back past them."""
        cdef int64_t last_finish = self.finished_at[(self.n_trees - 1 + self.ring) % self.ring]
        if self.stage == OFFER and (self.window.arrivals - last_finish) * MEMORY < self.delay:
            return
        self.credit += WORK
        while self.credit > 0:
            self.credit -= _advance(self)

    cdef void regrow(self) noexcept nogil:
        """Fit a new forest to a window that was filled without it."""
        cdef Py_ssize_t position
        for position in range(self.window.extent):
            self.table.copy_row(position)
        while self.window.count and self.n_trees < 2 * MEMORY:
            _advance(self)
        self.finished_at[:] = 0

    cdef void differentiate(self, Py_ssize_t start, Py_ssize_t n, float* weights) noexcept nogil:
        """Fill `slopes`, which point downhill, and `curvatures`, for n rows of these weights."""

    cdef dict dump(self):
        cdef Py_ssize_t n = min(self.n_trees + 1, self.ring), k = self.n_outputs
        return {
            "table": self.table.dump(),
            "grower": self.grower.dump(),
            "random": np.array([self.random], np.uint64),
            "typical_weight": self.typical_weight,
            "ring": self.ring,
            "keep": self.keep,
            "n_trees": self.n_trees,
            "tests": np.asarray(self.tests)[:n].copy(),
            "values": np.asarray(self.values)[:n, :, :k].copy(),
            "finished_at": np.asarray(self.finished_at)[:n].copy(),
            "scores": np.asarray(self.scores)[:k, :self.window.extent].copy(),
            "stage": self.stage,
            "cursor": self.cursor,
            "credit": self.credit,
            "importance": self.importance,
            "carry": self.carry,
            "sums": np.asarray(self.sums)[:k].copy(),
        }

    cdef int load(self, fields) except -1:
        """`n_outputs` has been set, and room made."""
        self.table.load(fields.section("table"))
        self.random = fields.array("random", (1,), np.uint64)[0]
        self.typical_weight = fields.real("typical_weight", 5e-324)
        _make_ring(self, fields.integer("ring", 2, LONGEST_RING), fields.real("keep", 0, 1))
        self.n_trees = fields.integer("n_trees")
        self.stage = fields.integer("stage", OFFER, APPLY)
        self.cursor = fields.integer(
            "cursor", 0, self.window.extent if self.stage >= FIT else DEPTH - 1
        )
        n_splits = self.cursor if self.stage == SPLIT else DEPTH * (self.stage == FIT)
        self.grower.load(fields.section("grower"), n_splits)
        n_offers = min(MOST_OFFERS, self.table.n_columns)
        can_offer = self.n_trees and self.grower.n_offers < n_offers and not self.cursor
        fields.require(self.stage != OFFER or can_offer, "stage", "does not fit the work done")
        fields.require(self.stage != APPLY or not self.grower.n_offers, "grower", "is ahead")
        self.credit = fields.real("credit", -1e9, 0)
        self.importance, self.carry = fields.real("importance", 0), fields.real("carry", 0, 1)
        n, k, extent = min(self.n_trees + 1, self.ring), self.n_outputs, self.window.extent
        tests = fields.array("tests", (n, DEPTH, 4), np.float32)
        is_known = (tests[:, :, 0] >= 0) & (tests[:, :, 0] < self.table.n_columns)
        fields.require(is_known.all(), "tests", "name an unknown column")
        np.asarray(self.tests)[:n] = tests
        np.asarray(self.values)[:n, :, :k] = fields.array(
            "values", (n, LEAVES, k), np.float32, low=-1e6, high=1e6
        )
        np.asarray(self.finished_at)[:n] = fields.array("finished_at", (n,), np.int64, low=0)
        np.asarray(self.scores)[:k, :extent] = fields.array(
            "scores", (k, extent), np.float32, low=-1e9, high=1e9
        )
        np.asarray(self.sums)[:k] = fields.array("sums", (k, 2 * LEAVES))
        return 0


cdef int _make_ring(Forest self, Py_ssize_t ring, float keep) except -1:
    self.ring, self.keep = ring, keep
    self.tests = np.zeros((ring, DEPTH, 4), np.float32)
    self.values = np.zeros((ring, LEAVES, self.sums.shape[0]), np.float32)
    self.finished_at = np.zeros(ring, np.int64)
    return 0


cdef double _advance(Forest self) noexcept nogil:
    """Do the next piece of work, and return about what it cost."""
    cdef Py_ssize_t n = min(SPAN, self.window.extent - self.cursor), n_nodes
    if self.stage == OFFER:
        self.grower.offer(_draw_column(self), &self.random)
        if self.grower.n_offers == min(MOST_OFFERS, self.table.n_columns):
            self.stage = SPLIT
        return 300 + 3 * self.grower.n_sampled
    if self.stage == SPLIT:
        _new_tests(self)[self.cursor] = self.grower.split(self.cursor, self.ridge)
        n_nodes = 1 << self.cursor
        self.cursor += 1
        if self.cursor == DEPTH:
            self.stage, self.cursor, self.importance = FIT, 0, 0
        return self.grower.n_offers * (self.grower.n_sampled + 20 * n_nodes) + 200
    if self.stage == FIT:
        _fit(self, n)
    else:
        _add_new_tree(self, self.cursor, n)
        _sample(self, n)
    self.cursor += n
    if self.cursor == self.window.extent:
        self.cursor = 0
        if self.stage == FIT:
            _set_leaves(self)
        else:
            self.finished_at[self.n_trees % self.ring] = self.window.arrivals
            self.n_trees += 1
            self.stage = OFFER
    return (n + LEAVES) * (2 + 1.5 * self.n_outputs)


cdef inline Test* _new_tests(Forest self) noexcept nogil:
    return <Test*>&self.tests[self.n_trees % self.ring, 0, 0]


cdef Py_ssize_t _draw_column(Forest self) noexcept nogil:
    """Half the draws repeat a recent tree's choice, so useful columns are not lost among many."""
    cdef Py_ssize_t column, tree
    while True:
        if uniform(&self.random) < REUSE:
            tree = self.n_trees - 1 - below(&self.random, min(self.n_trees, MEMORY))
            tree %= self.ring
            column = <Py_ssize_t>self.tests[tree, below(&self.random, DEPTH), 0]
        else:
            column = below(&self.random, self.table.n_columns)
        if not self.grower.has_offered(column):
            return column


cdef double _weigh_span(Forest self, Py_ssize_t n, float* importances) noexcept nogil:
    """Differentiate the rows at the cursor, and return the sum of their importances."""
    cdef float[SPAN] weights
    cdef const double* given = &self.window.weights[0] + self.cursor
    cdef double unit = 1 / self.typical_weight
    cdef Py_ssize_t i
    for i in range(n):
        weights[i] = min(given[i] * unit, HEAVIEST)
    self.differentiate(self.cursor, n, weights)
    return sl_importances(
        n, self.n_outputs, &self.slopes[0, 0], &self.curvatures[0, 0], CURVATURE_SHARE, importances
    )


cdef void _fit(Forest self, Py_ssize_t n) noexcept nogil:
    cdef float[SPAN] importances
    cdef int[SPAN] leaves
    cdef Py_ssize_t k
    self.importance += _weigh_span(self, n, importances)
    _find_leaves(self, self.cursor, n, leaves)
    for k in range(self.n_outputs):
        sl_sum_by_leaf(n, leaves, &self.slopes[k, 0], &self.curvatures[k, 0], &self.sums[k, 0])


cdef void _set_leaves(Forest self) noexcept nogil:
    cdef Py_ssize_t k, leaf
    cdef double step
    for k in range(self.n_outputs):
        for leaf in range(LEAVES):
            step = self.sums[k, 2 * leaf] / (self.sums[k, 2 * leaf + 1] + self.ridge)
            step = max(-LONGEST_STEP, min(step, LONGEST_STEP))
            self.values[self.n_trees % self.ring, leaf, k] = RATE * step
            self.sums[k, 2 * leaf] = self.sums[k, 2 * leaf + 1] = 0
    self.grower.clear()
    self.stage, self.carry = APPLY, uniform(&self.random)


cdef inline void _find_leaves(Forest self, Py_ssize_t start, Py_ssize_t n, int* out) noexcept nogil:
    sl_leaves(n, _new_tests(self), &self.table.cells[0, 0] + start, self.table.cells.shape[1], out)


cdef void _add_new_tree(Forest self, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    cdef int[SPAN] leaves
    cdef Py_ssize_t k
    _find_leaves(self, start, n, leaves)
    for k in range(self.n_outputs):
        sl_add_tree(
            n, leaves, &self.values[self.n_trees % self.ring, 0, k], self.values.shape[2],
            self.keep, &self.scores[k, 0] + start,
        )


cdef void _sample(Forest self, Py_ssize_t n) noexcept nogil:
    """Take each row with a chance in proportion to its importance, and weigh it by the inverse."""
    cdef float[SPAN] chances
    cdef Py_ssize_t i
    cdef double unit = SAMPLE / max(self.importance, 1e-9), carry = self.carry
    _weigh_span(self, n, chances)
    for i in range(n):
        chances[i] = min(chances[i] * unit, 1)
    for i in range(n):
        carry += chances[i]
        if carry >= 1:
            carry -= 1
            if self.grower.n_sampled < MOST_SAMPLED:
                _write_pulls(self, i, 1 / chances[i], self.grower.enlist(self.cursor + i))
    self.carry = carry


cdef void _write_pulls(Forest self, Py_ssize_t i, float weight, float* pulls) noexcept nogil:
    """More than three slopes are projected on three directions of random signs."""
    cdef Py_ssize_t k, axis
    cdef uint64_t signs
    cdef float slope, scale = weight / sqrt(3)
    pulls[0] = pulls[1] = pulls[2] = pulls[3] = 0
    for k in range(self.n_outputs):
        pulls[3] += weight * self.curvatures[k, i]
        if self.n_outputs <= 3:
            pulls[k] = weight * self.slopes[k, i]
        else:
            signs, slope = mix(self.random + k), scale * self.slopes[k, i]
            for axis in range(3):
                pulls[axis] += slope if signs >> axis & 1 else -slope
