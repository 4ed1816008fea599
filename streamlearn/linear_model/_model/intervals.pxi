# Prediction intervals whose width follows the noise of the row at hand.

cdef double LINE_MEMORY = 1000  # rows
cdef double NARROWEST = 0.25  # of the mean error
cdef double LARGEST_EXCESS = 4, LARGEST_LOG = 3  # of an error over its expected size; of a factor


cdef struct Line:
    # The recent predictions' count, mean and variance; their errors' mean size; and the covariance.
    double count
    double centre
    double spread
    double size
    double trend


cdef extern from "streamlearn/linear_model/_model/noise.h" nogil:
    double sl_noise_score(
        Py_ssize_t n, const int* slots, const double* x, const double* evidence
    ) noexcept
    void sl_add_noise_row(
        Py_ssize_t n, const int* slots, const double* x, double excess, double* evidence
    ) noexcept


@cython.final
cdef class PredictionIntervals(Part):
    """Each error is recorded as a multiple of the size that was expected for its row.

    That size is a line in the prediction, as the noise of a demand is, times `exp(v · inputs)`.
    The weights v come from a gamma regression of the errors' sizes, and most stay zero.
    """

    cdef public Py_ssize_t n_targets
    cdef readonly Py_ssize_t slot_length
    cdef public double[:, ::1] lines
    cdef public double[:, :, ::1] evidence
    cdef list recorded
    cdef Py_ssize_t[::1] addresses

    FIELDS = (
        Integer("n_targets", high=1 << 24),
        Axis("bounded", "n_targets"),
        Array("lines", ("bounded", sizeof(Line) // sizeof(double))),
        Array("evidence", ("bounded", "slots", "slot_length")),
        Value("errors"),
    )

    def __init__(self, Py_ssize_t width, Py_ssize_t inputs_a_slot):
        self.recorded, self.slot_length = [], 2 * inputs_a_slot
        self.allocate()
        self.grow("slots", width)

    cpdef int widen(self, Py_ssize_t n_targets) except -1:
        self.grow("bounded", n_targets, n_targets + n_targets // 4)
        recorded = self.recorded + [Intervals() for _ in range(n_targets - len(self.recorded))]
        self.addresses = np.array([<Py_ssize_t><void*>own for own in recorded], np.intp)
        self.recorded, self.n_targets = recorded, n_targets
        return 0

    @property
    def errors(self):
        return {str(k): own.dump() for k, own in enumerate(self.recorded)}

    @errors.setter
    def errors(self, fields):
        fields.require(np.asarray(self.lines)[:, [0, 2, 3]].min() >= 0, "lines", "are negative")
        self.widen(self.n_targets)
        for k, own in enumerate(self.recorded):
            own.load(fields.section("errors").section(str(k)))

    cdef double _factor(self, Py_ssize_t k, Row inputs) noexcept nogil:
        cdef double total = sl_noise_score(
            inputs.nnz, inputs.slots, inputs.values, &self.evidence[k, 0, 0]
        )
        return exp(min(max(total, -LARGEST_LOG), LARGEST_LOG)) if total else 1

    cdef void record(self, Py_ssize_t k, Row inputs, double prediction, double y) noexcept nogil:
        """Take a prediction that was made before its row was learned."""
        cdef Line* line = <Line*>&self.lines[k, 0]
        cdef double error = (y - prediction) / self._factor(k, inputs)
        cdef double expected = _expected_size(line, prediction), share
        cdef double gap = prediction - line.centre, excess = fabs(error) - line.size
        if not isfinite(gap * gap + excess * excess):
            return
        if expected > 1e-100 * fabs(error):
            (<Intervals><void*>self.addresses[k]).record(error / expected)
            sl_add_noise_row(
                inputs.nnz, inputs.slots, inputs.values,
                min(fabs(error) / expected - 1, LARGEST_EXCESS), &self.evidence[k, 0, 0],
            )
        elif not error:
            (<Intervals><void*>self.addresses[k]).record(0)
        line.count += 1
        share = max(4 / (line.count + 3), 1 / LINE_MEMORY)
        line.centre += share * gap
        line.size += share * excess
        line.spread = (1 - share) * (line.spread + share * gap * gap)
        line.trend = (1 - share) * (line.trend + share * gap * excess)

    cdef void errors_at(
        self, Py_ssize_t k, Row inputs, double prediction, double confidence, double* ends
    ) noexcept nogil:
        """Write what the error of this prediction lies between."""
        cdef double size = _expected_size(<Line*>&self.lines[k, 0], prediction)
        size *= self._factor(k, inputs)
        (<Intervals><void*>self.addresses[k]).bounds(confidence, ends, ends + 1)
        if isfinite(ends[0]):
            ends[0], ends[1] = size * ends[0], size * ends[1]

    def pool(self, list copies):
        """Become the mean of these, each of which has the places of its slots and targets."""
        cdef PredictionIntervals other
        lines, evidence = np.asarray(self.lines), np.asarray(self.evidence)
        counts, sources = np.zeros((len(lines), 1)), [[] for _ in self.recorded]
        for other, slots, targets in copies:
            theirs, kept = np.asarray(other.lines)[:len(targets)], np.flatnonzero(slots >= 0)
            lines[targets] += theirs * theirs[:, :1]
            counts[targets] += theirs[:, :1]
            theirs = np.asarray(other.evidence)[:len(targets), kept]
            evidence[np.ix_(targets, slots[kept])] += theirs / len(copies)
            for k, own in zip(targets, other.recorded):
                sources[k].append(own)
        lines /= np.maximum(counts, 1)
        for own, theirs in zip(self.recorded, sources):
            own.pool(theirs)


cdef inline double _expected_size(const Line* line, double prediction) noexcept nogil:
    cdef double slope = line.trend / line.spread if line.spread > 0 else 0
    return max(line.size + slope * (prediction - line.centre), NARROWEST * line.size)
