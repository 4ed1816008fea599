"""FTRL under penalties that tie rows together, and the choice among its three forms."""

from libc.math cimport INFINITY, frexp, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from streamlearn._core.index cimport NameIndex
from streamlearn._core.simd cimport dot
from streamlearn.optim._ftrl cimport FACTOR, FTRL, SQUARES, Z
from streamlearn.penalties._operator cimport Operator

import dataclasses

import numpy as np

from streamlearn._core.arrays import grown
from streamlearn.penalties._base import Layout, Sum
from streamlearn.penalties._groups import GroupLasso

cdef enum:
    LEVELS = 16  # of curvature, each twice the last, by which a group sorts its rows
    NEWTON_STEPS = 4
    UNGROUPED = -1
    ADMM_STEPS = 8
    ADMM_SWEEPS = 4

cdef double NOISE_LEVEL = 2  # of a small group, for one output


def make_ftrl(
    penalty, double rate, NameIndex features=None, NameIndex outputs=None, *, bint joint=True,
    double forgetting=1,
):
    """The cheapest form that serves this penalty; None is no penalty. See `Layout` for `joint`.

    Without an index, rows or outputs are named by their positions.
    """
    penalty = Sum() if penalty is None else penalty
    terms = [(part, part._term(Layout((), (), joint))) for part in penalty._parts]
    lazy = [part for part, term in terms if term.by_row]
    rest = [part for part, term in terms if not term.by_row]
    if not rest:
        return FTRL(penalty, rate, features, outputs, forgetting)
    if (
        joint and len(rest) == 1 and type(rest[0]) is GroupLasso and rest[0]._disjoint
        and all([term.homogeneous for _, term in terms])
    ):
        return GroupedFTRL(Sum(lazy), rest[0], rate, features, outputs, forgetting)
    return PeriodicFTRL(penalty, joint, rate, features, outputs, forgetting)


