"""A tagger's names and weights, and the way in and out for its sentences."""

cimport cython
from libc.math cimport INFINITY

from streamlearn._core.index cimport NameIndex
from streamlearn._core.state cimport State
from streamlearn.inference._chain cimport Chain
from streamlearn.optim._ftrl cimport FTRL
from streamlearn.structured._tables cimport STRETCH, refresh_if_due, relative_weight, stretch_of

import numpy as np

from streamlearn._core.arrays import capacity_for, grown
from streamlearn._core.eviction import least_useful
from streamlearn._core.gil import take_turns
from streamlearn._core.layout import Child, Names, Real
from streamlearn.penalties import _protocol as protocol
from streamlearn.structured._sequences import to_tags
from streamlearn.structured._tagging import merging
from streamlearn.structured._tagging.known import to_choices

MAX_LABELS = 1024

# A run of sentences holds the lock, and hears no signal, for a few milliseconds.
cdef enum:
    RUN_SENTENCES = 256
    RUN_WORK = 1 << 19


@cython.final
cdef class ChainState(State):
    """New names come first, then the tables follow them, and then a sentence is learned.

    A penalty that is strong enough to drop whole groups also shrinks the rest. So under a budget
    of groups it is borne by a `selector`, and `weights` learns freely from the groups it keeps.
    """

    cdef readonly Vocabulary features
    cdef Py_ssize_t max_features
    cdef NameIndex label_index
    cdef readonly ChainWeights weights, selector
    cdef public double weight_seen
    cdef object penalty, scheme
    cdef bint reads_names  # whether the penalty does
    cdef object barriers  # the scheme's, for the labels so far

    cdef Tokens tokens
    cdef Chain chain, clamped
    cdef int[::1] truth  # by token of the run
    cdef Py_ssize_t[RUN_SENTENCES + 1] ends  # of the run's sentences, after a first entry of 0
    cdef double[RUN_SENTENCES] sample_weights

    FIELDS = (
        Child("features"),
        Names("labels"),
        Child("weights"),
        Child("selector"),
        Real("weight_seen", 0),
    )

    def __init__(
        self, bint by_margin, penalty, double rate, bint normalizes, budget,
        Py_ssize_t max_features, scheme,
    ):
        self.penalty, self.max_features, self.scheme = penalty, max_features, scheme
        self.features, self.label_index = Vocabulary(), NameIndex()
        self.features.most = max_features
        self.tokens, self.chain, self.clamped = Tokens(self.features), Chain(), Chain()
        self.truth, self.barriers = np.zeros(1, np.int32), np.zeros((2, 0))
        shared = self.tokens, self.label_index, self.chain, self.clamped, by_margin
        self.weights = ChainWeights(*shared, rate, normalizes, penalty, budget)
        self.reads_names = type(self.weights.emissions) is not FTRL
        if budget is not None and self.weights.budget.counts_groups:
            self.selector = self.weights
            self.weights = ChainWeights(*shared, rate, normalizes, None, None)

    @property
    def labels(self):
        return self.label_index.names()

    @labels.setter
    def labels(self, list labels):
        for label in labels:
            self.label_index.add(label)

    cpdef int after_load(self, fields) except -1:
        fields.require(self.label_index.width <= MAX_LABELS, "labels", "exceed their cap")
        fields.require(self.features.width <= self.max_features, "features", "exceed their cap")
        return 0

    def check(self, list samples):
        """Raise whatever learning these (x, y, w) in turn would raise."""
        cdef dict new_labels = {}
        for row, (x, y, w) in enumerate(samples):
            take_turns()
            with self.lock:
                self.tokens.clear()
                is_sound = not self.reads_names and is_all_names(x)
                length = len(x) if is_sound else self.tokens.read(x, row).stop
                tags = self._checked_tags(y, length, row)
                if w:
                    new_labels |= self._new_labels(tags)
                if self.reads_names:
                    protocol.check_names(self.penalty, "inputs", self.tokens.unknown_names())
        with self.lock:
            self._check_labels(list(new_labels))

    def learn(self, list samples, Py_ssize_t start):
        """Learn from a run of the (x, y, w) that begins at `start`, and return where it stops."""
        cdef Py_ssize_t s, n = 0
        cdef const double* barriers
        with self.lock:
            self._follow()
            refresh_if_due(self.weights.emissions)
            n = self._admit_run(samples, start)
            barriers = _cells(self.barriers)
            for s in range(n):
                self.chain.reserve(self.ends[s + 1] - self.ends[s], self.label_index.width)
                self.clamped.reserve(self.ends[s + 1] - self.ends[s], self.label_index.width)
            with nogil:
                for s in range(n):
                    if self.ends[s] < self.ends[s + 1]:
                        self._learn(s, barriers)
                        refresh_if_due(self.weights.emissions)
        return start + n

    cdef Py_ssize_t _admit_run(self, list samples, Py_ssize_t start) except -1:
        """Read sentences and give their names slots, as one at a time would. Returns how many.

        A sentence that needs more than room for new text makes a run by itself.
        """
        cdef Py_ssize_t i, n = 0, m = self.label_index.width
        cdef Tokens tokens = self.tokens
        cdef Span sentence
        cdef bint is_plain
        tokens.clear()
        while n < min(len(samples) - start, RUN_SENTENCES):
            x, y, w = samples[start + n]
            sentence = tokens.read(x, None)
            tags = self._checked_tags(y, sentence.stop - sentence.start, None)
            if not w or _are_unknown(tags):
                tokens.unread(sentence)
                sentence.stop, tags = sentence.start, ()
            is_plain = (
                self._note_truth(tags, sentence.start)
                and not (self.reads_names or tokens.others)
                and len(self.features) + tokens.n_entries <= self.max_features
            )
            if not is_plain and n:
                break
            self.sample_weights[n], self.ends[n + 1] = w, sentence.stop
            n += 1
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
        self._follow()
        return n

    cdef tuple _checked_tags(self, y, Py_ssize_t length, row):
        cdef tuple tags = to_tags(y, length, row)
        if self.scheme is not None:
            self.scheme.check(tags, row)
        return tags

    cdef int _admit_sentence(self, tuple tags) except -1:
        features, labels = self.tokens.unknown_names(), list(self._new_labels(tags))
        if features or labels:
            self._admit(features, labels)
            self._note_truth(tags, 0)
            self.tokens.find_others()
            self.tokens.resolve(Span(0, len(tags)))
        return self._follow()  # also for a first number under a known name

    cdef bint _note_truth(self, tuple tags, Py_ssize_t start) except -1:
        """Store the numbers of a sentence's labels, and say whether none is new."""
        cdef Py_ssize_t i
        if self.truth.shape[0] < start + len(tags):
            self.truth = grown(self.truth, capacity_for(start + len(tags)))
        for i in range(len(tags)):
            self.truth[start + i] = UNKNOWN if tags[i] is None else self.label_index.find(tags[i])
            if self.truth[start + i] < 0 and tags[i] is not None:
                return False
        return True

    cdef dict _new_labels(self, tuple tags):
        return {tag: None for tag in tags if tag is not None and self.label_index.find(tag) < 0}

    cdef object _check_labels(self, list new):
        """Refuse these new labels, or return the barriers that would go with them."""
        if self.label_index.width + len(new) > MAX_LABELS:
            raise ValueError(
                f"label {new[MAX_LABELS - self.label_index.width]!r} is one more than the "
                f"{MAX_LABELS} that a tagger can hold"
            )
        protocol.check_names(self.penalty, "outputs", new)
        return self._barriers_for(self.label_index.names() + new) if new else self.barriers

    cdef object _barriers_for(self, list labels):
        if self.scheme is None or len(labels) == self.barriers.shape[1]:
            return self.barriers
        return self.scheme.barriers(labels, self.barriers)

    cdef int _admit(self, list features, list labels) except -1:
        barriers = self._check_labels(labels)
        protocol.check_names(self.penalty, "inputs", features)
        self.features.add_all(self._make_room(features))
        for label in labels:
            self.label_index.add(label)
        self.barriers = barriers
        return self._follow()

    cdef list _make_room(self, list new):
        """Evict the least useful features, but none that was just read. Returns those that fit.

        A tenth of one stretch goes at a time, since ranking a large table would stall the stream.
        A penalty that ties features together goes over the whole table anyway.
        """
        cdef Py_ssize_t i, turn, first, stop, width = self.features.width
        cdef Py_ssize_t excess = len(self.features) + len(new) - self.max_features
        cdef Py_ssize_t n_stretches = 1 if self.reads_names else max(width // STRETCH, 1)
        if excess <= 0:
            return new
        in_use = np.array([self.tokens.entries[i].slot for i in range(self.tokens.n_entries)])
        for turn in range(n_stretches):
            first, stop = stretch_of(width, n_stretches, self.weights.links.clock, turn)
            share = (excess - 1) // (n_stretches - turn) + 1
            evicted = least_useful(
                max(share, self.max_features // n_stretches // 10),
                (self.selector or self.weights).emissions.usefulness(first, stop - first),
                self.features.slots_from(first, stop),
                in_use[in_use < stop] - first,
            )
            if len(evicted):
                self._evict(evicted.astype(np.intp) + first)
            excess -= len(evicted)
            if excess <= 0:
                break
        return self.features.fitting(new, self.max_features - len(self.features))

    cdef int _evict(self, slots) except -1:
        plan = self.features.plan_eviction(slots)
        self.weights.forget(slots)
        if self.selector is not None:
            self.selector.forget(slots)
        self.features.carry_out(plan)
        return 0

    cdef int _follow(self) except -1:
        """Bring the tables up to the names. Every call starts here, in case an exception cut in."""
        if self.scheme is not None and self.barriers.shape[1] < self.label_index.width:
            self.barriers = self._barriers_for(self.label_index.names())
        self.weights.reserve()
        return 0 if self.selector is None else self.selector.reserve()

    cdef int _learn(self, Py_ssize_t s, const double* barriers) except -1 nogil:
        """Learn sentence s of the run."""
        cdef Example example
        example.sentence = Span(self.ends[s], self.ends[s + 1])
        example.truth, example.barriers = &self.truth[self.ends[s]], barriers
        example.weight = relative_weight(
            &self.weight_seen, self.weights.links.clock, self.sample_weights[s]
        )
        self.tokens.sort(example.sentence)
        if self.selector is not None:
            self.selector.learn(example)
            self._hide_dropped(example.sentence)
        return self.weights.learn(example)

    cdef void _hide_dropped(self, Span sentence) noexcept nogil:
        cdef Entry* entries = self.tokens.entries
        cdef Py_ssize_t e
        for e in range(self.tokens.starts[sentence.start], self.tokens.starts[sentence.stop]):
            if entries[e].slot >= 0 and not self.selector.budget.has_weights(entries[e].slot):
                entries[e].slot = -1

    cdef tuple _score_sentence(self, x, known, row):
        """Fill the chain, if there is anything to score. Returns the labels, and those `known`.

        A known label that was never learned is allowed at its own positions only.
        """
        cdef Py_ssize_t i, k, n_labels
        self._follow()
        self.tokens.clear()
        cdef Span sentence = self.tokens.read(x, row)
        cdef list names = self.label_index.names()
        cdef list choices = [] if known is None else to_choices(known, self.tokens.length, names)
        if not self.label_index.width or not self.tokens.length:
            return names, choices
        n_labels, barriers = len(names), self._barriers_for(names)
        cdef const double* links = _cells(barriers)
        with nogil:
            self.tokens.resolve(sentence)
            if self.selector is not None:
                self._hide_dropped(sentence)
            self.chain.reserve(self.tokens.length, n_labels)
            self.weights.score(sentence, n_labels, True)
            for k in range(self.label_index.width, n_labels):
                for i in range(self.chain.length):
                    self.chain.scores[i * self.chain.width + k] = -INFINITY
        for i, options in choices:
            for k in options:
                if k >= self.label_index.width:
                    self.chain.scores[i * self.chain.width + k] = 0
        if links != NULL:
            add_links(self.chain, links)
        return names, choices

    cdef int _restrict(self, list choices) except -1:
        cdef Py_ssize_t i, k
        for i, options in choices:
            for k in range(self.chain.n_labels):
                if k not in options:
                    self.chain.scores[i * self.chain.width + k] = -INFINITY
        return 0

    def best(self, x, known, row=None):
        cdef Py_ssize_t i
        cdef double score
        cdef list names
        with self.lock:
            names, choices = self._score_sentence(x, known, row)
            if not self.label_index.width or not self.tokens.length:
                return None if self.tokens.length else []
            self._restrict(choices)
            with nogil:
                score = self.chain.viterbi()
            if score == -INFINITY:
                return _no_answer(choices, None)
            return [names[self.chain.path[i]] for i in range(self.chain.length)]

    def top(self, x, Py_ssize_t n, known):
        """With the log loss, scores are log probabilities."""
        cdef double log_z = 0
        with self.lock:
            names, choices = self._score_sentence(x, known, None)
            if not self.label_index.width or not self.tokens.length:
                return [] if self.tokens.length else [([], 0.0)]
            if not self.weights.by_margin:
                with nogil:
                    log_z = self.chain.forward_backward()
            self._restrict(choices)
            paths = self.chain.best_paths(n) or _no_answer(choices, [])
        return [([names[k] for k in path], score - log_z) for path, score in paths]

    def probabilities(self, x, known, row=None):
        cdef Py_ssize_t i, k
        cdef double log_z
        cdef list names
        with self.lock:
            names, choices = self._score_sentence(x, known, row)
            if not self.label_index.width or not self.tokens.length:
                return [{} for _ in range(self.tokens.length)]
            self._restrict(choices)
            with nogil:
                log_z = self.chain.forward_backward()
            if log_z == -INFINITY:
                return _no_answer(choices, [{} for _ in range(self.tokens.length)])
            return [
                {
                    names[k]: min(self.chain.marginals[i * self.chain.width + k], 1.0)
                    for k in range(len(names))
                }
                for i in range(self.chain.length)
            ]

    def label_names(self):
        with self.lock:
            return self.label_index.names()

    def sizes(self):
        with self.lock:
            return self.weights.links.clock, len(self.features), self.label_index.width

    def link_weights(self):
        with self.lock:
            self._follow()
            return self.label_index.names(), self.weights.links.matrix()

    def feature_weights(self):
        """The features, the labels, and the weights of the one by the other."""
        with self.lock:
            self._follow()
            weights = self.weights.matrix()
            if self.selector is not None:
                weights[~self.selector.emissions.matrix().any(axis=1)] = 0
            return self.features.names(), self.label_index.names(), weights[self.features.slots()]

    def centres(self):
        """What is taken from a feature's values before they are weighed, where it is not zero."""
        with self.lock:
            if self.weights.normalizer is None:
                return {}
            centres = np.asarray(self.weights.normalizer.table)[:, merging.CENTRE]
            return {self.features.name(slot): centres[slot] for slot in np.flatnonzero(centres)}

    cdef tuple _align(self, list features, list labels):
        """Admit what is new among these names, and return their slots: -1 if there is no room."""
        self._follow()
        self.tokens.clear()
        self._admit(
            [name for name in features if self.features.find(name) < 0],
            list(self._new_labels(tuple(labels))),
        )
        return (
            np.array([self.features.find(name) for name in features], np.intp),
            np.array([self.label_index.find(name) for name in labels], np.intp),
        )

    def assign(self, list features, list labels, weights, links, slopes, double n_samples):
        """Set the weights of a model with no budget. `slopes` is the summed loss's gradient."""
        with self.lock:
            rows, columns = self._align(features, labels)
            merging.assign(self.weights, rows, columns, weights, links, slopes, n_samples)

    def merge(self, list others):
        """Take in what these states, which nothing else is using, learned as copies of this one."""
        cdef ChainState other
        with self.lock:
            self._align(
                list(dict.fromkeys([name for other in others for name in other.features.names()])),
                [label for other in others for label in other.label_index.names()],
            )
            self.weight_seen += sum(
                [max(other.weight_seen - self.weight_seen, 0) for other in others]
            )
            merging.merge(self.weights, [other.weights for other in others])
            if self.selector is not None:
                merging.merge(self.selector, [other.selector for other in others])


cdef bint _are_unknown(tuple tags) noexcept:
    for tag in tags:
        if tag is not None:
            return False
    return True


cdef const double* _cells(barriers) except? NULL:
    """NULL if there are none."""
    if not barriers.size:
        return NULL
    cdef const double[:, ::1] view = barriers
    return &view[0, 0]


cdef object _no_answer(list choices, neutral):
    """The scheme forbids every labelling, as it can while few labels have been learned."""
    if choices:
        raise ValueError("the scheme allows no labelling that agrees with known")
    return neutral
