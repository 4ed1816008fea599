"""The one guard on a regression's targets. A mean is a mean, so it believes nearly everything."""

cimport cython
from libc.math cimport NAN, fabs, log, sqrt
from libc.string cimport memset

from streamlearn._core.moments cimport Moments, add_value
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.layout import Array, Axis, Flag, Integer, Real

cdef enum:
    OPENING = 12  # targets that are believed unseen, and then judged together
    LONGEST_RUN = 500  # of one number, after which it is the new level
    N_FAR = 1

cdef double BEYOND = 1000, FAR = 13  # deviations: to be set aside, and to be counted as far
cdef double ALIKE = 30  # the factor within which two distances bear each other out
cdef double ENOUGH = 9  # the log odds that a feature predicts a number, beyond a lucky one's


cdef struct Suspect:
    double value
    double count  # zero if there is none
    double run


cdef struct Record:
    double n_changes  # a target that repeats the last adds nothing, so zeros cannot hide the scale
    double n_far
    double last
    double least
    double most
    Moments moments
    Suspect suspects[2]  # below and above


cdef struct Clue:
    # The span of a feature in the rows set aside, and how often other rows have been in it too.
    double low
    double high
    double since  # `n_watched` when the span last grew
    double tally  # counts the rows that differ from a zero in this
    double log_odds


