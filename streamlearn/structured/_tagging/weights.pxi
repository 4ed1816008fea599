"""FTRL weights for each feature and label, and for links of labels, and their step."""

cimport cython
from libc.math cimport isnan

from streamlearn._core.index cimport NameIndex
from streamlearn._core.part cimport Part
from streamlearn._core.simd cimport dot
from streamlearn.inference._chain cimport Chain
from streamlearn.optim._ftrl cimport FACTOR, FTRL, Z
from streamlearn.structured._tables cimport LONG, check_table, room_for

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn._core.layout import Child
from streamlearn.optim._coupled import make_ftrl
from streamlearn.optim._ftrl import GroupedFTRL

cdef enum:
    LOOK_AHEAD = 12  # entries whose weights are on their way to the cache

# A token whose gradient has a smaller squared norm is already right, and is not learned from.
cdef double NEGLIGIBLE = 1e-5
cdef Py_ssize_t MOST_CELLS = 1 << 27  # that are asked of the system before they are needed


cdef struct Example:
    Span sentence
    const int* truth
    const double* barriers  # of the scheme, or NULL
    double weight


@cython.final
cdef class ChainWeights(Part):
    """It reads `tokens`, and works in `chain` and `clamped`. The owner holds the names.

    With `normalizes`, `rate` is the base of a `Normalizer`. Otherwise it is the learning rate.
    """

    cdef readonly FTRL emissions, links
    cdef readonly Budget budget
    cdef readonly Normalizer normalizer
    cdef Tokens tokens
    cdef Chain chain, clamped
    cdef bint by_margin

    FIELDS = (Child("emissions"), Child("links"), Child("normalizer"), Child("budget"))

    def __init__(
        self, Tokens tokens, NameIndex labels, Chain chain, Chain clamped, bint by_margin,
        double rate, bint normalizes, penalty, budget,
    ):
        self.tokens, self.chain, self.clamped, self.by_margin = tokens, chain, clamped, by_margin
        self.emissions = make_ftrl(penalty, rate, tokens.vocabulary, labels)
        self.links = make_ftrl(None, rate)
        if normalizes:
            self.normalizer = Normalizer(self.emissions, self.links, rate)
        if budget is not None:
            self.budget = Budget(self.emissions, budget, isinstance(self.emissions, GroupedFTRL))

    cpdef int after_load(self, fields) except -1:
        cdef Py_ssize_t m = self.emissions.outputs.width
        check_table(fields, "emissions", self.emissions, self.emissions.features.width, m)
        check_table(fields, "links", self.links, AFTER + m, m)
        return self._reserve_ahead()

    cdef int reserve(self) except -1:
        """Grow to fit the names."""
        cdef Py_ssize_t n_labels = self.emissions.outputs.width
        if self.normalizer is not None:
            self.normalizer.far.effects.reserve(0, n_labels)
            if self.tokens.has_numbers or self.normalizer.n_measurements:
                self.normalizer.grow("features", self._room())
                self.normalizer.far.reserve()
        self._reserve_ahead()
        self.emissions.reserve(self.emissions.features.width, n_labels)
        if n_labels:
            self.links.reserve(AFTER + n_labels, n_labels)
        return 0 if self.budget is None else self.budget.reserve()

    cdef Py_ssize_t _room(self) noexcept:
        return room_for(self.tokens.vocabulary.width, self.tokens.vocabulary.most)

    cdef int _reserve_ahead(self) except -1:
        """Give a long table its last size at once, and columns to spare for labels yet to come."""
        cdef FTRL table = self.emissions
        cdef Py_ssize_t n_labels = table.outputs.width, columns = Z + n_labels + n_labels // 4 + 1
        if table.features.width <= LONG or type(table) is not FTRL:
            return 0
        cdef Py_ssize_t rows = max(min(self._room(), MOST_CELLS // columns), table.table.shape[0])
        if rows > table.table.shape[0] or Z + n_labels > table.table.shape[1]:
            table.table = grown(table.table[:table.n_rows], rows, columns)
        return 0

    cdef void touch(self) noexcept nogil:
        """Take the page faults of the rows that `reserve` is about to write, without the GIL."""
        cdef Py_ssize_t row, width = self.emissions.features.width
        for row in range(self.emissions.n_rows, min(width, self.emissions.table.shape[0])):
            self.emissions.set_factor(row, 1)

    cdef int forget(self, rows) except -1:
        cdef const Py_ssize_t[::1] forgotten = rows
        self.emissions.forget(rows)
        if self.normalizer is not None:
            self.normalizer.far.forget(rows)
            self.normalizer.forget(forgotten)
        return 0

    cdef inline double _value(self, const Entry* entry) noexcept nogil:
        """An entry in the units of the table: zero if it is missing, or has no slot."""
        if entry.slot < 0 or isnan(entry.value):
            return 0
        if self.normalizer is None:
            return entry.value * self.emissions.factor(entry.slot)
        return self.normalizer.centred(entry) * self.emissions.factor(entry.slot)

    cdef inline bint _has_far(self) noexcept nogil:
        return self.normalizer is not None and self.normalizer.far.n_taken

    cdef void score(self, Span sentence, Py_ssize_t n_labels, bint to_answer) noexcept nogil:
        """Fill the chain, which must have room. Labels beyond those learned score zero."""
        cdef const Entry* entries = self.tokens.entries
        cdef const Py_ssize_t* starts = self.tokens.starts + sentence.start
        cdef Py_ssize_t i, e, length = sentence.stop - sentence.start, end = starts[length]
        cdef double value
        cdef bint has_far = self._has_far()
        self.chain.clear(length, n_labels)
        cdef Py_ssize_t width = self.chain.width
        cdef double* scores = self.chain.scores
        for i in range(length):
            for e in range(starts[i], starts[i + 1]):
                if e + LOOK_AHEAD < end and entries[e + LOOK_AHEAD].slot >= 0:
                    self.emissions.prefetch(entries[e + LOOK_AHEAD].slot)
                if has_far and self.normalizer.far.add_scores(entries + e, scores + i * width):
                    continue
                if not (value := self._value(entries + e)):
                    continue
                if to_answer:
                    self.emissions.add_answers(entries[e].slot, value, scores + i * width)
                else:
                    self.emissions.add_scores(entries[e].slot, value, scores + i * width)
        self.links.add_scores(FIRST, 1, scores)
        self.links.add_scores(LAST, 1, scores + (length - 1) * width)
        for i in range(self.links.n_outputs):
            self.links.add_scores(AFTER + i, 1, self.chain.transitions + i * width)

    cdef int learn(self, Example example) except -1 nogil:
        """One step. Without a budget, a refresh that falls due is left to the caller."""
        if self.normalizer is not None:
            self.normalizer.observe(self.tokens, example.sentence)
        self.score(example.sentence, self.links.n_outputs, False)
        if example.barriers != NULL:
            add_links(self.chain, example.barriers)
        if self.by_margin:
            margin_loss(self.chain, self.clamped, example.truth)
        else:
            log_loss(self.chain, self.clamped, example.truth)
        self._descend(example.sentence, example.weight)
        return 0 if self.budget is None else self.budget.enforce()

    cdef void _descend(self, Span sentence, double weight) noexcept nogil:
        """Follow the gradient that is in the chain."""
        cdef Py_ssize_t i, e, width = self.chain.width, m = self.links.n_outputs
        cdef const Py_ssize_t* starts = self.tokens.starts + sentence.start
        cdef const Entry* entry
        cdef const double* gradient
        cdef double size, value
        cdef bint has_far = self._has_far()
        for i in range(self.chain.length):
            gradient = self.chain.marginals + i * width
            size = dot(width, gradient, gradient)
            if size < NEGLIGIBLE:
                continue
            for e in range(starts[i], starts[i + 1]):
                entry = self.tokens.entries + e
                if has_far and self.normalizer.far.descend(entry, weight, gradient):
                    continue
                if value := weight * self._value(entry):
                    self.emissions.descend(entry.slot, value, gradient, size / m)
                    if self.budget is not None:
                        self.budget.note(entry.slot)
        self.links.update(FIRST, weight, self.chain.marginals)
        self.links.update(LAST, weight, self.chain.marginals + (self.chain.length - 1) * width)
        for i in range(m):
            self.links.update(AFTER + i, weight, self.chain.transition_counts + i * width)
        self.links.advance(weight)
        self.emissions.advance(weight)

    cdef object matrix(self):
        """The weights of the features, in their own units."""
        factors = np.asarray(self.emissions.table)[:self.emissions.n_rows, FACTOR]
        return self.emissions.answers() * factors[:, None]
