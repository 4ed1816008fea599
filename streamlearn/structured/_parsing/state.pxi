"""What a parser has learned: a first-order model, which at second order prunes for another."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from streamlearn._core.state cimport State
from streamlearn.inference._tree cimport SpanningTree
from streamlearn.structured._hashing cimport hash_text

import numpy as np

from streamlearn._core.layout import Child, Value

MAX_LABELS = 1024

cdef int TRAINING_ROUNDS = 20, PREDICTION_ROUNDS = 100
# A word keeps its best heads, as long as they are within this many margins of the very best.
cdef int MAX_HEADS = 10
cdef double BEAM = 2


@cython.final
cdef class ParserState(State):
    cdef Parts parts
    cdef readonly HashedWeights weights
    cdef SpanningTree tree
    cdef SecondOrder second_order
    cdef double[:, :, ::1] scores  # [model, word, head]
    cdef Labeller labeller
    cdef dict label_numbers
    cdef const uint64_t[::1] label_keys

    FIELDS = (Child("weights"), Value("labels"))

    def __init__(self, int order, double rate, Py_ssize_t max_features):
        self.parts, self.tree = Parts(), SpanningTree()
        self.weights = HashedWeights(order, rate, max_features)
        self.scores = np.zeros((2, 0, 0))
        self.labeller = Labeller(self.parts, self.weights)
        self.label_numbers, self.label_keys = {}, _keys_of(())
        if order == 2:
            self.second_order = SecondOrder(self.parts, self.weights, self.tree)

    def check_labels(self, labels):
        with self.lock:
            self._with_labels(labels)

    cdef dict _with_labels(self, labels):
        """The labels that there would be after these. None is no label."""
        cdef dict known = self.label_numbers
        for label in labels:
            if label is not None and label not in known:
                if len(known) == MAX_LABELS:
                    raise ValueError(
                        f"label {label!r} is one more than the {MAX_LABELS} that a parser can hold"
                    )
                known = known | {label: len(known)}
        return known

    def learn(self, tuple pairs, const int[::1] truth, tuple labels, double weight):
        """`truth[word]` is its head, after a first entry that stands for the root.

        `labels` is empty, or has one for each word.
        """
        cdef int word
        cdef const uint64_t[::1] keys
        cdef const int[::1] numbers
        with self.lock:
            known = self._with_labels(labels)
            keys = self.label_keys if known is self.label_numbers else _keys_of(known)
            numbers = np.array([known.get(label, -1) for label in labels], np.int32)
            self._read(pairs)
            self.weights.begin()
            with nogil:
                self._decode(&truth[0])
                for word in range(1, self.parts.length + 1):
                    if self.tree.heads[word] != truth[word]:
                        self._add_slope(self.tree.heads[word], word, 1)
                        self._add_slope(truth[word], word, -1)
                if self.second_order is not None:
                    self._prune(&truth[0])
                    self.second_order.relax(TRAINING_ROUNDS)
                    self.second_order.add_slopes(&truth[0])
                for word in range(1, numbers.shape[0] + 1):
                    if numbers[word - 1] >= 0:
                        self.parts.relation(&truth[0], word)
                        self.labeller.add_slopes(keys, numbers[word - 1])
            self.weights.descend(weight)
            self.label_numbers, self.label_keys = known, keys

    def parse(self, tuple pairs, bint labelled):
        cdef int word
        with self.lock:
            if not self.weights.n_steps:
                return None
            self._read(pairs)
            with nogil:
                self.weights.use_mean()
                self._decode(NULL)
                if self.second_order is not None:
                    self._prune(NULL)
                    self.second_order.relax(PREDICTION_ROUNDS)
                    self.second_order.round_to_tree()
            heads = [self.tree.heads[word] for word in range(1, self.parts.length + 1)]
            return list(zip(heads, self._label_tree())) if labelled else heads

    cdef list _label_tree(self):
        cdef int word
        cdef int[::1] numbers = np.zeros(self.parts.length + 1, np.int32)
        with nogil:
            for word in range(1, self.parts.length + 1):
                self.parts.relation(self.tree.heads, word)
                numbers[word] = self.labeller.best(self.label_keys, -1)
        cdef list names = [None, *self.label_numbers]
        return [names[numbers[word] + 1] for word in range(1, self.parts.length + 1)]

    def label_names(self):
        with self.lock:
            return list(self.label_numbers)

    def sizes(self):
        with self.lock:
            return self.weights.n_steps, self.weights.n_features, len(self.label_numbers)

    def score(self, tuple pairs, const int[::1] heads, tuple labels):
        """The total of a tree's parts, which `parse` tries to maximise, and of its labels."""
        cdef int word, head, step, previous, n = len(pairs)
        cdef double total = 0
        with self.lock:
            self._read(pairs)
            self.weights.use_mean()
            for word in range(1, n + 1):
                self.parts.arc(heads[word], word)
                total += self._score_part()
            for word, label in enumerate(labels, 1):
                if label is not None:
                    self.parts.relation(&heads[0], word)
                    total += self.labeller.score(_key_of(label))
            for head in range(1, n + 1 if self.second_order is not None else 0):
                for step in (-1, 1):
                    previous = 0
                    for word in range(head + step, n + 1 if step > 0 else 0, step):
                        if heads[word] == head:
                            self.parts.grandparent(heads[head], head, word)
                            total += self._score_part()
                            self.parts.sibling(head, previous, word, step > 0)
                            total += self._score_part()
                            previous = word
                    self.parts.sibling(head, previous, 0, step > 0)
                    total += self._score_part()
        return total

    cdef double _score_part(self) noexcept:
        return self.weights.score(self.parts.keys, self.parts.n_keys)[1]

    cdef int _read(self, tuple pairs) except -1:
        if self.scores.shape[1] <= len(pairs):
            self.scores = np.zeros((2, len(pairs) + 1, len(pairs) + 1))
        return self.parts.read(pairs)

    cdef int _add_slope(self, int head, int word, double slope) except -1 nogil:
        self.parts.arc(head, word)
        return self.weights.add_slope(self.parts.keys, self.parts.n_keys, slope, 0)

    cdef int _decode(self, const int* truth) except -1 nogil:
        """Score all arcs and find the first-order tree. Given the truth, wrong arcs gain 1."""
        cdef int head, word, size = self.parts.length + 1
        cdef double first, second, cost
        self.tree.reset(size - 1)
        for word in range(1, size):
            for head in range(size):
                if head == word:
                    continue
                self.parts.arc(head, word)
                first, second = self.weights.score(self.parts.keys, self.parts.n_keys)
                first -= 1e-6 * abs(head - word)  # where nothing is known, the nearest head
                cost = truth != NULL and truth[word] != head
                self.tree.arcs[word * size + head] = first + cost
                self.scores[0, word, head], self.scores[1, word, head] = first, second + cost
        self.tree.decode(True)
        return 0

    cdef int _prune(self, const int* truth) except -1 nogil:
        """Allow the likely arcs, and the true or the first-order tree, so that one survives."""
        cdef int word, head, rank, best, size = self.parts.length + 1
        cdef double floor = 0
        cdef double* first
        cdef const double* second
        self.second_order.begin()
        for word in range(1, size):
            first, second = &self.scores[0, word, 0], &self.scores[1, word, 0]
            first[word] = -INFINITY
            head = self.tree.heads[word] if truth == NULL else truth[word]
            self.second_order.allow(head, word, second[head])
            for rank in range(MAX_HEADS):
                best = 0
                for head in range(1, size):
                    if first[head] > first[best]:
                        best = head
                if rank == 0:
                    floor = first[best] - BEAM
                if first[best] < floor:
                    break
                self.second_order.allow(best, word, second[best])
                first[best] = -INFINITY
        return 0

    def merge(self, list others):
        """Take in what these states, which nothing else is using, learned as copies of this one."""
        cdef ParserState other
        with self.lock:
            known = self._with_labels([label for other in others for label in other.label_numbers])
            self.label_numbers, self.label_keys = known, _keys_of(known)
            self.weights.merge([other.weights for other in others])

    @property
    def labels(self):
        return list(self.label_numbers)

    @labels.setter
    def labels(self, fields):
        labels = fields.names("labels")
        fields.require(
            len(labels) <= MAX_LABELS and all([type(label) in (str, int) for label in labels]),
            "labels", "are too many, or are not text or integers",
        )
        self.label_numbers, self.label_keys = self._with_labels(labels), _keys_of(labels)


cdef uint64_t _key_of(label) except 0:
    return hash_text(f"={label}" if type(label) is str else f"#{label}")


cdef object _keys_of(labels):
    return np.array([_key_of(label) for label in labels], np.uint64)
