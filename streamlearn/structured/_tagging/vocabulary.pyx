"""A name index that keeps text in C memory, so that finding and adding it need no GIL."""

cimport cython
from cpython.unicode cimport PyUnicode_Check, PyUnicode_DecodeUTF8
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from streamlearn._core.index cimport NameIndex
from streamlearn.structured._hashing cimport hash_bytes, hash_text

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

# The keys of slots that hold no text. A fingerprint is odd.
cdef enum:
    FREE = 0
    OTHER = 2


@cython.final
cdef class Vocabulary(NameIndex):
    """Text is told apart by its fingerprint alone. Names are listed in the order of their slots."""

    def __cinit__(self):
        self._spellings, self._text = np.zeros((0, 3), np.uint64), np.zeros(1, np.uint8)
        self._other_names, self._other_slots = {}, {}
        self._rehash(0)

    def names(self):
        cdef Py_ssize_t slot
        return [self.name(slot) for slot in range(self.width) if self._spelling(slot).key != FREE]

    def slots(self):
        return np.flatnonzero(self._spellings[:self.width, 0]).astype(np.int32)

    cpdef Py_ssize_t find(self, name) except -2:
        if PyUnicode_Check(name):
            return self.slot_of(hash_text(name))
        return self._other_slots.get(name, -1)

    cdef int find_all(self, list names, const int* picks, Py_ssize_t n, int* slots) except -1:
        for i in range(n):
            slots[picks[i]] = self.find(names[picks[i]])
        return 0

    def slots_in(self, NameIndex other):
        found = np.full(self.width, -1, np.intp)
        found[self.slots()] = [other.find(name) for name in self.names()]
        return found

    cpdef object name(self, Py_ssize_t slot):
        if not 0 <= slot < self.width:
            raise IndexError(f"no slot {slot}")
        cdef Spelling* spelling = self._spelling(slot)
        if spelling.key == FREE or spelling.key == OTHER:
            return self._other_names.get(slot)
        return PyUnicode_DecodeUTF8(
            <char*>&self._text[spelling.start], spelling.size, "surrogatepass"
        )

    cpdef Py_ssize_t add(self, name) except -1:
        cdef Py_ssize_t slot = self.find(name)
        cdef bytes text
        if slot >= 0:
            return slot
        if PyUnicode_Check(name):
            text = str.encode(name, "utf-8", "surrogatepass")
            self.reserve(1, len(text))
            return self.enrol(hash_bytes(text, len(text)), text, len(text))
        self.reserve(1, 0)
        slot = self._claim(OTHER)
        self._other_slots[name], self._other_names[slot] = slot, name
        return slot

    cpdef int add_all(self, list names) except -1:
        """Text comes last, in the order of its fingerprints, as `Tokens.enrol` would add it."""
        cdef NameIndex ranking = NameIndex()
        cdef dict texts = {hash_text(name): name for name in names if PyUnicode_Check(name)}
        ranking.add_all([name for name in names if not PyUnicode_Check(name)])
        for slot in range(ranking.width):
            self.add(ranking.name(slot))
        for key in sorted(texts):
            self.add(texts[key])
        return 0

    cdef int reserve(self, Py_ssize_t n_names, Py_ssize_t n_bytes) except -1:
        """Make room for this many more names, of this many bytes in all."""
        n_names += self.count
        if n_names > self._spellings.shape[0]:
            self._spellings = grown(self._spellings[:self.width], capacity_for(n_names), 3)
        if self._n_bytes + n_bytes >= self._text.shape[0]:
            self._text = grown(self._text[:self._n_bytes], capacity_for(self._n_bytes + n_bytes))
        return self._rehash(n_names) if 2 * n_names > self._table.shape[0] else 0

    cdef int enrol(self, uint64_t key, const char* text, Py_ssize_t size) noexcept nogil:
        """The slot of a text, which is given one if it is new. `reserve` comes first."""
        cdef Py_ssize_t cell = self._cell(key), slot
        if not self._table[cell, 0]:
            slot = self._claim(key)
            self._table[cell, 0], self._table[cell, 1] = key, slot + 1
            self._spelling(slot)[0] = Spelling(key, self._n_bytes, size)
            memcpy(&self._text[self._n_bytes], text, size)
            self._n_bytes += size
        return <int>self._table[cell, 1] - 1

    cdef int _claim(self, uint64_t key) noexcept nogil:
        """Take the lowest free slot."""
        while self._spelling(self._next_free).key != FREE:
            self._next_free += 1
        self._spelling(self._next_free)[0] = Spelling(key, 0, 0)
        self.width = max(self.width, self._next_free + 1)
        self.count += 1
        return self._next_free

    cdef int _rehash(self, Py_ssize_t n_names) except -1:
        cdef Py_ssize_t slot, cell
        cdef uint64_t key
        # NumPy asks for huge pages, which spare most lookups a second miss.
        self._table = np.zeros((2 << (<object>n_names).bit_length(), 2), np.uint64)
        with nogil:
            for slot in range(self.width):
                key = self._spelling(slot).key
                if key != FREE and key != OTHER:
                    cell = self._cell(key)
                    self._table[cell, 0], self._table[cell, 1] = key, slot + 1
        return 0

    cpdef int evict(self, slots) except -1:
        cdef unsigned char[::1] kept = np.zeros(self._text.shape[0], np.uint8)
        cdef Spelling* spelling
        cdef Py_ssize_t slot
        for slot in slots:
            name = self.name(slot)
            if self._spelling(slot).key == OTHER:
                del self._other_slots[name], self._other_names[slot]
            self._spelling(slot)[0] = Spelling(FREE, 0, 0)
            self.count -= 1
        self._n_bytes = self._next_free = 0
        for slot in range(self.width):
            spelling = self._spelling(slot)
            memcpy(&kept[self._n_bytes], &self._text[spelling.start], spelling.size)
            spelling.start = self._n_bytes
            self._n_bytes += spelling.size
        self._text = kept
        self.evictions += 1
        return self._rehash(self.width)

    def export(self):
        free = np.flatnonzero(np.asarray(self._spellings)[:self.width, 0] == FREE)
        return {"names": self.names(), "slots": self.slots(), "free": free[::-1].astype(np.int32)}

    def restore(self, fields):
        """Fill a new vocabulary."""
        cdef NameIndex stored = NameIndex()
        stored.restore(fields)
        if self.width:
            raise RuntimeError("only a new vocabulary can be restored")
        self.reserve(stored.width, 0)
        for name, slot in zip(stored.names(), stored.slots().tolist()):
            self._next_free = slot
            self.add(name)
        fields.require(self.count == len(stored), "names", "share a fingerprint")
        self.width, self._next_free = stored.width, 0
