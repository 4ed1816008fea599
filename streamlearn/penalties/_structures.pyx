"""Terms on groups and on graphs, whose proximal steps are found by ascent on the dual."""

from libc.math cimport fabs, sqrt

from streamlearn.penalties._term cimport GENERAL, GROUP, ROWS, Block, Term

import numpy as np


cdef struct Lanes:
    # A structure is repeated in each lane: a row, a column, or all the columns at once.
    # Member m of lane l is the `span` entries from l * lane_stride + m * stride.
    Py_ssize_t count, lane_stride, stride, span


cdef inline Lanes _lanes(Block block, bint over_outputs, bint joint) noexcept nogil:
    if over_outputs:
        return Lanes(block.n_rows, block.n_columns, 1, 1)
    if joint:
        return Lanes(1, 0, block.n_columns, block.n_columns)
    return Lanes(block.n_columns, 1, block.n_columns, 1)


cdef class Groups(Term):
    """The weighted sum of the groups' Euclidean norms.

    `groups` are lists of columns, or else of rows; with `joint`, a group of rows spans all the
    columns. `nested` promises that a group which meets an earlier one contains it. One pass is
    then the exact proximal step (Jenatton, Mairal, Obozinski and Bach, 2011).
    """

    cdef const Py_ssize_t[::1] starts, members
    cdef const double[::1] weights
    cdef bint over_outputs, joint

    def __init__(self, groups, weights, bint over_outputs, bint joint, bint nested=False):
        super().__init__(ROWS if joint and not over_outputs else GROUP, over_outputs, True)
        self.starts = np.cumsum([0, *map(len, groups)], dtype=np.intp)
        self.members = np.array([member for group in groups for member in group], np.intp)
        self.weights = np.array(weights, np.float64)
        self.over_outputs = over_outputs
        self.joint = joint
        self.overlap = np.bincount(self.members).max(initial=1)
        self.iterative = self.overlap > 1 and not nested

    def ties(self, int axis, Py_ssize_t size):
        if axis != self.over_outputs:
            return super().ties(axis, size if self.stage == ROWS else 0)
        members, starts = np.asarray(self.members), np.asarray(self.starts)
        return members, np.repeat(members[starts[:len(starts) - 1]], np.diff(starts))

    cdef inline double _step(self, Block block, Py_ssize_t g, Py_ssize_t lane) noexcept nogil:
        return block.steps[lane if self.over_outputs else self.members[self.starts[g]]]

    cdef inline double _norm(self, const double* w, Lanes lanes, Py_ssize_t g) noexcept nogil:
        cdef Py_ssize_t m, i, first
        cdef double total = 0
        for m in range(self.starts[g], self.starts[g + 1]):
            first = self.members[m] * lanes.stride
            for i in range(first, first + lanes.span):
                total += w[i] * w[i]
        return sqrt(total)

    cdef inline double _kept(
        self, Block block, Lanes lanes, Py_ssize_t g, Py_ssize_t lane
    ) noexcept nogil:
        """The share of a group that survives its own proximal step."""
        cdef double norm = self._norm(block.w + lane * lanes.lane_stride, lanes, g)
        cdef double threshold = self.alpha * self.weights[g] * self._step(block, g, lane)
        return 1 - threshold / norm if norm > threshold else 0

    cdef double value(self, Block block) noexcept nogil:
        cdef Lanes lanes = _lanes(block, self.over_outputs, self.joint)
        cdef Py_ssize_t g, lane
        cdef double total = 0
        for lane in range(lanes.count):
            for g in range(self.weights.shape[0]):
                total += self.weights[g] * self._norm(block.w + lane * lanes.lane_stride, lanes, g)
        return total

    cdef void prox(self, Block block) noexcept nogil:
        cdef Lanes lanes = _lanes(block, self.over_outputs, self.joint)
        cdef Py_ssize_t g, lane, m, i, first
        cdef double kept
        for lane in range(lanes.count):
            for g in range(self.weights.shape[0]):
                kept = self._kept(block, lanes, g, lane)
                for m in range(self.starts[g], self.starts[g + 1]):
                    first = lane * lanes.lane_stride + self.members[m] * lanes.stride
                    for i in range(first, first + lanes.span):
                        block.w[i] *= kept

    cdef Py_ssize_t n_duals(self, Block block) noexcept nogil:
        cdef Lanes lanes = _lanes(block, self.over_outputs, self.joint)
        if not self.iterative:
            return Term.n_duals(self, block)
        return lanes.count * self.members.shape[0] * lanes.span

    cdef inline void _add(
        self, double* w, Lanes lanes, Py_ssize_t g, double times, const double* duals
    ) noexcept nogil:
        cdef Py_ssize_t m, i
        for m in range(self.starts[g], self.starts[g + 1]):
            for i in range(lanes.span):
                w[self.members[m] * lanes.stride + i] += times * duals[m * lanes.span + i]

    cdef void pull(self, Block block, const double* duals) noexcept nogil:
        cdef Lanes lanes = _lanes(block, self.over_outputs, self.joint)
        cdef Py_ssize_t g, lane
        if not self.iterative:
            Term.pull(self, block, duals)
            return
        for lane in range(lanes.count):
            for g in range(self.weights.shape[0]):
                self._add(
                    block.w + lane * lanes.lane_stride, lanes, g, -self._step(block, g, lane), duals
                )
            duals += self.members.shape[0] * lanes.span

    cdef double sweep(self, Block block, double* duals) noexcept nogil:
        cdef Lanes lanes = _lanes(block, self.over_outputs, self.joint)
        cdef Py_ssize_t g, lane, m, i, first
        cdef double kept, step, rest, dual, largest = 0
        if not self.iterative:
            return Term.sweep(self, block, duals)
        for lane in range(lanes.count):
            for g in range(self.weights.shape[0]):
                step = self._step(block, g, lane)
                self._add(block.w + lane * lanes.lane_stride, lanes, g, step, duals)
                kept = self._kept(block, lanes, g, lane)
                rest = (1 - kept) / step
                for m in range(self.starts[g], self.starts[g + 1]):
                    first = lane * lanes.lane_stride + self.members[m] * lanes.stride
                    for i in range(lanes.span):
                        dual = rest * block.w[first + i]
                        largest = max(largest, fabs(dual - duals[m * lanes.span + i]))
                        duals[m * lanes.span + i] = dual
                        block.w[first + i] *= kept
                        block.zeroed[first + i] |= kept == 0
            duals += self.members.shape[0] * lanes.span
        return largest

    cdef void smooth(self, Block block, double* gradient) noexcept nogil:
        cdef Lanes lanes = _lanes(block, self.over_outputs, self.joint)
        cdef Py_ssize_t g, lane, m, i, first
        cdef double slope
        for lane in range(lanes.count):
            for g in range(self.weights.shape[0]):
                slope = (1 - self._kept(block, lanes, g, lane)) / self._step(block, g, lane)
                for m in range(self.starts[g], self.starts[g + 1]):
                    first = lane * lanes.lane_stride + self.members[m] * lanes.stride
                    for i in range(first, first + lanes.span):
                        gradient[i] += slope * block.w[i]


