# Following a stream that drifts, at the cost of a few products a row.

# What the corrections multiply the weight of earlier rows by, at each new one.
MEMORIES = 0.998, 0.99, 0.9
cdef double RECENT = 200  # rows, over which they are judged
# One must beat the fit to all rows by so many standard errors, and by this share of the usual loss
# besides. Without the second, a spell with no large claim would pass for a drift.
cdef double ERRORS = 1.5, LEAST_GAIN = 0.04
cdef double HARM = 1.1  # times the fit's recent loss, past which a correction begins again


@cython.final
cdef class Drift(Part):
    """Corrections to the fit, each of which takes a gradient step for each row, at its own rate.

    That is the least mean squares filter (Widrow and Hoff, 1960) in the standardised inputs, whose
    rate is one minus a memory. The step is implicit, so it never overshoots. Only inputs with a
    `pace` move, which keeps the fit's zeros. `memories.chosen` is 0 for no correction.
    """

    cdef public bint is_on, has_slopes, keeps_signs, of_means
    cdef public Selector memories
    cdef public double[:, :, ::1] weights
    cdef public double[:, ::1] intercepts
    cdef public double[::1] paces, rates, losses, direction

    FIELDS = (
        Child("memories"),
        Array("weights", (len(MEMORIES), "columns", "inputs")),
        Array("intercepts", (len(MEMORIES), "columns")),
        Array("paces", ("inputs",), low=0),
        Array("direction", ("inputs",), stored=False),
    )

    def __init__(self, *, bint is_on, bint has_slopes, bint keeps_signs, bint of_means):
        self.is_on, self.has_slopes = is_on, has_slopes
        self.keeps_signs, self.of_means = keeps_signs, of_means
        self.memories, self.losses = Selector(1 + len(MEMORIES)), np.zeros(1 + len(MEMORIES))
        self.rates = 1 - np.array(MEMORIES)
        self.allocate()

    cdef inline void add_scores(
        self, QuadraticSteps solver, Py_ssize_t memory, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(solver.n_columns):
            scores[k] += self.intercepts[memory, k]
            scores[k] += dot(solver._n_inputs(), &solver.gaps[0], &self.weights[memory, k, 0])

    cdef void learn(
        self, QuadraticSteps solver, double loss_of_fit, const double* y, double weight
    ) noexcept nogil:
        """Take the row that the solver has just placed, and to which it gave the scores `fit`."""
        cdef Py_ssize_t memory, k, n = solver._n_inputs()
        cdef double* scores = &solver.scores[0]
        cdef double* direction = &self.direction[0]
        cdef double length, stiffness, step
        sl_multiply(n, &solver.gaps[0], &self.paces[0], direction)
        length = 1 + dot(n, direction, &solver.gaps[0])
        self.losses[0] = loss_of_fit
        for memory in range(self.rates.shape[0]):
            memcpy(scores, &solver.fit[0], solver.n_columns * sizeof(double))
            self.add_scores(solver, memory, scores)
            self.losses[memory + 1] = solver._loss_of(scores, y)
            solver.loss.curve(
                solver.n_columns, scores, y, &solver.gradient[0], &solver.curvatures[0]
            )
            for k in range(solver.n_columns):
                stiffness = _mean_curvature(solver, k) / (weight * self.rates[memory])
                stiffness += solver.curvatures[k] * length
                step = -solver.gradient[k] / stiffness if stiffness > 0 else 0
                self.intercepts[memory, k] += step
                axpy(n, step, direction, &self.weights[memory, k, 0])
                if self.keeps_signs:
                    _keep_signs(
                        n, &solver.weights[solver.strengths.chosen, k, 0],
                        &self.weights[memory, k, 0],
                    )
        cdef double span = min(1 + solver.n_rows / 4.0, RECENT)
        cdef double usual = max(solver.typical_loss, _implied_loss(solver) if self.of_means else 0)
        self.memories.record(&self.losses[0], weight, 1 - 1 / span)
        for memory in range(self.rates.shape[0]):
            if self.memories.losses[memory + 1] > HARM * self.memories.losses[0]:
                self._begin_again(memory, solver.n_columns, n)
        self.memories.chosen = 0 if solver.is_sorted else self.memories._winner(
            ERRORS, ERRORS, LEAST_GAIN * span * usual
        )

    def follow(
        self, QuadraticSteps solver, const double[:, :] weights, const double[:] intercepts,
        const double[:, :] used, const double[:] centres, const double[:] gains,
        const double[:] curvatures,
    ):
        """Before the solver moves to this fit, give up what the fit has caught up with.

        An input goes on drifting if it is `used`, or if its correction is well above its noise.
        """
        cdef Py_ssize_t j, k, n = solver._n_inputs()
        cdef double noise
        cdef bint moves
        if not self.is_on:
            return
        for k in range(solver.n_columns):
            _give_up(self, solver, k, weights[k], intercepts[k], centres, gains)
        for j in range(n):
            moves = False
            for k in range(solver.n_columns if self.has_slopes else 0):
                noise = sqrt(self.rates[0] * solver.noise[k]) * _reciprocal(curvatures[k])
                moves |= used[k, j] != 0 or fabs(self.weights[0, k, j]) > 3 * noise * gains[j]
            self.paces[j] = gains[j] * gains[j] * moves
            for k in range(solver.n_columns):
                _restrict(self, k, j, weights[k, j], moves)

    cdef void _begin_again(
        self, Py_ssize_t memory, Py_ssize_t n_columns, Py_ssize_t n
    ) noexcept nogil:
        """Have a correction be none, and stand where the fit does."""
        cdef Py_ssize_t k
        for k in range(n_columns):
            self.intercepts[memory, k] = 0
            memset(&self.weights[memory, k, 0], 0, n * sizeof(double))
        self.memories.losses[memory + 1] = self.memories.losses[0]
        self.memories.spreads[memory + 1, 0] = 0

    cpdef int after_load(self, fields) except -1:
        self.memories.chosen *= self.is_on
        return 0


cdef void _give_up(
    Drift self, QuadraticSteps solver, Py_ssize_t k, const double[:] weights, double intercept,
    const double[:] centres, const double[:] gains,
) noexcept nogil:
    """Take from a column's corrections as much of the fit's change as goes their way."""
    cdef Py_ssize_t memory, j, n = solver._n_inputs(), chosen = solver.strengths.chosen
    cdef const double* before = &solver.weights[chosen, k, 0]
    cdef double* change = &self.direction[0]
    cdef double* slopes
    cdef double risen, level, along, length, scaled
    for memory in range(self.rates.shape[0]):
        slopes, level = &self.weights[memory, k, 0], self.intercepts[memory, k]
        risen, along, length = intercept - solver.intercepts[chosen, k], 0, 0
        for j in range(n):
            risen -= before[j] * (centres[j] - solver.centres[j])
            level += slopes[j] * (centres[j] - solver.centres[j])
            change[j] = weights[j] - before[j]
            scaled = change[j] * _reciprocal(gains[j]) ** 2
            along += slopes[j] * scaled
            length += change[j] * scaled
        axpy(n, -_share(along, length), change, slopes)
        self.intercepts[memory, k] = level - _share(level * risen, risen * risen) * risen


cdef inline double _share(double part, double whole) noexcept nogil:
    return min(max(part * _reciprocal(whole), 0), 1)


cdef inline double _reciprocal(double value) noexcept nogil:
    return 1 / value if value > 1e-300 else 0


cdef inline void _restrict(
    Drift self, Py_ssize_t k, Py_ssize_t j, double weight, bint moves
) noexcept nogil:
    cdef Py_ssize_t memory
    for memory in range(self.rates.shape[0]):
        if self.keeps_signs:
            _keep_signs(1, &weight, &self.weights[memory, k, j])
        self.weights[memory, k, j] *= moves


cdef double LEAST_CLASS_CURVATURE = 0.1


cdef inline double _mean_curvature(QuadraticSteps solver, Py_ssize_t k) noexcept nogil:
    cdef double total = solver.targets[0 if solver.exclusive else k, 0]
    cdef double curvature = solver.masses[k] / total if total > 0 else 0
    return curvature if solver.regression else max(curvature, LEAST_CLASS_CURVATURE)


cdef inline double _implied_loss(QuadraticSteps solver) noexcept nogil:
    """By the errors of a mean, which count a large claim in full, as `typical_loss` does not."""
    cdef Py_ssize_t k
    cdef double curvature, noise, total = 0
    for k in range(solver.n_columns):
        noise = min(solver.noise[k], (<Target*>&solver.targets[k, 0]).moments.variance)
        if (curvature := _mean_curvature(solver, k)) > 0:
            total += solver.loss_shares[k] * noise / (2 * curvature)
    return total


cdef void _keep_signs(Py_ssize_t n, const double* weights, double* corrections) noexcept nogil:
    """A corrected weight may reach zero, but no further, so that a constraint on signs holds."""
    cdef Py_ssize_t j
    for j in range(n):
        if weights[j] * (weights[j] + corrections[j]) <= 0:
            corrections[j] = -weights[j]
