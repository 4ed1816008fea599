"""The state of `SAGEClassifier`: each class's word counts, and the fit that follows from them."""

cimport cython
from libc.math cimport INFINITY, fabs, log

from streamlearn._core.batch cimport Batch
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport add_rows, matvec
from streamlearn._core.softmax cimport softmax

import numpy as np

from streamlearn._core.layout import Array, Axis


cdef extern from "streamlearn/topics/_tables/tables.h" nogil:
    void sl_clipped_sums(
        Py_ssize_t n, const double* C, Py_ssize_t stride, const double* b, const double* tau,
        double penalty, double* fixed, double* slope,
    ) noexcept

# A lighter document counts as this, so that no probability underflows.
cdef double LEAST_DOCUMENT_WEIGHT = 1e-30


@cython.final
cdef class ClassCounts(CorpusState):
    """Class c expects word i clip(tau_c b_i, counts_ic - penalty, counts_ic + penalty) times.

    The fit is a function of the counts alone. It is made when first needed, and is not exported.
    """

    cdef double penalty
    cdef public double[:, ::1] counts
    cdef public double[::1] n_documents

    cdef bint is_fitted
    cdef double[::1] background
    cdef double[::1] totals
    cdef double[::1] tau

    FIELDS = (
        *CorpusState.FIELDS,
        Axis("classes", "label_index.width"),
        Array("counts", ("slots", "classes"), low=0, high=LARGEST_COUNT),
        Array("n_documents", ("classes",), low=1e-100, high=LARGEST_COUNT),
    )

    def __init__(self, Py_ssize_t max_words, double saturation, double penalty):
        super().__init__(max_words, Document(0, saturation))
        self.penalty = penalty
        self.allocate()
        self.reserve_labels(1)

    cpdef int after_load(self, fields) except -1:
        return self.reserve_labels(self.label_index.width)

    def set_penalty(self, double penalty):
        with self.lock:
            self.penalty = penalty
            self.is_fitted = False

    cdef int reserve(self, Py_ssize_t width) except -1:
        self.is_fitted = False
        return CorpusState.reserve(self, width)

    cdef object usefulness(self):
        return np.asarray(self.counts[:, :self.label_index.width]).sum(axis=1)

    cdef int forget(self, slots) except -1:
        self.is_fitted = False
        return CorpusState.forget(self, slots)

    cdef int reserve_labels(self, Py_ssize_t n_labels) except -1:
        """The loops take whole vectors of classes."""
        return self.grow("classes", padded(n_labels, 8), padded(n_labels + n_labels // 4, 8))

    cdef void step(self, Row row, double y, double w) noexcept nogil:
        cdef Py_ssize_t i, label = <Py_ssize_t>y
        w = max(w, LEAST_DOCUMENT_WEIGHT)
        self.document.weigh(row)
        for i in range(row.nnz):
            self.counts[row.slots[i], label] += w * self.document.weights[i]
        self.n_documents[label] += w
        self.is_fitted = False

    cdef int fit(self) except -1:
        """Find each tau at which a class's expected counts add up to its observed ones."""
        cdef Py_ssize_t n = self.features.width, stride = self.counts.shape[1]
        cdef const double[::1] ones
        cdef double[:, ::1] work
        if self.is_fitted:
            return 0
        ones, work = np.ones(max(n, stride)), np.zeros((4, stride))
        self.background = np.zeros(n + 1)
        self.totals, self.tau = np.zeros((2, stride))
        with nogil:
            matvec(n, stride, &self.counts[0, 0], stride, &ones[0], &self.background[0])
            add_rows(n, stride, 1, &self.counts[0, 0], stride, NULL, &ones[0], &self.totals[0])
            self.solve(n, &work[0, 0], &work[1, 0], &work[2, 0], &work[3, 0])
        self.is_fitted = True
        return 0

    cdef void solve(
        self, Py_ssize_t n_words, double* low, double* high, double* fixed, double* slope
    ) noexcept nogil:
        """Newton's method on a rising piecewise linear function, kept inside a bracket."""
        cdef Py_ssize_t c
        cdef double excess, guess, total = 0
        cdef bint solved
        for c in range(self.label_index.width):
            total += self.totals[c]
        for c in range(self.label_index.width):
            self.tau[c] = self.totals[c] / total if total else 0
            low[c], high[c] = 0, INFINITY
        for _ in range(200):
            sl_clipped_sums(
                n_words, &self.counts[0, 0], self.counts.shape[1], &self.background[0],
                &self.tau[0], self.penalty, fixed, slope,
            )
            solved = True
            for c in range(self.label_index.width):
                excess = fixed[c] + slope[c] * self.tau[c] - self.totals[c]
                if fabs(excess) <= 1e-11 * self.totals[c]:
                    continue
                solved = False
                (high if excess > 0 else low)[c] = self.tau[c]
                guess = self.tau[c] - excess / slope[c] if slope[c] else 0
                if not low[c] < guess < high[c]:
                    guess = (low[c] + high[c]) / 2 if high[c] < INFINITY else 2 * low[c]
                self.tau[c] = guess
            if solved:
                break

    cdef inline bint is_counted(self, Py_ssize_t word) noexcept nogil:
        """A word has no counts if an exception stopped the document that brought it."""
        return self.background[word] > 0

    cdef void posterior(self, Row row, double* out) noexcept nogil:
        cdef Py_ssize_t i, c, n_classes = self.label_index.width
        cdef double count, expected, corpus = 0
        cdef double length
        self.document.weigh(row)
        length = self.document.length
        for c in range(n_classes):
            out[c] = log(self.n_documents[c])
            corpus += self.totals[c]
        for i in range(row.nnz):
            if not self.is_counted(row.slots[i]):
                length -= self.document.weights[i]
        for c in range(n_classes):  # a class without words is the background
            out[c] -= length * log(self.totals[c] or corpus or 1)
        for i in range(row.nnz):
            if not self.is_counted(row.slots[i]):
                continue
            for c in range(n_classes):
                expected, count = self.background[row.slots[i]], self.counts[row.slots[i], c]
                if self.totals[c]:
                    expected *= self.tau[c]
                    expected = min(max(expected, count - self.penalty), count + self.penalty)
                out[c] += self.document.weights[i] * log(expected)
        softmax(n_classes, out, out)

    cdef object posteriors(self):
        """A row of probabilities for each of the rows at hand."""
        cdef Py_ssize_t i
        cdef double[:, ::1] out
        out = probabilities = np.zeros((self.rows.n_rows, self.label_index.width))
        if self.label_index.width:
            self.prepare()
            self.fit()
            with nogil:
                for i in range(out.shape[0]):
                    self.posterior(self.rows.row(i), &out[i, 0])
        return probabilities

    def predict_one(self, x):
        with self.lock:
            self.read(x)
            return self.posteriors()[0].tolist(), self.label_index.names()

    def predict_many(self, Batch batch):
        return self.by_class(self.answer_runs(batch, None))

    cdef object answer_run(self, Batch batch, question):
        return self.posteriors()

    def sizes(self):
        """The numbers of documents, by weight, of words and of classes."""
        with self.lock:
            return round(np.sum(self.n_documents)), len(self.features), len(self.label_index)

    def fitted(self):
        """The words, the classes, the counts, and the counts that the background would give."""
        with self.lock:
            self.fit()
            slots, n = self.features.slots(), self.label_index.width
            expected = np.outer(np.asarray(self.background)[slots], self.tau[:n])
            counts = np.asarray(self.counts)[slots, :n]
            return self.features.names(), self.label_index.names(), counts, expected
