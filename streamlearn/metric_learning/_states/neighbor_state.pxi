"""The state of a neighbour model: a window under a metric, and the questions put to it."""

from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport RowBlock
from streamlearn._core.state cimport State
from streamlearn._core.wild cimport WildValues
from streamlearn.metric_learning._neighbors.neighbors cimport NOWHERE, Neighborhood, Query, Vote

import warnings

import numpy as np

from streamlearn._core import notices

ctypedef object (*Answer)(Neighborhood store, Query query, object question)


cdef class NeighborState(State):
    """`source` holds the metric, the input and the lock, all of which other models may share.

    `borrows` says that it is a metric learner's state, and not a fixed distance made for us.
    """

    def __init__(self, MetricState source, Py_ssize_t size, str task, Vote vote, bint borrows):
        self.source, self.lock, self.borrows = source, source.lock, borrows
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
            keys, asides = [None], [None]
            readers = [self.source.rows, *self.source._idle_readers]
            store.remove(position)
            for query in store.idle_queries:
                query.wipe()
            store.search.wipe()
            store.metric.work.wipe()
            for rows in readers:
                rows.values[:] = 0
                rows._given[:] = 0
            store.tags.assign(&position, keys, asides)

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

    def neighbors(self, x, Py_ssize_t n, double radius, where):
        """(row, target, distance, key) for up to n nearest rows."""
        return _ask(self, x, list_neighbors, (n, radius, where))

    def predict_many(self, Batch batch):
        """Each run's numbers or shares, with the classes of the columns."""
        return self.source.answer_runs(batch, self._answer_rows) or [self._no_rows()]

    def _no_rows(self):
        with self.lock:
            self.source.rows.clear()
            return self._answer_rows(self.source.rows)

    def _answer_rows(self, RowBlock rows):
        cdef Neighborhood store = self.neighborhood
        cdef Query query = store.borrow_query(0)
        result = np.zeros((rows.n_rows, _n_outputs(store)))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.n_rows):
                query.work.unseen = rows.unseen[i]
                store.search.ask(query, rows.row(i), store.window.arrivals)
                store.vote.answer(query, &out[i, 0])
        store.return_query(query)
        if store.classes is None:
            return result, [0]
        return result[:, store.classes.slots()], store.classes.names()

    # Exporting

    cpdef dict dump(self):
        return {"source": self.source.dump()} | self.neighborhood.dump()

    cpdef int load(self, fields) except -1:
        if fields.version > 1:
            self.source.load(fields.section("source"))
            size = self.neighborhood.window.size
            self.neighborhood.load(fields)
            return _resize(self, size)
        owner = fields.section("host") if self.borrows else fields
        if self.borrows:
            self.source.load(owner)
        else:
            self.source.load_released_metric(owner)
        return self.source.load_released(fields, owner.section("metric"), self.neighborhood)


cdef int _resize(NeighborState state, Py_ssize_t size) except -1:
    cdef Neighborhood old = state.neighborhood, new = old
    if size < old.window.extent:
        new = state.source.new_neighborhood(size, old.task, old.vote.twin())
        pool(new, old, [old])
    new.window.size = size
    state.neighborhood = new
    return 0


cdef int _announce_targets(NeighborState state) except -1:
    cdef WildValues wild = state.neighborhood.vote.wild
    if wild is not None and wild.n_unreported:
        with state.lock:
            news = wild.take_news()
        for _, restarted in news:
            warnings.warn(notices.of_wild_target(restarted), stacklevel=2)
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
