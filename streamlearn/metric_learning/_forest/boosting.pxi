"""Boosting that never ends: each new tree mends the others' errors on the window as it now is.

The scores follow F <- (1 - 1 / memory) F + rate tree, where the tree is a Newton step on the loss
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
from streamlearn._core.part cimport Part
from streamlearn._core.random cimport below, mix, uniform
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport sl_prefetch
from streamlearn.metric_learning._distance.distance cimport Coupling
from streamlearn.metric_learning._forest.trees cimport (
    DEPTH,
    LEAVES,
    SPAN,
    Test,
    sl_add_leaves,
    sl_add_tree,
    sl_importances,
    sl_leaves,
    sl_leaves_of_row,
    sl_sum_by_leaf,
)
from streamlearn.metric_learning._neighbors.neighbors cimport Window

import numpy as np

from streamlearn._core.layout import Array, Axis, Child, Integer, Real, Seed
from streamlearn.metric_learning._forest.pace import Pace

cdef enum:
    OFFER, SPLIT, FIT, APPLY
cdef enum:
    LONGEST_RING = 1024

ctypedef const float* Leaf

cdef double LONGEST_STEP = 4
cdef float CURVATURE_SHARE = 0.1
cdef double HEAVIEST = 1e4  # typical weights
cdef double REUSE = 0.5
cdef double EARLY_ROWS = 1000


cdef class Forest(Part):
    """A subclass gives the loss. The caller keeps `n_outputs` and `typical_weight` up to date."""

    FIELDS = (
        Axis("positions", "window.extent"),
        Integer("n_outputs", high=MOST_OUTPUTS),
        Real("typical_weight", 5e-324),
        Seed("random"),
        Child("table"),
        Child("grower"),
        Integer("ring", 2, LONGEST_RING),
        Real("keep", 0, 1),
        Integer("n_trees"),
        Array("tests", (DEPTH, 4, "n_held"), np.float32),
        Array("values", ("n_held", LEAVES, "n_outputs"), np.float32, low=-1e6, high=1e6),
        Array("finished_at", ("n_held",), np.int64, low=0),
        Array("scores", ("n_outputs", "positions"), np.float32, low=-1e9, high=1e9),
        Integer("stage", OFFER, APPLY),
        Integer("cursor"),
        Real("credit", -1e9, 0),
        Real("importance", 0),
        Real("carry", 0, 1),
        Array("sums", ("n_outputs", 2 * LEAVES)),
        Array("slopes", ("n_outputs", SPAN), np.float32, stored=False),
        Array("curvatures", ("n_outputs", SPAN), np.float32, stored=False),
    )
    IN_PLACE = True
    STRIDED = ("scores",)

    def __init__(self, double ridge, Py_ssize_t delay, uint64_t seed, pace=Pace()):
        self.ridge, self.delay, self.random = ridge, delay, seed
        self.typical_weight, self.stage = 1, FIT
        self.usual_work, self.early_work = pace.work, pace.early_work
        self.sample, self.n_offers = pace.sample, min(pace.n_offers, MOST_OFFERS)
        self.rate, self.memory = pace.rate, pace.memory
        self.ring, self.keep = pace.ring, 1 - 1 / pace.memory

    cdef int attach(self, Window window, FeatureIndex features, Coupling coupling=None) except -1:
        self.window, self.table = window, Table(window, features, coupling)
        self.grower = Grower(self.table)
        self.allocate()
        return self.grow("n_held", self.ring, self.ring)

    cdef int reserve(self, Py_ssize_t n_outputs) except -1:
        self.table.reserve()
        self.grow("positions", self.window.capacity(), self.window.capacity())
        return self.grow("n_outputs", n_outputs, n_outputs + n_outputs // 4)

    cdef void predict(self, Row row, int64_t horizon, float* cells, double* out) noexcept nogil:
        """The scores by the trees that had been finished at that time. `cells` is scratch."""
        cdef Py_ssize_t _, n = 0, tree = self.n_trees % self.ring
        cdef int[LONGEST_RING] found
        cdef Leaf[LONGEST_RING] leaves
        self.table.write(row, horizon, cells, 1)
        sl_leaves_of_row(
            min(self.n_trees, self.ring), &self.tests[0, 0, 0], self.tests.shape[2], cells, found
        )
        for _ in range(min(self.n_trees, self.ring - 1)):
            tree = tree - 1 if tree else self.ring - 1
            if self.finished_at[tree] <= horizon:
                leaves[n] = &self.values[tree, found[tree], 0]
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
            Row(0, NULL, NULL, 0, 0), -1, &self.table.cells[0, position], _pitch(self.table.cells)
        )

    cdef void work(self) noexcept nogil:
        """Do one row's share. Late labels slow it, so that the ring reaches back past them."""
        cdef int64_t last_finish = self.finished_at[(self.n_trees - 1 + self.ring) % self.ring]
        if self.stage == OFFER and (self.window.arrivals - last_finish) * self.memory < self.delay:
            return
        self.credit += self.usual_work + self.early_work / (1 + self.window.arrivals / EARLY_ROWS)
        while self.credit > 0:
            self.credit -= _advance(self)

    cdef void regrow(self) noexcept nogil:
        """Fit a new forest to a window that was filled without it."""
        cdef Py_ssize_t position
        for position in range(self.window.extent):
            self.table.copy_row(position)
        while self.window.count and self.n_trees < 2 * self.memory:
            _advance(self)
        self.finished_at[:] = 0

    cdef void differentiate(self, Py_ssize_t start, Py_ssize_t n, float* weights) noexcept nogil:
        """Fill `slopes`, which point downhill, and `curvatures`, for n rows of these weights."""

    @property
    def n_held(self):
        return min(self.n_trees + 1, self.ring)

    cpdef int after_load(self, fields) except -1:
        columns = np.asarray(self.tests)[:, 0]
        is_known = ((columns >= 0) & (columns < self.table.n_columns)).all()
        fields.require(is_known, "tests", "name an unknown column")
        n_splits = self.cursor if self.stage == SPLIT else DEPTH * (self.stage == FIT)
        fits = self.cursor <= (self.window.extent if self.stage >= FIT else DEPTH - 1)
        fits = fits and np.max(self.grower.nodes) < 2**n_splits
        if self.stage == OFFER:
            fits = fits and self.n_trees and not self.cursor
            fits = fits and self.grower.n_offers < min(MOST_OFFERS, self.table.n_columns)
        fits = fits and (self.stage != APPLY or not self.grower.n_offers)
        fields.require(fits, "stage", "does not fit the work done")
        return self.grow("n_held", self.ring, self.ring)


