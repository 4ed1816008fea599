"""A part of a learner's state lists its fields once. One routine each makes, grows, clears,
exports and loads them.

This is compiled so that no bytecode runs, and so no Ctrl-C can land, while a change is committed.
"""

from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.string cimport memcpy

from operator import attrgetter

import numpy as np

from streamlearn._core.arrays import capacity_for, extended, grown
from streamlearn._core.layout import Array, Axis, Child


cdef class Part:
    """An object whose `FIELDS`, a tuple of the entries in `layout.py`, name all that it learns.

    The fields are `cdef public` attributes. A subclass extends its parent's table, as in
    `FIELDS = (*Parent.FIELDS, ...)`. Its constructor sets the sizes, and then calls `allocate`.
    `grow` remembers the room that it made, so whoever replaces an array or a child by a smaller
    one clears `_rooms`, here and in the parents.

    With `IN_PLACE`, a large array of this part or of its children grows along its first axis with
    no copy, and so with no stall. It then goes without large pages, which speed up a table that is
    read at random. `STRIDED` names the arrays that grow so along their second axis too. Their rows
    lie apart, and they cannot be cleared.
    """

    FIELDS = STRIDED = ()
    IN_PLACE = False

    def __cinit__(self):
        self._rooms = {}

    cpdef int allocate(self) except -1:
        """Make this part's own arrays, filled, at their present lengths. None is empty."""
        cdef dict axes = _axes(self, {})
        for field in self.FIELDS:
            if type(field) is Array:
                shape = [max(size, 1) for size in field.lengths(self, axes, default=0)]
                setattr(self, field.name, np.full(shape, field.fill, field.dtype))
        self._rooms.clear()
        return 0

    cpdef int grow(self, str axis, Py_ssize_t size, Py_ssize_t most=PY_SSIZE_T_MAX) except -1:
        """Make room for `size` positions along an axis, here and in the children.

        Spare room stops at `most`. The call costs one look-up if there is room already.
        """
        return 0 if size <= self._rooms.get(axis, 0) else _grow(self, axis, size, most, False)

    cpdef int clear(self, str axis, positions) except -1:
        """Put the fill back at these positions, here and in the children: all of them, or none."""
        cdef const Py_ssize_t[::1] leaving = np.ascontiguousarray(positions, np.intp)
        cdef list parts = _family(self), blanks = []
        cdef Py_ssize_t i
        for part in parts:
            blanks += _blanks(part, axis)
        for i in range(len(blanks)):
            (<_Blank>blanks[i]).write(leaving)
        for i in range(len(parts)):
            (<Part>parts[i]).after_clear()
        return 0

    cdef void after_clear(self) noexcept:
        """Mend what refers to cleared positions, along whichever axis. It may not allocate."""

    cpdef dict dump(self):
        """A copy of the stored fields, with each array cut to the lengths in use."""
        return _dump(self, {})

    cpdef int load(self, fields) except -1:
        """Fill a new part from an export. Each field is checked before it is set."""
        return _load(self, fields, {})

    cpdef int after_load(self, fields) except -1:
        """Check the fields against each other, and work out what is not stored."""
        return 0


cdef dict _axes(Part part, dict inherited):
    """How to find each named length: those that the part declares, and those of its parents."""
    cdef dict axes = dict(inherited)
    for field in part.FIELDS:
        if type(field) is Axis:
            axes[field.name] = part, attrgetter(field.length)
    return axes


cdef list _children(Part part):
    found = [getattr(part, field.name) for field in part.FIELDS if type(field) is Child]
    return [child for child in found if isinstance(child, Part)]


cdef list _family(Part part):
    cdef list parts = [part]
    for child in _children(part):
        parts += _family(child)
    return parts


cdef list _arrays_along(Part part, str axis):
    return [field for field in part.FIELDS if type(field) is Array and axis in field.axes]


