"""From AD3's relaxation to whole assignments: rounding, and branch and bound."""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdlib cimport free
from libc.string cimport memset

from streamlearn.inference._memory cimport ensure

cdef double NEARLY_WHOLE = 1e-3
cdef double NEAR_MISS = 1e-2
cdef int MAX_SWEEPS = 10


@cython.final
cdef class Search:
    """Improves the incumbent of a graph that has been relaxed. Call `prepare` first."""

    def __init__(self, Graph graph):
        self.graph = graph

    def __dealloc__(self):
        free(self._branches)

    cdef int prepare(self) except -1 nogil:
        """List the factors of each coordinate."""
        cdef Py_ssize_t f, i, end = 0, n = self.graph.n_coordinates
        cdef Py_ssize_t n_ints = n + self.graph.n_links + 2 * self.graph.n_factors
        cdef Factor* factor
        ensure(&self._branches, &self._room, (n + 1) * sizeof(Branch) + n_ints * sizeof(int))
        self._first_factor = <int*>(self._branches + n + 1)
        self._factors = self._first_factor + n
        self._queue = self._factors + self.graph.n_links
        self._queued = self._queue + self.graph.n_factors
        for i in range(n):
            end += self.graph.coordinates[i].degree
            self._first_factor[i] = end
        for f in range(self.graph.n_factors - 1, -1, -1):
            factor = self.graph.factors + f
            for i in range(factor.first, factor.first + factor.size):
                self._first_factor[self.graph.links[i]] -= 1
                self._factors[self._first_factor[self.graph.links[i]]] = f
        self.nodes = 1
        return 0

    cdef int round_off(self) except -1 nogil:
        """Let each factor, breadth first, settle its fractional coordinates given the others.

        On a tree-shaped graph this breaks ties consistently, where a threshold would not.
        """
        cdef Py_ssize_t seed, i, j, coordinate, head = 0, tail = 0
        cdef Coordinate* z
        cdef Factor* factor
        cdef double* scores = self.graph.scores
        cdef double firm
        cdef bint is_open
        for i in range(self.graph.n_coordinates):
            z = self.graph.coordinates + i
            z.rounded = z.marginal > 0.5 if fabs(z.marginal - 0.5) > 0.5 - NEARLY_WHOLE else -1
        memset(self._queued, 0, self.graph.n_factors * sizeof(int))
        for seed in range(self.graph.n_factors):
            if not self._queued[seed]:
                self._queue[tail], self._queued[seed] = seed, True
                tail += 1
            while head < tail:
                factor = self.graph.factors + self._queue[head]
                head += 1
                firm, is_open = self.graph.scale, False
                for i in range(factor.size):
                    z = self.graph.coordinates + self.graph.links[factor.first + i]
                    scores[i] = self.graph.prices[factor.first + i]
                    scores[i] += 1e-4 * self.graph.scale * (z.marginal - 0.5)
                    firm += fabs(scores[i])
                    is_open |= z.rounded < 0
                if not is_open:
                    continue
                for i in range(factor.size):
                    z = self.graph.coordinates + self.graph.links[factor.first + i]
                    if z.rounded >= 0:
                        scores[i] = 1e6 * firm * (2 * z.rounded - 1)
                if factor.oracle(factor, scores, self.graph.best) == -INFINITY:
                    return 0
                for i in range(factor.size):
                    coordinate = self.graph.links[factor.first + i]
                    z = self.graph.coordinates + coordinate
                    if z.rounded >= 0:
                        continue
                    z.rounded = self.graph.best[i] == 1
                    if factor.kind == LINEAR and factor.numbers[2 + i] < 0:
                        z.rounded = self.graph.best[i] > 0  # the cheaper side of a partial flip
                    for j in range(z.degree):
                        j += self._first_factor[coordinate]
                        if not self._queued[self._factors[j]]:
                            self._queue[tail] = self._factors[j]
                            self._queued[self._factors[j]] = True
                            tail += 1
        return self.graph.offer_rounded()

    cdef int polish(self, const Py_ssize_t[::1] sizes) except -1 nogil:
        """Improve the incumbent one variable at a time. `sizes` has their numbers of states."""
        cdef Coordinate* z = self.graph.coordinates
        cdef Py_ssize_t _, v, i, first, state, held, n_states, is_binary
        cdef double best, total
        cdef bint has_moved = self.graph.value > -INFINITY
        for i in range(self.graph.n_coordinates):
            z[i].rounded = z[i].incumbent
        for _ in range(MAX_SWEEPS):
            if not has_moved:
                break
            first, has_moved = 0, False
            for v in range(sizes.shape[0]):
                n_states, is_binary, held = sizes[v], sizes[v] == 2, 0
                for state in range(is_binary, n_states):
                    held += state * z[first + state - is_binary].rounded
                i = first if is_binary else first + held
                if fabs(z[i].marginal - z[i].rounded) > NEARLY_WHOLE:
                    best = self._try_state(first, n_states, held)
                    for state in range(n_states):
                        total = self._try_state(first, n_states, state)
                        if total > best:
                            best, held, has_moved = total, state, True
                    self._try_state(first, n_states, held)
                first += n_states - is_binary
            self.graph.offer_rounded()
        return 0

    cdef double _try_state(
        self, Py_ssize_t first, Py_ssize_t size, Py_ssize_t state
    ) except? -1 nogil:
        """Round a variable to a state, and return the scores that depend on it."""
        cdef Coordinate* z = self.graph.coordinates + first
        cdef Py_ssize_t i, is_binary = size == 2
        cdef double total = 0
        for i in range(size - is_binary):
            z[i].rounded = i + is_binary == state
            total += z[i].score * z[i].rounded
            if not z[i].low <= z[i].rounded <= z[i].high:
                total = -INFINITY
        for i in range(self._first_factor[first], self._first_factor[first] + z.degree):
            total += self.graph.score_rounded(self.graph.factors + self._factors[i])
        return total

    cdef int prove_tie(self, Py_ssize_t max_rounds) except -1 nogil:
        """An incumbent just under the bound is probably the best, which more rounds will show."""
        cdef double bound = self.graph.bound
        if not self.graph.meets(bound) and self.graph.meets(bound - NEAR_MISS * self.graph.scale):
            self.graph.relax(max_rounds, 1e-10)
            self.graph.bound = min(bound, self.graph.bound)
        return 0

    cdef Py_ssize_t _nearest(self, double share) noexcept nogil:
        """The free coordinate whose marginal is nearest this share, preferring fractional ones."""
        cdef Py_ssize_t i, chosen = -1
        cdef double gap, least = INFINITY
        cdef Coordinate* z
        for i in range(self.graph.n_coordinates):
            z = self.graph.coordinates + i
            gap = fabs(z.marginal - 0.5)
            gap = 1 + gap if gap > 0.5 - NEARLY_WHOLE else fabs(z.marginal - share)
            if z.degree and z.low < z.high and gap < least:
                chosen, least = i, gap
        return chosen

    cdef int branch(
        self, Py_ssize_t max_nodes, Py_ssize_t max_rounds, double tolerance, bint any_will_do
    ) except -1 nogil:
        """Search depth first, each node starting from the last one's prices. Returns a `Status`.

        If any assignment will do, it dives for one, by turning on the likeliest coordinate.
        The graph's bound is left as the best over all that remains unexplored.
        """
        cdef Py_ssize_t i, coordinate, depth = 0
        cdef double bound = self.graph.bound, eta = self.graph.eta
        cdef Branch* branches = self._branches
        cdef Coordinate* z
        while True:
            coordinate = -1
            if bound > -INFINITY and not self.graph.meets(bound):
                coordinate = self._nearest(1 if any_will_do else 0.5)
            if coordinate >= 0:
                branches[depth] = Branch(coordinate, bound, False)
                depth += 1
                z = self.graph.coordinates + coordinate
                z.low = z.high = z.marginal > (NEARLY_WHOLE if any_will_do else 0.5)
            else:
                while depth and (
                    branches[depth - 1].is_last or self.graph.meets(branches[depth - 1].bound)
                ):
                    depth -= 1
                    z = self.graph.coordinates + branches[depth].coordinate
                    z.low, z.high = 0, 1
                if not depth:
                    self.graph.bound = self.graph.value
                    return INTEGRAL if self.graph.value > -INFINITY else INFEASIBLE
                branches[depth - 1].is_last = True
                z = self.graph.coordinates + branches[depth - 1].coordinate
                z.low = z.high = 1 - z.low
            bound = branches[depth - 1].bound
            if self.nodes >= max_nodes or (any_will_do and self.graph.value > -INFINITY):
                break
            self.nodes += 1
            self.graph.set_eta(eta)
            self.graph.relax(max_rounds, tolerance)
            if self.graph.bound > -INFINITY and not self.graph.meets(self.graph.bound):
                self.round_off()
                self.prove_tie(max_rounds)
            bound = min(bound, self.graph.bound)
        for i in range(depth):
            if not branches[i].is_last:
                bound = max(bound, branches[i].bound)
            z = self.graph.coordinates + branches[i].coordinate
            z.low, z.high = 0, 1
        self.graph.bound = max(bound, self.graph.value)
        return UNFINISHED
