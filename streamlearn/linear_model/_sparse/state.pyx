"""The state of a linear model: its names, the form that learns its weights, and the way in."""

from libc.math cimport NAN, exp

from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport RowState
from streamlearn.linear_model._sparse.correlations cimport Correlations
from streamlearn.linear_model._sparse.covariance_form cimport CovarianceForm
from streamlearn.linear_model._sparse.form cimport Form
from streamlearn.linear_model._sparse.gradient_form cimport GradientForm
from streamlearn.linear_model._sparse.screen cimport LEARN, START_AGAIN, Screen, Verdict

import bisect

import numpy as np

from streamlearn._core.interrupts import uninterrupted
from streamlearn.linear_model._sparse.pooling import pool
from streamlearn.penalties import _protocol as protocol

# The features that the covariance form may hold: by default, and when it is asked for. With
# several cohorts of targets, their covariances together may be COHORT_ROOM times that large.
AUTO_FEATURES, FORCED_FEATURES, COHORT_ROOM = 2048, 5000, 4
WAY_OUT = 'use solver="auto" or "ftrl", whose cost is set by the non-zeros'


cdef class LinearState(RowState):
    """Targets reach a form as one value for each output, or as the position of a class."""

    cdef readonly object settings
    cdef readonly NameIndex outputs
    cdef Form form
    cdef CovarianceForm covariance  # the form, while it is one
    cdef Correlations of_inputs, of_outputs
    cdef Screen screen  # for a regression that has not promised the optimum of all its rows
    cdef bint exclusive
    cdef double[::1] y, scores

    def __init__(self, settings):
        forced = settings.solver == "covariance"
        super().__init__(
            min(settings.max_features, FORCED_FEATURES) if forced else settings.max_features,
            WAY_OUT if forced else None,
            keeps_missing=True,
        )
        self.settings = settings
        self.exclusive = settings.exclusive
        self.outputs = NameIndex()
        self._new_correlations()
        if settings.loss == "squared" and (
            settings.solver == "ftrl"
            or settings.solver == "auto" and protocol.is_automatic(settings.penalty)
        ):
            self.screen = Screen()
        self.y, self.scores = np.zeros((2, 1))
        self._use(self._new_form(settings.solver != "ftrl"))

    cdef int _new_correlations(self) except -1:
        if "inputs" in protocol.learned_axes(self.settings.penalty):
            self.of_inputs = Correlations(self.features, self.settings.forgetting)
        if "outputs" in protocol.learned_axes(self.settings.penalty):
            self.of_outputs = Correlations(self.outputs, self.settings.forgetting)
        return 0

    cdef Form _new_form(self, bint covariance):
        kind = CovarianceForm if covariance else GradientForm
        return kind(self.settings, self.features, self.outputs)

    cdef int _use(self, Form form) except -1:
        self.form = form
        self.covariance = form if isinstance(form, CovarianceForm) else None
        # Rounding in a matrix product depends on its size.
        self.grows_in_step = self.covariance is not None or self.of_inputs is not None
        if self.screen is not None and self.covariance is None:
            self.screen.reserve(self.screen.n_targets, 0)
        return self._share_correlations()

    cdef Py_ssize_t _n_screened(self) noexcept:
        """FTRL clips wild features itself."""
        return 0 if self.covariance is None else self.features.width

    cdef dict _correlations(self):
        both = {"inputs": self.of_inputs, "outputs": self.of_outputs}
        return {axis: kept for axis, kept in both.items() if kept is not None}

    cdef int _share_correlations(self) except -1:
        if kept := self._correlations():
            self.form.set_correlations({axis: kept[axis].latest for axis in kept})
        return 0

    cdef int _renew_correlations(self) except -1:
        for kept in self._correlations().values():
            kept.renew()
        return self._share_correlations()

    # Growing

    cdef int reserve(self, Py_ssize_t width) except -1:
        return 0  # a form reads the names, so it grows once they are in: see `_follow`

    cdef int _follow(self) except -1:
        self.form.reserve(self.features.width, self.outputs.width)
        if self.outputs.width > self.y.shape[0]:
            self.y, self.scores = np.zeros((2, 2 * self.outputs.width))
        if self.screen is not None:
            self.screen.reserve(self.outputs.width, self._n_screened())
        if self.of_inputs is not None:
            self.of_inputs.reserve()
        if self.of_outputs is not None:
            self.of_outputs.reserve()
        return 0

    cdef int _enrol(self, list names, in_use) except -1:
        protocol.check_names(self.settings.penalty, "inputs", names)
        if self.covariance is not None:
            self._make_room(len(self.features) + len(names), self.covariance.n_cohorts)
        RowState._enrol(self, names, in_use)
        return self._follow()

    cdef bint _fits(self, Py_ssize_t width, Py_ssize_t n_cohorts) except -1:
        most = FORCED_FEATURES if self.refusal else AUTO_FEATURES
        return width <= min(most, self.max_features) and (
            n_cohorts * width**2 <= COHORT_ROOM * most**2
        )

    cdef int _make_room(self, Py_ssize_t width, Py_ssize_t n_cohorts) except -1:
        if not self.refusal and not self._fits(width, n_cohorts):
            self._use(self._as_gradient_form())
        return 0

    cdef GradientForm _as_gradient_form(self):
        if self.covariance is None:
            return self.form
        form = self._new_form(False)
        form.set_correlations(self.form.correlations)
        form.reserve(self.form.width, self.form.n_outputs)
        if self.covariance.count and self.form.width:
            self.covariance.hand_over(form)
        return form

    cdef int _check_targets(self, list names, present, Py_ssize_t width) except -1:
        """Refuse now what these targets, `present` in the rows marked, would bring about."""
        new = [name for name in names if self.outputs.find(name) < 0]
        protocol.check_names(self.settings.penalty, "outputs", new)
        width = max(width, self.features.width)
        if not self.refusal or self._fits(width, self.outputs.width + len(new)):
            return 0
        cohort_of = self.covariance.membership()
        histories = {k: (cohort, None) for k, cohort in enumerate(cohort_of)}
        for i, name in enumerate(names):
            k = self.outputs.find(name)
            key, cohort = (k, cohort_of[k]) if k >= 0 else (-1 - i, -1)
            histories[key] = cohort, present[i].tobytes()
        if width <= self.max_features and not self._fits(width, len(set(histories.values()))):
            raise ValueError(
                "targets that are missing from different rows each need their own covariances, "
                f"and there is no room for these at {width} features: {WAY_OUT}"
            )
        return 0

    cdef int _add_outputs(self, list names) except -1:
        names = [name for name in names if self.outputs.find(name) < 0]
        if names:
            with uninterrupted:
                if self.covariance is not None:
                    self._make_room(self.features.width, self.covariance.n_cohorts + 1)
                self.outputs.add_all(names)
                self._follow()
        return 0

    cdef object usefulness(self):
        return self.form.usefulness()

    cdef int forget(self, slots) except -1:
        self.form.forget(slots)
        if self.of_inputs is not None:
            self.of_inputs.forget(slots)
        return 0

    # Learning

    cdef int _step(self, Row row, const double* y, double weight) except -1 nogil:
        """The GIL is taken only for the rare work that allocates."""
        cdef bint due = False
        cdef Verdict verdict
        if weight == 0:
            return 0
        if self.screen is not None and (verdict := self.screen.judge(y, row)) != LEARN:
            if verdict == START_AGAIN:
                with gil, uninterrupted:
                    self._start_again()
            return 0
        if self.of_inputs is not None:
            due |= self.of_inputs.add(row, weight)
        if self.of_outputs is not None:
            due |= self.of_outputs.add_targets(y, self.exclusive, weight)
        if self.covariance is not None and self.covariance.divides(y):
            with gil, uninterrupted:
                self._make_room(
                    self.form.width, min(2 * self.covariance.n_cohorts, self.form.n_outputs)
                )
                if self.covariance is not None:
                    self.covariance.divide(y)
        if self.form.learn(row, y, weight):
            with gil, uninterrupted:
                self.form.refresh()
        if due:
            with gil, uninterrupted:
                self._renew_correlations()
        return 0

    cdef int _start_again(self) except -1:
        self._new_correlations()
        self._use(self._new_form(self.covariance is not None))
        return self._follow()

    def learn_one(self, x, name, double value, double weight):
        """Learn a row's class, or its value for one output."""
        cdef Row row
        cdef Py_ssize_t k
        with self.lock:
            k = self.outputs.find(name)
            if k < 0:
                protocol.check_names(self.settings.penalty, "outputs", [name])
            row = self.admit(x)
            if k < 0:
                self._add_outputs([name])
                k = self.outputs.find(name)
            self.y[0] = k if self.exclusive else value
            with nogil:
                self._step(row, &self.y[0], weight)

    def learn_targets(self, x, dict targets, double weight):
        """Learn a row's values for some of the outputs."""
        cdef Row row
        with self.lock:
            new = [name for name in targets if self.outputs.find(name) < 0]
            if new or self.refusal:
                self.read(x)
                width = len(self.features) + len(self.rows.unknown)
                self._check_targets(list(targets), np.ones((len(targets), 1), bool), width)
            row = self.admit(x)
            self._add_outputs(new)
            self.y[:] = NAN
            for name, value in targets.items():
                self.y[self.outputs.find(name)] = value
            with nogil:
                self._step(row, &self.y[0], weight)

    def learn_many(self, Batch batch, list names, const double[:, ::1] y, const double[::1] w):
        """`y` has a column for each name, or else one column of positions among the names."""
        cdef Py_ssize_t i, k, n, row
        cdef Py_ssize_t[::1] slots
        if not batch.n_rows:
            return
        if self.exclusive:
            present, firsts = None, np.unique(y, return_index=True)[1]
        else:
            present = ~np.isnan(y).T
            firsts = present.argmax(axis=1)
        arrivals = {}
        with self.lock:
            self._check_targets(names, present, len(batch.names) if batch.is_dense else 0)
            protocol.check_names(self.settings.penalty, "inputs", batch.names)
            for name, first in zip(names, firsts.tolist()):
                if self.outputs.find(name) < 0:
                    arrivals.setdefault(first, []).append(name)
            slots = np.array([self.outputs.find(name) for name in names], np.intp)
        cuts = [*sorted(arrivals), batch.n_rows]
        while batch.advance():
            with self.lock, uninterrupted:
                arriving = batch.start in arrivals
                cut = batch.start + 1 if arriving else cuts[bisect.bisect(cuts, batch.start)]
                batch.stop = min(batch.stop, cut)
                n = self.admit_run(batch)
                if arriving:
                    self._add_outputs(arrivals[batch.start])
                    slots = np.array([self.outputs.find(name) for name in names], np.intp)
                with nogil:
                    self.y[:] = NAN
                    for i in range(n):
                        row = batch.start + i
                        if self.exclusive:
                            self.y[0] = slots[<Py_ssize_t>y[row, 0]]
                        else:
                            for k in range(slots.shape[0]):
                                if slots[k] >= 0:
                                    self.y[slots[k]] = y[row, k]
                        self._step(self.rows.row(i), &self.y[0], w[row])

    # Predicting

    cdef int _score(self, x) except -1:
        cdef Row row = self.read(x)
        if self.outputs.width:
            self.form.score(row, &self.scores[0])
        return 0

    def score_one(self, x):
        """The first output's score."""
        with self.lock:
            self._score(x)
            return self.scores[0] if self.outputs.width else 0.0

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
        cdef Py_ssize_t i, k, n
        cdef double[:, ::1] out
        cdef int[::1] slots
        with self.lock:
            names, slots = self.outputs.names(), self.outputs.slots()
        out = np.zeros((batch.n_rows, len(names)))
        while batch.advance():
            with self.lock:
                n = self.read_run(batch)
                with nogil:
                    for i in range(n if slots.shape[0] else 0):
                        self.form.score(self.rows.row(i), &self.scores[0])
                        for k in range(slots.shape[0]):
                            out[batch.start + i, k] = self.scores[slots[k]]
        return np.asarray(out), names

    def visit(self, function, bint renew=False):
        """Call a function on the form, under the lock.

        With `renew`, a covariance form is first given fresh correlations.
        """
        with self.lock:
            if renew and self.covariance is not None:
                self._renew_correlations()
            return function(self.form)

    # Copies

    def merge(self, list others):
        """Take in what these states, which nobody else holds, have added to copies of this one."""
        cdef LinearState other
        with self.lock:
            features = [name for other in others for name in other.features.names()]
            features = [name for name in dict.fromkeys(features) if self.features.find(name) < 0]
            outputs = [name for other in others for name in other.outputs.names()]
            outputs = [name for name in dict.fromkeys(outputs) if self.outputs.find(name) < 0]
            self._check_room(len(features))
            width = len(self.features) + len(features)
            forms = [self.covariance, *[other.covariance for other in others]]
            exact = None not in forms and self._fits(width, max([len(f.cohorts) for f in forms]))
            if not exact:
                for other in [self, *others]:
                    other._use(other._as_gradient_form())
            self.features.add_all(features[:self.max_features - len(self.features)])
            self.outputs.add_all(outputs)
            placed = [
                (other.form, other.features.slots_in(self.features),
                 other.outputs.slots_in(self.outputs))
                for other in others
            ]
            for axis, kept in self._correlations().items():
                column = 1 if axis == "inputs" else 2
                theirs = [other._correlations()[axis] for other in others]
                kept.merge(kept.moments, zip(theirs, [entry[column] for entry in placed]))
            base = self.form
            self._use(self._new_form(True) if exact else base)
            self._follow()
            if not self.outputs.width:
                return
            if self.screen is not None:
                self.screen.merge([(other.screen, p[2], p[1]) for other, p in zip(others, placed)])
            if exact:
                self.form.merge(base, placed)
                self.form.refresh()
            else:
                pool(self.form, [entry for entry in placed if entry[0].n_outputs])

    cdef dict dump(self):
        return RowState.dump(self) | {
            "outputs": self.outputs.export(),
            "covariance": self.covariance is not None,
            "form": self.form.dump(),
            "screen": {} if self.screen is None else self.screen.dump(),
            "correlations": {axis: kept.dump() for axis, kept in self._correlations().items()},
        }

    cdef int load(self, fields) except -1:
        RowState.load(self, fields)
        self.outputs.restore(fields.section("outputs"))
        covariance = fields.flag("covariance")
        fields.require(len(self.outputs) == self.outputs.width, "outputs", "leave gaps")
        fields.require(
            self.settings.solver in ("auto", "covariance" if covariance else "ftrl")
            and not (covariance and len(self.features) < self.features.width),
            "covariance", "does not fit the solver",
        )
        for axis, kept in self._correlations().items():
            kept.load(fields.section("correlations").section(axis))
        self._use(self._new_form(covariance))
        self.form.load(fields.section("form"), self.features.width, self.outputs.width)
        if self.screen is not None:
            self.screen.load(fields.section("screen"), self.outputs.width, self._n_screened())
        return self._follow()


cdef Py_ssize_t _best(const double[::1] scores, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k, best = 0
    for k in range(n):
        if scores[k] > scores[best]:
            best = k
    return best
