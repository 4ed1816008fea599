"""What the states of this family share in keeping their FTRL tables."""

from libc.stdint cimport uint64_t

from streamlearn._core.random cimport mix
from streamlearn.optim._ftrl cimport FTRL

cdef enum:
    LONG = 1 << 14  # rows of an array that takes milliseconds to copy
    LONGEST_JUMP = 1 << 22  # rows
    STRETCH = 1 << 14  # rows that are ranked together for an eviction


cdef inline Py_ssize_t room_for(Py_ssize_t n_rows, Py_ssize_t most) noexcept nogil:
    """Copying a long array stalls a stream, while memory that is never touched costs nothing."""
    return max(n_rows, min(most, LONGEST_JUMP)) if n_rows > LONG else n_rows


cdef inline (Py_ssize_t, Py_ssize_t) stretch_of(
    Py_ssize_t n_rows, Py_ssize_t n_stretches, uint64_t clock, Py_ssize_t turn
) noexcept nogil:
    """The first row of a stretch, and where it stops. Turns go round from a random one."""
    turn = (mix(clock) % <uint64_t>n_stretches + turn) % n_stretches
    return turn * n_rows // n_stretches, (turn + 1) * n_rows // n_stretches


cdef inline double relative_weight(double* total, double n_before, double weight) noexcept nogil:
    """Add a positive sample weight to the total, and return it over the mean weight so far."""
    total[0] += weight
    return weight * (n_before + 1) / total[0]


cdef inline int check_table(
    fields, str name, FTRL table, Py_ssize_t n_rows, Py_ssize_t n_outputs
) except -1:
    """A table grows after its names, so one that an exception caught between them is smaller."""
    fields.require(table.n_rows <= n_rows and table.n_outputs <= n_outputs, name, "is too large")
    return 0


cdef inline int refresh_if_due(FTRL table) except -1 nogil:
    """This may run Python. Call it after a step, and before one in case that was cut short."""
    if table.is_due():
        with gil:
            table.refresh()
    return 0
