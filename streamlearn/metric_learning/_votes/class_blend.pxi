"""Class probabilities as softmax(evidence @ mix), where `mix` minimises the log loss online.

Each kind of evidence gives every class a score. That of a weighting of the neighbours is
log(its weight on the class + 0.1 the class's frequency + 0.01). The others are minus the log of
the squared distance to the class's nearest row, the log of that frequency, and the scores of a
linear model, a discriminant and the forest. All classes share `mix`, so a new class costs nothing.
"""

cimport cython
from libc.math cimport exp, log
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.random cimport below
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport axpy, matvec
from streamlearn.metric_learning._forest.forest cimport ClassForest
from streamlearn.metric_learning._neighbors.neighbors cimport Query, Search, Vote

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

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
cdef double LEAST_PROBABILITY = 1e-5
cdef Py_ssize_t MOST_MODELLED = 256  # classes; with more, only the neighbours are heard
cdef Py_ssize_t RARE = 32  # rows
cdef double SMOOTH = 0.1
cdef double FLOOR = 0.01
cdef double TOUCHING = 0.05, FARTHEST = 1000  # bounds on a squared distance, over the yardstick's
cdef double CLASS_RIDGE = 2  # on the trees' leaves


cdef struct ClassEvidence:
    Weighting* weights
    double* evidence  # by class and kind
    double* probabilities
    double* tree_scores
    double* linear_scores
    double* inputs
    double* whitened
    float* cells


