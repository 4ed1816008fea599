"""A tagger's names and weights, and the way in and out for its sentences."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY

from streamlearn._core.index cimport NameIndex
from streamlearn._core.state cimport RowState
from streamlearn.inference._chain cimport Chain
from streamlearn.optim._ftrl cimport FTRL
from streamlearn.structured._tagging.weights cimport ChainWeights
from streamlearn.structured._tagging.tokens cimport Entry, Span, Tokens, is_all_names
from streamlearn.structured._tagging.vocabulary cimport Vocabulary

import numpy as np

from streamlearn._core import params
from streamlearn._core.arrays import capacity_for, grown
from streamlearn._core.interrupts import uninterrupted
from streamlearn._core.values import to_label
from streamlearn.structured._sequences import to_tags

MAX_LABELS = 1024

# A run of sentences holds the lock, and hears no Ctrl-C, for a few milliseconds.
cdef enum:
    RUN_SENTENCES = 256
    RUN_WORK = 1 << 19


@cython.final
cdef class ChainState(RowState):
    """A penalty that is strong enough to drop whole groups also shrinks the rest. So under a budget
    of groups it is borne by a `scout`, and `weights` learns freely from the groups that it keeps.
    """

    cdef NameIndex labels
    cdef ChainWeights weights, scout
    cdef Tokens tokens
    cdef Chain chain
    cdef object penalty
    cdef bint reads_names  # whether the penalty does
    cdef int[::1] truth  # by token of the run
    cdef Py_ssize_t[::1] ends  # of the run's sentences, after a first entry of 0

    def __init__(self, bint by_margin, penalty, double rate, budget, Py_ssize_t max_features):
        super().__init__(max_features)
        self.penalty = penalty
        self.features, self.labels, self.chain = Vocabulary(), NameIndex(), Chain()
        self.tokens = Tokens(self.features)
        self.truth, self.ends = np.zeros(1, np.int32), np.zeros(RUN_SENTENCES + 1, np.intp)
        shared = self.tokens, self.labels, self.chain, by_margin
        self.weights = ChainWeights(*shared, penalty, rate, budget)
        self.reads_names = type(self.weights.emissions) is not FTRL
        if budget is not None and self.weights.budget.counts_groups:
            self.scout, self.weights = self.weights, ChainWeights(*shared, None, rate, None)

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
        cdef Py_ssize_t s, n = 0
        with self.lock, uninterrupted:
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
            self.weights.touch()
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
        self.weights.reserve()
        return 0 if self.scout is None else self.scout.reserve()

    cdef object usefulness(self):
        return (self.scout or self.weights).emissions.usefulness()

    cdef int forget(self, slots) except -1:
        self.weights.emissions.forget(slots)
        return 0 if self.scout is None else self.scout.emissions.forget(slots)

    cdef int _learn(self, Span sentence) except -1 nogil:
        self.tokens.sort(sentence)
        if self.scout is not None:
            self.scout.learn(sentence, &self.truth[sentence.start])
            self._hide_dropped(sentence)
        return self.weights.learn(sentence, &self.truth[sentence.start])

    cdef void _hide_dropped(self, Span sentence) noexcept nogil:
        cdef Entry* entries = self.tokens.entries
        cdef Py_ssize_t e
        for e in range(self.tokens.starts[sentence.start], self.tokens.starts[sentence.stop]):
            if entries[e].slot >= 0 and not self.scout.budget.has_weights(entries[e].slot):
                entries[e].slot = -1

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
                if self.scout is not None:
                    self._hide_dropped(sentence)
                self.weights.score(sentence, n_labels)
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
            if not self.weights.by_margin:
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
            return self.labels.names(), self.weights.links.matrix()

    def feature_weights(self):
        """The features, the labels, and the weights of the one by the other."""
        with self.lock:
            self.reserve(0)
            weights = self.weights.emissions.matrix()
            if self.scout is not None:
                weights[~self.scout.emissions.matrix().any(axis=1)] = 0
            return self.features.names(), self.labels.names(), weights[self.features.slots()]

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
        """Set the weights of a model with no budget. `slopes` is the summed loss's gradient."""
        with self.lock:
            rows, columns = self._align(features, labels)
            self.weights.assign(rows, columns, weights, links, slopes, n_samples)

    def merge(self, list others):
        """Take in what these states, which nothing else is using, learned as copies of this one."""
        cdef ChainState other
        with self.lock:
            self._align(
                list(dict.fromkeys([name for other in others for name in other.features.names()])),
                [label for other in others for label in other.labels.names()],
            )
            self.weights.merge([other.weights for other in others])
            if self.scout is not None:
                self.scout.merge([other.scout for other in others])

    cdef dict dump(self):
        self.reserve(0)
        scout = {} if self.scout is None else {"scout": self.scout.dump()}
        return RowState.dump(self) | {"labels": self.labels.names()} | self.weights.dump() | scout

    cdef int load(self, fields) except -1:
        labels = fields.names("labels")
        fields.require(len(labels) <= MAX_LABELS, "labels", "exceed their cap")
        self.features.restore(fields.section("features"))
        fields.require(self.features.width <= self.max_features, "features", "exceed their cap")
        for label in labels:
            self.labels.add(label)
        self.weights.load(fields)
        return 0 if self.scout is None else self.scout.load(fields.section("scout"))


cdef list _checked_known(known, Py_ssize_t length):
    if known is None:
        return []
    if not hasattr(known, "items"):
        raise TypeError(f"known must be {{position: label}}, not a {type(known).__name__}")
    return [
        (params.integer("a known position", position, 0, length - 1), to_label(label))
        for position, label in known.items()
    ]
