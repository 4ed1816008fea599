cimport cython

from streamlearn.topics._documents.document cimport Document
from streamlearn.topics._lifecycle.roster cimport Roster
from streamlearn.topics._tables.dictionary cimport Dictionary


@cython.final
cdef class Trials:
    cdef Roster roster
    cdef Dictionary dictionary
    # For each trial: the documents since it began, its shares of them, and the topic that had
    # most of its first document.
    cdef double[::1] ages
    cdef double[::1] gains
    cdef int[::1] hosts
    # The running moments of the documents' surprise.
    cdef long long n_judged
    cdef double mean
    cdef double variance

    cdef dict dump(self)
    cdef int load(self, fields) except -1
    cdef double judge(self, double surprise, double length) noexcept nogil
    cdef bint start(
        self, Document document, Py_ssize_t facet, const double* shares, double surprise
    ) noexcept nogil
    cdef void count(self, const double* shares, Py_ssize_t n_words) noexcept nogil

    cdef double _share(self, Py_ssize_t trial) noexcept nogil
    cdef double _size(self, Py_ssize_t topic, double total) noexcept nogil
    cdef Py_ssize_t _next_smallest(self, Py_ssize_t previous, double total) noexcept nogil
    cdef void _conclude(self, Py_ssize_t trial, Py_ssize_t n_words) noexcept nogil
    cdef bint _promote(self, Py_ssize_t trial, Py_ssize_t n_words) noexcept nogil
