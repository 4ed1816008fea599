# What a value far outside its feature's range does to the scores.

cdef double LEAD = 2  # nats, by which far rows must speak against a reading before the next is used
cdef double LARGEST_VOTE = 10, KEPT_VOTES = 0.98, KEPT_ROWS = 0.995  # at each far row of that side
cdef double SLOPE_ERRORS = 3  # standard errors, below which an effect's own slope counts as zero
cdef double DEVIATIONS = 13  # from a feature's median to its cuts, if it is normal
cdef Py_ssize_t MOST_EFFECTS = 2048, MOST_FITS = 1 << 18  # of all effects together; one a column


cdef enum:  # the readings of a far value, in order of preference
    LINE, CUT, OWN, N_READINGS


cdef struct Fit:
    # Weighted least squares of the term that would have explained a row, on the far value.
    double mass
    double value
    double term
    double value_squares
    double products
    double term_squares


cdef struct Effect:
    double count
    double owner  # twice the slot, plus one for the upper side
    double votes[N_READINGS]  # against each reading


cdef struct Cell:
    double value
    double cut
    double leverage  # the variance of the line's term, in that of a row's noise
    Py_ssize_t entry
    Py_ssize_t slot
    Py_ssize_t effect  # or -1
    bint is_high
    int reading


@cython.final
cdef class FarEffects(Part):
    """A far value may be a fraud, a large order or a fill value, and only the targets can tell.

    So each side of a feature has an *effect*, which keeps the score of three readings on its far
    rows: that the solver's line goes on, that it is flat beyond the cut, and that these rows have
    a level and a slope of their own. The first that is not clearly beaten is used.

    One far value could bend a regression's slope for good, so its solver sees NaN, and the term as
    an offset. A class's loss grows only linearly, and its solver sees the cut once two far rows
    have failed to beat it.
    """

    cdef public Py_ssize_t n_effects, n_columns, n_made
    cdef public double typical_loss
    cdef public int[:, ::1] effect_of
    cdef public double[:, ::1] effects
    cdef public double[:, :, ::1] fits
    cdef public int[::1] row_slots
    cdef public double[::1] row_values, base, scores, trial, gradient, curvatures, offsets, shares
    cdef public double[:, ::1] cells
    cdef Py_ssize_t n_cells

    FIELDS = (
        Integer("n_columns", high=1 << 24),
        Integer("n_effects", high=MOST_EFFECTS),
        Integer("n_made"),
        Real("typical_loss", 0),
        Axis("effects", "n_effects"),
        Axis("fitted", "n_columns"),
        Array("effects", ("effects", sizeof(Effect) // sizeof(double))),
        Array("fits", ("effects", "fitted", sizeof(Fit) // sizeof(double))),
        Array("effect_of", ("slots", 2), np.int32, low=0, high="n_effects"),  # from 1; 0 for none
        Array("row_slots", ("slots",), np.int32, stored=False, by_position=False),
        Array("row_values", ("slots",), stored=False, by_position=False),
        Array("cells", ("slots", sizeof(Cell) // sizeof(double)), stored=False, by_position=False),
        *[
            Array(name, ("fitted",), stored=False)
            for name in ("base", "scores", "trial", "gradient", "curvatures", "offsets")
        ],
        Array("shares", ("fitted",), fill=1, stored=False),
    )

    def __init__(self, Py_ssize_t width):
        self.allocate()
        self.grow("slots", width)

    cpdef int after_load(self, fields) except -1:
        owners = np.asarray(self.effects)[:, 1]
        sound = owners.min() >= 0 and owners.max() < 2 * self.effect_of.shape[0]
        fields.require(sound, "effects", "belong to no feature")
        return 0

    cdef int widen(self, Py_ssize_t n_columns) except -1:
        self.grow("fitted", n_columns, n_columns + n_columns // 4)
        self.n_columns = n_columns
        return 0

    cdef inline Py_ssize_t _most_effects(self) noexcept nogil:
        return max(min(MOST_EFFECTS, MOST_FITS // max(self.n_columns, 1)), 1)

    cdef inline Py_ssize_t room_needed(self, Py_ssize_t n_more) noexcept nogil:
        return min(self.n_effects + n_more, self._most_effects())

    cdef inline Cell* _cell(self, Py_ssize_t i) noexcept nogil:
        return <Cell*>&self.cells[i, 0]

    cdef inline Effect* _effect(self, Py_ssize_t effect) noexcept nogil:
        return <Effect*>&self.effects[effect, 0]

    # Predicting

    cdef Row split(self, FeatureRanges ranges, Row row, double n_rows, double slack) noexcept nogil:
        """The row with NaN for its far values, which are left in `cells`.

        Those within `slack` times the distance from the median to the cut are taken as they are.
        """
        cdef Py_ssize_t i, n_far = 0
        cdef Cell* cell
        cdef const Cuts* cuts
        row = ranges.cut(row)
        self.n_cells = 0
        for i in range(row.nnz):
            self.row_slots[i], self.row_values[i] = row.slots[i], row.values[i]
            if n_far == ranges.excesses.nnz:
                continue
            if row.slots[i] == ranges.excesses.slots[n_far]:
                cell, cuts = self._cell(self.n_cells), ranges.cuts_of(row.slots[i])
                cell.slot, cell.is_high = row.slots[i], ranges.excesses.values[n_far] > 0
                cell.entry, cell.cut = i, row.values[i]
                cell.value = cell.cut + ranges.excesses.values[n_far]
                n_far += 1
                if fabs(cell.value - cuts.median) <= slack * cuts.reach:
                    self.row_values[i] = cell.value
                    continue
                cell.effect = self.effect_of[cell.slot, cell.is_high] - 1
                cell.reading = LINE if cell.effect < 0 else _reading(self._effect(cell.effect))
                cell.leverage = min(DEVIATIONS * fabs(cell.value - cuts.median) / cuts.reach, 1e100)
                cell.leverage *= cell.leverage / max(n_rows, 1)
                self.row_values[i] = NAN
                self.n_cells += 1
        row.slots, row.values = &self.row_slots[0], &self.row_values[0]
        return row

    cdef void add_cell(
        self, Solver solver, const Cell* cell, int reading, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef double count = 0 if cell.effect < 0 else self._effect(cell.effect).count
        if reading != OWN:
            solver.add_term(cell.slot, cell.value if reading == LINE else cell.cut, scores)
        elif count > (0 if solver.regression else 1.5):  # one label says too little
            for k in range(self.n_columns):
                scores[k] += _fitted_term(<Fit*>&self.fits[cell.effect, k, 0], count, cell.value)

    cdef void add_cells(self, Solver solver, double* scores) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_cells):
            self.add_cell(solver, self._cell(i), self._cell(i).reading, scores)

    cdef double leverage(self) noexcept nogil:
        """The variance of the cells' terms, in that of a row's noise."""
        cdef Py_ssize_t i
        cdef double total = 0
        cdef const Cell* cell
        for i in range(self.n_cells):
            cell = self._cell(i)
            if cell.reading == LINE:
                total += cell.leverage
            elif cell.effect >= 0:
                total += 1 / max(self._effect(cell.effect).count, 1)
        return total

    # Learning

    cdef void observe_loss(
        self, Solver solver, const double* scores, const double* y
    ) noexcept nogil:
        """Of a row with no far value."""
        cdef double loss = min(self._loss(solver, scores, solver.targets_of_loss(y)), 1e100)
        self.typical_loss += min(8 * solver.recent_share(), 0.5) * (loss - self.typical_loss)

    cdef inline double _loss(
        self, Solver solver, const double* scores, const double* y
    ) noexcept nogil:
        cdef double loss = solver.loss.evaluate(
            self.n_columns, scores, y, &self.gradient[0], &self.shares[0]
        )
        return max(loss, 0) if loss < 1e300 else 1e300

    cdef double _total(self, Solver solver, const double* y) noexcept nogil:
        """Leave the row's `scores`, and return their loss."""
        memcpy(&self.scores[0], &self.base[0], self.n_columns * sizeof(double))
        self.add_cells(solver, &self.scores[0])
        return self._loss(solver, &self.scores[0], y)

    cdef double _try(
        self, Solver solver, const Cell* cell, int reading, const double* y
    ) noexcept nogil:
        """Leave in `trial` the `scores` with another reading of one cell, and return their loss."""
        cdef double* trial = &self.trial[0]
        memset(trial, 0, self.n_columns * sizeof(double))
        self.add_cell(solver, cell, cell.reading, trial)
        scale(self.n_columns, -1, trial)
        axpy(self.n_columns, 1, &self.scores[0], trial)
        self.add_cell(solver, cell, reading, trial)
        return self._loss(solver, trial, y)

    cdef double* _newton_steps(
        self, Solver solver, const double* scores, const double* y
    ) noexcept nogil:
        """After `_loss`, in place of its gradient. It leaves the `curvatures`."""
        cdef Py_ssize_t k
        cdef double* steps = &self.gradient[0]
        solver.loss.curve(self.n_columns, scores, y, steps, &self.curvatures[0])
        for k in range(self.n_columns):
            steps[k] = -steps[k] / self.curvatures[k] if self.curvatures[k] > 1e-200 else 0
        return steps

    cdef const double* learn(
        self, Solver solver, Row row, const double* y, double weight, bint has_room
    ) noexcept nogil:
        """Learn from the row just split, leave it ready for the solver, and return its offsets."""
        cdef Py_ssize_t i, n_own = 0
        solver.score(row, &self.base[0])
        y = solver.targets_of_loss(y)
        for i in range(self.n_cells if has_room else 0):
            self._enrol(self._cell(i))
        self._vote(solver, y)
        self._total(solver, y)
        self._set_offsets(solver, y)
        for i in range(self.n_cells):
            n_own += self._cell(i).reading == OWN
        for i in range(self.n_cells):
            if self._cell(i).effect >= 0:
                self._fit(solver, self._cell(i), y, weight, max(n_own, 1))
        return &self.offsets[0]

    cdef void _set_offsets(self, Solver solver, const double* y) noexcept nogil:
        """In a regression they also take up the row's error, as far as the terms are in doubt."""
        cdef Py_ssize_t i, k
        cdef double doubt = self.leverage()
        cdef const double* steps
        cdef const Cell* cell
        cdef bint is_untried
        memset(&self.offsets[0], 0, self.n_columns * sizeof(double))
        for i in range(self.n_cells):
            cell = self._cell(i)
            is_untried = cell.effect < 0 or self._effect(cell.effect).count < 1.5
            doubt = INFINITY if is_untried else doubt
            if solver.regression or cell.reading == OWN:
                self.add_cell(solver, cell, cell.reading, &self.offsets[0])
            elif not is_untried:
                self.row_values[cell.entry] = cell.cut
        if solver.regression:
            steps = self._newton_steps(solver, &self.scores[0], y)
            for k in range(self.n_columns):
                self.offsets[k] += (1 - 1 / (1 + doubt)) * steps[k]

    cdef void _enrol(self, Cell* cell) noexcept nogil:
        """Give a cell an effect if it has none. Past their limit, the oldest makes way."""
        cdef Py_ssize_t i, at = self.n_effects, owner
        if cell.effect >= 0:
            return
        if at >= self._most_effects():
            at = self.n_made % self.n_effects
            for i in range(self.n_cells):
                if self._cell(i).effect == at:
                    self._cell(i).effect = -1
            owner = <Py_ssize_t>self._effect(at).owner
            if self.effect_of[owner // 2, owner % 2] == at + 1:
                self.effect_of[owner // 2, owner % 2] = 0
        self.n_effects, self.n_made = max(self.n_effects, at + 1), self.n_made + 1
        memset(&self.fits[at, 0, 0], 0, self.n_columns * sizeof(Fit))
        memset(self._effect(at), 0, sizeof(Effect))
        self._effect(at).owner = 2 * cell.slot + cell.is_high
        cell.effect, self.effect_of[cell.slot, cell.is_high] = at, <int>at + 1

    cdef void _vote(self, Solver solver, const double* y) noexcept nogil:
        """Count each reading's loss against it, and leave each cell with the one that then leads.

        Among several false values no single change helps, so all are first read as their own.
        """
        cdef Py_ssize_t i
        cdef int r
        cdef double[N_READINGS] votes
        cdef double least, loss = self._total(solver, y)
        cdef Effect* effect
        memcpy(&self.trial[0], &self.base[0], self.n_columns * sizeof(double))
        for i in range(self.n_cells):
            self.add_cell(solver, self._cell(i), OWN, &self.trial[0])
        if self._loss(solver, &self.trial[0], y) < loss:
            for i in range(self.n_cells):
                self._cell(i).reading = OWN
            self._total(solver, y)
        for i in range(self.n_cells):
            if self._cell(i).effect < 0:
                continue
            effect = self._effect(self._cell(i).effect)
            for r in range(N_READINGS):
                loss = self._try(solver, self._cell(i), r, y)
                votes[r] = log(loss + self.typical_loss + 1e-300) if solver.regression else loss
            least = min(votes[LINE], votes[CUT], votes[OWN])
            for r in range(N_READINGS):
                effect.votes[r] = KEPT_VOTES * effect.votes[r] + min(votes[r] - least, LARGEST_VOTE)
        for i in range(self.n_cells):
            if self._cell(i).effect >= 0:
                self._cell(i).reading = _reading(self._effect(self._cell(i).effect))

    cdef void _fit(
        self, Solver solver, const Cell* cell, const double* y, double weight, Py_ssize_t n_sharing
    ) noexcept nogil:
        """The cell's own term, after its share of a Newton step, is one more point for its fits."""
        cdef Py_ssize_t k
        cdef double* terms = &self.trial[0]
        self._try(solver, cell, OWN, y)
        cdef const double* steps = self._newton_steps(solver, terms, y)
        memset(terms, 0, self.n_columns * sizeof(double))
        self.add_cell(solver, cell, OWN, terms)
        self._effect(cell.effect).count = KEPT_ROWS * self._effect(cell.effect).count + 1
        for k in range(self.n_columns):
            if self.curvatures[k] > 1e-200:
                _add_point(
                    <Fit*>&self.fits[cell.effect, k, 0], cell.value,
                    terms[k] + steps[k] / n_sharing, weight * self.curvatures[k],
                )


cdef inline int _reading(const Effect* effect) noexcept nogil:
    cdef double limit = min(effect.votes[LINE], effect.votes[CUT], effect.votes[OWN]) + LEAD
    return LINE if effect.votes[LINE] <= limit else CUT if effect.votes[CUT] <= limit else OWN


cdef inline void _add_point(Fit* fit, double value, double term, double mass) noexcept nogil:
    cdef double share = mass / (KEPT_ROWS * fit.mass + mass)
    cdef double across = value - fit.value, up = min(max(term, -1e100), 1e100) - fit.term
    fit.mass = KEPT_ROWS * fit.mass + mass
    fit.value += share * across
    fit.term += share * up
    fit.value_squares = (1 - share) * (fit.value_squares + share * across * across)
    fit.products = (1 - share) * (fit.products + share * across * up)
    fit.term_squares = (1 - share) * (fit.term_squares + share * up * up)


cdef inline double _fitted_term(const Fit* fit, double count, double value) noexcept nogil:
    """The slope, or else the level, is drawn to zero as far as it may be noise (Breiman, 1995)."""
    cdef double slope, explained, noise
    if count > 3.5 and fit.value_squares > 1e-20 * fit.value * fit.value:
        slope = fit.products / fit.value_squares
        explained = slope * fit.products
        noise = SLOPE_ERRORS * SLOPE_ERRORS * max(fit.term_squares - explained, 0) / (count - 2)
        if explained > noise:
            return fit.term + (1 - noise / explained) * slope * (value - fit.value)
    noise = fit.term_squares / max(count - 1, 1)
    return fit.term - noise / fit.term if fit.term * fit.term > noise else 0
