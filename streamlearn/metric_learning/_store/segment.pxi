"""A stretch of the queue, laid out to be searched. It is made from the items, and never stored."""

cimport cython
from libc.math cimport NAN, copysign, fabs, sqrt
from libc.stdint cimport int64_t, uint8_t, uint32_t

import numpy as np

from streamlearn.metric_learning._store import groups


cdef extern from "streamlearn/metric_learning/_store/codes.h" nogil:
    enum:
        SEATS "SL_SEATS"  # points in a block
        WORDS "SL_WORDS"
    const double CODE_UNIT "SL_CODE_UNIT"

    ctypedef struct Measures "sl_measures":
        # Of each seat of a block: the worth of its code, its squared length, and its error.
        double[SEATS] steps, squares, errors

# Products in single precision can move a distance by this share of the two points' lengths.
cdef double ROUNDING = 0.0015


@cython.final
cdef class Segment:
    """The items of `queue[start:stop]`, each in a seat. A group of near items fills whole blocks.

    A seat holds the gap from its group's centre, rounded to a byte a coordinate, and the most that
    this can move a distance. Sparse parts are listed by slot, as in an inverted index.
    """

    cdef Py_ssize_t start, stop, n_groups, n_postings
    cdef double slack  # see `groups`
    cdef const double[:, ::1] centres  # one a column
    cdef const int64_t[::1] first_blocks  # of each group, and the end
    cdef const int[::1] positions  # in the queue, by seat; NOWHERE for an empty one
    cdef uint32_t[::1] codes
    cdef double[:, ::1] measures
    cdef const int[::1] posted_slots, posted_seats
    cdef const double[::1] posted_values

    def __init__(self, Space space, list queue, Py_ssize_t start, Py_ssize_t stop, centres, owners):
        """`owners` has the group of each item that is there."""
        present = [at for at in range(start, stop) if queue[at] is not None]
        first_blocks, seats = groups.seated(owners, len(centres), SEATS)
        positions = np.full(first_blocks[len(centres)] * SEATS, NOWHERE, np.int32)
        positions[seats] = present
        self.start, self.stop, self.n_groups, self.slack = start, stop, len(centres), groups.EXACT
        self.first_blocks, self.positions = first_blocks, positions
        self.centres = np.ascontiguousarray(centres.T)
        self.codes = np.zeros(len(positions) // SEATS * WORDS * space.width + 1, np.uint32)
        self.measures = np.full((len(positions) // SEATS, 3 * SEATS), NAN)  # within no reach
        _post(self, _encode(self, space, [queue[at] for at in present], seats, owners))

    cdef void share(self, const Point* query, double* shared, bint undoes) noexcept nogil:
        """Add each seat's product with the query's sparse part to `shared`, or put back zeros."""
        cdef Py_ssize_t i, at, low = 0, high
        for i in range(query.nnz):
            high = self.n_postings
            while low < high:
                at = (low + high) // 2
                low, high = (at + 1, high) if self.posted_slots[at] < query.slots[i] else (low, at)
            while low < self.n_postings and self.posted_slots[low] == query.slots[i]:
                at = self.posted_seats[low]
                shared[at] = 0 if undoes else shared[at] + query.values[i] * self.posted_values[low]
                low += 1

    cdef double gap_from_centre(
        self, const Point* point, Py_ssize_t group, Py_ssize_t width, double* gap
    ) noexcept nogil:
        """Write the gap, and return its largest coordinate."""
        cdef Py_ssize_t j
        cdef double largest = 0
        for j in range(width):
            gap[j] = point.turned[j] - self.centres[j, group]
            largest = max(largest, fabs(gap[j]))
        return largest if largest > 1e-200 else 1


cdef inline double sparse_square(const Point* point) noexcept nogil:
    return simd.dot(point.nnz, point.values, point.values) + point.outside


cdef Entries _encode(
    Segment segment, Space space, list items, const int64_t[::1] seats, const int64_t[::1] owners
):
    cdef Scratch memory = Scratch()
    cdef double* gap = <double*>memory.take(space.width, sizeof(double))
    cdef Entries entries = Entries()
    cdef Py_ssize_t first, i
    cdef Point* points
    for first in range(0, len(items), TOGETHER):
        scratch, some = Scratch(), items[first:first + TOGETHER]
        points = space.points_of(some, scratch)
        for i in range(len(some)):
            (<Item>some[i]).square = points[i].square
            _fill_seat(segment, seats[first + i], owners[first + i], points + i, space.width, gap)
            entries.add(seats[first + i], points + i)
    return entries


cdef void _fill_seat(
    Segment segment, Py_ssize_t seat, Py_ssize_t group, const Point* point, Py_ssize_t width,
    double* gap,
) noexcept:
    cdef uint32_t* codes = &segment.codes[seat // SEATS * WORDS * width] + seat % WORDS
    cdef Measures* measures = <Measures*>&segment.measures[seat // SEATS, 0]
    cdef double step = segment.gap_from_centre(point, group, width, gap) / 127, inverse = 1 / step
    cdef double rounded, lost = 0, square = sparse_square(point)
    cdef Py_ssize_t j, lane = seat % SEATS
    cdef int code
    for j in range(width):
        code = <int>(gap[j] * inverse + copysign(0.5, gap[j]))
        codes[j * WORDS] |= <uint32_t><uint8_t>code << 8 * (lane // WORDS)
        rounded = code * step
        square, lost = square + rounded * rounded, lost + (gap[j] - rounded) * (gap[j] - rounded)
    measures.steps[lane], measures.squares[lane] = step / CODE_UNIT, square
    measures.errors[lane] = sqrt(lost) + ROUNDING * sqrt(square)


cdef int _post(Segment segment, Entries entries) except -1:
    if entries.numbers:
        seats, slots, values = entries.arrays()
        order = np.argsort(slots, kind="stable")
        segment.posted_slots, segment.posted_seats = slots[order], seats[order]
        segment.posted_values, segment.n_postings = values[order], len(order)
    return 0
