"""The map between the user's names (features, classes, words) and array positions."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport Py_EQ, PyObject, PyObject_RichCompareBool
from libc.stdint cimport uint32_t, uint64_t

from streamlearn._core.simd cimport sl_prefetch

import numbers

import numpy as np

from streamlearn._core.arrays import grown

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15  # spreads consecutive hashes evenly
cdef enum:
    STRETCH = 32  # names whose memory is fetched together


def _rank(name):
    """A sort key for names that cannot be compared with each other."""
    if isinstance(name, str):
        return 1, name
    if isinstance(name, numbers.Real):
        return 0, name
    return 2, repr(name)


cdef list _ranked(list names):
    for name in names:
        if type(name) is not type(names[0]) or type(name) is not str and type(name) is not int:
            return sorted(names, key=_rank)
    return sorted(names)


@cython.final
cdef class Plan:
    """New names that an index is ready to take."""

    cdef list names
    cdef list turns  # their positions, in the order in which they get slots
    cdef bytearray tags


@cython.final
cdef class Eviction:
    """All that an index needs to drop some names."""

    cdef const unsigned char[::1] leaving  # by slot
    cdef list free
    cdef list slots, tags  # of the names that leave


cdef class NameIndex:
    """Gives each name a slot below `width`. The slot of an evicted name is used again.

    Names match as a dict's keys do. But a dict that has outgrown the cache waits for memory three
    times a name, and cannot be told what is coming, so this is a table with linear probing.
    """

    def __cinit__(self):
        self._names = []
        self._free = []
        self.order = np.zeros(0, np.int32)
        _make_room(self, 1)

    def __len__(self):
        return self.count

    def names(self):
        """The names, in order of arrival."""
        cdef Py_ssize_t i
        return [self._names[self.order[i]] for i in range(self.count)]

    def slots(self):
        """The slots of `names()`."""
        return np.array(self.order[:self.count])

    def slots_in(self, NameIndex other):
        """For each slot here, the slot that its name has in the other index, or -1."""
        cdef int[::1] found = np.full(self.width + 1, -1, np.int32)
        other.find_all(self._names, &self.order[0], self.count, &found[0])
        return np.array(found[:self.width], np.intp)

    cpdef Py_ssize_t find(self, name) except -2:
        """The slot of a name, or -1."""
        return _probe(self, name, _tag(name))

    cdef int find_all(self, list names, const int* picks, Py_ssize_t n, int* slots) except -1:
        """`slots[i] = find(names[i])` for each i in `picks`, with the waits for memory shared."""
        cdef uint32_t[STRETCH] tags
        cdef Py_ssize_t i, size
        while n:
            size = min(n, STRETCH)
            for i in range(size):
                tags[i] = _tag(<object>PyList_GET_ITEM(names, picks[i]))
                sl_prefetch(&self._table[tags[i] >> self._shift])
            for i in range(size):
                prefetch_name(self._table[tags[i] >> self._shift].name)
            for i in range(size):
                slots[picks[i]] = _probe(self, <object>PyList_GET_ITEM(names, picks[i]), tags[i])
            picks += size
            n -= size
        return 0

    cpdef object name(self, Py_ssize_t slot):
        if not 0 <= slot < self.width:
            raise IndexError(f"no slot {slot}")
        return self._names[slot]

    cpdef Py_ssize_t add(self, name) except -1:
        """The slot of a name, which is given one if it is new."""
        cdef uint32_t tag = _tag(name)
        cdef int slot = _probe(self, name, tag)
        if slot < 0:
            _make_room(self, self.count + 1)
            if len(self._names) == self.width:
                self._names.append(None)
            slot = self.order[self.count] = _claim(self, name)
            _insert(self, Entry(<PyObject*>name, tag, slot))
            self.count += 1
        return slot

    cpdef int add_all(self, list names) except -1:
        """Add new, distinct names. Their slots, and so all rounding, ignore the list's order."""
        _enrol(self, _plan(self, names))
        return 0

    def plan(self, list names):
        """The half of `add_all` that may raise. It changes nothing."""
        return _plan(self, names)

    def enrol(self, Plan plan not None):
        """The half that runs no Python. No other name may have been added since the plan."""
        _enrol(self, plan)

    def fitting(self, list names, Py_ssize_t room):
        """The `room` names to keep when not all fit, whatever the list's order."""
        kept = set(_ranked(names)[:room])
        return [name for name in names if name in kept]

    cpdef int evict(self, slots) except -1:
        self.expel(self.plan_eviction(slots))
        return 0

    def plan_eviction(self, slots):
        """The half of `evict` that may raise. It changes nothing."""
        cdef Eviction plan = Eviction.__new__(Eviction)
        plan.leaving = leaving = np.zeros(self.width + 1, np.uint8)
        leaving[np.asarray(slots, np.intp)] = True
        leaving[self._free] = False
        plan.slots = np.flatnonzero(leaving.view(bool)).tolist()
        plan.tags = [_tag(self._names[slot]) for slot in plan.slots]
        plan.free = sorted(self._free + plan.slots, reverse=True)
        return plan

    def expel(self, Eviction plan not None):
        """The half that runs no Python. The index may not have changed since the plan."""
        cdef Py_ssize_t i, slot, count = 0
        for i in range(len(plan.slots)):
            _remove(self, plan.tags[i], plan.slots[i])
            self._names[plan.slots[i]] = None
        for i in range(self.count):
            slot = self.order[i]
            self.order[count] = <int>slot
            count += not plan.leaving[slot]
        self.count, self._free = count, plan.free
        self.evictions += 1

    def export(self):
        return {
            "names": self.names(),
            "slots": self.slots(),
            "free": np.array(self._free, np.int32),
        }

    def _stored_names(self, fields):
        return fields.names("names")

    def restore(self, fields):
        names = self._stored_names(fields)
        slots = fields.array("slots", (len(names),), np.int32).tolist()
        free = fields.array("free", (None,), np.int32).tolist()
        width = len(slots) + len(free)
        fields.require(sorted(slots + free) == list(range(width)), "slots", "repeat or leave gaps")
        self.evict(self.slots())
        _make_room(self, len(names))
        self._names, self._free, self.width = [None] * width, free, width
        for name, slot in zip(names, slots):
            self._names[slot] = name
            _insert(self, Entry(<PyObject*>name, _tag(name), slot))
            self.order[self.count] = slot
            self.count += 1


