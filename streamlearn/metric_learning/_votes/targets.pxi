"""What a regression knows of its targets as a whole, and of categories that it has never met."""

cimport cython
from libc.math cimport sqrt

from streamlearn._core.moments cimport Moments, add_value
from streamlearn._core.part cimport Part
from streamlearn._core.rows cimport Row
from streamlearn._core.target_guard cimport TargetGuard
from streamlearn.metric_learning._distance.distance cimport Metric
from streamlearn.metric_learning._neighbors.neighbors cimport Query, Window

from streamlearn._core.layout import Array, Child, Real

cdef double TARGETS_KEPT = 1 - 1 / 5000.0  # as for the features, so that a trend keeps its slope


@cython.final
cdef class TargetSummary(Part):
    """A row whose target the guard has set aside is stored, and counts once it is believed."""

    cdef readonly TargetGuard guard
    cdef public double least, most  # of the targets that are believed
    cdef public double[::1] moments

    FIELDS = (Child("guard"), Real("least"), Real("most"), Array("moments", (3,)))

    def __init__(self):
        self.guard = TargetGuard()
        self.allocate()

    cdef inline bint believes(self, double target) noexcept nogil:
        return self.least <= target <= self.most

    cdef inline double mean(self) noexcept nogil:
        return (<Moments*>&self.moments[0]).mean

    cdef inline double deviation(self) noexcept nogil:
        return sqrt((<Moments*>&self.moments[0]).variance)

    cdef inline double bounded(self, double value) noexcept nogil:
        """Where no target has been negative, no answer is."""
        return max(value, 0) if self.least >= 0 else value

    cdef bint screen(self, Row row, double target, double weight, Window window) noexcept nogil:
        """Take in the target of a row that is not yet stored, and say whether it is believed."""
        cdef bint is_believed = self.guard.screen(row, &target)
        if self.guard.has_retracted:
            self.recount(window, weight)
        if is_believed:
            self._add(target, weight)
        return is_believed

    cdef void recount(self, Window window, double weight) noexcept nogil:
        """Start again from the stored rows, each at this weight."""
        cdef Py_ssize_t position
        self.moments[:] = 0
        for position in range(window.extent):
            if window.holds(position) and not self.guard.is_aside(0, window.targets[position]):
                self._add(window.targets[position], weight)

    cdef void _add(self, double target, double weight) noexcept nogil:
        cdef Moments* moments = <Moments*>&self.moments[0]
        if not moments.weight:
            self.least = self.most = target
        self.least, self.most = min(self.least, target), max(self.most, target)
        moments.weight *= TARGETS_KEPT
        add_value(moments, target, weight)

    cpdef int after_load(self, fields) except -1:
        fits = self.moments[0] >= 0 and self.moments[2] >= 0 and self.guard.n_targets == 1
        fields.require(fits, "moments", "are out of range")
        return 0


cdef bint _has_new_feature(Metric metric, Query query) noexcept nogil:
    """Whether the query has a feature that no learned row had, with a slot yet or not."""
    cdef Py_ssize_t i
    for i in range(query.given.nnz):
        if not metric.scales.last_seen[query.given.slots[i]]:
            return True
    return query.work.unseen > 0


cdef bint _has_known_category(Metric metric, Row row, int column) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(row.nnz):
        if metric.features.column_ids[row.slots[i]] == column:
            return metric.scales.last_seen[row.slots[i]] > 0
    return False


cdef inline double _clip(double value, double bound) noexcept nogil:
    return max(-bound, min(value, bound))
