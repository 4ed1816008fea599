"""A window, its search and its vote, kept in step."""

cimport cython

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.distance cimport Metric

import numpy as np

from streamlearn._core.values import LARGEST
from streamlearn.metric_learning._distance.distance import Rule

cdef Py_ssize_t SPARE_CLASSES = 10_000  # remembered beyond those that the window could hold
cdef double WEIGHT_MEMORY = 1000  # rows
cdef double HEAVIEST_PAIR = 3  # typical weights; a longer step would overshoot the margin


@cython.final
cdef class Neighborhood:
    """`task` is "classification", "regression" or "retrieval", whose rows have no targets.

    It has no lock and reads no input: those belong to the state of its metric.
    """

    def __init__(
        self, Metric metric, FeatureIndex features, Py_ssize_t size, str task, Vote vote
    ):
        self.metric, self.features, self.task = metric, features, task
        self.teaches = task != "retrieval" and type(metric.rule) is not Rule
        self.classes = NameIndex() if task == "classification" else None
        self.window, self.tags = Window(size), Tags()
        self.search = Scan(metric, self.window)
        self.vote = vote
        self.idle_queries = []
        vote.attach(self.search, features, self.classes)
        self.reserve(0, 0)

    cdef Query borrow_query(self, Py_ssize_t k):
        """Scratch for a step or an answer, or to list k rows. The last one used comes first."""
        cdef Query query = self.idle_queries.pop() if self.idle_queries else self.search.new_query()
        self.search.equip(query, max(k, self.vote.breadth, TARGET_CANDIDATES))
        if query.ballot.shape[0] != self.vote.ballot_size() + 1:  # its layout has changed
            query.weighed = False
            query.ballot = np.zeros(self.vote.ballot_size() + 1)
        return query

    cdef int return_query(self, Query query) except -1:
        self.idle_queries.append(query)
        return 0

    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries) except -1:
        """Make room to learn these rows, and one new class."""
        self.window.reserve(n_rows, n_entries, self.metric.width)
        self.search.reserve(n_entries)
        return self.vote.reserve(1 if self.classes is None else self.classes.width + 1)

    cdef bint knows(self, y) except -1:
        return self.classes is None or self.classes.find(y) >= 0

    cdef double encode(self, y) except? -1:
        """A target as the window holds it. A new class gets its slot."""
        if self.classes is None:
            return 0 if y is None else y
        cdef Py_ssize_t slot = self.classes.find(y)
        if slot >= 0:
            return slot
        if len(self.classes) >= self.window.size + SPARE_CLASSES:
            _forget_absent_classes(self)
        for query in self.idle_queries:
            (<Query>query).weighed = False
        return self.classes.add(y)

    cdef object decode(self, double target):
        if self.classes is None:
            return None if self.task == "retrieval" else target
        return self.classes.name(<Py_ssize_t>target)

    cdef Py_ssize_t learn(self, Query query, Row row, double target, double weight) noexcept nogil:
        """One step: the vote learns, the metric learns, and the row is stored. Return where."""
        cdef Py_ssize_t position
        cdef double relative
        self.typical_weight += (
            (weight - self.typical_weight) / min(self.window.arrivals + 1, WEIGHT_MEMORY)
        )
        relative = weight / self.typical_weight
        if self.teaches or self.vote.breadth:
            self.search.ask(query, row, self.window.arrivals - self.vote.delay)
            self.vote.learn(query, target, relative)
        self.metric.observe(row)
        if self.metric.has_restarted():
            self.search.rebuild()
        elif self.teaches:
            teach_metric(
                self.search, query, self.classes is not None, target, min(relative, HEAVIEST_PAIR)
            )
        self.metric.count_sample()
        while self.window.count >= self.window.size:
            if self.vote.keeps(self.window.first):
                self.window.requeue(self.window.first)
            else:
                self.remove(self.window.first)
        position = self.window.add(row, target, weight)
        self.search.add(position)
        self.vote.add(query, position)
        self.search.follow_metric()
        self.search.followed += 1
        return position

    cdef int keep_up(self) except -1:
        """Follow what the metric has learned elsewhere: from pairs, or with another window."""
        if self.search.followed < self.metric.samples:
            self.search.reserve(0)
            with nogil:
                while self.window.count and self.search.followed < self.metric.samples:
                    self.search.follow_metric()
                    self.search.followed += 1
                self.search.followed = self.metric.samples
        return 0

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        self.vote.remove(position)
        self.window.remove(position)
        self.search.remove(position)

    cdef void forget_features(self, const unsigned char* leaving) noexcept nogil:
        self.window.erase(leaving)
        self.vote.forget_features(leaving)
        self.search.rebuild()

    cdef dict dump(self):
        return {
            "classes": None if self.classes is None else self.classes.export(),
            "typical_weight": self.typical_weight,
            "lag": self.metric.samples - self.search.followed,
            "window": self.window.dump(),
            "tags": self.tags.dump(self.window.queue()),
            "search": self.search.dump(),
            "vote": self.vote.dump(),
        }

    cdef int load(self, fields) except -1:
        self.window.load(fields.section("window"), self.metric.width)
        order = self.window.queue()
        if self.classes is not None:
            self.classes.restore(fields.section("classes"))
            known = np.isin(np.asarray(self.window.targets)[order], self.classes.slots()).all()
            fields.require(known, "window", "holds a class that has no name")
        self.search.followed = self.metric.samples
        if fields.version == 1:
            self.typical_weight = 1
        else:
            self.search.followed -= fields.integer("lag", 0, self.metric.samples)
            self.typical_weight = fields.real("typical_weight", 0, LARGEST)
            self.tags.load(fields.section("tags"), order, self.window.capacity())
        self.reserve(0, 0)
        self.search.load(fields.section("search"))
        return self.vote.load(fields.section("vote"))


cdef int _forget_absent_classes(Neighborhood store) except -1:
    present = np.asarray(store.window.targets)[store.window.queue()]
    absent = np.setdiff1d(store.classes.slots(), present)
    marks = np.zeros(store.classes.width, np.uint8)
    marks[absent] = True
    cdef const unsigned char[::1] leaving = marks
    store.classes.evict(absent)
    store.vote.forget_classes(&leaving[0])
    return 0
