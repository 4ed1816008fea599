# FTRL's step, on features and targets of any scale.

# The learned multiple of a classifier's rate lowers log loss by a tenth on hashed crosses.
cdef double MULTIPLIER_STEP = 0.2, MOST_MULTIPLIER = 8
# Relaxing lowers a classifier's log loss by 3%.
cdef double RELAX_AT = 1.5, MOST_RELAXED = 0.01
# The learned penalty on rare features lowers a regression's squared error on words by 7%.
cdef double LEAST_RARE_PENALTY = 0.4, MOST_RARE_PENALTY = 8, RARE_PENALTY_STEP = 0.3
cdef double LARGEST_SQUARE = 4  # of a regression's gradient, in its unit
cdef double NUDGE = 1.05  # to the strength, to find the slope of the loss
cdef double SHORT_ROW = 10  # summed rarities, below which a row's words are hardly shrunk


cdef class GradientSteps(Solver):
    """Steps are taken on the standardizer's scale, and each row's factor tells the penalty how that
    differs from its own. Steps are implicit, so a long or heavy row cannot overshoot.

    A classifier learns its `rate_multiplier`: it rises while scores on rows not yet learned are
    too timid, as with rare words, and falls while they are too bold, as with redundant crosses.

    A regression's gradients are measured between the target's deviation and the residual's.
    Those of another loss than the squared are first multiplied by a `gain`, into the score's units.

    An automatic strength is a multiple of the gradients' standard error. If no strength is given
    at all, the factor also grows as the root of the log of a feature's count, as in BIC, and falls
    once the evidence is well past the threshold, as in the adaptive lasso. Rare features may be
    nearly all noise or nearly all signal, so a regression multiplies their strength by a
    `rare_feature_penalty` that it learns from each row's error.

    With `weighs_as_words`, the features that are not centred are weighted much as by TF-IDF, so
    that the scores are no longer linear in them.
    """

    def __init__(self, settings, NameIndex features, NameIndex outputs):
        super().__init__(settings, features, outputs)
        self.standardize, self.counts = settings.standardize, settings.loss == "poisson"
        self.rate_multiplier = self.rare_feature_penalty = self.gain = 1

    cdef bint is_due(self) noexcept nogil:
        if self.n_named != self.features.count or self.n_evictions != self.features.evictions:
            return True
        return self.table.is_due()

    cdef void score(self, Row row, double* scores) noexcept nogil:
        cdef Py_ssize_t i
        _prefetch(self, row)
        row = _place(self, row)
        _start_scores(self, scores)
        for i in range(row.nnz):
            self.table.add_answers(row.slots[i], row.values[i], scores)

    cdef void add_term(self, Py_ssize_t slot, double value, double* scores) noexcept nogil:
        cdef double gain = self.standardizer.table[slot, GAIN], mean = self.standardizer.mean(slot)
        if self.weighs_as_words and not self.standardizer.is_centred(slot):
            value, mean = _signed_root(value), _signed_root(mean)
            gain = sqrt(gain * _rarity(self, slot)) * self.shrinkage
        self.table.add_answers(slot, (value - mean) * gain, scores)

    cdef Row scaled_row(self) noexcept nogil:
        return self.placed

    cdef void forget_past(self, Py_ssize_t slot) noexcept nogil:
        self.standardizer.restart(slot)

    cdef void learn(
        self, Row row, const double* y, const double* offsets, double weight, double* foreseen
    ) noexcept nogil:
        cdef Py_ssize_t i, k, n_long, n = self.n_columns
        cdef double* scores = &self.scores[0]
        cdef double* gradient = &self.gradient[0]
        cdef double curvature = self.curvature / self.rate_multiplier, reach, share, square
        _prefetch(self, row)
        weight = self.count_row(weight)
        share = weight / self.rows_seen
        self.standardizer.observe(row, weight)
        row = _place(self, row)
        # Weighted words have about the same length in any row, which the pace allows for.
        n_long = self.standardizer.n_centred if self.weighs_as_words else row.nnz
        self.length += share * (dot(n_long, row.values, row.values) - self.length)
        for k in range(n):
            foreseen[k] = _baseline(self, k)
            if self.regression:
                _observe_target(self, k, y[k], offsets[k] if offsets else 0, weight)
        if self.rows_seen == 1:
            _set_pace(self)
        _start_scores(self, scores)
        for i in range(row.nnz):
            self.table.set_factor(row.slots[i], _factor(self, row.slots[i]))
        reach = self.table.add_row(row, scores, &self.rates[0]) + 1 / self.intercepts.curvature(0)
        for k in range(n):
            foreseen[k] += scores[k] - _baseline(self, k)
        if offsets:
            axpy(n, 1, offsets, scores)
        y = self.targets_of_loss(y)
        self.loss.observe(n, scores, y, self.recent_share())
        self.loss.evaluate(n, scores, y, gradient, NULL)
        if self.regression:
            curvature *= _as_least_squares(self, y, share)
        square = dot(n, gradient, gradient) / n
        self.noise += min(2 * share, 1) * (square - self.noise)
        if self.regression:
            _set_unit(self, square)
        if self.regression and self.is_adaptive:
            _tune_rare_feature_penalty(self, weight)
        elif self.learns_rate and not (self.is_rehearsing or self.is_sorted):
            _tune_rate(self, foreseen, weight)
        weight /= 1 + weight * curvature * reach
        self.table.descend_row(row, &self.rates[0], weight, gradient)
        self.intercepts.update(0, weight, gradient)
        self.intercepts.advance(weight)
        self.table.advance(weight)
        _set_pace(self)

    @cython.boundscheck(False)  # the row may be empty
    def learn_entries(
        self, const int[::1] slots, const double[::1] values, const double[::1] y, double weight
    ):
        """`learn`, from Python. The slots ascend."""
        cdef Py_ssize_t width = self.features.width
        cdef Row row = Row(slots.shape[0], &slots[0], &values[0], width, width)
        self.learn(row, &y[0], NULL, weight, &self.curvatures[0])

    def refresh(self):
        self.table.reserve(self.features.width, self.n_columns)
        self.n_named, self.n_evictions = self.features.count, self.features.evictions
        if self.table.is_due():
            self.table.refresh()

    def widen(self, Py_ssize_t n_outputs, Py_ssize_t n_columns):
        """Once the tables have made room."""
        self.table.widen(self.features.width, n_columns)
        self.intercepts.widen(n_columns > 0, n_columns)
        self.n_outputs, self.n_columns = n_outputs, n_columns

    def baselines(self):
        """The score of each target's mean. The intercepts learn the rest."""
        return np.array([_baseline(self, k) for k in range(self.n_columns)])

    def factors(self):
        """What the penalty multiplies each feature's weights by."""
        return np.array([_factor(self, slot) for slot in range(self.table.n_rows)])

    def gauge(self):
        """What turns the loss's slope into an error in the score, and the scores' variance."""
        cdef double variance = 1
        return _gauge(self, &variance), variance

    def set_pace(self):
        """Set the learning rate and the strength from what has been learned."""
        _set_pace(self)

    @property
    def rate(self):
        return self.table.rate

    @rate.setter
    def rate(self, double rate):
        self.table.rate = self.intercepts.rate = rate


