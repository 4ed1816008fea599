"""The state of a linear model: its names, and the way of a row to its solver and back."""

cimport cython
from libc.math cimport INFINITY, NAN, exp, fabs, isfinite, isnan, log, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from streamlearn._core.batch cimport Batch
from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.intervals cimport Intervals
from streamlearn._core.moments cimport Moments, add_recent_value
from streamlearn._core.part cimport Part
from streamlearn._core.random cimport mix
from streamlearn._core.ranges cimport Cuts, FeatureRanges
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport axpy, scale
from streamlearn._core.softmax cimport softmax
from streamlearn._core.state cimport RowState
from streamlearn._core.target_guard cimport TargetGuard
from streamlearn.linear_model._solvers.solver cimport RowStore, Solver, WaitingRows

import numpy as np
from scipy.special import ndtri

from streamlearn._core import values
from streamlearn._core.categories import Category
from streamlearn._core.eviction import least_useful
from streamlearn._core.layout import Array, Axis, Child, Flag, Integer, Real, Seed, Value
from streamlearn.linear_model._model import merging
from streamlearn.linear_model._model import targets as of_targets
from streamlearn.linear_model._model.correlations import Correlations
from streamlearn.linear_model._solvers import capacity
from streamlearn.linear_model._solvers.gradient import GradientSolver
from streamlearn.linear_model._solvers.quadratic import QuadraticSolver
from streamlearn.optim._ftrl import FTRL
from streamlearn.penalties import _protocol as protocol

include "far_effects.pxi"
include "intervals.pxi"
include "category_means.pxi"
include "row_order.pxi"

cdef Py_ssize_t STRETCH = 1 << 14  # slots that are ranked together for an eviction
cdef Py_ssize_t LARGEST_JUMP = 1 << 20  # weights, for which a large model makes room all at once
cdef double SORTED_SLACK = 10, LARGEST = values.LARGEST
cdef Py_ssize_t FIRST_SCREENED = 128  # rows, by which a false value among the first has been found

cpdef enum Question:
    SCORES, PROBABILITIES, BEST, INTERVALS


