"""Rows as points, whose Euclidean distance is the index's."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memcpy

from streamlearn._core cimport simd
from streamlearn._core.blas cimport gemm
from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.ranges cimport Cuts, soft_value

import numpy as np
from scipy import sparse

from streamlearn.metric_learning._store import feedback


cdef extern from "streamlearn/metric_learning/_store/codes.h" nogil:
    bint sl_shift(
        Py_ssize_t n, const void* values, bint is_single, const double* origin, double* out
    ) noexcept

cdef Py_ssize_t TOGETHER = 96  # points in one matrix product
cdef double CANCELLED = 1e-6  # a squared distance this small beside its terms is worked out again


cdef struct Scale:
    # A row of `start.Start.scales`.
    double centre, reach, unit, gap, is_word, is_dense


cdef struct Point:
    # The dense part p: under the start, as Lp, and as Mp, where M = L'L is what was learned.
    double* dense
    double* turned
    double* pulled
    double square  # p'Mp
    # The sparse part, by ascending slot.
    Py_ssize_t nnz
    int* slots
    double* values
    double outside  # the squared length of what no other point can share


@cython.final
cdef class Space:
    """A starting distance, and what feedback has made of it. Neither changes afterwards.

    A point's dense part has `width` coordinates, between which feedback learns a matrix. Its
    sparse part has words, rare categories and the marks of missing values, each with one weight.
    """

    cdef FeatureIndex features
    cdef object start, lesson
    cdef Py_ssize_t width
    cdef const double[:, ::1] scales, defaults
    cdef const int[::1] coordinates  # of each slot, or NOWHERE
    cdef double[::1] origin  # of a row of zeros
    cdef bint is_angle, is_plain

    cdef const double[::1] boosts
    cdef Py_ssize_t rank
    cdef double gain
    cdef const double[:, ::1] directions, turns, pulls

    def __init__(self, FeatureIndex features, start, lesson=feedback.NOTHING):
        self.features, self.start, self.lesson = features, start, lesson
        self.scales, self.defaults, self.is_angle = start.scales, start.defaults, start.is_angle
        self.coordinates, self.is_plain = start.coordinates(), start.is_plain()
        self.width = len(start.dense_slots())
        self.origin = np.zeros(self.width + 1)
        cdef Py_ssize_t j, slot
        for j, slot in enumerate(start.dense_slots()):
            self.origin[j] = _scaled(self.scale_of(slot), 0)
        self.boosts, self.rank, self.gain = lesson.boosts, len(lesson.weights), lesson.gain
        self.directions, self.turns, self.pulls = lesson.factors()

    cdef inline const Scale* scale_of(self, Py_ssize_t slot) noexcept nogil:
        if slot < self.scales.shape[0] and (<const Scale*>&self.scales[slot, 0]).unit:
            return <const Scale*>&self.scales[slot, 0]
        return <const Scale*>&self.defaults[<int>(self.features.column_ids[slot] >= 0), 0]

    cdef Point* new_points(self, Py_ssize_t n, Py_ssize_t longest, Scratch scratch) except NULL:
        """Room for n points of up to `longest` cells. Their dense parts are rows of one matrix."""
        cdef Point* points = <Point*>scratch.take(n, sizeof(Point))
        cdef Py_ssize_t i, size = n * self.width, step = size if self.rank else 0
        cdef double* dense = <double*>scratch.take(size + 2 * step + n * self.rank, sizeof(double))
        cdef double* values = <double*>scratch.take(n * longest, sizeof(double))
        cdef int* slots = <int*>scratch.take(n * longest, sizeof(int))
        for i in range(n):
            points[i] = Point(dense, dense + step, dense + 2 * step, 0, 0, slots, values, 0)
            dense, slots, values = dense + self.width, slots + longest, values + longest
        return points

    cdef void place(self, const Cells* cells, double unseen, Point* point) noexcept nogil:
        """`unseen` is the sum of squares of a query's features that have no slot."""
        cdef const Scale* number = <const Scale*>&self.defaults[0, 0]
        cdef const Scale* scale
        cdef Py_ssize_t i, j
        cdef int slot
        cdef double value, words = 0
        point.nnz = 0
        if not (
            self.is_plain and cells.n == self.width and cells.slots[cells.n - 1] == cells.n - 1
            and sl_shift(cells.n, cells.values, cells.is_single, &self.origin[0], point.dense)
        ):
            memcpy(point.dense, &self.origin[0], self.width * sizeof(double))
            for i in range(cells.n):
                slot, value = cells.slots[i], value_at(cells, i)
                scale = self.scale_of(slot)
                j = self.coordinates[slot] if slot < self.coordinates.shape[0] else NOWHERE
                if j != NOWHERE:
                    point.dense[j] = _scaled(scale, value) if value == value else 0
                    if value == value:
                        continue
                value = _scaled(scale, value) if value == value else scale.gap
                if value:
                    value *= self.boosts[slot] if slot < self.boosts.shape[0] else 1
                    words += scale.is_word * value * value
                    point.slots[point.nnz], point.values[point.nnz] = slot, value
                    point.nnz += 1
        point.outside = min(unseen, 1) if number.reach else unseen * number.unit * number.unit
        if self.is_angle:
            self._normalise(point, words)

    cdef void _normalise(self, Point* point, double words) noexcept nogil:
        """Give the words length 1. A row that has none is at a right angle to every other."""
        cdef bint is_whole = (<const Scale*>&self.defaults[1, 0]).is_word != 0
        cdef Py_ssize_t i, n_dense = self.width if is_whole else 0
        words += point.outside + simd.dot(n_dense, point.dense, point.dense)
        if words == 0:
            point.outside = 1
            return
        cdef double factor = 1 / sqrt(words)
        point.outside /= words
        simd.scale(n_dense, factor, point.dense)
        for i in range(point.nnz):
            if self.scale_of(point.slots[i]).is_word:
                point.values[i] *= factor

    cdef void turn(self, Point* points, Py_ssize_t n, bint pulls) noexcept nogil:
        """Apply what was learned to all the points of one `new_points`, or to its first n."""
        cdef Py_ssize_t i, width = self.width, rank = self.rank
        cdef double* along = points.pulled + (points.pulled - points.turned)
        if rank:
            gemm(False, False, n, rank, width, 1.0, points.dense, width, &self.directions[0, 0],
                 rank, 0.0, along, rank)
            memcpy(points.turned, points.dense, n * width * sizeof(double))
            gemm(False, False, n, width, rank, 1.0, along, rank, &self.turns[0, 0], width,
                 sqrt(self.gain), points.turned, width)
        if rank and pulls:
            memcpy(points.pulled, points.dense, n * width * sizeof(double))
            gemm(False, False, n, width, rank, 1.0, along, rank, &self.pulls[0, 0], width,
                 self.gain, points.pulled, width)
        for i in range(n):
            points[i].square = simd.dot(width, points[i].turned, points[i].turned)

    cdef double distance(
        self, const Point* query, const Cells* cells, double square, Point* other
    ) noexcept nogil:
        """From a turned query to an item whose `square` is known. `other` is scratch."""
        cdef double total = query.square + square, dense = 0
        self.place(cells, 0, other)
        if self.rank:
            dense = total - 2 * simd.dot(self.width, query.pulled, other.dense)
        if dense <= CANCELLED * total or not self.rank:
            simd.axpy(self.width, -1, query.dense, other.dense)
            self.turn(other, 1, False)
            dense = other.square
        return sqrt(dense + _sparse_gaps(query, other) + query.outside + other.outside)

    cdef inline double shown(self, double distance) noexcept:
        """One minus a cosine is half the squared distance of rows of length 1."""
        return distance * distance / 2 if self.is_angle else distance

    cdef Point* points_of(self, list items, Scratch scratch, bint pulls=False) except NULL:
        cdef Item item
        cdef Py_ssize_t i, longest = max([item.cells.n for item in items])
        cdef Point* points = self.new_points(len(items), longest, scratch)
        for i, item in enumerate(items):
            self.place(&item.cells, 0, points + i)
        with nogil:
            self.turn(points, i + 1, pulls)
        return points

    def embed(self, list items):
        """The items' dense parts as an array, and their sparse parts as a matrix by slot."""
        cdef double[:, ::1] dense = np.empty((len(items), self.width + 1))
        cdef Py_ssize_t first, i
        cdef Point* points
        cdef Entries entries = Entries()
        for first in range(0, len(items), TOGETHER):
            scratch, some = Scratch(), items[first:first + TOGETHER]
            points = self.points_of(some, scratch)
            for i in range(len(some)):
                memcpy(&dense[first + i, 0], points[i].turned, self.width * sizeof(double))
                entries.add(first + i, points + i)
        rows, slots, values = entries.arrays()
        shape = len(items), self.features.width
        return np.asarray(dense)[:, :self.width], sparse.csr_array((values, (rows, slots)), shape)