cdef enum:
    GAIN = 5  # the column of the standardizer's table


cdef inline void _prefetch(GradientSteps self, Row row) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(row.nnz):
        self.table.prefetch(row.slots[i])
        self.standardizer.prefetch(row.slots[i])


cdef inline Row _place(GradientSteps self, Row row) noexcept nogil:
    self.placed = self.standardizer.place(row)
    if self.weighs_as_words:
        _weigh_as_words(self, self.placed)
    return self.placed


cdef void _weigh_as_words(GradientSteps self, Row row) noexcept nogil:
    """Take the root of each value times its rarity, and shrink a long row.

    The length goes by the rarities alone, so that a larger value always gives a larger input.
    """
    cdef Py_ssize_t i, first = self.standardizer.n_centred
    cdef double* values = &self.standardizer.values[0]
    cdef double rarity, length = 0
    for i in range(first, row.nnz):
        rarity = _rarity(self, row.slots[i])
        values[i] = _signed_root(values[i] * rarity)
        length += rarity
    self.shrinkage = 1 / sqrt(1 + length / SHORT_ROW)
    scale(row.nnz - first, self.shrinkage, values + first)


cdef inline double _rarity(GradientSteps self, Py_ssize_t slot) noexcept nogil:
    return log(1 + self.rows_seen / (1 + self.standardizer.share(slot) * self.rows_seen))


cdef inline double _signed_root(double value) noexcept nogil:
    return copysign(sqrt(fabs(value)), value)


cdef inline Moments* _target(GradientSteps self, Py_ssize_t k) noexcept nogil:
    return <Moments*>&self.targets[k, 0]


cdef inline double _baseline(GradientSteps self, Py_ssize_t k) noexcept nogil:
    cdef const Moments* target = _target(self, k)
    if self.counts and target.weight > 0:
        return log(target.mean or 0.5 / target.weight)
    return target.mean


cdef inline void _start_scores(GradientSteps self, double* scores) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(self.n_columns):
        scores[k] = _baseline(self, k)
    self.intercepts.add_scores(0, 1, scores)


cdef void _observe_target(
    GradientSteps self, Py_ssize_t k, double y, double offset, double weight
) noexcept nogil:
    if not isnan(y):
        _target(self, k).weight *= self.forgetting
        y = y * exp(min(-offset, 30)) if self.counts else y - offset
        add_value(_target(self, k), y, weight)


