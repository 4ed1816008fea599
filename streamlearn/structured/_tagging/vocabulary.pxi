"""A name index that keeps text in C memory, so that finding and adding it need no GIL."""

cimport cython
from cpython.unicode cimport PyUnicode_Check, PyUnicode_DecodeUTF8
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from streamlearn._core.index cimport NameIndex
from streamlearn._core.simd cimport sl_prefetch
from streamlearn.structured._hashing cimport hash_bytes, hash_text
from streamlearn.structured._tables cimport room_for

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

# The keys of slots that hold no text. A fingerprint is odd.
cdef enum:
    FREE = 0
    OTHER = 2

# Text takes a whole number of words, and above SHORT_TEXT bytes a power of two. So the room of an
# evicted name serves a later one, and the text is never packed.
cdef enum:
    WORD = 8
    SHORT_TEXT = 256
    N_SIZES = SHORT_TEXT // WORD + 64


cdef inline (int, Py_ssize_t) _size_class(Py_ssize_t size) noexcept nogil:
    """Its number, and its bytes."""
    cdef int kind = <int>((min(max(size, 1), SHORT_TEXT) - 1) // WORD)
    cdef Py_ssize_t room = (kind + 1) * WORD
    while room < size:
        kind, room = kind + 1, 2 * room
    return kind, room


cdef struct Spelling:
    # A name's UTF-8 bytes, as a place in some buffer, and their fingerprint.
    uint64_t key
    Py_ssize_t start
    Py_ssize_t size


@cython.final
cdef class Vocabulary(NameIndex):
    """Text is told apart by its fingerprint alone. Names are listed in the order of their slots."""

    cdef Py_ssize_t most  # names that it is expected to reach
    cdef KeyTable _keys  # (key, slot + 1)
    cdef uint64_t[:, ::1] _spellings  # a `Spelling` for each slot
    cdef unsigned char[::1] _text
    cdef Py_ssize_t[N_SIZES] _holes  # by size: 1 + the first free place, which names the next
    cdef dict _other_names, _other_slots  # of the names that are not text, each by the other
    cdef list _evicted  # names still in `_other_slots`, since removing one may raise
    cdef Py_ssize_t _n_bytes, _next_free

    cdef inline Spelling* _spelling(self, Py_ssize_t slot) noexcept nogil:
        return <Spelling*>&self._spellings[slot, 0]

    cdef inline int slot_of(self, uint64_t key) noexcept nogil:
        """The slot of the text with this fingerprint, or -1."""
        return <int>self._keys.find(key)[1] - 1

    cdef inline void prefetch(self, uint64_t key) noexcept nogil:
        sl_prefetch(self._keys.home(key))

    def __cinit__(self):
        self._spellings, self._text = np.zeros((0, 3), np.uint64), np.zeros(1, np.uint8)
        self._other_names, self._other_slots, self._evicted = {}, {}, []
        self._keys = KeyTable(2)

    def names(self):
        cdef Py_ssize_t slot
        return [self.name(slot) for slot in range(self.width) if self._spelling(slot).key != FREE]

    def slots(self):
        return self.slots_from(0, self.width)

    cdef object slots_from(self, Py_ssize_t first, Py_ssize_t stop):
        """Those in use in this stretch, counted from its start."""
        return np.flatnonzero(self._spellings[first:stop, 0]).astype(np.int32)

    cpdef Py_ssize_t find(self, name) except -2:
        if PyUnicode_Check(name):
            return self.slot_of(hash_text(name))
        while self._evicted:
            self._other_slots.pop(self._evicted[len(self._evicted) - 1], None)
            self._evicted.pop()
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
        cdef Py_ssize_t room = room_for(self.count + n_names, self.most)
        n_bytes = self._n_bytes + 2 * n_bytes + WORD * n_names  # as `_size_class` rounds up
        n_names += self.count
        if room > self._spellings.shape[0]:
            self._spellings = grown(self._spellings[:self.width], capacity_for(room), 3)
        if n_bytes >= self._text.shape[0]:
            room = capacity_for(n_bytes * room // max(n_names, 1))
            self._text = grown(self._text[:self._n_bytes], room)
        return self._keys.reserve(self.count, n_names)

    cdef int enrol(self, uint64_t key, const char* text, Py_ssize_t size) noexcept nogil:
        """The slot of a text, which is given one if it is new. `reserve` comes first."""
        cdef uint64_t* cell = self._keys.find(key)
        cdef Py_ssize_t slot, start
        if not cell[0]:
            slot, start = self._claim(key), self._take_text(size)
            cell[0], cell[1] = key, slot + 1
            self._spelling(slot)[0] = Spelling(key, start, size)
            memcpy(&self._text[start], text, size)
        return <int>cell[1] - 1

    cdef Py_ssize_t _take_text(self, Py_ssize_t size) noexcept nogil:
        cdef int kind
        cdef Py_ssize_t room, start
        kind, room = _size_class(size)
        start = self._holes[kind] - 1
        if start < 0:
            self._n_bytes += room
            return self._n_bytes - room
        memcpy(&self._holes[kind], &self._text[start], sizeof(Py_ssize_t))
        return start

    cdef void _free_text(self, Spelling spelling) noexcept nogil:
        cdef int kind = _size_class(spelling.size)[0]
        memcpy(&self._text[spelling.start], &self._holes[kind], sizeof(Py_ssize_t))
        self._holes[kind] = spelling.start + 1

    cdef int _lowest_free(self) noexcept nogil:
        if self.count == self.width:
            self._next_free = self.width
        while self._spelling(self._next_free).key != FREE:
            self._next_free += 1
        return self._next_free

    cdef int _claim(self, uint64_t key) noexcept nogil:
        self._spelling(self._lowest_free())[0] = Spelling(key, 0, 0)
        self.width = max(self.width, self._next_free + 1)
        self.count += 1
        return self._next_free

    cpdef int evict(self, slots) except -1:
        self.carry_out(self.plan_eviction(slots))
        return 0

    cdef tuple plan_eviction(self, slots):
        """The half of `evict` that may raise. It changes nothing."""
        cdef list leaving = np.unique(slots).tolist()
        if not all([0 <= slot < self.width and self._spelling(slot).key for slot in leaving]):
            raise IndexError("no such slot")
        others = [self._other_names[slot] for slot in leaving if slot in self._other_names]
        return leaving, self._evicted + others

    cdef void carry_out(self, tuple plan) noexcept:
        cdef Spelling* spelling
        for slot in <list>plan[0]:
            spelling = self._spelling(slot)
            if spelling.key == OTHER:
                del self._other_names[slot]
            else:
                self._keys.remove(spelling.key)
                self._free_text(spelling[0])
            spelling[0] = Spelling(FREE, 0, 0)
            self._next_free = min(self._next_free, <Py_ssize_t>slot)
            self.count -= 1
        self._evicted = plan[1]
        self.evictions += 1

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
        self.width = stored.width + 1  # so that `_lowest_free` takes the slot that it is given
        for name, slot in zip(stored.names(), stored.slots().tolist()):
            self._next_free = slot
            self.add(name)
        fields.require(self.count == len(stored), "names", "share a fingerprint")
        self.width, self._next_free = stored.width, 0
