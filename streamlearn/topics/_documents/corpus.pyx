"""The way in for documents and their labels."""

from libc.math cimport NAN

from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport RowState
from streamlearn.topics._documents.document cimport Document

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn._core.interrupts import uninterrupted


cdef class CorpusState(RowState):
    """A state that learns from documents. A label, which the caller has checked, may be None."""

    def __init__(self, Py_ssize_t max_words, Document document):
        super().__init__(max_words, counts=True)
        self.labels = NameIndex()
        self.document = document

    cdef dict dump(self):
        return RowState.dump(self) | {"labels": self.labels.names()}

    cdef int load(self, fields) except -1:
        self.labels = NameIndex()
        for label in fields.names("labels"):
            self.labels.add(label)
        # Not RowState.load, which would allocate the tables before their sizes are checked.
        self.features.restore(fields.section("features"))
        fields.require(self.features.width <= self.max_features, "features", "exceed their cap")
        fields.require(len(self.features) or not self.features.width, "features", "are all gone")
        return 0

    cdef double encode(self, y) except? -1:
        """The number that stands for a label in `step`. A new label is given room."""
        raise NotImplementedError

    cdef int prepare(self) except -1:
        """Make room for the longest of the rows at hand."""
        cdef Py_ssize_t i
        for i in range(self.rows.n_rows):
            self.document.reserve(self.rows.row(i).nnz)
        return 0

    cdef void step(self, Row row, double y) noexcept nogil:
        """Learn one document. NaN stands for no label."""

    def names(self):
        """The words and the labels, each in order of arrival."""
        with self.lock:
            return self.features.names(), self.labels.names()

    def learn_one(self, x, y):
        cdef Row row
        cdef double target
        with self.lock, uninterrupted:
            row = self.admit(x)
            self.prepare()
            target = NAN if y is None else self.encode(y)
            with nogil:
                self.step(row, target)

    def learn_many(self, Batch batch, list labels):
        self.learn_runs(batch.labelled(labels))

    cdef int learn_run(self, Batch batch) except -1:
        cdef Py_ssize_t i, n = self.rows.n_rows
        cdef double[::1] targets = np.full(n, NAN)
        self.prepare()
        for i in range(0 if batch.targets is None else n):
            if (label := batch.targets[batch.start + i]) is not None:
                targets[i] = self.encode(label)
        with nogil:
            for i in range(n):
                self.step(self.rows.row(i), targets[i])
        return 0

    cdef tuple by_class(self, list runs):
        """The runs' probabilities as one table, and its classes: some may have come since a run."""
        with self.lock:
            classes = self.labels.names()
        runs = [grown(run, len(run), len(classes)) for run in runs]
        return np.vstack([np.zeros((0, len(classes))), *runs]), classes
