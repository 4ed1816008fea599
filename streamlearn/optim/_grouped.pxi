# FTRL under a group lasso on disjoint groups of rows, at a cost set by the non-zeros.

cdef enum:
    LEVELS = 16  # of curvature, each twice the last, by which a group sorts its rows
    NEWTON_STEPS = 4
    UNGROUPED = -1

cdef double NOISE_LEVEL = 2  # of a small group, for one output


cdef class GroupedFTRL(FTRL):
    """Adds a lazy group lasso on disjoint groups of rows, which keep their own learning rates.

    With v the row's -z after its own penalty, w = v / (h + mu), where the group's mu solves
    sum |v|^2 (mu / (h + mu))^2 = (t alpha weight)^2, or is infinite if nothing does. So that
    this costs the same for any size of group, the sum is kept by level of h. A row's |v|^2 dates
    from its last update or the last refresh.
    """

    cdef object grouping
    cdef readonly NameIndex groups
    cdef list unnamed  # of the first `n_listed` rows, those whose groups are not yet known
    cdef Py_ssize_t n_listed
    cdef double given, alpha
    cdef int64_t version
    cdef public int[::1] group_of
    cdef public double[:, ::1] shares  # each row's |v|^2, and its h
    cdef public double[:, :, ::1] level_sums  # for each group and level, of |v|^2 and |v|^2 / h^2
    cdef public double[::1] fixed_weights, sizes, mu
    cdef public int64_t[::1] mu_version

    FIELDS = (
        *FTRL.FIELDS,
        Axis("table_groups", "groups.width"),
        Array("shares", ("table_rows", 2), low=0),
        Array("group_of", ("table_rows",), np.int32, fill=UNGROUPED, stored=False),
        Array("level_sums", ("table_groups", LEVELS, 2), stored=False),
        *[
            Array(name, ("table_groups",), stored=False)
            for name in ("fixed_weights", "sizes", "mu")
        ],
        Array("mu_version", ("table_groups",), np.int64, fill=-1, stored=False),
        Value("sums"),
    )

    def __init__(self, penalty, grouping, *arguments):
        self.grouping = grouping
        self.given = -1 if grouping.alpha is None else grouping.alpha
        self.groups = NameIndex()
        self.unnamed = []
        self._refreshes = True
        super().__init__(penalty, *arguments)

    cpdef int make_room(self, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1:
        cdef Py_ssize_t row
        self.unnamed.extend(range(self.n_listed, n_rows))
        self.n_listed = max(self.n_listed, n_rows)
        FTRL.make_room(self, n_rows, n_outputs)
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
            for group in protocol.groups_of(self.grouping, name):
                self.group_of[row] = self._enrol(group)
                if protocol.group_weight(self.grouping, group, [name]) is None:
                    self.fixed_weights[self.group_of[row]] = -1
            done += 1
        del self.unnamed[:done]
        return 0

    cdef int _enrol(self, group) except -1:
        cdef Py_ssize_t g = self.groups.find(group)
        if g >= 0:
            return g
        weight = protocol.group_weight(self.grouping, group)
        self.grow("table_groups", self.groups.width + 1)
        g = self.groups.add(group)  # last, so that an error leaves no group without room
        self.fixed_weights[g] = -1 if weight is None else weight
        return g

    cdef void tune(self, double automatic, double strength) noexcept nogil:
        FTRL.tune(self, automatic, strength)
        automatic *= NOISE_LEVEL * sqrt(self.n_outputs)
        self.alpha = strength * (self.given if self.given >= 0 else automatic)
        self.version += 1

    def fixed_penalty(self):
        return super().fixed_penalty() + protocol.at(self.grouping, self.alpha)

    cdef double _mu(self, Py_ssize_t g) noexcept nogil:
        """Fixed for the length of a sample. Newton's method on 1 / mu rises monotonically."""
        cdef double weight = self.fixed_weights[g], limit, inverse = 0, squares, slope, kept
        cdef double[LEVELS] masses, curvatures
        cdef Py_ssize_t _, level, n = 0
        if self.mu_version[g] == self.version:
            return self.mu[g]
        limit = self.total * self.alpha * (weight if weight >= 0 else sqrt(self.sizes[g]))
        for level in range(LEVELS):
            if self.level_sums[g, level, 0] > 0 and self.level_sums[g, level, 1] > 0:
                masses[n] = self.level_sums[g, level, 0]
                curvatures[n] = sqrt(masses[n] / self.level_sums[g, level, 1])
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
            level &= LEVELS - 1
            self.level_sums[self.group_of[row], level, 0] += sign * mass
            self.level_sums[self.group_of[row], level, 1] += sign * mass / h / h

    cdef bint advance(self, double weight) noexcept nogil:
        self.version += 1
        return FTRL.advance(self, weight)

    cpdef int refresh(self) except -1:
        cdef Py_ssize_t row
        self.level_sums[:, :, :] = 0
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
        cdef Py_ssize_t g
        slots = zip(self.groups.names(), self.groups.slots())
        return [group for group, g in slots if self.sizes[g] and self._mu(g) < INFINITY]

    def n_kept(self):
        """Here a budget counts groups."""
        cdef Py_ssize_t g, n = 0
        for g in range(self.groups.width):
            n += self.sizes[g] != 0 and self._mu(g) < INFINITY
        return n

    cpdef int forget(self, rows) except -1:
        unnamed = sorted({*self.unnamed, *map(int, rows)})
        # Those that the last eviction emptied.
        self.groups.evict(np.setdiff1d(self.groups.slots(), self.group_of))
        FTRL.forget(self, rows)
        self.unnamed = unnamed
        return self.refresh()

    def assign(self, squares, factors, weights, held, double total, bint exact=False):
        group_of = np.asarray(self.group_of)[:self.n_rows]
        if exact:  # with one h a group, the sum by levels makes no error
            h = np.zeros(self.groups.width + 1)
            np.maximum.at(h, group_of, (1 + np.sqrt(squares)) / factors**2)
            squares = np.where(group_of < 0, squares, (h[group_of] * factors**2 - 1) ** 2)
        super().assign(squares, factors, weights, held, total)
        self.refresh()

    cdef object _order(self):
        """The groups in the order of their first rows, so that no group's name need be stored."""
        group_of = np.asarray(self.group_of)[:self.n_rows]
        groups, first = np.unique(group_of[group_of >= 0], return_index=True)
        return groups[np.argsort(first)]

    @property
    def sums(self):
        return np.asarray(self.level_sums)[self._order()]

    @sums.setter
    def sums(self, fields):
        cdef Py_ssize_t row
        FTRL.after_load(self, fields)  # before the rows' names are read
        named = range(self.n_rows) if self.features is None else set(self.features.slots().tolist())
        self.unnamed = [row for row in range(self.n_rows) if row in named]
        self.n_listed = self.n_rows
        self.make_room(self.n_rows, self.n_outputs)
        self.unnamed = [row for row in range(self.n_rows) if row not in named]
        order = self._order()
        np.asarray(self.level_sums)[order] = fields.array("sums", (len(order), LEVELS, 2))

    cpdef int after_load(self, fields) except -1:
        cdef Py_ssize_t row
        shares = np.asarray(self.shares)
        fields.require((shares[shares[:, 0] > 0, 1] > 0).all(), "shares", "lack a curvature")
        for row in self.touched():
            if self.group_of[row] != UNGROUPED:
                self.sizes[self.group_of[row]] += 1
        return 0
