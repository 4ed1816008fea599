"""Which dimensions have a row and a column in the learned matrix.

The others count in a distance each by itself. So ids and keys that come only a few times add
nothing to the cost of a step, however many there are.
"""

cimport cython

from streamlearn._core.part cimport Part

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
    cdef double count
    cdef list due = []
    for j in range(n if takes_all or metric.samples % COUPLE_EVERY == 0 else 0):
        if metric.coupling.places[j] != UNCOUPLED:
            continue
        count = 0 if takes_all else metric.scales.moments.count(j)
        if takes_all or count > OFTEN and (
            metric.coupling.count + len(due) < (
                PLACES_FOR_NUMBERS if metric.features.column_ids[j] < 0 else PLACES_FOR_CATEGORIES
            )
            or metric.scales.moments.share(j) > COMMON_SHARE
        ):
            due.append(j)
    return due
