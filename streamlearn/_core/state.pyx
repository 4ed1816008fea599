"""The base of every learner's Cython state: its lock, its export, and the way in for rows."""

from libc.stdint cimport int64_t

from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row, RowBlock

import numpy as np

from streamlearn._core.fields import FORMAT_VERSION, Fields
from streamlearn._core.interrupts import uninterrupted
from streamlearn._core.lock import Lock


cdef class State:
    """All that a learner has learned. `def` methods take the lock, and `cdef` ones expect it.

    An exception can land wherever Python code runs or memory is allocated, and a signal handler
    may export the state there. So a change is first prepared, in locals and spare capacity, and
    then committed by plain assignments and `nogil` kernels. `dump` changes nothing.
    """

    def __cinit__(self):
        self.lock = Lock()

    def export(self):
        """A copy, as nested dicts of arrays, plain values and lists of names."""
        with self.lock.reentrant:
            return self.dump()

    def restore(self, exported, int version=FORMAT_VERSION):
        """Fill a new state from an export. If this raises, the state must be thrown away."""
        with self.lock:
            self.load(Fields(exported, version=version))

    cdef dict dump(self):
        raise NotImplementedError

    cdef int load(self, fields) except -1:
        raise NotImplementedError


cdef class RowState(State):
    """A state that takes rows of named numbers.

    `read` and its kin change nothing and leave out unknown features. `admit` and its kin check
    the sample and then give new features their slots, so check the target first. Both leave
    their rows in `self.rows`, valid until the next call. A batch goes through `learn_runs` or
    `answer_runs`, which hand each run to the subclass and free the lock between two runs.

    Past `max_features`, the least useful features make way for new ones. If `refusal` is given,
    the sample is refused with that advice instead. Other keywords are those of `RowBlock`.

    A run's features all get their slots before its first step, so a kernel reads `row.width`.
    A subclass that sets `grows_in_step` has a new run begun wherever the width changes.
    """

    def __init__(self, Py_ssize_t max_features, str refusal=None, **reading):
        self.features = NameIndex()
        self.rows = RowBlock(self.features, **reading)
        self.max_features = max_features
        self.refusal = refusal

    cdef int reserve(self, Py_ssize_t width) except -1:
        """Grow the buffers to hold at least this many slots."""
        raise NotImplementedError

    cdef object usefulness(self):
        """An array with a score for each slot. The lowest are evicted first."""
        raise NotImplementedError

    cdef int forget(self, slots) except -1:
        """Reset these slots, which are about to lose their names, to those of a new feature."""
        raise NotImplementedError

    cdef dict dump(self):
        return {"features": self.features.export()}

    cdef int load(self, fields) except -1:
        self.features.restore(fields.section("features"))
        fields.require(self.features.width <= self.max_features, "features", "exceed their cap")
        self.reserve(self.features.width)
        return 0

    cdef Row read(self, x) except *:
        self.rows.clear()
        self.rows.append(x)
        return self.rows.row(0)

    cdef Row admit(self, x) except *:
        self.read(x)
        if self.rows.unknown:
            self._check_room(len(self.rows.unknown))
            with uninterrupted:
                self._enrol(self.rows.unknown, _slots_read(self, len(self.rows.unknown)))
            self.read(x)
        return self.rows.row(0)

    cdef int read_all(self, tuple samples) except -1:
        self.rows.clear()
        for x in samples:
            self.rows.append(x)
        return 0

    cdef int admit_all(self, tuple samples) except -1:
        self.read_all(samples)
        if self.rows.unknown:
            names = list(dict.fromkeys(self.rows.unknown))
            self._check_room(len(names))
            with uninterrupted:
                self._enrol(names, _slots_read(self, len(names)))
            self.read_all(samples)
        return 0

    cdef int learn_runs(self, Batch batch) except -1:
        """The loop behind every `learn_many`. The batch carries its targets and weights."""
        while batch.advance():
            with self.lock, uninterrupted:
                batch.stop = min(batch.stop, batch.start + self.longest_run(batch) * batch.group)
                self.admit_run(batch)
                self.learn_run(batch)
        return 0

    cdef Py_ssize_t longest_run(self, Batch batch) except -1:
        """How many samples, from `batch.start` on, may be admitted together."""
        return batch.n_rows

    cdef int learn_run(self, Batch batch) except -1:
        """Learn `self.rows`, which are the batch's rows from `batch.start` on."""
        raise NotImplementedError

    cdef list answer_runs(self, Batch batch, question):
        """The loop behind every other batch verb. Another thread may learn between two runs."""
        cdef list answers = []
        while batch.advance():
            with self.lock:
                self.read_run(batch)
                answers.append(self.answer_run(batch, question))
        return answers

    cdef object answer_run(self, Batch batch, question):
        """Answer for `self.rows`. `question` is whatever the verb passed to `answer_runs`."""
        raise NotImplementedError

    cdef Py_ssize_t read_run(self, Batch batch) except -1:
        cdef Py_ssize_t row
        self._begin_run(batch, False)
        self._resolve(batch, batch.start, batch.stop)
        for row in range(batch.stop - batch.start):
            self.rows.note_size(row)
        self.rows.append_run(batch)
        return self.rows.n_rows

    cdef Py_ssize_t admit_run(self, Batch batch) except -1:
        """Admit features sample by sample, exactly as a loop of `admit` would."""
        cdef Py_ssize_t row, first = batch.start, last
        cdef list new
        self._begin_run(batch, True)
        while first < batch.stop:
            last = first + batch.group
            new = self._resolve(batch, first, last)
            if new:
                crowded = len(self.features) + len(new) > self.max_features
                if (crowded or self.grows_in_step) and first > batch.start:
                    batch.stop = first  # the earlier rows must be learned first
                    break
                self._check_room(len(new))
                self._enrol(new, _slots_in_use(batch, first, last, self.rows) if crowded else ())
                if crowded:
                    self._begin_run(batch, False)
                self._resolve(batch, first, last)
            for row in range(first, last):
                self.rows.note_size(row - batch.start)
            first = last
        self.rows.append_run(batch)
        return self.rows.n_rows

    cdef int _begin_run(self, Batch batch, bint learning) except -1:
        cdef Py_ssize_t row, longest = 0
        if batch.evictions < 0:
            batch.check(self.rows.largest, self.rows.counts)
        if batch.evictions != self.features.evictions:
            batch.evictions = self.features.evictions
            batch.unresolved = len(batch.names)
            batch.slots = np.full(len(batch.names), -1, np.int32)
        if learning and batch.start == 0 and self.refusal is not None:
            self._check_room(len(self._resolve(batch, 0, batch.n_rows)))
        for row in range(batch.start, batch.stop):
            longest = max(longest, batch.starts[row + 1] - batch.starts[row])
        self.rows.clear()
        self.rows.reserve(
            batch.stop - batch.start, batch.starts[batch.stop] - batch.starts[batch.start], longest
        )
        return 0

    cdef list _resolve(self, Batch batch, Py_ssize_t start, Py_ssize_t stop):
        """Find the slots of the columns that these rows use; return the names that have none."""
        cdef Py_ssize_t row
        cdef int64_t entry
        cdef int column
        cdef dict new = {}
        for row in range(start, stop):
            if not batch.unresolved:
                break
            for entry in range(batch.starts[row], batch.starts[row + 1]):
                column = batch.column(row, entry)
                if batch.slots[column] >= 0:
                    continue
                if self.rows.names_zeros or self.rows.is_entry(batch.values[entry]):
                    name = batch.names[column]
                    batch.slots[column] = self.features.find(name)
                    if batch.slots[column] < 0:
                        new[name] = None
                    else:
                        batch.unresolved -= 1
        return list(new)

    cdef int _check_room(self, Py_ssize_t n_new) except -1:
        cdef Py_ssize_t total = len(self.features) + n_new
        if self.refusal is not None and total > self.max_features:
            raise ValueError(
                f"{total} features are more than the {self.max_features} that this model can "
                f"hold: {self.refusal}"
            )
        return 0

    cdef int _enrol(self, list names, in_use) except -1:
        """Give new names their slots, evicting none of those `in_use` by the same sample."""
        cdef Py_ssize_t excess = len(self.features) + len(names) - self.max_features
        if excess > 0:
            idle = np.setdiff1d(self.features.slots(), in_use)
            ranking = np.argsort(np.asarray(self.usefulness())[idle], kind="stable")
            # A tenth at a time, so that the ranking costs little a sample.
            evicted = np.sort(idle[ranking[:max(excess, self.max_features // 10)]])
            if len(evicted):
                self.forget(evicted)
                self.features.evict(evicted)
            if len(evicted) < excess:
                names = self.features.fitting(names, self.max_features - len(self.features))
        if type(self.features) is not NameIndex:  # a subclass has no plans of its own yet
            self.reserve(max(self.features.width, len(self.features) + len(names)))
            return self.features.add_all(names)
        plan = self.features.plan(names)
        self.reserve(max(self.features.width, len(self.features) + len(names)))
        self.features.enrol(plan)
        return 0


cdef object _slots_read(RowState state, Py_ssize_t n_new):
    """The slots of the rows just read, which only an eviction needs."""
    if len(state.features) + n_new <= state.max_features:
        return ()
    return state.rows.slots[:state.rows.starts[state.rows.n_rows]]


cdef list _slots_in_use(Batch batch, Py_ssize_t start, Py_ssize_t stop, RowBlock rows):
    cdef Py_ssize_t row
    cdef int64_t entry
    return [
        batch.slots[batch.column(row, entry)]
        for row in range(start, stop)
        for entry in range(batch.starts[row], batch.starts[row + 1])
        if rows.is_entry(batch.values[entry])
    ]
