"""Sparse topical coding of one document."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs

import numpy as np


cdef extern from "streamlearn/topics/_coders/coding.h" nogil:
    bint sl_word_ratios(
        Py_ssize_t n, Py_ssize_t width, const float* B, const float* w, const float* t, float rho,
        double gamma, float tolerance, float* r, float* sums,
    ) noexcept
    void sl_word_pull(
        Py_ssize_t n, Py_ssize_t width, const float* B, const float* t, float rho, const float* r,
        float* out,
    ) noexcept
    void sl_sparse_split(
        Py_ssize_t n, Py_ssize_t width, const float* B, const float* w, const float* t, float rho,
        const float* r, float* out,
    ) noexcept

# The default penalties, which make the shares independent of a document's length and scale.
cdef double PENALTY_A_WORD = 1.3
cdef double COUPLING = 20000
cdef int MAX_EXACT_STEPS = 50000


@cython.final
cdef class SparseCoder(Coder):
    """Minimises STC's objective over one document's codes. Negative penalties mean the defaults.

    Word codes are solved exactly given theta, which leaves a smooth problem in theta alone. EM on
    its limit for large gamma comes close. Midway and at the end, the topics that meet the
    condition for theta_k = 0 drop out, and the rest are packed into narrower rows. A scaled
    gradient step on the true objective finishes.
    """

    cdef double document_penalty
    cdef double coupling
    cdef float rho
    cdef Py_ssize_t max_active

    # For the document at hand. `cost` is that of a unit of theta: lambda + n rho.
    cdef double gamma
    cdef double cost
    # The topics still in play. `counts` and `gains` are packed alike.
    cdef int[::1] active
    cdef int[::1] kept
    cdef Py_ssize_t n_active
    # 2 gamma theta, packed until `finish`.
    cdef float[::1] scaled
    cdef float[::1] pull

    def __init__(
        self, Py_ssize_t n_iterations, double document_penalty, double word_penalty,
        double coupling, Py_ssize_t max_active,
    ):
        super().__init__(n_iterations, 0)
        self.document_penalty = document_penalty
        self.rho = word_penalty
        self.coupling = coupling
        self.max_active = max_active

    cdef Coder twin(self):
        return SparseCoder(
            self.n_iterations, self.document_penalty, self.rho, self.coupling, self.max_active
        )

    cdef int reserve(self, Document document) except -1:
        if not self.capacity:
            self.active, self.kept = np.zeros((2, document.widest), np.int32)
            self.scaled, self.pull = np.zeros((2, document.widest), np.float32)
        return Coder.reserve(self, document)

    cdef void begin(self, Document document, const double* tilt) noexcept nogil:
        cdef Py_ssize_t k, n = document.n
        Coder.begin(self, document, tilt)
        self.cost = n * self.rho
        self.cost += PENALTY_A_WORD * n if self.document_penalty < 0 else self.document_penalty
        self.gamma = COUPLING * n / document.length if self.coupling < 0 else self.coupling
        self.n_active = document.n_topics
        for k in range(self.n_active):
            self.active[k] = k

    cdef void code(self, Document document, const double* tilt) noexcept nogil:
        cdef Py_ssize_t first = (self.n_iterations + 1) // 2
        self.begin(document, tilt)
        self.iterate(document, first)
        self.screen(document, self.n_active)
        self.iterate(document, self.n_iterations - first)
        self.screen(document, self.max_active)
        self.iterate(document, 1)
        self.leave_warm_start(document)
        self.descend(document, 1e-2)
        self.finish(document)

    cdef void leave_warm_start(self, Document document) noexcept nogil:
        """Put EM's counts and ratios into the units of the objective."""
        cdef Py_ssize_t i, k
        cdef float unit = 2 * self.gamma / self.cost
        for k in range(self.packed_width):
            self.scaled[k] = unit * self.counts[k] * self.gains[k]
        for i in range(document.n):
            self.ratios[i] *= self.cost

    cdef inline double penalty(self, Document document, Py_ssize_t k) noexcept nogil:
        """The lambda of the k-th active topic, after its tilt."""
        return self.cost / self.gains[k] - document.n * self.rho

    cdef void screen(self, Document document, Py_ssize_t limit) noexcept nogil:
        """Drop the topics whose words would not pull them from zero, and all past the `limit`."""
        cdef Py_ssize_t i, k, least, n_kept = 0, largest = 0
        cdef float* ratios = &self.ratios[document.n]
        for i in range(document.n):
            ratios[i] = self.ratios[i] * self.cost
        self.scaled[:] = 0
        sl_word_pull(
            document.n, self.packed_width, self.packed, &self.scaled[0], self.rho, ratios,
            &self.pull[0],
        )
        for k in range(self.n_active):
            if self.counts[k] > self.counts[largest]:
                largest = k
        for k in range(self.n_active):
            self.kept[n_kept] = k
            n_kept += (k == largest) | (self.pull[k] > self.penalty(document, k))
        while n_kept > limit:
            least = 0
            for k in range(n_kept):
                if self.counts[self.kept[k]] < self.counts[self.kept[least]]:
                    least = k
            n_kept -= 1
            for k in range(least, n_kept):
                self.kept[k] = self.kept[k + 1]
        if n_kept < self.n_active:
            self.pack(document, n_kept)

    cdef void pack(self, Document document, Py_ssize_t n_kept) noexcept nogil:
        """Keep the topics listed in `kept`. They ascend, so packing can work in place."""
        cdef Py_ssize_t k, width = padded(n_kept, BLOCK)
        cdef const int* kept = &self.kept[0]
        cdef const float* source = self.packed
        cdef float* target = &self.table[0]
        for _ in range(document.n):
            for k in range(n_kept):
                target[k] = source[kept[k]]
            for k in range(n_kept, width):
                target[k] = 0
            source += self.packed_width
            target += width
        for k in range(n_kept):
            self.active[k] = self.active[kept[k]]
            self.counts[k] = self.counts[kept[k]]
            self.gains[k] = self.gains[kept[k]]
        for k in range(n_kept, width):
            self.counts[k] = self.gains[k] = 0
        self.packed, self.packed_width, self.n_active = &self.table[0], width, n_kept

    cdef void code_words(self, Document document, float tolerance) noexcept nogil:
        for _ in range(50):
            if not sl_word_ratios(
                document.n, self.packed_width, self.packed, &document.weights[0], &self.scaled[0],
                self.rho, self.gamma, tolerance, &self.ratios[0], &self.ratios[document.n],
            ):
                break

    cdef double descend(self, Document document, float tolerance) noexcept nogil:
        """One projected gradient step on theta. Returns its length, relative to theta's.

        Each topic takes the longer of two steps: EM's, which is fast for large entries, and that
        of plain alternation, which can reach zero and leave it.
        """
        cdef Py_ssize_t k
        cdef double before, step, moved = 0, total = 0
        self.code_words(document, tolerance)
        sl_word_pull(
            document.n, self.packed_width, self.packed, &self.scaled[0], self.rho,
            &self.ratios[0], &self.pull[0],
        )
        for k in range(self.n_active):
            before = self.scaled[k]
            step = max(before / (self.cost / self.gains[k] + 1), 1.0 / document.n)
            self.scaled[k] = max(before + step * (self.pull[k] - self.penalty(document, k)), 0)
            moved += fabs(self.scaled[k] - before)
            total += self.scaled[k]
        return moved / total if total else moved

    cdef void finish(self, Document document) noexcept nogil:
        """Unpack theta, and scale it into shares."""
        cdef Py_ssize_t k
        cdef double total = 0
        for k in range(self.n_active):
            self.shares[self.active[k]] = self.scaled[k]
            total += self.scaled[k]
        for k in range(document.width):
            self.scaled[k] = self.shares[k]
            self.shares[k] = self.shares[k] / total if total else 0
        self.packed, self.packed_width = &document.probabilities[0], document.width

    cdef const float* split(self, Document document) noexcept nogil:
        sl_sparse_split(
            document.n, document.width, self.packed, &document.weights[0], &self.scaled[0],
            self.rho, &self.ratios[0], &self.table[0],
        )
        return &self.table[0]

    cdef double likelihood_unit(self) noexcept nogil:
        cdef Py_ssize_t k
        cdef double total = 0
        for k in range(self.packed_width):
            total += self.scaled[k]
        return total / (2 * self.gamma)

    cdef int converge(self, Document document) except -1:
        """Code with every topic in play, until theta stops moving."""
        cdef double moved
        self.begin(document, NULL)
        self.iterate(document, self.n_iterations)
        self.leave_warm_start(document)
        for _ in range(MAX_EXACT_STEPS):
            PyErr_CheckSignals()
            with nogil:
                moved = self.descend(document, 1e-6)
            if moved < 1e-8:
                break
        self.finish(document)
        return 0

    cdef dict explain(self, Document document, bint exact):
        if exact:
            self.converge(document)
        else:
            Coder.explain(self, document, exact)
        self.code_words(document, 1e-6)
        return {
            "theta": np.array(self.scaled, np.float64) / (2 * self.gamma),
            "ratios": np.array(self.ratios[:document.n], np.float64),
            "penalties": (self.cost - document.n * self.rho, self.rho, self.gamma),
        }
