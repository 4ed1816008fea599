"""How isolated a row is, as a rank among the stored rows."""

cimport cython

from streamlearn.metric_learning._neighbors.neighbors cimport Query, Vote

import numpy as np

from streamlearn._core.arrays import grown


@cython.final
cdef class IsolationVote(Vote):
    """The answer is the share of stored rows that were less isolated when they arrived.

    Isolation is the mean distance from k neighbours, of which the i-th has weight 1 / i. Each
    doubling of the neighbourhood then counts alike, so both a lone row near a crowd and a small
    crowd far from the rest stand out.
    """

    cdef double[::1] isolations  # by position: what each row had on arrival
    cdef double newest

    def __init__(self, Py_ssize_t k):
        self.isolations = np.zeros(0)
        self.configure((k,))

    cdef int configure(self, settings) except -1:
        self.breadth = settings[0]
        return 0

    cdef Vote twin(self):
        return IsolationVote(self.breadth)

    cdef int reserve(self, Py_ssize_t n_classes) except -1:
        if self.window.capacity() > self.isolations.shape[0]:
            self.isolations = grown(self.isolations, self.window.capacity())
        return 0

    cdef Py_ssize_t ballot_size(self) noexcept:
        return 1

    cdef double _isolation(self, Query query) noexcept nogil:
        cdef Py_ssize_t i
        cdef double distances = 0, weights = 0
        if not query.weighed:
            for i in range(self.search.nearest(query, self.breadth)):
                distances += self.search.distance(query, query.listed[i]) / (i + 1)
                weights += 1.0 / (i + 1)
            query.ballot[0], query.weighed = distances / max(weights, 1), True
        return query.ballot[0]

    cdef void answer(self, Query query, double* out) noexcept nogil:
        cdef double isolation = self._isolation(query)
        cdef Py_ssize_t position, n_less = 0
        for position in range(self.window.extent):
            n_less += self.window.holds(position) & (self.isolations[position] < isolation)
        out[0] = <double>n_less / max(self.window.count, 1)

    cdef void learn(self, Query query, double target, double weight) noexcept nogil:
        self.newest = self._isolation(query)

    cdef void add(self, Query query, Py_ssize_t position) noexcept nogil:
        self.isolations[position] = self.newest

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        self.isolations[position] = 0

    cdef int take_over(self, list parts, list origins) except -1:
        cdef IsolationVote part
        cdef Py_ssize_t position, theirs
        for position, (part, theirs) in enumerate(origins):
            self.isolations[position] = part.isolations[theirs]
        return 0

    cdef dict dump(self):
        return {"isolations": np.array(self.isolations[:self.window.extent])}

    cdef int load(self, fields) except -1:
        isolations = fields.array("isolations", (self.window.extent,), low=0)
        self.isolations = grown(isolations, self.window.capacity())
        return 0
