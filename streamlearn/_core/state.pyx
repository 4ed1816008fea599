"""The base of every learner's Cython state: its lock, its export, and the way in for rows."""

from libc.stdint cimport int64_t

from streamlearn._core.batch cimport Batch
from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row, RowBlock

import warnings

import numpy as np

from streamlearn._core import notices
from streamlearn._core.categories import Category
from streamlearn._core.eviction import least_useful
from streamlearn._core.fields import Fields
from streamlearn._core.layout import Axis
from streamlearn._core.lock import Lock

cdef Py_ssize_t STALE = 2**31 - 1  # a count of evictions that makes a batch find its slots again


cdef class State(Part):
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

    def restore(self, exported):
        """Fill a new state from an export. If this raises, the state must be thrown away."""
        with self.lock:
            self.load(Fields(exported))


cdef class RowState(State):
    """A state that takes rows of named numbers.

    `read` and its kin change nothing and leave out unknown features. `admit` and its kin check
    the sample and then give new features their slots, so check the target first. Both leave
    their rows in `self.rows`, valid until the next call. A batch goes through `learn_runs` or
    `answer_runs`, which hand each run to the subclass and free the lock between two runs.

    Past `max_features`, the least useful features make way for new ones. If `refusal` is given,
    the sample is refused with that advice instead. `nominal` is the learner's
    `nominal_attributes`, or False for none, and other keywords are those of `RowBlock`.

    A subclass may set `ranges` and `guard`, and list them in its own fields or in a child's. Its
    step shows each row to them and to `count_row`. A `learn_one` ends with `announce`, which tells
    what they have found.

    A run's features all get their slots before its first step, so a kernel reads `row.width`.
    A subclass that sets `grows_in_step` has a new run begun wherever the width changes.
    """

    FIELDS = (Axis("slots", "features.width"),)

    def __init__(self, Py_ssize_t max_features, str refusal=None, nominal=False, **reading):
        self.features = FeatureIndex(nominal)
        self.rows = RowBlock(self.features, **reading)
        self._idle_readers, self._id_columns = [], []
        self.max_features = max_features
        self.refusal = refusal

    cdef int reserve(self, Py_ssize_t width) except -1:
        """Grow the buffers to hold at least this many slots."""
        return self.grow("slots", width)

    cdef object usefulness(self):
        """An array with a score for each slot. The lowest are evicted first."""
        raise NotImplementedError

    cdef int forget(self, slots) except -1:
        """Reset these slots, which are about to lose their names, to those of a new feature.

        It resets all of them, or raises and resets none.
        """
        return self.clear("slots", slots)

    cdef int evict(self, slots) except -1:
        """Drop these features, ascending: all or none. `forget` is the last that may raise."""
        plan = self.features.plan_eviction(slots)
        self.forget(slots)
        self.features.expel(plan)
        return 0

    cpdef dict dump(self):
        return {"features": self.features.export()} | Part.dump(self)

    cpdef int load(self, fields) except -1:
        self.features.restore(fields.section("features"))
        fields.require(self.features.width <= self.max_features, "features", "exceed their cap")
        self.reserve(self.features.width)
        return Part.load(self, fields)

    cdef int merge_reading(self, list others) except -1:
        """Take in what copies know of their features, whose names have been added here."""
        self.rows.index.merge([other.features for other in others])
        if self.ranges is not None:
            self.ranges.grow("slots", self.features.width)
            self.ranges.merge([(o.ranges, o.features.slots_in(self.features)) for o in others])
        return 0

    def wild_counts(self):
        cdef dict found = {}
        with self.lock.shared:
            for part in self.ranges, self.guard:
                counts = () if part is None else part.counts()
                for at in np.flatnonzero(counts).tolist():
                    name = self.target_name(at) if part is self.guard else self.features.name(at)
                    found[name] = found.get(name, 0) + int(counts[at])
        return found

    cdef object target_name(self, Py_ssize_t k):
        return "target"

    cdef int announce(self) except -1:
        """Warn of what the last steps found. Call it after their commit, without the lock."""
        if not (
            self._untallied or self._id_columns
            or self.ranges is not None and self.ranges.filled_slot >= 0
            or self.guard is not None and self.guard.untold_target >= 0
        ):
            return 0
        with self.lock:
            if self._untallied:
                untallied, self._untallied = self._untallied, None
                self._id_columns += self.rows.index.tally(untallied[0], untallied[1])
            ids, self._id_columns = self._id_columns, []
            messages = notices.of_ids(ids) if ids else []
            found = self.ranges and self.ranges.take_fill_value()
            if found:
                messages.append(notices.of_fill_value(self.features.name(found[0]), found[1]))
            found = self.guard and self.guard.take_set_aside()
            if found:
                messages.append(notices.of_target(self.target_name(found[0]), found[1]))
        for message in messages:
            warnings.warn(message, stacklevel=2)
        return 0

    cdef void count_row(self, Row row) noexcept nogil:
        """A step calls this for each row that it learns. See `Presence`."""
        self.rows.index.presence.observe(row.nnz, row.slots, row.values)

    cdef RowBlock borrow_reader(self):
        """A reader of this thread's own, for a query under `lock.shared`."""
        return self._idle_readers.pop() if self._idle_readers else self.rows.twin()

    cdef void return_reader(self, RowBlock rows) noexcept:
        self._idle_readers.append(rows)

    cdef Row read(self, x) except *:
        return self.rows.read(x)

    cdef Row admit(self, x) except *:
        self.rows.read(x)
        if (
            self.rows.unknown or self.rows.first_numbers or self.rows.index.watches()
            or self.rows.array_width and self.rows.array_width != self.rows.index.array_width
        ):
            _admit_read(self, (x,))
        return self.rows.row(0)

    cdef int read_all(self, tuple samples) except -1:
        self.rows.clear()
        for x in samples:
            self.rows.append(x)
        return 0

    cdef int admit_all(self, tuple samples) except -1:
        self.read_all(samples)
        return _admit_read(self, samples)

    cdef int learn_runs(self, Batch batch) except -1:
        """The loop behind every `learn_many`. The batch carries its targets and weights."""
        while batch.advance():
            with self.lock:
                batch.stop = min(batch.stop, batch.start + self.longest_run(batch) * batch.group)
                self.admit_run(batch)
                self.learn_run(batch)
        return self.announce()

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
        return self.rows.read_run(batch)

    cdef Py_ssize_t admit_run(self, Batch batch) except -1:
        """Admit features sample by sample, exactly as a loop of `admit` would."""
        self.rows.begin_run(batch)
        if batch.start == 0 and self.refusal is not None:
            _check_room_for_batch(self, batch)
        _admit_samples(self, batch)
        if batch.array_width:
            self.rows.index.array_width = batch.array_width
        self.rows.append_run(batch)
        return self.rows.n_rows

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
            # A tenth at a time, so that the ranking costs little a sample.
            n = max(excess, self.max_features // 10)
            evicted = least_useful(n, self.usefulness(), self.features.slots(), in_use)
            if len(evicted):
                self.evict(evicted)
            if len(evicted) < excess:
                names = self.features.fitting(names, self.max_features - len(self.features))
        plan = self.features.plan(names)
        self.reserve(max(self.features.width, len(self.features) + len(names)))
        self.features.enrol(plan)
        return 0


cdef class _Rehearsal(RowState):
    """Admits a batch's features to a copy of an index, to see whether they will fit."""

    cdef int reserve(self, Py_ssize_t width) except -1:
        return 0


cdef int _admit_read(RowState state, tuple samples) except -1:
    """Give slots to the new features of the samples just read, and read them again if any."""
    cdef RowBlock rows = state.rows
    cdef FeatureIndex index = rows.index
    cdef list new = rows.unknown, left_out = []
    cdef Py_ssize_t slot, entry
    if new and len(samples) > 1:
        new = list(dict.fromkeys(new))
    if new:
        new, left_out = index.without_ids(new)
    state._check_room(len(new))
    if new and not index.count:
        index.note_first_columns(() if isinstance(samples[0], np.ndarray) else samples[0].keys())
    if new:
        state._enrol(new, _slots_read(state, len(new)))
    if rows.array_width:
        index.array_width = rows.array_width
    if new:
        state.read_all(samples)
    for slot in rows.first_numbers:
        index.note_number(slot)
    if index.watches() or left_out:
        slots = [rows.slots[entry] for entry in range(rows.starts[rows.n_rows])]
        state._untallied = slots, left_out
    return 0


cdef int _admit_samples(RowState state, Batch batch) except -1:
    """Give slots to the features of the batch's run. It is cut short where it must be."""
    cdef RowBlock rows = state.rows
    cdef FeatureIndex index = rows.index
    cdef Py_ssize_t row, first = batch.start, last
    cdef list new, left_out
    cdef bint crowded, stands_alone, any_left_out = False
    while first < batch.stop:
        last = first + batch.group
        new = rows.resolve(batch, first, last)
        stands_alone = rows.may_omit(batch, first, last)
        if stands_alone and first > batch.start:
            batch.stop = first
            break
        new, left_out = index.without_ids(new) if new else (new, [])
        if new:
            crowded = len(index) + len(new) > state.max_features
            if (crowded or state.grows_in_step or any_left_out) and first > batch.start:
                batch.stop = first  # the earlier rows must be learned first
                break
            state._check_room(len(new))
            if not index.count:
                index.note_first_columns(_columns_of(batch, first))
            state._enrol(new, _slots_in_use(batch, first, last, rows) if crowded else ())
            if crowded:
                rows.begin_run(batch)
            rows.resolve(batch, first, last)
        if not index.knows_every_kind() or index.watches() or left_out:
            any_left_out |= len(left_out) > 0
            _note_columns(state, batch, first, last, left_out)
        for row in range(first, last):
            rows.note_size(row - batch.start)
        first = last
        if stands_alone:
            batch.stop = last
    return 0


cdef object _columns_of(Batch batch, Py_ssize_t row):
    cdef int64_t entry
    if batch.frame_columns is not None:
        return batch.frame_columns
    return [
        batch.names[batch.column(row, entry)]
        for entry in range(batch.starts[row], batch.starts[row + 1])
    ]


cdef int _note_columns(
    RowState state, Batch batch, Py_ssize_t start, Py_ssize_t stop, list left_out
) except -1:
    """Record which of a sample's columns held numbers, and count its categories."""
    cdef FeatureIndex index = state.rows.index
    cdef list slots = [] if index.watches() or left_out else None
    cdef Py_ssize_t row
    cdef int64_t entry
    cdef int slot
    for row in range(start, stop):
        for entry in range(batch.starts[row], batch.starts[row + 1]):
            slot = batch.slots[batch.column(row, entry)]
            if slot >= 0 and index.column_ids[slot] < 0:
                if batch.values[entry] == batch.values[entry]:
                    index.note_number(slot)
            elif slot >= 0 and slots is not None:
                slots.append(slot)
    if slots is not None:
        state._id_columns += index.tally(slots, left_out)
    return 0


cdef int _check_room_for_batch(RowState state, Batch batch) except -1:
    cdef Py_ssize_t n_new = len(state.rows.resolve(batch, 0, batch.n_rows)), stop = batch.stop
    if len(state.features) + n_new <= state.max_features or not (
        state.rows.index.is_sparing or any([type(name) is Category for name in batch.names])
    ):
        return state._check_room(n_new)
    cdef RowState copy = _Rehearsal(  # the values of an id need no room
        state.max_features, state.refusal, state.rows.index.nominal,
        keeps_missing=state.rows.keeps_missing, names_zeros=state.rows.names_zeros,
    )
    copy.rows.index.is_sparing = state.rows.index.is_sparing
    copy.features.restore(Fields(state.features.export()))
    batch.stop, batch.evictions = 0, STALE
    try:
        while batch.stop < batch.n_rows:
            batch.start, batch.stop = batch.stop, min(batch.stop + 64 * batch.group, batch.n_rows)
            copy.rows.begin_run(batch)
            _admit_samples(copy, batch)
    finally:
        batch.start, batch.stop, batch.evictions = 0, stop, STALE
    return state.rows.begin_run(batch)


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
