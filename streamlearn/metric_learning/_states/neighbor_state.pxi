"""The state of a neighbour model: a window under a metric, and the questions put to it."""

from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport RowBlock
from streamlearn._core.state cimport State
from streamlearn._core.target_guard cimport TargetGuard
from streamlearn.metric_learning._neighbors.neighbors cimport NOWHERE, Neighborhood, Query, Vote

import warnings
from functools import partial

import numpy as np

from streamlearn._core import notices
from streamlearn._core.layout import Child, Value
from streamlearn.metric_learning import _merging
from streamlearn.metric_learning._forest import importances

ctypedef object (*Answer)(Neighborhood store, Query query, object question)


cdef class NeighborState(State):
    """`source` holds the metric, the input and the lock, all of which other models may share."""

    cdef readonly MetricState source
    cdef readonly Neighborhood neighborhood
    cdef Py_ssize_t size

    FIELDS = (Value("metric_state"), Child("neighborhood"))

    def __init__(self, MetricState source, Py_ssize_t size, str task, Vote vote):
        self.source, self.lock, self.size = source, source.lock, size
        with self.lock:
            self.neighborhood = source.new_neighborhood(size, task, vote)

    def store(self):
        return self.neighborhood

    def learned(self):
        cdef Neighborhood store
        with self.lock.shared:
            store = self.neighborhood
            counts = {"rows": store.window.arrivals, "stored": store.window.count}
            counts["features"] = len(store.features)
            return counts if store.classes is None else counts | {"classes": len(store.classes)}

    def wild_counts(self):
        cdef TargetGuard guard = _guard(self)
        counts = self.source.wild_counts()
        with self.lock.shared:
            n_far = 0 if guard is None else int(guard.counts()[0])
        return counts | {"target": counts.get("target", 0) + n_far} if n_far else counts

    def count_searches(self):
        with self.lock:
            return sum([query.n_searches for query in self.neighborhood.idle_queries])

    # Changing

    def learn_one(self, x, y, double w, key):
        self.source.learn_one(x, y, w, key, self)
        _announce_targets(self)

    def learn_many(self, Batch batch, y, w, list keys):
        self.source.learn_many(batch, y, w, keys, self)
        _announce_targets(self)

    def holds(self, key):
        with self.lock:
            return self.neighborhood.tags.find(key) != NOWHERE

    def remove(self, key):
        cdef Neighborhood store
        cdef Query query
        cdef RowBlock rows
        cdef int position
        with self.lock:
            store = self.neighborhood
            position = store.tags.find(key)
            if position == NOWHERE:
                raise KeyError(key)
            keys, left_out = [None], [None]
            readers = [self.source.rows, *self.source._idle_readers]
            store.remove(position)
            for query in store.idle_queries:
                query.wipe()
            store.search.wipe()
            store.metric.work.wipe()
            for rows in readers:
                rows.values[:] = 0
                rows._given[:] = 0
            store.tags.assign(&position, keys, left_out)

    def configure(self, Py_ssize_t size, settings):
        """Change the window's size, and give the vote its `settings`."""
        with self.lock:
            _resize(self, size)
            self.neighborhood.vote.configure(settings)
            self.neighborhood.search.version += 1

    # Answering

    def predict_one(self, x):
        """A number; or the class with most votes, where the first to arrive wins a tie."""
        return _ask(self, x, _best, None)

    def predict_proba_one(self, x):
        return _ask(self, x, _shares, None)

    def interval(self, x):
        return _ask(self, x, _interval, None)

    def explain(self, x):
        return _ask(self, x, _explanation, None)

    def tree_importances(self):
        with self.lock:
            return importances.of_columns(self.neighborhood.vote.forest)

    def neighbors(self, x, Py_ssize_t n, double radius, where):
        """(row, target, distance, key) for up to n nearest rows."""
        return _ask(self, x, list_neighbors, (n, radius, where))

    def predict_many(self, Batch batch, bint intervals=False):
        """Each run's numbers, shares or intervals, with the classes of the columns."""
        answer = partial(self._answer_rows, intervals)
        if runs := self.source.answer_runs(batch, answer):
            return runs
        with self.lock:
            self.source.rows.clear()
            return [answer(self.source.rows)]

    def _answer_rows(self, bint intervals, RowBlock rows):
        cdef Neighborhood store = self.neighborhood
        cdef Query query = store.borrow_query(0)
        result = np.zeros((rows.n_rows, _n_outputs(store) + intervals))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.n_rows):
                query.work.unseen = rows.unseen[i]
                store.search.ask(query, rows.row(i), store.window.arrivals)
                if intervals:
                    store.vote.interval(query, &out[i, 0])
                else:
                    store.vote.answer(query, &out[i, 0])
        store.return_query(query)
        if store.classes is None:
            return result, list(range(out.shape[1]))
        return result[:, store.classes.slots()], store.classes.names()

    # State

    def merge(self, list others):
        self.source.merge([other.source for other in others])
        with self.lock:
            parts = [other.neighborhood for other in others]
            self.neighborhood = _merging.pooled(self.source, self.neighborhood, parts, self.size)

    @property
    def metric_state(self):
        return self.source.dump()

    @metric_state.setter
    def metric_state(self, fields):
        self.source.load(fields.section("metric_state"))

    cpdef int after_load(self, fields) except -1:
        return _resize(self, self.size)


