"""One slope of the target in each coupled dimension, and how far the line is known to go.

It is the least-squares fit of the differences between each new row and a stored one, in
deviations, so it needs no intercept. Past the values that a feature has had there are no
neighbours, and the line alone goes on, unless going on has cost more there than it has gained.
"""

cimport cython
from libc.math cimport INFINITY, NAN, fabs

from streamlearn._core.part cimport Part
from streamlearn._core.ranges cimport soft_value
from streamlearn._core.rows cimport Row
from streamlearn._core.simd cimport dot
from streamlearn.metric_learning._distance.distance cimport Metric
from streamlearn.metric_learning._neighbors.neighbors cimport Query

from streamlearn._core.layout import Array, Axis, Child

cdef double FARTHEST_OFFSET = 6  # deviations
cdef double SLOPE_VARIANCE = 0.3
cdef double SLOPE_DRIFT = 1e-6
cdef double JUMP = 1.2  # a deviation that changes so much in one row was not yet known
cdef double NO_VALUE = 1e101  # beyond any that a row may hold
cdef double SIGNIFICANT = 6  # three errors, which the weight on near rows makes seem half as large
cdef double UNSURE_RISE = 3  # typical errors
cdef double PATIENCE = 16  # squared typical errors: what one miss of four would cost


cdef struct Unknown:
    # The mean and the variance of what the query's new categories might add.
    double mean
    double variance


