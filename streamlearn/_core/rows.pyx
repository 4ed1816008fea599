"""Turns dicts, vectors and runs of a batch into rows in C memory, checking every value."""

from cpython.bool cimport PyBool_Check
from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_Check
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_Check
from cpython.object cimport PyObject, PyTypeObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.math cimport NAN, fabs
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from streamlearn._core.batch cimport Batch
from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.index cimport prefetch_name
from streamlearn._core.presence cimport omitted

from collections import Counter

import numpy as np

from streamlearn._core.arrays import capacity_for, grown
from streamlearn._core.categories import Category, named_twice
from streamlearn._core.features import MISSING, NUMBER
from streamlearn._core.numerals import Numeral
from streamlearn._core.values import LARGEST, describe, out_of_range, to_number


cdef extern from *:
    """
    #include "streamlearn/_core/simd.h"

    /* A number that no other dict has had, and that changes with the dict (PEP 509); or else 0. */
    #if PY_VERSION_HEX < 0x030C0000 && !defined(PYPY_VERSION)
    #define sl_dict_version(x) (((PyDictObject *)(x))->ma_version_tag)
    #else
    #define sl_dict_version(x) 0
    #endif

    /* An old dict is out of the cache, and PyDict_Next would wait for each of its lines. */
    static inline void sl_prefetch_dict(PyObject *x, Py_ssize_t n_keys)
    {
    #ifndef PYPY_VERSION
        const char *table = (const char *)((PyDictObject *)x)->ma_keys;
        for (Py_ssize_t i = 0; i < 20 * n_keys && i < 4096; i += 64) sl_prefetch(table + i);
    #endif
    }
    """
    uint64_t sl_dict_version(object x) noexcept
    void sl_prefetch_dict(object x, Py_ssize_t n_keys) noexcept


cdef struct Reading:
    PyObject* reader  # which is only compared
    uint64_t version


cdef Reading last_read  # of a dict of plain numbers, which its reader still holds
cdef Py_ssize_t MOST_INSERTED = 64  # keys of a row; for more, sorting it again is quicker
cdef object NO_KEY = object()
cdef uint64_t INFINITY_BITS = 0x7FF0000000000000
cdef tuple NUMPY_NUMBERS = (np.float64, np.float32, np.int64, np.int32, np.bool_, np.uint8)


cdef Py_ssize_t _order_by_slot(
    const int* slots, const int* columns, Py_ssize_t n, uint64_t* order, uint64_t* spare
) noexcept nogil:
    """Fill `order` with slot << 32 | position for the known entries, ascending; count them."""
    cdef Py_ssize_t i, j, known = 0
    cdef uint64_t item, bits = 0
    cdef bint ascending = True
    cdef int slot
    for i in range(n):
        slot = slots[columns[i] if columns != NULL else i]
        if slot >= 0:
            order[known] = <uint64_t>slot << 32 | <uint64_t>i
            ascending = ascending and (known == 0 or order[known - 1] < order[known])
            bits |= slot
            known += 1
    if ascending:
        return known
    if known > 32:
        _radix_sort(order, spare, known, bits)
        return known
    for i in range(1, known):
        item = order[i]
        j = i
        while j and order[j - 1] > item:
            order[j] = order[j - 1]
            j -= 1
        order[j] = item
    return known


cdef void _radix_sort(uint64_t* items, uint64_t* spare, Py_ssize_t n, uint64_t bits) noexcept nogil:
    """Sort by the upper half, in which only `bits` can be set."""
    cdef uint32_t[257] starts
    cdef Py_ssize_t i, digit
    cdef int shift = 32
    while bits:
        memset(starts, 0, sizeof(starts))
        for i in range(n):
            starts[(items[i] >> shift & 255) + 1] += 1
        for i in range(255 if bits > 255 else <int>bits):
            starts[i + 1] += starts[i]
        for i in range(n):
            digit = items[i] >> shift & 255
            spare[starts[digit]] = items[i]
            starts[digit] += 1
        memcpy(items, spare, n * sizeof(uint64_t))
        bits >>= 8
        shift += 8