cdef int _resize(NeighborState state, Py_ssize_t size) except -1:
    cdef Neighborhood store = state.neighborhood
    if size < store.window.extent:
        store = _merging.pooled(state.source, store, [store], size)
    state.size = store.window.size = size
    state.neighborhood = store
    return 0


cdef TargetGuard _guard(NeighborState state):
    cdef Neighborhood store = state.neighborhood
    return store.vote.targets.guard if store.task == "regression" else None


cdef int _announce_targets(NeighborState state) except -1:
    cdef TargetGuard guard = _guard(state)
    if guard is not None and guard.untold_target >= 0:
        with state.lock:
            found = guard.take_set_aside()
        if found:
            warnings.warn(notices.of_target("target", found[1]), stacklevel=2)
    return 0


cdef object _ask(NeighborState state, x, Answer answer, question):
    """Many threads may be here at once: each has its own reader and query."""
    cdef Neighborhood store
    cdef RowBlock rows
    cdef Query query
    with state.lock.shared:
        store, rows = state.neighborhood, state.source.borrow_reader()
        query = store.borrow_query(0)
        try:
            query.reader, query.given = rows, rows.read(x)
            query.work.unseen = rows.unseen[0]
            return answer(store, query, question)
        finally:
            store.return_query(query)
            state.source.return_reader(rows)


cdef inline Py_ssize_t _n_outputs(Neighborhood store) noexcept:
    return 1 if store.classes is None else max(store.classes.width, 1)


cdef const double* _poll(Neighborhood store, Query query) except NULL:
    cdef Py_ssize_t i, n = _n_outputs(store)
    if n > query.outputs.shape[0]:
        query.outputs = np.zeros(2 * n)
    with nogil:
        for i in range(n):
            query.outputs[i] = 0
        store.search.ask(query, query.given, store.window.arrivals)
        store.vote.answer(query, &query.outputs[0])
    return &query.outputs[0]


cdef object _best(Neighborhood store, Query query, _):
    cdef const double* outputs = _poll(store, query)
    cdef Py_ssize_t i, best
    if store.classes is None:
        return outputs[0]
    if not store.classes.count:
        return None
    best = store.classes.order[0]
    for i in range(store.classes.count):
        if outputs[store.classes.order[i]] > outputs[best]:
            best = store.classes.order[i]
    return store.classes.name(best) if outputs[best] > 0 else None


cdef object _shares(Neighborhood store, Query query, _):
    cdef const double* outputs = _poll(store, query)
    cdef Py_ssize_t i
    return {
        store.classes.name(store.classes.order[i]): outputs[store.classes.order[i]]
        for i in range(store.classes.count)
    }


cdef object _interval(Neighborhood store, Query query, _):
    cdef double[2] bounds
    with nogil:
        store.search.ask(query, query.given, store.window.arrivals)
        store.vote.interval(query, bounds)
    return bounds[0], bounds[1]


cdef object _explanation(Neighborhood store, Query query, _):
    _poll(store, query)
    evidence, shares = store.vote.explain(query)
    cases = [described(store, query, query.listed[i]) for i in range(len(shares))]
    return evidence, cases, shares
