"""Which dimensions have a row and a column in the learned matrix.

The others count in a distance each by itself. So ids and keys that come only a few times add
nothing to the cost of a step, however many there are.
"""

cimport cython

from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.layout import Array, Integer

cdef Py_ssize_t ALWAYS_COUPLED = 32  # a metric with no more features than this couples them all
cdef Py_ssize_t COUPLE_EVERY = 64  # samples between two looks for features that have come often
cdef double OFTEN = 7.5  # rows, of the last 5,000 or so
# Past so many places, a feature must be in a share of the rows. Words gain from having many, while
# categories gain nothing, and keep the search dense if they have few.
cdef Py_ssize_t PLACES_FOR_NUMBERS = 512, PLACES_FOR_CATEGORIES = 96
cdef double COMMON_SHARE = 1 / 32.0


@cython.final
cdef class Coupling(Part):
    """A dimension keeps its place for good, so whatever is kept by place can only grow."""

    FIELDS = (
        Integer("count"),
        Array("members", ("count",), np.int32, low=0),
        Array("places", ("dimensions",), np.int32, fill=UNCOUPLED, stored=False),
    )

    def __init__(self):
        self.allocate()


cdef list _due_for_coupling(Metric metric):
    cdef Py_ssize_t j, n = metric.dimensions()
    cdef bint takes_all = metric.couples_all or n <= ALWAYS_COUPLED or not metric.scales.rows
    cdef list due = []
    if takes_all or metric.samples % COUPLE_EVERY == 0 and not metric.coupling.is_complete:
        for j in range(n):
            if metric.coupling.places[j] == UNCOUPLED and (
                takes_all or _deserves_place(metric, j, metric.coupling.count + len(due))
            ):
                due.append(j)
        metric.coupling.is_complete = not due
    return due


cdef inline bint _deserves_place(Metric metric, Py_ssize_t j, Py_ssize_t n_taken) noexcept nogil:
    cdef bint is_number = metric.features.column_ids[j] < 0
    return metric.scales.moments.count(j) > OFTEN and (
        n_taken < (PLACES_FOR_NUMBERS if is_number else PLACES_FOR_CATEGORIES)
        or metric.scales.moments.share(j) > COMMON_SHARE
    )


cdef void _watch_for_due(Metric metric, Row row) noexcept nogil:
    """Only by coming can a feature earn a place, so most streams need no look at all the others."""
    cdef Py_ssize_t i
    for i in range(row.nnz if metric.coupling.count < metric.features.width else 0):
        if metric.coupling.is_complete and metric.coupling.places[row.slots[i]] == UNCOUPLED:
            metric.coupling.is_complete = not _deserves_place(
                metric, row.slots[i], metric.coupling.count
            )
