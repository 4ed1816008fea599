"""Class probabilities as softmax(evidence @ mix), where `mix` minimises the log loss online.

Each kind of evidence gives every class a score. That of a weighting of the neighbours is
log(its weight on the class + 0.1 the class's frequency + 0.01). The others are minus the log of
the squared distance to the class's nearest row, the log of that frequency, and the scores of a
linear model, a discriminant and the forest. All classes share `mix`, so a new class costs nothing.

While hardly any class has come back after another, the rows are a table sorted by class, whose
order says nothing about the next query. The time of a row is then no evidence, and `mix` waits.
"""

cimport cython
from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.random cimport below
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport axpy, matvec
from streamlearn._core.softmax cimport softmax
from streamlearn.metric_learning._forest.forest cimport MOST_OUTPUTS, ClassForest
from streamlearn.metric_learning._neighbors.neighbors cimport Query, Search, Vote

import numpy as np

from streamlearn._core.layout import Array, Axis, Child, Integer
from streamlearn.metric_learning._forest import pace

cdef enum:
    NEAREST = N_WEIGHTINGS
    FREQUENCY, LINEAR, DISCRIMINANT, TREES, N_KINDS

KINDS = {
    "nearest rows": [*range(N_REACHES), NEAREST],
    "near copies": [COPIES],
    "recent rows": [LATEST, RECENT],
    "class frequency": [FREQUENCY],
    "linear models": [LINEAR, DISCRIMINANT],
    "trees": [TREES],
}

# The mix at the start, its variance then, and the variance that it gains a row.
cdef double FIRST_VOTE = 0.1
cdef double FIRST_LINEAR = 0.1
cdef double FIRST_TREES = 0.3
cdef double CLASS_MIX_VARIANCE = 0.2
cdef double CLASS_MIX_DRIFT = 2e-6

cdef double FREQUENCY_MEMORY = 1000  # rows
cdef int64_t DISCRIMINANT_ROWS = 500  # it settles early, so after k times as many it takes 1 in k
cdef double LEAST_PROBABILITY = 1e-5
cdef Py_ssize_t RARE = 32  # rows
cdef double SMOOTH = 0.1
cdef double FLOOR = 0.01
cdef double TOUCHING = 0.05, FARTHEST = 1000  # bounds on a squared distance, over the yardstick's
cdef double CLASS_RIDGE = 2.0  # on the trees' leaves


cdef struct ClassEvidence:
    Weighting* weights
    double* scores  # by class and kind
    double* probabilities
    double* tree_scores
    double* linear_scores
    double* inputs
    double* whitened
    float* cells


