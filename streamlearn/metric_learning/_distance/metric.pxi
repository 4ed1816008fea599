"""A learned distance between rows: their scaling, the spectrum, and the rule that moves it."""

from libc.float cimport DBL_MAX
from libc.limits cimport INT_MAX
from libc.math cimport fabs, sqrt

from streamlearn._core.index cimport NameIndex
from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.arrays import capacity_for
from streamlearn.metric_learning._distance.cut import Cut, SeparatingCut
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
cdef double WIDEST_NOTED = 10  # deviations: a larger gap is remembered as this
cdef Py_ssize_t SETTLE_EVERY = 32  # samples between two turns of levelling, fading and averaging
cdef Py_ssize_t RENEW_EVERY = 64  # samples between two anchors of a cut
cdef Py_ssize_t SURVEY_EVERY = 8  # labelled rows for each that calibrates, after the first...
cdef Py_ssize_t SURVEY_ALL = 256
cdef double SCATTER_MEMORY = 5000  # samples
cdef double AVERAGE_MEMORY = 20_000  # samples
cdef Py_ssize_t SPARE_COLUMNS = 8  # a deferred spectrum's basis may be this much wider than a row


cdef inline bint _is_dense(Row row) noexcept nogil:
    """Whether its slots, which ascend, are 0, 1, 2 and so on."""
    return row.nnz == 0 or row.slots[row.nnz - 1] == row.nnz - 1


