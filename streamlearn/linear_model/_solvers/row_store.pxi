# Rows that are kept for later.

@cython.final
cdef class RowStore(Part):
    """Sparse rows, end to end, with their classes and weights. The owner checks the classes."""

    FIELDS = (
        Integer("count"),
        Integer("n_entries"),
        Axis("stored_rows", "count"),
        Axis("stored_entries", "n_entries"),
        Array("ends", ("stored_rows",), np.intp, low=0, high="n_entries"),
        Array("classes", ("stored_rows",), low=0),
        Array("weights", ("stored_rows",), low=1e-300),
        Array("slots", ("stored_entries",), np.int32, low=0),
        Array("values", ("stored_entries",), missing=True),
    )

    def __init__(self):
        self.allocate()

    cdef bint has_room(self, Row row) noexcept nogil:
        return self.count < self.ends.shape[0] and self.n_entries + row.nnz < self.values.shape[0]

    def make_room(self, Py_ssize_t n_entries):
        """For one more row."""
        self.grow("stored_rows", self.count + 1)
        self.grow("stored_entries", self.n_entries + n_entries + 1)

    cdef void add(self, Row row, double k, double weight) noexcept nogil:
        memcpy(&self.slots[self.n_entries], row.slots, row.nnz * sizeof(int))
        memcpy(&self.values[self.n_entries], row.values, row.nnz * sizeof(double))
        self.n_entries += row.nnz
        self.ends[self.count] = self.n_entries
        self.classes[self.count], self.weights[self.count] = k, weight
        self.count += 1

    cdef Row row(self, Py_ssize_t i, Py_ssize_t width) noexcept nogil:
        cdef Py_ssize_t first = self.ends[i - 1] if i else 0
        return Row(
            self.ends[i] - first, &self.slots[0] + first, &self.values[0] + first, width, width
        )

    cdef void forget_past(self, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_entries):
            if self.slots[i] == slot:
                self.values[i] = NAN

    def part(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t step):
        """A new store with these rows."""
        cdef RowStore part = RowStore()
        cdef Py_ssize_t i
        part.grow("stored_rows", self.count)
        part.grow("stored_entries", self.n_entries + 1, self.n_entries + 1)
        for i in range(start, stop, step):
            part.add(self.row(i, 0), self.classes[i], self.weights[i])
        return part

    def check(self, fields, Py_ssize_t width, Py_ssize_t n_classes):
        """After a load, that the rows fit their owner."""
        lengths = np.diff(self.ends[:self.count], prepend=0)
        fits = (lengths >= 0).all() and lengths.sum() == self.n_entries
        fields.require(fits, "ends", "are wrong")
        slots = np.asarray(self.slots)[:self.n_entries]
        places = np.repeat(np.arange(self.count), lengths) * width + slots
        fields.require((slots < width).all() and (np.diff(places) > 0).all(), "slots", "are wrong")
        known = np.isin(self.classes[:self.count], np.arange(n_classes)).all()
        fields.require(known, "classes", "are out of range")


cdef enum:
    MOST_WAITING = 64


cdef class WaitingRows(Part):
    """Dense rows that wait for Python to sum them up: until they are many, or `next_count`."""

    FIELDS = (
        Integer("n_names"),
        Integer("n_waiting", high=MOST_WAITING),
        Integer("count"),
        Integer("next_count"),
        Axis("names", "n_names"),
        Array("X", (MOST_WAITING, "names"), missing=True),
        Array("weights", (MOST_WAITING,), low=0),
    )

    cdef double* add(self, double weight) noexcept nogil:
        """A new row of zeros, to be filled in."""
        cdef double* x = &self.X[self.n_waiting, 0]
        memset(x, 0, self.n_names * sizeof(double))
        self.weights[self.n_waiting] = weight
        self.n_waiting += 1
        self.count += 1
        return x

    cdef bint is_due(self) noexcept nogil:
        return self.n_waiting == MOST_WAITING or self.count >= self.next_count

    @property
    def is_full(self):
        return self.n_waiting == MOST_WAITING
