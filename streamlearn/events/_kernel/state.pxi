"""An event's life: it is asked, its label comes or its wait ends, and it is learned when due."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.state cimport State

from heapq import heappop, heapreplace

import numpy as np

from streamlearn._core.layout import Array, Axis, Child, Names, Real
from streamlearn.events._errors import closed_key

cdef Py_ssize_t MOST_AT_ONCE = 32  # held labels that one call learns, so that none stalls
cdef Py_ssize_t MANY_OPEN = 100
cdef double LEAP = 360 * 86_400  # seconds
cdef double FIRST_CHECK = 100
cdef double LEAST_PROBABILITY = 1e-5


@cython.final
cdef class EventState(State):
    """`wait` is in seconds, and may be infinite. `default` is None, or a checked label."""

    cdef public Columns columns
    cdef public Targets targets
    cdef public Values values
    cdef public Histories histories
    cdef public Predictor predictor
    cdef public Delays delays
    cdef public Ledger ledger
    cdef public double now, before  # the times of the last two rows asked
    cdef public list told  # the subjects that the user has been warned of
    cdef public double[::1] features, expected
    cdef public double[:, ::1] answers
    cdef public int[::1] rows  # of the tokens at hand, in `values`
    cdef readonly int64_t n_overflowed
    cdef Reader reader
    cdef double wait
    cdef double next_check  # for leaks, in labels learned
    cdef object default

    FIELDS = (
        Child("columns"),
        Axis("columns", "columns.count"),
        Axis("slots", "columns.features.width"),
        Child("targets"),
        Axis("outputs", "targets.n_outputs"),
        Real("now"),
        Real("before"),
        Names("told"),
        Child("values"),
        Child("histories"),
        Child("predictor"),
        Child("delays"),
        Child("ledger"),
        Array("features", (MOST_FEATURES,), stored=False),
        Array("expected", ("outputs",), stored=False),
        Array("answers", ("outputs", sizeof(Answer) // 8), stored=False),
    )

    def __init__(self, time, entities, text, bint classifies, double wait, default, uint64_t seed):
        self.columns, self.targets = Columns(time, entities, text), Targets(classifies)
        self.values, self.reader = Values(), Reader(self.columns)
        self.histories = Histories(self.columns, self.values)
        self.predictor = Predictor(self.columns, self.values, self.targets, seed)
        self.delays, self.ledger = Delays(self.columns), Ledger(self.columns, self.targets)
        self.wait, self.default, self.now, self.told = wait, default, NEVER, []
        self.before, self.next_check = NEVER, FIRST_CHECK
        self.rows = np.zeros(0, np.int32)
        self.allocate()
        self.after_load(None)
        if default is not None:
            self._admit_label(default)

    cpdef int after_load(self, fields) except -1:
        self.grow("columns", self.columns.size())
        self._reserve_outputs(self.targets.n_outputs)
        self.predictor.trees.forest.n_outputs = self.targets.n_outputs
        self._put_off_check()
        return 0

    # Asking

    def ask(self, x, key, bint record, bint with_interval=False):
        """The answer, and the event's serial number, or None if nothing was recorded."""
        cdef Event event
        with self.lock:
            self.reader.read(x)
            event = self.ledger.by_key.get(key) if record else None
            if event is not None and event.fingerprint == self.reader.fingerprint():
                return self._told(event, with_interval), event.serial
            if event is not None or not record:
                return self._told(self._answer(), with_interval), None
            self._admit_row(x)
            event = self._open(key, self.reader.time)
            return self._told(event, with_interval), event.serial

    def interval(self, serial):
        with self.lock:
            return self._told(self.ledger.open[serial], True)

    def configure(self, double confidence):
        with self.lock:
            self.predictor.error_bars.confidence = confidence

    cdef Event _open(self, key, double now):
        """Record the row just read, which has been admitted."""
        self._pass_time(now)
        cdef Event event = self._answer()
        event.key, event.serial = key, self.ledger.n_asked
        self.ledger.add(event)
        self.ledger.n_asked += 1
        self.reader.count_cells()
        self.histories.open(event.time, event.n_tokens(), event.token_array())
        return event

    cdef int _admit_row(self, x) except -1:
        """Make all the room that the row needs, before anything is recorded."""
        self.grow("columns", self.columns.size() + len(self.reader.unknown))
        self.reader.admit(x)
        cdef Py_ssize_t n_shown = min(max(self.targets.n_outputs - 1, 1), MOST_SHOWN)
        cdef list missing = self.columns.missing_features(n_shown)
        if missing is not None:
            self.predictor.grow("inputs", self.columns.features.width + len(missing), MOST_FEATURES)
            self.targets.grow("slots", self.columns.features.width + len(missing))
            self.columns.grant(missing, n_shown)
        cdef Py_ssize_t n_tokens = self.reader.reserve_tokens()
        self._reserve_rows(n_tokens)
        self.values.reserve(n_tokens, self.targets.n_outputs)
        return self.predictor.trees.reserve(2 * MOST_AT_ONCE, self.targets.n_outputs)

    cdef Event _answer(self):
        """The row just read as an event, which is in no ledger."""
        cdef Event event = Event.__new__(Event)
        cdef double* features = &self.features[0]
        cdef Py_ssize_t j, width = self.columns.features.width
        self.reader.write_tokens()
        event.tokens = (<char*>self.reader.tokens)[:self.reader.n_tokens * sizeof(Token)]
        event.moment, event.time = self.reader.moment, self.reader.time
        event.fingerprint, event.caption = self.reader.fingerprint(), self.reader.caption()
        event.experience = self.predictor.n_learned
        self._find(event)
        for j in range(width):
            features[j] = NAN
        self.reader.write_features(features)
        self.predictor.refresh_base()
        self.histories.describe(
            event.time, event.n_tokens(), event.token_array(), &self.rows[0],
            self.targets.n_outputs, &self.predictor.means[0] if event.experience else NULL,
            features,
        )
        self._predict(event)
        if not self.targets.classifies:
            self.predictor.error_bars.attach(event)
        event.keep_features(width, features)
        return event

    cdef int _predict(self, Event event) except -1:
        """Give an event its answers, from `self.rows` and `self.features`."""
        cdef Py_ssize_t n = event.n_tokens()
        cdef const Token* tokens = event.token_array()
        cdef Answer* answers = <Answer*>&self.answers[0, 0]
        cdef double* features = &self.features[0]
        with nogil:
            event.spread = self.predictor.answer(n, tokens, &self.rows[0], features, answers)
        if not (event.experience or self.targets.classifies):  # there may be no scale yet
            answers.given = _mean_target(self.ledger.opening, self.targets.origin)
        event.answers = (<char*>answers)[:self.targets.n_outputs * sizeof(Answer)]
        return 0

    cdef int _reserve_rows(self, Py_ssize_t n_tokens) except -1:
        if n_tokens >= self.rows.shape[0]:
            self.rows = np.zeros(2 * n_tokens + 1, np.int32)
        return 0

    cdef int _find(self, Event event) except -1:
        self._reserve_rows(event.n_tokens())
        self.values.find(event.n_tokens(), event.token_array(), &self.rows[0])
        return 0

    cdef void _expect(self, Event event) noexcept:
        """Write to `self.expected` what an event's answer expected of each output."""
        cdef Py_ssize_t k, n = event.n_answers()
        for k in range(self.targets.n_outputs):
            self.expected[k] = event.answer_array()[k].given if k < n else 0
        expect(n, &self.expected[0])

    cdef object _told(self, Event event, bint with_interval):
        """Probabilities by class, a number, or the bounds of its interval."""
        cdef Py_ssize_t k, n
        cdef double low, high, total = 0
        self._expect(event)
        if self.targets.classifies:
            n = min(event.n_answers(), len(self.targets.classes))
            for k in range(n):
                self.expected[k] += LEAST_PROBABILITY
                total += self.expected[k]
            return {self.targets.classes.name(k): self.expected[k] / total for k in range(n)}
        if not with_interval:
            return self.targets.unscaled(self.expected[0]) if event.experience else self.expected[0]
        if event.confidence == self.predictor.error_bars.confidence:
            low, high = event.low, event.high
        else:
            self.predictor.error_bars.bounds(event.spread, &low, &high)
        if high >= UNBOUNDED or not event.experience:
            return -INFINITY, INFINITY
        return (
            self.targets.unscaled(self.expected[0] + low),
            self.targets.unscaled(self.expected[0] + high),
        )

    # Labels

    def learn_key(self, key, y, double weight):
        with self.lock:
            if key not in self.ledger.by_key:
                raise closed_key(key, self.wait < INFINITY)
            self._label(self.ledger.by_key[key], y, weight, True)

    def learn_serial(self, serial, y, double weight, double time=-INFINITY):
        """Label an event, if it is still open, no earlier than `time`. Say whether it was."""
        with self.lock:
            if serial not in self.ledger.open:
                return False
            self.now, self.before = max(self.now, time), max(self.before, time)
            self._label(self.ledger.open[serial], y, weight, True)
            return True

    def learn_row(self, x, y, double weight, key):
        """Label the event of this key or row. Return False if that has expired."""
        cdef Event event
        with self.lock:
            event = self.ledger.by_key.get(key)
            if event is None:
                self.reader.read(x)
                event = self.ledger.first_equal(self.reader.fingerprint())
                if event is not None and key is not None and event.key is not None:
                    event = None  # it is another's
            if event is not None:
                self._label(event, y, weight, True)
            elif self.reader.fingerprint() in self.ledger.expired:
                return False
            elif weight:
                self._admit_label(y)
                self._admit_row(x)
                event = self._open(None, max(self._clock(), self.reader.time))
                self._label(event, y, weight, False)
            return True

    cdef int _label(self, Event event, y, double weight, bint was_asked) except -1:
        # One mistyped year must not pass for a delay, so the clock is the earlier of two rows.
        cdef double delay = max(min(self.now, self.before) - event.time, 0)
        self._close(event, y, weight, delay if was_asked else -1)
        return self._learn_due()

    cdef int _close(self, Event event, y, double weight, double delay) except -1:
        """A negative delay is unknown: that label is not held back."""
        cdef double target = self._admit_label(y) if weight else 0
        self._find(event)
        self.ledger.remove(event)
        self.histories.close(event.n_tokens(), &self.rows[0])
        if not weight or not (self.targets.classifies or self._is_believed(event, target)):
            return 0
        event.target, event.weight = target, self.targets.relative(weight)
        event.delay, event.due = max(delay, 0), NEVER if delay < 0 else event.time
        if self.targets.classifies:
            event.outcome = min(<int64_t>target, MOST_OUTCOMES - 1)
            return self._accept(event)
        event.outcome = DEFAULT_OUTCOME if y == self.default else self.targets.outcome_of_number(y)
        self.targets.has_negative |= target < 0
        if self.targets.unit:
            return self._accept(event)
        self.ledger.opening.append(event)
        return self._end_opening() if len(self.ledger.opening) >= N_OPENING else 0

    cdef double _admit_label(self, y) except? -1:
        cdef list classes = self.targets.new_classes(y)
        if classes is not None:
            self._reserve_outputs(len(self.targets.classes) + len(classes))
            self.targets.add_classes(classes)
            self.predictor.trees.forest.n_outputs = self.targets.n_outputs
        return self.targets.classes.find(y) if self.targets.classifies else y

    cdef int _reserve_outputs(self, Py_ssize_t n) except -1:
        self.delays.reserve(self.targets.n_outcomes(n))
        self.grow("outputs", n, n + n // 4)
        self.predictor.grow("fits", max(n, 2), n + n // 4)
        return self.predictor.trees.reserve(1, max(n, self.targets.n_outputs))

    cdef bint _is_believed(self, Event event, double target) except -1:
        cdef Py_ssize_t width = self.columns.features.width
        event.write_features(width, &self.features[0])
        return self.targets.is_believed(target, self.predictor.trees.row(&self.features[0]))

    cdef int _end_opening(self) except -1:
        cdef Event event
        cdef TargetGuard guard = self.targets.guard
        believed = [event for event in self.ledger.opening if not guard.is_aside(0, event.target)]
        self.targets.set_scale([event.target for event in believed])
        self.ledger.opening = []
        for event in believed:
            self._find(event)
            self._accept(event)
        return 0

    cdef int _accept(self, Event event) except -1:
        """A label enters the short histories at once, and waits to be learned."""
        if not self.targets.classifies:
            event.target = self.targets.scaled(event.target)
        self.ledger.hold(event)
        self._expect(event)
        self.histories.note_label(
            event.n_tokens(), &self.rows[0], self.targets.n_outputs, event.target,
            &self.expected[0] if event.experience else NULL,
        )
        if event.due > NEVER:
            event.write_features(self.columns.features.width, &self.features[0])
            self.delays.learn(event, &self.features[0])
        return 0

    # What the user is to be told

    def has_news(self):
        """A cheap look, which needs no lock."""
        return (
            self.predictor.n_learned >= self.next_check
            or self.n_overflowed and "open rows" not in self.told
            or self.values.n_forgotten and "values" not in self.told
            or not self.targets.classifies and self.targets.guard.untold_target >= 0
        )

    def take_news(self):
        with self.lock:
            is_check_due = self.predictor.n_learned >= self.next_check
            self._put_off_check()
            return (
                is_check_due,
                None if self.targets.classifies else self.targets.guard.take_set_aside(),
                self.n_overflowed,
                self.values.n_forgotten,
                [name for name in self.columns.named if name not in self.columns.positions],
            )

    cdef void _put_off_check(self) noexcept:
        while self.next_check <= self.predictor.n_learned:
            self.next_check *= 2

    def tell_once(self, subject):
        with self.lock:
            if subject in self.told:
                return False
            self.told.append(subject)
            return True

    # Time

    def catch_up(self):
        """Learn all that is due, however long that takes."""
        cdef bint is_behind = True
        while is_behind:
            with self.lock:
                is_behind = self._learn_due()
            PyErr_CheckSignals()

    cdef double _clock(self) except? -1:
        """One mistyped year must not close many rows, so such a leap waits for a second row."""
        is_leap = self.now - self.before > LEAP and len(self.ledger.open) > MANY_OPEN
        return self.before if is_leap else self.now

    cdef int _pass_time(self, double now) except -1:
        cdef Event oldest
        self.now, self.before = now, self.now
        now = self._clock()
        while self.wait < INFINITY or len(self.ledger.open) >= MOST_OPEN:
            oldest = self.ledger.oldest()
            if oldest is not None and now - oldest.time > self.wait:
                self._close(oldest, self.default, self.default is not None, self.wait)
            elif len(self.ledger.open) >= MOST_OPEN:
                self._close(oldest, None, 0, 0)
                self.n_overflowed += 1
            else:
                break
            self.ledger.note_expired(oldest)
        return self._learn_due()

    cdef bint _awaits_an_outcome(self) except -1:
        """Whether the many open rows may hide an outcome whose pace is not known yet."""
        cdef Py_ssize_t outcome = DEFAULT_OUTCOME
        if self.default is not None and self.targets.classifies:
            outcome = self.targets.classes.find(self.default) == 1  # it is among the first two
        if self.delays.n_seen > 1 and (self.default is None or self.delays.has_seen(outcome)):
            return False
        return 10 * len(self.ledger.open) > self.targets.count

    cdef bint _learn_due(self) except -1:
        """Return whether more may be due. A label that has no older row open is always fair."""
        cdef list held = self.ledger.held
        cdef Event event, oldest = self.ledger.oldest()
        cdef double due
        for _ in range(MOST_AT_ONCE):
            if not held:
                return False
            event, due = held[0][2], NEVER
            event.write_features(self.columns.features.width, &self.features[0])
            if oldest and oldest.time <= event.time and NEVER < event.due and len(held) < MOST_OPEN:
                if event.due > max(self.now, event.time) or self._awaits_an_outcome():
                    return False
                due = self.delays.due(event, &self.features[0], self.now)
            if due > max(self.now, event.time):
                heapreplace(held, (due, event.serial, event))
                event.due = due
            else:
                self._learn_first_held(event)
        return True

    cdef int _learn_first_held(self, Event event) except -1:
        self._find(event)
        self.predictor.trees.reserve(1, self.targets.n_outputs)
        self.ledger.cases.append(event)
        heappop(self.ledger.held)
        self.predictor.learn(event, &self.rows[0], &self.features[0])
        self.histories.learn(
            event.n_tokens(), event.token_array(), &self.rows[0], self.targets.n_outputs,
            event.target,
        )
        return 0


cdef double _mean_target(list events, double otherwise) noexcept:
    cdef Event event
    cdef double total = 0, weight = 0
    for event in events:
        total += event.weight * event.target
        weight += event.weight
    return total / weight if weight else otherwise
