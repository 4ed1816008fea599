"""Alternating directions dual decomposition (Martins, Figueiredo, Aguiar, Smith and Xing, 2015).

It maximises the scores of 0/1 coordinates and of factors, where each factor holds a distribution
over its configurations and all agree on the coordinates' marginals. A link's price is its share
of the coordinate's score plus its Lagrange multiplier.

A round of AD3 is a Douglas-Rachford step on marginal - price / eta. Here the steps are reflected
and drawn towards an anchor that is renewed in epochs (restarted Halpern iteration; Lu and Yang,
2024), which has the same fixed points and reaches them in several times fewer rounds.
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdlib cimport free
from libc.string cimport memset

from streamlearn.inference._memory cimport ensure, hear_signals

cdef enum:
    SHORTEST_EPOCH = 10
    ADAPTIVE_ROUNDS = 5000  # eta is then frozen, as the proof of convergence needs
    PATIENCE = 8  # a working set that has lasted this long asks its oracle only this often
    SIGNAL_EFFORT = 1 << 22

# A score that outweighs any of a factor's own, to ask its oracle about feasibility alone.
cdef double OVERRIDING = 1e150
cdef double UNCHANGED = 1e-12
cdef double GAP = 1e-7
# An epoch ends when the residual falls to this share, or when it is this share of all rounds.
cdef double EPOCH_SHARE = 0.2


cdef inline double _worth(const Coordinate* z, double state) noexcept nogil:
    """Totals count from each coordinate's better state, so that a huge score swamps no others."""
    return z.score * (state - (z.score > 0))


cdef inline Py_ssize_t _effort_of(const Factor* factor) noexcept nogil:
    return factor.size + factor.room // sizeof(double) + factor.active.count * factor.active.count