cdef class RowBlock:
    """A reusable buffer of rows. Reading never changes the index: new names go to `unknown`.

    Values beyond `largest` are refused, and with `counts` negative ones too. A missing value is
    a NaN entry with `keeps_missing`, and otherwise absent. With `names_zeros`, a name is worth a
    slot even while its value is zero. A key that a dict leaves out is zero, unless the index's
    `presence` expects it: then it is missing.
    """

    def __init__(
        self, FeatureIndex index, *, double largest=LARGEST, bint counts=False,
        bint keeps_missing=False, bint names_zeros=False,
    ):
        self.index = index
        self.largest = largest
        self.counts = counts
        self.keeps_missing = keeps_missing
        self.names_zeros = names_zeros
        self.unknown, self.first_numbers = [], []
        self.unseen, self._unknown_ends = np.zeros(1), np.zeros(1, np.int64)
        self.starts = np.zeros(2, np.int64)
        self.sizes = np.zeros((1, 2), np.int64)
        self.slots = np.zeros(1, np.int32)
        self.values = np.zeros(1)
        self._keys = []
        self.reserve(1, 1, 1)

    cdef RowBlock twin(self):
        """Another reader of the same index, for another thread."""
        return RowBlock(
            self.index, largest=self.largest, counts=self.counts,
            keeps_missing=self.keeps_missing, names_zeros=self.names_zeros,
        )

    cdef Row read(self, x) except *:
        self.clear()
        self.append(x)
        return self.row(0)

    cdef Py_ssize_t read_run(self, Batch batch) except -1:
        cdef Py_ssize_t row
        self.begin_run(batch)
        self.resolve(batch, batch.start, batch.stop)
        for row in range(batch.stop - batch.start):
            self.note_size(row)
        self.append_run(batch)
        return self.n_rows

    cdef dict as_given(self, Row row, bint zeros):
        """A row in the user's columns, with None for missing, and the numbers that are zero too."""
        cdef Py_ssize_t i
        cdef int slot
        cdef dict x = {}
        cdef FeatureIndex index = self.index
        for i in range(index.count if zeros else 0):
            slot = index.order[i]
            if index.nominal is None or index.held_number[slot]:
                x[index.name(slot)] = 0.0
        for i in range(row.nnz):
            name = index.name(row.slots[i])
            if row.values[i] != row.values[i]:
                x[name] = None
            elif row.values[i] != 0 and index.column_ids[row.slots[i]] >= 0:
                x[name[0]] = name[1]
            elif row.values[i] != 0:
                x[name] = row.values[i]
        return x

    cdef dict left_out(self, Py_ssize_t i, Batch batch):
        """Row i's categories that have no slot, by column, or None. Give the batch, if any."""
        cdef int64_t entry
        cdef Py_ssize_t row
        if self.unseen[i] == 0 or self.index.nominal is None:
            return None
        if batch is None:
            names = self.unknown[self._unknown_ends[i - 1] if i else 0:self._unknown_ends[i]]
        else:
            row = batch.start + i
            names = [
                batch.names[batch.column(row, entry)]
                for entry in range(batch.starts[row], batch.starts[row + 1])
                if batch.slots[batch.column(row, entry)] < 0
            ]
        return dict([name for name in names if type(name) is Category]) or None

    cdef int clear(self) except -1:
        self.n_rows = 0
        if self.unknown:
            self.unknown = []
        if self.first_numbers:
            self.first_numbers = []
        return 0

    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries, Py_ssize_t longest) except -1:
        """Make room for more rows, of which none has over `longest` entries."""
        n_rows += self.n_rows
        n_entries += self.starts[self.n_rows]
        if n_rows > self.sizes.shape[0] or n_entries >= self.slots.shape[0] or (
            longest > len(self._keys)
        ):
            _grow(self, n_rows, n_entries, longest)
        return 0

    cdef int note_size(self, Py_ssize_t row) except -1:
        self.sizes[row, 0] = self.index.width
        self.sizes[row, 1] = self.index.count
        return 0

    cdef int append(self, x) except -1:
        """Check a mapping or a vector, and add it as a row."""
        cdef Py_ssize_t n
        self.array_width = 0
        if type(x) is dict or type(x) is Counter:
            n = _take_dict(self, <dict>x)
        elif isinstance(x, np.ndarray):
            n = _take_vector(self, x)
        else:
            n = _take_dict(self, _as_dict(x))
        if self._n_ordered != n:
            self._n_known = _order_by_slot(
                &self._key_slots[0], NULL, n, &self._key_order[0], &self._spare[0]
            )
            self._n_ordered = n
        self._unknown_ends[self.n_rows] = len(self.unknown)
        self.note_size(self.n_rows)
        self.unseen[self.n_rows] = (
            _unseen(&self._key_slots[0], NULL, n, &self._given[0]) if self._n_known < n else 0
        )
        _emit(self, &self._key_order[0], self._n_known, &self._given[0])
        if self._n_known < self.index.count and not self.array_width:
            _add_omitted(self, self._n_known)
        return 0

    cdef int begin_run(self, Batch batch) except -1:
        """Make room for the batch's current run. The first run has the whole batch checked."""
        cdef Py_ssize_t row, longest = 0, n_rows = batch.stop - batch.start
        cdef Py_ssize_t n_entries = batch.starts[batch.stop] - batch.starts[batch.start]
        if batch.evictions < 0:
            batch.check(self.largest, self.counts)
            if batch.array_width:
                self.index.check_array_width(batch.array_width, self.names_zeros)
            if batch.frame_columns is not None and batch.n_rows:
                self.index.check_frame(batch.frame_columns)
        if batch.evictions != self.index.evictions:
            batch.slots = np.full(len(batch.names), -1, np.int32)
            batch.evictions, batch.unresolved = self.index.evictions, len(batch.names)
        for row in range(batch.start, batch.stop):
            longest = max(longest, batch.starts[row + 1] - batch.starts[row])
        self.clear()
        n_entries += batch.is_of_dicts * n_rows * self.index.presence.n_followed
        self.reserve(n_rows, n_entries, longest)
        return 0

    cdef list resolve(self, Batch batch, Py_ssize_t start, Py_ssize_t stop):
        """Find the slots of the columns that these rows use; return the names that have none."""
        cdef Py_ssize_t row
        cdef int64_t entry
        cdef int column
        cdef bint is_wanted
        cdef dict new = {}
        for row in range(start, stop):
            if not batch.unresolved:
                break
            for entry in range(batch.starts[row], batch.starts[row + 1]):
                column = batch.column(row, entry)
                if batch.slots[column] >= 0:
                    continue
                is_wanted = self.names_zeros or self.is_entry(batch.values[entry])
                if is_wanted or batch.is_of_dicts:
                    name = batch.names[column]
                    batch.slots[column] = self.index.find(name)
                    if batch.slots[column] >= 0:
                        batch.unresolved -= 1
                    elif is_wanted:
                        new[name] = None
        return list(new)

    cdef bint may_omit(self, Batch batch, Py_ssize_t start, Py_ssize_t stop) noexcept:
        """Whether what these resolved rows mean may depend on the rows just before them."""
        cdef Py_ssize_t row, n_given = 0
        cdef int64_t entry
        cdef int slot
        if not batch.is_of_dicts or not self.keeps_missing:
            return False
        for row in range(start, stop if self.index.presence.n_followed else 0):
            for entry in range(batch.starts[row], batch.starts[row + 1]):
                slot = batch.slots[batch.column(row, entry)]
                n_given += slot >= 0 and self.index.presence.kinds[slot] != 0
        return self.index.presence.is_opening() or (
            n_given < (stop - start) * self.index.presence.n_followed
        )

    cdef int append_run(self, Batch batch) except -1:
        """Add the batch's current run, whose room is reserved and whose sizes are noted."""
        cdef Py_ssize_t row, n, known = 0
        cdef int64_t first
        cdef const int* columns = NULL
        self._n_ordered = -1
        with nogil:
            for row in range(batch.start, batch.stop):
                first = batch.starts[row]
                n = batch.starts[row + 1] - first
                self.unseen[self.n_rows] = 0
                if n == 0:
                    _emit(self, NULL, 0, NULL)
                    if batch.is_of_dicts:
                        _add_omitted(self, 0)
                    continue
                if not batch.is_dense:
                    columns = &batch.columns[first]
                if row == batch.start or not batch.is_dense:
                    known = _order_by_slot(
                        &batch.slots[0], columns, n, &self._key_order[0], &self._spare[0]
                    )
                if known < n:
                    self.unseen[self.n_rows] = _unseen(
                        &batch.slots[0], columns, n, &batch.values[first]
                    )
                _emit(self, &self._key_order[0], known, &batch.values[first])
                if batch.is_of_dicts:
                    _add_omitted(self, known)
        return 0


