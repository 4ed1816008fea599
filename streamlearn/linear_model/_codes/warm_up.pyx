"""Learns a code from the first rows, afresh each time they have grown fourfold."""

cimport cython
from libc.math cimport NAN

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.linear_model._codes.bits cimport BitModels
from streamlearn.linear_model._codes.decoder cimport Decoder
from streamlearn.linear_model._sparse.gradient_form cimport GradientForm

import numpy as np
from scipy import sparse

from streamlearn._core.arrays import capacity_for, grown
from streamlearn.linear_model._codes import codebook
from streamlearn.linear_model._codes.decoder import learn_columns

# Codes are due from the first count of rows to the last, or until about this many values are held.
cdef Py_ssize_t FIRST_CODE = 16, LAST_CODE = 4096, MOST_VALUES = 900_000

cdef enum:
    LENGTH, CLASS, WEIGHT


@cython.final
cdef class WarmUp:
    """The work is spread over the last eighth of the rows before a code is `due`.

    In the first half of those, the code is learned from the rows before them. In the second, its
    bit models learn all the rows held. How far each has come depends on the count of rows alone.
    """

    def __init__(self, settings, NameIndex features, n_bits, seed):
        self.settings, self.features, self.n_bits, self.seed = settings, features, n_bits, seed
        self.due = FIRST_CODE
        self.heads, self.starts = np.zeros((0, 3)), np.zeros(1, np.intp)
        self.slots, self.values = np.zeros(1, np.int32), np.zeros(1)

    cdef int make_room(self, Py_ssize_t nnz) except -1:
        cdef Py_ssize_t size = self.starts[self.count] + nnz
        if self.count == self.heads.shape[0]:
            self.starts = grown(self.starts, capacity_for(self.count) + 1)
            self.heads = grown(self.heads, capacity_for(self.count), 3)
        if size >= self.values.shape[0]:
            self.slots = grown(self.slots, capacity_for(size))
            self.values = grown(self.values, capacity_for(size))
        return 0

    cdef void hold(self, Row row, Py_ssize_t k, double weight) noexcept nogil:
        cdef Py_ssize_t i, first = self.starts[self.count]
        cdef double* head = &self.heads[self.count, 0]
        head[LENGTH], head[CLASS], head[WEIGHT] = row.nnz, k, weight
        for i in range(row.nnz):
            self.slots[first + i], self.values[first + i] = row.slots[i], row.values[i]
        self.count += 1
        self.starts[self.count] = first + row.nnz
        if first + row.nnz > MOST_VALUES and self.count <= _start(self):
            self.due = min(self.due, self.count * 8 // 7 + 3)

    cdef void restart(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.starts[self.count]):
            if self.slots[i] == slot:
                self.values[i] = NAN
        self.has_profiles = False
        if self.successor is not None and slot < self.successor.form.width:
            self.successor.form.restart(slot)

    cdef BitModels advance(self, Py_ssize_t n_classes):
        """Do the work that these rows call for. Return the new bit models, if they are due."""
        cdef Py_ssize_t span = self.due - _start(self), done = self.count - _start(self)
        if done <= 0:
            return None
        if self.successor is None:
            _learn_code(self, min(2.0 * done / span, 1))
        if self.successor is not None:
            _replay(self, self.count * (2 * done - span) // span)
        if self.count < self.due:
            return None
        _add_classes(self, n_classes, _row(self, self.count - 1))
        return self.successor

    cdef bint begin_again(self) noexcept:
        """Turn to the next code, and say whether there is one."""
        self.code = self.profiles = self.successor = None
        self.has_profiles, self.n_columns, self.n_replayed = False, 0, 0
        self.due *= 4
        return self.count < LAST_CODE and self.starts[self.count] <= MOST_VALUES

    def dump(self):
        dumped = {
            "next_code": self.due,
            "heads": np.array(self.heads[:self.count]),
            "slots": np.array(self.slots[:self.starts[self.count]]),
            "values": np.array(self.values[:self.starts[self.count]]),
        }
        if self.successor is not None:
            return dumped | {"successor": self.successor.dump(), "n_replayed": self.n_replayed}
        if self.code is not None:
            return dumped | {"draft": self.code.copy(), "n_columns": self.n_columns}
        return dumped

    def load(self, fields, Py_ssize_t count, Py_ssize_t n_classes):
        cdef Py_ssize_t width = self.features.width
        self.count, self.due = count, fields.integer("next_code", max(count, 3), 4 * LAST_CODE)
        heads = fields.array("heads", (count, 3), low=0)
        sound = (heads[:, :WEIGHT] % 1 == 0).all() and heads[:, WEIGHT].all()
        sound = sound and (heads[:, CLASS] < n_classes).all() and (heads[:, LENGTH] <= width).all()
        fields.require(sound, "heads", "are out of range")
        lengths = heads[:, LENGTH].astype(np.intp)
        self.heads, self.starts = heads, np.append(0, lengths.cumsum())
        slots = fields.array("slots", (self.starts[count],), np.int32, low=0, high=width - 1)
        rows = np.repeat(np.arange(count), lengths)
        fields.require((np.diff(rows * width + slots) > 0).all(), "slots", "are out of order")
        self.slots = np.append(slots, np.int32(0))
        self.values = np.append(fields.array("values", (len(slots),), missing=True), 0)
        if "successor" in fields:
            form = GradientForm(self.settings, self.features, None)
            self.successor = BitModels.load(fields.section("successor"), form, None, self.n_bits)
            fits = self.successor.decoder.n_classes <= n_classes
            fields.require(fits, "successor", "has too many classes")
            self.n_replayed = fields.integer("n_replayed", 0, count)
        elif "draft" in fields:
            fields.require(count > _start(self), "draft", "is early")
            self.code = fields.array("draft", _blank_code(self).shape, np.int8, low=-1, high=1)
            self.n_columns = fields.integer("n_columns", 0, self.code.shape[1])


cdef inline Py_ssize_t _start(WarmUp self) noexcept nogil:
    return self.due - max(self.due // 8, 2)


cdef inline Row _row(WarmUp self, Py_ssize_t i) noexcept:
    cdef Py_ssize_t first = self.starts[i], width = self.features.width
    return Row(self.starts[i + 1] - first, &self.slots[first], &self.values[first], width, width)


cdef object _rng(WarmUp self, Py_ssize_t step):
    return np.random.default_rng([self.seed, self.due, self.successor is None, step])


cdef object _blank_code(WarmUp self):
    n = int(np.max(self.heads[:_start(self), CLASS])) + 1
    return np.zeros((n, self.n_bits or codebook.default_bits(n)), np.int8)


cdef int _learn_code(WarmUp self, double share) except -1:
    """Up to this share of its columns."""
    cdef Py_ssize_t n = _start(self), end = self.starts[n], stop
    code = _blank_code(self) if self.code is None else self.code.copy()
    stop = int(np.ceil(share * code.shape[1]))
    if stop > self.n_columns:
        if not self.has_profiles:
            slots = np.array(self.slots[:end])
            parts = np.array(self.values[:end]), slots, np.array(self.starts[:n + 1])
            rows = sparse.csr_array(parts, (n, slots.max(initial=0) + 1))
            classes = np.asarray(self.heads)[:n, CLASS].astype(np.intp)
            self.profiles = codebook.sample_profiles(rows, classes, len(code))
            self.has_profiles = True
        learn_columns(self.profiles, code, self.n_columns, stop, _rng(self, stop))
        self.code, self.n_columns = code, stop
    if stop == code.shape[1]:
        decoder = Decoder(codebook.distinct(code, _rng(self, 0)), np.zeros(len(code)))
        self.successor = BitModels(GradientForm(self.settings, self.features, None), decoder)
    return 0


cdef int _replay(WarmUp self, Py_ssize_t stop) except -1:
    cdef const double* head
    while self.n_replayed < stop:
        head = &self.heads[self.n_replayed, 0]
        self.successor.catch_up()
        _add_classes(self, <Py_ssize_t>head[CLASS] + 1, _row(self, self.n_replayed))
        self.successor.learn(_row(self, self.n_replayed), head[CLASS], head[WEIGHT])
        self.n_replayed += 1
    return 0


cdef int _add_classes(WarmUp self, Py_ssize_t n_classes, Row row) except -1:
    """Those that came too late for the new code."""
    cdef Py_ssize_t k
    for k in range(self.successor.decoder.n_classes, n_classes):
        self.successor.catch_up()
        decoder, word = self.successor.invent(row, 0, _rng(self, k))
        self.successor.use(decoder)
        decoder.append(word)
    return 0
