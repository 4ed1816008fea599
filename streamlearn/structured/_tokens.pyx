"""Reads a sentence in any of python-crfsuite's formats into C memory, checking every value.

A nested feature is named by its path, joined with colons. Names are looked up by fingerprint, so
that no string is built for a known one, and a sentence's cache misses overlap.
"""

cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_Check
from cpython.list cimport PyList_GET_ITEM
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_Check, PyUnicode_DecodeUTF8
from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.stdlib cimport free, qsort
from libc.string cimport memcpy

from streamlearn._core.index cimport NameIndex
from streamlearn.inference._memory cimport ensure
from streamlearn._core.simd cimport sl_prefetch
from streamlearn.structured._hashing cimport hash_bytes, hash_text

from collections.abc import Mapping

import numpy as np

from streamlearn._core import values
from streamlearn._core.arrays import capacity_for, grown
from streamlearn.structured._sequences import to_sequence

cdef enum:
    MAX_DEPTH = 32
    SHORT = 48

cdef double LARGEST = values.LARGEST
cdef tuple LISTS = (list, tuple, set, frozenset)


@cython.final
cdef class Tokens:
    """A reusable buffer for one sentence. Reading never changes the index.

    A path is held as the first `prefix` bytes of `_path` while all its keys are text. From the
    first key that is not, it is the tuple `parents`, and so is the feature's name.
    """

    def __init__(self, NameIndex index):
        self.index = index
        self._keys = np.zeros(0, np.uint64)
        self._rebuild()

    def __dealloc__(self):
        free(self.starts)
        free(self.entries)
        free(self._path)

    cdef int read(self, x, row) except -1:
        """Check and store a sentence. `row` is its place in a batch, for errors, or None."""
        cdef tuple tokens = tuple(x) if type(x) is list else to_sequence(x, "x", row)
        ensure(&self.starts, &self._starts_room, (len(tokens) + 1) * sizeof(Py_ssize_t))
        self.length = self.n_entries = self.starts[0] = 0
        self._row = row
        for token in tokens:
            _prefetch(token)
        for token in tokens:
            if isinstance(token, np.ndarray) and token.ndim == 1:
                items = token.tolist()
                token = dict(enumerate(items)) if token.dtype.kind in "biuf" else items
            if not (type(token) is dict or isinstance(token, LISTS) or isinstance(token, Mapping)):
                raise TypeError(
                    f"{self._where()} is a {type(token).__name__}, not a list of feature names or "
                    "a dict: streamlearn.structured.token_features makes these from words"
                )
            self._read_group(token, 0, None, 0)
            self.length += 1
            self.starts[self.length] = self.n_entries
        return 0

    cdef int _read_group(self, group, Py_ssize_t prefix, tuple parents, int depth) except -1:
        if depth > MAX_DEPTH:
            raise ValueError(f"the features of {self._where()} nest over {MAX_DEPTH} deep")
        if type(group) is dict:
            for key, value in (<dict>group).items():
                self._read_item(key, value, prefix, parents, depth)
        elif isinstance(group, LISTS):
            for key in group:
                if depth == 0 and PyUnicode_Check(key):
                    self._add_name(key)
                elif PyUnicode_Check(key) or not values.is_null(key):
                    self._read_item(key, True, prefix, parents, depth)
        else:
            self._read_group(dict(group.items()), prefix, parents, depth)
        return 0

    cdef int _read_item(self, key, value, Py_ssize_t prefix, tuple parents, int depth) except -1:
        cdef double number
        if type(key) is bytes:
            key = (<bytes>key).decode("utf-8", "surrogateescape")
        if parents is not None:
            parents += (key,)
        elif PyUnicode_Check(key):
            prefix = self._extend(prefix, key)
        else:
            parents = (self._name(prefix, None), key) if depth else (key,)
        if PyFloat_Check(value):
            number = PyFloat_AS_DOUBLE(value)
        elif value is True or value is False or value is None:
            number = value is True
        elif PyUnicode_Check(value) or type(value) is bytes:
            return self._read_item(value, True, prefix, parents, depth + 1)
        elif type(value) is int and -1_000_000_000 < value < 1_000_000_000:
            number = value
        elif type(value) is dict or isinstance(value, LISTS) or isinstance(value, Mapping):
            return self._read_group(value, prefix, parents, depth + 1)
        else:
            subject = f"feature {self._name(prefix, parents)!r} of {self._where()}"
            number = values.to_number(value, subject)
        if fabs(number) > LARGEST:
            subject = f"feature {self._name(prefix, parents)!r} of {self._where()}"
            raise values.out_of_range(number, subject)
        if number == 0 or number != number:
            return 0
        if parents is None:
            return self._add_text(prefix - 1, number)
        return self._add_other(self._name(prefix, parents), number)

    cdef Py_ssize_t _extend(self, Py_ssize_t prefix, text) except -1:
        """Add a key and a colon to the path, and return its new length."""
        cdef Py_ssize_t n
        cdef const char* start
        try:
            start = PyUnicode_AsUTF8AndSize(text, &n)
        except UnicodeEncodeError:
            encoded = str.encode(text, "utf-8", "surrogatepass")
            start, n = encoded, len(encoded)
        ensure(&self._path, &self._path_room, prefix + n + 1)
        memcpy(self._path + prefix, start, n)
        self._path[prefix + n] = c":"
        return prefix + n + 1

    cdef object _name(self, Py_ssize_t prefix, tuple parents):
        if parents is None:
            return PyUnicode_DecodeUTF8(self._path, prefix - 1, "surrogatepass")
        return parents[0] if len(parents) == 1 else parents

    cdef str _where(self):
        return values.describe("token", self.length, self._row)

    cdef inline int _add_name(self, name) except -1:
        cdef uint64_t key = hash_text(name)
        if self._unknown is not None and not self._table[self._cell(key), 0]:
            self._unknown[name if type(name) is str else "".join(name)] = None
        return self._add(key, 1, -1)

    cdef int _add_text(self, Py_ssize_t n_bytes, double value) except -1:
        cdef uint64_t key = hash_bytes(self._path, n_bytes)
        if self._unknown is not None and not self._table[self._cell(key), 0]:
            self._unknown[self._name(n_bytes + 1, None)] = None
        return self._add(key, value, -1)

    cdef int _add_other(self, name, double value) except -1:
        cdef int slot
        try:
            slot = self.index.find(name)
        except TypeError:
            raise TypeError(f"feature {name!r} of {self._where()} is not hashable") from None
        if self._unknown is not None and slot < 0:
            self._unknown[name] = None
        return self._add(0, value, slot)

    cdef inline int _add(self, uint64_t key, double value, int slot) except -1:
        ensure(&self.entries, &self._entries_room, (self.n_entries + 1) * sizeof(Entry))
        self.entries[self.n_entries] = Entry(key, value, slot)
        self.n_entries += 1
        if key:
            sl_prefetch(&self._table[(key >> 1) & (self._table.shape[0] - 1), 0])
        return 0

    cdef inline Py_ssize_t _cell(self, uint64_t key) noexcept nogil:
        """Where this key is, or would go."""
        cdef Py_ssize_t mask = self._table.shape[0] - 1, cell = (key >> 1) & mask
        while self._table[cell, 0] != key and self._table[cell, 0]:
            cell = (cell + 1) & mask
        return cell

    cdef Py_ssize_t resolve(self) noexcept nogil:
        """Find the slots of the sentence's features, and count those that have none."""
        cdef Py_ssize_t i, n_unknown = 0
        cdef Entry* entry
        for i in range(self.n_entries):
            entry = self.entries + i
            if entry.key:
                entry.slot = <int>self._table[self._cell(entry.key), 1] - 1
            n_unknown += entry.slot < 0
        return n_unknown

    cdef list unknown_names(self, x):
        """Read and resolve a checked sentence, and name its features that have no slot."""
        self._unknown = {}
        try:
            self.read(x, None)
            self.resolve()
            return list(self._unknown)
        finally:
            self._unknown = None

    cdef int refresh(self, x) except -1:
        """Resolve the sentence again, after its new names were registered."""
        if self.resolve():  # a name that is not text is looked up as it is read
            self.read(x, None)
            self.resolve()
        return 0

    cdef void sort(self) noexcept nogil:
        """Order each token's features by slot, so that rounding ignores the order they came in."""
        cdef Py_ssize_t token, i, j, n
        cdef Entry* entries
        cdef Entry entry
        for token in range(self.length):
            entries = self.entries + self.starts[token]
            n = self.starts[token + 1] - self.starts[token]
            if n > SHORT:
                qsort(entries, n, sizeof(Entry), _by_slot)
                continue
            for i in range(1, n):
                entry, j = entries[i], i
                while j and entries[j - 1].slot > entry.slot:
                    entries[j] = entries[j - 1]
                    j -= 1
                entries[j] = entry

    cdef int register(self, list names) except -1:
        """Take note of names that the index has just gained."""
        cdef Py_ssize_t slot, cell
        if self.index.width > self._keys.shape[0]:
            self._keys = grown(self._keys, capacity_for(self.index.width))
        if 2 * self.index.width > self._table.shape[0]:
            self._rebuild()
        for name in names:
            if PyUnicode_Check(name) and (slot := self.index.find(name)) >= 0:
                self._keys[slot] = hash_text(name)
                cell = self._cell(self._keys[slot])
                self._table[cell, 0], self._table[cell, 1] = self._keys[slot], slot + 1
        return 0

    cdef int unregister(self, slots) except -1:
        np.asarray(self._keys)[slots] = 0
        return self._rebuild()

    cdef int _rebuild(self) except -1:
        cdef Py_ssize_t slot, cell
        self._table = np.zeros((2 << (<object>self.index.width).bit_length(), 2), np.uint64)
        for slot in range(self._keys.shape[0]):
            if self._keys[slot]:
                cell = self._cell(self._keys[slot])
                self._table[cell, 0], self._table[cell, 1] = self._keys[slot], slot + 1
        return 0


cdef inline void _prefetch(token) noexcept:
    """A corpus's strings are seldom in the cache, and fetching them in turn is most of the cost."""
    cdef Py_ssize_t i
    if type(token) is list:
        for i in range(min(len(<list>token), SHORT)):
            sl_prefetch(PyList_GET_ITEM(token, i))
            sl_prefetch(<char*>PyList_GET_ITEM(token, i) + 56)


cdef int _by_slot(const void* a, const void* b) noexcept nogil:
    return (<const Entry*>a).slot - (<const Entry*>b).slot