cdef class LinearState(RowState):
    """`y` has a value for each output, with NaN for none, or else the position of a class.

    `new_solver` makes the solver to begin with. A quadratic one hands over to FTRL when it is
    outgrown, unless there is a `refusal`.
    """

    cdef readonly object settings
    cdef object new_solver
    cdef readonly NameIndex outputs
    cdef public Solver solver
    cdef public FarEffects far
    cdef public RowOrder order
    cdef public PredictionIntervals intervals  # of a regression
    cdef public CategoryMeans category_means  # likewise
    cdef public WaitingRows of_inputs, of_outputs  # correlations, if the penalty needs them
    cdef public Py_ssize_t n_rows
    cdef public bint is_quadratic, starts_again
    cdef bint exclusive, promises_optimum, limit_varies
    cdef public double[::1] y, scores, plain_scores, variances

    FIELDS = (
        *RowState.FIELDS,
        Child("outputs"),
        Axis("outputs", "outputs.width"),
        Integer("n_rows"),
        Flag("is_quadratic"),
        Flag("starts_again"),
        *map(Child, ("ranges", "guard", "order", "of_inputs", "of_outputs", "solver", "far")),
        *map(Child, ("intervals", "category_means")),
        *[
            Array(name, ("outputs",), stored=False)
            for name in ("y", "scores", "plain_scores", "variances")
        ],
    )

    def __init__(self, settings, new_solver, str refusal=None):
        super().__init__(settings.max_features, refusal, settings.nominal, keeps_missing=True)
        self.settings, self.new_solver, self.outputs = settings, new_solver, NameIndex()
        self.exclusive, self.promises_optimum = settings.exclusive, settings.promises_optimum
        self.ranges, self.order = FeatureRanges(), RowOrder(settings.rehearsals)
        self.limit_varies = True
        self.rows.index.is_sparing = settings.n_splines and not self.promises_optimum
        if settings.regression:
            self.guard = TargetGuard(0)
        self.allocate()
        _begin(self, new_solver)

    def sizes(self):
        """The numbers of rows, features and outputs."""
        with self.lock.reentrant:
            return self.n_rows, len(self.features), len(self.outputs)

    cdef object target_name(self, Py_ssize_t k):
        return "target" if self.settings.joint else self.outputs.name(k)

    cdef inline bint _is_guarded(self) noexcept nogil:
        """Whether far values are told apart. A promised optimum is that of the rows as they are."""
        return not (self.promises_optimum and self.is_quadratic)

    cdef inline double _slack(self) noexcept nogil:
        """In a table sorted by class, the ranges are those of the latest classes alone."""
        return SORTED_SLACK if self.exclusive and self.order.has_runs() else 0

    # Growing

    cdef int reserve(self, Py_ssize_t width) except -1:
        cdef Py_ssize_t most = max(self.max_features, width)
        # Copying long arrays stalls a stream, while memory that is never touched costs nothing.
        cdef bint fits = 0 < self.solver.n_columns <= LARGEST_JUMP // most
        if width > STRETCH and fits and not self.is_quadratic:
            width = most
            self.solver.table.grow("table_rows", most, most)
        self.grow("slots", width, most)
        self.solver.grow("slots", width, most)  # which may be newer than this state's room
        return self.solver.grow("inputs", width * max(self.settings.n_splines, 1))

    cdef int _enrol(self, list names, in_use) except -1:
        cdef Py_ssize_t width = len(self.features) + len(names), n_categories = 0
        protocol.check_names(self.settings.penalty, "inputs", names)
        if self.is_quadratic:
            self._make_room(width, self.solver.n_matrices(self.outputs.width))
        if self.category_means is not None:
            for name in names:
                n_categories += type(name) is Category
            self.category_means.grow("category_columns", self._n_category_columns() + n_categories)
        if width > self.max_features and self.refusal is None:
            _evict_nearby(self, in_use)
        RowState._enrol(self, names, in_use)
        return self._catch_up()

    cdef Py_ssize_t _n_category_columns(self) noexcept:
        return (<FeatureIndex>self.features).columns.width

    cdef int _make_room(self, Py_ssize_t width, Py_ssize_t n_matrices) except -1:
        """Hand over to FTRL, if that is allowed and the quadratic solver cannot grow so large."""
        if self.refusal is None and not capacity.fits(self.solver, width, n_matrices):
            self.hand_over()
        return 0

    cpdef int hand_over(self) except -1:
        if self.is_quadratic:
            self.solver, self.is_quadratic = GradientSolver.taking_over(self.solver), False
        return 0

    cdef int _add_outputs(self, list names) except -1:
        names = [name for name in names if self.outputs.find(name) < 0]
        cdef Py_ssize_t n = self.outputs.width + len(names)
        if names:
            if self.is_quadratic:
                self._make_room(self.features.width, self.solver.n_matrices(n))
            self.grow("outputs", n)
            self.outputs.add_all(names)
        return self._catch_up()

    cdef int _check_sample(
        self, list names, present, Py_ssize_t n_rows=1, Py_ssize_t least_width=0
    ) except -1:
        """Refuse now what rows with these targets, `present` in those marked, would bring about."""
        new = [name for name in names if self.outputs.find(name) < 0]
        if new:
            protocol.check_names(self.settings.penalty, "outputs", new)
        if self.refusal is None:
            return 0
        solver, n_outputs = self.solver, self.outputs.width + len(new)
        n = solver.n_matrices(n_outputs)
        if solver.is_exact and n_outputs > 1:
            slots = [self.outputs.find(name) for name in names]
            n = of_targets.count_cohorts(solver.cohort_of.tolist(), slots, present)
        self.limit_varies = True
        least_width = max(least_width, self.features.width)
        self.max_features = capacity.widest(solver, n, n_rows, least_width)
        self._check_room(0)
        self.limit_varies = capacity.room_for_rows(solver) > 0
        return 0

    cdef object usefulness(self):
        return self.solver.table.usefulness()

    cdef int forget(self, slots) except -1:
        slots = np.ascontiguousarray(slots, np.intp)
        self.order.drop_rows()
        if self.of_inputs is not None:
            self.of_inputs.forget(slots)
        self.solver.forget(slots)
        return self.clear("slots", slots)

    # Between two rows

    cdef inline bint _is_due(self) noexcept nogil:
        return (
            self.solver.is_due() or self.starts_again or self.order.is_due()
            or self.of_inputs is not None and self.of_inputs.is_due()
            or self.of_outputs is not None and self.of_outputs.is_due()
        )

    cdef int _catch_up(self) except -1:
        """Do the work between two rows that needs Python, or that an exception has left undone."""
        if self.starts_again:
            _begin(self, self.new_solver if self.is_quadratic else GradientSolver)
        if self.solver.n_outputs < self.outputs.width or self.far.n_columns < self.solver.n_columns:
            _follow_outputs(self)
        if self.of_inputs is not None or self.of_outputs is not None:
            _share_correlations(self, False)
        self.solver.is_sorted = self.order.is_sorted()
        if self._is_due():
            self._refresh_solver()
            _rehearse(self)
        self.grows_in_step = self.is_quadratic or self.of_inputs is not None
        return 0

    cdef int _refresh_solver(self) except -1:
        if self.solver.is_due():
            self.solver.refresh()
        return 0

    cdef inline bint _is_ready(self, Row row, bint has_far) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.outputs.width if self.outputs.width > 1 and self._has_guard() else 0):
            if self.guard.is_aside(k, self.y[k]):
                return False
        if has_far and _effects_needed(self, row) > self.far.effects.shape[0]:
            return False
        if self._stores_rows() and not self.order.stored.has_room(self._longest(row)):
            return False
        return self.solver.is_ready(self._longest(row), &self.y[0])

    cdef inline bint _has_guard(self) noexcept nogil:
        return self.guard is not None and self._is_guarded()

    cdef inline bint _stores_rows(self) noexcept nogil:
        return self.exclusive and self.order.wants_rows()

    cdef inline Row _longest(self, Row row) noexcept nogil:
        """The length that the row may have once its far zeros are entries. Only that is valid."""
        row.nnz += self.ranges.n_far_at_zero
        return row

    cdef int _prepare(self, Row row) except -1:
        cdef Py_ssize_t k, n_entries = self._longest(row).nnz
        y = np.array(self.y[:1 if self.exclusive else self.outputs.width])
        for k in range(len(y) if self._has_guard() else 0):
            y[k] = INFINITY if self.guard.is_aside(k, self.y[k]) else y[k]
        if self.is_quadratic:
            self._make_room(self.features.width, self.solver.cohorts_after(y).max() + 1)
        self.far.grow("effects", _effects_needed(self, row))
        if self._stores_rows():
            self.order.stored.make_room(n_entries)
        self._score_columns(row)
        self.solver.prepare(y, n_entries, np.array(self.scores[:self.solver.n_columns]))
        return 0

    # Learning

    cdef bint _step(self, Row row, double weight, bint is_prepared) noexcept nogil:
        """Learn a row and `self.y` in one commit; or else say that it must be prepared."""
        cdef Py_ssize_t i
        cdef const double* offsets = NULL
        cdef bint is_of_a_class  # a range that narrows
        cdef bint had_far = self._is_guarded() and self.ranges.has_far(row)
        if weight == 0:
            return True
        if not (is_prepared or self._is_ready(row, had_far)):
            return False
        self.count_row(row)
        if self._has_guard():
            if not self.guard.screen(row, &self.y[0]):
                return True
            self.starts_again = self.guard.has_retracted
        if self._is_guarded():
            if self.ranges.observe(row):
                row = self.far.split(self.ranges, row, self.solver.rows_seen, self._slack())
                if self.far.n_cells:
                    offsets = self.far.learn(self.solver, row, &self.y[0], weight, had_far)
            is_of_a_class = self._slack() and self.n_rows > FIRST_SCREENED
            for i in range(0 if is_of_a_class else self.ranges.n_narrowed):
                self.solver.forget_past(self.ranges.narrowed[i])
                self.order.stored.forget_past(self.ranges.narrowed[i])
        self.order.observe(self.y[0])
        self.solver.is_sorted = self.order.is_sorted()
        self.solver.learn(row, &self.y[0], offsets, weight, &self.scores[0])
        if self._stores_rows():
            self.order.store(row, self.y[0], weight, not self.is_quadratic)
        _observe_rest(self, row, weight, offsets == NULL)
        self.n_rows += 1
        return True

    cdef int _learn(self, Row row, double weight) except -1:
        """`_step`, with all that it needs before and after."""
        cdef bint done
        with nogil:
            done = self._step(row, weight, False)
        if not done:
            self._prepare(row)
            with nogil:
                self._step(row, weight, True)
        return self._catch_up()

    def learn_one(self, x, name, y, w):
        """Learn a row's class, or its value for one output."""
        cdef double value = y if _is_float_from(y, -LARGEST) else values.to_target(y)
        cdef double weight = w if _is_float_from(w, 0) else values.to_weight(w)
        cdef Row row
        cdef Py_ssize_t k
        with self.lock:
            self._catch_up()
            k = self.outputs.find(name)
            if k < 0 or self.refusal is not None and self.limit_varies:
                self._check_sample([name], None)
            row = self.admit(x)
            if k < 0:
                self._add_outputs([name])
                k = self.outputs.find(name)
            self.y[0] = k if self.exclusive else value
            self._learn(row, weight)
        self.announce()

    def learn_targets(self, x, dict targets, double weight):
        """Learn a row's values for some of the outputs."""
        cdef Row row
        with self.lock:
            self._catch_up()
            new = [name for name in targets if self.outputs.find(name) < 0]
            if new or self.refusal is not None:
                self._check_sample(list(targets), np.ones((len(targets), 1), bool))
            row = self.admit(x)
            self._add_outputs(new)
            self.y[:] = NAN
            for name, value in targets.items():
                self.y[self.outputs.find(name)] = value
            self._learn(row, weight)
        self.announce()

    def learn_many(self, Batch batch, list names, y, w):
        """`y` has a column for each name, or else one column of positions among the names."""
        if batch.n_rows:
            protocol.check_names(self.settings.penalty, "inputs", batch.names)
            self.learn_runs(batch.labelled(of_targets.Table(names, y, self.exclusive), w))

    cdef Py_ssize_t longest_run(self, Batch batch) except -1:
        """A row that brings new outputs is a run by itself."""
        table = batch.targets
        self._catch_up()
        if batch.start == 0:
            first = np.count_nonzero(batch.values[:batch.starts[1]])
            self._check_sample(table.names, table.present, batch.n_rows, first)
            table.find(self.outputs, range(len(table.names)))
            table.cap = self.max_features
        self.max_features, self.limit_varies = table.cap, True
        return table.rows_before_arrival(batch.start)

    cdef int learn_run(self, Batch batch) except -1:
        table = batch.targets
        if arriving := table.arrivals.get(batch.start):
            self._add_outputs([table.names[j] for j in arriving])
            table.find(self.outputs, arriving)
        cdef const double[:, ::1] y = table.values
        cdef const Py_ssize_t[::1] slots = table.slots
        cdef Py_ssize_t i = 0, n = self.rows.n_rows
        cdef bint done = True
        while i < n:
            with nogil:
                while i < n:
                    _place_targets(self, &y[batch.start + i, 0], slots)
                    done = self._step(self.rows.row(i), batch.weights[batch.start + i], False)
                    i += 1
                    if not done or self._is_due():
                        break
            if done:
                self._catch_up()
            else:
                self._learn(self.rows.row(i - 1), batch.weights[batch.start + i - 1])
        return 0

    # Predicting

    cdef Row _score_columns(self, Row row) noexcept nogil:
        """Leave `scores`, and for a regression their `variances` and the `plain_scores` that lack
        the far values. Return the row as the solver saw it."""
        cdef Py_ssize_t column, n = self.solver.n_columns
        self.far.n_cells = 0
        if not n:
            return row
        if self._is_guarded() and self.ranges.has_far(row):
            row = self.far.split(self.ranges, row, self.solver.rows_seen, self._slack())
        self.solver.score(row, &self.scores[0])
        if self.category_means is not None:
            memset(&self.variances[0], 0, n * sizeof(double))
            if self.category_means.mark_known(row):
                for column in range(self.category_means.features.columns.width):
                    self.category_means.add_column(column, &self.scores[0], &self.variances[0])
            memcpy(&self.plain_scores[0], &self.scores[0], n * sizeof(double))
        self.far.add_cells(self.solver, &self.scores[0])
        return row

    cdef void _score(self, Row row, bint as_probabilities) noexcept nogil:
        """Leave each output's prediction, or score, in `scores`."""
        cdef Py_ssize_t k, n = self.outputs.width
        self._score_columns(row)
        if self.solver.binary and n == 2:
            self.scores[self.solver.positive] = self.scores[0]
            self.scores[1 - self.solver.positive] = 0
        if as_probabilities:
            softmax(n, &self.scores[0], &self.scores[0])
        for k in range(n if self.solver.regression else 0):
            self.scores[k] = self.solver.loss.respond(k, self.scores[k])

    cdef void _bound(self, Py_ssize_t k, double confidence, double z, double* ends) noexcept nogil:
        """Write the interval of the row whose columns have just been scored.

        `z` is the normal quantile for the confidence, which serves the categories never seen.
        """
        cdef Py_ssize_t side
        cdef double doubt = z * sqrt(self.variances[k]), widening = sqrt(1 + self.far.leverage())
        cdef double plain = self.solver.loss.respond(k, self.plain_scores[k])
        self.intervals.errors_at(k, self.solver.scaled_row(), plain, confidence, ends)
        for side in range(2):
            ends[side] *= widening
            ends[side] += self.solver.loss.respond(k, self.scores[k] + (doubt if side else -doubt))

    def score_one(self, x):
        """The first output's prediction."""
        with self.lock:
            self._catch_up()
            self._score(self.read(x), False)
            return self.scores[0] if self.outputs.width else 0.0

    def intervals_one(self, x, double confidence):
        """`{target: (lower, upper)}`."""
        cdef double[2] ends
        cdef double z = ndtri(0.5 + confidence / 2)
        cdef dict found = {}
        with self.lock:
            self._catch_up()
            self._score_columns(self.read(x))
            for k in self.outputs.slots().tolist():
                self._bound(k, confidence, z, ends)
                found[self.outputs.name(k)] = ends[0], ends[1]
        return found

    def scores_one(self, x, bint as_probabilities=False):
        cdef Py_ssize_t k
        cdef const int* order
        with self.lock:
            self._catch_up()
            self._score(self.read(x), as_probabilities)
            order = &self.outputs.order[0]
            return {
                self.outputs.name(order[k]): self.scores[order[k]]
                for k in range(self.outputs.width)
            }

    def best_one(self, x):
        with self.lock:
            self._catch_up()
            self._score(self.read(x), False)
            n = self.outputs.width
            return self.outputs.name(_best(&self.scores[0], n)) if n else None

    def answer_many(self, Batch batch, Question question=SCORES, double confidence=0):
        """A row of answers for each row, and the outputs' names.

        That is one column of positions for `BEST`, and a pair for each output for `INTERVALS`.
        """
        with self.lock:
            names = self.outputs.names()
        length = 1 if question == BEST else len(names) * (2 if question == INTERVALS else 1)
        runs = self.answer_runs(batch, (question, len(names), length, confidence))
        return np.vstack([np.zeros((0, length)), *runs]), names

    cdef object answer_run(self, Batch batch, question):
        cdef Question kind = question[0]
        cdef Py_ssize_t i, k, n = question[1]
        cdef double[:, ::1] out = np.zeros((self.rows.n_rows, question[2]))
        cdef double* answers
        cdef double confidence = question[3], z = ndtri(0.5 + confidence / 2)
        self._catch_up()
        with nogil:
            for i in range(self.rows.n_rows if n else 0):
                if kind == INTERVALS:
                    self._score_columns(self.rows.row(i))
                    for k in range(n):
                        self._bound(self.outputs.order[k], confidence, z, &out[i, 2 * k])
                    continue
                self._score(self.rows.row(i), False)
                answers = &self.variances[0] if kind == BEST else &out[i, 0]
                for k in range(n):
                    answers[k] = self.scores[self.outputs.order[k]]
                if kind == BEST:
                    out[i, 0] = _best(answers, n)
                elif kind == PROBABILITIES:
                    softmax(n, answers, answers)
        return out.base

    # Whole states

    def visit(self, function):
        """Call a function on the solver, under the lock."""
        with self.lock:
            self._catch_up()
            return function(self.solver)

    def visit_row(self, x, function):
        """As `visit`, and with `{slot: value}` and `{column: its term in each column of scores}`.

        The second is for far values, which are NaN in the first, and for categories never seen.
        """
        cdef Row row
        with self.lock:
            self._catch_up()
            row = self._score_columns(self.read(x))
            given = {row.slots[i]: row.values[i] for i in range(row.nnz)}
            return function(self.solver, given, _special_terms(self))

    def renew_correlations(self):
        """From within a `visit`."""
        _share_correlations(self, True)

    def forget_far_effects(self):
        """From within a `visit`, once the weights are those of the rows as they are."""
        _follow_outputs(self, True)

    def merge(self, list others):
        """Take in what these states, which nobody else holds, have added to copies of this one."""
        cdef LinearState other
        with self.lock:
            for other in [self, *others]:
                other._catch_up()
            features, outputs, n_rows = merging.additions(self, others)
            if self.refusal is not None:
                width = max([other.features.width for other in others])
                self._check_sample(outputs, np.ones((len(outputs), 1), bool), n_rows or 1, width)
                self.limit_varies = True
            self._check_room(len(features))
            features = features[:self.max_features - len(self.features)]
            if self.refusal is None and not merging.stay_quadratic(self, others, features, outputs):
                for other in [self, *others]:
                    other.hand_over()
            self.reserve(self.features.width + len(features))
            self.grow("outputs", self.outputs.width + len(outputs))
            self.features.add_all(features)
            self.outputs.add_all(outputs)
            self.merge_reading(others)
            _begin_parts(self, merging.merged_solver(self, others))
            merging.merge_parts(self, others)
            self.n_rows = max(self.n_rows + n_rows, 0)

    cpdef int load(self, fields) except -1:
        if not fields.flag("is_quadratic") and self.is_quadratic:
            fields.require(self.refusal is None, "is_quadratic", "does not fit the solver")
            self.hand_over()
        fields.require(fields.flag("is_quadratic") == self.is_quadratic, "is_quadratic", "is wrong")
        return RowState.load(self, fields)

    cpdef int after_load(self, fields) except -1:
        cdef Py_ssize_t n = self.outputs.width, n_columns = self.solver.n_columns
        fields.require(len(self.outputs) == n, "outputs", "leave gaps")
        is_whole = len(self.features) == self.features.width
        fields.require(is_whole or not self.is_quadratic, "features", "leave gaps")
        fields.require(self.far.n_columns <= n_columns, "far", "does not fit the outputs")
        self.order.stored.check(fields, self.features.width, self.solver.n_outputs)
        fields.require(self.order.stored.count or not self.order.n_owed, "order", "has no rows")
        if self.guard is not None:
            sizes = self.guard.n_targets, self.intervals.n_targets, self.category_means.n_targets
            fits = self.far.n_columns <= min(sizes) and max(sizes) <= n
            fields.require(fits, "intervals", "do not fit the outputs")
        return 0