cdef struct Edge:
    Py_ssize_t a, b
    double sign, limit, step


cdef class Fusion(Term):
    """The sum over edges (a, b, r) of |r| |w[a] - sign(r) w[b]|, in each row or each column."""

    cdef const Py_ssize_t[:, ::1] ends
    cdef const double[::1] weights
    cdef bint over_outputs

    def __init__(self, ends, weights, bint over_outputs):
        super().__init__(GENERAL, over_outputs, True)
        self.ends = np.array(ends, np.intp, order="C").reshape(-1, 2)
        self.weights = np.array(weights, np.float64)
        self.over_outputs = over_outputs
        self.overlap = 2 * np.bincount(np.ravel(self.ends)).max(initial=1)
        self.iterative = True

    def ties(self, int axis, Py_ssize_t size):
        if axis != self.over_outputs:
            return super().ties(axis, 0)
        return tuple(np.asarray(self.ends).T)

    cdef inline Edge _edge(self, Block block, Py_ssize_t e, Py_ssize_t lane) noexcept nogil:
        cdef Lanes lanes = _lanes(block, self.over_outputs, False)
        return Edge(
            lane * lanes.lane_stride + self.ends[e, 0] * lanes.stride,
            lane * lanes.lane_stride + self.ends[e, 1] * lanes.stride,
            1 if self.weights[e] > 0 else -1,
            self.alpha * fabs(self.weights[e]),
            block.steps[lane if self.over_outputs else self.ends[e, 0]],
        )

    cdef inline Py_ssize_t _n_lanes(self, Block block) noexcept nogil:
        return block.n_rows if self.over_outputs else block.n_columns

    cdef double value(self, Block block) noexcept nogil:
        cdef Py_ssize_t e, lane
        cdef Edge edge
        cdef double total = 0
        for e in range(self.weights.shape[0]):
            for lane in range(self._n_lanes(block)):
                edge = self._edge(block, e, lane)
                total += fabs(self.weights[e] * (block.w[edge.a] - edge.sign * block.w[edge.b]))
        return total

    cdef Py_ssize_t n_duals(self, Block block) noexcept nogil:
        return self._n_lanes(block) * self.weights.shape[0]

    cdef void pull(self, Block block, const double* duals) noexcept nogil:
        cdef Py_ssize_t e, lane, n = self.weights.shape[0]
        cdef Edge edge
        for lane in range(self._n_lanes(block)):
            for e in range(n):
                edge = self._edge(block, e, lane)
                block.w[edge.a] -= edge.step * duals[lane * n + e]
                block.w[edge.b] += edge.sign * edge.step * duals[lane * n + e]

    cdef double sweep(self, Block block, double* duals) noexcept nogil:
        cdef Py_ssize_t e, lane, n = self.weights.shape[0]
        cdef Edge edge
        cdef double dual, change, largest = 0
        for lane in range(self._n_lanes(block)):
            for e in range(n):
                edge = self._edge(block, e, lane)
                dual = (block.w[edge.a] - edge.sign * block.w[edge.b]) * (0.5 / edge.step)
                dual = min(max(duals[lane * n + e] + dual, -edge.limit), edge.limit)
                change = dual - duals[lane * n + e]
                duals[lane * n + e] = dual
                block.w[edge.a] -= edge.step * change
                block.w[edge.b] += edge.sign * edge.step * change
                largest = max(largest, fabs(change))
        return largest

    cdef void smooth(self, Block block, double* gradient) noexcept nogil:
        cdef Py_ssize_t e, lane
        cdef Edge edge
        cdef double slope
        for lane in range(self._n_lanes(block)):
            for e in range(self.weights.shape[0]):
                edge = self._edge(block, e, lane)
                slope = (block.w[edge.a] - edge.sign * block.w[edge.b]) / edge.step
                slope = min(max(slope, -edge.limit), edge.limit)
                gradient[edge.a] += slope
                gradient[edge.b] -= edge.sign * slope
