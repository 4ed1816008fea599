"""What a tagger has learned: FTRL weights for each feature and label, and for links of labels."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

from streamlearn._core.index cimport NameIndex
from streamlearn._core.simd cimport dot
from streamlearn._core.state cimport RowState
from streamlearn.inference._chain cimport Chain
from streamlearn.optim._ftrl cimport FTRL
from streamlearn.structured._budget cimport Budget
from streamlearn.structured._losses cimport AFTER, FIRST, LAST, log_loss, margin_loss
from streamlearn.structured._tokens cimport Entry, Span, Tokens, is_all_names
from streamlearn.structured._vocabulary cimport Vocabulary

import numpy as np

from streamlearn._core import params
from streamlearn._core.arrays import capacity_for, grown
from streamlearn._core.values import to_label
from streamlearn.optim._coupled import GroupedFTRL, make_ftrl
from streamlearn.structured._sequences import to_tags

MAX_LABELS = 1024

cdef enum:
    LOOK_AHEAD = 12  # entries whose weights are on their way to the cache
    # A run of sentences holds the lock, and hears no Ctrl-C, for a few milliseconds.
    RUN_SENTENCES = 256
    RUN_WORK = 1 << 19

# A token whose gradient has a smaller squared norm is already right, and is not learned from.
cdef double NEGLIGIBLE = 1e-5


@cython.final
cdef class ChainState(RowState):
    cdef NameIndex labels
    cdef FTRL emissions, links
    cdef Budget budget
    cdef Tokens tokens
    cdef Chain chain
    cdef object penalty
    cdef bint by_margin
    cdef bint reads_names  # whether the penalty does
    cdef int[::1] truth  # by token of the run
    cdef Py_ssize_t[::1] ends  # of the run's sentences, after a first entry of 0

    def __init__(self, bint by_margin, penalty, double rate, budget, Py_ssize_t max_features):
        super().__init__(max_features)
        self.by_margin, self.penalty = by_margin, penalty
        self.features, self.labels, self.chain = Vocabulary(), NameIndex(), Chain()
        self.tokens = Tokens(self.features)
        self.emissions = make_ftrl(penalty, rate, self.features, self.labels)
        self.links = make_ftrl(None, rate)
        self.reads_names = type(self.emissions) is not FTRL
        self.truth, self.ends = np.zeros(1, np.int32), np.zeros(RUN_SENTENCES + 1, np.intp)
        if budget is not None:
            self.budget = Budget(self.emissions, budget, isinstance(self.emissions, GroupedFTRL))

    def check(self, list samples):
        """Raise whatever learning these (x, y) in turn would raise."""
        cdef dict new_labels = {}
        for row, (x, y) in enumerate(samples):
            PyErr_CheckSignals()
            with self.lock:
                self.tokens.clear()
                is_sound = not self.reads_names and is_all_names(x)
                length = len(x) if is_sound else self.tokens.read(x, row).stop
                new_labels |= self._new_labels(to_tags(y, length, row))
                if self.reads_names:
                    self.penalty._check_names("inputs", self.tokens.unknown_names())
        with self.lock:
            self._check_labels(list(new_labels))

    def learn(self, list samples, Py_ssize_t start):
        """Learn from a run of the (x, y) that begins at `start`, and return where it stops."""
        cdef Py_ssize_t s, n
        with self.lock:
            self.reserve(0)
            n = self._admit_run(samples, start)
            with nogil:
                for s in range(n):
                    if self.ends[s] < self.ends[s + 1]:
                        self._learn(Span(self.ends[s], self.ends[s + 1]))
        return start + n

    cdef Py_ssize_t _admit_run(self, list samples, Py_ssize_t start) except -1:
        """Read sentences and give their names slots, as one at a time would. Returns how many.

        A sentence that needs more than room for new text makes a run by itself.
        """
        cdef Py_ssize_t i, n = 0, m = self.labels.width
        cdef Tokens tokens = self.tokens
        cdef Span sentence
        cdef bint is_plain
        tokens.clear()
        while n < min(len(samples) - start, RUN_SENTENCES):
            x, y = samples[start + n]
            sentence = tokens.read(x, None)
            tags = to_tags(y, sentence.stop - sentence.start)
            is_plain = (
                self._note_truth(tags, sentence.start)
                and not (self.reads_names or tokens.others)
                and len(self.features) + tokens.n_entries <= self.max_features
            )
            if not is_plain and n:
                break
            n += 1
            self.ends[n] = sentence.stop
            if not is_plain:
                self._admit_sentence(tags)
                return 1
            if tokens.n_entries * (m + 16) + tokens.length * m * m > RUN_WORK:
                break
        tokens.reserve()
        with nogil:
            for i in range(n):
                tokens.enrol(Span(self.ends[i], self.ends[i + 1]))
        self.reserve(0)
        return n

    cdef int _admit_sentence(self, tuple tags) except -1:
        features, labels = self.tokens.unknown_names(), list(self._new_labels(tags))
        if features or labels:
            self._admit(features, labels)
            self._note_truth(tags, 0)
            self.tokens.find_others()
            self.tokens.resolve(Span(0, len(tags)))
        return 0

    cdef bint _note_truth(self, tuple tags, Py_ssize_t start) except -1:
        """Store the numbers of a sentence's labels, and say whether all have one."""
        cdef Py_ssize_t i
        if self.truth.shape[0] < start + len(tags):
            self.truth = grown(self.truth, capacity_for(start + len(tags)))
        for i in range(len(tags)):
            self.truth[start + i] = self.labels.find(tags[i])
            if self.truth[start + i] < 0:
                return False
        return True

    cdef dict _new_labels(self, tuple tags):
        return {tag: None for tag in tags if self.labels.find(tag) < 0}

    cdef int _check_labels(self, list new) except -1:
        if self.labels.width + len(new) > MAX_LABELS:
            raise ValueError(
                f"label {new[MAX_LABELS - self.labels.width]!r} is one more than the {MAX_LABELS} "
                "that a tagger can hold"
            )
        self.penalty._check_names("outputs", new)
        return 0

    cdef int _admit(self, list features, list labels) except -1:
        cdef Py_ssize_t i
        self._check_labels(labels)
        self.penalty._check_names("inputs", features)
        for label in labels:
            self.labels.add(label)
        in_use = ()
        if len(self.features) + len(features) > self.max_features:
            in_use = [self.tokens.entries[i].slot for i in range(self.tokens.n_entries)]
        self._enrol(features, in_use)
        return self.reserve(0)

    cdef int reserve(self, Py_ssize_t width) except -1:
        """Bring the tables up to the names. Every call starts here, in case Ctrl-C cut in.

        FTRL reads names as it grows, so this cannot run ahead to `width`.
        """
        self.emissions.reserve(self.features.width, self.labels.width)
        if self.labels.width:
            self.links.reserve(AFTER + self.labels.width, self.labels.width)
        return 0 if self.budget is None else self.budget.reserve()

    cdef object usefulness(self):
        return self.emissions.usefulness()

    cdef int forget(self, slots) except -1:
        return self.emissions.forget(slots)

    cdef int _learn(self, Span sentence) except -1 nogil:
        self.tokens.sort(sentence)
        self._score(sentence, self.labels.width)
        if self._step(sentence):
            with gil:
                self.emissions.refresh()
        return 0 if self.budget is None else self.budget.enforce()

    cdef int _score(self, Span sentence, Py_ssize_t n_labels) except -1 nogil:
        """Fill the chain. Labels beyond those learned score zero."""
        cdef const Entry* entries = self.tokens.entries
        cdef const Py_ssize_t* starts = self.tokens.starts + sentence.start
        cdef Py_ssize_t i, e, length = sentence.stop - sentence.start, n_entries = starts[length]
        self.chain.reset(length, n_labels)
        cdef Py_ssize_t width = self.chain.width
        cdef double* scores = self.chain.scores
        for i in range(length):
            for e in range(starts[i], starts[i + 1]):
                if e + LOOK_AHEAD < n_entries and entries[e + LOOK_AHEAD].slot >= 0:
                    self.emissions.prefetch(entries[e + LOOK_AHEAD].slot)
                if entries[e].slot >= 0:
                    self.emissions.add_scores(entries[e].slot, entries[e].value, scores + i * width)
        self.links.add_scores(FIRST, 1, scores)
        self.links.add_scores(LAST, 1, scores + (length - 1) * width)
        for i in range(self.labels.width):
            self.links.add_scores(AFTER + i, 1, self.chain.transitions + i * width)
        return 0

    cdef bint _step(self, Span sentence) noexcept nogil:
        """Descend the loss of the scored sentence. True if the penalty is due a refresh."""
        cdef Py_ssize_t i, e, width = self.chain.width, m = self.labels.width
        cdef const Py_ssize_t* starts = self.tokens.starts + sentence.start
        cdef const Entry* entry
        cdef const double* gradient
        cdef double size
        if self.by_margin:
            margin_loss(self.chain, &self.truth[sentence.start])
        else:
            log_loss(self.chain, &self.truth[sentence.start])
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

    cdef tuple _pose(self, x, known, row):
        """Score a sentence, if there is anything to score. Returns the labels, and the pins.

        A known label that was never learned is allowed at its own positions only.
        """
        cdef Py_ssize_t i, k, n_labels
        self.reserve(0)
        self.tokens.clear()
        cdef Span sentence = self.tokens.read(x, row)
        cdef list names = self.labels.names(), pins = []
        for position, label in _checked_known(known, self.tokens.length):
            if label not in names:
                names.append(label)
            pins.append((position, names.index(label)))
        n_labels = len(names)
        if self.labels.width and self.tokens.length:
            with nogil:
                self.tokens.resolve(sentence)
                self._score(sentence, n_labels)
                for k in range(self.labels.width, n_labels):
                    for i in range(self.chain.length):
                        self.chain.scores[i * self.chain.width + k] = -INFINITY
            for i, k in pins:
                if k >= self.labels.width:
                    self.chain.scores[i * self.chain.width + k] = 0
        return names, pins

    cdef int _pin(self, list pins) except -1:
        for position, label in pins:
            self.chain.pin(position, label)
        return 0

    def best(self, x, known, row=None):
        cdef Py_ssize_t i
        cdef list names
        with self.lock:
            names, pins = self._pose(x, known, row)
            if not self.labels.width or not self.tokens.length:
                return None if self.tokens.length else []
            self._pin(pins)
            with nogil:
                self.chain.viterbi()
            return [names[self.chain.path[i]] for i in range(self.chain.length)]

    def top(self, x, Py_ssize_t n, known):
        """With the log loss, scores are log probabilities."""
        cdef double log_z = 0
        with self.lock:
            names, pins = self._pose(x, known, None)
            if not self.labels.width or not self.tokens.length:
                return [] if self.tokens.length else [([], 0.0)]
            if not self.by_margin:
                with nogil:
                    log_z = self.chain.forward_backward()
            self._pin(pins)
            paths = self.chain.best_paths(n)
        return [([names[k] for k in path], score - log_z) for path, score in paths]

    def probabilities(self, x, known, row=None):
        cdef Py_ssize_t i, k
        cdef list names
        with self.lock:
            names, pins = self._pose(x, known, row)
            if not self.labels.width or not self.tokens.length:
                return [{} for _ in range(self.tokens.length)]
            self._pin(pins)
            with nogil:
                self.chain.forward_backward()
            return [
                {
                    names[k]: min(self.chain.marginals[i * self.chain.width + k], 1.0)
                    for k in range(len(names))
                }
                for i in range(self.chain.length)
            ]

    def label_names(self):
        with self.lock:
            return self.labels.names()

    def link_weights(self):
        with self.lock:
            self.reserve(0)
            return self.labels.names(), self.links.matrix()

    def feature_weights(self):
        """The features, the labels, and the weights of the one by the other."""
        with self.lock:
            self.reserve(0)
            weights = self.emissions.matrix()[self.features.slots()]
            return self.features.names(), self.labels.names(), weights

    cdef tuple _align(self, list features, list labels):
        """Admit what is new among these names, and return their slots: -1 if there is no room."""
        self.reserve(0)
        self.tokens.clear()
        self._admit(
            [name for name in features if self.features.find(name) < 0],
            list(self._new_labels(tuple(labels))),
        )
        return (
            np.array([self.features.find(name) for name in features], np.intp),
            np.array([self.labels.find(name) for name in labels], np.intp),
        )

    def assign(self, list features, list labels, weights, links, slopes, double n_samples):
        """Set the weights. `slopes` is the summed gradient of the loss in `weights`."""
        with self.lock:
            rows, columns = self._align(features, labels)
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
            if self.budget is not None:
                self.budget.recount()

    def merge(self, list others):
        """Take in what these states, which nothing else is using, learned as copies of this one."""
        cdef ChainState other
        cdef list emissions = [], links = []
        with self.lock:
            self._align(
                list(dict.fromkeys([name for other in others for name in other.features.names()])),
                [label for other in others for label in other.labels.names()],
            )
            for other in others:
                rows = other.features.slots_in(self.features)
                columns = other.labels.slots_in(self.labels)
                if len(columns):
                    emissions.append((other.emissions, rows, columns))
                    links.append((other.links, _link_rows(columns), columns))
            self.emissions.merge(emissions)
            self.links.merge(links)
            if self.budget is not None:
                self.budget.recount()

    cdef dict dump(self):
        self.reserve(0)
        return RowState.dump(self) | {
            "labels": self.labels.names(),
            "emissions": self.emissions.dump(),
            "links": self.links.dump(),
            "budget": {} if self.budget is None else self.budget.dump(),
        }

    cdef int load(self, fields) except -1:
        labels = fields.names("labels")
        fields.require(len(labels) <= MAX_LABELS, "labels", "exceed their cap")
        self.features.restore(fields.section("features"))
        fields.require(self.features.width <= self.max_features, "features", "exceed their cap")
        for label in labels:
            self.labels.add(label)
        self.emissions.load(fields.section("emissions"), self.features.width, len(labels))
        self.links.load(fields.section("links"), (AFTER + len(labels)) * bool(labels), len(labels))
        return 0 if self.budget is None else self.budget.load(fields.section("budget"))


cdef object _link_rows(columns):
    return np.r_[FIRST, LAST, AFTER + columns]


cdef list _checked_known(known, Py_ssize_t length):
    if known is None:
        return []
    if not hasattr(known, "items"):
        raise TypeError(f"known must be {{position: label}}, not a {type(known).__name__}")
    return [
        (params.integer("a known position", position, 0, length - 1), to_label(label))
        for position, label in known.items()
    ]
