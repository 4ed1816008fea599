"""The best spanning tree of a directed graph, and the marginals of its arcs."""

cimport cython
from libc.math cimport INFINITY, exp, fabs, log1p
from libc.stdlib cimport free

from streamlearn.inference._memory cimport ensure, hear_signals

import numpy as np

# A node's standing is its place on the trail, or one of these.
cdef enum:
    UNSEEN = -1
    ROOTED = -2
    ABSORBED = -3


@cython.final
cdef class SpanningTree:
    """A reusable workspace for the algorithm of Chu, Liu and Edmonds, in O(n^2) (Tarjan, 1977)."""

    def __dealloc__(self):
        free(self.arcs)

    cdef int reset(self, Py_ssize_t n_words) except -1 nogil:
        """Make room for a sentence, and forbid all its arcs."""
        cdef Py_ssize_t i, size = n_words + 1, n_arcs = size * size
        ensure(&self.arcs, &self._room, n_arcs * sizeof(double) + (n_arcs + 8 * size) * sizeof(int))
        self.size = size
        self._origins = <int*>(self.arcs + n_arcs)
        self.heads = self._origins + n_arcs
        self._standing = self.heads + size
        self._groups = self._standing + size
        self._trail = self._groups + size
        self._entering = self._trail + size
        self._parents = self._entering + 2 * size
        for i in range(n_arcs):
            self.arcs[i] = -INFINITY
            self._origins[i] = i
        return 0

    cdef bint decode(self, bint single_root) noexcept nogil:
        """Find the best tree, and say whether there is one.

        Follow best heads along a trail until it reaches the root or bites itself. A cycle then
        becomes one node. Groups are the words, then the cycles in order of contraction.
        """
        cdef int size = self.size, n_groups = size, n_roots = 0
        cdef int start, node, head, depth, group, i
        for node in range(size):
            self._standing[node] = UNSEEN
            self._groups[node] = node
        self._standing[0] = ROOTED
        for start in range(1, size):
            node, depth = start, 0
            while self._standing[node] == UNSEEN:
                self._standing[node], self._trail[depth] = depth, node
                depth += 1
                head = self._choose_head(node, single_root)
                if head < 0:
                    return False
                if self._standing[head] >= 0:
                    for i in range(self._standing[head], depth):
                        self._parents[self._groups[self._trail[i]]] = n_groups
                        if self._trail[i] != head:
                            self._absorb(head, self._trail[i])
                    depth = self._standing[head]
                    self._standing[head], self._groups[head] = UNSEEN, n_groups
                    n_groups += 1
                node = head
            for i in range(depth):
                self._standing[self._trail[i]] = ROOTED
        # The arc into a cycle displaces those into every group between it and its word.
        for group in range(n_groups - 1, 0, -1):
            if self._entering[group] < 0:
                continue
            node, head = self._entering[group] // size, self._entering[group] % size
            self.heads[node] = head
            n_roots += head == 0
            while node != group:
                self._entering[node] = -1
                node = self._parents[node]
        return n_roots == 1 or not single_root

    cdef int _choose_head(self, int node, bint single_root) noexcept nogil:
        """Take the best arc into a node, and rescore the others by what they would displace.

        For a single root, the root is the last resort: an infinite penalty, free of rounding.
        """
        cdef double* arcs = self.arcs + node * self.size
        cdef double best = -INFINITY
        cdef int h, head = 0
        arcs[node] = -INFINITY
        for h in range(single_root, self.size):
            if arcs[h] > best:
                head, best = h, arcs[h]
        best = arcs[head]
        if best == -INFINITY:
            return -1
        for h in range(self.size):
            arcs[h] -= best
        self._entering[self._groups[node]] = self._origins[node * self.size + head]
        return head

    cdef void _absorb(self, int keeper, int member) noexcept nogil:
        cdef Py_ssize_t other, kept, lost, size = self.size
        self._standing[member] = ABSORBED
        for other in range(size):
            kept, lost = keeper * size + other, member * size + other
            if self.arcs[lost] > self.arcs[kept]:
                self.arcs[kept], self._origins[kept] = self.arcs[lost], self._origins[lost]
        for other in range(1, size):
            kept, lost = other * size + keeper, other * size + member
            if self.arcs[lost] > self.arcs[kept]:
                self.arcs[kept], self._origins[kept] = self.arcs[lost], self._origins[lost]
            self.arcs[lost] = -INFINITY


def best_heads(const double[:, :] scores, bint single_root):
    """The head of each word under scores[head, word], or None if there is no tree."""
    cdef SpanningTree tree = SpanningTree()
    cdef Py_ssize_t h, m, size = scores.shape[0]
    cdef bint found
    with nogil:
        tree.reset(size - 1)
        for m in range(1, size):
            for h in range(size):
                tree.arcs[m * size + h] = scores[h, m]
        found = tree.decode(single_root)
    return [tree.heads[m] for m in range(1, size)] if found else None


cdef inline double _log_add(double a, double b) noexcept nogil:
    return b if a == -INFINITY else max(a, b) + log1p(exp(-fabs(a - b)))


def marginals(scores, bint single_root):
    """The probability of each arc, and log Z, which is -inf if there is no tree.

    Z is the determinant of the matrix-tree theorem. Words are eliminated as by Grassmann, Taksar
    and Heyman (1985), in logs and with no subtraction, so that scores of any size are safe. The
    marginals are the derivatives of log Z, taken by undoing the eliminations.
    """
    cdef Py_ssize_t size = len(scores), last, i, j, h, m, k = 0
    reduced, shares = np.array(scores, order="C"), np.zeros((size, size))
    cdef double[:, ::1] arcs = reduced, share = shares
    cdef double[::1] pivots = np.zeros(size)
    cdef Py_ssize_t[::1] order = np.arange(size, dtype=np.intp)
    cdef double flow, unspent, log_z = 0
    with nogil:
        for last in range(size - 1, 0, -1):
            hear_signals()
            # A single root is one of vanishing weight: it counts only in the last pivot.
            for j in range(last, 0, -1):
                order[j], order[last] = order[last], order[j]
                k = order[last]
                pivots[k] = -INFINITY
                for i in range(single_root and last > 1, last):
                    pivots[k] = _log_add(pivots[k], arcs[order[i], k])
                if pivots[k] > -INFINITY:
                    break
            log_z += pivots[k]
            if log_z == -INFINITY:
                break
            for i in range(last):
                h = order[i]
                for j in range(1, last):
                    m = order[j]
                    if m != h:
                        arcs[h, m] = _log_add(arcs[h, m], arcs[h, k] - pivots[k] + arcs[k, m])
        for last in range(1, size if log_z > -INFINITY else 0):
            hear_signals()
            k, unspent = order[last], 1
            for i in range(last):
                h = order[i]
                for j in range(1, last):
                    m = order[j]
                    if m != h and arcs[h, m] > -INFINITY:
                        flow = share[h, m] * exp(arcs[h, k] - pivots[k] + arcs[k, m] - arcs[h, m])
                        share[h, k] += flow
                        share[k, m] += flow
                        unspent -= flow
            for i in range(single_root and last > 1, last):
                share[order[i], k] += unspent * exp(arcs[order[i], k] - pivots[k])
    used = shares > 0
    shares[used] *= np.exp(scores[used] - reduced[used])
    return shares.clip(0, 1), log_z
