"""What a multi-label M3N has learned: weights for features, for labels, and for pairs of labels."""

cimport cython
from libc.math cimport INFINITY, NAN, copysign, fabs, log1p, sqrt
from libc.string cimport memset

from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex
from streamlearn._core.ranges cimport FeatureRanges
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport dot
from streamlearn._core.standardizer cimport Standardizer
from streamlearn._core.state cimport RowState
from streamlearn.inference._graphs.kernels cimport (
    INTEGRAL, PAIR, Factor, Graph, Search, best_in_pair,
)
from streamlearn.optim._ftrl cimport FTRL
from streamlearn.structured._tables cimport check_table, refresh_if_due, relative_weight

import numpy as np

from streamlearn._core.layout import Child, Integer, Real
from streamlearn.optim._coupled import make_ftrl
from streamlearn.penalties import L1
from streamlearn.penalties import _protocol as protocol

MAX_LABELS = 512

cdef double REACH = 4  # the deviations that a value counts in full: a rare word would be hundreds
# Only so many features learn what far means. Wider rows are words, whose tables are large.
cdef Py_ssize_t N_WITH_FAR = 4096
cdef double FAR_VALUE = 8  # of the flag of a far value: enough to undo the value itself
cdef double TOLERANCE = 1e-3
cdef double SLIGHT = 0.01  # a smaller slope is the noise of an unfinished relaxation
cdef int TRAINING_ROUNDS = 10, PREDICTION_ROUNDS = 30, PREDICTION_NODES = 20


cdef inline Py_ssize_t _n_pairs(Py_ssize_t n_labels) noexcept nogil:
    """Labels j < k have the pair numbered _n_pairs(k) + j, so new labels only add rows."""
    return n_labels * (n_labels - 1) // 2


cdef object _far_rows(slots):
    return np.add.outer(4 * np.asarray(slots, np.intp), np.arange(4)).ravel()


