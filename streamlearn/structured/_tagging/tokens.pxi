"""Reads sentences in any of python-crfsuite's formats into C memory, checking every value.

A nested feature is named by its path, joined with colons. Reading only copies the bytes of each
name, and so holds the GIL briefly. They are looked up later, when their cache misses can overlap.
"""

cimport cython
from cpython.exc cimport PyErr_Clear
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_Check
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_Check, PyUnicode_DecodeUTF8
from libc.math cimport NAN, fabs
from libc.stdlib cimport free, qsort
from libc.string cimport memcpy

from streamlearn._core.simd cimport sl_prefetch
from streamlearn.inference._memory cimport ensure
from streamlearn.structured._hashing cimport hash_bytes

import numbers
from collections.abc import Mapping

import numpy as np

from streamlearn._core import values
from streamlearn.structured._sequences import to_sequence


cdef extern from "Python.h":
    bint is_text "PyUnicode_CheckExact" (PyObject* name)
    const char* utf8 "PyUnicode_AsUTF8AndSize" (PyObject* text, Py_ssize_t* size)

cdef enum:
    MAX_DEPTH = 32
    SHORT = 48

cdef double LARGEST = values.LARGEST
cdef tuple NUMBERS = (int, np.bool_, numbers.Number)
cdef tuple LISTS = (list, tuple, set, frozenset, type({}.keys()), type({}.values()))


cdef struct Entry:
    double value
    int slot  # negative for a feature that the model does not have


cdef struct Span:
    Py_ssize_t start
    Py_ssize_t stop


cdef inline bint is_blank(double value) noexcept nogil:
    """A zero or a missing value, which brings no new feature."""
    return not fabs(value) > 0