cdef double _advance(Forest self) noexcept nogil:
    """Do the next piece of work, and return about what it cost."""
    cdef Py_ssize_t n = min(SPAN, self.window.extent - self.cursor), n_nodes, field
    cdef Test test
    if self.stage == OFFER:
        self.grower.offer(_draw_column(self), &self.random)
        if self.grower.n_offers >= min(self.n_offers, self.table.n_columns):
            self.stage = SPLIT
        return 300 + 3 * self.grower.n_sampled
    if self.stage == SPLIT:
        test = self.grower.split(self.cursor, self.ridge)
        for field in range(4):
            self.tests[self.cursor, field, self.n_trees % self.ring] = (<float*>&test)[field]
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


cdef Py_ssize_t _draw_column(Forest self) noexcept nogil:
    """Half the draws repeat a recent tree's choice, so useful columns are not lost among many."""
    cdef Py_ssize_t column, tree
    while True:
        if uniform(&self.random) < REUSE:
            tree = self.n_trees - 1 - below(&self.random, min(self.n_trees, self.memory, self.ring))
            tree %= self.ring
            column = <Py_ssize_t>self.tests[below(&self.random, DEPTH), 0, tree]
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
            self.values[self.n_trees % self.ring, leaf, k] = self.rate * step
            self.sums[k, 2 * leaf] = self.sums[k, 2 * leaf + 1] = 0
    self.grower.start_over()
    self.stage, self.carry = APPLY, uniform(&self.random)


cdef inline void _find_leaves(Forest self, Py_ssize_t start, Py_ssize_t n, int* out) noexcept nogil:
    cdef Test[DEPTH] tests
    cdef int level, field
    for level in range(DEPTH):
        for field in range(4):
            (<float*>(tests + level))[field] = self.tests[level, field, self.n_trees % self.ring]
    sl_leaves(n, tests, &self.table.cells[0, 0] + start, _pitch(self.table.cells), out)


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
    cdef double unit = self.sample / max(self.importance, 1e-9), carry = self.carry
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
