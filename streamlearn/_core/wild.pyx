"""The one rule for wild values: fill values, slips of unit and the like count as missing.

Clipping cannot defend a mean and a deviation, because each value let in widens the gate. So the
gate is set by quantiles, and a wild value never enters them.
"""

cimport cython
from libc.math cimport INFINITY, NAN, sqrt
from libc.string cimport memcpy, memset

from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport sl_prefetch

import numpy as np

from streamlearn._core.arrays import capacity_for, grown

# A block is 16 of a feature's values, evenly spaced in the stream. Its bulk runs from the third
# smallest to the third largest, which are about the 18% and 82% quantiles.
cdef enum:
    BLOCK = 16
    TRIMMED = 2
cdef enum:
    FIRST_WILD = 1
    RESTARTED = 2

cdef double REACH = 12, NEAR = 2  # widths of the bulk
cdef double LEEWAY = 4  # the factor by which a steady reading may move, or a long tail grow
cdef double LONGEST_STRIDE = 7
cdef double LONGEST_LULL = 2000  # values: a quiet spell that is shorter may be a night or a holiday

# A wild value adds 1 to the pressure, and any other takes off RELIEF. A fill value is always the
# same, so a repeat adds less, and only while the run is unbroken. Past PATIENCE the change is real.
cdef double RELIEF = 0.1, REPEAT = 0.25, PATIENCE = 150


cdef struct Range:
    double low
    double high


cdef struct Hull:
    # All that an ordinary value needs. `age` counts the values accepted, which span least to most.
    double least
    double most
    double age
    double due  # the age at which the next is sampled; zero while all are equal
    double skipped  # rows that say nothing on how often the feature is zero


cdef struct Sketch:
    Range bulk  # holds those of all blocks since the last restart
    Range lull  # holds the latest blocks, for as long as they have been alike
    double lull_length
    double n_sampled
    double weight  # the moments of the sampled values, each standing for its stride
    double mean
    double squares
    double n_wild
    double pressure
    double pressure_age
    double last_wild
    double n_repeats
    double n_changes
    double block[BLOCK]  # ascending


cdef Py_ssize_t HULL_SIZE = sizeof(Hull) // sizeof(double)
cdef Py_ssize_t SKETCH_SIZE = sizeof(Sketch) // sizeof(double)


