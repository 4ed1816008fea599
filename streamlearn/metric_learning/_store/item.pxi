"""A stored row, exactly as it was given, and the result of a search that shows one."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.limits cimport INT_MAX
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp

from streamlearn._core.batch cimport Batch
from streamlearn._core.index cimport NameIndex
from streamlearn._core.presence cimport omitted
from streamlearn._core.rows cimport Row, RowBlock

import numpy as np

from streamlearn._core.categories import Category

cdef enum:
    NOWHERE = -1


@cython.final
cdef class Scratch:
    """Blocks of memory that last as long as this object. They start unset."""

    cdef void** last  # each block begins with the address of the one before it

    cdef void* take(self, Py_ssize_t count, Py_ssize_t size) except NULL:
        cdef void** block = <void**>PyMem_Malloc(count * size + 2 * sizeof(void*))
        if block == NULL:
            raise MemoryError
        block[0], self.last = self.last, block
        return block + 2

    def __dealloc__(self):
        cdef void** block
        while self.last:
            block, self.last = self.last, <void**>self.last[0]
            PyMem_Free(block)


cdef struct Cells:
    # By ascending slot, with the zeros that were named. The values are floats or doubles.
    Py_ssize_t n
    const int* slots
    const void* values
    bint is_single


cdef inline double value_at(const Cells* cells, Py_ssize_t i) noexcept nogil:
    if cells.is_single:
        return (<const float*>cells.values)[i]
    return (<const double*>cells.values)[i]


cdef inline Cells cells_of(Row row) noexcept nogil:
    return Cells(row.nnz, row.slots, row.values, False)


@cython.final
cdef class Item:
    """Its cells never change, so results and feedback share it with the store."""

    cdef readonly object key, y
    cdef readonly int64_t serial  # how many items came before it
    cdef tuple names
    cdef bytes slots, values
    cdef Cells cells
    cdef Py_ssize_t position  # in the store's queue, or NOWHERE
    cdef double square  # of its dense part's learned length, once it is in a segment

    @property
    def content(self):
        """Equal for two items of one store that have the same cells."""
        return self.slots, self.values

    @property
    def x(self):
        """The row in the user's columns, with None for a missing value."""
        cdef dict x = {}
        cdef Py_ssize_t i
        cdef double value, left_out = omitted()
        for i, name in enumerate(self.names):
            value = value_at(&self.cells, i)
            if type(name) is Category:
                x[name[0]] = name[1]
            elif value == value:
                x[name] = value
            elif memcmp(&value, &left_out, sizeof(value)):
                x[name] = None
        return x

    cdef bint has_content_of(self, Item other) except -1:
        return self.values == other.values and self.slots == other.slots

    cdef void count_into(self, int64_t* counts, int change) noexcept:
        cdef Py_ssize_t i
        for i in range(self.cells.n):
            counts[self.cells.slots[i]] += change


cdef Item new_item(Cells cells, NameIndex features, Item previous):
    """It shares its slots and names with the previous item if it can, as dense rows always can."""
    cdef Item item = Item.__new__(Item)
    cdef Py_ssize_t i, size = cells.n * sizeof(int)
    if previous is not None and previous.cells.n == cells.n and (
        not memcmp(previous.cells.slots, cells.slots, size)
    ):
        item.slots, item.names = previous.slots, previous.names
    else:
        item.slots = PyBytes_FromStringAndSize(<const char*>cells.slots, size)
        item.names = tuple([features.name(cells.slots[i]) for i in range(cells.n)])
    item.values, item.position = _packed_values(&cells), NOWHERE
    item.cells = Cells(
        cells.n, <const int*>PyBytes_AS_STRING(item.slots), PyBytes_AS_STRING(item.values),
        len(item.values) == cells.n * sizeof(float),
    )
    return item