cdef inline bint _is_float_from(value, double least) except -1:
    """Then it is sound, and a call to Python's checks, a tenth of a row's time, can be saved."""
    return type(value) is float and least <= <double>value <= LARGEST


cdef int _begin(LinearState self, new_solver) except -1:
    """Begin to learn, or begin again. The names, the ranges and the guard stay."""
    of_inputs = of_outputs = None
    if "inputs" in protocol.learned_axes(self.settings.penalty):
        of_inputs = Correlations(self.features, self.settings.forgetting)
    if "outputs" in protocol.learned_axes(self.settings.penalty):
        of_outputs = Correlations(self.outputs, self.settings.forgetting)
    _begin_parts(self, new_solver(self.settings, self.features, self.outputs))
    self.of_inputs, self.of_outputs, self.starts_again = of_inputs, of_outputs, False
    return 0


cdef int _begin_parts(LinearState self, Solver solver) except -1:
    """Go on with this solver, and afresh with all that rests on its scores."""
    cdef FarEffects far = FarEffects(self.features.width)
    cdef bint is_quadratic = isinstance(solver, QuadraticSolver)
    intervals = means = None
    if solver.regression:
        intervals = PredictionIntervals(self.features.width, max(self.settings.n_splines, 1))
        means = CategoryMeans(self.features, self.settings.loss == "poisson")
    self._rooms.clear()
    self.solver, self.is_quadratic, self.far = solver, is_quadratic, far
    self.intervals, self.category_means = intervals, means
    return 0