cdef int _grow(
    RowBlock self, Py_ssize_t n_rows, Py_ssize_t n_entries, Py_ssize_t longest
) except -1:
    """The array whose size is tested grows last, in case memory runs out."""
    if n_rows > self.sizes.shape[0]:
        n_rows = capacity_for(n_rows)
        self.starts, self.unseen = grown(self.starts, n_rows + 1), grown(self.unseen, n_rows)
        self._unknown_ends = grown(self._unknown_ends, n_rows)
        self.sizes = grown(self.sizes, n_rows, 2)
    if n_entries >= self.slots.shape[0]:
        n_entries = capacity_for(n_entries)
        self.values = grown(self.values, n_entries)
        self.slots = grown(self.slots, n_entries)
    if longest > len(self._keys):
        longest = capacity_for(longest)
        self._evictions, self._n_positions, self._n_ordered = -1, 0, -1
        self._key_slots, self._sought, self._found = np.zeros((3, longest), np.int32)
        self._key_order = np.zeros(longest, np.uint64)
        self._spare = np.zeros(longest, np.uint64)
        self._given = np.zeros(longest)
        self._keys = [NO_KEY] * longest
    return 0


cdef Py_ssize_t _take_dict(RowBlock self, dict x) except -1:
    """Put a dict's numbers in `_given` and their slots in `_key_slots`, and count them.

    Streams repeat their keys, so a key that is the very object last seen at its position is not
    looked up again, and an unchanged layout is not sorted again. A row is learned just after it
    is predicted, so a dict of numbers that has not changed since is not even read again.
    """
    global last_read
    cdef Py_ssize_t n = len(x), i = 0, position = 0, n_sought = 0
    cdef PyObject* key
    cdef PyObject* value
    cdef double number, highest = self.largest, lowest = 0 if self.counts else -highest
    cdef bint known, only_numbers = self.index.has_only_numbers()
    cdef Reading reading = Reading(<PyObject*>self, sl_dict_version(x))
    cdef bint is_repeat = reading.version and (
        reading.version == last_read.version and reading.reader == last_read.reader
    )
    last_read.version = 0
    _begin_row(self, n)
    self._n_positions = 0
    cdef list keys = self._keys
    cdef const int* key_slots = &self._key_slots[0]
    cdef double* given = &self._given[0]
    if is_repeat and (n_sought := _list_unknown(self, n, only_numbers)) >= 0:
        i = n
    else:
        sl_prefetch_dict(x, n)
        n_sought, i = 0, _take_known_floats(self, x, n, &position)
        if i < n and (self._n_ordered != n or PyList_GET_ITEM(keys, i) != _key_at(x, position)):
            _prefetch_keys(x, position)
    while i < n and PyDict_Next(x, &position, &key, &value):
        known = PyList_GET_ITEM(keys, i) == key and key_slots[i] >= 0
        if known and value.ob_type == <PyTypeObject*>float:
            number = PyFloat_AS_DOUBLE(<object>value)
        elif known and _is_plain_number(value):
            number = _number(<object>key, <object>value)
        else:
            name, cell = <object>key, <object>value  # a conversion may run the user's code
            if only_numbers and _is_plain_number(value):
                found = NUMBER
            else:
                found = self.index.name_of(name, cell)
                reading.version = 0
            if found is NUMBER:
                number = _number(name, cell)
            elif found is MISSING:
                number = NAN
            elif found in x:
                raise named_twice(found)
            else:
                name, number = found, 1
            keys[i] = name
            self._sought[n_sought] = i
            n_sought += 1
        if number > highest or number < lowest:
            raise out_of_range(number, describe("feature", keys[i]), self.largest)
        given[i] = number
        i += 1
    if self._n_ordered != i:
        self._n_ordered = -1
    _look_up(self, n_sought, x)
    last_read = reading
    return i