@cython.final
cdef class ClassBlend(Blend):
    cdef Logistic linear
    cdef Discriminant discriminant
    cdef double[::1] frequencies  # by class: its weight among recent rows
    cdef int64_t[::1] counts  # and its rows in the window
    cdef double newest_weight
    cdef uint64_t random

    def __init__(self, Py_ssize_t delay, uint64_t seed):
        Blend.__init__(self, delay, seed)
        start = [FIRST_VOTE] * FREQUENCY + [0, FIRST_LINEAR, FIRST_LINEAR, FIRST_TREES]
        self.mix = Newton(start, CLASS_MIX_VARIANCE, CLASS_MIX_DRIFT)
        self.forest = ClassForest(CLASS_RIDGE, delay, seed)
        self.frequencies, self.counts = np.zeros(0), np.zeros(0, np.int64)
        self.discriminant, self.random = Discriminant(), ~seed

    cdef Vote twin(self):
        return ClassBlend(self.delay, self.seed)

    cdef int attach(self, Search search, FeatureIndex features, NameIndex classes) except -1:
        self.linear = Logistic(search.metric)
        return Blend.attach(self, search, features, classes)

    cdef int reserve(self, Py_ssize_t n_classes) except -1:
        cdef double[::1] frequencies
        if n_classes > self.counts.shape[0]:
            frequencies = grown(self.frequencies, capacity_for(n_classes))
            self.counts = grown(self.counts, capacity_for(n_classes))
            self.frequencies = frequencies
        self.linear.reserve(min(n_classes, MOST_MODELLED))
        self.discriminant.reserve(min(n_classes, MOST_MODELLED), self.linear.n_inputs - 1)
        return self.forest.reserve(min(n_classes, MOST_MODELLED))

    cdef Py_ssize_t ballot_size(self) noexcept:
        return (
            VOTERS * N_WEIGHTINGS + (N_KINDS + 3) * self.counts.shape[0] + self.linear.n_inputs
            + self.discriminant.n_inputs + self.forest.table.n_columns
        )

    cdef ClassEvidence _ballot(self, Query query) noexcept nogil:
        cdef Py_ssize_t n = self.classes.width
        cdef double* evidence = &query.ballot[VOTERS * N_WEIGHTINGS]
        cdef double* rest = evidence + N_KINDS * n
        cdef double* whitened = rest + 3 * n + self.linear.n_inputs
        return ClassEvidence(
            <Weighting*>&query.ballot[0], evidence, rest, rest + n, rest + 2 * n, rest + 3 * n,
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
        cdef ClassEvidence ballot = self._ballot(query)
        cdef Py_ssize_t i, k, n_classes = self.classes.width
        cdef double* probabilities = ballot.probabilities
        cdef double top = -1e300, total = 0
        if query.weighed or not n_classes:
            return ballot
        self._count_votes(query, ballot)
        self._ask_models(query, ballot)
        matvec(n_classes, N_KINDS, ballot.evidence, N_KINDS, &self.mix.weights[0], probabilities)
        for i in range(self.classes.count):
            top = max(top, probabilities[self.classes.order[i]])
        for i in range(self.classes.count):
            k = self.classes.order[i]
            probabilities[k] = exp(probabilities[k] - top)
            total += probabilities[k]
        for i in range(self.classes.count):
            probabilities[self.classes.order[i]] /= total
        query.weighed = True
        return ballot

    cdef void _count_votes(self, Query query, ClassEvidence ballot) noexcept nogil:
        cdef Py_ssize_t i, k, e, n_classes = self.classes.width
        cdef double* scores
        cdef double total = 1, frequency, pad, unheard, nearness = 1
        for i in range(n_classes * N_KINDS):
            ballot.evidence[i] = 0
        for i in range(self.weigh(query, ballot.weights)):
            scores = ballot.evidence + <Py_ssize_t>self.window.targets[query.listed[i]] * N_KINDS
            for e in range(N_WEIGHTINGS):
                scores[e] += ballot.weights[i][e]
            nearness = min(self.nearness(query, i) + TOUCHING, FARTHEST)
            scores[NEAREST] = scores[NEAREST] or nearness
        for k in range(n_classes):
            total += self.frequencies[k]
        for k in range(n_classes):
            scores = ballot.evidence + k * N_KINDS
            frequency = (self.frequencies[k] + 1.0 / n_classes) / total
            pad = SMOOTH * frequency + FLOOR
            unheard = log(pad)
            for e in range(N_WEIGHTINGS):
                scores[e] = log(scores[e] + pad) if scores[e] else unheard
            scores[NEAREST] = -log(scores[NEAREST] or nearness)
            scores[FREQUENCY] = 0 if self.delay else log(frequency)  # it is never out of date

    cdef void _ask_models(self, Query query, ClassEvidence ballot) noexcept nogil:
        cdef Py_ssize_t k
        if self.linear.n_classes:
            self.linear.standardize(query.placed, ballot.inputs)
            self.linear.score(ballot.inputs, ballot.linear_scores)
            self.discriminant.whiten(ballot.inputs + 1, ballot.whitened)
            self.ask_forest(query, query.horizon, ballot.cells, ballot.tree_scores)
        for k in range(self.linear.n_classes):
            ballot.evidence[k * N_KINDS + LINEAR] = ballot.linear_scores[k]
            ballot.evidence[k * N_KINDS + DISCRIMINANT] = self.discriminant.score(
                ballot.whitened, k
            )
            ballot.evidence[k * N_KINDS + TREES] = ballot.tree_scores[k]

    cdef object explain(self, Query query):
        """The probabilities, and what each kind of evidence adds to each class's score."""
        cdef ClassEvidence ballot = self._ballot(query)
        cdef Py_ssize_t k, e
        evidence = {
            kind: {
                self.classes.name(k): sum([
                    self.mix.weights[e] * ballot.evidence[k * N_KINDS + e] for e in members
                ])
                for k in self.classes.slots()
            }
            for kind, members in KINDS.items()
        }
        answers = {self.classes.name(k): query.outputs[k] for k in self.classes.slots()}
        n = self.search.nearest(query, VOTERS) if answers else 0
        return (answers, evidence), self.shares(n, ballot.weights, &self.mix.weights[0])

    # Learning

    cdef void learn(self, Query query, double target, double weight) noexcept nogil:
        cdef Py_ssize_t k, label = <Py_ssize_t>target
        cdef ClassEvidence ballot
        self._follow_classes()
        ballot = self._poll(query)
        if self.frequencies[label] and query.n_listed:
            self._mend_mix(ballot, label, weight)
        for k in range(self.classes.width):
            self.frequencies[k] *= 1 - (self.frequencies[k] > 1e-100) / FREQUENCY_MEMORY
        self.frequencies[label] += weight
        self.newest_weight = weight
        if self.linear.n_classes and not self.delay:
            self.linear.step(ballot.inputs, ballot.linear_scores, label, weight)
            self.discriminant.step(ballot.whitened, label, weight)

    cdef void _follow_classes(self) noexcept nogil:
        self.linear.n_classes = self.discriminant.n_classes = self.forest.n_outputs = (
            self.classes.width if self.classes.width <= MOST_MODELLED else 0
        )

    cdef void _mend_mix(self, ClassEvidence ballot, Py_ssize_t label, double weight) noexcept nogil:
        """The gradient is exact. The curvature is that of the true class against the rest."""
        cdef double[N_KINDS] contrast
        cdef Py_ssize_t i, k, e
        cdef double others = 0
        for e in range(N_KINDS):
            contrast[e] = 0
        for i in range(self.classes.count):
            k = self.classes.order[i]
            if k != label:
                others += ballot.probabilities[k]
                axpy(N_KINDS, ballot.probabilities[k], ballot.evidence + k * N_KINDS, contrast)
        if others > 1e-100:
            for e in range(N_KINDS):
                contrast[e] = ballot.evidence[label * N_KINDS + e] - contrast[e] / others
            self.mix.step(contrast, weight * others, weight * others * ballot.probabilities[label])

    cdef void add(self, Query query, Py_ssize_t position) noexcept nogil:
        cdef ClassEvidence ballot = self._ballot(query)
        self.counts[<Py_ssize_t>self.window.targets[position]] += 1
        if not self.linear.n_classes:
            return
        if self.delay:
            self.ask_forest(query, self.window.arrivals - 1, ballot.cells, ballot.tree_scores)
        self.forest.typical_weight = self.window.weights[position] / self.newest_weight
        self.forest.add(position, ballot.tree_scores)
        self.forest.work()
        self._rehearse(query, below(&self.random, self.window.extent), False)
        if self.delay:  # in place of the newest row, which a prediction would not have had
            self._rehearse(query, below(&self.random, self.window.extent), True)

    cdef void _rehearse(self, Query query, Py_ssize_t position, bint both) noexcept nogil:
        """Let the linear model, or both it and the discriminant, learn from a stored row."""
        cdef ClassEvidence ballot = self._ballot(query)
        cdef Py_ssize_t label = <Py_ssize_t>self.window.targets[position]
        cdef double weight = self.window.weights[position] / self.forest.typical_weight
        cdef Row row
        if self.window.holds(position) and self.window.age(position) > self.delay:
            row = self.search.metric.fill(self.window.row(position), query.work, 1)
            self.linear.standardize(self.search.metric.place(row, query.work, 1), ballot.inputs)
            self.linear.score(ballot.inputs, ballot.linear_scores)
            self.linear.step(ballot.inputs, ballot.linear_scores, label, weight)
            if both:
                self.discriminant.whiten(ballot.inputs + 1, ballot.whitened)
                self.discriminant.step(ballot.whitened, label, weight)

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        self.counts[<Py_ssize_t>self.window.targets[position]] -= 1
        Blend.remove(self, position)

    cdef bint keeps(self, Py_ssize_t position) noexcept nogil:
        """Rare classes may together hold on to a quarter of the window."""
        cdef Py_ssize_t quota = min(RARE, self.window.size // (4 * self.classes.count))
        return self.counts[<Py_ssize_t>self.window.targets[position]] <= quota

    cdef void forget_features(self, const unsigned char* leaving) noexcept nogil:
        self.forest.table.forget(leaving)
        self.linear.forget(leaving, self.features.width)

    cdef void forget_classes(self, const unsigned char* leaving) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.classes.width):
            if leaving[k]:
                self.frequencies[k] = 0

    # Copies

    cdef int take_over(self, list parts, list origins) except -1:
        """The three models are fitted again, to the rows that were kept."""
        cdef ClassBlend part
        cdef Py_ssize_t k, ours, step
        cdef Query query = self.search.new_query()
        self.mix.average([part.mix for part in parts], [range(N_KINDS)] * len(parts))
        for part in parts:
            for k in part.classes.slots():
                ours = self.classes.find(part.classes.name(k))
                self.frequencies[ours] += part.frequencies[k] / len(parts)
        self._count_rows()
        self.forest.typical_weight = np.mean([part.forest.typical_weight for part in parts])
        self.search.equip(query, 0)
        query.ballot = np.zeros(self.ballot_size())
        if self.linear.n_classes:
            with nogil:
                self.forest.regrow()
                for step in range(2 * self.window.count):
                    self._rehearse(query, below(&self.random, self.window.extent), step % 2)
        return 0

    cdef int _count_rows(self) except -1:
        labels = np.asarray(self.window.targets)[self.window.queue()].astype(np.int64)
        self.counts = np.bincount(labels, minlength=self.counts.shape[0]).astype(np.int64)
        self._follow_classes()
        return 0

    cdef dict dump(self):
        return {
            "mix": self.mix.dump(),
            "frequencies": np.asarray(self.frequencies)[:self.classes.width].copy(),
            "random": np.array([self.random], np.uint64),
            "linear": self.linear.dump() if self.linear.n_classes else None,
            "discriminant": self.discriminant.dump() if self.linear.n_classes else None,
            "forest": self.forest.dump() if self.linear.n_classes else None,
        }

    cdef int load(self, fields) except -1:
        n_classes = self.classes.width
        self.mix.load(fields.section("mix"))
        np.asarray(self.frequencies)[:n_classes] = fields.array("frequencies", (n_classes,), low=0)
        self.random = fields.array("random", (1,), np.uint64)[0]
        self._count_rows()
        if self.linear.n_classes:
            self.linear.load(fields.section("linear"))
            self.discriminant.load(fields.section("discriminant"))
            self.forest.load(fields.section("forest"))
        return 0