@cython.final
cdef class Tokens:
    """A reusable buffer for a run of sentences. Only `enrol` changes the vocabulary.

    A path is held as the first `prefix` bytes of `_path` while all its keys are text. From the
    first key that is not, it is the tuple `parents`, and so is the feature's name.
    """

    cdef Vocabulary vocabulary

    # The tokens read since `clear`. Token i has entries[starts[i]:starts[i + 1]].
    cdef Py_ssize_t length
    cdef Py_ssize_t n_entries
    cdef Py_ssize_t* starts
    cdef Entry* entries
    cdef bint has_numbers  # other than 1
    cdef dict others  # by entry, the names that are not text and had no slot when they were read

    cdef Spelling* _spellings  # by entry; a name that is not text has a negative size
    cdef Spelling* _new
    cdef char* _text
    cdef char* _path
    cdef object _row
    cdef Py_ssize_t _first, _n_bytes
    cdef Py_ssize_t _starts_room, _entries_room, _spellings_room, _new_room, _text_room, _path_room

    def __init__(self, Vocabulary vocabulary):
        self.vocabulary, self.others = vocabulary, {}
        ensure(&self._text, &self._text_room, 1)

    def __dealloc__(self):
        free(self.starts)
        free(self.entries)
        free(self._spellings)
        free(self._new)
        free(self._text)
        free(self._path)

    cdef void clear(self) noexcept:
        self.length = self.n_entries = self._n_bytes = 0
        self.has_numbers = False
        self.others.clear()

    cdef Span read(self, x, row) except *:
        """Check and add a sentence. `row` is its place in a batch, for errors, or None."""
        cdef tuple tokens = tuple(x) if type(x) is list else to_sequence(x, "x", row)
        cdef Py_ssize_t stop = self.length + len(tokens)
        ensure(&self.starts, &self._starts_room, (stop + 1) * sizeof(Py_ssize_t))
        self.starts[0], self._first, self._row = 0, self.length, row
        cdef bint is_plain = is_all_names(x)
        for token in tokens:
            if not (is_plain and self._read_names(token)):
                self._read_token(token)
            self.length += 1
            self.starts[self.length] = self.n_entries
        return Span(self._first, self.length)

    cdef int unread(self, Span sentence) except -1:
        """Take back the last sentence."""
        self.length, self.n_entries = sentence.start, self.starts[sentence.start]
        self.others = {e: name for e, name in self.others.items() if e < self.n_entries}
        return 0

    cdef int _read_token(self, token) except -1:
        if isinstance(token, np.ndarray) and token.ndim == 1:
            items = token.tolist()
            token = dict(enumerate(items)) if token.dtype.kind in "biuf" else items
        elif _is_vector(token) and not _are_integers(token):
            token = dict(enumerate(token))  # a list of integers is one of names
        if not (type(token) is dict or isinstance(token, LISTS) or isinstance(token, Mapping)):
            raise TypeError(
                f"{self._where()} is a {type(token).__name__}, not a list of feature names or "
                "a dict: streamlearn.structured.token_features makes these from words"
            )
        return self._read_group(token, 0, None, 0)

    cdef int _read_group(self, group, Py_ssize_t prefix, tuple parents, int depth) except -1:
        if depth > MAX_DEPTH:
            raise ValueError(f"the features of {self._where()} nest over {MAX_DEPTH} deep")
        if type(group) is dict:
            for key, value in (<dict>group).items():
                self._read_item(key, value, prefix, parents, depth)
        elif isinstance(group, LISTS):
            for key in group:
                if PyUnicode_Check(key) or not values.is_null(key):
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
        elif value is False:
            return 0
        elif value is True or value is None:
            number = 1 if value is True else NAN
        elif PyUnicode_Check(value) or type(value) is bytes:
            return self._read_item(value, True, prefix, parents, depth + 1)
        elif type(value) is int and -1_000_000_000 < value < 1_000_000_000:
            number = value
        elif isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "biufUSO":
            return self._read_list(value.tolist(), prefix, parents, depth + 1)
        elif isinstance(value, (list, tuple)):
            return self._read_list(value, prefix, parents, depth + 1)
        elif type(value) is dict or isinstance(value, LISTS) or isinstance(value, Mapping):
            return self._read_group(value, prefix, parents, depth + 1)
        else:
            subject = f"feature {self._name(prefix, parents)!r} of {self._where()}"
            number = values.to_number(value, subject)
        if fabs(number) > LARGEST:
            subject = f"feature {self._name(prefix, parents)!r} of {self._where()}"
            raise values.out_of_range(number, subject)
        self.has_numbers |= number != 1
        if parents is None:
            return self._add(self._path, prefix - 1, number)
        return self._add_other(self._name(prefix, parents), number)

    cdef int _read_list(self, items, Py_ssize_t prefix, tuple parents, int depth) except -1:
        """Names, or a vector, whose features are named by their positions."""
        if not _is_vector(items):
            return self._read_group(items, prefix, parents, depth)
        for position, item in enumerate(items):
            key = str(position) if parents is None else position
            self._read_item(key, item, prefix, parents, depth)
        return 0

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

    cdef object _entry_name(self, Py_ssize_t entry):
        """The name of an entry that is text or has no slot, until it is sorted."""
        cdef Spelling spelling = self._spellings[entry]
        if spelling.size < 0:
            return self.others[entry]
        return PyUnicode_DecodeUTF8(self._text + spelling.start, spelling.size, "surrogatepass")

    cdef str _where(self):
        return values.describe("token", self.length - self._first, self._row)

    cdef bint _read_names(self, list token) except -1:
        """Copy a list of text, borrowed for speed. False, and none of it, if one is not UTF-8."""
        cdef Py_ssize_t i, size
        cdef const char* text
        for i in range(len(token)):
            text = utf8(PyList_GET_ITEM(token, i), &size)
            if text == NULL:
                PyErr_Clear()
                self.n_entries -= i
                return False
            self._add(text, size, 1)
        return True

    cdef int _add_other(self, name, double value) except -1:
        cdef int slot
        try:
            slot = self.vocabulary.find(name)
        except TypeError:
            raise TypeError(f"feature {name!r} of {self._where()} is not hashable") from None
        if slot < 0:
            self.others[self.n_entries] = name
        self._add("", 0, value)
        self.entries[self.n_entries - 1].slot, self._spellings[self.n_entries - 1].size = slot, -1
        return 0

    cdef inline int _add(self, const char* text, Py_ssize_t size, double value) except -1:
        cdef Py_ssize_t n = self.n_entries
        ensure(&self.entries, &self._entries_room, (n + 1) * sizeof(Entry))
        ensure(&self._spellings, &self._spellings_room, (n + 1) * sizeof(Spelling))
        ensure(&self._text, &self._text_room, self._n_bytes + size)
        self.entries[n].value = value
        self._spellings[n].start, self._spellings[n].size = self._n_bytes, size
        memcpy(self._text + self._n_bytes, text, size)
        self.n_entries, self._n_bytes = n + 1, self._n_bytes + size
        return 0

    cdef inline bint _is_new(self, Py_ssize_t entry) noexcept nogil:
        return self.entries[entry].slot < 0 and not is_blank(self.entries[entry].value)

    cdef Py_ssize_t resolve(self, Span sentence) noexcept nogil:
        """Find the slots of a sentence's text, and count the entries that need one."""
        cdef Py_ssize_t i, n_unknown = 0
        cdef Spelling* spelling
        for i in range(self.starts[sentence.start], self.starts[sentence.stop]):
            spelling = self._spellings + i
            if spelling.size >= 0:
                spelling.key = hash_bytes(self._text + spelling.start, spelling.size)
                self.vocabulary.prefetch(spelling.key)
        for i in range(self.starts[sentence.start], self.starts[sentence.stop]):
            if self._spellings[i].size >= 0:
                self.entries[i].slot = self.vocabulary.slot_of(self._spellings[i].key)
            n_unknown += self._is_new(i)
        return n_unknown

    cdef list unknown_names(self):
        """Resolve all that was read, and name the features that have no slot."""
        cdef Py_ssize_t i
        if not self.resolve(Span(0, self.length)):
            return []
        names = [self._entry_name(i) for i in range(self.n_entries) if self._is_new(i)]
        return list(dict.fromkeys(names))

    cdef int find_others(self) except -1:
        """Look again for the names that are not text."""
        for entry, name in self.others.items():
            self.entries[<Py_ssize_t>entry].slot = self.vocabulary.find(name)
        return 0

    cdef int reserve(self) except -1:
        """Make room to `enrol` all that was read."""
        ensure(&self._new, &self._new_room, (self.n_entries + 1) * sizeof(Spelling))
        return self.vocabulary.reserve(self.n_entries, self._n_bytes)

    cdef void enrol(self, Span sentence) noexcept nogil:
        """Resolve a sentence, giving new text its slots in an order that ignores its own."""
        cdef Py_ssize_t i, n = 0
        if not self.resolve(sentence):
            return
        for i in range(self.starts[sentence.start], self.starts[sentence.stop]):
            self._new[n] = self._spellings[i]
            n += self._is_new(i) and self._spellings[i].size >= 0
        qsort(self._new, n, sizeof(Spelling), _by_key)
        for i in range(n):
            self.vocabulary.enrol(
                self._new[i].key, self._text + self._new[i].start, self._new[i].size
            )
        for i in range(self.starts[sentence.start], self.starts[sentence.stop]):
            if self.entries[i].slot < 0 and self._spellings[i].size >= 0:
                self.entries[i].slot = self.vocabulary.slot_of(self._spellings[i].key)

    cdef void sort(self, Span sentence) noexcept nogil:
        """Order each token's features by slot, so that rounding ignores the order they came in."""
        cdef Py_ssize_t token, i, j, n
        cdef Entry* entries
        cdef Entry entry
        for token in range(sentence.start, sentence.stop):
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