@cython.final
cdef class ClassBlend(Blend):
    """With more than `MOST_OUTPUTS` classes, the linear models and the forest are left out."""

    cdef readonly Logistic linear
    cdef readonly Discriminant discriminant
    cdef public double[::1] frequencies  # by class: its weight among recent rows
    cdef public int64_t[::1] counts  # and its rows in the window
    cdef public int64_t last_label, n_returns  # how often a class has come back after another

    FIELDS = (
        *Blend.FIELDS,
        Axis("labels", "classes.width"),
        Child("linear"),
        Child("discriminant"),
        Array("frequencies", ("labels",), low=0),
        Array("counts", ("labels",), np.int64, stored=False),
        Integer("last_label"),
        Integer("n_returns"),
    )

    def __init__(self, Py_ssize_t delay, uint64_t seed):
        Blend.__init__(self, delay, seed)
        start = [FIRST_VOTE] * FREQUENCY + [0, FIRST_LINEAR, FIRST_LINEAR, FIRST_TREES]
        self.mix = Newton(start, CLASS_MIX_VARIANCE, CLASS_MIX_DRIFT)
        self.forest = ClassForest(CLASS_RIDGE, delay, seed, pace.FOR_CLASSES)
        self.linear, self.discriminant = Logistic(), Discriminant()

    cpdef Vote twin(self):
        return ClassBlend(self.delay, self.seed)

    cdef int reserve(self, Py_ssize_t n_classes) except -1:
        cdef Py_ssize_t n_modelled = min(n_classes, MOST_OUTPUTS)
        self.grow("labels", n_classes)
        self.linear.reserve(n_modelled, 1 + self.search.metric.coupling.count)
        self.discriminant.reserve(n_modelled, self.linear.n_inputs - 1)
        return self.forest.reserve(n_modelled)

    cdef inline bint _is_sorted(self) noexcept nogil:
        return 4 * self.n_returns < self.classes.count

    cdef Py_ssize_t scratch_size(self) noexcept:
        return (
            VOTERS * N_WEIGHTINGS + (N_KINDS + 3) * self.counts.shape[0] + self.linear.n_inputs
            + self.discriminant.n_inputs + self.forest.table.n_columns
        )

    cdef ClassEvidence _layout(self, Query query) noexcept nogil:
        cdef Py_ssize_t n = self.classes.width
        cdef double* scores = &query.scratch[VOTERS * N_WEIGHTINGS]
        cdef double* rest = scores + N_KINDS * n
        cdef double* whitened = rest + 3 * n + self.linear.n_inputs
        return ClassEvidence(
            <Weighting*>&query.scratch[0], scores, rest, rest + n, rest + 2 * n, rest + 3 * n,
            whitened, <float*>(whitened + self.discriminant.n_inputs),
        )

    # Answering

    cdef void answer(self, Query query, double* out) noexcept nogil:
        cdef const double* probabilities = self._poll(query).probabilities
        cdef Py_ssize_t i, k, n = self.classes.count
        cdef double least = LEAST_PROBABILITY / max(n / 2.0, 1)
        for i in range(n):
            k = self.classes.order[i]
            out[k] = least + (1 - n * least) * probabilities[k]

    cdef ClassEvidence _poll(self, Query query) noexcept nogil:
        cdef ClassEvidence found = self._layout(query)
        cdef Py_ssize_t k, n_classes = self.classes.width
        cdef double* probabilities = found.probabilities
        if query.has_evidence or not n_classes:
            return found
        self._count_votes(query, found)
        self._ask_models(query, found)
        matvec(n_classes, N_KINDS, found.scores, N_KINDS, &self.mix.weights[0], probabilities)
        for k in range(n_classes if n_classes > self.classes.count else 0):
            if not self.frequencies[k]:  # its slot is free
                probabilities[k] = -INFINITY
        softmax(n_classes, probabilities, probabilities)
        query.has_evidence = True
        return found

    cdef void _count_votes(self, Query query, ClassEvidence found) noexcept nogil:
        cdef Py_ssize_t i, k, e, n_classes = self.classes.width
        cdef double* scores
        cdef double total = 1, frequency, pad, unheard, nearness = 1
        for i in range(n_classes * N_KINDS):
            found.scores[i] = 0
        for i in range(self.weigh(query, found.weights)):
            scores = found.scores + <Py_ssize_t>self.window.targets[query.listed[i]] * N_KINDS
            for e in range(N_WEIGHTINGS):
                scores[e] += found.weights[i][e]
            nearness = min(self.nearness(query, i) + TOUCHING, FARTHEST)
            scores[NEAREST] = scores[NEAREST] or nearness
        cdef bint is_sorted = self._is_sorted()
        for k in range(n_classes):
            total += self.counts[k] if is_sorted else self.frequencies[k]
        for k in range(n_classes):
            scores = found.scores + k * N_KINDS
            frequency = self.counts[k] if is_sorted else self.frequencies[k]
            frequency = (frequency + 1.0 / n_classes) / total
            pad = SMOOTH * frequency + FLOOR
            unheard = log(pad)
            for e in range(N_WEIGHTINGS):
                scores[e] = log(scores[e] + pad) if scores[e] else unheard
            scores[NEAREST] = -log(scores[NEAREST] or nearness)
            scores[FREQUENCY] = 0 if self.delay else log(frequency)  # it is never out of date
            if is_sorted:
                scores[LATEST] = scores[RECENT] = 0

    cdef void _ask_models(self, Query query, ClassEvidence found) noexcept nogil:
        cdef Py_ssize_t k
        if self.linear.n_classes:
            self._ask_linear(query.placed, found)
            self.discriminant.whiten(found.inputs + 1, found.whitened)
            self.forest.predict(query.given, query.horizon, found.cells, found.tree_scores)
        for k in range(self.linear.n_classes):
            found.scores[k * N_KINDS + LINEAR] = found.linear_scores[k]
            found.scores[k * N_KINDS + DISCRIMINANT] = self.discriminant.score(
                found.whitened, k
            )
            found.scores[k * N_KINDS + TREES] = found.tree_scores[k]

    cdef void _ask_linear(self, Row placed, ClassEvidence found) noexcept nogil:
        found.inputs[0] = 1
        _standardize(self.search.metric, placed, self.linear.n_inputs - 1, found.inputs + 1)
        self.linear.score(found.inputs, found.linear_scores)

    cdef object explain(self, Query query):
        """The probabilities, and what each kind of evidence adds to each class's score."""
        cdef ClassEvidence found = self._layout(query)
        cdef Py_ssize_t k, e
        evidence = {
            kind: {
                self.classes.name(k): sum([
                    self.mix.weights[e] * found.scores[k * N_KINDS + e] for e in members
                ])
                for k in self.classes.slots()
            }
            for kind, members in KINDS.items()
        }
        answers = {self.classes.name(k): query.outputs[k] for k in self.classes.slots()}
        n = self.search.nearest(query, VOTERS) if answers else 0
        return (answers, evidence), self.shares(n, found.weights, self.mix.weights[:N_WEIGHTINGS])

    # Learning

    cdef void learn(self, Query query, double target, double weight) noexcept nogil:
        cdef Py_ssize_t k, label = <Py_ssize_t>target
        cdef Py_ssize_t gap = min(1 + self.window.arrivals // DISCRIMINANT_ROWS, 8)
        cdef ClassEvidence found
        self._follow_classes()
        found = self._poll(query)
        if self.frequencies[label] and query.n_listed and not self._is_sorted():
            self._mend_mix(found, label, weight)
        self.n_returns += self.frequencies[label] > 0 and label != self.last_label
        self.last_label = label
        for k in range(self.classes.width):
            self.frequencies[k] *= 1 - (self.frequencies[k] > 1e-100) / FREQUENCY_MEMORY
        self.frequencies[label] += weight
        self.newest_weight = weight
        if self.linear.n_classes and not self.delay:
            if not self._is_sorted():
                self.linear.step(found.inputs, found.linear_scores, label, weight)
            if self.counts[label] < RARE or not below(&self.random, gap):
                self.discriminant.step(found.whitened, label, weight)

    cdef void _follow_classes(self) noexcept nogil:
        self.linear.n_classes = self.discriminant.n_classes = self.forest.n_outputs = (
            self.classes.width if self.classes.width <= MOST_OUTPUTS else 0
        )

    cdef void _mend_mix(self, ClassEvidence found, Py_ssize_t label, double weight) noexcept nogil:
        """The gradient is exact. The curvature is that of the true class against the rest."""
        cdef double[N_KINDS] contrast
        cdef Py_ssize_t i, k, e
        cdef double others = 0
        for e in range(N_KINDS):
            contrast[e] = 0
        for i in range(self.classes.count):
            k = self.classes.order[i]
            if k != label:
                others += found.probabilities[k]
                axpy(N_KINDS, found.probabilities[k], found.scores + k * N_KINDS, contrast)
        if others > 1e-100:
            for e in range(N_KINDS):
                contrast[e] = found.scores[label * N_KINDS + e] - contrast[e] / others
            self.mix.step(contrast, weight * others, weight * others * found.probabilities[label])

    cdef void add(self, Query query, Py_ssize_t position) noexcept nogil:
        cdef ClassEvidence found = self._layout(query)
        self.counts[<Py_ssize_t>self.window.targets[position]] += 1
        if not self.linear.n_classes:
            return
        if self.delay:
            self.forest.predict(
                query.given, self.window.arrivals - 1, found.cells, found.tree_scores
            )
        self.forest.table.hides_time = self._is_sorted()
        self.grow_forest(position, found.tree_scores)
        self._rehearse(query, below(&self.random, self.window.extent), False)
        if self.delay:  # in place of the newest row, which a prediction would not have had
            self._rehearse(query, below(&self.random, self.window.extent), True)

    cdef void _rehearse(self, Query query, Py_ssize_t position, bint both) noexcept nogil:
        """Let the linear model, or both it and the discriminant, learn from a stored row."""
        cdef ClassEvidence found = self._layout(query)
        cdef Py_ssize_t label = <Py_ssize_t>self.window.targets[position]
        cdef double weight = self.window.weights[position] / self.forest.typical_weight
        if self.window.holds(position) and self.window.age(position) > self.delay:
            self._ask_linear(self.stored(query, position), found)
            self.linear.step(found.inputs, found.linear_scores, label, weight)
            if both:
                self.discriminant.whiten(found.inputs + 1, found.whitened)
                self.discriminant.step(found.whitened, label, weight)

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        self.counts[<Py_ssize_t>self.window.targets[position]] -= 1
        Blend.remove(self, position)

    cdef bint keeps(self, Py_ssize_t position) noexcept nogil:
        """Rare classes may together hold on to a quarter of the window."""
        cdef Py_ssize_t quota = min(RARE, self.window.size // (4 * self.classes.count))
        return self.counts[<Py_ssize_t>self.window.targets[position]] <= quota

    cdef void forget_place(self, Py_ssize_t j) noexcept nogil:
        if 1 + j < self.linear.n_inputs:
            self.linear.weights[:, 1 + j] = 0

    cdef void forget_classes(self, const unsigned char* leaving) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.classes.width):
            if leaving[k]:
                self.frequencies[k] = 0

    # State

    def refit(self):
        cdef Query query = Query()
        cdef Py_ssize_t step
        self._count_rows()
        self._follow_classes()
        self.search.equip(query, 0)
        query.scratch = np.zeros(self.scratch_size())
        if self.linear.n_classes:
            with nogil:
                self.forest.table.hides_time = self._is_sorted()
                self.forest.regrow()
                for step in range(2 * self.window.count):
                    self._rehearse(query, below(&self.random, self.window.extent), step % 2)

    cdef void _count_rows(self) noexcept nogil:
        cdef Py_ssize_t position
        for position in range(self.window.extent):
            if self.window.holds(position):
                self.counts[<Py_ssize_t>self.window.targets[position]] += 1

    cpdef int after_load(self, fields) except -1:
        n_classes = self.classes.width if self.classes.width <= MOST_OUTPUTS else 0
        fits = (
            self.mix.n == N_KINDS
            and self.linear.n_classes == self.discriminant.n_classes == n_classes
            and self.forest.n_outputs == n_classes
            and self.discriminant.n_inputs < self.linear.n_inputs
            and self.linear.n_inputs <= 1 + self.search.metric.coupling.count
        )
        fields.require(fits, "mix", "does not fit the model")
        self._count_rows()
        return 0