cdef inline uint32_t _tag(name) except? 0:
    return <uint32_t>(<uint64_t>hash(name) * GOLDEN >> 32)


cdef inline int _probe(NameIndex index, name, uint32_t tag) except -2:
    cdef uint32_t at = tag >> index._shift, mask = <uint32_t>-1 >> index._shift
    cdef const Entry* table = index._table
    while table[at].name != NULL:
        if table[at].name == <PyObject*>name or (
            table[at].tag == tag and PyObject_RichCompareBool(<object>table[at].name, name, Py_EQ)
        ):
            return table[at].slot
        at = (at + 1) & mask
    return -1


cdef void _insert(NameIndex index, Entry entry) noexcept:
    cdef uint32_t at = entry.tag >> index._shift, mask = <uint32_t>-1 >> index._shift
    while index._table[at].name != NULL:
        at = (at + 1) & mask
    index._table[at] = entry


cdef void _remove(NameIndex index, uint32_t tag, int slot) noexcept:
    """Later entries of the same run move back, so that no probe ends at the gap."""
    cdef uint32_t gap = tag >> index._shift, mask = <uint32_t>-1 >> index._shift, at, home
    cdef Entry* table = index._table
    while table[gap].name == NULL or table[gap].slot != slot:
        gap = (gap + 1) & mask
    at = (gap + 1) & mask
    while table[at].name != NULL:
        home = table[at].tag >> index._shift
        if (at - home) & mask >= (at - gap) & mask:
            table[gap] = table[at]
            gap = at
        at = (at + 1) & mask
    table[gap] = Entry(NULL, 0, 0)


cdef int _make_room(NameIndex index, Py_ssize_t count) except -1:
    """For this many names, in a table that is at most half full."""
    cdef int bits = 4
    if count > index.order.shape[0]:
        while <Py_ssize_t>1 << bits < 2 * count:
            bits += 1
        order = grown(index.order, <Py_ssize_t>1 << (bits - 1))
        _rehash(index, 32 - bits)
        index.order = order
    return 0


cdef int _rehash(NameIndex index, int shift) except -1:
    """Move to a table with an entry for each value of a tag that is shifted right so far."""
    cdef unsigned char[::1] memory = np.zeros(sizeof(Entry) << (32 - shift), np.uint8)
    cdef const Entry* old = index._table
    cdef Py_ssize_t i, size = 0 if old == NULL else <Py_ssize_t>1 << (32 - index._shift)
    previous, index._memory = index._memory, memory
    index._table, index._shift = <Entry*>&memory[0], shift
    for i in range(size):
        if old[i].name != NULL:
            _insert(index, old[i])
    del previous
    return 0


cdef Plan _plan(NameIndex index, list names):
    cdef Plan plan = Plan.__new__(Plan)
    cdef Py_ssize_t i, n = len(names)
    plan.names, plan.tags = names, bytearray(n * sizeof(uint32_t))
    cdef uint32_t* tags = <uint32_t*><char*>plan.tags
    cdef dict positions = {}
    for i in range(n):
        tags[i], positions[names[i]] = _tag(names[i]), i
        if len(positions) <= i or _probe(index, names[i], tags[i]) >= 0:
            raise ValueError("the names must be new and distinct")
    plan.turns = [positions[name] for name in _ranked(names)]
    _make_room(index, index.count + len(names))
    index._names.extend([None] * (index.count + len(names) - len(index._names)))
    return plan


cdef void _enrol(NameIndex index, Plan plan) noexcept:
    cdef Py_ssize_t i
    cdef int slot
    for i in plan.turns:
        name = plan.names[i]
        slot = index.order[index.count + i] = _claim(index, name)
        _insert(index, Entry(<PyObject*>name, (<uint32_t*><char*>plan.tags)[i], slot))
    index.count += len(plan.turns)


cdef int _claim(NameIndex index, name) noexcept:
    """A slot for the name. `_names` must have room for it."""
    cdef int slot = index._free.pop() if index._free else index.width
    index._names[slot] = name
    index.width = max(index.width, slot + 1)
    return slot
