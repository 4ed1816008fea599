"""The adaptive neighbours' boosted trees, fitted to the dense features of the latest events."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._forest.forest cimport ClassForest, Forest, ValueForest
from streamlearn.metric_learning._neighbors.neighbors cimport Window

import numpy as np

from streamlearn._core.layout import Array, Child, Value
from streamlearn.metric_learning import _packing as window_packing

cdef Py_ssize_t TREE_WINDOW = 10_000  # events
cdef double LEAF_RIDGE = 20


@cython.final
cdef class Trees(Part):
    cdef Window window
    cdef readonly Forest forest
    cdef FeatureIndex features
    cdef int[::1] slots
    cdef public float[::1] cells
    cdef public double[::1] scores

    FIELDS = (
        Array("cells", (MOST_FEATURES + 1,), np.float32, stored=False),
        Array("scores", ("outputs",), stored=False),
        Value("rows"),
        Child("forest"),
    )

    def __init__(self, FeatureIndex features, bint classifies, uint64_t seed):
        self.features, self.window = features, Window(TREE_WINDOW)
        self.forest = (ClassForest if classifies else ValueForest)(LEAF_RIDGE, 0, seed)
        self.forest.attach(self.window, features)
        self.slots = np.arange(MOST_FEATURES, dtype=np.int32)
        self.allocate()

    @property
    def rows(self):
        return window_packing.packed(self.window.rows())

    @rows.setter
    def rows(self, fields):
        rows = window_packing.unpacked(fields.section("rows"))
        is_known = (rows.slots < self.features.width).all()
        fields.require(is_known, "rows", "hold a feature that has no name")
        self.window.assign(rows)

    cdef int reserve(self, Py_ssize_t n_events, Py_ssize_t n_outputs) except -1:
        self.window.reserve(n_events, n_events * self.features.width, self.features.width)
        return self.forest.reserve(n_outputs)

    cdef inline Row row(self, const double* features) noexcept nogil:
        cdef Py_ssize_t width = self.features.width
        return Row(width, &self.slots[0], features, width, width)

    cdef void score(self, const double* features, double* out) noexcept nogil:
        """Log odds, or a number's distance from the mean in deviations."""
        self.forest.predict(self.row(features), self.window.arrivals, &self.cells[0], out)

    cdef void rescale(self, double mean, double deviation) noexcept nogil:
        (<ValueForest>self.forest).centre = mean
        (<ValueForest>self.forest).unit = 1 / deviation if deviation else 0
        (<ValueForest>self.forest).lowest = -INFINITY
        (<ValueForest>self.forest).highest = INFINITY

    cdef void learn(self, const double* features, double target, double weight) noexcept nogil:
        self.score(features, &self.scores[0])
        if self.window.count == self.window.size:
            self.forest.remove(self.window.first)
            self.window.remove(self.window.first)
        self.forest.add(self.window.add(self.row(features), target, weight), &self.scores[0])
        self.forest.work()
