"""The way in for documents and their labels."""

from libc.math cimport NAN

from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport RowState

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn._core.layout import Names


cdef class CorpusState(RowState):
    """A state that learns from documents, whose labels and weights the caller has checked.

    A label may be None. With `numeric` it is a target. New words come in first, and are harmless
    while nothing is counted for them. A new label comes in with its document, in one commit.
    """

    cdef readonly NameIndex label_index
    cdef bint numeric
    cdef Document document

    FIELDS = (*RowState.FIELDS, Names("labels"))

    def __init__(self, Py_ssize_t max_words, Document document, bint numeric=False):
        super().__init__(max_words, counts=True)
        self.label_index = NameIndex()
        self.numeric = numeric
        self.document = document

    @property
    def labels(self):
        return self.label_index.names()

    @labels.setter
    def labels(self, list labels):
        self.label_index = NameIndex()
        for label in labels:
            self.label_index.add(label)

    cdef int reserve(self, Py_ssize_t width) except -1:
        return self.grow("slots", width, self.max_features)

    cdef int reserve_labels(self, Py_ssize_t n_labels) except -1:
        raise NotImplementedError

    cdef int prepare(self) except -1:
        """Make room for the longest of the rows at hand."""
        cdef Py_ssize_t i
        for i in range(self.rows.n_rows):
            self.document.reserve(self.rows.row(i).nnz)
        return 0

    cdef void step(self, Row row, double y, double w) noexcept nogil:
        """Learn one document, of a weight above zero. `y` is a label's number, a target or NaN."""

    def names(self):
        """The words and the labels, each in order of arrival."""
        with self.lock:
            return self.features.names(), self.label_index.names()

    def learn_one(self, x, y, double w=1):
        cdef Row row
        cdef double target
        with self.lock:
            if w == 0:
                self.read(x)
                return
            plan, target = self._plan_for(y), self._encoded(y)
            row = self.admit(x)
            self.prepare()
            if plan is not None:
                self.label_index.enrol(plan)
            with nogil:
                self.step(row, target, w)
        self.announce()

    def learn_many(self, Batch batch, list labels, weights=None):
        """No weight may be zero."""
        self.learn_runs(batch.labelled(labels or [None] * len(batch), weights))

    cdef Py_ssize_t longest_run(self, Batch batch) except -1:
        """Only the first document of a run may bring a new label."""
        cdef Py_ssize_t row = batch.start + 1
        cdef list labels = batch.targets
        while row < batch.stop and not self._is_new(labels[row]):
            row += 1
        return row - batch.start

    cdef int learn_run(self, Batch batch) except -1:
        cdef Py_ssize_t i
        cdef list labels = batch.targets[batch.start:batch.stop]
        cdef const double[::1] targets = np.array([self._encoded(label) for label in labels])
        plan = self._plan_for(labels[0])
        self.prepare()
        if plan is not None:
            self.label_index.enrol(plan)
        with nogil:
            for i in range(targets.shape[0]):
                self.step(self.rows.row(i), targets[i], batch.weights[batch.start + i])
        return 0

    cdef bint _is_new(self, label) except -1:
        return label is not None and not self.numeric and self.label_index.find(label) < 0

    cdef object _plan_for(self, label):
        """Make room for a new label, and return the plan that enrols it; or None."""
        if not self._is_new(label):
            return None
        self.reserve_labels(self.label_index.width + 1)
        return self.label_index.plan([label])

    cdef double _encoded(self, label) except? -1:
        """What stands for a label in `step`. A new one will get the next number."""
        cdef Py_ssize_t number
        if label is None or self.numeric:
            return NAN if label is None else label
        number = self.label_index.find(label)
        return self.label_index.width if number < 0 else number

    cdef tuple by_class(self, list runs):
        """The runs' probabilities as one table, and its classes: some may have come since a run."""
        with self.lock:
            classes = self.label_index.names()
        runs = [grown(run, len(run), len(classes)) for run in runs]
        return np.vstack([np.zeros((0, len(classes))), *runs]), classes