cdef Py_ssize_t _take_known_floats(
    RowBlock self, dict x, Py_ssize_t n, Py_ssize_t* position
) noexcept:
    """The quick start of `_take_dict`. It stops before the first cell that needs more."""
    cdef Py_ssize_t i, following = 0
    cdef PyObject* key
    cdef PyObject* value
    cdef PyObject** keys = PySequence_Fast_ITEMS(self._keys)
    cdef const int* key_slots = &self._key_slots[0]
    cdef double* given = &self._given[0]
    for i in range(n):
        position[0] = following
        if not PyDict_Next(x, &following, &key, &value) or key != keys[i] or key_slots[i] < 0:
            return i
        if value.ob_type != <PyTypeObject*>float:
            return i
        given[i] = PyFloat_AS_DOUBLE(<object>value)
        if fabs(given[i]) > self.largest or self.counts and given[i] < 0:
            return i
    return n


cdef inline PyObject* _key_at(dict x, Py_ssize_t position) noexcept:
    cdef PyObject* key = NULL
    PyDict_Next(x, &position, &key, NULL)
    return key


cdef inline void _prefetch_keys(dict x, Py_ssize_t position) noexcept:
    cdef PyObject* key
    while PyDict_Next(x, &position, &key, NULL):
        prefetch_name(key)


