"""A learned distance between rows: their scaling, the spectrum, and the rule that moves it."""

from libc.limits cimport INT_MAX
from libc.math cimport fabs, sqrt
from libc.string cimport memset

from streamlearn._core.features cimport FeatureIndex
from streamlearn._core.part cimport Part
from streamlearn._core.ranges cimport Cuts, is_far
from streamlearn._core.rows cimport Row

import numpy as np

from streamlearn._core.arrays import capacity_for
from streamlearn._core.layout import Axis, Child, Flag, Integer, Real, Value
from streamlearn.metric_learning._distance.cut import Cut, SeparatingCut
from streamlearn.metric_learning._distance.readout import Readout


cdef extern from "streamlearn/metric_learning/_distance/gaps.h" nogil:
    double sl_clip(double value, double bound) noexcept
    bint sl_all_within(Py_ssize_t n, const double* values, const double* cuts) noexcept
    void sl_scaled_gaps(
        Py_ssize_t n, const double* a, const double* b, const double* factors, double bound,
        double* out,
    ) noexcept
    void sl_gaps_of_lanes(
        Py_ssize_t n, const double* a, const double* factors, double bound, const double* cuts,
        const int* places, double* rows, double* out,
    ) noexcept
    void sl_project_lanes(
        Py_ssize_t rank, Py_ssize_t n, const double* V, Py_ssize_t stride, const double* weights,
        const int* members, const double* gaps, double* sums,
    ) noexcept

MOST_DENSE_FEATURES = 2_000
cdef double FARTHEST = 2e50  # the most that a scaled gap counts as
cdef double APART = 0.1  # deviations
cdef double WIDEST_NOTED = 10  # deviations: a larger gap is remembered as this
cdef Py_ssize_t SETTLE_EVERY = 32  # samples between two turns of levelling, fading and averaging
cdef Py_ssize_t WIDE = 4096  # features; levelling reads all, so it waits a turn for each so many
cdef Py_ssize_t RENEW_EVERY = 64  # samples between two anchors of a cut
cdef Py_ssize_t SURVEY_EVERY = 8  # labelled rows for each that calibrates, after the first...
cdef Py_ssize_t SURVEY_ALL = 256
cdef double SCATTER_MEMORY = 5000  # samples
cdef double AVERAGE_MEMORY = 20_000  # samples
cdef Py_ssize_t SPARE_COLUMNS = 8  # a deferred spectrum's basis may be this much wider than a row


cdef inline bint _is_dense(Row row) noexcept nogil:
    """Whether its slots, which ascend, are 0, 1, 2 and so on."""
    return row.nnz == 0 or row.slots[row.nnz - 1] == row.nnz - 1


