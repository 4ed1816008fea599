"""The state of a linear model: its names, the way in for rows, and the forms that learn them."""

from libc.math cimport NAN, exp, isnan

from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport RowState
from streamlearn._core.wild cimport WildValues
from streamlearn.linear_model._sparse.error_bars cimport ErrorBars
from streamlearn.linear_model._sparse.eviction cimport evict_nearby
from streamlearn.linear_model._sparse.rivals cimport Rivals

import warnings

import numpy as np

from streamlearn._core.fields import Fields
from streamlearn.linear_model._sparse import targets as of_targets
from streamlearn.linear_model._sparse.exact_form import ExactForm
from streamlearn.penalties import _protocol as protocol


cdef class LinearState(RowState):
    """Targets reach a form as one value for each output, or as the position of a class.

    `kind` is the form to begin with, or None for FTRL. With a `refusal` it is never given up.
    """

    cdef readonly object settings
    cdef readonly NameIndex outputs
    cdef Rivals rivals
    cdef WildValues wild_targets  # of a regression
    cdef ErrorBars error_bars  # likewise
    cdef readonly Py_ssize_t n_rows
    cdef bint exclusive, promises_optimum, starts_again
    cdef double[::1] y, given, scores  # `given` is `y` with its wild values
    cdef int[::1] positions

    def __init__(self, settings, kind=None, str refusal=None):
        super().__init__(
            settings.max_features, refusal, settings.nominal, tames=True, keeps_missing=True
        )
        self.settings = settings
        self.exclusive, self.promises_optimum = settings.exclusive, settings.promises_optimum
        self.outputs = NameIndex()
        self.rivals = Rivals(settings, kind, self.features, self.outputs)
        if settings.regression:
            self.wild_targets, self.error_bars = WildValues(), ErrorBars()
        self.y, self.given, self.scores = np.zeros((3, 1))
        self.positions = np.zeros(1, np.int32)

    def sizes(self):
        """The numbers of rows, features and outputs."""
        with self.lock.reentrant:
            return self.n_rows, len(self.features), len(self.outputs)

    cdef bint _tames(self) noexcept nogil:
        return not (self.promises_optimum and self.rivals.has_covariances)

    # Growing

    cdef int reserve(self, Py_ssize_t width) except -1:
        """A form reads the names, so it follows once they are in."""
        return 0

    cdef int _reserve_outputs(self, Py_ssize_t n) except -1:
        if n > self.y.shape[0]:
            self.positions = np.arange(2 * n, dtype=np.int32)
            self.y, self.given, self.scores = np.zeros((3, 2 * n))
        if self.wild_targets is not None:
            self.wild_targets.reserve(n)
            self.error_bars.reserve(n)
        return 0

    cdef int _enrol(self, list names, in_use) except -1:
        protocol.check_names(self.settings.penalty, "inputs", names)
        if self.refusal is None:
            self.rivals.make_room(len(self.features) + len(names), self.outputs.width)
        if self.refusal is None and len(self.features) + len(names) > self.max_features:
            evict_nearby(self, self.rivals.forms[0], in_use)
        RowState._enrol(self, names, in_use)
        return self.rivals.follow()

    cdef int _add_outputs(self, list names) except -1:
        names = [name for name in names if self.outputs.find(name) < 0]
        if names:
            if self.refusal is None:
                self.rivals.make_room(self.features.width, self.outputs.width + len(names))
            self._reserve_outputs(self.outputs.width + len(names))
            self.outputs.add_all(names)
            self.rivals.follow()
        return 0

    cdef int _check_sample(
        self, list names, present, Py_ssize_t n_rows=1, Py_ssize_t least_width=0
    ) except -1:
        """Refuse now what rows with these targets, `present` in those marked, would bring about."""
        new = [name for name in names if self.outputs.find(name) < 0]
        if new:
            protocol.check_names(self.settings.penalty, "outputs", new)
        if self.refusal is None:
            return 0
        form = self.rivals.forms[0]
        n = form.n_matrices(self.outputs.width + len(new))
        if type(form) is ExactForm and self.outputs.width + len(new) > 1:
            slots = [self.outputs.find(name) for name in names]
            n = of_targets.count_cohorts(form.membership(), slots, present)
        self.max_features = form.widest(n, n_rows, max(least_width, self.features.width))
        return self._check_room(0)

    cdef object usefulness(self):
        return self.rivals.forms[0].table.usefulness()

    cdef int forget(self, slots) except -1:
        self.rivals.forget(slots)
        return 0

    # Learning

    cdef int _catch_up(self) except -1:
        """Do the work between two rows that needs Python, or that an exception has left undone."""
        self.rivals.follow()
        if self.starts_again:
            rivals, error_bars = self.rivals.blank(), ErrorBars()
            error_bars.reserve(self.outputs.width)
            self.rivals, self.error_bars, self.starts_again = rivals, error_bars, False
        if self.rivals.is_due():
            self.rivals.refresh()
        self.grows_in_step = self.rivals.has_covariances or self.rivals.of_inputs is not None
        return 0

    cdef bint _blank_wild_targets(self) noexcept nogil:
        """Have them count as missing, and say whether any target is left."""
        cdef Py_ssize_t k
        cdef bint any_left = False
        for k in range(self.outputs.width):
            self.given[k] = self.y[k]
            if self.wild_targets.is_wild(k, self.y[k]):
                self.y[k] = NAN
            any_left |= not isnan(self.y[k])
        return any_left

    cdef bint _step(self, Row row, double weight, bint prepared) noexcept nogil:
        """Learn a row and `self.y` in one commit; or else say that the forms must be prepared."""
        cdef Py_ssize_t i, n = self.outputs.width
        cdef bint tames = self._tames(), watched = tames and self.wild_targets is not None
        cdef bint usable = True
        cdef Row given
        if weight == 0:
            return True
        if watched:
            usable = self._blank_wild_targets()
        if usable and not prepared and not self.rivals.is_ready(&self.y[0]):
            return False
        if watched:
            self.wild_targets.observe(Row(n, &self.positions[0], &self.given[0], n, n))
            self.starts_again = self.wild_targets.n_restarted > 0
        self.count_row(row)
        if tames:
            given, row = row, self.wild.observe(row)
            usable &= row.values == given.values or _has_numbers(row)
            for i in range(self.wild.n_restarted):
                self.rivals.restart(self.wild.restarted[i])
        if usable:
            self.rivals.learn(row, &self.y[0], weight)
            for i in range(n if self.error_bars is not None and self.n_rows else 0):
                self.error_bars.record(i, self.rivals.predictions[i], self.y[i])
            self.n_rows += 1
        return True

    cdef int _learn(self, Row row, double weight) except -1:
        """`_step`, with all that it needs before and after."""
        cdef bint done
        with nogil:
            done = self._step(row, weight, False)
        if not done:
            self._prepare()
            with nogil:
                self._step(row, weight, True)
        self.rivals.choose()
        return self._catch_up()

    cdef int _prepare(self) except -1:
        """After a `_step` that has declined, and may have blanked some targets."""
        cdef Py_ssize_t k
        cdef bint blanked = self._tames() and self.wild_targets is not None
        self.rivals.prepare(self.y)
        for k in range(self.outputs.width if blanked else 0):
            self.y[k] = self.given[k]
        return 0

    cdef int announce(self) except -1:
        if self.wild_targets is not None and self.wild_targets.n_unreported:
            with self.lock:
                news = [(self.outputs.name(k), again) for k, again in self.wild_targets.take_news()]
            for name, again in news:
                subject = "the target" if self.settings.joint else f"target {name!r}"
                warnings.warn(of_targets.notice(subject, again), stacklevel=2)
        return RowState.announce(self)

    def learn_one(self, x, name, double value, double weight):
        """Learn a row's class, or its value for one output."""
        cdef Row row
        cdef Py_ssize_t k
        with self.lock:
            self._catch_up()
            k = self.outputs.find(name)
            if k < 0 or self.refusal is not None:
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
        self.max_features = table.cap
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
                    i += done
                    if not done or self.starts_again or self.rivals.is_due():
                        break
            self.rivals.choose()
            if not done:
                self._prepare()
                with nogil:
                    i += self._step(self.rows.row(i), batch.weights[batch.start + i], True)
                self.rivals.choose()
            self._catch_up()
        return 0

    # Predicting

    cdef Row _tame(self, Row row) noexcept nogil:
        return self.wild.tamed(row) if self._tames() else row

    cdef void _score_row(self, Row row) noexcept nogil:
        cdef Py_ssize_t k
        if self.outputs.width:
            self.rivals.form.score(self._tame(row), &self.scores[0])
        for k in range(0 if self.wild_targets is None else self.outputs.width):
            self.scores[k] = self.rivals.form.loss.respond(k, self.scores[k])

    cdef int _score(self, x) except -1:
        self._catch_up()
        self._score_row(self.read(x))
        return 0

    def score_one(self, x):
        """The first output's prediction."""
        with self.lock:
            self._score(x)
            return self.scores[0] if self.outputs.width else 0.0

    def intervals_one(self, x, double confidence):
        """`{target: (lower, upper)}`."""
        cdef Py_ssize_t k
        with self.lock:
            self._score(x)
            return {
                self.outputs.name(k): self.error_bars.around(k, self.scores[k], confidence)
                for k in self.outputs.slots().tolist()
            }

    def scores_one(self, x, bint softmax=False):
        cdef Py_ssize_t k, n
        cdef double top, total = 0
        cdef const int* order
        with self.lock:
            self._score(x)
            n = self.outputs.width
            if softmax:
                top = self.scores[_best(self.scores, n)]
                for k in range(n):
                    self.scores[k] = exp(self.scores[k] - top)
                    total += self.scores[k]
                for k in range(n):
                    self.scores[k] /= total
            order = &self.outputs.order[0]
            return {self.outputs.name(order[k]): self.scores[order[k]] for k in range(n)}

    def best_one(self, x):
        with self.lock:
            self._score(x)
            n = self.outputs.width
            return self.outputs.name(_best(self.scores, n)) if n else None

    def scores_many(self, Batch batch):
        """The scores, and the names of their columns."""
        with self.lock:
            names, slots = self.outputs.names(), self.outputs.slots()
        return np.vstack([np.zeros((0, len(names))), *self.answer_runs(batch, slots)]), names

    cdef object answer_run(self, Batch batch, question):
        cdef const int[::1] slots = question
        cdef double[:, ::1] out = np.zeros((self.rows.n_rows, slots.shape[0]))
        cdef Py_ssize_t i, k
        self._catch_up()
        with nogil:
            for i in range(self.rows.n_rows):
                self._score_row(self.rows.row(i))
                for k in range(slots.shape[0]):
                    out[i, k] = self.scores[slots[k]]
        return np.asarray(out)

    def visit(self, function):
        """Call a function on the form that answers, under the lock."""
        with self.lock:
            self._catch_up()
            return function(self.rivals.form)

    def visit_row(self, x, function):
        """As `visit`, and with `{slot: value}`, in which what is missing or wild is NaN."""
        cdef Row row
        with self.lock:
            self._catch_up()
            row = self._tame(self.read(x))
            return function(self.rivals.form, {row.slots[i]: row.values[i] for i in range(row.nnz)})

    def visit_rivals(self, function):
        """Call a function on the `Rivals`, under the lock."""
        with self.lock:
            self._catch_up()
            return function(self.rivals)

    # Copies

    def merge(self, list others):
        """Take in what these states, which nobody else holds, have added to copies of this one."""
        cdef LinearState other
        with self.lock:
            for other in [self, *others]:
                other._catch_up()
            features = _new_names(self.features, [other.features for other in others])
            outputs = _new_names(self.outputs, [other.outputs for other in others])
            n_rows = sum([other.n_rows - self.n_rows for other in others])
            if self.refusal is not None:
                width = max([other.features.width for other in others])
                self._check_sample(outputs, np.ones((len(outputs), 1), bool), n_rows or 1, width)
            self._check_room(len(features))
            features = features[:self.max_features - len(self.features)]
            self.reserve(self.features.width + len(features))
            self._reserve_outputs(self.outputs.width + len(outputs))
            self.wild.reserve(self.features.width + len(features))
            base = Rivals(self.settings, self.rivals.kind, self.features, self.outputs)
            base.load(Fields(self.rivals.dump()))
            self.features.add_all(features)
            self.outputs.add_all(outputs)
            placed = [
                (other.rivals, other.features.slots_in(self.features),
                 other.outputs.slots_in(self.outputs))
                for other in others
            ]
            self.rivals, self.n_rows = base.merged(placed), max(self.n_rows + n_rows, 0)
            self.merge_reading(others)
            if self.wild_targets is not None:
                theirs = [(other.wild_targets, at[2]) for other, at in zip(others, placed)]
                self.wild_targets.merge(theirs)
                theirs = [(other.error_bars, at[2]) for other, at in zip(others, placed)]
                self.error_bars = ErrorBars.pooled(self.outputs.width, theirs)

    cpdef dict dump(self):
        dumped = RowState.dump(self) | self.rivals.dump()
        dumped |= {"outputs": self.outputs.export(), "n_rows": self.n_rows}
        if self.wild_targets is not None:
            dumped["wild_targets"] = self.wild_targets.export(self.outputs.width)
            dumped["starts_again"] = self.starts_again
            dumped["error_bars"] = self.error_bars.dump(self.outputs.width)
        return dumped

    cpdef int load(self, fields) except -1:
        RowState.load(self, fields)
        self.outputs.restore(fields.section("outputs"))
        fields.require(len(self.outputs) == self.outputs.width, "outputs", "leave gaps")
        self._reserve_outputs(self.outputs.width)
        self.rivals.load(fields)
        if fields.version == 1:
            self.n_rows = self.rivals.form.n_rows()
            return 0
        self.n_rows = fields.integer("n_rows")
        if self.wild_targets is not None:
            self.wild_targets.load(fields.section("wild_targets"), self.outputs.width)
            self.starts_again = fields.flag("starts_again")
            self.error_bars.load(fields.section("error_bars"), self.outputs.width)
        return 0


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


cdef inline bint _has_numbers(Row row) noexcept nogil:
    """A row that is wild throughout would only pass its target's spread off as noise."""
    cdef Py_ssize_t i
    for i in range(row.nnz):
        if not isnan(row.values[i]):
            return True
    return False


cdef list _new_names(NameIndex index, list others):
    names = dict.fromkeys([name for other in others for name in other.names()])
    return [name for name in names if index.find(name) < 0]


cdef Py_ssize_t _best(const double[::1] scores, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k, best = 0
    for k in range(n):
        if scores[k] > scores[best]:
            best = k
    return best
