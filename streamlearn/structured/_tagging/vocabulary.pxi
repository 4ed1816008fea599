"""A name index that keeps text in C memory, so that finding and adding it need no GIL."""

cimport cython
from cpython.unicode cimport PyUnicode_Check, PyUnicode_DecodeUTF8
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from streamlearn._core.index cimport NameIndex
from streamlearn._core.simd cimport sl_prefetch
from streamlearn.structured._hashing cimport hash_bytes, hash_text

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

# The keys of slots that hold no text. A fingerprint is odd.
cdef enum:
    FREE = 0
    OTHER = 2


cdef object _table_for(n_names):
    # NumPy asks for huge pages, which spare most lookups a second miss.
    return np.zeros((2 << n_names.bit_length(), 2), np.uint64)


cdef struct Spelling:
    # A name's UTF-8 bytes, as a place in some buffer, and their fingerprint.
    uint64_t key
    Py_ssize_t start
    Py_ssize_t size


@cython.final
cdef class Eviction:
    """The slots that are to be freed, and the buffers that will hold what is left."""

    cdef set slots
    cdef dict other_names, other_slots
    cdef unsigned char[::1] text
    cdef uint64_t[:, ::1] table


@cython.final
cdef class Vocabulary(NameIndex):
    """Text is told apart by its fingerprint alone. Names are listed in the order of their slots."""

    cdef uint64_t[:, ::1] _table      # (key, slot + 1), by open addressing
    cdef uint64_t[:, ::1] _spellings  # a `Spelling` for each slot
    cdef unsigned char[::1] _text
    cdef dict _other_names, _other_slots  # of the names that are not text, each by the other
    cdef Py_ssize_t _n_bytes, _next_free

    cdef inline Spelling* _spelling(self, Py_ssize_t slot) noexcept nogil:
        return <Spelling*>&self._spellings[slot, 0]

    cdef inline Py_ssize_t _cell(self, uint64_t key) noexcept nogil:
        """Where this key is, or would go."""
        cdef Py_ssize_t mask = self._table.shape[0] - 1, cell = (key >> 1) & mask
        while self._table[cell, 0] != key and self._table[cell, 0]:
            cell = (cell + 1) & mask
        return cell

    cdef inline int slot_of(self, uint64_t key) noexcept nogil:
        """The slot of the text with this fingerprint, or -1."""
        return <int>self._table[self._cell(key), 1] - 1

    cdef inline void prefetch(self, uint64_t key) noexcept nogil:
        sl_prefetch(&self._table[(key >> 1) & (self._table.shape[0] - 1), 0])

    def __cinit__(self):
        self._spellings, self._text = np.zeros((0, 3), np.uint64), np.zeros(1, np.uint8)
        self._other_names, self._other_slots = {}, {}
        self._rehash(_table_for(0))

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
        slot = self._lowest_free()
        self._other_slots[name] = slot  # first, since hashing the name may raise
        self._other_names[slot] = name
        return self._claim(OTHER)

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
        if 2 * n_names > self._table.shape[0]:
            self._rehash(_table_for(n_names))
        return 0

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

    cdef int _lowest_free(self) noexcept nogil:
        while self._spelling(self._next_free).key != FREE:
            self._next_free += 1
        return self._next_free

    cdef int _claim(self, uint64_t key) noexcept nogil:
        self._spelling(self._lowest_free())[0] = Spelling(key, 0, 0)
        self.width = max(self.width, self._next_free + 1)
        self.count += 1
        return self._next_free

    cdef void _rehash(self, uint64_t[:, ::1] table) noexcept:
        cdef Py_ssize_t slot, cell
        cdef uint64_t key
        self._table = table
        with nogil:
            for slot in range(self.width):
                key = self._spelling(slot).key
                if key != FREE and key != OTHER:
                    cell = self._cell(key)
                    self._table[cell, 0], self._table[cell, 1] = key, slot + 1

    cpdef int evict(self, slots) except -1:
        self.carry_out(self.plan_eviction(slots))
        return 0

    cdef Eviction plan_eviction(self, slots):
        """The half of `evict` that may raise. It changes nothing."""
        cdef Eviction eviction = Eviction()
        eviction.slots = {int(slot) for slot in slots}
        if not all([0 <= slot < self.width for slot in eviction.slots]):
            raise IndexError("no such slot")
        eviction.other_names = {
            slot: name for slot, name in self._other_names.items() if slot not in eviction.slots
        }
        eviction.other_slots = {name: slot for slot, name in eviction.other_names.items()}
        eviction.text = np.zeros(self._text.shape[0], np.uint8)
        eviction.table = _table_for(self.width)
        return eviction

    cdef void carry_out(self, Eviction eviction) noexcept:
        cdef unsigned char[::1] kept = eviction.text
        cdef Spelling* spelling
        cdef Py_ssize_t slot
        self._other_names, self._other_slots = eviction.other_names, eviction.other_slots
        for slot in eviction.slots:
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
        self._rehash(eviction.table)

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