cdef bytes _packed_values(const Cells* cells):
    """In single precision, if that keeps every bit."""
    cdef bytes packed = PyBytes_FromStringAndSize(NULL, cells.n * sizeof(float))
    cdef float* singles = <float*>PyBytes_AS_STRING(packed)
    cdef Py_ssize_t i
    cdef double value, restored
    for i in range(cells.n):
        value = value_at(cells, i)
        restored = singles[i] = <float>value
        if memcmp(&value, &restored, sizeof(value)) and not cells.is_single:
            return PyBytes_FromStringAndSize(<const char*>cells.values, cells.n * sizeof(double))
    return packed


cdef Cells with_zeros(Row row, const uint64_t* named, Py_ssize_t n_named, Scratch scratch) except *:
    """A reader's row has no zeros. The upper halves of `named` are the slots of all its keys."""
    cdef int* slots = <int*>scratch.take(row.nnz + n_named, sizeof(int))
    cdef double* values = <double*>scratch.take(row.nnz + n_named, sizeof(double))
    cdef Py_ssize_t i = 0, j = 0, n = 0
    cdef int entry, key
    while i < row.nnz or j < n_named:
        entry = row.slots[i] if i < row.nnz else INT_MAX
        key = <int>(named[j] >> 32) if j < n_named else INT_MAX
        slots[n], values[n] = min(entry, key), row.values[i] if entry <= key else 0
        i, j, n = i + (entry <= key), j + (key <= entry), n + 1
    return Cells(n, slots, values, False)


def table_of(list items):
    """The items' cells end to end, as (values, slots, starts): the parts of a CSR matrix."""
    cdef Item item
    is_single = all([item.cells.is_single for item in items])
    values = b"".join([
        item.values if item.cells.is_single == is_single
        else np.frombuffer(item.values, np.float32).astype(np.float64).tobytes()
        for item in items
    ])
    return (
        np.frombuffer(values, np.float32 if is_single else np.float64),
        np.frombuffer(b"".join([item.slots for item in items]), np.int32),
        np.cumsum([0] + [item.cells.n for item in items]),
    )


cdef dict in_order(dict x, list columns):
    """A row with these columns first, as the user's table had them."""
    return {name: x[name] for name in columns if name in x} | x if columns else x


@cython.final
cdef class Match:
    """An item that a search found. It unpacks as `(x, y, distance)`, and has a `key`."""

    cdef readonly object key, y
    cdef readonly double distance
    cdef object row  # the Item, until `x` is asked for: a dict of a wide row is slow to make
    cdef list columns

    def __init__(self, x, y, double distance, key):
        self.row, self.y, self.distance, self.key = x, y, distance, key

    @property
    def x(self):
        if type(self.row) is Item:
            self.row = in_order(self.row.x, self.columns)
        return self.row

    def __len__(self):
        return 3

    def __iter__(self):
        return iter(self[:])

    def __getitem__(self, at):
        return (self.x, self.y, self.distance)[at]

    def __eq__(self, other):
        return isinstance(other, (Match, tuple)) and self[:] == other[:]

    def __reduce__(self):
        return Match, (*self[:], self.key)

    def __repr__(self):
        return f"Match(x={self.x!r}, y={self.y!r}, distance={self.distance!r}, key={self.key!r})"


cdef Match match_of(Item item, double distance, list columns):
    cdef Match match = Match.__new__(Match)
    match.row, match.columns = item, columns
    match.key, match.y, match.distance = item.key, item.y, distance
    return match


cdef int read_checked(RowBlock rows, x) except -1:
    rows.read(x)
    return _refuse_blank(&rows._given[0], min(len(x), rows._given.shape[0]), None)


def check_rows(Batch batch):
    cdef Py_ssize_t row, n
    for row in range(batch.n_rows):
        if n := batch.starts[row + 1] - batch.starts[row]:
            _refuse_blank(&batch.values[batch.starts[row]], n, row)


cdef int _refuse_blank(const double* values, Py_ssize_t n, row) except -1:
    """A row of missing values, such as a failed embedding, says nothing of where it lies."""
    cdef Py_ssize_t i = 0
    while i < n and values[i] != values[i]:
        i += 1
    if 0 < n == i:
        subject = "the row" if row is None else f"row {row}"
        raise ValueError(f"{subject} has only missing values, so it has no distance: leave it out")
    return 0
