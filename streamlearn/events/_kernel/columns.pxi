"""What is known of the log's columns, and where their features lie in an event's dense row."""

cimport cython
from libc.stdint cimport int64_t

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.part cimport Part

import numpy as np

from streamlearn._core.layout import Array, Axis, Child, Integer, Names

cdef enum:
    # What a column has held, or was named as, as in `_cells.py`. TYPED numbers were not text.
    NUMBER = 1
    FRACTION = 2
    TYPED = 4
    DATE = 8
    TEXT = 16
    WORDS = 32
    NAMED_ENTITY = 64
    NAMED_TEXT = 128

cdef enum:
    # Two columns are ours: the row's categories of text taken together, and all its categories.
    TEXT_COMBINATION, WHOLE_COMBINATION, TIME_COLUMN

cdef enum:
    # A column's features. Those from LONG_MEAN on have a slot for each shown output.
    AMOUNT, LOG_AMOUNT, CODE, HOUR, WEEKDAY, N_EVENTS, SINCE_LAST, N_OPEN
    LONG_MEAN, RECENT_MEAN, LATEST_MEAN, RECENT_MISS, LATEST_MISS, SCORE, N_FEATURE_KINDS

cdef enum:
    MOST_SHOWN = 4  # classes, after the first, that the dense features speak of
    MOST_COLUMNS = 1000
    MOST_FEATURES = 511  # as many as the trees take; later columns are left to the effects
    MANY_VALUES = 30  # more than these make a column one of entities


cdef struct Column:
    int64_t held
    int64_t n_cells
    int64_t n_words
    int64_t n_values
    int64_t is_unique  # most of its values have come only once
    int64_t granted  # a bit for each kind of feature that has its slots


@cython.final
cdef class Columns(Part):
    cdef public list names  # from the time's on
    cdef public FeatureIndex features
    cdef public int64_t n_rows
    cdef public Py_ssize_t n_shown
    cdef public int64_t[:, ::1] table
    cdef public double[:, ::1] sizes  # the moments of the numbers' logarithms
    cdef public int[:, :, ::1] slots  # by column, kind of feature and shown output; or -1
    cdef public int[::1] feature_kinds, feature_columns  # by slot
    cdef readonly dict positions
    cdef dict named

    FIELDS = (
        Names("names"),
        Child("features"),
        Axis("columns", "count"),
        Integer("n_rows"),
        Integer("n_shown", 1, MOST_SHOWN),
        Array("table", ("columns", sizeof(Column) // 8), np.int64, low=0, high=2**62),
        Array("sizes", ("columns", 3), low=-1e100, high=1e100),
        Array("slots", ("columns", N_FEATURE_KINDS, MOST_SHOWN), np.int32, low=-1, fill=-1),
        Array("feature_kinds", (MOST_FEATURES,), np.int32),
        Array("feature_columns", (MOST_FEATURES,), np.int32),
    )

    def __init__(self, time, entities, text):
        self.names, self.positions = [time], {time: TIME_COLUMN}
        self.named = dict.fromkeys(entities, NAMED_ENTITY) | dict.fromkeys(text, NAMED_TEXT)
        self.features, self.n_shown = FeatureIndex(), 1
        self.allocate()

    @property
    def count(self):
        return self.size()

    cpdef int after_load(self, fields) except -1:
        fields.require(self.names[:1] == list(self.positions), "names", "lack the time")
        fits = np.max(self.slots) < self.features.width <= MOST_FEATURES
        fields.require(fits, "slots", "name unknown features")
        self.positions = {name: at for at, name in enumerate(self.names, TIME_COLUMN)}
        return 0

    cdef inline Py_ssize_t size(self) noexcept:
        return TIME_COLUMN + len(self.names)

    cdef inline Column* at(self, Py_ssize_t column) noexcept nogil:
        return <Column*>&self.table[column, 0]

    cdef inline void put(
        self, double* features, Py_ssize_t column, int kind, Py_ssize_t shown, double value
    ) noexcept nogil:
        if self.slots[column, kind, shown] >= 0:
            features[self.slots[column, kind, shown]] = value

    cdef int add(self, list names) except -1:
        self.grow("columns", self.size() + len(names))
        cdef dict positions = self.positions | {
            name: at for at, name in enumerate(names, self.size())
        }
        for name in names:
            self.at(positions[name]).held = self.named.get(name, 0)
        self.names, self.positions = self.names + names, positions
        return 0

    cdef bint is_member(self, Py_ssize_t column, Py_ssize_t combination) noexcept nogil:
        """A column that seldom repeats would make every combination a new one."""
        cdef const Column* known = self.at(column)
        cdef bint is_whole = known.held & NUMBER and not known.held & (FRACTION | DATE)
        return not known.is_unique and (
            known.held & TEXT or is_whole and combination == WHOLE_COMBINATION
        )

    cdef int64_t wanted(self, Py_ssize_t column) noexcept nogil:
        """The kinds of feature that a column deserves by now."""
        cdef const Column* known = self.at(column)
        cdef int64_t kinds = 0, means = 1 << LONG_MEAN | 1 << RECENT_MEAN | 1 << LATEST_MEAN
        cdef int64_t clock = 1 << HOUR | 1 << WEEKDAY
        if column == TIME_COLUMN:
            return (
                clock | 1 << RECENT_MEAN | 1 << LATEST_MEAN | 1 << RECENT_MISS | 1 << LATEST_MISS
                | 1 << SCORE
            )
        if known.held & (NUMBER | DATE):
            kinds |= 1 << AMOUNT | 1 << LOG_AMOUNT
        if known.held & DATE:
            kinds |= clock
        if known.held & TEXT:
            kinds |= 1 << CODE
        if known.held & WORDS:
            kinds |= 1 << SCORE
        if known.n_values > 2 or known.n_values and known.held & TEXT:
            kinds |= means
        if known.n_values > MANY_VALUES or known.held & NAMED_ENTITY:
            kinds |= 1 << N_EVENTS | 1 << SINCE_LAST | 1 << N_OPEN
        return kinds

    cdef list missing_features(self, Py_ssize_t n_shown):
        """The (column, kind, shown output) that deserve a slot and have none, or None."""
        cdef Py_ssize_t column, shown
        cdef int kind
        cdef int64_t wanted
        cdef list missing = None
        for column in range(self.size()):
            wanted = self.wanted(column)
            if not wanted & ~self.at(column).granted and n_shown == self.n_shown:
                continue
            missing = missing or []
            for kind in range(N_FEATURE_KINDS):
                for shown in range(n_shown if kind >= LONG_MEAN else 1):
                    if wanted >> kind & 1 and self.slots[column, kind, shown] < 0:
                        missing.append((column, kind, shown))
        return missing if missing is None else missing[:MOST_FEATURES - self.features.width]

    cdef int grant(self, list missing, Py_ssize_t n_shown) except -1:
        cdef Py_ssize_t column, kind, shown, slot = self.features.width
        self.features.add_all(list(range(slot, slot + len(missing))))
        for column, kind, shown in missing:
            self.slots[column, kind, shown] = slot
            self.feature_kinds[slot], self.feature_columns[slot] = kind, column
            slot += 1
        for column in range(self.size()):
            self.at(column).granted = self.wanted(column)
        self.n_shown = n_shown
        return 0


cdef inline Py_ssize_t shown_output(Py_ssize_t n_outputs, Py_ssize_t shown) noexcept nogil:
    """The first class goes without features, as the others imply it."""
    return shown + (n_outputs > 1)