cdef int _follow_outputs(LinearState self, bint forgets_far_effects=False) except -1:
    """The far effects follow last, so they show whether all has been done."""
    cdef Py_ssize_t n = self.outputs.width
    cdef Solver solver = self.solver
    cdef FarEffects far = self.far
    if forgets_far_effects or solver.binary and solver.n_outputs < n:  # the column is split
        far = FarEffects(self.features.width)
        self._rooms.clear()
    if solver.n_outputs < n:
        solver = solver.with_outputs(n)
    self.solver, self.far = solver, far
    if self.guard is not None:
        self.guard.reserve(n)
        self.intervals.widen(n)
        self.category_means.widen(n)
    return far.widen(solver.n_columns)


cdef int _share_correlations(LinearState self, bint renews) except -1:
    cdef dict latest = {}
    for axis, kept in ("inputs", self.of_inputs), ("outputs", self.of_outputs):
        if kept is not None:
            kept.refresh()
            if renews:
                kept.renew()
            latest[axis] = kept.latest
    if any([self.solver.correlations.get(axis) is not latest[axis] for axis in latest]):
        self.solver.set_correlations(latest)
    return 0


cdef int _rehearse(LinearState self) except -1:
    """Learn the stored rows that are owed, and keep the store within its limits."""
    cdef RowOrder order = self.order
    cdef Py_ssize_t i
    cdef Row row
    cdef double k
    while order.n_owed:
        i = order.next_owed()
        row, k = order.stored.row(i, self.features.width), order.stored.classes[i]
        if not self.solver.is_ready(row, &k):
            self.solver.prepare(np.array([k]), row.nnz, np.zeros(self.solver.n_columns))
        with nogil:
            self.solver.is_rehearsing = True
            self.solver.learn(row, &k, NULL, order.stored.weights[i], &self.scores[0])
            self.solver.is_rehearsing = False
            order.seed += 1
            order.n_owed -= 1
        self._refresh_solver()
    return order.prune()