@cython.final
cdef class WildValues:
    """A value is wild if it lies over `REACH` widths outside the bulk of its feature's values.

    Only non-zero values are looked at, so a rare feature is judged by its own size, and a sparse
    row costs what its entries cost. Zero is wild too if it is that far off and has been rare.

    A feature *restarts*, which tells the learner to treat its past as missing, when wild values
    keep coming, or when those accepted earlier dwarf the bulk. Until then, a value once accepted
    stays accepted.
    """

    def __init__(self):
        self.hulls, self.sketches = np.zeros((0, HULL_SIZE)), np.zeros((0, SKETCH_SIZE))
        self.news, self.unreported = np.zeros(0, np.uint8), np.zeros(0, np.int32)
        self.never_zero = np.zeros(0, np.int32)
        self.reserve(0)

    cpdef int reserve(self, Py_ssize_t width) except -1:
        """Make room for these slots. An export holds as many as it is asked for."""
        cdef Py_ssize_t room
        cdef double[:, ::1] hulls, sketches
        cdef double[::1] values
        cdef int[::1] slots, restarted, unreported, never_zero
        cdef unsigned char[::1] news
        if width >= self.hulls.shape[0]:
            room = capacity_for(width)
            hulls = grown(self.hulls, room, HULL_SIZE)
            sketches = grown(self.sketches, room, SKETCH_SIZE)
            news, unreported = grown(self.news, room), grown(self.unreported, room)
            values, restarted = np.zeros(room), np.zeros(room, np.int32)
            slots, never_zero = np.zeros(room, np.int32), grown(self.never_zero, room)
            self.hulls, self.sketches, self.never_zero = hulls, sketches, never_zero
            self.values, self.slots = values, slots
            self.news, self.unreported, self.restarted = news, unreported, restarted
            self.n_restarted = 0
        self.width = max(self.width, width)
        return 0

    cdef int forget(self, slots) except -1:
        cdef const Py_ssize_t[::1] leaving = np.ascontiguousarray(slots, np.intp)
        cdef Py_ssize_t i, kept = 0, n_listed = self.n_never_zero
        for i in range(leaving.shape[0]):
            memset(_hull(self, leaving[i]), 0, sizeof(Hull))
            memset(_sketch(self, leaving[i]), 0, sizeof(Sketch))
            self.news[leaving[i]] = 0
        for i in range(self.n_unreported):
            self.unreported[kept] = self.unreported[i]
            kept += self.news[self.unreported[i]] != 0
        self.n_unreported, self.n_never_zero = kept, 0
        for i in range(n_listed):
            self.never_zero[self.n_never_zero] = self.never_zero[i]
            self.n_never_zero += _shuns_zero(_sketch(self, self.never_zero[i]))
        return 0

    # Judging, which changes nothing

    cdef void bounds(self, Py_ssize_t slot, double* low, double* high) noexcept nogil:
        """The interval outside which a non-zero value is wild."""
        cdef const Hull* hull = _hull(self, slot)
        cdef const Sketch* sketch = _sketch(self, slot)
        cdef double reach
        cdef Range fence
        if hull.age >= BLOCK // 2 and hull.due:
            # While wild values are frequent, the small slips among them are kept out too.
            fence = _fence(hull, sketch, _pressure(hull, sketch) > 2)
            low[0], high[0] = min(fence.low, hull.least), max(fence.high, hull.most)
        elif hull.age and (hull.age < BLOCK // 2 or _share_of_zeros(self, hull) > 0):
            reach = 2 * REACH * _doubt(hull.age) * max(-hull.least, hull.most)
            low[0], high[0] = hull.least - reach, hull.most + reach
        else:  # a constant has no scale, and nothing to lose
            low[0], high[0] = -INFINITY, INFINITY

    cdef bint is_wild(self, Py_ssize_t slot, double value) noexcept nogil:
        cdef double low, high
        if _hull(self, slot).least <= value <= _hull(self, slot).most:
            return False
        if value == 0:
            return _shuns_zero(_sketch(self, slot))
        self.bounds(slot, &low, &high)
        return value < low or value > high

    cdef double n_wild(self, Py_ssize_t slot) noexcept nogil:
        return _sketch(self, slot).n_wild

    cdef Row tamed(self, Row row) noexcept nogil:
        """The row with NaN for its wild values, until the next call."""
        return self.tamed_into(row, &self.slots[0], &self.values[0])

    cdef Row tamed_into(self, Row row, int* slots, double* values) noexcept nogil:
        """The same in a reader's own memory, which is used only if the row has wild values."""
        cdef Py_ssize_t i
        cdef const Hull* hulls = _hull(self, 0)
        cdef const Hull* hull
        row = _with_wild_zeros(self, row, slots, values)
        for i in range(row.nnz):
            hull = hulls + row.slots[i]
            if hull.least <= row.values[i] <= hull.most:
                continue
            if self.is_wild(row.slots[i], row.values[i]):
                _blank(&row, i, values)
        return row

    # Learning

    cdef Row observe(self, Row row) noexcept nogil:
        """Take in a row, and return it with NaN for its wild values, until the next call."""
        cdef Py_ssize_t i
        cdef Hull* hull
        cdef double value
        self.n_restarted = 0
        row = _with_wild_zeros(self, row, &self.slots[0], &self.values[0])
        if row.nnz < self.width // 8:
            for i in range(row.nnz):
                sl_prefetch(_hull(self, row.slots[i]))
        for i in range(row.nnz):
            hull, value = _hull(self, row.slots[i]), row.values[i]
            if hull.least <= value <= hull.most and hull.age + 1 != hull.due and value != 0:
                hull.age += 1
            elif not _take_in(self, row.slots[i], value):
                _blank(&row, i, &self.values[0])
        self.n_rows += 1
        return row

    def counts(self):
        """How many wild values each slot has had."""
        cdef Py_ssize_t slot
        return np.array([_sketch(self, slot).n_wild for slot in range(self.width)], np.int64)

    def take_news(self):
        """The slots that have had their first wild value or a restart, and which have restarted."""
        cdef Py_ssize_t i
        cdef list slots = [self.unreported[i] for i in range(self.n_unreported)]
        news = [(i, self.news[i] >= RESTARTED) for i in slots]
        for i in slots:
            self.news[i] = 0
        self.n_unreported = 0
        return news

    # Copies

    def merge(self, list others):
        """Take in what copies have seen. Each comes with the slot here of each of its own.

        A feature takes its bulk from the copy that knows it best, and accepts what any accepted.
        """
        cdef WildValues other
        cdef Py_ssize_t theirs, ours
        cdef double n_wild, n_rows = self.n_rows
        cdef Hull* hull
        cdef Hull before
        cdef const long long[::1] shared = self.counts().astype(np.longlong)
        self.n_rows = max([n_rows] + [other.n_rows for other, _ in others])
        for ours in range(self.width):
            _hull(self, ours).skipped += (self.n_rows - n_rows) * (_hull(self, ours).age > 0)
        for other, slots in others:
            for theirs, ours in enumerate(slots.tolist()):
                if ours < 0 or not _hull(other, theirs).age:
                    continue
                hull, before = _hull(self, ours), _hull(other, theirs)[0]
                n_wild = _sketch(self, ours).n_wild
                n_wild += max(_sketch(other, theirs).n_wild - shared[ours], 0)
                if (before.due > 0, before.age) > (hull.due > 0, hull.age):
                    hull[0], before = before, hull[0]
                    hull.skipped += self.n_rows - other.n_rows
                    _sketch(self, ours)[0] = _sketch(other, theirs)[0]
                if before.age:
                    hull.least = min(hull.least, before.least)
                    hull.most = max(hull.most, before.most)
                _sketch(self, ours).n_wild = n_wild
        _list_never_zero(self)

    cdef dict dump(self):
        return _export(self, self.width)

    def export(self, Py_ssize_t width):
        return _export(self, width)

    cdef int load(self, fields, Py_ssize_t width) except -1:
        self.reserve(width)
        self.n_rows = fields.real("n_rows", 0)
        hulls = fields.array("hulls", (width, HULL_SIZE))
        slots = fields.array("sketched", (None,), np.int32, low=0, high=width - 1)
        sketches = fields.array("sketches", (len(slots), SKETCH_SIZE))
        fields.require((hulls[:, 2:] >= 0).all(), "hulls", "have a negative count")
        np.asarray(self.hulls)[:width], np.asarray(self.sketches)[slots] = hulls, sketches
        _list_never_zero(self)
        return 0


cdef dict _export(WildValues self, Py_ssize_t width):
    """Most words have only ever had one value, and so no sketch."""
    sketches = np.asarray(self.sketches)[:width]
    slots = np.flatnonzero(sketches.any(axis=1)).astype(np.int32)
    return {
        "n_rows": self.n_rows,
        "hulls": np.array(np.asarray(self.hulls)[:width]),
        "sketched": slots,
        "sketches": sketches[slots],
    }


cdef inline Hull* _hull(WildValues self, Py_ssize_t slot) noexcept nogil:
    return <Hull*>&self.hulls[slot, 0]


cdef inline Sketch* _sketch(WildValues self, Py_ssize_t slot) noexcept nogil:
    return <Sketch*>&self.sketches[slot, 0]


cdef inline void _blank(Row* row, Py_ssize_t i, double* scratch) noexcept nogil:
    if row.values != scratch:
        memcpy(scratch, row.values, row.nnz * sizeof(double))
        row.values = scratch
    scratch[i] = NAN


cdef inline bint _shuns_zero(const Sketch* sketch) noexcept nogil:
    cdef double gap = max(sketch.bulk.low, -sketch.bulk.high)
    return sketch.n_sampled >= BLOCK and 0 < REACH * _width(sketch.bulk) < gap


cdef void _list_never_zero(WildValues self) noexcept nogil:
    cdef Py_ssize_t slot
    self.n_never_zero = 0
    for slot in range(self.width):
        self.never_zero[self.n_never_zero] = <int>slot
        self.n_never_zero += _shuns_zero(_sketch(self, slot))


cdef inline Row _with_wild_zeros(
    WildValues self, Row row, int* slots, double* values
) noexcept nogil:
    """The row, with an entry for each feature whose absence is wild."""
    cdef Py_ssize_t i = 0, j = 0, n = 0
    if not self.n_never_zero or row.nnz == self.width:
        return row
    while i < row.nnz or j < self.n_never_zero:
        if j == self.n_never_zero or i < row.nnz and row.slots[i] <= self.never_zero[j]:
            slots[n], values[n] = row.slots[i], row.values[i]
            i += 1
        else:
            slots[n], values[n] = self.never_zero[j], 0
        j += j < self.n_never_zero and self.never_zero[j] == slots[n]
        n += 1
    if n > row.nnz:
        row.nnz, row.slots, row.values = n, slots, values
    return row


cdef inline double _doubt(double age) noexcept nogil:
    """A few values can lie close together by chance, so they are given more room."""
    cdef double ratio = max(BLOCK / age, 1)
    return ratio * ratio * ratio


cdef inline double _width(Range span) noexcept nogil:
    return span.high - span.low


cdef inline Range _union(Range a, Range b) noexcept nogil:
    return Range(min(a.low, b.low), max(a.high, b.high))


cdef inline Range _fence(const Hull* hull, const Sketch* sketch, bint strict) noexcept nogil:
    """`REACH` widths beyond the bulk, or with `strict` only `NEAR`.

    Amounts and counts have one sign, and often a long tail. So a positive feature has more room
    above, as far as its tail has shown a need, and less below.
    """
    cdef Range bulk = sketch.bulk if _width(sketch.bulk) else Range(hull.least, hull.most)
    cdef double width = _doubt(hull.age) * _width(bulk)
    cdef double below = (NEAR if strict else REACH) * width, above = below
    if hull.least > 0 and not strict:
        below, above = LEEWAY * width, max(above, LEEWAY * min(hull.most - bulk.high, above))
    return Range(
        min(bulk.low - below, bulk.low * LEEWAY, bulk.low / LEEWAY),
        max(bulk.high + above, bulk.high * LEEWAY, bulk.high / LEEWAY),
    )


cdef inline double _pressure(const Hull* hull, const Sketch* sketch) noexcept nogil:
    return max(sketch.pressure - RELIEF * (hull.age - sketch.pressure_age), 0)


cdef inline double _share_of_zeros(WildValues self, const Hull* hull) noexcept nogil:
    return 1 - hull.age / max(self.n_rows - hull.skipped, hull.age)


cdef bint _take_in(WildValues self, Py_ssize_t slot, double value) noexcept nogil:
    """Handle a value that is missing, new or due to be sampled, and say whether it stands."""
    cdef Sketch* sketch = _sketch(self, slot)
    cdef bint shunned = _shuns_zero(sketch)
    cdef Py_ssize_t n_restarted = self.n_restarted
    if value == 0 and not shunned:
        return True
    cdef bint stands = _judge(self, slot, value)
    if shunned != _shuns_zero(sketch):
        _list_never_zero(self)
        if self.n_restarted == n_restarted and not shunned and _has_been_zero(self, slot):
            _count(self, slot, 1)
            _restart(self, slot)
    return stands


cdef inline bint _has_been_zero(WildValues self, Py_ssize_t slot) noexcept nogil:
    """While a row is observed, which has a value for it."""
    return self.n_rows + 1 > _hull(self, slot).age + _hull(self, slot).skipped


cdef bint _judge(WildValues self, Py_ssize_t slot, double value) noexcept nogil:
    cdef Hull* hull = _hull(self, slot)
    cdef Sketch* sketch = _sketch(self, slot)
    if value != value:
        hull.skipped += 1
        return True
    if self.is_wild(slot, value):
        if _press(hull, sketch, value) <= min(max(hull.age, BLOCK // 2), PATIENCE):
            hull.skipped += 1
            _count(self, slot, 1)
            return False
        _start_afresh(self, slot)
        if value == 0:
            return False
    if not hull.age:
        hull.least = hull.most = value
    elif not hull.due and value != hull.least:
        for _ in range(<int>min(hull.age, BLOCK // 3)):  # a constant has not been sampled
            _sample(sketch, hull.least, max(hull.age / (BLOCK // 3), 1))
        hull.due = hull.age + 1
    hull.least, hull.most, hull.age = min(hull.least, value), max(hull.most, value), hull.age + 1
    if hull.age == hull.due:
        _sample(sketch, value, _stride(sketch.n_sampled))
        hull.due += _stride(sketch.n_sampled)
        if BLOCK // 2 <= sketch.n_sampled < BLOCK or sketch.n_sampled % BLOCK == 0:
            _review(self, slot)
    return hull.least <= value <= hull.most


cdef inline double _press(const Hull* hull, Sketch* sketch, double value) noexcept nogil:
    """Add a wild value to the signs of a real change, and return their sum."""
    cdef bint repeats = value == sketch.last_wild
    sketch.n_repeats = sketch.n_repeats + repeats if sketch.pressure_age == hull.age else 0
    sketch.pressure = _pressure(hull, sketch) + (not repeats)
    sketch.pressure_age, sketch.last_wild = hull.age, value
    return sketch.pressure + REPEAT * sketch.n_repeats


cdef void _start_afresh(WildValues self, Py_ssize_t slot) noexcept nogil:
    cdef Sketch* sketch = _sketch(self, slot)
    cdef double n_wild = sketch.n_wild, n_changes = sketch.n_changes
    memset(sketch, 0, sizeof(Sketch))
    sketch.n_wild, sketch.n_changes = n_wild, n_changes + 1
    _hull(self, slot)[0] = Hull(0, 0, 0, 0, self.n_rows)
    _restart(self, slot)


cdef inline double _stride(double n_sampled) noexcept nogil:
    """The first blocks are short. Odd strides keep out of step with hours."""
    return 1 if n_sampled < BLOCK else 3 if n_sampled < 2 * BLOCK else LONGEST_STRIDE


cdef void _sample(Sketch* sketch, double value, double weight) noexcept nogil:
    cdef int k = <long long>sketch.n_sampled % BLOCK
    cdef double gap = value - sketch.mean
    while k > 0 and sketch.block[k - 1] > value:
        sketch.block[k] = sketch.block[k - 1]
        k -= 1
    sketch.block[k] = value
    sketch.n_sampled += 1
    sketch.weight += weight
    sketch.mean += gap * (weight / sketch.weight)
    sketch.squares += weight * gap * (value - sketch.mean)


cdef void _review(WildValues self, Py_ssize_t slot) noexcept nogil:
    """Bring the bulk up to date with the block, and restart a feature that its past has swollen."""
    cdef Hull* hull = _hull(self, slot)
    cdef Sketch* sketch = _sketch(self, slot)
    cdef double zeros = _share_of_zeros(self, hull)
    cdef const double* first = sketch.block
    cdef const double* last = first + <int>min(sketch.n_sampled, BLOCK) - 1
    cdef Range bulk, span
    first += _count_fill(first, last, 1, zeros)
    last -= _count_fill(last, first, -1, zeros)
    cdef Py_ssize_t trimmed = min((last - first) // 3, TRIMMED)
    bulk = _with_zero(Range(first[trimmed], last[-trimmed]), zeros)
    if sketch.n_sampled <= BLOCK:
        sketch.bulk = bulk
    else:
        sketch.bulk, span = _union(sketch.bulk, bulk), _with_zero(Range(first[0], last[0]), zeros)
        if _width(_union(sketch.lull, span)) > LEEWAY * _width(span):
            sketch.lull, sketch.lull_length = span, 0
        sketch.lull = _union(sketch.lull, span)
        sketch.lull_length += BLOCK * _stride(sketch.n_sampled - 1)
        if _width(bulk) and _has_moved_on(hull, sketch):
            sketch.bulk, sketch.n_changes = bulk, sketch.n_changes + 1
            hull.least, hull.most = first[0], last[0]
            _shed_outliers(self, slot)
            return
    if _is_dwarfed(hull, sketch):
        _shed_outliers(self, slot)


cdef inline Range _with_zero(Range span, double zeros) noexcept nogil:
    """Zero joins in if it is common. One value says nothing on the scale, so then any will do."""
    return _union(span, Range(0, 0)) if zeros * BLOCK > TRIMMED * (_width(span) > 0) else span


cdef int _count_fill(const double* end, const double* far, int step, double zeros) noexcept nogil:
    """How often a fill value stands at this end of a block.

    That is one value, apart from all the others, in at most a third of the cells. Against one of
    the other sign the zeros count too, as it may well outnumber the real values of a rare feature.
    """
    cdef int count = 1, n = step * (far - end) + 1
    while count < n and end[step * count] == end[0]:
        count += 1
    if count == n:
        return 0
    cdef double near = end[step * count]
    cdef Range rest = _with_zero(Range(min(near, far[0]), max(near, far[0])), zeros)
    cdef double gap = max(rest.low - end[0], end[0] - rest.high)
    cdef double share = count * (1 - zeros if (near > 0) != (end[0] > 0) else 1) / n
    return count if 0 < LEEWAY * _width(rest) < gap and 3 * share <= 1 else 0


cdef inline bint _is_swollen(const Hull* hull, const Sketch* sketch, double width) noexcept nogil:
    """Whether the deviation is well over this width. An old feature has more to lose."""
    return sqrt(sketch.squares / sketch.weight) > width * max(sqrt(hull.age) / 8, 1)


cdef bint _is_dwarfed(const Hull* hull, const Sketch* sketch) noexcept nogil:
    """Whether a few values, let in before there was a fence, have swollen the deviation."""
    cdef Range fence = _fence(hull, sketch, False)
    return (hull.least < fence.low or hull.most > fence.high) and _is_swollen(
        hull, sketch, _width(sketch.bulk)
    )


cdef bint _has_moved_on(const Hull* hull, const Sketch* sketch) noexcept nogil:
    """Whether the latest values have been a speck beside the feature's past, as in a smaller unit.

    A short lull may be a quiet hour, so it must be a smaller speck. A feature that has changed
    back and forth waits longer each time, and so ends by accepting both of its levels.
    """
    cdef double haste = max(LONGEST_LULL / sketch.lull_length, 1)
    return hull.age >= 64 * (2.0 ** sketch.n_changes - 1) and _is_swollen(
        hull, sketch, _width(sketch.lull) * haste * haste
    )


cdef void _shed_outliers(WildValues self, Py_ssize_t slot) noexcept nogil:
    """Restart a feature from those of its block's values that are within the fence."""
    cdef Hull* hull = _hull(self, slot)
    cdef Sketch* sketch = _sketch(self, slot)
    cdef Range fence = _fence(hull, sketch, False)
    cdef double middle = (sketch.bulk.low + sketch.bulk.high) / 2
    cdef int k, n = <int>min(sketch.n_sampled, BLOCK), n_wild = 0
    hull.least, hull.most = INFINITY, -INFINITY
    for k in range(n):
        if fence.low <= sketch.block[k] <= fence.high:
            hull.least, hull.most = min(hull.least, sketch.block[k]), sketch.block[k]
        else:
            n_wild += 1
    for k in range(n):
        sketch.block[k] = min(max(sketch.block[k], hull.least), hull.most)
    sketch.mean, sketch.squares = middle, sketch.weight * _width(sketch.bulk) ** 2 / 4
    _count(self, slot, n_wild if n_wild or sketch.n_wild else 1)
    _restart(self, slot)


cdef inline void _count(WildValues self, Py_ssize_t slot, int n_wild) noexcept nogil:
    if _sketch(self, slot).n_wild == 0:
        _note(self, slot, FIRST_WILD)
    _sketch(self, slot).n_wild += n_wild


cdef inline void _restart(WildValues self, Py_ssize_t slot) noexcept nogil:
    self.restarted[self.n_restarted] = <int>slot
    self.n_restarted += 1
    _note(self, slot, RESTARTED)


cdef inline void _note(WildValues self, Py_ssize_t slot, unsigned char news) noexcept nogil:
    if not self.news[slot]:
        self.unreported[self.n_unreported] = <int>slot
        self.n_unreported += 1
    self.news[slot] |= news
