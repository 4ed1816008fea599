"""A learned distance between rows: their scaling, the spectrum, and the rule that moves it."""

from libc.float cimport DBL_MAX
from libc.limits cimport INT_MAX
from libc.math cimport fabs, sqrt

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row
from streamlearn.metric_learning._distance.divergences cimport Divergence
from streamlearn.metric_learning._distance.rules cimport Rule
from streamlearn.metric_learning._distance.scales cimport FeatureScales
from streamlearn.metric_learning._distance.spectrum cimport Spectrum
from streamlearn.metric_learning._distance.workspace cimport (
    COMPONENTS,
    COORDINATES,
    FILLED,
    GAPS,
    Workspace,
)

import numpy as np

from streamlearn._core.arrays import capacity_for
from streamlearn.metric_learning._distance.readout import Readout


cdef extern from "streamlearn/metric_learning/_distance/gaps.h" nogil:
    double sl_clip(double value, double bound) noexcept
    void sl_scaled_gaps(
        Py_ssize_t n, const double* a, const double* b, const double* factors, double bound,
        double* out,
    ) noexcept

MOST_DENSE_FEATURES = 2_000
cdef double FARTHEST = 2e50  # the most that a scaled gap counts as
cdef double APART = 0.1  # deviations
cdef Py_ssize_t UPKEEP_EVERY = 32
cdef Py_ssize_t SPARE_COLUMNS = 8  # a deferred spectrum's basis may be this much wider than a row


cdef inline bint _is_dense(Row row) noexcept nogil:
    """Whether its slots, which ascend, are 0, 1, 2 and so on."""
    return row.nnz == 0 or row.slots[row.nnz - 1] == row.nnz - 1