cdef class Metric:
    """The distance sqrt(u'Mu), where u is the scaled difference of two rows' coordinates.

    A row is filled (missing and wild values become means), then placed (here its features are its
    coordinates), and differences are scaled. With `max_rank` None the spectrum is never cut.
    The rules fix M only up to a factor, so users see it times `gain`, which holds its size steady.
    With `averages`, distances come from the mean of the M that the rule has passed through.
    """

    def __init__(
        self, Rule rule, Divergence divergence, bint standardize, max_rank, n_components,
        bint weighs_features=False, bint averages=False,
    ):
        self.rule = rule
        self.is_cut = max_rank is not None
        rank = max_rank if self.is_cut else MOST_DENSE_FEATURES
        self.iterate = Spectrum(divergence, rank)
        self.spectrum = Spectrum(Frobenius(), rank) if averages else self.iterate
        self.mean_threshold = rule.threshold()
        self.scales = FeatureScales(standardize)
        self.weighs_features = weighs_features
        self.n_components = n_components
        self.gain = 1
        self.odds = PairOdds()
        self.scatter = None if n_components is None else Scatter()
        self.anchor = self.subspace = np.zeros((0, 0))
        self.next_renewal = 1
        self.work = Workspace()
        self.reserve(0)

    cdef Py_ssize_t n_coordinates(self, Py_ssize_t width) noexcept:
        return width

    cdef int reserve(self, Py_ssize_t width) except -1:
        cdef Py_ssize_t n = self.n_coordinates(width)
        self.scales.reserve(width)
        if max(width, n) >= self.work.numbers.shape[1] - SPARE_COLUMNS:
            self.work.reserve(capacity_for(max(width, n)) + SPARE_COLUMNS)
        if self.scatter is not None and n <= WIDEST_SCATTER:
            self.scatter.reserve(n)
        self.iterate.reserve(n)
        self.spectrum.reserve(n)
        self.iterate.widen(n)
        self.spectrum.widen(n)
        if n > WIDEST_SCATTER:
            self.scatter = None
        elif self.scatter is not None:
            self.scatter.n = n
        self.width = width
        return 0

    cdef int reserve_pairs(self, Py_ssize_t longest_row) except -1:
        """Make room for `learn_pair`. The published rules, on raw values, rehearse nothing."""
        if not self.scales.standardize:
            return 0
        cdef Rehearsal rehearsal = self.rehearsal or Rehearsal()
        rehearsal.reserve(min(self.n_coordinates(2 * longest_row), self.spectrum.n))
        self.rehearsal = rehearsal
        return 0

    cdef int equip(self, Workspace work) except -1:
        """Make a reader's workspace large enough."""
        return work.reserve(self.work.numbers.shape[1])

    cdef int forget(self, slots) except -1:
        """Drop all that is known of these features."""
        cdef Spectrum iterate = _without(self.iterate, slots)
        cdef Spectrum spectrum = _without(self.spectrum, slots) if _averages(self) else iterate
        marks = np.zeros(self.width, np.uint8)
        marks[slots] = True
        cdef const unsigned char[::1] leaving = marks
        anchor = self.anchor * (1 - marks[:self.anchor.shape[1]])
        self.scales.forget(slots)
        self.iterate, self.spectrum, self.anchor = iterate, spectrum, anchor
        if self.rehearsal is not None:
            self.rehearsal.erase(&leaving[0])
        return 0

    # Measuring

    cdef Row fill(self, Row row, Workspace work, int buffer) noexcept nogil:
        """The row with a stand-in for each cell that cannot be used."""
        cdef Py_ssize_t i
        cdef double* values = work.buffer(FILLED + buffer)
        work.given[buffer] = row
        if self.scales.standardize and (buffer or not work.keeps_wild):
            row = self.scales.wild.tamed_into(row, &work.filled_slots[buffer, 0], values)
        for i in range(row.nnz):
            values[i] = row.values[i]
            if values[i] != values[i]:
                values[i] = _stand_in(self.scales, row.slots[i])
        row.values = values
        return row

    cdef void write_stand_ins(self, double* table) noexcept nogil:
        """Today's `fill`, as N_STAND_INS numbers a slot."""
        cdef Py_ssize_t slot
        cdef double low = -DBL_MAX, high = DBL_MAX
        for slot in range(self.width):
            if self.scales.standardize:
                self.scales.wild.bounds(slot, &low, &high)
            table[LOWEST], table[HIGHEST] = max(low, -DBL_MAX), min(high, DBL_MAX)
            table[STAND_IN] = _stand_in(self.scales, slot)
            table[FOR_ZERO] = table[STAND_IN] if self.scales.wild.is_wild(slot, 0) else 0
            table += N_STAND_INS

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
        return _square(self, self.difference(placed, self.place(other, work, 1), work, 0), work)

    cdef double distance(self, Row placed, Row other, Workspace work) noexcept nogil:
        """The distance that users see. Rows that differ in what it cannot measure stay apart."""
        cdef double distance = sqrt(self.squared_distance(placed, other, work))
        if distance >= APART:
            return distance
        return max(distance, APART * _unmeasured_gap(self.scales, work))

    cdef double threshold(self) noexcept nogil:
        """The squared distance that divides similar from dissimilar pairs."""
        return self.gain * (self.mean_threshold if _averages(self) else self.rule.threshold())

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
        cdef bint similar = y > 0
        self.observe(x)
        self.observe(z)
        u = self.difference(_placed(self, x, 0), _placed(self, z, 1), self.work, 0)
        self.odds.count(similar)
        self.survey(u, similar, 1, True)
        if self.rehearsal is not None:
            self.rehearsal.keep(_standardized(self, u), similar)
        _step(self, u, similar)
        if self.rehearsal is not None and self.rehearsal.is_due(self.odds.share(not similar)):
            _step(self, _weighed(self, self.rehearsal.draw()), not similar)
        self.count_sample()

    cdef void learn_triplet(self, Row anchor, Row positive, Row negative) noexcept nogil:
        cdef Row[2] differences
        cdef int i
        self.observe(anchor)
        self.observe(positive)
        self.observe(negative)
        anchor = _placed(self, anchor, 0)
        differences[0] = self.difference(anchor, _placed(self, positive, 1), self.work, 0)
        differences[1] = self.difference(anchor, _placed(self, negative, 1), self.work, 1)
        for i in range(2):
            self.odds.count(i == 0)
            self.odds.record(_square(self, differences[i], self.work), i == 0)
        self.contrast(differences, 1, 1, 1, ALL_KINDS)
        self.count_sample()

    cdef void contrast(
        self, const Row* differences, int n_near, int n_far, double weight, Kinds kinds
    ) noexcept nogil:
        """Learn from a point's differences to similar points, followed by dissimilar ones.

        They count towards the relevance of these kinds of feature.
        """
        cdef int i
        if self.scatter is not None:
            self.survey(differences[self.samples % n_near], True, weight, False)
            self.survey(differences[n_near + self.samples % n_far], False, weight, False)
        self.rule.weight = weight
        self.rule.contrast(self.iterate, differences, n_near, differences + n_near, n_far)
        self.rule.weight = 1
        if self.weighs_features:
            for i in range(n_near + n_far):
                self.scales.weigh(
                    differences[i], i < n_near, weight / (n_near if i < n_near else n_far), kinds
                )
            for i in range(n_near + n_far):
                if i == 0 or differences[0].nnz < self.spectrum.n:
                    self.scales.revise(differences[i])

    cdef bint wants_survey(self) noexcept nogil:
        """Whether this labelled row should also be paired with rows drawn at random."""
        return (
            self.scatter is not None
            or self.samples < SURVEY_ALL
            or self.samples % SURVEY_EVERY == 0
        )

    cdef void weigh_categories(self, Row u, bint similar, double weight) noexcept nogil:
        """Count a surveyed pair towards relevance.

        Neighbours cannot judge a category: once it is heavy they all share it, so even a coin flip
        would seem to keep the classes apart.
        """
        if self.weighs_features:
            self.scales.weigh(u, similar, weight, CATEGORIES)

    cdef void survey(self, Row u, bint similar, double weight, bint calibrates) noexcept nogil:
        """Count a pair into the choice of components and into the odds, without a step."""
        if self.scatter is not None:
            self.scatter.add(_standardized(self, u), similar, weight)
        if calibrates:
            self.odds.record(_square(self, u, self.work), similar)

    cdef void count_sample(self) noexcept nogil:
        """The end of every step."""
        self.samples += 1
        if _averages(self):
            _average_in(self)
        if self.samples % SETTLE_EVERY == 0:
            self.level()
            if self.scatter is not None:
                self.scatter.fade(1 - SETTLE_EVERY / SCATTER_MEMORY)

    cdef void level(self) noexcept nogil:
        """Set the gain that gives the metric on standardised features the identity's trace."""
        cdef Py_ssize_t j, n_varying = 0
        cdef double* squares = self.work.buffer(STANDARD)
        cdef double trace
        if not self.weighs_features:
            return
        for j in range(self.spectrum.n):
            squares[j] = self.scales.feature(j).relevance ** 2 if self.scales.factors[j] > 0 else 0
            n_varying += self.scales.factors[j] > 0
        trace = self.spectrum.trace_with(squares)
        self.gain = n_varying / trace if trace > 1e-100 else 1

    # Upkeep

    cdef Py_ssize_t until_upkeep(self) except -1:
        """How many samples may be learned in one go."""
        return INT_MAX if self.n_components is None else max(self.next_renewal - self.samples, 1)

    cdef bint moves_rows(self) noexcept:
        """Whether `move_rows` is due."""
        return False

    cdef int move_rows(self) except -1:
        """Change how rows are placed, after which every search must be told."""
        return 0

    cdef bint renew_cut(self, NameIndex features) except -1:
        """Keep the components steady in direction, if that is due. Return whether it was."""
        if self.n_components is None or self.samples < self.next_renewal:
            return False
        self.anchor, self.subspace = self.cut(features).renewed()
        self.next_renewal = self.samples + min(self.samples // 4 + 1, RENEW_EVERY)
        return True

    # Reading the result

    cdef tuple coordinate_names(self, NameIndex features):
        return features.names(), features.slots()

    cdef object describe(self, NameIndex features):
        cdef Py_ssize_t j, n = self.spectrum.n
        cdef double[:, ::1] table = np.zeros((3, n))
        for j in range(n):
            table[0, j] = self.factors()[j]
            table[1, j] = _relevance(self, j)
            table[2, j] = self.centre(j) if self.scales.standardize else 0
        return Readout(
            *self.coordinate_names(features), *np.asarray(table),
            self.gain * self.spectrum.floor_weight,
            self.gain * np.array(self.spectrum.weights[:self.spectrum.rank]),
            self.spectrum.eigenvectors(),
        )

    cdef object cut(self, NameIndex features):
        readout = self.describe(features)
        if self.scatter is None:
            return Cut(readout, self.n_components, self.anchor)
        scatter = self.scatter.means()
        return SeparatingCut(readout, self.n_components, self.anchor, scatter, self.subspace)

    cdef dict dump(self):
        cdef Rehearsal rehearsal = self.rehearsal
        has_pairs = rehearsal is not None and rehearsal.run_length > 0
        return {
            "samples": self.samples,
            "gain": self.gain,
            "scales": self.scales.dump(self.width),
            "rule": self.rule.dump(),
            "spectrum": self.iterate.dump(),
            "average": self.spectrum.dump() if _averages(self) else None,
            "mean_threshold": self.mean_threshold,
            "odds": self.odds.dump(),
            "rehearsal": rehearsal.dump() if has_pairs else None,
            "scatter": None if self.scatter is None else self.scatter.dump(),
            "anchor": self.anchor.copy(),
            "subspace": self.subspace.copy(),
            "next_renewal": self.next_renewal,
        }

    cdef int load(self, fields) except -1:
        """Fill a metric that has room for the right number of features."""
        self.samples = fields.integer("samples")
        self.gain = fields.real("gain", 0, 1e110)
        self.scales.load(fields.section("scales"), self.width)
        self.rule.load(fields.section("rule"))
        self.iterate.load(fields.section("spectrum"))
        self.anchor = _directions(self, fields, "anchor")
        if fields.version > 1:
            _load_additions(self, fields)
        elif self.samples:  # a model downstream depends on the cut that it had
            self.scatter = None
        self.work.reserve(max(self.iterate.vectors.shape[1], self.spectrum.vectors.shape[1]))
        return 0


cdef int _load_additions(Metric metric, fields) except -1:
    """What format 1 did not have."""
    if _averages(metric):
        metric.spectrum.load(fields.section("average"))
    metric.mean_threshold = fields.real("mean_threshold", 0)
    metric.odds.load(fields.section("odds"))
    if fields.raw("rehearsal") is not None:
        fields.require(metric.scales.standardize, "rehearsal", "needs standardised features")
        metric.rehearsal = Rehearsal()
        metric.rehearsal.load(fields.section("rehearsal"), metric.spectrum.n)
    if fields.raw("scatter") is None:
        metric.scatter = None
    elif metric.scatter is not None:
        metric.scatter.load(fields.section("scatter"))
    metric.subspace = _directions(metric, fields, "subspace")
    metric.next_renewal = fields.integer("next_renewal")
    return 0


cdef object _directions(Metric metric, fields, str name):
    directions = fields.array(name, (None, None), low=-2, high=2)
    fields.require(max(directions.shape) <= metric.spectrum.n, name, "is too large")
    return directions


cdef Spectrum _without(Spectrum spectrum, slots):
    directions = spectrum.eigenvectors()
    directions[:, slots] = 0
    gaps = np.asarray(spectrum.values)[:spectrum.rank] - spectrum.floor
    return spectrum.remade(spectrum.floor, directions, gaps)


cdef inline bint _averages(Metric metric) noexcept nogil:
    return metric.spectrum is not metric.iterate


cdef void _average_in(Metric metric) noexcept nogil:
    """Count the iterate into the mean, with a weight that grows as the samples do.

    It costs a step for each stored direction, so after the first few only some iterates count.
    """
    cdef Py_ssize_t j, gap = SETTLE_EVERY * (1 + metric.iterate.rank // (4 * SETTLE_EVERY))
    cdef int* axes = &metric.work.gap_slots[0, 0]
    cdef double share
    if metric.samples <= SETTLE_EVERY:
        gap = 1
    if metric.samples % gap == 0:
        share = 2.0 * gap / (min(metric.samples, AVERAGE_MEMORY) + gap)
        for j in range(metric.spectrum.n):
            axes[j] = j
        metric.spectrum.blend(metric.iterate, share, axes)
        metric.mean_threshold += share * (metric.rule.threshold() - metric.mean_threshold)


cdef void _step(Metric metric, Row u, bint similar) noexcept nogil:
    metric.rule.pair(metric.iterate, u, 1 if similar else -1)
    if metric.weighs_features and metric.odds.counts[not similar]:  # relevance needs both kinds
        metric.scales.weigh(u, similar, metric.scales.balance(similar), ALL_KINDS)
        metric.scales.revise(u)


cdef inline double _square(Metric metric, Row u, Workspace work) noexcept nogil:
    cdef double norm2
    return metric.gain * metric.spectrum.form(
        u, work.buffer(COORDINATES), work.buffer(COMPONENTS), &norm2
    )


cdef inline double _relevance(Metric metric, Py_ssize_t j) noexcept nogil:
    return metric.scales.feature(j).relevance if metric.weighs_features else 1


cdef Row _standardized(Metric metric, Row u) noexcept nogil:
    """A scaled difference without the relevance, which will have changed when it is next used."""
    cdef double* values = metric.work.buffer(STANDARD)
    cdef Py_ssize_t i
    if metric.scales.standardize:
        for i in range(u.nnz):
            values[i] = sl_clip(u.values[i] / _relevance(metric, u.slots[i]), WIDEST_NOTED)
        u.values = values
    return u


cdef Row _weighed(Metric metric, Row u) noexcept nogil:
    """The reverse of `_standardized`."""
    cdef double* values = metric.work.buffer(GAPS)
    cdef Py_ssize_t i
    for i in range(u.nnz):
        values[i] = u.values[i] * _relevance(metric, u.slots[i])
    u.values = values
    return u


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