cdef Py_ssize_t _list_unknown(RowBlock self, Py_ssize_t n, bint only_numbers) noexcept:
    """Put the last dict's keys that have no slot in `_sought`. If it must be read again, say -1."""
    cdef Py_ssize_t i, n_sought = 0
    cdef PyObject** keys = PySequence_Fast_ITEMS(self._keys)
    cdef const int* key_slots = &self._key_slots[0]
    cdef int* sought = &self._sought[0]
    for i in range(n):
        if keys[i] == <PyObject*>NO_KEY:
            return -1
        sought[n_sought] = <int>i
        n_sought += key_slots[i] < 0
    return n_sought if only_numbers or not n_sought else -1


cdef Py_ssize_t _take_vector(RowBlock self, x) except -1:
    """As `_take_dict`, for the features 0, 1, ..."""
    cdef Py_ssize_t i, n, n_sought = 0
    cdef const double[:] numbers
    cdef double number
    if x.ndim != 1:
        raise ValueError(
            f"x must be one row, not an array of shape {x.shape}: pass x[0], or use the method "
            "that ends in _many"
        )
    n = len(x)
    cdef list names = self.index.names_by_position(n)
    if names is None:
        self.index.check_array_width(n, self.names_zeros)
        self.array_width = n
    if names or type(x) is not np.ndarray or x.dtype.kind not in "biuf" or (
        not self.index.has_only_numbers()
    ):
        cells = x if x.dtype.kind in "mM" else x.tolist()
        return _take_dict(self, dict(zip(names or range(n), cells)))
    numbers = x.astype(np.float64, copy=not x.flags.aligned)
    last_read.version = 0
    _begin_row(self, n)
    for i in range(self._n_positions, n):
        self._keys[i], self._key_slots[i], self._n_ordered = i, -1, -1
    self._n_positions = max(self._n_positions, n)
    for i in range(n):
        number = self._given[i] = numbers[i]
        if fabs(number) > self.largest or (self.counts and number < 0):
            raise out_of_range(number, describe("feature", i), self.largest)
        if self._key_slots[i] < 0:
            self._sought[n_sought] = i
            n_sought += 1
    if self._n_ordered != n:
        self._n_ordered = -1
    _look_up(self, n_sought, ())
    return n


cdef inline int _begin_row(RowBlock self, Py_ssize_t n) except -1:
    self.reserve(1, n + self.index.presence.n_followed, n)
    if self._evictions != self.index.evictions:
        memset(&self._key_slots[0], -1, self._key_slots.shape[0] * sizeof(int))
        self._n_ordered = -1
    self._evictions = -1  # until the keys and their slots agree again
    return 0


cdef int _look_up(RowBlock self, Py_ssize_t n, x) except -1:
    """Find the slots of x's keys at the first `n` positions in `_sought`."""
    cdef Py_ssize_t i, at
    cdef int slot
    cdef FeatureIndex index = self.index
    cdef bint knows_kinds = index.knows_every_kind()
    index.find_all(self._keys, &self._sought[0], n, &self._found[0])
    for i in range(n):
        at = self._sought[i]
        slot = self._found[at]
        if slot < 0 and type(self._keys[at]) is int and (
            self.names_zeros or self._given[at] != 0
        ):
            slot = _numeral_slot(index, self._keys[at], x)
            if slot >= 0:
                self._keys[at], self._n_positions = NO_KEY, 0  # the next row may hold both
        if slot != self._key_slots[at]:
            if self._key_slots[at] < 0 <= self._n_ordered and n <= MOST_INSERTED:
                _insert_in_order(self, slot, at)
            else:
                self._n_ordered = -1
            self._key_slots[at] = slot
        if slot < 0:
            if self.names_zeros or self.is_entry(self._given[at]):
                self.unknown.append(self._keys[at])
        elif not knows_kinds and not index.held_number[slot]:
            if self._given[at] == self._given[at] and index.column_ids[slot] < 0:
                self.first_numbers.append(slot)
            self._keys[at], self._n_positions = NO_KEY, 0  # its next value may be a category
    self._evictions = index.evictions
    return 0