cdef class Metric:
    """The distance sqrt(u'Mu), where u is the scaled difference of two rows' coordinates.

    A row is filled (missing and wild values become means), then placed (here its features are its
    coordinates), and differences are scaled. With `max_rank` None the spectrum is never cut.
    The rules fix M only up to a factor, so users see it times `gain`, which holds its size steady.
    """

    def __init__(
        self, Rule rule, Divergence divergence, bint standardize, max_rank, n_components,
        bint weighs_features=False,
    ):
        self.rule = rule
        self.spectrum = Spectrum(divergence, MOST_DENSE_FEATURES if max_rank is None else max_rank)
        self.is_cut = max_rank is not None
        self.scales = FeatureScales(standardize)
        self.weighs_features = weighs_features
        self.n_components = n_components
        self.gain = 1
        self.anchor = np.zeros((0, 0))
        self.work = Workspace()
        self.reserve(0)

    cdef Py_ssize_t n_coordinates(self, Py_ssize_t width) noexcept:
        return width

    cdef int reserve(self, Py_ssize_t width) except -1:
        cdef Py_ssize_t n = self.n_coordinates(width)
        self.scales.reserve(width)
        if max(width, n) >= self.work.numbers.shape[1] - SPARE_COLUMNS:
            self.work.reserve(capacity_for(max(width, n)) + SPARE_COLUMNS)
        self.spectrum.widen(n)
        self.width = width
        return 0

    cdef int equip(self, Workspace work) except -1:
        """Make a reader's workspace large enough."""
        return work.reserve(self.work.numbers.shape[1])

    cdef int forget(self, slots) except -1:
        """Drop all that is known of these features."""
        cdef Spectrum spectrum = self.spectrum
        directions, anchor = spectrum.eigenvectors(), self.anchor.copy()
        directions[:, slots] = 0
        anchor[:, slots[slots < anchor.shape[1]]] = 0
        gaps = np.asarray(spectrum.values)[:spectrum.rank] - spectrum.floor
        spectrum = spectrum.remade(spectrum.floor, directions, gaps)
        self.scales.forget(slots)
        self.spectrum, self.anchor = spectrum, anchor
        return 0

    # Measuring

    cdef Row fill(self, Row row, Workspace work, int buffer) noexcept nogil:
        """The row with a stand-in for each cell that cannot be used. Its slots stay the same."""
        cdef Py_ssize_t i
        cdef double* values = work.buffer(FILLED + buffer)
        work.given[buffer] = row
        if self.scales.standardize and (buffer or not work.keeps_wild):
            row = self.scales.wild.tamed(row, values)
        for i in range(row.nnz):
            values[i] = row.values[i]
            if values[i] != values[i]:
                values[i] = _stand_in(self.scales, row.slots[i])
        row.values = values
        return row

    cdef void write_stand_ins(self, double* table) noexcept nogil:
        """Today's `fill`, as three numbers a slot."""
        cdef Py_ssize_t slot
        cdef double low = -DBL_MAX, high = DBL_MAX
        for slot in range(self.width):
            if self.scales.standardize:
                self.scales.wild.bounds(slot, &low, &high)
            table[3 * slot + LOWEST] = max(low, -DBL_MAX)
            table[3 * slot + HIGHEST] = min(high, DBL_MAX)
            table[3 * slot + STAND_IN] = _stand_in(self.scales, slot)

    cdef Row place(self, Row row, Workspace work, int buffer) noexcept nogil:
        """A filled row's coordinates. Buffer 0 is the query's, and 1 any other row's."""
        return row

    cdef Row difference(self, Row a, Row b, Workspace work, int buffer) noexcept nogil:
        """The scaled difference of two placed rows."""
        cdef int* slots = &work.gap_slots[buffer, 0]
        cdef double* values = work.buffer(GAPS + buffer)
        cdef const double* factors = self.factors()
        cdef Py_ssize_t i = 0, j = 0, n = 0
        cdef int slot_a, slot_b
        if a.nnz == b.nnz and _is_dense(a) and _is_dense(b):
            sl_scaled_gaps(a.nnz, a.values, b.values, factors, FARTHEST, values)
            a.values = values
            return a
        while i < a.nnz and j < b.nnz:  # a merge without branches, which would be mispredicted
            slot_a, slot_b = a.slots[i], b.slots[j]
            slots[n] = min(slot_a, slot_b)
            values[n] = a.values[i] * (slot_a <= slot_b) - b.values[j] * (slot_b <= slot_a)
            i += slot_a <= slot_b
            j += slot_b <= slot_a
            n += 1
        for i in range(i, a.nnz):
            slots[n], values[n] = a.slots[i], a.values[i]
            n += 1
        for j in range(j, b.nnz):
            slots[n], values[n] = b.slots[j], -b.values[j]
            n += 1
        for i in range(n):
            values[i] = sl_clip(values[i] * factors[slots[i]], FARTHEST)
        a.nnz, a.slots, a.values = n, slots, values
        return a

    cdef double squared_distance(self, Row placed, Row other, Workspace work) noexcept nogil:
        """From the query, which is placed, to a row that is only filled."""
        cdef Row u = self.difference(placed, self.place(other, work, 1), work, 0)
        cdef double norm2
        return self.gain * self.spectrum.form(
            u, work.buffer(COORDINATES), work.buffer(COMPONENTS), &norm2
        )

    cdef double distance(self, Row placed, Row other, Workspace work) noexcept nogil:
        """The distance that users see. Rows that differ in what it cannot measure stay apart."""
        cdef double distance = sqrt(self.squared_distance(placed, other, work))
        if distance >= APART:
            return distance
        return max(distance, APART * _unmeasured_gap(self.scales, work))

    cdef const double* factors(self) noexcept nogil:
        """What each coordinate of a difference is multiplied by."""
        return &self.scales.factors[0]

    cdef double centre(self, Py_ssize_t j) noexcept nogil:
        return self.scales.moments.mean(j)

    cdef double spread(self, Py_ssize_t j) noexcept nogil:
        return self.scales.moments.deviation(j)

    cdef double unit(self, Py_ssize_t j) noexcept nogil:
        """What standardises a coordinate, whatever the metric makes of it. Zero for a constant."""
        cdef double spread
        if self.scales.standardize:
            return self.scales.feature(j).unit
        spread = self.spread(j)
        return 1 / spread if spread else 0

    cdef double remoteness(self, Row placed) noexcept nogil:
        """What a row adds to its squared distance from any other, beyond its coordinates."""
        return 0

    cdef bint keeps_sparse(self) noexcept nogil:
        """Whether a sparse row has sparse coordinates."""
        return True

    # Learning

    cdef void observe(self, Row row) noexcept nogil:
        self.scales.observe(row)

    cdef bint has_restarted(self) noexcept nogil:
        """Whether the last row showed that a feature has changed its level or unit."""
        return self.scales.wild.n_restarted > 0

    cdef void learn_pair(self, Row x, Row z, double y) noexcept nogil:
        cdef Row u
        self.observe(x)
        self.observe(z)
        u = self.difference(_placed(self, x, 0), _placed(self, z, 1), self.work, 0)
        self.rule.pair(self.spectrum, u, y)
        if self.weighs_features:
            self.scales.weigh(u, y > 0, self.scales.balance(y > 0))
            self.scales.revise(u)
        self.samples += 1

    cdef void learn_triplet(self, Row anchor, Row positive, Row negative) noexcept nogil:
        cdef Row[2] differences
        self.observe(anchor)
        self.observe(positive)
        self.observe(negative)
        anchor = _placed(self, anchor, 0)
        differences[0] = self.difference(anchor, _placed(self, positive, 1), self.work, 0)
        differences[1] = self.difference(anchor, _placed(self, negative, 1), self.work, 1)
        self.contrast(differences, 1, 1, 1)
        self.samples += 1

    cdef void contrast(
        self, const Row* differences, int n_near, int n_far, double weight
    ) noexcept nogil:
        """Learn from a point's differences to similar points, followed by dissimilar ones."""
        cdef int i
        self.rule.weight = weight
        self.rule.contrast(self.spectrum, differences, n_near, differences + n_near, n_far)
        self.rule.weight = 1
        if self.weighs_features:
            for i in range(n_near + n_far):
                self.scales.weigh(
                    differences[i], i < n_near, weight / (n_near if i < n_near else n_far)
                )
            for i in range(n_near + n_far):
                if i == 0 or differences[0].nnz < self.spectrum.n:
                    self.scales.revise(differences[i])

    cdef Py_ssize_t until_upkeep(self) except -1:
        """How many samples may be learned in one go."""
        if self.n_components is None and not self.weighs_features:
            return INT_MAX
        return UPKEEP_EVERY - self.samples % UPKEEP_EVERY

    cdef bint moves_rows(self) noexcept:
        """Whether `move_rows` is due."""
        return False

    cdef int move_rows(self) except -1:
        """Change how rows are placed, after which every search must be told."""
        return 0

    cdef int upkeep(self, NameIndex features) except -1:
        """Keep the embedding steady in size and direction. Calling it twice does no harm."""
        if not _needs_upkeep(self):
            return 0
        if self.weighs_features:
            self.gain = self.level()
        if self.n_components is not None:
            self.anchor = self.describe(features).aligned(self.n_components, self.anchor)[0]
        self.upkept_at = self.samples
        return 0

    cdef double level(self) except -1:
        """The gain that gives the metric on standardised features the trace of the identity."""
        cdef Py_ssize_t j, k, n_varying = 0
        cdef const double[:, :] vectors = self.spectrum.eigenvectors()
        cdef double floor = self.spectrum.floor_weight, trace = 0, diagonal
        for j in range(self.spectrum.n):
            if self.scales.factors[j] > 0:
                diagonal = floor
                for k in range(self.spectrum.rank):
                    diagonal += (self.spectrum.weights[k] - floor) * vectors[k, j] * vectors[k, j]
                trace += diagonal * self.scales.feature(j).relevance ** 2
                n_varying += 1
        return n_varying / trace if trace > 1e-100 else 1

    # Reading the result

    cdef tuple coordinate_names(self, NameIndex features):
        return features.names(), features.slots()

    cdef object describe(self, NameIndex features):
        cdef Py_ssize_t j, n = self.spectrum.n
        cdef double[:, ::1] table = np.zeros((3, n))
        for j in range(n):
            table[0, j] = self.factors()[j]
            table[1, j] = self.scales.feature(j).relevance if self.weighs_features else 1
            table[2, j] = self.centre(j) if self.scales.standardize else 0
        return Readout(
            *self.coordinate_names(features), *np.asarray(table),
            self.gain * self.spectrum.floor_weight,
            self.gain * np.array(self.spectrum.weights[:self.spectrum.rank]),
            self.spectrum.eigenvectors(),
        )

    cdef dict dump(self):
        return {
            "samples": self.samples,
            "needs_upkeep": _needs_upkeep(self),
            "gain": self.gain,
            "scales": self.scales.dump(self.width),
            "rule": self.rule.dump(),
            "spectrum": self.spectrum.dump(),
            "anchor": self.anchor.copy(),
        }

    cdef int load(self, fields) except -1:
        """Fill a metric that has room for the right number of features."""
        self.samples = self.upkept_at = fields.integer("samples")
        if fields.version > 1 and fields.flag("needs_upkeep"):
            self.upkept_at = -1
        self.gain = fields.real("gain", 0, 1e110)
        self.scales.load(fields.section("scales"), self.width)
        self.rule.load(fields.section("rule"))
        self.spectrum.load(fields.section("spectrum"))
        self.work.reserve(self.spectrum.vectors.shape[1])
        self.anchor = fields.array("anchor", (None, None), low=-2, high=2)
        fields.require(max(self.anchor.shape) <= self.spectrum.n, "anchor", "is too large")
        return 0


