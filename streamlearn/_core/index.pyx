"""The map between the user's names (features, classes, words) and array positions."""

from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject

import numbers

import numpy as np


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


cdef class NameIndex:
    """Gives each name a slot below `width`. The slot of an evicted name is used again."""

    def __cinit__(self):
        self._slots = {}
        self._names = []
        self._free = []

    def __len__(self):
        return len(self._slots)

    def names(self):
        """The names, in order of arrival."""
        return list(self._slots)

    def slots(self):
        """The slots of `names()`."""
        return np.fromiter(self._slots.values(), np.int32, len(self._slots))

    cpdef Py_ssize_t find(self, name) except -2:
        """The slot of a name, or -1."""
        cdef PyObject* slot = PyDict_GetItemWithError(self._slots, name)
        return -1 if slot == NULL else <Py_ssize_t><object>slot

    cpdef object name(self, Py_ssize_t slot):
        if not 0 <= slot < self.width:
            raise IndexError(f"no slot {slot}")
        return self._names[slot]

    cpdef Py_ssize_t add(self, name) except -1:
        """The slot of a name, which is given one if it is new."""
        cdef Py_ssize_t slot = self.find(name)
        if slot < 0:
            slot = _claim(self, name)
            self._slots[name] = slot
        return slot

    cpdef int add_all(self, list names) except -1:
        """Add new, distinct names. Their slots, and so all rounding, ignore the list's order."""
        cdef dict slots = {name: _claim(self, name) for name in _ranked(names)}
        for name in names:
            self._slots[name] = slots[name]
        return 0

    def fitting(self, list names, Py_ssize_t room):
        """The `room` names to keep when not all fit, whatever the list's order."""
        kept = set(_ranked(names)[:room])
        return [name for name in names if name in kept]

    cpdef int evict(self, slots) except -1:
        for slot in map(int, slots):
            del self._slots[self.name(slot)]
            self._names[slot] = None
            self._free.append(slot)
        self._free.sort(reverse=True)
        self.evictions += 1
        return 0

    def export(self):
        return {
            "names": self.names(),
            "slots": self.slots(),
            "free": np.array(self._free, np.int32),
        }

    def restore(self, fields):
        names = fields.names("names")
        slots = fields.array("slots", (len(names),), np.int32).tolist()
        free = fields.array("free", (None,), np.int32).tolist()
        width = len(slots) + len(free)
        fields.require(sorted(slots + free) == list(range(width)), "slots", "repeat or leave gaps")
        self._slots = dict(zip(names, slots))
        self._free = free
        self._names = [None] * width
        for name, slot in self._slots.items():
            self._names[slot] = name
        self.width = width
        self.evictions += 1


cdef Py_ssize_t _claim(NameIndex index, name) except -1:
    if index._free:
        slot = index._free.pop()
        index._names[slot] = name
        return slot
    index._names.append(name)
    index.width += 1
    return index.width - 1
