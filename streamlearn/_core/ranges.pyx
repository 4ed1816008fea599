"""Each feature's usual range, and what lies far outside it.

A far value may be a fraud or a fill value, and only the targets can tell. So it is split into its
value at the cut and its excess. It keeps its side and its order, it cannot swell a mean or a
deviation, and a model can learn what far means in each column.
"""

cimport cython
from libc.math cimport fabs, frexp, log10, pow, rint, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memmove

from streamlearn._core.part cimport Part
from streamlearn._core.random cimport mix
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport sl_prefetch

import numpy as np

from streamlearn._core.layout import Array, Flag, Integer, Value


cdef extern from * nogil:
    """
    #include "streamlearn/_core/simd.h"

    /* `is_far` for any value of a row that has every feature. The cuts are three numbers each. */
    SL_KERNEL int sl_any_far(ptrdiff_t n, const double *cuts, const double *x)
    {
        long long found = 0;
        for (ptrdiff_t i = 0; i < n; i++)
            found |= (fabs(x[i] - cuts[3 * i]) > cuts[3 * i + 1]) & (cuts[3 * i + 1] > 0);
        return found != 0;
    }
    """
    bint sl_any_far(Py_ssize_t n, const double* cuts, const double* x) noexcept

cdef enum:
    SAMPLE = 24  # values
    SETTLED = 16  # fewer values can lie close together by chance
    STRIDE = 64  # rows between two sampled values of an old feature, at first
    LONGEST_GAP = 4096  # rows, for a feature that seldom changes
    AHEAD = 8  # entries, by which memory is fetched before it is needed
    VOCABULARY = 500  # features
    USUAL_COUNT = 32  # the most times that a word comes in a text, as a rule
    REPEATS = 5  # of a far number, before it is taken for a fill value

cdef double NEVER = 1e300  # the row at which a word is due


cdef struct Record:
    double n_sampled
    double stride
    double lengthening  # of the longest stride, beyond STRIDE
    double extent  # how far from the median the cut values have lain
    double n_far
    double commonest  # far number, by Boyer and Moore's majority vote
    double lead  # that it has in the vote
    double first_due  # the row since which it has waited for a value to sample


cdef enum:  # the columns of the tables, for NumPy
    N_SAMPLED = 0
    N_FAR = 4
    FIRST_DUE = 7
    DUE = 2


