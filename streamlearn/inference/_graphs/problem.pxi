"""Turns variables of any number of states, and the factors over them, into AD3's coordinates."""

cimport cython
from libc.math cimport INFINITY, fabs

import numpy as np

from streamlearn._core.values import LARGEST

# The closed form for a pair takes differences of its scores, which huge ones would ruin.
cdef double LARGEST_IN_PAIR = 1e8
# A node of the search needs only a rough bound.
cdef double NODE_TOLERANCE = 1e-4
cdef Py_ssize_t ROUNDS_A_NODE = 300
STATUSES = {
    INTEGRAL: "integral", FRACTIONAL: "fractional", INFEASIBLE: "infeasible",
    UNFINISHED: "unfinished",
}


def are_scores(const double[::1] values):
    """Whether each is -inf or of a size that cannot overflow a sum."""
    cdef double largest = LARGEST
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        if not (fabs(values[i]) <= largest or values[i] == -INFINITY):
            return False
    return True


cdef double _ask_python(Factor* factor, const double* scores, double* best) except? -1 nogil:
    cdef Py_ssize_t i
    with gil:
        chosen, own = (<object>factor.context)([scores[i] for i in range(factor.size)])
        for i in range(factor.size):
            best[i] = chosen[i]
        return own


@cython.final
cdef class Problem:
    """One solve of a checked graph. `scores` holds those of every variable, end to end."""

    cdef Graph graph
    cdef const Py_ssize_t[::1] sizes
    cdef Py_ssize_t[::1] firsts
    cdef list oracles
    cdef double offset
    cdef bint is_void

    def __init__(self, const double[::1] scores, const Py_ssize_t[::1] sizes):
        cdef Py_ssize_t v, k, i, start = 0
        cdef double top
        self.graph, self.sizes, self.oracles = Graph(), sizes, []
        self.graph.interruptible = True
        self.firsts = np.zeros(sizes.shape[0], np.intp)
        for v in range(sizes.shape[0]):
            self.firsts[v] = self.graph.n_coordinates
            top = -INFINITY
            for k in range(start, start + sizes[v]):
                top = max(top, scores[k])
            self.is_void |= top == -INFINITY
            self.offset += top
            if sizes[v] == 2 and scores[start] > -INFINITY:
                top = scores[start]
            for k in range(start + (sizes[v] == 2), start + sizes[v]):
                i = self.graph.add_coordinate(scores[k] - top if scores[k] > -INFINITY else 0)
                self.graph.coordinates[i].high = scores[k] > -INFINITY
                self.graph.coordinates[i].low = sizes[v] == 2 and scores[start] == -INFINITY
            start += sizes[v]

    cdef int _link(self, variables) except -1:
        cdef Py_ssize_t v, k
        for v in variables:
            for k in range(self.sizes[v] - (self.sizes[v] == 2)):
                self.graph.link(self.firsts[v] + k)
        return 0

    def add_table(self, tuple variables, const double[::1] table):
        cdef Py_ssize_t i, n = table.shape[0], n_axes = len(variables)
        cdef bint is_pair = n == 4 and n_axes == 2
        cdef Factor* factor = self.graph.add_factor(GENERIC, best_in_table, n + n_axes + 1)
        for i in range(n):
            factor.numbers[i] = table[i]
            is_pair &= fabs(table[i]) < LARGEST_IN_PAIR
        for i in range(n_axes):
            factor.numbers[n + i] = self.sizes[<Py_ssize_t>variables[i]]
            is_pair &= factor.numbers[n + i] == 2
        factor.numbers[n + n_axes], factor.tag = 0, n
        if is_pair:
            factor.kind, factor.oracle = PAIR, best_in_pair
        self._link(variables)

    def add_range(self, tuple variables, costs, double low, double high):
        cdef Py_ssize_t i
        cdef Factor* factor = self.graph.add_factor(LINEAR, best_in_range, 2 + 3 * len(costs))
        factor.numbers[0], factor.numbers[1] = low, high
        for i in range(len(costs)):
            factor.numbers[2 + i] = costs[i]
        self._link(variables)

    def add_oracle(self, tuple variables, oracle):
        self.oracles.append(oracle)
        self.graph.add_factor(GENERIC, _ask_python, 0).context = <void*>oracle
        self._link(variables)

    def solve(
        self, bint exact, double scale, Py_ssize_t max_rounds, Py_ssize_t max_nodes,
        double tolerance,
    ):
        """The fields of a `Solution`, with the marginals end to end. 0 nodes is the default."""
        cdef Graph graph = self.graph
        cdef Search search = Search(graph)
        cdef Py_ssize_t v
        cdef int outcome, status = INFEASIBLE
        for v in range(self.sizes.shape[0]):
            if self.sizes[v] != 2 and not graph.coordinates[self.firsts[v]].degree:
                self.add_range((v,), [1] * self.sizes[v], 1, 1)
        max_nodes = max_nodes or max(1000, min(100_000, 2_000_000 // (graph.n_links + 1)))
        if not self.is_void:
            with nogil:
                graph.start(scale)
                search.prepare()
                status = graph.relax(max_rounds, tolerance)
                if status == FRACTIONAL or status == UNFINISHED:
                    search.round_off()
                    search.polish(self.sizes)
                    if status == FRACTIONAL:
                        search.prove_tie(min(max_rounds, ROUNDS_A_NODE))
                    if graph.bound == -INFINITY:
                        status = INFEASIBLE
                    elif graph.meets(graph.bound):
                        status = INTEGRAL
        marginals = self._by_state(False)
        if status != INFEASIBLE and status != INTEGRAL and (exact or graph.value == -INFINITY):
            bound = graph.bound
            with nogil:
                outcome = search.branch(
                    max_nodes, min(max_rounds, ROUNDS_A_NODE), max(tolerance, NODE_TOLERANCE),
                    not exact,
                )
            if exact or graph.value == -INFINITY:
                status = outcome
            else:
                graph.bound = bound
                status = INTEGRAL if graph.meets(bound) else status
        if status == INFEASIBLE:
            return None, -INFINITY, -INFINITY, None, STATUSES[status], graph.rounds, search.nodes
        chosen, states = self._by_state(True), None
        if graph.value > -INFINITY:
            states = (np.flatnonzero(chosen) - np.cumsum(self.sizes) + self.sizes).tolist()
        return (
            states,
            graph.value + self.offset,
            max(graph.bound, graph.value) + self.offset,
            chosen if status == INTEGRAL else marginals,
            STATUSES[status],
            graph.rounds,
            search.nodes,
        )

    cdef object _by_state(self, bint of_incumbent):
        cdef double[::1] shares = np.zeros(np.sum(self.sizes))
        cdef Py_ssize_t v, k, i, end = 0
        cdef bint is_binary
        for v in range(self.sizes.shape[0]):
            is_binary = self.sizes[v] == 2
            for k in range(is_binary, self.sizes[v]):
                i = self.firsts[v] + k - is_binary
                if of_incumbent:
                    shares[end + k] = self.graph.coordinates[i].incumbent
                else:
                    shares[end + k] = self.graph.coordinates[i].marginal
            if is_binary:
                shares[end] = 1 - shares[end + 1]
            end += self.sizes[v]
        return np.asarray(shares)
