"""FTRL weights for each feature and label, and for links of labels, and their step."""

cimport cython

from streamlearn._core.index cimport NameIndex
from streamlearn._core.simd cimport dot
from streamlearn.inference._chain cimport Chain
from streamlearn.structured._tables cimport load_table
from streamlearn.structured._tagging.budget cimport Budget
from streamlearn.structured._tagging.losses cimport (
    AFTER, FIRST, LAST, add_links, log_loss, margin_loss,
)
from streamlearn.structured._tagging.pace cimport Pace
from streamlearn.structured._tagging.tokens cimport Entry, Span, Tokens

import numpy as np

from streamlearn.optim._coupled import make_ftrl
from streamlearn.optim._ftrl import GroupedFTRL

cdef enum:
    LOOK_AHEAD = 12  # entries whose weights are on their way to the cache

# A token whose gradient has a smaller squared norm is already right, and is not learned from.
cdef double NEGLIGIBLE = 1e-5


@cython.final
cdef class ChainWeights:
    """It reads `tokens`, and works in `chain` and `held`. The owner holds the names.

    With `paced`, `rate` is the base of a `Pace`. Otherwise it is the learning rate itself.
    """

    def __init__(
        self, Tokens tokens, NameIndex labels, Chain chain, Chain held, bint by_margin,
        double rate, bint paced, penalty, budget,
    ):
        self.tokens, self.chain, self.held, self.by_margin = tokens, chain, held, by_margin
        self.emissions = make_ftrl(penalty, rate, tokens.vocabulary, labels)
        self.links = make_ftrl(None, rate)
        if paced:
            self.pace = Pace(self.emissions, self.links, rate)
        if budget is not None:
            self.budget = Budget(self.emissions, budget, isinstance(self.emissions, GroupedFTRL))

    cdef int reserve(self) except -1:
        """Grow to fit the names."""
        cdef Py_ssize_t n_labels = self.emissions.outputs.width
        if self.pace is not None:
            self.pace.reserve(self.emissions.features.width)
        self.emissions.reserve(self.emissions.features.width, n_labels)
        if n_labels:
            self.links.reserve(AFTER + n_labels, n_labels)
        return 0 if self.budget is None else self.budget.reserve()

    cdef void touch(self) noexcept nogil:
        """Take the page faults of the rows that `reserve` is about to write, without the GIL."""
        cdef Py_ssize_t row, width = self.emissions.features.width
        for row in range(self.emissions.n_rows, min(width, self.emissions.table.shape[0])):
            self.emissions.set_factor(row, 1)

    cdef int forget(self, rows) except -1:
        cdef const Py_ssize_t[::1] forgotten = rows
        self.emissions.forget(rows)
        if self.pace is not None:
            self.pace.forget(forgotten)
        return 0

    cdef void score(self, Span sentence, Py_ssize_t n_labels, bint to_answer) noexcept nogil:
        """Fill the chain, which must have room. Labels beyond those learned score zero."""
        cdef const Entry* entries = self.tokens.entries
        cdef const Py_ssize_t* starts = self.tokens.starts + sentence.start
        cdef Py_ssize_t i, e, length = sentence.stop - sentence.start, end = starts[length]
        cdef double value
        self.chain.clear(length, n_labels)
        cdef Py_ssize_t width = self.chain.width
        cdef double* scores = self.chain.scores
        for i in range(length):
            for e in range(starts[i], starts[i + 1]):
                if e + LOOK_AHEAD < end and entries[e + LOOK_AHEAD].slot >= 0:
                    self.emissions.prefetch(entries[e + LOOK_AHEAD].slot)
                if entries[e].slot < 0:
                    continue
                value = entries[e].value * self.emissions.factor(entries[e].slot)
                if to_answer:
                    self.emissions.add_answers(entries[e].slot, value, scores + i * width)
                else:
                    self.emissions.add_scores(entries[e].slot, value, scores + i * width)
        self.links.add_scores(FIRST, 1, scores)
        self.links.add_scores(LAST, 1, scores + (length - 1) * width)
        for i in range(self.links.n_outputs):
            self.links.add_scores(AFTER + i, 1, self.chain.transitions + i * width)

    cdef int learn(self, Lesson lesson) except -1 nogil:
        """One step. Without a budget, a refresh that falls due is left to the caller."""
        if self.pace is not None:
            self.pace.observe(self.tokens, lesson.sentence)
        self.score(lesson.sentence, self.links.n_outputs, False)
        if lesson.barriers != NULL:
            add_links(self.chain, lesson.barriers)
        if self.by_margin:
            margin_loss(self.chain, self.held, lesson.truth)
        else:
            log_loss(self.chain, self.held, lesson.truth)
        self._descend(lesson.sentence, lesson.weight)
        return 0 if self.budget is None else self.budget.enforce()

    cdef void _descend(self, Span sentence, double weight) noexcept nogil:
        """Follow the gradient that is in the chain."""
        cdef Py_ssize_t i, e, width = self.chain.width, m = self.links.n_outputs
        cdef const Py_ssize_t* starts = self.tokens.starts + sentence.start
        cdef const Entry* entry
        cdef const double* gradient
        cdef double size, value
        for i in range(self.chain.length):
            gradient = self.chain.marginals + i * width
            size = dot(width, gradient, gradient)
            if size < NEGLIGIBLE:
                continue
            for e in range(starts[i], starts[i + 1]):
                entry = self.tokens.entries + e
                if entry.slot >= 0:
                    value = weight * entry.value * self.emissions.factor(entry.slot)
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
        cdef Py_ssize_t row
        factors = np.array([self.emissions.factor(row) for row in range(self.emissions.n_rows)])
        return self.emissions.answers() * factors[:, None]

    cdef int assign(self, rows, columns, weights, links, slopes, double n_samples) except -1:
        """Set the weights of these rows and columns, and zero the rest. Row -1 is left out."""
        kept = rows >= 0
        cells = np.ix_(rows[kept], columns)
        squares, factors, new, held = self.emissions.parts()
        new[:] = held[:] = 0
        new[cells], held[cells] = weights[kept], slopes[kept]
        new, held = new / factors[:, None], held * factors[:, None]
        self.emissions.assign(squares, factors, new, held, n_samples, exact=True)
        squares, factors, new, held = self.links.parts()
        new[:] = held[:] = 0
        new[np.ix_(_link_rows(columns), columns)] = links
        self.links.assign(squares, factors, new, held, n_samples)
        return 0

    cdef int merge(self, list others) except -1:
        """Take in what copies have learned, once their names have been admitted."""
        cdef ChainWeights other
        cdef list emissions = [], links = [], paces = []
        for other in others:
            rows = other.emissions.features.slots_in(self.emissions.features)
            columns = other.emissions.outputs.slots_in(self.emissions.outputs)
            if len(columns):
                emissions.append((other.emissions, rows, columns))
                links.append((other.links, _link_rows(columns), columns))
                paces.append((other.pace, rows))
        if self.pace is not None:
            self.pace.merge(paces)
        self.emissions.merge(emissions)
        self.links.merge(links)
        return 0 if self.budget is None else self.budget.recount()

    cdef dict dump(self):
        return {
            "emissions": self.emissions.dump(),
            "links": self.links.dump(),
            "budget": {} if self.budget is None else self.budget.dump(),
        } | ({} if self.pace is None else {"pace": self.pace.dump()})

    cdef int load(self, fields) except -1:
        if self.pace is not None:
            self.pace.load(fields.section("pace"))
        cdef Py_ssize_t m = self.emissions.outputs.width
        load_table(self.emissions, fields.section("emissions"), self.emissions.features.width, m)
        load_table(self.links, fields.section("links"), AFTER + m, m)
        return 0 if self.budget is None else self.budget.load(fields.section("budget"))


cdef object _link_rows(columns):
    return np.r_[FIRST, LAST, AFTER + columns]