@cython.final
cdef class Entries:
    """Gathers the sparse parts of numbered points."""

    cdef list numbers, lengths, slots, values

    def __init__(self):
        self.numbers, self.lengths, self.slots, self.values = [], [], [], []

    cdef int add(self, Py_ssize_t number, const Point* point) except -1:
        if point.nnz:
            self.numbers.append(number)
            self.lengths.append(point.nnz)
            self.slots.append((<const char*>point.slots)[:point.nnz * sizeof(int)])
            self.values.append((<const char*>point.values)[:point.nnz * sizeof(double)])
        return 0

    cdef tuple arrays(self):
        return (
            np.repeat(np.array(self.numbers, np.int32), self.lengths),
            np.frombuffer(b"".join(self.slots), np.int32),
            np.frombuffer(b"".join(self.values), np.float64),
        )


cdef inline double _scaled(const Scale* scale, double value) noexcept nogil:
    cdef Cuts cuts
    cuts.median, cuts.reach = scale.centre, scale.reach
    return (soft_value(&cuts, value) - scale.centre) * scale.unit


cdef double _sparse_gaps(const Point* a, const Point* b) noexcept nogil:
    cdef Py_ssize_t i = 0, j = 0
    cdef int ours, theirs
    cdef double gap, total = 0
    while i < a.nnz or j < b.nnz:
        ours, theirs = a.slots[i] if i < a.nnz else INT_MAX, b.slots[j] if j < b.nnz else INT_MAX
        gap = (a.values[i] if ours <= theirs else 0) - (b.values[j] if theirs <= ours else 0)
        i, j, total = i + (ours <= theirs), j + (theirs <= ours), total + gap * gap
    return total