cdef class GroupedFTRL(FTRL):
    """Adds a lazy group lasso on disjoint groups of rows, which keep their own learning rates.

    With v the row's -z after its own penalty, w = v / (h + mu), where the group's mu solves
    sum |v|^2 (mu / (h + mu))^2 = (t alpha weight)^2, or is infinite if nothing does. So that
    this costs the same for any size of group, the sum is kept by level of h. A row's |v|^2 dates
    from its last update or the last refresh.
    """

    cdef object grouping
    cdef NameIndex groups
    cdef list unnamed
    cdef double given, alpha
    cdef int64_t version
    cdef int[::1] group_of
    cdef double[:, ::1] shares  # each row's |v|^2, and its h
    cdef double[:, :, ::1] sums  # for each group and level, of |v|^2 and of |v|^2 / h^2
    cdef double[::1] fixed_weights, sizes, mu
    cdef int64_t[::1] mu_version

    def __init__(self, penalty, grouping, *arguments):
        self.grouping = grouping
        self.given = -1 if grouping.alpha is None else grouping.alpha
        self.groups = NameIndex()
        self.unnamed = []
        self.group_of = np.zeros(0, np.int32)
        self.shares, self.sums = np.zeros((0, 2)), np.zeros((0, LEVELS, 2))
        self.fixed_weights, self.sizes = np.zeros(0), np.zeros(0)
        self._refreshes = True
        super().__init__(penalty, *arguments)

    cpdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1:
        cdef Py_ssize_t row
        self.unnamed.extend(range(self.n_rows, n_rows))
        FTRL.reserve(self, n_rows, n_outputs)
        if self.table.shape[0] > self.group_of.shape[0]:
            self.group_of = grown(self.group_of, self.table.shape[0], fill=UNGROUPED)
            self.shares = grown(self.shares, self.table.shape[0], 2)
        # Free slots are given out from the lowest, so the first without a name ends the search.
        done = 0
        for row in self.unnamed:
            name = row
            if self.features is not None:
                if row >= self.features.width:
                    break
                name = self.features.name(row)
                if self.features.find(name) != row:
                    break
            for group in self.grouping._groups_of(name):
                self.group_of[row] = self._enrol(group)
            done += 1
        del self.unnamed[:done]
        return 0

    cdef int _enrol(self, group) except -1:
        cdef Py_ssize_t g = self.groups.find(group), room
        if g >= 0:
            return g
        g = self.groups.add(group)
        if g >= self.sizes.shape[0]:
            room = 2 * g + 8
            self.sums = grown(self.sums, room, LEVELS, 2)
            self.fixed_weights = grown(self.fixed_weights, room)
            self.sizes = grown(self.sizes, room)
            self.mu, self.mu_version = np.zeros(room), np.full(room, -1, np.int64)
        weight = self.grouping._fixed_weight(group)
        self.fixed_weights[g] = -1 if weight is None else weight
        return g

    cdef void tune(self, double automatic, double strength) noexcept nogil:
        FTRL.tune(self, automatic, strength)
        automatic *= NOISE_LEVEL * sqrt(self.n_outputs)
        self.alpha = strength * (self.given if self.given >= 0 else automatic)
        self.version += 1

    def fixed_penalty(self):
        return super().fixed_penalty() + self.grouping._at(self.alpha)

    cdef double _mu(self, Py_ssize_t g) noexcept nogil:
        """Fixed for the length of a sample. Newton's method on 1 / mu rises monotonically."""
        cdef double weight = self.fixed_weights[g], limit, inverse = 0, squares, slope, kept
        cdef double[LEVELS] masses, curvatures
        cdef Py_ssize_t _, level, n = 0
        if self.mu_version[g] == self.version:
            return self.mu[g]
        limit = self.total * self.alpha * (weight if weight >= 0 else sqrt(self.sizes[g]))
        for level in range(LEVELS):
            if self.sums[g, level, 0] > 0 and self.sums[g, level, 1] > 0:
                masses[n] = self.sums[g, level, 0]
                curvatures[n] = sqrt(masses[n] / self.sums[g, level, 1])
                n += 1
        for _ in range(NEWTON_STEPS if limit > 0 else 0):
            squares = slope = 0
            for level in range(n):
                kept = 1 / (1 + curvatures[level] * inverse)
                squares += masses[level] * kept * kept
                slope += masses[level] * kept * kept * kept * curvatures[level]
            if squares <= limit * limit or not slope > 0:
                break
            inverse += (sqrt(squares) / limit - 1) * squares / slope
        self.mu[g] = 0 if limit == 0 else 1 / inverse if inverse > 0 else INFINITY
        self.mu_version[g] = self.version
        return self.mu[g]

    cdef bint weights(self, Py_ssize_t row, double* out) noexcept nogil:
        cdef double mu = 0 if self.group_of[row] == UNGROUPED else self._mu(self.group_of[row])
        if mu == INFINITY:
            memset(out, 0, self.n_outputs * sizeof(double))
            return False
        return self._solve_row(row, self.curvature(row) + mu * self.factor(row) ** 2, out)

    cdef void descend(
        self, Py_ssize_t row, double value, const double* gradient, double mean_square
    ) noexcept nogil:
        cdef bint new = self.table[row, SQUARES] == 0
        FTRL.descend(self, row, value, gradient, mean_square)
        if self.group_of[row] != UNGROUPED and mean_square > 0 and value != 0:
            self.sizes[self.group_of[row]] += new
            self._count(row, -1)
            self._measure(row)
            self._count(row, 1)

    cdef void _measure(self, Py_ssize_t row) noexcept nogil:
        cdef double factor = self.factor(row)
        self._solve_row(row, factor, &self._row[0])
        self.shares[row, 0] = dot(self.n_outputs, &self._row[0], &self._row[0])
        self.shares[row, 1] = self.curvature(row) / factor / factor

    cdef void _count(self, Py_ssize_t row, double sign) noexcept nogil:
        cdef double mass = self.shares[row, 0], h = self.shares[row, 1]
        cdef int level
        if mass > 0:
            frexp(h, &level)
            self.sums[self.group_of[row], level & (LEVELS - 1), 0] += sign * mass
            self.sums[self.group_of[row], level & (LEVELS - 1), 1] += sign * mass / h / h

    cdef bint advance(self, double weight) noexcept nogil:
        self.version += 1
        return FTRL.advance(self, weight)

    cpdef int refresh(self) except -1:
        cdef Py_ssize_t row
        self.sums[:, :, :] = 0
        self.sizes[:] = 0
        with nogil:
            for row in range(self.n_rows):
                if self.group_of[row] != UNGROUPED and self.table[row, SQUARES] > 0:
                    self.sizes[self.group_of[row]] += 1
                    self._measure(row)
                    self._count(row, 1)
        self.version += 1
        return FTRL.refresh(self)

    def kept_groups(self):
        """The groups that have weights."""
        return [g for g in self.groups.names() if self._mu(self.groups.find(g)) < INFINITY]

    def n_kept(self):
        """Here a budget counts groups."""
        return len(self.kept_groups())

    cpdef int forget(self, rows) except -1:
        FTRL.forget(self, rows)
        np.asarray(self.group_of)[rows] = UNGROUPED
        np.asarray(self.shares)[rows] = 0
        self.unnamed = sorted({*self.unnamed, *map(int, rows)})
        self.groups.evict(np.setdiff1d(self.groups.slots(), self.group_of))
        return self.refresh()

    def assign(self, squares, factors, weights, held, double total, bint exact=False):
        group_of = np.asarray(self.group_of)[:self.n_rows]
        if exact:  # with one h a group, the sum by levels makes no error
            h = np.zeros(self.groups.width + 1)
            np.maximum.at(h, group_of, (1 + np.sqrt(squares)) / factors**2)
            squares = np.where(group_of < 0, squares, (h[group_of] * factors**2 - 1) ** 2)
        super().assign(squares, factors, weights, held, total)
        self.refresh()

    cpdef dict dump(self):
        # Groups go in the order of their first rows, so that no group's name need be stored.
        return FTRL.dump(self) | {
            "shares": np.array(self.shares[:self.n_rows]),
            "sums": np.asarray(self.sums)[self._order()],
        }

    cdef object _order(self):
        group_of = np.asarray(self.group_of)[:self.n_rows]
        groups, first = np.unique(group_of[group_of >= 0], return_index=True)
        return groups[np.argsort(first)]

    cpdef int load(self, fields, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1:
        cdef Py_ssize_t row
        FTRL.load(self, fields, n_rows, n_outputs)
        # Rows beyond a free slot were not reached by `reserve`.
        named = set() if self.features is None else set(self.features.slots().tolist())
        free = [row for row in self.unnamed if row not in named]
        self.unnamed = [row for row in self.unnamed if row in named]
        self.reserve(n_rows, n_outputs)
        self.unnamed = free
        order = self._order()
        shares = fields.array("shares", (n_rows, 2), low=0)
        fields.require((shares[shares[:, 0] > 0, 1] > 0).all(), "shares", "lack a curvature")
        np.asarray(self.shares)[:n_rows] = shares
        np.asarray(self.sums)[order] = fields.array("sums", (len(order), LEVELS, 2))
        for row in self.touched():
            if self.group_of[row] != UNGROUPED:
                self.sizes[self.group_of[row]] += 1
        return 0


cdef class PeriodicFTRL(FTRL):
    """Serves any penalty, by taking its proximal step over the whole table now and then.

    A refresh runs a few warm-started steps of ADMM, since each row has its own h. Until the next
    one, the zeros that it found stay zero, and the penalty is replaced by its tangent.
    """

    cdef object whole
    cdef bint joint
    cdef Operator operator
    cdef object bound_to, components
    cdef double[:, ::1] slopes  # of the tangent
    cdef unsigned char[:, ::1] dropped

    def __init__(self, penalty, bint joint, *arguments):
        self.whole = penalty
        self.joint = joint
        self.slopes, self.dropped = np.zeros((0, 1)), np.zeros((0, 1), np.uint8)
        self._refreshes = True
        super().__init__(Sum(), *arguments)

    cdef int _bind(self) except -1:
        self.bound_to = None
        return FTRL._bind(self)

    cpdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1:
        FTRL.reserve(self, n_rows, n_outputs)
        cdef Py_ssize_t height = self.table.shape[0], room = self.table.shape[1] - Z
        if height != self.slopes.shape[0] or room != self.slopes.shape[1]:
            self.slopes = grown(self.slopes, height, room)
            self.dropped = grown(self.dropped, height, room)
        return 0

    cdef bint weights(self, Py_ssize_t row, double* out) noexcept nogil:
        cdef double h = self.curvature(row), reach = self.total * self.factor(row)
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            out[k] = 0 if self.dropped[row, k] else (
                -(self.table[row, Z + k] + reach * self.slopes[row, k]) / h
            )
        return True

    def _whole_layout(self, rows):
        return dataclasses.replace(self._layout(rows.tolist()), joint=self.joint)

    def fixed_penalty(self):
        return self.whole._fixed(self._whole_layout(self.touched()), self.automatic, self.strength)

    cpdef int refresh(self) except -1:
        FTRL.refresh(self)
        rows = self.touched()
        if not len(rows) or self.total == 0:
            return 0
        if self.bound_to is None or not np.array_equal(rows, self.bound_to):
            self.operator = self.whole._bind(self._whole_layout(rows))
            self.components, self.bound_to = self.operator.partition(0), rows
        self.operator.tune(self.automatic, self.strength)
        self.operator.reset()
        # The penalty sees the weights times their factors, and all is divided by t.
        table, n = np.asarray(self.table)[rows], self.n_outputs
        factors = table[:, FACTOR, None]
        z = table[:, Z:Z + n] / factors / self.total
        h = self._curvatures(table[:, SQUARES]) / factors / factors / self.total
        mean_logs = np.bincount(self.components, np.log(h[:, 0])) / np.bincount(self.components)
        steps = np.exp(-mean_logs)[self.components]
        rho = 1 / steps[:, None]
        slopes = np.asarray(self.slopes)[rows, :n]
        x = np.where(np.asarray(self.dropped)[rows, :n], 0, -(z + slopes) / h)
        for _ in range(ADMM_STEPS):
            target = (rho * x - z - slopes) / (h + rho) + slopes / rho
            x = target.copy()
            self.operator.prox(x, steps, ADMM_SWEEPS, 0)
            slopes = rho * (target - x)
        np.asarray(self.slopes)[rows, :n] = slopes
        np.asarray(self.dropped)[rows, :n] = (x == 0) & (slopes != 0)
        return 0

    cpdef int forget(self, rows) except -1:
        np.asarray(self.slopes)[rows] = 0
        np.asarray(self.dropped)[rows] = 0
        self.bound_to = None
        return FTRL.forget(self, rows)

    def assign(self, squares, factors, weights, held, double total, bint exact=False):
        super().assign(squares, factors, weights, held, total)
        cells = np.s_[:self.n_rows, :self.n_outputs]
        np.asarray(self.slopes)[cells] = -held / factors[:, None] / (total or 1)
        np.asarray(self.dropped)[cells] = (weights == 0) & (held != 0)

    cpdef dict dump(self):
        return FTRL.dump(self) | {
            "slopes": np.array(self.slopes[:self.n_rows, :self.n_outputs]),
            "dropped": np.array(self.dropped[:self.n_rows, :self.n_outputs]),
        }

    cpdef int load(self, fields, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1:
        FTRL.load(self, fields, n_rows, n_outputs)
        shape, cells = (n_rows, n_outputs), np.s_[:n_rows, :n_outputs]
        np.asarray(self.slopes)[cells] = fields.array("slopes", shape)
        np.asarray(self.dropped)[cells] = fields.array("dropped", shape, np.uint8, high=1)
        return 0
