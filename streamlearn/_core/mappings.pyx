"""Python cells as numbers under feature names: a list of dicts, or one column of a frame."""

from libc.math cimport NAN

from streamlearn._core.features cimport FeatureIndex

import numpy as np

from streamlearn._core import categories, values
from streamlearn._core.categories import Category
from streamlearn._core.features import MISSING, NUMBER
from streamlearn._core.gil import take_turns

cdef Py_ssize_t TURN = 64  # rows that are read before other threads may run


cdef class Cells:
    """Reads the cells of one batch, and numbers their features in order of arrival.

    A column may not change between numbers and categories within the batch, just as it may not
    between two calls of `learn_one`.
    """

    cdef FeatureIndex features
    cdef str kind
    cdef dict positions
    cdef dict found  # by column, once a cell has shown its kind: one of its categories, or None
    cdef double number  # of the cell just read

    def __init__(self, FeatureIndex features, str kind):
        self.features = None if features is None or features.nominal is None else features
        self.kind, self.positions, self.found = kind, {}, {}

    def names(self):
        return list(self.positions)

    cpdef int position(self, name) except -1:
        at = self.positions.get(name)
        if at is None:
            at = self.positions[name] = len(self.positions)
        return at

    cdef object _name(self, column, value, Py_ssize_t row, bint takes_codes):
        """The feature of a cell, whose value is left in `number`."""
        if self.features is None or (
            (type(value) is float or type(value) is int) and self.features.has_only_numbers()
        ):
            name = NUMBER
        else:
            name = self.features.name_of(column, value, row, takes_codes)
        if name is MISSING:
            self.number = NAN
            return column
        if name is not NUMBER:
            self.number = 1
            if self.found.setdefault(column, name) is None:
                raise categories.among_numbers(column, value, row)
            return name
        if type(value) is float or (type(value) is int and abs(value) < 2**63):
            self.number = value
        else:
            self.number = values.to_number(value, values.describe(self.kind, column, row))
        if self.features is not None and self.number == self.number:
            other = self.found.setdefault(column, None)
            if other is not None:
                raise categories.among_categories(column, value, row, other[1])
        return column

    cdef object _known(self, name, value):
        """A declared category, under the untidy name by which an older model may know it."""
        if type(value) is str and self.features.find((name[0], value)) >= 0:
            return Category(name[0], value)
        self.features.spellings.check(values.describe("feature", name[0]), name[1])
        return name

    cdef bint _takes_codes(self, column, list cells) except -1:
        """Whether a column's text that reads as numbers is outnumbered by text that does not."""
        if self.features is None:
            return False
        texts = {cell for cell in cells if type(cell) is str}
        if not any(map(categories.is_code, texts)):
            return False
        return categories.surplus_of_words(texts.union(self.features.values_of(column))) >= 0

    def blamed(self, column, list cells):
        """The error for the one bad cell in a column of numbers, or None."""
        if self.features is not None and self.features.columns.find(column) >= 0:
            return None
        return values.bad_cell(cells, self.kind, column, self.features is not None)

    def from_dicts(self, rows):
        """The parts of a CSR matrix: (entries, columns, starts), with NaN for missing."""
        cdef Py_ssize_t row, at = 0
        cdef list dicts = [x if type(x) is dict else dict(x.items()) for x in rows]
        cdef set coded = set()
        starts = np.cumsum([0] + [len(x) for x in dicts])
        cdef double[::1] entries = np.empty(starts[len(dicts)])
        cdef int[::1] columns = np.empty(entries.shape[0], np.int32)
        for row in range(len(dicts)):
            if row % TURN == 0:
                take_turns()
            for column, value in (<dict>dicts[row]).items():
                if at == entries.shape[0]:
                    raise RuntimeError("a row changed size while it was read")
                try:
                    name = self._name(column, value, row, column in coded if coded else False)
                except TypeError as refusal:  # the rest of the column may explain the cell
                    cells = [x.get(column) for x in dicts]
                    if not self._takes_codes(column, cells):
                        raise self.blamed(column, cells) or refusal from None
                    coded.add(column)
                    name = self._name(column, value, row, True)
                if name is not column and name in <dict>dicts[row]:
                    raise categories.named_twice(name)
                columns[at], entries[at] = self.position(name), self.number
                at += 1
        if at != entries.shape[0]:
            raise RuntimeError("a row changed size while it was read")
        return np.asarray(entries), np.asarray(columns), starts

    def from_column(self, column, list cells, bint declared=False):
        """Each cell's number and its feature's position. If `declared`, all are categories."""
        cdef Py_ssize_t row
        cdef double[::1] entries = np.ones(len(cells))
        cdef int[::1] columns = np.empty(len(cells), np.int32)
        cdef dict seen = {}
        cdef bint takes_codes = not declared and self._takes_codes(column, cells)
        for row, value in enumerate(cells):
            if row % TURN == 0:
                take_turns()
            is_plain = type(value) is str or (declared and type(value) is int)
            if is_plain and (at := seen.get(value)) is not None:
                columns[row] = at
                continue
            if not declared:
                name = self._name(column, value, row, takes_codes)
                entries[row] = self.number
            elif values.is_empty(value):
                name, entries[row] = column, NAN
            else:
                name = self._known(categories.new_category(column, value, row), value)
            columns[row] = self.position(name)
            if name is not column and type(name) is Category:
                seen[value] = columns[row]
        return np.asarray(entries), np.asarray(columns)
