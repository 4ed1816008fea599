"""Turns dicts and runs of a batch into rows in C memory, checking every value."""

from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_Check
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_Check
from cpython.object cimport PyObject, PyTypeObject
from libc.math cimport NAN
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex, prefetch_name

import numpy as np

from streamlearn._core.arrays import capacity_for, grown
from streamlearn._core.values import LARGEST, describe, out_of_range, to_number

cdef object NO_KEY = object()
cdef uint64_t INFINITY_BITS = 0x7FF0000000000000
cdef tuple NUMPY_NUMBERS = (np.float32, np.int64, np.int32, np.bool_, np.uint8)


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
    slot even while its value is zero.
    """

    def __init__(
        self, NameIndex index, *, double largest=LARGEST, bint counts=False,
        bint keeps_missing=False, bint names_zeros=False,
    ):
        self.index = index
        self.largest = largest
        self.counts = counts
        self.keeps_missing = keeps_missing
        self.names_zeros = names_zeros
        self.unknown = []
        self.starts = np.zeros(2, np.int64)
        self.sizes = np.zeros((1, 2), np.int64)
        self.slots = np.zeros(1, np.int32)
        self.values = np.zeros(1)
        self._keys = []
        self.reserve(1, 1, 1)

    cdef int clear(self) except -1:
        self.n_rows = 0
        if self.unknown:
            self.unknown = []
        return 0

    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_entries, Py_ssize_t longest) except -1:
        """Make room for more rows, of which none has over `longest` entries."""
        n_rows += self.n_rows
        n_entries += self.starts[self.n_rows]
        if n_rows > self.sizes.shape[0]:
            n_rows = capacity_for(n_rows)
            self.starts = grown(self.starts, n_rows + 1)
            self.sizes = grown(self.sizes, n_rows, 2)
        if n_entries >= self.slots.shape[0]:
            n_entries = capacity_for(n_entries)
            self.values = grown(self.values, n_entries)
            self.slots = grown(self.slots, n_entries)
        if longest > len(self._keys):
            longest = capacity_for(longest)
            self._key_slots, self._sought, self._found = np.zeros((3, longest), np.int32)
            self._key_order = np.zeros(longest, np.uint64)
            self._spare = np.zeros(longest, np.uint64)
            self._given = np.zeros(longest)
            self._keys = [NO_KEY] * longest
            self._n_ordered = -1
        return 0

    cdef int note_size(self, Py_ssize_t row) except -1:
        self.sizes[row, 0] = self.index.width
        self.sizes[row, 1] = self.index.count
        return 0

    cdef int append(self, x) except -1:
        """Check a mapping and add it as a row.

        Streams repeat their keys, so a key that is the very object last seen at its position
        is not looked up again, and an unchanged layout is not sorted again.
        """
        cdef Py_ssize_t n, i = 0, position = 0, n_sought = 0
        cdef PyObject* key
        cdef PyObject* value
        cdef double number, highest = self.largest, lowest = 0 if self.counts else -highest
        if type(x) is not dict:
            x = _as_dict(x)
        n = len(<dict>x)
        self.reserve(1, n, n)
        cdef list keys = self._keys
        cdef const int* key_slots = &self._key_slots[0]
        cdef double* given = &self._given[0]
        if self._evictions != self.index.evictions:
            self._key_slots[:] = -1
            self._n_ordered = -1
        self._evictions = -1  # until the keys and their slots agree again
        if PyDict_Next(x, &position, &key, &value) and (
            self._n_ordered != n or PyList_GET_ITEM(keys, 0) != key
        ):
            while PyDict_Next(x, &position, &key, &value):
                prefetch_name(key)
        position = 0
        while i < n and PyDict_Next(x, &position, &key, &value):
            if PyList_GET_ITEM(keys, i) != key or key_slots[i] < 0:
                name = <object>key  # a conversion may run the user's code
                number = _number(name, <object>value)
                keys[i] = name
                self._sought[n_sought] = i
                n_sought += 1
            elif value.ob_type == <PyTypeObject*>float:
                number = PyFloat_AS_DOUBLE(<object>value)
            else:
                number = _number(<object>key, <object>value)
            if number > highest or number < lowest:
                raise out_of_range(number, describe("feature", keys[i]), self.largest)
            given[i] = number
            i += 1
        self._look_up(n_sought)
        self._evictions = self.index.evictions
        if self._n_ordered != i:
            self._n_known = _order_by_slot(key_slots, NULL, i, &self._key_order[0], &self._spare[0])
            self._n_ordered = i
        self.note_size(self.n_rows)
        self._emit(&self._key_order[0], self._n_known, given)
        return 0

    cdef int _look_up(self, Py_ssize_t n) except -1:
        """Find the slots of the keys at the first `n` positions in `_sought`."""
        cdef Py_ssize_t i, at
        self.index.find_all(self._keys, &self._sought[0], n, &self._found[0])
        for i in range(n):
            at = self._sought[i]
            if self._found[at] != self._key_slots[at]:
                self._key_slots[at] = self._found[at]
                self._n_ordered = -1
            if self._found[at] < 0 and (self.names_zeros or self.is_entry(self._given[at])):
                self.unknown.append(self._keys[at])
        return 0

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
                if n == 0:
                    self._emit(NULL, 0, NULL)
                    continue
                if not batch.is_dense:
                    columns = &batch.columns[first]
                if row == batch.start or not batch.is_dense:
                    known = _order_by_slot(
                        &batch.slots[0], columns, n, &self._key_order[0], &self._spare[0]
                    )
                self._emit(&self._key_order[0], known, &batch.values[first])
        return 0

    cdef void _emit(self, const uint64_t* order, Py_ssize_t n, const double* given) noexcept nogil:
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


cdef double _number(key, value) except? -1:
    cdef int overflow = 0
    cdef long long whole
    if PyLong_Check(value):
        whole = PyLong_AsLongLongAndOverflow(value, &overflow)
        if not overflow:
            return <double>whole
    elif PyFloat_Check(value):
        return PyFloat_AS_DOUBLE(value)
    if value is None:
        return NAN
    if type(value) in NUMPY_NUMBERS:
        return float(value)
    return to_number(value, describe("feature", key))


cdef dict _as_dict(x):
    if not hasattr(x, "items"):
        raise TypeError(
            f"x must be a mapping from feature names to numbers, not a {type(x).__name__}"
            + (": put river.feature_extraction.BagOfWords first" if isinstance(x, str) else "")
        )
    return dict(x.items())
