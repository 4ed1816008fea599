"""The Python objects that go with stored rows: their keys, and the cells that have no slot."""

cimport cython

from streamlearn._core.part cimport Part

from streamlearn._core.layout import Value


@cython.final
cdef class Tags(Part):
    """The lists, by position, are the truth. They stay empty until a row has a tag.

    Hashing a key can run Python and so be interrupted, which leaves `positions` marked as stale.
    """

    FIELDS = (Value("by_position"),)

    def __init__(self, Window window):
        self.window = window
        self.keys, self.left_out, self.positions = [], [], {}

    cdef int reserve(self) except -1:
        cdef Py_ssize_t capacity = self.window.capacity()
        if capacity > len(self.keys):
            self.left_out.extend([None] * (capacity - len(self.left_out)))
            self.keys.extend([None] * (capacity - len(self.keys)))
        return 0

    cdef Py_ssize_t find(self, key) except -2:
        """The position of a key, or -1. It needs the writer's lock."""
        if self.stale:
            self.positions = {key: at for at, key in enumerate(self.keys) if key is not None}
            self.stale = False
        return self.positions.get(key, -1)

    cpdef object key(self, Py_ssize_t position):
        return self.keys[position] if position < len(self.keys) else None

    cpdef object cells_left_out(self, Py_ssize_t position):
        """(column, value) pairs, or None."""
        return self.left_out[position] if position < len(self.keys) else None

    cdef int assign(self, const int* positions, list keys, list left_out) except -1:
        """Tag these positions in turn, in place of the rows that held them. `keys` is used up."""
        cdef Py_ssize_t i
        cdef bint was_stale = self.stale
        self.stale = True
        for i in range(len(keys)):
            self.keys[positions[i]], keys[i] = keys[i], self.keys[positions[i]]
            self.left_out[positions[i]] = left_out[i]
        if was_stale:
            return 0
        for i in range(len(keys)):
            self.positions.pop(keys[i], None)
            if self.keys[positions[i]] is not None:
                self.positions[self.keys[positions[i]]] = positions[i]
        self.stale = False
        return 0

    def fill(self, list keys, list left_out):
        """Tag the first positions of a window whose rows have no tags."""
        if any([item is not None for item in keys + left_out]):
            self.reserve()
            self.keys[:len(keys)], self.left_out[:len(left_out)], self.stale = keys, left_out, True

    @property
    def by_position(self):
        lists = {"keys": self.keys, "left_out": self.left_out}
        return {
            name: items[:self.window.extent] if items.count(None) < len(items) else []
            for name, items in lists.items()
        }

    @by_position.setter
    def by_position(self, fields):
        fields = fields.section("by_position")
        keys, left_out = fields.raw("keys"), fields.raw("left_out")
        for items in keys, left_out:
            fits = type(items) is list and len(items) <= self.window.extent
            fields.require(fits, "keys", "do not match the rows")
        held = [key for at, key in enumerate(keys) if self.window.holds(at) and key is not None]
        try:
            distinct = len(set(held)) == len(keys) - keys.count(None)
        except TypeError:
            distinct = False
        fields.require(distinct, "keys", "are not those of distinct rows")
        fields.require(all(map(_are_cells, left_out)), "left_out", "are not pairs")
        self.fill(keys, left_out)


def _are_cells(cells):
    return cells is None or type(cells) is tuple and all(
        [type(cell) is tuple and len(cell) == 2 for cell in cells]
    )
