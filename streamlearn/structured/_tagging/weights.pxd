cimport cython

from streamlearn.inference._chain cimport Chain
from streamlearn.optim._ftrl cimport FTRL
from streamlearn.structured._tagging.budget cimport Budget
from streamlearn.structured._tagging.tokens cimport Span, Tokens


@cython.final
cdef class ChainWeights:
    cdef FTRL emissions, links
    cdef Budget budget
    cdef Tokens tokens
    cdef Chain chain
    cdef bint by_margin

    cdef int reserve(self) except -1
    cdef void touch(self) noexcept nogil
    cdef int score(self, Span sentence, Py_ssize_t n_labels) except -1 nogil
    cdef int learn(self, Span sentence, const int* truth) except -1 nogil
    cdef int assign(self, rows, columns, weights, links, slopes, double n_samples) except -1
    cdef int merge(self, list others) except -1
    cdef dict dump(self)
    cdef int load(self, fields) except -1

    cdef bint _descend(self, Span sentence) noexcept nogil
