"""The index of a model's features, which knows the column behind each category."""

cimport cython

from streamlearn._core.index cimport NameIndex
from streamlearn._core.presence cimport Presence

import enum
import warnings

import numpy as np

from streamlearn._core import categories, values
from streamlearn._core.arrays import capacity_for, grown
from streamlearn._core.categories import Category
from streamlearn._core.numerals import Numeral
from streamlearn._core.spelling import Spellings

# What `name_of` gives for a cell that holds no category.
NUMBER, MISSING = object(), object()
cdef object ENUM = enum.EnumType

# For each column of categories: the cells counted, those whose value was new, and whether it has
# held a code. Counting stops, with CELLS at SETTLED, once its values are seen to repeat.
cdef enum:
    CELLS, NOVEL, CODED, N_TALLIES
cdef enum:
    SETTLED = -1
    FREE_VALUES = 32  # get a slot at first sight in any column
    MOST_WAITING = 4096
    FEW = 7  # appearances, which an id may have
    CHEAP_SLOTS = 64  # are never dear
    ID_AFTER = 200  # cells
    SETTLING_ROWS = 50
    SHOWN_VALUES = 200  # of a column, by which its kind is judged


@cython.final
cdef class FeatureIndex(NameIndex):
    """A category is a feature of its own, named `Category(column, value)`, whose value is 1.

    Text is a category, and so is any value of the columns that `nominal` lists. With False there
    are none. A missing category is a missing value of the plain feature `column`.

    An id would add a feature with every row. So while a column's values hardly repeat, a new one
    waits for its second appearance before it gets a slot. Where slots are dear, the index
    `is_sparing`: keys that the first sample lacked wait too, and past `CHEAP_SLOTS` all wait for
    more than `FEW` appearances.
    """

    def __init__(self, nominal=None):
        if nominal is not False:
            self.declare(nominal)
        self.spellings, self.presence, self.first_columns = Spellings(), Presence(), []
        self.columns = NameIndex()
        self.column_ids = np.full(1, -1, np.int32)
        self.held_number = np.zeros(1, np.uint8)
        self._tallies = np.zeros((1, N_TALLIES), np.int64)
        self._waiting = {}

    def declare(self, nominal):
        self.nominal = frozenset(() if nominal is None or isinstance(nominal, str) else nominal)

    # Reading, which changes nothing

    cpdef object name_of(self, column, value, row=None, bint takes_codes=False):
        """The category that a cell holds, or else NUMBER or MISSING.

        With `takes_codes`, the caller knows that text which reads as a number is a category here.
        """
        cdef Py_ssize_t slot
        cdef bint is_text = isinstance(value, str), declared
        if self.nominal is None:
            return NUMBER
        declared = not is_text and self.takes_any_value(column)
        if is_text or (declared and type(value) is int):
            slot = self.find((column, value))
            if slot >= 0 and self.column_ids[slot] >= 0:
                return self._names[slot]
            declared = self.takes_any_value(column)
        cdef bint inferred = is_text or isinstance(type(value), ENUM)
        if not declared and not inferred and self.columns.find(column) < 0:
            return NUMBER
        if values.is_empty(value):
            return MISSING
        name = categories.new_category(column, value, row)
        if not declared and not (inferred and self.find(name) >= 0):
            if not inferred:
                raise categories.among_categories(column, value, row, self.values_of(column)[0])
            if not takes_codes and categories.is_code(value) and not _has_room_for_code(self, name):
                raise categories.unparsed(column, value, row)
            if self.has_held_numbers(column):
                raise categories.among_numbers(column, value, row)
        self.spellings.check(values.describe("feature", column), name[1])
        return name

    def category_of(self, column, value, row):
        """As `name_of`, for a value that a frame has declared to be a category."""
        if type(value) is str and self.find((column, value)) >= 0:  # perhaps from before tidying
            return Category(column, value)
        name = categories.new_category(column, value, row)
        self.spellings.check(values.describe("feature", column), name[1])
        return name

    def values_of(self, column):
        """Some of a column's categories: all, unless they are very many."""
        cdef Py_ssize_t slot, at = self.columns.find(column)
        slots = np.flatnonzero(np.asarray(self.column_ids) == at) if at >= 0 else ()
        return [self._names[slot][1] for slot in slots[:SHOWN_VALUES]]

    cpdef bint takes_any_value(self, column) except -1:
        """Whether a column is listed, or has held categories that only a frame could declare."""
        if self.nominal and column in self.nominal:
            return True
        cdef Py_ssize_t at = self.columns.find(column) if self.columns.count else -1
        return at >= 0 and self._tallies[at, CODED] != 0

    cpdef bint has_held_numbers(self, column) except -1:
        cdef Py_ssize_t slot = self.find(column)
        return slot >= 0 and self.held_number[slot]

    def named_columns(self):
        """Those of the first sample learned, if they had names."""
        return self.first_columns if self.count else []

    cpdef list names_by_position(self, Py_ssize_t width):
        """The names of an array's columns, if the model has learned named ones; or else None."""
        if not self.first_columns or not self.count:
            return None
        if width != len(self.first_columns):
            raise categories.other_width(width, self.first_columns)
        return self.first_columns

    def check_frame(self, list names):
        """Refuse a frame that lacks a column which nearly every row has had."""
        cdef set given = set(names)
        required = self.presence.required(self.count - self.n_categories)
        needed = [self._names[slot] for slot in required]
        needed += [name for name in self.first_columns if self.columns.find(name) >= 0]
        lacked = [name for name in dict.fromkeys(needed) if name not in given]
        if lacked and not _is_unsettled(self):
            new = [name for name in names if self.find(name) < 0 and self.columns.find(name) < 0]
            raise categories.lacking(lacked, new)

    cdef int check_array_width(self, Py_ssize_t width, bint exact) except -1:
        """Warn of an array that is not as wide as those learned.

        After loading, only the names tell the width. Unless `exact`, last columns that have
        always been zero have none.
        """
        cdef Py_ssize_t learned = self.array_width
        if not learned and self.count and width != self.count:
            learned = 1 + max([
                name if type(name) is int and 0 <= name < 2**31 else -1
                for name in map(categories.column_of, self.names())
            ])
            if not exact and learned < width < learned * 5 // 4 + 2:
                return 0
        if learned and width != learned:
            warnings.warn(
                f"this array has {width} columns, but the model has learned from {learned}: "
                "check that it comes from the same encoder or pipeline",
                stacklevel=2,
            )
        return 0

    # Columns that may be ids

    cdef bint watches(self) noexcept:
        """Whether some column has yet to show that its values repeat."""
        cdef Py_ssize_t i
        for i in range(self.columns.count):
            if self._tallies[self.columns.order[i], CELLS] != SETTLED:
                return True
        return False

    cdef tuple without_ids(self, list names):
        """Of a sample's new names, those that get a slot now, and those that must wait."""
        cdef list wanted = [], left_out = []
        cdef Py_ssize_t patience = FEW if self.is_sparing and self.count >= CHEAP_SLOTS else 1
        if not (self.columns.count or self.is_sparing):
            return names, left_out
        for name in names:
            waits = _may_pass(self, name) and self._waiting.get(name, 0) < patience
            (left_out if waits else wanted).append(name)
        return wanted, left_out

    cdef list tally(self, list slots, list left_out):
        """Count a sample's categories, and return the columns that now turn out to be ids."""
        cdef list ids = []
        cdef Py_ssize_t i, at, slot, repeats
        cdef Py_ssize_t enough = CHEAP_SLOTS * FEW if self.is_sparing else 8
        cdef list columns = [_column_id(self, name) for name in left_out]
        if len(self._waiting) >= MOST_WAITING:
            self._waiting = dict(list(self._waiting.items())[MOST_WAITING // 2:])
        for name in sorted(left_out, key=repr) if len(left_out) > 1 else left_out:
            self._waiting[name] = min(self._waiting.get(name, 0) + 1, FEW)
        for i, at in enumerate(columns + [self.column_ids[slot] for slot in slots]):
            if at < 0 or self._tallies[at, CELLS] == SETTLED:
                continue
            self._tallies[at, CELLS] += 1
            self._tallies[at, NOVEL] += i < len(left_out)
            repeats = self._tallies[at, CELLS] - self._tallies[at, NOVEL]
            if repeats >= max(enough, self._tallies[at, CELLS] // 10):
                self._tallies[at, CELLS] = SETTLED
            elif self._tallies[at, CELLS] == ID_AFTER and repeats <= 1:
                ids.append(self.columns.name(at))
        return ids

    # Changing

    cdef int note_first_columns(self, names) except -1:
        """Call it before a sample's features are added."""
        if not self.count and self.nominal is not None:
            columns = list(dict.fromkeys(map(categories.column_of, names)))
            is_named = not any([isinstance(name, (int, np.integer)) for name in columns])
            self.first_columns = [_plain(name) for name in columns] if is_named else []
        return 0

    cpdef Py_ssize_t add(self, name) except -1:
        if self.nominal is None:
            _make_room(self, self.count + 1, 0)
            return NameIndex.add(self, name)
        if self.find(name) < 0:
            self.add_all([name])
        return self.find(name)

    cpdef int add_all(self, list names) except -1:
        self.enrol(self.plan(names))
        return 0

    def plan(self, list names):
        cdef dict new_columns = {}
        cdef list members = []  # (position, column's slot or ~position among the new, CODED)
        cdef Py_ssize_t i
        cdef object category = Category
        for i in range(len(names) if self.nominal is not None else 0):
            if type(name := names[i]) is category:
                at = self.columns.find(name[0])
                if at < 0:
                    at = ~new_columns.setdefault(name[0], len(new_columns))
                members.append((i, at, _shows_declared(self, name)))
        _make_room(self, self.count + len(names), self.columns.count + len(new_columns))
        columns = self.columns.plan(list(new_columns)) if new_columns else None
        return NameIndex.plan(self, names), columns, members

    def enrol(self, tuple plan not None):
        cdef Py_ssize_t i, at, first = self.count, first_column = self.columns.count
        cdef bint is_code
        names, columns, members = plan
        NameIndex.enrol(self, names)
        if columns is not None:
            self.columns.enrol(columns)
        for i, at, is_code in <list>members:
            at = at if at >= 0 else self.columns.order[first_column + ~at]
            self.column_ids[self.order[first + i]] = <int>at
            if self.keeps_ids:
                self._tallies[at, CELLS] = SETTLED
            self._tallies[at, NOVEL] += self._tallies[at, CELLS] != SETTLED
            self._tallies[at, CODED] |= is_code
            self.n_categories += 1

    def plan_eviction(self, slots):
        leaving, emptied = np.ascontiguousarray(slots, np.intp), self.columns.slots()
        if self.columns.count:
            emptied = np.setdiff1d(emptied, np.delete(self.column_ids, leaving))
        columns = self.columns.plan_eviction(emptied) if len(emptied) else None
        plain = [self.find(name) for name in self.first_columns if self.columns.find(name) < 0]
        is_whole = not np.isin(plain, leaving).any()  # or else no trace of a name may stay
        first_columns = self.first_columns if is_whole else []
        return NameIndex.plan_eviction(self, leaving), columns, leaving, emptied, first_columns

    def expel(self, tuple plan not None):
        cdef Py_ssize_t i
        cdef const Py_ssize_t[::1] leaving
        cdef const int[::1] emptied
        names, columns, leaving, emptied, self.first_columns = plan
        NameIndex.expel(self, names)
        for i in range(leaving.shape[0]):
            self.n_categories -= self.column_ids[leaving[i]] >= 0
            self.n_numbers -= self.held_number[leaving[i]]
            self.column_ids[leaving[i]], self.held_number[leaving[i]] = -1, False
            self.presence.kinds[leaving[i]] = self.presence.gaps[leaving[i]] = 0
        self.presence.after_clear()
        if columns is not None:
            self.columns.expel(columns)
        for i in range(emptied.shape[0]):
            self._tallies[emptied[i], :] = 0

    def merge(self, list others):
        """Take in what copies know of their columns, once their names have been added here."""
        cdef FeatureIndex other
        cdef Py_ssize_t at, theirs
        for other in others:
            slots = other.slots_in(self)
            held = np.asarray(other.held_number)[:other.width].astype(bool)
            np.asarray(self.held_number)[slots[held & (slots >= 0)]] = True
            self.n_numbers = np.count_nonzero(self.held_number)
            self.first_columns = self.first_columns or other.first_columns
            if other.presence.n_rows > self.presence.n_rows:
                self.presence.adopt(other.presence, slots)
            for theirs, at in enumerate(other.columns.slots_in(self.columns)):
                if at >= 0 and self._tallies[at, CELLS] != SETTLED and not (
                    0 <= other._tallies[theirs, CELLS] < self._tallies[at, CELLS]
                ):
                    self._tallies[at, :CODED] = other._tallies[theirs, :CODED]

    def export(self):
        exported = NameIndex.export(self)
        cdef list names = exported["names"], numerals = []
        for i, name in enumerate(names):
            if type(name) is Category:
                names[i] = tuple(name)
            elif type(name) is Numeral:
                names[i] = str(name)
                numerals.append(i)
        if numerals:
            exported["numerals"] = np.array(numerals, np.int32)
        if self.nominal is not None:
            exported["categories"] = {
                "columns": self.columns.export(),
                "column_ids": np.asarray(self.column_ids)[exported["slots"]],
                "held_number": np.asarray(self.held_number)[exported["slots"]].astype(np.int32),
                "tallies": np.array(self._tallies[:self.columns.width]),
                "waiting": [_plain(name) for name in self._waiting],
                "appearances": np.array(list(self._waiting.values()), np.int32),
                "first_columns": list(self.first_columns),
                "presence": self.presence.dump(),
            }
        return exported

    def restore(self, fields):
        NameIndex.restore(self, fields)
        _make_room(self, self.width, 0)
        if self.nominal is not None:
            _restore_categories(self, fields.section("categories"))

    def _stored_names(self, fields):
        names = fields.names("names")
        if "numerals" in fields:
            for i in fields.array("numerals", (None,), np.int32, low=0, high=len(names) - 1):
                fields.require(type(names[i]) is str, "numerals", "are not text")
                names[i] = Numeral(names[i])
        if self.nominal is not None:
            ids = fields.section("categories").array("column_ids", (len(names),), np.int32)
            for i in np.flatnonzero(ids >= 0).tolist():
                fields.require(_is_pair(names[i]), "names", "do not fit their columns")
                names[i] = Category(*names[i])
        return names


cdef bint _is_unsettled(FeatureIndex index) except -1:
    """Whether columns have come since the first row, and it is too early to say which will stay."""
    return index.presence.n_rows < SETTLING_ROWS and not set(index.first_columns).issuperset(
        map(categories.column_of, index.names())
    )


cdef Py_ssize_t _column_id(FeatureIndex index, name) except -2:
    return index.columns.find(name[0]) if type(name) is Category else -1


cdef bint _may_pass(FeatureIndex index, name) except -1:
    """Whether a new name follows so many like it that it may soon be gone for good."""
    cdef Py_ssize_t at = _column_id(index, name)
    if at >= 0:
        return index._tallies[at, CELLS] != SETTLED and index._tallies[at, NOVEL] >= FREE_VALUES
    if not (index.is_sparing and index.first_columns) or type(name) is Category:
        return False
    n_late = index.count - index.n_categories - len(index.first_columns)
    return n_late >= FREE_VALUES and name not in index.first_columns


cdef bint _has_room_for_code(FeatureIndex index, name) except -1:
    return name in index._waiting or categories.surplus_of_words(index.values_of(name[0])) > 0


cdef bint _shows_declared(FeatureIndex index, name) except -1:
    """Whether a new category can only have come from a frame that declared its column."""
    if index.takes_any_value(name[0]) or not categories.is_code(name[1]):
        return False
    return not isinstance(name[1], str) or not _has_room_for_code(index, name)


cdef object _plain(name):
    if type(name) is Category:
        return tuple(name)
    return str(name) if type(name) is Numeral else name


cdef int _make_room(FeatureIndex index, Py_ssize_t n_slots, Py_ssize_t n_columns) except -1:
    cdef int[::1] column_ids
    cdef unsigned char[::1] held_number
    if n_slots > index.column_ids.shape[0]:
        index.presence.grow("slots", capacity_for(n_slots), capacity_for(n_slots))
        column_ids = grown(index.column_ids, capacity_for(n_slots), fill=-1)
        held_number = grown(index.held_number, capacity_for(n_slots))
        index.column_ids, index.held_number = column_ids, held_number
    if n_columns > index._tallies.shape[0]:
        index._tallies = grown(index._tallies, capacity_for(n_columns), N_TALLIES)
    return 0


cdef int _restore_categories(FeatureIndex index, fields) except -1:
    index.columns.restore(fields.section("columns"))
    cdef Py_ssize_t n = index.count, n_columns = index.columns.width
    fields.require(n_columns <= index.width, "columns", "outnumber the features")
    _make_room(index, index.width, n_columns)
    ids = fields.array("column_ids", (n,), np.int32, low=-1, high=n_columns - 1)
    held = fields.array("held_number", (n,), np.int32, low=0, high=1)
    tallies = fields.array("tallies", (n_columns, N_TALLIES), np.int64, low=SETTLED, high=2**62)
    waiting = fields.names("waiting")
    appearances = fields.array("appearances", (len(waiting),), np.int32, low=1, high=FEW)
    np.asarray(index.column_ids)[index.slots()] = ids
    np.asarray(index.held_number)[index.slots()] = held
    np.asarray(index._tallies)[:n_columns] = tallies
    index._waiting = dict(zip(waiting, appearances.tolist()))
    index.n_categories, index.n_numbers = np.count_nonzero(ids >= 0), np.count_nonzero(held)
    index.first_columns = fields.names("first_columns")
    index.presence.load(fields.section("presence"))
    followed = np.flatnonzero(index.presence.kinds)
    fields.require(np.isin(followed, index.slots()).all(), "presence", "is of unknown features")
    for name in index.names() if index.n_categories else ():
        if type(name) is Category:
            index.spellings.remember(values.describe("feature", name[0]), name[1])
    return 0


def _is_pair(name):
    return type(name) is tuple and len(name) == 2
