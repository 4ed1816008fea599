"""The state of an output-code classifier: its classes, its bit models, and its first rows."""

from libc.stdint cimport int64_t, uint64_t

from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn._core.state cimport RowState
from streamlearn.linear_model._codes.bits cimport BitModels
from streamlearn.linear_model._codes.decoder cimport Decoder
from streamlearn.linear_model._codes.warm_up cimport WarmUp
from streamlearn.linear_model._sparse.eviction cimport evict_nearby
from streamlearn.linear_model._sparse.gradient_form cimport GradientForm

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn._core.fields import Fields
from streamlearn.linear_model._codes import codebook
from streamlearn.linear_model._sparse.pooling import pool
from streamlearn.penalties import _protocol as protocol


cdef class CodeState(RowState):
    cdef readonly NameIndex classes
    cdef object settings, n_bits, taxonomy
    cdef dict listed  # each class's position in the taxonomy, and so in `book`
    cdef object book
    cdef BitModels models  # None until the first sample
    cdef WarmUp warm_up  # None once the code is final
    cdef uint64_t seed
    cdef int64_t count

    def __init__(self, settings, n_bits, taxonomy, uint64_t seed):
        super().__init__(
            settings.max_features, None, settings.nominal, tames=True, keeps_missing=True
        )
        self.settings, self.n_bits, self.taxonomy, self.seed = settings, n_bits, taxonomy, seed
        self.classes = NameIndex()
        self.listed = {label: i for i, label in enumerate(taxonomy or ())}
        self.book = np.zeros((0, 0), np.int8)

    def sizes(self):
        """The numbers of rows, features and classes."""
        with self.lock.reentrant:
            return self.count, len(self.features), len(self.classes)

    cdef object _rng(self):
        """What is drawn depends on the seed and the moment, so no generator need be stored."""
        return np.random.default_rng([self.seed, self.count, len(self.classes)])

    cdef Py_ssize_t _bits_for(self, Py_ssize_t n_classes) except -1:
        return self.n_bits or codebook.default_bits(n_classes)

    cdef GradientForm _new_form(self):
        return GradientForm(self.settings, self.features, None)

    cdef WarmUp _new_warm_up(self):
        return WarmUp(self.settings, self.features, self.n_bits, self.seed)

    # Growing

    cdef int _begin(self) except -1:
        book, warm_up, n_bits = self.book, None, self._bits_for(len(self.listed))
        if self.taxonomy:
            profiles, rng = codebook.taxonomy_profiles(self.taxonomy), self._rng()
            book = codebook.distinct(codebook.learn_code(profiles, n_bits, rng), rng)
        else:
            warm_up = self._new_warm_up()
        self.models = BitModels(self._new_form(), Decoder(np.zeros((0, n_bits), np.int8), ()))
        self.book, self.warm_up = book, warm_up
        return 0

    cdef int reserve(self, Py_ssize_t width) except -1:
        """The form reads the names, so it follows once they are in."""
        return 0

    cdef int _enrol(self, list names, in_use) except -1:
        protocol.check_names(self.settings.penalty, "inputs", names)
        if self.models is None:
            self._begin()
        if len(self.features) + len(names) > self.max_features:
            evict_nearby(self, self.models.form, in_use)
        RowState._enrol(self, names, in_use)
        return self.models.catch_up()

    cdef object usefulness(self):
        return self.models.form.table.usefulness()

    cdef int forget(self, slots) except -1:
        self.warm_up = None  # its rows speak of the slots
        self.models.form.forget(slots)
        return 0

    cdef Py_ssize_t _slot_of(self, label, Row row) except -1:
        """A class's slot. A new class is given one, and a codeword."""
        cdef Py_ssize_t k = self.classes.find(label)
        if k >= 0:
            return k
        if self.models is None:
            self._begin()
        plan, k = self.classes.plan([label]), len(self.classes)
        if label in self.listed:
            decoder, word = self.models.decoder.with_room(), self.book[self.listed[label]]
        else:
            n_bits, rng = 0 if self.taxonomy else self._bits_for(k + 1), self._rng()
            decoder, word = self.models.invent(self.wild.tamed(row), n_bits, rng)
        self.models.use(decoder)
        decoder.append(word)
        self.classes.enrol(plan)
        return k

    # Learning

    cdef int _catch_up(self) except -1:
        """Do the work between two rows that needs Python, or that an exception has left undone."""
        cdef BitModels successor
        if self.warm_up is not None:
            if (successor := self.warm_up.advance(len(self.classes))) is not None:
                self.models = successor
                if not self.warm_up.begin_again():
                    self.warm_up = None
        self.grows_in_step = self.models is None or self.warm_up is not None
        return 0 if self.models is None else self.models.catch_up()

    cdef int _learn(self, Row row, label, double weight) except -1:
        cdef Py_ssize_t i, k = self._slot_of(label, row)
        if weight == 0:
            return 0
        if self.warm_up is not None:
            self.warm_up.make_room(row.nnz + self.wild.n_never_zero)
        with nogil:
            self.count_row(row)
            row = self.wild.observe(row)
            for i in range(self.wild.n_restarted):
                self.models.form.restart(self.wild.restarted[i])
                if self.warm_up is not None:
                    self.warm_up.restart(self.wild.restarted[i])
            self.models.learn(row, k, weight)
            if self.warm_up is not None:
                self.warm_up.hold(row, k, weight)
            self.count += 1
        return self._catch_up()

    def learn_one(self, x, label, double weight):
        with self.lock:
            self._catch_up()
            self._learn(self.admit(x), label, weight)
        self.announce()

    def learn_many(self, Batch batch, list labels, w):
        protocol.check_names(self.settings.penalty, "inputs", batch.names)
        self.learn_runs(batch.labelled(labels, w))

    cdef Py_ssize_t longest_run(self, Batch batch) except -1:
        self._catch_up()
        return batch.n_rows

    cdef int learn_run(self, Batch batch) except -1:
        cdef Py_ssize_t i
        for i in range(self.rows.n_rows):
            self._learn(
                self.rows.row(i), batch.targets[batch.start + i], batch.weights[batch.start + i]
            )
        return 0

    # Predicting

    cdef double[::1] _decode(self, Row row):
        """The classes' log probabilities, up to a constant, until the next call."""
        with nogil:
            self.models.decode(self.wild.tamed(row))
        return self.models.decoder.scores[:self.classes.width]

    def best_one(self, x):
        cdef Row row
        with self.lock:
            self._catch_up()
            row = self.read(x)
            return self.classes.name(_best(self._decode(row))) if self.classes.width else None

    def scores_one(self, x):
        """The classes' log probabilities, up to a constant, and the classes."""
        cdef Row row
        with self.lock:
            self._catch_up()
            row = self.read(x)
            return np.array(self._decode(row) if self.classes.width else ()), self.classes.names()

    def scores_many(self, Batch batch, bint best_only):
        """As `scores_one`, or with `best_only` one column of the best classes' positions."""
        with self.lock:
            names = self.classes.names()
        runs = self.answer_runs(batch, (len(names), best_only))
        return np.vstack([np.zeros((0, 1 if best_only else len(names))), *runs]), names

    cdef object answer_run(self, Batch batch, question):
        cdef Py_ssize_t i, n = question[0]
        cdef bint best_only = question[1]
        cdef double[:, ::1] out = np.zeros((self.rows.n_rows, 1 if best_only else n))
        cdef double[::1] scores
        self._catch_up()
        for i in range(self.rows.n_rows if n else 0):
            scores = self._decode(self.rows.row(i))[:n]
            if best_only:
                out[i, 0] = _best(scores)
            else:
                out[i, :] = scores
        return np.asarray(out)

    def codewords(self):
        with self.lock:
            return self._codewords()

    cdef dict _codewords(self):
        code = () if self.models is None else self.models.decoder.parts()[0]
        return dict(zip(self.classes.names(), code))

    def weights(self):
        """The bit models' weights, by slot and bit."""
        with self.lock:
            return np.zeros((0, 0)) if self.models is None else self.models.form.coefficients()[0]

    # Copies

    def merge(self, list others):
        """Take in what these states, which nobody else holds, have added to copies of this one."""
        cdef CodeState other
        others = [other for other in others if other.classes.width]
        with self.lock:
            words = self._codewords()
            for other in others:
                other._catch_up()
                for label, word in other._codewords().items():
                    agreed = np.array_equal(words.setdefault(label, word), word)
                    if not agreed or other.warm_up is not None or not (self.taxonomy or self.count):
                        raise NotImplementedError(
                            "these OutputCodeClassifier models cannot be merged, because their "
                            "codes differ: give a taxonomy, or copy one that is past its warm-up"
                        )
            if others:
                self._merge(others, words)

    cdef int _merge(self, list others, dict words) except -1:
        cdef CodeState other
        if self.models is None:
            self._begin()
        names = dict.fromkeys([name for other in others for name in other.features.names()])
        names = [name for name in names if self.features.find(name) < 0]
        if names := names[:self.max_features - len(self.features)]:
            self._enrol(names, ())
        cdef NameIndex classes = NameIndex()
        for label in words:
            classes.add(label)
        before = grown(self.models.decoder.parts()[1], len(words))
        counts, count = before.copy(), self.count
        for other in others:
            slots = other.classes.slots_in(classes)
            counts[slots] += other.models.decoder.parts()[1] - before[slots]
            count += other.count - self.count
        cdef BitModels models = BitModels.load(
            Fields(self.models.dump()), self._new_form(), None, self.n_bits
        )
        models.catch_up()
        models.use(Decoder(np.array(list(words.values())), np.maximum(counts, 0)))
        bits = np.arange(models.form.n_outputs)
        pool(models.form, [
            (other.models.form, other.features.slots_in(self.features), bits) for other in others
        ])
        self.models, self.classes, self.count, self.warm_up = models, classes, count, None
        return self.merge_reading(others)

    cpdef dict dump(self):
        fields = RowState.dump(self) | {
            "classes": self.classes.names(),
            "seed": self.seed,
            "begun": self.models is not None,
        }
        if self.models is None:
            return fields
        fields |= self.models.dump() | {"book": self.book.copy(), "count": self.count}
        return fields | ({"next_code": 0} if self.warm_up is None else self.warm_up.dump())

    cpdef int load(self, fields) except -1:
        RowState.load(self, fields)
        self.seed = fields.integer("seed", 0, 2**64 - 1)
        for label in fields.names("classes"):
            self.classes.add(label)
        n = len(self.classes)
        if not fields.flag("begun"):
            fields.require(n + self.features.width == 0, "begun", "is false, but there are names")
            return 0
        self.models = BitModels.load(fields, self._new_form(), n, self.n_bits)
        shape = len(self.listed), self.models.form.n_outputs if self.listed else 0
        self.book = fields.array("book", shape, np.int8, low=-1, high=1)
        self.count = fields.integer("count")
        if fields.integer("next_code"):
            self.warm_up = self._new_warm_up()
            self.warm_up.load(fields, self.count, n)
        return 0


cdef Py_ssize_t _best(const double[::1] scores) noexcept:
    cdef Py_ssize_t k, best = 0
    for k in range(scores.shape[0]):
        if scores[k] > scores[best]:
            best = k
    return best