cdef inline void _insert_in_order(RowBlock self, int slot, Py_ssize_t position) noexcept:
    """A key has got a slot. New slots are the highest as a rule, so this beats sorting again."""
    cdef uint64_t* order = &self._key_order[0]
    cdef uint64_t item = <uint64_t>slot << 32 | <uint64_t>position
    cdef Py_ssize_t at = self._n_known
    while at and order[at - 1] > item:
        order[at] = order[at - 1]
        at -= 1
    order[at] = item
    self._n_known += 1


cdef int _numeral_slot(FeatureIndex index, number, x) except -2:
    """The slot that an integer got as the name of a frame's column, or -1."""
    if not 0 <= number < 10**9:
        return -1
    text = str(number)
    cdef int slot = index.find(text)
    return slot if slot >= 0 and type(index.name(slot)) is Numeral and text not in x else -1


cdef double _unseen(
    const int* slots, const int* columns, Py_ssize_t n, const double* given
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(n):
        if slots[columns[i] if columns != NULL else i] < 0 and given[i] == given[i]:
            total += given[i] * given[i]
    return total


cdef void _emit(
    RowBlock self, const uint64_t* order, Py_ssize_t n, const double* given
) noexcept nogil:
    """Add a row of the given values that are entries, in this order.

    In one loop, each store's address would wait for the value before it.
    """
    cdef int64_t start = self.starts[self.n_rows]
    cdef int* slots = &self.slots[start]
    cdef double* entries = &self.values[start]
    cdef uint64_t* places = &self._spare[0]
    cdef uint64_t bits, largest = <uint64_t>-1 if self.keeps_missing else INFINITY_BITS << 1
    cdef double value
    cdef Py_ssize_t i, kept = 0
    for i in range(n):
        value = given[<uint32_t>order[i]]
        slots[i], entries[i], places[i] = <int>(order[i] >> 32), value, kept
        memcpy(&bits, &value, sizeof(bits))
        kept += (bits << 1) - 1 < largest  # `is_entry`: zero wraps round, and NaN is larger
    for i in range(n if kept < n else 0):
        slots[places[i]], entries[places[i]] = slots[i], entries[i]
    self.n_rows += 1
    self.starts[self.n_rows] = start + kept


cdef void _add_omitted(RowBlock self, Py_ssize_t n) noexcept nogil:
    """Give the last row, whose `n` known keys are in `_key_order`, the keys that it leaves out."""
    cdef Py_ssize_t j, i = 0, n_plain = self.index.count - self.index.n_categories
    cdef int64_t at = self.starts[self.n_rows - 1], end = self.starts[self.n_rows]
    cdef int slot
    for j in range(self.index.presence.n_followed * self.keeps_missing):
        slot = self.index.presence.followed[j]
        while i < n and <int>(self._key_order[i] >> 32) < slot:
            i += 1
        if i < n and <int>(self._key_order[i] >> 32) == slot:
            continue
        if not self.index.presence.expects(slot, n_plain):
            continue
        while at < end and self.slots[at] < slot:
            at += 1
        memmove(&self.slots[at + 1], &self.slots[at], (end - at) * sizeof(int))
        memmove(&self.values[at + 1], &self.values[at], (end - at) * sizeof(double))
        self.slots[at], self.values[at] = slot, omitted()
        end += 1
    self.starts[self.n_rows] = end


cdef inline bint _is_plain_number(PyObject* value) noexcept:
    return (
        value.ob_type == <PyTypeObject*>float or value.ob_type == <PyTypeObject*>int
        or PyBool_Check(<object>value) or <object>value is None
        or type(<object>value) in NUMPY_NUMBERS
    )


cdef inline double _number(key, value) except? -1:
    cdef int overflow = 0
    cdef long long whole
    if PyLong_Check(value):
        whole = PyLong_AsLongLongAndOverflow(value, &overflow)
        if not overflow:
            return <double>whole
    elif PyFloat_Check(value):
        return PyFloat_AS_DOUBLE(value)
    return _other_number(key, value)


cdef double _other_number(key, value) except? -1:
    if value is None:
        return NAN
    if type(value) in NUMPY_NUMBERS:
        return float(value)
    return to_number(value, describe("feature", key))


cdef dict _as_dict(x):
    if not hasattr(x, "items"):
        raise TypeError(
            "x must be a mapping from feature names to numbers, or a NumPy vector, not a "
            + type(x).__name__
            + (": put river.feature_extraction.BagOfWords first" if isinstance(x, str) else "")
        )
    return dict(x.items())
