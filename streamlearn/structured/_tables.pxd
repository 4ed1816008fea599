"""What the states of this family share in keeping their FTRL tables."""

from streamlearn.optim._ftrl cimport FTRL, Z


cdef inline double relative_weight(double* total, double n_before, double weight) noexcept nogil:
    """Add a positive sample weight to the total, and return it over the mean weight so far."""
    total[0] += weight
    return weight * (n_before + 1) / total[0]


cdef inline int load_table(FTRL table, fields, Py_ssize_t n_rows, Py_ssize_t n_outputs) except -1:
    """A table grows after its names, so one that an exception caught between them is smaller."""
    shape = getattr(fields.raw("table"), "shape", ())
    if len(shape) == 2:
        n_rows, n_outputs = min(n_rows, shape[0]), min(n_outputs, max(shape[1] - Z, 0))
    return table.load(fields, n_rows, n_outputs)


cdef inline int refresh_if_due(FTRL table) except -1 nogil:
    """This may run Python. Call it after a step, and before one in case that was cut short."""
    if table.is_due():
        with gil:
            table.refresh()
    return 0