cdef int _evict_nearby(LinearState self, in_use) except -1:
    """Evict a tenth of one stretch of a large vocabulary, since ranking it all stalls a stream.

    A penalty that ties features together goes over the whole table anyway, so it is left alone.
    """
    cdef Py_ssize_t width = self.features.width, n_stretches = width // STRETCH
    if n_stretches < 4 or type(self.solver.table) is not FTRL:
        return 0
    cdef Py_ssize_t turn = mix(self.n_rows) % <uint64_t>n_stretches
    first, stop = turn * width // n_stretches, (turn + 1) * width // n_stretches
    spared = np.append(np.asarray(in_use, np.intp), self.features._free).astype(np.intp)
    scores = self.solver.table.usefulness(first, stop - first)
    spared = spared[spared < stop] - first
    slots = least_useful(len(scores) // 10, scores, np.arange(len(scores)), spared)
    return self.evict(slots + first)


cdef inline Py_ssize_t _effects_needed(LinearState self, Row row) noexcept nogil:
    return self.far.room_needed(self._longest(row).nnz)


cdef void _observe_rest(LinearState self, Row row, double weight, bint is_plain) noexcept nogil:
    """All that follows the solver's step. `scores` are those that the row had before it."""
    cdef Py_ssize_t i, k, n = self.outputs.width
    cdef double* x
    cdef Row inputs
    if is_plain and self.solver.n_rows > 1 and self.n_rows % 8 == 1:
        self.far.observe_loss(self.solver, &self.scores[0], &self.y[0])
    if self.intervals is not None:
        inputs = self.solver.scaled_row()
        for k in range(n if is_plain and self.solver.n_rows > 1 else 0):
            self.intervals.record(k, inputs, self.solver.loss.respond(k, self.scores[k]), self.y[k])
        self.category_means.learn(
            self.solver, row, weight * self.solver.rows_seen / self.solver.weight_seen
        )
    if self.of_inputs is not None:
        x = self.of_inputs.add(weight)
        for i in range(row.nnz):
            if row.slots[i] < self.of_inputs.n_names:
                x[row.slots[i]] = row.values[i]
    if self.of_outputs is not None:
        x = self.of_outputs.add(weight)
        for k in range(self.of_outputs.n_names):
            x[k] = k == self.y[0] if self.exclusive else self.y[k]


cdef dict _special_terms(LinearState self):
    """Those of the row just scored, by column of the table, that are no weight times a value."""
    cdef Py_ssize_t i, n = self.solver.n_columns
    cdef double[::1] terms
    cdef dict found = {}
    for i in range(self.far.n_cells):
        terms = found[self.features.name(self.far._cell(i).slot)] = np.zeros(n)
        self.far.add_cell(self.solver, self.far._cell(i), self.far._cell(i).reading, &terms[0])
    for i in range(self._n_category_columns() if n and self.category_means is not None else 0):
        terms = np.zeros(n)
        self.category_means.add_column(i, &terms[0], &self.variances[0])
        if np.any(terms):
            found[(<FeatureIndex>self.features).columns.name(i)] = terms.base
    return found


cdef inline void _place_targets(
    LinearState state, const double* y, const Py_ssize_t[::1] slots
) noexcept nogil:
    cdef Py_ssize_t k
    if state.exclusive:
        state.y[0] = slots[<Py_ssize_t>y[0]]
        return
    for k in range(state.outputs.width):
        state.y[k] = NAN
    for k in range(slots.shape[0]):
        if slots[k] >= 0:
            state.y[slots[k]] = y[k]


cdef Py_ssize_t _best(const double* scores, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k, best = 0
    for k in range(n):
        if scores[k] > scores[best]:
            best = k
    return best