@cython.final
cdef class Line(Part):
    """Each method takes memory for as many numbers as `fit` has weights."""

    cdef Metric metric
    cdef readonly Newton fit
    cdef public double[::1] least, most  # each feature's values, as they were given
    cdef public double[::1] ratios  # the target's deviation over each feature's, as the fit has it
    cdef public double[::1] gains  # of going on beyond them, in squared typical errors

    FIELDS = (
        Axis("places", "fit.n"),
        Child("fit"),
        Array("least", ("places",), fill=NO_VALUE),
        Array("most", ("places",), fill=-NO_VALUE),
        Array("ratios", ("places",), low=0),
        Array("gains", ("places",)),
    )

    def __init__(self, Metric metric):
        self.metric, self.fit = metric, Newton([], SLOPE_VARIANCE, SLOPE_DRIFT)
        self.fit.longest_step = INFINITY  # for plain least squares, the whole step is exact
        self.allocate()

    cdef int reserve(self) except -1:
        self.grow("places", self.metric.coupling.count)
        return self.fit.reserve(self.metric.coupling.count)

    cdef void write_gradient(self, double* gradient) noexcept nogil:
        """The slopes in deviations of the target, for each of a dimension's own units."""
        cdef Py_ssize_t j
        for j in range(self.fit.n):
            gradient[j] = self.fit.weights[j] * self.metric.unit(self.metric.coupling.members[j])

    cdef double height(self, Row placed, const double* gradient) noexcept nogil:
        cdef const int* places = &self.metric.coupling.places[0]
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(placed.nnz):
            if 0 <= places[placed.slots[i]] < self.fit.n:
                total += gradient[places[placed.slots[i]]] * placed.values[i]
        return total

    cdef double edge_height(
        self, Query query, const double* gradient, double* beyond
    ) noexcept nogil:
        """The query's height, were it within the values seen. Write what each feature adds past."""
        cdef double edge, height = self.height(query.placed, gradient)
        cdef Py_ssize_t j
        self._write_values(query, beyond)
        for j in range(self.fit.n):
            edge = max(self.least[j], min(beyond[j], self.most[j]))
            if self.least[j] <= self.most[j] and (beyond[j] < edge or beyond[j] > edge):
                height += gradient[j] * (self._filled(j, edge) - self._filled(j, beyond[j]))
                beyond[j] = _clip(gradient[j] * (beyond[j] - edge), NO_VALUE)
            else:
                beyond[j] = 0
        return height

    cdef double rise_beyond(self, const double* beyond, double noise) noexcept nogil:
        """An untried slope that does not stand out from this noise adds little more than it."""
        cdef Py_ssize_t j
        cdef double total = 0
        cdef bint is_sure
        for j in range(self.fit.n):
            if beyond[j] and self.gains[j] > -PATIENCE:
                is_sure = self.gains[j] > PATIENCE or (
                    fabs(self.fit.weights[j]) > SIGNIFICANT * noise * self.fit.deviation(j)
                )
                total += beyond[j] if is_sure else _clip(beyond[j], UNSURE_RISE * noise)
        return total

    cdef Unknown unknown(self, Query query, const double* gradient) noexcept nogil:
        """A category that no row has had might be like any other of its column."""
        cdef Unknown unknown = Unknown(0, 0)
        cdef Py_ssize_t i, j, slot
        cdef int column
        cdef double mean, square
        if not self.metric.places_as_given or not _has_new_feature(self.metric, query):
            return unknown
        for i in range(self.metric.features.columns.count):
            column, mean, square = self.metric.features.columns.order[i], 0, 0
            if _has_known_category(self.metric, query.given, column):
                continue
            for j in range(self.fit.n):
                slot = self.metric.coupling.members[j]
                if self.metric.features.column_ids[slot] == column:
                    mean += self.metric.centre(slot) * gradient[j]
                    square += self.metric.centre(slot) * gradient[j] * gradient[j]
            unknown.mean += mean
            unknown.variance += max(square - mean * mean, 0)
        return unknown

    cdef void learn(
        self, Row placed, Row other, double rise, double weight, double* offsets
    ) noexcept nogil:
        """Learn that the target rises so much from the other row."""
        cdef Py_ssize_t j
        for j in range(self.fit.n):
            offsets[j] = 0
        _add_by_place(self.metric, placed, 1, self.fit.n, offsets)
        _add_by_place(self.metric, other, -1, self.fit.n, offsets)
        for j in range(self.fit.n):
            offsets[j] *= self.metric.unit(self.metric.coupling.members[j])
            offsets[j] = _clip(offsets[j], FARTHEST_OFFSET)
        rise -= dot(self.fit.n, &self.fit.weights[0], offsets)
        self.fit.step(offsets, weight * rise, weight)

    cdef void judge(self, const double* beyond, double miss, double unit) noexcept nogil:
        """Score going on, on a row that the rest of the answer missed by this much."""
        cdef Py_ssize_t j
        cdef double gain
        for j in range(self.fit.n):
            if beyond[j]:
                gain = (2 * miss - beyond[j]) / unit * beyond[j] / unit
                self.gains[j] = _clip(self.gains[j] + gain, NO_VALUE)

    cdef void widen(self, Query query, double* values) noexcept nogil:
        cdef Py_ssize_t j
        self._write_values(query, values)
        for j in range(self.fit.n):
            if values[j] == values[j]:
                self.least[j] = min(self.least[j], values[j])
                self.most[j] = max(self.most[j], values[j])

    cdef void follow_units(self, double deviation) noexcept nogil:
        """Keep each slope what it was in raw units, as the deviations change."""
        cdef Py_ssize_t j
        cdef double ratio
        for j in range(self.fit.n):
            ratio = deviation * self.metric.unit(self.metric.coupling.members[j])
            if self.ratios[j] / JUMP < ratio < self.ratios[j] * JUMP:
                self.fit.weights[j] *= self.ratios[j] / ratio
            elif ratio and self.ratios[j]:
                self.fit.weights[j] = _clip(self.fit.weights[j] * self.ratios[j] / ratio, 1)
                self.fit.unsettle(j)
            self.ratios[j] = ratio

    cdef void forget(self, Py_ssize_t j) noexcept nogil:
        self.least[j], self.most[j], self.gains[j] = NO_VALUE, -NO_VALUE, 0
        self.fit.forget(j)

    cdef void _write_values(self, Query query, double* out) noexcept nogil:
        """By place. Under a kernel or the cosine, a row has none that a line could follow."""
        cdef Py_ssize_t j
        for j in range(self.fit.n):
            out[j] = 0 if self.metric.places_as_given else NAN
        if self.metric.places_as_given:
            _add_by_place(self.metric, query.given, 1, self.fit.n, out)

    cdef double _filled(self, Py_ssize_t j, double value) noexcept nogil:
        if not self.metric.standardize:
            return value
        return soft_value(self.metric.scales.ranges.cuts_of(self.metric.coupling.members[j]), value)

    cpdef int after_load(self, fields) except -1:
        fields.require(self.fit.n <= self.metric.coupling.count, "fit", "is too wide")
        return 0
