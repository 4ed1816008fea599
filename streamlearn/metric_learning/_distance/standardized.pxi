"""The distance for finding odd rows."""

from libc.math cimport fabs, sqrt

from streamlearn._core.rows cimport Row


cdef double RARE_FLAG = 2  # the squared gap between having a rare category and not having it


cdef class Standardized(Metric):
    """Euclidean on standardised features.

    A feature that has never varied has no deviation to measure by. A change in it counts about as
    much as it will once it has been learned: as a rare category if the feature was always zero,
    and otherwise as one row that differs from all the others.
    """

    def __init__(self):
        Metric.__init__(self, Rule(), Frobenius(), True, 1, None)

    cdef double distance(self, Row placed, Row other, Workspace work) noexcept nogil:
        cdef double squares = self.squared_distance(placed, other, work) + RARE_FLAG * work.unseen
        return sqrt(squares + _changes_in_constants(self, placed, other))


cdef double _changes_in_constants(Metric metric, Row a, Row b) noexcept nogil:
    cdef const double* factors = metric.factors()
    cdef Py_ssize_t i = 0, j = 0
    cdef int slot
    cdef double x, z, squares = 0
    while i < a.nnz or j < b.nnz:
        slot = a.slots[i] if j == b.nnz or i < a.nnz and a.slots[i] < b.slots[j] else b.slots[j]
        x = z = 0
        if i < a.nnz and a.slots[i] == slot:
            x, i = a.values[i], i + 1
        if j < b.nnz and b.slots[j] == slot:
            z, j = b.values[j], j + 1
        if factors[slot] == 0 and fabs(x - z) > 1e-9 * fabs(z):
            if metric.centre(slot) and not metric.spread(slot):
                squares += metric.samples
            else:
                squares += RARE_FLAG * (x - z) * (x - z)
    return squares
