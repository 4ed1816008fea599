cimport cython

from streamlearn.inference._chain cimport Chain
from streamlearn.optim._ftrl cimport FTRL
from streamlearn.structured._tagging.budget cimport Budget
from streamlearn.structured._tagging.pace cimport Pace
from streamlearn.structured._tagging.tokens cimport Span, Tokens


cdef struct Lesson:
    Span sentence
    const int* truth
    const double* barriers  # of the scheme, or NULL
    double weight


@cython.final
cdef class ChainWeights:
    cdef FTRL emissions, links
    cdef Budget budget
    cdef Pace pace
    cdef Tokens tokens
    cdef Chain chain, held
    cdef bint by_margin

    cdef int reserve(self) except -1
    cdef void touch(self) noexcept nogil
    cdef int forget(self, rows) except -1
    cdef void score(self, Span sentence, Py_ssize_t n_labels, bint to_answer) noexcept nogil
    cdef int learn(self, Lesson lesson) except -1 nogil
    cdef object matrix(self)
    cdef int assign(self, rows, columns, weights, links, slopes, double n_samples) except -1
    cdef int merge(self, list others) except -1
    cdef dict dump(self)
    cdef int load(self, fields) except -1

    cdef void _descend(self, Span sentence, double weight) noexcept nogil