@cython.final
cdef class Graph:
    """A reusable factor graph: add coordinates and factors, then `start`, then `relax`."""

    def __cinit__(self):
        self.inner_steps = 10

    def __dealloc__(self):
        cdef Py_ssize_t f
        for f in range(self._n_factors_made):
            free(self.factors[f].numbers)
            release(&self.factors[f].active)
        free(self.factors)
        free(self.coordinates)
        free(self.links)
        free(self.prices)

    cdef void clear(self) noexcept nogil:
        self.n_coordinates = self.n_factors = self.n_links = 0

    cdef Py_ssize_t add_coordinate(self, double score) except -1 nogil:
        cdef Py_ssize_t i = self.n_coordinates
        ensure(&self.coordinates, &self._coordinates_room, (i + 1) * sizeof(Coordinate))
        memset(self.coordinates + i, 0, sizeof(Coordinate))
        self.coordinates[i].score, self.coordinates[i].high = score, 1
        self.n_coordinates += 1
        return i

    cdef Factor* add_factor(self, Kind kind, Oracle oracle, Py_ssize_t n_numbers) except NULL nogil:
        """Begin a factor. The caller fills its numbers, and links it before adding another."""
        ensure(&self.factors, &self._factors_room, (self.n_factors + 1) * sizeof(Factor))
        cdef Factor* factor = self.factors + self.n_factors
        if self.n_factors == self._n_factors_made:
            memset(factor, 0, sizeof(Factor))
            self._n_factors_made += 1
        ensure(&factor.numbers, &factor.room, n_numbers * sizeof(double))
        factor.kind, factor.oracle, factor.first, factor.size = kind, oracle, self.n_links, 0
        self.n_factors += 1
        return factor

    cdef int link(self, Py_ssize_t coordinate) except -1 nogil:
        ensure(&self.links, &self._links_room, (self.n_links + 1) * sizeof(int))
        self.links[self.n_links] = coordinate
        self.n_links += 1
        self.factors[self.n_factors - 1].size += 1
        self.coordinates[coordinate].degree += 1
        return 0

    cdef int start(self, double scale) except -1 nogil:
        """Forget any earlier solution. `scale` is the size of a typical score."""
        cdef Py_ssize_t i, n = self.n_links, widest = 1
        cdef Coordinate* z
        for i in range(self.n_factors):
            widest = max(widest, self.factors[i].size)
            self.factors[i].active.size = self.factors[i].size
            self.factors[i].active.count = self.factors[i].active.age = 0
        ensure(&self.prices, &self._prices_room, (4 * n + 2 * widest) * sizeof(double))
        self.local, self.inputs = self.prices + n, self.prices + 2 * n
        self.anchors, self.scores = self.prices + 3 * n, self.prices + 4 * n
        self.best = self.scores + widest
        memset(self.inputs, 0, n * sizeof(double))
        for i in range(self.n_coordinates):
            z = self.coordinates + i
            z.share = 1.0 / z.degree if z.degree else 0
            z.marginal = clip(0.5 if z.degree else z.score > 0, z.low, z.high)
        for i in range(n):
            z = self.coordinates + self.links[i]
            self.prices[i] = clip(z.score * z.share, -1e3 * scale, 1e3 * scale)
        self.scale = scale
        self.set_eta(0.3 * scale)
        self.value, self.rounds = -INFINITY, 0
        return 0

    cdef int relax(self, Py_ssize_t max_rounds, double tolerance) except -1 nogil:
        """Go on from the current prices, and return a `Status`. `bound` holds whatever it is."""
        cdef Py_ssize_t done, age = 0
        cdef double residual, opening = 0
        cdef bint converged, stalled, is_thorough, is_close = False
        self.bound = INFINITY
        for done in range(1, max_rounds + 1):
            self.rounds += 1
            self._spend(self.n_links)
            is_thorough = done <= PATIENCE or done % PATIENCE == 0 or is_close
            if not self._solve_factors(is_thorough):
                self.bound = -INFINITY
                return INFEASIBLE
            residual = self._disagreement()
            if age == 0:
                opening = residual
                self._drop_anchor()
            age += 1
            is_close = residual * max(1, self.eta / self.scale) < tolerance
            converged = is_close and is_thorough
            stalled = age >= max(SHORTEST_EPOCH, EPOCH_SHARE * done)
            if not (converged or stalled or residual < EPOCH_SHARE * opening or done == max_rounds):
                self._agree(2, 1.0 / (age + 1))
                continue
            self._agree(1, 0)
            age = 0
            self.bound = min(self.bound, self._dual())
            if self.bound == -INFINITY or (2 * residual > opening and self._is_refuted()):
                self.bound = -INFINITY
                return INFEASIBLE
            self._offer_if_clear()
            if self.meets(self.bound):
                return INTEGRAL
            if converged:
                return FRACTIONAL
            if done < ADAPTIVE_ROUNDS:
                self._rebalance()
        return UNFINISHED

    cdef void set_eta(self, double eta) noexcept nogil:
        """Set the penalty on disagreement."""
        cdef Py_ssize_t f
        self.eta = clip(eta, 1e-6 * self.scale, 1e12 * self.scale)
        for f in range(self.n_factors):
            self.factors[f].active.settled = False

    cdef bint meets(self, double bound) noexcept nogil:
        """Whether nothing under this bound can beat the incumbent, up to rounding."""
        return bound - self.value <= GAP * self.scale + 1e-13 * fabs(bound)

    cdef int _solve_factors(self, bint is_thorough) except -1 nogil:
        """Move each factor's marginals towards the consensus. Zero if one forbids everything.

        Only a thorough round, in which every oracle is asked, can show convergence.
        """
        cdef double step = 1 / self.eta, change, a
        cdef const Coordinate* z = self.coordinates
        cdef const int* links = self.links
        cdef const double* prices = self.prices
        cdef Factor* factor
        cdef Py_ssize_t f, i
        for f in range(self.n_factors):
            factor = self.factors + f
            i = factor.first
            if factor.kind == PAIR:
                project_on_pair(
                    factor.numbers, step, z[links[i]].marginal + step * prices[i],
                    z[links[i + 1]].marginal + step * prices[i + 1], self.local + i,
                )
                continue
            change = 0
            for i in range(factor.first, factor.first + factor.size):
                a = z[links[i]].marginal + step * prices[i]
                change += fabs(a - self.inputs[i])
                self.inputs[i] = a
            if factor.active.settled and change < UNCHANGED:
                continue
            if factor.kind == LINEAR:
                project_on_range(factor, self.inputs + factor.first, self.local + factor.first)
                factor.active.settled = True
            elif not self._solve_generic(factor, is_thorough):
                return 0
        return 1

    cdef int _solve_generic(self, Factor* factor, bint is_thorough) except -1 nogil:
        """The active-set method: add the oracle's answer for as long as it is an improvement."""
        cdef const double* a = self.inputs + factor.first
        cdef double* u = self.local + factor.first
        cdef double own, gain, level = 0, step = 1 / self.eta
        cdef Py_ssize_t i, attempt
        cdef bint is_trusted
        factor.active.settled = False
        for attempt in range(self.inner_steps + 1):
            if factor.active.count:
                reweigh(&factor.active, a, step, u)
                is_trusted = factor.active.age > PATIENCE and not is_thorough
                if is_trusted or attempt == self.inner_steps:
                    break
                level = level_of(&factor.active, a, step, u)
            for i in range(factor.size):
                self.scores[i] = self.eta * (a[i] - (u[i] if factor.active.count else 0.5))
            self._spend(_effort_of(factor))
            own = factor.oracle(factor, self.scores, self.best)
            if own == -INFINITY:
                return 0
            gain = own
            for i in range(factor.size):
                gain += self.scores[i] * self.best[i]
            if factor.active.count and step * gain <= level + 1e-10 + 1e-14 * fabs(level):
                factor.active.settled = True
                break
            admit(&factor.active, self.best, own)
        return 1

    cdef double _disagreement(self) noexcept nogil:
        """The root mean square gap between the factors and the consensus that they were given."""
        cdef double gap, total = 0
        cdef Py_ssize_t i
        for i in range(self.n_links):
            gap = self.local[i] - self.coordinates[self.links[i]].marginal
            total += gap * gap
        return sqrt(total / max(self.n_links, 1))

    cdef void _agree(self, double stride, double drag) noexcept nogil:
        """Update the consensus and the prices. A stride of 1 with no drag is plain AD3."""
        cdef double eta = self.eta, step = 1 / eta, point
        cdef Coordinate* coordinates = self.coordinates
        cdef double* prices = self.prices
        cdef Coordinate* z
        cdef Py_ssize_t i
        for i in range(self.n_coordinates):
            coordinates[i].pull = step * coordinates[i].score
        for i in range(self.n_links):
            z = coordinates + self.links[i]
            point = z.marginal - step * prices[i] + stride * (self.local[i] - z.marginal)
            prices[i] = point = point + drag * (self.anchors[i] - point)
            z.pull += point
        for i in range(self.n_coordinates):
            z = coordinates + i
            z.marginal = clip(z.pull * z.share if z.degree else z.score > 0, z.low, z.high)
        for i in range(self.n_links):
            prices[i] = eta * (coordinates[self.links[i]].marginal - prices[i])

    cdef void _drop_anchor(self) noexcept nogil:
        cdef double step = 1 / self.eta
        cdef Py_ssize_t i
        for i in range(self.n_coordinates):
            self.coordinates[i].anchor = self.coordinates[i].marginal
        for i in range(self.n_links):
            self.anchors[i] = self.coordinates[self.links[i]].marginal - step * self.prices[i]

    cdef void _rebalance(self) noexcept nogil:
        """Move eta towards the ratio of how far the prices and the consensus went in this epoch."""
        cdef double step = 1 / self.eta, primal = 1e-24, dual = 1e-24
        cdef Coordinate* z
        cdef Py_ssize_t i
        for i in range(self.n_links):
            z = self.coordinates + self.links[i]
            primal += (z.marginal - z.anchor) ** 2
            dual += (step * self.prices[i] - z.anchor + self.anchors[i]) ** 2
        self.set_eta(self.eta * clip(sqrt(sqrt(dual / primal)), 0.5, 2))

    cdef double _dual(self) except? -1 nogil:
        """The best total if factors and coordinates need not agree: a bound, at any prices."""
        cdef double total = 0
        cdef Factor* factor
        cdef Coordinate* z
        cdef Py_ssize_t f, i
        for i in range(self.n_coordinates):
            self.coordinates[i].pull = 0
        for f in range(self.n_factors):
            factor = self.factors + f
            self._spend(_effort_of(factor))
            total += factor.oracle(factor, self.prices + factor.first, self.best)
            if total == -INFINITY:
                return total
            for i in range(factor.size):
                total += self.prices[factor.first + i] * self.best[i]
                self.coordinates[self.links[factor.first + i]].pull -= self.prices[factor.first + i]
        for i in range(self.n_coordinates):
            z = self.coordinates + i
            total += max(_worth(z, z.low) + z.pull * z.low, _worth(z, z.high) + z.pull * z.high)
        return total

    cdef int _is_refuted(self) except -1 nogil:
        """Whether the disagreement is a direction in which the bound falls for ever (Farkas)."""
        cdef double gap, slope = 0, size = 0
        cdef Factor* factor
        cdef Coordinate* z
        cdef Py_ssize_t f, i
        for i in range(self.n_coordinates):
            self.coordinates[i].pull = 0
        for f in range(self.n_factors):
            factor = self.factors + f
            for i in range(factor.size):
                z = self.coordinates + self.links[factor.first + i]
                gap = z.marginal - self.local[factor.first + i]
                gap *= fabs(gap) > UNCHANGED
                self.scores[i] = OVERRIDING * gap
                z.pull -= gap
                size += fabs(gap)
            self._spend(_effort_of(factor))
            factor.oracle(factor, self.scores, self.best)
            for i in range(factor.size):
                slope += self.scores[i] * self.best[i] / OVERRIDING
        for i in range(self.n_coordinates):
            z = self.coordinates + i
            slope += max(z.pull * z.low, z.pull * z.high)
        return slope < -1e-9 * size

    cdef int _offer_if_clear(self) except -1 nogil:
        cdef Coordinate* z
        cdef Py_ssize_t i
        for i in range(self.n_coordinates):
            z = self.coordinates + i
            if fabs(z.marginal - 0.5) < 0.01:
                return 0
            z.rounded = z.marginal > 0.5
        return self.offer_rounded()

    cdef double score_rounded(self, Factor* factor) except? -1 nogil:
        """A factor's own score for the `rounded` assignment, or -inf if it forbids that."""
        cdef const int* links = self.links + factor.first
        cdef const Coordinate* z = self.coordinates
        cdef Py_ssize_t i
        cdef double own
        if factor.kind == PAIR:
            return factor.numbers[2 * z[links[0]].rounded + z[links[1]].rounded]
        for i in range(factor.size):
            self.scores[i] = OVERRIDING * (2 * z[links[i]].rounded - 1)
        self._spend(_effort_of(factor))
        own = factor.oracle(factor, self.scores, self.best)
        for i in range(factor.size):
            if self.best[i] != z[links[i]].rounded:
                return -INFINITY
        return own

    cdef int offer_rounded(self) except -1 nogil:
        """Make the `rounded` assignment the incumbent, if it is allowed and scores more."""
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.n_factors):
            total += self.score_rounded(self.factors + i)
            if total == -INFINITY:
                return 0
        for i in range(self.n_coordinates):
            total += _worth(self.coordinates + i, self.coordinates[i].rounded)
        if total > self.value:
            self.value = total
            for i in range(self.n_coordinates):
                self.coordinates[i].incumbent = self.coordinates[i].rounded
        return 0

    cdef inline int _spend(self, Py_ssize_t effort) except -1 nogil:
        """Count work, and listen for Ctrl-C every so often."""
        self._effort += effort
        if self._effort > SIGNAL_EFFORT:
            self._effort = 0
            if self.interruptible:
                hear_signals()
        return 0
