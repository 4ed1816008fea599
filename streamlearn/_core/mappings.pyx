"""Python cells as numbers under feature names: a list of dicts, or one column of a frame."""

from libc.math cimport NAN

from streamlearn._core.features cimport FeatureIndex

import numpy as np

from streamlearn._core import categories, values
from streamlearn._core import features as cell_kinds
from streamlearn._core.categories import Category
from streamlearn._core.gil import take_turns

cdef object NUMBER = cell_kinds.NUMBER, MISSING = cell_kinds.MISSING  # C globals are quicker
cdef Py_ssize_t TURN = 64  # rows that are read before other threads may run


cdef class Cells:
    """Reads the cells of one batch, and numbers their features in order of arrival.

    A column may not change between numbers and categories within the batch, just as it may not
    between two calls of `learn_one`.
    """

    cdef FeatureIndex features
    cdef str kind
    cdef dict positions
    cdef dict first_categories  # by column
    cdef set blank  # the columns that have a position, but have held no number
    cdef set coded  # those in which text that reads as a number is a category
    cdef double number  # of the cell just read

    def __init__(self, FeatureIndex features, str kind):
        self.features = None if features is None or features.nominal is None else features
        self.kind, self.positions, self.first_categories = kind, {}, {}
        self.blank, self.coded = set(), set()

    def names(self):
        return list(self.positions)

    cpdef int position(self, name) except -1:
        at = self.positions.get(name)
        if at is None:
            at = self.positions[name] = len(self.positions)
        return at

    def from_dicts(self, rows):
        """The parts of a CSR matrix: (entries, columns, starts), with NaN for missing.

        Rows repeat their keys, so a float under the key that last held a number at its place in a
        row needs no look-up.
        """
        cdef Py_ssize_t row, i, length, at = 0
        cdef list dicts = [x if type(x) is dict else dict(x.items()) for x in rows]
        cdef list lengths = [len(x) for x in dicts]
        cdef list last_keys = [NUMBER] * max(lengths, default=0)  # which is no user's key
        cdef int[::1] last_columns = np.empty(len(last_keys), np.int32)
        cdef double[::1] entries = np.empty(sum(lengths))
        cdef int[::1] columns = np.empty(entries.shape[0], np.int32)
        for row in range(len(dicts)):
            if row % TURN == 0:
                take_turns()
            i, length = 0, lengths[row]
            for column, value in (<dict>dicts[row]).items():
                if i == length:
                    break
                if type(value) is float and column is last_keys[i]:
                    columns[at], entries[at] = last_columns[i], value
                else:
                    name = self._name(column, value, row, dicts, True)
                    if name is not column and name in <dict>dicts[row]:
                        raise categories.named_twice(name)
                    columns[at], entries[at] = self.position(name), self.number
                    if name is column and self.number == self.number:
                        last_keys[i], last_columns[i] = column, columns[at]
                at += 1
                i += 1
            if i != length or len(<dict>dicts[row]) != length:
                raise RuntimeError("a row changed size while it was read")
        return np.asarray(entries), np.asarray(columns), np.cumsum([0] + lengths)

    def from_column(self, column, list cells, bint declared=False):
        """Each cell's number and its feature's position. If `declared`, all are categories."""
        cdef Py_ssize_t row
        cdef double[::1] entries = np.ones(len(cells))
        cdef int[::1] columns = np.empty(len(cells), np.int32)
        cdef dict seen = {}
        for row, value in enumerate(cells):
            if row % TURN == 0:
                take_turns()
            is_plain = type(value) is str or (declared and type(value) is int)
            if is_plain and (at := seen.get(value)) is not None:
                columns[row] = at
                continue
            if not declared:
                name = self._name(column, value, row, cells, False)
                entries[row] = self.number
            elif values.is_empty(value):
                name, entries[row] = column, NAN
            else:
                name = self.features.category_of(column, value, row)
            columns[row] = self.position(name)
            if name is not column and type(name) is Category:
                seen[value] = columns[row]
        return np.asarray(entries), np.asarray(columns)

    cdef object _name(self, column, value, Py_ssize_t row, list source, bint is_of_dicts):
        """The feature of a cell, whose value is left in `number`.

        If the cell is refused, the rest of its column may show that it is fine, or whom to blame.
        """
        try:
            return self._name_alone(column, value, row)
        except TypeError as refusal:
            cells = [x.get(column) for x in source] if is_of_dicts else source
            known = [] if self.features is None else self.features.values_of(column)
            texts = {cell for cell in cells if type(cell) is str}.union(known)
            if self.features is None or not categories.are_words_and_codes(texts):
                blamed = values.bad_cell(cells, self.kind, column, self.features is not None)
                raise (refusal if known or blamed is None else blamed) from None
        self.coded.add(column)
        return self._name_alone(column, value, row)

    cdef object _name_alone(self, column, value, Py_ssize_t row):
        cdef bint is_plain = type(value) is float or (type(value) is int and abs(value) < 2**63)
        name = NUMBER
        if self.features is not None and not (is_plain and self.features.has_only_numbers()):
            name = self.features.name_of(column, value, row, self.coded and column in self.coded)
        if name is not NUMBER and name is not MISSING:
            self.number = 1
            if column not in self.first_categories:
                if column in self.positions and column not in self.blank:
                    raise categories.among_numbers(column, value, row)
                self.first_categories[column] = name
            return name
        if is_plain or name is MISSING:
            self.number = NAN if name is MISSING else value
        else:
            self.number = values.to_number(value, values.describe(self.kind, column, row))
        if self.number != self.number:
            if column not in self.positions:
                self.blank.add(column)
        elif self.first_categories and column in self.first_categories:
            raise categories.among_categories(column, value, row, self.first_categories[column][1])
        elif self.blank:
            self.blank.discard(column)
        return column