@cython.final
cdef class TargetGuard(Part):
    """Sets a target aside only if it lies `BEYOND` deviations past all the others, and is alone or
    is one repeated number that no feature predicts.

    The first targets have no others to be judged by. If one of them turns out to be such a number,
    the guard *retracts* it, and the learner starts again without it.
    """

    FIELDS = (
        Integer("n_targets", high=2**31),
        Axis("guarded", "n_targets"),
        Real("n_watched", 0),
        Flag("has_warned"),
        Array("records", ("guarded", sizeof(Record) // sizeof(double))),
        Array("openings", ("guarded", OPENING)),
        Array("clues", ("slots", sizeof(Clue) // sizeof(double))),
    )

    def __init__(self, Py_ssize_t n_targets=1):
        self.n_targets, self.untold_target = n_targets, -1
        self.allocate()

    cpdef int reserve(self, Py_ssize_t n_targets) except -1:
        self.grow("guarded", n_targets)
        self.n_targets = max(self.n_targets, n_targets)
        return 0

    cdef bint is_aside(self, Py_ssize_t k, double target) noexcept nogil:
        """Whether target k lies beyond all that is believed. This learns nothing."""
        cdef const Record* record = _record(self, k)
        return record.n_changes >= OPENING and _is_beyond(record, target)

    cdef bint screen(self, Row row, double* targets) noexcept nogil:
        """Take in a row's targets, and put NaN for those set aside. Say whether any is left."""
        cdef Py_ssize_t k
        cdef Record* record
        cdef bint any_left = False, any_aside = False, is_predicted = False
        self.has_retracted = False
        for k in range(self.n_targets):
            any_aside |= self.is_aside(k, targets[k])
        if any_aside:
            is_predicted = _weigh_clues(self, row)
        elif self.n_watched:
            _tally_clues(self, row)
        for k in range(self.n_targets):
            record = _record(self, k)
            if targets[k] != targets[k]:
                continue
            if record.n_changes < OPENING:
                _open_with(self, k, targets[k])
            else:
                record.n_far += 0 < FAR * _deviation(record) < fabs(
                    targets[k] - record.moments.mean
                )
            if self.is_aside(k, targets[k]) and not _is_borne_out(record, targets[k], is_predicted):
                _note(self, k, targets[k])
                targets[k] = NAN
                continue
            if record.n_changes >= OPENING:
                _believe(record, targets[k])
            any_left = True
        return any_left

    @cython.boundscheck(False)  # the row may be empty
    def screen_row(self, const int[::1] slots, const double[::1] values, double[::1] targets):
        """`screen`, from Python. There must be room for the slots, which ascend."""
        cdef Row row = Row(slots.shape[0], &slots[0], &values[0], self.clues.shape[0], 0)
        return self.screen(row, &targets[0])

    def counts(self):
        """How many far values each target has had, believed or not."""
        return np.asarray(self.records)[:self.n_targets, N_FAR].astype(np.int64)

    def take_set_aside(self):
        """The first target that was set aside and its value, once; or None."""
        k, self.untold_target = self.untold_target, -1
        return None if k < 0 else (k, self.untold_value)

    def merge(self, list others):
        """Take in what copies have seen. Each comes with the position here of each of its targets.

        A target is then judged as by the copy that has believed the most.
        """
        cdef TargetGuard other
        cdef Py_ssize_t theirs, ours
        shared, counts = self.counts(), self.counts()
        for other, positions in others:
            self.has_warned |= other.has_warned
            for theirs, ours in enumerate(positions.tolist()):
                if ours < 0:
                    continue
                counts[ours] += max(_record(other, theirs).n_far - shared[ours], 0)
                if _breadth(_record(other, theirs)) > _breadth(_record(self, ours)):
                    _record(self, ours)[0] = _record(other, theirs)[0]
                    self.openings[ours, :] = other.openings[theirs, :]
        np.asarray(self.records)[:self.n_targets, N_FAR] = counts

    cpdef int after_load(self, fields) except -1:
        counts = np.asarray(self.records)[:, :N_FAR + 1]
        fields.require(((counts >= 0) & (counts < 2**53)).all(), "records", "are out of range")
        return 0


cdef inline Record* _record(TargetGuard self, Py_ssize_t k) noexcept nogil:
    return <Record*>&self.records[k, 0]


cdef inline double _deviation(const Record* record) noexcept nogil:
    return sqrt(record.moments.variance)


cdef tuple _breadth(const Record* record):
    return min(record.n_changes, OPENING), record.most - record.least


cdef inline bint _is_beyond(const Record* record, double target) noexcept nogil:
    return max(record.least - target, target - record.most) > BEYOND * _deviation(record) > 0


cdef void _note(TargetGuard self, Py_ssize_t k, double target) noexcept nogil:
    if not self.has_warned:
        self.has_warned, self.untold_target, self.untold_value = True, k, target


cdef void _believe(Record* record, double target) noexcept nogil:
    record.suspects[0].run = record.suspects[1].run = 0
    if target != record.last:
        _widen(record, target)
        record.n_changes += 1
        record.last = target


cdef void _widen(Record* record, double target) noexcept nogil:
    if not record.moments.weight:
        record.least = record.most = target
    record.least, record.most = min(record.least, target), max(record.most, target)
    add_value(&record.moments, target, 1)


cdef bint _is_borne_out(Record* record, double target, bint is_predicted) noexcept nogil:
    """Whether a target that is beyond all others is true after all. If not, it is remembered."""
    cdef Suspect* suspect = &record.suspects[target > record.most]
    cdef double ratio = (target - record.moments.mean) / (suspect.value - record.moments.mean)
    if suspect.count and target != suspect.value and 1 / ALIKE < ratio < ALIKE:
        suspect.count = 0
        return True
    if target != suspect.value:
        suspect[0] = Suspect(target, 0, 0)
    suspect.count += 1
    suspect.run += 1
    return suspect.run > LONGEST_RUN or is_predicted and suspect.count > 1


cdef void _open_with(TargetGuard self, Py_ssize_t k, double target) noexcept nogil:
    """Keep one of the first targets. After the last of them, judge the least and the greatest."""
    cdef Record* record = _record(self, k)
    cdef double* opening = &self.openings[k, 0]
    cdef Py_ssize_t i, side, n = <Py_ssize_t>record.n_changes
    cdef double[2] ends = [target, target]
    cdef int[2] counts = [0, 0]
    if n and target == record.last:
        return
    opening[n] = record.last = target
    record.n_changes += 1
    if n + 1 < OPENING:
        return
    for i in range(OPENING):
        ends[0], ends[1] = min(ends[0], opening[i]), max(ends[1], opening[i])
    for i in range(OPENING):
        for side in range(2):
            counts[side] += opening[i] == ends[side]
    for i in range(OPENING):  # an end that is common, as the zero among claims, is not in doubt
        side = opening[i] == ends[1]
        if opening[i] != ends[side] or counts[side] > OPENING // 4:
            _widen(record, opening[i])
    cdef Record rest = record[0]
    for side in range(2):
        if not _is_beyond(&rest, ends[side]):
            _widen(record, ends[side])
            continue
        record.suspects[side] = Suspect(ends[side], counts[side], 0)
        record.n_far += counts[side]
        self.has_retracted = True
        _note(self, k, ends[side])


# Whether a feature predicts the rows that are set aside: a sequential test for each (Page, 1954)


cdef inline bint _holds(const Clue* clue, double value) noexcept nogil:
    return clue.low <= value <= clue.high


cdef void _tally_clues(TargetGuard self, Row row) noexcept nogil:
    cdef Py_ssize_t i
    cdef Clue* clue
    self.n_watched += 1
    for i in range(row.nnz):
        clue = <Clue*>&self.clues[row.slots[i], 0]
        clue.tally += _holds(clue, row.values[i]) - _holds(clue, 0)


cdef bint _weigh_clues(TargetGuard self, Row row) noexcept nogil:
    """A feature that predicts them puts four in five within its span, where other rows are rare."""
    cdef Py_ssize_t slot, i = 0
    cdef Clue* clue
    cdef double value, n, share, best = 0
    for slot in range(row.width):
        clue, value = <Clue*>&self.clues[slot, 0], 0
        if i < row.nnz and row.slots[i] == slot:
            value = row.values[i]
            i += 1
        if value != value:
            continue
        if not self.n_watched:
            clue[0] = Clue(value, value, 1, 0, 0)
        elif _holds(clue, value):
            n = self.n_watched - clue.since
            share = (clue.tally + n * _holds(clue, 0) + 1) / (n + 1)
            clue.log_odds = max(clue.log_odds + log(0.8 / share), 0)
        else:
            clue[0] = Clue(
                min(clue.low, value), max(clue.high, value), self.n_watched, 0,
                max(clue.log_odds + log(0.2), 0),
            )
        best = max(best, clue.log_odds)
    self.n_watched = max(self.n_watched, 1)
    if best < ENOUGH + log(max(row.width, 1)):
        return False
    self.n_watched = 0
    memset(&self.clues[0, 0], 0, row.width * sizeof(Clue))
    return True