cdef bint _is_vector(items) except -1:
    """Whether this is a list or a tuple that holds only numbers, some perhaps missing."""
    if not isinstance(items, (list, tuple)):
        return False
    for item in items:
        if PyUnicode_Check(item):
            return False
        if not (PyFloat_Check(item) or isinstance(item, NUMBERS) or values.is_null(item)):
            return False
    return True


cdef bint _are_integers(items) except -1:
    for item in items:
        if not (isinstance(item, numbers.Integral) or values.is_null(item)):
            return False
    return True


def flatten(x, row):
    """A sentence as (starts, names, values), with its features named as a tagger names them."""
    cdef Tokens tokens = Tokens(Vocabulary())
    cdef Py_ssize_t i
    tokens.read(x, row)
    return (
        [tokens.starts[i] for i in range(tokens.length + 1)],
        [tokens._entry_name(i) for i in range(tokens.n_entries)],
        [tokens.entries[i].value for i in range(tokens.n_entries)],
    )


cdef bint is_all_names(x) noexcept:
    """Whether a sentence is a list of lists of text, as most are, and so needs no other check.

    A corpus's strings are seldom in the cache. These tight loops fetch many at once.
    """
    cdef Py_ssize_t i
    cdef bint all_text = True
    if type(x) is not list:
        return False
    for token in <list>x:
        if type(token) is not list:
            return False
        for i in range(0, len(<list>token), 8):
            sl_prefetch(PySequence_Fast_ITEMS(token) + i)
    for token in <list>x:
        for i in range(len(<list>token)):
            all_text &= is_text(PyList_GET_ITEM(token, i))
    return all_text


cdef int _by_slot(const void* a, const void* b) noexcept nogil:
    return (<const Entry*>a).slot - (<const Entry*>b).slot


cdef int _by_key(const void* a, const void* b) noexcept nogil:
    cdef const Spelling* one = <const Spelling*>a
    cdef const Spelling* other = <const Spelling*>b
    return (one.key > other.key) - (one.key < other.key)
