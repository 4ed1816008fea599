"""The state of an output-code classifier: its code, its bit models, and its first rows."""

from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport RowState
from streamlearn.linear_model._codes.decoder cimport Decoder
from streamlearn.linear_model._sparse.gradient_form cimport GradientForm

import numpy as np
from scipy import sparse

from streamlearn._core.arrays import capacity_for, grown
from streamlearn._core.interrupts import uninterrupted
from streamlearn.linear_model._codes import codebook
from streamlearn.linear_model._sparse.pooling import pool
from streamlearn.penalties import _protocol as protocol

# Without a taxonomy, the code is learned afresh each time the rows grow fourfold, from the first
# count to the last, or until this many values are held.
cdef int64_t FIRST_CODE = 16, LAST_CODE = 4096, MOST_VALUES = 1 << 20
cdef Py_ssize_t MORE_BITS = 8  # the fewest that are added when the classes have outgrown the code
# Every bit moves a class's score, so longer codes take shorter steps.
cdef double PACE = 2, CURVATURE = 0.003


cdef class CodeState(RowState):
    cdef readonly NameIndex classes
    cdef object settings, n_bits, taxonomy
    cdef dict listed  # each class's position in the taxonomy, and so in `book`
    cdef object book
    cdef GradientForm form
    cdef Decoder decoder
    cdef double[::1] bits
    cdef uint64_t seed
    cdef int64_t count, next_code
    # The rows of the warm-up: their lengths, classes and weights, and then their entries.
    cdef double[:, ::1] heads
    cdef int[::1] held_slots
    cdef double[::1] held_values
    cdef Py_ssize_t n_held

    def __init__(self, settings, n_bits, taxonomy, uint64_t seed):
        super().__init__(settings.max_features, keeps_missing=True)
        self.settings, self.n_bits, self.taxonomy, self.seed = settings, n_bits, taxonomy, seed
        self.classes = NameIndex()
        self.listed = {label: i for i, label in enumerate(taxonomy or ())}
        self.book = np.zeros((0, 0), np.int8)
        self._hold_nothing()
        self.next_code = 0 if taxonomy else FIRST_CODE

    cdef int _hold_nothing(self) except -1:
        self.heads, self.held_values = np.zeros((0, 3)), np.zeros(1)
        self.held_slots = np.zeros(1, np.int32)
        self.n_held = self.next_code = 0
        return 0

    cdef object _rng(self):
        """What is drawn depends on the seed and the moment, so no generator need be stored."""
        return np.random.default_rng([self.seed, self.count, len(self.classes)])

    cdef Py_ssize_t _bits_for(self, Py_ssize_t n_classes) except -1:
        return self.n_bits or codebook.default_bits(n_classes)

    cdef int _use(self, code, counts, bint afresh) except -1:
        if afresh:
            self.form = GradientForm(self.settings, self.features, None)
        self.form.loss = self.decoder = Decoder(code, counts)
        self.form.haste = 0
        self.form.pace = PACE / code.shape[1] ** 0.5
        self.form.curvature = CURVATURE * code.shape[1]
        self.bits = np.zeros(code.shape[1])
        return self.form.reserve(self.features.width, code.shape[1])

    cdef int reserve(self, Py_ssize_t width) except -1:
        return 0  # the form reads the names, so it grows once they are in

    cdef int _enrol(self, list names, in_use) except -1:
        protocol.check_names(self.settings.penalty, "inputs", names)
        if self.form is None:
            self._begin()
        RowState._enrol(self, names, in_use)
        return self.form.reserve(self.features.width, self.form.n_outputs)

    cdef object usefulness(self):
        return self.form.usefulness()

    cdef int forget(self, slots) except -1:
        self._hold_nothing()
        self.form.forget(slots)
        return 0

    cdef int _begin(self) except -1:
        n_bits = self._bits_for(len(self.listed))
        if self.taxonomy:
            profiles = codebook.taxonomy_profiles(self.taxonomy)
            self.book = codebook.distinct_code(profiles, n_bits, self._rng())
        return self._use(np.zeros((0, n_bits), np.int8), (), True)

    cdef Py_ssize_t _welcome(self, label, Row row) except -1:
        """A class's slot, which it is given if it is new."""
        cdef Py_ssize_t k = self.classes.find(label)
        if k >= 0:
            return k
        if self.form is None:
            self._begin()
        if label in self.listed:
            self.decoder.append(self.book[self.listed[label]])
        else:
            self._invent_codeword(row)
        return self.classes.add(label)

    cdef int _invent_codeword(self, Row row) except -1:
        """One near that of the class that is predicted for this row."""
        rng, more = self._rng(), self._bits_for(len(self.classes) + 1) - self.bits.shape[0]
        if more >= MORE_BITS and not self.taxonomy:
            code, counts = self.decoder.parts()
            code = np.hstack([code, codebook.random_entries((len(code), more), rng)])
            self._use(code, counts, False)
        word = np.zeros(self.bits.shape[0], np.int8)
        if self.classes.width:
            word = np.asarray(self.decoder.code)[np.argmax(self._scores(row))]
        self.decoder.append(codebook.codeword_near(word, self.decoder, rng))
        return 0

    cdef int _teach(self, Row row, double k, double weight) except -1 nogil:
        cdef bint due = self.form.learn(row, &k, weight)
        self.decoder.count(<Py_ssize_t>k, weight * self.form.rows_seen / self.form.weight_seen)
        if due:
            with gil:
                self.form.refresh()
        return 0

    cdef int _step(self, Row row, Py_ssize_t k, double weight) except -1 nogil:
        if weight > 0:
            self._teach(row, k, weight)
            self.count += 1
            if self.next_code:
                with gil:
                    self._hold(row, k, weight)
        return 0

    cdef int _hold(self, Row row, Py_ssize_t k, double weight) except -1:
        cdef Py_ssize_t i, at = self.count - 1
        if at == self.heads.shape[0]:
            self.heads = grown(self.heads, capacity_for(at), 3)
        if self.n_held + row.nnz >= self.held_values.shape[0]:
            self.held_slots = grown(self.held_slots, capacity_for(self.n_held + row.nnz))
            self.held_values = grown(self.held_values, self.held_slots.shape[0])
        self.heads[at, 0], self.heads[at, 1], self.heads[at, 2] = row.nnz, k, weight
        for i in range(row.nnz):
            self.held_slots[self.n_held + i] = row.slots[i]
            self.held_values[self.n_held + i] = row.values[i]
        self.n_held += row.nnz
        if self.count >= self.next_code or self.n_held > MOST_VALUES:
            self._recode(row.width)
            self.next_code *= 4
            if self.count >= LAST_CODE or self.n_held > MOST_VALUES:
                self._hold_nothing()
        return 0

    cdef int _recode(self, Py_ssize_t width) except -1:
        """Learn a code from the rows held, and then new bit models."""
        cdef Py_ssize_t i, n = len(self.classes)
        cdef Row row = Row(0, &self.held_slots[0], &self.held_values[0], width, width)
        heads = np.asarray(self.heads)[:self.count, :2].astype(np.intp)
        values, slots = self.held_values[:self.n_held], self.held_slots[:self.n_held]
        starts = np.append(0, heads[:, 0].cumsum())
        rows = sparse.csr_array(
            (np.array(values), np.array(slots), starts), (self.count, max(width, 1))
        )
        profiles = codebook.sample_profiles(rows, heads[:, 1], n)
        code = codebook.distinct_code(profiles, self._bits_for(n), self._rng())
        self._use(code, np.zeros(n), True)
        with nogil:
            for i in range(self.count):
                row.nnz = <Py_ssize_t>self.heads[i, 0]
                self._teach(row, self.heads[i, 1], self.heads[i, 2])
                row.slots += row.nnz
                row.values += row.nnz
        return 0

    def learn_one(self, x, label, double weight):
        cdef Row row
        cdef Py_ssize_t k
        with self.lock, uninterrupted:
            row = self.admit(x)
            k = self._welcome(label, row)
            with nogil:
                self._step(row, k, weight)

    def learn_many(self, Batch batch, list labels, const double[::1] w):
        cdef Py_ssize_t i, k
        protocol.check_names(self.settings.penalty, "inputs", batch.names)
        while batch.advance():
            with self.lock, uninterrupted:
                for i in range(self.admit_run(batch)):
                    k = self._welcome(labels[batch.start + i], self.rows.row(i))
                    with nogil:
                        self._step(self.rows.row(i), k, w[batch.start + i])

    cdef void _decode(self, Row row) noexcept nogil:
        self.form.score(row, &self.bits[0])
        self.decoder.decode(&self.bits[0])

    cdef object _scores(self, Row row):
        if not self.classes.width:
            return np.zeros(0)
        with nogil:
            self._decode(row)
        return np.array(self.decoder.scores[:self.classes.width])

    def best_one(self, x):
        cdef Py_ssize_t k, best = 0
        cdef Row row
        with self.lock:
            row = self.read(x)
            if not self.classes.width:
                return None
            with nogil:
                self._decode(row)
                for k in range(self.classes.width):
                    if self.decoder.scores[k] > self.decoder.scores[best]:
                        best = k
            return self.classes.name(best)

    def scores_one(self, x):
        """The classes' log probabilities, up to a constant, and the classes."""
        with self.lock:
            return self._scores(self.read(x)), self.classes.names()

    def scores_many(self, Batch batch, bint best_only):
        """As `scores_one`, or with `best_only` one column of the best classes' positions."""
        cdef Py_ssize_t i
        with self.lock:
            names = self.classes.names()
        out = np.zeros((batch.n_rows, 1 if best_only else len(names)))
        while batch.advance():
            with self.lock:
                for i in range(self.read_run(batch) * (len(names) > 0)):
                    scores = self._scores(self.rows.row(i))[:len(names)]
                    out[batch.start + i] = scores.argmax() if best_only else scores
        return out, names

    def codewords(self):
        with self.lock:
            return {} if self.form is None else self._codewords()

    cdef dict _codewords(self):
        return dict(zip(self.classes.names(), self.decoder.parts()[0]))

    def weights(self):
        """The bit models' weights, by slot and bit."""
        with self.lock:
            return np.zeros((0, 0)) if self.form is None else self.form.coefficients()[0]

    def merge(self, list others):
        """Take in what these states, which nobody else holds, have added to copies of this one."""
        cdef CodeState other
        others = [other for other in others if other.classes.width]
        with self.lock:
            words = {} if self.form is None else self._codewords()
            for other in others:
                for label, word in other._codewords().items():
                    agreed = np.array_equal(words.setdefault(label, word), word)
                    if not agreed or other.next_code or not (self.taxonomy or self.count):
                        raise NotImplementedError(
                            "these OutputCodeClassifier models cannot be merged, because their "
                            "codes differ: give a taxonomy, or copy one that is past its warm-up"
                        )
            if not others:
                return
            if self.form is None:
                self._begin()
            names = dict.fromkeys([name for other in others for name in other.features.names()])
            names = [name for name in names if self.features.find(name) < 0]
            self.features.add_all(names[:self.max_features - len(self.features)])
            before = grown(self.decoder.parts()[1], len(words))
            counts, bits, count = before.copy(), np.arange(self.bits.shape[0]), self.count
            for label in words:
                self.classes.add(label)
            for other in others:
                slots = other.classes.slots_in(self.classes)
                counts[slots] += other.decoder.parts()[1] - before[slots]
                self.count += other.count - count
            self._hold_nothing()
            self._use(np.array(list(words.values())), np.maximum(counts, 0), False)
            pool(self.form, [
                (other.form, other.features.slots_in(self.features), bits) for other in others
            ])

    cdef dict dump(self):
        fields = RowState.dump(self) | {
            "classes": self.classes.names(),
            "seed": self.seed,
            "begun": self.form is not None,
        }
        if self.form is None:
            return fields
        code, counts = self.decoder.parts()
        return fields | {
            "code": code,
            "counts": counts,
            "book": self.book.copy(),
            "form": self.form.dump(),
            "count": self.count,
            "next_code": self.next_code,
            "heads": np.array(self.heads[:self.count if self.next_code else 0]),
            "slots": np.array(self.held_slots[:self.n_held]),
            "values": np.array(self.held_values[:self.n_held]),
        }

    cdef int load(self, fields) except -1:
        RowState.load(self, fields)
        self.seed = fields.integer("seed", 0, 2**64 - 1)
        for label in fields.names("classes"):
            self.classes.add(label)
        n, width = len(self.classes), self.features.width
        if not fields.flag("begun"):
            fields.require(n + width == 0, "begun", "is false, but there are names")
            return 0
        code = fields.array("code", (n, self.n_bits), np.int8, low=-1, high=1)
        n_bits = code.shape[1]
        fields.require(0 < n_bits <= (self.n_bits or 640), "code", "has too few bits, or too many")
        shape = (len(self.listed), n_bits if self.listed else 0)
        self.book = fields.array("book", shape, np.int8, low=-1, high=1)
        self.form = GradientForm(self.settings, self.features, None)
        self.form.load(fields.section("form"), width, n_bits)
        self._use(code, fields.array("counts", (n,), low=0), False)
        self.count, self.next_code = fields.integer("count"), fields.integer("next_code")
        heads = fields.array("heads", (self.count if self.next_code else 0, 3), low=0)
        sound = (heads[:, :2] % 1 == 0).all() and (heads[:, 1] < n).all() and heads[:, 2].all()
        fields.require(sound and (heads[:, 0] <= width).all(), "heads", "are out of range")
        self.heads, self.n_held = heads, int(heads[:, 0].sum())
        slots = fields.array("slots", (self.n_held,), np.int32, low=0, high=width - 1)
        rows = np.repeat(np.arange(len(heads)), heads[:, 0].astype(np.intp))
        fields.require((np.diff(rows * width + slots) > 0).all(), "slots", "are out of order")
        self.held_slots = np.append(slots, np.int32(0))
        self.held_values = np.append(fields.array("values", (self.n_held,), missing=True), 0)
        return 0