cdef int _grow(Part part, str axis, Py_ssize_t size, Py_ssize_t most, bint in_place) except -1:
    cdef list changes = [], arrays = [
        (field, view := getattr(part, field.name), view.shape)
        for field in _arrays_along(part, axis)
    ]
    cdef Py_ssize_t room = 0 if arrays else PY_SSIZE_T_MAX
    cdef tuple lengths
    cdef Part child
    in_place = in_place or part.IN_PLACE
    for field, _, lengths in arrays:
        room = max(room, lengths[field.axes.index(axis)])
    if room < size:
        room = max(size, min(capacity_for(size), most))
    for field, old, lengths in arrays:
        shape = tuple([room if name == axis else n for name, n in zip(field.axes, lengths)])
        if shape != lengths:
            changes.append((field.name, old, _grown(part, field, old, shape, in_place)))
    _replace(part, changes)
    for child in _children(part):
        if size > child._rooms.get(axis, 0):
            _grow(child, axis, size, most, in_place)
        room = min(room, child._rooms[axis])
    part._rooms[axis] = room
    return 0


cdef object _grown(Part part, field, old, tuple shape, bint in_place):
    if in_place:
        return extended(old, *shape, fill=field.fill, strided=field.name in part.STRIDED)
    return grown(old, *shape, fill=field.fill)


cdef int _replace(Part part, list changes) except -1:
    """Setting a view allocates, and setting one back does not, so a failure can be undone."""
    cdef tuple change
    try:
        for change in changes:
            setattr(part, change[0], change[2])
    except BaseException:
        for change in changes:
            setattr(part, change[0], change[1])
        raise
    return 0


cdef class _Blank:
    """An array as bytes, (before the axis, along it, after it), and the fill of one position."""

    cdef unsigned char[:, :, ::1] memory
    cdef const unsigned char[::1] fill

    def __init__(self, array, Py_ssize_t axis, fill):
        self.fill = np.full(array.shape[axis + 1:], fill, array.dtype).tobytes()
        self.memory = array.view(np.uint8).reshape(-1, array.shape[axis], self.fill.shape[0])

    cdef void write(self, const Py_ssize_t[::1] positions) noexcept nogil:
        cdef Py_ssize_t outer, i
        for outer in range(self.memory.shape[0]):
            for i in range(positions.shape[0]):
                if positions[i] < self.memory.shape[1]:
                    memcpy(&self.memory[outer, positions[i], 0], &self.fill[0], self.fill.shape[0])


cdef list _blanks(Part part, str axis):
    cdef list blanks = []
    for field in _arrays_along(part, axis):
        array = np.asarray(getattr(part, field.name))
        for at, name in enumerate(field.axes):
            if name == axis and array.size and field.by_position:
                blanks.append(_Blank(array, at, field.fill))
    return blanks


cdef dict _dump(Part part, dict inherited):
    cdef dict axes = _axes(part, inherited), exported = {}
    for field in part.FIELDS:
        if not field.stored:
            continue
        value = getattr(part, field.name)
        if type(field) is Array:
            value = np.asarray(value)[_corner(field.lengths(part, axes))].copy()
        elif type(field) is not Child:
            value = field.exported(value)
        elif value is not None:
            value = _dump(value, axes) if isinstance(value, Part) else value.export()
        exported[field.name] = value
    return exported


cdef int _load(Part part, fields, dict inherited) except -1:
    cdef dict axes = _axes(part, inherited)
    for field in part.FIELDS:
        if type(field) is Array:
            _load_array(part, field, fields, field.lengths(part, axes))
        elif type(field) is Child:
            _load_child(getattr(part, field.name), field.name, fields, axes)
        elif field.stored:
            setattr(part, field.name, field.read(fields, part))
    part._rooms.clear()
    return part.after_load(fields)


cdef int _load_array(Part part, field, fields, tuple lengths) except -1:
    """The stored shape is checked first, so a damaged length never sizes a stored array."""
    stored = field.read(fields, part, lengths) if field.stored else None
    array = np.asarray(getattr(part, field.name))
    shape = tuple([max(have, need) for have, need in zip(array.shape, lengths)])
    if shape != array.shape:
        array = _grown(part, field, array, shape, part.IN_PLACE)
        setattr(part, field.name, array)
    if stored is not None:
        array[_corner(lengths)] = stored
    return 0


cdef int _load_child(child, str name, fields, dict axes) except -1:
    if child is None:
        fields.require(fields.raw(name) is None, name, "does not fit the parameters")
    elif isinstance(child, Part):
        _load(child, fields.section(name), axes)
    else:
        child.restore(fields.section(name))
    return 0


cdef tuple _corner(tuple lengths):
    return tuple([slice(length) for length in lengths])