@cython.final
cdef class LabelState(RowState):
    cdef readonly NameIndex labels
    cdef readonly Standardizer standardizer
    cdef readonly FTRL weights, biases, pairs
    cdef readonly FTRL far  # what far values add: for each feature and side, a step and a slope
    cdef Row excesses  # of the row at hand
    cdef Graph graph
    cdef Search search
    cdef object penalty
    cdef double[::1] scores, truth, shares
    cdef public double n_entries  # in the mean standardised row
    cdef public long long n_rows
    cdef public double weight_seen
    cdef Py_ssize_t graph_room  # in labels

    FIELDS = (
        *RowState.FIELDS,
        *map(Child, ("labels", "ranges", "standardizer", "weights", "biases", "pairs", "far")),
        Real("n_entries", 0),
        Integer("n_rows"),
        Real("weight_seen", 0),
    )

    def __init__(self, penalty, double pair_alpha, double rate, Py_ssize_t max_features, nominal):
        super().__init__(max_features, nominal=nominal, keeps_missing=True)
        self.penalty, self.labels = penalty, NameIndex()
        self.ranges, self.standardizer = FeatureRanges(), Standardizer(self.features)
        self.weights = make_ftrl(penalty, rate, self.features, self.labels, joint=False)
        # A penalty that ties features sees their names, so they must come one by one.
        self.grows_in_step = type(self.weights) is not FTRL
        self.biases, self.far = make_ftrl(None, rate), make_ftrl(None, rate)
        self.pairs = make_ftrl(L1(pair_alpha), rate)
        self.graph = Graph()
        self.search = Search(self.graph)
        self.scores, self.truth, self.shares = np.zeros((3, MAX_LABELS))
        self._follow()

    cpdef int after_load(self, fields) except -1:
        cdef Py_ssize_t n = self.labels.width
        fields.require(n == len(self.labels) <= MAX_LABELS, "labels", "have gaps or are too many")
        check_table(fields, "weights", self.weights, self.features.width, n)
        check_table(fields, "far", self.far, 4 * self.features.width, n)
        check_table(fields, "biases", self.biases, 1, n)
        return check_table(fields, "pairs", self.pairs, _n_pairs(n), 1)

    cdef int _follow(self) except -1:
        """Grow the weights to the names, which a penalty may read. Every call starts here."""
        self.weights.reserve(self.features.width, self.labels.width)
        self.far.reserve(4 * min(self.features.width, N_WITH_FAR), self.labels.width)
        self.biases.reserve(1, self.labels.width)
        self.pairs.reserve(_n_pairs(self.labels.width), 1)
        return self._grow_graph() if self.graph_room < self.labels.width else 0

    cdef int _grow_graph(self) except -1:
        """Build the graph of all pairs once, so that no step has to allocate."""
        cdef Py_ssize_t j, k
        self.graph.clear()
        for k in range(self.labels.width):
            self.graph.add_coordinate(0)
            for j in range(k):
                self._add_pair(j, k, 1)
        self.graph.start(1)
        self.graph_room = self.labels.width
        return 0

    cdef inline int _add_pair(self, Py_ssize_t j, Py_ssize_t k, double weight) except -1 nogil:
        cdef Factor* factor = self.graph.add_factor(PAIR, best_in_pair, 4)
        factor.numbers[0] = factor.numbers[1] = factor.numbers[2] = 0
        factor.numbers[3] = weight
        self.graph.link(j)
        self.graph.link(k)
        return 0

    cdef object usefulness(self):
        self._follow()
        return self.weights.usefulness()

    cdef int forget(self, slots) except -1:
        far_rows = _far_rows(slots)
        far_rows = far_rows[far_rows < self.far.n_rows]
        self.weights.forget(slots)
        self.far.forget(far_rows)
        return RowState.forget(self, slots)

    cdef list _checked_new_labels(self, labels):
        cdef list new = [label for label in labels if self.labels.find(label) < 0]
        if self.labels.width + len(new) > MAX_LABELS:
            raise ValueError(
                f"{self.labels.width + len(new)} labels are more than the {MAX_LABELS} whose pairs "
                "this model can score: use linear_model.SparseMultiLabelClassifier"
            )
        if new:
            protocol.check_names(self.penalty, "outputs", new)
        return new

    def learn(self, x, dict y, double weight):
        cdef Row row
        with self.lock:
            new = self._checked_new_labels(y)
            refresh_if_due(self.weights)
            row = self.read(x)
            if self.rows.unknown:
                protocol.check_names(self.penalty, "inputs", self.rows.unknown)
            if self.rows.unknown or self.rows.array_width or self.rows.index.nominal is not None:
                row = self.admit(x)
            self._learn(row, y, new, weight)
        self.announce()

    def learn_batch(self, Batch batch):
        with self.lock:
            self._checked_new_labels({label: None for y in batch.targets for label in y})
            protocol.check_names(self.penalty, "inputs", batch.names)
            refresh_if_due(self.weights)
        self.learn_runs(batch)

    cdef int learn_run(self, Batch batch) except -1:
        cdef Py_ssize_t i
        for i in range(self.rows.n_rows):
            y, weight = batch.targets[batch.start + i], batch.weights[batch.start + i]
            self._learn(self.rows.row(i), y, self._checked_new_labels(y), weight)
        return 0

    cdef int _learn(self, Row row, dict y, list new, double weight) except -1:
        cdef Py_ssize_t i
        cdef bint has_far
        if new and weight:
            self.labels.add_all(new)
        self._follow()
        if not weight:
            return 0
        self.truth[:self.labels.width] = 0
        for label, is_on in y.items():
            self.truth[self.labels.find(label)] = is_on
        with nogil:
            weight = relative_weight(&self.weight_seen, self.n_rows, weight)
            self.count_row(row)
            self.n_rows += 1
            has_far = self.ranges.observe(row)
            for i in range(self.ranges.n_narrowed):
                self.standardizer.restart(self.ranges.narrowed[i])
            self.standardizer.observe(self._without_far(row) if has_far else row, weight)
            row = self._placed(row, has_far)
            self.n_entries += (row.nnz - self.n_entries) / self.n_rows
            if self.labels.width:
                self._step(row, weight)
        return refresh_if_due(self.weights)

    cdef Row _without_far(self, Row row) noexcept nogil:
        """With far values missing, as a few at the cut would double a deviation."""
        cdef Py_ssize_t i, far = 0
        row = self.ranges.cut(row)
        for i in range(row.nnz):
            if far < self.ranges.excesses.nnz and self.ranges.excesses.slots[far] == row.slots[i]:
                self.ranges.cut_values[i] = NAN
                far += 1
        return row

    cdef (Py_ssize_t, double) _far_entry(self, Py_ssize_t i) noexcept nogil:
        """A row of `far` and its value. Each excess has a flag, and then its logarithm."""
        cdef Py_ssize_t slot = self.excesses.slots[i // 2]
        cdef double excess = self.excesses.values[i // 2] / self.ranges.cuts_of(slot).reach
        cdef double value = min(log1p(fabs(excess)), REACH) if i % 2 else 1
        return 4 * slot + 2 * (excess > 0) + i % 2, FAR_VALUE * value

    cdef Row _placed(self, Row row, bint has_far) noexcept nogil:
        """The row cut and in deviations. Past `REACH`, a dense feature grows as a logarithm."""
        cdef Py_ssize_t i
        cdef double* values = &self.standardizer.values[0]
        cdef double beyond
        self.excesses.nnz = 0
        if has_far:
            row = self.ranges.cut(row)
            self.excesses = self.ranges.excesses
            while self.excesses.nnz and self.excesses.slots[self.excesses.nnz - 1] >= N_WITH_FAR:
                self.excesses.nnz -= 1
        row = self.standardizer.in_deviations(self.standardizer.place(row), INFINITY)
        for i in range(row.nnz):
            if (beyond := fabs(values[i]) - REACH) > 0:
                beyond = log1p(beyond) if i < self.standardizer.n_centred else 0
                values[i] = copysign(REACH + beyond, values[i])
        return row

    cdef bint _is_far(self, int slot) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.excesses.nnz):
            if self.excesses.slots[i] == slot:
                return True
        return False

    cdef inline double _unit(self) noexcept nogil:
        """Rows are scaled to about unit length, so that one learning rate suits any width."""
        return 1 / sqrt(max(self.n_entries, 1))

    cdef int _build_graph(self, Row row, const double* truth) except -1 nogil:
        """For a standardised row. Given the truth, each wrong label gains 1."""
        cdef Py_ssize_t i, j, k, n = self.labels.width
        cdef double* scores = &self.scores[0]
        cdef double weight, value, unit = self._unit()
        memset(scores, 0, n * sizeof(double))
        self.biases.add_scores(0, 1, scores)
        for i in range(row.nnz):
            if truth == NULL:
                self.weights.add_answers(row.slots[i], unit * row.values[i], scores)
            else:
                self.weights.add_scores(row.slots[i], unit * row.values[i], scores)
        for i in range(2 * self.excesses.nnz):
            j, value = self._far_entry(i)
            self.far.add_scores(j, unit * value, scores)
        self.graph.clear()
        for k in range(n):
            self.graph.add_coordinate(scores[k] + (0 if truth == NULL else 1 - 2 * truth[k]))
            for j in range(k):
                if self.pairs.weights(_n_pairs(k) + j, &weight):
                    self._add_pair(j, k, weight)
        return self.graph.start(1)

    cdef int _step(self, Row row, double importance) except -1 nogil:
        """Descend the relaxed margin loss."""
        cdef Py_ssize_t i, j, k, n = self.labels.width
        cdef const double* truth = &self.truth[0]
        cdef double* shares = &self.shares[0]
        cdef double* slopes = &self.scores[0]
        cdef double weight, value, slope, size, unit = self._unit()
        self._build_graph(row, truth)
        cdef bint is_integral = self.graph.relax(TRAINING_ROUNDS, TOLERANCE) == INTEGRAL
        for k in range(n):
            shares[k] = self.graph.coordinates[k].marginal
            if is_integral:
                shares[k] = self.graph.coordinates[k].incumbent
            if fabs(shares[k] - truth[k]) < SLIGHT:
                shares[k] = truth[k]
            slopes[k] = shares[k] - truth[k]
        size = dot(n, slopes, slopes) / n
        for k in range(n if size else 0):
            for j in range(k):
                # A pair takes as much, or as little, of both labels as their shares allow.
                self.pairs.weights(_n_pairs(k) + j, &weight)
                slope = shares[j] * shares[k]
                if weight:
                    slope = min(shares[j], shares[k]) if weight > 0 else shares[j] + shares[k] - 1
                slope = max(slope, 0) - truth[j] * truth[k]
                self.pairs.update(_n_pairs(k) + j, importance, &slope)
        for i in range(row.nnz):
            if self._is_far(row.slots[i]):
                continue
            self.weights.set_factor(row.slots[i], unit)
            self.weights.descend(row.slots[i], importance * unit * row.values[i], slopes, size)
        for i in range(2 * self.excesses.nnz):
            j, value = self._far_entry(i)
            self.far.descend(j, importance * unit * value, slopes, size)
        self.biases.descend(0, importance, slopes, size)
        self.biases.advance(importance)
        self.pairs.advance(importance)
        self.weights.advance(importance)
        return 0

    cdef int _decode(self, Row row) except -1 nogil:
        """Leave the best labels found as the graph's incumbent."""
        row = self._placed(row, self.ranges.has_far(row))
        self._build_graph(row, NULL)
        if self.graph.relax(PREDICTION_ROUNDS, TOLERANCE) != INTEGRAL:
            self.search.prepare()
            self.search.round_off()
            self.search.branch(PREDICTION_NODES, PREDICTION_ROUNDS, TOLERANCE, False)
        return 0

    def predict(self, x):
        cdef Row row
        with self.lock:
            self._follow()
            row = self.read(x)
            if self.labels.width:
                with nogil:
                    self._decode(row)
            return {
                label: self.graph.coordinates[self.labels.find(label)].incumbent == 1
                for label in self.labels.names()
            }

    def predict_batch(self, Batch batch):
        """The labels that were known when the call began, and a column for each."""
        with self.lock:
            names, slots = self.labels.names(), self.labels.slots()
        runs = self.answer_runs(batch, len(names))
        return names, np.concatenate([np.zeros((0, len(names)), bool), *runs])[:, slots]

    cdef object answer_run(self, Batch batch, n_labels):
        cdef Py_ssize_t i, k
        cdef unsigned char[:, ::1] answers = np.zeros((self.rows.n_rows, n_labels), np.uint8)
        self._follow()
        with nogil:
            for i in range(answers.shape[0] if answers.shape[1] else 0):
                self._decode(self.rows.row(i))
                for k in range(answers.shape[1]):
                    answers[i, k] = self.graph.coordinates[k].incumbent
        return np.asarray(answers, bool)

    def sizes(self):
        with self.lock:
            return self.n_rows, len(self.features), self.labels.width

    def pair_scores(self):
        with self.lock:
            self._follow()
            later, earlier = np.tril_indices(self.labels.width, -1)
            return {
                (self.labels.name(j), self.labels.name(k)): weight
                for j, k, weight in zip(earlier, later, self.pairs.matrix()[:, 0].tolist())
                if weight
            }

    def merge(self, list others):
        """Take in what these states, which nothing else is using, learned as copies of this one."""
        cdef LabelState other
        cdef list weights = [], biases = [], pairs = [], far = [], scales = []
        with self.lock:
            labels = dict.fromkeys([label for other in others for label in other.labels.names()])
            self.labels.add_all(self._checked_new_labels(labels))
            names = dict.fromkeys([name for other in others for name in other.features.names()])
            self._enrol([name for name in names if self.features.find(name) < 0], ())
            self.merge_reading(others)
            self._follow()
            for other in others:
                rows = other.features.slots_in(self.features)
                columns = other.labels.slots_in(self.labels)
                later, earlier = np.tril_indices(len(columns), -1)
                low, high = np.sort([columns[earlier], columns[later]], axis=0)
                weights.append((other.weights, rows, columns))
                biases.append((other.biases, [0], columns))
                pairs.append((other.pairs, high * (high - 1) // 2 + low, [0]))
                far_rows = _far_rows(rows)[:other.far.n_rows]
                far_rows[(far_rows < 0) | (far_rows >= self.far.n_rows)] = -1
                far.append((other.far, far_rows, columns))
                scales.append((other.standardizer, rows))
            self.n_entries = max([other.n_entries for other in others])
            self.n_rows += sum([max(other.n_rows - self.n_rows, 0) for other in others])
            self.weight_seen += sum(
                [max(other.weight_seen - self.weight_seen, 0) for other in others]
            )
            self.weights.merge(weights)
            self.biases.merge(biases)
            self.pairs.merge(pairs)
            self.far.merge(far)
            self.standardizer.merge(scales)
