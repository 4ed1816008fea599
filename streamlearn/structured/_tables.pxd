"""What the states of this family share in keeping their FTRL tables."""

from streamlearn.optim._ftrl cimport FTRL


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