cdef class Metric(Part):
    """The distance sqrt(u'Mu), where u is the scaled difference of two rows.

    A row is filled (missing values become means, and far ones are drawn in), then placed (here its
    dimensions are its features), and differences are scaled. With `max_rank` None the spectrum is
    never cut. The rules fix M only up to a factor, so users see it times `gain`, which holds its
    size steady. With `averages`, distances come from the mean of the M that the rule has passed
    through. It is ready once it has been attached to an index of features.
    """

    FIELDS = (
        Axis("slots", "features.width"),
        Axis("dimensions", "n_dimensions"),
        Integer("samples"),
        Real("gain", 0, 1e110),
        Real("mean_threshold", 0),
        *map(Child, ("scales", "rule", "coupling", "iterate", "average", "odds", "rehearsal")),
        Flag("has_scatter"),
        Child("scatter"),
        Value("anchor"),
        Value("subspace"),
        Integer("next_renewal"),
    )
    IN_PLACE = True

    def __init__(
        self, Rule rule, Divergence divergence, bint standardize, max_rank, n_components,
        bint weighs_features=False, bint averages=False,
    ):
        self.rule, self.standardize, self.weighs_features = rule, standardize, weighs_features
        self.is_cut, self.places_as_given = max_rank is not None, True
        self.is_plain = type(self) is Metric
        self.couples_all = not self.is_cut or not standardize and type(rule) is not Rule
        rank = max_rank if self.is_cut else MOST_DENSE_FEATURES
        self.coupling = Coupling()
        self.iterate = Spectrum(divergence, self.coupling, rank)
        self.spectrum = Spectrum(Frobenius(), self.coupling, rank) if averages else self.iterate
        self.gain, self.mean_threshold = 1, rule.threshold()
        self.odds, self.work = PairOdds(), Workspace()
        self.rehearsal = Rehearsal() if standardize else None
        self.n_components, self.next_renewal = n_components, 1
        self.scatter = None if n_components is None else Scatter()
        self._anchor = self._subspace = np.zeros((0, 0))

    cpdef int attach(self, FeatureIndex features) except -1:
        self.features, self.scales = features, FeatureScales(features, self.standardize)
        self.allocate()
        return self.reserve(features.width)

    cdef Py_ssize_t dimensions_for(self, Py_ssize_t width) noexcept nogil:
        return width

    cdef int reserve(self, Py_ssize_t width) except -1:
        """Make room for the index to hold this many slots, which it must then do."""
        cdef Py_ssize_t n = self.dimensions_for(width)
        self.grow("slots", width)
        self.scales.grow("columns", width)
        self.coupling.grow("dimensions", n)
        if max(width, n) >= self.work.numbers.shape[1] - SPARE_COLUMNS:
            self.work.reserve(capacity_for(max(width, n)) + SPARE_COLUMNS)
        if n > WIDEST_SCATTER:
            self.scatter = None
        elif self.scatter is not None:
            self.scatter.grow("n", n, WIDEST_SCATTER)
            self.scatter.n = n
        return 0

    cdef int reserve_pairs(self, Py_ssize_t longest_row) except -1:
        """Make room for `learn_pair`."""
        if self.rehearsal is not None:
            self.rehearsal.grow(
                "longest", min(self.dimensions_for(2 * longest_row), self.dimensions())
            )
        return 0

    cdef int equip(self, Workspace work) except -1:
        """Make a reader's workspace large enough."""
        return work.reserve(self.work.numbers.shape[1])

    cdef int forget(self, slots) except -1:
        """Drop all that is known of these features."""
        cdef Spectrum iterate = _without(self.iterate, slots)
        cdef Spectrum spectrum = _without(self.spectrum, slots) if _averages(self) else iterate
        marks = np.zeros(self.features.width, np.uint8)
        marks[slots] = True
        cdef const unsigned char[::1] leaving = marks
        anchor = self._anchor * (1 - marks[:self._anchor.shape[1]])
        _clear_slots(self, slots)
        self.iterate, self.spectrum, self._anchor = iterate, spectrum, anchor
        if self.rehearsal is not None:
            self.rehearsal.erase(&leaving[0])
        return 0

    # Measuring

    cdef Row fill(self, Row row, Workspace work, int buffer) noexcept nogil:
        """The row with a stand-in for each missing value, and its far ones on a log scale."""
        cdef Py_ssize_t i
        cdef double* values = work.buffer(FILLED + buffer)
        work.given[buffer] = row
        if _is_ordinary(self.scales, row):
            return row
        if self.standardize:
            row = self.scales.ranges.softened(row, &work.filled_slots[buffer, 0], values)
        for i in range(row.nnz):
            values[i] = row.values[i]
            if values[i] != values[i]:
                values[i] = self.stand_in(row.slots[i])
        row.values = values
        return row

    cdef double stand_in(self, Py_ssize_t slot) noexcept nogil:
        """What a missing value counts as."""
        return self.scales.moments.mean(slot) if self.standardize else 0

    cdef Row place(self, Row row, Workspace work, int buffer) noexcept nogil:
        """A filled row's value in each dimension. Buffer 0 is the query's, and 1 any other's."""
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
        if not self.places_as_given:
            other = self.place(other, work, 1)
        return _square(self, self.difference(placed, other, work, 0), work)

    cdef double distance(self, Row placed, Row other, Workspace work) noexcept nogil:
        """The distance that users see. Rows that differ in what it cannot measure stay apart."""
        cdef double distance = sqrt(self.squared_distance(placed, other, work))
        if distance >= APART:
            return distance
        return max(distance, APART * _unmeasured_gap(self.scales, work))

    cdef void distances(
        self, Row placed, Py_ssize_t n, const Row* given, Workspace work, double* out
    ) noexcept nogil:
        """`distance` to each of up to LANES rows. Unless they are sparse, they share the work."""
        cdef bint together = (
            self.is_plain and not self.spectrum.deferred
            and self.features.width <= LANES * placed.nnz
        )
        cdef Py_ssize_t i
        if together:
            _measure_together(self, placed, n, given, work, out)
        for i in range(n):
            if not together or out[i] < APART:
                out[i] = self.distance(placed, self.fill(given[i], work, 1), work)

    cdef double threshold(self) noexcept nogil:
        """The squared distance that divides similar from dissimilar pairs."""
        return self.gain * (self.mean_threshold if _averages(self) else self.rule.threshold())

    cdef const double* factors(self) noexcept nogil:
        """What each dimension of a difference is multiplied by. On raw values, that is 1."""
        return &self.scales.factors[0] if self.standardize else &self.scales.relevance[0]

    cdef double centre(self, Py_ssize_t j) noexcept nogil:
        return self.scales.moments.mean(j)

    cdef double spread(self, Py_ssize_t j) noexcept nogil:
        return self.scales.moments.deviation(j)

    cdef double unit(self, Py_ssize_t j) noexcept nogil:
        """What standardises a dimension, whatever the metric makes of it. Zero for a constant."""
        cdef double spread
        if self.standardize:
            return self.scales.units[j]
        spread = self.spread(j)
        return 1 / spread if spread else 0

    cdef double remoteness(self, Row placed) noexcept nogil:
        """What a row adds to its squared distance from any other, beyond its dimensions."""
        return 0

    cdef bint keeps_sparse(self) noexcept nogil:
        """Whether a sparse row is still sparse once it is placed."""
        return True

    # Learning

    cdef void observe(self, Row row) noexcept nogil:
        self.scales.observe(row, self.work)
        if not self.couples_all:
            _watch_for_due(self, row)

    cdef void learn_pair(self, Row x, Row z, double y) noexcept nogil:
        cdef Row u
        cdef bint similar = y > 0
        self.observe(x)
        self.observe(z)
        x = self.placed(x, self.work, 0)
        u = self.difference(x, self.placed(z, self.work, 1), self.work, 0)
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
        cdef Row other
        cdef int i
        self.observe(anchor)
        self.observe(positive)
        self.observe(negative)
        anchor = self.placed(anchor, self.work, 0)
        for i in range(2):
            other = self.placed(negative if i else positive, self.work, 1)
            differences[i] = self.difference(anchor, other, self.work, i)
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
                if i == 0 or differences[0].nnz < self.features.width:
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
        if self.samples % (SETTLE_EVERY * (1 + self.features.width // WIDE)) == 0:
            _level(self)
        if self.samples % SETTLE_EVERY == 0 and self.scatter is not None:
            self.scatter.fade(1 - SETTLE_EVERY / SCATTER_MEMORY)

    # Upkeep

    cdef Py_ssize_t until_upkeep(self) except -1:
        """How many samples may be learned in one go."""
        cdef Py_ssize_t left = COUPLE_EVERY - self.samples % COUPLE_EVERY
        if self.n_components is None:
            return left
        return min(left, max(self.next_renewal - self.samples, 1))

    cdef int couple_due(self) except -1:
        if self.coupling.count < self.dimensions() and (due := _due_for_coupling(self)):
            self.couple(due)
        return 0

    def couple(self, list dimensions):
        """Give each of these a place in the matrix."""
        cdef Coupling coupling = self.coupling
        cdef Py_ssize_t n = coupling.count + len(dimensions)
        cdef int j
        coupling.grow("count", n)
        self.iterate.reserve(n)
        self.spectrum.reserve(n)
        for j in dimensions:
            coupling.members[coupling.count], coupling.places[j] = j, coupling.count
            coupling.count += 1
        self.iterate.widen()
        self.spectrum.widen()

    cdef bint moves_rows(self) noexcept:
        """Whether `move_rows` is due."""
        return False

    cdef int move_rows(self) except -1:
        """Change how rows are placed, after which every search must be told."""
        return 0

    cdef bint renew_cut(self) except -1:
        """Keep the components steady in direction, if that is due. Return whether it was."""
        if self.n_components is None or self.samples < self.next_renewal:
            return False
        self._anchor, self._subspace = self.cut().renewed()
        self.next_renewal = self.samples + min(self.samples // 4 + 1, RENEW_EVERY)
        return True

    # Reading the result

    cdef tuple dimension_names(self):
        return self.features.names(), self.features.slots()

    cdef object describe(self):
        cdef Py_ssize_t j, n = self.dimensions()
        cdef double[:, ::1] table = np.zeros((3, n))
        for j in range(n):
            table[0, j] = self.factors()[j]
            table[1, j] = _relevance(self, j)
            table[2, j] = self.centre(j) if self.standardize else 0
        vectors = np.zeros((self.spectrum.rank, n))
        vectors[:, self.coupling.members[:self.coupling.count]] = self.spectrum.eigenvectors()
        return Readout(
            *self.dimension_names(), *np.asarray(table), self.gain * self.spectrum.floor_weight,
            self.gain * np.array(self.spectrum.weights[:self.spectrum.rank]), vectors,
        )

    cdef object cut(self):
        if self.scatter is None:
            return Cut(self.describe(), self.n_components, self._anchor)
        return SeparatingCut(
            self.describe(), self.n_components, self._anchor, self.scatter.means(), self._subspace
        )

    # State

    def level(self):
        """After the scales or the spectrum were set from outside."""
        self.coupling.is_complete = False
        _level(self)

    @property
    def n_dimensions(self):
        return self.dimensions()

    @property
    def average(self):
        return self.spectrum if _averages(self) else None

    @property
    def has_scatter(self):
        return self.scatter is not None

    @has_scatter.setter
    def has_scatter(self, bint kept):
        self.scatter = self.scatter if kept else None

    @property
    def anchor(self):
        return self._anchor.copy()

    @anchor.setter
    def anchor(self, fields):
        self._anchor = _directions(self, fields, "anchor")

    @property
    def subspace(self):
        return self._subspace.copy()

    @subspace.setter
    def subspace(self, fields):
        self._subspace = _directions(self, fields, "subspace")

    cpdef int after_load(self, fields) except -1:
        members, n = np.asarray(self.coupling.members)[:self.coupling.count], self.dimensions()
        fits = np.count_nonzero(np.unique(members) < n) == len(members)
        fields.require(fits, "coupling", "does not fit the features")
        np.asarray(self.coupling.places)[members] = np.arange(len(members))
        fits = self.rehearsal is None or np.max(self.rehearsal.slots) < max(n, 1)
        fields.require(fits, "rehearsal", "does not fit the features")
        return self.work.reserve(max(self.iterate.vectors.shape[1], self.spectrum.vectors.shape[1]))


cdef object _directions(Metric metric, fields, str name):
    directions = fields.array(name, (None, None), low=-2, high=2)
    fields.require(max(directions.shape) <= metric.dimensions(), name, "is too large")
    return directions


cdef int _clear_slots(Metric metric, slots) except -1:
    """Call it while the slots still have their names."""
    columns = np.asarray(metric.features.column_ids)
    staying = np.append(np.delete(columns, slots), np.int32(-1))
    cdef const int[::1] emptied = np.setdiff1d(columns, staying)
    cdef Py_ssize_t i
    metric.clear("slots", slots)
    for i in range(emptied.shape[0]):
        metric.scales.column_gaps[emptied[i], :] = 0
    return 0


cdef Spectrum _without(Spectrum spectrum, slots):
    places = np.asarray(spectrum.coupling.places)[slots]
    if (places == UNCOUPLED).all():
        return spectrum
    directions = spectrum.eigenvectors()
    directions[:, places[places != UNCOUPLED]] = 0
    gaps = np.asarray(spectrum.values)[:spectrum.rank] - spectrum.floor
    return spectrum.remade(spectrum.floor, directions, gaps)


cdef void _level(Metric metric) noexcept nogil:
    """Set the gain that gives the metric on standardised features the identity's trace."""
    cdef Py_ssize_t j, n_varying = 0
    cdef double* squares = metric.work.buffer(STANDARD)
    cdef const double* factors = &metric.scales.factors[0]
    cdef const double* relevance = &metric.scales.relevance[0]
    cdef const int* places = &metric.coupling.places[0]
    cdef double trace, uncoupled = 0
    if not metric.weighs_features:
        return
    for j in range(metric.features.width):
        squares[j] = relevance[j] * relevance[j] * (factors[j] > 0)
        uncoupled += squares[j] * (places[j] == UNCOUPLED)
        n_varying += factors[j] > 0
    trace = metric.spectrum.trace_with(squares) + metric.spectrum.floor_weight * uncoupled
    metric.gain = n_varying / trace if trace > 1e-100 else 1


cdef inline bint _averages(Metric metric) noexcept nogil:
    return metric.spectrum is not metric.iterate


cdef void _average_in(Metric metric) noexcept nogil:
    """Count the iterate into the mean, with a weight that grows as the samples do.

    It costs a step for each stored direction, so after the first few only some iterates count.
    """
    cdef Py_ssize_t gap = SETTLE_EVERY * (1 + metric.iterate.rank // (4 * SETTLE_EVERY))
    cdef double share
    if metric.samples <= SETTLE_EVERY:
        gap = 1
    if metric.samples % gap == 0:
        share = 2.0 * gap / (min(metric.samples, AVERAGE_MEMORY) + gap)
        metric.spectrum.blend(metric.iterate, share)
        metric.mean_threshold += share * (metric.rule.threshold() - metric.mean_threshold)


cdef void _step(Metric metric, Row u, bint similar) noexcept nogil:
    metric.rule.pair(metric.iterate, u, 1 if similar else -1)
    if metric.weighs_features and metric.odds.counts[not similar]:  # relevance needs both kinds
        metric.scales.weigh(u, similar, metric.scales.balance(similar), ALL_KINDS)
        metric.scales.revise(u)


cdef inline double _square(Metric metric, Row u, Workspace work) noexcept nogil:
    cdef double[2] norms
    return metric.gain * metric.spectrum.form(
        u, work.buffer(COORDINATES), work.buffer(COMPONENTS), norms
    )


cdef void _measure_together(
    Metric metric, Row placed, Py_ssize_t n, const Row* given, Workspace work, double* out
) noexcept nogil:
    """A row that needs filling gets zero."""
    cdef Py_ssize_t i, lane, width = metric.features.width
    cdef double* query = work.buffer(STANDARD)
    cdef double* gaps = work.buffer(COORDINATES)
    cdef double[3][LANES] norms
    cdef double[2][LANES] sums
    cdef double form
    memset(query, 0, width * sizeof(double))
    memset(gaps, 0, width * LANES * sizeof(double))
    for i in range(placed.nnz):
        query[placed.slots[i]] = placed.values[i]
    for lane in range(n):
        for i in range(given[lane].nnz):
            gaps[given[lane].slots[i] * LANES + lane] = given[lane].values[i]
    sl_gaps_of_lanes(
        width, query, metric.factors(), FARTHEST, <const double*>metric.scales.ranges.cuts_of(0),
        &metric.coupling.places[0], gaps, norms[0],
    )
    sl_project_lanes(
        metric.spectrum.rank, metric.spectrum.n, &metric.spectrum.vectors[0, 0],
        metric.spectrum.vectors.shape[1], &metric.spectrum.weights[0], &metric.coupling.members[0],
        gaps, sums[0],
    )
    for i in range(n):
        form = metric.spectrum.completed(sums[1][i], sums[0][i], norms[0][i], norms[1][i])
        out[i] = 0 if norms[2][i] else sqrt(metric.gain * form)


cdef inline double _relevance(Metric metric, Py_ssize_t j) noexcept nogil:
    return metric.scales.relevance[j] if metric.weighs_features else 1


cdef Row _standardized(Metric metric, Row u) noexcept nogil:
    """A scaled difference without the relevance, which will have changed when it is next used."""
    cdef double* values = metric.work.buffer(STANDARD)
    cdef Py_ssize_t i
    if metric.standardize:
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


cdef inline bint _is_ordinary(FeatureScales scales, Row row) noexcept nogil:
    """Whether no value is missing or far, not even a zero."""
    cdef const Cuts* cuts = scales.ranges.cuts_of(0)
    cdef Py_ssize_t i
    if row.nnz == scales.features.width:
        return sl_all_within(row.nnz, row.values, <const double*>cuts)
    for i in range(row.nnz):
        if row.values[i] != row.values[i] or is_far(cuts + row.slots[i], row.values[i]):
            return False
    return not (scales.ranges.n_far_at_zero and scales.ranges.has_far(row))


cdef double _unmeasured_gap(FeatureScales scales, Workspace work) noexcept nogil:
    """The largest relative gap, up to 1, between the rows just filled, in cells that have no scale.

    Those are the cells that are missing, and those of unseen and of constant features.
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
        elif x != z and scales.standardize and not scales.factors[slot]:
            gap = max(gap, fabs(x - z) / max(fabs(x), fabs(z)))
    return min(gap, 1)
