"""The state of a topic model: a dictionary, a coder, and for supervision a head."""

cimport cython
from libc.math cimport isnan, sqrt

from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport Row
from streamlearn.topics._coders.coder cimport Coder
from streamlearn.topics._coders.reader cimport Reader
from streamlearn.topics._documents.corpus cimport CorpusState
from streamlearn.topics._tables.dictionary cimport Dictionary
from streamlearn.topics._documents.document cimport Document
from streamlearn.topics._heads cimport Head
from streamlearn.topics._tables.repair cimport review

import numpy as np

from streamlearn._core.arrays import capacity_for
from streamlearn.topics._coders.reader import Readers

# A long document has only one label, so it counts as the geometric mean of its length and this.
cdef double USUAL_LENGTH = 100


@cython.final
cdef class TopicState(CorpusState):
    """With a head, labels are its classes, or its targets if `numeric`. Otherwise, facets."""

    cdef Dictionary dictionary
    cdef Coder coder
    cdef Head head
    cdef bint numeric
    cdef Reader reader
    cdef list topics

    def __init__(
        self, Py_ssize_t max_words, double saturation, Dictionary dictionary, Coder coder,
        Head head=None, bint numeric=False,
    ):
        super().__init__(max_words, Document(dictionary.n_topics, saturation))
        self.dictionary = dictionary
        self.coder = coder
        self.head = head
        self.numeric = numeric
        self.reader = Reader(dictionary, self.document, coder)
        self.topics = list(range(dictionary.n_topics))

    cdef int reserve(self, Py_ssize_t width) except -1:
        if width > self.dictionary.counts.shape[0]:
            self.dictionary.reserve(min(capacity_for(width), self.max_features))
        return 0

    cdef object usefulness(self):
        return np.asarray(self.dictionary.counts).sum(axis=1)

    cdef int forget(self, slots) except -1:
        return self.dictionary.forget(slots)

    cdef dict dump(self):
        exported = CorpusState.dump(self)
        exported["dictionary"] = self.dictionary.dump(self.features.width)
        if self.head is not None:
            exported["head"] = self.head.dump()
        return exported

    cdef int load(self, fields) except -1:
        CorpusState.load(self, fields)
        self.dictionary.load(fields.section("dictionary"), self.features.width, len(self.labels))
        if self.head is not None:
            self.head.load(fields.section("head"), len(self.labels))
        return 0

    cdef double encode(self, y) except? -1:
        if self.numeric:
            return y
        if self.labels.find(y) < 0:
            if self.head is None:
                self.dictionary.reserve_facets(self.labels.width + 1)
            else:
                self.head.reserve(self.labels.width + 1)
        return self.labels.add(y)

    cdef int prepare(self) except -1:
        CorpusState.prepare(self)
        return self.coder.reserve(self.document)

    cdef void step(self, Row row, double y) noexcept nogil:
        cdef bint has_target = self.head is not None and not isnan(y)
        cdef bint guided = has_target and self.head.supervision > 0
        cdef Py_ssize_t seeded, facet = 0 if has_target or isnan(y) else <Py_ssize_t>y + 1
        cdef bint searching
        cdef double emphasis = 1
        self.dictionary.meet(facet)
        if has_target:
            self.head.meet(y)
        if not row.nnz:
            return
        self.dictionary.advance(row)
        self.dictionary.weigh(self.document, row)
        # Labels do the searching where there are any: twins may be what parts two classes.
        if searching := self.dictionary.is_young() and not guided:
            review(self.dictionary, self.document)
        seeded = self.dictionary.plant(self.document, facet)
        self.dictionary.gather(self.document, facet)
        if searching:
            self.coder.anneal(self.document)
        # The head learns from the untilted code, which is all that it will have when predicting.
        self.coder.code(self.document, NULL)
        if has_target:
            self.head.learn(&self.coder.shares[0], seeded)
        if seeded >= 0:
            return
        if guided:
            emphasis = self.head.emphasis * sqrt(USUAL_LENGTH / self.document.length)
            if self.head.is_tilted:
                self.coder.code(self.document, &self.head.tilt[0])
        self.dictionary.add(self.document, facet, self.coder.split(self.document), emphasis)

    cdef const double* code(self, x, facet) except NULL:
        cdef Row row = self.read(x)
        cdef Py_ssize_t number = self.facet_number(facet)
        cdef const double* shares
        self.prepare()
        with nogil:
            shares = self.reader.shares(row, number)
        return shares

    cdef Py_ssize_t facet_number(self, facet) except -1:
        return 0 if facet is None else self.labels.find(facet) + 1

    def transform_one(self, x, facet=None):
        cdef const double* shares
        cdef Py_ssize_t k
        with self.lock:
            shares = self.code(x, facet)
            if not self.dictionary.n_seeded:
                return {}
            return {self.topics[k]: shares[k] for k in range(self.dictionary.n_topics)}

    def transform_many(self, Batch batch, Py_ssize_t n_threads=1, list facets=None):
        with Readers(self.reader, n_threads) as readers:
            runs = self.answer_runs(batch, (readers, facets, False))
        return np.vstack([np.zeros((0, self.dictionary.n_topics)), *runs])

    def predict_one(self, x):
        """The head's outputs, and the classes if it has them."""
        cdef const double* shares
        cdef double[::1] out
        with self.lock:
            shares = self.code(x, None)
            out = outputs = np.zeros(self.head.n_outputs)
            if self.head.n_outputs:
                self.head.predict(shares, &out[0])
            return outputs.tolist(), self.labels.names()

    def predict_many(self, Batch batch):
        runs = self.answer_runs(batch, (Readers(self.reader, 1), None, True))
        if self.numeric:
            return np.vstack([np.zeros((0, 1)), *runs]), []
        return self.by_class(runs)

    cdef object answer_run(self, Batch batch, question):
        """The shares, or if `predicting` the head's outputs."""
        cdef Py_ssize_t i
        cdef Py_ssize_t[::1] numbers = np.zeros(self.rows.n_rows, np.intp)
        readers, facets, predicting = question
        for i in range(0 if facets is None else self.rows.n_rows):
            numbers[i] = self.facet_number(facets[batch.start + i])
        shares = readers.shares(self.rows, numbers)
        return self.outputs(shares) if predicting else shares

    cdef object outputs(self, const double[:, ::1] shares):
        cdef Py_ssize_t i
        cdef double[:, ::1] out
        out = outputs = np.zeros((shares.shape[0], self.head.n_outputs))
        with nogil:
            for i in range(out.shape[0] if out.shape[1] else 0):
                self.head.predict(&shares[i, 0], &out[i, 0])
        return outputs

    def explain(self, x, bint exact=False):
        """A document's known words, their weights and probabilities, and its codes; or None."""
        cdef Row row
        cdef Py_ssize_t i
        with self.lock:
            row = self.read(x)
            if not row.nnz:
                return None
            self.prepare()
            self.dictionary.weigh(self.document, row)
            self.dictionary.gather(self.document, 0)
            return self.coder.explain(self.document, exact) | {
                "words": [self.features.name(row.slots[i]) for i in range(row.nnz)],
                "counts": np.array([row.values[i] for i in range(row.nnz)]),
                "weights": np.array(self.document.weights[:row.nnz], np.float64),
                "probabilities": _probabilities(self.document),
                "shares": np.array(self.coder.shares[:self.document.n_topics]),
            }

    def topic_table(self):
        """The words, and their probabilities under each topic seeded so far."""
        cdef Document document = Document(self.dictionary.n_topics, 1)
        cdef const int[::1] slots
        with self.lock:
            slots = self.features.slots()
            document.n = document.row.n_features = slots.shape[0]
            if document.n:
                document.reserve(document.n)
                document.row.slots = &slots[0]
                with nogil:
                    self.dictionary.gather(document, 0)
            return self.features.names(), _probabilities(document)

    def topic_sizes(self):
        with self.lock:
            return np.array(self.dictionary.totals[:self.dictionary.n_topics])


cdef object _probabilities(Document document):
    table = np.asarray(document.probabilities[:document.n * document.width])
    return table.reshape(document.n, document.width)[:, :document.n_topics].astype(np.float64)
