# What the order of the rows allows, and what it calls for.

cdef enum:
    # A table sorted by its target has no reversals, and two such tables end to end have two.
    MOST_REVERSALS = 2
    SORTED_REHEARSALS = 12
    SHORTEST_RUN = 4  # rows a class, on average; any stream begins with a few that look sorted
    UNSCREENED = 32  # twice the first rows, among which a false value cannot yet be told
    MOST_STORED_ROWS = 1 << 14
    MOST_STORED_ENTRIES = 1 << 21


@cython.final
cdef class RowOrder(Part):
    """Counts how often the target has turned from rising to falling, or back.

    Classes are numbered as they arrive, so in a table sorted by class they only rise. Its runs are
    no drift to follow. And gradient steps on it would learn only the latest class, so a classifier
    stores every `stride`-th row of it, and *rehearses* some: it learns them again after each new
    one. A classifier with `rehearsals` of its own does so in any order, from its recent rows.
    """

    cdef public Py_ssize_t n_reversals, n_rows, stride, n_owed
    cdef Py_ssize_t rehearsals
    cdef public double last, direction
    cdef public RowStore stored
    cdef public uint64_t seed

    FIELDS = (
        Integer("n_reversals"),
        Integer("n_rows"),
        Integer("stride", 1, 1 << 40),
        Integer("n_owed", high=SORTED_REHEARSALS),
        Real("last"),
        Real("direction"),
        Seed("seed"),
        Child("stored"),
    )

    def __init__(self, Py_ssize_t rehearsals):
        self.stored, self.stride, self.rehearsals = RowStore(), 1, rehearsals

    cdef inline bint is_sorted(self) noexcept nogil:
        return self.n_reversals <= MOST_REVERSALS

    cdef inline bint has_runs(self) noexcept nogil:
        """Whether the rows are sorted by class, and are past the first class."""
        return self.is_sorted() and self.last > 0 and self.n_rows > SHORTEST_RUN * (self.last + 1)

    cdef inline bint wants_rows(self) noexcept nogil:
        return self.rehearsals or self.is_sorted()

    cdef inline bint is_due(self) noexcept nogil:
        """Whether rows are owed, or `prune` is."""
        return self.n_owed or self.stored.count and (self._is_full() or not self.wants_rows())

    cdef inline bint _is_full(self) noexcept nogil:
        return self.stored.count >= MOST_STORED_ROWS or self.stored.n_entries >= MOST_STORED_ENTRIES

    cdef void observe(self, double y) noexcept nogil:
        if isnan(y):
            return
        if self.n_rows and y != self.last:
            self.n_reversals += self.direction * (y - self.last) < 0
            self.direction = 1 if y > self.last else -1
        self.last = y
        self.n_rows += 1

    cdef void store(self, Row row, double k, double weight, bint takes_steps) noexcept nogil:
        if self.n_rows % self.stride == 0 or not self.is_sorted():
            self.stored.add(row, k, weight)
        if not self.is_sorted():
            self.n_owed = self.rehearsals if self.n_rows > UNSCREENED else 0
        elif takes_steps and self.has_runs():
            self.n_owed = SORTED_REHEARSALS
        self.n_owed *= self.stored.count > 0

    cdef Py_ssize_t next_owed(self) noexcept nogil:
        """Any row of a sorted table, and otherwise one of the later half."""
        cdef Py_ssize_t first = 0 if self.is_sorted() else self.stored.count // 2
        return first + mix(self.seed) % <uint64_t>(self.stored.count - first)

    cdef int prune(self) except -1:
        """Keep half of a full store: every other row of a sorted table, and else the later ones."""
        cdef Py_ssize_t n = self.stored.count
        if not self.wants_rows():
            self.drop_rows()
        elif self._is_full() and self.is_sorted():
            self.stored, self.stride = self.stored.part(1, n, 2), min(2 * self.stride, 1 << 40)
        elif self._is_full():
            self.stored = self.stored.part((n + 1) // 2, n, 1)
        return 0

    cdef int drop_rows(self) except -1:
        if self.stored.count:
            self.stored, self.n_owed = RowStore(), 0
        return 0
