"""Second-order parsing by AD3 (Martins, Almeida and Smith, 2013).

There is a coordinate for each arc that survived pruning. One factor makes them a tree. Each word
has a head automaton on either side, which scores its children in order, given its own head.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdlib cimport free
from libc.string cimport memset

from streamlearn.inference._graphs.kernels cimport GENERIC, INTEGRAL, Factor, Graph
from streamlearn.inference._memory cimport ensure
from streamlearn.inference._tree cimport SpanningTree

cdef double TOLERANCE = 1e-3
cdef double SLIGHT = 0.01  # a smaller slope is the noise of an unfinished relaxation


cdef struct Automaton:
    # A view of a factor, whose links are the arcs into the head and then those out of it.
    int n_heads
    int n_children
    double* siblings      # [next, previous]; previous 0 is the start, and next n_children the end
    double* grandparents  # [head, child]
    double* totals        # room for one pass


cdef struct Arc:
    int head
    int word


cdef inline Automaton _view(const Factor* factor) noexcept nogil:
    cdef int n = factor.size - factor.tag
    cdef double* grandparents = factor.numbers + (n + 1) * (n + 1)
    return Automaton(factor.tag, n, factor.numbers, grandparents, grandparents + factor.tag * n)


cdef inline double _pass(Automaton automaton, int g, const double* scores) noexcept nogil:
    """Viterbi outwards from the head. `totals[j + 1]` is the best row whose last child is j."""
    cdef int i, j, n = automaton.n_children
    cdef double best = 0
    automaton.totals[0] = 0
    for j in range(n + 1):
        best = -INFINITY
        for i in range(j + 1):
            best = max(best, automaton.totals[i] + automaton.siblings[j * (n + 1) + i])
        if j < n:
            automaton.totals[j + 1] = best + scores[j] + automaton.grandparents[g * n + j]
    return best


cdef double _best_children(Factor* factor, const double* scores, double* best) except? -1 nogil:
    cdef Automaton automaton = _view(factor)
    cdef int g, i, j, last, winner = 0, n = automaton.n_children
    cdef const double* outgoing = scores + automaton.n_heads
    cdef const double* row
    cdef double total, top = -INFINITY, own = 0
    for g in range(automaton.n_heads):
        total = scores[g] + _pass(automaton, g, outgoing)
        if total > top:
            winner, top = g, total
    if winner != automaton.n_heads - 1:
        _pass(automaton, winner, outgoing)
    memset(best, 0, factor.size * sizeof(double))
    best[winner], j = 1, n
    while j >= 0:
        row, last = automaton.siblings + j * (n + 1), 0
        for i in range(1, j + 1):
            if automaton.totals[i] + row[i] > automaton.totals[last] + row[last]:
                last = i
        own += row[last]
        j = last - 1
        if last:
            best[automaton.n_heads + j] = 1
            own += automaton.grandparents[winner * n + j]
    return own


cdef void _tally(Automaton automaton, const double* on, double weight) noexcept nogil:
    """Add a weight to the parts of one configuration, in the place of their scores."""
    cdef int j, g = 0, previous = 0, n = automaton.n_children
    while g + 1 < automaton.n_heads and not on[g]:
        g += 1
    for j in range(n):
        if on[automaton.n_heads + j]:
            automaton.siblings[j * (n + 1) + previous] += weight
            automaton.grandparents[g * n + j] += weight
            previous = j + 1
    automaton.siblings[n * (n + 1) + previous] += weight


cdef double _best_tree(Factor* factor, const double* scores, double* best) except? -1 nogil:
    cdef const Arc* arcs = (<SecondOrder>factor.context).arcs
    cdef Py_ssize_t i, size = (<SecondOrder>factor.context).parts.length + 1
    (<SecondOrder>factor.context).tree.reset(size - 1)
    for i in range(factor.size):
        (<SecondOrder>factor.context).tree.arcs[arcs[i].word * size + arcs[i].head] = scores[i]
    if not (<SecondOrder>factor.context).tree.decode(True):
        return -INFINITY
    for i in range(factor.size):
        best[i] = (<SecondOrder>factor.context).tree.heads[arcs[i].word] == arcs[i].head
    return 0


@cython.final
cdef class SecondOrder:
    """Call `begin`, `allow` arcs among which there is a tree, and then `relax`."""

    cdef Parts parts
    cdef HashedWeights weights
    cdef SpanningTree tree
    cdef Graph graph
    cdef Arc* arcs  # by coordinate
    cdef int* places  # the coordinate of [word, head], or -1
    cdef bint is_integral
    cdef Py_ssize_t _arcs_room, _places_room

    def __init__(self, Parts parts, HashedWeights weights, SpanningTree tree):
        self.parts, self.weights, self.tree, self.graph = parts, weights, tree, Graph()
        self.graph.interruptible = True
        self.graph.inner_steps = 1  # more rounds are worth more than exact ones

    def __dealloc__(self):
        free(self.arcs)
        free(self.places)

    cdef int begin(self) except -1 nogil:
        cdef Py_ssize_t size = self.parts.length + 1
        ensure(&self.places, &self._places_room, size * size * sizeof(int))
        memset(self.places, -1, size * size * sizeof(int))
        self.graph.clear()
        return 0

    cdef int allow(self, int head, int word, double score) except -1 nogil:
        cdef int* place = self.places + word * (self.parts.length + 1) + head
        if place[0] < 0:
            ensure(&self.arcs, &self._arcs_room, (self.graph.n_coordinates + 1) * sizeof(Arc))
            place[0] = self.graph.add_coordinate(score)
            self.arcs[place[0]] = Arc(head, word)
        return 0

    cdef int relax(self, Py_ssize_t max_rounds) except -1 nogil:
        cdef int i
        self.graph.add_factor(GENERIC, _best_tree, 0).context = <void*>self
        for i in range(self.graph.n_coordinates):
            self.graph.link(i)
        for i in range(1, self.parts.length + 1):
            self._add_automaton(i, -1)
            self._add_automaton(i, 1)
        self.graph.start(1)
        self.is_integral = self.graph.relax(max_rounds, TOLERANCE) == INTEGRAL
        return 0

    cdef int _add_automaton(self, int head, int step) except -1 nogil:
        cdef int i, word, n_heads = 0, n = 0, size = self.parts.length + 1
        cdef int reach = size - head if step > 0 else head
        cdef Factor* factor
        for i in range(size):
            n_heads += self.places[head * size + i] >= 0
        for i in range(1, reach):
            n += self.places[(head + i * step) * size + head] >= 0
        if not n:
            return 0
        factor = self.graph.add_factor(GENERIC, _best_children, (n + 1) * (n + 2) + n_heads * n)
        factor.tag = n_heads
        for i in range(size):
            if self.places[head * size + i] >= 0:
                self.graph.link(self.places[head * size + i])
        for i in range(1, reach):
            word = head + i * step
            if self.places[word * size + head] >= 0:
                self.graph.link(self.places[word * size + head])
        return self._visit(factor, True)

    cdef int _visit(self, Factor* factor, bint scoring) except -1 nogil:
        """Score every part of an automaton, or else pass on the slopes that it now holds."""
        cdef Automaton automaton = _view(factor)
        cdef const int* above = self.graph.links + factor.first
        cdef const int* below = above + automaton.n_heads
        cdef int g, i, j, word, n = automaton.n_children, head = self.arcs[below[0]].head
        cdef bint rightwards = head < self.arcs[below[0]].word
        cdef double* number
        for j in range(n + 1):
            word = self.arcs[below[j]].word if j < n else 0
            for i in range(j + 1):
                number = automaton.siblings + j * (n + 1) + i
                if scoring or fabs(number[0]) > SLIGHT:
                    self.parts.sibling(
                        head, self.arcs[below[i - 1]].word if i else 0, word, rightwards
                    )
                    self._visit_part(number, scoring)
            for g in range(automaton.n_heads if j < n else 0):
                number = automaton.grandparents + g * n + j
                if scoring or fabs(number[0]) > SLIGHT:
                    self.parts.grandparent(self.arcs[above[g]].head, head, word)
                    self._visit_part(number, scoring)
        return 0

    cdef int _visit_part(self, double* number, bint scoring) except -1 nogil:
        if not scoring:
            return self.weights.add_slope(self.parts.keys, self.parts.n_keys, number[0], 1)
        number[0] = self.weights.score(self.parts.keys, self.parts.n_keys)[1]
        return 0

    cdef double _share(self, Py_ssize_t arc) noexcept nogil:
        """An arc's marginal. The tree factor's own is that of a mixture of trees at any round."""
        return self.graph.coordinates[arc].incumbent if self.is_integral else self.graph.local[arc]

    cdef int round_to_tree(self) except -1 nogil:
        """Leave in `tree` the one that has the most of the arcs' marginals."""
        cdef Py_ssize_t i
        for i in range(self.graph.n_coordinates):
            self.graph.scores[i] = self._share(i)
        _best_tree(self.graph.factors, self.graph.scores, self.graph.best)
        return 0

    cdef int add_slopes(self, const int* truth) except -1 nogil:
        """The expected features of the relaxed solution, less those of the true heads."""
        cdef Py_ssize_t f, i, j
        cdef double* on = self.graph.best
        cdef const int* links
        cdef Automaton automaton
        cdef Factor* factor
        cdef double slope
        for i in range(self.graph.n_coordinates):
            slope = self._share(i) - (truth[self.arcs[i].word] == self.arcs[i].head)
            if fabs(slope) > SLIGHT:
                self.parts.arc(self.arcs[i].head, self.arcs[i].word)
                self.weights.add_slope(self.parts.keys, self.parts.n_keys, slope, 1)
        for f in range(1, self.graph.n_factors):
            factor = self.graph.factors + f
            automaton, links = _view(factor), self.graph.links + factor.first
            memset(factor.numbers, 0, (automaton.totals - factor.numbers) * sizeof(double))
            for i in range(factor.size):
                on[i] = truth[self.arcs[links[i]].word] == self.arcs[links[i]].head
            _tally(automaton, on, -1)
            if self.is_integral:
                for i in range(factor.size):
                    on[i] = self._share(links[i])
                _tally(automaton, on, 1)
            for j in range(0 if self.is_integral else factor.active.count):
                memset(on, 0, factor.size * sizeof(double))
                for i in range(factor.active.starts[j], factor.active.starts[j + 1]):
                    on[factor.active.members[i]] = 1
                _tally(automaton, on, factor.active.weights[j])
            self._visit(factor, False)
        return 0
