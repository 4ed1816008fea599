"""A window, its search and its vote, kept in step."""

cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part
from streamlearn._core.random cimport mix
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.distance cimport Metric

import numpy as np

from streamlearn._core.layout import Child, Real, Value
from streamlearn._core.values import LARGEST
from streamlearn.metric_learning import _packing
from streamlearn.metric_learning._distance.distance import Rule

cdef Py_ssize_t SPARE_CLASSES = 10_000  # remembered beyond those that the window could hold
cdef double WEIGHT_MEMORY = 1000  # rows
cdef double HEAVIEST_PAIR = 3  # typical weights; a longer step would overshoot the margin


@cython.final
cdef class Neighborhood(Part):
    """`task` is "classification", "regression" or "retrieval", whose rows have no targets.

    It has no lock and reads no input: those belong to the state of its metric.
    """

    FIELDS = (
        Real("typical_weight", 0, LARGEST),
        Child("classes"),
        Value("rows"),
        Child("tags"),
        Child("search"),
        Child("vote"),
    )

    def __init__(self, Metric metric, Py_ssize_t size, str task, Vote vote):
        self.metric, self.features, self.task = metric, metric.features, task
        self.teaches = task != "retrieval" and type(metric.rule) is not Rule
        self.classes = NameIndex() if task == "classification" else None
        self.window = Window(size)
        self.tags, self.search = Tags(self.window), Search(metric, self.window, vote.is_rough)
        self.vote = vote
        self.idle_queries = []
        vote.attach(self.search, self.features, self.classes)
        self.reserve(0, 0)

    cdef Query borrow_query(self, Py_ssize_t k):
        """Scratch for a step or an answer, or to list k rows. The last one used comes first."""
        cdef Query query = self.idle_queries.pop() if self.idle_queries else Query()
        self.search.equip(query, max(k, self.vote.breadth, TARGET_CANDIDATES))
        if query.scratch.shape[0] != self.vote.scratch_size() + 1:  # its layout has changed
            query.has_evidence = False
            query.scratch = np.zeros(self.vote.scratch_size() + 1)
        return query

    cdef int return_query(self, Query query) except -1:
        self.idle_queries.append(query)
        return 0

    cpdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries) except -1:
        """Make room to learn these rows, and one new class."""
        self.window.reserve(n_rows, n_entries, self.features.width)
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
            (<Query>query).has_evidence = False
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
        if self.teaches and _is_lesson(self):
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
        return position

    cdef int keep_up(self) except -1:
        """Follow what the metric has learned elsewhere: from pairs, or with another window."""
        if self.search.followed < self.metric.samples:
            self.search.reserve(0)
            with nogil:
                while self.window.count and self.search.followed < self.metric.samples:
                    self.search.follow_metric()
                self.search.followed = self.metric.samples
        return 0

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        self.vote.remove(position)
        self.window.remove(position)
        self.search.remove(position)

    cdef void forget_features(self, const unsigned char* leaving) noexcept:
        cdef bint changes_rows = _holds_any(self.window, leaving)
        self.window.erase(leaving)
        self.vote.forget_features(leaving)
        self.search.version += 1
        if changes_rows:
            self.search.rebuild()

    @property
    def rows(self):
        return _packing.packed(self.window.rows())

    @rows.setter
    def rows(self, fields):
        rows = _packing.unpacked(fields.section("rows"))
        is_known = (rows.slots < self.features.width).all()
        fields.require(is_known, "rows", "hold a feature that has no name")
        if self.classes is not None:
            is_known = np.isin(rows.targets, self.classes.slots()).all()
            fields.require(is_known, "rows", "hold a class that has no name")
        self.window.assign(rows)


cdef inline bint _is_lesson(Neighborhood store) noexcept nogil:
    """A vote's metric soon changes slowly, and then learns nearly as well from some of the rows.

    Under a plain vote that is one in two from row 500. Under a rough one it thins to one in four.
    """
    cdef int64_t row = store.window.arrivals
    cdef int64_t gap = min(1 + row // 400, 4) if store.vote.is_rough else min(1 + row // 500, 2)
    return not store.vote.breadth or mix(row) % gap == 0


cdef bint _holds_any(Window window, const unsigned char* slots) noexcept nogil:
    cdef Py_ssize_t position, i
    cdef Row row
    for position in range(window.extent):
        row = window.row(position)
        for i in range(row.nnz):
            if slots[row.slots[i]]:
                return True
    return False


cdef int _forget_absent_classes(Neighborhood store) except -1:
    present = np.asarray(store.window.targets)[store.window.queue()]
    absent = np.setdiff1d(store.classes.slots(), present)
    marks = np.zeros(store.classes.width, np.uint8)
    marks[absent] = True
    cdef const unsigned char[::1] leaving = marks
    store.classes.evict(absent)
    store.vote.forget_classes(&leaving[0])
    return 0
