# What the order of the rows allows, and what it calls for.

cdef enum:
    # A table sorted by its target has no reversals, and two such tables end to end have two.
    MOST_REVERSALS = 2
    REHEARSALS = 4  # earlier rows that are learned again after each row of a sorted table
    SHORTEST_RUN = 4  # rows a class, on average; any stream begins with a few that look sorted
    MOST_STORED_ROWS = 1 << 14
    MOST_STORED_ENTRIES = 1 << 21


@cython.final
cdef class RowOrder(Part):
    """Counts how often the target has turned from rising to falling, or back.

    Classes are numbered as they arrive, so in a table sorted by class they only rise. Its runs are
    no drift to follow. And gradient steps on it would learn only the latest class, so a classifier
    stores every `stride`-th row of it, and learns some of those again after each new one.
    """

    cdef public Py_ssize_t n_reversals, n_rows, stride, n_owed
    cdef public double last, direction
    cdef public RowStore stored
    cdef public uint64_t seed

    FIELDS = (
        Integer("n_reversals"),
        Integer("n_rows"),
        Integer("stride", 1),
        Integer("n_owed", high=REHEARSALS),
        Real("last"),
        Real("direction"),
        Seed("seed"),
        Child("stored"),
    )

    def __init__(self):
        self.stored, self.stride = RowStore(), 1

    cdef inline bint is_sorted(self) noexcept nogil:
        return self.n_reversals <= MOST_REVERSALS

    cdef void observe(self, double y) noexcept nogil:
        if isnan(y):
            return
        if self.n_rows and y != self.last:
            self.n_reversals += self.direction * (y - self.last) < 0
            self.direction = 1 if y > self.last else -1
        self.last = y
        self.n_rows += 1

    cdef inline bint is_full(self) noexcept nogil:
        return self.stored.count >= MOST_STORED_ROWS or self.stored.n_entries >= MOST_STORED_ENTRIES

    cdef void store(self, Row row, double k, double weight, bint rehearses) noexcept nogil:
        if self.n_rows % self.stride == 0:
            self.stored.add(row, k, weight)
        if rehearses and self.direction and self.n_rows > SHORTEST_RUN * (k + 1):
            self.n_owed = REHEARSALS * (self.stored.count > 0)

    cdef int thin(self) except -1:
        """Keep every other row."""
        cdef RowStore thinned = RowStore()
        cdef Py_ssize_t i
        cdef Row row
        for i in range(0, self.stored.count, 2):
            row = self.stored.row(i, 0)
            thinned.make_room(row.nnz)
            thinned.add(row, self.stored.classes[i], self.stored.weights[i])
        self.stored, self.stride = thinned, min(2 * self.stride, 1 << 40)
        return 0

    cdef int drop_rows(self) except -1:
        self.stored, self.n_owed = RowStore(), 0
        return 0
