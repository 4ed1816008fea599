"""The Python objects that go with stored rows: their keys, and the cells that have no slot."""

cimport cython


@cython.final
cdef class Tags:
    """The lists, by position, are the truth. They stay empty until a row has a tag.

    Hashing a key can run Python and so be interrupted, which leaves `positions` marked as stale.
    """

    def __init__(self):
        self.keys, self.asides, self.positions = [], [], {}

    cdef int reserve(self, Py_ssize_t capacity) except -1:
        if capacity > len(self.keys):
            self.asides.extend([None] * (capacity - len(self.asides)))
            self.keys.extend([None] * (capacity - len(self.keys)))
        return 0

    cdef Py_ssize_t find(self, key) except -2:
        """The position of a key, or -1. It needs the writer's lock."""
        if self.stale:
            self.positions = {key: at for at, key in enumerate(self.keys) if key is not None}
            self.stale = False
        return self.positions.get(key, -1)

    cdef object key(self, Py_ssize_t position):
        return self.keys[position] if position < len(self.keys) else None

    cdef object aside(self, Py_ssize_t position):
        """(column, value) pairs, or None."""
        return self.asides[position] if position < len(self.keys) else None

    cdef int assign(self, const int* positions, list keys, list asides) except -1:
        """Tag these positions in turn, in place of the rows that held them. `keys` is used up."""
        cdef Py_ssize_t i
        cdef bint was_stale = self.stale
        self.stale = True
        for i in range(len(keys)):
            self.keys[positions[i]], keys[i] = keys[i], self.keys[positions[i]]
            self.asides[positions[i]] = asides[i]
        if was_stale:
            return 0
        for i in range(len(keys)):
            self.positions.pop(keys[i], None)
            if self.keys[positions[i]] is not None:
                self.positions[self.keys[positions[i]]] = positions[i]
        self.stale = False
        return 0

    cdef dict dump(self, order):
        positions = order.tolist() if self.keys else []
        keys, asides = [self.keys[at] for at in positions], [self.asides[at] for at in positions]
        return {"keys": _unless_blank(keys), "asides": _unless_blank(asides)}

    cdef int load(self, fields, order, Py_ssize_t capacity) except -1:
        keys, asides = _listed(fields, "keys", len(order)), _listed(fields, "asides", len(order))
        if keys is None and asides is None:
            return 0
        self.reserve(capacity)
        for position, key in zip(order.tolist(), keys or ()):
            self.keys[position] = key
        for position, aside in zip(order.tolist(), asides or ()):
            is_pairs = type(aside) is tuple and all([_is_pair(pair) for pair in aside])
            fields.require(aside is None or is_pairs, "asides", "are not pairs")
            self.asides[position] = aside
        named = [key for key in self.keys if key is not None]
        try:
            distinct = len(set(named)) == len(named)
        except TypeError:
            distinct = False
        fields.require(distinct, "keys", "are not distinct")
        self.stale = True
        return 0


cdef bint _is_pair(item) except -1:
    return type(item) is tuple and len(item) == 2


cdef list _unless_blank(list items):
    return items if any([item is not None for item in items]) else None


cdef list _listed(fields, str name, Py_ssize_t count):
    items = fields.raw(name)
    fits = items is None or type(items) is list and len(items) == count
    fields.require(fits, name, "do not match the rows")
    return items
