"""A large window's points in groups, so that a query need scan only the groups near it.

This is an inverted file (Sivic and Zisserman, 2003), kept by online k-means. A point joins the
group whose sum of squares it adds least to, which is Hartigan's rule, or opens a new one if every
group is far. A group fills whole blocks of seats, so it is scanned as fast as a plain window.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from streamlearn._core.part cimport Part
from streamlearn.metric_learning._neighbors.kernels cimport BLOCK, sl_distances, sl_held_within

import numpy as np

from streamlearn._core.layout import Array, Integer, Real

cdef Py_ssize_t LARGE = 20_000, LARGE_IF_ROUGH = 2000  # rows; fewer are scanned whole
cdef double NOVEL = 3  # typical costs: a point that no group takes for less opens its own
cdef double COST_MEMORY = 1000  # points
# A query scans every group that costs at most SLACK times as much as those with its FEW nearest
# points. In many dimensions that is its whole cluster. In few, it takes more groups until it has
# FEWEST points, and SURPLUS for each that is wanted.
cdef double SLACK = 1.6
cdef Py_ssize_t FEW = 100, FEWEST = 2000, SURPLUS = 16
# The same for a rough search, with which the adaptive models lose no accuracy.
cdef double ROUGH_SLACK = 1.1
cdef Py_ssize_t ROUGH_FEW = 64, ROUGH_FEWEST = 400


@cython.final
cdef class Partition(Part):
    """Who sits where is left to its owner to store, who seats the points again."""

    FIELDS = (
        Integer("n_groups", high=2**20),
        Integer("n_opened", high="n_groups"),
        Integer("height", high=2**20),
        Real("typical_cost", 0),
        Array("centres", ("n_centre_entries",), np.float32),
        *[Array(name, ("n_groups",), np.float32, stored=False) for name in ("costs", "zeros")],
        *[Array(name, ("n_groups",), np.int32, stored=False) for name in ("sizes", "last_blocks")],
        *[Array(name, ("n_blocks",), np.int32, stored=False) for name in ("owners", "earlier")],
        Array("occupants", ("n_seats",), np.int32, stored=False),
        Array("seats", ("n_seats",), np.int32, fill=NOWHERE, stored=False),
    )
    IN_PLACE = True

    def __init__(self, bint is_rough=False):
        self.free_block, self.fewest_grouped = NOWHERE, LARGE_IF_ROUGH if is_rough else LARGE
        self.allocate()

    cdef Py_ssize_t reserve(self, Py_ssize_t capacity, Py_ssize_t height) except -1:
        """Make room for so many positions, and return how many seats they may take."""
        cdef Py_ssize_t n_groups = max(_n_groups(self, capacity), self.n_groups)
        cdef Py_ssize_t n_blocks = capacity // BLOCK + 1 + n_groups
        if n_groups:
            self.grow("n_centre_entries", n_groups * height)
            self.grow("n_groups", n_groups, n_groups)
            self.grow("n_blocks", n_blocks, n_blocks)
            self.grow("n_seats", n_blocks * BLOCK, n_blocks * BLOCK)
        return n_blocks * BLOCK

    cdef void reset(self, Py_ssize_t n_rows, Py_ssize_t height) noexcept nogil:
        """Begin again, with as many groups as suit this many rows."""
        self.n_groups, self.height = _n_groups(self, n_rows), height
        self.n_opened = self.n_blocks = 0
        self.typical_cost, self.free_block = 0, NOWHERE
        memset(&self.centres[0], 0, self.centres.shape[0] * sizeof(float))
        memset(&self.sizes[0], 0, self.sizes.shape[0] * sizeof(int))
        memset(&self.seats[0], NOWHERE, self.seats.shape[0] * sizeof(int))  # -1 in every byte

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

    cdef float reach(self, const float* costs, Py_ssize_t k, bint is_rough) noexcept nogil:
        """The highest cost of a group that must be scanned for the k nearest points."""
        cdef float near = _cost_of_covering(self, costs, ROUGH_FEW if is_rough else FEW, 0)
        if is_rough:
            return _cost_of_covering(self, costs, ROUGH_FEWEST, ROUGH_SLACK * near)
        if self.n_blocks * BLOCK <= LARGE:
            return INFINITY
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

    @property
    def n_centre_entries(self):
        return self.n_groups * self.height

    @property
    def n_seats(self):
        return self.n_blocks * BLOCK

    cpdef int after_load(self, fields) except -1:
        fields.require(self.n_groups % BLOCK == 0, "n_groups", "ends within a block")
        return 0


cdef inline Py_ssize_t _n_groups(Partition self, Py_ssize_t n_rows) noexcept nogil:
    """Half of them are seeded, and half wait for points that are new in kind."""
    return 2 * BLOCK * (<Py_ssize_t>sqrt(n_rows) // BLOCK) * (n_rows > self.fewest_grouped)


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
    cdef Py_ssize_t held
    cdef float beyond
    while True:
        held = sl_held_within(self.n_opened, costs, &self.sizes[0], bound, &beyond)
        if held >= n_points or not beyond < INFINITY:
            return bound
        bound = max(<float>1.05 * bound, beyond)