cdef double _gauge(GradientSteps self, double* variance) noexcept nogil:
    cdef Py_ssize_t k, n = self.n_columns
    cdef double mean = 0, size = 0
    variance[0] = 0
    for k in range(n):
        if _target(self, k).weight > 0:
            variance[0] += _target(self, k).variance / n
            mean += exp(_baseline(self, k)) / n if self.counts else 0
            size += (<Scaled>self.loss).scales[k] / n if self.imbalance else 0
    if mean > 0:
        variance[0] = log(1 + variance[0] / mean / mean)
    variance[0] = variance[0] or self.noise or 1
    return 1 / mean if mean > 0 else self.imbalance * size or 1


cdef double _as_least_squares(GradientSteps self, const double* y, double share) noexcept nogil:
    """Put the gradient in the score's units, and return the loss's curvature in those."""
    cdef Py_ssize_t k, n = self.n_columns
    cdef double variance = 1, largest = 0, gain
    if not (self.counts or self.imbalance):
        return 1
    gain = _gauge(self, &variance)
    self.gain = (1 - share) * self.gain + share * gain
    if self.counts:
        self.loss.curve(n, &self.scores[0], y, &self.gradient[0], &self.curvatures[0])
        for k in range(n):
            largest = max(largest, self.curvatures[k])
    scale(n, gain, &self.gradient[0])
    return gain * largest if self.counts else 1


cdef void _set_unit(GradientSteps self, double square) noexcept nogil:
    """A large error lowers the rates no more than a few usual ones, or a rare flag would crawl."""
    cdef double variance = 1
    _gauge(self, &variance)
    cdef double unit = max(sqrt(variance) * sqrt(self.noise), square / LARGEST_SQUARE, 1e-200)
    self.table.unit = self.intercepts.unit = unit


cdef void _set_pace(GradientSteps self) noexcept nogil:
    cdef double error
    if self.pace:
        self.table.rate = self.pace * self.rate_multiplier / sqrt(1 + self.length)
        self.intercepts.rate = self.table.rate
    if self.table.total > 0 and (self.is_automatic or self.gain != self.table.strength):
        error = sqrt(self.noise / self.table.total) / self.gain
        self.table.tune(self.level * self.rare_feature_penalty * error, self.gain)


cdef inline double _factor(GradientSteps self, Py_ssize_t slot) noexcept nogil:
    cdef double factor = self.standardizer.factor(slot, self.standardize), squares, limit
    cdef const double* z = &self.table.table[slot, Z]
    if not self.is_adaptive:
        return factor
    factor *= sqrt(log(1.001 + self.standardizer.count(slot)))
    if self.regression and self.standardizer.is_centred(slot):
        factor /= self.rare_feature_penalty
    limit = (RELAX_AT * factor * self.table.automatic * self.gain * self.table.total) ** 2
    squares = z[0] * z[0] if self.n_columns == 1 else dot(self.n_columns, z, z) / self.n_columns
    return factor * max(limit / (limit + squares), MOST_RELAXED) if limit > 0 else factor


cdef double _tuning_step(GradientSteps self, double slope, double least) noexcept nogil:
    """AdaGrad's, for the log of a multiplier, given the slope of a row's loss in that log."""
    slope = min(max(slope, -1e6), 1e6)
    self.tuning_squares = self.forgetting * self.tuning_squares + slope * slope
    return -slope / sqrt(least + self.tuning_squares) if self.tuning_squares > 1e-12 else 0


cdef void _tune_rate(GradientSteps self, const double* scores, double weight) noexcept nogil:
    """The weights are in proportion to the multiplier."""
    cdef Py_ssize_t n = self.n_columns
    cdef double* terms = &self.shifts[0]
    memcpy(terms, scores, n * sizeof(double))
    self.intercepts.add_scores(0, -1, terms)
    cdef double step = _tuning_step(self, weight * dot(n, &self.gradient[0], terms), 1)
    self.rate_multiplier *= exp(MULTIPLIER_STEP * step)
    self.rate_multiplier = min(max(self.rate_multiplier, 1 / MOST_MULTIPLIER), MOST_MULTIPLIER)


cdef void _tune_rare_feature_penalty(GradientSteps self, double weight) noexcept nogil:
    cdef Py_ssize_t i, n = self.n_columns, first = self.standardizer.n_centred
    cdef double* shifts = &self.shifts[0]
    cdef double strength = self.table.strength, step
    cdef Row row = self.placed
    if first == row.nnz or not self.noise > 0:
        return
    memset(shifts, 0, n * sizeof(double))
    self.table.tune(self.table.automatic, NUDGE * strength)
    for i in range(first, row.nnz):
        self.table.add_scores(row.slots[i], row.values[i], shifts)
    self.table.tune(self.table.automatic, strength)
    for i in range(first, row.nnz):
        self.table.add_scores(row.slots[i], -row.values[i], shifts)
    step = _tuning_step(self, weight * dot(n, &self.gradient[0], shifts) / self.noise, 0)
    self.rare_feature_penalty *= exp(RARE_PENALTY_STEP * step)
    self.rare_feature_penalty = min(
        max(self.rare_feature_penalty, LEAST_RARE_PENALTY), MOST_RARE_PENALTY
    )