@cython.final
cdef class FeatureRanges(Part):
    """A value is far if it lies over `REACH` widths of the 5% to 95% range from the median.

    Both come from a small sample of the feature's values, spread over its last 1,500 rows or so.
    Zeros count like any value, so shifting or scaling a column moves its cuts with it. A value
    that repeats the last one sampled is passed over, so a rare feature is judged by its own size.

    Sampling every word of a `VOCABULARY` would take a sixth of the time. So there, a feature that
    begins with zeros and then a 1, 2 or 3 is not sampled until it passes `USUAL_COUNT`.

    A feature has *narrowed* when values that it once passed on now lie so far outside the cuts
    that they would swamp any sum of squares: a fill value among the first rows, or an old unit.
    A learner then counts that feature's past as missing. Each time, the sample's span doubles, so
    a feature that switches between two levels ends by holding both.
    """

    FIELDS = (
        Integer("n_rows"),
        Flag("has_warned"),
        Array("cuts", ("slots", sizeof(Cuts) // sizeof(double))),
        Array("records", ("slots", sizeof(Record) // sizeof(double))),
        Array("samples", ("slots", SAMPLE), stored=False),
        Value("sampled"),
        *[
            Array(name, ("slots",), np.int32, stored=False, by_position=False)
            for name in ("far_at_zero", "narrowed", "cut_slots", "excess_slots")
        ],
        Array("cut_values", ("slots",), stored=False, by_position=False),
        Array("excess_values", ("slots",), stored=False, by_position=False),
    )

    def __init__(self):
        self.filled_slot = -1
        self.allocate()

    # Reading, which learns nothing

    cdef bint has_far(self, Row row) noexcept nogil:
        cdef Py_ssize_t i
        cdef const Cuts* cuts = self.cuts_of(0)
        if row.nnz and row.slots[row.nnz - 1] == row.nnz - 1:
            return sl_any_far(row.nnz, &cuts.median, row.values) or _lacks_any(self, row)
        for i in range(row.nnz):
            if is_far(cuts + row.slots[i], row.values[i]):
                return True
        return _lacks_any(self, row)

    cdef Row cut(self, Row row) noexcept nogil:
        """The row with its far values cut, and the rest of them in `excesses`, until next time."""
        cdef Py_ssize_t i, n = 0
        cdef double cut
        row = _with_far_zeros(self, row, &self.cut_slots[0], &self.cut_values[0])
        cdef const Cuts* table = self.cuts_of(0)
        for i in range(row.nnz):
            if is_far(table + row.slots[i], row.values[i]):
                cut = cut_value(table + row.slots[i], row.values[i])
                self.excess_slots[n], self.excess_values[n] = row.slots[i], row.values[i] - cut
                self.cut_values[i] = cut
                n += self.excess_values[n] != 0
        self.excesses = Row(
            n, &self.excess_slots[0], &self.excess_values[0], row.width, row.n_features
        )
        return row

    cdef Row softened(self, Row row, int* slots, double* values) noexcept nogil:
        """The row with `soft_value` for its far values, in the caller's memory if it has any."""
        cdef Py_ssize_t i
        if not self.has_far(row):
            return row
        row = _with_far_zeros(self, row, slots, values)
        for i in range(row.nnz):
            values[i] = soft_value(self.cuts_of(row.slots[i]), row.values[i])
        row.values = values
        return row

    def counts(self):
        """How many far values each slot has had."""
        return np.asarray(self.records)[:, N_FAR].astype(np.int64)

    # Learning

    cdef bint observe(self, Row row) noexcept nogil:
        """Take in a row, and say whether it has a far value by the cuts as they then stand."""
        cdef Py_ssize_t i, slot, n = 0
        cdef uint64_t place
        cdef int* busy = &self.excess_slots[0]  # those that are far, or due to be sampled
        cdef const Cuts* table = self.cuts_of(0)
        cdef const Cuts* cuts
        cdef double now = self.n_rows
        cdef bint any_far = False
        self.has_moved, self.n_narrowed = False, 0
        if _lacks_any(self, row):
            row = _with_far_zeros(self, row, &self.cut_slots[0], &self.cut_values[0])
        for i in range(row.nnz if row.width > VOCABULARY and self.n_rows else 0):
            if table[row.slots[i]].due == 0 and row.values[i] in (1, 2, 3):
                self.cuts_of(row.slots[i])[0] = Cuts(0, USUAL_COUNT, NEVER)
        for i in range(row.nnz):
            cuts, busy[n] = table + row.slots[i], <int>i
            n += (now >= cuts.due) | (fabs(row.values[i] - cuts.median) > cuts.reach)
        # Rare features lie far apart, and are nearly always due. So their records are fetched well
        # ahead, and then the places in their samples that those name.
        for i in range(-2 * AHEAD if n > AHEAD else 0, n):
            if i + 2 * AHEAD < n:
                sl_prefetch(_record(self, row.slots[busy[i + 2 * AHEAD]]))
            if 0 <= i + AHEAD < n:
                slot = row.slots[busy[i + AHEAD]]
                place = <uint64_t>_record(self, slot).n_sampled + SAMPLE
                sl_prefetch(&self.samples[slot, (place - 1) % SAMPLE])
                sl_prefetch(&self.samples[slot, (place + 1) % SAMPLE])
            if i >= 0:
                any_far |= _take_in(self, row.slots[busy[i]], row.values[busy[i]])
        self.n_rows += 1
        return any_far

    @cython.boundscheck(False)  # the row may be empty
    def observe_row(self, const int[::1] slots, const double[::1] values):
        """`observe`, from Python. There must be room for the slots, which ascend."""
        return self.observe(Row(slots.shape[0], &slots[0], &values[0], self.cuts.shape[0], 0))

    def take_fill_value(self):
        """The slot and the number that look like a fill value, once; or None."""
        slot, self.filled_slot = self.filled_slot, -1
        return None if slot < 0 else (slot, _record(self, slot).commonest)

    def merge(self, list others):
        """Take in what copies have seen. Each comes with the slot here of each of its own.

        A feature takes its range from the copy that has sampled it most.
        """
        cuts, records = np.asarray(self.cuts), np.asarray(self.records)
        shared, counts = self.counts(), self.counts()
        for other, slots in others:
            theirs = np.flatnonzero(slots >= 0)
            ours = slots[theirs]
            counts[ours] += np.maximum(other.counts()[theirs] - shared[ours], 0)
            better = np.asarray(other.records)[theirs, N_SAMPLED] > records[ours, N_SAMPLED]
            ours, theirs = ours[better], theirs[better]
            for name in "cuts", "records", "samples":
                np.asarray(getattr(self, name))[ours] = np.asarray(getattr(other, name))[theirs]
            cuts[ours, DUE] = records[ours, FIRST_DUE] = self.n_rows
            self.has_warned |= other.has_warned
        records[:, N_FAR] = counts
        _list_far_at_zero(self)

    # State

    @property
    def sampled(self):
        """The samples without their empty places, as most words have had only a few values."""
        return np.asarray(self.samples)[:self.records.shape[0]][_is_sampled(self)]

    @sampled.setter
    def sampled(self, fields):
        counts = np.asarray(self.records)[:, :N_FAR + 1]
        fields.require(((counts >= 0) & (counts < 1e300)).all(), "records", "are out of range")
        fields.require(counts[:, [N_SAMPLED, N_FAR]].max() < 2**53, "records", "are too many")
        used = _is_sampled(self)
        np.asarray(self.samples)[:len(used)][used] = fields.array("sampled", (used.sum(),))

    cpdef int after_load(self, fields) except -1:
        _list_far_at_zero(self)
        return 0

    cdef void after_clear(self) noexcept:
        _list_far_at_zero(self)
        if self.filled_slot >= 0 and not _record(self, self.filled_slot).n_far:
            self.filled_slot = -1


cdef object _is_sampled(FeatureRanges self):
    return np.arange(SAMPLE) < np.asarray(self.records)[:, N_SAMPLED, None]


cdef inline Record* _record(FeatureRanges self, Py_ssize_t slot) noexcept nogil:
    return <Record*>&self.records[slot, 0]


# Far zeros, which a row leaves out


cdef void _list_far_at_zero(FeatureRanges self) noexcept nogil:
    cdef Py_ssize_t slot
    self.n_far_at_zero = 0
    for slot in range(self.cuts.shape[0]):
        if is_far(self.cuts_of(slot), 0):
            self.far_at_zero[self.n_far_at_zero] = <int>slot
            self.n_far_at_zero += 1


cdef void _relist(FeatureRanges self, int slot, bint is_listed) noexcept nogil:
    """Take a feature off the list of those for which zero is far, or else put it on."""
    cdef int* at = &self.far_at_zero[0]
    cdef int* end = at + self.n_far_at_zero
    while at < end and at[0] < slot:
        at += 1
    if is_listed:
        memmove(at, at + 1, (end - at - 1) * sizeof(int))
    else:
        memmove(at + 1, at, (end - at) * sizeof(int))
        at[0] = slot
    self.n_far_at_zero += -1 if is_listed else 1


cdef inline bint _lacks_any(FeatureRanges self, Row row) noexcept nogil:
    cdef Py_ssize_t i, found = 0
    if not self.n_far_at_zero or row.nnz == row.width:
        return False
    for i in range(row.nnz):
        found += row.slots[i] == self.far_at_zero[found]
        if found == self.n_far_at_zero:
            return False
    return True


cdef Row _with_far_zeros(FeatureRanges self, Row row, int* slots, double* values) noexcept nogil:
    """A copy of the row, with an entry for each zero that is far."""
    cdef Py_ssize_t i = 0, j = 0, n = 0
    if not self.n_far_at_zero:
        memmove(slots, row.slots, row.nnz * sizeof(int))
        memmove(values, row.values, row.nnz * sizeof(double))
        return Row(row.nnz, slots, values, row.width, row.n_features)
    while i < row.nnz or j < self.n_far_at_zero:
        if j == self.n_far_at_zero or i < row.nnz and row.slots[i] <= self.far_at_zero[j]:
            slots[n], values[n] = row.slots[i], row.values[i]
            i += 1
        else:
            slots[n], values[n] = self.far_at_zero[j], 0
        j += j < self.n_far_at_zero and self.far_at_zero[j] == slots[n]
        n += 1
    return Row(n, slots, values, row.width, row.n_features)


# Sampling


cdef bint _take_in(FeatureRanges self, Py_ssize_t slot, double value) noexcept nogil:
    """Handle a value that is far or due to be sampled, and say whether it is far."""
    cdef Cuts* cuts = self.cuts_of(slot)
    cdef Record* record = _record(self, slot)
    cdef double now = self.n_rows
    cdef Py_ssize_t i
    if cuts.due == NEVER:
        for i in range(SAMPLE):
            self.samples[slot, i] = i % 2
        record.n_sampled, record.first_due, cuts.due = SAMPLE, now, now
    if cuts.due < now:  # it was zero in that row
        _extend(record, cuts, 0)
        _offer(self, slot, 0, cuts.due)
    if cuts.due <= now and not _offer(self, slot, value, now):
        cuts.due = now + 1
    if value != value:
        return False
    _extend(record, cuts, value)
    if is_far(cuts, value):
        _count(self, slot, value)
    return is_far(cuts, value)


cdef inline void _extend(Record* record, const Cuts* cuts, double value) noexcept nogil:
    record.extent = max(record.extent, fabs(cut_value(cuts, value) - cuts.median))


cdef bint _offer(FeatureRanges self, Py_ssize_t slot, double value, double row) noexcept nogil:
    """Sample a value unless it tells nothing new, and say whether it was sampled."""
    cdef Cuts* cuts = self.cuts_of(slot)
    cdef Record* record = _record(self, slot)
    cdef double* sample = &self.samples[slot, 0]
    cdef uint64_t n = <uint64_t>record.n_sampled
    cdef bint far = is_far(cuts, value)
    if value != value or n and not far and value == sample[(n - 1) % SAMPLE]:
        return False
    sample[n % SAMPLE] = value
    n += 1
    record.n_sampled = n
    if n > SAMPLE:  # the sample then spans the last two thirds of the rows, up to a limit
        record.stride += (record.stride + 1) / SAMPLE
        record.stride = min(record.stride, STRIDE + record.lengthening)
    # The gaps vary, to keep out of step with hours and weeks, and are longer for a rare feature.
    cdef double gap = record.stride * (0.5 + (mix(n) & 255) / 256.0)
    gap = max(gap, min(gap * (1 + row - record.first_due), LONGEST_GAP))
    cuts.due = record.first_due = row + 1 + <long long>min(gap + 0.5, 1e18)
    if far or n in (1, 2, 4, 8, SETTLED) or n >= SAMPLE and n % (SAMPLE // 2) == 0:
        _review(self, slot, sample, min(n, SAMPLE))
    return True


cdef void _review(
    FeatureRanges self, Py_ssize_t slot, const double* sample, Py_ssize_t n
) noexcept nogil:
    """Bring the cuts up to date. They move only by much, so that what rests on them can stay."""
    cdef Cuts* cuts = self.cuts_of(slot)
    cdef Record* record = _record(self, slot)
    cdef Cuts found = _cuts_of_sample(sample, n, cuts)
    cdef bint was_listed = is_far(cuts, 0)
    cdef double change = 2 * fabs(found.median - cuts.median) + fabs(found.reach - cuts.reach)
    # Whole numbers often double the reach exactly, and then rounding must not decide.
    if n == 1 or found.reach and change >= 0.99 * min(found.reach, cuts.reach):
        cuts.median, cuts.reach, self.has_moved = found.median, found.reach, True
        if is_far(cuts, 0) != was_listed:
            _relist(self, <int>slot, was_listed)
    # One value at a distance d adds d² / rows to a variance, so an old feature can bear more.
    if record.extent > 2 * cuts.reach * sqrt(1 + record.stride) > 0:
        record.extent = 0
        record.lengthening = max(record.lengthening, 2 * record.stride - STRIDE)
        if not self.n_narrowed or self.narrowed[self.n_narrowed - 1] != slot:
            self.narrowed[self.n_narrowed] = <int>slot
            self.n_narrowed += 1


cdef Cuts _cuts_of_sample(const double* sample, Py_ssize_t n, const Cuts* old) noexcept nogil:
    """In so small a sample, 2% of fill values would often reach the 5% quantile by chance.

    So a group of values that lies far from the rest joins the range only when it holds a third of
    the sample, and then stays for as long as it holds an eighth.
    """
    cdef double[SAMPLE] values
    cdef Py_ssize_t i = 2, j, first = 0, last = n - 1
    cdef double doubt = max(<double>(SETTLED * SETTLED * SETTLED) / (n * n * n), 1)
    while i < n and sample[i] == sample[i - 2]:
        i += 1
    if i == n and n % 2 == 0:  # two values in turn, as most words have, need no sorting
        return Cuts((sample[0] + sample[1]) / 2, REACH * doubt * fabs(sample[0] - sample[1]), 0)
    _sort(sample, n, values)
    cdef double median = (values[(n - 1) // 2] + values[n // 2]) / 2
    # Two thirds of normal values lie within a deviation, and their range is 3.3 deviations wide.
    cdef double reach = REACH * 3.3 * doubt * _distance_holding(values, n, median, n - n // 3)
    while values[first] < median - reach:
        first += 1
    while values[last] > median + reach:
        last -= 1
    i, j = first, last
    while i and not is_far(old, values[i - 1]):
        i -= 1
    while j < n - 1 and not is_far(old, values[j + 1]):
        j += 1
    first = i if first - i >= SAMPLE // 8 else first
    last = j if j - last >= SAMPLE // 8 else last
    if n == SAMPLE and values[first + 1] < values[last - 1]:
        first, last = first + 1, last - 1
    return Cuts(median, REACH * doubt * (values[last] - values[first]), 0)


cdef inline void _sort(const double* sample, Py_ssize_t n, double* ascending) noexcept nogil:
    """An insertion sort without branches, which would be mispredicted half of the time."""
    cdef Py_ssize_t i, j
    cdef double carried
    for i in range(n):
        carried = sample[i]
        for j in range(i):
            ascending[j], carried = min(ascending[j], carried), max(carried, ascending[j])
        ascending[i] = carried


cdef double _distance_holding(
    const double* ascending, Py_ssize_t n, double median, Py_ssize_t count
) noexcept nogil:
    """The least distance from the median that holds `count` values, and one that differs."""
    cdef Py_ssize_t first = 0, last = n - 1
    cdef double distance = max(median - ascending[0], ascending[last] - median)
    for _ in range(n - count):
        if median - ascending[first] > ascending[last] - median:
            first += 1
        else:
            last -= 1
        distance = max(median - ascending[first], ascending[last] - median) or distance
    return distance


# Fill values


cdef void _count(FeatureRanges self, Py_ssize_t slot, double value) noexcept nogil:
    cdef Record* record = _record(self, slot)
    record.n_far += 1
    if record.lead <= 0:
        record.commonest = value
    record.lead += 1 if value == record.commonest else -1
    if record.lead == REPEATS and not self.has_warned and _looks_like_fill(record.commonest):
        self.has_warned, self.filled_slot = True, slot


cdef bint _looks_like_fill(double value) noexcept nogil:
    """Whether it is all nines, as -999 or 9999.9, the end of an integer type, or huge."""
    cdef int exponent
    cdef double size = fabs(value), above = pow(10, rint(log10(size))) if size > 1 else 0
    if 0 < above - size <= 1 and above >= (100 if value < 0 else 10_000):
        return True
    cdef bint is_end = frexp(size + (value > 0), &exponent) == 0.5 and exponent in (16, 17, 32, 33)
    return is_end or size >= 1e9 and size == above or size >= 1e18
