"""The lock and the input of a metric, and of every window that is searched under it."""

from streamlearn._core.batch cimport Batch
from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.rows cimport Row, RowBlock
from streamlearn._core.state cimport RowState
from streamlearn.metric_learning._distance.distance cimport Embedding, Metric
from streamlearn.metric_learning._neighbors.neighbors cimport Neighborhood, Vote

import weakref

import numpy as np

from streamlearn._core.categories import differ_in
from streamlearn._core.layout import Child, Value
from streamlearn._core.values import LARGEST
from streamlearn.metric_learning import _merging

MOST_FEATURES = 50_000
cdef double LARGEST_RAW = 1e50  # a step can be as large as the fourth power of a raw value


cdef class Lessons:
    """What the rows of a batch are to teach. It travels as the batch's targets."""

    cdef Py_ssize_t longest_run(self, Batch batch) except -1:
        return batch.n_rows

    cdef Neighborhood destination(self):
        """Where the rows are stored, if anywhere."""
        return None

    cdef int learn_run(self, RowBlock rows, Batch batch) except -1:
        raise NotImplementedError


cdef class _Pairs(Lessons):
    cdef Metric metric
    cdef const double[::1] signs

    def __init__(self, Metric metric, signs):
        self.metric, self.signs = metric, signs

    cdef int learn_run(self, RowBlock rows, Batch batch) except -1:
        cdef Py_ssize_t i
        self.metric.reserve_pairs(_longest_row(rows))
        with nogil:
            for i in range(0, rows.n_rows, 2):
                self.metric.learn_pair(
                    rows.row(i), rows.row(i + 1), self.signs[(batch.start + i) // 2]
                )
        return 0


cdef class _Samples(Lessons):
    cdef object holder
    cdef object y
    cdef list keys

    def __init__(self, holder, y, list keys):
        self.holder, self.y, self.keys = holder, y, keys

    cdef Py_ssize_t longest_run(self, Batch batch) except -1:
        return longest_plain_run(self.holder.store(), self.y, self.keys, batch.start, batch.stop)

    cdef Neighborhood destination(self):
        return self.holder.store()

    cdef int learn_run(self, RowBlock rows, Batch batch) except -1:
        keys = None if self.keys is None else self.keys[batch.start:batch.stop]
        y = self.y[batch.start:batch.stop]
        return learn_rows(self.holder.store(), rows, batch, y, &batch.weights[batch.start], keys)


cdef class MetricState(RowState):
    """The state of a metric learner. Labelled rows get a window, `pairing`, to find pairs in.

    Neighbour models that use the metric bring their own window, and are its `followers`.
    """

    cdef readonly Metric metric
    cdef Embedding embedding
    cdef Py_ssize_t window_size
    cdef str task
    cdef readonly Neighborhood pairing
    cdef list followers

    FIELDS = (*RowState.FIELDS, Child("metric"), Value("paired"))

    def __init__(
        self, Metric metric, nominal, Py_ssize_t window_size=1, str task="classification"
    ):
        cdef bint is_cut = metric.is_cut
        RowState.__init__(
            self,
            MOST_FEATURES if is_cut else metric.spectrum.max_rank,
            None if is_cut else "set max_rank, to keep a low-rank metric",
            nominal,
            largest=LARGEST if metric.standardize else LARGEST_RAW,
            keeps_missing=True,
            names_zeros=True,
        )
        self.grows_in_step = True
        metric.attach(self.rows.index)
        self.ranges = metric.scales.ranges
        self.metric, self.window_size, self.task = metric, window_size, task
        self.followers = []

    def new_neighborhood(self, Py_ssize_t size, str task, Vote vote):
        store = Neighborhood(self.metric, size, task, vote)
        vote.grow("slots", self.features.width)
        self.followers = [weakref.ref(each) for each in [*_stores(self), store]]
        return store

    def set_nominal(self, nominal):
        with self.lock:
            self.features.declare(nominal)
            self.rows, self._idle_readers = self.rows.twin(), []

    def store(self):
        """The window that labelled rows go to. It needs the lock."""
        if self.pairing is None:
            self.pairing = self.new_neighborhood(self.window_size, self.task, Vote())
        return self.pairing

    cdef int reserve(self, Py_ssize_t width) except -1:
        for store in _stores(self):
            store.vote.grow("slots", width)
        return self.metric.reserve(width)

    cdef object usefulness(self):
        return self.metric.scales.last_seen

    cdef int forget(self, slots) except -1:
        cdef Neighborhood store
        cdef list stores = _ready_stores(self)
        marks = np.zeros(self.features.width, np.uint8)
        marks[slots] = True
        cdef const unsigned char[::1] leaving = marks
        self.embedding = None
        self.metric.forget(slots)
        for store in stores:
            store.forget_features(&leaving[0])
        return 0

    # Learning

    cdef int upkeep(self) except -1:
        """The rare work that needs Python. It comes between a sample's checks and its step."""
        cdef Neighborhood store
        self.metric.couple_due()
        if self.metric.moves_rows():
            stores = _ready_stores(self)
            self.embedding = None
            self.metric.move_rows()
            for store in stores:
                store.search.rebuild()
        for follower in self.followers:
            if (store := follower()) is not None:
                store.keep_up()
        if self.metric.renew_cut():
            self.embedding = None
        return 0

    def learn_pair(self, x, z, double y):
        with self.lock:
            self.admit_all((x, z))
            self.upkeep()
            self.metric.reserve_pairs(_longest_row(self.rows))
            with nogil:
                self.metric.learn_pair(self.rows.row(0), self.rows.row(1), y)
        self.announce()

    def learn_pairs(self, Batch batch, signs):
        self.learn_runs(batch.labelled(_Pairs(self.metric, signs)))

    def learn_triplet(self, anchor, positive, negative):
        with self.lock:
            self.admit_all((anchor, positive, negative))
            self.upkeep()
            with nogil:
                self.metric.learn_triplet(self.rows.row(0), self.rows.row(1), self.rows.row(2))
        self.announce()

    cpdef learn_one(self, x, y, double w, key=None, holder=None):
        """Learn a labelled row, and store it in `holder.store()`, which by default is ours."""
        with self.lock:
            self.admit(x)
            self.upkeep()
            keys = None if key is None else [key]
            store = (self if holder is None else holder).store()
            learn_rows(store, self.rows, None, (y,), &w, keys)
        self.announce()

    def learn_many(self, Batch batch, y, w, list keys=None, holder=None):
        self.learn_runs(batch.labelled(_Samples(self if holder is None else holder, y, keys), w))

    cdef Py_ssize_t longest_run(self, Batch batch) except -1:
        """Any other window that holds rows keeps up with the metric only between two runs."""
        cdef Lessons lessons = batch.targets
        cdef Neighborhood store, own = lessons.destination()
        for store in _stores(self):
            if store is not own and store.window.count:
                return 1
        return min(self.metric.until_upkeep(), lessons.longest_run(batch))

    cdef int learn_run(self, Batch batch) except -1:
        self.upkeep()
        return (<Lessons>batch.targets).learn_run(self.rows, batch)

    # Answering

    cdef object answer_run(self, Batch batch, question):
        return question(self.rows)

    def has_learned(self):
        return self.metric.samples > 0

    def distance(self, x, z):
        """The distance of two rows, and the squared distance that counts as similar."""
        with self.lock:
            return _distance(self, x, z), self.metric.threshold() if self.metric.samples else None

    def pair_probability(self, x, z):
        cdef double distance
        with self.lock:
            distance = _distance(self, x, z)
            if not self.metric.samples:
                return 0.5
            return self.metric.odds.probability(distance * distance, self.metric.threshold())

    cdef Embedding current_embedding(self):
        if self.embedding is None or not self.embedding.is_current():
            self.embedding = Embedding(self.metric)
        return self.embedding

    def transform_one(self, x):
        with self.lock:
            self.read(x)
            embedded, names = self._embedded(self.rows)
        return dict(zip(names, embedded[0].tolist()))

    def transform_many(self, Batch batch):
        """Each run's embedded rows, with their column names."""
        return self.answer_runs(batch, self._embedded) or [self._no_rows()]

    def _no_rows(self):
        with self.lock:
            self.rows.clear()
            return self._embedded(self.rows)

    def _embedded(self, RowBlock rows):
        cdef Embedding embedding = self.current_embedding()
        result = np.empty((rows.n_rows, embedding.length + 1))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t i
        with nogil:
            for i in range(rows.n_rows):
                embedding.embed(rows.row(i), &out[i, 0])
        return result[:, embedding.columns], embedding.names

    def readout(self):
        with self.lock:
            return self.metric.describe()

    def cut(self):
        with self.lock:
            return self.metric.cut()

    def classes(self, Py_ssize_t fewest):
        """The classes that its own window has met, if there are this many."""
        if self.pairing is None or self.pairing.classes.count < fewest:
            return None
        with self.lock:
            return self.pairing.classes.names()

    def learned(self):
        with self.lock.shared:
            return {"rows": self.metric.scales.rows, "features": len(self.features)}

    def feature_names(self):
        with self.lock:
            return self.features.names()

    def threshold(self):
        with self.lock:
            return self.metric.threshold()

    # State

    def merge(self, list others):
        """Each of the others began as a copy of this one, and nothing else is using it."""
        names = dict.fromkeys([name for other in others for name in other.features.names()])
        if not self.metric.keeps_sparse():
            raise NotImplementedError("kernel metrics cannot be merged: each has its own basis")
        with self.lock:
            self._enrol([name for name in names if self.features.find(name) < 0], ())
            self.merge_reading(others)
            self.embedding = None
            _merging.average_metric(self.metric, [other.metric for other in others])
            if any([other.pairing is not None for other in others]):
                parts = [other.store() for other in others]
                self.pairing = _merging.pooled(self, self.store(), parts, self.window_size)

    @property
    def paired(self):
        is_used = self.pairing is not None and self.pairing.window.arrivals > 0
        return self.pairing.dump() if is_used else None

    @paired.setter
    def paired(self, fields):
        if fields.raw("paired") is not None:
            self.store().load(fields.section("paired"))


cdef list _stores(MetricState state):
    return [store for follower in state.followers if (store := follower()) is not None]


cdef list _ready_stores(MetricState state):
    """The followers, each with the room to embed its rows again."""
    cdef Neighborhood store
    cdef list stores = _stores(state)
    for store in stores:
        store.reserve(0, 0)
    return stores


cdef Py_ssize_t _longest_row(RowBlock rows) noexcept:
    cdef Py_ssize_t i, longest = 0
    for i in range(rows.n_rows):
        longest = max(longest, rows.starts[i + 1] - rows.starts[i])
    return longest


cdef double _distance(MetricState state, x, z) except -1:
    cdef Metric metric = state.metric
    cdef RowBlock rows = state.rows
    cdef Row placed
    state.read_all((x, z))
    metric.work.unseen = bool(rows.unknown) and differ_in(rows.unknown, x, z)
    placed = metric.placed(rows.row(0), metric.work, 0)
    return metric.distance(placed, metric.fill(rows.row(1), metric.work, 1), metric.work)
