"""A large window's points in groups, so that a query need scan only the groups near it.

This is an inverted file (Sivic and Zisserman, 2003), kept by online k-means. A point joins the
group whose sum of squares it adds least to, which is Hartigan's rule, or opens a new one if every
group is far. A group fills whole blocks of seats, so it is scanned as fast as a plain window.
"""

cimport cython
from libc.math cimport INFINITY, sqrt

from streamlearn.metric_learning._neighbors.kernels cimport BLOCK, sl_distances

import numpy as np

from streamlearn._core.arrays import grown

cdef double NOVEL = 3  # typical costs: a point that no group takes for less opens its own
cdef double COST_MEMORY = 1000  # points
# A query scans every group that costs at most SLACK times as much as those with its FEW nearest
# points. In many dimensions that is its whole cluster. In few, it takes more groups until it has
# FEWEST points, and SURPLUS for each that is wanted.
cdef double SLACK = 1.6
cdef Py_ssize_t FEW = 100, FEWEST = 2000, SURPLUS = 16


@cython.final
cdef class Partition:
    def __init__(self):
        self.centres = self.costs = self.zeros = np.zeros(0, np.float32)
        self.sizes = self.last_blocks = self.owners = self.earlier = np.zeros(0, np.int32)
        self.occupants = self.seats = np.zeros(0, np.int32)

    cdef Py_ssize_t reserve(self, Py_ssize_t capacity, Py_ssize_t height) except -1:
        """Make room for so many positions, and return how many seats they may take."""
        cdef Py_ssize_t n_groups = max(_n_groups(capacity), self.n_groups)
        cdef Py_ssize_t n_blocks = capacity // BLOCK + 1 + n_groups
        if n_groups * height > self.centres.shape[0]:
            self.centres = grown(self.centres, n_groups * (height + height // 8))
        if n_groups > self.sizes.shape[0]:
            self.costs, self.zeros = np.zeros((2, n_groups), np.float32)
            self.last_blocks = grown(self.last_blocks, n_groups)
            self.sizes = grown(self.sizes, n_groups)
        if n_groups and n_blocks > self.owners.shape[0]:
            self.occupants = grown(self.occupants, n_blocks * BLOCK)
            self.seats = grown(self.seats, n_blocks * BLOCK, fill=NOWHERE)
            self.earlier = grown(self.earlier, n_blocks)
            self.owners = grown(self.owners, n_blocks)
        return n_blocks * BLOCK

    cdef void reset(self, Py_ssize_t n_rows, Py_ssize_t height) noexcept nogil:
        """Begin again, with as many groups as suit this many rows."""
        self.n_groups, self.height = _n_groups(n_rows), height
        self.n_opened = self.n_blocks = 0
        self.typical_cost, self.free_block = 0, NOWHERE
        self.centres[:] = 0
        self.sizes[:] = 0
        self.seats[:] = NOWHERE

    # Queries

    cdef void appraise(self, const float* point, float* costs) noexcept nogil:
        """What the point would add to each opened group's sum of squares."""
        cdef Py_ssize_t group
        cdef const int* sizes = &self.sizes[0]
        sl_distances(
            self.height, self.n_opened, &self.centres[0], &self.zeros[0], point, NULL, costs
        )
        for group in range(self.n_opened):
            costs[group] *= <float>sizes[group] / (sizes[group] + 1)

    cdef float reach(self, const float* costs, Py_ssize_t k) noexcept nogil:
        """The highest cost of a group that must be scanned for the k nearest points."""
        cdef float near = _cost_of_covering(self, costs, FEW, 0)
        return _cost_of_covering(self, costs, max(FEWEST, SURPLUS * k), SLACK * near)

    # Changes

    cdef Py_ssize_t admit(self, const float* point, bint is_seed) noexcept nogil:
        """Choose a point's group, and move its centre. `seat` must follow."""
        cdef Py_ssize_t other, group = self.n_opened
        cdef float least = INFINITY
        if not is_seed and self.n_opened:
            self.appraise(point, &self.costs[0])
            for other in range(self.n_opened):
                if self.costs[other] < least:
                    group, least = other, self.costs[other]
            if self.n_opened < self.n_groups and least > NOVEL * self.typical_cost > 0:
                group = self.n_opened
            self.typical_cost += (least - self.typical_cost) / (
                COST_MEMORY if self.typical_cost else 1
            )
        group = min(group, self.n_groups - 1)
        self.n_opened = max(self.n_opened, group + 1)
        _move_centre(self, group, point, 1, 1.0 / (self.sizes[group] + 1))
        return group

    cdef void seat(self, Py_ssize_t position, Py_ssize_t group) noexcept nogil:
        cdef Py_ssize_t block = self.free_block, lane = self.sizes[group] % BLOCK
        if lane == 0:
            if block == NOWHERE:
                block, self.n_blocks = self.n_blocks, self.n_blocks + 1
            else:
                self.free_block = self.earlier[block]
            self.earlier[block] = self.last_blocks[group] if self.sizes[group] else NOWHERE
            self.owners[block], self.last_blocks[group] = group, block
        self.seats[position] = self.last_blocks[group] * BLOCK + lane
        self.occupants[self.seats[position]] = position
        self.sizes[group] += 1

    cdef Py_ssize_t unseat(self, Py_ssize_t position, const float* point) noexcept nogil:
        """The group's last point takes the seat. Return the one that it has left."""
        cdef Py_ssize_t seat = self.seats[position], group = self.owners[seat // BLOCK]
        cdef Py_ssize_t block = self.last_blocks[group], size = self.sizes[group] - 1
        cdef Py_ssize_t last = block * BLOCK + size % BLOCK
        _move_centre(self, group, point if size else NULL, BLOCK, -1.0 / max(size, 1))
        self.sizes[group] = size
        self.occupants[seat] = self.occupants[last]
        self.seats[self.occupants[last]] = seat
        self.seats[position] = NOWHERE
        if size % BLOCK == 0:
            self.last_blocks[group] = self.earlier[block]
            self.earlier[block], self.free_block = self.free_block, block
        return last

    cdef object dump(self, Py_ssize_t extent):
        if not self.n_groups:
            return None
        seats = np.asarray(self.seats)[:extent]
        centres = np.asarray(self.centres)[:self.n_groups * self.height]
        return {
            "n_groups": self.n_groups,
            "n_opened": self.n_opened,
            "typical_cost": self.typical_cost,
            "centres": centres.copy(),
            "groups": np.where(seats == NOWHERE, seats, np.asarray(self.owners)[seats // BLOCK]),
        }

    cdef object load(self, fields, Py_ssize_t height, Py_ssize_t extent):
        """Return each position's group, or NOWHERE. The caller makes room, and seats them."""
        n_groups = fields.integer("n_groups", BLOCK, 1 << 20)
        fields.require(n_groups % BLOCK == 0, "n_groups", "ends within a block")
        self.centres = grown(
            fields.array("centres", (n_groups * height,), np.float32), n_groups * max(height, 1)
        )
        self.n_groups, self.height, self.free_block = n_groups, height, NOWHERE
        self.n_opened = fields.integer("n_opened", 0, n_groups)
        self.typical_cost = fields.real("typical_cost", 0)
        return fields.array("groups", (extent,), np.int32, low=NOWHERE, high=self.n_opened - 1)


cdef inline Py_ssize_t _n_groups(Py_ssize_t n_rows) noexcept nogil:
    """Half of them are seeded, and half wait for points that are new in kind."""
    return 2 * BLOCK * (<Py_ssize_t>sqrt(n_rows) // BLOCK) if n_rows > LARGE else 0


cdef void _move_centre(
    Partition self, Py_ssize_t group, const float* point, Py_ssize_t stride, float share
) noexcept nogil:
    """With no point, the centre is wiped."""
    cdef float* centre = &self.centres[(group - group % BLOCK) * self.height + group % BLOCK]
    cdef Py_ssize_t j
    for j in range(self.height):
        if point:
            centre[j * BLOCK] += share * (point[j * stride] - centre[j * BLOCK])
        else:
            centre[j * BLOCK] = 0


cdef float _cost_of_covering(
    Partition self, const float* costs, Py_ssize_t n_points, float bound
) noexcept nogil:
    """Raise a bound on the cost, in small steps, until the groups within it hold so many points."""
    cdef Py_ssize_t group, held
    cdef float beyond
    while True:
        held, beyond = 0, INFINITY
        for group in range(self.n_opened):
            held += self.sizes[group] * (costs[group] <= bound)
            beyond = min(beyond, INFINITY if costs[group] <= bound else costs[group])
        if held >= n_points or not beyond < INFINITY:
            return bound
        bound = max(<float>1.05 * bound, beyond)
