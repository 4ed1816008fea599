"""FTRL weights for each feature and label, and for links of labels, and their step."""

cimport cython

from streamlearn._core.index cimport NameIndex
from streamlearn._core.simd cimport dot
from streamlearn.inference._chain cimport Chain
from streamlearn.structured._tagging.budget cimport Budget
from streamlearn.structured._tagging.losses cimport AFTER, FIRST, LAST, log_loss, margin_loss
from streamlearn.structured._tagging.tokens cimport Entry, Span, Tokens

import numpy as np

from streamlearn.optim._coupled import GroupedFTRL, make_ftrl

cdef enum:
    LOOK_AHEAD = 12  # entries whose weights are on their way to the cache

# A token whose gradient has a smaller squared norm is already right, and is not learned from.
cdef double NEGLIGIBLE = 1e-5


@cython.final
cdef class ChainWeights:
    """It takes its sentences from `tokens`, and works in `chain`. The owner holds the names."""

    def __init__(
        self, Tokens tokens, NameIndex labels, Chain chain, bint by_margin, penalty, double rate,
        budget,
    ):
        self.tokens, self.chain, self.by_margin = tokens, chain, by_margin
        self.emissions = make_ftrl(penalty, rate, tokens.vocabulary, labels)
        self.links = make_ftrl(None, rate)
        if budget is not None:
            self.budget = Budget(self.emissions, budget, isinstance(self.emissions, GroupedFTRL))

    cdef int reserve(self) except -1:
        """Grow to fit the names."""
        cdef Py_ssize_t n_labels = self.emissions.outputs.width
        self.emissions.reserve(self.emissions.features.width, n_labels)
        if n_labels:
            self.links.reserve(AFTER + n_labels, n_labels)
        return 0 if self.budget is None else self.budget.reserve()

    cdef void touch(self) noexcept nogil:
        """Take the page faults of the rows that `reserve` is about to write, without the GIL."""
        cdef Py_ssize_t row, width = self.emissions.features.width
        for row in range(self.emissions.n_rows, min(width, self.emissions.table.shape[0])):
            self.emissions.set_factor(row, 1)

    cdef int score(self, Span sentence, Py_ssize_t n_labels) except -1 nogil:
        """Fill the chain. Labels beyond those learned score zero."""
        cdef const Entry* entries = self.tokens.entries
        cdef const Py_ssize_t* starts = self.tokens.starts + sentence.start
        cdef Py_ssize_t i, e, length = sentence.stop - sentence.start, end = starts[length]
        self.chain.reset(length, n_labels)
        cdef Py_ssize_t width = self.chain.width
        cdef double* scores = self.chain.scores
        for i in range(length):
            for e in range(starts[i], starts[i + 1]):
                if e + LOOK_AHEAD < end and entries[e + LOOK_AHEAD].slot >= 0:
                    self.emissions.prefetch(entries[e + LOOK_AHEAD].slot)
                if entries[e].slot >= 0:
                    self.emissions.add_scores(entries[e].slot, entries[e].value, scores + i * width)
        self.links.add_scores(FIRST, 1, scores)
        self.links.add_scores(LAST, 1, scores + (length - 1) * width)
        for i in range(self.links.n_outputs):
            self.links.add_scores(AFTER + i, 1, self.chain.transitions + i * width)
        return 0

    cdef int learn(self, Span sentence, const int* truth) except -1 nogil:
        self.score(sentence, self.links.n_outputs)
        if self.by_margin:
            margin_loss(self.chain, truth)
        else:
            log_loss(self.chain, truth)
        if self._descend(sentence):
            with gil:
                self.emissions.refresh()
        return 0 if self.budget is None else self.budget.enforce()

    cdef bint _descend(self, Span sentence) noexcept nogil:
        """Follow the gradient that is in the chain. True if the penalty is due a refresh."""
        cdef Py_ssize_t i, e, width = self.chain.width, m = self.links.n_outputs
        cdef const Py_ssize_t* starts = self.tokens.starts + sentence.start
        cdef const Entry* entry
        cdef const double* gradient
        cdef double size
        for i in range(self.chain.length):
            gradient = self.chain.marginals + i * width
            size = dot(width, gradient, gradient)
            if size < NEGLIGIBLE:
                continue
            for e in range(starts[i], starts[i + 1]):
                entry = self.tokens.entries + e
                if entry.slot >= 0:
                    self.emissions.descend(entry.slot, entry.value, gradient, size / m)
                    if self.budget is not None:
                        self.budget.note(entry.slot)
        self.links.update(FIRST, 1, self.chain.marginals)
        self.links.update(LAST, 1, self.chain.marginals + (self.chain.length - 1) * width)
        for i in range(m):
            self.links.update(AFTER + i, 1, self.chain.transition_counts + i * width)
        self.links.advance(1)
        return self.emissions.advance(1)

    cdef int assign(self, rows, columns, weights, links, slopes, double n_samples) except -1:
        """Set the weights of these rows and columns, and zero the rest. Row -1 is left out."""
        kept = rows >= 0
        cells = np.ix_(rows[kept], columns)
        squares, factors, new, held = self.emissions.parts()
        new[:] = held[:] = 0
        new[cells], held[cells] = weights[kept], slopes[kept]
        self.emissions.assign(squares, factors, new, held, n_samples, exact=True)
        squares, factors, new, held = self.links.parts()
        new[:] = held[:] = 0
        new[np.ix_(_link_rows(columns), columns)] = links
        self.links.assign(squares, factors, new, held, n_samples)
        return 0

    cdef int merge(self, list others) except -1:
        """Take in what copies have learned, once their names have been admitted."""
        cdef ChainWeights other
        cdef list emissions = [], links = []
        for other in others:
            rows = other.emissions.features.slots_in(self.emissions.features)
            columns = other.emissions.outputs.slots_in(self.emissions.outputs)
            if len(columns):
                emissions.append((other.emissions, rows, columns))
                links.append((other.links, _link_rows(columns), columns))
        self.emissions.merge(emissions)
        self.links.merge(links)
        return 0 if self.budget is None else self.budget.recount()

    cdef dict dump(self):
        return {
            "emissions": self.emissions.dump(),
            "links": self.links.dump(),
            "budget": {} if self.budget is None else self.budget.dump(),
        }

    cdef int load(self, fields) except -1:
        cdef Py_ssize_t m = self.emissions.outputs.width
        self.emissions.load(fields.section("emissions"), self.emissions.features.width, m)
        self.links.load(fields.section("links"), AFTER + m if m else 0, m)
        return 0 if self.budget is None else self.budget.load(fields.section("budget"))


cdef object _link_rows(columns):
    return np.r_[FIRST, LAST, AFTER + columns]