cdef inline bint _needs_upkeep(Metric metric) noexcept:
    has_any = metric.weighs_features or metric.n_components is not None
    return has_any and metric.samples % UPKEEP_EVERY == 0 and metric.upkept_at != metric.samples


cdef inline double _stand_in(FeatureScales scales, Py_ssize_t slot) noexcept nogil:
    return scales.moments.mean(slot) if scales.standardize else 0


cdef double _unmeasured_gap(FeatureScales scales, Workspace work) noexcept nogil:
    """The largest relative gap, up to 1, between the rows just filled, in cells that have no scale.

    Those are the cells that are missing or wild, and those of unseen and of constant features.
    """
    cdef Row a = work.given[0], b = work.given[1]
    cdef Py_ssize_t i = 0, j = 0
    cdef int slot, slot_a, slot_b
    cdef double x, z, gap = work.unseen > 0
    while gap < 1 and (i < a.nnz or j < b.nnz):
        slot_a = a.slots[i] if i < a.nnz else INT_MAX
        slot_b = b.slots[j] if j < b.nnz else INT_MAX
        slot = min(slot_a, slot_b)
        x, z = a.values[i] if slot_a == slot else 0, b.values[j] if slot_b == slot else 0
        i, j = i + (slot_a == slot), j + (slot_b == slot)
        if x != x or z != z:
            gap = max(gap, <double>(x == x or z == z))
        elif x != z and scales.standardize and (
            not scales.factors[slot] or scales.wild.is_wild(slot, x) or scales.wild.is_wild(slot, z)
        ):
            gap = max(gap, fabs(x - z) / max(fabs(x), fabs(z)))
    return min(gap, 1)


cdef inline Row _placed(Metric metric, Row given, int buffer) noexcept nogil:
    return metric.place(metric.fill(given, metric.work, buffer), metric.work, buffer)
